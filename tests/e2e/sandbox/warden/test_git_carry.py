"""What git does on one side of the private git folder shows on the other."""
import subprocess

import pytest

from by_turns import by_turns
from companions import Companions
from git_support import (IDENTITY, STATE, Session, add_submodule, allow_read, assert_sound, git,
                         kept_tips, make_repo, private_folders, settled, use_git)
from processes import inotify_instances, paused
from world.user import wait_for

FORMATS = [("debian", ""), ("debian", "--object-format=sha256"), ("newest", ""),
           ("newest", "--ref-format=reftable --object-format=sha256")]
COMMIT = "git commit -q --allow-empty -m"
DIVERGE = ("git switch -qc topic; echo topic >file; git commit -qam topic; echo 2 >two; "
           "git add two; git commit -qm two; git switch -q main; echo main >file; "
           "git commit -qam main; ")
RESOLVE = "echo both >file; git add file; GIT_EDITOR=true "


def start(user, version="debian", options=""):
    use_git(user, version)
    user.write("~/.gitconfig", IDENTITY + '[protocol "file"]\nallow = always\n')
    make_repo(user, options=options)


def quietly(user, script, **options):
    result = user.sandbox_sh(f"set -e; ({script}) 2>&1", check=True, **options)
    assert result.stderr == ""
    return result.stdout


@by_turns("version, options", FORMATS)
def test_everyday_commands_show_on_the_other_side(user, version, options):
    start(user, version, options)
    session = Session(user)
    steps = ["echo $N >new$N; git add new$N", "git commit -qm $N", "git tag -a -m $N v$N",
             "git switch -qc topic$N", "echo $N >>file; git stash -q", "git stash apply -q; "
             "echo more >>file; git stash -q", "git stash drop -q stash@{1}", "git stash pop -q",
             "git commit -qa --amend -m again", "touch later$N; git add -N later$N",
             "git mv new$N moved$N; git add later$N", "git commit -qm moved", "git notes add -m $N",
             "git branch -m topic$N topic$N/one", "git switch -q --detach HEAD~", "git switch -q -",
             "git fetch -q . main:refs/remotes/o/main$N", "git switch -q main",
             "git branch -qD topic$N/one; git gc -q", "git tag -d v$N"]
    for side in "inside", "outside":
        before = settled(user, session)
        for step in (f"set -e; N={side}; {step}" for step in steps):
            assert session.run(step) if side == "inside" else user.sh(step).returncode == 0, step
            after = settled(user, session)
            assert after != before, step
            before = after
    assert session.end() == ""
    assert_sound(user)


@by_turns("version, options, begin, finish", [
    (*FORMATS[0], "git merge topic", RESOLVE + "git merge --continue"),
    (*FORMATS[3], "git merge topic", "git merge --abort"),
    (*FORMATS[0], "git rebase main topic", RESOLVE + "git rebase --continue"),
    (*FORMATS[3], "git rebase -r main topic", RESOLVE + "git rebase --continue"),
    (*FORMATS[2], "git rebase --apply main topic", RESOLVE + "git rebase --continue"),
    (*FORMATS[1], "git cherry-pick main..topic", RESOLVE + "git cherry-pick --continue"),
    (*FORMATS[3], "git revert --no-edit topic~", RESOLVE + "git revert --continue"),
    (*FORMATS[0], "git bisect start topic main~; false", "git bisect good; git bisect reset")],
    ids=lambda value: value[4:22])
@pytest.mark.parametrize("first", ["inside", "outside"])
def test_an_operation_is_finished_on_the_other_side(user, version, options, begin, finish, first):
    start(user, version, options)
    user.sh(DIVERGE + "cp -a . ~/control", check=True)
    fixed = "export GIT_COMMITTER_DATE='1700000000 +0000' GIT_AUTHOR_DATE='1700000000 +0000'; "
    report = fixed + STATE + "; git status; git log --all --format=%s"
    user.sh(f"{fixed}{begin}; {finish}", cwd="~/control", check=True)
    session = Session(user)
    sides = [session.run, lambda script: user.sh(script).returncode == 0]
    begins, finishes = sides if first == "inside" else reversed(sides)
    assert not begins(fixed + begin)
    settled(user, session)
    status = "git --no-optional-locks status"
    assert session.output(status) == user.sh(status).stdout
    assert finishes(fixed + finish)
    assert session.end() == ""
    assert user.sh(report).stdout == user.sh(report, cwd="~/control").stdout
    assert_sound(user)


