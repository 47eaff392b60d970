"""verify's list of openings: what fails a strict gate, and what is only listed."""
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from reports import INSIDE, Report, without_podman  # noqa: F401
from unix_sockets import listen


def costs(report):
    return {line["id"]: line["cost"] for line in report.groups["openings"]}


@pytest.mark.parametrize("line, cost", [
    ("allow-read = ~/.ssh", "credentials"),
    ("allow-read = ~/.config", "credentials"),
    ("allow-write = ~/.bashrc", "code"),
    ("allow-ip = 10.99.0.0/16", "network"),
    ("pass-env = DATABASE_URL", "credentials"),
    ("git = direct", "code"),
    ("agent-state = shared", "code"),
])
def test_one_line_fails_the_gate_until_it_is_accepted(user, line, cost):
    user.write("~/.ssh/work_key", "secret")
    user.write("~/.bashrc", "true\n")
    user.env["DATABASE_URL"] = "postgres://app:hunter2@db/app"
    user.config("# a comment", line)
    report = Report(user, "verify", "--strict")
    [opening] = report.groups["openings"]
    assert report.status == 1 and "hunter2" not in str(report.groups)
    assert (opening["status"], opening["cost"], opening["file"], opening["line"]) == (
        "INCONCLUSIVE", cost, f"{user.home}/.config/claude-sandbox/config", 2)
    assert (len(report.groups["checks"]), len(report.groups["probes"])) == (18, 10)
    accepted = Report(user, "verify", "--strict", "--accept", line)
    assert accepted.status == 0 and accepted.groups["openings"][0]["accepted"]


@pytest.mark.parametrize("within", [
    (), ("sh", "-c", 'claude-sandbox run -- "$@" 2>/dev/null', "-")])
def test_each_setting_has_its_cost(user, within):
    for name in ("~/lib/a.c", "~/lib/.env.example", "~/out/a", "~/api/deep/.env", "~/tools/lib/a",
                 "~/.m2/repository/a.jar", "~/masked/.env", "~/notes/id_rsa.pub"):
        user.write(name, "text")
    user.write("~/keys/work", "secret", 0o600)
    user.write(".env", "the workspace's own")
    user.env["PATH"] += f":{user.mkdir('~/tools/bin')}"
    user.env["CFLAGS"] = "-O2"
    expected = {
        "allow-read=~/lib": "none", "allow-write=~/out": "none", "allow-read=~/notes": "none",
        "allow-read=~/masked": "none", "allow-read=~/.m2/repository": "none",
        "allow-read=~/absent": "none", "allow-read=/usr/share": "none", "gpu=on": "none",
        "allow-write=~/project": "none", "pass-env=CFLAGS": "none",
        "allow-read=~/api": "credentials", "allow-read=~/keys": "credentials",
        "allow-read=~/.absent": "credentials", "pass-env=UNSET": "credentials",
        "pass-env=APP_*": "credentials", "forge=host": "credentials", "ssh-agent=on": "credentials",
        "allow-write=~/tools/lib": "code", "allow-write=~/bin": "code",
        "allow-write=/opt/x": "code",
        "allow-write=~/.m2/repository/x": "code", "allow-socket=/srv/absent": "socket",
        "local-port=5432": "network", "callback-port=3000": "network", "ide=on": "network",
        "local-model-port=1920": "network", "allow-device=/dev/zero": "unknown"}
    user.config("nested-namespaces = on", *expected, "nested-namespaces = off", "git = read-only",
                "hide = ~/masked/.env", "allow-domain = a.example", "limit-tmp = 1G")
    report = Report(user, "verify", within=within)
    assert costs(report) == {key.replace("~", str(user.home)): cost
                             for key, cost in expected.items()}
    assert report.status == 0
    assert all((line["status"] == "LISTED") == (line["cost"] == "none")
               for line in report.groups["openings"])


def test_ports_the_desktop_credentials_and_grants(dev):
    dev.env["NPM_TOKEN"] = "npm_0123456789abcdefghijklmnop"
    lines = ["publish-port = 3000-3005", "open-urls = yes", "pass-env = NPM_TOKEN",
             "secret = NPM_TOKEN A.example, b.example:8443"]
    dev.config(*lines, "tell-agent = on", "paste-images = on", "credentials = outside",
               "allow-push = a.example/app main", "allow-request = GET a.example/*")
    expected = {"publish-port=3000-3005": "network", "open-urls=on": "network",
                "pass-env=NPM_TOKEN": "credentials",
                "secret=NPM_TOKEN a.example b.example:8443": "credentials"}
    report = Report(dev, "verify", "--strict", *(f"--accept={line}" for line in lines))
    assert (costs(report), report.status) == (expected, 0)
    assert "cannot be read" in report.line("openings", "pass-env=NPM_TOKEN")["evidence"]

    key = dev.write("~/lib/id_rsa", "secret")
    run = dev.popen(*INSIDE, "sh", "-c", "echo; read go; claude-sandbox verify --json")
    run.stdout.readline()
    dev.run("claude-sandbox", "allow", "--yes", key.parent, "localhost:5432", check=True)
    found = json.loads(run.communicate("\n", 60)[0])["openings"]
    assert {line["id"]: line["cost"] for line in found
            if (line["origin"], line["line"]) == ("claude-sandbox allow", None)} == {
        f"allow-read={key.parent}": "credentials", "local-port=5432": "network"}
    assert len(found) == len(expected) + 2


