import json
from pathlib import Path

from hosts.containers import SECCOMP

PROFILE = json.loads(Path(SECCOMP).read_text())
ADDED, *DEFAULT = PROFILE["syscalls"]
# A launch takes all but two: a callback port needs setns, and doctor needs unshare.
WORK = """claude-sandbox run -- true && claude-sandbox doctor || exit
claude-sandbox run -- python3 -m http.server 8000 >/dev/null 2>&1 &
trap "kill $!; wait" EXIT
curl -s --retry 4 --retry-all-errors http://127.0.0.1:8000"""


def test_the_default_confinement_is_named_with_its_fix(engine):
    result = engine.start("dev").sandbox("touch", "started")
    assert result.returncode == 125 and "docker-seccomp.json" in result.stderr


def test_each_added_call_is_needed(engine, root):
    def works_without(call):
        rule = {**ADDED, "names": [name for name in ADDED["names"] if name != call]}
        file = root.write("/run/fewer.json", json.dumps({**PROFILE, "syscalls": [rule, *DEFAULT]}))
        user = engine.start("dev", f"--security-opt=seccomp={file}")
        user.config("callback-port = 8000")
        return user.sh(WORK).returncode == 0

    assert [call for call in [None, *ADDED["names"]] if works_without(call)] == [None]
