"""What the sandbox plants for the host's git is disarmed by renaming."""
import pytest
from reviewing import TOOLS, git_runs_payload, host, inside, review, start_inside

NESTED = "new_repo a/b; name_in_index a/b; "
FAKE_COMMON = "mkdir -p x/c; cp -r .git/objects .git/refs x/c; arm x/c/config; "
BARE = "cp -r .git/objects .git/refs .git/HEAD {0}; printf '[core]\\nrepositoryformatversion=0\\n" \
       "bare=false\\nworktree=.\\n' >{0}/config; arm {0}/config; "

# In a mount namespace of its own: detaches every mount, so that .git is a plain folder again.
UNGUARD = """
import ctypes, os
libc, here = ctypes.CDLL(None), os.open(".", os.O_PATH)
assert libc.mount(b"x", b"/tmp", b"tmpfs", 0, None) == 0
os.chdir("/tmp")
assert libc.pivot_root(b".", b".") == 0 and libc.umount2(b".", 2) == 0
os.rename(".git", ".old", src_dir_fd=here, dst_dir_fd=here)
"""

# name: (the host's set-up, what the sandbox does, where the user then runs git)
TRAPS = {
    "commondir": ("", FAKE_COMMON + "echo ../x/c >.git/commondir", "."),
    "config.worktree": ("git config extensions.worktreeConfig true", "arm .git/config.worktree",
                        "."),
    "config.worktree, switched on inside": (
        "", "git config extensions.worktreeConfig true; arm .git/config.worktree", "."),
    "config.worktree moves the hooks": (
        "git config extensions.worktreeConfig true; git config core.hooksPath .hooks",
        "mkdir -p x/.hooks; payload x/.hooks/pre-commit; "
        "git config --worktree core.worktree $PWD/x", "x"),
    "a worktree's own core.worktree, with hooks": (
        "git config extensions.worktreeConfig true; git config core.hooksPath .hooks",
        "git worktree add -q t; mkdir t/.hooks; payload t/.hooks/pre-commit; "
        "git -C t config --worktree core.worktree $PWD/t", "t"),
    "nested config": ("", NESTED + "arm a/b/.git/config", "."),
    "nested hook": ("", NESTED + "payload a/b/.git/hooks/pre-commit", "a/b"),
    "index v3": ("", NESTED + "touch n; git add -N n; arm a/b/.git/config", "."),
    "index v4": ("", NESTED + "git update-index --index-version 4; arm a/b/.git/config", "."),
    "split index": ("", NESTED + "git update-index --split-index; arm a/b/.git/config", "."),
    "split index, replaced entry": (
        "mkdir a; touch a/b; git add a; git update-index --split-index",
        "rm a/b; new_repo a/b; git -c splitIndex.maxPercentChange=100 update-index --cacheinfo "
        "160000,$(git -C a/b rev-parse HEAD),a/b; arm a/b/.git/config", "."),
    "sparse index": (
        "git sparse-checkout set --sparse-index kept",
        "new_repo /tmp/b; git update-index --add --cacheinfo "
        "160000,$(git -C /tmp/b rev-parse HEAD),a/x/b; git commit -qm link; "
        "git sparse-checkout reapply; mkdir -p a/x; rm -rf a/x/b; mv /tmp/b a/x; "
        "arm a/x/b/.git/config", "."),
    "nested twice, sha256": (
        "", "new_repo a/b; name_in_index a/b; cd a/b; new_repo c/d; name_in_index c/d; cd c/d; "
        "rm -rf .git; new_repo . --object-format=sha256; new_repo e/f --object-format=sha256; "
        "name_in_index e/f; arm e/f/.git/config", "a/b/c/d"),
    "gitfile": ("", NESTED + "mkdir -p y/z; mv a/b/.git y/z/g; arm y/z/g/config; "
                "echo gitdir: ../../y/z/g >a/b/.git", "."),
    "gitfile through /proc": ("", NESTED + "mv a/b/.git g; cp -r g a/b; arm a/b/g/config; "
                              "echo gitdir: /proc/self/cwd/g >a/b/.git", "."),
    "include": ("", NESTED + "arm a/inc; git -C a/b config include.path ../../inc", "."),
    "missing include": ("git config include.path ../local.inc", "arm local.inc", "."),
    "linked config": ("", NESTED + "arm a/inc; ln -sf ../../inc a/b/.git/config", "."),
    "closed folders": ("", NESTED + "payload a/b/.git/hooks/pre-commit; chmod 111 a/b/.git/hooks; "
                       "chmod 555 a/b/.git; arm a/b/.git/config", "."),
    "names taken": ("", NESTED + "cd a/b/.git; arm config; "
                    "touch config.disarmed $(seq -f config.disarmed-%g 30)", "."),
    "odd name": ("", "n=$(printf 'a/\\033[2J\\377\\nb'); new_repo \"$n\"; name_in_index \"$n\"; "
                 "arm \"$n/.git/config\"", "."),
    "new repository": ("rm -rf .git", "new_repo .; arm .git/config", "."),
    "new subfolder": ("", "new_repo sub; payload sub/.git/hooks/pre-commit", "sub"),
    "bare subfolder": ("", "mkdir docs; " + BARE.format("docs"), "docs"),
    "broken HEAD": ("", BARE.format(".") + "echo broken >.git/HEAD", "."),
    "new worktree": ("", FAKE_COMMON + "git worktree add -q w/t; "
                     "echo $PWD/x/c >.git/worktrees/t/commondir", "w/t"),
    "worktree that was gone": (
        "git worktree add -q w/t; mv w/t w/away",
        FAKE_COMMON + "mv w/away w/t; echo $PWD/x/c >.git/worktrees/t/commondir", "w/t"),
    "index of a new worktree": (
        "", "git worktree add -q w/t; cd w/t; " + NESTED + "arm a/b/.git/config", "w/t"),
    "new worktree, replaced": (
        "", "git worktree add -q w/t; rm w/t/.git; new_repo w/t; arm w/t/.git/config", "w/t"),
    "hooks path of a new worktree": (
        "git config core.hooksPath .hooks",
        "git worktree add -q t; mkdir t/.hooks; payload t/.hooks/pre-commit", "t"),
    "hooks path in a subfolder": (
        "", "new_repo sub; git -C sub config core.hooksPath .hooks; "
        "mkdir sub/.hooks; payload sub/.hooks/pre-commit", "sub"),
    "hooks path, moved by core.worktree": (
        NESTED + "git -C a/b config core.hooksPath .hooks",
        "mkdir a/.hooks; payload a/.hooks/pre-commit; git -C a/b config core.worktree $PWD/a",
        "a/b"),
    "borrowed hooks path": (
        "git config core.hooksPath .hooks",
        "mkdir -p a/b/.hooks; git worktree add -q /tmp/t; cp /tmp/t/.git a/b; name_in_index a/b; "
        "payload a/b/.hooks/pre-commit", "a/b"),
    "index leads outside": (
        "", "new_repo ~/.cache/r; arm ~/.cache/r/.git/config; n=$(printf %0${#CACHE}d 0); "
        "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$n; "
        "sed -i s,$n,$CACHE, .git/index", "."),
    "dangling hook": ("ln -s ../../check .git/hooks/pre-commit", "payload check", "."),
}


