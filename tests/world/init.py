"""PID 1 of a world: leaves the real root, runs the command and reaps orphans.

Usage, by tests/world/enter only: python3 -m world.init BUILD CACHE COMMAND...
"""
import os
import signal
import socket
import sys
from pathlib import Path

from . import image, kernel, root


def leave_real_root(build: Path, cache: Path) -> None:
    (build / "results").mkdir(parents=True, exist_ok=True)
    parts = build / "world"
    kernel.tmpfs(parts, 0o700)
    kernel.bind("/", parts / "host", read_only=True)
    if not (parts / "host/usr/bin").exists():
        sys.exit("tests/run: the world is an overlay of the root file system, but /usr is on "
                 "another; run the tests in a virtual machine")
    image.build_layer(parts / "host", parts / "layer", build)
    kernel.tmpfs(parts / "shared", 0o1777)
    shared = {root.SOURCE: Path(__file__).parents[2], root.BUILD: build, root.CACHE: cache,
              root.RESULTS: build / "results", root.SHARED: parts / "shared"}
    os.chdir(parts)  # relative names keep commas and colons out of the overlay's options
    new = root.assemble(Path("."), shared)
    kernel.bind(".", f"{new}{root.PARTS}")
    kernel.bind("host", f"{new}{root.PARTS}/host")
    kernel.pivot_root(new)


def main() -> int:
    if os.getpid() != 1:
        sys.exit("world.init: not in namespaces of its own; use tests/run")
    build, cache, *command = sys.argv[1:]
    os.umask(0o022)
    leave_real_root(Path(build), Path(cache))
    socket.sethostname("world")
    os.chdir(root.SOURCE)
    os.environ.update(PYTHONPATH=f"{root.SOURCE}/tests", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
                      PYTEST_ADDOPTS="-c tests/world/pytest.ini --rootdir=.")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 ignores it then; the command gets its own
    child = os.posix_spawnp(command[0], command, os.environ)
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
