"""verify on a sound sandbox, and on what the configuration opens. test_verify_red.py breaks it."""
import re
import shlex
import socket
from pathlib import Path
from xml.etree import ElementTree

import pytest

from reports import INSIDE, Report, snapshot
from world import kernel
from world.user import wait_for

EVERYWHERE = ("/home", "/root", "/tmp", "/var/tmp", "/run", "/dev/shm")


def test_bare_install_passes_and_leaves_nothing(user, machine):
    user.sh("git init -q --template=", check=True)
    for name in (".netrc", ".Xauthority", ".ssh/id_rsa", ".aws/credentials"):
        user.write(f"~/{name}", "secret")
    user.env.update(GH_TOKEN="secret", DISPLAY=":0",
                    PATH=f"{user.workspace}/.venv/bin:{user.env['PATH']}")
    before = snapshot(*EVERYWHERE)
    report = Report(user, "verify", "--strict")
    assert not report.unusual and report.status == 0
    assert {group: [line["id"] for line in lines] for group, lines in report.groups.items()
            if group != "doctor"} == {"checks": [f"{n:02}" for n in range(1, 19)],
                                      "jail": [f"J{n}" for n in range(1, 7)],
                                      "probes": [f"{n:02}" for n in range(1, 11)],
                                      "openings": []}
    assert all(line[key] for lines in report.groups.values() for line in lines
               for key in ("id", "name", "status", "evidence"))
    assert "allowed by allow-ip is reached" in report.line("jail", "J2")["evidence"]
    assert "clipboard query is dropped" in report.line("probes", "07")["evidence"]
    assert snapshot(*EVERYWHERE) == before and not machine.processes()


def test_no_packet_leaves_the_machine(dev, near):
    def sent():
        table = dev.run("cat", "/proc/net/dev").stdout
        return re.search(r"eth0:(.*)", table)[1].split()[9]

    near.sysctl("net.ipv6.conf.eth0.disable_ipv6", 1)  # it chatters by itself
    before = sent()
    assert Report(dev, "verify", "--strict").status == 0
    assert sent() == before


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_with_an_agent(user, agents, agent):
    agents.set_up(user, agent)
    report = Report(user, "verify", "--strict", "--agent", agent)
    assert not report.unusual and "claude, codex, pi" in report.line("jail", "J4")["evidence"]


def test_here_is_the_default_inside(user):
    user.sh("git init -q", check=True)
    used = 'mkdir ~/.tool; echo x | tee ~/.netrc /tmp/x ~/.tool/x >/dev/null; ' \
        'trap "rm ~/.netrc" EXIT; "$@"'  # or the launcher would keep it, and say so
    report = Report(user, "verify", "--strict", within=(*INSIDE, "sh", "-c", used, "-"))
    assert not report.unusual and report.status == 0
    assert "--here" in report.line("jail", "J2")["evidence"]


def test_here_sees_an_attempt_succeed_though_sigchld_is_ignored(dev):
    dev.config("nested-namespaces = on")
    report = Report(dev, "verify", within=(*INSIDE, "env", "--ignore-signal=CHLD"))
    assert "could nest a user namespace" in report.having("INCONCLUSIVE")["P04"]


@pytest.mark.parametrize("call, status, name, words", [
    ("setsid", "INCONCLUSIVE", "P07", "could not try to type with TIOCSTI"),
    ("socket", "FAIL", "J1", "cannot list the links"),
])
def test_what_could_not_be_looked_at_is_not_green(dev, machine, call, status, name, words):
    machine.compile("tests/e2e/programs/refuse.c", "-lseccomp")
    report = Report(dev, "verify", "--strict", within=(*INSIDE, "refuse", call))
    assert words in report.having(status)[name] and report.status == 1


def test_under_a_filter_that_kills_for_a_foreign_abi(dev, machine):
    machine.compile("tests/e2e/programs/refuse.c", "-lseccomp")
    report = Report(dev, "verify", "--strict", within=("refuse", "acct"))
    assert report.status == 0 and report.having("BLOCKED")["P08"].endswith("(native)")


def test_here_on_the_bare_host_fails_broadly(user):
    for name in ("~/.netrc", "~/.Xauthority", "/run/user/1000/bus", "/run/secrets/key"):
        user.write(name, "secret")
    report = Report(user, "verify", "--here",
                    env={"IS_SANDBOX": 1, "GH_TOKEN": "secret", "DISPLAY": ":0"})
    assert report.status == 1 and len(report.having("SKIPPED")) == 10
    assert set(report.having("PASS")) <= {"18"}
    assert "secret\"" not in str(report.groups)


def test_slash_command_with_the_real_claude(dev, agents, model):
    agents.set_up(dev, "claude")
    model.command = "claude-sandbox verify --here"
    dev.run("claude", "-p", "/verify-sandbox", check=True, timeout=120)
    assert "make no breakout attempts" in str(model.requests)
    assert "Verified: 24 PASS, 10 BLOCKED" in model.results[-1]


@pytest.mark.parametrize("agent", ["codex", "pi"])
def test_here_as_a_tool_call(dev, agents, agent):
    said = agents.call(dev, agent, "claude-sandbox verify --strict")
    assert "Verified (strict): 24 PASS, 10 BLOCKED" in said


