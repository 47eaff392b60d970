"""The watcher can change nothing, and a run that loses it fails closed."""
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from git_support import Session, git, make_repo
from processes import (SANITIZED, call_number, helper_pid, is_asleep, memory_of, paused, proc_text,
                       waits_in)
from world.user import wait_for

WATCHER = Path("/usr/libexec/claude-sandbox/watcher")
# Root's shell runs a file with any x bit.
LEAVE_WORK = "echo work >~/notes && echo x >.venv/bin/ls && chmod 655 .venv/bin/ls"
UNTIL_REPAIRED = "until [ -e /srv/out/repaired ]; do {}; done"
killing_filters = pytest.mark.skipif(
    SANITIZED, reason="a sanitized build has no memory caps, and its filters only log")


def waiting_watcher(machine):
    wait_for(lambda: any(line.startswith("sandbox-watcher ") and waits_in(pid, "epoll_pwait")
                         for pid, line in machine.processes().items()))
    return helper_pid(machine, "watcher")


def await_death(pid):
    """Of a child whose parent is held up, and so cannot reap it."""
    wait_for(lambda: "\nState:\tZ" in proc_text(pid, "status"))


def activate(user):
    user.write(".venv/pyvenv.cfg")
    user.write(".venv/bin/python")
    user.env["VIRTUAL_ENV"] = str(user.path(".venv"))
    user.env["PATH"] = f"{user.path('.venv/bin')}:{user.env['PATH']}"


def assert_work_is_named(said):
    assert "kept what was written outside the workspace (~/notes)" in said
    assert re.search(r"\.venv/bin/ls.*in place of", said)


def install_faulty_watcher(user, **orders):
    """See tests/e2e/programs/faulty_watcher.c."""
    WATCHER.unlink()
    shutil.copy("/build/faulty-watcher", WATCHER)
    user.mkdir("/srv/out")
    for name, text in orders.items():
        user.write(f"/srv/{name}", text)


@killing_filters
def test_it_is_confined_and_holds_no_secret(user, machine):
    user.env["SECRET"] = "hunter2"
    session = Session(user)
    pid = waiting_watcher(machine)
    assert any(b"hunter2" in part for part in memory_of(session.process.pid))
    assert not any(b"hunter2" in part for part in memory_of(pid))
    assert re.search(r"Max data size +\d", proc_text(pid, "limits"))
    status = proc_text(pid, "status")
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
    held = int(re.search(r"CapPrm:\t(\w+)", status)[1], 16)
    own_namespace = os.readlink(f"/proc/{pid}/ns/user") != os.readlink("/proc/self/ns/user")
    assert (held, own_namespace) == ((1 << 2, False) if user.is_root else (0, True))


@killing_filters
def test_its_filter_lets_it_only_look():
    def status(name, *arguments):
        words = map(str, (call_number(name), *arguments))
        return subprocess.run(["/build/confined", "watcher", *words]).returncode
    for call in [("execve",), ("clone",), ("ptrace",), ("socket", 1, 1), ("kill",), ("mprotect",),
                 ("mmap", 0, 4096, 3), ("unlinkat",), ("renameat",), ("mkdirat",), ("fchmodat",),
                 ("pwrite64",), ("ftruncate",), ("open_by_handle_at",), ("setns",),
                 *(("openat", -1, 0, flag) for flag in
                   (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC))]:
        assert status(*call) == -signal.SIGSYS, call
    assert status("openat", -1, 0, os.O_RDONLY) == status("newfstatat") == 0
    for name, error in ("write", "EPERM"), ("openat2", "ENOSYS"):
        assert error in subprocess.run(["strace", "-e", name, "/build/confined", "watcher",
                                        str(call_number(name)), "1"], capture_output=True,
                                       text=True).stderr


def test_if_it_dies_the_run_ends_and_is_still_carried_and_reviewed(dev, machine):
    make_repo(dev)
    activate(dev)
    session = Session(dev)
    pid = waiting_watcher(machine)
    os.kill(pid, signal.SIGSTOP)
    assert session.run(f"git commit --allow-empty -m unseen && echo x >.envrc && {LEAVE_WORK}")
    os.kill(pid, signal.SIGKILL)
    assert session.process.wait(30) == 125
    said = session.end()
    assert re.search("file watcher .*has died", said) and "added .envrc" in said
    assert_work_is_named(said)
    assert "unseen" in git(dev, "log", "-1", "--format=%s")
    wait_for(lambda: not machine.processes())


def test_if_it_dies_during_a_stop_the_sandbox_is_killed(dev, machine):
    terminal = dev.pty("bash", "--norc", env={"PS1": "host> "})
    terminal.send("claude-sandbox run -- sh -c 'echo $((6 * 7)); exec cat'\n")
    terminal.expect("42")
    pid, init = waiting_watcher(machine), helper_pid(machine, "init")
    terminal.send("\x1a")
    terminal.expect("Stopped")
    os.kill(pid, signal.SIGKILL)
    await_death(init)
    terminal.send("fg; echo status $?\n")
    terminal.expect("status 125")


