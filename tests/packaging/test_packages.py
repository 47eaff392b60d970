"""The product as users get it, in a minimal Debian 12. tests/packaging/run downloads for these."""
import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hosts.containers import Docker
from world import kernel
from world import root as roots
from world.addresses import PRIVATE
from world.agents import Agents
from world.user import User

sys.path.append(str(roots.SOURCE / "tests/e2e/support"))
from installing import (CLAUDE_SETTINGS, LIBEXEC, MIRROR, PACKAGES, REGISTRY,  # noqa: E402
                        Registry, node_mirror, serve, snapshot)

CACHE = roots.CACHE / "packaging"
MIRRORS = {"npm_config_registry": REGISTRY, "NODEJS_ORG_MIRROR": MIRROR}
PROGRAMS = {file.name for file in LIBEXEC.iterdir() if file.is_file() and os.access(file, os.X_OK)}
SLOW = {"timeout": 1500, "check": True}


@pytest.fixture
def servers(far):
    """apt's, npm's and Node's. The tests' own Node stands in for the Node project's."""
    serve(far, PRIVATE, {f"/{file.name}": file.read_bytes() for file in (CACHE / "apt").iterdir()})
    registry = Registry(far)
    for file in (CACHE / "npm/_cacache/content-v2").rglob("*"):
        if file.is_file() and (content := file.read_bytes()).startswith(b"\x1f\x8b"):
            registry.publish(content)
    node = roots.SHARED / "node.tar.gz"
    if not node.exists():
        subprocess.run(["tar", "-I", "gzip -1", "-cf", node, "-C", roots.CACHE, "node"], check=True)
    node_mirror(far, node.read_bytes())


@pytest.fixture
def deb(dev):
    """Built by an ordinary user, once."""
    folder = roots.SHARED / "deb"
    if not folder.exists():
        dev.run("/src/packaging/build-deb", folder, env={"DEBEMAIL": "dev@public.example"}, **SLOW)
    return next(folder.glob("*.deb"))


def minimal_root():
    new = Path("/run/debian/root")
    kernel.overlay([CACHE / "root"], Path("/run/debian/changes"), new)
    shutil.copy("/etc/resolv.conf", new / "etc")
    shutil.copy("/etc/hosts", new / "etc")
    (new / "etc/apt/sources.list").write_text("deb [trusted=yes] http://private.example/ ./\n")
    return new


@contextlib.contextmanager
def debian_12(model):
    """Moves the test into a minimal root, whose user dev may sudo, without /usr/local/bin."""
    with kernel.returning_to("mnt"):
        kernel.unshare(kernel.CLONE_NEWNS)
        kernel.mount("", "/", flags=kernel.MS_REC | kernel.MS_PRIVATE)
        new = minimal_root()
        for name in ("/dev", "/proc", "/sys", roots.SHARED, CACHE / "earlier"):
            kernel.mount(name, f"{new}{name}", flags=kernel.MS_BIND | kernel.MS_REC)
        kernel.pivot_root(new)
        User("root").sh("apt-get update && apt-get install -y sudo && useradd -mU -u 1000 dev && "
                        "echo 'dev ALL=NOPASSWD:SETENV: ALL' >/etc/sudoers.d/dev", **SLOW)
        User("root").write("/etc/sudoers.d/rhel", "Defaults secure_path=/sbin:/bin\n", 0o440)
        yield User("dev"), Installed(model)


class Installed(Agents):
    """Drives the agents that the product has installed."""

    def __init__(self, model):
        self.model, self._ready = model, set()

    def check(self, user, *names):
        key = user.write("~/.ssh/id", "the-secret-key", 0o600)
        for name in names:
            result = self.call(user, name, f"echo {name} >made; cat {key}")
            assert user.read("made") == f"{name}\n" and "the-secret-key" not in result
        user.run("claude-sandbox", "verify", **SLOW)


def sudo(user, *command):
    return user.run("sudo", *(f"{name}={value}" for name, value in MIRRORS.items()), *command,
                    **SLOW)


def give_own_claude(user, program):
    """As its vendor's installer would."""
    kept = user.write("~/.local/share/claude/versions/2.1.358", program, 0o755)
    user.symlink("~/.local/bin/claude", kept)
    user.env["PATH"] = f"{user.home}/.local/bin:{user.env['PATH']}"


def use_the_earlier_release(dev, agents):
    """Installs it from source, and leaves what a user of it would have."""
    sudo(dev, "apt-get", "install", "-y", "--no-install-recommends", "libcjson1", "libmnl0",
         "libnftnl11", "git")
    sudo(dev, "cp", "-rT", CACHE / "earlier", "/")
    sudo(dev, "/usr/local/bin/claude-sandbox", "install")
    assert not (LIBEXEC / "warden").exists()
    dev.config("allow-read = ~/shown")
    dev.write("~/shown", "from before")
    agents.check(dev, "claude")


def assert_upgraded(dev, agents):
    assert "from before" in agents.call(dev, "claude", "cat ~/shown")
    assert {file.name for file in LIBEXEC.iterdir()} >= PROGRAMS
    agents.check(dev, "claude")


def test_the_deb_is_lintian_clean_and_owns_nothing_in_usr_local(deb, dev):
    report = dev.run("lintian", "--fail-on", "error,warning", "--display-info", deb, **SLOW)
    assert not report.stdout
    listing = dev.run("dpkg-deb", "--contents", deb, check=True).stdout
    assert "/usr/bin/claude-sandbox" in listing and "/usr/local" not in listing
    assert "Maintainer: dev <dev@public.example>" in dev.run("dpkg-deb", "--info", deb).stdout


