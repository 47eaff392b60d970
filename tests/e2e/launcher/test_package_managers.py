"""packaging/install on systems without apt. Stand-ins record what each manager is asked for;
tests/packaging has the real installs."""
import re
import shutil
from pathlib import Path

import pytest

LIBRARIES = ["libcap", "libcjson", "libmd", "libmnl", "libnftnl", "libseccomp", "openssl",
             "sqlite3", "yaml-0.1", "zlib"]


def test_the_list_is_what_the_build_asks_for_and_the_rpm_has_it():
    text = Path("/src/CMakeLists.txt").read_text()
    asked = set(re.findall(r"REQUIRED IMPORTED_TARGET ([\w.-]+)[)>]", text))
    asked |= {f"lib{name}" for name in re.search(r"foreach\(name (.*)\)", text)[1].split()}
    assert sorted(asked) == LIBRARIES
    spec = Path("/src/packaging/claude-sandbox.spec").read_text()
    assert re.findall(r"pkgconfig\(([\w.-]+)\)", spec) == LIBRARIES


@pytest.mark.parametrize("manager, words, advice", [
    ("dnf", [f"pkgconfig({name})" for name in LIBRARIES] + ["glibc-static"], "EPEL"),
    ("zypper", [f"pkgconfig({name})" for name in LIBRARIES] + ["glibc-devel-static"], ""),
    ("apk", [f"pc:{name}" for name in LIBRARIES] + ["musl-fts-dev", "linux-headers"], ""),
    ("pacman", ["cjson", "libnftnl", "openssl", "sqlite"], "pacman -Syu")])
def test_each_manager_is_asked_and_its_failure_ends_the_install(root, manager, words, advice):
    for program in ("apt-get", "cmake"):
        Path(shutil.which(program)).unlink()
    root.write(f"/usr/bin/{manager}", '#!/bin/sh\nprintf "%s\\n" "$@" >/run/asked; exit 1', 0o755)
    result = root.run("/src/packaging/install")
    asked = root.read("/run/asked").split()
    assert set(asked) >= {"cmake", *words} and "curl" not in asked
    assert result.returncode and advice in result.stderr and "Building" not in result.stdout
