"""allow-request, allow-push and forge tokens that stay outside, with the real git and gh."""
import base64
import json
import os

import pytest

from git_support import Forge, make_repo
from world.addresses import PUBLIC
from world.network import HttpHandler

TOKEN = "ghp_ReAl0123456789abcdefghijklmnopqrstuv"
URL = "https://github.com/team/app.git"


@pytest.fixture
def forge(machine, ca, user):
    make_repo(user)
    user.run("claude-sandbox", "gh-auth", input=TOKEN, check=True)
    return Forge(machine, ca, TOKEN, "github.com", "api.github.com", "git.example")


def denials(user):
    lines = [json.loads(line) for log in user.path("~/.local/state/claude-sandbox/logs").iterdir()
             for line in log.read_text().splitlines()]
    return [line for line in lines if line["verdict"] == "denied"]


def each(user, *commands):
    """What each command says in one run, with its status at the end."""
    script = "".join(f'{command} 2>&1; echo "status $?"; echo ====; ' for command in commands)
    return [part.strip() for part in user.sandbox_sh(script).stdout.split("====\n")[:-1]]


def test_git_and_gh_work_with_a_token_that_stays_outside(user, forge):
    search = "grep -rls '[R]eAl' ~ /.claude-sandbox/*.json"
    assert "hosts.yml" in user.sandbox_sh(search).stdout  # the control
    user.config("credentials = outside")
    push, api, token, found, _ = each(
        user, "git push -q git@github.com:team/app.git main", "gh api user", "gh auth token",
        search, 'curl -s -u "x:$(gh auth token)" https://git.example/user')
    assert push == "status 0" and forge.has("main") and '"known": true' in api
    assert token.startswith("ghp_") and TOKEN not in token and found == "status 1"
    assert [TOKEN in given for host, given in forge.authorizations if host == "git.example"] == \
        [False]


@pytest.mark.parametrize("user, credentials", [("root", "inside"), ("dev", "outside")],
                         indirect=["user"])
def test_pushes_are_limited_by_branch(user, forge, credentials):
    user.run("claude-sandbox", "gh-auth", "git.example", input=TOKEN, check=True)
    with open(forge.folder / "config", "a") as config:
        config.write("[receive]\nadvertisePushOptions = true\n")
    user.config(f"credentials = {credentials}", "allow-push = github.com/team/app agent/*")
    large = "head -c 3000000 /dev/urandom >big && git add big && git commit -qm big && git push -q"
    good, main, mixed, deletion, tag, option, other, elsewhere, fetch, big, big_main = each(
        user, f"git push -q {URL} main:agent/a", f"git push {URL} main",
        f"git push {URL} main:agent/b main:b", f"git push {URL} :agent/a",
        f"git push {URL} main:refs/tags/agent/v1", f"git push -o merge {URL} main:agent/c",
        "git push https://github.com/team/other main:agent/a",
        "git push https://git.example/team/app main:agent/a", f"git fetch -q {URL} agent/a",
        f"{large} {URL} main:agent/big", f"git push {URL} main")
    assert good == fetch == big == "status 0"
    assert sorted(str(path.relative_to(forge.folder)) for path in forge.folder.glob("refs/**/*")
                  if path.is_file()) == ["refs/heads/agent/a", "refs/heads/agent/big"]
    remedy = "allow-push = github.com/team/app main"
    assert all("[remote rejected] main -> main" in said and remedy in said
               for said in (main, big_main))
    assert "another ref was refused" in mixed and "deleting refs/heads/agent/a" in deletion
    assert "refs/tags/agent/v1" in tag and "push options" in option
    assert "remote: claude-sandbox" in other and "a push to git.example/team/app" in elsewhere
    assert any(line.get("allow") == remedy and "config:2" in line["rule"] for line in denials(user))
    assert remedy in user.run("claude-sandbox", "log").stdout

    user.config("allow-push = github.com/team/app agent/*", remedy)
    assert each(user, f"git push -q {URL} main") == ["status 0"] and forge.has("main")


