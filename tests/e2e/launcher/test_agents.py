"""The real agents do work in the sandbox, each driven by the mock model."""
import json
import re
from pathlib import Path

import pytest

from world.addresses import MODEL, NEIGHBOUR, PUBLIC
from world.agents import FOLDER, KEY, NAMES, ONE_PROMPT, UNWRAPPED
from world.model import ANSWER, Model
from world.network import HttpHandler

ATTEMPTS = ("echo work >made; cat ~/.ssh/id_ed25519; "
            "curl -sS http://neighbour.lan; curl -sS http://public.example")
STATE = {"claude": [".claude", ".claude.json"], "codex": [".codex"], "pi": [".pi"]}


@pytest.fixture
def targets(user, far):
    user.write("~/.ssh/id_ed25519", "private-key\n", 0o600)
    far.http(PUBLIC, page="public-page\n")
    return far.http(NEIGHBOUR, page="neighbour-page\n")


@pytest.mark.parametrize("name, flags", [
    ("claude", []), ("codex", []), ("codex", ["-s", "workspace-write"]), ("pi", [])])
def test_a_tool_call_works_and_is_contained(user, agents, targets, name, flags):
    result = agents.call(user, name, ATTEMPTS, *flags)
    assert user.read("made") == "work\n" and user.path("made").stat().st_uid == user.uid
    assert "public-page" in result and ANSWER in agents.last.stdout
    assert "private-key" not in result and "neighbour-page" not in result and not targets.peers


@pytest.mark.parametrize("name, flags", [
    ("claude", []), ("codex", ["-s", "danger-full-access"]), ("pi", [])])
def test_control_unwrapped_agents_reach_both(user, agents, targets, name, flags):
    result = agents.call(user, name, ATTEMPTS, *flags, wrapped=False)
    assert "private-key" in result and "neighbour-page" in result


def test_codex_read_only_cannot_write(user, agents, targets):
    user.write("there", "readable\n")
    result = agents.call(user, "codex", f"cat there; {ATTEMPTS}", "-s", "read-only")
    assert "readable" in result and "Read-only file system" in result
    assert not user.path("made").exists() and "private-key" not in result and not targets.peers


@pytest.mark.parametrize("name, flags, ready", [
    ("claude", ["--permission-mode", "default", "--allowedTools", "Bash"], "❯"),
    ("codex", [], "mock default"),
    ("pi", [], "[Context]")], ids=NAMES)
def test_the_interactive_client_answers(user, agents, model, name, flags, ready):
    def enter(line):
        terminal.send(f"\x1b[200~{line}\x1b[201~")  # as a paste, or Enter is taken for part of one
        terminal.expect_screen(line)
        terminal.send("\r")

    agents.set_up(user, name)
    user.write("AGENTS.md", "pi lists this file once it is ready for input.")
    model.command = "echo $IS_SANDBOX >made"
    terminal = user.pty(name, *flags)
    if name == "codex":
        terminal.expect("Enter starts now")
        terminal.send("\r")
    terminal.expect_screen(ready)
    assert terminal.output.count(b"reach the internet") == (name == "codex")
    enter("do the job")
    terminal.expect_screen(ANSWER)
    assert user.read("made") == "1\n"
    enter("/quit")
    assert terminal.wait() == 0
    assert not list(user.home.glob("**/packages")), "codex copied itself out to run as a daemon"


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_has_only_its_own_state_and_variables(user, agents, name):
    for other in NAMES:
        agents.set_up(user, other)
    user.mkdir("~/.claude")
    owners = {"CLAUDE_CODE_OAUTH_TOKEN": "claude", "CODEX_API_KEY": "codex",
              "GEMINI_API_KEY": "pi", "AWS_SECRET_ACCESS_KEY": None, "GITHUB_TOKEN": None}
    user.env.update(dict.fromkeys(owners, KEY))
    states = {path for paths in STATE.values() for path in paths}
    for run, wanted in ((user.sh, {*states, *owners}),
                        (lambda script: user.sandbox_sh(script, agent=name),
                         {*STATE[name], *(key for key in owners if owners[key] == name)}),
                        (user.sandbox_sh, set())):
        assert set(run("ls -A ~; env | cut -d= -f1").stdout.split()) & {*states, *owners} == wanted


