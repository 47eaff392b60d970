"""The network's load generator, for tests and benchmarks."""
from .addresses import PUBLIC
from .machine import Machine
from .user import wait_for

LOAD = "/usr/local/bin/net_load"


def serve_load(machine: Machine) -> None:
    """Builds LOAD, and starts its servers at PUBLIC."""
    machine.compile("tests/bench/net_load.c", "-O2")
    with machine.far.inside():
        machine.root.popen(LOAD, "serve", PUBLIC)
    wait_for(lambda: machine.dev.popen(LOAD, "dns", PUBLIC, 1).wait() == 0)
