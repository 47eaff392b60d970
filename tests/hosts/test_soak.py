"""Kills, floods and a full disk. tests/hosts/soak runs these."""
import collections
import contextlib
import json
import os
import signal
import time
from pathlib import Path

import pytest

from companions import Companions
from git_support import Session
from keeper_support import HOST, REAL, api, keep_token
from world import kernel
from world.addresses import PRIVATE, PUBLIC
from world.load import LOAD, serve_load
from world.user import wait_for

RUN = ("claude-sandbox", "run", "--agent", "claude", "--")
# One turn uses every helper. "done" counts the commits that git reported as made.
TURN = f"""
    date +%s%N >file && git commit -qm turn file && echo >>done &&
    curl -sSfo /dev/null -H "Authorization: Bearer $TOKEN" https://{HOST}/ &&
    echo '{{"theme": "'$$'"}}' >~/.claude/next && mv ~/.claude/next ~/.claude/settings.json &&
    claude-sandbox why /usr >/dev/null && claude-sandbox companion call hello && echo $$ >~/left"""
ESSENTIAL = ("init", "relay", "broker", "control", "keeper", "watcher")
KINDS = ("supervisor", *ESSENTIAL, "portal", "warden", "allow")


@pytest.fixture
def busy(user, machine, far, ca):
    """The user, with a repository, a secret, a companion and something to grant."""
    kernel.mount("tmpfs", user.home, "tmpfs", options=f"size=32m,uid={user.uid},mode=755")
    user.mkdir(user.workspace)
    ca.trust()
    user.site = api(far, ca.server(HOST))
    keep_token(user, "snapshot = on")
    user.write("/srv/granted/file", "granted")
    user.write("~/.gitconfig", "[user]\nname = a\nemail = a@b\n[gc]\nauto = 0\n")
    user.sh("git init -q; touch file done; git add file; git commit -qm first", check=True)
    Companions(machine, user).add("hello", "/bin/true")
    return user


def processes_of(machine, kind):
    start = {"supervisor": "claude-sandbox run", "allow": "claude-sandbox allow"}
    return [pid for pid, line in machine.processes().items()
            if line.startswith(start.get(kind, f"sandbox-{kind}"))]


def assert_recovered(user, machine):
    """The next run works, no commit is lost, and all that is stored is whole."""
    wait_for(lambda: not machine.processes(), 60)
    result = user.run(*RUN, "sh", "-c", TURN, check=True)
    assert "cannot" not in result.stderr and "damaged" not in result.stderr
    user.run("git", "fsck", "--strict", "--no-dangling", check=True)
    assert not list(user.path(".git").rglob("*.lock"))
    commits = int(user.run("git", "rev-list", "--count", "HEAD").stdout)
    assert commits > len(user.read("done"))
    for file in user.home.rglob("*"):
        if file.is_file():
            assert REAL.encode() not in file.read_bytes(), file
            assert file.suffix != ".json" or json.loads(file.read_bytes()) is not None, file
    assert json.loads(user.run("claude-sandbox", "ps", "--json").stdout)["runs"] == []
    for command in ("diff", "log"):
        assert user.run("claude-sandbox", command).returncode in (0, 1)


def test_kills(busy, machine, rounds, chance, capsys):
    # The run commits for as long as it takes to catch a short-lived process.
    machine.root.run("mount", "-o", "remount,size=2g", busy.home, check=True)
    mounts, killed = Path("/proc/thread-self/mounts").read_text(), collections.Counter()
    for number in range(rounds):
        kind = KINDS[number % len(KINDS)]
        terminal = busy.pty(*RUN, "sh", "-c", f"while :; do {TURN}; done")
        granter = busy.popen("sh", "-c", "while [ ! -e /tmp/stop ]; do for o in '' --revoke; do "
                             f"claude-sandbox allow $o /srv/granted {PRIVATE}; done; done >&- 2>&-")
        time.sleep(chance.expovariate(5))
        # Until it execs, the command has init's name.
        choose = min if kind == "init" else chance.choice
        found = []
        terminal.until(lambda: found.extend(processes_of(machine, kind)) or found, f"a {kind}")
        victim = choose(found)
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
            killed[kind] += 1
        print(f"round {number}: killed the {kind}")
        if kind not in ESSENTIAL:
            time.sleep(chance.expovariate(10))
            terminal.process.terminate()
        status = terminal.wait()
        print(status, terminal.output[-600:])
        assert kind not in ESSENTIAL or (status == 125 and b"claude-sandbox: " in terminal.output)
        assert REAL.encode() not in terminal.output
        Path("/tmp/stop").touch()
        granter.communicate(timeout=60)
        os.unlink("/tmp/stop")
        terminal.close()
        assert_recovered(busy, machine)
        capsys.readouterr()
    assert Path("/proc/thread-self/mounts").read_text() == mounts
    print("killed:", dict(killed))


