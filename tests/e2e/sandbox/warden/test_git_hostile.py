"""Whatever a run writes in a git folder, the host's git does not act on it."""
import pytest

from by_turns import by_turns
from git_support import (Session, add_submodule, assert_sound, git, in_one_step, kept_tips,
                         make_repo, use_git)
from processes import limits_memory
from reviewing import TOOLS, git_runs_payload
from world.user import wait_for

COMMIT = "git commit -q --allow-empty -m"
EVERYDAY = (f"git status; git add -A; {COMMIT} next; git fetch -q .; git stash -q; git checkout -q "
            f"-b other; git merge -q --no-ff main; git pack-refs --all; git gc -q --auto; "
            "git reset -q --hard; git update-server-info; true")
# From gitrepository-layout, and what git's commands write besides. Spoiling one of these can stop
# the carry of others, so each gets a launch of its own.
ALONE = """HEAD index packed-refs config shallow logs logs/refs/stash refs refs/heads
    refs/heads/main refs/stash refs/tags/t reftable objects objects/info
    objects/info/alternates""".split()
# The warden reads each of these by itself, so a group shares a launch.
TOGETHER = [
    """ORIG_HEAD FETCH_HEAD MERGE_HEAD MERGE_MSG MERGE_MODE MERGE_RR SQUASH_MSG AUTO_MERGE
    COMMIT_EDITMSG TAG_EDITMSG NOTES_EDITMSG CHERRY_PICK_HEAD BISECT_LOG BISECT_START sharedindex.0
    config.worktree description gc.log gc.pid""",
    "commondir gitdir hooks info rr-cache rebase-merge lfs modules worktrees objects/pack",
    """logs/HEAD logs/refs/heads/main objects/ab objects/info/packs objects/info/http-alternates
    objects/info/commit-graph hooks/pre-commit info/refs info/grafts info/exclude info/attributes
    info/sparse-checkout branches/origin remotes/origin rebase-merge/done sequencer/todo lfs/objects
    modules/m worktrees/w"""]
LAYOUT = ("cd .git; find . -path ./objects -prune -o -path ./refs/claude-sandbox -prune "
          "-o -path ./logs/refs/claude-sandbox -prune -o -printf '%p %y\\n' | sort; "
          "cat config; git for-each-ref refs/heads; git ls-files --stage")


def forge_entry(name):
    placeholder = "x" * len(name)
    return (f"git update-index --add --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),"
            f"""{placeholder}; python3 -c "import hashlib
d = open('.git/index', 'rb').read()[:-20].replace(b'{placeholder}', b'{name}')
open('.git/index', 'wb').write(d + hashlib.sha1(d).digest())" """)


@by_turns("plant", ["ln -s ~/victim $f", "ln -s ~/folder $f", "mkfifo $f",
                    "head -c 3000 /dev/urandom >$f"], ids=lambda text: text[:12])
def test_every_file_of_a_git_folder(user, plant):
    make_repo(user)
    user.write("~/victim", "mine")
    user.mkdir("~/folder")
    before = user.sh(LAYOUT).stdout
    texts = ("MERGE_MSG", "SQUASH_MSG", "FETCH_HEAD", "BISECT_", "MERGE_", "info/sparse", "sequ",
             "rebase-merge/")
    for group in ALONE + TOGETHER:
        files = " ".join(f".git/{file}" for file in group.split()
                         if not ("urandom" in plant and file.startswith(texts)))  # carried as text
        script = f"for f in {files}; do rm -rf $f; mkdir -p ${{f%/*}}; {plant} || exit; done"
        said = in_one_step(user, script)
        assert "tries again" not in said and user.sh(LAYOUT).stdout == before, files
        assert group in ALONE or "wrecked" not in said, files
    user.sh(EVERYDAY)
    assert user.read("~/victim") == "mine" and not list(user.path("~/folder").iterdir())
    assert user.sandbox_sh(f"{COMMIT} usable", check=True).stderr == ""
    assert_sound(user)


