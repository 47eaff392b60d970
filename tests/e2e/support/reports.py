"""Runs verify and doctor, and reads their reports."""
import json
import os
from pathlib import Path
from typing import Any

import pytest

from world.user import User

Line = dict[str, Any]


class Report:
    """The JSON report of `claude-sandbox COMMAND...`, started by the words in `within`."""

    def __init__(self, user: User, *command: str, within: tuple[Any, ...] = (),
                 **options: Any) -> None:
        result = user.run(*within, "claude-sandbox", *command, "--json", **options)
        assert result.returncode in (0, 1) and not result.stderr, result.stderr
        self.status = result.returncode
        self.groups: dict[str, list[Line]] = json.loads(result.stdout)

    def lines(self, group: str, name: str) -> list[Line]:
        return [line for line in self.groups[group] if line["id"] == name]

    def line(self, group: str, name: str) -> Line:
        [only] = self.lines(group, name)
        return only

    def having(self, *statuses: str) -> dict[str, str]:
        """The evidence of each such line of a check or probe; a probe's id gets a P."""
        return {"P" * (group == "probes") + line["id"]: line["evidence"]
                for group, lines in self.groups.items() if group not in ("doctor", "openings")
                for line in lines if line["status"] in statuses}

    @property
    def unusual(self) -> dict[str, str]:
        return self.having("FAIL", "OFF", "ESCAPED", "INCONCLUSIVE", "SKIPPED")


INSIDE = ("claude-sandbox", "run", "--")


@pytest.fixture(autouse=True)
def without_podman(request: pytest.FixtureRequest) -> None:
    """Where it finds no service, it keeps each doctor waiting for most of a second."""
    request.getfixturevalue("machine")
    if "podman" not in request.node.name:
        Path("/usr/bin/podman").unlink(missing_ok=True)


def snapshot(*folders: str | Path) -> dict[str, tuple[int, bytes]]:
    """The mode and content of everything below the folders."""
    found = {}
    for folder in folders:
        for parent, subfolders, files in os.walk(folder):
            for path in (Path(parent, name) for name in subfolders + files):
                regular = path.is_file() and not path.is_symlink()
                found[str(path)] = path.lstat().st_mode, path.read_bytes() if regular else b""
    return found
