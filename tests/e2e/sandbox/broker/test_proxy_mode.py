"""A kernel that cannot redirect connections: the broker is a proxy on the sandbox's loopback."""
import hashlib
import os
import socket

import pytest
from keeper_support import HOST, REAL, api, keep_token
from net_helpers import attempts, command, log, python, without_nftables
from reports import Report
from world import addresses as at
from world.network import HttpHandler
from world.user import wait_for

NOTICE = f"this kernel lacks {os.environ.get('TEST_MISSING_MODULE', 'nfnetlink')}"
CURL = "curl -sS --max-time 100 -H Expect:"


@pytest.fixture(autouse=True)
def proxy_mode(machine):
    without_nftables(machine)


class Site(HttpHandler):
    def do_POST(self):
        self.reply(f"{self.headers['Host']} {self.path} {hashlib.md5(self.body()).hexdigest()}\n")


def test_http_and_socks_clients_get_out_and_no_other(user, machine, far, ca):
    ca.trust()
    servers = [far.http(at.PUBLIC, 80, Site), far.http(at.OTHER_PUBLIC, 8080, Site),
               far.http(at.PUBLIC6, 80, Site), far.http(at.PUBLIC, 443, Site, ca.server(HOST))]
    user.write("big", big := os.urandom(3 << 20))
    machine.root.write("/etc/hosts", f"127.0.0.1 localhost\n{at.PUBLIC} listed\n")
    pages = [("public.example", "/a?b"), ("other.example:8080", "/"), (f"[{at.PUBLIC6}]", "/"),
             ("listed", "/")]
    urls = " ".join(f"'{host}{path}'" for host, path in pages) + f" https://{HOST}"
    result = user.sandbox_sh(f"""exec 2>&1; echo started
        for proxy in $ALL_PROXY $SOCKS_PROXY; do {CURL} -g -x $proxy --data-binary @big {urls}; done
        {CURL} -4 -x socks5://127.0.0.1:65531 --data-binary @big https://{HOST}""")
    lines = [f"{host} {path} {hashlib.md5(big).hexdigest()}"
             for host, path in pages + [(HOST, "/")]]
    assert result.stdout.splitlines() == ["started", *lines, *lines, lines[-1]]
    assert result.stderr.count("\n") == 1 and NOTICE in result.stderr
    last = log(user)[-1]
    assert (last["name"], last["address"], last["port"]) == (HOST, at.PUBLIC, 443)
    assert last["sent"] > len(big)

    reached = [len(server.peers) for server in servers]
    assert python(user, f"""
        del os.environ["SOCKS_PROXY"]
        print(attempt(socket.gethostbyname("public.example"), 80), attempt("{at.PUBLIC}", 443))
        print(errno.errorcode[socket.socket(type=socket.SOCK_DGRAM).connect_ex(("{at.PUBLIC}", 7))])
    """).stdout.split() == ["ENETUNREACH"] * 3
    assert [len(server.peers) for server in servers] == reached


def test_the_verdicts_are_the_same(user, near, far, dns):
    sides = {far: (*at.ON_LINK, at.PRIVATE, at.PRIVATE6), near: (at.HOST, at.HOST6, "127.0.0.2")}
    closed = [side.tcp(address, 7) for side, addresses in sides.items() for address in addresses]
    far.tcp(at.PUBLIC6, 7), near.tcp("127.0.0.1", 7)
    dns.records["second.example"] = [at.PRIVATE, at.OTHER_PUBLIC, at.PUBLIC6]
    denied = [(host, 7) for host in (*sides[far], *sides[near], "private.example", "a.localhost",
                                     f"::ffff:{at.PRIVATE}")]
    others = [("second.example", 7), (at.PUBLIC, 8), ("203.0.113.99", 7), ("no.example", 7)]
    odd = [(host, 7) for host in ("0x7f.2", "2130706434", "127.2", "0177.0.0.2", f"{at.PRIVATE}.")]
    assert attempts(user, *denied, *others, *odd) == ["EACCES"] * len(denied) \
        + ["ok", "ECONNREFUSED", "ENETUNREACH"] + ["EHOSTUNREACH"] * (1 + len(odd))
    assert not any(server.peers for server in closed)
    assert f"allow-ip = {at.PRIVATE}:7" in [line.get("allow") for line in log(user, "--denied")]
    assert set(attempts(user, *denied[:-2], sandboxed=False)) == {"ok"}


def test_an_allowlist(user, far, ca, dns):
    ca.trust()
    far.http(at.PUBLIC, 80), far.http(at.PUBLIC, 443, tls=ca.server(HOST))
    other = far.http(at.OTHER_PUBLIC, 80)
    user.config(f"allow-domain = {HOST}")
    result = user.sandbox_sh(f"""
        for words in "{HOST} other.example https://{HOST}" https://other.example {at.OTHER_PUBLIC} \
                "--connect-to ::{HOST}: https://other.example" "-p -H Host:other.example {HOST}"; do
            {CURL} $words; echo " $?"; done; getent hosts secret.other.example""")
    page = "claude-sandbox: {} is denied: egress = allowlist"
    lines = [line.split(",")[0] for line in result.stdout.splitlines() if "The user" not in line]
    assert lines == [
        "hello" + page.format("other.example:80"), "hello 0", " 56",
        page.format(f"{at.OTHER_PUBLIC}:80"), " 0", " 35", page.format("other.example:80"), " 0"]
    assert "on the host: claude-sandbox allow other.example" in result.stdout
    assert not other.peers and {name for name, _ in dns.queries} == {HOST}
    assert "denied network access to other.example:80" in result.stderr
    assert "allow-domain = other.example" in user.run("claude-sandbox", "log", "--denied").stdout


