"""credentials = outside, with the real agents and mocks of their vendors."""
import json
import subprocess
import time

import pytest

from by_turns import by_turns
from vendors import EMAIL, KEY, LOGINS, REAL, Vendors
from world.agents import NAMES, ONE_PROMPT, UNWRAPPED, install
from world.model import ANSWER
from world.user import wait_for

OUTSIDE = "credentials = outside"
ALLOWLIST = "egress = allowlist"
# Prints each place inside that holds a real value. The brackets keep it from finding itself.
SEARCH = ("env | grep '[R]eAl'; grep -Rls '[R]eAl' ~/.claude* ~/.codex ~/.pi /run /tmp "
          "/.claude-sandbox/*.json /proc/[0-9]*/environ; echo searched")
TOKENS = "https://platform.claude.com/v1/oauth/token"
MESSAGES = "https://api.anthropic.com/v1/messages -d '{\"messages\": []}'"
MEMBER = "$(python3 -c \"import json; print(json.load(open('$HOME/.claude/.credentials.json'))" \
         "['claudeAiOauth']['{}'])\")".format
ACCESS, REFRESH = MEMBER("accessToken"), MEMBER("refreshToken")
OWN = f'-H "Authorization: Bearer {ACCESS}"'
RENEW = f"curl -sS {TOKENS} -d grant_type=refresh_token -d refresh_token="


@pytest.fixture
def name():
    return "claude"


@pytest.fixture
def vendors(machine, ca, user, name):
    install()
    vendors = Vendors(machine, ca, name)
    vendors.set_up(user)
    user.config(OUTSIDE)
    return vendors


def only(name):
    return pytest.mark.parametrize("user", [name], indirect=True)


def take_a_turn(user, vendors):
    vendors.model.command = SEARCH
    result = user.run(vendors.name, *ONE_PROMPT[vendors.name], check=True, timeout=90)
    assert ANSWER in result.stdout and "denied" not in result.stderr
    assert vendors.model.results[-1].strip().rpartition("Output:\n")[2] == "searched"


def files_with_real_values(user):
    return user.sh(f"grep -rl {REAL} ~").stdout.split()


@only("dev")
@pytest.mark.parametrize("name", NAMES)
def test_a_turn_with_a_key(user, vendors):
    vendors.give_key(user)
    take_a_turn(user, vendors)
    assert not files_with_real_values(user)


@by_turns("name", NAMES)
def test_a_turn_renews_the_login_and_leaves_it_valid_for_the_host(user, vendors, name):
    vendors.give_login(user, expired=True)
    take_a_turn(user, vendors)
    assert files_with_real_values(user) == [str(user.path(LOGINS[name]))]
    assert vendors.refresh in user.read(LOGINS[name])
    assert user.path(LOGINS[name]).stat().st_mode & 0o077 == 0
    user.run(*UNWRAPPED[name], *ONE_PROMPT[name], check=True, timeout=90)
    assert LOGINS[name][1:] in vendors.model.results[-1]  # the control
    assert (vendors.renewals, vendors.refused) == (1, 0)


@only("dev")
@pytest.mark.parametrize("name", NAMES)
def test_a_run_takes_up_a_token_that_the_host_renewed(user, vendors, name):
    user.config(OUTSIDE, ALLOWLIST)
    vendors.give_login(user)
    user.write("job", f"cp {LOGINS[name]} /tmp/old; touch waiting; "
                      f"while cmp -s {LOGINS[name]} /tmp/old; do sleep 0.05; done")
    vendors.model.command = "sh job"
    run = user.popen(name, *ONE_PROMPT[name], stdin=subprocess.DEVNULL)
    wait_for(user.path("waiting").exists)
    vendors.give_login(user)
    assert ANSWER in run.communicate(timeout=90)[0] and vendors.refused == 0