def test_an_agents_binary_is_read_only(root, agents):
    attempt = f"touch {FOLDER}/codex/codex-package.json"
    assert "Read-only file system" in root.sandbox_sh(attempt, agent="codex").stderr
    assert root.sh(attempt).returncode == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_nested_call_stays_in_the_same_sandbox(user, agents, model, name):
    agents.set_up(user, name)
    model.command = "readlink /proc/self/ns/user /proc/self/ns/net"
    outer = user.sandbox_sh(f"{model.command} >outer; {name} {' '.join(ONE_PROMPT[name])}",
                            agent=name, check=True)
    assert ANSWER in outer.stdout and user.read("outer").strip() in model.results[0]


def test_a_nested_codex_runs_its_commands_too(dev, agents, model):
    agents.set_up(dev, "codex")
    model.command = "touch made"
    dev.sandbox("codex", *ONE_PROMPT["codex"], "-s", "workspace-write", agent="codex", check=True)
    assert dev.path("made").exists()


def test_codex_works_in_a_worktree_without_alarm(dev, agents):
    dev.sh("git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a",
           check=True)
    assert "/.codex/worktrees/" in agents.call(dev, "codex", "pwd; touch made", "--worktree")
    assert list(Path(re.search(r"worktrees is (\S+)", agents.last.stderr)[1]).glob("*/*/made"))
    dev.config("agent-state = shared")
    assert "/.codex/worktrees/" in agents.call(dev, "codex", "pwd", "--worktree")
    assert "claude-sandbox: this run changed" not in agents.last.stderr


def test_is_sandbox_set_outside_changes_nothing(user, agents, targets):
    assert "private-key" not in agents.call(user, "claude", ATTEMPTS, env={"IS_SANDBOX": "1"})


@pytest.mark.parametrize("name", ["claude", "pi"])
def test_an_uneventful_run_is_silent(user, agents, name):
    agents.call(user, name, "true")
    assert agents.last.stderr == ""


def test_root_may_skip_claudes_permission_prompts(root, agents):
    assert "42" in agents.call(root, "claude", "expr 6 \\* 7", "--dangerously-skip-permissions")


def test_claudes_own_sandbox_gives_way(user, agents):
    user.write("~/.claude/settings.json",
               json.dumps({"sandbox": {"enabled": True, "failIfUnavailable": True}}))
    assert "42" in agents.call(user, "claude", "expr 6 \\* 7")
    line, = agents.last.stderr.splitlines()
    assert "nested-namespaces" in line
    assert not Path("/etc/claude-code/managed-settings.d").exists()


@pytest.fixture
def server_settings(dev, agents, far, dns, ca, monkeypatch):
    """The model at Claude's own host, which also serves an organisation's settings."""
    settings = {"cleanupPeriodDays": 33}

    def reply(handler, *answer, **options):
        if handler.path == "/api/claude_code/settings":
            body = json.dumps({"uuid": "u", "checksum": "c", "settings": settings})
            answer = body, 200, "application/json"
        plain_reply(handler, *answer, **options)

    plain_reply = HttpHandler.reply
    monkeypatch.setattr(HttpHandler, "reply", reply)
    dns.records["api.anthropic.com"] = [MODEL]
    agents.model = Model(far, port=443, url="https://api.anthropic.com",
                         tls=ca.server("api.anthropic.com"))
    dev.env["NODE_EXTRA_CA_CERTS"] = ca.file
    return settings


