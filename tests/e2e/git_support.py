"""Repositories, and git servers on the far side, for the tests of git."""
import base64
import subprocess
from pathlib import Path

from world.addresses import PUBLIC
from world.machine import Machine
from world.authority import Authority
from world.network import HttpHandler
from world.user import User, Word, wait_for

IDENTITY = "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"


def git(user: User, *arguments: Word, cwd: str | Path = ".") -> str:
    """The host's git."""
    return user.run("git", *arguments, cwd=cwd, check=True).stdout.strip()


def make_repo(user: User, folder: str | Path = ".") -> Path:
    if not user.path("~/.gitconfig").exists():
        user.write("~/.gitconfig", IDENTITY)
    path = user.mkdir(folder)
    user.sh("git init -q && echo text >file && git add . && git commit -qm first",
            cwd=path, check=True)
    return path


def add_submodule(user: User, path: str) -> None:
    source = make_repo(user, "~/library")
    git(user, "-c", "protocol.file.allow=always", "submodule", "-q", "add", source, path)
    git(user, "commit", "-qm", "submodule")


class Session:
    """A sandbox that stays up and runs one command after another."""

    def __init__(self, user: User, cwd: str | Path = ".") -> None:
        self.process = user.popen("claude-sandbox", "run", "--", "sh", cwd=cwd)
        assert self.run("true")

    def run(self, script: str) -> bool:
        self.process.stdin.write(f"({script}) >/dev/null 2>&1; echo $?\n")
        self.process.stdin.flush()
        return self.process.stdout.readline() == "0\n"

    def end(self) -> str:
        """Returns what the launcher said."""
        return self.process.communicate("", 20)[1]


class Forge:
    """https://HOST/team/app.git, which anyone may read and the token may write, and an API."""

    def __init__(self, machine: Machine, ca: Authority, token: str, *hosts: str) -> None:
        self.folder = Path("/srv/forge/team/app.git")
        self.authorizations: list[tuple[str, str]] = []
        machine.root.run("git", "init", "-q", "--bare", "-b", "main", self.folder, check=True)
        forge = self

        class Handler(HttpHandler):
            def do_GET(self) -> None:
                given = self.headers.get("Authorization") or self.headers.get("Private-Token", "")
                if given.startswith("Basic "):
                    given = base64.b64decode(given[6:]).decode()
                if given:
                    forge.authorizations.append((self.headers["Host"], given))
                body = self.body()
                if ".git/" not in self.path:
                    self.reply(f'{{"known": {str(given.endswith(token)).lower()}}}',
                               kind="application/json")
                elif "receive-pack" in self.path and not given.endswith(f":{token}"):
                    self.answer(401, b"WWW-Authenticate: Basic realm=forge", b"")
                else:
                    self.answer(200, *self.backend(body).split(b"\r\n\r\n", 1))

            do_POST = do_GET

            def backend(self, body: bytes) -> bytes:
                path, _, query = self.path.partition("?")
                env = {"GIT_PROJECT_ROOT": "/srv/forge", "GIT_HTTP_EXPORT_ALL": "1",
                       "REMOTE_USER": "dev", "REQUEST_METHOD": self.command, "PATH_INFO": path,
                       "QUERY_STRING": query, "CONTENT_TYPE": self.headers.get("Content-Type", "")}
                return subprocess.run(["/usr/bin/git", "http-backend"], input=body, env=env,
                                      stdout=subprocess.PIPE, check=True).stdout

            def answer(self, status: int, headers: bytes, body: bytes) -> None:
                self.wfile.write(b"HTTP/1.1 %d -\r\n%s\r\nContent-Length: %d\r\n\r\n%s"
                                 % (status, headers, len(body), body))

        for host in hosts:
            machine.dns.records[host] = [PUBLIC]
        machine.far.http(PUBLIC, 443, Handler, tls=ca.server(*hosts))
        ca.trust()

    def has(self, branch: str) -> bool:
        return (self.folder / "refs/heads" / branch).exists()


def start_ssh_agent(user: User) -> Path:
    """Makes a key, loads it, and returns its public file."""
    key = user.mkdir("~/.ssh") / "id_ed25519"
    user.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key, check=True)
    socket = user.mkdir("~/agent") / "socket"
    user.popen("ssh-agent", "-D", "-a", socket)
    user.env["SSH_AUTH_SOCK"] = str(socket)
    wait_for(lambda: user.run("ssh-add", key).returncode == 0)
    return key.with_suffix(".pub")
