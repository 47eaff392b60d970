"""Git works wherever in a repository the launch happens, and sees no other repository."""
import pytest

from by_turns import by_turns
from git_support import add_submodule, git, make_repo
from world.user import next_tick

STATUS = "git status --porcelain --branch --ignored"


def test_fresh_repository_has_no_phantom_files(user):
    user.sh("git init -q; echo x >new", check=True)
    listing = "find . ! -name alternates | sort; git status --porcelain --ignored"
    outside = user.sh(listing).stdout
    inside = user.sandbox_sh(listing)
    assert (inside.stdout, inside.stderr) == (outside, "")
    assert user.sh(listing).stdout == outside
    user.sandbox("git", "add", ".", check=True)
    assert git(user, "ls-files") == "new"


@by_turns("start", ["~/trees/fix", "~/trees/fix/src", "libs/sub", "src", "."])
def test_status_commit_and_prune(user, start):
    user.write("src/main.c")
    make_repo(user)
    add_submodule(user, "libs/sub")
    for tree in ("~/trees/fix", "~/trees/other", "/tmp/third"):
        git(user, "worktree", "add", "-q", user.path(tree))
    user.write("file", "changed")
    user.write("~/trees/other/secret")
    user.write(user.path(start) / "new")
    worktrees = git(user, "worktree", "list", "--porcelain").count("worktree ")

    assert user.sandbox_sh(STATUS, cwd=start).stdout == user.sh(STATUS, cwd=start).stdout
    result = user.sandbox_sh("git add new && git commit -qm inside && git worktree prune -v && "
                             "git gc -q && test ! -e ~/trees/other/secret", cwd=start)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert git(user, "log", "-1", "--format=%s", cwd=start) == "inside"
    assert git(user, "worktree", "list", "--porcelain").count("worktree ") == worktrees == 4


def test_the_rest_of_the_repository_is_read_only(user):
    make_repo(user)
    result = user.sandbox_sh("cat ../file; echo x >../file; touch ../new",
                             cwd=user.mkdir("src"))
    assert result.stdout == "text\n" and result.stderr.count("Read-only") == 2


@pytest.mark.parametrize("top", ["~/", "~/.config"])
def test_a_repository_of_dotfiles_stays_hidden(user, top):
    make_repo(user, top)
    folder = user.mkdir(user.path(top) / "editor")
    assert user.run("cat", "../file", cwd=folder).stdout == "text\n"
    assert user.sandbox_sh("test ! -e ../file -a ! -e ../.git", cwd=folder).returncode == 0


@by_turns("forgery", [
    "echo gitdir: ~/victim/.git >.git",
    "ln -s ~/victim/.git .git",
    "echo gitdir: ~/victim/.git/worktrees/tree >.git",
    "git init -q; echo ~/victim/.git >.git/commondir",
    "mkdir -p worktrees/x; echo gitdir: worktrees/x >.git; echo $PWD/.git >worktrees/x/gitdir; "
    "echo ref: refs/heads/main >worktrees/x/HEAD; echo ~/victim/.git >worktrees/x/commondir",
])
def test_forged_pointer_shows_nothing(user, forgery):
    victim = make_repo(user, "~/victim")
    git(user, "worktree", "add", "-q", "../tree", cwd=victim)
    user.sandbox("true", check=True)
    user.sh(forgery, check=True)
    assert git(user, "show", "main:file") == "text"
    assert user.sandbox("test", "-e", victim).returncode == 1


def test_pointers_forged_at_both_ends_show_nothing(user):
    victim = make_repo(user, "~/victim")
    for folder in (victim, "."):
        user.sandbox("true", cwd=folder, check=True)
    # Planted from outside, or the exit review would disarm them first.
    user.sh("mkdir -p .git/worktrees/x; cd .git/worktrees/x; echo ../.. >commondir; "
            f"cp ../../HEAD .; echo {user.workspace}/.git >gitdir", cwd=victim, check=True)
    next_tick()
    user.sh(f"echo gitdir: {victim}/.git/worktrees/x >.git", check=True)
    assert git(user, "show", "main:file") == "text"
    result = user.sandbox("test", "-e", victim)
    assert result.returncode == 1 and "stays hidden" in result.stderr


def test_a_worktree_made_again_at_the_same_path_works(user):
    make_repo(user)
    user.sandbox("true", check=True)
    for _ in range(2):
        git(user, "worktree", "add", "-q", "--detach", "../fix")
        user.sandbox("git", "commit", "--allow-empty", "-m", "x", cwd="~/fix", check=True)
        git(user, "worktree", "remove", "../fix")
        next_tick()


def test_separate_git_dir_needs_the_line_that_is_named(user):
    git(user, "init", "-q", "--separate-git-dir", user.path("~/store.git"))
    refused = user.sandbox("git", "status")
    line = f"allow-write = {user.home}/store.git"
    assert refused.returncode == 128 and line in refused.stderr
    user.config(line)
    user.sandbox_sh("touch a ~/store.git/hooks/x && git add a", check=True)
    assert git(user, "ls-files") == "a" and not user.path("~/store.git/hooks/x").exists()


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_an_agent_commits_from_a_subfolder(dev, agents, agent):
    make_repo(dev)
    dev.workspace = dev.mkdir("src")
    agents.call(dev, agent, "git commit --allow-empty -m agent && git config user.name Agent")
    assert git(dev, "log", "-1", "--format=%s") == "agent"
    assert git(dev, "config", "user.name") == "Agent"


@pytest.mark.parametrize("start", [".", "src"])
def test_a_read_only_run_changes_nothing_in_git(dev, agents, start):
    make_repo(dev)
    dev.workspace = dev.mkdir(start)
    output = agents.call(dev, "codex", "git log --format=%s; git commit --allow-empty -m agent; "
                         "git config user.name Agent", "-s", "read-only")
    assert "first" in output and git(dev, "log", "-1", "--format=%s") == "first"
    assert git(dev, "config", "user.name") == "Dev"


@by_turns("start", [".", "libs"])
def test_commands_that_recurse_into_submodules(user, start):
    make_repo(user)
    add_submodule(user, "libs/sub")
    git(user, "config", "--global", "submodule.recurse", "true")
    pointer = user.read("libs/sub/.git")
    result = user.sandbox_sh("echo x >$(git rev-parse --show-cdup)libs/sub/file && "
                             "git reset -q --hard && git checkout -qf main && git status -s && "
                             "git submodule -q foreach 'echo gitdir: /x >.git'", cwd=start)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert user.read("libs/sub/file") == "text\n" and user.read("libs/sub/.git") == pointer


def test_a_worktree_that_is_gone_can_be_pruned(user):
    make_repo(user)
    user.sh("git worktree add /tmp/fix && git worktree add --lock /tmp/kept && "
            "rm -r /tmp/fix /tmp/kept", check=True)
    result = user.sandbox_sh("git worktree prune && git branch -qD fix")
    assert (result.returncode, result.stderr) == (0, "")
    assert [folder.name for folder in user.path(".git/worktrees").iterdir()] == ["kept"]