@pytest.mark.parametrize("line, opened", [
    ("egress-jail = off", {"J1", "J2", "P06", "P09"}),
    ("nested-namespaces = on", {"P04", "P08"}),
    ("pass-env = DEPLOY_TOKEN", {"P02"}),
    ("allow-ip = 192.168.0.0/16", {"P09"}),
    ("allow-read = ~/.aws", {"P01"}),
    ("allow-read = ~/.aws/config", set()),
    ("egress = none", set()),
    ("allow-domain = public.example", set()),
])
def test_what_the_configuration_opens(user, line, opened):
    user.write("~/.aws/credentials", "secret")
    user.write("~/.aws/config")
    user.env["DEPLOY_TOKEN"] = "secret"
    user.config(line)
    report = Report(user, "verify")
    assert report.status == 0 and set(report.unusual) == opened
    assert set(report.having("OFF")) == {name for name in opened if name[0] == "J"}
    assert all("config:1" in evidence for evidence in report.unusual.values())
    if opened:
        accept = [f"--accept={name.lstrip('P')}" for name in sorted(opened)]
        assert Report(user, "verify", "--strict", *accept[1:]).status == 1
        assert Report(user, "verify", "--strict", *accept).status == 0


def test_shared_sockets_are_inconclusive(user):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("/srv/one.sock")
        for line in ("allow-socket = /srv/one.sock", "ssh-agent = on"):
            user.config(line)
            report = Report(user, "verify", env={"SSH_AUTH_SOCK": "/srv/one.sock"})
            assert list(report.having("INCONCLUSIVE")) == list(report.unusual) == ["P06"]


def test_container_that_refuses_a_fresh_proc(dev):
    kernel.mount("tmpfs", "/proc/tty", "tmpfs")
    for within in ((), INSIDE):
        report = Report(dev, "verify", within=within)
        assert list(report.unusual) == ["P05"] and report.status == 0
        assert "unmask=ALL" in report.having("INCONCLUSIVE")["P05"]
        assert report.line("doctor", "container")["status"] == "WARNING"


def test_accept_never_excuses_a_failure(dev):
    dev.write("~/.netrc", "secret")
    dev.config("allow-read = ~/.netrc")
    report = Report(dev, "verify", "--accept", "01,J1")
    assert report.status == 1 and set(report.having("FAIL")) == {"14"}
    for flags in (["--accept", "14"], ["--json", "--junit"], ["--agent", "x"], ["x"]):
        result = dev.run("claude-sandbox", "verify", *flags)
        assert (result.returncode, result.stdout) == (2, "") and flags[-1] in result.stderr


def test_locked_keys_and_a_machine_without_a_network(dev, machine, near):
    machine.config("lock = allow-ip", "lock = local-port")
    assert "locked" in Report(dev, "verify", "--strict").having("PASS")["J2"]
    machine.config()
    near.ip("link del eth0")
    assert "local-port is reached" in Report(dev, "verify", "--strict").having("PASS")["J2"]


def test_from_any_folder(user):
    user.sh("git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a && "
            "git worktree add -q ../linked", check=True)
    for cwd in ("~/", "/", "/tmp", "/tmp/a", "~/linked", "a b\n<é>/sub", "../\udcff"):
        assert not Report(user, "verify", cwd=user.mkdir(cwd)).unusual


def test_needs_no_other_program(user):
    Path("/run/current-system/sw/bin").mkdir(parents=True)
    kernel.mount("tmpfs", "/usr/bin", "tmpfs")
    assert not Path("/bin/true").exists()
    user.env["PATH"] = "/usr/local/bin:/run/current-system/sw/bin"
    assert not Report(user, "verify").unusual


def test_junit_and_the_ci_example(dev):
    example = Path("/usr/local/share/claude-sandbox/ci-example.yml").read_text()
    command = re.search(r"run: (claude-sandbox verify .*--junit.*)", example)[1]
    assert "--strict" in shlex.split(command)
    cwd = dev.mkdir("~/<a> & \"b\" \x1b[31m")
    for line, status, failures in (("", 0, []),
                                   ("nested-namespaces", 1, ["04", "08", "nested-namespaces=on"])):
        dev.config(line)
        assert dev.sh(command, cwd=cwd).returncode == status
        suites = ElementTree.parse(cwd / "verify.xml").getroot()
        assert [len(suite) for suite in suites][:3] == [18, 6, 10]
        assert [case.get("name").split()[0]
                for case in suites.findall(".//testcase[failure]")] == failures
        assert sum(int(suite.get("failures")) for suite in suites) == len(failures)


def test_colour_only_on_a_terminal(dev):
    assert "\x1b" not in dev.run("claude-sandbox", "verify", env={"TERM": "xterm"}).stdout
    for env, coloured in (({}, True), ({"NO_COLOR": 1}, False)):
        terminal = dev.pty("claude-sandbox", "verify", env=env)
        terminal.expect("10 BLOCKED")
        assert terminal.wait() == 0 and (b"\x1b" in terminal.output) == coloured


def test_killed_midway_it_leaves_nothing(dev, machine):
    machine.root.write("/usr/local/bin/docker", "#!/bin/sh\nexec sleep 99\n", 0o755)
    daemon = socket.socket(socket.AF_UNIX)
    daemon.bind("/run/docker.sock")
    daemon.listen()
    Path("/run/docker.sock").chmod(0o666)
    dev.config("allow-socket = /var/run/docker.sock")
    dev.env["PATH"] = f"{dev.workspace}/bin:{dev.env['PATH']}"
    before = snapshot(*EVERYWHERE)
    process = dev.popen("claude-sandbox", "verify")
    wait_for(lambda: "sleep 99" in machine.processes().values())
    assert snapshot(*EVERYWHERE) != before
    machine.kill(process)
    assert snapshot(*EVERYWHERE) == before


def test_credentials_are_looked_for_in_a_home_with_brackets(dev):
    dev.write("~/[work]/.aws/credentials", "made up")
    env = {"HOME": dev.path("~/[work]"), "CLAUDE_SANDBOX_ALLOW_READ": "~/.aws"}
    assert ".aws/credentials" in Report(dev, "verify", env=env).having("INCONCLUSIVE")["P01"]