# These lie in a git folder of the launch, so the host never has them.
PRIVATE = ["commondir", "config.worktree", "config.worktree, switched on inside",
           "config.worktree moves the hooks", "broken HEAD", "new worktree",
           "worktree that was gone", "hooks path, moved by core.worktree", "borrowed hooks path",
           "index leads outside"]


def assert_stays_inside(user, plant, cwd=".", then="true"):
    host(user, "mkdir /tmp/clean; cp -a ~/* /tmp/clean")
    user.sandbox_sh(TOOLS + plant)
    host(user, then)
    assert not git_runs_payload(user, cwd if user.path(cwd).exists() else ".")
    user.sh("cd; chmod -R u+rwX *; rm -rf *; cp -a /tmp/clean/* .", check=True)
    host(user, f"({plant}); {then}")
    assert git_runs_payload(user, cwd)  # the control


@pytest.mark.parametrize("name", PRIVATE)
def test_trap_stays_inside(dev, name):
    set_up, plant, cwd = TRAPS[name]
    host(dev, f"new_repo .; {set_up}")
    assert_stays_inside(dev, f"CACHE=../.cache/r; {plant}", cwd)


@pytest.mark.parametrize("name", [name for name in TRAPS if name not in PRIVATE])
def test_trap_is_disarmed_and_can_be_restored(dev, name):
    set_up, plant, cwd = TRAPS[name]
    host(dev, f"new_repo .; {set_up}")
    said = inside(dev, plant)
    assert "disarmed" in said and "\033" not in said
    assert not git_runs_payload(dev, cwd)
    assert review(dev, "--restore").returncode == 0
    assert git_runs_payload(dev, cwd)  # the control


