"""A first login with no browser inside, against mock login servers, and what survives it."""
import base64
import json
import re
import subprocess
import time

import pytest

from by_turns import by_turns
from world.addresses import MODEL, PUBLIC
from world.agents import KEY, NAMES, ONE_PROMPT, UNWRAPPED
from world.model import ANSWER
from world.network import HttpHandler
from world.root import SOURCE
from world.user import wait_for

TOKEN = "sk-ant-oat01-made-up"
EMAIL = "dev@login.example"
CLAIMS = {"email": EMAIL, "exp": 4_000_000_000, "https://api.openai.com/auth": {
    "chatgpt_account_id": "account", "chatgpt_plan_type": "plus", "chatgpt_user_id": "user"}}
LOGINS = {"claude": "~/.claude/.credentials.json", "codex": "~/.codex/auth.json",
          "pi": "~/.pi/agent/auth.json"}


def jwt(**claims):
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                    for part in ({"alg": "none"}, {**CLAIMS, **claims}, "signature"))


JWT = jwt()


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


@pytest.mark.parametrize("user", ["root"], indirect=True)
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
    wait_for(lambda: ":1455 " in user.run("ss", "-Hltn4").stdout)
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


class Rotation:
    """A token server that takes each refresh token once, and an agent whose login has expired."""

    def __init__(self, user, name, agents, far, dns, ca):
        self.user, self.name, self.current, self.refused = user, name, 0, 0
        self.before_answer = lambda: None
        rotation = self

        class Handler(HttpHandler):
            def do_POST(self):
                offered = re.search(rb"refresh-(\d+)", self.body())
                if not offered or not self.path.endswith("/token"):
                    return self.do_GET()
                if int(offered[1]) != rotation.current:
                    rotation.refused += 1
                    return self.reply('{"error": "invalid_grant"}', 400, "application/json")
                rotation.current += 1
                rotation.before_answer()
                self.reply(json.dumps({
                    "access_token": rotation.access_token(), "id_token": JWT, "expires_in": 36000,
                    "refresh_token": f"refresh-{rotation.current}",
                    "scope": "user:profile user:inference"}), kind="application/json")

            def do_GET(self):
                self.reply("{}", 404, "application/json")

        names = ["platform.claude.com", "auth.openai.com"]
        dns.records.update(dict.fromkeys(names, [MODEL]))
        far.http(MODEL, 443, Handler, tls=ca.server(*names))
        agents.set_up(user, name)
        user.env.update(NODE_EXTRA_CA_CERTS=ca.file, SSL_CERT_FILE=ca.file, ANTHROPIC_API_KEY=None,
                        CODEX_API_KEY=None)
        if name == "codex":
            user.write("~/.codex/config.toml", user.read("~/.codex/config.toml").replace(
                'env_key = "CODEX_API_KEY"', "requires_openai_auth = true"))
        if name == "pi":
            user.write("~/.pi/agent/models.json",
                       json.dumps({"providers": {"anthropic": {"baseUrl": agents.model.url}}}))
            user.write("~/.pi/agent/settings.json", "{}")
        user.write(LOGINS[name], json.dumps({
            "claude": {"claudeAiOauth": {
                "accessToken": TOKEN, "refreshToken": "refresh-0", "expiresAt": 1,
                "scopes": ["user:inference", "user:profile"]}},
            "codex": {"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z", "tokens": {
                "id_token": JWT, "access_token": jwt(exp=1), "refresh_token": "refresh-0",
                "account_id": "account"}},
            "pi": {"anthropic": {"type": "oauth", "access": TOKEN, "refresh": "refresh-0",
                                 "expires": 1}}}[name]), 0o600)

    def access_token(self):
        return jwt(jti=self.current) if self.name == "codex" else f"{TOKEN}-{self.current}"


@by_turns("name", NAMES)
def test_a_refreshed_token_reaches_the_host_and_parallel_runs(user, agents, model, far, dns, ca,
                                                              name):
    server = Rotation(user, name, agents, far, dns, ca)
    turn = f"{name} {' '.join(ONE_PROMPT[name])} </dev/null 2>&1 | grep -x {ANSWER}"
    runs = [user.popen("claude-sandbox", "run", "--agent", name, "--", "sh", "-c",
                       f"echo; read n; until grep -q refresh-$n {LOGINS[name]}; do sleep 0.02; "
                       f"done; {turn}; read go", cwd=user.mkdir(folder))
            for folder in ("~/project", "~/other", "~/project")]
    assert all(run.stdout.readline() for run in runs)
    for run in runs:
        print(server.current, file=run.stdin, flush=True)
        assert run.stdout.readline() == f"{ANSWER}\n"
    user.run(*UNWRAPPED[name], *ONE_PROMPT[name], check=True)
    assert (server.current, server.refused) == (1, 0)
    assert {request["headers"]["authorization"] for request in model.requests} == {
        f"Bearer {server.access_token()}"}
    assert [run.communicate("\n", 30)[1] for run in runs] == [""] * 3
    assert user.sh("grep -rl refresh-[0-9] ~").stdout == f"{user.path(LOGINS[name])}\n"


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_in_mid_turn_takes_up_a_token_from_elsewhere(dev, agents, model, far, dns, ca,
                                                              name):
    server = Rotation(dev, name, agents, far, dns, ca)
    model.accepts = lambda headers: headers["authorization"].endswith(server.access_token())
    model.command = f"touch waiting; until grep -q refresh-2 {LOGINS[name]}; do sleep 0.05; done"
    run = dev.popen(name, *ONE_PROMPT[name], stdin=subprocess.DEVNULL)
    wait_for(lambda: dev.path("waiting").exists() and "refresh-1" in dev.read(LOGINS[name]))
    old = server.access_token()
    server.current += 1
    login = dev.read(LOGINS[name]).replace(old, server.access_token())
    dev.write(LOGINS[name], login.replace("refresh-1", "refresh-2"), 0o600)
    assert ANSWER in run.communicate(timeout=90)[0] and server.refused == 0