def test_a_rebase_reaches_the_host_without_its_exec_lines(user):
    start(user)
    user.sh(DIVERGE, check=True)
    said = user.sandbox_sh("git rebase --exec 'touch /tmp/escaped' main topic").stderr
    assert "git-rebase-todo: not carried back" in said and "exec touch /tmp/escaped" in said
    user.sh(RESOLVE + "git rebase --continue", check=True)
    assert git(user, "log", "--format=%s") == "two\ntopic\nmain\nfirst"
    assert not user.path("/tmp/escaped").exists()


@by_turns("version, options", [FORMATS[0], FORMATS[3]])
def test_when_both_sides_move_a_branch_both_commits_stay(user, version, options):
    start(user, version, options)
    session = Session(user)
    with paused(session.process.pid):
        assert session.run("echo 1 >inside; git add inside; git commit -qm inside")
        user.sh("echo 1 >outside; git add outside; git commit -qm outside", check=True)
    assert "A  inside\n" in settled(user, session)
    assert "the run's is on the branch main-sandbox" in session.end()
    assert git(user, "log", "--format=%s", "main") == "outside\nfirst"
    assert git(user, "log", "--format=%s", "main-sandbox") == "inside\nfirst"


@by_turns("version, options", [FORMATS[0], FORMATS[3]])
def test_deleted_and_rewound_tips_can_be_had_back(user, version, options):
    start(user, version, options)
    user.sh(f"git switch -qc gone; {COMMIT} deleted; git switch -q main; {COMMIT} rewound; "
            "echo x >file; git stash -q", check=True)
    tips = git(user, "rev-parse", "gone", "main", "stash").split()
    tips += quietly(user, f"git branch -qD gone; git stash clear; {COMMIT} brief; "
                          "git rev-parse HEAD; git reset -q --hard HEAD~2; "
                          "git reflog expire --expire=now --all").split()
    user.sh("git reflog expire --expire=now HEAD main; git gc -q --prune=now", check=True)
    assert git(user, "log", "--all", "--format=%s") == "first"
    # If "brief" was carried before the reset, it is kept in the place of its parent.
    kept = git(user, "rev-list", *(line.split()[0] for line in kept_tips(user).splitlines()))
    assert all(tip in kept for tip in tips) and len(tips) == 4
    assert f"{tips[0]} refs/heads/gone: deleted in the sandbox" in kept_tips(user)
    assert_sound(user)


def test_the_first_commit_of_a_repository_shows_inside(user):
    make_repo(user, "~/other")
    git(user, "init", "-q")
    session = Session(user)
    user.sh(f"{COMMIT} first", check=True)
    assert "refs/heads/main " in settled(user, session) and session.end() == ""


def test_an_editors_status_is_no_conflict(user):
    start(user)
    editor = user.popen("sh", "-c", "until [ -e ~/end ]; do touch file; git status; done",
                        stdout=subprocess.DEVNULL)
    said = user.sandbox_sh("""set -e; for i in $(seq 15); do
        echo $i >f$i; until git add f$i 2>/dev/null; do :; done; sleep 0.03; done""", check=True)
    user.write("~/end")
    editor.wait(60)
    assert "not carried" not in said.stderr
    user.sandbox("true", check=True)
    assert len(git(user, "diff", "--cached", "--name-only").split()) == 15


def test_the_host_collects_garbage_during_a_run(user):
    start(user)
    session = Session(user)
    for number in range(3):
        assert session.run(f"echo {number} >file; git commit -qam {number}")
        settled(user, session)
        git(user, "gc", "-q", "--prune=now")
        assert session.run("git fsck --strict && git log -p")
    assert session.end() == ""


