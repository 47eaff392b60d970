"""Agents as their installers leave them, and the servers that an install downloads from."""
import base64
import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from world.addresses import OTHER_PUBLIC, PUBLIC
from world.machine import Machine
from world.network import HttpHandler, Side
from world.user import User

LIBEXEC = Path("/usr/libexec/claude-sandbox")
AGENTS = LIBEXEC / "agents"
RECORD = Path("/var/lib/claude-sandbox/install/record.json")
CLAUDE_SETTINGS = Path("/etc/claude-code/managed-settings.json")
CODEX_SETTINGS = Path("/etc/codex/managed_config.toml")
PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex",
            "pi": "@earendil-works/pi-coding-agent"}
PLATFORM = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
TRIPLE = f"{platform.machine()}-unknown-linux-musl"
REGISTRY, MIRROR = "http://public.example", "http://other.example"

Files = dict[str, bytes]


def tarball(files: Files, top: str) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mode, member.uid = len(content), 0o755, 1000
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def serve(side: Side, address: str, files: Files) -> list[str]:
    """Serves the files, which may change later, and returns the growing list of requests."""
    requests = []

    class Handler(HttpHandler):
        def do_GET(self) -> None:
            requests.append(unquote(self.path))
            content = files.get(os.path.normpath(requests[-1]))
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            self.wfile.write(content or b"")

    side.http(address, 80, Handler)
    return requests


class Registry:
    """An npm registry at REGISTRY."""

    def __init__(self, far: Side) -> None:
        self.files: Files = {}
        self.requests = serve(far, PUBLIC, self.files)

    def publish(self, packed: bytes) -> None:
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            member = next(item for item in archive if item.name.split("/")[1:] == ["package.json"])
            manifest = json.load(archive.extractfile(member))
        name, version = manifest["name"], manifest["version"]
        path = f"/{name}/-/{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(packed).digest()).decode()
        manifest["dist"] = {"tarball": REGISTRY + path, "integrity": f"sha512-{digest}"}
        index = json.loads(self.files.get(f"/{name}", '{"versions": {}, "dist-tags": {}}'))
        index["name"], index["versions"][version] = name, manifest
        if "-" not in version:
            index["dist-tags"]["latest"] = version
        self.files.update({path: packed, f"/{name}": json.dumps(index).encode()})


def node_mirror(far: Side, packed: bytes) -> Files:
    """The Node project's download site, at MIRROR."""
    name = f"node-v22.20.0-{PLATFORM}.tar.gz"
    sums = f"{'0' * 64}  node-v22.20.0-darwin-x64.tar.gz\n" \
        f"{hashlib.sha256(packed).hexdigest()}  {name}\n"
    files = {f"/latest-v22.x/{name}": packed, "/latest-v22.x/SHASUMS256.txt": sums.encode()}
    serve(far, OTHER_PUBLIC, files)
    return files


def manifest(name: str, version: str, **more: Any) -> bytes:
    return json.dumps({"name": name, "version": version, **more}).encode()


class Installer:
    """Lays out stand-ins for the agents, and runs claude-sandbox as `sudo` from dev would."""

    def __init__(self, machine: Machine) -> None:
        self.root, self.dev = machine.root, machine.dev
        built = machine.compile("tests/e2e/programs/stand_in.c")
        self._program = built.read_bytes()
        built.unlink()
        self.env = {"SUDO_USER": "dev", "npm_config_registry": REGISTRY,
                    "NODEJS_ORG_MIRROR": MIRROR}
        for name in ("node", "npm"):
            Path("/usr/bin", name).unlink(missing_ok=True)

    def sudo(self, *words: str | Path, **options: Any) -> subprocess.CompletedProcess:
        return self.root.run("claude-sandbox", *words, env=self.env, **{"check": True, **options})

    def program(self, release: str) -> bytes:
        placeholder = b"RELEASE-PLACEHOLDER"
        return self._program.replace(placeholder, release.encode().ljust(len(placeholder), b"\0"))

    def packages(self, name: str, release: str) -> dict[str, Files]:
        """The agent's npm package, and then the one that it depends on."""
        package, program = PACKAGES[name], self.program(release)
        part = "left-pad" if name == "pi" else f"{package}-{PLATFORM}"
        script = "bin/claude.exe" if name == "claude" else "bin/start.js"
        native = {"claude": {"claude": program}, "pi": {"index.js": b""},
                  "codex": {f"vendor/{TRIPLE}/bin/codex": program,
                            f"vendor/{TRIPLE}/codex-path/rg": program}}[name]
        return {
            package: {script: f"#!/usr/bin/env node\nconsole.log('{release}')\n".encode(),
                      "package.json": manifest(package, release, bin={name: script},
                                               dependencies={part: release},
                                               scripts={"postinstall": "touch /tmp/scripted"})},
            part: {"package.json": manifest(part, release), **native}}

    def npm_install(self, user: User, prefix: str, name: str, release: str) -> Path:
        """As `npm install --global` would. Returns the entry."""
        folder = "lib"
        for package, files in self.packages(name, release).items():
            folder += f"/node_modules/{package}"
            for file, content in files.items():
                user.write(f"{prefix}/{folder}/{file}", content, 0o755)
        script = next(iter(self.packages(name, release)[PACKAGES[name]]))
        target = f"../lib/node_modules/{PACKAGES[name]}/{script}"
        return user.symlink(f"{prefix}/bin/{name}", target)

    def vendor_install(self, user: User, release: str) -> Path:
        """As claude's own installer would. Returns the entry."""
        program = user.write(f"~/.local/share/claude/versions/{release}", self.program(release),
                             0o700)
        return user.symlink("~/.local/bin/claude", program)


def snapshot(*folders: str | Path) -> dict[Path, tuple]:
    """Every name below the folders, with its owner, mode and content."""
    found = {}
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else \
            hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
        found[path] = (status.st_uid, status.st_gid, status.st_mode, content)
    return found
