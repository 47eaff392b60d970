"""The egress jail with its default verdicts: TCP, UDP, DNS, and the broker as a process."""
import hashlib
import os
import random
import signal
import socket
import struct
import time
from pathlib import Path

import pytest
from net_helpers import DENIED, attempts, command, python
from processes import descriptors, helper_pid
from world import addresses as at
from world.load import LOAD, serve_load
from world.network import tunnel
from world.user import wait_for


def read_all(peer):
    return b"".join(iter(lambda: peer.recv(1 << 20), b""))


def test_connect_tells_the_truth(user, far):
    for address in at.PUBLIC, at.PUBLIC6:
        far.tcp(address, 7)
    targets = [(at.PUBLIC, 7), (at.PUBLIC6, 7), ("public.example", 7), (at.PUBLIC, 8),
               (at.PUBLIC6, 8), ("203.0.113.99", 7), ("2001:db8:113::99", 7), ("no.example", 7)]
    expected = ["ok"] * 3 + ["ECONNREFUSED"] * 2 + ["ENETUNREACH"] * 2 + ["unresolved"]
    assert attempts(user, *targets, sandboxed=False) == expected
    assert attempts(user, *targets) == expected


def test_local_networks_are_denied(user, near, far):
    near.ip("address add 198.51.100.200/32 dev lo")
    sides = {far: (*at.ON_LINK, at.PRIVATE, at.PRIVATE6),
             near: (at.HOST, at.HOST6, "198.51.100.200")}
    servers = [kind(address, 7) for side, addresses in sides.items() for address in addresses
               for kind in (side.tcp, side.udp)]
    hosts = [*sides[far], *sides[near], "private.example", f"::ffff:{at.PRIVATE}"]
    script = f"for host in {hosts}: print(attempt(host, 7), datagram(host, 7))"
    assert set(python(user, script).stdout.split()) == DENIED
    assert not any(server.peers for server in servers)
    assert set(python(user, script, sandboxed=False).stdout.split()) == {"ok", "ping"}


def test_loopback_is_the_sandboxes_own(user, near):
    near.tcp("127.0.0.1", 7000)
    assert attempts(user, ("127.0.0.1", 7000), sandboxed=False) == ["ok"]
    assert attempts(user, ("127.0.0.1", 7000), ("0.0.0.0", 7000)) == ["ECONNREFUSED"] * 2
    assert python(user, """
        server = socket.create_server(("", 80), family=socket.AF_INET6, dualstack_ipv6=True)
        print(*(attempt(host, 80) for host in ("127.0.0.1", "::1", "127.0.0.9", "192.0.0.2")))
    """).stdout.split() == ["ok"] * 4


def test_a_server_inside_does_not_catch_outbound_traffic(dev, far):
    far.tcp(at.PUBLIC, 7), far.udp(at.PUBLIC, 7)
    assert python(dev, f"""
        first = dial("{at.PUBLIC}", 7)
        server = socket.create_server(("", 7))
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("", 7))
        second = dial("{at.PUBLIC}", 7)
        second.send(b"tcp")
        print(second.recv(3).decode(), datagram("{at.PUBLIC}", 7))
    """).stdout == "tcp ping\n"


def test_a_neighbour_is_judged_when_the_connection_is_made(dev, near, far):
    far.tcp(at.PUBLIC, 7)
    client = dev.popen(*command(f"while sys.stdin.readline(): print(attempt('{at.PUBLIC}', 7))"))

    def again():
        print(file=client.stdin, flush=True)
        return client.stdout.readline().strip()
    assert again() == "ok"
    near.ip("route add 203.0.113.0/24 dev eth0")
    assert again() in DENIED
    # A tunnel's default route has no gateway either.
    near.ip("route delete 203.0.113.0/24", "route add 128.0.0.0/1 dev eth0")
    assert again() == "ok"