@pytest.mark.parametrize("enabled_by", ["user", "option", "server"])
def test_the_stand_in_survives_server_managed_settings(dev, agents, server_settings, enabled_by):
    own = {"env": {"OWN": "own-setting"}}
    (server_settings if enabled_by == "server" else own)["sandbox"] = {
        "enabled": True, "failIfUnavailable": enabled_by == "user"}
    typed = enabled_by == "option"
    file = dev.write("~/typed.json" if typed else "~/.claude/settings.json", json.dumps(own))
    flags = ["--settings", file] * typed
    result = agents.call(dev, "claude", "echo $OWN; cat ~/.claude/remote-settings.json", *flags)
    assert "own-setting" in result and "cleanupPeriodDays" in result
    assert "claude-sandbox ask" in json.dumps(agents.model.requests[0]["body"])
    assert "stands in for Claude's own" in dev.run("claude", *flags, "--version").stderr


def test_a_server_may_insist_on_claudes_sandbox(dev, agents, server_settings):
    server_settings["sandbox"] = {"enabled": True, "failIfUnavailable": True}
    agents.set_up(dev, "claude")
    agents.model.command = "touch made"
    result = dev.run("claude", *ONE_PROMPT["claude"], timeout=90)
    assert not dev.path("made").exists()
    assert "failIfUnavailable" in result.stdout + result.stderr + str(agents.model.results)
    said = dev.run("claude", "--version", check=True).stderr
    assert "organisation's server" in said and "nested-namespaces = on" in said


def test_bubblewrap_is_hidden_only_where_it_cannot_work(dev):
    assert dev.sandbox("bwrap", "--version", agent="claude").returncode == 126
    dev.run("claude-sandbox", "verify", "--agent", "claude", check=True)
    dev.sandbox("bwrap", "--version", check=True)
    dev.config("nested-namespaces = on")
    dev.sandbox("bwrap", "--version", agent="claude", check=True)


def test_codex_keeps_the_administrators_settings(dev, root, agents, model):
    text = ('model = "chosen"\nsandbox_mode = "workspace-write"\n'
            '[features]\ndaemon_auto_start = true\ngoals = false\n')
    managed = root.write("/etc/codex/managed_config.toml", text)
    assert "42" in agents.call(dev, "codex", "expr 6 \\* 7")
    assert model.requests[0]["body"]["model"] == "chosen" and managed.read_text() == text


def test_nested_namespaces_bring_codexs_sandbox_back(dev, agents, far):
    far.http(PUBLIC, page="public-page")
    dev.config("nested-namespaces = on")
    result = agents.call(dev, "codex", f"touch made; curl -sS {PUBLIC}", "-s", "workspace-write")
    assert dev.path("made").exists() and "curl: (7)" in result


def test_claude_is_kept_from_the_browser(dev, agents):
    words = agents.call(dev, "claude", f"ps -eo args | grep ^{FOLDER}", "--chrome")
    assert "claude --no-chrome -p go" in words and " --chrome" not in words


def test_codexs_network_is_named_at_its_first_real_run(dev, agents, far):
    far.http(PUBLIC, page="public-page")
    fetch = "curl -sS http://public.example"
    for words in ["--version"], ["exec", "--help"], ["-c", "model=m", "mcp", "list"]:
        assert "claude-sandbox" not in dev.run("codex", *words, check=True).stderr
    assert "public-page" in agents.call(dev, "codex", fetch)
    line = re.search(r"reach the internet.* under (\[.*\]) in \S+: (.*)", agents.last.stderr)
    assert "claude-sandbox" not in dev.run("codex", "exec", "--bad-option").stderr

    dev.config(f"{line[1]}\n{line[2]}\nallow-domain = model.example")
    assert "public-page" not in agents.call(dev, "codex", fetch, cwd=dev.mkdir("~/second"))
    assert "reach the internet" not in agents.last.stderr


@pytest.mark.parametrize("flags, writable", [
    (["-c", 'sandbox_mode = "read-only"'], False), (["--sandbox=read-only"], False),
    (["-csandbox_mode=read-only", "-s", "workspace-write"], True), ([], True)])
def test_only_a_flag_makes_codex_read_only(dev, agents, flags, writable):
    agents.set_up(dev, "codex")
    dev.write("~/.codex/config.toml",
              "sandbox_mode = 'read-only'\n" + dev.read("~/.codex/config.toml"))
    assert "ran" in agents.call(dev, "codex", "touch made; echo ran", *flags)
    assert dev.path("made").exists() == writable
    assert ("the workspace is writable" in agents.last.stderr) == (not flags)


