"""One fresh machine within a world: its own root, network, accounts and processes."""
import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from . import addresses, image, root
from .network import Side, fresh_network
from .resolver import Resolver
from .user import User, wait_for


def _process_ids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


class Machine:
    def __init__(self, near: Side, far: Side) -> None:
        self.near, self.far = near, far
        self.root, self.dev = User("root"), User(image.ORDINARY_USER)
        self.dns = Resolver()
        for address in (addresses.RESOLVER, addresses.RESOLVER6):
            self.dns.serve(far, address)
        self._older = _process_ids()

    def config(self, *lines: str, name: str | None = None) -> Path:
        """Replaces /etc/claude-sandbox.conf, or NAME.conf in the folder beside it."""
        path = f"/etc/claude-sandbox.conf.d/{name}.conf" if name else "/etc/claude-sandbox.conf"
        return self.root.write(path, "\n".join(lines) + "\n")

    def compile(self, source: str | Path, *flags: str) -> Path:
        """Builds a C file of the checkout, once per world, and puts it on everyone's PATH."""
        name = Path(source).stem
        built = root.SHARED / (name + "".join(flags).replace("/", "_"))
        if not built.exists():
            subprocess.run(["cc", "-D_GNU_SOURCE", "-o", built, root.SOURCE / source, *flags],
                           check=True)
        return self.root.write(f"/usr/local/bin/{name}", built.read_bytes(), 0o755)

    def processes(self) -> dict[int, str]:
        """The command lines of the live processes that were started on this machine."""
        found, listed = {}, _process_ids()
        for pid in listed - self._older:
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z":
                    words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
                    found[pid] = words.replace("\0", " ").strip()
        # A process may have forked and ended since the listing.
        return found if found or _process_ids() <= listed else self.processes()

    def kill(self, run: subprocess.Popen) -> None:
        """Kills the only launcher, and waits for its helpers, which hold locks, to end too."""
        run.kill()
        run.wait()
        wait_for(lambda: not self.processes())

    def _end_processes(self) -> bool:
        left = self.processes()
        for pid in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not left

    def close(self) -> None:
        wait_for(self._end_processes)
        self.root.close()
        self.dev.close()


@contextlib.contextmanager
def fresh_machine() -> Iterator[Machine]:
    """Moves the calling thread to a new machine, of which nothing is left after the block."""
    if not root.MARKER.exists():
        raise RuntimeError("this runs only in the test world: use tests/run")
    with fresh_network() as sides, root.fresh_root(), \
            contextlib.closing(Machine(*sides)) as machine:
        yield machine
