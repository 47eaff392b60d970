"""The helpers are confined, fail closed, and never hold the supervisor up."""
import json
import os
import re
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from processes import SANITIZED, await_blocked_relay, call_number, helper_pid, memory_of
from world.user import wait_for

RUN = ("claude-sandbox", "run", "--")
LIBEXEC = Path("/usr/libexec/claude-sandbox")
HELPERS = {"init": "init process", "relay": "terminal relay", "broker": "network broker",
           "control": "control helper"}
killing_filters = pytest.mark.skipif(
    SANITIZED, reason="a sanitized build has no memory caps, and its filters only log")


def with_every_helper(user, **options):
    terminal = user.pty("sh", "-c", 'read x; exec "$@"', "sh", *RUN, "sh", "-c",
                        "claude-sandbox why 10.0.0.1:22; echo up; sleep 100", **options)
    modes = terminal.modes()
    terminal.send("\n")
    terminal.expect("up")
    return terminal, modes


@killing_filters
def test_each_helper_is_confined_and_holds_no_secret(user, machine):
    terminal, _ = with_every_helper(user, env={"SECRET": "hunter2"})
    assert any(b"hunter2" in part for part in memory_of(terminal.process.pid))
    for helper in HELPERS:
        proc = Path(f"/proc/{helper_pid(machine, helper)}")
        wait_for(lambda: re.search(r"Max data size +\d", (proc / "limits").read_text()))
        for line in "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2":
            assert line in (proc / "status").read_text(), helper
        assert (proc / "exe").resolve() == LIBEXEC / helper
        assert os.readlink(proc / "ns/user") != os.readlink("/proc/self/ns/user")
        assert not any(b"hunter2" in part for part in memory_of(proc.name)), helper


@killing_filters
@pytest.mark.parametrize("helper, call, survives", [
    *((helper, call, False) for helper in (*HELPERS, "keeper", "log")
      for call in ("openat", "execve", "clone", "ptrace", "socket 1 1", "mprotect",
                   "mmap 0 4096 4")),
    *((helper, f"ioctl -1 {termios.TIOCSTI}", False) for helper in (*HELPERS, "keeper")),
    *((helper, "close -1", True) for helper in (*HELPERS, "keeper", "log", "warden")),
    ("broker", "socket 2 1", True), ("relay", "socket 2 1", False), ("relay", "sendmsg -1", False),
    ("warden", "connect -1", False), ("warden", "ptrace -1", False), ("warden", "mount", False),
    ("warden", "unshare", False), ("warden", "clone 0x10000000", False)])
def test_a_call_that_is_not_listed_kills(helper, call, survives):
    name, *arguments = call.split()
    number = str(call_number(name))
    status = subprocess.run(["/build/confined", helper, number, *arguments]).returncode
    assert status == (0 if survives else -signal.SIGSYS)


@pytest.mark.parametrize("helper", HELPERS)
def test_a_helper_that_dies_ends_the_run(dev, machine, helper):
    terminal, modes = with_every_helper(dev)
    os.kill(helper_pid(machine, helper), signal.SIGKILL)
    assert terminal.wait() == 125
    assert re.search(f"{HELPERS[helper]} .*has died", terminal.output.decode())
    assert terminal.modes() == modes
    wait_for(lambda: not machine.processes())


@killing_filters
def test_a_helper_at_its_memory_cap_says_so(dev, machine):
    terminal = dev.pty(*RUN, "sh", "-c",
                       r"echo up; read x; printf '\033]52;c;'; yes | tr -d '\n'")
    terminal.expect("up")
    dev.run("prlimit", "--pid", helper_pid(machine, "relay"), "--data=4000000", check=True)
    terminal.send("\n")
    assert terminal.wait() == 125 and b"relay" in terminal.output
    assert b"(it ran out of memory)" in terminal.output


@pytest.mark.parametrize("helper", HELPERS)
def test_a_missing_helper_stops_the_launch(dev, helper):
    assert "part of claude-sandbox" in dev.run(LIBEXEC / helper).stderr
    (LIBEXEC / helper).unlink()
    result = dev.sandbox("touch", "started")
    assert result.returncode == 125 and f"{helper} is missing; install" in result.stderr
    assert not dev.path("started").exists()


