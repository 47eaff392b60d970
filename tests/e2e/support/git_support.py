"""Repositories, and git servers on the far side, for the tests of git."""
import base64
import itertools
import subprocess
from pathlib import Path

import pytest

from processes import is_idle, paused
from world.addresses import PUBLIC
from world.machine import Machine
from world.authority import Authority
from world.network import HttpHandler
from world.user import User, Word, wait_for

IDENTITY = "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"


def git(user: User, *arguments: Word, cwd: str | Path = ".") -> str:
    """The host's git."""
    return user.run("git", *arguments, cwd=cwd, check=True).stdout.strip()


def make_repo(user: User, folder: str | Path = ".", options: str = "") -> Path:
    if not user.path("~/.gitconfig").exists():
        user.write("~/.gitconfig", IDENTITY)
    path = user.mkdir(folder)
    user.sh(f"{{ [ -e .git ] || git init -q {options}; }} && echo text >file && git add . && "
            "git commit -qm first",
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

    def output(self, script: str) -> str:
        self.process.stdin.write(f"({script}) 2>/dev/null; echo; echo the end\n")
        self.process.stdin.flush()
        lines = iter(self.process.stdout.readline, "the end\n")
        return "".join(itertools.takewhile(bool, lines))[:-1]

    def await_carry(self) -> None:
        """Waits until all changes so far are carried, and the warden holds no lock of git's."""
        wait_for(lambda: is_idle(self.process.pid))

    def end(self) -> str:
        """Returns what the launcher said."""
        return self.process.communicate("", 25)[1]  # less than the warden's limit on a git


def in_one_step(user: User, script: str) -> str:
    """Runs a script inside that no carry sees half done, and returns what the launcher said."""
    session = Session(user)
    with paused(session.process.pid):
        assert session.run(script), script
    said = session.end()
    assert session.process.returncode == 0
    return said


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

            def body(self) -> bytes:
                if not self.headers["Transfer-Encoding"]:
                    return super().body()
                chunks = []
                while not chunks or chunks[-1]:
                    chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
                return b"".join(chunks)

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
    user.run("ssh-agent", "-a", socket, check=True)  # returns once it listens
    user.env["SSH_AUTH_SOCK"] = str(socket)
    user.run("ssh-add", key, check=True)
    return key.with_suffix(".pub")


NEWEST = Path("/cache/git/bin")


def allow_read(user: User, *paths: Path) -> None:
    file = user.path("~/.config/claude-sandbox/config")
    user.config(*(file.read_text().splitlines() if file.exists() else []),
                *(f"allow-read = {path}" for path in paths))


def use_git(user: User, version: str) -> None:
    """Debian's or the newest, on both sides and in the warden."""
    if version == "newest":
        if not NEWEST.is_dir():
            pytest.skip("conda-forge's git was not fetched: micromamba is missing")
        # The fetch built it for another path, which is where it looks for its own programs.
        prefix = NEWEST.parent
        user.env["PATH"] = f"{NEWEST}:{user.env['PATH']}"
        built_for = Path(user.run("git", "--exec-path").stdout.strip()).parents[1]
        if not built_for.exists():
            built_for.mkdir(parents=True)
            subprocess.run(["mount", "--bind", prefix, built_for], check=True)
        user.env["PATH"] = user.env["PATH"].replace(str(prefix), str(built_for))
        allow_read(user, built_for)
        # Or the host's git leaves a process behind, whose lock file a test's cp trips over.
        user.env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="maintenance.auto",
                        GIT_CONFIG_VALUE_0="false")


# All that both sides must agree on.
STATE = ("git for-each-ref --format='%(refname) %(objectname) %(symref)' refs/heads refs/tags "
         "refs/remotes refs/notes refs/bisect; git symbolic-ref -q HEAD; "
         "git rev-parse -q --verify HEAD; git ls-files --stage -t; "
         "git stash list --format='%H %gs'; git --no-optional-locks status --porcelain")


def settled(user: User, session: Session, cwd: str = ".") -> str:
    """The state of both sides after the carry, which must be the same."""
    session.await_carry()
    outside, inside = user.sh(STATE, cwd=cwd).stdout, session.output(f"cd {cwd}; {STATE}")
    assert outside == inside, f"outside:\n{outside}inside:\n{inside}"
    return outside


def private_folders(user: User) -> list[Path]:
    return [file.parent for file in user.home.glob(".local/state/claude-sandbox/git/*/repository")]


def kept_tips(user: User, cwd: str = ".") -> str:
    return user.run("git", "reflog", "--format=%H %gs", "claude-sandbox/lost@{1}", cwd=cwd).stdout


def assert_sound(user: User, cwd: str = ".") -> None:
    result = user.run("git", "fsck", "--strict", "--no-dangling", "--no-progress", cwd=cwd)
    assert (result.returncode, result.stdout) == (0, "") and "error" not in result.stderr
    folder = Path(git(user, "rev-parse", "--path-format=absolute", "--git-common-dir", cwd=cwd))
    left = [*folder.rglob("*.lock"), *folder.rglob("*.tmp")]
    assert not left, left
