"""What HTTP does through the keeper: streams, upgrades, reuse, framing and slow peers."""
import hashlib
import re
import socket
import threading
from pathlib import Path

from keeper_support import HOST, REAL, api, client, keep_token
from net_helpers import log
from processes import SANITIZED, helper_pid
from world.user import wait_for


def digest(body):
    return f"{len(body)} {hashlib.sha256(body).hexdigest()[:8]}"


def test_one_connection_carries_every_kind_of_body(dev, far, ca):
    ca.trust()
    site = api(
        far, ca.server(HOST),
        on_head=lambda self: self.raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
        on_empty=lambda self: self.raw("HTTP/1.1 204 No Content\r\nAlt-Svc: h3=\":443\"\r\n\r\n"),
        on_last=lambda self: (self.raw("HTTP/1.0 200 OK\r\n\r\nto the end"), self.request.unwrap()))
    keep_token(dev)
    output = client(dev, r"""
        peer = secure()
        peer.sendall(head("HEAD /head") + head("GET /empty")
                     + head("POST /", "Content-Length: 0\r\n"))
        print(until(peer, b"e3b0c442\n"))
        peer.sendall(head("PUT /", "Content-Length: 3000000\r\nExpect: 100-continue\r\n"))
        print(until(peer, b"100 Continue\r\n\r\n"))
        peer.sendall(bytes(3000000))
        for byte in head("POST /", "Transfer-Encoding: chunked\r\n") \
                + b"2;x\r\nab\r\n1\r\nc\r\n0\r\nT: 1\r\n\r\n":
            peer.sendall(bytes([byte]))
        peer.sendall(head("GET /", "Connection: Upgrade\r\nUpgrade: h2c\r\n"
                          "Transfer_Encoding: chunked\r\n"))
        peer.sendall(head("GET /last"))
        print(rest(peer).decode())""").stdout
    assert re.findall(r"HTTP/1.\d (\d+)", output) == "200 204 200 100 200 200 200 200".split()
    assert digest(bytes(3000000)) in output and digest(b"abc") in output
    assert "Content-Length: 99" in output and "Alt-Svc" not in output and "to the end" in output
    assert len(site.listener.peers) == 1
    assert [request[2]["Authorization"] for request in site.seen] == [f"Bearer {REAL}"] * 7
    assert site.seen[5][2].keys() == ["Host", "Authorization"]


def test_events_and_websocket_frames_pass_at_once(dev, far, ca):
    heard, left = threading.Semaphore(0), threading.Event()

    def on_events(self):
        self.raw("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                 "Transfer-Encoding: chunked\r\n\r\n")
        for number in range(3):
            self.raw(f"9\r\ndata: {number}\n\n\r\n")
            assert heard.acquire(timeout=30)
        self.rfile.read()
        left.set()

    def on_socket(self):
        assert self.headers["Upgrade"] == "websocket"
        self.raw("HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nhi;")
        while data := self.rfile.read1():
            self.wfile.write(data)
    ca.trust()
    site = api(far, ca.server(HOST), on_events=on_events, on_socket=on_socket,
               on_heard=lambda self: (heard.release(), self.reply("ok;")))
    keep_token(dev)
    client(dev, r"""
        events, other, frames = secure(), secure(), secure()
        events.sendall(head("GET /events"))
        frames.sendall(head("GET /socket", "Connection: Upgrade\r\nUpgrade: WebSocket\r\n"))
        assert "101" in until(frames, b"hi;")
        for number in range(3):
            until(events, b"data: %d\n\n" % number)
            other.sendall(head("GET /heard"))
            until(other, b"ok;")
            frame = b"\x81\0" + head("GET /") + b";"
            frames.sendall(frame)
            assert frames.makefile("rb").read(len(frame)) == frame""")
    assert left.wait(30)
    assert {request[2]["Authorization"] for request in site.seen} == {f"Bearer {REAL}"}


def test_ambiguous_framing_is_refused_both_ways(dev, far, ca):
    replies = {"two": "200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
               "folded": "200 OK\r\nA: b\r\n c\r\n\r\n", "switch": "101 Unasked\r\n\r\n",
               "huge": f"200 OK\r\nA: {'b' * 200000}\r\n\r\n"}
    ca.trust()
    site = api(far, ca.server(HOST),
               on_mute=lambda self: setattr(self, "close_connection", True),
               **{f"on_{name}": lambda self, text=text: self.raw(f"HTTP/1.1 {text}")
                  for name, text in replies.items()})
    keep_token(dev)
    output = client(dev, rf"""
        for more in ("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n",
                     "Content-Length : 1\r\n",
                     "Content-Length: 1\r\nContent-Length: 1\r\n", "Content-Length: +1\r\n",
                     "Transfer-Encoding: gzip, chunked\r\n", "A: b\n", "A: b\r\n c\r\n",
                     "A: " + "b" * 1000000 + "\r\n"):
            print(ask(head("POST /", more)).split()[1])
        for name in {[*replies, "mute"]}:
            print(ask(head("GET /" + name)).split()[1])""").stdout
    assert output.split() == ["400"] * 8 + ["502"] * 5 and len(site.seen) == 5
    assert sum("not valid HTTP" in (record.get("error") or "") for record in log(dev)) == 4


def test_slow_peers_cost_no_memory_and_hold_nobody_up(dev, machine, far, ca):
    measured, peak = threading.Event(), []

    def on_flood(self):
        self.raw(f"HTTP/1.1 200 OK\r\nContent-Length: {1 << 40}\r\n\r\n")
        while True:
            self.wfile.write(bytes(1 << 20))

    def do_PUT(self):
        measured.wait(60)
        self.close_connection = True

    def on_measure(self):
        pid = helper_pid(machine, "keeper")
        peak.append(int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]))
        self.reply("ok;")
    ca.trust()
    api(far, ca.server(HOST), on_flood=on_flood, on_measure=on_measure, do_PUT=do_PUT)
    keep_token(dev)
    client(dev, r"""
        def measure():
            ask(head("GET /measure", "Connection: close\r\n"))
        measure()
        down, up = secure(), secure()
        down.sendall(head("GET /flood"))
        up.sendall(head("PUT /", f"Content-Length: {1 << 40}\r\n"))
        up.settimeout(0.3)
        try:
            for _ in range(200):
                up.sendall(bytes(1 << 20))
            sys.exit("the keeper took what the server did not")
        except TimeoutError:
            down.makefile("rb").read(64 << 20)
        measure()""")
    measured.set()
    assert len(peak) == 2 and (SANITIZED or peak[1] - peak[0] < 4096)