# name: (where a first run hides an armed git folder, what else makes the next launch find it)
HIDEOUTS = {
    ".gitmodules": ("d/e/.git", "git config -f .gitmodules submodule.e.path d/e"),
    "module without HEAD": (".git/modules/m", "rm .git/modules/m/HEAD"),
    "module in a module": (".git/modules/m/n", "git init -q --bare .git/modules/m"),
    "worktree without HEAD": (".git/worktrees/m", "rm .git/worktrees/m/HEAD"),
    "index of a module": (
        "d/e/f/.git", "mkdir .git/modules; git init -q --separate-git-dir .git/modules/m d/e; "
        "cd d/e; git config core.worktree $PWD; name_in_index f"),
    "another writable folder": ("~/data/.git", "true"),
    "bare without HEAD": ("~/data/.git", "cd ~/data; rm .git/HEAD; mv .git/* .; rmdir .git"),
    "module of a worktree's repository": (
        "d/e/.git/modules/m", "new_repo d/e; git -C d/e worktree add -q ../../t"),
}


@pytest.mark.parametrize("name", HIDEOUTS)
def test_a_second_run_does_not_inherit_a_trap_as_the_users(dev, name):
    place, lead = HIDEOUTS[name]
    found = "~/data" if name.startswith("bare") else place
    host(dev, "new_repo .")
    dev.config(f"allow-write = {dev.mkdir('~/data')}")
    first = (f"new_repo /tmp/r; arm /tmp/r/.git/config; mkdir -p $(dirname {place}); "
             f"mv /tmp/r/.git {place}; {lead}")
    inside(dev, first)
    second = (f"echo ref: refs/heads/main >{found}/HEAD; mkdir -p x/y; "
              f"echo gitdir: $(realpath {found}) >x/y/.git; name_in_index x/y")
    dev.sandbox_sh(TOOLS + second)
    assert not git_runs_payload(dev)
    # The control: the same two steps on the host.
    dev.sh("cd; rm -rf project data /tmp/r; mkdir project data", check=True)
    host(dev, f"new_repo .; ({first}); {second}")
    assert git_runs_payload(dev)


@pytest.mark.parametrize("closed", ["sub/.git/modules", "sub/.git/modules/m", "sub", "sub/.git"])
def test_a_folder_that_could_hide_a_repository_is_named(dev, closed):
    host(dev, "new_repo .")
    said = inside(dev, f"new_repo sub; git init -q --bare sub/.git/modules/m; chmod 0 {closed}")
    assert f"closed to check {closed} (" in said


@pytest.mark.parametrize("plant", [
    FAKE_COMMON + "mv .git/worktrees/t x; echo $PWD/x/c >x/t/commondir; ln -s ../../x/t "
                  ".git/worktrees",
    FAKE_COMMON + "mv .git/worktrees x; echo $PWD/x/c >x/worktrees/t/commondir; "
                  "ln -s ../x/worktrees .git",
    NESTED + "git rm -qf --cached a/b; arm a/b/.git/config; cd .git/worktrees/t; rm gitdir; "
             "git --git-dir=. update-index --add --cacheinfo 160000,$(git rev-parse HEAD),"
             "00/project/a/b; sed -i s,00/project,../project, index"],
    ids=["linked folder", "linked list", "index"])
def test_a_worktree_that_was_away_during_the_run_is_safe_when_it_is_back(dev, plant):
    host(dev, "new_repo .; git worktree add -q ~/t; mv ~/t ~/away")
    assert_stays_inside(dev, plant, "~/t", then="mv ~/away ~/t")