FLOODS = {
    "open connections": f"{LOAD} hold {PUBLIC} 3000 </dev/null | grep -x alive",
    "denied connections": f"curl -s 'http://{PRIVATE}:[1-2000]'; [ $? = 7 ]",
    "requests with a secret": f'curl -sSf -H "Authorization: Bearer $TOKEN" -H "Connection: close" '
                              f"-Z --parallel-max 50 'https://{HOST}/[1-300]'",
    "a large upload with a secret": f"head -c 50M /dev/zero | curl -sSfT - https://{HOST}/",
    "questions": "seq 300 | xargs -P 30 -I @ claude-sandbox why /usr/@",
    "requests for grants": "seq 100 | xargs -P 100 -I @ timeout 1 claude-sandbox ask /srv/@; true",
    "companion calls": "seq 100 | xargs -P 100 -I @ claude-sandbox companion call hello 2>&1 | "
                       "grep -i 'broken pipe'; [ $? = 1 ]",
    "commits": "for n in $(seq 100); do git commit -q --allow-empty -m $n || break; done; "
               "[ $n = 100 ]",
    "files": "mkdir many && seq -f many/%g 5000 | xargs touch && rm -r many",
}


def use_of(machine):
    """The descriptors and KiB of each of our lasting processes."""
    return {kind: (len(os.listdir(f"/proc/{pid}/fd")),
                   int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4)
            for kind in ("supervisor", "init", "broker", "control", "keeper", "watcher")
            for pid in sorted(processes_of(machine, kind))[:1]}


def test_floods(busy, machine, capsys):
    serve_load(machine)
    session = Session(busy)
    assert session.run(f"curl -sf https://{HOST}/ && claude-sandbox companion call hello")
    before = use_of(machine)
    for name, flood in FLOODS.items():
        assert session.run(f"({flood}) >/dev/null"), name
    assert {request[2]["Authorization"] for request in busy.site.seen} == {None, f"Bearer {REAL}"}
    for number in range(60):
        busy.mkdir(f"/srv/{number}")
    busy.sh("seq 0 59 | xargs -P 20 -I @ claude-sandbox allow /srv/@", check=True)
    assert session.output("ls /srv | wc -l").strip() == "60"
    busy.sh("seq 0 59 | xargs -P 20 -I @ claude-sandbox allow --revoke /srv/@", check=True)
    assert not session.run("ls /srv/0")
    assert session.run(f"curl -sf https://{HOST}/ && claude-sandbox companion call hello")
    wait_for(lambda: all(use[0] <= before[kind][0] + 70 for kind, use in use_of(machine).items()))
    after = use_of(machine)
    assert all(after[kind][1] < 64 << 10 for kind in before)
    capsys.readouterr()
    print("descriptors and KiB, before:", before, "after:", after)


def test_a_full_disk(busy, machine, rounds, chance, capsys):
    statuses = collections.Counter()
    for _ in range(rounds // 4):
        filler = busy.path("~/filler")
        busy.sh(f"cat /dev/zero >{filler}")
        os.truncate(filler, filler.stat().st_size - 4096 * chance.randrange(120))
        result = busy.run(*RUN, "sh", "-c", TURN)
        statuses[result.returncode] += 1
        assert result.returncode != 125 or "No space left" in result.stderr
        assert result.returncode in (0, 1, 2, 125, 128)
        filler.unlink()
        assert_recovered(busy, machine)
        capsys.readouterr()
    print("statuses:", dict(statuses))
