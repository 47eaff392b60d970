"""Ordinary work inside a running sandbox: a compile, git status, and typing."""
import functools
import os
import pty
import shutil
import subprocess
import time
import tty
from collections.abc import Callable
from pathlib import Path

from timing import BWRAP, OURS, Command, as_user, medians, table
from world.machine import fresh_machine
from world.user import User

CONTENDERS = {"no sandbox": [], "claude-sandbox": OURS,
              "bubblewrap": [*BWRAP, "--bind", "/home", "/home"]}
COMPILE = "cc -O2 -D_GNU_SOURCE -DCLAUDE_SANDBOX_VERSION=0 -I. -c policy/base/*.c"


def shell_job(prefix: Command) -> Callable[[str], float]:
    """A shell that stays up, so that the launch is not part of the time."""
    shell = subprocess.Popen([*prefix, "sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             bufsize=0)

    def run_ms(script: str) -> float:
        start = time.perf_counter()
        shell.stdin.write(f"({script}) >/dev/null; echo $?\n".encode())
        assert shell.stdout.readline() == b"0\n", script
        return (time.perf_counter() - start) * 1000
    return run_ms


def terminal_job(prefix: Command) -> int:
    """The master of a raw terminal on which a program echoes each byte."""
    program = ("import os, tty\ntty.setraw(0)\nos.write(1, b'.')\n"
               "while os.read(0, 1): os.write(1, b'.')")
    child, master = pty.fork()
    if child == 0:
        tty.setraw(0)
        os.execvp([*prefix, "python3"][0], [*prefix, "python3", "-c", program])
    assert os.read(master, 1) == b"."
    return master


def key_ms(master: int, key: bytes) -> float:
    start = time.perf_counter()
    os.write(master, key)
    while not os.read(master, 1 << 16).endswith(b"."):
        pass
    return (time.perf_counter() - start) * 1000


def measure() -> None:
    shells = {name: shell_job(prefix) for name, prefix in CONTENDERS.items()}
    terminals = {name: terminal_job(prefix) for name, prefix in CONTENDERS.items()}

    def in_shells(script: str, rounds: int) -> dict[str, float]:
        return medians({name: functools.partial(run, script)
                        for name, run in shells.items()}, rounds)

    def on_terminals(key: bytes, rounds: int) -> dict[str, float]:
        return medians({name: functools.partial(key_ms, master, key)
                        for name, master in terminals.items()}, rounds, 0.002)
    results = {
        "Compile, ms": in_shells(f"cd source && {COMPILE}", 21),
        "`git status` of 100,000 files, ms": in_shells("git status", 61),
        "Keystroke echo, ms": on_terminals(b"k", 1000),
    }
    table(["Work", *CONTENDERS, "ours ÷ no sandbox"],
          [(name, *row.values(), row["claude-sandbox"] / row["no sandbox"])
           for name, row in results.items()])


def make_tree(user: User) -> None:
    shutil.copytree("/src/policy", user.path("source/policy"))
    for folder in range(1000):
        parent = Path(f"tree/{folder // 32}/{folder}")
        parent.mkdir(parents=True)
        for file in range(100):
            (parent / str(file)).touch()
    user.path(".gitignore").write_text("*.o\n")
    time.sleep(1)  # or git compares the content of files as new as the index
    subprocess.run("chmod -R u+w source && git init -q && git add . && "
                   "git -c user.name=a -c user.email=a@b commit -qm a", shell=True, check=True)


def main() -> None:
    with fresh_machine() as machine:
        as_user(machine.dev, functools.partial(make_tree, machine.dev))
        as_user(machine.dev, measure)


if __name__ == "__main__":
    main()