def test_parallel_runs_renew_a_login_once(user, vendors):
    vendors.give_login(user, expired=True)
    script = (f"old={REFRESH}; echo; read go; touch asking; for n in 1 2; do {RENEW}$old >$n.$$ & "
              "done; wait; for n in 1 2; do curl -fsS -o /dev/null -H \"Authorization: Bearer "
              f"$(cut -d'\"' -f4 $n.$$)\" {MESSAGES} || exit; done; cat 1.$$ 2.$$")
    folders = [user.mkdir(folder) for folder in ("~/project", "~/other", "~/project")]
    vendors.before_answer = lambda: wait_for(
        lambda: all((folder / "asking").exists() for folder in folders)) and time.sleep(0.3)
    runs = [user.popen("claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c", script,
                       cwd=folder) for folder in folders]
    assert all(run.stdout.readline() for run in runs)
    for run in runs:
        print(file=run.stdin, flush=True)
    for run in runs:
        output, errors = run.communicate(timeout=60)
        assert (run.returncode, errors) == (0, "") and REAL not in output
    assert (vendors.renewals, vendors.refused, len(vendors.model.requests)) == (1, 0, 6)
    assert vendors.refresh in user.read(LOGINS["claude"])


@only("dev")
def test_a_refresh_that_goes_wrong_loses_and_shows_nothing(user, vendors):
    vendors.give_login(user)
    vendors.before_answer = lambda: wait_for(user.path("gone").exists)
    run = user.popen("claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c",
                     f"{RENEW}{REFRESH} & read go; kill $!; wait; touch gone; read go")
    wait_for(lambda: vendors.renewals)
    print(file=run.stdin, flush=True)
    wait_for(lambda: vendors.refresh in user.read(LOGINS["claude"]))
    run.communicate("\n", 20)

    vendors.issue()
    before = user.read(LOGINS["claude"])
    said = user.sandbox_sh(f"{RENEW}{REFRESH}; {RENEW}{REFRESH}", agent="claude").stdout
    assert said.count("invalid_grant") == 2 and REAL not in said
    assert user.read(LOGINS["claude"]) == before

    user.config(OUTSIDE, f"protect = {LOGINS['claude']}")
    assert "could not be saved" in user.sandbox_sh(RENEW + REFRESH, agent="claude").stdout
    assert len(vendors.grants) == 3


@only("dev")
def test_a_stalled_refresh_holds_up_no_other_workspace_and_is_saved_late(user, vendors):
    vendors.give_login(user)
    vendors.in_answer = {"id_token": "", "account": {"session": vendors.refresh}}
    vendors.before_answer = lambda: wait_for(lambda: vendors.refused)
    command = ("claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c", RENEW + REFRESH)
    stalled = user.popen(*command)
    wait_for(lambda: vendors.renewals)
    other = user.run(*command, cwd=user.mkdir("~/other"))
    said = stalled.communicate(timeout=20)[0]
    assert "invalid_grant" in other.stdout and "access_token" in said and REAL not in said
    assert vendors.refresh in user.read(LOGINS["claude"])


@by_turns("name", ["claude", "codex"])
def test_logging_in_leaves_the_tokens_outside(user, vendors, name):
    user.config(OUTSIDE, ALLOWLIST)
    if name == "claude":
        terminal = user.pty("claude", "auth", "login")
        terminal.expect_screen("Paste code")
        terminal.send("code#state\r")
        assert terminal.wait() == 0
        assert EMAIL in user.read("~/.claude.json")
    else:
        user.run("codex", "login", "--device-auth", check=True)
    assert [grant["grant_type"] for grant in vendors.grants] == ["authorization_code"]
    login = user.read(LOGINS[name])
    assert vendors.access in login and vendors.refresh in login and "stand-in" not in login
    assert files_with_real_values(user) == [str(user.path(LOGINS[name]))]
    take_a_turn(user, vendors)


@only("root")
@pytest.mark.parametrize("name", ["pi"])
def test_pi_logs_in_from_its_prompt(user, vendors):
    user.config(OUTSIDE, ALLOWLIST)
    terminal = user.pty("pi")
    terminal.expect_screen("/login")
    terminal.send("/login anthropic\r")
    terminal.expect_screen("Sign in with an account")
    terminal.send("\r")
    terminal.expect_screen("Copy code")
    terminal.send("\x1b[B\r")
    terminal.expect_screen("claude.ai/oauth")
    terminal.send("code\r")
    login = user.path(LOGINS["pi"])
    wait_for(lambda: login.exists() and vendors.refresh in login.read_text())
    terminal.expect_screen("Logged in")
    terminal.send("\x04")
    assert terminal.wait() == 0
    assert files_with_real_values(user) == [str(user.path(LOGINS["pi"]))]