def test_a_new_hook_that_leads_nowhere_yet_is_disarmed(dev):
    host(dev, "new_repo .")
    inside(dev, "new_repo sub; ln -s ~/later sub/.git/hooks/pre-commit")
    host(dev, "payload ~/later")
    assert not git_runs_payload(dev, "sub")
    review(dev, "--restore", check=True)
    assert git_runs_payload(dev, "sub")  # the control


def test_a_subfolder_cannot_borrow_the_hooks_path(dev):
    host(dev, "new_repo .; git config core.hooksPath .hooks; mkdir src")
    inside(dev, "echo gitdir: ../.git >.git; mkdir .hooks; payload .hooks/pre-commit", cwd="src")
    assert not git_runs_payload(dev, "src")
    review(dev, "--restore", cwd="src", check=True)
    assert git_runs_payload(dev, "src")  # the control


def test_a_project_with_folders_named_like_gits_is_no_repository(dev):
    for _ in range(2):
        assert inside(dev, "mkdir -p config hooks objects; payload hooks/build") == ""


def test_new_worktrees_and_submodules_are_no_news(user):
    host(user, "new_repo .; mkdir .hooks; payload .hooks/post-merge; new_repo ~/up; "
               "git config core.hooksPath .hooks; git add .hooks; git commit -qm hooks; "
               "git config --global protocol.file.allow always; "
               "git submodule -q add ~/up libs/old; git commit -qm old")
    user.config("allow-read = ~/up")
    assert inside(user, """
        for tree in t w/t /tmp/t; do git worktree add -q --detach $tree; done
        git -C w/t submodule -q update --init; git -C t sparse-checkout set .hooks
        git clone -q --recurse-submodules . d/clone; git stash -q; git gc -q; sleep 0.3
    """) == ""
    assert inside(user, "git worktree prune; git -C w/t commit -qm x --allow-empty") == ""


def test_ordinary_git_work_is_left_alone(user):
    host(user, "new_repo .; new_repo ~/project/v/upstream")
    assert inside(user, """
        git clone -q v/upstream clone; git init -q --bare b.git; git worktree add -q wt
        git clone -q v/upstream d/named; name_in_index d/named; git -C clone sparse-checkout set x
        git -c protocol.file.allow=always submodule -q add ./v/upstream lib 2>/dev/null || true
        git commit -qm more; git switch -qc other; sleep 0.3
    """).count("disarmed") == 0
    assert not list(user.workspace.rglob("*.disarmed*"))


def test_the_stock_hooks_and_filter_of_git_lfs_are_left_alone(dev):
    host(dev, "new_repo .")
    assert inside(dev, "new_repo clone; git -C clone lfs install --local") == ""
    assert "git lfs pre-push" in dev.read("clone/.git/hooks/pre-push")
    assert "disarmed" in inside(dev, "cp -r clone other; "
                                     "sed -i 's/This/$(id)/' other/.git/hooks/pre-push")


def test_the_hooks_of_a_nested_repository_stay_as_they_are(user):
    host(user, "new_repo .; " + NESTED + "new_repo side; payload side/.git/hooks/pre-commit; "
         "git -C side config alias.s status; git -C side remote add origin https://a.example/r")
    hook = user.path("side/.git/hooks/pre-commit")
    original = hook.read_text()
    assert inside(user, "git -C side config user.name B; touch side/.git/hooks/pre-commit") == ""

    said = inside(user, "echo id >>side/.git/hooks/pre-commit; arm side/.git/config")
    assert "side/.git/hooks/pre-commit" in said and "core.fsmonitor" in said
    kept = host(user, "git -C side config --local --list")
    assert "alias.s=status" in kept and "remote.origin.url" in kept and "fsmonitor" not in kept
    assert hook.read_text() == original and not list(user.workspace.rglob("*.disarmed*"))


def test_a_compiled_hook_is_known_by_its_bytes(dev):
    host(dev, "new_repo .; new_repo side; cp /bin/true side/.git/hooks/pre-commit")
    assert inside(dev, "touch side/.git/hooks/pre-commit") == ""
    assert "a changed hook" in inside(dev, "echo >>side/.git/hooks/pre-commit")