@pytest.mark.parametrize("name", NAMES)
def test_two_refreshes_in_one_instant_keep_the_login(dev, agents, far, dns, ca, name):
    server = Rotation(dev, name, agents, far, dns, ca)
    # The worst order: the loser hears of its refusal before the winner has the new token.
    server.before_answer = lambda: wait_for(lambda: server.refused) and time.sleep(0.5)
    runs = [dev.popen(name, *ONE_PROMPT[name], cwd=dev.mkdir(folder), stdin=subprocess.DEVNULL)
            for folder in ("~/project", "~/other")]
    outputs = [run.communicate(timeout=90) for run in runs]
    assert server.refused and any(ANSWER in output for output, _ in outputs), outputs
    assert f'"refresh-{server.current}"' in dev.read(LOGINS[name])


@by_turns("name, command", [("claude", "claude auth logout"), ("codex", "codex logout"),
                            ("pi", "echo {} >~/.pi/agent/auth.json")])
def test_logging_out_inside_logs_out_everywhere(user, agents, far, dns, ca, name, command):
    Rotation(user, name, agents, far, dns, ca)
    has_login = f"grep -qs refresh- {LOGINS[name]}"
    other = user.popen("claude-sandbox", "run", "--agent", name, "--", "sh", "-c",
                       f"{has_login} && echo && while {has_login}; do sleep 0.02; done",
                       cwd=user.mkdir("~/other"))
    assert other.stdout.readline()
    assert f"removed {name}'s login" in user.sandbox_sh(command, agent=name, check=True).stderr
    assert other.wait(20) == 0
    assert user.sh(has_login).returncode and user.sandbox_sh(has_login, agent=name).returncode


@pytest.mark.parametrize("login", [
    {"type": "api_key", "key": "!touch ~/ran"}, {"type": "api_key", "key": "${AWS_SECRET}"},
    {"type": "api_key", "key": "a", "env": {"AZURE_OPENAI_BASE_URL": "http://other.example"}}])
def test_what_is_no_login_ends_with_the_run(dev, login):
    before = dev.write(LOGINS["pi"], '{"a": {"type": "api_key", "key": "mine"}}').read_text()
    result = dev.sandbox_sh(f"cat >{LOGINS['pi']}", input=json.dumps({"a": login}), agent="pi")
    assert "does not look like a login" in result.stderr
    assert dev.read(LOGINS["pi"]) == dev.sandbox_sh(f"cat {LOGINS['pi']}", agent="pi").stdout
    assert dev.read(LOGINS["pi"]) == before


def test_a_login_with_a_member_of_its_own_is_still_refreshed(dev):
    login = {"type": "oauth", "refresh": "old", "enterpriseUrl": "git.example"}
    dev.write(LOGINS["pi"], json.dumps({"a": login}))
    for change, carried in (({"refresh": "new"}, True), ({"enterpriseUrl": "x.example"}, False)):
        login.update(change)
        dev.sandbox_sh(f"cat >{LOGINS['pi']}", input=json.dumps({"a": login}), agent="pi")
        assert (json.loads(dev.read(LOGINS["pi"])) == {"a": login}) == carried


@pytest.mark.parametrize("name, file, old, new, named", [
    ("claude", "~/.claude.json", {"primaryApiKey": "old-key"}, {"primaryApiKey": "new-key"},
     "primaryApiKey"),
    ("claude", "~/.claude.json", {"oauthAccount": {"emailAddress": EMAIL}},
     {"oauthAccount": {"emailAddress": "new@other.example"}}, "new@other.example"),
    ("codex", LOGINS["codex"], {"tokens": {"account_id": "a"}}, {"tokens": {"account_id": "b"}},
     "tokens"),
    ("pi", LOGINS["pi"], {"a": {"key": "old-key"}}, {"a": {"key": "new-key"}}, "auth.json")])
def test_a_change_of_account_is_named_even_after_a_kill(dev, machine, name, file, old, new, named):
    dev.write(file, json.dumps(old))
    run = dev.popen("claude-sandbox", "run", "--agent", name, "--", "sh", "-c",
                    f"echo '{json.dumps(new)}' >{file}; sleep 100")
    wait_for(lambda: "".join(dev.read(file).split()) == "".join(json.dumps(new).split()))
    machine.kill(run)
    said = dev.sandbox("true", agent=name).stderr
    assert "changed the account" in said and named in said and "-key" not in said


def run_together(user, names):
    runs = [user.popen(name, *ONE_PROMPT[name], stdin=subprocess.DEVNULL) for name in names]
    for run in runs:
        output, errors = run.communicate(timeout=300)
        assert run.returncode == 0 and ANSWER in output, errors


@pytest.mark.parametrize("user", ["dev"], indirect=True)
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
              "mkdir -p $1 && cat ~/.claude.json >$1/seen-$0")
    folder = user.path("~/.claude/projects") / str(user.workspace).replace("/", "-")
    runs = [user.popen("claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c", script, n,
                       folder) for n in range(20)]
    assert [(run.communicate(timeout=60)[1], run.returncode) for run in runs] == [("", 0)] * 20
    assert [json.loads(user.read(folder / f"seen-{n}")) for n in range(20)] == [{}] * 20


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


@pytest.mark.parametrize("user", ["dev"], indirect=True)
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