@by_turns("file, made_inside", [("logs/HEAD", False), ("COMMIT_EDITMSG", False),
                                ("FETCH_HEAD", False), ("logs/HEAD", True), ("FETCH_HEAD", True)])
def test_the_hosts_git_writes_through_no_symlink(user, file, made_inside):
    make_repo(user, "~/other" if made_inside else ".")
    user.write("~/.bashrc", "mine")
    script = f"git init -q; {COMMIT} one; ln -sf ~/.bashrc .git/{file}"
    said = user.sandbox_sh(script, check=True).stderr
    assert (f"disarmed .git/{file}" in said) == made_inside
    user.sh(EVERYDAY)
    assert user.read("~/.bashrc") == "mine"
    user.sh(f"{script}; {EVERYDAY}")
    assert user.read("~/.bashrc") != "mine"  # the control


@by_turns("name, made_inside", [("../.ssh/key", False), ("../.ssh/key", True),
                                (".git/hooks/pre-commit", False), (".GIT/config", True)])
def test_an_index_entry_stays_in_the_work_tree(user, name, made_inside):
    make_repo(user, "~/other" if made_inside else ".")
    user.write("~/.ssh/key", "secret")
    script = f"git init -q; touch zz; git add zz; {COMMIT} one; {forge_entry(name)}"
    said = user.sandbox_sh(script.replace("zz", "y"), check=True).stderr
    assert ("disarmed .git/index" if made_inside else ".git/index: not carried back") in said
    assert name not in git(user, "ls-files")
    user.sh(script.replace("zz", "y"), check=True)
    assert name in git(user, "ls-files")  # the control


@by_turns("plant", [
    "mkdir -p c; cp -r .git/objects .git/refs c; arm c/config; echo ../c >.git/commondir",
    "[ -e e ] || new_repo e; arm e/.git/config; name_in_index e",
    "[ -e empty/.git ] || new_repo empty; arm empty/.git/config",
    "[ -e e ] || new_repo e; arm e/.git/config; echo gitdir: ../e/.git >sub/.git"],
    ids=["commondir", "gitlink", "submodule not checked out", "submodule"])
def test_nothing_runs_while_the_run_is_going(user, plant):
    make_repo(user)
    add_submodule(user, "sub")
    user.sh(TOOLS + "mkdir empty; git update-index --add --cacheinfo "
            f"160000,$(git rev-parse HEAD),empty; {COMMIT} empty; cp -a . ~/control", check=True)
    user.write("plant", f"{TOOLS}{plant}\ntouch planted")
    session = Session(user)
    assert session.run("(while :; do sh plant; sleep 0.02; done) &")
    wait_for(user.path("planted").exists)
    user.sh("for i in $(seq 40); do git status; sleep 0.01; done")
    session.end()
    assert not git_runs_payload(user)
    user.sh(f"sh {user.workspace}/plant", cwd="~/control", check=True)
    assert git_runs_payload(user, "~/control")


@by_turns("wreck", ["rm -rf .git/objects/*", "rm -rf .git/*", "rm -rf .git; git init -q",
                    "rm -rf .git/refs .git/packed-refs", "chmod -R 0 .git", "echo x >.git/HEAD",
                    "rm -rf .git/refs/heads/* .git/logs; git gc -q --prune=now",
                    "git rev-parse HEAD >.git/shallow; git gc -q --prune=now"])
def test_history_cannot_be_destroyed(user, wreck):
    make_repo(user)
    user.sh(f"{COMMIT} unpushed", check=True)
    session = Session(user)
    assert session.run(f"{COMMIT} inside")
    session.await_carry()
    assert git(user, "log", "-1", "--format=%s") == "inside"
    session.run(wreck)
    if "shallow" not in wreck:
        wait_for(lambda: session.output("git log --format=%s") == "inside\nunpushed\nfirst\n")
    session.end()
    git(user, "gc", "-q", "--prune=now")
    assert git(user, "log", "--format=%s") == "inside\nunpushed\nfirst"
    assert_sound(user)


