"""The broker's limits: each one that is hit is named in the log and at exit."""
import pytest
from keeper_support import HOST, keep_token
from net_helpers import command, log, python
from processes import helper_pid, paused
from world import addresses as at

QUERY = r"""
def query(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return b"\1\1\1\0\0\1" + bytes(6) + labels + b"\0\0\1\0\1"
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.connect(("192.0.0.53", 53))
"""


def assert_named(user, result, *limits):
    errors = [line.get("error", "") for line in log(user)]
    for limit in limits:
        assert f"{limit} was hit" in result.stderr
        assert any(f"{limit} was hit" in error for error in errors)


@pytest.mark.parametrize("files, flows, limit",
                         [(16384, 4200, "4096 UDP flows"), (128, 200, "UDP flows")])
def test_udp_gives_way_to_the_newest_flow(user, far, files, flows, limit):
    far.udp(at.PUBLIC, 7), far.tcp(at.PUBLIC, 7)
    result = user.run("prlimit", f"--nofile={files}", *command(f"""
        kept = socket.socket(type=socket.SOCK_DGRAM)
        kept.connect(("{at.PUBLIC}", 7))
        for n in range({flows}):
            with socket.socket(type=socket.SOCK_DGRAM) as peer:
                peer.bind(("", 10000 + n))
                peer.sendto(b"new", ("{at.PUBLIC}", 7))
                assert peer.recv(9) == b"new"
            assert n % 50 or kept.send(b"old") and kept.recv(9) == b"old"
        print(attempt("public.example", 7))
    """), check=True)
    assert result.stdout == "ok\n"
    assert_named(user, result, limit)
    # The flow that stayed in use was never ended.
    assert max(line["sent"] for line in log(user)) == flows // 50 * 3


def test_the_limits_of_look_ups(user, dns):
    dns.records.update({f"n{n}.example": [at.PUBLIC] for n in range(260)})
    dns.records.update({f"m{n}.example": [f"11.{n}.0.{m}" for m in range(250)] for n in range(66)})
    dns.records["m0.example"] += [f"11.0.1.{m}" for m in range(10)]
    dns.records.update({f"n{n}.example": [f"n{n + 1}.example"] for n in range(270, 287)})
    dns.records["n287.example"] = [at.PUBLIC]
    client = user.popen(*command(QUERY + """
streams = [dial("192.0.0.53", 53) for _ in range(65)]
assert streams[-1].recv(1) == b""
for name in [f"n{n}.example" for n in range(260)]:
    udp.send(query(name)), udp.recv(512)
for name in [f"m{n}.example" for n in range(66)] + ["n270.example"]:
    streams[0].send(struct.pack("!H", len(query(name))) + query(name)), streams[0].recv(65536)
print("silence the resolver")
input()
udp.settimeout(0.001)
while True:
    for _ in range(50):
        udp.send(query("public.example"))
    try:
        print(udp.recv(512)[3] & 15)
        break
    except TimeoutError:
        pass
"""))
    assert client.stdout.readline() == "silence the resolver\n", client.stderr.read()
    dns.silent = True
    client.stdout, client.stderr = client.communicate("\n")
    assert client.stdout == "2\n"  # SERVFAIL
    assert_named(user, client, "64 TCP connections to the resolver", "256 names for one address",
                 "16384 remembered addresses", "1024 look-ups under way",
                 "256 addresses in an answer", "16 aliases in an answer")


def test_look_ups_that_use_up_the_descriptors(dev, dns):
    dns.silent = True
    result = dev.run("prlimit", "--nofile=128", *command(QUERY + """
for _ in range(128):
    udp.send(query("public.example"))
print(udp.recv(512)[3] & 15)
"""), check=True)
    assert result.stdout == "2\n"  # SERVFAIL
    assert_named(dev, result, "128 descriptors (ulimit -Hn)")


def test_too_many_connections_through_the_keeper(crowd, far):
    far.listen(at.PUBLIC, 443).listen(2048)
    keep_token(crowd)
    result = crowd.run("prlimit", "--nofile=8192", *command(f"""
        import contextlib, select
        hello = ssl.MemoryBIO()
        with contextlib.suppress(ssl.SSLWantReadError):
            ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, "{HOST}") \\
                .do_handshake()
        hello, address, ended = hello.read(), socket.gethostbyname("{HOST}"), select.poll()
        peers = [dial(address, 443) for _ in range(1025)]
        for peer in peers:
            peer.sendall(hello)
            ended.register(peer, select.POLLRDHUP)
        print(len(ended.poll()))
        for peer in peers:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    """), check=True)
    assert result.stdout == "1\n"
    assert_named(crowd, result, "1024 connections through the keeper")


def test_data_that_no_server_takes(dev, far):
    far.listen(at.PUBLIC, 7)
    result = python(dev, f"""
        peer = dial("{at.PUBLIC}", 7)
        peer.settimeout(0.2)
        try:
            while True:
                peer.send(bytes(1 << 20))
        except TimeoutError:
            pass
    """)
    assert_named(dev, result, "3 s for unsent data at exit")


@pytest.mark.parametrize("size, data", [
    (64, r'b"GET / HTTP/1.1\r\nX: " + b"a" * 70000'),
    (32, r'(b"\x16\3\3\x30\0\1\0\xff\xff" + bytes(0x2ffc)) * 3')])
def test_a_head_that_is_too_large(dev, far, size, data):
    far.tcp(at.PUBLIC, 443)
    dev.config("allow-domain = public.example")
    result = python(dev, f"""
        peer = dial("public.example", 443)
        try:
            peer.sendall({data})
            print(len(rest(peer)))
        except ConnectionError:
            print(0)
    """)
    assert int(result.stdout) < 10
    assert_named(dev, result, f"{size} KB for a ClientHello or HTTP head")


def test_what_the_kernel_drops_before_the_broker(dev, machine):
    client = dev.popen(*command(f"""
        input("up\\n")
        udp = socket.socket(type=socket.SOCK_DGRAM)
        for _ in range(300):
            udp.sendto(bytes(60000), ("{at.PRIVATE}", 7))
        for _ in range(15000):
            with socket.socket() as peer:
                peer.setblocking(False)
                peer.connect_ex(("{at.PRIVATE}", 7))
        print("sent")
    """))
    assert client.stdout.readline() == "up\n"
    with paused(helper_pid(machine, "broker")):
        print(file=client.stdin, flush=True)
        assert client.stdout.readline() == "sent\n"
    client.stdout, client.stderr = client.communicate()
    assert_named(dev, client, "KB of queued UDP", "KB of queued connection attempts")
