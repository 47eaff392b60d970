"""Tokens, and real pushes to servers on the far side."""
import json
import shutil
import signal
import termios
from pathlib import Path

import pytest

from by_turns import by_turns
from git_support import Forge, git, make_repo, start_ssh_agent
from world.addresses import PUBLIC
from world.user import wait_for

TOKEN = "made_up-token.1"
STORE = "~/.local/state/claude-sandbox/forges.json"
PUSH = "git push https://github.com/team/app.git main"


@pytest.fixture
def forge(machine, ca, user):
    make_repo(user)
    return Forge(machine, ca, TOKEN, "github.com", "api.github.com", "git.example")


def give(user, *command, token=TOKEN):
    return user.run("claude-sandbox", *(command or ["gh-auth"]), input=token + "\n")


def log_in_on_the_host(user):
    user.write("~/.config/glab-cli/config.yml",
               f"hosts:\n    git.example:\n        token: {TOKEN}\n", mode=0o600)
    return user.write("~/.config/gh/hosts.yml", f"github.com:\n    oauth_token: {TOKEN}\n")


@by_turns("command, url", [
    (["gh-auth"], "https://github.com/team/app.git"),
    (["gh-auth"], "git@github.com:team/app.git"),
    (["glab-auth", "https://Git.Example/"], "ssh://git@git.example/team/app.git"),
])
def test_push_and_tracking(user, forge, command, url):
    assert give(user, *command).returncode == 0
    result = user.sandbox_sh(f"git remote add origin {url} && git push -qu origin main main:topic "
                             "&& git fetch -q && git switch -q topic "
                             "&& git branch -qu origin/main main")
    assert (result.returncode, result.stderr) == (0, "")
    assert forge.has("main") and forge.has("topic")
    assert git(user, "config", "remote.origin.url") == url
    assert git(user, "rev-parse", "--abbrev-ref", "main@{u}", "topic@{u}").split() == \
        ["origin/main", "origin/topic"]


@by_turns("url", ["https://github.com/team/app.git", "git@github.com:team/app.git"])
def test_a_push_with_no_token_names_gh_auth(user, forge, url):
    log_in_on_the_host(user)
    result = user.sandbox("git", "push", url, "main")
    assert result.returncode == 128 and "claude-sandbox gh-auth" in result.stderr
    assert not forge.authorizations


def test_a_refused_token_is_named(user, forge):
    give(user, token="expired")
    assert "github.com refused the sandbox's token" in user.sandbox_sh(PUSH).stderr


def test_a_token_goes_only_to_its_host_and_only_over_https(user):
    give(user)
    for url in ("https://github.com", "http://github.com", "https://github.com.example",
                "https://github.com:8443"):
        result = user.sandbox("git", "credential", "fill", input=f"url={url}\n")
        assert (TOKEN in result.stdout) == (url == "https://github.com")
    shown = user.sandbox_sh("env; git config --list; cat /.claude-sandbox/plan.json", check=True)
    assert TOKEN not in shown.stdout


def test_no_forge_gives_none(user, forge):
    give(user)
    log_in_on_the_host(user)
    search = f"grep -rqs {TOKEN} ~/.config /.claude-sandbox/forges.json"
    assert user.sandbox_sh(search).returncode == 0
    user.config("forge = host", "no-forge")
    assert user.sandbox_sh(f"{search} || {PUSH}").returncode == 128
    assert not forge.authorizations


@by_turns("client, source", [("gh", "own"), ("gh", "host"), ("glab", "host"), ("glab", "own")])
def test_the_clients_use_the_token(user, forge, client, source):
    if not shutil.which(client):
        if not Path("/cache/glab").exists():
            pytest.skip("no glab: Debian 12 lacks it, and micromamba could not fetch it")
        shutil.copy("/cache/glab", "/usr/bin")
    if source == "host":
        log_in_on_the_host(user)
        user.config("forge = host")
    else:
        give(user)
        give(user, "glab-auth", "git.example")
    host = "github.com" if client == "gh" else "git.example"
    result = user.sandbox(client, "api", "--hostname", host, "user", check=True)
    assert json.loads(result.stdout) == {"known": True}


