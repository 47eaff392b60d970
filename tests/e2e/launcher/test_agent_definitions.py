"""An administrator defines a further agent, and install wraps it."""
import json
from pathlib import Path

import pytest

from installing import AGENTS, Installer, Registry, manifest, tarball
from world.addresses import MODEL
from world.agents import KEY
from world.model import ANSWER
from world.network import HttpHandler

# As in docs/agents.md.
GEMINI = """\
[agent gemini]
package = @google/gemini-cli
state = ~/.gemini
setup = settings.json, trustedFolders.json, GEMINI.md, commands, extensions, skills
login = oauth_creds.json
variables = GEMINI_API_KEY, GEMINI_MODEL
endpoints = GOOGLE_GEMINI_BASE_URL
hosts = generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com
"""
SHELL = "[agent mine]\nprogram = /opt/mine\nstate = ~/.config/mine\n"


def gemini_model(far, command):
    """Asks for one shell command. Gives the growing list of its results."""
    results = []

    class Handler(HttpHandler):
        def do_POST(self):
            assert self.headers["x-goog-api-key"] == KEY
            answers = [part["functionResponse"] for turn in json.loads(self.body())["contents"]
                       for part in turn["parts"] if "functionResponse" in part]
            results.extend(map(json.dumps, answers))
            part = {"text": ANSWER} if answers else {
                "functionCall": {"name": "run_shell_command", "args": {"command": command}}}
            event = {"candidates": [{"content": {"role": "model", "parts": [part]},
                                     "finishReason": "STOP"}]}
            self.reply(f"data: {json.dumps(event)}\n\n", kind="text/event-stream")

    far.http(MODEL, 80, Handler)
    return results


def test_the_real_gemini_cli_is_wrapped(machine, root, dev, far):
    assert GEMINI in Path("/src/docs/agents.md").read_text()
    machine.config(GEMINI)
    root.run("claude-sandbox", "install", "--agent", "gemini=/cache/further/bin/gemini", check=True,
             env={"PATH": f"{root.env['PATH']}:/cache/node/bin"}, timeout=180)
    results = gemini_model(far, "echo $IS_SANDBOX >made; cat ~/.ssh/key ~/.gemini/tmp/other/chat")
    dev.write("~/.ssh/key", "private-key")
    dev.write("~/.gemini/tmp/other/chat", "other-project")
    dev.write("~/.gemini/settings.json", json.dumps({
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "privacy": {"usageStatisticsEnabled": False}}))
    dev.config("[agent gemini]\negress = allowlist")
    result = dev.run("gemini", "--yolo", "-p", "go", check=True, timeout=180, env={
        "GEMINI_API_KEY": KEY, "GEMINI_MODEL": "mock",
        "GOOGLE_GEMINI_BASE_URL": "http://model.example"})
    assert ANSWER in result.stdout and dev.read("made") == "1\n"
    assert results[0].count("No such file") == 2


@pytest.fixture
def mine(machine, root):
    root.write("/opt/mine", '#!/bin/sh\n[ "$1" = --version ] || exec sh -c "$1"\n'
               "mkdir ~/.config && echo 1.0\n", 0o755)
    machine.config(SHELL + "setup = *.toml\nlogin = auth.json\nvariables = MINE_*\n"
                   "hosts = *.mine.example\npass-env = EXTRA", name="mine")
    assert "mine 1.0 is installed" in root.run("claude-sandbox", "install", check=True).stderr


def test_a_defined_agent_has_its_own_state_variables_and_hosts(dev, mine):
    dev.write("~/.config/mine/a.toml", "from-host\n")
    dev.write("~/.config/mine/history", "other-project\n")
    dev.env.update(MINE_KEY="key", EXTRA="extra", ANTHROPIC_API_KEY="not-its-own")
    result = dev.run("mine", "cd ~/.config/mine; cat a.toml history; echo $MINE_KEY $EXTRA "
                     "$ANTHROPIC_API_KEY; echo hook >b.toml; echo kept >notes; "
                     "echo '{\"token\": \"new\"}' >auth.json; grep -c 'sandbox ask' /AGENTS.md")
    assert result.stdout == "from-host\nkey extra\n1\n" and "b.toml" in result.stderr
    assert sorted(path.name for path in dev.path("~/.config/mine").iterdir()) == \
        ["a.toml", "auth.json", "history"]
    assert dev.run("mine", "mine 'cat ~/.config/mine/notes'").stdout == "kept\n"
    dev.run("claude-sandbox", "review", "--accept", check=True)
    assert dev.read("~/.config/mine/b.toml") == "hook\n"

    dev.config("allow-read = ~/.config\negress = allowlist")
    assert dev.sandbox_sh("ls ~/.config/mine; echo $MINE_KEY", agent="claude").stdout == "\n"
    for words, status in (["--agent", "mine"], 0), ([], 1):
        assert dev.run("claude-sandbox", "why", *words, "api.mine.example:443").returncode == status
    dev.config("agent-state = shared")
    assert "c.toml" in dev.run("mine", "echo hook >~/.config/mine/c.toml").stderr
    dev.config("")
    assert "mine" in dev.run("/usr/libexec/claude-sandbox/candidates", "upgrade", "").stdout.split()
    assert "pi or mine" in dev.run("claude-sandbox", "run", "--help").stdout
    dev.run("claude-sandbox", "verify", "--agent", "mine", check=True)
    assert "mine" in dev.run("claude-sandbox", "doctor", "--agent", "mine").stdout


