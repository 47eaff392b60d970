"""The broker takes a new policy during a run."""
import socket

import pytest
from net_helpers import DENIED, command, log, without_nftables
from world import addresses as at


class Client:
    """Python in one sandbox, a line at a time."""

    def __init__(self, user, *prefix):
        self.process = user.popen(*prefix, *command("""
            def echoes(peer):
                try:
                    return bool(peer.send(b"x") and peer.recv(1))
                except OSError as error:
                    return errno.errorcode[error.errno]
            while line := sys.stdin.readline():
                print(eval(line))
        """))
        self("0")

    def __call__(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read()
        return answer.strip()


def allow(user, *words):
    user.run("claude-sandbox", "allow", *words, check=True)


@pytest.mark.parametrize("mode", ["transparent", "proxy"])
def test_grants_hold_and_a_revoke_ends_connections(user, machine, near, far, mode):
    if mode == "proxy":
        without_nftables(machine)
    for address in at.PUBLIC, at.OTHER_PUBLIC, at.PRIVATE, at.NEIGHBOUR:
        far.tcp(address, 7)
    near.tcp("127.0.0.1", 5432), near.tcp("::1", 5432)
    machine.root.write("/etc/hosts", f"127.0.0.1 localhost\n{at.NEIGHBOUR} listed\n")
    user.config("allow-domain = public.example")
    targets = [("other.example", 7), (at.PRIVATE, 7), ("listed", 7), ("127.0.0.1", 5432),
               ("::1", 5432)]
    words = ["other.example:7", f"{at.PRIVATE}:7", "listed:7", "localhost:5432"]
    ask = Client(user)
    ask("(kept := dial('public.example', 7))")
    for _ in range(2):
        assert "'ok'" not in (refusals := ask(f"[attempt(*target) for target in {targets}]"))
        assert refusals.endswith("'ECONNREFUSED', 'ECONNREFUSED']")
        allow(user, *words)
        ask(f"(peers := [dial(*target) for target in {targets}])")
        assert ask("set(map(echoes, peers))") == "{True}"
        allow(user, "--revoke", *words)
        assert ask("set(map(echoes, peers)), echoes(kept)") == "({'ECONNRESET'}, True)"
    # The port is the sandbox's own again.
    ask("(own := socket.create_server(('127.0.0.1', 5432)))")
    assert ask("attempt('127.0.0.1', 5432)") == "ok"
    ask.process.communicate("")
    assert [line.get("error") for line in log(user)].count("its grant was revoked") == 10


def test_a_revoke_ends_udp(user, far):
    server = far.udp(at.PRIVATE, 7)
    ask = Client(user)
    ask(f"(udp := socket.socket(type=socket.SOCK_DGRAM)).connect(('{at.PRIVATE}', 7))")
    assert ask("echoes(udp)") in DENIED
    allow(user, f"{at.PRIVATE}:7")
    assert ask("echoes(udp)") == "True"
    allow(user, "--revoke", f"{at.PRIVATE}:7")
    assert {ask("echoes(udp)"), ask("echoes(udp)")} <= DENIED and len(server.peers) == 1


def test_in_proxy_mode_a_port_that_is_taken_inside_is_not_granted(dev, machine, near):
    without_nftables(machine)
    near.tcp("::1", 5432)
    ask = Client(dev)
    ask(f"(own := socket.create_server(('::1', 5432), family={socket.AF_INET6.value}))")
    result = dev.run("claude-sandbox", "allow", "localhost:5432")
    assert result.returncode and "cannot listen on [::1]:5432 inside" in result.stderr
    assert ask("attempt('127.0.0.1', 5432), own.close()") == "('ECONNREFUSED', None)"
    allow(dev, "localhost:5432")
    assert ask("echoes(dial('::1', 5432))") == "True"
    result = dev.run("claude-sandbox", "allow", "localhost:65531")
    assert ask("attempt('127.0.0.1', 65531)") == "ok"
    assert result.returncode and "65531" in result.stderr


def test_silent_proxy_clients_cannot_hold_off_a_revoke(dev, machine, far):
    without_nftables(machine)
    far.tcp(at.PRIVATE, 7)
    ask = Client(dev, "prlimit", "--nofile=256")
    allow(dev, f"{at.PRIVATE}:7")
    assert ask(f"echoes(peer := dial('{at.PRIVATE}', 7))") == "True"
    ask("(silent := [dial('127.0.0.1', 65531) for _ in range(248)])")
    assert ask("silent[-1].recv(1)") == "b''"
    allow(dev, "--revoke", f"{at.PRIVATE}:7")
    assert ask("echoes(peer)") == "ECONNRESET"
    assert "limit of 96 open TCP connections" in ask.process.communicate("")[1]


def test_a_revoke_covers_the_address_and_the_server_name(dev, far):
    far.tcp(at.PUBLIC, 80), far.tcp(at.OTHER_PUBLIC, 80)
    dev.config("allow-domain = public.example")
    ask = Client(dev)
    allow(dev, "other.example")
    ask("(names := ['public.example', 'other.example'])")
    ask("len(head := 'POST / HTTP/1.1\\r\\nHost: %s\\r\\nContent-Length: 9\\r\\n\\r\\n')")
    ask("(peers := [(dial(name, 80), sent) for name in names for sent in names])")
    ask("[peer.send((head % sent).encode()) and peer.recv(999) for peer, sent in peers]")
    assert ask("{echoes(peer) for peer, _ in peers}") == "{True}"
    allow(dev, "--revoke", "other.example")
    assert ask("[echoes(peer) for peer, _ in peers]") == str([True] + ["ECONNRESET"] * 3)
