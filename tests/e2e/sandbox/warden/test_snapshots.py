"""Snapshots: `claude-sandbox diff`, `rollback` and `clean`."""
import fcntl
import json
import os
import random
import re
import stat
import time
import zlib

import pytest
from reviewing import host, inside, review, start_inside
from world.user import wait_for

STATE = "~/.local/state/claude-sandbox"
GIT_STATE = ("git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files -s;"
             "git for-each-ref refs/heads refs/tags")


@pytest.fixture(autouse=True)
def every_run_is_recorded(machine):
    machine.config("snapshot = on")


def diff(user, *words, **options):
    return user.run("claude-sandbox", "diff", *words, **{"check": True, **options}).stdout


def rollback(user, *words, status=0, **options):
    result = user.run("claude-sandbox", "rollback", *words, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def take_back(user, said):
    return rollback(user, "--run", re.search(r"rollback --run (\S+)", said)[1])


def changed(user, *words, **options):
    files = json.loads(diff(user, "--json", *words, **options))["files"]
    return {file["path"]: file["change"] for file in files}


def files_of(folder, without=(".git",)):
    """Each path's mode and bytes."""
    found = {}
    for path in folder.iterdir():
        mode = path.lstat().st_mode
        if path.name in without:
            continue
        found[str(path)] = (mode, os.readlink(path) if stat.S_ISLNK(mode) else
                            path.read_bytes() if stat.S_ISREG(mode) else None)
        if stat.S_ISDIR(mode):
            found.update(files_of(path, without))
    return found


def store_of(user):
    return next(user.path(STATE).glob("workspaces/*/snapshots"))


def stored_blobs(user):
    objects = {path: zlib.decompress(path.read_bytes())
               for path in store_of(user).glob("objects/??/*")}
    return {data.partition(b"\0")[2]: path for path, data in objects.items()}


WORK = r"""new_repo .; mkdir -p src/deep empty build; echo a >src/a; echo b >src/deep/b
    printf '.env\nbuild/\n*.log\n' >.gitignore; ln -s src/a link; payload run.sh
    git add .; git commit -qm second; git branch spare; git tag v1
    echo stashed >f; git stash -q
    echo staged >src/a; git add src/a; echo unstaged >src/a; echo mine >untracked
    echo KEY=1 >.env; chmod 600 .env; echo o >build/out; head -c 2000000 /dev/zero >big.log"""


def test_uncommitted_work_comes_back_and_the_rollback_can_be_rolled_back(user):
    host(user, WORK)
    before, git_before = files_of(user.workspace), host(user, GIT_STATE)
    inside(user, """git reset -q --hard; git clean -qfdx -e build -e big.log
        git branch -D spare; git tag -d v1; git switch -c spare/x; chmod 700 run.sh
        rm -r src link; echo x >src; mkdir link; echo y >link/y; git add -A; git commit -m wreck""")
    after, git_after = files_of(user.workspace), host(user, GIT_STATE)

    planned = rollback(user, "--dry-run")
    assert "would restore .env\n" in planned and "would remove branch spare/x\n" in planned
    assert "build (ignored folder)" in planned and "big.log (ignored and over 1 MiB)" in planned
    assert (files_of(user.workspace), host(user, GIT_STATE)) == (after, git_after)

    host(user, "git reflog expire --expire=now --all; git gc -q --prune=now")
    said = rollback(user)
    assert (files_of(user.workspace), host(user, GIT_STATE)) == (before, git_before)
    assert host(user, "git show :src/a; git fsck --no-dangling") == "staged\n"

    assert "wreck" not in host(user, "git log --all --oneline; git gc -q --prune=now")
    take_back(user, said)
    assert (files_of(user.workspace), host(user, GIT_STATE)) == (after, git_after)
    assert {path.lstat().st_uid for path in user.workspace.rglob("*")} == {user.uid}


def test_diff_shows_the_runs_changes_and_not_what_was_uncommitted(user):
    host(user, WORK)
    inside(user, """echo more >>src/a; echo KEY=2 >.env; chmod 640 src/deep/b; rmdir empty
        mv run.sh go.sh; echo >>big.log; git commit -qm 'by the run'; git branch -D spare
        git stash drop""")
    shown = diff(user)
    for part in (" unstaged\n+more\n", "-KEY=1\n+KEY=2\n", "rename to go.sh", "moved branch main",
                 " by the run\n", "removed branch spare", "removed the empty folder empty",
                 "mode of src/deep/b from 0644 to 0640", "changed big.log (not recorded",
                 "dropped a stash"):
        assert part in shown
    assert "untracked" not in shown
    assert re.search(r"src/a +\| 1 \+\n", diff(user, "--stat"))
    assert "KEY" not in diff(user, "a", cwd="src") and "+more" in diff(user, "a", cwd="src")
    assert changed(user, "src") == {"src/a": "changed", "src/deep/b": "changed"}
    repository, = json.loads(diff(user, "--json"))["repositories"]
    assert [commit["subject"] for commit in repository["commits"]] == ["by the run"]
    assert [ref["name"] for ref in repository["refs"]] == ["refs/heads/main", "refs/heads/spare"]
    assert "restored the stash" in rollback(user, status=1)
    assert host(user, "git show stash:f") == "stashed\n"


def test_names_and_contents_are_printed_inert(dev):
    host(dev, "new_repo .")
    inside(dev, r"""x=$(printf '\033]0;t\007\302\233\342\200\256\377'); echo "a$x" >"n$x"
        mkdir "$(printf 'e\nfake line')"; git commit -q --allow-empty -m "m$x"
        git branch "$(printf 'b\302\233')" """)
    for words in (["diff"], ["diff", "--stat"], ["diff", "--json"], ["rollback"]):
        output = dev.run("claude-sandbox", *words, text=False, check=True).stdout
        assert re.fullmatch("[\t\n -~\xff\ufffd]+", output.decode())
        assert b"\nfake" not in output
    assert sorted(os.listdir(dev.workspace)) == [".git", "f"]


def test_a_terminal_gets_the_last_line_colour_and_a_pager(dev):
    terminal = dev.pty("claude-sandbox", "run", "--", "sh", "-c",
                       "mkdir bin; echo 'touch ~/ran' >bin/cat; chmod +x bin/cat")
    terminal.expect("1 file changed; see `claude-sandbox diff`, undo with")
    assert terminal.wait() == 0
    terminal = dev.pty("claude-sandbox", "diff", env={
        "PAGER": "cat >~/paged", "PATH": f"{dev.workspace}/bin:{dev.env['PATH']}"})
    assert terminal.wait() == 0 and not dev.path("~/ran").exists()
    assert "\033[32m+touch ~/ran\033[m\n" in dev.read("~/paged")
    terminal = dev.pty("claude-sandbox", "run", "--", "true")
    assert terminal.wait() == 0 and not terminal.screen()  # a progress line is erased
    assert inside(dev, "touch new") == ""


def test_a_slow_snapshot_shows_progress(dev):
    inside(dev, "true")
    lock = os.open(store_of(dev), os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    terminal = dev.pty("claude-sandbox", "run", "--", "true")
    terminal.expect("listing the workspace")
    os.close(lock)
    assert terminal.wait() == 0


def test_only_agents_are_recorded_by_default(dev, machine, agents):
    machine.config("")
    inside(dev, "touch by-run")
    assert "no run is recorded" in rollback(dev, status=2)
    agents.call(dev, "pi", "touch by-agent")
    assert changed(dev) == {"by-agent": "added"}
    dev.config("snapshot = off")
    agents.call(dev, "pi", "touch unrecorded")
    assert len(rollback(dev, "--list").splitlines()) == 1


def test_while_the_run_is_going(user):
    process = start_inside(user, "echo live >new")
    assert "still going" in diff(user) and "+live" in diff(user)
    assert "still going" in rollback(user, status=2) and user.path("new").exists()
    process.communicate(timeout=20)
    rollback(user)
    assert not user.path("new").exists()


def test_a_run_in_a_subfolder_holds_a_rollback_up_too(dev):
    inside(dev, "mkdir sub")
    process = dev.popen("claude-sandbox", "run", "--", "sh", "-c", "echo; cat", cwd="sub")
    process.stdout.readline()
    assert "still going" in rollback(dev, status=2)
    process.communicate(timeout=20)


def test_what_the_user_changed_after_the_run_is_left_and_named(user):
    host(user, "new_repo .; echo 1 >a; echo 1 >b; echo 1 >c")
    inside(user, "echo 2 | tee a b c; mkdir d; touch d/run; git branch x; git add a")
    host(user, "echo mine | tee b d/mine other; rm c; git commit -qm later; git branch -f x")
    said = rollback(user, status=1)
    assert "left b: it was changed after the run" in said and "left d: it is not empty" in said
    assert "left branch x: it was moved after the run" in said
    assert [user.read(name) for name in ("a", "b", "c", "d/mine", "other")] == \
        ["1\n", "mine\n", "1\n", "mine\n", "mine\n"]
    assert not user.path("d/run").exists()


def test_by_path_and_by_run(dev):
    host(dev, "new_repo .; mkdir -p d/e; echo 1 | tee d/e/a d/e/b; git add .; git commit -qm d")
    inside(dev, "git rm -rq d; echo 2 >f; git commit -qam gone")
    inside(dev, "true")
    assert "changed nothing" in diff(dev) and "Nothing to roll back" in rollback(dev)
    quiet, first = rollback(dev, "--list").splitlines()
    assert quiet.endswith("changed nothing") and first.endswith("changed 3 files")
    rollback(dev, "--run", first[:22], "d/e/a")
    assert host(dev, "git status -s; git log -1 --format=%s") == "A  d/e/a\ngone\n"
    for words, cause in ((["--run", "2"], "more than one"), (["--run", "../x"], "no run"),
                         (["/etc"], "not in the workspace"), (["--list", "f"], "no other")):
        assert cause in rollback(dev, *words, status=2)
    assert "on the host" in dev.sandbox("claude-sandbox", "rollback").stderr


def test_nothing_is_written_through_a_link(user):
    secret = user.write("~/private/key", "secret")
    host(user, "mkdir d e; echo 1 | tee d/key e/key file hard")
    inside(user, f"rm -r d file e/key; ln -s {secret.parent} d; ln -s {secret} file;"
                 "echo 2 >hard")
    assert "secret" not in diff(user)
    host(user, f"rmdir e; ln -s {secret.parent} e; ln hard ~/private/hard")
    assert "left e/key" in rollback(user, status=1)
    assert secret.read_text() == "secret" and user.read("~/private/hard") == "2\n"
    assert user.read("d/key") == user.read("file") == user.read("hard") == "1\n"


def test_bytes_are_kept_whatever_git_would_convert(dev):
    host(dev, r"""new_repo .; git config filter.up.clean 'touch ~/ran; tr a-z A-Z'
        printf 'crlf text eol=crlf\nlower filter=up\n' >.gitattributes
        printf 'a\r\n' >crlf; echo abc >lower; echo 1 >assumed; sleep 0.1
        git add .; git commit -qm x
        git update-index --assume-unchanged assumed; echo local >assumed; rm ~/ran""")
    before = files_of(dev.workspace)
    inside(dev, "rm crlf lower assumed")
    rollback(dev)
    assert files_of(dev.workspace) == before and not dev.path("~/ran").exists()


def test_a_clean_tree_is_borrowed_not_copied(dev):
    host(dev, "new_repo .; mkdir d; for n in $(seq 150); do mkdir d/$n; echo $n >d/$n/f; done;"
              "git add .; git commit -qm x")
    inside(dev, "true")
    assert len(stored_blobs(dev)) == 1
    inside(dev, "rm -r d")
    rollback(dev)
    assert host(dev, "git status -s") == ""


def test_changed_ignore_rules_neither_hide_changes_nor_endanger_ignored_folders(dev):
    host(dev, "echo deps/ >.gitignore; mkdir deps notes; echo 1 | tee deps/a notes/a")
    inside(dev, "echo notes/ >.gitignore; echo 2 >notes/a;"
                "mkdir -p env/lib; echo '*' >env/.gitignore")
    assert changed(dev) == {".gitignore": "changed", "notes/a": "changed", "env": "added"}
    assert "left env: new ignored folders are not recorded" in rollback(dev, status=1)
    assert dev.read("deps/a") == dev.read("notes/a") == "1\n"
    host(dev, "rm env/.gitignore; echo mine >env/lib/a")
    rollback(dev, status=1)
    assert dev.read("env/lib/a") == "mine\n"


def test_closed_and_odd_files_do_not_stop_a_rollback(dev):
    host(dev, "mkdir -p shut/in fixed; echo 1 | tee shut/in/a fixed/a file; chmod 555 fixed")
    before = files_of(dev.workspace)
    inside(dev, """echo 2 | tee shut/in/a file fixed/a; chmod 0 shut/in shut file
        mkdir -p odd/sub; mkfifo odd/.gitignore; truncate -s 50G huge""")
    said = rollback(dev, status=1)
    assert "left huge: it is not recorded (over 100 MiB)" in said
    host(dev, "rm -r huge odd")
    assert files_of(dev.workspace) == before


def test_nested_repositories_and_submodules(user):
    host(user, """new_repo ~/lib; new_repo .; new_repo a/b/c/d/e/nested
        git -c protocol.file.allow=always submodule -q add ~/lib lib; git commit -qm lib
        echo dirty >lib/f""")
    before = files_of(user.workspace)
    state = f"for d in . lib a/b/c/d/e/nested; do (cd $d; {GIT_STATE}; git fsck); done"
    git_before = host(user, state)
    inside(user, "git -C lib commit -qam in; git commit -qam up; rm -rf a; new_repo made")
    shown = diff(user)
    assert "added the git folder made/.git" in shown and " of lib from " in shown
    assert "objects" not in shown
    said = rollback(user)
    assert (files_of(user.workspace), host(user, state)) == (before, git_before)
    take_back(user, said)
    assert host(user, "git -C made log --format=%s; git -C lib log -1 --format=%s") == "first\nin\n"


def test_a_new_repository_that_the_user_went_on_with_stays_whole(dev):
    inside(dev, "new_repo made")
    host(dev, "git -C made commit -q --allow-empty -m mine")
    assert "left made/.git: it was changed after the run" in rollback(dev, status=1)
    assert host(dev, "git -C made fsck; git -C made log --format=%s") == "mine\nfirst\n"


@pytest.mark.parametrize("layout, cwd", [
    ("git init -q; echo 1 >f; git add f", "."),
    ("new_repo . --object-format=sha256; echo 2 >f; git add f", "."),
    ("new_repo .; git switch -q --detach; mkdir sub; echo 1 >sub/f; git add .", "sub"),
    ("new_repo ~/main; git -C ~/main worktree add -q ~/project", "."),
    ("new_repo .; git switch -qc b; echo b >f; git commit -qam b; git switch -q main;"
     "echo m >f; git commit -qam m; ! git merge b", "."),
    ("new_repo ~/main; git clone -q --shared ~/main .", "."),
], ids=["unborn", "sha256", "detached-subfolder", "worktree", "conflict", "alternates"])
def test_each_layout_comes_back(dev, layout, cwd):
    host(dev, layout)
    if "--shared" in layout:
        dev.config("allow-read = ~/main/.git/objects")
    before = files_of(dev.workspace), host(dev, GIT_STATE)
    inside(dev, "echo run >f; git add f; git commit -m run; git switch -c new", cwd=cwd)
    rollback(dev, cwd=cwd)
    assert (files_of(dev.workspace), host(dev, GIT_STATE)) == before


def test_a_merge_and_a_deleted_ignored_folder_are_named(dev):
    host(dev, "new_repo .; echo deps >.gitignore; mkdir deps; git branch b; echo 2 >f;"
              "git commit -qam 2")
    inside(dev, "rmdir deps; git switch b; echo 3 >f; git commit -qam 3; ! git merge main")
    said = rollback(dev, status=1)
    assert "left deps missing: it was never recorded" in said and "`git merge --quit`" in said
    assert host(dev, "git merge --quit; git status -sb") == "## main\n?? .gitignore\n"


def test_a_branch_in_use_in_another_worktree_is_left(dev):
    host(dev, "new_repo .; git worktree add -q ~/other")
    process = start_inside(dev, "true")
    host(dev, "git -C ~/other commit -q --allow-empty -m mine")
    process.communicate(timeout=20)
    assert "left branch other: it is checked out in" in rollback(dev, status=1)


def test_after_the_run_was_killed(user, machine):
    host(user, "new_repo .; echo 1 | tee a b")
    machine.kill(start_inside(user, "rm a; git commit -q --allow-empty -m run; echo 2 >b"))
    assert "which was killed" in rollback(user)
    assert user.read("a") == user.read("b") == "1\n"
    assert host(user, "git log --format=%s") == "first\n"
    inside(user, "true")
    assert host(user, "git log --format=%s") == "first\n"


def test_an_edit_well_after_the_kill_is_the_users(dev, machine):
    host(dev, "echo 1 | tee a b")
    machine.kill(start_inside(dev, "rm a"))
    dev.write("b", "mine")
    os.utime(next(store_of(dev).glob("runs/*.lock")), (0, dev.path("b").stat().st_ctime - 60))
    assert "left b: it was changed after the run" in rollback(dev, status=1)
    assert (dev.read("a"), dev.read("b")) == ("1\n", "mine")


def test_work_well_after_the_kill_is_the_users(dev, machine):
    host(dev, "new_repo .; mkdir ~/notes; echo mine >~/notes/n")
    machine.kill(start_inside(dev, "touch by-run"))
    until = int(time.time())
    os.utime(next(store_of(dev).glob("runs/*.lock")), (0, until - 4))
    wait_for(lambda: time.time() > until + 1.1)
    host(dev, "echo b >b; git add b; git commit -qm b; git branch mine; git tag v1; mv ~/notes .")
    before = host(dev, GIT_STATE)
    assert "refs were changed after the run was killed" in rollback(dev, status=1)
    assert host(dev, GIT_STATE) == before and dev.read("notes/n") == "mine\n"
    assert not dev.path("by-run").exists()


def test_unrecorded_data_that_the_run_moved_is_left(dev):
    host(dev, """printf 'data/\\n*.db\\n' >.gitignore; mkdir data; echo p >data/p; echo q >data/q
        truncate -s 2M my.db; truncate -s 3M other.db; echo a >a; echo c >c; sleep 0.05""")
    inside(dev, "mv data/q q; mv data old; mv my.db my.bak; mv other.db c; mv a b; echo n >new")
    assert "left q: the run may have moved it here" in rollback(dev, status=1)
    assert sorted(os.listdir(dev.workspace)) == [".gitignore", "a", "c", "my.bak", "old", "q"]
    assert dev.read("old/p") == "p\n" and dev.path("c").stat().st_size == 3 << 20


@pytest.mark.parametrize("run, later, line, status", [
    ("git switch -c z; git commit -am x; git switch main", "git switch -q z",
     "left branch z: it was checked out after the run", "## z\n"),
    ("git commit -am x", "git switch -qc z", "left the index: HEAD was moved", "## z\n M f\n"),
    ("git switch -c z", "git commit -qam c", "left HEAD: its branch was moved", "## z\n M f\n"),
], ids=["runs-branch", "own-branch", "own-commit"])
def test_the_branch_that_the_user_went_on_with_stays(dev, run, later, line, status):
    host(dev, "new_repo .")
    inside(dev, f"echo 2 >f; {run}")
    host(dev, later)
    assert line in rollback(dev, status=1)
    assert host(dev, "git status -sb") == status


def test_a_sparse_checkout_stays_sparse(dev):
    host(dev, """new_repo .; mkdir in out; echo 1 | tee in/f out/f out/g; git add .
        git commit -qm x; git switch -qc up; echo 2 >out/f; git rm -q out/g; git commit -qam up
        git switch -q main; git sparse-checkout set in""")
    before = host(dev, GIT_STATE + "; git ls-files -t; git status -s")
    inside(dev, "git merge up")
    rollback(dev)
    assert host(dev, GIT_STATE + "; git ls-files -t; git status -s") == before


def test_a_git_folder_with_an_unrecorded_part_stays_whole(dev):
    host(dev, "new_repo v/1/2/3/4/5/r; truncate -s 101M v/1/2/3/4/5/r/.git/objects/pack/big")
    inside(dev, "mv v w")
    said = rollback(dev, status=1)
    assert said.count("/.git:") == said.count("/.git missing:") == 1 and "not empty" not in said
    assert host(dev, "git -C w/1/2/3/4/5/r log --format=%s") == "first\n"
    assert not dev.path("v/1/2/3/4/5/r/.git").exists()


def test_a_dry_run_says_the_same_of_new_ignored_folders(dev):
    host(dev, "echo __pycache__ >.gitignore")
    inside(dev, "mkdir -p a/__pycache__ b/__pycache__; touch a/m.py")
    assert "there is no nosuch" in rollback(dev, "a", "nosuch", status=2)
    for words in (["--dry-run"], []):
        assert re.findall("left .*", rollback(dev, *words, status=1)) == \
            ["left a/__pycache__, b/__pycache__: new ignored folders are not recorded"]


def test_the_review_passes_over_a_virtual_environment_and_a_renamed_folder(dev):
    host(dev, "mkdir -p p/q/r s/t; echo mine >p/q/r/.envrc; echo other >s/t/.envrc")
    assert inside(dev, "python3 -m venv --without-pip env1; rm -f env1/.gitignore; mv p p2") == ""
    said = inside(dev, "mv s/t/.envrc .; ln -s /etc/passwd env1/bin/x; ln -s /usr/bin/env y")
    assert ".envrc" in said and said.count("leaves the workspace") == 2
    review(dev, "--undo")
    assert dev.read("p2/q/r/.envrc") == "mine\n" and dev.path("env1/bin/python").exists()


def test_clean_asks_about_what_takes_no_space(dev):
    inside(dev, "true")
    kept = dev.path(STATE) / "kept"
    host(dev, f"mkdir -p {kept}; cd {kept}; mkdir -p link shut/d empty/d; ln -s x link/l;"
              "echo work >shut/d/f; chmod 400 shut/d")
    assert "old snapshots" not in dev.run("claude-sandbox", "clean", check=True).stdout
    assert sorted(os.listdir(kept)) == ["link", "shut"]


@pytest.mark.parametrize("damage", [lambda data: b"\0" * len(data), lambda data: data[:-5],
                                    lambda data: zlib.compress(b"blob 4\0evil")])
def test_damaged_content_is_never_written(dev, damage):
    host(dev, "printf good >a; printf fine >b")
    inside(dev, "printf new | tee a b")
    blobs = stored_blobs(dev)
    for path in (blobs[b"good"], blobs[b"new"]):
        path.write_bytes(damage(path.read_bytes()))
    said = rollback(dev, status=1)
    assert "left a: its stored copy is damaged" in said
    assert (dev.read("a"), dev.read("b")) == ("new", "fine")
    take_back(dev, said)
    assert dev.read("b") == "new"


def test_it_can_be_repeated_after_a_full_disk(root):
    root.run("mount", "-t", "tmpfs", "-o", "size=1m", "disk", root.workspace, check=True)
    host(root, "for n in 1 2 3; do head -c 300000 /dev/urandom >f$n; done")
    before = files_of(root.workspace)
    inside(root, "echo run | tee f1 f2 f3")
    host(root, "head -c 600000 /dev/zero >filler")
    assert "No space left" in rollback(root, status=1)
    assert root.read("f3") == "run\n" and len(os.listdir(root.workspace)) == 4
    root.path("filler").unlink()
    rollback(root)
    assert files_of(root.workspace) == before


def test_it_can_be_repeated_after_a_kill(dev, machine):
    host(dev, "mkdir d; seq 1500 | split -l1 -a3 - d/")
    before = files_of(dev.workspace)
    inside(dev, "rm -r d; echo x >d")
    process = dev.popen("claude-sandbox", "rollback")
    wait_for(dev.path("d/aab").exists)
    wardens = [pid for pid, line in machine.processes().items() if "warden" in line]
    dev.sh(f"kill -9 {' '.join(map(str, wardens))}")
    machine.kill(process)
    rollback(dev)
    assert files_of(dev.workspace) == before


def test_random_changes_are_rolled_back_exactly(dev):
    rng = random.Random(13)
    names = ["a", "a.b", "a-", "b c", "*", ":x", "é"]

    def script():
        lines = []
        for _ in range(40):
            path = "/".join(["t"] + rng.choices(names, k=rng.randint(1, 3)))
            lines.append(f"p='{path}'; " + rng.choice([
                'rm -rf "$p"', 'rm -f "$p"; mkdir -p "$p"', 'chmod 750 "$p"', 'ln -sT nowhere "$p"',
                'mv -T "$p" t/moved', *[f'mkdir -p "${{p%/*}}"; echo {rng.random()} >"$p"'] * 3]))
        return "set +e; " + "\n".join(lines) + "\ntrue"
    host(dev, "new_repo .")
    for _ in range(6):
        host(dev, f"({script()}); git add -A; git commit -qm x; {script()}")
        before = files_of(dev.workspace)
        inside(dev, script())
        after = files_of(dev.workspace)
        said = rollback(dev)
        assert files_of(dev.workspace) == before
        take_back(dev, said)
        assert files_of(dev.workspace) == after


def test_past_the_limit_the_launch_goes_on_and_says_so(dev):
    host(dev, "for n in $(seq 22); do truncate -s 99M f$n; done")
    assert "no snapshot" in (said := inside(dev, "true")) and "2 GiB" in said
    assert sum(path.stat().st_size for path in store_of(dev).rglob("*") if path.is_file()) < 10**6


def age_runs(user, days):
    for path in store_of(user).glob("runs/*.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps({**record, "started": record["started"] - days * 86400}))
    os.utime(store_of(user) / "pruned", (0, 0))


def test_snapshots_are_bounded_in_age_and_size(dev):
    for text in ("old", "large", "larger", "latest"):
        dev.write("a", text)
        inside(dev, "rm a")
        if text == "old":
            age_runs(dev, 15)
        elif text == "larger":
            path = max(store_of(dev).glob("runs/*.json"))
            path.write_text(json.dumps({**json.loads(path.read_text()), "added": 3 << 30}))
            age_runs(dev, 0)
        assert (b"old" in stored_blobs(dev)) == (text == "old")
    assert {b"large", b"larger", b"latest"} & set(stored_blobs(dev)) == {b"larger", b"latest"}
    rollback(dev)
    assert dev.read("a") == "latest"


def test_a_later_releases_record_is_refused_and_kept(dev):
    dev.write("a", "precious")
    inside(dev, "rm a")
    record = next(store_of(dev).glob("runs/*.json"))
    record.write_text('{"version": 2}')
    assert "newer claude-sandbox" in rollback(dev, status=2)
    assert dev.run("claude-sandbox", "clean").returncode == 1 and b"precious" in stored_blobs(dev)


def test_clean_frees_a_private_git_folder_unless_it_is_in_use(dev):
    host(dev, "new_repo .")
    process = start_inside(dev, "git commit -q --allow-empty -m run")
    assert "a run uses it" in dev.run("claude-sandbox", "clean", check=True).stdout
    process.communicate(timeout=20)
    inside(dev, "true")
    copy = next(dev.path(STATE).glob("git/*/inside"))
    dev.write(copy / "refs/heads/uncarried", host(dev, "git rev-parse HEAD"))
    assert "not carried" in dev.run("claude-sandbox", "clean", check=True).stdout and copy.exists()
    inside(dev, "true")
    dev.run("claude-sandbox", "clean", check=True)
    assert not copy.exists()
    inside(dev, "test $(git log -1 --format=%s uncarried) = run")


def test_clean_frees_caches_and_asks_before_anything_else(user):
    fill = "seq 99999 | tee ~/.cache/big ~/.local/share/data ~/note >/dev/null;" \
           "head -c 2M /dev/urandom >new"
    for name in ("project", "deleted", "busy"):
        inside(user, fill, cwd=user.mkdir(f"~/{name}"))
    user.sh("rm -r ~/deleted", check=True)
    busy = user.popen("claude-sandbox", "run", "--", "sh", "-c", "echo ready; cat", cwd="~/busy")
    busy.stdout.readline()

    def count(name):
        return len(list(user.path(STATE).rglob(name)))
    shown = user.run("claude-sandbox", "clean", "--dry-run", check=True).stdout
    assert f"{user.home}/deleted (deleted)" in shown and "This would free 1.1 MiB" in shown
    assert count("big") == 3
    shown = user.run("claude-sandbox", "clean", input="y\n" * 9, check=True).stdout
    assert "a run is going" in shown and "only copy" in shown
    assert (count("big"), count("data"), count("note")) == (1, 3, 3)
    assert changed(user) == {"new": "added"}

    terminal = user.pty("claude-sandbox", "clean")
    terminal.send("y\n" * 9)
    assert terminal.wait() == 0
    assert (count("big"), count("data"), count("note")) == (1, 2, 0)
    assert "No run is recorded" in rollback(user, "--list")
    busy.communicate(timeout=20)
