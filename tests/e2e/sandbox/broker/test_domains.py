"""Network policy by name: the allowlist, deny-domain, and the names that clients send."""
import pytest
from net_helpers import DENIED, attempts, log, python
from world import addresses as at
from world.network import HttpHandler

HELLO = '''
def hello(name):
    out = ssl.MemoryBIO()
    try:
        ssl._create_unverified_context().wrap_bio(ssl.MemoryBIO(), out, False, name).do_handshake()
    except ssl.SSLWantReadError:
        return out.read()

def echoed(*pieces, port=443):
    peer = dial("a.example", port)
    peer.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
    try:
        for piece in pieces:
            peer.sendall(piece)
            time.sleep(0.005)
        peer.shutdown(socket.SHUT_WR)
        return rest(peer) == b"".join(pieces)
    except OSError:
        return False
'''


@pytest.fixture(autouse=True)
def two_sites_on_one_address(dns):
    dns.records["a.example"] = dns.records["b.example"] = [at.PUBLIC]


def test_only_allowed_names_reach_a_resolver(user, dns, far):
    far.tcp(at.PUBLIC, 7), far.tcp(at.PUBLIC, 8)
    dns.records["x.wild.example"] = ["cdn.example"]
    dns.records["cdn.example"] = dns.records["xn--bcher-kva.example"] = [at.PUBLIC]
    user.config("allow-domain = A.Example.:7, *.wild.example:7, bücher.example:7")
    assert attempts(user, (at.PUBLIC, 7), ("a.example", 7), (at.PUBLIC, 7), ("a.example", 8),
                    ("b.example", 7)) == ["EHOSTUNREACH", "ok", "ok", "EHOSTUNREACH", "unresolved"]
    assert attempts(user, ("X.wild.example", 7), ("bücher.example", 7)) == ["ok", "ok"]
    script = r"""for name in b.example wild.example notwild.example x.a.example 'x\.wild.example'
                 do dig +short $name txt $name ns $name any; dig +tcp +short $name; done"""
    dns.queries.clear()
    assert user.sandbox_sh(script).stdout == "" and dns.queries == []
    assert at.PUBLIC in user.sh(script).stdout and dns.queries


def test_an_empty_allowlist_has_just_the_agents_hosts(dev, dns, far):
    far.tcp(at.PUBLIC, 443)
    targets = [("api.anthropic.com", 443), ("chatgpt.com", 443), ("a.example", 443)]
    dns.records.update({name: [at.PUBLIC] for name, _ in targets})
    assert attempts(dev, *targets) == ["ok"] * 3
    dev.config("egress = allowlist")
    assert attempts(dev, *targets) == ["unresolved"] * 3
    assert attempts(dev, *targets, agent="claude") == ["ok", "unresolved", "unresolved"]


def test_none_leaves_only_local_ports(dev, dns, near, far):
    far.tcp(at.PUBLIC, 7), near.tcp("127.0.0.1", 7000)
    dev.config("egress = none", "allow-domain = a.example", f"allow-ip = {at.PUBLIC}",
               "local-port = 7000")
    assert attempts(dev, ("a.example", 7), (at.PUBLIC, 7), ("localhost", 7000)) \
        == ["unresolved", "EHOSTUNREACH", "ok"]
    assert not dns.queries


@pytest.mark.parametrize("mode", ["egress = public", "allow-domain = *.example"])
def test_deny_wins(dev, dns, far, ca, mode):
    far.http(at.PUBLIC, 443, tls=ca.server("a.example", "b.example"))
    far.tcp(at.OTHER_PUBLIC, 7), far.tcp(at.OTHER_PUBLIC, 8)
    dns.records["alias.example"], dns.records["c.example"] = ["b.example"], [at.OTHER_PUBLIC]
    dev.config(mode, "deny-domain = b.example, c.example:8")
    assert attempts(dev, ("b.example", 443), ("alias.example", 443), ("c.example", 7),
                    ("c.example", 8)) == ["unresolved", "unresolved", "ok", "EHOSTUNREACH"]
    script = """curl -ks https://a.example; curl -ks --connect-to ::a.example: https://b.example"""
    assert dev.sh(script).stdout == "hellohello" and dev.sandbox_sh(script).stdout == "hello"