def test_a_split_tunnel_has_no_neighbours(user, near, far):
    for address in at.PUBLIC, at.OTHER_PUBLIC, at.PUBLIC6:
        far.tcp(address, 7)
    tunnel(near, far)
    near.ip("route add 203.0.113.0/24 dev tun0", "route add 2001:db8:113::/48 dev tun0",
            "address add 198.51.100.2/24 dev tun0")
    far.ip("route add 198.51.100.2 dev tun0")
    targets = (at.PUBLIC, 7), (at.PUBLIC6, 7), (at.OTHER_PUBLIC, 7)
    assert attempts(user, *targets, sandboxed=False) == ["ok"] * 3
    assert attempts(user, *targets) == ["ok", "ok", "EHOSTUNREACH"]
    # The tunnel's own subnets stay closed, whichever route leads there.
    near.ip(f"route add {at.OTHER_PUBLIC} dev tun0",
            "address add 2001:db8:113::ffff/64 dev tun0 noprefixroute")
    assert attempts(user, *targets) == ["ok", "EACCES", "EHOSTUNREACH"]


def test_a_vpn_that_answers_every_name_from_198_18(user, near, far, dns):
    tunnel(near, far)
    near.ip("address add 198.18.0.1/16 dev tun0", "address add 198.19.0.1/24 dev eth0")
    far.ip("address add 198.19.0.9/24 dev eth0", "route add 198.18.0.1 dev tun0",
           *(f"address add 198.18.0.{n} dev lo" for n in (5, 6, 7)))
    names = {"site.example": "198.18.0.5", "nas.lan": "198.18.0.7", "host.example": "198.18.0.1",
             "next.example": "198.19.0.9"}
    dns.records.update({name: [address] for name, address in names.items()})
    far.tcp("0.0.0.0", 7), near.tcp("0.0.0.0", 7)
    targets = [("198.18.0.5", 7), *((name, 7) for name in names), ("198.18.0.6", 7)]
    assert attempts(user, *targets, sandboxed=False) == ["ok"] * 6
    assert [result == "ok" for result in attempts(user, *targets)] == [0, 1, 0, 0, 0, 0]
    assert [user.run("claude-sandbox", "why", f"{host}:7").returncode == 0
            for host, _ in targets] == [0, 1, 0, 0, 0, 0]
    user.config("allow-ip = nas.lan:7")
    assert attempts(user, ("nas.lan", 7)) == ["ok"]
    # A container's address is routed like this.
    near.ip("route add 198.19.0.9 dev eth0")
    assert attempts(user, ("next.example", 7), sandboxed=False) == ["ok"]
    assert attempts(user, ("next.example", 7)) == ["EHOSTUNREACH"]


def test_allow_ip(user, far):
    targets = [(address, port) for address in (at.PRIVATE, at.NEIGHBOUR, at.PRIVATE6, at.ROUTER)
               for port in (7, 8)]
    for target in targets:
        far.tcp(*target)
    user.config("allow-ip = 10.20.0.0/16", f"allow-ip = {at.NEIGHBOUR}:7, [fd00:20::/32]:8")
    allowed = [result == "ok" for result in attempts(user, *targets)]
    assert allowed == [True, True, True, False, False, True, False, False]


def test_bytes_and_half_closes_pass_both_ways(user, far):
    def digest_then_data(peer):
        peer.sendall(hashlib.sha256(read_all(peer)).digest() + random.Random(1).randbytes(9 << 20))
    received = []

    def speak_then_listen(peer):
        peer.sendall(b"bye")
        peer.shutdown(socket.SHUT_WR)
        received.append(read_all(peer))
    far.tcp(at.PUBLIC, 1, digest_then_data), far.tcp(at.PUBLIC6, 2, speak_then_listen)
    python(user, f"""
        import hashlib, random
        data, peer = os.urandom(9 << 20), dial("{at.PUBLIC}", 1)
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        assert rest(peer) == hashlib.sha256(data).digest() + random.Random(1).randbytes(9 << 20)
        peer = dial("{at.PUBLIC6}", 2)
        assert rest(peer) == b"bye"
        peer.sendall(b"x" * 100000)
        peer.send(b"!", socket.MSG_OOB)
        peer.sendall(b"y" * 100000)
    """)
    assert wait_for(lambda: received) == [b"x" * 100000 + b"!" + b"y" * 100000]


