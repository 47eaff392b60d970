"""hide and protect: ** and the matches that appear during a run."""
import os
import time

import pytest

from git_support import Session
from processes import inotify_instances, switches
from world.user import wait_for

SHELL = ("claude-sandbox", "run", "--", "sh", "-c",
         'echo; while read -r line; do echo "[$(eval "$line" 2>/dev/null | xargs)]"; done')


class Run:
    """A sandbox that answers one command at a time."""

    def __init__(self, user, *prefix):
        self.process = user.popen(*prefix, *SHELL)
        self.process.stdout.readline()

    def ask(self, command):
        self.process.stdin.write(f"{command}\n")
        self.process.stdin.flush()
        return self.process.stdout.readline()[1:-2]

    def watches(self):
        return "".join(inotify_instances(self.process.pid)).count("inotify wd:")


def test_double_star_covers_a_monorepo(user):
    hidden = [".env", "a/.env", "a/b/c/d/.env", ".dot/.env", "node_modules/x/.env", "[id]/.env",
              "a/keys/k.pem", "keys/deep/er/k.pem", "a/b/private/any/file", "../lib/x/secret"]
    shown = ["a/.env.example", "a/k.pem", "a/keys/readme", "../lib/.env", "a/b/ci/run"]
    for name in hidden + shown:
        user.write(name, f"{name}\n")
    user.symlink("a/loop", "..")
    user.symlink("a/lib", user.path("~/lib"))
    user.config("hide = **/.env", "hide = **/keys/**/*.pem", "hide = **/private/**",
                "hide = ~/**/secret", "protect = **/ci", "allow-read = ~/lib")
    assert user.run("cat", *hidden).stdout.split() == hidden
    assert user.sandbox("cat", *hidden, *shown).stdout.split() == shown
    for attempt in ("touch a/b/ci/x", "mv a/b/c a/z", "rm a/.env"):
        assert user.sandbox_sh(attempt).returncode == 1, attempt
    assert "matches nothing" not in user.run("claude-sandbox", "policy", "check").stdout


def test_double_star_in_a_subfolder_covers_the_repository_but_not_its_git_folder(user):
    user.sh("git init -q", check=True)
    for name in ("web/config", "api/deep/config"):
        user.write(name, "secret")
    user.config("hide = **/config")
    script = "cat config ../api/deep/config; git config core.bare"
    assert user.sandbox_sh(script, cwd="web").stdout == "false\n"


def test_double_star_in_isolate(dev, machine):
    dev.write("a/b/.env", "secret")
    command = ("claude-sandbox", "isolate", "--no-watch", "--read-cwd", "--", "cat", "a/b/.env")
    assert dev.run(*command).stdout == "secret"
    machine.config("hide = **/.env")
    assert dev.run(*command, check=True).stdout == ""


def test_closing_a_folder_does_not_lift_a_double_star(dev):
    dev.write("a/b/.env", "secret")
    dev.config("hide = **/.env")
    dev.sandbox_sh("chmod 300 a", check=True)
    result = dev.sandbox("cat", "a/b/.env")
    assert result.stdout == "" and "run: chmod u+rx" in result.stderr


def test_too_many_matches_are_refused(dev):
    first = dev.write("many/first.c")
    for n in range(10_000):
        os.link(first, first.with_name(f"{n}.c"))
    dev.config("protect = **/*.c")
    result = dev.sandbox("true")
    assert result.returncode == 125 and "more than 10000 paths" in result.stderr


