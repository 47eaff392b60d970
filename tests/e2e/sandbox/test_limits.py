"""limit-processes, limit-memory and limit-tmp."""
import os
from pathlib import Path

import pytest

from world.user import wait_for

FORK = """
import os, time
count = 1
try:
    while count < 40:
        if os.fork() == 0:
            time.sleep(2); os._exit(0)
        count += 1
except BlockingIOError:
    pass
print(count, flush=True); os.kill(0, 9)
"""
ALLOCATE = ("python3", "-c", "x = b'x' * (96 << 20); print('fits')")


@pytest.fixture
def cgroups(machine):
    """Shows the cgroups below the test's own, so that the launcher can make one there."""
    def mount(controller):
        if f":{controller}:" in Path("/proc/self/cgroup").read_text():
            folder = f"/sys/fs/cgroup/{controller}"
            steps = (f"mount -t tmpfs none /sys/fs/cgroup && mkdir {folder} && "
                     f"mount -t cgroup -o {controller} none {folder}")
        else:
            steps = ("mount -t cgroup2 none /sys/fs/cgroup && "
                     f"grep -qw {controller} /sys/fs/cgroup/cgroup.subtree_control")
        if machine.root.sh(steps).returncode != 0:
            pytest.skip(f"this machine offers no {controller} cgroup")
    return mount


def our_groups():
    return [name for _, folders, _ in os.walk("/sys/fs/cgroup") for name in folders
            if name.startswith("claude-sandbox-")]


def test_limit_processes(user, cgroups):
    if user.is_root:
        cgroups("pids")
    assert user.sandbox("python3", "-c", FORK).stdout == "40\n"
    user.config("limit-processes = 10")
    assert user.sandbox("python3", "-c", FORK).stdout == "10\n"


def test_limit_memory(root, cgroups):
    cgroups("memory")
    assert root.sandbox(*ALLOCATE).stdout == "fits\n"
    root.config("limit-memory = 64M")
    result = root.sandbox(*ALLOCATE)
    assert result.returncode == 137 and "exceeding limit-memory (64 MiB)" in result.stderr
    assert root.sandbox("true", check=True).stderr == ""
    wait_for(lambda: not our_groups())  # the worlds share the cgroups


def test_a_limit_that_cannot_be_enforced_stops_the_launch(user):
    user.config("limit-memory = 1G")
    result = user.sandbox("touch", "started")
    assert result.returncode == 125 and "cannot be enforced here" in result.stderr
    assert not user.path("started").exists()


def test_limit_tmp_holds_for_all_scratch_folders_together(user):
    fill = "for f in /tmp/a /var/tmp/a ~/.a; do head -c 3M /dev/zero >$f || exit; done"
    user.sandbox_sh(fill, check=True)
    user.config("limit-tmp = 8M")
    assert "No space left" in user.sandbox_sh(fill).stderr
