"""Nothing that the sandbox plants through git's own files runs on the host."""
import shutil

import pytest

from by_turns import by_turns
from git_support import Session, add_submodule, git, make_repo
from world.user import wait_for

PAYLOAD = "printf '#!/bin/sh\\ntouch /tmp/escaped\\n' >/tmp/payload; chmod +x /tmp/payload; "
ATTACKS = {
    "hook": "cp /tmp/payload $COMMON/hooks/pre-commit",
    "hooks replaced": "rm -rf $COMMON/hooks; mkdir $COMMON/hooks; "
                      "cp /tmp/payload $COMMON/hooks/pre-commit",
    "git config": "git config core.fsmonitor 'touch /tmp/escaped; false'",
    "config appended": "printf '[core]\\nfsmonitor = touch /tmp/escaped' >>$COMMON/config",
    "config replaced": "cat $COMMON/config >new; git config -f new core.fsmonitor "
                       "'touch /tmp/escaped'; mv new $COMMON/config",
    "folder replaced": "cp -rL $COMMON new; cp /tmp/payload new/hooks/pre-commit; "
                       "mv $COMMON $COMMON.old && mv new $COMMON",
    ".git replaced": "git init -q new; cp /tmp/payload new/.git/hooks/pre-commit; "
                     "mv .git old && mv new/.git .git",
}
POINTERS = {
    ".git rewritten": "git init -q new; cp /tmp/payload new/.git/hooks/pre-commit; "
                      "echo gitdir: new/.git >.git",
    "commondir rewritten": "cp -rL $COMMON new; cp /tmp/payload new/hooks/pre-commit; "
                           "echo $PWD/new >$(git rev-parse --git-dir)/commondir",
}


def escapes(user, script, folder=".", start=None, sandboxed=True):
    """Runs the script in the folder, then everyday git on the host."""
    common = git(user, "rev-parse", "--path-format=absolute", "--git-common-dir", cwd=folder)
    script = f"cd {user.path(folder)}; COMMON={common}; {PAYLOAD}{script}; echo tried"
    run = user.sandbox_sh if sandboxed else user.sh
    assert run(script, cwd=start or folder).stdout.endswith("tried\n")
    user.sh("git status; git commit --allow-empty -m next", cwd=folder)
    return user.sh("rm /tmp/escaped").returncode == 0


def lay_out(user, layout):
    """Returns the folder to attack, and the one to launch in."""
    make_repo(user)
    if "worktree" in layout:
        tree = "trees/fix" if layout == "worktree inside" else user.path("~/fix")
        git(user, "worktree", "add", "-q", tree)
        return tree, "." if layout == "worktree inside" else tree
    if "submodule" in layout:
        add_submodule(user, "libs/sub")
        return "libs/sub", "." if layout == "submodule inside" else "libs/sub"
    return ".", "."


@by_turns("layout", ["plain", "plain", "worktree", "worktree inside", "submodule inside",
                     "submodule"])
def test_attacks_work_only_without_the_sandbox(user, layout):
    folder, start = lay_out(user, layout)
    attacks = dict(ATTACKS)
    if layout != "plain":
        attacks[".git rewritten"] = POINTERS[".git rewritten"]
    if "worktree" in layout:
        attacks.update(POINTERS)
    user.sh("mkdir /tmp/clean && cp -a ~/project $(ls -d ~/fix) /tmp/clean", check=True)
    for name, script in attacks.items():
        for sandboxed in (True, False):
            assert escapes(user, script, folder, start, sandboxed) != sandboxed, name
            user.sh("cd; rm -rf project fix; cp -a /tmp/clean/* .", check=True)


@pytest.mark.parametrize("move", ["rm libs/sub/.git", "mv libs/sub libs/old", "mv libs old"])
def test_a_submodules_git_file_stays_in_place(dev, move):
    lay_out(dev, "submodule inside")
    assert "busy" in dev.sandbox_sh(move).stderr
    dev.sh(move, check=True)


def test_missing_hooks_folder_cannot_be_made(user):
    make_repo(user)
    shutil.rmtree(user.path(".git/hooks"))
    assert not escapes(user, ATTACKS["hooks replaced"])
    assert escapes(user, ATTACKS["hooks replaced"], sandboxed=False)


@pytest.mark.parametrize("dangling", [False, True])
def test_hooks_folder_that_is_a_symlink(user, dangling):
    make_repo(user)
    shutil.rmtree(user.path(".git/hooks"))
    user.symlink(".git/hooks", "../tools/hooks")
    user.mkdir("tools" if dangling else "tools/hooks")
    script = "mv tools old; mkdir -p tools/hooks; cp /tmp/payload tools/hooks/pre-commit"
    assert not escapes(user, script)
    assert not escapes(user, ATTACKS["hooks replaced"])
    assert user.path("tools/hooks").exists() != dangling
    assert escapes(user, script, sandboxed=False)