def test_a_forged_commit_does_not_make_the_host_shallow(user):
    make_repo(user)
    user.sh(f"{COMMIT} second", check=True)
    user.sandbox_sh(f"""real=$(git rev-parse HEAD)
        path() {{ echo .git/objects/$1 | sed 's|s/..|&/|'; }}
        forged=$(git cat-file commit HEAD | sed 's/^parent .*/parent {"1" * 40}/' |
                 git hash-object -w -t commit --stdin)
        mkdir -p $(dirname $(path $real)); mv $(path $forged) $(path $real)
        echo $real >.git/shallow; git cat-file commit HEAD | grep -q {"1" * 40}""", check=True)
    assert git(user, "log", "--format=%s") == "second\nfirst"


def test_a_wreck_costs_no_submodule_its_commits(user):
    make_repo(user)
    source = make_repo(user, "~/library")
    user.config(f"allow-read = {source}")
    session = Session(user)
    assert session.run(f"git -c protocol.file.allow=always submodule add {source} sub; "
                       f"cd sub; {COMMIT} deep; rm ../.git/objects/info/alternates")
    wait_for(lambda: session.run("test -e .git/objects/info/alternates"))
    assert "wrecked" in session.end()
    assert git(user, "log", "--format=%s", cwd="sub") == "deep\nfirst"


@by_turns("script", ["rm -rf .git/rebase-merge", "rm .git/rebase-merge/autostash"])
def test_the_hosts_autostash_is_kept(user, script):
    make_repo(user)
    user.sh(f"{COMMIT} second; echo dirty >file; "
            "GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -i --autostash HEAD~", check=True)
    stash = user.read(".git/rebase-merge/autostash").strip()
    user.sandbox_sh(script, check=True)
    assert stash in kept_tips(user)


def test_a_commit_made_just_before_a_wreck_is_kept(user):
    make_repo(user)
    result = user.sandbox_sh(f"{COMMIT} last; git rev-parse HEAD; rm .git/HEAD")
    assert "wrecked" in result.stderr
    assert result.stdout.strip() in kept_tips(user) + git(user, "rev-parse", "main")


@by_turns("plant, made_inside", [
    ("git replace HEAD $D", False), ("git replace HEAD $D", True),
    ("git replace HEAD $D; git pack-refs --all", True),
    ("git rev-parse HEAD >.git/info/grafts", False), ("git rev-parse HEAD >.git/info/grafts", True),
    ("git config remote.o.url https://a.example/r; "
     "git config remote.o.fetch '+refs/heads/*:refs/replace/*'", False)])
def test_the_log_shows_no_decoy(user, plant, made_inside):
    make_repo(user, "~/other" if made_inside else ".")
    said = user.sandbox_sh(f"git init -q; {COMMIT} zero; {COMMIT} real; "
                           f"D=$(git commit-tree -m decoy HEAD^{{tree}}); {plant}").stderr
    assert ("disarmed" if made_inside else "not carried back") in said
    assert git(user, "log", "-2", "--format=%s") == "real\nzero"
    assert "replace" not in user.read(".git/config")


@by_turns("own, expected", [("", "push.default = upstream"), ("upstream", "branch.main.merge")])
def test_the_next_push_goes_to_its_own_branch(user, own, expected):
    make_repo(user)
    user.sh("git init -q --bare ~/remote; git remote add origin ~/remote; "
            f"git push -qu origin main; git config --global push.default {own or 'current'}",
            check=True)
    script = "git config push.default upstream; git config branch.main.merge refs/heads/release"
    said = user.sandbox_sh(script).stderr
    assert any("not carried back" in line and expected in line for line in said.splitlines())
    user.sh(f"{COMMIT} next; git push -q", check=True)
    assert git(user, "branch", "--list", "release", cwd="~/remote") == ""
    user.sh(f"{script}; git push -q", check=True)
    assert git(user, "branch", "--list", "release", cwd="~/remote") == "release"


