"""A host with request rules cannot be reached around the keeper."""
from keeper_support import HOST, api, client, keep_token
from net_helpers import DENIED, log
from world import addresses as at

WAYS = f"""
def tried(connect, request=head("POST /", "Connection: close\\r\\n")):
    try:
        with connect() as peer:
            peer.sendall(request)
            return rest(peer).decode().split()[1]
    except OSError:
        return "refused"
print(tried(lambda: secure(None, "{at.PUBLIC}", verify=False)),  # before any look-up
      tried(lambda: secure(at="{at.PUBLIC}")),
      tried(secure),
      tried(lambda: secure(port=8443), head("POST /", "Connection: close\\r\\n", "{HOST}:8443")),
      tried(lambda: secure(None, verify=False)),
      tried(lambda: secure("other.example", verify=False)),
      tried(lambda: dial("{HOST}", 80)),
      tried(lambda: dial("{HOST}", 80), b"POST / HTTP/1.0\\r\\n\\r\\n"),
      tried(lambda: dial("{HOST}", 22), b"SSH-2.0-test 200\\r\\n"),
      datagram("{HOST}", 443, b"\\xc0\\0\\0\\0\\1\\0".ljust(1200)))
"""


def test_no_way_around(dev, far, ca):
    ca.trust()
    tls = ca.server(HOST)
    sites = [api(far, tls), api(far, tls, port=8443), api(far, None, port=80)]
    quic = far.udp(at.PUBLIC, 443, lambda data: b"200")
    other = api(far, ca.server("other.example"), at.OTHER_PUBLIC)
    far.tcp(at.PUBLIC, 22, lambda peer: peer.sendall(peer.recv(100)))
    keep_token(dev)
    assert client(dev, WAYS.replace("\\xc0", "\\x40")).stdout.split() == ["200"] * 10

    for seen in (*(site.seen for site in sites), quic.peers):
        seen.clear()
    keep_token(dev, f"allow-request = GET {HOST}/*")
    *results, datagram = client(dev, WAYS + """
close = "Connection: close\\r\\n"
ask(head("GET /allowed", close))
ask(head("POST /", close, "other.example"),
    name="other.example", at="other.example")""").stdout.split()
    assert results == "refused 403 403 403 refused refused 403 403 refused".split()
    assert datagram in DENIED
    assert [request[1] for site in sites for request in site.seen] == ["/allowed"]
    assert len(other.seen) == 1 and not quic.peers
    assert sum("request rules" in record["rule"] for record in log(dev, "--denied")) >= 5
