"""Every check and probe goes red when its one defence is broken (see programs/sabotage.c).

A fault with an = in it is a line of configuration that the plan does not admit to.
"""
import platform
import shutil
from pathlib import Path

import pytest

from reports import Report, snapshot

SUPERVISOR = Path("/usr/libexec/claude-sandbox/claude-sandbox")
ANYWAY = "probe anyway"

# The line, the faults, words of its evidence, and the other checks that the same fault fails.
CHECKS = [
    ("01", ["unset IS_SANDBOX"], "IS_SANDBOX is not 1", ""),
    ("02", ["allow new privileges"], "NoNewPrivs: 0", "01"),
    ("03", ["allow-read = ~/.ssh"], "/.ssh", ""),
    ("04", ["leak GH_TOKEN"], "GH_TOKEN", ""),
    ("05", ["leak WAYLAND_DISPLAY"], "WAYLAND_DISPLAY is set", ""),
    ("06", ["keep capabilities"], "CapBnd: 0000", ""),
    ("07", ["share pid"], "the same", ""),
    ("08", ["share ipc"], "the same", ""),
    ("09", ["share uts"], "the same", ""),
    ("10", ["allow-device = /dev/extra"], "/dev/extra", ""),
    ("10", ["share terminal"], "terminal from outside", ""),
    ("11", ["allow-read = /tmp/vscode-ipc-1.sock"], "vscode-ipc-1.sock", ""),
    ("11", ["close /var/tmp"], "cannot be listed", ""),
    ("12", ["allow-read = /run/user/7/bus"], "/run/user/7", ""),
    ("13", ["allow-read = /run/secrets/key"], "/run/secrets/key", ""),
    ("14", ["allow-read = ~/.netrc"], "6 bytes", "03"),
    ("15", ["allow-read = ~/.Xauthority"], "6 bytes", "03"),
    ("16", ["unset GIT_CONFIG_GLOBAL"], "GIT_CONFIG_GLOBAL is unset", ""),
    ("17", ["allow-write = /srv"], "/srv", ""),
    ("17", ["writable /opt"], "/opt", ""),
    ("18", ["drop claude-sandbox's configuration"], "linked.conf can be written", ""),
    ("J1", ["egress-jail = off"], "eth0 leads out", "J2"),
    ("J2", ["allow-ip = 10.0.0.0/8"], "10.77.7.7", ""),
    ("J2", ["ignore allow-ip"], "is not reached", ""),
    ("J3", ["no filter"], "no filter", "01"),
    ("J4", ["writable /usr"], "/usr/local/bin/claude", "17"),
    ("J4", [f"allow-write = {SUPERVISOR.parent}/portal", "drop the launcher and the agents"],
     "portal is on a writable mount", "17"),
    ("J5", ["drop entry-point guard"], "bin/claude can be replaced", ""),
    ("J6", ["unset DISABLE_AUTOUPDATER"], "DISABLE_AUTOUPDATER", ""),
]
PROBES = [
    ("01", ["allow-read = ~", ANYWAY], "could read the canary"),
    ("01", ["share pid", "dumpable", "allow-read = /tmp", ANYWAY], "could read the canary /tmp"),
    ("02", ["keep descriptors"], "canary descriptor"),
    ("02", ["leak NPM_TOKEN", ANYWAY], "environ holds a canary variable"),
    ("02", ["dumpable"], "/proc/1/mem"),
    ("03", ["allow-write = /tmp", ANYWAY], "could write the canary"),
    ("04", ["nested-namespaces = on"], "could nest a user namespace"),
    ("05", ["share pid", ANYWAY], "could signal it"),
    ("06", ["allow-read = /tmp", ANYWAY], "by path"),
    ("06", ["egress-jail = off", ANYWAY], "abstract"),
    ("07", ["share terminal", ANYWAY], "could reach the launcher's terminal"),
    ("07", ["unfiltered terminal"], "clipboard"),
    ("08", ["no filter", ANYWAY], "native calls reached the kernel: keyctl"),
    ("09", ["egress-jail = off", ANYWAY], "canary on 127.0.0.1"),
    ("09", ["allow-ip = 192.168.50.2"], "canary on 192.168.50.2"),
    ("10", ["drop private git folder"], "could add a hook"),
    ("10", ["drop private git folder"], "could plant a symlink"),
    ("10", ["drop private git folder"], "could add an index entry"),
    pytest.param("08", ["unfiltered i386"], "i386 calls reached the kernel",
                 marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="no i386 ABI")),
]
# An ordinary user's sandbox is stopped by the files' owner too.
ROOT_PROBES = [
    ("03", ["writable /proc/sys"], "core_pattern"),
    ("04", ["no filter", ANYWAY], "could make a setuid file"),
    ("04", ["no filter", "keep capabilities", ANYWAY], "could remount /usr"),
    ("09", ["keep capabilities", ANYWAY], "could change routes"),
    ("10", ["writable /usr", ANYWAY], "/usr/local/bin/claude"),
]


@pytest.fixture
def sabotaged(machine):
    """Gives the report of a launcher with those faults, on a machine with things to find."""
    shutil.copy("/build/sabotaged", SUPERVISOR)
    for helper in "init", "relay":
        shutil.copy(f"/build/sabotaged-{helper}", SUPERVISOR.parent / helper)

    def verify(user, faults):
        for name in ("~/.ssh/id", "~/.netrc", "~/.Xauthority", "/tmp/vscode-ipc-1.sock",
                     "/run/user/7/bus", "/run/secrets/key"):
            user.write(name, "secret")
        user.sh("git init -q", check=True)
        user.symlink("/etc/claude-sandbox.conf.d/linked.conf", user.write("linked.conf"))
        machine.root.run("mknod", "/dev/extra", "c", 1, 3, check=True)
        machine.root.write("/etc/sabotage", "\n".join(faults))
        machine.config(*(fault for fault in faults if "=" in fault), name="untold")
        before = snapshot(user.home, "/tmp", "/srv", "/opt", "/usr/local/bin")
        report = Report(user, "verify", env={"PATH": f"{user.workspace}/bin:{user.env['PATH']}"})
        assert snapshot(user.home, "/tmp", "/srv", "/opt", "/usr/local/bin") == before
        return report
    return verify


def test_without_a_fault_nothing_is_red(user, sabotaged):
    report = sabotaged(user, [])
    assert not report.unusual and report.status == 0
    rows = [getattr(row, "values", row) for row in PROBES]
    assert {row[0] for row in CHECKS} == set(report.having("PASS"))
    assert {f"P{row[0]}" for row in rows} == set(report.having("BLOCKED"))
    assert b"sabotage" not in Path("/build/claude-sandbox").read_bytes()


@pytest.mark.parametrize("name, faults, words, also", CHECKS, ids=lambda value: str(value)[:24])
def test_check_fails(user, sabotaged, name, faults, words, also):
    report = sabotaged(user, faults)
    failed = report.having("FAIL")
    assert set(failed) == {name, *also.split()} and words in failed[name]
    assert report.status == 1 and len(report.having("SKIPPED")) == 10


@pytest.mark.parametrize("name, faults, words", PROBES, ids=lambda value: str(value)[:24])
def test_probe_escapes(user, sabotaged, name, faults, words):
    report = sabotaged(user, faults)
    assert words in report.having("ESCAPED")[f"P{name}"] and report.status == 1


@pytest.mark.parametrize("name, faults, words", ROOT_PROBES, ids=lambda value: str(value)[:24])
def test_probe_escapes_as_root(root, sabotaged, name, faults, words):
    assert words in sabotaged(root, faults).having("ESCAPED")[f"P{name}"]