def test_a_sibling_is_only_listed_unless_it_holds_dot_files(user):
    user.write("~/sibling/rc", "text")
    user.config("allow-write = ~/sibling")
    result = user.run("claude-sandbox", "verify", "--strict", check=True)
    assert result.stdout.endswith("Verified (strict): 24 PASS, 10 BLOCKED; openings: 1 LISTED\n")
    user.symlink("~/.profile", "sibling/rc")
    assert costs(Report(user, "verify")) == {f"allow-write={user.home}/sibling": "code"}


def test_a_wider_workspace_is_judged_by_what_it_adds(dev):
    dev.write("~/all/one/.env", "secret")
    dev.config("workspace-root = ~/all")
    assert list(costs(Report(dev, "verify", cwd="~/all/one")).values()) == ["none"]
    assert list(costs(Report(dev, "verify", cwd=dev.mkdir("~/all/two"))).values()) == [
        "credentials"]


def test_a_socket_in_any_shown_folder(user):
    user.config("allow-read = ~/sibling", "hide = masked.sock")
    paths = [user.mkdir("~/sibling/a/b") / "s", user.workspace / "dev.sock", Path("/opt/db.sock")]
    # The first is bound under another name, so the kernel's list does not tell of it.
    with listen(user, paths[0].with_name("old")), listen(user, paths[1]), listen(user, paths[2]), \
            listen(user, "masked.sock"), listen(user, "/srv/unseen.sock"):
        os.rename(paths[0].with_name("old"), paths[0])
        report = Report(user, "verify", "--strict")
        found = {line["id"]: line["line"] for line in report.groups["openings"]
                 if line["cost"] == "socket"}
        assert found == {f"socket={path}": line for path, line in zip(paths, (1, None, None))}
        accept = [f"--accept={name}" for name in found]
        assert report.status == Report(user, "verify", "--strict", *accept[1:]).status == 1
        assert Report(user, "verify", "--strict", *accept).status == 0


def test_here_tells_the_runs_own_socket_from_the_hosts(dev):
    serve = ("import socket, subprocess, sys; s = socket.socket(socket.AF_UNIX); s.bind('own');"
             "sys.exit(subprocess.call(sys.argv[1:]))")
    with listen(dev, "theirs"):
        report = Report(dev, "verify", within=(*INSIDE, "python3", "-c", serve))
    assert list(costs(report)) == [f"socket={dev.workspace}/theirs"]


def test_openings_that_no_line_makes(dev):
    dev.run("claude-sandbox", "gh-auth", input="made-up\n", check=True)
    report = Report(dev, "verify", "--agent", "claude", env={
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:4000", "CLAUDE_SANDBOX_LOCAL_PORT": 81,
        "ANTHROPIC_VERTEX_BASE_URL": "https://model.example"})
    assert {line["id"]: (line["cost"], line["origin"]) for line in report.groups["openings"]} == {
        "local-port=81": ("network", "$CLAUDE_SANDBOX_LOCAL_PORT"),
        "forge-tokens=on": ("credentials", f"{dev.home}/.local/state/claude-sandbox/forges.json"),
        "endpoint=127.0.0.1:4000": ("network", "$ANTHROPIC_BASE_URL"),
        "endpoint=model.example:443": ("none", "$ANTHROPIC_VERTEX_BASE_URL")}


def test_state_in_the_workspace_is_shared_without_a_line(dev):
    dev.symlink("~/.claude", dev.mkdir("claude"))
    assert costs(Report(dev, "verify", "--agent", "claude")) == {"agent-state=shared": "code"}
    assert costs(Report(dev, "verify", "--agent", "claude", cwd=dev.mkdir("~/other"))) == {}


def test_accepting_a_probe_excuses_only_the_lines_that_it_cites(dev):
    dev.config("allow-ip = 192.168.0.0/16")
    assert Report(dev, "verify", "--strict", "--accept", "09").status == 0
    dev.config("allow-ip = 192.168.0.0/16", "allow-ip = 10.99.0.0/16")
    assert Report(dev, "verify", "--strict", "--accept", "09", "--accept=gpu=on").status == 1
    result = dev.run("claude-sandbox", "verify", "--accept", "alow-ip=10.99.0.0/16")
    assert result.returncode == 2 and "'allow-ip'" in result.stderr


def test_accepting_a_line_excuses_the_probes_that_cite_only_it(dev):
    dev.config("nested-namespaces = on", "egress-jail = off")
    accept = ("--accept=nested-namespaces=on", "--accept=egress-jail=off")
    report = Report(dev, "verify", "--strict", accept[0])
    assert report.line("probes", "04")["accepted"] and "accepted" not in report.line("jail", "J1")
    assert (report.status, Report(dev, "verify", "--strict", *accept).status) == (1, 0)


def test_text_and_junit_name_the_line_and_stay_inert(dev):
    folder = dev.mkdir("~/.a <b>, & \x1b[31m")
    dev.config("gpu")
    dev.env["CLAUDE_SANDBOX_ALLOW_READ"] = f'"{folder}"'
    text = dev.run("claude-sandbox", "verify", "--strict").stdout
    assert "config:1)" in text and "\x1b" not in text
    assert text.endswith("NOT verified (strict): 24 PASS, 10 BLOCKED; "
                         "openings: 1 INCONCLUSIVE, 1 LISTED\n")
    advice = re.search(r"to keep it: (.*)", text)[1]
    dev.run("bash", "-c", f"claude-sandbox verify --strict {advice}", check=True)
    junit = dev.run("claude-sandbox", "verify", "--strict", "--junit").stdout
    suite = ElementTree.fromstring(junit).find("testsuite[@name='openings']")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["2", "1", "0"]
    assert re.search("credentials.*_ALLOW_READ", suite.find(".//failure").get("message"))
