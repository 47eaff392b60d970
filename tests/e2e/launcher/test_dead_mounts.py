"""A mount whose server never answers. tests/hosts/test_lab.py has real NFS and autofs."""
import contextlib
import os
import socket
import subprocess

import pytest

from world import kernel

SNAPSHOT = {"CLAUDE_SANDBOX_SNAPSHOT": "on"}
NEW_REPOSITORY = "git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a"


@pytest.fixture
def kill_mount(machine):
    """Puts a FUSE mount that nobody serves on a folder: whoever looks there waits."""
    def mount(folder):
        device = os.open("/dev/fuse", os.O_RDWR)
        devices.callback(os.close, device)
        kernel.mount("dead", folder, "fuse",
                     options=f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other")

    with contextlib.ExitStack() as devices:
        yield mount


def test_what_earlier_runs_used_there_hangs_nothing(dev, machine, kill_mount):
    old = dev.mkdir("/mnt/dead/project")
    for folder in (old, dev.workspace):
        dev.sh(NEW_REPOSITORY, cwd=folder, check=True)
    killed = dev.popen("claude-sandbox", "run", "--", "sh", "-c", "git tag a; echo; sleep 100",
                       cwd=old, env=SNAPSHOT)
    killed.stdout.readline()
    machine.kill(killed)
    dev.symlink("~/data", "/mnt/dead/data")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("/mnt/dead/socket")
        for folder in ("/mnt/dead", "/opt/dead", "/usr/local/dead", "~/dead", "/home/other"):
            kill_mount(dev.mkdir(folder))
        with pytest.raises(subprocess.TimeoutExpired):
            dev.popen("ls", old).wait(0.2)
        assert dev.sandbox("touch", "new", env=SNAPSHOT, check=True).stderr == ""
        others = [dev.popen("claude-sandbox", *words.split()) for words in (
            "verify", "doctor", "policy show", "clean --dry-run", "diff", "isolate -- true")]
        results = [process.communicate(timeout=60) for process in others]
        assert [process.returncode for process in others] == [0] * len(others), results


def test_local_paths_cost_no_child(dev):
    path = {"PATH": f"{dev.env['PATH']}:{dev.home}/missing/bin:/missing/bin"}
    trace = dev.run("strace", "-fe", "trace=clone,clone3", "claude-sandbox", "log", env=path)
    assert "exited with" in trace.stderr and "clone" not in trace.stderr


def test_programs_and_data_there_are_left_out(dev, kill_mount):
    dev.write("/srv/alive/bin/tool", "#!/bin/sh\necho $PATH", 0o755)
    dev.symlink("data", "/opt/data")
    kernel.bind("/srv/alive", "/srv/alive")
    kill_mount("/opt")
    alive = dev.env["PATH"] + ":/srv/alive/bin"
    result = dev.sandbox("tool", env={"PATH": f"{alive}:/opt/a/bin:/opt/b/bin"}, check=True)
    assert alive in result.stdout and "/opt" not in result.stdout
    assert "does not answer: /opt/a/bin /opt/b/bin\n" in result.stderr
    assert "/opt is not shown" in result.stderr