@pytest.mark.parametrize("user", ["dev"], indirect=True)
def test_pushes_in_sha256_from_a_shallow_clone_and_under_another_name(user, forge, machine):
    machine.root.run("git", "init", "-q", "--bare", "--object-format=sha256",
                     forge.folder.with_name("new.git"), check=True)
    with open(forge.folder.with_name("new.git") / "config", "a") as config:
        config.write("[receive]\nshallowUpdate = true\n")
    user.sh("git init -q --object-format=sha256 -b main full && cd full && for n in 1 2; do git -c "
            "user.name=a -c user.email=a@b commit -q --allow-empty -m $n; done && "
            "git clone -q --depth 1 file://$PWD ../shallow", check=True)
    user.config("credentials = outside", "allow-push = github.com/team/new agent/*")
    url = URL.replace("app", "new")
    good, main, deletion, renamed = each(
        user, f"git -C shallow push -q {url} main:agent/ä", f"git -C shallow push {url} main",
        f"git -C shallow push {url} :agent/ä",
        "curl -sS -d 0000 -H 'Content-Type: application/x-git-receive-pack-request' "
        f"{url}/git-receive-pac%E2%84%AA")
    assert good == "status 0" and "a push to refs/heads/main" in main and "deleting" in deletion
    assert os.listdir(forge.folder.with_name("new.git") / "refs/heads") == ["agent"]
    assert "git does not push like this" in renamed


def test_an_lfs_server_that_returns_the_login_gives_back_the_stand_in(dev, far, dns, ca):
    class Lfs(HttpHandler):
        def do_POST(self):
            self.body()
            seen.append(self.headers["Authorization"])
            self.reply(json.dumps({"header": {"Authorization": seen[-1]}}))

    seen = []
    dns.records["git.example"] = [PUBLIC]
    far.http(PUBLIC, 443, Lfs, tls=ca.server("git.example"))
    ca.trust()
    # Format 1, as the first release wrote it.
    dev.write("~/.local/state/claude-sandbox/forges.json", json.dumps({"version": 1, "tokens": [
        {"forge": "github", "host": "git.example", "token": TOKEN}]}), 0o600)
    dev.config("credentials = outside")
    stand_in, answer = dev.sandbox_sh(
        'token=$(grep -o "ghp_[[:alnum:]]*" ~/.config/gh/hosts.yml); echo $token; '
        'curl -sS -u "x:$token" -d {} https://git.example/a.git/info/lfs/objects/batch'
    ).stdout.splitlines()
    sent, returned = (base64.b64decode(header.split()[1]).decode()
                      for header in (*seen, json.loads(answer)["header"]["Authorization"]))
    assert (sent, returned) == (f"x:{TOKEN}", f"x:{stand_in}") and stand_in != TOKEN


def test_requests_are_limited_by_method_and_path(user, far, dns, ca):
    seen = []

    class Api(HttpHandler):
        def do_GET(self):
            self.body()
            seen.append(f"{self.command} {self.path}")
            self.reply("{}", kind="application/json")

        do_PUT = do_GET

    dns.records["api.github.com"] = [PUBLIC]
    for port, tls in ((443, True), (8443, True), (80, False)):
        far.http(PUBLIC, port, Api, tls=ca.server("api.github.com") if tls else None)
    ca.trust()
    curl, api = "curl -sS --fail-with-body --path-as-is", "api.github.com/repos/acme"
    ways_around = [
        f"{curl} https://{api}/../evil", f"{curl} https://{api}/%2e%2e/evil",
        f"{curl} https://{api}/a%2fb", f"{curl} -H 'X-HTTP-Method-Override: PUT' https://{api}/a",
        f"{curl} -H 'x_http-method_override: PUT' https://{api}/a",
        f"{curl} -X PUT https://{api}/a", f"{curl} -X PUT http://{api}/a",
        f"{curl} -X PUT https://api.github.com:8443/a",
        f"{curl} -X PUT --resolve api.github.com:443:{PUBLIC} https://{api}/a",
        f"{curl} -k -X PUT -H 'Host: api.github.com' https://{PUBLIC}/a"]
    assert set(each(user, *ways_around)) == {"{}status 0"}  # the control
    seen.clear()

    user.config(f"allow-request = GET,HEAD {api}/*")
    good, gh, framing, *refused = each(
        user, f"{curl} 'https://api.github.com/repos/%61cme/app?page=2'",
        "GH_TOKEN=made-up gh api -X PUT repos/acme/app/contents/a -f content=a",
        f"{curl} -X GET -H 'Transfer-Encoding: chunked' -H 'Content-Length: 1' -d a "
        f"https://{api}/a",
        *ways_around)
    assert good == "{}status 0" and seen == ["GET /repos/%61cme/app?page=2"]
    remedy = f"allow-request = PUT {api}/app/contents/a"
    assert "gh: claude-sandbox: allow-request (" in gh and remedy in gh and "ambiguous" in framing
    assert not any(said.endswith("status 0") for said in refused) and "dot segment" in refused[0]
    assert remedy in [line.get("allow") for line in denials(user)]
