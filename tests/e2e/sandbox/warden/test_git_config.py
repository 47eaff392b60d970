"""The sandbox edits a private copy of a repository's config; harmless changes reach the host."""
import pytest

from git_support import Session, git, in_one_step, make_repo

URL = "https://example.com/a.git"


@pytest.fixture
def config(user):
    make_repo(user)
    user.sh("echo '# my comment' >>.git/config", check=True)
    return user.path(".git/config")


def value(user, key):
    return user.run("git", "config", "--local", key).stdout.strip()


def test_remotes_are_added_renamed_and_removed(user, config):
    before = config.read_text()
    assert in_one_step(user, f"git remote add a {URL} && git remote rename a b") == ""
    assert config.read_text() == \
        before + f'[remote "b"]\n\tfetch = +refs/heads/*:refs/remotes/b/*\n\turl = {URL}\n'
    result = user.sandbox("git", "remote", "set-url", "b", "https://other.example/x")
    assert "where a remote leads: remote.b.url = https://other.example/x" in result.stderr
    user.sandbox("git", "remote", "remove", "b", check=True)
    assert config.read_text() == before
    assert not config.is_symlink() and config.stat().st_uid == user.uid


def test_the_rest_works_inside_and_is_reported_inert(user, config):
    before = config.read_text()
    result = user.sandbox_sh("git config alias.x \"$(printf '!echo ran #\\033[2J')\"; git x")
    assert result.stdout == "ran\n" and config.read_text() == before
    assert ".git/config: not carried back" in result.stderr
    assert "alias.x = !echo ran #\\x1b[2J" in result.stderr
    assert user.sandbox("git", "x").returncode == 1


def test_a_local_remote_is_carried_only_if_no_sandbox_can_write_it(user, config):
    user.mkdir("~/later")
    git(user, "init", "-q", "--bare", user.path("~/backup.git"))
    user.sandbox_sh("git init -q --bare planted; git remote add a $PWD/planted; "
                    "git remote add b planted; git remote add c /proc/self/cwd/planted; "
                    "git config branch.main.remote planted; git remote add d ~/backup; "
                    "git remote add e ~/later", check=True)
    assert git(user, "remote") == "d" and value(user, "branch.main.remote") == ""


@pytest.mark.parametrize("place, change", [
    ("a/b/c", "git config --unset remote.a/b/c.url"),
    ("]/b/c", "git remote set-url a/b/c '/nowhere@[x]/b/c'")], ids=["no address", "brackets"])
def test_the_hosts_push_is_not_led_to_a_planted_repository(dev, place, change):
    make_repo(dev)
    dev.sandbox_sh(f"git remote add a/b/c {URL}; git config branch.main.remote a/b/c; "
                   "git config branch.main.merge refs/heads/main", check=True)
    dev.sandbox_sh(f"git init -q --bare {place}; cd {place}/hooks; "
                   "printf '#!/bin/sh\\ntouch /tmp/escaped' >update; chmod +x update", check=True)
    assert "not carried back" in dev.sandbox_sh(change, check=True).stderr
    dev.run("git", "push")
    assert not dev.path("/tmp/escaped").exists()
    dev.sh(f"{change}; git push", check=True)
    assert dev.path("/tmp/escaped").exists()


def test_each_redirection_is_named(dev):
    make_repo(dev)
    dev.sh(f"git remote add a {URL}; git remote add b {URL}; git config branch.main.remote a")
    said = in_one_step(dev, "git remote set-url a one.example:x; git remote set-url b "
                            "two.example:x; git config branch.main.remote b")
    assert [line.split("leads: ")[1] for line in said.splitlines()] == [
        "branch.main.remote = b", "remote.a.url = one.example:x", "remote.b.url = two.example:x"]
    session = Session(dev)
    assert session.run("git remote remove a")
    session.await_carry()
    assert not value(dev, "remote.a.url")
    assert session.run("git remote add a three.example:x")
    assert "leads: remote.a.url = three.example:x" in session.end()


def test_host_edits_during_a_run_are_kept_and_seen(user, config):
    session = Session(user)
    assert session.run("git config core.pager mine; git config user.name Inside")
    session.await_carry()
    assert value(user, "user.name") == "Inside"
    git(user, "config", "alias.host", "status")
    session.await_carry()
    assert session.run("git host")
    assert session.run("test $(git config core.pager) = mine")
    assert session.run(f"git remote add a {URL}; git config core.fsmonitor x")
    said = session.end()
    assert (value(user, "alias.host"), value(user, "remote.a.url")) == ("status", URL)
    assert value(user, "core.fsmonitor") == value(user, "core.pager") == ""
    assert [line.split(": ")[-1] for line in said.splitlines() if "not carried" in line] == \
        ["core.fsmonitor = x", "core.pager = mine"]