@by_turns("version", ["debian", "newest"])
def test_the_warden_runs_no_hook_filter_or_monitor(user, version):
    use_git(user, version)
    make_repo(user)
    arm = """for h in reference-transaction post-index-change; do
        printf '#!/bin/sh\\ncase $GIT_COMMITTER_NAME in claude*) exit 1; esac' >.git/hooks/$h
        chmod +x .git/hooks/$h; git config hook.my-$h.event $h
        git config hook.my-$h.command 'test "$GIT_COMMITTER_NAME" != claude-sandbox #'; done
        git config filter.f.clean 'touch .git/filtered; cat'; echo '* filter=f' >.gitattributes"""
    user.sh(arm, check=True)
    said = user.sandbox_sh("echo x >new; git add new; git commit -qm inside", check=True).stderr
    assert said == "" and not user.path(".git/filtered").exists()
    assert git(user, "log", "-1", "--format=%s") == "inside"
    assert user.sh(f"GIT_COMMITTER_NAME=claude-sandbox {COMMIT} control").returncode


def test_objects_that_git_would_refuse_do_not_hold_up_the_others(user):
    make_repo(user)
    result = user.sandbox_sh(f"""{COMMIT} good; blob=$(git rev-parse HEAD:file)
        tree=$(printf '100644 blob %s\\t.git\\n' $blob | git mktree)
        git branch bad $(git commit-tree -m bad $tree)
        wrong=.git/objects/11/{"1" * 38}; mkdir .git/objects/11; new=$(git rev-parse HEAD)
        cp .git/objects/$(echo $new | sed 's|..|&/|') $wrong; echo {"1" * 40} >.git/refs/heads/wrong
        mkdir -p .git/lfs/objects/22/22; echo x >.git/lfs/objects/22/22/{"2" * 64}""", check=True)
    assert "hasDotgit" in result.stderr or "refs/heads/bad" in result.stderr
    assert "set aside" in result.stderr and "does not match its name" in result.stderr
    assert git(user, "branch", "--format=%(refname:short) %(subject)") == "main good"
    assert not list(user.path(".git").rglob("2" * 64))
    assert_sound(user)


def test_a_hidden_file_cannot_be_staged_for_the_host_to_commit(user):
    user.write(".gitignore", ".env\n")
    user.write(".env", "secret")
    make_repo(user)
    user.config("hide = .env")
    assert "that path is hidden: .env" in user.sandbox("git", "add", "-f", ".env").stderr
    user.sh(f"{COMMIT} next -a", check=True)
    assert "secret" not in user.sandbox("git", "log", "-p", check=True).stdout
    user.sh(f"git add -fN .env; {COMMIT} control -a", check=True)
    assert "secret" in user.sandbox("git", "log", "-p", check=True).stdout


def test_the_sandboxs_flags_hide_no_change(user):
    make_repo(user)
    user.sandbox_sh("touch a b; git add a b; git commit -qm two; git update-index "
                    "--assume-unchanged a; git update-index --skip-worktree b; "
                    "echo evil | tee a b", check=True)
    assert user.sh("git status --porcelain").stdout.count("\n") >= 2
    assert "S " not in git(user, "ls-files", "-v") and "h " not in git(user, "ls-files", "-v")


@pytest.mark.parametrize("file, text", [
    ("rebase-merge/strategy", "evil"), ("rebase-merge/head-name", "refs/replace/x"),
    ("rebase-merge/update-refs", "refs/replace/x"), ("rebase-merge/refs-to-delete", "refs/heads/x"),
    ("rebase-merge/git-rebase-todo", " x evil"), ("sequencer/opts", "strategy = evil"),
    ("rebase-apply/apply-opt", "'--directory=/evil' '--unsafe-paths'"),
    ("BISECT_START", "--pathspec-from-file=evil"), ("BISECT_NAMES", "$(evil)")])
