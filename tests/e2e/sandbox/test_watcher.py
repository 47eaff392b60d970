"""The watcher can change nothing, and a run that loses it fails closed."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from git_support import Session, git, make_repo
from processes import SANITIZED, call_number, helper_pid, memory_of, proc_text, waits_in
from world.user import wait_for

WATCHER = Path("/usr/libexec/claude-sandbox/watcher")
killing_filters = pytest.mark.skipif(
    SANITIZED, reason="a sanitized build has no memory caps, and its filters only log")


def confined_watcher(machine):
    """It starts beside the command, and is confined by the time that it waits."""
    wait_for(lambda: any(line.startswith("sandbox-watcher ") and waits_in(pid, "epoll_pwait")
                         for pid, line in machine.processes().items()))
    return helper_pid(machine, "watcher")


@killing_filters
def test_it_is_confined_and_holds_no_secret(user, machine):
    user.env["SECRET"] = "hunter2"
    session = Session(user)
    pid = confined_watcher(machine)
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
    trace = subprocess.run(["strace", "-e", "write", "/build/confined", "watcher",
                            str(call_number("write")), "1"], capture_output=True, text=True).stderr
    assert "EPERM" in trace


def test_if_it_dies_the_run_ends_and_is_still_carried_and_reviewed(dev, machine):
    make_repo(dev)
    session = Session(dev)
    pid = confined_watcher(machine)
    os.kill(pid, signal.SIGSTOP)
    assert session.run("git commit --allow-empty -m unseen && echo x >.envrc")
    os.kill(pid, signal.SIGKILL)
    assert session.process.wait(30) == 125
    said = session.end()
    assert re.search("file watcher .*has died", said) and "added .envrc" in said
    assert "unseen" in git(dev, "log", "-1", "--format=%s")
    wait_for(lambda: not machine.processes())


def test_if_it_dies_during_a_stop_the_sandbox_is_killed(dev, machine):
    terminal = dev.pty("bash", "--norc", env={"PS1": "host> "})
    terminal.send("claude-sandbox run -- sh -c 'echo $((6 * 7)); exec cat'\n")
    terminal.expect("42")
    pid, init = confined_watcher(machine), helper_pid(machine, "init")
    terminal.send("\x1a")
    terminal.expect("Stopped")
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: "\nState:\tZ" in proc_text(init, "status"))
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
