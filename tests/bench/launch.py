"""A whole launch and exit, its growth, and what an idle sandbox costs."""
import functools
import os
import re
import time
from pathlib import Path

from timing import BWRAP, OURS, PASTA, as_user, medians, middle, ratio_range, run_ms, table
from world.machine import Machine, fresh_machine
from world.user import User

PAUSE = 0.03
SRT = ["/cache/node/bin/node", "/cache/srt/node_modules/.bin/srt"]


def launch(user: User) -> None:
    def run_in(folder: str, prefix: list[str]) -> float:
        os.chdir(user.path(folder))
        return run_ms([*prefix, "true"])
    commands = {"no sandbox": ("~/plain", []), "bubblewrap, no network": ("~/plain", BWRAP),
                "claude-sandbox": ("~/plain", OURS),
                "claude-sandbox, in a git repository": (".", OURS)}
    contenders = {name: functools.partial(run_in, *how) for name, how in commands.items()}
    runs = [medians(contenders, 30, PAUSE) for _ in range(5)]
    if not user.is_root:
        slow = {"bubblewrap with pasta": PASTA, "sandbox-runtime": SRT}
        for run in runs:
            run |= medians({name: functools.partial(run_ms, [*prefix, "true"])
                            for name, prefix in slow.items()}, 2, PAUSE)
    table([f"Launch and exit of `true`, as {'root' if user.is_root else 'a user'}", "ms",
           "× bubblewrap"],
          [(name, middle(runs, name), ratio_range(runs, name, "bubblewrap, no network"))
           for name in runs[0]])


def growth(user: User) -> None:
    def folders(count: int) -> list[str]:
        return [str(user.mkdir(f"~/tools/{n}/bin")) for n in range(count)]

    def with_mounts(count: int) -> dict[str, str]:
        return {"CLAUDE_SANDBOX_ALLOW_READ": "\n".join(folders(count))}

    def with_rules(count: int) -> dict[str, str]:
        return {"CLAUDE_SANDBOX_ALLOW_DOMAIN": ",".join(f"h{n}.example" for n in range(count))}

    def with_path(count: int) -> dict[str, str]:
        return {"PATH": ":".join([*folders(count), user.env["PATH"]])}

    rows = []
    for name, usual, make in (("`allow-read` mounts", 30, with_mounts),
                              ("`allow-domain` rules", 30, with_rules),
                              ("`PATH` entries under the home", 10, with_path),
                              ("parallel runs", 3, None)):
        start = functools.partial(functools.partial, run_ms, [*OURS, "true"])
        times = medians({str(count): start(make(count)) if make else start(copies=count)
                         for count in (usual, 10 * usual)}, 30, PAUSE)
        rows.append((f"{usual} and {10 * usual} {name}", *times.values()))
    table(["Growth", "ms, usual", "ms, ten times"], rows)


def idle(machine: Machine) -> None:
    terminal = machine.dev.pty(*OURS, "cat")  # with a terminal, so that the relay runs
    time.sleep(3)  # a young run polls, and then sets up its watches
    ours = [pid for pid, words in machine.processes().items() if words != "cat"]

    def total(file: str, field: str) -> int:
        return sum(int(number) for pid in ours for number in re.findall(
            rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M))
    before = total("status", r"\w*voluntary_ctxt_switches")
    time.sleep(10)
    table(["Idle", "processes", "resident MB", "proportional MB", "wake-ups in 10 s"],
          [("claude-sandbox", len(ours), total("smaps_rollup", "Rss") / 1024,
            total("smaps_rollup", "Pss") / 1024,
            total("status", r"\w*voluntary_ctxt_switches") - before)])
    terminal.send("\x04")
    terminal.wait()


def main() -> None:
    with fresh_machine() as machine:
        for user in (machine.dev, machine.root):
            user.mkdir("~/plain")
            user.popen("git", "init", "-q").communicate()
            as_user(user, functools.partial(launch, user))
        as_user(machine.dev, functools.partial(growth, machine.dev))
        idle(machine)


if __name__ == "__main__":
    main()
