import errno
import json
from pathlib import Path

from hosts.containers import SECCOMP

PROFILE = json.loads(Path(SECCOMP).read_text())
ADDED, *DEFAULT = PROFILE["syscalls"]
# A launch takes all but two: a grant needs setns, and doctor needs unshare.
WORK = """claude-sandbox run -- true && claude-sandbox doctor || exit
claude-sandbox run -- sleep 100 >/dev/null 2>&1 &
trap "kill $!; wait" EXIT
until claude-sandbox ps --json | grep -q workspace; do kill -0 $! && sleep 0.1 || exit; done
claude-sandbox allow /srv"""
# With arguments that the kernel would refuse: fchmodat2, io_uring_setup, and a vsock socket.
ANSWERS = """import ctypes
libc = ctypes.CDLL(None, use_errno=True)
for call in (452, -1, 0, 0, 0), (425, 0, 0):
    print(libc.syscall(*call), ctypes.get_errno())
print(libc.socket(40, -1, 0), ctypes.get_errno())"""


def test_the_default_confinement_is_named_with_its_fix(engine):
    result = engine.start("dev").sandbox("touch", "started")
    assert result.returncode == 125 and "docker-seccomp.json" in result.stderr


def test_the_profile_answers_as_dockers_default_does(engine):
    result = engine.start("dev", *engine.flags).run("python3", "-c", ANSWERS)
    fchmodat2, io_uring, vsock = (int(line.split()[1]) for line in result.stdout.splitlines())
    assert fchmodat2 != errno.EPERM and io_uring == vsock == errno.EPERM


def test_each_added_call_is_needed(engine, root):
    def works_without(call):
        rule = {**ADDED, "names": [name for name in ADDED["names"] if name != call]}
        file = root.write("/run/fewer.json", json.dumps({**PROFILE, "syscalls": [rule, *DEFAULT]}))
        user = engine.start("dev", f"--security-opt=seccomp={file}")
        return user.sh(WORK).returncode == 0

    assert [call for call in [None, *ADDED["names"]] if works_without(call)] == [None]
