"""Runs one command on a fresh machine that has the agents and the mock model."""
import argparse
import signal
import sys

from . import agents, root
from .machine import fresh_machine
from .model import Model


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/run --shell", description=__doc__)
    parser.add_argument("--user", choices=["root", "dev"], default="root")
    parser.add_argument("--bare", action="store_true", help="leave the agents out")
    parser.add_argument("--tool-call", metavar="SCRIPT", help="what the model tells agents to run")
    parser.add_argument("command", nargs="*", default=["bash"])
    options = parser.parse_args()
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command
    with fresh_machine() as machine:
        user = getattr(machine, options.user)
        model = Model(machine.far)
        model.command = options.tool_call
        if not options.bare and (root.CACHE / "agents.done").exists():
            installed = agents.Agents(model)
            for name in agents.NAMES:
                installed.set_up(user, name)
        status = user.popen(*options.command, stdin=None, stdout=None, stderr=None,
                            start_new_session=False, env={"TERM": "xterm-256color"}).wait()
        for result in model.results:
            print("tool result:", result)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main())