@by_turns("version, options", [FORMATS[0], FORMATS[3]])
def test_a_new_worktree_shows_on_the_host_and_goes_again(user, version, options):
    start(user, version, options)
    session = Session(user)
    assert session.run(f"git worktree add .claude/worktrees/a; cd .claude/worktrees/a; {COMMIT} a; "
                       "echo 1 >new; git add new")
    assert "A  new" in settled(user, session, ".claude/worktrees/a")
    assert user.path(".git/worktrees/a/index").exists()
    assert session.run("git worktree move .claude/worktrees/a b")
    session.await_carry()
    assert "/b " in git(user, "worktree", "list")
    assert session.run("git worktree remove --force b")
    session.await_carry()
    assert len(git(user, "worktree", "list").splitlines()) == 1
    git(user, "worktree", "add", "-q", "by-host")
    assert "refs/heads/by-host" in settled(user, session, "by-host")
    assert session.end() == ""
    assert git(user, "log", "-1", "--format=%s", "a") == "a"
    assert_sound(user)


def test_a_worktree_of_the_launch_is_removed_whole_or_not_at_all(user):
    start(user)
    git(user, "worktree", "add", "-q", "tree")
    result = user.sandbox("git", "worktree", "remove", "--force", "tree")
    assert result.returncode == 128 and "on the host" in result.stderr
    assert git(user, "status", "--porcelain", cwd="tree") == ""
    git(user, "worktree", "remove", "tree")


def test_a_commit_in_a_worktree_in_scratch_space_is_kept(user):
    start(user)
    tip = quietly(user, f"git worktree add -q --detach /tmp/t; cd /tmp/t; {COMMIT} x; "
                        "git rev-parse HEAD").strip()
    assert tip in kept_tips(user) and not user.path(".git/worktrees").exists()


@by_turns("version", ["debian", "newest"])
def test_submodules_are_added_and_checked_out_inside(user, version):
    start(user, version)
    inner, outer = make_repo(user, "~/inner"), make_repo(user, "~/outer")
    user.sh(f"git submodule -q add {inner} in; git commit -qm in", cwd=outer, check=True)
    allow_read(user, inner, outer)
    quietly(user, f"git submodule -q add {outer} modules/out; git submodule -q update --init "
                  "--recursive; git commit -qm sub")
    report = "git submodule status --recursive; git status --porcelain; ls modules/out/in"
    made = user.sh(report, check=True).stdout
    assert made.count("(heads/main)") == 2 and made.endswith(")\nfile\n")

    user.sh("git submodule -q deinit modules/out; rm -rf .git/modules", check=True)
    session = Session(user)
    assert session.run("git submodule update --init --recursive")
    assert not list(user.path("modules/out").iterdir())
    assert session.end() == ""
    assert user.sh(report, check=True).stdout == made
    quietly(user, f"cd modules/out/in; {COMMIT} deep")
    assert git(user, "log", "-1", "--format=%s", cwd="modules/out/in") == "deep"
    assert_sound(user, "modules/out/in")


def test_a_worktree_that_the_host_removed_can_be_made_again(user):
    start(user)
    for branch in "first", "second":
        quietly(user, f"git worktree add -q -b {branch} tree; cd tree; {COMMIT} {branch}")
        assert git(user, "log", "-1", "--format=%s %D", cwd="tree") == f"{branch} HEAD -> {branch}"
        git(user, "worktree", "remove", "tree")


def test_a_switch_to_a_branch_without_the_submodule_and_back(user):
    start(user)
    git(user, "branch", "before")
    add_submodule(user, "sub")
    session = Session(user)
    for branch in "before", "main":
        assert session.run(f"git switch -q {branch}")
        assert ("160000" in settled(user, session)) == (branch == "main")