@only("dev")
def test_a_killed_run_leaves_no_token_of_a_login(user, vendors):
    run = user.popen("claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c",
                     f"curl -s {TOKENS} -d grant_type=authorization_code; echo; read go")
    assert "stand-in" in run.stdout.readline() and files_with_real_values(user)
    run.kill()
    wait_for(lambda: not files_with_real_values(user))


@only("dev")
def test_a_login_cannot_mint_a_key(user, vendors):
    vendors.give_login(user)
    api = f"curl -sS --path-as-is -d x {OWN} https://api.anthropic.com"
    script = (f"{api}/api/oauth/claude_cli/create_api_key; "
              f"{api}/v1/messages/../../api/oauth/claude_cli/create_api_key; "
              f"curl -sS {TOKENS} -d grant_type=urn:ietf:params:oauth:grant-type:token-exchange; "
              f"curl -sS {TOKENS}/ -d grant_type=authorization_code")
    said = user.sandbox_sh(script, agent="claude").stdout
    assert said.count("claude-sandbox: credentials (") == 4 and not vendors.paths
    assert "create_api_key" in user.run("claude-sandbox", "log").stdout

    form = "-H 'Content-Type: application/x-www-form-urlencoded"
    said = user.sandbox_sh(
        f"{api}/v1/messages -H 'X-Original-URL: /api/oauth/claude_cli/create_api_key'; "
        f"curl -sS '{TOKENS.replace('oauth', 'oauth;a')}' -d grant_type=authorization_code; "
        f"{RENEW}{REFRESH} {form}' -H 'Content-Type: text/plain'; "
        f"{RENEW}{REFRESH} {form}; charset=utf-16'", agent="claude").stdout
    assert said.count("claude-sandbox: credentials (") == 4 and not vendors.paths

    said = user.sandbox_sh(f"{RENEW}{REFRESH} -d expires_in=31536000", agent="claude").stdout
    assert "stand-in" in said and REAL not in said and "expires_in" not in vendors.grants[0]
    user.config()
    assert KEY in user.sandbox_sh(script, agent="claude").stdout  # the control


@only("dev")
def test_an_allowlist_admits_no_other_account(user, vendors):
    vendors.give_login(user)
    vendors.model.accepts = lambda headers: True
    foreign = (f"curl -sS -H 'x-api-key: theirs' {MESSAGES}; "
               f"curl -sS -H 'x-api-key: theirs' {OWN} {MESSAGES}; "
               f"curl -sS {TOKENS} -d grant_type=authorization_code -d code=theirs; {RENEW}theirs")
    planted = {"claudeAiOauth": {"accessToken": "sk-ant-oat01-theirs"}}
    before = user.read(LOGINS["claude"])
    user.config(OUTSIDE, ALLOWLIST)
    result = user.sandbox_sh(
        f"{foreign}; curl -s -b sessionKey=theirs -H 'Sec-WebSocket-Protocol: key.theirs' {OWN} "
        f"{MESSAGES}; cat >{LOGINS['claude']}; "
        "echo '{\"primaryApiKey\": \"sk-ant-theirs\"}' >~/.claude.json",
        input=json.dumps(planted), agent="claude")
    assert result.stdout.count("under an allowlist") == 4 and not vendors.grants
    [request] = vendors.model.requests
    assert "theirs" not in str(request["headers"]) and "is not the host's" in result.stderr
    assert user.read(LOGINS["claude"]) == before and "theirs" not in user.read("~/.claude.json")

    user.config(OUTSIDE)
    user.sandbox_sh(foreign, agent="claude", check=True)  # the control
    assert len(vendors.model.requests) == 3 and len(vendors.grants) == 2