def test_an_upgrade_does_not_change_the_helpers_of_a_run(dev, machine):
    process = dev.popen(*RUN, "sh", "-c", "echo up; read x; claude-sandbox why /usr")
    assert process.stdout.readline() == "up\n"
    (LIBEXEC / "control").unlink()
    machine.root.write(LIBEXEC / "control", "#!/bin/false\n", 0o755)
    assert "/usr: allowed" in process.communicate("\n", timeout=30)[0]


def stall(terminal, machine):
    """Returns once the relay is blocked on a terminal that nobody reads."""
    terminal.expect("y\r\n")
    termios.tcflow(terminal.slave, termios.TCOOFF)
    await_blocked_relay(machine)


def test_a_stalled_terminal_delays_no_guard_and_no_signal(user, machine):
    user.write(".env", "secret")
    user.config("hide = .env")
    user.write("spy", "while sleep 0.02; do cat .env >x; claude-sandbox why /usr >>x;"
               "mv x seen; done")
    terminal = user.pty("sh", "-c", 'read x; exec "$@"', "sh", *RUN, "sh", "-c", "sh spy & yes")
    modes = terminal.modes()
    terminal.send("\n")
    stall(terminal, machine)
    user.sh("sed -i s/x/y/ .env; sleep 0.1; rm -f seen", check=True)
    wait_for(lambda: user.path("seen").exists() and user.read("seen").startswith("/usr: allowed"))
    terminal.process.terminate()
    assert terminal.process.wait(30) == 128 + signal.SIGTERM
    assert terminal.modes() == modes
    wait_for(lambda: not machine.processes())


def test_messages_wait_for_a_stalled_terminal(dev, machine):
    script = "yes & until [ -e go ]; do sleep 0.02; done; curl -s 10.20.0.5; exit 3"
    terminal = dev.pty(*RUN, "sh", "-c", script)
    stall(terminal, machine)
    dev.write("go")
    wait_for(lambda: not any("broker" in line or "sandbox-init" in line
                             for line in machine.processes().values()))
    termios.tcflow(terminal.slave, termios.TCOON)
    assert terminal.wait() == 3
    assert b"claude-sandbox: denied network access to 10.20.0.5" in terminal.output.splitlines()[-1]


def test_a_message_during_a_run_without_a_terminal(dev, near):
    near.listen("127.0.0.1", 4000)
    dev.config("callback-port = 4000")
    process = dev.popen(*RUN, "cat")
    assert "localhost:4000" in process.stderr.readline()
    assert process.communicate("", timeout=30) == ("", "") and process.returncode == 0


ASK = """
import json, socket, sys
def connect():
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    peer.connect("/.claude-sandbox/control")
    return peer
silent = [connect() for _ in range(300)]
for request in json.load(sys.stdin):
    with connect() as peer:
        peer.send(request.encode())
        print(peer.recv(65536).decode())
"""


def test_bad_requests_get_an_error_and_the_run_goes_on(crowd):
    def why(target):
        return json.dumps({"request": "verdict", "target": target})
    requests = {"{": "does not know", "[" * 60000: "does not know", "x" * 70000: "does not know",
                '{"request": "stop"}': "does not know", why(7): "does not know",
                why("a:b:c"): "host name", why("/" * 4096): "longer than 4095 bytes",
                '{"request": "verdict", "target": "b\\u00fccher.example"}': "ASCII",
                why("localhost:1"): '"allowed":false'}
    result = crowd.sandbox("python3", "-c", ASK, input=json.dumps(list(requests)), check=True)
    answers = result.stdout.splitlines()
    assert len(answers) == len(requests)
    for answer, words in zip(answers, requests.values()):
        assert words in answer


def test_isolate_reads_stderr_in_a_confined_process(dev):
    process = dev.popen("claude-sandbox", "isolate", "--fail-on", "x", "--", "sh", "-c",
                        "echo up >&2; read x")
    assert process.stderr.readline() == "up\n"
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    reader, = (pid for pid in children if "NoNewPrivs:\t1" in dev.read(f"/proc/{pid}/status"))
    os.kill(int(reader), signal.SIGKILL)
    said = process.communicate("\n", timeout=30)[1]
    assert "stderr has died" in said and process.returncode == 125, said