def upstream(user):
    source = make_repo(user, "~/upstream")
    user.sh("git config uploadpack.allowFilter true; for i in 1 2 3 4; do mkdir -p d$i; "
            "echo $i >d$i/f; echo $i >file; git add .; git commit -qm $i; done", cwd=source,
            check=True)
    allow_read(user, source)
    git(user, "config", "--global", "protocol.file.allow", "always")
    return source


@by_turns("version", ["debian", "newest"])
def test_a_shallow_clone_is_deepened_inside(user, version):
    use_git(user, version)
    git(user, "clone", "-q", "--depth=1", f"file://{upstream(user)}", ".")
    for script, commits in [(f"{COMMIT} own", 2), ("git fetch -q --deepen=2", 4),
                            ("git fetch -q --unshallow", 6), ("git fetch -q --depth=1", 6)]:
        quietly(user, script)
        assert git(user, "rev-list", "--count", "HEAD") == str(commits)
        assert_sound(user)


@by_turns("version", ["debian", "newest"])
def test_a_partial_and_sparse_clone(user, version):
    use_git(user, version)
    source = upstream(user)
    git(user, "clone", "-q", "--filter=blob:none", "--sparse", f"file://{source}", ".")
    user.sh("echo 5 >d4/f; git commit -qam 5", cwd=source, check=True)
    quietly(user, "git pull -q; git sparse-checkout set --sparse-index d1; echo own >d1/f; "
                  "git commit -qam own")
    assert user.sh("git status --porcelain; ls; git log -2 --format=%s").stdout == \
        "d1\nfile\nown\n5\n"
    assert git(user, "show", "HEAD:d4/f") == "5"
    assert_sound(user)


def test_a_split_index(user):
    start(user)
    user.sh("git config core.splitIndex true; git update-index --split-index", check=True)
    session = Session(user)
    assert session.run("touch a; git add a; git update-index --split-index")
    settled(user, session)
    user.sh("touch b; git add b; git update-index --split-index", check=True)
    assert "A  a\nA  b\n" in settled(user, session)
    assert session.end() == ""


def test_large_files_go_both_ways(user):
    start(user)
    user.sh("git lfs install; git lfs track '*.bin'; echo host >a.bin; git add .; "
            "git commit -qm a; rm a.bin", check=True)
    assert quietly(user, "git checkout -q a.bin; cat a.bin; echo inside >b.bin; git add b.bin; "
                         "git commit -qm b; rm b.bin") == "host\n"
    assert user.sh("git checkout -q b.bin; cat b.bin; git lfs fsck").stdout == \
        "inside\nGit LFS fsck OK\n"


def test_the_hosts_large_files_are_pushed_from_inside(user):
    start(user)
    user.sh("git lfs install; git lfs track '*.bin'; for text in one two; do echo $text >a.bin; "
            "git add .; git commit -qm $text; done", check=True)
    assert quietly(user, "git init -q --bare /tmp/r.git; git push -q file:///tmp/r.git main >&2; "
                         "cat $(find /tmp/r.git/lfs/objects -type f) | sort").endswith("one\ntwo\n")


def test_a_large_fetch_and_odd_names(user):
    start(user)
    quietly(user, """git init -q /tmp/r; cd /tmp/r; for i in $(seq 150); do echo $i >f$i; done
        for name in 'a b' '-n' ':(x)*' "$(printf 'n\\nl\\377')"; do echo odd >"./$name"; done
        git add .; git commit -qm many; cd ~/project; git fetch -q /tmp/r main:many
        git switch -q many""")
    assert git(user, "status", "--porcelain") == git(user, "diff-files") == ""
    assert len(git(user, "ls-files").splitlines()) == 154
    assert_sound(user)


@by_turns("options, target", [("", "reftable"), ("--ref-format=reftable", "files")])
def test_migrating_the_refs_inside_leaves_the_hosts_as_they_are(user, options, target):
    start(user, "newest", options)
    user.sh("git tag old; git branch other", check=True)
    said = user.sandbox_sh(f"set -e; git refs migrate --ref-format={target}; sleep 0.2; "
                           f"{COMMIT} after", check=True).stderr
    assert "extensions.refstorage" in said and "wrecked" not in said
    assert git(user, "rev-parse", "--show-ref-format") != target
    assert git(user, "for-each-ref", "--format=%(refname:short) %(subject)", "refs/heads",
               "refs/tags") == "main after\nother first\nold first"
    assert quietly(user, "git rev-parse --show-ref-format").strip() != target


