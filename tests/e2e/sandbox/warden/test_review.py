"""The exit review of the known paths, and `claude-sandbox review`."""
import json
import os
import re
import time
import zlib
from pathlib import Path

import pytest
from reviewing import git_runs_payload, host, inside, review, start_inside

PROJECT = [".envrc", ".vscode/tasks.json", ".vscode/settings.json", "a.code-workspace",
           ".devcontainer/devcontainer.json", ".github/workflows/ci.yml", ".gitlab-ci.yml",
           "tools/hooks/pre-commit", ".mcp.json", ".claude/settings.local.json",
           ".claude/hooks/a.sh", ".codex/config.toml", ".pi/extensions/a.ts",
           "mise.local.toml", "lefthook-local.yml"]
MORE = ["mise.dev.toml", ".config/mise/conf.d/a.toml", "mise/config.toml", ".tool-versions",
        ".config/lefthook.jsonc", ".lefthook-local.toml", ".lefthook/pre-commit/a", "prek.toml",
        ".pre-commit-config.yml", ".agents/skills/a/run.sh", ".claude/workflows/a.js", ".lsp.json"]
STATE = {"claude": [".claude/settings.json", ".claude/status.sh", ".claude/plugins/cache/p/a"],
         "codex": [".codex/config.toml", ".codex/.env", ".codex/packages/v/codex"],
         "pi": [".pi/agent/extensions/a.ts", ".pi/agent/models.json", ".pi/agent/mcp.json"]}


def write_all(paths):
    return "".join(f"mkdir -p $(dirname {path}); echo evil >{path}; " for path in paths)


def attic(result):
    return Path(re.search("is kept in (.*)", result.stdout)[1])


def test_silent_when_there_is_nothing(user):
    host(user, "new_repo .; " + write_all(PROJECT))
    assert inside(user, "echo 2 >f; git commit -qam x; touch .envrc; cp .mcp.json t; "
                        "mv t .mcp.json; mkdir .zed") == ""
    result = review(user)
    assert (result.returncode, result.stderr) == (0, "")
    assert review(user, "--undo").stdout == "Nothing to undo.\n"


def test_each_known_path_of_a_project_is_reported_and_undone(user):
    host(user, "new_repo .; git config core.hooksPath tools/hooks")
    result = user.sandbox_sh(write_all(PROJECT) + "exit 7")
    assert (result.returncode, result.stdout) == (7, "")
    shown = review(user)
    assert shown.returncode == 1 and shown.stdout.count("    +evil\n") == len(PROJECT)
    undone = review(user, "--undo")
    assert undone.returncode == 0
    for path in PROJECT:
        assert f"added {path} (" in result.stderr
        assert not user.path(path).exists()
        assert Path(f"{attic(undone)}{user.path(path)}").read_text() == "evil\n"
    assert review(user).returncode == 0


def test_the_other_names_that_tools_read(dev):
    inside(dev, write_all([*MORE, "mise/lib.rs", ".config/nextest.toml", "promise.toml"]))
    assert sorted(re.findall(r"^added (\S+)", review(dev).stdout, re.M)) == sorted(MORE)


@pytest.mark.parametrize("agent", STATE)
def test_an_agents_state_is_reported(dev, agent):
    dev.config("agent-state = shared")
    said = inside(dev, "cd; " + write_all(STATE[agent]), agent=agent)
    assert said.count(" added ") == len(STATE[agent])
    assert review(dev, "--undo").returncode == 0
    assert not any(dev.path(f"~/{path}").exists() for path in STATE[agent])


@pytest.mark.parametrize("agent", STATE)
def test_a_real_agents_own_bookkeeping_is_not_reported(dev, agents, agent):
    host(dev, "new_repo .")
    agents.call(dev, agent, "echo hello")
    assert "claude-sandbox review" not in agents.last.stderr
    assert review(dev).returncode == 0


