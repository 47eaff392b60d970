"""What is different in a container, whose engine masks parts of /proc."""
import json

import pytest

FRESH_PROC = {"podman": "--security-opt=unmask=ALL",
              "docker": "--security-opt=systempaths=unconfined"}


def unusual(result):
    report = json.loads(result.stdout)
    return {(group, line["id"]): line["status"] for group in ("checks", "jail", "probes")
            for line in report[group] if line["status"] not in ("PASS", "BLOCKED")}


def test_verify_passes_and_names_the_flag(user):
    result = user.run("claude-sandbox", "verify", "--json", check=True)
    assert unusual(result) == {("probes", "05"): "INCONCLUSIVE"}
    assert FRESH_PROC[user.engine.command[0]].replace("=", " ", 1) in result.stdout
    user.run("claude-sandbox", "verify", "--strict", "--accept", "05", check=True)


@pytest.mark.parametrize("name", ["root", "dev"])
def test_with_that_flag_nothing_is_left_open(engine, name):
    user = engine.start(name, *engine.flags, FRESH_PROC[engine.command[0]])
    assert not unusual(user.run("claude-sandbox", "verify", "--json", "--strict", check=True))
    user.sandbox("python3", "-c", "import socket; socket.create_server(('', 80))", check=True)


def test_the_containers_processes_are_listed_but_closed(user):
    user.write("~/key", "private-key")
    user.sh("seq 100 | xargs -n 1 true")  # past the numbers that the sandbox's processes get
    pid = user.sh("TOKEN=private-token sleep 100 >/dev/null 2>&1 & echo $!").stdout.strip()
    peek = f"cd /proc/{pid}; cat comm environ root$HOME/key; kill -0 {pid} && echo signalled"
    outside = user.sh(peek).stdout
    assert all(word in outside for word in ("private-token", "private-key", "signalled"))
    assert user.sandbox_sh(peek).stdout == "sleep\n"


def test_no_secret_of_the_container_shows(user):
    secrets = [user.write(name, "secret") for name in ("~/.ssh/id", "/tmp/x", "/srv/x")]
    assert user.run("cat", *secrets).stdout == "secret" * len(secrets)
    assert user.sandbox("cat", *secrets, "/etc/shadow").stdout == ""


def test_the_warden_carries_a_commit_and_takes_a_snapshot(user):
    commit = "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m"
    result = user.sh(f"git init -q -b main; {commit} first; CLAUDE_SANDBOX_SNAPSHOT=on "
                     f"claude-sandbox run -- sh -c 'touch new; {commit} inside'; "
                     "git log --format=%s; claude-sandbox diff --stat")
    assert result.stderr == "" and result.stdout.startswith("inside\nfirst\n")
    assert "new" in result.stdout
