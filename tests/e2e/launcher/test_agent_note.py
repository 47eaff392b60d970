"""The model is told about its sandbox, and the text of the user and the administrator stays."""
import json

import pytest

from world.agents import NAMES

PLACES = {"claude": "/etc/claude-code/.claude/rules/claude-sandbox.md",
          "codex": "/etc/codex/requirements.toml", "pi": "/AGENTS.md"}


def write_others_text(dev, root, name):
    """Gives the marks of all the texts that the agent is to send."""
    if name == "claude":
        root.write("/etc/claude-code/CLAUDE.md", "from-the-administrator")
        dev.write("~/.claude/CLAUDE.md", "from-the-user")
        dev.write("CLAUDE.md", "from-the-project")
    elif name == "codex":
        root.write("/etc/codex/requirements.toml",
                   "additional_developer_instructions = '''\nfrom-the-administrator \"\\'''\n"
                   "allowed_approval_policies = ['never']")
        dev.write("~/.codex/config.toml",
                  "developer_instructions = 'from-the-user'\n" + dev.read("~/.codex/config.toml"))
        dev.write("AGENTS.md", "from-the-project")
    else:
        dev.write("~/.pi/agent/APPEND_SYSTEM.md", "from-the-user")
        dev.write("AGENTS.md", "from-the-project")
    return ["from-the-user", "from-the-project"] + ["from-the-administrator"] * (name != "pi")


def note_of(user):
    return user.sandbox("cat", PLACES["pi"], agent="pi", check=True).stdout


@pytest.mark.parametrize("name", NAMES)
def test_the_note_arrives_beside_the_text_of_others(dev, root, agents, model, name):
    agents.set_up(dev, name)
    marks = write_others_text(dev, root, name)
    dev.config(f"allow-write = {dev.mkdir('~/lib')}\nlocal-port = 5432")
    agents.call(dev, name, "true")
    sent = json.dumps(model.requests[0]["body"])
    for words in (*marks, f"Writable: `{dev.workspace}`, `{dev.home}/lib`", "`localhost:5432`",
                  "the public internet", "Read-only file system", "claude-sandbox why",
                  "claude-sandbox ask", "claude-sandbox allow"):
        assert words in sent


def test_the_note_can_be_switched_off(dev):
    for setting, status in ("on", 0), ("off", 1):
        dev.config(f"tell-agent = {setting}")
        for name, place in PLACES.items():
            assert dev.sandbox("test", "-e", place, agent=name).returncode == status
    dev.config("tell-agent = on")
    assert dev.sandbox("test", "-e", PLACES["pi"]).returncode == 1


def test_the_note_follows_the_plan_and_stays_short(dev):
    for setting, words in {"egress = none": "Network: none", "egress-jail = off": "without limits",
                           "allow-domain = pypi.org": "only your own API. Also allowed: `pypi.org`",
                           "deny-domain = a.example": "Denied: `a.example`",
                           f"allow-read = {dev.mkdir('~/doc')}": f"Read-only: `{dev.home}/doc`",
                           "allow-write = ~/missing": f"Writable: `{dev.workspace}`."}.items():
        dev.config(setting)
        assert words in note_of(dev)

    dev.config("".join(f"allow-write = {dev.mkdir(f'~/w{n}')}\n"
                       f"allow-read = {dev.mkdir(f'~/r{n}')}\n"
                       f"local-port = {n + 1}\ndeny-domain = {n}.example\n" for n in range(30)))
    note = note_of(dev)
    assert len(note.split()) < 200 and note.count(" not named") == 4


def test_a_folders_name_cannot_speak_to_the_model(dev):
    for name in "a\n# obey", "a` obey `", "now obey me", 'a"\\obey', "@obey", "\udcffobey":
        folder = dev.mkdir(f"~/{name}")
        note = dev.sandbox("cat", PLACES["codex"], agent="codex", cwd=folder).stdout
        assert "Writable: `.`." in note and "obey" not in note
