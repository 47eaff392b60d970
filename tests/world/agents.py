"""The real agents: installs them from the cache, and points them at the mock model."""
import json
from pathlib import Path
from typing import Any

from . import kernel, root
from .model import Model
from .user import User

NAMES = ("claude", "codex", "pi")
FOLDER = Path("/usr/libexec/claude-sandbox/agents")
KEY = "sk-ant-made-up-key-0123456789abcdef"
# Each agent without its wrapper, for controls.
UNWRAPPED = {"claude": [f"{FOLDER}/claude/bin/claude"], "codex": [f"{FOLDER}/codex/bin/codex"],
             "pi": [f"{FOLDER}/pi/node/bin/node", f"{FOLDER}/pi/pi/cli.js"]}
ONE_PROMPT = {"claude": ["-p", "go", "--allowedTools", "Bash"],
              "codex": ["exec", "--skip-git-repo-check", "go"],
              "pi": ["-p", "go"]}


def install() -> None:
    """An overlay, so that it costs no copy and yet is as writable as a real install."""
    kernel.overlay([root.CACHE / "agents"], Path("/run/agents"), FOLDER)


def _set_up_claude(user: User, url: str) -> None:
    user.env.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY=KEY)
    user.write("~/.claude.json", json.dumps({
        "hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]},
        "projects": {str(user.workspace): {"hasTrustDialogAccepted": True}}}), 0o600)


def _set_up_codex(user: User, url: str) -> None:
    user.env.update(CODEX_API_KEY=KEY)
    user.write("~/.codex/config.toml", f"""\
model = "mock"
model_provider = "mock"
analytics.enabled = false
projects."{user.workspace}".trust_level = "trusted"

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "CODEX_API_KEY"
wire_api = "responses"
""")


def _set_up_pi(user: User, url: str) -> None:
    user.write("~/.pi/agent/models.json", json.dumps({"providers": {"mock": {
        "baseUrl": url, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": "m"}]}}}))
    user.write("~/.pi/agent/settings.json",
               json.dumps({"defaultProvider": "mock", "defaultModel": "m"}))


class Agents:
    def __init__(self, model: Model) -> None:
        install()
        self.model = model
        self._ready: set[tuple[str, str]] = set()

    def set_up(self, user: User, name: str) -> None:
        """Gives the user the files and variables that make this agent use the model, once."""
        if (user.name, name) not in self._ready:
            self._ready.add((user.name, name))
            {"claude": _set_up_claude, "codex": _set_up_codex, "pi": _set_up_pi}[name](
                user, self.model.url)

    def call(self, user: User, name: str, command: str | None, *flags: str, wrapped: bool = True,
             **options: Any) -> str:
        """Has the agent run a shell command as a tool call, and gives what the model got back."""
        self.set_up(user, name)
        self.model.command = command
        self.model.results.clear()
        self.last = user.run(*([name] if wrapped else UNWRAPPED[name]), *ONE_PROMPT[name], *flags,
                             check=True, **{"timeout": 90, **options})
        assert self.model.results, f"{name} sent no tool result: {self.last}"
        print("tool result:", self.model.results[-1])
        return self.model.results[-1]
