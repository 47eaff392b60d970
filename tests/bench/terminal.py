"""Terminal output. `script` copies from a second pty without any filter, which shows what the
kernel's part of a relay costs."""
import functools
import os
import pty
import shlex
import time
import tty
from collections.abc import Callable

from timing import OURS, Command, as_user, medians, middle, ratio_range, table
from world.machine import fresh_machine

FLOOD_MB = 16
CONTENDERS: dict[str, Callable[[Command], Command]] = {
    "no sandbox": lambda command: command,
    "claude-sandbox": lambda command: [*OURS, *command],
    "`script`": lambda command: ["script", "-qc", shlex.join(command), "/dev/null"],
}
# Each is 64 bytes. In the cooked mode the kernel turns each LF into CR LF, as it does for `cat`.
OUTPUTS = {
    "Lines, as from `cat`": ("cooked", b"plain text".ljust(63) + b"\n"),
    "Coloured lines, raw": ("raw", b"\x1b[32mplain text\x1b[0m".ljust(62) + b"\r\n"),
    "A full-screen redraw": ("raw", "\x1b[12;40H\x1b[38;5;208m─ ab\x1b[0m\x1b[K".encode() * 2),
}


def start(wrap: Callable[[Command], Command], mode: str, line: bytes) -> int:
    """The master of a terminal on which a program floods after each key, and ends with a dot."""
    program = (f"import os, tty\ntty.{'setraw' if mode == 'raw' else 'setcbreak'}(0)\n"
               "os.write(1, b'.')\nwhile os.read(0, 1):\n"
               f"    for _ in range({FLOOD_MB * 16}): os.write(1, {line!r} * 1024)\n"
               "    os.write(1, b'.')")
    child, master = pty.fork()
    if child == 0:
        tty.setcbreak(0)
        command = wrap(["python3", "-c", program])
        os.execvp(command[0], command)
    assert os.read(master, 1) == b"."
    return master


def flood_speed(master: int) -> float:
    began = time.perf_counter()
    os.write(master, b"f")
    while not os.read(master, 1 << 16).endswith(b"."):
        pass
    return FLOOD_MB / (time.perf_counter() - began)


def measure() -> None:
    rows = []
    for title, output in OUTPUTS.items():
        floods = {name: functools.partial(flood_speed, start(wrap, *output))
                  for name, wrap in CONTENDERS.items()}
        runs = [medians(floods, 2, 0.002) for _ in range(5)]
        direct, *relayed = CONTENDERS
        rows.append((title, *(round(middle(runs, name)) for name in CONTENDERS),
                     *(ratio_range(runs, name, direct) for name in relayed)))
    table(["MB/s", *CONTENDERS, "ours ÷ no sandbox", "`script` ÷ no sandbox"], rows)


def main() -> None:
    with fresh_machine() as machine:
        as_user(machine.dev, measure)


if __name__ == "__main__":
    main()
