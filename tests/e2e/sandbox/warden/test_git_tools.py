"""Git's libraries, hook managers and filters work on the private git folder."""
import pytest

from by_turns import by_turns
from git_support import NEWEST, assert_sound, git, make_repo, use_git

LIBRARIES = {
    "pygit2": """r = pygit2.Repository("."); r.config["pull.ff"] = "only"; r.index.add("new")
r.index.write(); me = r.default_signature
r.create_commit("HEAD", me, me, "library", r.index.write_tree(), [r.head.target])""",
    "git": """r = git.Repo("."); r.config_writer().set_value("pull", "ff", "only").release()
r.index.add(["new"]); r.index.commit("library")""",
    "dulwich.repo": """r = dulwich.repo.Repo("."); c = r.get_config(); c.set("pull", "ff", "only")
c.write_to_path(); r.stage(["new"]); r.do_commit(b"library")""",
}


@by_turns("library", LIBRARIES)
def test_a_library_commits_as_the_user_and_writes_the_config(user, library):
    make_repo(user)
    user.write("new")
    result = user.sandbox("/usr/bin/python3", "-c", f"import {library}\n{LIBRARIES[library]}")
    assert (result.returncode, result.stderr) == (0, "")
    assert git(user, "log", "-1", "--format=%s %ae") == "library dev@example.com"
    assert (git(user, "config", "pull.ff"), git(user, "status", "--porcelain")) == ("only", "")


def test_jj_goes_on_where_the_other_side_stopped(user):
    use_git(user, "newest")
    make_repo(user)
    jj = "jj --quiet --config user.name=Dev --config user.email=dev@example.com"
    user.sh(f"{jj} git init --colocate", check=True)
    result = user.sandbox_sh(f"echo 1 >one; {jj} commit -m one; echo 2 >two; {jj} describe -m two; "
                             f"{jj} git remote add origin https://example.com/a.git", check=True)
    assert "not carried" not in result.stderr
    git(user, "gc", "-q", "--prune=now")
    log = user.sh(f"{jj} log --no-graph -r ::@ -T description", check=True).stdout
    assert log == "two\none\nfirst\n" and git(user, "remote") == "origin"


@by_turns("tool", ["lefthook", "pre-commit"])
def test_a_hook_manager_installs_hooks_that_hold_inside(user, tool):
    if tool == "lefthook":
        use_git(user, "newest")
        user.write("lefthook.yml", "pre-commit:\n  commands:\n    no:\n      run: exit 1\n")
        user.write("package.json", '{"scripts": {"prepare": "lefthook install"}}')
        user.env["PATH"] += ":/cache/node/bin"
        assert (NEWEST / "lefthook").exists()
    else:
        user.write(".pre-commit-config.yaml", "repos:\n- repo: local\n  hooks:\n  - {id: n, name: "
                   "n, entry: 'false', language: system, always_run: true}\n")
    make_repo(user)
    install = "npm install --offline --no-audit" if tool == "lefthook" else "pre-commit install"
    result = user.sandbox_sh(f"{install} && echo x >file && ! git commit -qam refused")
    assert result.returncode == 0 and ".git/hooks/pre-commit: not carried back" in result.stderr
    assert not user.path(".git/hooks/pre-commit").exists()
    user.sandbox("git", "commit", "-qam", "the next run has no hook", check=True)


def test_parallel_config_writes_meet_no_mount(user):
    make_repo(user)
    result = user.sandbox_sh("for i in $(seq 30); do (until git config branch.b$i.rebase true; "
                             "do :; done) & done 2>&1; wait", check=True)
    assert "busy" not in result.stdout and result.stderr == ""
    assert user.read(".git/config").count("rebase = true") == 30