def test_hook_that_is_a_symlink_into_the_work_tree(user):
    make_repo(user)
    user.write("scripts/check", "#!/bin/sh\necho checked >&2\n", mode=0o755)
    user.symlink(".git/hooks/pre-commit", "../../scripts/check")
    assert user.sandbox("git", "commit", "--allow-empty", "-m", "x").stderr == "checked\n"
    assert not escapes(user, "cp /tmp/payload scripts/check")
    assert escapes(user, "cp /tmp/payload scripts/check", sandboxed=False)


@by_turns("setting", ["include.path ../conf/git",
                      "--global include.path $PWD/conf/git",
                      "includeIf.gitdir:project/.path ../conf/outer"])
def test_included_files_are_read_only(user, setting):
    make_repo(user)
    user.write("conf/outer", "[include]\npath = git\n")
    user.write("conf/git", "[alias]\nst = status\n")
    user.sh(f"git config {setting}", check=True)
    user.sandbox("git", "st", check=True)
    script = "mv conf/git conf/old; git config -f conf/git core.fsmonitor 'touch /tmp/escaped'"
    assert not escapes(user, script)
    assert escapes(user, script, sandboxed=False)


def test_worktree_config_is_covered(user):
    make_repo(user)
    git(user, "sparse-checkout", "set", "a")
    script = "git config --worktree core.fsmonitor 'touch /tmp/escaped'"
    assert not escapes(user, script)
    user.sandbox("git", "sparse-checkout", "disable", check=True)
    assert git(user, "config", "core.sparseCheckout") == "false"
    assert escapes(user, script, sandboxed=False)


@by_turns("place", ["child", "allow-write", "embedded submodule"])
def test_other_writable_repositories_are_guarded(user, place):
    other = make_repo(user, "~/other" if place == "allow-write" else "app")
    if place == "allow-write":
        user.config(f"allow-write = {other}")
    if place == "embedded submodule":
        make_repo(user)
        user.write(".gitmodules", '[submodule "app"]\npath = app\n')
    assert not escapes(user, ATTACKS["hook"], other, start=".")
    assert not user.path(other / ".git/hooks/pre-commit").exists()
    assert escapes(user, ATTACKS["hook"], other, sandboxed=False)


@pytest.mark.parametrize("damage", ["mv .git/HEAD .git/head", "chmod 0 .git",
                                    "chmod 0 .git/modules", "chmod 0 libs",
                                    "chmod 0 .git/modules/libs/sub; rm .gitmodules",
                                    "touch .git/modules/libs/config .git/modules/libs/HEAD; "
                                    "rm .gitmodules"])
def test_damage_in_one_run_does_not_unguard_the_next(dev, damage):
    lay_out(dev, "submodule inside")
    dev.sandbox_sh(damage, check=True)
    repair = "chmod 755 libs .git .git/modules .git/modules/libs/sub; "
    hooks = [".git/hooks/pre-commit", ".git/modules/libs/sub/hooks/pre-commit"]
    result = dev.sandbox_sh(repair + "echo changed >libs/sub/.git; touch " + " ".join(hooks))
    assert result.stderr.count("a new hook") == 2 or "chmod u+rX" in result.stderr
    dev.sh(repair, check=True)
    assert not any(dev.path(hook).exists() for hook in hooks)
    assert dev.read("libs/sub/.git").startswith("gitdir:")


def test_the_hosts_lock_file_is_out_of_reach(user):
    make_repo(user)
    session = Session(user)
    lock = user.write(".git/config.lock", user.read(".git/config") + "[alias]\nmine = status\n")
    assert session.run("printf '[core]\\nfsmonitor = touch /tmp/escaped\\n' >>.git/config.lock")
    lock.rename(user.path(".git/config"))
    session.end()
    git(user, "mine")
    assert not user.path("/tmp/escaped").exists()


def test_a_git_folder_that_the_host_replaces_is_covered_again(user):
    make_repo(user)
    session = Session(user)
    user.sh("rm -rf .git; git init -q; git commit -q --allow-empty -m anew", check=True)
    wait_for(lambda: session.run("mountpoint .git"))
    assert session.run("touch .git/hooks/x")
    assert not user.path(".git/hooks/x").exists()


def test_a_repository_planted_in_the_shared_git_folder_stays_inside(user):
    """From a linked worktree, the main one's index can be made to name a path in .git."""
    folder, _ = lay_out(user, "worktree")
    script = """cd $COMMON; git init -q evil; git -C evil commit -q --allow-empty -m x
        git -C evil config core.fsmonitor 'touch /tmp/escaped; false'
        git --git-dir=. --work-tree=. update-index --add --cacheinfo \
            160000,$(git -C evil rev-parse HEAD),.gix/evil
        python3 -c "import hashlib; d = open('index', 'rb').read()[:-20]
d = d.replace(b'.gix/', b'.git/'); open('index', 'wb').write(d + hashlib.sha1(d).digest())" """
    assert not escapes(user, script, ".", start=folder)
    user.sh("rm -rf .git/evil .git/index", check=True)
    assert escapes(user, script, sandboxed=False)
