"""pi's login, whose redirect arrives on the host's loopback. Codex's is with the agents' logins."""
import json
import re

from world.addresses import MODEL
from world.network import HttpHandler
from world.user import wait_for


class Tokens(HttpHandler):
    def do_POST(self):
        self.body()
        self.reply(json.dumps({"access_token": "made-up", "refresh_token": "r", "expires_in": 999}))


def test_pi_logs_in_by_redirect_under_an_empty_allowlist(dev, agents, far, dns, ca):
    dns.records["platform.claude.com"] = [MODEL]
    far.http(MODEL, 443, Tokens, ca.server("platform.claude.com"))
    dev.config("egress = allowlist")
    terminal = dev.pty("pi", env={"NODE_EXTRA_CA_CERTS": ca.file})
    terminal.resize(50, 1000)
    for prompt, keys in [("Use /login", "/login\r"), ("with an account", "\r"),
                         ("Select provider", "Anthropic"), ("→ Anthropic", "\r"),
                         ("Browser login", "\r")]:
        terminal.expect_screen(prompt)
        terminal.send(keys)
    terminal.until(lambda: re.search(r"oauth/authorize.*state=[\w-]+[^\w-]", terminal.screen()),
                   "the whole URL")
    state = re.search(r"state=[\w-]+", terminal.screen())[0]
    wait_for(lambda: dev.run("curl", f"localhost:53692/callback?code=c&{state}").returncode == 0)
    terminal.expect_screen("Logged in")
    assert "made-up" in dev.read("~/.pi/agent/auth.json")
