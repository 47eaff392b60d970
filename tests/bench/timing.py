"""Side-by-side timing: the contenders take turns, so that a change of load hits all alike."""
import os
import shutil
import signal
import statistics
import time
import traceback
from collections.abc import Callable, Iterable, Sequence

from world.user import User

Command = Sequence[str]
OURS = ["claude-sandbox", "run", "--"]
BWRAP = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all".split()
PASTA = ["pasta", "--quiet", "--config-net", "-t", "none", "-u", "none", "-T", "none", "-U", "none",
         "--", "unshare", "--mount-proc",  # pasta leaves the outer /proc, which misleads bwrap
         "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--share-net"]
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)  # pasta would not start


def as_user(user: User, work: Callable[[], None]) -> None:
    """Works in a child that has become the user, so that each spawn is cheap."""
    child = os.fork()
    if child == 0:
        try:
            os.setgroups([])
            os.setgid(user.gid)
            os.setuid(user.uid)
            os.chdir(user.workspace)
            os.environ.clear()
            os.environ.update(user.env)
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def spawn(command: Command, env: dict[str, str] | None = None) -> int:
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
    return os.posix_spawn(shutil.which(command[0]), command, {**os.environ, **(env or {})},
                          file_actions=quiet, setsigdef=IGNORED_BY_PYTHON)


def run_ms(command: Command, env: dict[str, str] | None = None, copies: int = 1) -> float:
    start = time.perf_counter()
    for child in [spawn(command, env) for _ in range(copies)]:
        assert os.waitpid(child, 0)[1] == 0, command
    return (time.perf_counter() - start) * 1000


def medians(contenders: dict[str, Callable[[], float]], rounds: int,
            pause: float = 0) -> dict[str, float]:
    """The pause lets the kernel finish one contender's clean-up before the next starts."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, measure in contenders.items():
            time.sleep(pause)
            samples[name].append(measure())
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def ratio_range(runs: Sequence[dict[str, float]], name: str, base: str) -> str:
    """The median and the range of one contender's ratio to another, over several runs."""
    ratios = [run[name] / run[base] for run in runs]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def middle(runs: Sequence[dict[str, float]], name: str) -> float:
    return statistics.median(run[name] for run in runs)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell)
                              for cell in row), "|")
    print(flush=True)
