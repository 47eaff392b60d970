"""What the snapshots of a run cost on a clean tree, beside `git status` in the same tree."""
import os
import shutil
import subprocess
import time
from pathlib import Path

from timing import OURS, as_user, medians, run_ms, table
from world.machine import fresh_machine

SIZES = (10_000, 100_000)
STATE = ".local/state/claude-sandbox"
GIT = "git -c user.name=A -c user.email=a@example.org -c gc.auto=0"


def make_repository(folder: Path, files: int) -> Path:
    for n in range(files):
        path = folder / f"packages/part{n // 1000}/source{n // 20 % 50}/module_{n}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"int value_{n};\n" * 100)
    subprocess.run(f"git init -q && git add . && {GIT} commit -qm x && git repack -adq && "
                   "sleep 1 && git status -s", shell=True, cwd=folder, check=True)
    return folder


def space(*paths: Path) -> int:
    return int(subprocess.check_output(["du", "-skc", "--exclude=.git", *paths]).split()[-2])


def launch_ms(setting: str, phase: int) -> float:
    """The time before the command (phase 0) or after it (phase 1)."""
    config = Path.home() / ".config/claude-sandbox/config"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f"snapshot = {setting}\n")
    start = time.time()
    command = float(subprocess.check_output([*OURS, "date", "+%s.%N"]))
    return (command - start, time.time() - command)[phase] * 1000


def stores() -> list[Path]:
    return list(Path.home().glob(f"{STATE}/workspaces/*/snapshots"))


def first_ms() -> float:
    for store in stores():
        shutil.rmtree(store)
    return launch_ms("on", 0)


def measure() -> None:
    rows = []
    for files in SIZES:
        os.chdir(tree := make_repository(Path.home() / f"tree{files}", files))
        ms = medians({"status": lambda: run_ms(["git", "status"]), "first": first_ms,
                      "start": lambda: launch_ms("on", 0), "exit": lambda: launch_ms("on", 1),
                      "plain start": lambda: launch_ms("off", 0),
                      "plain exit": lambda: launch_ms("off", 1)}, rounds=5)
        rows.append((files, ms["status"], 1.5 * ms["status"] + 30,
                     ms["first"] - ms["plain start"], ms["start"] - ms["plain start"],
                     ms["exit"] - ms["plain exit"], 100 * space(*stores()) / space(tree)))
    table(("Files", "git status (ms)", "Limit (ms)", "A workspace's first snapshot (ms)",
           "Later ones (ms)", "At exit (ms)", "Stored (% of the tree)"), rows)
    _, _, limit, first, later, end, share = rows[-1]
    print(f"The first snapshot is {'within' if first <= limit else 'over'} the limit.", flush=True)
    assert max(later, end) <= limit and share < 1, "a limit is missed"
    assert later <= 10 * rows[0][4] and end <= 10 * rows[0][5], "the cost outgrows the tree"


if __name__ == "__main__":
    with fresh_machine() as machine:
        as_user(machine.dev, measure)