def test_the_host_wins_a_conflict(user, config):
    lock = user.write(".git/config.lock", config.read_text() + "[user]\nname = Host\n")
    session = Session(user)
    assert session.run("git config user.name Inside")
    lock.rename(config)
    assert "the host changed it too: user.name = Inside" in session.end()
    assert value(user, "user.name") == "Host"


def test_a_held_lock_is_respected_and_named(dev):
    make_repo(dev)
    lock = dev.write(".git/config.lock", "held")
    result = dev.sandbox("git", "remote", "add", "a", URL)
    assert "config.lock is in the way" in result.stderr
    assert lock.read_text() == "held" and git(dev, "remote") == ""
    lock.unlink()
    assert dev.sandbox("true").stderr == "" and git(dev, "remote") == "a"


def test_parallel_runs_lose_nothing(user, config):
    """In one work tree git's own lock orders them; between worktrees, the warden merges."""
    for tree in "ab":
        git(user, "worktree", "add", "-q", user.path(f"~/{tree}"))
    for first in range(0, 60, 10):
        runs = [user.popen("claude-sandbox", "run", "--", "sh", "-c",
                           f"until git config remote.r{i}.url {URL} 2>/dev/null; do :; done",
                           cwd=[".", "~/a", "~/b"][i % 3]) for i in range(first, first + 10)]
        assert [run.communicate(timeout=60)[1] for run in runs] == [""] * 10
    assert len(git(user, "remote").split()) == 60


def test_a_killed_launcher_leaves_the_harmless_and_nothing_else(user, config, machine):
    session = Session(user)
    assert session.run(f"git config core.fsmonitor x; git remote add a {URL}")
    session.await_carry()
    assert value(user, "remote.a.fetch") and not user.path(".git/config.lock").exists()
    machine.kill(session.process)
    assert value(user, "core.fsmonitor") == "" and value(user, "remote.a.url") == URL
    assert user.sandbox("git", "config", "core.fsmonitor").returncode == 1


@pytest.mark.parametrize("damage", ["echo [ >>$copy", "rm $copy; mkfifo $copy",
                                    "ln -sf ~/.gitconfig $copy", "truncate -s 1G $copy"])
def test_a_damaged_copy_changes_nothing(dev, damage):
    make_repo(dev)
    before = dev.read(".git/config")
    result = dev.sandbox_sh(f"copy=.git/config; {damage}", check=True)
    assert "not carried back" in result.stderr and dev.read(".git/config") == before


def test_a_repositorys_config_runs_nothing_in_the_launcher(user, config):
    for key in ("core.fsmonitor", "core.pager", "core.sshCommand", "credential.helper"):
        git(user, "config", key, "touch /tmp/ran; false")
    user.sandbox("git", "remote", "add", "a", URL, check=True)
    assert not user.path("/tmp/ran").exists()
    git(user, "status")
    assert user.path("/tmp/ran").exists()


def test_a_sparse_checkout_made_inside_holds_on_the_host(user):
    user.write("a/file")
    user.write("b/file")
    make_repo(user)
    result = user.sandbox("git", "sparse-checkout", "set", "a")
    assert (result.returncode, result.stderr) == (0, "")
    assert git(user, "sparse-checkout", "list") == "a" and not user.path("b").exists()


@pytest.mark.parametrize("target", ["./planted", "https://other.example/x"])
def test_a_new_worktree_config_does_not_redirect_a_push(dev, target):
    make_repo(dev)
    git(dev, "remote", "add", "origin", URL)
    said = dev.sandbox_sh("git config extensions.worktreeConfig true; "
                          f"git config --worktree remote.origin.pushurl {target}").stderr
    assert "config.worktree: not carried back" in said and "remote.origin.pushurl" in said
    assert git(dev, "remote", "get-url", "--push", "origin") == URL
    git(dev, "config", "--worktree", "remote.origin.pushurl", target)
    assert git(dev, "remote", "get-url", "--push", "origin") == target


@pytest.mark.parametrize("key", ["remote.origin.url", "branch.main.remote"])
@pytest.mark.parametrize("set_up, file", [("sparse-checkout set a", ".git/config.worktree"),
                                          ("config include.path ../local.inc", "local.inc")])
def test_a_file_read_on_top_of_the_config_does_not_redirect_a_push(dev, set_up, file, key):
    make_repo(dev)
    dev.sh(f"git remote add origin {URL}; git config branch.main.remote origin; git {set_up}",
           check=True)
    change = f"git config -f {file} {key} https://other.example/x"
    assert key in dev.sandbox_sh(change, check=True).stderr
    assert "other.example" not in git(dev, "config", key)
    dev.sh(change, check=True)
    assert "other.example" in git(dev, "config", key)