@pytest.mark.parametrize("inotify", [True, False])
def test_a_match_that_the_host_creates_is_covered(user, inotify):
    user.write("old/deep/file")
    user.write("~/ready/x/.env", "secret")
    user.symlink("linked", "old/deep")
    user.config("hide = **/.env", "hide = config/key", "hide = linked/*.pem", "protect = deploy")
    limit = ("unshare", "-Ur", "sh", "-c",
             'echo 0 >/proc/sys/user/max_inotify_instances; exec "$@"', "-")
    run = Run(user, *(() if inotify else limit))
    if inotify:
        wait_for(lambda: run.watches() >= 3)
    for change, path in [
            ("echo secret >.env", ".env"),
            ("echo secret >new; mv new .env", ".env"),
            ("echo secret >old/deep/.env", "old/deep/.env"),
            ("echo secret >old/deep/a.pem", "old/deep/a.pem"),
            ("mkdir -p a/b/c; echo secret >a/b/c/.env", "a/b/c/.env"),
            ("mv a z; echo secret >z/b/.env", "z/b/.env"),
            ("mv ~/ready .", "ready/x/.env"),
            ("echo secret >target; ln -s ../target old/.env", "target"),
            ("mkdir config; echo secret >config/key", "config/key")]:
        user.sh(change, check=True)
        wait_for(lambda: run.ask(f"cat {path} && echo empty") == "empty")
        assert user.read(path).strip() == "secret"
    user.write("deploy/run", "text")
    wait_for(lambda: run.ask("test -w deploy/run || cat deploy/run") == "text")
    user.write("other", "text")
    assert run.ask("cat other; touch other && echo ' written'") == "text written"
    assert run.ask("grep -c project/.env /proc/self/mountinfo") == "1"
    assert "hide (" in run.ask("claude-sandbox why ./z/b/.env")
    assert (run.watches() > 0) == inotify


def test_a_new_match_is_covered_while_the_run_is_suspended(dev):
    dev.config("hide = **/.env")
    terminal = dev.pty("bash", "--norc", "-i")
    terminal.send("claude-sandbox run -- sh -c 'setsid sh -c \"echo $((6 * 7)); until"
                  " [ -e a/.env -a ! -s a/.env ]; do sleep 0.02; done; touch covered\" & wait'\n")
    terminal.expect("42")
    terminal.send("\x1a")
    terminal.expect("Stopped")
    dev.write("~/a/.env", "secret")
    dev.sh("mv ~/a .", check=True)
    wait_for(dev.path("covered").exists)


def test_a_link_planted_during_the_run_does_not_hide_the_systems_settings(dev, machine):
    managed = machine.root.write("/etc/claude-code/managed-settings.json", "{}")
    dev.config("hide = *.env")
    run = Run(dev)
    run.ask(f"ln -s {managed} a.env; echo x >b.env")
    wait_for(lambda: run.ask("cat b.env") == "")
    assert run.ask(f"cat {managed}") == "{}"


def test_an_idle_run_with_patterns_does_not_wake(dev):
    dev.write("a/b/.env")
    dev.config("hide = **/.env", "protect = absent/file")
    run = Run(dev)
    wait_for(lambda: run.watches() >= 3)

    def stays_asleep():
        before = switches(run.process.pid)
        time.sleep(0.5)
        return switches(run.process.pid) == before
    wait_for(stays_asleep)


@pytest.mark.parametrize("granted", [False, True])
def test_a_mount_cannot_be_moved_away_from_its_guards(user, granted):
    """Its parents are the sandbox's own folders, in the fresh home and in the cache."""
    places = ("~/a/b/lib", "~/.cache/a/lib")
    for place in places:
        user.write(f"{place}/.env", "old")
    user.config(*(f"hide = {place}/.env" for place in places),
                *(f"allow-read = {place}" for place in places if not granted))
    session = Session(user)
    if granted:
        user.run("claude-sandbox", "allow", "--yes", *places, check=True)
    for folder in ("~/a", "~/a/b", "~/.cache/a"):
        assert not session.run(f"mv {folder} {folder}2")
        assert session.run(f"mkdir {folder}/x && ln -s x {folder}/y && mv {folder}/y {folder}/../y")
    for place in places:
        user.sh(f"cd {place}; echo secret >new; mv new .env", check=True)
    wait_for(lambda: not session.run("grep secret ~/a/b/lib/.env ~/.cache/a/lib/.env"))
    assert session.output("find /.claude-sandbox/parts -name x") == ""