def test_from_the_deb(deb, servers, model):
    claude = (roots.CACHE / "agents/claude/bin/claude").read_bytes()
    with debian_12(model) as (dev, agents):
        give_own_claude(dev, claude)
        before = snapshot("/usr/local/bin", "/usr/libexec/claude-sandbox", dev.path("~/.local/bin"))
        use_the_earlier_release(dev, agents)
        sudo(dev, "apt-get", "install", "-y", "--no-install-recommends", deb)
        assert_upgraded(dev, agents)
        sudo(dev, "claude-sandbox", "install")
        sudo(dev, "dpkg", "--install", deb)  # an upgrade of the package keeps the agents
        agents.check(dev, "claude")

        sudo(dev, "apt-get", "remove", "-y", "claude-sandbox")
        assert snapshot("/usr/local/bin", LIBEXEC, dev.path("~/.local/bin")) == before
        assert not LIBEXEC.exists() and not CLAUDE_SETTINGS.exists()
        assert "the-secret-key" in agents.call(dev, "claude", "cat ~/.ssh/id")


def test_from_the_rpm(root, dev, servers, model):
    """Debian's rpm knows none of dpkg's packages, so the dependencies are only listed."""
    dev.run("/src/packaging/build-rpm", "/shared/rpm", "--nodeps", **SLOW)
    rpm, = Path("/shared/rpm").iterdir()
    assert "libssl.so" in dev.run("rpm", "--query", "--requires", "--package", rpm).stdout
    with debian_12(model) as (dev, agents):
        sudo(dev, "apt-get", "install", "-y", "--no-install-recommends", "rpm", "ca-certificates",
             "curl", "libcjson1", "libmnl0", "libnftnl11")
        sudo(dev, "rpm", "--install", "--nodeps", rpm)
        assert {file.name for file in LIBEXEC.iterdir()} == PROGRAMS
        sudo(dev, "claude-sandbox", "install", "--fetch", "claude")
        sudo(dev, "rpm", "--reinstall", "--nodeps", rpm)
        agents.check(dev, "claude")
        sudo(dev, "rpm", "--erase", "claude-sandbox")
        assert not LIBEXEC.exists() and not os.listdir("/usr/local/bin")


def test_from_a_clone(root, servers, model):
    root.sh("git init -qb main /shared/origin && cd /shared/origin && /src/packaging/copy-source . "
            "&& git add . && git -c user.name=a -c user.email=a@b.example commit -qm a && "
            "chown -R dev: .", check=True)
    claude = (roots.CACHE / "agents/claude/bin/claude").read_bytes()
    with debian_12(model) as (dev, agents):
        give_own_claude(dev, claude)
        use_the_earlier_release(dev, agents)
        dev.run("git", "clone", "file:///shared/origin", dev.path("~/clone"), check=True)
        result = sudo(dev, dev.path("~/clone/packaging/install"))
        print(result.stdout[-1500:], result.stderr)
        assert "This ran in the sandbox: IS_SANDBOX=1" in result.stdout
        assert f"fetching {PACKAGES['pi']}" in result.stderr
        assert f"fetching {PACKAGES['claude']}" not in result.stderr
        assert not dev.run("git", "status", "--porcelain", "--ignored", cwd="~/clone").stdout
        shutil.rmtree(dev.path("~/clone"))
        assert_upgraded(dev, agents)
        agents.check(dev, "codex", "pi")

        sudo(dev, "claude-sandbox", "uninstall")
        assert not os.path.lexists("/usr/bin/claude-sandbox")
        assert not LIBEXEC.exists() and not os.listdir("/usr/local/bin")
        assert "the-secret-key" in agents.call(dev, "claude", "cat ~/.ssh/id")


def test_the_devcontainer_feature(root, dev, servers):
    """With Docker and the reference devcontainer tool. The world has no bridge to give it."""
    root.sh(f"useradd --prefix {minimal_root()} -mU -u 1000 dev", check=True)
    dev.write(".devcontainer/Dockerfile", "FROM debian12\n" + "".join(
        f"ENV {name}={value}\n" for name, value in MIRRORS.items()))
    dev.write(".devcontainer/devcontainer.json", json.dumps({
        "build": {"dockerfile": "Dockerfile", "options": ["--network=host"]},
        "runArgs": ["--network=host"], "remoteUser": "dev", "updateRemoteUserUID": False,
        "features": {"./claude-sandbox": {"agents": "claude"}}}))
    dev.run("/src/packaging/build-feature", ".", check=True)

    def devcontainer(action, *words):
        return root.run(roots.CACHE / "node/bin/node", CACHE / "devcontainer/bin/devcontainer",
                        action, "--workspace-folder", dev.workspace, *words, **SLOW).stdout

    def as_claude(script):
        return devcontainer("exec", "claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c",
                            script)

    with contextlib.ExitStack() as cleanup:
        Docker(cleanup)
        root.sh("tar -C /run/debian/root -c . | docker import - debian12", **SLOW)
        first = json.loads(devcontainer("up"))["containerId"]
        assert "Claude Code" in devcontainer("exec", "claude", "--version")
        devcontainer("exec", "claude-sandbox", "verify")
        as_claude("echo token >~/.claude/login; echo '{\"a\": 1}' >~/.claude.json")
        second = json.loads(devcontainer("up", "--remove-existing-container"))["containerId"]
        assert second != first
        assert as_claude("cat ~/.claude/login ~/.claude.json") == 'token\n{"a": 1}\n'