def test_another_site_on_the_same_address_is_refused(user, far, ca):
    far.http(at.PUBLIC, 443, tls=ca.server("a.example", "b.example")), far.http(at.PUBLIC, 80)
    user.config("allow-domain = a.example")
    script = """curl -ks https://a.example http://a.example; echo
                curl -ks --connect-to ::a.example: https://b.example; echo $?
                curl -s -H 'Host: b.example' a.example"""
    assert user.sh(script).stdout == "hellohello\nhello0\nhello"
    assert user.sandbox_sh(script).stdout.startswith(
        "hellohello\n35\nclaude-sandbox: b.example:80 is denied: egress = allowlist")
    assert [(line["name"], line["port"], line["allow"]) for line in log(user, "--denied")] \
        == [("b.example", port, "allow-domain = b.example") for port in (443, 80)]


def test_a_hello_in_pieces_and_other_protocols(dev, far):
    for port in 443, 8443:
        far.tcp(at.PUBLIC, port)
    dev.config("allow-domain = a.example")
    script = HELLO + '''
for name in "a.example", "b.example", None:
    whole = hello(name)
    records = [whole[:3] + struct.pack(">H", len(part)) + part for part in (whole[5:7], whole[7:])]
    print(echoed(whole[:1], whole[1:4], whole[4:60], whole[60:]), echoed(*records),
          echoed(whole, port=8443))
print(echoed(b"SSH-2.0-x\\r\\n"), echoed(b"ping", port=8443), echoed(b"GET k\\r\\n", port=8443))
print(echoed(b"\\x15\\3\\3\\0\\2\\1\\0" + hello("b.example")), echoed(b"\\0" + hello("b.example")),
      echoed(b"GE", b"T / HTTP/1.1\\r\\nHost: b.example\\r\\n\\r\\n", port=8443)
      or echoed(b"SSH-2 / HTTP/1.1\\r\\nHost: b.example\\r\\n\\r\\n"))
'''
    assert set(python(dev, script, sandboxed=False).stdout.split()) == {"True"}
    yes, no = "True True True", "False False False"
    assert python(dev, script).stdout.splitlines() == [yes, no, no, yes, no]


def test_the_server_may_speak_first(dev, far):
    def smtp(peer):
        peer.sendall(b"220 hi\r\n")
        peer.sendall(peer.recv(99))
    far.tcp(at.PUBLIC, 25, smtp)
    dev.config("allow-domain = a.example")
    python(dev, r"""
        peer = dial("a.example", 25)
        assert peer.recv(99) == b"220 hi\r\n"
        peer.send(b"EHLO x\r\n")
        assert rest(peer) == b"EHLO x\r\n"
    """)


def test_every_request_on_a_connection_is_checked(dev, far):
    seen = []

    class Site(HttpHandler):
        def do_POST(self):
            if self.headers["Transfer-Encoding"]:
                while self.rfile.readline() != b"0\r\n":
                    pass
                self.rfile.readline()
            seen.append((self.headers["Host"], len(self.body())))
            self.reply("ok")
    far.http(at.PUBLIC, 80, Site)
    dev.config("allow-domain = a.example")
    script = r"""
        import http.client
        site = http.client.HTTPConnection("a.example")
        for body, headers in [(bytes(300000), {}),
                              (iter([b"Host: b.example\r\n", bytes(99999)]), {}),
                              (b"", {"Upgrade": "websocket"}), (b"", {"Host": "b.example"})]:
            try:
                site.request("POST", "/", body, headers)
                site.getresponse().read()
            except ConnectionError:
                pass
    """
    python(dev, script)
    assert seen == [("a.example", 300000), ("a.example", 0), ("a.example", 0)]
    python(dev, script, sandboxed=False)
    assert seen[-1] == ("b.example", 0)


def test_quic_and_other_resolvers_are_refused(dev, far):
    for port in 53, 123, 443, 8443:
        far.udp(at.PUBLIC, port, lambda data: b"pong")
    dev.config("allow-domain = a.example")
    script = r"""
        print(datagram("a.example", 123), datagram("a.example", 443), datagram("a.example", 53),
              datagram("a.example", 8443, b"\xc0\0\0\0\1\x08" + bytes(1200)))
    """
    assert python(dev, script, sandboxed=False).stdout.split() == ["pong"] * 4
    result = python(dev, script)
    assert result.stdout.split() == ["pong"] + ["EHOSTUNREACH"] * 3
    assert "access to a.example:53;" in result.stderr


