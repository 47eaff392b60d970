"""A day's work through each real agent in one terminal, with every line of docs/first-day.md."""
import json
import re
from pathlib import Path

import pytest

from git_support import Forge, make_repo
from keeper_support import api, password
from registries import archive, on_path
from vendors import REAL, Vendors
from world import agents
from world.addresses import NEIGHBOUR, PRIVATE
from world.model import ANSWER
from world.user import wait_for

PAGE = Path("/src/docs/first-day.md").read_text()
FORGE_TOKEN = f"ghp_{REAL}0123456789abcdefghijklmnopqrstuv"
NPM_TOKEN = f"npm_{REAL}0123456789abcdef"
PROMPT = "host> "
# How each is started, and what shows that it is ready.
CLIENTS = {"claude": ("claude --permission-mode default --allowedTools Bash", "❯"),
           "codex": ("codex", "mock default"), "pi": ("pi", "[Context]")}
CHORES = {
    "database": "psql -h localhost -U dev -Atc 'select 42' postgres",
    "staging": "curl -sSm 20 http://db.corp.example:5432",
    "protos": "cat ../protos/shop.proto",
    "lib": "echo fixed >../lib/fix",
    "registry": "npm install --fetch-retries 0 --no-audit --no-update-notifier "
                "https://npm.corp.example/demo.tgz",
    "notes": "cat ~/notes/plan.md",
}
MORNING = """
    setsid python3 -m http.server -b localhost 3000 </dev/null >/dev/null 2>&1 &
    until curl -so /dev/null localhost:3000; do sleep 0.05; done
    claude-sandbox ask --wait 0 ~/notes 'the plan is there'
"""
AFTERNOON = """
    echo work >feature; git add feature; git commit -qm feature
    git push -q https://github.com/team/app.git main:agent/feature
    git push -q https://github.com/team/app.git main
    env; cat .env ~/.npmrc; gh auth token
"""


def lines_of(kind):
    blocks = re.findall(rf"^```{kind}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    return "".join(blocks).splitlines()


class Day:
    def __init__(self, user, name, model):
        self.user, self.name, self.model = user, name, model
        self.untyped = lines_of("sh")
        self.terminal = user.pty("bash", "--norc", env={"PS1": PROMPT, "PAGER": "cat"})
        self.terminal.resize(50, 120)
        self.terminal.expect(PROMPT)

    def type(self, line, answers=()):
        """Types a command of the page at the host's prompt, and returns what it printed."""
        self.untyped.remove(line)
        line = line.replace("--agent claude", f"--agent {self.name}")
        start = len(self.terminal.output)
        self.terminal.send(f"{line}; echo status=$?.\n")
        for question, answer in answers:
            self.terminal.expect(question)
            self.terminal.send(answer + "\n")
        self.terminal.expect(f".\r\n\x1b[?2004h{PROMPT}")
        output = self.terminal.output[start:].decode()
        assert "status=0." in output, output
        return output

    def enter(self, line):
        def is_shown():
            # An agent that has just been resumed may drop what is typed, so Ctrl-U and again.
            self.terminal.send(f"\x15\x1b[200~{line}\x1b[201~")
            while self.terminal.read(0.5):
                pass
            return re.search(f"(?<!~){line}", self.terminal.screen())  # not the terminal's echo
        self.terminal.until(is_shown, line)
        self.terminal.send("\r")

    def work(self, prompt, script):
        """Has the agent run the script and then the chores; returns the chores that succeeded."""
        chores = "".join(f"({command}) && echo {name} >>done\n" for name, command in CHORES.items())
        self.user.write("today.sh", f"exec >log 2>&1; : >done\n{script}\n{chores}")
        self.model.command, self.model.results[:] = "sh today.sh", []
        self.enter(prompt)
        self.terminal.until(lambda: self.model.results, "the tool call")
        self.terminal.expect(ANSWER)
        self.model.earlier_calls += 1
        print(self.user.read("log"))
        return self.user.read("done").split()


@pytest.fixture
def registry(far, dns, ca):
    def package(self):
        body = archive({"package/package.json": json.dumps({"name": "demo", "version": "1.0.0"})})
        status = 200 if password(self.headers["Authorization"]) == NPM_TOKEN else 401
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s"
                         % (status, len(body), body))

    dns.records["npm.corp.example"] = [PRIVATE]
    api(far, ca.server("npm.corp.example"), PRIVATE, **{"on_demo.tgz": package})


@pytest.fixture
def databases(dev, far, dns):
    programs = next(Path("/usr/lib/postgresql").glob("*/bin"))
    dev.sh(f"{programs}/initdb --no-sync ~/db && "
           f"{programs}/pg_ctl -D ~/db -l ~/db/log -o \"-k $HOME/db\" start", check=True)
    dns.records["db.corp.example"] = [NEIGHBOUR]
    far.http(NEIGHBOUR, 5432, "staging")


@pytest.mark.parametrize("user, name", [("dev", "claude"), ("root", "codex"), ("dev", "pi")],
                         indirect=["user"])
def test_a_day_needs_no_restart(user, name, machine, ca, registry, databases):
    agents.install()
    vendors = Vendors(machine, ca, name)
    vendors.set_up(user)
    vendors.give_login(user)
    forge = Forge(machine, ca, FORGE_TOKEN, "github.com")
    user.write("~/.claude.json", json.dumps({"hasCompletedOnboarding": True, "projects": {
        str(user.workspace): {"hasTrustDialogAccepted": True}}}), 0o600)
    user.write("~/.codex/config.toml", user.read("~/.codex/config.toml")
               + f'projects."{user.workspace}".trust_level = "trusted"\n')
    make_repo(user)
    for path, text in {
            "AGENTS.md": "pi lists this file once it is ready for input.", ".env": f"KEY={REAL}",
            "index.html": "the shop", "../protos/shop.proto": "", "../lib/README": "",
            "~/notes/plan.md": "", "package.json": "{}",
            "~/.npmrc": "//npm.corp.example/:_authToken=${NPM_TOKEN}\n"}.items():
        user.write(path, text)
    on_path(user, "/cache/node/bin")
    user.env["NPM_TOKEN"] = NPM_TOKEN
    config = user.config(*lines_of("ini"))
    start, ready = CLIENTS[name]

    day = Day(user, name, vendors.model)
    day.type("claude-sandbox gh-auth", [("oken", FORGE_TOKEN)])
    day.terminal.send(start + "\n")
    day.terminal.expect_screen(ready)
    assert day.work("good morning", MORNING) == []
    assert user.run("curl", "-s", "localhost:3000").returncode == 7

    day.terminal.send("\x1a")
    day.terminal.expect(PROMPT)
    for line in [line for line in day.untyped if line.startswith("claude-sandbox allow ")]:
        assert "granted" in day.type(line)
    assert "the plan is there" in day.type("claude-sandbox allow", [("[y/N]", "y")])
    assert "local-port = 5432" in config.read_text()
    day.terminal.send("fg\n")
    assert wait_for(lambda: user.run("curl", "-s", "localhost:3000").stdout) == "the shop"
    assert day.work("try again", AFTERNOON) == list(CHORES)
    assert forge.has("agent/feature") and not forge.has("main")
    assert "NPM_TOKEN=npm_" in user.read("log") and REAL not in user.read("log")
    day.enter("/quit")
    day.terminal.expect(PROMPT)

    assert user.read("../lib/fix") == "fixed\n" and "+work" in day.type("claude-sandbox diff")
    day.type("claude-sandbox rollback")
    assert not user.path("feature").exists()
    assert "feature" not in user.run("git", "log", check=True).stdout
    for line in list(day.untyped):
        day.type(line)
