"""The ways between the host's loopback and the sandbox's."""
import json
import socket

import pytest
from net_helpers import attempts, command, log, python
from processes import helper_pid, is_asleep
from world import addresses as at
from world.user import wait_for

ECHO = """
    server = socket.create_server(({host!r}, {port}), family=socket.AF_INET6 if ":" in {host!r}
                                  else socket.AF_INET)
    print("up")
    while (data := rest(peer := server.accept()[0])) != b"quit":
        peer.sendall(data)
        peer.close()
    server.close(), peer.close()
    sys.stdin.readline()
"""


def exchange(host, port, data=b"hello"):
    with socket.create_connection((host, port), 20) as peer:
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: peer.recv(1 << 20), b""))


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
        return True
    except OSError:
        return False


def test_local_ports(user, near):
    for target in [("127.0.0.1", 5432), ("::1", 11434), ("127.0.0.1", 6000), ("127.0.0.2", 5432)]:
        near.tcp(*target)
    user.config("local-port = 5432, 5433", "local-model-port = 11434")
    targets = [("localhost", 5432), ("::1", 11434), ("localhost", 5433), ("localhost", 6000),
               ("127.0.0.2", 5432)]
    assert attempts(user, *targets, sandboxed=False) == ["ok", "ok", "ECONNREFUSED", "ok", "ok"]
    assert attempts(user, *targets) == ["ok", "ok"] + ["ECONNREFUSED"] * 3


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_callback_port_leads_in_from_loopback_only(user, host):
    user.config("callback-port = 3000")
    server = user.popen(*command(ECHO.format(host=host, port=3000)))
    assert server.stdout.readline() == "up\n"
    assert exchange("::1", 3000, bytes(3 << 20)) == bytes(3 << 20)
    assert all(exchange("127.0.0.1", 3000) == b"hello" for _ in range(40))
    with pytest.raises(ConnectionRefusedError):
        exchange(at.HOST, 3000)
    server.stdin.close()
    exchange("127.0.0.1", 3000, b"quit")
    assert server.wait(20) == 0 and server.stderr.read() == "" and is_free(3000)
    assert {line["protocol"] for line in log(user)} == {"callback"}


def test_a_busy_port_warns_and_one_in_both_lists_stops(dev, near):
    near.listen("127.0.0.1", 3000)
    dev.config("callback-port = 3000")
    result = dev.sandbox("true")
    assert result.returncode == 0
    assert "localhost:3000" in result.stderr and "in use" in result.stderr
    dev.config("callback-port = 3000", "local-port = 3000")
    result = dev.sandbox("true")
    assert result.returncode == 125 and "config:1" in result.stderr and "config:2" in result.stderr


@pytest.mark.parametrize("agent, port", [("codex", 1455), ("pi", 53692)])
def test_a_login_port_is_held_only_during_the_login(user, agent, port):
    idle = user.popen(*command("""
        server = socket.create_server(("127.0.0.1", 8000))
        print("up")
        input()
    """, agent=agent))
    assert idle.stdout.readline() == "up\n"
    login = user.popen(*command('print("up"); input()\nif True:'
                                + ECHO.format(host="127.0.0.1", port=port), agent=agent))
    assert login.stdout.readline() == "up\n" and is_free(port)
    print(file=login.stdin, flush=True)
    assert login.stdout.readline() == "up\n"
    wait_for(lambda: f":{port} " in user.run("ss", "-Hltn4").stdout)
    assert exchange("127.0.0.1", port) == b"hello"
    exchange("127.0.0.1", port, b"quit")
    wait_for(lambda: is_free(port))
    assert login.poll() is None


SERVERS = """
    servers = {}
    for line in sys.stdin:
        verb, port = line.split()[0], int(line.split()[1])
        if verb == "listen":
            servers[port] = socket.create_server(("127.0.0.1", port))
        elif verb == "close":
            servers.pop(port).close()
        elif verb == "answer":
            with servers[port].accept()[0] as peer:
                peer.sendall(sys.argv[1].encode())
        elif verb == "why":
            os.system(f"claude-sandbox why localhost:{port} >why")
        print("done")
"""


