"""The system calls that Python 3.11 lacks. Namespace changes affect the calling thread only."""
import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator
from pathlib import Path

CLONE_FS, CLONE_NEWNS, CLONE_NEWNET = 0x200, 0x20000, 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_REMOUNT = 1, 2, 4, 32
MS_BIND, MS_REC, MS_PRIVATE, MS_SHARED = 1 << 12, 1 << 14, 1 << 18, 1 << 20
MNT_DETACH = 2
SYS_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}[platform.machine()]

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")


def setns(descriptor: int) -> None:
    _check(_libc.setns(descriptor, 0), "setns")


def open_namespace(kind: str) -> int:
    return os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)


@contextlib.contextmanager
def returning_to(kind: str) -> Iterator[None]:
    """Puts the thread back into its present namespace of this kind afterwards."""
    before, folder = open_namespace(kind), os.getcwd()
    try:
        yield
    finally:
        if kind == "mnt":
            unshare(CLONE_FS)  # setns refuses a thread that shares its root with others
        setns(before)
        os.close(before)
        if kind == "mnt":
            os.chdir(folder)


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0,
          options: str = "") -> None:
    os.makedirs(target, exist_ok=True)
    _check(_libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(),
                       ctypes.c_ulong(flags), options.encode()), f"mount {source} on {target}")


def bind(source: str | Path, target: str | Path, read_only: bool = False) -> None:
    mount(source, target, flags=MS_BIND)
    if read_only:
        mount("", target, flags=MS_BIND | MS_REMOUNT | MS_RDONLY)


def tmpfs(target: str | Path, mode: int = 0o755) -> None:
    mount("tmpfs", target, "tmpfs", options=f"mode={mode:o}")


def overlay(layers: list[Path], changes: Path, target: Path) -> None:
    """Shows the layers at target, the first on top. Writes go below the new folder `changes`."""
    for name in ("upper", "work"):
        (changes / name).mkdir(parents=True)
    lower = ":".join(map(str, layers))
    mount("overlay", target, "overlay",
          options=f"lowerdir={lower},upperdir={changes}/upper,workdir={changes}/work")


def pivot_root(root: Path) -> None:
    """Makes this mount the root and detaches the old one."""
    os.chdir(root)
    _check(_libc.syscall(SYS_PIVOT_ROOT, b".", b"."), "pivot_root")
    _check(_libc.umount2(b".", MNT_DETACH), "umount of the old root")
    os.chdir("/")
