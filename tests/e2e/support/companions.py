"""Helpers for the companion tests."""
import json
import subprocess
from pathlib import Path
from typing import Any

from world.machine import Machine
from world.user import User, Word

STORE = Path("/var/lib/claude-sandbox/companions")
COMPANION = ("claude-sandbox", "companion")


class Companions:
    """The commands of one user's workspace: root manages them, and the user calls them."""

    def __init__(self, machine: Machine, user: User) -> None:
        self.root, self.user = machine.root, user

    def manage(self, subcommand: str, *words: Word, **options: Any) -> subprocess.CompletedProcess:
        return self.root.run(*COMPANION, subcommand, "--workspace", self.user.workspace, *words,
                             **options)

    def add(self, keyword: str, *command: Word, flags: tuple[Word, ...] = (),
            check: bool = True) -> subprocess.CompletedProcess:
        return self.manage("add", keyword, *flags, "--", *command, check=check)

    def script(self, keyword: str, body: str, *flags: Word) -> Path:
        """Adds a shell script that lies in the workspace."""
        file = self.user.write(f"{keyword}.sh", f"#!/bin/sh\n{body}\n", 0o755)
        self.add(keyword, f"./{file.name}", flags=flags)
        return file

    def call(self, *words: Word, **options: Any) -> subprocess.CompletedProcess:
        return self.user.sandbox(*COMPANION, "call", *words, **options)

    def log(self) -> list[dict[str, Any]]:
        text = self.user.read("~/.local/state/claude-sandbox/companion.log")
        return [json.loads(line) for line in text.splitlines()]