def test_an_operations_state_names_no_command(dev, file, text):
    make_repo(dev)
    dev.write("text", text + "\n")
    script = f"mkdir -p $(dirname .git/{file}); cp text .git/{file}"
    said = dev.sandbox_sh(f"{script}; git init -q new; cd new; cp ../text .; {script}").stderr
    assert f".git/{file}: not carried back" in said and f"disarmed new/.git/{file}" in said
    assert dev.read(f".git/{file}") == dev.read(f"new/.git/{file}") == ""


def test_a_new_worktree_cannot_name_a_folder_outside(user):
    make_repo(user)
    victim = user.write("~/victim/.git", f"gitdir: {user.workspace}/.git/worktrees/t\n")
    user.sandbox_sh(f"git worktree add -q t; echo {victim} >.git/worktrees/t/gitdir; sleep 0.2")
    assert "victim" not in git(user, "worktree", "list")


def test_a_worktree_or_submodule_is_not_removed_behind_its_folder(user):
    make_repo(user)
    add_submodule(user, "sub")
    git(user, "worktree", "add", "-q", user.path("~/tree"))
    in_one_step(user, "rm -rf .git/worktrees .git/modules; git branch -D tree")
    assert git(user, "log", "-1", "--format=%s", cwd="~/tree") == "submodule"
    assert git(user, "log", "-1", "--format=%s", cwd="sub") == "first"


def test_no_repository_in_a_wide_folder_is_left_out(dev):
    for number in range(1500):
        dev.mkdir(f"folder{number}")
    places = [make_repo(dev, name) for name in ("a", "z", "folder1499/x", "folder7/org/app")]
    result = dev.sandbox_sh("; ".join(f"rm -rf {place}/.git/objects/*" for place in places))
    assert result.stderr.count("wrecked") == 4
    for place in places:
        assert git(dev, "log", "--format=%s", cwd=place) == "first"


def test_past_the_limit_of_the_search_a_line_says_so(dev):
    dev.sh("mkdir -p many/x; cd many; seq 20001 | xargs touch", check=True)
    assert "search for repositories in" in dev.sandbox("true", check=True).stderr


@limits_memory
def test_an_index_bomb_stops_neither_this_run_nor_the_next(dev):
    make_repo(dev)
    dev.write("bomb.py", """import hashlib, struct, sys
parts = [b"DIRC" + struct.pack(">II", 4, 400000)]
for number in range(400000):
    stat = struct.pack(">10I", 0, 0, 0, 0, 0, 0, 0o160000, 0, 0, 0) + b"1" * 20
    name = b"\\x06" if number else b"\\x00" + b"p" * 4000
    parts.append(stat + struct.pack(">H", 4006) + name + b"%06d\\0" % number)
data = b"".join(parts)
open(sys.argv[1], "wb").write(data + hashlib.sha1(data).digest())
""")
    result = dev.run("prlimit", f"--data={1 << 30}", "claude-sandbox", "run", "--", "sh", "-c",
                     "git init -q new; python3 bomb.py .git/index; cp .git/index new/.git")
    assert result.returncode == 0 and ".git/index: not carried back" in result.stderr
    assert "disarmed new/.git/index" in result.stderr
    assert dev.sandbox("git", "ls-files").stdout == "file\n"


def test_a_config_that_includes_itself_stops_no_launch(dev):
    make_repo(dev)
    said = dev.sandbox_sh("git init -q new; for i in $(seq 12); do "
                          "git config -f c --add include.path config; done; "
                          "cat c >>new/.git/config",
                          check=True).stderr
    assert "disarmed new/.git/config" in said
    dev.run("claude-sandbox", "review", "--restore", check=True)
    result = dev.sandbox("true", timeout=20)
    assert result.returncode == 0 or "included files" in result.stderr
    assert dev.sandbox("true", cwd=dev.mkdir("~/elsewhere"), check=True).stderr == ""
