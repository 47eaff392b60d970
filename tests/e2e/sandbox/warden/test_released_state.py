"""Snapshots and reviews that release 0.2.0 wrote: those of a run that ended, and of one that was
killed. stored/record.py says what each did."""
import json
import re
import subprocess
from pathlib import Path

import pytest

from reviewing import host, inside, review


@pytest.fixture(autouse=True)
def stored_state(dev, machine):
    machine.config("snapshot = on")
    archive = Path(__file__).parents[2] / "stored/state-0.2.0.tar.xz"
    # With new file times, so that the store is not due for pruning.
    subprocess.run(["tar", "-C", dev.home, "--touch", "-xf", archive], check=True)


def test_a_snapshot_is_compared_and_rolled_back(dev):
    listed = dev.run("claude-sandbox", "rollback", "--list", check=True).stdout
    ended = min(re.findall(r"^\d\S+", listed, re.MULTILINE))
    shown = json.loads(dev.run("claude-sandbox", "diff", "--json", "--run", ended).stdout)
    assert {file["path"] for file in shown["files"]} == {
        ".codex/config.toml", ".envrc", "f", "key", "link", "new"}
    dev.run("claude-sandbox", "rollback", "--run", ended, check=True)
    assert host(dev, "git log --format=%s; git tag; git branch; git show :f stash:f; "
                "cat f .envrc; stat -c %a key; readlink link; test ! -e new").split() == [
        "first", "v1", "*", "main", "staged", "stashed", "staged", "good", "600", "f"]


def test_a_review_is_undone(dev):
    dev.sh("rm ~/.local/state/claude-sandbox/unreviewed/*", check=True)
    assert "+evil" in review(dev).stdout
    review(dev, "--undo", check=True)
    assert dev.read(".envrc") == "good\n"
    assert dev.read(".codex/config.toml") == '[tui]\ntheme = "a" # mine\n'


def test_the_killed_run_is_reviewed_by_its_own_rules(dev):
    said = inside(dev, "git commit -q --allow-empty -m third")
    assert ".mcp.json" in said and "settings.json" not in said
    assert host(dev, "git log --format=%s").split() == ["third", "second", "first"]
