"""Unix sockets of the host, for the tests of what a sandbox can connect to."""
import os
import socket
from pathlib import Path

from world.user import User

CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


def listen(user: User, name: str | Path) -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    user.mkdir(user.path(name).parent)
    server.bind(str(user.path(name)))
    server.listen()
    os.chown(user.path(name), user.uid, user.gid)
    return server


def is_listening(path: str | Path) -> bool:
    """The file of a socket exists a moment before its server listens."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0
