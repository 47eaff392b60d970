"""What hide = **/.env costs in a monorepo of 100,000 files, 5,000 folders and 100 packages."""
import os
import subprocess
import time
from pathlib import Path

from timing import OURS, as_user, medians, run_ms, table
from world.machine import fresh_machine

FILES = 100_000
SETTINGS = {"No pattern": "", "hide = packages/*/.env": "packages/*/.env",
            "hide = **/.env": "**/.env",
            "Five lines with **": "**/.env\n**/.env.*\n**/*.pem\n**/*.key\n**/secrets"}


def make_tree(folder: Path) -> None:
    for n in range(FILES):
        file = folder / f"packages/part{n // 1000}/source{n // 20 % 50}/module_{n}.c"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        if n % 1000 == 0:
            (file.parent.parent / ".env").write_text("secret")


def cover_ms(process: subprocess.Popen, file: Path) -> float:
    """From the host's creating a file to the mount on it."""
    start = time.perf_counter()
    file.write_text("secret")
    process.stdin.write(f"{file}\n")
    process.stdin.flush()
    process.stdout.readline()
    return (time.perf_counter() - start) * 1000


def measure() -> None:
    make_tree(Path.cwd())
    ms = medians({label: lambda value=value: run_ms([*OURS, "true"], {"CLAUDE_SANDBOX_HIDE": value})
                  for label, value in SETTINGS.items()}, rounds=10, pause=0.02)
    table(("100,000 files", "Whole launch (ms)"), ms.items())

    process = subprocess.Popen(
        [*OURS, "sh", "-c", 'while read -r f; do while [ -s "$f" ]; do :; done; echo; done'],
        env={**os.environ, "CLAUDE_SANDBOX_HIDE": "**/.env"}, stdin=subprocess.PIPE,
        stdout=subprocess.PIPE, text=True)
    time.sleep(2)
    files = (Path.cwd() / f"packages/part{n}/source1/.env" for n in range(100))
    ms = medians({"new": lambda: cover_ms(process, next(files))}, rounds=30, pause=0.02)
    process.communicate()
    table(("A match that the host creates", "Until it is covered (ms)"), [("**/.env", ms["new"])])


if __name__ == "__main__":
    with fresh_machine() as machine:
        as_user(machine.dev, measure)
