"""A program on a pseudo-terminal, with the test as the person in front of it."""
import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from collections.abc import Callable

import pyte

# Stretches the timeouts, for an emulated machine.
SLOWNESS = int(os.environ.get("TEST_SLOWNESS", 1))


def poll_pause(start: float) -> float:
    """Grows with the wait, so that polling takes little CPU time from what it waits for."""
    return min(0.002 + (time.monotonic() - start) / 8, 0.25)


class Terminal:
    """`output` is every byte that the program wrote; `screen()` is what a person would see."""

    def __init__(self, start: Callable[..., subprocess.Popen], owner: int) -> None:
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, owner, -1)
        os.set_blocking(self.master, False)
        self.output = b""
        self._matched = self._drawn = 0
        self._screen = pyte.Screen(80, 24)
        self._stream = pyte.ByteStream(self._screen)
        self.resize(24, 80)
        self.process = start(stdin=self.slave, stdout=self.slave, stderr=self.slave,
                             preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def resize(self, rows: int, columns: int) -> None:
        self._screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self) -> list:
        return termios.tcgetattr(self.slave)

    def read(self, seconds: float) -> bool:
        """Adds to `output` what arrives within that time; false if nothing did."""
        if self.master < 0:
            time.sleep(seconds)
            return False
        if not select.select([self.master], [], [], seconds)[0]:
            return False
        self.output += os.read(self.master, 1 << 16)
        return True

    def until(self, condition: Callable[[], object], what: str, timeout: float = 60) -> None:
        start = time.monotonic()
        while not condition():
            assert time.monotonic() - start < timeout * SLOWNESS, \
                f"timed out on {what}; the screen:\n{self.screen()}"
            self.read(poll_pause(start))

    def send(self, keys: str | bytes) -> None:
        rest = memoryview(keys.encode() if isinstance(keys, str) else keys)

        def all_sent() -> bool:
            nonlocal rest
            while rest and select.select([], [self.master], [], 0)[1]:
                rest = rest[os.write(self.master, rest):]
            return not rest
        self.until(all_sent, "typing")

    def expect(self, text: str | bytes, timeout: float = 60) -> None:
        """Waits for these bytes, after the place where the last call found its own."""
        wanted = text.encode() if isinstance(text, str) else text
        self.until(lambda: wanted in self.output[self._matched:], repr(text), timeout)
        self._matched = self.output.index(wanted, self._matched) + len(wanted)

    def expect_raw_mode(self) -> None:
        self.until(lambda: not self.modes()[3] & termios.ICANON, "raw mode")

    def screen(self) -> str:
        self._stream.feed(self.output[self._drawn:])
        self._drawn = len(self.output)
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def expect_screen(self, text: str, timeout: float = 60) -> None:
        self.until(lambda: text in self.screen(), repr(text), timeout)

    def wait(self, timeout: float = 60) -> int:
        self.until(lambda: self.process.poll() is not None, "the exit", timeout)
        while self.read(0):
            pass
        return self.process.returncode

    def close(self) -> None:
        """Hangs up, as closing the window does."""
        if self.master >= 0:
            os.close(self.master)
            os.close(self.slave)
            self.master = self.slave = -1