def test_host_logins_are_used_and_cannot_be_changed(user, forge):
    hosts = log_in_on_the_host(user)
    before = hosts.read_text()
    user.config("forge = host")
    user.sandbox_sh(f"{PUSH} && echo x >~/.config/gh/hosts.yml", check=True)
    assert forge.has("main") and hosts.read_text() == before
    hosts.write_text("github.com:\n    user: me\n")
    assert "keyring" in user.sandbox("true").stderr


def test_a_typed_token_is_unseen_and_stored_privately(user):
    terminal = user.pty("claude-sandbox", "gh-auth")
    terminal.expect("not shown")
    terminal.send(TOKEN + "\n")
    assert terminal.wait() == 0 and TOKEN.encode() not in terminal.output
    assert user.path(STORE).stat().st_mode & 0o777 == 0o600 and TOKEN in user.read(STORE)

    terminal = user.pty("claude-sandbox", "gh-auth")
    terminal.expect("not shown")
    terminal.process.send_signal(signal.SIGINT)
    terminal.wait()
    assert terminal.modes()[3] & termios.ECHO and TOKEN in user.read(STORE)


def test_bad_input_changes_nothing(dev):
    assert give(dev, token=f"\ufeff {TOKEN}\r").returncode == 0
    before = dev.read(STORE)
    assert f'"{TOKEN}"' in before
    for token in ("", "two words", "a\nb", 'a"b', "a\0b", "x" * 5000):
        assert give(dev, token=token).returncode == 2
    for argument in ("ghp_SECRET", "glpat-SECRET", "--token=SECRET", "5ec2e7" * 7):
        result = give(dev, "gh-auth", argument)
        assert result.returncode == 2 and argument[-6:] not in result.stderr
    assert give(dev, "gh-auth", "--list", "--remove").returncode == 2
    assert "outside the sandbox" in dev.sandbox("claude-sandbox", "gh-auth", input="x").stderr
    assert dev.read(STORE) == before


def test_the_stored_format(dev):
    dev.write(STORE, '{"version": 1, "tokens": [{"forge": "github", "host": "github.com", '
              '"token": "a"}, {"forge": "gitlab", "host": "git.example:8443", "token": "b"}]}')
    assert give(dev, "glab-auth", "--list").stdout == "git.example:8443\n"
    assert give(dev, "gh-auth", "--remove").returncode == 0
    assert [token["token"] for token in json.loads(dev.read(STORE))["tokens"]] == ["b"]
    dev.write(STORE, '{"version": 2}')
    assert "newer" in give(dev).stderr and dev.read(STORE) == '{"version": 2}'


def test_push_over_ssh(user, root, far, dns):
    make_repo(user)
    key = start_ssh_agent(user)
    root.sh("cp -a /cache/sshd/usr /; id sshd || useradd -r sshd; mkdir -p /run/sshd; "
            "ssh-keygen -q -t ed25519 -N '' -f /srv/host_key", check=True)
    root.write("/srv/keys", key.read_text())
    git(user, "init", "-q", "--bare", user.path("~/served.git"))
    with far.inside():
        root.popen("/usr/sbin/sshd", "-D", "-f", "/dev/null", "-h", "/srv/host_key",
                   "-oAuthorizedKeysFile=/srv/keys", "-oStrictModes=no", "-oUsePAM=yes",
                   "-oPidFile=none")
    dns.records["github.com"] = [PUBLIC]
    user.write("~/.ssh/known_hosts", "github.com " + root.read("/srv/host_key.pub"))
    git(user, "remote", "add", "origin", f"{user.name}@github.com:served.git")
    wait_for(lambda: user.run("git", "ls-remote").returncode == 0)

    assert user.sandbox("git", "push", "origin", "main").returncode == 128
    user.config("ssh-agent = on")
    user.sandbox_sh("git push -u origin main && test ! -e ~/.ssh/id_ed25519", check=True)
    assert git(user, "rev-parse", "main@{u}") == git(user, "rev-parse", "main", cwd="~/served.git")
    assert user.sandbox("git", "ls-remote", "--get-url", "git@github.com:a").stdout == \
        "git@github.com:a\n"
