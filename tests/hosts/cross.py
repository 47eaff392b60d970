"""Builds for arm64, runs the unit tests under qemu-user, then pytest on an arm64 kernel."""
import os
import subprocess
import sys
from pathlib import Path

from . import guest, tools

TRIPLE = "aarch64-linux-gnu"


def _run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, env={**os.environ, **variables}, check=True)


def main() -> int:
    tools.add("cross")
    system = tools.tree("arm64")
    # Where Debian's multiarch puts them, so that pkg-config and absolute symlinks work.
    _run("cp", "-an", system / "usr/include", "/usr")
    _run("cp", "-an", system / "usr/lib" / TRIPLE, system / "usr/lib/ld-linux-aarch64.so.1",
         "/usr/lib")
    _run("cmake", "-S", "/src", "-B", ".", "-G", "Ninja", "-DWERROR=ON", "--log-level=WARNING",
         "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
         f"-DCMAKE_C_COMPILER={TRIPLE}-gcc", "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64",
         PKG_CONFIG_LIBDIR=f"/usr/lib/{TRIPLE}/pkgconfig")
    _run("ninja", "--quiet")
    _run("ctest", "--exclude-regex", "^e2e", "--no-tests=error", "--output-on-failure", "-j2")

    share = guest.shared_root(system, "/usr")
    _run("cmake", "--install", ".", DESTDIR=str(share))
    (share / "usr/bin/cc").symlink_to("gcc")  # as the packages' scripts would have
    (share / "usr/bin/awk").symlink_to("mawk")
    return guest.boot(["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"], "ttyAMA0",
                      system, share, sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
