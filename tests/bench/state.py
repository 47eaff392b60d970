"""What an agent's state of 20,000 files and 2 GB adds to a launch, and to the disk's use."""
import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from timing import as_user, medians, run_ms, table
from world.machine import fresh_machine

FILES, SIZE = 20_000, 100_000
LIMIT_MS = 30
Layout = Callable[[int, Path], tuple[str, Path]]


def slug(folder: Path) -> str:
    return re.sub("[^a-zA-Z0-9]", "-", str(folder))


def others(n: int, project: Path) -> tuple[str, Path]:
    folder = project if n % 100 == 0 else Path(f"/other/{n % 100}")
    return f".claude/projects/{slug(folder)}/{n}.jsonl", folder


def rollouts(n: int, project: Path) -> tuple[str, Path]:
    return (f".codex/sessions/2026/{n // 2000}/{n // 100}/rollout-{n:036}.jsonl",
            project if n % 100 == 0 else Path("/other"))


LAYOUTS: dict[str, tuple[str, Layout]] = {
    "Claude: conversations, 1% of this project": ("claude", others),
    "Claude: conversations, all of this project": (
        "claude", lambda n, project: (f".claude/projects/{slug(project)}/{n}.jsonl", project)),
    "Claude: plugins": (
        "claude", lambda n, project: (f".claude/plugins/cache/m/p{n % 20}/1/{n}.js", project)),
    "Claude: skills": ("claude", lambda n, project: (f".claude/skills/s{n % 2000}/{n}", project)),
    "Codex: conversations, 1% of this project": ("codex", rollouts),
}


def fill(home: Path, layout: Layout) -> None:
    for n in range(FILES):
        name, folder = layout(n, home / "project")
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps({"cwd": str(folder)}) + "\n")
        os.truncate(home / name, SIZE)  # holes, as the world's homes are in memory


def launch_ms(agent: str, home: Path) -> float:
    os.chdir(home / "project")
    return run_ms(["claude-sandbox", "run", "--agent", agent, "--", "true"], {"HOME": str(home)})


def after_a_change_ms(agent: str, home: Path) -> float:
    """Another project's conversation was added meanwhile."""
    name = f"{len(os.listdir(home / 'new'))}.jsonl"
    folder = home / {"claude": ".claude/projects/-other", "codex": ".codex/sessions/2027"}[agent]
    folder.mkdir(parents=True, exist_ok=True)
    for file in (folder / name, home / "new" / name):
        file.write_text('{"cwd": "/other"}\n')
    return launch_ms(agent, home)


def measure() -> None:
    rows = []
    for label, (agent, layout) in LAYOUTS.items():
        empty, full = Path.home() / "empty", Path.home() / "full"
        for home in (empty, full):
            (home / "project").mkdir(parents=True)
            (home / "new").mkdir()
        fill(full, layout)
        time.sleep(2)  # the warden distrusts the stamp of a folder that has just changed
        first = launch_ms(agent, full) - launch_ms(agent, empty)
        ms = medians({"empty": lambda: launch_ms(agent, empty),
                      "full": lambda: launch_ms(agent, full),
                      "changed": lambda: after_a_change_ms(agent, full)}, rounds=20, pause=0.02)
        stored = subprocess.check_output(["du", "-sm", "--apparent-size", full / ".local"]).split()
        rows.append((label, first, ms["full"] - ms["empty"], ms["changed"] - ms["empty"],
                     int(stored[0])))
        os.chdir("/")
        for home in (empty, full):
            shutil.rmtree(home)
    table(("20,000 files, 2 GB: more than with no state", "First launch (ms)", "Later (ms)",
           "After another project's run (ms)", "Stored for the workspace (MB)"), rows)
    assert all(row[2] < LIMIT_MS for row in rows), f"it adds {LIMIT_MS} ms or more"


if __name__ == "__main__":
    with fresh_machine() as machine:
        as_user(machine.dev, measure)