def test_a_missing_one_stops_the_launch(dev):
    assert "part of claude-sandbox" in dev.run(WATCHER).stderr
    WATCHER.unlink()
    result = dev.sandbox("touch", "started")
    assert result.returncode == 125 and "watcher is missing; install" in result.stderr
    assert not dev.path("started").exists()


def test_root_keeps_a_guard_up_below_a_closed_folder_of_another_user(root, dev):
    project = root.mkdir(dev.mkdir("~/closed") / "project")
    project.parent.chmod(0o700)
    root.config("hide = .env")
    session = Session(root, cwd=project)
    root.write(project / ".env", "secret")
    wait_for(lambda: session.run("test -e .env && ! grep -q secret .env"))


@pytest.mark.parametrize("trouble", [
    "for name in claude codex pi claude-sandbox; do echo >.venv/bin/$name; done",
    "chmod 0 .venv/bin; echo >.venv/bin/claude; chmod 755 .venv/bin; echo >.venv/bin/claude"])
def test_a_run_that_defeats_a_repair_is_still_reviewed(user, trouble):
    activate(user)
    result = user.sandbox_sh(f"{LEAVE_WORK}; while :; do {trouble}; done 2>&-")
    assert result.returncode == 125
    assert_work_is_named(result.stderr)


def test_an_aborted_run_is_killed_without_waiting_for_the_watcher(dev, machine):
    session = Session(dev)
    init = helper_pid(machine, "init")
    with paused(waiting_watcher(machine)):
        os.kill(helper_pid(machine, "broker"), signal.SIGKILL)
        await_death(init)
    assert session.process.wait(30) == 125


def test_if_it_dies_as_the_run_stops_the_run_ends(dev, machine):
    make_repo(dev)
    session = Session(dev)
    pid = waiting_watcher(machine)
    os.kill(pid, signal.SIGSTOP)
    session.process.send_signal(signal.SIGTSTP)
    wait_for(lambda: waits_in(session.process.pid, "poll", "ppoll"))
    with paused(session.process.pid):
        os.kill(pid, signal.SIGKILL)
        await_death(pid)
    assert session.process.wait(30) == 125


def test_it_sleeps_while_nobody_takes_its_notices(dev, machine):
    make_repo(dev)
    session = Session(dev)
    pid = waiting_watcher(machine)
    with paused(session.process.pid):
        for number in range(60):
            git(dev, "branch", f"b{number}")
            wait_for(lambda: is_asleep(pid))
    wait_for(lambda: session.run("git rev-parse b59"))


def test_a_faulty_one_cannot_uncover_a_guarded_file(user):
    file = user.write("~/file", "secret")
    user.config("allow-read = ~/file\nallow-read = /srv/out\nhide = ~/file")
    install_faulty_watcher(user, repair=f"1 refresh read {file}")
    assert user.sandbox_sh(UNTIL_REPAIRED.format(":") + "; cat ~/file", check=True).stdout == ""


def test_a_faulty_one_cannot_uncover_the_hosts_git_folder(user):
    make_repo(user)
    user.config("allow-read = /srv/out")
    install_faulty_watcher(user, repair=f"300 refresh write {user.path('.git')}")
    user.sandbox_sh(UNTIL_REPAIRED.format("echo >.git/marker") + "; true", check=True)
    assert not user.path(".git/marker").exists()


def test_a_faulty_one_cannot_stack_mounts(user):
    user.config("allow-read = /srv/out")
    install_faulty_watcher(user, repair="3 overmount pin /srv/out")
    script = UNTIL_REPAIRED.format(":") + "; grep -c ' /srv/out ' /proc/self/mounts"
    assert user.sandbox_sh(script).stdout == "1\n"


def test_a_faulty_ones_answers_stay_data(user):
    activate(user)
    user.config("agent-state = shared")
    user.mkdir("~/.claude")
    install_faulty_watcher(user, planted="not\njson\nodd", home="../etc\n/etc/passwd",
                           shadows='{"written": 9000000000000000}\na\nwritable\nodd')
    said = user.sandbox_sh("echo x >.envrc", agent="claude", check=True).stderr
    assert "added .envrc" in said and said.count("it is no path in the home") == 2
    ledger = json.loads(user.read("~/.local/state/claude-sandbox/links.json"))
    assert ledger["planted"] == ["not", "json"] and ledger["workspaces"] == [str(user.workspace)]


def test_closing_a_folder_on_path_hides_no_program_from_the_review(dev):
    activate(dev)
    assert_work_is_named(dev.sandbox_sh(f"{LEAVE_WORK}; chmod 0 .venv/bin", check=True).stderr)