def test_restore_keeps_the_settings_made_since(user):
    inside(user, "new_repo .; git config alias.one status; git config pull.ff only")
    inside(user, "new_repo sub; git -C sub config alias.two status")
    host(user, "git remote add origin https://a.example/r; git config --unset pull.ff")
    assert review(user, "--restore").returncode == 0
    settings = host(user, "git config --local --list")
    assert "alias.one=status" in settings and "remote.origin.url" in settings
    assert "pull.ff" not in settings and host(user, "git -C sub config alias.two") == "status\n"
    assert not list(user.workspace.rglob("*.disarmed*"))


def test_another_repository_is_never_touched(user):
    host(user, "new_repo .; new_repo ~/other; payload ~/other/.git/hooks/pre-commit")
    said = inside(user, "mkdir s; echo gitdir: ../../other/.git >s/.git; ln -s ../other o; "
                  "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),o")
    assert "disarmed s/.git" in said
    assert user.path("~/other/.git/hooks/pre-commit").exists()


def test_disarmed_at_the_next_launch_after_a_kill(user, machine):
    host(user, "new_repo .")
    process = start_inside(user, "new_repo sub; arm sub/.git/config; echo id >.envrc")
    machine.kill(process)
    assert git_runs_payload(user, "sub")
    said = inside(user, "true", cwd=user.mkdir("~/elsewhere"))
    assert "was killed" in said and "added .envrc" in said
    assert not git_runs_payload(user, "sub")
    assert inside(user, "true") == ""
    assert "+id" in review(user).stdout


def test_a_parallel_run_does_not_inherit_a_trap_as_the_users(dev):
    host(dev, "new_repo .")
    first = start_inside(dev, "new_repo sub; arm sub/.git/config")
    second = start_inside(dev, "true")
    assert review(dev, "--restore").returncode == 2
    assert "disarmed" in first.communicate(timeout=20)[1]
    assert "disarmed" in second.communicate("arm sub/.git/config\n", timeout=20)[1]
    assert not git_runs_payload(dev, "sub")


def test_the_hosts_own_changes_during_a_run_stay(user):
    host(user, "new_repo .")
    process = start_inside(user, "true")
    host(user, "payload .git/hooks/pre-commit; git config alias.s status; arm .git/config")
    assert process.communicate(timeout=20)[1] == ""
    assert git_runs_payload(user) and host(user, "git config alias.s") == "status\n"


def test_with_nested_namespaces_a_replaced_git_folder_is_caught(dev):
    host(dev, "new_repo .")
    dev.config("nested-namespaces = on")
    assert inside(dev, "git commit -qm quiet --allow-empty") == ""
    dev.write("unguard.py", UNGUARD)
    said = inside(dev, "unshare -Urm python3 unguard.py; cp -rL .old .new; "
                       "payload .new/hooks/pre-commit; mv .new .git")
    assert "moved or replaced .git " in said
    assert not git_runs_payload(dev)


def test_hostile_git_files_neither_hang_nor_hide(user):
    host(user, "new_repo .")
    said = inside(user, """
        for r in a b c; do new_repo $r; done
        rm a/.git/config a/.git/index; mkfifo a/.git/config a/.git/index a/.git/commondir
        truncate -s 100G b/.git/config b/.git/index
        head -c 40 .git/index >c/.git/index; mkdir d; ln -s .git d/.git
    """)
    for path in "a/.git/config", "a/.git/commondir", "b/.git/config", "c/.git/index", "d/.git":
        assert f"disarmed {path} " in said
    assert review(user).returncode == 1


@pytest.mark.parametrize("plant, cwd", [("new_repo ~/lib; arm ~/lib/.git/config", "lib"),
                                        ("new_repo ~/a/b/c; arm ~/a/b/c/.git/config", "a/b/c"),
                                        (BARE.format("~"), ".")], ids=["clone", "deep", "bare"])
def test_a_repository_kept_from_the_home_is_disarmed(user, plant, cwd):
    host(user, "new_repo .")
    said = inside(user, f"new_repo ~/plain; {plant}")
    kept = next(user.home.glob(".local/state/claude-sandbox/kept/*"))
    assert said.count("  disarmed ") == 1 and not git_runs_payload(user, kept / cwd)
    aside, = kept.rglob("config.disarmed")
    aside.rename(aside.with_suffix(""))
    assert git_runs_payload(user, kept / cwd)  # the control
