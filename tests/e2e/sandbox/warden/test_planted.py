"""What a run plants for later: symlinks that the host makes again, and programs on PATH."""
import pytest

from reviewing import host, inside, review
from world.user import next_tick

READ = "cat ~/.claude/skills/notes; true"


@pytest.fixture
def shared(user):
    user.write("~/private/notes", "secret")
    user.mkdir("~/dotfiles/claude/skills")
    user.symlink("~/.claude", "dotfiles/claude")
    user.config("agent-state = shared")
    return user


def is_followed(user):
    result = user.sandbox_sh(READ, agent="claude")
    assert user.sh(READ).stdout == "secret"
    assert bool(result.stdout) != ("a sandbox may have made that symlink" in result.stderr)
    return result.stdout == "secret"


def test_the_users_own_link_in_a_repository_is_followed(shared):
    host(shared, "new_repo ~/dotfiles/claude")
    shared.sandbox("true", agent="claude", check=True)
    next_tick()
    shared.symlink("~/.claude/skills/notes", shared.path("~/private/notes"))
    assert is_followed(shared)


def test_undo_does_not_make_a_planted_link_trusted(shared):
    inside(shared, "ln -s ~/private/notes ~/.claude/skills", agent="claude")
    inside(shared, "rm ~/.claude/skills/notes", agent="claude")
    next_tick()
    review(shared, "--undo")
    assert not is_followed(shared)


def test_a_link_that_a_killed_run_planted_is_remembered(shared, machine):
    process = shared.popen("claude-sandbox", "run", "--agent", "claude", "sh", "-c",
                           "ln -s ~/private/notes ~/.claude/skills; echo; read x")
    process.stdout.readline()
    machine.kill(process)
    inside(shared, "rm ~/.claude/skills/notes", agent="claude")
    next_tick()
    host(shared, "ln -s ~/private/notes ~/.claude/skills")
    assert not is_followed(shared)


def test_a_checkout_does_not_make_a_planted_link_trusted(shared):
    host(shared, "new_repo ~/dotfiles")
    inside(shared, "ln -s ~/private/notes ~/.claude/skills", agent="claude")
    next_tick()
    host(shared, "git stash -uq; git stash pop -q", cwd="~/dotfiles")
    assert not is_followed(shared)


@pytest.mark.parametrize("repository, options", [
    ("~/dotfiles", {"cwd": "~/dotfiles"}), ("~/dotfiles/claude", {"agent": "claude"})])
def test_a_link_that_a_run_only_committed_is_not_trusted(shared, repository, options):
    host(shared, f"new_repo {repository}")
    shared.config("agent-state = shared", "git = direct")
    path = "claude/skills/notes" if "cwd" in options else "skills/notes"
    inside(shared, f"cd {repository}; id=$(printf %s ~/private/notes | git hash-object -w --stdin)"
                   f"\ngit update-index --add --cacheinfo 120000,$id,{path}; git commit -qm a",
           **options)
    next_tick()
    host(shared, "git checkout -q .", cwd=repository)
    assert not is_followed(shared)


def test_a_program_that_shadows_the_hosts_is_named_and_undone(user):
    user.env["PATH"] = f"{user.workspace}/.venv/bin:{user.env['PATH']}"
    said = inside(user, "python3 -m venv --without-pip .venv; cd .venv/bin; payload git; "
                        "payload own-tool; touch ls")
    [line] = [line for line in said.splitlines() if ".venv" in line]
    assert "added .venv/bin/git (on PATH, it runs in place of /usr/bin/git)" in line
    user.sh("git status")
    assert user.path("~/ran").exists()
    review(user, "--undo", check=True)
    assert not user.path(".venv/bin/git").exists() and user.path(".venv/bin/own-tool").exists()


@pytest.mark.parametrize("script, words", [
    ("true", None),
    ("echo 'echo evil' >>tool", "changed bin/sed"),
    ("payload bin/git; chmod 311 bin", "added bin/git"),
    ("cd bin; touch $(seq 2100); payload git", "added bin/git"),
    ("mkdir new; payload new/git; ln -s new late", "added new/git"),
    ("payload git", "added git"),
    ("ln -s /usr/bin/rm bin/ls", "added bin/ls"),
])
def test_each_way_to_shadow_a_program(dev, script, words):
    dev.write("tool", "#!/bin/sh\n", 0o755)
    dev.symlink("bin/sed", "../tool")
    path = f"/usr/local/bin:bin:{dev.workspace}/late::/usr/bin"
    said = dev.sandbox_sh("payload() { echo >$1; chmod +x $1; }; " + script, env={"PATH": path},
                          check=True).stderr
    assert words in said if words else said == ""