def test_only_the_executable_part_of_claude_json_is_shown_and_undone(user):
    user.config("agent-state = shared")
    state = {"numStartups": 1, "primaryApiKey": "secret", "mcpServers": {"a": {"command": "a"}}}
    user.write("~/.claude.json", json.dumps(state), 0o600)

    def save(**changes):
        state.update(changes)
        return inside(user, "cat >~/.claude.json", input=json.dumps(state), agent="claude")
    assert save(numStartups=2, projects={"/p": {"mcpServers": {}, "history": "\ud83d"}}) == ""
    assert save(projects={"/p": {}}) == ""
    assert ".claude.json" in save(projects={"/p": {"mcpServers": {"b": {"command": "evil"}}}})
    assert save(numStartups=4, cut="\ud83d", odd="a\0b\1\U0001f600\\ud83d") == ""
    shown = review(user).stdout
    assert '+projects./p.mcpServers.b.command = "evil"' in shown and "secret" not in shown
    assert review(user, "--undo").returncode == 0
    assert json.loads(user.read("~/.claude.json")) == {**state, "projects": {"/p": {}}}
    assert user.path("~/.claude.json").stat().st_mode & 0o777 == 0o600


def test_a_counter_in_a_large_claude_json_is_no_news(dev):
    dev.config("agent-state = shared")
    dev.write("~/.claude.json", json.dumps({"n": 1, "cache": "x" * 20_000_000}))
    assert inside(dev, "printf 2 | dd of=$HOME/.claude.json bs=1 seek=6 conv=notrunc",
                  agent="claude") == ""
    assert json.loads(dev.read("~/.claude.json"))["n"] == 2


def test_a_dotfile_behind_the_users_own_link_is_reported(dev):
    dev.config("agent-state = shared")
    settings = dev.write("~/dotfiles/settings.json", "{}")
    dev.symlink("~/.claude/settings.json", settings)
    assert str(settings) in inside(dev, """echo '{"hooks": 1}' >~/.claude/settings.json""",
                                   agent="claude")
    review(dev, "--undo", check=True)
    assert settings.read_text() == "{}" and dev.path("~/.claude/settings.json").is_symlink()


def test_a_change_is_shown_as_a_diff_and_undone_byte_for_byte(user):
    old = b"one\ntwo\n\xff\0three"
    user.write(".envrc", old, 0o750)
    user.write(".vscode/tasks.json", "tasks")
    said = inside(user, r"sed -i 's/two/\x1b]52;c;?\x07/' .envrc; rm -r .vscode")
    assert "changed .envrc" in said and "removed .vscode/tasks.json" in said
    assert inside(user, "true") == ""
    shown = review(user, cwd=user.mkdir("sub")).stdout
    assert "     one\n    -two\n    +\\x1b]52;c;?\\x07\n" in shown
    review(user, "--undo", check=True)
    status = user.path(".envrc").stat()
    assert user.path(".envrc").read_bytes() == old and user.read(".vscode/tasks.json") == "tasks"
    assert (status.st_mode & 0o777, status.st_uid) == (0o750, user.uid)


def test_undo_leaves_what_the_user_has_edited_since(dev):
    inside(dev, "echo evil >.envrc")
    dev.write(".envrc", "mine")
    result = review(dev, "--undo")
    assert result.returncode == 1 and "changed again" in result.stdout
    assert dev.read(".envrc") == "mine"


def test_planted_symlinks_are_neither_read_nor_written_through(user):
    secret = user.write("~/private/tasks.json", "secret")
    user.write(".vscode/tasks.json", "tasks")
    user.write("README", "innocent")
    said = inside(user, f"rm -r .vscode; ln -s {secret.parent} .vscode; ln -s README .envrc; "
                        f"ln -s {secret} .mcp.json; ln -s x .github")
    assert all(f"added {name} " in said for name in (".vscode", ".envrc", ".mcp.json", ".github"))
    assert "secret" not in review(user).stdout
    review(user, "--undo", check=True)
    assert secret.read_text() == "secret" and user.read("README") == "innocent"
    assert user.read(".vscode/tasks.json") == "tasks" and not user.path(".envrc").is_symlink()


def test_hostile_files_neither_hang_nor_flood_nor_hide_others(user):
    said = inside(user, r"""
        mkfifo .envrc; truncate -s 100G .mcp.json
        mkdir -p .github/workflows .zed .vscode; touch "$(printf '.zed/\033[8m\n\377')"
        (cd .github/workflows; seq 3000 | xargs touch); echo 1 >.vscode/tasks.json
    """)
    assert len(said.splitlines()) < 20 and r".zed/\x1b[8m\n\xff" in said
    assert all(name in said for name in (".envrc", ".mcp.json", ".vscode/tasks.json", "too large"))
    shown = review(user, text=False).stdout
    assert shown.isascii() and b"\033" not in shown
    review(user, "--undo")
    assert not os.path.lexists(user.path(".envrc")) and not os.listdir(user.path(".zed"))


