"""The ways between the host's loopback and the sandbox's."""
import json
import socket

import pytest
from net_helpers import attempts, command, log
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
