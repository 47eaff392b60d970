"""Makes a fresh root file system from the image, and moves the calling thread into it."""
import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from . import kernel

SOURCE, BUILD, CACHE = Path("/src"), Path("/build"), Path("/cache")
RESULTS, SHARED = Path("/results"), Path("/shared")
# What fresh roots are made from. No test's root has it.
PARTS = Path("/run/world")
MARKER = Path("/etc/test-world")

FRESH = {"home": 0o755, "root": 0o700, "run": 0o755, "run/lock": 0o1777, "tmp": 0o1777,
         "var/tmp": 0o1777, "dev": 0o755, "dev/shm": 0o1777}
DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9),
           "tty": (5, 0), "ptmx": (5, 2), "fuse": (10, 229), "net/tun": (10, 200)}
DEVICE_LINKS = {"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}


def _fill_dev(dev: Path) -> None:
    (dev / "net").mkdir()
    for name, numbers in DEVICES.items():
        os.mknod(dev / name, stat.S_IFCHR, os.makedev(*numbers))
        (dev / name).chmod(0o666)
    for name, target in DEVICE_LINKS.items():
        (dev / name).symlink_to(target)
    kernel.mount("devpts", dev / "pts", "devpts", options="mode=620,gid=5,ptmxmode=666")


def assemble(parts: Path, shared: dict[Path, Path]) -> Path:
    """Mounts a new root below `parts`, with each shared folder at its name, and returns it."""
    kernel.tmpfs(parts / "new")
    root = parts / "new/root"
    kernel.overlay([parts / "layer", parts / "host"], parts / "new/changes", root)
    for name, mode in FRESH.items():
        kernel.tmpfs(root / name, mode)
    _fill_dev(root / "dev")
    kernel.mount("proc", root / "proc", "proc", kernel.MS_NOSUID | kernel.MS_NODEV)
    kernel.mount("sysfs", root / "sys", "sysfs", kernel.MS_RDONLY)
    for name, source in shared.items():
        kernel.bind(source, f"{root}{name}", read_only=name in (SOURCE, BUILD, CACHE))
    Path(f"{root}{MARKER}").touch()
    return root


@contextlib.contextmanager
def fresh_root() -> Iterator[None]:
    """Within the block, this thread and its children have a root that no one else has changed."""
    with kernel.returning_to("mnt"):
        kernel.unshare(kernel.CLONE_NEWNS)
        shared = {name: name for name in (SOURCE, BUILD, CACHE, RESULTS, SHARED)}
        kernel.pivot_root(assemble(PARTS, shared))
        # As under systemd, so that a mount which leaks out of a sandbox shows.
        kernel.mount("", "/", flags=kernel.MS_REC | kernel.MS_SHARED)
        yield