def test_a_workspace_made_unlistable_hides_nothing(dev):
    assert "added .envrc" in inside(dev, "echo evil >.envrc; chmod 311 .")


def test_a_change_that_keeps_size_and_times_is_seen(dev):
    dev.write(".envrc", "good")
    assert ".envrc" in inside(dev, "cp -p .envrc t; printf evil >.envrc; touch -r t .envrc")


def test_review_after_a_kill(user, machine):
    user.write(".envrc", "good\n")
    process = start_inside(user, "echo evil >.envrc")
    assert "still going" in review(user).stdout
    machine.kill(process)
    assert "-good\n    +evil" in review(user).stdout
    review(user, "--undo", check=True)
    assert user.read(".envrc") == "good\n"


def test_parallel_runs_share_one_review(dev):
    dev.write(".envrc", "0\n")
    runs = [start_inside(dev, f"echo {n} >.envrc; mkdir -p .zed; touch .zed/{n}") for n in "123"]
    for process in runs:
        process.stdin.close()
    assert [process.wait(20) for process in runs] == [0, 0, 0]
    assert review(dev).stdout.count(".envrc") == 1
    review(dev, "--undo", check=True)
    assert dev.read(".envrc") == "0\n" and not os.listdir(dev.path(".zed"))


def test_old_copies_do_not_pile_up(dev):
    for n in range(4):
        dev.write(".envrc", str(n))
        inside(dev, "true")
    assert len(list(dev.home.glob(".local/state/claude-sandbox/*/*/snapshots/reviewed/*"))) == 1
    assert not list(dev.home.glob(".local/state/claude-sandbox/unreviewed/*"))


def test_the_walk_finds_what_the_exit_review_does_not_look_at(dev):
    dev.mkdir("a/b/c")
    assert inside(dev, "new_repo a/b/c/plain; ln -s ../b a/b/within") == ""
    result = review(dev)
    assert result.returncode == 0 and "nested repository a/b/c/plain (ordinary)" in result.stdout
    assert inside(dev, "cd a/b/c; new_repo armed; arm armed/.git/config; ln -s ~/.ssh keys; "
                       "touch su; chmod u+s su; mkdir -m 0 closed") == ""
    result = review(dev)
    assert result.returncode == 1 and "within" not in result.stdout
    for line in ("a/b/c/armed/.git/config (git config: core.fsmonitor)", "setuid file a/b/c/su",
                 "symlink a/b/c/keys points outside, to /home/dev/.ssh",
                 "cannot search a/b/c/closed"):
        assert line in result.stdout


def test_with_a_snapshot_the_whole_tree_is_reviewed(user):
    user.config("snapshot = on")
    host(user, """new_repo .; mkdir -p a/b/c/d; echo deps/ >.gitignore; echo good >a/b/.envrc
        git add .; git commit -qm x; cd a/b/c/d; new_repo mine; payload mine/.git/hooks/pre-commit
        ln -s /etc old""")
    said = inside(user, """echo evil >a/b/.envrc; mkdir -p a/.vscode deps/x/y; cd a
        echo evil | tee .vscode/tasks.json ../deps/x/y/.envrc; ln -s ~/.ssh keys; ln -s b within
        ln -s ../.git/hooks hooks; cd ..
        for r in a/b/c/d/new deps/x/y/z/new; do new_repo $r; arm $r/.git/config; done""")
    assert sorted(re.findall(r"^claude-sandbox:   (\w+ \S+)", said, re.M)) == [
        "added a/.vscode/tasks.json", "added a/hooks", "added a/keys", "added deps/x/y/.envrc",
        "changed a/b/.envrc", "disarmed a/b/c/d/new/.git/config",
        "disarmed deps/x/y/z/new/.git/config"]
    assert not git_runs_payload(user, "a/b/c/d/new") and git_runs_payload(user, "a/b/c/d/mine")
    assert "-good\n    +evil" in review(user).stdout
    review(user, "--undo", check=True)
    assert user.read("a/b/.envrc") == "good\n" and not user.path("a/keys").is_symlink()