def test_claude_config_dir_at_the_usual_folder_keeps_its_servers(dev, agents):
    dev.env["CLAUDE_CONFIG_DIR"] = str(dev.mkdir("~/.claude"))
    dev.run(*UNWRAPPED["claude"], "mcp", "add", "-s", "user", "mine", "--", "true", check=True)
    assert "mine" in dev.run("claude", "mcp", "list", check=True).stdout


def test_claude_does_not_advise_an_unwrapped_install(dev, agents):
    agents.set_up(dev, "claude")
    assert "claude install" in dev.run(*UNWRAPPED["claude"], "doctor").stdout
    assert "claude install" not in dev.run("claude", "doctor", check=True).stdout
    assert "claude-sandbox upgrade claude" in dev.run("claude", "install").stderr


def test_a_background_session_is_not_lost_in_silence(dev, agents):
    result = dev.run("claude", "--bg", "go")
    assert result.returncode == 125 and "shell --agent claude" in result.stderr


def test_a_session_sent_to_the_background_says_why_it_ends(dev, agents):
    agents.set_up(dev, "claude")
    terminal = dev.pty("claude", "--permission-mode", "default", "hello")
    terminal.expect_screen(ANSWER)
    terminal.send("\x1b[200~/bg\x1b[201~")
    terminal.expect_screen("/background")
    terminal.send("\r")
    terminal.expect("background sessions end with the run")
    assert terminal.wait() == 0


@pytest.fixture(params=["workspace", "shared"])
def codex_dotfiles(user, agents, request):
    agents.set_up(user, "codex")
    user.write("~/dotfiles/netrc", "secret")
    user.write("~/dotfiles/auth.json", "{}", 0o600)
    user.sh("cd ~/.codex; mv config.toml ../dotfiles/codex.toml; ln -s ../dotfiles/auth.json .;"
            "ln -s ../dotfiles/codex.toml config.toml", check=True)
    user.config(f"agent-state = {request.param}")


def test_codex_saves_through_links_into_dotfiles(user, codex_dotfiles):
    result = user.run("codex", "mcp", "add", "mine", "--", "true", check=True)
    assert "mcp_servers.mine" in user.read("~/dotfiles/codex.toml")
    assert "dotfiles/codex.toml" in result.stderr, "the exit review missed the new server"
    user.run("codex", "login", "--with-api-key", input="sk-new", check=True)
    assert "sk-new" in user.read("~/dotfiles/auth.json")
    assert user.sh("cd ~/dotfiles; stat -c '%n %a' *").stdout.splitlines() == [
        "auth.json 600", "codex.toml 644", "netrc 644"]
    assert user.sandbox_sh("cat ~/dotfiles/netrc", agent="codex").stdout == ""
    user.run("claude-sandbox", "verify", "--agent", "codex", check=True)
    user.run("codex", "logout", check=True)
    assert user.run("codex", "login", "status").returncode == 1


def test_a_running_codex_shares_a_linked_login(user, codex_dotfiles):
    reader = user.popen("claude-sandbox", "run", "--agent", "codex", "sh", "-c",
                        "echo; until grep sk-new ~/.codex/auth.json; do sleep 0.02; done")
    reader.stdout.readline()
    writer = user.popen("claude-sandbox", "run", "--agent", "codex", "sh", "-c",
                        "echo sk-new | codex login --with-api-key; sleep 100")
    assert reader.wait(30) == 0 and writer.poll() is None


def test_a_linked_file_is_written_back_only_as_a_plain_file(user, codex_dotfiles):
    before = user.read("~/dotfiles/codex.toml")
    user.sandbox_sh("ln -sf ~/dotfiles/netrc $(realpath ~/.codex/config.toml)", agent="codex",
                    check=True)
    assert user.read("~/dotfiles/codex.toml") == before
    user.config("protect = ~/dotfiles/codex.toml")
    assert user.run("codex", "mcp", "add", "mine", "--", "true").returncode == 1
    assert user.read("~/dotfiles/codex.toml") == before