def test_a_private_address_needs_allow_ip(dev, dns, far, machine):
    for address in at.PRIVATE, at.NEIGHBOUR:
        far.tcp(address, 22)
    dns.records["forge.corp"] = [at.PRIVATE]
    machine.root.write("/etc/hosts", f"127.0.0.1 localhost\n{at.NEIGHBOUR} nas\n")
    dev.config("allow-domain = forge.corp, nas")
    assert set(attempts(dev, ("forge.corp", 22), ("nas", 22))) <= DENIED
    assert [line["allow"] for line in log(dev, "--denied")] \
        == ["allow-ip = forge.corp:22", "allow-ip = nas:22"]
    dev.config("egress = allowlist", "allow-ip = forge.corp:22, nas:22")
    assert attempts(dev, ("forge.corp", 22), ("nas", 22)) == ["ok", "ok"]
    dev.config("allow-ip = forge.corp")
    dns.records["forge.corp"] = [at.NEIGHBOUR]
    assert attempts(dev, ("forge.corp", 22), (at.PRIVATE, 22)) == ["ok", "EHOSTUNREACH"]


def test_a_query_carries_nothing_but_the_question(dev, near, dns, machine):
    queries = []
    near.udp("127.0.0.53", 53, lambda query: queries.append(query) or dns._datagram(query))
    machine.root.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
    dev.config("allow-domain = a.example")
    script = f"dig +short +ednsopt=65001:{b'secret'.hex()} A.eXample"
    assert dev.sandbox_sh(script).stdout == dev.sh(script).stdout == at.PUBLIC + "\n"
    assert [b"secret" in query or b"eX" in query for query in queries] == [False, True]


def test_the_brokers_verdict_is_that_of_a_connection(dev, dns):
    dns.records["six.example"] = [at.PUBLIC6]
    dev.config("allow-domain = a.example, six.example, private.example", "local-port = 7000")
    expected = {"a.example:443": "allow-domain = a.example (", "six.example:22": "config:1",
                "b.example:443": "allow-domain = b.example", "localhost:7000": "config:2",
                "private.example:22": "allow-ip = private.example:22",
                "localhost:7001": "local-port = 7001", f"{at.OTHER_PUBLIC}:1": "allow-ip = "}
    for target, words in expected.items():
        inside = dev.sandbox("claude-sandbox", "why", target)
        outside = dev.run("claude-sandbox", "why", target)
        assert words in inside.stdout and words in outside.stdout
        assert inside.returncode == outside.returncode and not inside.stderr
    assert "b.example" not in dict(dns.queries)


@pytest.mark.parametrize("lines, port, remedy", [
    ([], 80, "allow-ip = neighbour.lan:80"),
    (["allow-ip = neighbour:80"], 80, None),
    (["allow-ip = Neighbour", "egress = allowlist"], 80, None),
    (["allow-ip = neighbour.lan", "egress = allowlist"], 8080, None),
    (["allow-ip = neighbour.lan", "egress = allowlist"], 80, "allow-domain = neighbour"),
    (["allow-ip = neighbour.lan", "deny-domain = neighbour"], 8080, "")])
def test_a_short_name_goes_along_the_search_list(dev, machine, far, lines, port, remedy):
    far.http(at.NEIGHBOUR, 80), far.tcp(at.NEIGHBOUR, 8080)
    machine.root.write("/etc/resolv.conf", f"nameserver {at.RESOLVER}\nsearch a.corp lan\n")
    dev.config(*lines)
    if port == 80:
        assert (dev.sandbox("curl", "-fs", "neighbour").stdout == "hello") == (remedy is None)
    else:
        assert (attempts(dev, ("neighbour", port)) == ["ok"]) == (remedy is None)
    for ask in dev.run, dev.sandbox:
        result = ask("claude-sandbox", "why", f"neighbour:{port}")
        assert result.returncode == (remedy is not None)
        assert not remedy or f" {remedy}\n" in result.stdout


def test_a_rule_for_the_loopback_points_to_local_port(dev):
    lines = ["allow-domain = localhost:3000", "allow-domain = *.localhost", "allow-ip = [::1]:80",
             "allow-ip = 127.0.0.0/8", "allow-ip = localhost"]
    dev.config(*lines, "allow-ip = 127.example", "allow-ip = ::/0")
    said = dev.sandbox("true", check=True).stderr
    assert said.count("use local-port") == len(lines) and all(line in said for line in lines)
