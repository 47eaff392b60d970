"""The connection log, its command, and the line at exit."""
import json
import os
import time

from net_helpers import attempts, command, log, python
from world import addresses as at
from world.user import next_tick, wait_for

LOGS = "~/.local/state/claude-sandbox/logs"
SAMPLE = (
    '{"version":1,"time":"2026-01-31T12:00:00.000Z","verdict":"denied","protocol":"tcp",'
    '"name":"a\\u001b[2J","address":"10.0.0.1","port":22,"rule":"a private address","sent":0,'
    '"received":0,"allow":"allow-ip = 10.0.0.1:22"}\n')


def test_a_run_is_logged_and_its_denials_are_named(user, far):
    far.tcp(at.PUBLIC, 7), far.udp(at.PUBLIC, 7)
    result = python(user, f"""
        peer = dial(socket.gethostbyname("public.example"), 7)
        peer.sendall(bytes(5000))
        peer.shutdown(socket.SHUT_WR)
        rest(peer), datagram("{at.PUBLIC}", 7), attempt("{at.PUBLIC}", 8)
        attempt("{at.PRIVATE}", 22), attempt("{at.PRIVATE}", 22)
        assert not os.path.exists(os.path.expanduser("{LOGS}"))
    """)
    assert result.stderr == (f"claude-sandbox: denied network access to {at.PRIVATE}:22; "
                             "`claude-sandbox log --denied` says why, and `claude-sandbox allow "
                             f"--save {at.PRIVATE}:22` allows that from now on\n")
    keys = "protocol", "name", "address", "port", "verdict", "sent", "received"
    assert [tuple(line[key] for key in keys) for line in log(user)] == [
        ("dns", "public.example", None, 0, "allowed", 0, 0),
        ("tcp", "public.example", at.PUBLIC, 7, "allowed", 5000, 5000),
        ("udp", "public.example", at.PUBLIC, 7, "allowed", 4, 4),
        ("tcp", "public.example", at.PUBLIC, 8, "allowed", 0, 0),
        *[("tcp", None, at.PRIVATE, 22, "denied", 0, 0)] * 2]
    table = user.run("claude-sandbox", "log").stdout
    for words in "Connection refused", "a private address", f"[allow-ip = {at.PRIVATE}:22]":
        assert words in table

    assert user.sandbox("true").stderr == ""
    assert user.run("claude-sandbox", "log").stdout == "The latest run made no connection.\n"


def test_search_domains_make_no_noise(dev, machine, far):
    far.tcp(at.PUBLIC, 7)
    machine.root.write("/etc/resolv.conf",
                       f"nameserver {at.RESOLVER}\nsearch a.corp b.corp\noptions ndots:5\n")
    dev.config("allow-domain = public.example")
    result = python(dev, 'print(attempt("public.example", 7), attempt("other.example", 7))')
    assert result.stdout == "ok unresolved\n" and "access to other.example;" in result.stderr


def test_a_flood_pushes_no_denial_out(dev):
    result = python(dev, f"""
        attempt("{at.NEIGHBOUR}", 1)
        for port in [1] * 12000 + list(range(2, 14000)):
            attempt("{at.PRIVATE}", port)
    """)
    lines = log(dev, "--denied")
    kept = [(line["address"], line["port"]) for line in lines if "omitted" not in line]
    omitted, = [line["omitted"] for line in lines if "omitted" in line]
    assert kept[0] == (at.NEIGHBOUR, 1) and (at.PRIVATE, 2) in kept
    assert len(kept) + omitted >= 25999 and f"no room for {omitted} denials" in result.stderr
    assert sum(file.stat().st_size for file in dev.path(LOGS).iterdir()) < 4.1 * 2**20


def test_follow_ends_with_the_run(dev):
    run = dev.popen(*command(f'print("up"); input(); attempt("{at.PRIVATE}", 22); input()'))
    assert run.stdout.readline() == "up\n"
    follower = dev.popen("claude-sandbox", "log", "--follow", "--json")
    print(file=run.stdin, flush=True)
    assert json.loads(follower.stdout.readline())["address"] == at.PRIVATE
    assert follower.poll() is None
    print(file=run.stdin, flush=True)
    assert follower.wait(20) == 0


def test_of_overlapping_runs_the_one_that_last_began_or_ended_is_shown(dev):
    def start(port):
        run = dev.popen(*command(f'print(attempt("{at.PRIVATE}", {port})); input()'))
        assert run.stdout.readline()
        return run

    def ports():
        next_tick()
        return [line["port"] for line in log(dev)]
    first, second = start(1), start(2)
    wait_for(lambda: ports() == [2])
    attempts(dev, (at.PRIVATE, 3))
    assert ports() == [3]
    follower = dev.popen("claude-sandbox", "log", "--follow", "--json")
    assert json.loads(follower.stdout.readline())["port"] == 2
    assert "log --denied" in first.communicate("\n")[1] and ports() == [1]
    assert "log --denied" in second.communicate("\n")[1] and ports() == [2]


def test_old_logs_open_and_expire(dev):
    files = [dev.write(f"{LOGS}/20000101T000000.{n:06}Z-1.jsonl", SAMPLE) for n in range(120)]
    assert log(dev) == [json.loads(SAMPLE)]
    assert "a\\x1b[2J" in dev.run("claude-sandbox", "log").stdout
    files[-1].write_text(SAMPLE.replace('"version":1', '"version":2'))
    result = dev.run("claude-sandbox", "log")
    assert result.returncode == 2 and "newer" in result.stderr

    os.utime(files[-1], (0, time.time() - 15 * 86400))
    attempts(dev, (at.PRIVATE, 22))
    assert [file for file in files if file.exists()] == files[21:-1]
