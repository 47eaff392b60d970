"""The broker's own limit, which needs more descriptors than many machines let even root have."""
import resource

from world.addresses import PUBLIC
from world.load import LOAD, serve_load


def test_sixteen_thousand_connections_live_and_the_next_is_refused(machine, dev):
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 65536))
    serve_load(machine)
    result = dev.sandbox(LOAD, "hold", PUBLIC, 17000, timeout=200)
    assert result.stdout == "16384 ECONNREFUSED\nalive\n"