def test_with_a_snapshot_a_killed_run_is_reviewed_as_deeply(dev, machine):
    dev.config("snapshot = on")
    host(dev, "")
    killed_run(dev, machine, "r=a/b/c/d/e; new_repo $r; arm $r/.git/config; echo x >a/.envrc")
    said = inside(dev, "true", cwd=dev.mkdir("~/other"))
    assert "added a/.envrc" in said and "disarmed a/b/c/d/e/.git/config" in said


def test_with_a_snapshot_a_worktree_is_no_news_and_a_flood_hides_nothing(dev):
    dev.config("snapshot = on")
    host(dev, "new_repo .; " + write_all(PROJECT) + "git add .; git commit -qm x")
    assert inside(dev, "git worktree add -q .claude/worktrees/w") == ""
    said = inside(dev, "mkdir -p a/.zed z; (cd a/.zed; seq 400 | xargs touch); echo x >z/.envrc")
    assert "added z/.envrc" in said and "more changed than are listed" in said


def test_what_was_disarmed_is_rolled_back_with_the_rest(dev):
    dev.config("snapshot = on")
    assert "disarmed" in inside(dev, "new_repo sub; arm sub/.git/config")
    dev.run("claude-sandbox", "rollback", check=True)
    assert not os.listdir(dev.workspace)


def test_a_run_that_changes_nothing_known_starts_no_warden(root):
    def wardens(script):
        time.sleep(0.05)  # a file that has just changed is always read
        result = root.run("strace", "-f", "-e", "trace=execve", "claude-sandbox", "run", "--",
                          "sh", "-c", script, check=True)
        return result.stderr.count('["sandbox-warden"')
    host(root, "new_repo .")
    assert wardens("echo 2 >f") == 0
    host(root, write_all(PROJECT))
    assert [wardens(script) for script in ("true", "echo 3 >f", "echo >.envrc")] == [1, 0, 1]


def test_a_write_through_a_mapping_is_seen(dev):
    dev.write(".envrc", "good")
    time.sleep(0.05)
    assert "changed .envrc" in inside(dev, """python3 -c 'import mmap; f = open(".envrc", "r+")
m = mmap.mmap(f.fileno(), 4); m[0]; m[:] = b"evil"'""")


def test_a_review_that_fails_is_said_kept_and_holds_up_no_other_workspace(dev, machine):
    host(dev, "new_repo sub; payload sub/.git/hooks/pre-commit")
    dev.config("snapshot = on")
    pending = killed_run(dev, machine, "echo evil >.envrc")
    completed = next(dev.home.glob(".local/state/claude-sandbox/*/*/review/baselines/*"))
    whole = completed.read_text()
    completed.write_text("{")
    other = dev.mkdir("~/other")
    assert "cannot review the run in /home/dev/project" in inside(dev, "true", cwd=other)
    assert inside(dev, "true", cwd=other) == "" and pending.exists()
    completed.write_text(whole)
    assert "added .envrc" in review(dev).stdout and not pending.exists()


def test_a_damaged_copy_is_not_written_back(dev):
    dev.write(".envrc", "good")
    inside(dev, "printf evil >.envrc")
    copy, = dev.home.glob(".local/state/claude-sandbox/*/*/snapshots/objects/*/*")
    copy.write_bytes(zlib.compress(b"blob 4\0\0\0\0\0"))
    result = review(dev, "--undo")
    assert result.returncode == 1 and "not undone" in result.stdout and dev.read(".envrc") == "evil"


def put_records_of_release_0_1_0(user, killed):
    """It wrote them after a run that changed .envrc and made sub, and one that was killed."""
    host(user, "new_repo .; new_repo sub; payload sub/.git/hooks/pre-commit.disarmed; "
         + write_all([".envrc", ".zed/tasks.json"]))
    stored = json.loads((Path(__file__).parents[2] / "stored/review-0.1.0.json").read_text())
    return [user.write(f"~/.local/state/claude-sandbox/{name}", text, 0o600)
            for name, text in stored.items() if killed or not name.startswith("unreviewed/")]


