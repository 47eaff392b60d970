"""Sees what a process is doing, and holds it up, so that no test has to rely on its speed."""
import contextlib
import ctypes
import fcntl
import functools
import glob
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from world.machine import Machine
from world.user import User, Word, wait_for

SANITIZED = "SANITIZE:BOOL=ON" in Path("/build/CMakeCache.txt").read_text()
limits_memory = pytest.mark.skipif(SANITIZED, reason="ASan cannot start under a limit on memory")
traces_isolate = pytest.mark.skipif(SANITIZED, reason="ASan's leak check fails under strace")
BYSTANDERS = {f"sandbox-{name}\n" for name in ("init", "relay", "broker", "keeper", "control")}


def proc_text(pid: int, name: str) -> str:
    """Empty once the process or descriptor is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


@functools.cache
def call_number(name: str) -> int:
    return ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())


def helper_pid(machine: Machine, helper: str) -> int:
    pid, = (pid for pid, line in machine.processes().items()
            if line.startswith(f"sandbox-{helper} "))
    return pid


def memory_of(pid: int) -> Iterator[bytes]:
    """The writable mappings, but for the huge ones that a sanitizer reserves."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1].startswith("rw") and end - start < 1 << 28:
                memory.seek(start)
                yield memory.read(end - start)


def descriptors(pid: int) -> dict[str, str]:
    """The target of each, but for those that are closed meanwhile."""
    found = {}
    for link in glob.glob(f"/proc/{pid}/fd/*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[Path(link).name] = os.readlink(link)
    return found


def waits_in(pid: int, *calls: str) -> bool:
    number = proc_text(pid, "syscall").partition(" ")[0]
    return number != "-1" and number in [str(call_number(call)) for call in calls]


def await_blocked_relay(machine: Machine) -> None:
    """For a terminal whose output is stopped: the relay polls until it can write."""
    relay = helper_pid(machine, "relay")
    wait_for(lambda: waits_in(relay, "poll", "ppoll"))


def is_asleep(pid: int) -> bool:
    """Whether the process waits in epoll_pwait without a time limit, its fourth argument."""
    words = proc_text(pid, "syscall").split()
    return words[:1] == [str(call_number("epoll_pwait"))] and words[4].endswith("ffffffff") \
        and "\nState:\tS" in proc_text(pid, "status")


def watching(supervisor: int) -> list[int]:
    """The supervisor, and those of its children that notice changed files or act on them."""
    children = map(int, proc_text(supervisor, f"task/{supervisor}/children").split())
    return [supervisor, *(pid for pid in children if proc_text(pid, "comm") not in BYSTANDERS)]


def inotify_instances(supervisor: int) -> list[str]:
    """The fdinfo of each."""
    return [proc_text(pid, f"fdinfo/{fd}") for pid in watching(supervisor)
            for fd, target in descriptors(pid).items() if "inotify" in target]


def switches(supervisor: int) -> dict[int, str]:
    """Changes whenever one of the watching processes has run."""
    return {pid: proc_text(pid, "status").partition("voluntary")[2] for pid in watching(supervisor)}


def is_idle(supervisor: int) -> bool:
    """Whether a run has acted on all that happened so far: no event, timer or warden is pending."""
    before = switches(supervisor)
    return all(map(is_asleep, before)) and switches(supervisor) == before


@contextlib.contextmanager
def paused(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: "\nState:\tT" in proc_text(pid, "status"))
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def kill_at_first_file(user: User, folder: Path, *command: Word) -> subprocess.Popen:
    """Runs the command until a name appears in the folder; the kernel then kills its group."""
    process = user.popen("sh", "-c", 'read go; exec "$@"', "-", *command)
    watch = os.open(folder, os.O_RDONLY)
    fcntl.fcntl(watch, fcntl.F_SETOWN, -process.pid)
    fcntl.fcntl(watch, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(watch, fcntl.F_NOTIFY, fcntl.DN_CREATE)
    process.communicate("\n", 60)
    os.close(watch)
    return process