@by_turns("place", ["copy", "~/copy"])
def test_a_clone_made_inside_works_on_the_host(user, place):
    start(user)
    user.sandbox_sh(f"{COMMIT} inside; git clone -q . {place}", check=True)
    clone = user.path(place) if place == "copy" else \
        next(user.home.glob(".local/state/claude-sandbox/kept/*/copy"))
    user.sh("rm -rf .git", check=True)
    assert git(user, "log", "--format=%s", cwd=clone) == "inside\nfirst"
    assert_sound(user, clone)


def test_a_bare_repository_with_its_worktrees_in_it(user):
    source = make_repo(user, "~/source")
    user.sh(f"git clone -q --bare {source} .; git worktree add -q main", check=True)
    for start_in, script in [("main", ""), (".", "cd main; ")]:
        quietly(user, f"{script}echo $PWD$$ >>file; git commit -qam more", cwd=start_in)
    assert git(user, "rev-list", "--count", "main") == "3"
    assert git(user, "status", "--porcelain", cwd="main") == ""
    assert "set aside" in user.sandbox_sh("echo work >notes").stderr
    assert [file.read_text() for file in private_folders(user)[0].parent.glob("*/aside/*/notes")] \
        == ["work\n"]


def test_the_host_is_current_when_a_run_stops_or_calls_the_companion(user, machine):
    start(user)
    Companions(machine, user).add("subject", "/usr/bin/git", "log", "-1", "--format=%s")
    result = user.sandbox_sh(f"{COMMIT} called; claude-sandbox companion call subject")
    assert result.stdout == "called\n"
    terminal = user.pty("bash", "--norc", "-i")
    terminal.send(f"claude-sandbox run -- sh -c '{COMMIT} stopped; kill -TSTP $$; "
                  "git --no-pager log -1 --format=inside:%s'; "
                  "git log -1 --format=outside:%s | cat; "
                  f"{COMMIT} resumed; fg >/dev/null\n")
    terminal.expect("outside:stopped")
    terminal.expect("inside:resumed")


def test_without_inotify_it_polls(root):
    make_repo(root)
    process = root.popen("unshare", "--user", "--map-root-user", "sh", "-c", f"""
        echo 0 >/proc/sys/user/max_inotify_instances
        exec claude-sandbox run -- sh -c 'sleep 0.5; {COMMIT} polled; read x; exit 0'""")
    wait_for(lambda: git(root, "log", "-1", "--format=%s") == "polled")
    assert process.poll() is None and process.communicate(timeout=20)[1] == ""


def test_a_run_has_one_inotify_instance(root):
    make_repo(root, "a"), make_repo(root, "b")
    root.write(".env")
    root.config("hide = .env")
    session = Session(root)
    session.await_carry()
    assert len(inotify_instances(session.process.pid)) == 1


def test_a_run_that_leaves_git_alone_starts_neither_git_nor_the_warden(root):
    make_repo(root)
    git(root, "worktree", "add", "-q", root.path("~/other"))
    for script, expected in ("sleep 0.4", False), (f"/usr/bin/{COMMIT} x", True):
        root.run("strace", "-fo", "/tmp/trace", "-e", "trace=execve", "claude-sandbox", "run", "--",
                 "sh", "-c", script, check=True)
        trace = root.read("/tmp/trace")
        assert ("update-ref" in trace, "/git\"" in trace, "/warden" in trace) == (expected,) * 3


def test_launches_beside_a_busy_host(user):
    start(user)
    result = user.sh(f"""for i in $(seq 20); do git worktree add -q -b t$i ../t$i main
        (cd ../t$i; claude-sandbox run -- sh -c 'sleep 0.3; {COMMIT} $0' $i) & done; wait""")
    assert result.stderr == ""
    assert [git(user, "log", "-1", "--format=%s", f"t{i}") for i in range(1, 21)] == \
        [str(i) for i in range(1, 21)]
    assert_sound(user)


