"""The broker's own limit, which needs more descriptors than many machines let even root have."""
import resource

from world.addresses import PUBLIC
from world.user import wait_for


def test_sixteen_thousand_connections_live_and_the_next_is_refused(machine, dev, far):
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 65536))
    load = machine.compile("tests/bench/net_load.c", "-O2")
    with far.inside():
        machine.root.popen(load, "serve", PUBLIC)
    wait_for(lambda: dev.run(load, "dns", PUBLIC, 1).returncode == 0)
    result = dev.sandbox(load, "hold", PUBLIC, 17000, timeout=200)
    assert result.stdout == "16384 ECONNREFUSED\nalive\n"