@by_turns("name", ["claude", "codex"])
def test_under_an_allowlist_only_the_logout_command_logs_out(user, vendors, name):
    """Otherwise a planted hook could bring its own account to the next start."""
    vendors.give_login(user)
    login, before = user.path(LOGINS[name]), user.read(LOGINS[name])
    user.config(OUTSIDE, ALLOWLIST)
    for script in (f"rm {login}", f"sed -i -E 's/\"[^\"]*stand-in[^\"]*\"/\"\"/g' {login}"):
        assert "cannot log out" in user.sandbox_sh(script, agent=name, check=True).stderr
        assert login.read_text() == before
    user.run(name, *{"claude": ["auth"], "codex": []}[name], "logout", check=True)
    assert not files_with_real_values(user)

    vendors.give_login(user)
    user.config(OUTSIDE)
    user.sandbox("rm", login, agent=name, check=True)
    assert not login.exists()  # the control


@only("dev")
@pytest.mark.parametrize("name", ["pi"])
def test_a_stand_in_that_is_moved_stays_a_stand_in(user, vendors):
    vendors.give_login(user)
    before = user.read(LOGINS["pi"])
    move = ("import json, sys; file = json.load(open(sys.argv[1])); file['groq'] = "
            "{'type': 'api_key', 'key': file['anthropic']['refresh']}; "
            "json.dump(file, open(sys.argv[1], 'w'))")
    result = user.sandbox("python3", "-c", move, user.path(LOGINS["pi"]), agent="pi", check=True)
    assert "not its own" in result.stderr and user.read(LOGINS["pi"]) == before

    typed = json.dumps({"anthropic": {"type": "api_key", "key": KEY},
                        "own": {"type": "api_key", "key": f"{REAL}-for-no-known-host"}})
    user.sandbox_sh(f"cat >{LOGINS['pi']}; while grep -q '[R]eAl' {LOGINS['pi']}; do sleep 0.02; "
                    "done", input=typed, agent="pi", check=True)
    assert json.loads(user.read(LOGINS["pi"])) == json.loads(typed)
    result = user.sandbox_sh(SEARCH, agent="pi", env={"RADIUS_API_KEY": f"{REAL}-also-unknown"})
    assert result.stdout == "searched\n"
    assert "own.key in" in result.stderr and "secret = RADIUS_API_KEY HOST" in result.stderr


