"""The fixtures of the end-to-end tests. tests/world/README.md shows each in use."""
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from world import root as roots
from world.agents import Agents
from world.authority import Authority
from world.machine import Machine, fresh_machine
from world.model import Model
from world.network import Side
from world.resolver import Resolver
from world.user import User


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--share", default="1/1", metavar="K/N", help="run the Kth of every N tests")


def pytest_configure(config: pytest.Config) -> None:
    if not roots.MARKER.exists():
        raise pytest.UsageError("these tests run only in the test world: use tests/run")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    share, shares = map(int, config.getoption("share").split("/"))
    items[:] = items[share - 1::shares]


@pytest.fixture(autouse=True)
def machine() -> Iterator[Machine]:
    with fresh_machine() as fresh:
        yield fresh


@pytest.fixture(params=["root", "dev"])
def user(request: pytest.FixtureRequest, machine: Machine) -> User:
    return getattr(machine, request.param)


@pytest.fixture
def root(machine: Machine) -> User:
    return machine.root


@pytest.fixture
def dev(machine: Machine) -> User:
    return machine.dev


@pytest.fixture
def crowd(machine: Machine) -> User:
    """A user for tests that pass hundreds of descriptors. The kernel counts those in transit for
    each uid, across all worlds, and holds the sum against a sender's ulimit -n."""
    with open("/etc/passwd", "a") as accounts:
        print("crowd:x:1001:100::/home/crowd:/bin/bash", file=accounts)
    return User("crowd")


@pytest.fixture
def near(machine: Machine) -> Side:
    return machine.near


@pytest.fixture
def far(machine: Machine) -> Side:
    return machine.far


@pytest.fixture
def dns(machine: Machine) -> Resolver:
    return machine.dns


@pytest.fixture
def ca(machine: Machine) -> Authority:
    return Authority()


@pytest.fixture
def model(far: Side) -> Model:
    return Model(far)


@pytest.fixture
def agents(model: Model) -> Agents:
    assert (roots.CACHE / "agents.done").exists(), "no agents yet: run tests/run --needs"
    return Agents(model)


@pytest.fixture
def tmp_path(machine: Machine) -> Path:
    """Unlike pytest's own, open to every user."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o777)
    return folder
