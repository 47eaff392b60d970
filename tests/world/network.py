"""Two network namespaces joined by a veth: the machine under test, and all that it can reach."""
import contextlib
import fcntl
import os
import select
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from ssl import SSLContext
from typing import Any

from . import addresses, kernel
from .user import wait_for

IFA_F_TENTATIVE = 0x40
TUNSETIFF, IFF_TUN = 0x400454ca, 1


class Server:
    """Serves one socket from threads until closed. `peers` lists who has reached it."""

    def __init__(self, listener: socket.socket, handler: Callable[..., Any]) -> None:
        self.listener, self.handler = listener, handler
        self.address, self.port = listener.getsockname()[:2]
        self.peers: list[str] = []
        self._closed = False
        loop = self._accept if listener.type == socket.SOCK_STREAM else self._receive
        threading.Thread(target=loop, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, peer = self.listener.accept()
                self.peers.append(peer[0])
                threading.Thread(target=self._converse, args=[connection], daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection:
            self.handler(connection)

    def _receive(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                data, peer = self.listener.recvfrom(65536)
                if self._closed:
                    return
                self.peers.append(peer[0])
                if (reply := self.handler(data)) is not None:
                    self.listener.sendto(reply, peer)

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)  # wakes the thread, which close() does not
        self.listener.close()


def echo(connection: socket.socket) -> None:
    while data := connection.recv(65536):
        connection.sendall(data)


class HttpHandler(BaseHTTPRequestHandler):
    """A quiet base class for the tests' HTTP servers."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_: object) -> None:
        pass

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, text: str, status: int = 200, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _page(text: str) -> type[HttpHandler]:
    class Page(HttpHandler):
        def do_GET(self) -> None:
            self.reply(text)
    return Page


class Side:
    """One end of the link. What is opened through it is closed with it."""

    def __init__(self) -> None:
        """Makes the namespace and moves the calling thread into it."""
        kernel.unshare(kernel.CLONE_NEWNET)
        self.namespace = kernel.open_namespace("net")
        self._opened = contextlib.ExitStack()
        self._opened.callback(os.close, self.namespace)
        self.sysctl("net.ipv6.conf.default.accept_dad", 0)

    def close(self) -> None:
        self._opened.close()

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """Sockets and processes made within the block live on this side."""
        with kernel.returning_to("net"):
            kernel.setns(self.namespace)
            yield

    def sysctl(self, name: str, value: int) -> None:
        assert name.startswith("net."), "other settings belong to the real machine"
        with self.inside():
            Path("/proc/sys", name.replace(".", "/")).write_text(str(value))

    def ip(self, *commands: str, pass_fds: tuple[int, ...] = ()) -> None:
        with self.inside():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True,
                           check=True, pass_fds=pass_fds)

    def ipv6_is_ready(self) -> bool:
        """A kernel worker finishes each address, which under load takes a while."""
        with self.inside():
            table = Path("/proc/thread-self/net/if_inet6").read_text()
        rows = [line.split() for line in table.splitlines()]
        return any(row[0].startswith("fe80") for row in rows) \
            and not any(int(row[4], 16) & IFA_F_TENTATIVE for row in rows)

    def listen(self, address: str, port: int = 0, udp: bool = False) -> socket.socket:
        with self.inside():
            listener = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                                     socket.SOCK_DGRAM if udp else socket.SOCK_STREAM)
        self._opened.enter_context(listener)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        if not udp:
            listener.listen(1024)
        return listener

    def _serve(self, listener: socket.socket, handler: Callable[..., Any]) -> Server:
        return self._opened.enter_context(contextlib.closing(Server(listener, handler)))

    def tcp(self, address: str, port: int = 0, handler: Callable[[socket.socket], Any] = echo,
            tls: SSLContext | None = None) -> Server:
        def secured(connection: socket.socket) -> None:
            with tls.wrap_socket(connection, server_side=True) as inner:
                handler(inner)
        return self._serve(self.listen(address, port), secured if tls else handler)

    def udp(self, address: str, port: int = 0,
            handler: Callable[[bytes], bytes | None] = bytes) -> Server:
        return self._serve(self.listen(address, port, udp=True), handler)

    def http(self, address: str, port: int = 80, page: str | type[BaseHTTPRequestHandler] = "hello",
             tls: SSLContext | None = None) -> Server:
        handler = _page(page) if isinstance(page, str) else page
        return self.tcp(address, port, lambda peer: handler(peer, peer.getpeername(), None), tls)


def tunnel(near: Side, far: Side) -> None:
    """Joins the sides by tun0 too, as a VPN does. The routes into it are the caller's to add."""
    ends = []
    os.mknod(device := "/dev/shm/tun", 0o20600, os.makedev(10, 200))
    for side in near, far:
        with side.inside():
            ends.append(side._opened.enter_context(open(device, "r+b", buffering=0)))
        fcntl.ioctl(ends[-1], TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN))
        side.ip("link set tun0 up")
        for link in "all", "eth0", "tun0":
            side.sysctl(f"net.ipv4.conf.{link}.rp_filter", 0)

    def carry() -> None:
        with contextlib.suppress(OSError, ValueError):
            while True:
                for end in select.select(ends, [], [], 0.2)[0]:
                    ends[end is ends[0]].write(end.read(1 << 16))
    threading.Thread(target=carry, daemon=True).start()


def _on_link(address: str) -> str:
    return f"address add {address}/{64 if ':' in address else 24} dev eth0"


@contextlib.contextmanager
def fresh_network() -> Iterator[tuple[Side, Side]]:
    """Gives the near and the far side. Within the block this thread is on the near one."""
    with kernel.returning_to("net"), contextlib.closing(Side()) as far, \
            contextlib.closing(Side()) as near:
        near.ip(f"link add eth0 type veth peer name eth0 netns /proc/self/fd/{far.namespace}",
                "link set lo up", "link set eth0 up",
                _on_link(addresses.HOST), _on_link(addresses.HOST6),
                f"route add default via {addresses.ROUTER}",
                f"route add ::/0 via {addresses.ROUTER6}", pass_fds=(far.namespace,))
        # The router has no way on, and answers "unreachable" for any address that it lacks.
        for name, value in {"ipv4.ip_forward": 1, "ipv6.conf.all.forwarding": 1,
                            "ipv4.icmp_ratelimit": 0, "ipv6.icmp.ratelimit": 0}.items():
            far.sysctl(f"net.{name}", value)
        far.ip("link set lo up", "link set eth0 up", *map(_on_link, addresses.ON_LINK),
               *(f"address add {address} dev lo" for address in addresses.BEHIND_ROUTER))
        wait_for(lambda: near.ipv6_is_ready() and far.ipv6_is_ready())
        yield near, far
