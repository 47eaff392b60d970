"""A lab's machine: homes, data and /opt come from an NFS server through autofs."""
import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from world import kernel
from world.addresses import HOST, NEIGHBOUR, PRIVATE
from world.user import wait_for

COMMIT = "git -c user.name=a -c user.email=a@b commit -q -m"
# "browse" and direct maps show an empty folder before it is mounted; plain maps show nothing.
MASTER = """/home /etc/auto.home
/data /etc/auto.data browse
/opt /etc/auto.opt
/usr/local/site /etc/auto.data
/- /etc/auto.direct
"""
MAPS = {"home": f"dev {NEIGHBOUR}:/dev",
        "data": f"set {NEIGHBOUR}:/set\nout {NEIGHBOUR}:/out\narchive {PRIVATE}:/archive",
        "opt": f"tools {NEIGHBOUR}:/tools\narchive {PRIVATE}:/archive",
        "direct": f"/srv/direct {NEIGHBOUR}:/set"}


def nfs_mounts():
    lines = map(str.split, Path("/proc/thread-self/mounts").read_text().splitlines())
    return {words[1] for words in lines if words[2] == "nfs4"}


@pytest.fixture
def automount(root, dev, far):
    """The daemon. The server squashes root, and is at two addresses, so that one can go."""
    root.run("modprobe", "-a", "nfsd", "nfsv4", "autofs4", check=True)
    kernel.tmpfs(Path("/run/export"))
    for name in ("dev/project", "out", "archive"):
        dev.mkdir(f"/run/export/{name}")
    dev.write("/run/export/set/table", "rows\n")
    dev.write("/run/export/tools/bin/tool", "#!/bin/sh\necho tool\n", 0o755)
    root.write("/etc/exports", "/run/export *(rw,fsid=0,no_subtree_check)\n")
    with far.inside():
        root.sh("mkdir -p /var/lib/nfs/v4recovery; touch /var/lib/nfs/etab /var/lib/nfs/rmtab;"
                "mount -t nfsd nfsd /proc/fs/nfsd && exportfs -r && rpc.mountd -N 3 &&"
                "rpc.nfsd -N 3 --grace-time 10 2", check=True)
    root.write("/etc/auto.master", MASTER)
    # A later version would see that both addresses are one server, and use only the first.
    for name, lines in MAPS.items():
        root.write(f"/etc/auto.{name}", lines.replace(" ", " -fstype=nfs4,vers=4.0 ") + "\n")
    root.sh("echo automount: files >>/etc/nsswitch.conf")
    os.mknod("/dev/autofs", stat.S_IFCHR, os.makedev(10, 235))
    daemon = root.popen("automount", "--foreground", "--dont-check-daemon")
    wait_for(lambda: Path("/proc/thread-self/mounts").read_text().count(" autofs ") == 5)
    yield daemon
    for mount in nfs_mounts():
        root.run("umount", "--lazy", "--force", "--no-canonicalize", "-i", mount)
    with far.inside():
        root.run("rpc.nfsd", "0")


def test_a_lab(automount, root, dev, far):
    def says(*words, **options):
        result = dev.run("claude-sandbox", *words, check=True, **options)
        assert "cannot" not in result.stderr
        return result.stdout

    # Nothing but the home is mounted yet.
    dev.sh(f"git init -q; echo 1 >a; git add a; {COMMIT} first", check=True)
    dev.write("/run/export/dev/.config/claude-sandbox/config",
              "snapshot = on\nallow-read = /data/set\nallow-read = /srv/direct\n"
              "allow-read = /usr/local/site/set\nallow-write = /data/out\n")
    dev.env["PATH"] += ":/opt/tools/bin"
    assert nfs_mounts() == {"/home/dev"}
    work = ("cat /data/set/table /srv/direct/table /usr/local/site/set/table; tool; "
            f"touch /data/set/no 2>&-; echo result >/data/out/a; echo 2 >a; {COMMIT} inside a; "
            "echo note >~/notes; echo state >~/.claude/plans; ls /usr/local/site/out 2>&-; true")
    assert says("run", "--agent", "claude", "--", "sh", "-c", work) == "rows\n" * 3 + "tool\n"
    assert os.listdir("/run/export/set") == ["table"] and dev.read("/run/export/out/a")
    assert dev.sh("git log --format=%s; git status --short").stdout == "inside\nfirst\n"
    assert "+2" in says("diff")
    says("rollback", "a", input="y\n")
    assert dev.read("a") == "1\n"
    says("isolate", "--keep", "kept", "--", "sh", "-c", "echo whole >kept")
    assert dev.read("kept") == "whole\n"
    for command in ("verify", "review", "log", "clean"):
        says(command)

    # A workspace below an automount point, after all idle mounts have expired.
    automount.send_signal(signal.SIGUSR1)
    wait_for(lambda: "/data/set" not in nfs_mounts())
    assert says("run", "--", "cat", "a", "/data/set/table", cwd="/data/out") == "result\nrows\n"

    # The archive's server goes down while it is mounted, on PATH and the place of an earlier run.
    says("run", "--", "touch", "x", cwd="/data/archive")
    dev.run("ls", "/opt/archive/", "/usr/local/site/archive/", check=True)
    far.ip(f"route add blackhole {HOST}/32 table 7")
    far.ip(f"rule add from {PRIVATE} table 7")
    control = dev.popen("stat", "--file-system", "/data/archive")
    with pytest.raises(subprocess.TimeoutExpired):
        control.wait(5)
    dev.env["PATH"] += ":/opt/archive/bin"
    assert says("run", "--", "tool") == "tool\n"
    says("clean", "--dry-run")
    says("verify")
    far.ip(f"rule del from {PRIVATE} table 7")
