"""What the helpers read in place of the supervisor, the portal and the commands."""
import pytest
from net_helpers import command
from processes import traces_isolate
from world.user import wait_for


def test_the_broker_finds_a_new_nameserver_by_its_interface(dev, machine, near, dns):
    client = dev.popen(*command("while sys.stdin.readline(): print(attempt('public.example', 8))"))

    def again():
        print(file=client.stdin, flush=True)
        return client.stdout.readline().strip()
    assert again() == "ECONNREFUSED"
    near.ip("address add fe80::53/64 dev eth0 nodad")
    later = near.udp("::", 53, dns._datagram)
    machine.root.write("/etc/resolv.conf", "nameserver fe80::53%eth0\n")
    wait_for(lambda: again() == "ECONNREFUSED" and later.peers)


def test_a_url_is_checked_without_a_broker_too(dev):
    program = dev.write("~/desktop/open", f'#!/bin/sh\necho "$@" >>{dev.home}/opened\n', 0o755)
    dev.config("open-urls = on", "egress-jail = off")
    urls = {"file:///etc/passwd": "only an https", "https://a@public.example/": "only an https",
            "https://printer.local/": "another server", "https://public.example/": "Opened"}
    lines = dev.sandbox_sh("; ".join(f"xdg-open {url}" for url in urls),
                           env={"BROWSER": str(program)}).stdout.splitlines()
    assert [words in line for words, line in zip(urls.values(), lines)] == [True] * 4, lines
    wait_for(lambda: dev.path("~/opened").exists() and
             dev.read("~/opened") == "https://public.example/\n")


@pytest.mark.parametrize("words", [
    ["doctor"], ["log"], pytest.param(["isolate", "--", "curl", "a.lan"], marks=traces_isolate)])
def test_only_a_confined_process_reads_a_log(root, words):
    root.sandbox("curl", "a.lan")
    root.run("strace", "-fo", "/tmp/trace", "-s", "40", "-e", "read,seccomp", "claude-sandbox",
             *words)
    calls = [line.split(None, 1) for line in root.read("/tmp/trace").splitlines()]
    reads = [at for at, (_, call) in enumerate(calls) if r'{\"version\":1,\"time\"' in call]
    assert reads
    for at in reads:
        assert any(pid == calls[at][0] and "seccomp(" in call for pid, call in calls[:at])
