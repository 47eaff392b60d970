"""How long `allow` takes, from its start until the grant holds in a running sandbox."""
import os
import statistics
import subprocess
from pathlib import Path

from timing import OURS, as_user, run_ms, table
from world.addresses import PRIVATE
from world.machine import fresh_machine

ROUNDS, LIMIT_MS = 20, 100
GRANTS = (f"{PRIVATE}:5432", "private.example:5432", "localhost:5432", "--publish 3000",
          "../protos", "--write ../lib")


def measure() -> None:
    code = Path.home() / "code"
    for name in ("app", "lib", "protos"):
        subprocess.run(["git", "init", "-q", code / name], check=True)
        for number in range(1000):
            (code / name / f"{number}.c").touch()
    os.chdir(code / "app")
    rows = []
    with subprocess.Popen([*OURS, "sh", "-c", "echo; cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as sandbox:
        sandbox.stdout.readline()
        for grant in GRANTS:
            allow = ["claude-sandbox", "allow", *grant.split()]
            times = [(run_ms(allow), run_ms([*allow, "--revoke"])) for _ in range(ROUNDS)]
            granting, revoking = zip(*times)
            rows.append((grant, statistics.median(granting), max(granting),
                         statistics.median(revoking)))
    table(("claude-sandbox allow", "Median (ms)", "Slowest (ms)", "With --revoke (ms)"), rows)
    assert all(row[1] < LIMIT_MS for row in rows), f"a grant takes {LIMIT_MS} ms or more"


if __name__ == "__main__":
    with fresh_machine() as machine:
        as_user(machine.dev, measure)
