"""Seeded sequences of git commands on both sides, against the same sequence without a sandbox."""
import os
import random
import signal
import time

from by_turns import by_turns
from git_support import STATE, Session, assert_sound, git, make_repo, use_git
from world.user import wait_for

# {n} is the step's number, {f} a file and {b} a branch.
COMMANDS = [
    *["echo {n} >>{f}; git add {f}; git commit -qm {n}"] * 4, "echo {n} >>{f}; git add {f}",
    "echo {n} >{f}", "git rm -qf {f}", "git commit -qa --amend -m {n}", "git reset -q --hard HEAD~",
    "git reset -q", "git switch -qc {b}", "git switch -q {b}", "git switch -q --detach {b}",
    "git branch -qD {b}", "git branch -M {b}", "git tag -f {b}-tag", "git stash -qu",
    "git stash pop -q", "git stash drop -q", "git merge -q --no-edit {b}", "git rebase -q {b}",
    "git cherry-pick {b}", "git revert --no-edit HEAD", "git pack-refs --all", "git gc -q",
    "git add -A; for o in merge rebase cherry-pick revert; do git $o --continue; done",
    "for o in merge rebase cherry-pick revert; do git $o --abort; done",
]
START = int(time.time())  # recent, or git gc would expire the stashes
# What HEAD was detached from is in the reflog, which each side keeps for itself.
REPORT = f"{STATE}; git --no-optional-locks status -uno | sed 's/detached.*/detached/'"


def steps(seed, count):
    choose = random.Random(seed)
    for number in range(count):
        command = choose.choice(COMMANDS).format(n=number, f=choose.choice("abc"),
                                                 b=choose.choice(["main", "x", "y", "y/z"]))
        date = f"'{START + number} +0000'"
        yield choose, (f"export GIT_AUTHOR_DATE={date} GIT_COMMITTER_DATE={date} GIT_EDITOR=true; "
                       f"{command}")


def kill_some(machine, session, choose):
    """The launcher, a warden, a git of the warden's, or all of them."""
    kind = choose.choice(["claude-sandbox", "sandbox-warden", "git ", ""])
    for pid, words in machine.processes().items():
        if words.startswith(kind) or (pid == session.process.pid and kind == "claude-sandbox"):
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
    session.process.communicate(timeout=60)
    wait_for(lambda: not machine.processes())


def start(user, version, options):
    use_git(user, version)
    make_repo(user, options=options)
    git(user, "config", "gc.autoDetach", "false")


CASES = [(1, "debian", ""), (2, "debian", "--object-format=sha256"), (3, "newest", ""),
         (4, "newest", "--ref-format=reftable")]


@by_turns("seed, version, options", CASES)
def test_taking_turns_is_the_same_as_without_a_sandbox(user, machine, seed, version, options):
    start(user, version, options)
    user.sh("cp -a . ~/control", check=True)
    session = Session(user)
    for choose, step in steps(seed, 40):
        expected = user.sh(f"({step}) >/dev/null; {REPORT}", cwd="~/control").stdout
        session.run(step) if choose.random() < 0.6 else user.sh(step)
        if choose.random() < 0.15:
            time.sleep(choose.uniform(0.02, 0.08))  # so that the kill lands within a carry
            kill_some(machine, session, choose)
            session = Session(user)
        session.await_carry()
        assert [user.sh(REPORT).stdout, session.output(REPORT)] == [expected, expected], step
    session.end()
    assert user.sh(REPORT).stdout == expected
    assert_sound(user)


@by_turns("seed, version, options", CASES[1:3] + CASES[3:])
def test_working_at_once_loses_no_commit(user, machine, seed, version, options):
    start(user, version, options)
    session, commits, tips = Session(user), set(), "git rev-parse --branches HEAD"
    for choose, step in steps(seed + 100, 120):
        if choose.random() < 0.5:
            commits.update(session.output(f"({step}) >/dev/null; {tips}").split())
        elif not any(word in step for word in ("-qD", "drop", "-M")):  # the user's own losses
            commits.update(user.sh(f"({step}) >/dev/null; {tips}").stdout.split())
        if choose.random() < 0.05:
            kill_some(machine, session, choose)
            session = Session(user)
    assert "tries again" not in session.end()
    reachable = git(user, "rev-list", "--all", "--reflog").split()
    assert len(commits) > 10 and not commits - {"HEAD"} - set(reachable)
    assert_sound(user)
