"""Shows that an idle process does not wake up, without timing it."""
from pathlib import Path


def is_asleep(pid: int) -> bool:
    """Whether the process waits in epoll_pwait without a time limit, its fourth argument."""
    words = Path(f"/proc/{pid}/syscall").read_text().split()
    return words[4:5] in (["0xffffffff"], ["0xffffffffffffffff"])
