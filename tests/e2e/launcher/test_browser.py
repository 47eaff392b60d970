"""xdg-open and $BROWSER inside, open-urls, and a login that returns to a random port."""
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from by_turns import by_turns
from net_helpers import command, python
from world.addresses import PUBLIC
from world.network import HttpHandler
from world.user import wait_for

LOGIN = "https://public.example/?redirect_uri=http%3A%2F%2Flocalhost%3A{}%2Fdone"


@pytest.fixture
def opened(user):
    """Gives the host an xdg-open that records its argument."""
    record = user.write("~/opened")
    program = user.write("~/desktop/xdg-open", f'#!/bin/sh\necho "$@" >>{record}\n', 0o755)
    user.env["BROWSER"] = str(program)
    return lambda: record.read_text().splitlines()


def allow_the_login(user):
    wait_for(lambda: "a login in the browser" in user.run("claude-sandbox", "ps").stdout)
    terminal = user.pty("claude-sandbox", "allow")
    terminal.expect("a login in the browser")
    terminal.expect("[y/N]")
    terminal.send("y\r")
    terminal.expect("publish-port")


def test_by_default_the_url_is_printed(user, opened):
    result = user.sandbox_sh(f"""$BROWSER https://public.example/a && xdg-open "$(printf 'b\\33c')"
        python3 -m webbrowser '{LOGIN.format(50000)}'; xdg-open; echo $?""")
    first, second, third, advice, *rest = result.stdout.splitlines()
    assert first == "Open this on the host (open-urls is off): https://public.example/a"
    assert second.endswith(r"b\x1bc") and third.endswith(LOGIN.format(50000))
    assert advice.endswith("claude-sandbox allow --publish 50000") and rest[-1] == "2"
    assert "--publish" not in user.sandbox("xdg-open", LOGIN.format(1455), agent="codex").stdout
    terminal = user.pty("claude-sandbox", "run", "--", "sh", "-c", "xdg-open a.html >/dev/null")
    terminal.expect("a.html")
    assert not opened()


def test_open_urls_obeys_the_policy_and_a_limit(user, opened, machine):
    planted = user.write("bin/xdg-open", f"#!/bin/sh\ntouch {user.home}/planted-ran\n", 0o755)
    user.config("open-urls = on", "deny-domain = other.example",
                "allow-request = GET model.example/a")
    refused = {"http://public.example/": "only an https", "file:///etc/passwd": "only an https",
               "https://other.example/": "deny-domain", "https://private.example/": "private",
               "https://127.0.0.1:3000/": "on the host than inside", "https://0x7f.1/": "plain",
               "https://a.localhost:3001/": "loopback", "https://printer/": "full host name",
               "https://printer.LOCAL/": "on the host than inside",
               "https://Model.example:8443/b": "allow-request"}
    good = [f"https://public.example/{number}" for number in range(4)]
    urls = [*refused, "https://public.example/$(id) x", *good, "https://public.example/late"]
    result = python(user, f"""
        import subprocess
        server = socket.create_server(("127.0.0.1", 3000))
        for url in {urls}:
            subprocess.run(["xdg-open", url])
    """, env={"BROWSER": f"{planted}:{user.env['BROWSER']}"})
    lines = result.stdout.splitlines()
    assert all(reason in line for reason, line in zip(refused.values(), lines)), lines
    assert "5 URLs were opened within a minute" in lines[-1] and len(lines) == len(urls)
    wait_for(lambda: sorted(opened()) == ["https://public.example/%24%28id%29%20x", *good])

    machine.root.run("rm", "-f", "/usr/bin/xdg-open", check=True)
    result = user.sandbox_sh("xdg-open https://public.example/",
                             env={"BROWSER": "", "PATH": f"{planted.parent}:{user.env['PATH']}"})
    assert "no xdg-open in a place that no sandbox can write" in result.stdout
    assert not user.path("~/planted-ran").exists()


def test_open_urls_under_an_allowlist_and_locks(user, opened, machine, dns):
    user.config("open-urls = on", "allow-domain = public.example")
    lines = user.sandbox_sh(f"""xdg-open https://leak.other.example/; xdg-open https://{PUBLIC}/
        xdg-open https://public.example/""").stdout.splitlines()
    assert ["is denied" in line for line in lines] == [True, True, False]
    assert not any("leak" in name for name, _ in dns.queries)
    for key in "allow-domain", "deny-domain", "allow-ip", "local-port":
        machine.config(f"lock = {key}")
        assert "open-urls is off" in user.sandbox("xdg-open", "https://public.example/").stdout
    assert wait_for(opened) == ["https://public.example/"]


def test_a_login_gets_its_port_only_from_the_user(user, opened):
    user.config("open-urls = on")
    run = user.popen(*command(f"""
        server = socket.create_server(("127.0.0.1", 50000))
        os.system("xdg-open '{LOGIN.format(50000)}'; claude-sandbox why localhost:50000 >why")
        print("asked")
        input()
    """))
    lines = [run.stdout.readline() for _ in range(3)]
    assert lines[0].startswith("Opened") and "allow --publish 50000" in lines[1]
    assert "cannot reach" in user.read("why") and ":50000 " not in user.run("ss", "-Hltn").stdout
    allow_the_login(user)
    wait_for(lambda: ":50000 " in user.run("ss", "-Hltn").stdout)


class McpServer(HttpHandler):
    """As much of an MCP server with OAuth as a login needs."""
    URL = "https://public.example"

    def answer(self, value, status=200):
        self.reply(json.dumps(value), status, "application/json")

    def do_GET(self):
        if "oauth-authorization-server" in self.path:
            self.answer({"issuer": self.URL, "response_types_supported": ["code"],
                         "code_challenge_methods_supported": ["S256"],
                         **{f"{name}_endpoint": f"{self.URL}/{name}"
                            for name in ("authorization", "token", "registration")}})
        elif "oauth-protected-resource" in self.path:
            self.answer({"resource": f"{self.URL}/mcp", "authorization_servers": [self.URL]})
        else:
            self.answer({}, 401)

    def do_POST(self):
        body = self.body()
        if self.path == "/registration":
            self.answer({**json.loads(body), "client_id": "made-up"}, 201)
        elif self.path == "/token":
            self.answer({"access_token": "made-up", "token_type": "Bearer", "expires_in": 999})
        else:
            self.answer({}, 401)


@by_turns("name, add", [("codex", ["--url"]), ("claude", ["--transport", "http"])])
def test_an_mcp_login_on_a_random_port(user, opened, agents, far, ca, name, add):
    far.http(PUBLIC, 443, McpServer, ca.server("public.example"))
    ca.trust()
    agents.set_up(user, name)
    user.config("open-urls = on")
    command = f"{name} mcp add docs {' '.join(add)} {McpServer.URL}/mcp"
    # codex logs in as a part of adding.
    terminal = user.pty("sh", "-c", command + " && claude mcp login docs" * (name == "claude"))
    terminal.until(opened, "the browser")
    query = parse_qs(urlsplit(opened()[0]).query)
    (back,), (state,) = query["redirect_uri"], query["state"]
    allow_the_login(user)
    wait_for(lambda: user.run("curl", f"{back}?code=c&state={state}").returncode != 7)
    assert terminal.wait() == 0, terminal.screen()