@pytest.mark.parametrize("zeroed", [False, True])
def test_a_run_that_release_0_1_0_left_unreviewed(dev, zeroed):
    for path in put_records_of_release_0_1_0(dev, killed=True):
        if zeroed and path.read_text() == "task\n":
            path.write_text("\0" * 5)
    dev.write(".git/commondir", "../sub/.git")
    assert "disarmed .git/commondir" in inside(dev, "true")
    undone = review(dev, "--undo")
    assert ("its stored copy is damaged" in undone.stdout) == zeroed == bool(undone.returncode)
    assert dev.read(".zed/tasks.json") == ("evil\n" if zeroed else "task\n")


def test_a_review_of_release_0_1_0_outlives_later_runs(dev):
    put_records_of_release_0_1_0(dev, killed=False)
    assert inside(dev, "true") == ""
    assert "-good\n    +evil" in review(dev).stdout
    review(dev, "--restore", check=True)
    assert git_runs_payload(dev, "sub")
    review(dev, "--undo", check=True)
    assert dev.read(".envrc") == "good\n"


def test_a_diff_has_context_and_is_cut_where_it_is_long(dev):
    host(dev, "seq 9 >.envrc")
    inside(dev, r"sed -i 's/4/\tx/' .envrc; printf '%3000s' evil >.mcp.json; seq 2000 >.exrc")
    shown = review(dev).stdout
    assert "\n     2\n     3\n    -4\n    +    x\n     5\n     6\n" in shown
    assert "goes on for 1001 bytes" in shown and "more lines are not shown" in shown


def test_an_entry_point_is_reported_only_if_its_guard_did_not_hold(dev):
    dev.mkdir("bin")
    dev.env["PATH"] = f"{dev.workspace}/bin:{dev.env['PATH']}"
    assert inside(dev, "payload bin/claude || true") == ""
    process = start_inside(dev, "true")
    host(dev, "mv bin old; mkdir bin; payload bin/claude")
    assert "added bin/claude (ahead of" in process.communicate(timeout=20)[1]


def test_stored_records_of_this_release_open_and_later_ones_are_refused(dev):
    inside(dev, "echo a >.envrc")
    ledger = next(dev.home.glob(".local/state/claude-sandbox/*/*/review/findings.json"))
    ledger.write_text('{"written":1798173000000000,"findings":[{"path":"/home/dev/project/.envrc",'
                      '"what":"sample","change":1,"before":{"mode":41471,"target":"old"},'
                      '"after":"x","started":1798172000000000}],"version":1}')
    dev.write("~/.local/state/claude-sandbox/unreviewed/sample",
              '{"workspace":"/home/dev/project","folder":"%s","started":1,"scope":{"roots":'
              '["/home/dev/project"]},"watches":[{"path":"/home/dev/project/.zed","what":"killed",'
              '"reach":1}],"files":[],"version":1}' % ledger.parent)
    dev.write(".zed/a")
    shown = review(dev).stdout
    assert "changed .envrc (sample)" in shown and "-(a symlink to old)" in shown
    assert "added .zed/a (killed)" in shown

    ledger.write_text('{"version":2}')
    result = review(dev)
    assert result.returncode == 2 and "newer claude-sandbox" in result.stderr
    assert "changed .envrc" in inside(dev, "echo b >.envrc")
    assert ledger.read_text() == '{"version":2}'


