"""Records what a release stores, for test_released_state.py. With BUILD as that release's build:

    tests/world/enter BUILD /usr/bin/python3 -m pytest tests/e2e/stored/record.py

Then keep BUILD/results/state.tar.xz here, as state-VERSION.tar.xz."""
import os
import signal
import subprocess

from reviewing import host, inside, start_inside
from world.user import wait_for


def test_record(dev, machine):
    machine.config("snapshot = on")
    host(dev, """new_repo . --template=; git tag v1; echo stashed >f; git stash -q
        echo staged >f; git add f; echo good >.envrc; echo key >key; chmod 600 key; ln -s f link
        mkdir .claude .codex; echo '{"model": "a"}' >.claude/settings.json
        printf '[tui]\\ntheme = "a" # mine\\n' >.codex/config.toml""")
    inside(dev, """echo committed >f; git commit -qam second; git branch side; git tag -d v1
        echo evil >.envrc; rm key link; echo new >new
        printf '[mcp_servers.a]\\nargs = [\\n "b", # c\\n]\\n' >>.codex/config.toml""")
    start_inside(dev, """echo '{"model": "b"}' >.claude/settings.json; echo '{}' >.mcp.json""")
    for stop in (signal.SIGSTOP, signal.SIGKILL):
        for pid in machine.processes():
            os.kill(pid, stop)
    wait_for(lambda: not machine.processes())
    subprocess.run(["tar", "-C", dev.home, "-caf", "/results/state.tar.xz", "project", ".gitconfig",
                    ".local"], check=True)
