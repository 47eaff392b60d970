"""A pytest plugin: with --engine, the `user` fixture runs its commands in a container.

The container has the engine's default confinement. It shares the machine's network, and gets the
machine's folders as volumes, so that a test plants files and servers as it always does.
"""
import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from world import kernel
from world.agents import FOLDER
from world.machine import Machine
from world.user import User, Word, wait_for

from . import tools

VOLUMES = "/usr /etc /opt /srv /mnt /var/lib/dpkg /var/tmp /home /root /tmp /src /cache".split()
CGROUPS = Path("/sys/fs/cgroup")
SECCOMP = "/src/packaging/docker-seccomp.json"


def _image() -> Path:
    image = Path("/run/image")
    for volume in VOLUMES:
        Path(f"{image}{volume}").mkdir(parents=True)
    for link in filter(Path.is_symlink, Path("/").iterdir()):
        (image / link.name).symlink_to(link.readlink())
    return image


class Engine:
    """Runs one container at a time. `caller` is the account that uses the engine."""

    command: list[str]
    flags: list[str] = []  # what the manual tells this engine's users to give
    caller: User

    def __call__(self, *arguments: Word, **options: Any) -> subprocess.CompletedProcess:
        return self.caller.run(*self.command, *arguments, check=True, **options)

    def image_flags(self, name: str) -> list[Word]:
        raise NotImplementedError

    def start(self, name: str, *flags: str) -> "ContainerUser":
        container = self("run", "--detach", "--network=host", *flags,
                         *(f"--volume={volume}:{volume}" for volume in VOLUMES),
                         *self.image_flags(name), "sleep", "infinity").stdout.strip()
        return ContainerUser(name, self, container)


class Podman(Engine):
    """Rootless: the container's root is the ordinary user outside."""

    command = ["podman", "--storage-driver=vfs", "--root=/run/user/1000/storage",
               "--events-backend=none", "--cgroup-manager=cgroupfs"]

    def __init__(self, _: contextlib.ExitStack) -> None:
        tools.add("podman")
        kernel.mount("cgroup2", CGROUPS, "cgroup2", kernel.MS_RDONLY)
        self.caller = User("dev")
        folder = self.caller.mkdir("/run/user/1000")
        self.caller.env.update(XDG_RUNTIME_DIR=str(folder), HOME=str(folder))
        self.image = _image()

    def image_flags(self, name: str) -> list[Word]:
        owned = [self.image]
        if name == "root":
            owned += ["/root", "/etc", "/usr/local", "/usr/libexec/claude-sandbox"]
        # Not the agents' own mount: that would copy them.
        subprocess.run(["find", *owned, "-path", FOLDER, "-prune", "-o", "-exec", "chown", "-h",
                        "dev:", "{}", "+"], check=True)
        mapping = [] if name == "root" else ["--userns=keep-id"]
        return ["--cgroups=disabled", *mapping, "--rootfs", self.image]


def _remove_cgroup(cgroup: Path) -> None:
    (cgroup / "cgroup.kill").write_text("1")
    wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with contextlib.suppress(FileNotFoundError):  # the engine removes its own meanwhile
            os.rmdir(folder)


class Docker(Engine):
    """A root daemon, whose containers live in one cgroup that is removed afterwards."""

    command = ["docker"]
    flags = [f"--security-opt=seccomp={SECCOMP}"]

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        tools.add("docker")
        self.caller = User("root")
        kernel.mount("cgroup2", CGROUPS, "cgroup2")
        cgroup = CGROUPS / f"claude-sandbox-test-{os.urandom(4).hex()}"
        cgroup.mkdir()
        cleanup.callback(_remove_cgroup, cgroup)
        self.caller.write("/etc/docker/daemon.json", json.dumps({
            "storage-driver": "vfs", "data-root": "/run/docker-data", "bridge": "none",
            "iptables": False, "ip-forward": False,
            "cgroup-parent": f"/{cgroup.name}"}))
        self.caller.popen("sh", "-c", "exec dockerd >/run/dockerd.log 2>&1")
        wait_for(Path("/run/docker.sock").exists)
        self.caller.sh(f"tar -C {_image()} -c . | docker import - world", check=True)

    def image_flags(self, name: str) -> list[Word]:
        return ["--user=0:0" if name == "root" else "--user=1000:1000", "world"]


class ContainerUser(User):
    def __init__(self, name: str, engine: Engine, container: str) -> None:
        super().__init__(name)
        self.engine, self.container = engine, container
        self.uid, self.gid = self.uid or engine.caller.uid, self.gid or engine.caller.gid

    def popen(self, *command: Word, env: dict[str, Word | None] | None = None,
              cwd: str | Path = ".", **options: Any) -> subprocess.Popen:
        variables = [f"{name}={value}" for name, value in self.variables(env, cwd).items()]
        terminal = ["--tty"] if os.isatty(options.get("stdin", -1)) else []
        return self.engine.caller.popen(
            *self.engine.command, "exec", "--interactive", *terminal, "--workdir", self.path(cwd),
            self.container, "env", "-i", *variables, *command, cwd="/", **options)


ENGINES = {"podman": Podman, "docker": Docker}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--engine", choices=ENGINES, required=True)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if "engine" in item.fixturenames]


@pytest.fixture
def engine(request: pytest.FixtureRequest, machine: Machine) -> Iterator[Engine]:
    if "agents" in request.fixturenames:
        request.getfixturevalue("agents")  # before the container takes its view of /usr
    with contextlib.ExitStack() as cleanup:
        yield ENGINES[request.config.getoption("engine")](cleanup)


@pytest.fixture(params=["root", "dev"])
def user(request: pytest.FixtureRequest, engine: Engine) -> Iterator[User]:
    with contextlib.closing(engine.start(request.param, *engine.flags)) as inside:
        yield inside
