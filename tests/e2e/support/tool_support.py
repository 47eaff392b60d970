"""The real tools that tests/needs/tools.fetch downloads, and doctor's word on them."""
import json
import re
import subprocess
from pathlib import Path

import pytest

from registries import on_path
from world.user import User


def js_tools(user: User) -> None:
    on_path(user, "/cache/js-tools/node_modules/.bin", "/cache/node/bin")


def from_conda_forge(user: User, name: str) -> None:
    """Puts a prefix last on PATH, at the path that it was made for and that its programs hold."""
    history = Path("/cache", name, "conda-meta/history")
    if not history.exists():
        pytest.skip("the tool comes from conda-forge, and micromamba is not installed")
    prefix = Path(re.search(r"--prefix (\S+)", history.read_text())[1])
    prefix.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "--bind", f"/cache/{name}", prefix], check=True)
    user.env["PATH"] += f":{prefix}/bin"


def conda_tools(user: User) -> None:
    """Go, PostgreSQL, jj and conda."""
    from_conda_forge(user, "conda-tools")


def with_uv(user: User) -> None:
    from_conda_forge(user, "toolchains")


def doctor_lines(user: User, topic: str, *flags: str, cwd: str | Path = ".") -> list[dict]:
    report = json.loads(user.run("claude-sandbox", "doctor", "--json", *flags, cwd=cwd).stdout)
    return [line for line in report["doctor"] if line["id"] == topic]
