"""A company proxy on a LAN host, played by tinyproxy or microsocks."""
import base64
import hashlib
import select
import socket

import pytest
from keeper_support import HOST, REAL, api, keep_token
from net_helpers import attempts, log, python
from registries import cargo, company_ca, npm, pip, serve
from world import addresses as at
from world.network import HttpHandler
from world.user import wait_for

PASSWORD = "s3cret-pw"
CURL = "curl -ksS --max-time 20 -H Expect:"


def is_listening(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def start(machine, program, port):
    """Only the proxy's side knows the way out, and only the proxy knows names."""
    hosts = machine.root.write("/run/proxy-hosts", "".join(
        f"{addresses[0]} {name}\n" for name, addresses in at.NAMES.items()))
    with machine.far.inside():
        machine.root.popen("unshare", "-m", "sh", "-c",
                           f"mount --bind {hosts} /etc/hosts && exec {program}")
    wait_for(lambda: is_listening(at.NEIGHBOUR, port))
    return f"me:{PASSWORD.replace('-', '%2D')}@{at.NEIGHBOUR}:{port}"


@pytest.fixture
def proxy(machine):
    conf = machine.root.write("/run/proxy.conf", f"Port 3128\nListen {at.NEIGHBOUR}\n"
                              f"BasicAuth me {PASSWORD}\nConnectPort 443\nLogLevel Critical\n")
    url = "http://" + start(machine, f"tinyproxy -d -c {conf}", 3128)
    return {"HTTPS_PROXY": url, "http_proxy": url}


@pytest.fixture
def socks(machine):
    program = f"microsocks -i {at.NEIGHBOUR} -p 1080 -u me -P {PASSWORD} 2>/dev/null"
    return {"ALL_PROXY": "socks5h://" + start(machine, program, 1080)}


@pytest.fixture
def secure(machine, far, ca, proxy):
    """Gives the proxy a TLS port."""
    def unwrap(client):
        server = socket.create_connection((at.NEIGHBOUR, 3128))
        with server:
            while True:
                ready = [client] if client.pending() else select.select([client, server], [], [])[0]
                if not (data := ready[0].recv(1 << 16)):
                    return
                (server if ready[0] is client else client).sendall(data)
    far.tcp(at.NEIGHBOUR, 443, unwrap, ca.server("neighbour.lan"))
    machine.root.write("/etc/hosts", f"127.0.0.1 localhost\n{at.NEIGHBOUR} neighbour.lan\n")
    return {"HTTPS_PROXY": f"https://me:{PASSWORD}@neighbour.lan", "SSL_CERT_FILE": str(ca.file)}


@pytest.fixture
def cut_off(near, dns):
    near.ip("route delete default", "route delete ::/0")
    dns.records.clear()


def test_only_the_proxy_leads_out(user, far, ca, proxy, cut_off):
    class Site(HttpHandler):
        def do_POST(self):
            self.reply(f"{self.path} {len(self.body())} {self.headers['Proxy-Authorization']}\n")
    far.http(at.PUBLIC, 80, Site), far.http(at.PUBLIC, 443, Site, ca.server("public.example"))
    user.write("big", bytes(3 << 20))
    urls = "public.example/a?b public.example/c https://public.example"
    script = f"{CURL} --data-binary @big {urls}"
    expected = "".join(f"{path} {3 << 20} None\n" for path in ("/a?b", "/c", "/"))
    # Unsandboxed, one curl may reuse a connection that tinyproxy has closed without a word.
    control = f"for url in {urls}; do {CURL} --data-binary @big $url; done"
    assert user.sh(script).stdout == "" and user.sh(control, env=proxy).stdout == expected
    result = user.sandbox_sh(script, env=proxy)
    assert (result.stdout, result.stderr) == (expected, "")


@pytest.mark.parametrize("kind", ["socks", "secure"])
def test_socks_and_https_proxies(user, far, ca, cut_off, request, kind):
    class Site(HttpHandler):
        def do_POST(self):
            self.reply(self.body().decode()[::-1])
    far.http(at.PUBLIC, 80, Site), far.http(at.PUBLIC, 443, Site, ca.server("public.example"))
    big = "".join(map(str, range(900000)))
    user.write("big", big)
    script = f"""for url in public.example https://public.example https://{at.PUBLIC}; do
                     {CURL} --data-binary @big $url | sha256sum; done; env | grep -ci _proxy="""
    result = user.sandbox_sh(script, env=request.getfixturevalue(kind))
    digest = hashlib.sha256(big[::-1].encode()).hexdigest()
    assert (result.stdout, result.stderr) == (f"{digest}  -\n" * 3 + "0\n", "")


def test_the_keeper_works_behind_each_kind(dev, far, ca, proxy, socks, secure, cut_off):
    ca.trust()
    site = api(far, ca.server(HOST))
    keep_token(dev)
    for env in proxy, socks, secure:
        dev.sandbox_sh(f'curl -sS -H "X-Api-Key: $TOKEN" https://{HOST}', env=env, check=True)
    assert [request[2]["X-Api-Key"] for request in site.seen] == [REAL] * 3


@pytest.mark.parametrize("scheme", ["socks5", "SOCKS5H"])
def test_socks_carries_every_port_and_the_policy_applies(dev, far, dns, socks, scheme):
    servers = [far.tcp(address, 22) for address in (at.PUBLIC, at.OTHER_PUBLIC, at.PRIVATE)]
    far.tcp(at.PUBLIC6, 22), far.udp(at.PUBLIC, 7)
    dns.records["public.example"] = [at.OTHER_PUBLIC]  # the proxy knows another address
    env = {"ALL_PROXY": socks["ALL_PROXY"].replace("socks5h", scheme) + "/\r"}
    assert python(dev, f"""
        print(attempt("public.example", 22), attempt("{at.PUBLIC6}", 22),
              attempt("{at.PUBLIC}", 23), attempt("private.example", 22),
              datagram("{at.PUBLIC}", 7))
    """, env=env).stdout == "ok ok ECONNREFUSED EHOSTUNREACH EHOSTUNREACH\n"
    assert "UDP cannot go through the proxy" in log(dev, "--denied")[-1]["rule"]
    reached = servers[scheme == "socks5"]
    assert wait_for(lambda: reached.peers) != [at.HOST] and sum(len(s.peers) for s in servers) == 1


@pytest.mark.parametrize("url, trusted, words", [
    ("socks5h://me:wrong@{0}:1080", True, "did not accept the credentials"),
    ("socks5h://{0}:1080", True, "wants USER:PASSWORD@"),
    ("socks5h://{0}:1081", True, "cannot reach the proxy"),
    ("socks5h://{0}:7", True, "did not answer in SOCKS5"),
    ("socks4://{0}:1080", True, "must start with http://"),
    ("https://neighbour.lan", False, "is not trusted"), ("https://{0}", True, "address mismatch"),
    ("https://neighbour.lan:444", True, "hostname mismatch"),
    ("https://{0}:7", True, "did not answer in TLS"),
    ("http://{0}:3129", True, "cannot reach the proxy")])
def test_nothing_goes_past_a_proxy_that_fails(dev, far, ca, socks, secure, url, trusted, words):
    far.tcp(at.NEIGHBOUR, 444, tls=ca.server("other.example"))
    far.tcp(at.NEIGHBOUR, 7, lambda peer: (peer.recv(1 << 16), peer.sendall(b"what is this?")))
    servers = [far.tcp(at.PUBLIC, 443), far.tcp(at.PUBLIC, 22), far.udp(at.PUBLIC, 443)]
    env = {"ALL_PROXY": url.format(at.NEIGHBOUR)}
    if trusted:
        env["SSL_CERT_FILE"] = secure["SSL_CERT_FILE"]
    result = python(dev, f"""
        print(attempt("public.example", 443), attempt("{at.PUBLIC}", 22),
              datagram("public.example", 443))""", env=env)
    assert result.stdout.split() == ["EHOSTUNREACH"] * 3 and words in result.stderr
    assert not any(server.peers for server in servers)


def test_only_an_https_proxy_loads_a_tls_library(dev, machine, secure):
    def loads(env):
        process = dev.popen("claude-sandbox", "run", "--", "sh", "-c", "echo up; cat", env=env)
        assert process.stdout.readline() == "up\n"
        maps = machine.root.sh("cat /proc/$(pgrep ^sandbox-broker)/maps", check=True).stdout
        process.communicate("")
        return "libssl" in maps
    assert loads(secure) and not loads({"HTTPS_PROXY": f"http://{at.NEIGHBOUR}:3128"})


def test_git_and_an_agent_work_through_it(dev, machine, far, agents, proxy, cut_off, tmp_path):
    dev.sh(f"""git init -q {tmp_path}/r && cd {tmp_path}/r && git -c user.name=a -c user.email=a@b \
               commit -q --allow-empty -m one && git update-server-info""", check=True)
    with far.inside():
        machine.root.popen("python3", "-m", "http.server", "-b", at.NEIGHBOUR, "80", cwd=tmp_path)
    wait_for(lambda: is_listening(at.NEIGHBOUR, 80))
    dev.env.update(proxy)
    assert "one" in agents.call(
        dev, "claude", "git clone -q http://neighbour.lan/r/.git r && git -C r log --oneline")


@pytest.mark.parametrize("manager", [npm, pip, cargo])
def test_package_managers_work_through_it(dev, far, ca, proxy, cut_off, manager):
    files, install = manager(dev)
    fetched = serve(far, ca, files)
    company_ca(dev, ca, "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO")
    dev.sandbox_sh(install, env=proxy, check=True)
    assert fetched == list(files)


def test_the_password_stays_outside(user, far, proxy):
    class Mirror(HttpHandler):
        def do_GET(self):
            """Stands for squid's error page, which quotes the request."""
            self.send_response(503)
            self.send_header("X-Squid-Error", "ERR_DNS_FAIL 0")
            self.end_headers()
            self.wfile.write(str(self.headers).encode())
            self.close_connection = True
        do_TRACE = do_GET
    far.http(at.NEIGHBOUR, 8080, Mirror)
    proxy["http_proxy"] = proxy["http_proxy"].replace("3128", "8080")
    user.config("pass-env = HTTPS_PROXY, http_proxy")
    script = f"""env; cat /.claude-sandbox/plan.json /proc/*/environ
                 {CURL} public.example; {CURL} -X TRACE public.example"""
    secrets = "s3cret", base64.b64encode(f"me:{PASSWORD}".encode()).decode()
    assert all(secret in user.sh(script, env=proxy).stdout for secret in secrets)
    inside = user.sandbox_sh(script, env=proxy).stdout
    assert "could not reach it" in inside and not any(secret in inside for secret in secrets)


def test_policy_applies_through_it(dev, far, ca, dns, proxy):
    servers = [far.tcp(address, 443) for address in (at.PRIVATE, at.OTHER_PUBLIC, at.PUBLIC)]
    targets = [("private.example", 443), (at.PRIVATE, 443), ("other.example", 443),
               ("public.example", 443), (at.NEIGHBOUR, 3128)]
    assert [result == "ok" for result in attempts(dev, *targets, env=proxy)] \
        == [False, False, True, True, False]
    dns.records.clear()
    dev.config("allow-domain = public.example")
    assert [result == "ok" for result in attempts(dev, *targets, env=proxy)] \
        == [False, False, False, True, False]
    wait_for(lambda: [len(server.peers) for server in servers] == [0, 1, 2])
    assert dev.sandbox_sh(f"{CURL} --connect-to ::public.example: https://other.example",
                          env=proxy).returncode == 35


def test_only_no_proxy_and_a_private_service_go_direct(user, far, proxy):
    servers = [far.tcp(at.PUBLIC, 443), far.tcp(at.OTHER_PUBLIC, 443), far.tcp(at.PUBLIC, 2222),
               far.tcp(at.PRIVATE, 443), far.tcp(at.ROUTER, 5432)]
    ssh = far.tcp(at.PUBLIC, 22)
    user.config(f"allow-ip = {at.PRIVATE}, {at.ROUTER}")
    proxy["NO_PROXY"] = f"localhost, .other.example,10.0.0.0/8,{at.PUBLIC}:2222"
    targets = [(server.address, server.port) for server in servers]
    targets[1] = ("other.example", 443)
    result = python(user, f"for target in {[*targets, (at.PUBLIC, 22)]}: print(attempt(*target))",
                    env=proxy)
    assert result.stdout.split() == ["ok"] * 5 + ["EHOSTUNREACH"]
    wait_for(lambda: [server.peers == [at.HOST] for server in servers] == [False] + [True] * 4)
    assert not ssh.peers and f"refused {at.PUBLIC}:22; to connect without" in result.stderr


def test_a_silent_resolver_does_not_stop_it(dev, far, dns, proxy):
    far.http(at.PUBLIC, 80)
    dns.silent = True
    assert dev.sandbox_sh(f"{CURL} public.example", env=proxy).stdout == "hello"


@pytest.mark.parametrize("old, new, words", [
    ("s3cret", "wrong", "did not accept the credentials"),
    ("me:s3cret%2Dpw@", "", "wants USER:PASSWORD@"),
    ("3128", "3129", "cannot reach the proxy"), ("%2D", "/", "is not of the form"),
    *[("s3cret", f"a@s3cret{end}", "is not of the form") for end in "/?#"]])
def test_a_wrong_setting_is_named(dev, far, proxy, old, new, words):
    env = {name: value.replace(old, new) for name, value in proxy.items()}
    result = dev.sandbox_sh(f"{CURL} https://public.example", env=env)
    assert result.returncode and words in result.stderr and "s3cret" not in result.stderr
    assert result.returncode == 125 or "proxy" in log(dev)[-1]["error"]


def test_a_run_without_network_ignores_the_variables(dev):
    dev.config("egress = none")
    for value in "http://me:a/b@proxy", "socks5://proxy:1080":
        result = dev.sandbox("env", env={"ALL_PROXY": value}, check=True)
        assert "proxy" not in result.stdout and not result.stderr


def test_short_names_in_no_proxy_and_a_base_url(dev, machine, far, agents):
    server = far.http(at.NEIGHBOUR, 80)
    machine.root.write("/etc/resolv.conf", f"nameserver {at.RESOLVER}\nsearch lan\n")
    env = {"ANTHROPIC_BASE_URL": "http://neighbour", "NO_PROXY": "neighbour",
           "HTTP_PROXY": f"http://{at.NEIGHBOUR}:1"}
    assert dev.sandbox("curl", "-4s", "neighbour", agent="claude", env=env).stdout == "hello"
    assert server.peers == [at.HOST]


@pytest.mark.parametrize("login", ["", "me:pw@"])
def test_a_client_is_told_that_the_proxy_closes(dev, far, login):
    class Curt(HttpHandler):
        def do_POST(self):
            """Closes without a word, as tinyproxy does."""
            self.reply(self.body().decode())
            self.close_connection = True
    far.http(at.NEIGHBOUR, 3128, Curt)
    result = python(dev, """
        import http.client
        site = http.client.HTTPConnection("public.example")
        for body in "one", "two":
            site.request("POST", "/", body, {"Expect": "100-continue"})
            print(site.getresponse().read().decode())
    """, env={"http_proxy": f"http://{login}{at.NEIGHBOUR}:3128"})
    assert result.stdout == "one\ntwo\n"


def test_missing_credentials_are_named_for_plain_http(dev, proxy):
    result = dev.sandbox("curl", "-fs", "public.example",
                         env={"http_proxy": f"http://{at.NEIGHBOUR}:3128"})
    assert result.returncode == 22 and "wants USER:PASSWORD@" in result.stderr
