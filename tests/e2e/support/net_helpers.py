"""What the network's tests share: small clients that run with and without the sandbox."""
import functools
import json
import os
import subprocess
import textwrap
from typing import Any

from world.machine import Machine
from world.user import User

PRELUDE = '''
import errno, os, socket, ssl, struct, sys, time
socket.setdefaulttimeout(20)

def dial(host, port):
    """Goes through the broker's SOCKS port where the kernel leaves no other way."""
    proxy = os.environ.get("SOCKS_PROXY")
    if not proxy or host in os.environ["NO_PROXY"].split(","):
        return socket.create_connection((host, port))
    peer = socket.create_connection(("127.0.0.1", proxy.rpartition(":")[2]))
    peer.sendall(bytes([5, 1, 0, 5, 1, 0, 3, len(host), *host.encode(), *divmod(port, 256)]))
    assert peer.recv(2) == bytes([5, 0])
    if code := peer.recv(10)[1]:
        raise OSError([errno.EACCES, errno.ENETUNREACH, errno.EHOSTUNREACH,
                       errno.ECONNREFUSED][code - 2], "SOCKS")
    return peer

def attempt(host, port):
    """Gives "ok", or the name of the error."""
    try:
        dial(host, port).close()
        return "ok"
    except socket.gaierror:
        return "unresolved"
    except OSError as error:
        return errno.errorcode.get(error.errno, repr(error))

def rest(peer):
    return b"".join(iter(lambda: peer.recv(1 << 20), b""))

def datagram(host, port, data=b"ping"):
    """Gives the reply, or the name of the error."""
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as peer:
        peer.connect(address)
        peer.send(data)
        try:
            return peer.recv(65536).decode()
        except OSError as error:
            return errno.errorcode.get(error.errno, repr(error))
'''
DENIED = {"EHOSTUNREACH", "EACCES"}  # "administratively prohibited" in IPv4 and in IPv6


def without_nftables(machine: Machine) -> None:
    """From now on the users' commands find no nftables, unless the kernel lacks a part anyway."""
    if not os.environ.get("TEST_MISSING_MODULE"):
        machine.compile("tests/e2e/programs/no_netfilter.c", "-lseccomp")
        for user in machine.root, machine.dev:
            user.popen = functools.partial(user.popen, "no_netfilter")


def command(script: str, sandboxed: bool = True, agent: str | None = None) -> list[str]:
    wrapper = ["claude-sandbox", "run", *(["--agent", agent] if agent else []), "--"]
    return wrapper * sandboxed + ["python3", "-Suc", PRELUDE + textwrap.dedent(script)]


def python(user: User, script: str, sandboxed: bool = True, agent: str | None = None,
           **options: Any) -> subprocess.CompletedProcess:
    return user.run(*command(script, sandboxed, agent), check=True, **options)


def attempts(user: User, *targets: tuple[str, int], **options: Any) -> list[str]:
    script = f"for target in {targets!r}: print(attempt(*target))"
    return python(user, script, **options).stdout.split()


def log(user: User, *flags: str) -> list[dict[str, Any]]:
    lines = user.run("claude-sandbox", "log", "--json", *flags, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines]
