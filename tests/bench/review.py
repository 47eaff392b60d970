"""What the exit review costs in a repository of 100,000 files.

The review cannot be switched off, so the whole launch is the upper bound of what it adds.
"""
import os
import resource
import subprocess
from pathlib import Path

from timing import OURS, as_user, medians, run_ms, table
from world.machine import fresh_machine

FILES = 100_000
LIMIT_MS = 20
PROJECT = (".envrc", ".vscode/settings.json", ".github/workflows/ci.yml", ".claude/settings.json")
INDEXES = {"Index version 2": "--index-version=2", "Index version 4": "--index-version=4",
           "Split index": "--split-index"}


def make_repository(folder: Path, files: int) -> Path:
    names = [f"packages/part{n // 1000}/source{n // 20 % 50}/module_{n}.c" for n in range(files)]
    for name in (*PROJECT, *names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}\n")
    subprocess.run("git init -q && git add .", shell=True, cwd=folder, check=True)
    return folder


def launch_ms(workspace: Path) -> float:
    os.chdir(workspace)
    return run_ms([*OURS, "true"])


def launch_cpu_ms(workspace: Path) -> float:
    """Unlike the elapsed time, this says something on a busy machine too."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    launch_ms(workspace)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def measure() -> None:
    small = make_repository(Path.home() / "small", 10)
    large = make_repository(Path.home() / "large", FILES)
    rows = []
    for label, option in INDEXES.items():
        subprocess.run(["git", "update-index", option], cwd=large, check=True)
        ms = medians({"small": lambda: launch_ms(small), "large": lambda: launch_ms(large),
                      "small CPU": lambda: launch_cpu_ms(small),
                      "large CPU": lambda: launch_cpu_ms(large)}, rounds=30, pause=0.02)
        rows.append((label, ms["large"], ms["large"] - ms["small"],
                     ms["large CPU"] - ms["small CPU"]))
    table(("Exit review, 100,000 files", "Whole launch (ms)", "More than with 10 files (ms)",
           "The same in CPU time (ms)"), rows)
    assert all(cpu < LIMIT_MS for *_, cpu in rows), f"it adds {LIMIT_MS} ms or more"


if __name__ == "__main__":
    with fresh_machine() as machine:
        as_user(machine.dev, measure)
