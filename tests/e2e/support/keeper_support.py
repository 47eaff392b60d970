"""What the keeper's tests share: a server that records what reaches it, and a raw client."""
import base64
import hashlib
import textwrap

from net_helpers import python
from world.addresses import PUBLIC
from world.network import HttpHandler

REAL = "tok_R3alSecretValue0123456789+abc"
HOST = "public.example"
CLIENT = f'''
import base64
STAND_IN = os.environ["TOKEN"]
AUTH = f"Authorization: Bearer {{STAND_IN}}\\r\\n"

def secure(name="{HOST}", at="{HOST}", port=443, verify=True):
    context = ssl.create_default_context() if verify else ssl._create_unverified_context()
    return context.wrap_socket(dial(at, port), server_hostname=name)

def head(line, more="", host="{HOST}"):
    return f"{{line}} HTTP/1.1\\r\\nHost: {{host}}\\r\\n{{AUTH}}{{more}}\\r\\n".encode()

def ask(request, **options):
    with secure(**options) as peer:
        peer.sendall(request)
        return rest(peer).decode()

def until(peer, end):
    data = b""
    while not data.endswith(end):
        data += peer.recv(1) or sys.exit(f"closed after {{data}}")
    return data.decode()
'''


def client(user, script, **options):
    return python(user, CLIENT + textwrap.dedent(script), **options)


def password(header):
    """The token of a Bearer or Basic header."""
    scheme, _, token = (header or "").partition(" ")
    return base64.b64decode(token).decode().partition(":")[2] if scheme == "Basic" else token


class Api(HttpHandler):
    """`seen` gets each request as (method, path, headers, body)."""

    seen: list

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.body()
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def raw(self, text):
        self.wfile.write(text.encode())

    def serve(self):
        body = self.read_body()
        self.seen.append((self.command, self.path, self.headers, body))
        route = getattr(self, "on_" + self.path[1:], None)
        if route:
            route()
        else:
            self.reply(f"{len(body)} {hashlib.sha256(body).hexdigest()[:8]}\n")

    do_GET = do_POST = do_PUT = do_HEAD = do_TRACE = serve


def api(far, tls, address=PUBLIC, port=443, **routes):
    """Serves an Api with these on_PATH methods, and returns its class."""
    handler = type("Site", (Api,), {"seen": [], **routes})
    handler.listener = far.http(address, port, handler, tls)
    return handler


def keep_token(user, *more, hosts=HOST):
    user.env["TOKEN"] = REAL
    user.config(f"secret = TOKEN {hosts}", *more)