def test_a_connection_carries_one_plain_request(dev, far):
    received = []

    def serve(peer):
        peer.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        received.append(b"".join(iter(lambda: peer.recv(1 << 16), b"")))
    far.tcp(at.PUBLIC, 80, serve)
    private = far.tcp(at.PRIVATE, 80)
    python(dev, r"""
        peer = dial("127.0.0.1", 65531)
        for host in b"public.example", b"private.example":
            peer.sendall(b"GET http://%s/ HTTP/1.1\r\nHost: %s\r\n\r\n" % (host, host))
        peer.shutdown(socket.SHUT_WR)
        assert b"Connection: close" in rest(peer)""")
    assert wait_for(lambda: received) \
        == [b"GET / HTTP/1.1\r\nHost: public.example\r\nConnection: close\r\n\r\n"]
    assert not private.peers


def test_what_is_no_request_harms_nothing(dev, far):
    far.tcp(at.PUBLIC, 7)
    result = python(dev, r"""
        for data in [b"GET / HTTP/1.1\r\nHost: a\r\n\r\n",
                     b"CONNECT \xc3\xa4.example:1 HTTP/1.1\r\n\r\n",
                     b"\4\1\0\7\1\1\1\1\0", b"\5\1\2", b"\5\1\0\5\3\0\1\0\0\0\0\0\1",
                     b"\5\1\0\5\1\0\3\2\xc3\xa4\0\7", b"CONNECT a:1 HTTP/1.1\r\n", b""]:
            peer = dial("127.0.0.1", 65531)
            peer.sendall(data)
            peer.shutdown(socket.SHUT_WR)
            reply = rest(peer)
            print(reply[9:12].decode() if reply.startswith(b"HTTP") else reply[:4].hex() or "-")
        print(attempt("public.example", 7))""")
    assert result.stdout.split() == ["400", "400", "400", "05ff", "05000507", "05000504", "-", "-",
                                     "ok"]


def test_local_and_published_ports(user, near):
    near.tcp("127.0.0.1", 5432), near.tcp("::1", 5432), near.tcp("127.0.0.1", 6000)
    user.config("local-port = 5432", "publish-port = 3000-65535")
    process = user.popen(*command("""
        for host in "127.0.0.1", "::1":
            peer = dial(host, 5432)
            peer.send(b"db")
            print(peer.recv(2).decode(), end=" ")
        server = socket.create_server(("127.0.0.1", 3000))
        print(attempt("localhost", 6000))
        server.accept()[0].send(b"in")
    """))
    assert process.stdout.readline() == "db db ECONNREFUSED\n"
    with socket.socket() as browser, socket.socket() as other:
        wait_for(lambda: browser.connect_ex(("127.0.0.1", 3000)) == 0)
        assert other.connect_ex(("127.0.0.1", 65531)) and browser.recv(2) == b"in"
    assert process.wait(100) == 0 and process.stderr.read().count("\n") == 1


def test_the_users_own_proxy_is_behind_it(dev, far):
    class Upstream(HttpHandler):
        def do_GET(self):
            self.reply(f"{self.path} {self.headers['Proxy-Authorization']}")
    far.http(at.NEIGHBOUR, 3128, Upstream)
    result = dev.sandbox_sh(f"{CURL} only-the-proxy-knows.example/a; env | grep -c pw@",
                            env={"HTTP_PROXY": f"http://me:pw@{at.NEIGHBOUR}:3128"})
    assert result.stdout == "http://only-the-proxy-knows.example/a Basic bWU6cHc=0\n"


def test_the_keeper(user, far, ca):
    ca.trust()
    site = api(far, ca.server(HOST))
    keep_token(user)
    result = user.sandbox_sh(f"""echo $TOKEN; for proxy in $HTTPS_PROXY $SOCKS_PROXY; do
        {CURL} -x $proxy -H "Authorization: Bearer $TOKEN" https://{HOST} || exit; done""",
                             check=True)
    assert [request[2]["Authorization"] for request in site.seen] == [f"Bearer {REAL}"] * 2
    assert REAL not in result.stdout


def test_verify_passes_and_doctor_says_so(user):
    report = Report(user, "verify", "--strict")
    assert not report.unusual and report.status == 0
    assert "allowed by allow-ip is reached" in report.line("jail", "J2")["evidence"]
    assert "the broker is a proxy" in report.line("jail", "J1")["evidence"]
    assert f"{at.HOST}: EACCES" in report.line("probes", "09")["evidence"]
    line = report.line("doctor", "proxy")
    assert line["status"] == "WARNING" and "cannot redirect connections" in line["evidence"]


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_the_real_agents(dev, far, agents, agent):
    far.http(at.PUBLIC, 80, "from outside"), far.http(at.NEIGHBOUR, 80, "from next door")
    output = agents.call(dev, agent, "curl -s public.example neighbour.lan")
    assert "from outside" in output and "is denied" in output and "from next door" not in output
