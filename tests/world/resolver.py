"""A DNS server over UDP and TCP, with records that a test sets and a log of what was asked."""
import ipaddress
import socket

from dnslib import AAAA, CNAME, QTYPE, RCODE, RR, A, DNSError, DNSRecord

from . import addresses
from .network import Side


def _record(name: str, value: str, ttl: int) -> RR:
    if " " in value:
        return RR.fromZone(f"{name}. {ttl} IN {value}")[0]
    try:
        data = (A if ipaddress.ip_address(value).version == 4 else AAAA)(value)
    except ValueError:
        data = CNAME(value)
    return RR(name, getattr(QTYPE, type(data).__name__), rdata=data, ttl=ttl)


class Resolver:
    """`records` maps a name to values: an address, an alias's target, or "TYPE data"."""

    def __init__(self) -> None:
        self.records = {name: list(values) for name, values in addresses.NAMES.items()}
        self.queries: list[tuple[str, str]] = []
        self.ttl = 60
        self.silent = False

    def serve(self, side: Side, address: str) -> None:
        side.udp(address, 53, self._datagram)
        side.tcp(address, 53, self._stream)

    def _answer(self, query: DNSRecord) -> DNSRecord:
        name, kind = str(query.q.qname).lower().rstrip("."), query.q.qtype
        self.queries.append((name, QTYPE[kind]))
        reply = query.reply()
        for _ in range(16):
            if name not in self.records:
                reply.header.rcode = RCODE.NXDOMAIN
                break
            found = [_record(name, value, self.ttl) for value in self.records[name]]
            reply.add_answer(*(one for one in found if one.rtype in (kind, QTYPE.CNAME)))
            if not found or found[0].rtype != QTYPE.CNAME or kind == QTYPE.CNAME:
                break
            name = str(found[0].rdata).rstrip(".")
        return reply

    def _datagram(self, data: bytes) -> bytes | None:
        try:
            query = DNSRecord.parse(data)
        except DNSError:
            return None
        reply = self._answer(query)
        limit = max([512] + [extra.rclass for extra in query.ar if extra.rtype == QTYPE.OPT])
        if len(reply.pack()) > limit:
            reply = query.reply()
            reply.header.tc = 1
        return None if self.silent else reply.pack()

    def _stream(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while size := int.from_bytes(stream.read(2), "big"):
                reply = self._answer(DNSRecord.parse(stream.read(size))).pack()
                if not self.silent:
                    connection.sendall(len(reply).to_bytes(2, "big") + reply)
