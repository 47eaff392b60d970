#!/usr/bin/python3
"""What the exit review costs in a repository of 100,000 files. Run it in the test world:

    tests/run --shell --bare -- /src/tests/bench/review.py

The review cannot be switched off, so the whole launch is the upper bound of what it adds.
"""
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = 100_000
ROUNDS = 41
LIMIT_MS = 20
PROJECT = (".envrc", ".vscode/settings.json", ".github/workflows/ci.yml", ".claude/settings.json")


def git(repository: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=repository, check=True, stdout=subprocess.DEVNULL)


def make_repository(folder: Path, files: int) -> Path:
    names = [f"packages/part{n // 1000}/source{n // 20 % 50}/module_{n}.c" for n in range(files)]
    for name in (*PROJECT, *names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}\n")
    git(folder, "init", "-q")
    git(folder, "add", ".")
    return folder


def launch_ms(workspace: Path) -> float:
    start = time.perf_counter()
    subprocess.run(["claude-sandbox", "run", "--", "true"], cwd=workspace, check=True)
    return (time.perf_counter() - start) * 1000


def main() -> int:
    print("| Exit review, 100,000 files | Whole launch (ms) | More than with 10 files (ms) |")
    print("|---|---|---|")
    slowest = 0.0
    with tempfile.TemporaryDirectory(dir=Path.home()) as scratch:
        small = make_repository(Path(scratch, "small"), 10)
        large = make_repository(Path(scratch, "large"), FILES)
        for label, option in (("Index version 2", "--index-version=2"),
                              ("Index version 4", "--index-version=4"),
                              ("Split index", "--split-index")):
            git(large, "update-index", option)
            pairs = [(launch_ms(small), launch_ms(large)) for _ in range(ROUNDS)]
            few, many = (statistics.median(times) for times in zip(*pairs))
            print(f"| {label} | {many:.1f} | {many - few:.1f} |")
            slowest = max(slowest, many - few)
    if slowest >= LIMIT_MS:
        print(f"review.py: the review adds {LIMIT_MS} ms or more", file=sys.stderr)
    return slowest >= LIMIT_MS


if __name__ == "__main__":
    sys.exit(main())
