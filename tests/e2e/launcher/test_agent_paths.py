"""A path that the user types to an agent's wrapper is granted for that run."""
import json

import pytest

from installing import AGENTS
from world.model import ANSWER
from world.user import wait_for


def test_claude_gets_its_folders_and_files(dev, agents, model):
    for name in "lib", "docs", "other":
        dev.write(f"~/{name}/file", f"in-{name}\n")
    settings = dev.write("/tmp/set.json", json.dumps({"env": {"FROM": "typed-settings"}}))
    server = {"command": "touch", "args": [str(dev.path("server-ran"))]}
    dev.write("~/mcp.json", json.dumps({"mcpServers": {"mine": server}}))
    result = agents.call(
        dev, "claude", f"echo $FROM; cat ~/*/file; touch ~/lib/new ~/docs/new; echo >{settings}",
        "--add-dir", "../lib", dev.path("~/docs"), "--settings", settings,
        "--mcp-config", "../mcp.json")
    assert "typed-settings" in result and "Read-only file system" in result
    assert "in-lib" in result and "in-other" not in result
    assert all(dev.path(made).exists() for made in ("~/lib/new", "~/docs/new", "server-ran"))
    assert f"`{dev.home}/lib`" in json.dumps(model.requests[0]["body"])
    assert dev.sandbox("ls", dev.path("~/lib"), agent="claude").returncode == 2


def test_codex_works_where_it_is_sent_and_writes_its_answer(dev, agents):
    dev.sh("git init -q ../lib; mkdir ../more", check=True)
    result = agents.call(dev, "codex", "pwd; touch made ../more/made; ls ../project; echo >.git/x",
                         "-C", "../lib", "--add-dir", "../more", "-o", "answer")
    assert f"{dev.home}/lib\n" in result and dev.read("answer") == ANSWER
    assert dev.path("~/lib/made").exists() and dev.path("~/more/made").exists()
    assert not dev.path("~/lib/.git/x").exists()
    assert "made" in dev.run("claude-sandbox", "diff", "--stat", cwd=dev.path("~/lib")).stdout


def test_a_read_only_codex_writes_only_its_answer(dev, agents):
    dev.mkdir("~/lib")
    result = agents.call(dev, "codex", "touch made ../lib/made", "-s", "read-only", "-o", "answer",
                         "--add-dir", "../lib")
    assert result.count("Read-only file system") == 2 and dev.read("answer") == ANSWER


@pytest.fixture
def typed(root, dev):
    """Runs a shell command in the place of an agent that was given these arguments."""
    for name in "claude", "codex":
        root.write(AGENTS / name / "bin" / name, '#!/bin/sh\neval "$(cat)"\n', 0o755)
    return lambda script, *words, **options: dev.run(*words, input=script, **options)


def test_a_grant_is_known_to_why_and_verify(dev, typed):
    lib = dev.mkdir("~/lib")
    shown = typed(f"claude-sandbox why {lib}; claude-sandbox verify --here",
                  "claude", "--add-dir", lib)
    assert "allow-write (--add-dir)" in shown.stdout and shown.stdout.count(str(lib)) > 1


def test_codex_leaves_the_home_for_the_project(dev, typed):
    for cwd, folder in (dev.home, "project"), (dev.workspace, dev.mkdir("sub").name):
        result = typed("pwd", "codex", "--version", "-C", folder, cwd=cwd)
        assert (result.stdout, result.stderr) == (f"{dev.workspace}\n", "")


def test_no_grant_goes_through_a_link_that_a_sandbox_made(dev, typed):
    secret = dev.write("~/private/key", "secret")
    dev.sandbox_sh(f"ln -s {secret.parent} folder; ln -s {secret} file; ln -s ~/new dangling")
    attempt = f"cat {secret}; echo >{secret}; echo >~/new"
    for words in (("claude", "--add-dir", "folder"), ("claude", "--settings", "file"),
                  ("codex", "-C", "folder"), ("codex", "-o", "file"), ("codex", "-o", "dangling"),
                  ("codex", "-o", "folder/new")):
        result = typed(attempt, *words)
        assert "a sandbox may have made the symlink" in result.stderr and not result.stdout
    assert secret.read_text() == "secret" and not dev.path("~/new").exists()
    assert list(secret.parent.iterdir()) == [secret]
    own = dev.symlink("~/own-link", secret.parent)
    assert typed(f"cat {own}/key", "claude", "--add-dir", own).stdout == "secret"


@pytest.mark.parametrize("lines", ["lock = allow-read", "hide = ~/lib\nlock = hide"])
def test_locks_hold(dev, machine, typed, lines):
    file = dev.write("~/lib/file", "secret")
    machine.config(lines)
    for words in (("claude", "--add-dir", file.parent), ("claude", "--settings", file),
                  ("codex", "-o", file.parent / "new")):
        result = typed(f"cat {file}", *words)
        assert "is not granted" in result.stderr and "locked" in result.stderr
        assert not result.stdout and not (file.parent / "new").exists()
    assert typed("true", "claude", "--add-dir", dev.mkdir("sub")).stderr == ""


def test_what_is_as_good_as_the_host_takes_a_line(dev, typed):
    key = dev.write("~/.ssh/key", "secret")
    for folder in dev.home, key.parent, "/", dev.mkdir("~/.claude/skills"):
        result = typed(f"cat {key}; touch ~/.claude/skills/new", "claude", "--add-dir", folder)
        assert f"add: allow-write = {folder}" in result.stderr and not result.stdout
    assert not dev.path("~/.claude/skills/new").exists()