def test_a_wrapper_outlives_its_definition(machine, root, dev, mine):
    for text, cause in ("", "no [agent] section"), ("[agent mine]\nprogram = /x", "add 'state"):
        machine.config(text, name="mine")
        result = dev.run("mine", "true")
        assert result.returncode == 125 and cause in result.stderr
    root.run("claude-sandbox", "uninstall", check=True)
    assert not Path("/usr/local/bin/mine").exists()


@pytest.mark.parametrize("place", ["/usr/local/bin/mine", "/root/.local/bin/mine"])
def test_a_program_on_path_is_upgraded_and_given_back(machine, root, place):
    box = Installer(machine)
    root.write(place, box.program("1.0.1"), 0o755)
    machine.config(SHELL.replace("/opt/mine", place))
    for command in "install", "upgrade":
        assert "mine 1.0.1 is installed" in box.sudo(command).stderr
        assert root.sh("PATH=~/.local/bin:$PATH mine").stdout == "1.0.1 sandboxed\n"
    machine.config("")
    box.sudo("uninstall")
    assert "sandboxed" not in root.run(place, check=True).stdout


def test_a_definition_does_not_shadow_a_system_program(machine, root):
    box = Installer(machine)
    root.write("/opt/mine", box.program("1.0.1"), 0o755)
    machine.config(SHELL.replace("agent mine", "agent git") +
                   "[agent tar]\npackage = tar-ai\nprogram = bin/it\nstate = ~/.tar")
    for words in [], ["--agent", "git=/opt/mine"], ["--fetch", "tar"]:
        result = box.sudo("install", *words, check=False)
        assert "which is another program" in result.stderr
        assert bool(result.returncode) == bool(words)
    assert not any(Path("/usr/local/bin", name).exists() for name in ("git", "tar"))


def test_a_program_that_a_sandbox_could_write_is_not_copied(machine, root):
    box = Installer(machine)
    program = root.write("mine", box.program("1.0.1"), 0o755)
    machine.config(SHELL.replace("/opt/mine", str(program)))
    root.run("claude-sandbox", "install", check=True)
    root.sandbox("true", check=True)
    result = root.run("claude-sandbox", "upgrade")
    assert result.returncode and "a sandbox has been able to write" in result.stderr
    root.run("claude-sandbox", "upgrade", "mine", "--from", program, check=True)


def test_bare_upgrade_upgrades_all(machine, root, far, mine):
    box, registry = Installer(machine), Registry(far)
    root.env["PATH"] += ":/cache/node/bin"
    machine.config("[agent native]\npackage = native-ai\nprogram = bin/it\nstate = ~/.native")
    for release, words in ("1.0.1", "install --fetch claude --fetch native"), ("1.0.2", "upgrade"):
        for files in (*box.packages("claude", release).values(),
                      {"package.json": manifest("native-ai", release),
                       "bin/it": box.program(release)}):
            registry.publish(tarball(files, "package"))
        root.write("/opt/mine", box.program(release), 0o755)
        box.sudo(*words.split())
    for name in "claude", "native", "mine":
        assert machine.dev.run(name).stdout == "1.0.2 sandboxed\n"
    assert not (AGENTS / "codex").exists()
    assert "no npm package" in box.sudo("install", "--fetch", "mine", check=False).stderr


def test_bad_definitions_name_their_cause(machine, dev):
    for text, cause in {
        "[agent mine]\npass-env = A": "there is no agent 'mine'",
        "[agent mine]\nstate = ~/.m": "give either",
        SHELL + "package = mine": "give either",
        SHELL + "state = ~/.second": "only one state",
        SHELL + "hosts": "needs a value",
        SHELL + "setup = ../.ssh": "directly in the state folder",
        SHELL + "login = token": ".json file",
        SHELL + "variables = A=b": "name of a variable",
        SHELL + SHELL.replace("agent mine", "agent yours"): "overlaps mine's",
        SHELL.replace("agent mine", "agent ../x"): "its name must be",
        SHELL.replace("agent mine", "agent xdg-open"): "itself answers to that name",
        SHELL.replace("agent mine", "agent claude-sandbox"): "cannot be told from claude's",
        SHELL.replace(".config/mine", ".claude/mine"): "overlaps claude's",
        SHELL.replace(".config/mine", ".config"): "overlaps claude-sandbox's",
        SHELL.replace(".config/mine", "../root"): "below the home",
        SHELL.replace(".config/mine", ""): "below the home",
        "[agent mine]\npackage = --prefix": "npm package",
        "[agent mine]\npackage = a@1.0": "without a version",
        "package = mine": "only under [agent NAME]",
    }.items():
        machine.config(text)
        result = dev.sandbox("true")
        assert result.returncode == 125 and cause in result.stderr, text
    assert "sandbox.conf" in machine.root.run("claude-sandbox", "doctor").stdout

    machine.config("[agent pi]\npackage = other")
    assert "pi is built in" in dev.sandbox("true", agent="pi", check=True).stderr
    draft = dev.write("draft", SHELL)
    dev.run("claude-sandbox", "policy", "check", draft, check=True)
    for text, cause in (SHELL, "is no agent"), ("[agent pi]\nhosts = a.example", "under /etc"):
        dev.config(text)
        assert cause in dev.sandbox("true").stderr
