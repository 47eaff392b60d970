"""A first login with no browser inside, against mock login servers, and what survives it."""
import base64
import json
import re
import subprocess

import pytest

from world.addresses import MODEL, PUBLIC
from world.agents import KEY, ONE_PROMPT
from world.model import ANSWER
from world.network import HttpHandler
from world.root import SOURCE

TOKEN = "sk-ant-oat01-made-up"
EMAIL = "dev@login.example"
CLAIMS = {"email": EMAIL, "exp": 4_000_000_000, "https://api.openai.com/auth": {
    "chatgpt_account_id": "account", "chatgpt_plan_type": "plus", "chatgpt_user_id": "user"}}
JWT = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
               for part in ({"alg": "none"}, CLAIMS, "signature"))


class Login(HttpHandler):
    """One answer with the fields that every step of either vendor's flow looks for."""

    def do_POST(self):
        self.body()
        self.reply(json.dumps({
            "access_token": JWT if "openai" in self.headers["Host"] else TOKEN, "id_token": JWT,
            "refresh_token": "made-up", "expires_in": 36000, "scope": "user:profile user:inference",
            "account": {"uuid": "account", "email": EMAIL}, "organization": {"uuid": "team"},
            "device_auth_id": "device", "user_code": "ABCD-1234", "interval": "1",
            "authorization_code": "code", "code_challenge": "a", "code_verifier": "b",
        }), kind="application/json")

    do_GET = do_POST


@pytest.fixture
def login_servers(user, agents, far, dns, ca):
    names = ["platform.claude.com", "api.anthropic.com", "auth.openai.com"]
    dns.records.update(dict.fromkeys(names, [MODEL]))
    far.http(MODEL, 443, Login, tls=ca.server(*names))
    user.env.update(NODE_EXTRA_CA_CERTS=ca.file, SSL_CERT_FILE=ca.file)


def log_claude_in(user):
    terminal = user.pty("claude", "auth", "login")
    terminal.expect_screen("https://claude.ai/oauth/authorize")
    terminal.expect_screen("Paste code")
    terminal.send("code#state\r")
    assert terminal.wait() == 0


def claude_account(user):
    return json.loads(user.run("claude", "auth", "status").stdout).get("email")


def test_claude_logs_in_with_a_pasted_code(user, login_servers, model):
    log_claude_in(user)
    assert claude_account(user) == EMAIL
    user.run("claude", *ONE_PROMPT["claude"], env={"ANTHROPIC_BASE_URL": model.url}, check=True)
    assert model.requests[0]["headers"]["authorization"] == f"Bearer {TOKEN}"
    assert user.path("~/.claude/.credentials.json").stat().st_mode & 0o077 == 0


def test_codex_logs_in_by_redirect_from_the_hosts_browser(user, login_servers):
    assert user.run("codex", "login", "status").returncode == 1
    terminal = user.pty("codex", "login")
    terminal.expect("--device-auth")
    state = re.search(r"https://auth\.openai\.com/\S+&(state=[\w-]+)", terminal.output.decode())[1]
    user.run("curl", "-sS", "--resolve", "chatgpt.com:443:127.0.0.1", "--location",
             f"http://127.0.0.1:1455/auth/callback?code=code&{state}")
    assert terminal.wait() == 0
    assert "ChatGPT" in user.run("codex", "login", "status", check=True).stderr


def test_codex_logs_in_with_a_device_code(user, login_servers):
    assert "ABCD-1234" in user.run("codex", "login", "--device-auth", check=True).stdout
    assert "ChatGPT" in user.run("codex", "login", "status", check=True).stderr


def test_pi_keeps_a_key_that_was_stored_inside(user, agents, model):
    agents.set_up(user, "pi")
    stored = json.dumps({"mock": {"type": "api_key", "key": "stored-inside"}})
    user.sandbox_sh("cat >~/.pi/agent/auth.json", input=stored, agent="pi", check=True)
    agents.call(user, "pi", "true")
    assert model.requests[0]["headers"]["x-api-key"] == "stored-inside" != KEY


def run_together(user, names):
    runs = [user.popen(name, *ONE_PROMPT[name], stdin=subprocess.DEVNULL) for name in names]
    for run in runs:
        output, errors = run.communicate(timeout=300)
        assert run.returncode == 0 and ANSWER in output, errors


def test_agents_at_once_share_no_temporary_names_and_keep_the_login(
        user, login_servers, agents, model):
    log_claude_in(user)
    user.env["ANTHROPIC_BASE_URL"] = model.url
    agents.set_up(user, "codex")
    names = ["claude", "claude", "claude", "codex"]
    # Each holds /tmp/mine until all have made theirs.
    model.command = ("mkdir /tmp/mine && mktemp -p . met.XXXXXX && "
                     f"until [ $(ls | wc -l) = {len(names)} ]; do sleep 0.1; done")
    run_together(user, names)
    assert len(list(user.workspace.iterdir())) == len(names)
    assert claude_account(user) == EMAIL


def test_twenty_first_launches_at_once_keep_every_write(user):
    script = ("mkdir /tmp/mine && touch $0 && until [ $(ls | wc -l) = 20 ]; do sleep 0.1; done && "
              "cat ~/.claude.json >~/.claude/seen-$0")
    runs = [user.popen("claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c", script, n)
            for n in range(20)]
    assert [(run.communicate(timeout=60)[1], run.returncode) for run in runs] == [("", 0)] * 20
    assert [json.loads(user.read(f"~/.claude/seen-{n}")) for n in range(20)] == [{}] * 20


def lines_from_the_manual(variable):
    page = (SOURCE / "docs/agents.md").read_text()
    block, = (block for block in re.findall(r"```ini\n(.*?)```", page, re.S) if variable in block)
    return block


@pytest.mark.parametrize("variable, file", [
    ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/bedrock-credentials"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "~/.config/gcloud/vertex-key.json")])
def test_the_manuals_lines_bring_in_one_credentials_file(user, variable, file):
    user.env[variable] = user.write(file, "models-only", 0o600)
    neighbour = user.write(user.path(file).with_name("credentials"), "whole-account")
    script = f"cat ${variable} {neighbour}"
    assert user.sandbox_sh(script, agent="claude").stdout == ""
    user.config(lines_from_the_manual(variable))
    assert user.sandbox_sh(script, agent="claude").stdout == "models-only"
    assert user.sandbox_sh(script, agent="codex").stdout == ""


def test_the_manuals_lines_let_claude_sign_for_bedrock(user, agents, far):
    signatures = []

    class Bedrock(HttpHandler):
        def do_POST(self):
            self.body()
            signatures.append(self.headers["Authorization"])
            self.reply('{"message": "enough"}', 400, "application/json")

    far.http(PUBLIC, 80, Bedrock)
    user.config(lines_from_the_manual("AWS_SECRET_ACCESS_KEY"),
                "pass-env = AWS_EC2_METADATA_DISABLED")
    user.run("claude", *ONE_PROMPT["claude"], env={
        "CLAUDE_CODE_USE_BEDROCK": 1, "ANTHROPIC_BEDROCK_BASE_URL": "http://public.example",
        "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": "x",
        "AWS_EC2_METADATA_DISABLED": "true"})
    assert signatures and all("Credential=MADEUP/" in signature for signature in signatures)
