"""Real programs use a secret, with no setting but those that they have on the host."""
import json

import pytest
from git_support import Forge, make_repo
from keeper_support import HOST, REAL, Api, keep_token, password
from registries import archive, company_ca, on_path, wheel
from tool_support import conda_tools
from world import addresses as at

TOKEN = "ghp_R3alSecretValue0123456789abcdef"
PYTHON = f"""import os, requests, ssl, urllib.request as web
url, headers = "https://{HOST}/", {{"Authorization": "Bearer " + os.environ["TOKEN"]}}
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
web.urlopen(web.Request(url + "urllib", headers=headers), context=strict)
requests.get(url + "requests", headers=headers).raise_for_status()"""
NODE = f"""fetch("https://{HOST}/node",
    {{headers: {{authorization: "Bearer " + process.env.TOKEN}}}})"""
PIP = "pip install -q --disable-pip-version-check --no-cache-dir --target lib demo"
NPM = f"npm install --no-audit --no-update-notifier https://{HOST}/demo.tgz"


class Registry(Api):
    """Serves only those who have the token."""

    def do_GET(self):
        files = {"/demo.tgz": archive({"package/package.json":
                                       json.dumps({"name": "demo", "version": "1.0.0"})}),
                 "/simple/demo/": b'<a href="/demo-1.0-py3-none-any.whl">demo</a>',
                 "/demo-1.0-py3-none-any.whl": wheel()}
        if password(self.headers["Authorization"]) != self.token:
            return self.reply("", 401)
        self.seen.append(self.path)
        body = files.get(self.path, b"")
        self.raw("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
                 f"Content-Length: {len(body)}\r\n\r\n")
        self.wfile.write(body)


@pytest.fixture
def registry(dev, far, ca):
    site = type("Site", (Registry,), {"seen": [], "token": TOKEN})
    far.http(at.PUBLIC, 443, site, ca.server(HOST))
    keep_token(dev)
    dev.env["TOKEN"] = TOKEN
    dev.write("package.json", "{}")
    on_path(dev, "/cache/node/bin")
    return site


def test_npm_pip_node_and_python(dev, ca, registry):
    ca.trust()
    dev.write("~/.npmrc", f"//{HOST}/:_authToken=${{TOKEN}}\n//other.example/:_authToken=private\n")
    dev.write("a.py", PYTHON)
    dev.write("a.js", NODE)
    result = dev.sandbox_sh(f"set -e; {NPM}; {PIP}; node a.js; python3 a.py; cat ~/.npmrc; env",
                            env={"PIP_INDEX_URL": f"https://me:{TOKEN}@{HOST}/simple"}, check=True)
    assert dev.path("lib/demo.py").exists() and dev.path("node_modules/demo").exists()
    assert registry.seen[-3:] == ["/node", "/urllib", "/requests"]
    assert TOKEN not in result.stdout and "=private" not in result.stdout


def test_tools_whose_own_settings_name_the_authority(dev, ca, registry):
    certificate = dev.write("~/certs/company.pem", ca.file.read_text())
    dev.write("~/.npmrc", f"cafile={certificate}\n//{HOST}/:_authToken={TOKEN}\n")
    dev.write("~/.config/pip/pip.conf",
              f"[global]\ncert = {certificate}\nindex-url = https://me:{TOKEN}@{HOST}/simple\n")
    dev.write("~/.gitconfig", f"[http]\nsslCAInfo = {certificate}\n")
    result = dev.sandbox_sh(f"""set -e; {NPM}; {PIP}; cat ~/.npmrc ~/.config/pip/pip.conf
        git -c "http.extraHeader=Authorization: Bearer $TOKEN" ls-remote https://{HOST}/r""",
                            check=True)
    assert len(registry.seen) >= 4 and registry.seen[-1].startswith("/r/")
    assert TOKEN not in result.stdout


def test_git_and_gh(dev, machine, ca):
    forge = Forge(machine, ca, TOKEN, "github.com", "api.github.com")
    make_repo(dev)
    dev.config("secret = GH_TOKEN github.com api.github.com")
    result = dev.sandbox_sh("""set -e; gh api user; echo $GH_TOKEN
        git push -q https://me:$GH_TOKEN@github.com/team/app.git HEAD:refs/heads/by-url
        git push -q https://github.com/team/app.git HEAD:refs/heads/by-helper""",
                            env={"GH_TOKEN": TOKEN})
    assert '"known": true' in result.stdout and TOKEN not in result.stdout, result.stderr
    assert forge.has("by-url") and forge.has("by-helper"), result.stderr


def test_go(dev, ca, registry):
    """Compiling net/http takes too long, so the client is the go command itself."""
    ca.trust()
    conda_tools(dev)
    dev.write("go.mod", "module app\n")
    dev.sandbox_sh(f"GONOSUMDB=* GOPROXY=https://me:$TOKEN@{HOST} go list -m -versions a.example/b")
    assert registry.seen[0] == "/a.example/b/@v/list"


def test_a_company_proxy_that_ends_tls_itself(user, near, far, dns, ca):
    site, tunnels = type("Site", (Api,), {"seen": []}), []

    def intercept(peer):
        with peer.makefile("rb", 0) as lines:
            tunnels.append(b"".join(iter(lines.readline, b"\r\n")).decode())
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with tls.wrap_socket(peer, server_side=True) as inner:
            site(inner, ("", 0), None)
    tls = ca.server(HOST, "other.example")
    far.tcp(at.NEIGHBOUR, 3128, intercept)
    near.ip("route delete default", "route delete ::/0")
    dns.records.clear()
    keep_token(user)
    user.env["HTTPS_PROXY"] = f"http://me:pw@{at.NEIGHBOUR}:3128"
    script = f'curl -fsS -H "X-Api-Key: $TOKEN" https://{HOST} https://other.example'
    assert "502" in user.sandbox_sh(script).stderr and not site.seen
    company_ca(user, ca, "SSL_CERT_FILE")
    user.sandbox_sh(script, check=True)
    assert [request[2]["X-Api-Key"] == REAL for request in site.seen] == [True, False]
    assert tunnels[0].startswith(f"CONNECT {HOST}:443 ") and "Proxy-Authorization" in tunnels[0]