@pytest.fixture
def locked(user):
    """A clone whose secret is encrypted, with the key in the workspace."""
    source = make_repo(user, "~/source")
    user.sh("git-crypt init; echo 'secret filter=git-crypt diff=git-crypt' >.gitattributes; "
            "echo plaintext >secret; git add .; git commit -qm secret; git-crypt export-key ~/key",
            cwd=source, check=True)
    user.sh(f"git clone -q {source} .; mv ~/key .; echo key >.git/info/exclude", check=True)


def test_after_an_unlock_inside_nobody_commits_plaintext(user, locked):
    said = user.sandbox_sh("git-crypt unlock key && echo more >>secret && git commit -qam inside",
                           check=True).stderr
    assert "'git-crypt' was set up only in the sandbox" in said and "plaintext" in said
    commit = "echo later >>secret; git commit -am leak"
    assert "clean filter 'git-crypt' failed" in user.sh(commit).stderr
    later = user.sandbox_sh(commit)
    assert later.returncode and "requires the git filter 'git-crypt'" in later.stderr
    assert "plaintext" not in git(user, "log", "--all", "-p", "--text", "--", "secret")
    assert_sound(user)


def test_an_unlock_on_the_host_holds_inside(user, locked):
    user.sh("git-crypt unlock key", check=True)
    assert user.sandbox_sh("echo more >>secret; git commit -qam inside", check=True).stderr == ""
    assert user.run("git", "cat-file", "blob", "HEAD:secret").stdout.startswith("\0GITCRYPT")
    said = user.sandbox("git", "config", "--remove-section", "filter.git-crypt").stderr
    assert "switched the filter 'git-crypt' off" in said
    assert git(user, "config", "filter.git-crypt.required") == "true"


@by_turns("command", ["checkout -q other", "merge -q other", "reset -q --hard other"])
def test_in_a_subfolder_a_command_that_stops_halfway_names_the_remedy(user, command):
    user.write("src/a")
    make_repo(user)
    user.sh("git switch -qc other; echo 2 >file; echo 2 >src/a; git commit -qam other; "
            "git switch -qc near main; echo 3 >src/a; git commit -qam near; git switch -q main",
            check=True)
    near = user.sandbox_sh("git checkout -q near && git checkout -q main", cwd="src")
    assert (near.returncode, near.stderr) == (0, "")
    result = user.sandbox_sh(f"git {command}", cwd="src")
    assert result.returncode and f"workspace-root = {user.workspace}" in result.stderr


@by_turns("mode, commits, reaches", [("read-only", False, False), ("direct", True, True)])
def test_the_other_modes(user, mode, commits, reaches):
    make_repo(user)
    user.config(f"git = {mode}")
    assert user.sandbox("git", "log", "--format=%s").stdout == "first\n"
    assert (user.sandbox_sh("git commit -q --allow-empty -m x").returncode == 0) == commits
    result = user.sandbox_sh("touch .git/mark; touch .git/hooks/x; git config alias.x y")
    assert user.path(".git/mark").exists() == reaches
    assert not user.path(".git/hooks/x").exists() and "alias" not in user.read(".git/config")
    assert result.returncode


@by_turns("damage, cause", [("git config extensions.future true", "extensions.future is unknown"),
                            ("mv .git/objects o; ln -s ../o .git/objects", "objects is a symlink"),
                            ("", "the host has no git")])
def test_what_cannot_be_carried_is_read_only_with_a_line(user, machine, damage, cause):
    make_repo(user)
    user.sh(damage, check=True)
    if not damage:
        machine.root.run("rm", "/usr/bin/git", check=True)
    result = user.sandbox("touch", ".git/x")
    assert result.returncode == 1 and cause in result.stderr and "git = direct" in result.stderr


def test_what_is_hidden_in_a_git_folder_stays_hidden(user):
    make_repo(user)
    user.write(".git/token", "secret")
    user.config("hide = .git/token")
    result = user.sandbox_sh("git commit -q --allow-empty -m x; "
                             "cat .git/token /.claude-sandbox/git/$PWD/.git/token", check=True)
    assert (result.stdout, result.stderr) == ("", "") and user.read(".git/token") == "secret"