def test_an_upload_outlasts_its_run_and_an_early_response_arrives(dev, far, ca):
    def do_PUT(self):
        self.raw("HTTP/1.1 413 Too Large\r\nConnection: close\r\n\r\nno room")
        self.request.shutdown(socket.SHUT_WR)
        self.rfile.read()
    ca.trust()
    site = api(far, ca.server(HOST), do_PUT=do_PUT)
    keep_token(dev)
    client(dev, r"""
        assert ask(head("PUT /", "Content-Length: 1000\r\n") + b"a").endswith("no room")
        secure().sendall(head("POST /", "Content-Length: 3000000\r\n") + bytes(3000000))
        os._exit(0)""")
    wait_for(lambda: site.seen)
    assert len(site.seen[0][3]) == 3000000


def test_a_body_that_the_server_leaves_unread_starts_no_request(dev, far, ca):
    def ignoring(self):
        self.seen.append((self.command, self.path, self.headers["Authorization"]))
        status = 307 if self.path == "/moved" else 200
        self.raw(f"HTTP/1.1 {status} A\r\nConnection: keep-alive\r\nContent-Length: 3\r\n\r\nok;")
    ca.trust()
    site = api(far, ca.server(HOST), do_GET=ignoring, do_POST=ignoring, do_DELETE=ignoring)
    keep_token(dev)
    script = r"""
        body = b"DELETE /smuggled HTTP/1.1\r\nA: "
        for line, early in ("GET /", False), ("POST /moved", False), ("POST /", True):
            with secure() as peer:
                peer.sendall(head(line, f"Content-Length: {len(body)}\r\n") + body * (not early))
                print(until(peer, b"ok;"))
                peer.sendall(body * early + head("GET /next", "Connection: close\r\n"))
                rest(peer)"""
    client(dev, script, sandboxed=False)
    assert site.seen.count(("DELETE", "/smuggled", f"Bearer {REAL}")) == 3
    site.seen.clear()
    output = client(dev, script).stdout
    assert [path for _, path, token in site.seen if token] == ["/", "/moved", "/"]
    assert output.count("Connection: close") == 3 and "keep-alive" not in output


def test_a_cut_response_stays_cut_and_a_refused_upgrade_stays_http(dev, far, ca):
    def on_cut(self):
        self.raw("HTTP/1.1 500 A\r\n\r\nhalf")
        self.close_connection = True
    ca.trust()
    site = api(far, ca.server(HOST), on_cut=on_cut,
               on_whole=lambda self: (on_cut(self), self.request.unwrap()))
    keep_token(dev)
    output = client(dev, r"""
        context = ssl.create_default_context()
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        for path in "/whole", "/cut":
            peer = context.wrap_socket(dial("public.example", 443), suppress_ragged_eofs=False,
                                       server_hostname="public.example")
            peer.sendall(head("POST " + path, "Content-Length: 1\r\n") + b"a")
            until(peer, b"half")
            try:
                print(peer.recv(1))
            except ssl.SSLError:
                print("cut")
        print(ask(head("GET /", "Connection: Upgrade\r\nUpgrade: websocket\r\n")
                  + head("GET /", host="other.example")))""").stdout
    assert output.split()[:2] == ["b''", "cut"]
    assert re.findall(r"HTTP/1.1 (\d+)", output) == ["200", "403"] and len(site.seen) == 3