def test_what_was_sent_before_exit_arrives(dev, far):
    sizes = []

    def slow(peer):
        time.sleep(0.3)
        sizes.append(len(read_all(peer)))
    far.tcp(at.PUBLIC, 9, slow)
    sent = python(dev, f"""
        peer, sent = dial("{at.PUBLIC}", 9), 0
        peer.settimeout(0.05)
        try:
            while sent < 1 << 26:
                sent += peer.send(bytes(1 << 16))
        except TimeoutError:
            pass
        print(sent)
    """).stdout
    assert wait_for(lambda: sizes) == [int(sent)]


def test_a_reset_is_not_an_end_of_file(dev, far):
    def reset(peer):
        peer.recv(1)
        peer.sendall(b"half")
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    far.tcp(at.PUBLIC, 9, reset)
    result = dev.run(*command(f"""
        peer = dial("{at.PUBLIC}", 9)
        peer.send(b"?")
        print(peer.recv(4), rest(peer))
    """))
    assert "ConnectionResetError" in result.stderr


def test_udp(user, far):
    far.udp(at.PUBLIC, 7), far.udp(at.PUBLIC6, 7)
    assert python(user, f"""
        for host in "{at.PUBLIC}", "{at.PUBLIC6}":
            print(datagram(host, 7), len(datagram(host, 7, b"x" * 30001)), datagram(host, 8))
    """).stdout == "ping 30001 ECONNREFUSED\n" * 2


def test_dns_over_udp_and_tcp(user, dns):
    dns.records["big.example"] = [f"203.0.113.{n}" for n in range(1, 101)]
    dns.records["text.example"] = ['TXT "hello"']
    script = """getent ahostsv4 big.example | grep -c STREAM
                getent ahostsv6 public.example | head -1; dig +short TeXt.example txt
                dig +tcp +keepopen +short text.example txt other.example"""
    outside = user.sh(script).stdout
    assert outside.startswith("100\n") and outside.count("hello") == 2
    assert user.sandbox_sh(script).stdout == outside
    assert user.sandbox("dig", "+tries=1", f"@{at.RESOLVER}", "public.example").returncode == 9


@pytest.mark.parametrize("jail", ["on", "off"])
@pytest.mark.parametrize("folder", ["/run/systemd/resolve", "/mnt/wsl"])
def test_a_linked_resolv_conf_with_a_stub_and_search_domains(dev, machine, near, dns, folder, jail):
    dns.serve(near, "127.0.0.53")
    file = machine.root.write(f"{folder}/resolv.conf",
                              "nameserver 127.0.0.53\nsearch no.test lan\n")
    Path("/etc/resolv.conf").unlink()
    Path("/etc/resolv.conf").symlink_to(file)
    dev.config(f"egress-jail = {jail}")
    assert dev.sandbox("getent", "ahostsv4", "neighbour").stdout.startswith(at.NEIGHBOUR)


def test_a_dead_resolver_is_passed_over_and_a_new_one_is_noticed(dev, machine, near, dns):
    silent = near.udp("127.0.0.2", 53, lambda query: None)
    machine.root.write("/etc/resolv.conf", f"nameserver 127.0.0.2\nnameserver {at.RESOLVER}\n")
    client = dev.popen(*command("while sys.stdin.readline(): print(attempt('public.example', 8))"))

    def again():
        print(file=client.stdin, flush=True)
        return client.stdout.readline().strip()
    assert again() == "ECONNREFUSED" and silent.peers
    later = near.udp("127.0.0.3", 53, dns._datagram)
    machine.root.write("/etc/resolv.conf", "nameserver 127.0.0.3\n")
    wait_for(lambda: again() == "ECONNREFUSED" and later.peers)


def test_ipv6_only_where_the_host_has_it(dev, near):
    script = "getent ahosts public.example | grep -c STREAM"
    assert dev.sandbox_sh(script).stdout == "2\n"
    near.ip(f"address delete {at.HOST6}/64 dev eth0")
    near.tcp("::1", 7000)
    dev.config("local-port = 7000")
    assert dev.sandbox_sh(script).stdout == "1\n"
    assert attempts(dev, (at.PUBLIC6, 7), ("::1", 7000)) == ["ENETUNREACH", "ok"]