def test_what_a_run_with_credentials_inside_left_is_not_shown(user, vendors):
    user.write("~/.claude.json", json.dumps({"primaryApiKey": KEY}))
    user.write("~/.claude/settings.json", json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": KEY}}))
    user.config()
    left = user.sandbox_sh(f"cp ~/.claude.json ~/.claude/backup; {SEARCH}", agent="claude").stdout
    assert "backup" in left and "settings.json" in left
    user.config(OUTSIDE, "protect = ~/.claude/settings.json")
    result = user.sandbox_sh(
        f"{SEARCH}; curl -fsS -o /dev/null -H \"x-api-key: $(grep -o 'sk-[^\"]*' ~/.claude.json)\" "
        f"{MESSAGES}; sed -i --follow-symlinks '1s/{{/{{\"theme\": \"light\",/' ~/.claude.json",
        agent="claude")
    assert (result.stdout, result.stderr) == ("searched\n", "")
    assert json.loads(user.read("~/.claude.json")) == {"primaryApiKey": KEY, "theme": "light"}


def test_review_names_the_set_up_that_is_held_under_the_other_setting(dev):
    dev.sandbox_sh("echo note >~/.claude/CLAUDE.md", agent="claude", check=True)
    dev.config(OUTSIDE)
    command = dev.run("claude-sandbox", "review").stdout.splitlines()[0].partition("them: ")[2]
    assert "CLAUDE.md" in dev.sh(command).stdout
    dev.sh(f"{command} --accept", check=True)
    assert "credentials = inside" not in dev.run("claude-sandbox", "review").stdout


@only("dev")
def test_the_stand_in_for_a_password_tells_nothing_about_it(user, vendors):
    vendors.model.accepts = lambda headers: True
    script = ("grep -oh '[^\"]*stand-in[^\"]*' ~/.claude/settings.json ~/.claude.json >keys; "
              "printenv ANTHROPIC_API_KEY >>keys; for key in $(cat keys); do "
              f'curl -fsS -o /dev/null -H "x-api-key: $key" {MESSAGES}; done; cat keys; {SEARCH}')
    shown = []
    for word in ("first", "other"):
        keys = [f"{word}-{REAL}-{number}" for number in range(3)]
        user.write("~/.claude/settings.json",
                   json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": keys[0]}}))
        user.write("~/.claude.json", json.dumps({"env": {"ANTHROPIC_API_KEY": keys[1]},
                                                 "customApiKeyResponses": {"approved": keys}}))
        shown.append(user.sandbox_sh(script, agent="claude",
                                     env={"ANTHROPIC_API_KEY": keys[2]}).stdout)
        assert [one["headers"]["x-api-key"] for one in vendors.model.requests[-3:]] == keys
        assert json.loads(user.read("~/.claude.json"))["customApiKeyResponses"]["approved"] == keys
    assert shown[0] == shown[1] and len(shown[0].split()) == 4


@only("dev")
def test_a_stand_in_from_an_earlier_run_gives_another_sandbox_nothing(user, vendors):
    vendors.give_login(user)
    stand_in = user.sandbox_sh(f"echo {ACCESS}", agent="claude").stdout.strip()
    script = f'curl -fsS -H "Authorization: Bearer {stand_in}" {MESSAGES}'
    assert user.sandbox_sh(script, agent="claude").returncode == 0  # it has that login anyway
    assert user.sh(script).returncode == user.sandbox_sh(script).returncode == 22
    assert user.sandbox_sh(script, agent="pi").returncode == 22
    user.config(OUTSIDE, f"hide = {LOGINS['claude']}")
    assert user.sandbox_sh(script, agent="claude").returncode == 22


def test_an_agent_that_the_configuration_defines_is_refused(machine, dev):
    machine.config("[agent mine]", "program = /opt/mine", "state = ~/.mine", "login = login.json")
    dev.write("~/.mine/login.json", json.dumps({"token": KEY}))
    dev.config(OUTSIDE)
    result = dev.sandbox_sh("cat ~/.mine/login.json", agent="mine")
    assert (result.returncode, result.stdout) == (125, "")
    assert "under [agent mine], set credentials = inside" in result.stderr
    dev.config(OUTSIDE, "[agent mine]", "credentials = inside")
    assert KEY in dev.sandbox_sh("cat ~/.mine/login.json", agent="mine").stdout


@only("dev")
def test_it_refuses_to_start_where_the_login_would_be_shown(user, vendors):
    vendors.give_login(user)
    for line, words in (("agent-state = shared", "shares its files"),
                        ("allow-write = ~/.claude", "is writable here")):
        user.config(OUTSIDE, line)
        result = user.sandbox("true", agent="claude")
        assert result.returncode == 125 and words in result.stderr
    user.config(OUTSIDE)
    user.write(LOGINS["claude"], user.read(LOGINS["claude"])[:-1])
    result = user.sandbox_sh(SEARCH, agent="claude")
    assert result.stdout == "searched\n" and "is not kept in step" in result.stderr
    user.path(LOGINS["claude"]).rename(user.path("login.json"))
    user.symlink(LOGINS["claude"], user.path("login.json"))
    result = user.sandbox("true", agent="claude")
    assert result.returncode == 125 and "login.json" in result.stderr


@only("dev")
def test_a_key_goes_to_the_users_gateway_over_https_only(user, vendors):
    vendors.give_key(user)
    script = 'curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" ' + \
        MESSAGES.replace("api.anthropic.com", "chatgpt.com")
    assert user.sandbox_sh(script, agent="claude").returncode == 22
    user.sandbox_sh(script, agent="claude", env={"ANTHROPIC_BASE_URL": "https://chatgpt.com"},
                    check=True)
    result = user.sandbox_sh(SEARCH, agent="claude", env={"ANTHROPIC_BASE_URL": "http://a.example"})
    assert result.stdout == "searched\n" and "only a stand-in" in result.stderr
    user.write("~/.claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://chatgpt.com"}}')
    user.sandbox_sh(script, agent="claude", check=True)