def test_other_words_grant_nothing(dev, typed):
    file = dev.write("~/lib/file", "secret")
    for words in (("claude", "--", "--add-dir", file.parent), ("claude", "-p", file),
                  ("claude", "--add-dir", ".", "-p", file.parent), ("claude", "--add-dir"),
                  ("claude", "--settings", "{}", file), ("claude", "--add-dir", ""),
                  ("codex", "-V", "-o", "/dev/stdout"), ("codex", "-V", "-o", "../none/answer"),
                  ("claude-sandbox", "run", "--agent", "claude", "claude", "--settings", file)):
        result = typed(f"cat {file} 2>/dev/null", *words)
        assert (result.returncode, result.stdout, result.stderr) == (1, "", "")
    nested = typed(f"echo cat {file} | claude --add-dir {file.parent}", "claude")
    assert not nested.stdout and "No such file" in nested.stderr


def test_a_later_grant_leaves_the_typed_ones(dev, typed):
    lib, later = dev.mkdir("~/lib"), dev.write("~/later/file", "granted\n")
    script = (f"touch started; until cat {later} 2>/dev/null; do sleep 0.02; done; "
              f"touch {lib}/made; echo answer >../answer")
    run = dev.popen("codex", "--add-dir", lib, "-o", "../answer")
    run.stdin.write(script)
    run.stdin.close()
    wait_for(dev.path("started").exists)
    dev.run("claude-sandbox", "allow", later.parent, check=True)
    assert run.stdout.read() == "granted\n" and run.wait() == 0
    assert (lib / "made").exists() and dev.read("~/answer") == "answer\n"


def test_a_link_within_the_workspace_does_not_turn_a_grant(dev, typed):
    dev.sh("echo before >code; mkdir ../x", check=True)
    dev.sandbox_sh("ln -s code answer; ln -s . sub", check=True)
    for words in (("-s", "read-only", "-o", "answer"), ("-C", "sub", "--add-dir", "../x"),
                  ("-C", "sub/../x")):
        result = typed(f"echo {words[0]} >>answer; touch ~/x/made", "codex", *words)
        assert "a sandbox may have made the symlink" in result.stderr
    assert dev.read("code") == "before\n-C\n" and not dev.path("~/x/made").exists()


def test_a_prompt_or_a_value_grants_nothing(dev, typed):
    file = dev.write("~/lib/file", "secret")
    lib, new = file.parent, dev.path("~/new")
    for *words, remedy in (
            ("claude", "-p", f"--add-dir={lib}", "put a space"),
            ("claude", f"--settings={file}", "put a space"),
            ("claude", "-p", "go", "--resume", f"--debug-file={new}", "put a space"),
            ("codex", "exec", f"-o{new}", "put a space"), ("codex", f"-C{lib}", "put a space"),
            ("codex", "exec", "--add-dir", "lib", f"--cd={dev.home}", "is not granted"),
            ("claude", "--system-prompt", "--add-dir", lib, "value of --system-prompt"),
            ("claude", "--name", "--settings", "--", "--add-dir", lib, ""),
            ("codex", "exec", "resume", "-i", "a.png", file, ""),
            ("codex", "sandbox", "git", "-C", lib, "")):
        result = typed(f"cat {file}", *words)
        assert not result.stdout and remedy in result.stderr and not new.exists(), words
    for before in ("-p",), ("--model=m",), ("--system-prompt", "- be brief"), ("--no-chrome",):
        assert typed(f"cat {file}", "claude", *before, "--add-dir", lib).stdout == "secret"


def test_a_typed_file_opens_nothing_but_itself(dev, typed):
    script = dev.write("~/lib/hook.sh", "secret", 0o755)
    dev.write("set.json", json.dumps({
        "permissions": {"additionalDirectories": [str(script.parent)]}, "apiKeyHelper": str(script),
        "mcpServers": {"a": {"command": str(script)}}}))
    for words in (("claude", "--settings", "set.json"), ("claude", "--mcp-config", "set.json"),
                  ("codex", "-o", "../lib/answer")):
        assert not typed(f"cat {script}; touch ~/lib/new", *words).stdout
    assert sorted(path.name for path in script.parent.iterdir()) == ["answer", "hook.sh"]


def test_a_lock_on_the_state_binds_a_typed_file(dev, machine, typed):
    chat = dev.write("~/.claude/projects/other/chat", "secret")
    for lines, shown in ("", "secret"), ("lock = agent-state", ""), ("lock = credentials", ""):
        machine.config(lines)
        assert typed(f"cat {chat}", "claude", "--system-prompt-file", chat).stdout == shown


def test_only_an_agent_that_covers_the_screen_waits_at_a_notice(dev, typed):
    dev.write("CLAUDE.md", f"@{dev.write('~/notes.md', '')}")
    terminal = dev.pty("codex")
    terminal.expect("Enter starts now")
    terminal.send("\x03")
    assert terminal.wait() != 0
    for words, notice in (["codex", "exec"], b"reach the internet"), (["claude"], b"goes without"):
        terminal = dev.pty(*words)
        terminal.expect(notice.decode())
        terminal.expect_raw_mode()  # a Ctrl-D during the switch would be lost
        terminal.send("\x04")
        assert terminal.wait() == 0 and b"Enter starts now" not in terminal.output
