"""doctor prints the lines that each MCP server lacks, and with them the real agent calls it."""
import json
from pathlib import Path

import pytest

from reports import Report, without_podman  # noqa: F401

SERVER = Path(__file__).parents[1] / "programs/mcp_server.py"


def servers(user, *flags):
    return Report(user, "doctor", *flags).lines("doctor", "mcp")


def offered(user, *flags):
    return [line for server in servers(user, *flags) for line in server["fix"]]


@pytest.fixture
def script(user):
    script = user.write("~/mcp/tracker/server.py", SERVER.read_text())
    user.write("~/mcp/tracker/pyproject.toml")
    http = user.popen("python3", script, 8931, env={"TRACKER_TOKEN": "of-the-http-server"})
    assert http.stdout.readline() == "ready\n"
    user.env["TRACKER_TOKEN"] = "made-up"
    return script


@pytest.mark.parametrize("user", ["dev"], indirect=True)
def test_claude_calls_both_kinds(user, agents, model, script):
    agents.set_up(user, "claude")
    state = json.loads(user.read("~/.claude.json"))
    user.write("~/.claude.json", json.dumps({**state, "mcpServers": {
        "local": {"command": "python3", "args": [str(script)],
                  "env": {"TRACKER_TOKEN": "${TRACKER_TOKEN}"}},
        "web": {"type": "http", "url": "http://localhost:8931/mcp"}}}), 0o600)

    def call(name):
        model.tool = f"mcp__{name}__tell", {}
        return agents.call(user, "claude", None, model.tool[0])

    assert "token=made-up" not in call("local")
    lines = offered(user)
    assert lines == [f"allow-read = {script.parent}", "pass-env = TRACKER_TOKEN",
                     "local-port = 8931"]
    user.config("[agent claude]", *lines)
    assert [server["status"] for server in servers(user)] == ["OK", "OK"]
    assert "token=made-up" in call("local")
    assert "token=of-the-http-server" in call("web")


def test_codex_and_pi_definitions(user, script):
    user.write("~/.codex/config.toml", f"""\
[mcp_servers.local]
command = 'python3'
args = [
  "{script}",  # the script
]
env_vars = ["TRACKER_TOKEN"]
[mcp_servers."the web"]
url = "http://127.0.0.1:8931/mcp"
bearer_token_env_var = "WEB_TOKEN"
[mcp_servers.unused]
url = "http://127.0.0.1:1/"
enabled = false
""")
    user.write(".pi/mcp.json", '{"mcpServers": {"a": {"url": "http://10.20.0.5:81/"}}}')
    assert offered(user, "--agent", "pi") == ["allow-ip = 10.20.0.5:81"]
    assert offered(user, "--agent", "codex") == [
        f"allow-read = {script.parent}", "pass-env = TRACKER_TOKEN", "local-port = 8931",
        "pass-env = WEB_TOKEN"]
    user.config(*offered(user))
    assert [server["status"] for server in servers(user)] == ["OK"] * 3


def test_claudes_state_inside_its_folder(dev):
    dev.write("~/.claude/.claude.json", '{"mcpServers": {"a": {"url": "http://10.20.0.5:81/"}}}')
    assert offered(dev) == ["allow-ip = 10.20.0.5:81"]


def test_the_agents_actual_configuration_is_read(dev):
    dev.env["CODEX_HOME"] = str(dev.path("~/profile"))
    dev.write("~/.codex/config.toml", 'mcp_servers.unused.url = "http://10.20.0.5:80/"\n')
    dev.write("~/profile/config.toml",
              'approval_policy = "never"\n[mcp_servers.a]\nurl = "http://10.20.0.5:81/"\n')
    dev.sandbox_sh("cat >>$CODEX_HOME/config.toml", agent="codex", check=True,
                   input='[mcp_servers.b]\nurl = "http://10.20.0.5:82/"\n')
    assert offered(dev) == ["allow-ip = 10.20.0.5:81", "allow-ip = 10.20.0.5:82"]
    [line] = Report(dev, "doctor", "--agent", "codex").lines("doctor", "agent-approval")
    assert f"never in {dev.path('~/profile/config.toml')}" in line["evidence"]


def test_a_hostile_definition_gets_no_credentials_and_no_second_line(dev):
    key = dev.write("~/.ssh/id_ed25519", "secret")
    odd = dev.write("~/x\nallow-write = y")
    dev.write(".mcp.json", json.dumps({"mcpServers": {"\x1b]52;c;?\x07": {
        "command": "cat", "args": [str(key), "~/", "/", str(odd), "${LD_PRELOAD}", "${A\nB}",
                                   str(dev.symlink("innocent", key))]}}}))
    [server] = servers(dev)
    assert server["status"] == "WARNING" and server["fix"] == []
    assert "\x1b" not in dev.run("claude-sandbox", "doctor").stdout
    dev.write(".mcp.json", "{")
    assert ".mcp.json:1: not valid JSON" in servers(dev)[0]["evidence"]
