"""The model vendors under their real names: an API that takes only a current credential, and token
endpoints that take each refresh token once."""
import base64
import json
import secrets
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from world.addresses import MODEL
from world.authority import Authority
from world.machine import Machine
from world.model import Model
from world.network import HttpHandler
from world.user import User

HOSTS = ["api.anthropic.com", "platform.claude.com", "claude.ai", "api.openai.com", "chatgpt.com",
         "auth.openai.com"]
LOGINS = {"claude": "~/.claude/.credentials.json", "codex": "~/.codex/auth.json",
          "pi": "~/.pi/agent/auth.json"}
EMAIL = "dev@login.example"
REAL = "ReAl"  # in every value that has to stay outside
SCOPES = ["user:inference", "user:profile"]
KEY = f"sk-ant-api03-{REAL}0123456789abcdefghijklmnopqrstuvwxyz"


def jwt(expires: float) -> str:
    claims = {"email": EMAIL, "exp": int(expires), "https://api.openai.com/auth": {
        "chatgpt_account_id": "account", "chatgpt_plan_type": "plus", "chatgpt_user_id": "user"}}
    return ".".join([*(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                       for part in ({"alg": "RS256"}, claims)), REAL + secrets.token_hex(14)])


class Vendors:
    def __init__(self, machine: Machine, ca: Authority, name: str) -> None:
        self.name = name
        self.renewals = self.refused = 0
        self.grants: list[dict[str, Any]] = []
        self.paths: list[str] = []
        self.before_answer: Callable[[], Any] = lambda: None
        self.in_answer: dict[str, Any] = {}
        self.issue()
        machine.dns.records.update(dict.fromkeys(HOSTS, [MODEL]))
        ca.trust()
        self.authority = ca.file
        self.model = Model(machine.far, MODEL, 443, tls=ca.server(*HOSTS))
        self.model.other = self._answer
        self.model.accepts = lambda headers: (
            headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        ) in (KEY, self.access)

    def issue(self, lasts: int = 36000) -> None:
        self.expires = time.time() + lasts
        self.access = jwt(self.expires) if self.name == "codex" else \
            f"sk-ant-oat01-{REAL}{secrets.token_hex(20)}"
        self.refresh = f"sk-ant-ort01-{REAL}{secrets.token_hex(20)}"
        self.identity = jwt(self.expires)

    def _grant(self, handler: HttpHandler, body: bytes) -> None:
        grant = json.loads(body) if body[:1] == b"{" else dict(parse_qsl(body.decode()))
        self.grants.append(grant)
        if grant["grant_type"] == "refresh_token" and grant["refresh_token"] != self.refresh:
            self.refused += 1
            error = {"error": "invalid_grant", "error_description": grant["refresh_token"][:30]}
            return handler.reply(json.dumps(error), 400, "application/json")
        self.renewals += 1
        self.issue()
        self.before_answer()
        handler.reply(json.dumps({
            "access_token": self.access, "refresh_token": self.refresh, "id_token": self.identity,
            "expires_in": 36000, "scope": " ".join(SCOPES), "novel_token": REAL,
            "account": {"uuid": "account", "email_address": EMAIL},
            "organization": {"uuid": "team"}, **self.in_answer}), kind="application/json")

    def _answer(self, handler: HttpHandler, body: bytes) -> None:
        self.paths.append(handler.path)
        if handler.path.endswith("oauth/token"):
            return self._grant(handler, body)
        if handler.headers["Upgrade"]:
            return handler.reply("", 426)
        answer = {
            "create_api_key": {"raw_key": KEY},
            "profile": {"account": {"uuid": "account", "email": EMAIL},
                        "organization": {"uuid": "team"}},
            "check": {"accounts": [{"id": "account", "plan_type": "plus", "structure": "personal",
                                    "workspace_backend_origin": "https://chatgpt.com",
                                    "account_routing_override": "NO_CONSTRAINT"}]},
            "usercode": {"device_auth_id": "device", "user_code": "ABCD-1234", "interval": "1"},
            "token": {"authorization_code": "code", "code_challenge": "a", "code_verifier": "b"},
        }.get(handler.path.partition("?")[0].rpartition("/")[2])
        handler.reply(json.dumps(answer or {}), 200 if answer else 404, "application/json")

    def set_up(self, user: User) -> None:
        """An agent with its default provider, and no credential."""
        user.env["NODE_EXTRA_CA_CERTS"] = self.authority
        user.write("~/.claude.json", '{"hasCompletedOnboarding": true}', 0o600)
        user.write("~/.codex/config.toml", 'model = "mock"\nanalytics.enabled = false\n'
                   "features.enable_request_compression = false\nfeatures.plugins = false\n")

    def give_key(self, user: User) -> None:
        user.env["CODEX_API_KEY" if self.name == "codex" else "ANTHROPIC_API_KEY"] = KEY

    def give_login(self, user: User, expired: bool = False) -> None:
        self.issue(-60 if expired else 36000)
        expires = int(self.expires * 1000)
        user.write(LOGINS[self.name], json.dumps({
            "claude": {"claudeAiOauth": {"accessToken": self.access, "refreshToken": self.refresh,
                                         "expiresAt": expires, "scopes": SCOPES}},
            "codex": {"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z", "tokens": {
                "id_token": self.identity, "access_token": self.access,
                "refresh_token": self.refresh, "account_id": "account"}},
            "pi": {"anthropic": {"type": "oauth", "access": self.access, "refresh": self.refresh,
                                 "expires": expires}}}[self.name]), 0o600)