def order(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def is_held(user, port):
    return f":{port} " in user.run("ss", "-Hltn4").stdout


def answer(process, port):
    with socket.create_connection(("localhost", port), 20) as peer:
        order(process, f"answer {port}")
        return peer.recv(9).decode()


def test_two_runs_and_the_host_share_a_published_range(user, near, machine):
    near.tcp("127.0.0.1", 3005)
    user.config("publish-port = 3000-3010", "local-port = 3005")
    first = user.popen(*command(SERVERS), "first")
    for port in 4000, 3005, 3000:
        order(first, f"listen {port}")
    wait_for(lambda: is_held(user, 3000))
    assert answer(first, 3000) == "first" and is_free(3001) and is_free(4000)
    wait_for(lambda: is_asleep(helper_pid(machine, "broker")))

    second = user.popen(*command(SERVERS), "second")
    order(second, "listen 3010")
    order(second, "listen 3000")
    assert "localhost:3000 on the host does not lead" in second.stderr.readline()
    wait_for(lambda: is_held(user, 3010))
    assert (answer(first, 3000), answer(second, 3010)) == ("first", "second")
    order(second, "why 3000")
    assert "another program on the host has it" in user.read("why")
    order(first, "close 3000")
    wait_for(lambda: user.run("ss", "-Hltnp4", "sport", "3000").stdout and is_asleep(
        int(machine.root.run("pgrep", "-nx", "sandbox-broker").stdout)))
    assert answer(second, 3000) == "second"
    order(second, "close 3010")
    wait_for(lambda: not is_held(user, 3010))
    assert first.communicate("", timeout=30) == second.communicate("", timeout=30) == ("", "")


def test_a_port_is_published_during_the_run(user):
    run = user.popen(*command(SERVERS), "inside")
    order(run, "listen 50000")
    user.run("claude-sandbox", "allow", "--publish", "50000", "3000-3001", check=True)
    assert answer(run, 50000) == "inside"
    order(run, "listen 3001")
    wait_for(lambda: is_held(user, 3001))
    user.run("claude-sandbox", "allow", "--revoke", "--publish", "50000", check=True)
    assert is_free(50000) and answer(run, 3001) == "inside"


def test_a_wide_range_holds_only_what_a_server_inside_listens_on(user):
    user.config("publish-port = 1-65535")
    run = user.popen(*command(SERVERS), "inside")
    order(run, "listen 65535")
    wait_for(lambda: is_held(user, 65535))
    assert len(user.run("ss", "-Hltn4").stdout.splitlines()) == 1
    assert answer(run, 65535) == "inside" and run.communicate("", timeout=30) == ("", "")


def test_root_can_take_a_low_callback_port(root):
    root.config("callback-port = 80")
    run = root.popen(*command(SERVERS), "inside")
    order(run, "listen 80")
    assert answer(run, 80) == "inside"


def test_bad_ranges_and_locks(dev, machine):
    for value in "3010-3000", "0-5", "3000-", "1-65536", "8080:80", "3000-3001-3002":
        dev.config(f"publish-port = {value}")
        result = dev.sandbox("true")
        assert result.returncode == 125 and f"'{value}' is not a port" in result.stderr

    def published():
        plan = json.loads(dev.run("claude-sandbox", "policy", "show", "--json").stdout)
        return [(row["first"], row["last"]) for row in plan["network"]["published_ports"]]

    dev.config("publish-port = 80, 03000-3010")
    assert published() == [(80, 80), (3000, 3010)]
    machine.config("lock = callback-port")
    assert published() == []


def test_a_refusal_is_logged_if_the_host_serves_that_port(user, near):
    near.listen("127.0.0.1", 5432), near.listen("::", 6379), near.listen("127.0.0.1", 8000)
    result = python(user, """
        own = socket.create_server(("127.0.0.1", 8000))
        for target in [("127.0.0.1", 5432), ("::1", 6379), ("127.0.0.1", 7000), ("::1", 8000)]:
            print(attempt(*target))
        for port in 5432, 7000, 8000:
            os.system(f"claude-sandbox why --json localhost:{port} >{port}.json")
        os.system("claude-sandbox why localhost:8000")
    """)
    assert result.stdout.split()[:4] == ["ECONNREFUSED"] * 4
    assert "localhost:5432, localhost:6379" in result.stderr
    assert "claude-sandbox allow --save localhost:5432" in result.stderr
    assert [(line["port"], line["allow"]) for line in log(user, "--denied")] == [
        (5432, "local-port = 5432"), (6379, "local-port = 6379")]

    answers = [json.loads(user.read(f"{port}.json")) for port in (5432, 7000, 8000)]
    assert [(one["allowed"], one["server"], one["allow"]) for one in answers] == [
        (False, "host", "local-port = 5432"), (False, None, "local-port = 7000"),
        (True, "inside", None)]
    assert "allow --publish 8000" in result.stdout and "local-port" not in result.stdout
    assert "on the host listens" in user.run("claude-sandbox", "why", "localhost:5432").stdout
    assert "--publish 7000" in user.run("claude-sandbox", "why", "localhost:7000").stdout
    user.config("publish-port = 7000")
    said = user.run("claude-sandbox", "why", "localhost:7000").stdout
    assert "leads to a server inside [publish-port" in said and "local-port" not in said


@pytest.mark.parametrize("host, side", [("localhost", "near"), (at.PRIVATE, "far"),
                                        ("private.example", "far")])
def test_a_base_url_opens_just_that_endpoint(dev, machine, host, side):
    for port in 8080, 8081:
        getattr(machine, side).tcp("127.0.0.1" if side == "near" else at.PRIVATE, port)
    dev.config("egress = allowlist")
    env = {"ANTHROPIC_BASE_URL": f"http://{host}:8080/v1"}
    reached = attempts(dev, (host, 8080), (host, 8081), agent="claude", env=env)
    assert [result == "ok" for result in reached] == [True, False]
    assert attempts(dev, (host, 8080), agent="codex", env=env) != ["ok"]
    machine.config("lock = allow-ip, local-port")
    assert attempts(dev, (host, 8080), agent="claude", env=env) != ["ok"]


def test_the_ide_of_this_workspace(user, near):
    for port, folder in (41000, str(user.workspace)), (41001, "/srv"):
        near.tcp("127.0.0.1", port)
        user.write(f"~/.claude/ide/{port}.lock", json.dumps({"workspaceFolders": [folder]}))
    targets = ("127.0.0.1", 41000), ("127.0.0.1", 41001)
    assert attempts(user, *targets, agent="claude") == ["ECONNREFUSED"] * 2
    user.config("ide = on")
    assert attempts(user, *targets, agent="claude") == ["ok", "ECONNREFUSED"]
    assert attempts(user, *targets, agent="claude", env={"CLAUDE_CODE_SSE_PORT": 41001}) \
        == ["ECONNREFUSED", "ok"]
    result = user.sandbox_sh("cd ~/.claude/ide; cat 41000.lock; touch 22.lock", agent="claude")
    assert "workspaceFolders" in result.stdout and "Read-only" in result.stderr


def test_the_real_claude_finds_the_ide(dev, near, agents):
    requests = []
    ide = near.tcp("127.0.0.1", 41000, lambda peer: requests.append(peer.recv(9999)))
    editor = dev.popen("sleep", "100")
    dev.write(f"~/.claude/ide/{ide.port}.lock", json.dumps({
        "pid": editor.pid, "workspaceFolders": [str(dev.workspace)], "transport": "ws",
        "ideName": "Visual Studio Code", "authToken": "made-up-token"}))
    agents.set_up(dev, "claude")
    dev.config("ide = on")
    terminal = dev.pty("claude", "--ide", env={"TERM_PROGRAM": "vscode"})
    terminal.until(lambda: any(b"made-up-token" in one for one in requests), "the IDE's token")
