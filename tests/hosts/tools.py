"""The package trees that common.sh unpacks."""
import subprocess
from pathlib import Path

from world.root import CACHE


def tree(name: str) -> Path:
    return CACHE / "hosts" / name


def add(name: str) -> None:
    """Copies one onto this test's machine."""
    folders = [tree(name) / top for top in ("etc", "usr") if (tree(name) / top).exists()]
    subprocess.run(["cp", "-a", *folders, "/"], check=True)