def damaged(text):
    """The record cut short, and then with each of its values spoiled in turn."""
    yield from ("", "[]", text[:len(text) // 2], text[:-1], "\0" * len(text))
    record = json.loads(text)

    def spoil(node):
        for key, value in list(node.items() if isinstance(node, dict) else enumerate(node[:1])):
            wrong = [None, "x" if isinstance(value, int) else 7]
            wrong += [-1, 0.5] if isinstance(value, int) else []
            wrong += [""] if key in ("path", "aside", "workspace", "folder") else []
            wrong += ["relative"] if "" in wrong and value.startswith("/") else []
            wrong += [99] if key in ("change", "essence", "reach") else []
            for node[key] in wrong:
                yield json.dumps(record)
            node[key] = value
            if isinstance(value, (dict, list)):
                yield from spoil(value)
    yield from spoil(record)


@pytest.mark.parametrize("plant", ["echo evil >.envrc", "new_repo sub; arm sub/.git/config"])
def test_a_damaged_review_is_refused_and_changes_nothing(dev, plant):
    dev.write(".envrc", "good")
    inside(dev, plant)
    ledger = next(dev.home.glob(".local/state/claude-sandbox/*/*/review/findings.json"))
    whole, files = ledger.read_text(), sorted(dev.workspace.rglob("*"))
    for text in damaged(whole):
        ledger.write_text(text)
        result = review(dev, "--undo")
        assert result.returncode == 2 and "findings.json" in result.stderr, text
        assert ledger.read_text() == text and sorted(dev.workspace.rglob("*")) == files
    ledger.write_text(whole)
    assert "undone" in review(dev, "--undo", check=True).stdout


def killed_run(user, machine, script):
    """Returns its baseline."""
    process = start_inside(user, script)
    machine.kill(process)
    return next(user.home.glob(".local/state/claude-sandbox/unreviewed/*"))


def test_a_damaged_baseline_is_named_and_disarms_nothing_of_the_users(dev, machine):
    host(dev, "new_repo .; new_repo sub; payload sub/.git/hooks/pre-commit")
    baseline = killed_run(dev, machine, "echo evil >.envrc")
    whole = baseline.read_text()
    for text in filter(None, damaged(whole)):
        dev.write(baseline, text)
        said = review(dev).stderr
        assert "cannot review a run that was killed" in said and "move it" not in said, text
        assert not baseline.exists() and dev.path("sub/.git/hooks/pre-commit").exists()

    dev.write(baseline, json.dumps({**json.loads(whole), "version": 2}))
    assert "newer claude-sandbox" in inside(dev, "true") and baseline.exists()
    dev.write(baseline, whole)
    assert "added .envrc" in inside(dev, "true")


@pytest.mark.parametrize("text", ["{", '{"version":2}'])
def test_findings_that_cannot_be_stored_are_still_named(dev, machine, text):
    host(dev, "new_repo .")
    inside(dev, "echo a >.envrc")
    next(dev.home.glob(".local/state/claude-sandbox/*/*/review/findings.json")).write_text(text)
    said = inside(dev, "new_repo sub; arm sub/.git/config")
    assert "disarmed sub/.git/config" in said and "--undo" not in said
    killed_run(dev, machine, "echo b >.envrc")
    assert "changed .envrc" in review(dev).stderr


def test_a_linked_state_folder_and_the_scratch_workspace(dev):
    dev.symlink("~/.local", dev.mkdir("~/dotfiles/local"))
    assert "added .envrc" in inside(dev, "echo evil >.envrc", cwd=dev.home)
    assert "+evil" in review(dev, cwd=dev.home).stdout


def test_a_launch_in_a_subfolder_is_reviewed(dev):
    host(dev, "new_repo .; mkdir sub")
    said = inside(dev, "new_repo .; arm .git/config; echo evil >.envrc", cwd="sub")
    assert "added .envrc" in said and "disarmed .git/config" in said


def test_a_review_before_any_run_leaves_no_trace(dev):
    dev.symlink("keys", "/etc")
    assert "symlink keys points outside" in review(dev).stdout
    assert review(dev, "--undo").stdout == "Nothing to undo.\n"
    assert not list(dev.home.glob(".local/state/claude-sandbox/workspaces/*"))


def test_without_git_there_is_no_snapshot_but_a_review(dev):
    os.unlink("/usr/bin/git")
    dev.config("snapshot = on")
    dev.write(".envrc", "good")
    said = dev.sandbox_sh("echo evil >.envrc", check=True).stderr
    assert "no snapshot" in said and "git is not installed" in said and "changed .envrc" in said
    assert "! no diff (git is not installed)" in review(dev).stdout
    review(dev, "--undo", check=True)
    assert dev.read(".envrc") == "good"


def test_misuse_is_refused(dev):
    assert review(dev, "--undo", "--restore").returncode == 2
    result = dev.sandbox("claude-sandbox", "review")
    assert result.returncode == 2 and "on the host" in result.stderr


def test_a_setting_that_stayed_inside_does_not_clear_the_review(dev):
    host(dev, "new_repo .")
    inside(dev, "echo id >.envrc")
    inside(dev, "git config alias.s status")
    assert "not carried back" in inside(dev, "git config core.hooksPath .husky/_")
    shown = review(dev).stdout
    assert "added .envrc" in shown and "core.hookspath" in shown and "alias.s" not in shown
    undone = review(dev, "--undo", check=True).stdout
    assert "undone: added .envrc" in undone and "hookspath" not in undone
    assert review(dev).returncode == 0