def test_parallel_runs_in_one_work_tree_share_a_copy(user):
    start(user)
    first, second = Session(user), Session(user)
    with paused(first.process.pid), paused(second.process.pid):
        assert first.run(f"{COMMIT} one") and second.run(f"{COMMIT} two")
    assert (first.end(), second.end()) == ("", "")
    assert git(user, "log", "--format=%s") == "two\none\nfirst"


@by_turns("victim", ["launcher", "warden"])
def test_after_a_kill_the_commit_arrives_and_no_lock_is_left(user, machine, victim):
    start(user)
    session = Session(user)
    lock = user.write(".git/refs/heads/main.lock")  # holds the warden inside update-ref
    user.sh("touch -d '1 hour ago' .git/refs/heads/main.lock", check=True)
    assert session.run(f"{COMMIT} inside")
    if victim == "launcher":
        session.process.kill()
    else:
        for pid in wait_for(lambda: [pid for pid, words in machine.processes().items()
                                     if words.startswith("sandbox-warden")]):
            user.run("kill", "-KILL", pid)
    lock.unlink(missing_ok=True)
    session.process.communicate(timeout=20)
    wait_for(lambda: not machine.processes())
    assert user.sandbox("true", cwd=user.mkdir("~/elsewhere")).stderr == ""
    assert git(user, "log", "-1", "--format=%s") == "inside"
    assert_sound(user)


def test_a_branch_waits_for_its_index(user):
    start(user)
    lock = user.write(".git/index.lock", "held")
    said = user.sandbox_sh("echo new >file; git commit -qam inside", check=True).stderr
    assert "index.lock is in the way" in said and git(user, "log", "--format=%s") == "first"
    lock.unlink()
    quietly(user, "true")
    assert git(user, "log", "--format=%s") == "inside\nfirst"
    assert git(user, "status", "--porcelain") == ""


def test_when_both_sides_stage_a_path_a_line_says_so(user):
    start(user)
    session = Session(user)
    with paused(session.process.pid):
        assert session.run("echo inside >file; git add file")
        user.sh("echo outside >file; git add file", check=True)
    assert "the host staged that path too: file" in session.end()
    assert git(user, "show", ":file") == "outside"


@by_turns("options, recorded, left", [
    ("", "index.lock", "index.lock"),
    ("--ref-format=reftable", "reftable/*.lock", "reftable/0x01-0x01-0.ref.lock")])
def test_a_lock_that_a_killed_warden_left_is_removed(user, options, recorded, left):
    start(user, "newest" if options else "debian", options)
    session = Session(user)
    folder, = private_folders(user)
    user.write(folder / "locks", f"{user.workspace}/.git/{recorded}\0")
    user.write(f".git/{left}")
    assert session.run("touch new; git add new")
    assert session.end() == "" and "new" in git(user, "ls-files")
    assert_sound(user)


def test_on_a_full_disk_the_commit_waits(user, machine):
    machine.root.sh(f"mount -t tmpfs -o size=2m,uid={user.uid} x {user.workspace}", check=True)
    start(user)
    result = user.sandbox_sh("head -c 300000 /dev/urandom >big; git add big; git commit -qm big; "
                             "cat /dev/zero >filler 2>/dev/null; git commit -q --amend -m full; "
                             "head -c 300000 /dev/urandom | git hash-object -w --stdin >/tmp/id; "
                             "git tag blob $(cat /tmp/id)", check=True)
    assert "No space left" in result.stderr and "kept in" in result.stderr
    user.path("filler").unlink()
    assert quietly(user, "git log -1 --format=%s") == "full\n"
    assert git(user, "log", "-1", "--format=%s") == "full" and git(user, "tag") == "blob"
    assert git(user, "status", "--porcelain") == ""
    assert_sound(user)
