"""The other tests' controls mean something only if the world keeps these promises."""
import os
from pathlib import Path

import pytest

from world import addresses, agents as real, image, kernel


@pytest.mark.parametrize("attempt", [1, 2, 3])
def test_each_test_starts_afresh(machine, root, attempt):
    assert not machine.processes()
    for name in ("/etc/left", "/usr/local/bin/left", "/left", "/home/dev/left", "/tmp/left"):
        assert not Path(name).exists()
        root.write(name)
    machine.far.listen(addresses.PUBLIC, 80)
    pid = root.popen("sleep", "100").pid
    assert list(machine.processes()) == [pid]


def test_nothing_of_the_real_machine_shows(user):
    assert os.listdir(user.home) == ["project"]
    assert not os.path.exists("/run/world")
    assert {line.partition("=")[0] for line in user.run("env").stdout.split()} == {*user.env, "PWD"}
    assert sorted(os.listdir("/sys/class/net")) == ["eth0", "lo"]
    assert "Read-only" in user.run("touch", "/src/x").stderr


def test_a_machines_agents_and_credentials_are_covered(root, tmp_path):
    shown = {"host": ["usr/bin/ls"], "layer": ["etc/claude-code/ours", "usr/local/bin/claude"]}
    for name in ("etc/claude-code/managed-settings.json", "etc/codex/config.toml", "etc/npmrc",
                 "etc/claude-sandbox.conf", "home/me/.claude.json", "root/.codex/auth.json",
                 "usr/local/bin/other", "usr/libexec/claude-sandbox/shim", "data/secret"):
        root.write(tmp_path / "host" / name)
    for side, names in shown.items():
        for name in names:
            root.write(tmp_path / side / name)
    image.cover(tmp_path / "host", tmp_path / "layer")
    kernel.overlay([tmp_path / "layer", tmp_path / "host"], tmp_path / "changes", tmp_path / "new")
    files = root.run("find", "-type", "f", "-printf", "%P\n", cwd=tmp_path / "new").stdout.split()
    assert sorted(files) == sorted(shown["host"] + shown["layer"])


@pytest.mark.parametrize("name", ["public.example", "private.example", "neighbour.lan"])
def test_far_hosts_answer_by_name(dev, far, dns, ca, name):
    for flag, address in zip(["-4", "-6"], addresses.NAMES[name]):
        far.http(address, 443, address, tls=ca.server(name))
        assert dev.run("curl", flag, "--cacert", ca.file, f"https://{name}").stdout == address
    assert (name, "AAAA") in dns.queries


def test_a_long_answer_comes_over_tcp(dev, dns):
    dns.records["many.example"] = [f"2001:db8:113::{number}" for number in range(100, 200)]
    dns.records["alias.example"] = ["many.example"]
    assert dev.run("getent", "hosts", "alias.example").stdout.count("\n") == 100


def test_a_terminal_is_the_controlling_one(user):
    terminal = user.pty("sh", "-c", "stty size </dev/tty; read x; echo got $x; read x")
    terminal.expect("24 80")
    terminal.send("this\n")
    terminal.expect_screen("got this")
    terminal.send("\x03")
    assert terminal.wait() == -2


@pytest.mark.parametrize("name", real.NAMES)
def test_the_model_drives_an_unwrapped_agent(dev, agents, name):
    assert "got 42" in agents.call(dev, name, "echo got $((6 * 7))", wrapped=False)
