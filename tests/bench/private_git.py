"""What the private git folder costs: at launch, for `git status`, and until a change is carried."""
import os
import statistics
import subprocess
import time
from pathlib import Path

from review import FILES, make_repository
from timing import OURS, as_user, medians, run_ms, table
from world.machine import fresh_machine

REFS, WORKTREES = 2000, 30  # ten times the usual number
COMMIT = "git -c user.name=a -c user.email=a@b commit -q"


def sh(script: str, folder: Path) -> str:
    return subprocess.check_output(script, shell=True, cwd=folder, text=True)


def launch_ms(folder: Path, before: str = "", mode: str = "private") -> float:
    os.chdir(folder)
    if before:
        sh(before, folder)
    return run_ms([*OURS, "true"], {"CLAUDE_SANDBOX_GIT": mode})


def launches(name: str, folder: Path) -> tuple[object, ...]:
    first = launch_ms(folder)
    times = medians({"direct": lambda: launch_ms(folder, mode="direct"),
                     "unchanged": lambda: launch_ms(folder)}, rounds=30, pause=0.02)
    commit = f"{COMMIT} --allow-empty -m x; touch .git/index"
    changed = medians({"": lambda: launch_ms(folder, commit)}, rounds=10, pause=0.02)[""]
    return name, times["direct"], times["unchanged"], changed, first


def status_ms(folder: Path) -> tuple[float, float]:
    loop = ("git status >/dev/null; s=$(date +%s%N); for i in 1 2 3; do git status >/dev/null; "
            "done; echo $((($(date +%s%N) - s) / 3000))")
    times = medians({"outside": lambda: int(sh(loop, folder)) / 1000,
                     "inside": lambda: int(sh(f"{' '.join(OURS)} sh -c '{loop}'", folder)) / 1000},
                    rounds=7)
    return times["outside"], times["inside"]


def carry_ms(folder: Path, command: str, file: str) -> float:
    """From the end of a command inside until the host's file is another one."""
    run = subprocess.Popen([*OURS, "sh"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           text=True, bufsize=1)
    samples = []
    for number in range(7):
        time.sleep(1)
        before = (folder / file).stat().st_ctime_ns
        run.stdin.write(f"echo {number}{time.time()} >.envrc.sample; {command}; echo done\n")
        run.stdout.readline()
        start = time.perf_counter()
        while (folder / file).stat().st_ctime_ns == before:
            time.sleep(0.002)
        samples.append((time.perf_counter() - start) * 1000)
    run.communicate()
    return statistics.median(samples)


def many(count: int, template: Path) -> tuple[object, ...]:
    folder = Path.home() / f"many{count}"
    folder.mkdir()
    sh(f"for i in $(seq {count}); do cp -a {template} $i; done", folder)
    first = launch_ms(folder)
    return count, medians({"": lambda: launch_ms(folder)}, rounds=3)[""], first


def measure() -> None:
    small, large = make_repository(Path.home() / "small", 10), Path.home() / "large"
    make_repository(large, FILES)
    for folder in small, large:
        sh(f"git symbolic-ref HEAD refs/heads/main; {COMMIT} -m first", folder)
    sh(f"seq {REFS} | sed 's|.*|create refs/remotes/origin/b& HEAD|' | git update-ref --stdin; "
       f"for i in $(seq {WORKTREES}); do git worktree add -q --no-checkout ../tree$i; "
       "cp .git/index .git/worktrees/tree$i; done", large)
    table(("Repositories in the workspace", "Launch (ms)", "The first (ms)"),
          [many(count, small) for count in (30, 300, 1000)])
    repositories = {"10 files": small,
                    f"{FILES:,} files, {REFS:,} refs, {WORKTREES} worktrees": large}
    table(("Launch (ms)", "git = direct", "Private", "After the host has committed", "The first"),
          [launches(*item) for item in repositories.items()])
    add = "git add .envrc.sample"
    table(("", "git status outside (ms)", "Inside (ms)", "An add shows after (ms)",
           "A commit shows after (ms)"),
          [(name, *status_ms(folder), carry_ms(folder, add, ".git/index"),
            carry_ms(folder, f"{add}; {COMMIT} -m x", ".git/refs/heads/main"))
           for name, folder in repositories.items()])


if __name__ == "__main__":
    with fresh_machine() as machine:
        as_user(machine.dev, measure)