def test_programs_that_ignore_proxy_variables_connect(user, far):
    far.http(at.PUBLIC, 80, "hello")
    user.config("allow-read = /cache/node")
    script = "fetch('http://public.example').then(r => r.text()).then(console.log)"
    assert user.sandbox("/cache/node/bin/node", "-e", script).stdout == "hello\n"


def test_without_the_jail(user, far):
    far.http(at.NEIGHBOUR, 80, "hello")
    user.config("egress-jail = 0")
    result = user.sandbox("curl", "-s", "neighbour.lan")
    assert result.stdout == "hello" and "shares the host's network" in result.stderr
    user.config("egress-jail = 0", "allow-domain = public.example")
    result = user.sandbox("true")
    assert result.returncode == 125 and "cannot be enforced" in result.stderr


def test_the_broker_is_confined_and_its_death_ends_the_run(user, machine):
    process = user.popen("claude-sandbox", "run", "--", "sh", "-c", "echo up; sleep 100",
                         env={"SECRET": "hunter2"})
    assert process.stdout.readline() == "up\n"
    proc = Path(f"/proc/{helper_pid(machine, 'broker')}")
    status = (proc / "status").read_text()
    for line in "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2":
        assert line in status
    assert (proc / "mem").stat().st_uid == 0 and b"hunter2" not in (proc / "environ").read_bytes()
    files = [os.readlink(fd) for fd in (proc / "fd").iterdir()]
    assert [Path(file).suffix for file in files if not file.startswith(("socket:", "anon_"))] \
        == [".jsonl"]

    os.kill(int(proc.name), signal.SIGKILL)
    assert process.wait(20) == 125 and "network broker" in process.stderr.read()
    wait_for(lambda: not machine.processes())


def test_bytes_sent_during_the_handshake_cause_no_reset(root, machine):
    """perf's interrupts widen a race in the kernel, to one connection in about a thousand."""
    interrupted = "perf record --quiet -g -e cpu-clock -c 30000 -o /dev/null --".split()
    if len(os.sched_getaffinity(0)) < 2 or root.run(*interrupted, "true").returncode:
        pytest.skip("the race needs two CPUs and perf events")
    serve_load(machine)
    root.run(*interrupted, "claude-sandbox", "run", LOAD, "sequence", at.PUBLIC, 8000, check=True)


def test_stalled_downloads_leave_pipes_for_others(dev, machine):
    serve_load(machine)
    process = dev.popen(*command(f"""
        import time
        peers = [dial("{at.PUBLIC}", 7004) for _ in range(8)]
        time.sleep(1)  # until the buffers on the way are full
        print(all(peer.recv(1) for peer in peers), flush=True)
        time.sleep(100)
    """))
    assert process.stdout.readline() == "True\n"
    broker = helper_pid(machine, "broker")
    # It has four pipes, and closes those that are idle.
    wait_for(lambda: sum("pipe:" in target for target in descriptors(broker).values()) < 2 * 4)


def test_past_the_limit_new_connections_are_refused_and_old_ones_live(dev, far):
    far.tcp(at.PUBLIC, 7)
    result = dev.run("prlimit", "--nofile=128", *command(f"""
        peers = []
        try:
            while True:
                peers.append(dial("{at.PUBLIC}", 7))
        except ConnectionRefusedError:
            pass
        assert all(peer.send(b"x") and peer.recv(1) == b"x" for peer in peers)
        peers[0].shutdown(socket.SHUT_WR)
        print(len(peers), rest(peers[0]), attempt("{at.PUBLIC}", 7))
    """))
    assert result.stdout == "48 b'' ok\n" and "limit of 48 open TCP connections" in result.stderr


@pytest.mark.parametrize("program, words", [
    (["refuse", "setsockopt"], "cannot set up"),
    (["refuse", "epoll_ctl"], "cannot start the network broker")])
def test_a_jail_that_cannot_be_built_stops_the_launch(dev, machine, program, words):
    machine.compile(f"tests/e2e/programs/{program[0]}.c", "-lseccomp")
    result = dev.run(*program, "claude-sandbox", "run", "--", "echo", "started")
    assert (result.returncode, result.stdout) == (125, "") and words in result.stderr
    wait_for(lambda: not machine.processes())
