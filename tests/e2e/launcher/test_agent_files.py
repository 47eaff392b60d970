"""What an agent's instructions and settings name outside the workspace."""
import json

import pytest

from tool_support import doctor_lines
from world.agents import ONE_PROMPT

REFUSE = "#!/bin/sh\necho refused by the guard >&2; exit 2\n"


def hook(command, event="PreToolUse"):
    return json.dumps({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})


def request_in(user, agents, model, name, folder):
    agents.set_up(user, name)
    model.command = "true"
    result = user.run(name, *ONE_PROMPT[name], cwd=folder, check=True, timeout=90)
    return json.dumps(model.requests, default=str), result.stderr


def test_claude_gets_the_parents_instructions_and_their_imports(user, agents, model):
    user.write("~/src/CLAUDE.md", "from-the-parent @style.md `@private.md`")
    user.write("~/src/style.md", "from-its-import")
    user.write("~/src/.claude/rules/a.md", "from-its-rules")
    user.write("~/.claude/CLAUDE.md", "See @~/notes/rules.md")
    user.write("~/notes/rules.md", "from-my-notes @more.md")
    user.write("~/notes/more.md", "from-further-notes")
    for name in ("~/src/private.md", "~/src/other/code", "~/notes/diary.md"):
        user.write(name, "SECRET")
    app = user.mkdir("~/src/app")
    sent, said = request_in(user, agents, model, "claude", app)
    for mark in ("from-the-parent", "from-its-rules", "from-my-notes", "from-further-notes"):
        assert mark in sent
    assert "goes without" not in said
    result = user.sandbox_sh("cat ../style.md; grep -rs SE[C]RET ~", agent="claude", cwd=app)
    assert result.stdout == "from-its-import"


def test_pi_gets_the_parents_instructions(dev, agents, model):
    dev.write("~/src/AGENTS.md", "from-the-parent")
    assert "from-the-parent" in request_in(dev, agents, model, "pi", dev.mkdir("~/src/app"))[0]


@pytest.mark.parametrize("importer, target", [
    ("CLAUDE.md", "~/notes/rules.md"), ("~/.claude/CLAUDE.md", "~/notes/token.json")])
def test_an_import_that_may_fetch_a_secret_is_only_named(dev, importer, target):
    dev.write(importer, f"@{target}")
    path = dev.write(target, "SECRET")
    result = dev.sandbox_sh(f"cat {path} 2>&-", agent="claude")
    assert result.stdout == "" and f"add: allow-read = {path}\n" in result.stderr
    assert "goes without" not in dev.sandbox("true", agent="claude").stderr
    dev.config(*doctor_lines(dev, "agent-files", "--agent", "claude")[0]["fix"])
    assert dev.sandbox("cat", path, agent="claude").stdout == "SECRET"


def test_a_planted_link_in_a_parent_shows_nothing(dev):
    secret = dev.write("~/notes/diary.md", "SECRET")
    dev.sandbox_sh(f"mkdir app; ln -s {secret} CLAUDE.md; echo @{secret} >AGENTS.md", check=True)
    result = dev.sandbox_sh(f"cat ../CLAUDE.md {secret} 2>&-", agent="claude", cwd="app")
    assert result.stdout == "" and str(secret) in result.stderr


def test_a_planted_link_shows_no_other_file_of_the_parent(dev):
    dev.write("rules.md", "prose")
    dev.sandbox_sh("mkdir app .claude; ln -s .env CLAUDE.md; ln -s .. .claude/rules;"
                   "ln -s rules.md AGENTS.md", check=True)
    dev.write(".env", "SECRET")
    result = dev.sandbox_sh("cat ../AGENTS.md ../.env 2>&-", agent="claude", cwd="app")
    assert result.stdout == "prose" and "CLAUDE.md" in result.stderr


def test_the_users_blocking_hook_runs(user, agents):
    user.write("~/guards/no.sh", REFUSE, 0o755)
    user.write("~/.claude/settings.json", hook("~/guards/no.sh >>~/guards/log"))
    user.write("~/guards/log")
    assert "refused by the guard" in agents.call(user, "claude", "touch ran")
    assert not user.path("ran").exists() and "goes without" not in agents.last.stderr


