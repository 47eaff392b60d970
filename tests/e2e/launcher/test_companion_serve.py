"""companion serve: the same commands through a folder that the other side controls."""
import os
import shutil
import time

import pytest

from by_turns import by_turns
from companions import COMPANION, Companions
from processes import is_asleep, paused
from world.user import wait_for


class Served(Companions):
    def __init__(self, machine, user):
        super().__init__(machine, user)
        self.folder = user.path(".companion_agent")
        self.queue, self.result = self.folder / "queue", self.folder / "result"
        self.script("hello", "echo hello >>calls; printf out; printf err >&2; exit 3")

    def start(self):
        self.process = self.user.popen(*COMPANION, "serve")
        assert "serving" in self.process.stderr.readline()
        return self

    def status(self):
        file = self.folder / "status"
        return file.read_text().strip() if file.is_file() else None

    def answer(self):
        """Takes the next result."""
        wait_for(lambda: not list(self.queue.glob("*.cmd")) and self.status() == "done")
        text = self.result.read_text()
        self.result.unlink()
        return text

    def submit(self, line):
        (self.queue / "1.cmd").write_text(line)

    def ask(self, line):
        self.submit(line)
        return self.answer()


@pytest.fixture
def served(machine, user):
    return Served(machine, user)


def test_life_cycle(served, user):
    user.sh("git init -q; git add .", check=True)
    served.script("slow", "until [ -e go ]; do sleep 0.01; done")
    served.start()
    assert served.status() == "idle" and ".companion" not in user.sh("git status -s").stdout
    assert int((served.folder / "agent.pid").read_text()) == served.process.pid
    assert "another companion serve" in user.run(*COMPANION, "serve").stderr
    assert served.ask("hello\nignored\n") == "outerr\nEXIT_CODE=3\n"

    served.submit("slow\n")
    wait_for(lambda: served.status() == "running")
    user.write("go")
    assert served.answer() == "EXIT_CODE=0\n"
    assert {line["via"] for line in served.log()} == {"serve"}

    wait_for(lambda: is_asleep(served.process.pid))  # it does not poll

    served.process.terminate()
    assert served.process.wait(10) == 0
    assert served.status() == "stopped" and not (served.folder / "agent.pid").exists()


def test_a_killed_server_takes_its_command_along(served, user, machine):
    served.script("slow", "trap '' TERM HUP IO; sleep 100 & touch up; sleep 100")
    served.start().submit("slow\n")
    wait_for(user.path("up").exists)
    machine.kill(served.process)
    assert served.start().ask("hello\n").endswith("EXIT_CODE=3\n")


def test_name_order(served, user):
    served.script("last", "echo last >>calls")
    for name, line in (("b.cmd", "last\n"), ("a.cmd", "hello\r\n"), ("c.txt", "hello\n")):
        user.write(served.queue / name, line)
    assert served.start().answer() == "EXIT_CODE=0\n"
    assert user.read("calls") == "hello\nlast\n" and os.listdir(served.queue) == ["c.txt"]


def test_a_request_from_a_windows_editor(served):
    longest = "a" * 64
    served.script(longest, "echo ran")
    assert served.start().ask(f"\ufeff{longest}\r\n") == "ran\nEXIT_CODE=0\n"
    for line in f"\ufeff{longest}a\r\n", "\ufeff\ufeffhello\n", "\ufeff\n":
        assert served.ask(line).endswith("\nEXIT_CODE=127\n")


def test_refusals(served, user):
    served.start()
    for line in ("Hello\n", " hello\n", "hello x\n", "hel\0lo\n", "\nhello\n", "other\n", "a" * 99):
        answer = served.ask(line)
        assert answer.endswith("\nEXIT_CODE=127\n") and "hello.sh" in answer
    served.script("asks", "touch calls", "--confirm")
    assert served.ask("asks\n").endswith("no terminal to ask on\nEXIT_CODE=126\n")
    user.write("hello.sh", "#!/bin/sh\ntouch calls\n", 0o755)
    assert served.ask("hello\n").endswith("EXIT_CODE=126\n")
    assert not user.path("calls").exists()


def test_confirmation(served, user):
    served.script("asks", "echo ran", "--confirm")
    terminal = user.pty(*COMPANION, "serve")
    terminal.expect("serving")
    for keys, ending in (("\n", "EXIT_CODE=126\n"), ("y\n", "ran\nEXIT_CODE=0\n")):
        served.submit("asks\n")
        terminal.expect("[y/N]")
        terminal.send(keys)
        assert served.answer().endswith(ending)


def test_half_written_request(served, user):
    served.script("hello-again", "echo again")
    served.start()
    with user.write(served.queue / "part").open("w") as file:
        file.write("hello")
        file.flush()
        (served.queue / "part").rename(served.queue / "0.cmd")
        time.sleep(0.5)
        served.submit("hello-again\n")
        wait_for(served.result.exists)  # it holds up no other request
        file.write("-again")
    assert served.answer() == "again\nEXIT_CODE=0\n" and not user.path("calls").exists()


def test_hostile_requests(served, user):
    secret = user.write("~/secret", "password\n")
    request = served.start().queue / "1.cmd"
    for plant in (lambda: request.symlink_to(secret), lambda: os.link(secret, request),
                  lambda: os.mkfifo(request), lambda: user.write("d/x").parent.rename(request),
                  lambda: user.sh(f"truncate -s 100G big && mv big {request}", check=True)):
        plant()
        answer = served.answer()
        assert answer.endswith("EXIT_CODE=127\n") and "password" not in answer
    assert secret.read_text() == "password\n" and "password" not in str(served.log())
    assert served.ask("hello\n").endswith("EXIT_CODE=3\n")


@by_turns("plant", [os.symlink, os.link, lambda _, name: os.mkfifo(name),
                    lambda _, name: (name / "x").mkdir(parents=True)],
          ids=["symlink", "hard link", "fifo", "folder"])
def test_hostile_outputs(served, user, plant):
    victim = user.write("~/victim", "mine")
    user.mkdir(served.folder)
    for name in ("status", "result", "agent.pid", ".gitignore"):
        plant(victim, served.folder / name)
    assert served.start().ask("hello\n").endswith("EXIT_CODE=3\n")
    assert victim.read_text() == "mine"


def test_a_request_that_cannot_be_removed(machine, dev):
    served = Served(machine, dev)
    dev.write(served.queue / "1.cmd", "hello\n").parent.chmod(0o555)
    assert "cannot move 1.cmd" in served.start().process.stderr.readline()
    time.sleep(0.2)
    assert not dev.path("calls").exists()
    served.queue.chmod(0o755)
    assert served.answer().endswith("EXIT_CODE=3\n")
    served.process.terminate()
    assert served.process.stderr.read().count("cannot move") <= 1  # it did not spin


def test_replaced_folders(served, user):
    elsewhere = user.write("~/elsewhere/x.cmd", "hello\n").parent
    user.symlink(served.folder, elsewhere)
    served.start()
    for folder in (served.queue, served.folder):
        with paused(served.process.pid):  # or it may make the folder again first
            shutil.rmtree(folder)
            user.symlink(folder, elsewhere)
        wait_for(lambda: not folder.is_symlink() and served.queue.is_dir()
                 and served.status() == "idle")
        assert served.ask("hello\n").endswith("EXIT_CODE=3\n")
    assert os.listdir(elsewhere) == ["x.cmd"] and user.read("calls") == "hello\n" * 2