def test_a_hook_runs_on_its_own_virtualenv(dev, agents):
    dev.run("python3", "-m", "venv", "--without-pip", dev.path("~/guards/env"), check=True)
    dev.write("~/guards/env/lib/python3.11/site-packages/rules.py")
    dev.write("~/guards/ok.py", "import rules; open('checked', 'w')")
    dev.write("~/.claude/settings.json", hook("$HOME/guards/env/bin/python ~/guards/ok.py"))
    agents.call(dev, "claude", "touch ran")
    assert dev.path("ran").exists() and dev.path("checked").exists()


@pytest.mark.parametrize("file, config", [
    (".claude/settings.json", ""), ("~/.claude/settings.json", "agent-state = shared")])
def test_a_hook_that_a_sandbox_could_have_written_is_named_each_time(user, file, config):
    script = user.write("~/guards/no.sh", REFUSE, 0o755)
    user.write(file, hook(str(script)))
    user.config(config)
    for _ in range(2):
        result = user.sandbox(script, agent="claude")
        assert result.returncode == 127 and "hooks.PreToolUse" in result.stderr
    user.config(config, *doctor_lines(user, "agent-files", "--agent", "claude")[0]["fix"])
    assert user.sandbox(script, agent="claude").returncode == 2


@pytest.mark.parametrize("agent, file, text", [
    ("claude", "~/.claude/settings.json", '{"statusLine": {"command": "sh SCRIPT"}}'),
    ("claude", "/etc/claude-code/managed-settings.json", hook("SCRIPT")),
    ("claude", "~/.claude.json",
     '{"projects": {"WORKSPACE": {"mcpServers": {"a": {"command": "sh", "args": ["SCRIPT"]}}},'
     '"/other": {"mcpServers": {"b": {"command": "SCRIPT.sh"}}}}}'),
    ("codex", "~/.codex/config.toml", 'notify = ["sh", "SCRIPT"]'),
    ("pi", "~/.pi/agent/settings.json", '{"extensions": ["SCRIPT"]}')], ids=range(5))
def test_each_kind_of_script_is_shown_alone(dev, agent, file, text):
    script = dev.write("~/tools/a.sh", REFUSE)
    dev.write("~/tools/a.sh.sh", REFUSE)
    dev.write(file, text.replace("SCRIPT", str(script)).replace("WORKSPACE", str(dev.workspace)))
    assert dev.sandbox_sh("ls ~/tools", agent=agent).stdout == "a.sh\n"
    assert dev.sandbox_sh("ls ~/tools").stdout == ""


def test_hooks_in_the_state_need_no_line(dev):
    dev.write("~/dotfiles/hooks/no.sh", REFUSE, 0o755)
    dev.symlink("~/.claude/hooks", "../dotfiles/hooks")
    dev.write("~/.claude/settings.json", hook("~/.claude/hooks/no.sh"))
    dev.write(".claude/settings.json", hook("~/.claude/hooks/no.sh"))
    result = dev.sandbox_sh("~/.claude/hooks/no.sh", agent="claude")
    assert (result.returncode, result.stderr) == (2, "refused by the guard\n")


def test_a_workspace_cannot_flood_the_terminal(dev):
    dev.write("CLAUDE.md", " ".join(f"@{dev.write(f'~/notes/{n}.md')}" for n in range(150)))
    lines = dev.sandbox("true", agent="claude").stderr.splitlines()
    assert len(lines) == 9 and "doctor lists it" in lines[-1]


def test_a_variable_or_import_does_not_open_the_hosts_state(dev):
    other = dev.write("~/.claude/projects/other/a.jsonl", "SECRET")
    dev.write("CLAUDE.md", f"@{other}")
    result = dev.sandbox("cat", other, agent="claude", env={"PYTHONPATH": other.parent})
    assert result.stdout == "" and "goes without" in result.stderr
    assert "allow-read" not in result.stderr
