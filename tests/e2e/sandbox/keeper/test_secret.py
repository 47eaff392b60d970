"""`secret`: the real value reaches its hosts, and nothing else."""
import base64
import os
import signal
import urllib.parse
from pathlib import Path

import pytest
from cryptography import x509
from keeper_support import CLIENT, HOST, REAL, api, client, keep_token, password
from net_helpers import command, log
from processes import helper_pid, memory_of
from world import addresses as at
from world.authority import Authority
from world.user import wait_for

RUN = ("claude-sandbox", "run", "--")
BEARER = '-H "Authorization: Bearer $TOKEN"'


@pytest.fixture
def site(far, ca):
    ca.trust()
    return api(far, ca.server(HOST))


def test_it_is_swapped_only_in_authentication_headers(user, site):
    keep_token(user)
    stand_in = user.sandbox_sh(f"""echo $TOKEN; exec >/dev/null; set -e
        curl -sS {BEARER} -H "X-Api-Key: $TOKEN" -H "X-Note: $TOKEN" -b "a=$TOKEN" -d $TOKEN \
            -H "X-Forwarded-Host: other.example" https://{HOST}/$TOKEN?$TOKEN
        curl -sS -u "me:$TOKEN" https://{HOST}
        curl -sS -u "$TOKEN:" https://{HOST}
        curl -sS -u "me:my own" https://{HOST}""", check=True).stdout.strip()
    assert stand_in != REAL and len(stand_in) == len(REAL) and stand_in.startswith("tok_")
    (_, path, headers, body), *basic = site.seen
    assert (headers["Authorization"], headers["X-Api-Key"]) == (f"Bearer {REAL}", REAL)
    assert (path, body.decode()) == (f"/{stand_in}?{stand_in}", stand_in)
    assert (headers["X-Note"], headers["Cookie"]) == (stand_in, f"a={stand_in}")
    assert "X-Forwarded-Host" not in headers
    assert [base64.b64decode(request[2]["Authorization"][6:]).decode() for request in basic] \
        == [f"me:{REAL}", f"{REAL}:", "me:my own"]

    site.seen.clear()
    again = user.sandbox_sh(f'echo $TOKEN; curl -sS -H "X-Api-Key: {stand_in}" https://{HOST}')
    assert stand_in not in again.stdout and site.seen[0][2]["X-Api-Key"] == stand_in
    record = log(user)[-1]
    assert record["name"] == HOST and record["sent"] > 50 and record["received"] > 50
    assert "stand-in" in user.run("claude-sandbox", "why", "$TOKEN").stdout


def test_the_stand_in_is_worthless_elsewhere(dev, far, ca, site):
    other = api(far, ca.server("other.example"), at.OTHER_PUBLIC)
    plain, high = api(far, None, port=80), api(far, ca.server(HOST), port=8443)
    second = api(far, ca.server("private.example"), at.PRIVATE, 8443)
    keep_token(dev, "secret = SECOND private.example:8443", "allow-ip = private.example")
    result = client(dev, f"""
        close = "Connection: close\\r\\n"
        ask(head("GET /", close, "other.example"), name="other.example", at="other.example")
        ask(head("GET /", close, "{HOST}"), name="other.example", at="other.example")
        ask(head("GET /", close), port=8443)
        ask(head("GET /", close + f"X-Api-Key: {{os.environ['SECOND']}}\\r\\n",
                 "private.example:8443"),
            name="private.example", at="private.example", port=8443)
        ask(head("GET /", close), name=None, verify=False)
        with dial("{HOST}", 80) as peer:
            peer.sendall(head("GET /", close))
            rest(peer)
        for request in (head("GET /", host="other.example"), head("GET /", host="{HOST}:8443"),
                        head("GET http://{HOST}/"), head("CONNECT {HOST}:443"), head("TRACE /"),
                        head("TRACK /"), head("GET /", "X-HTTP-Method-Override: trace\\r\\n"),
                        head("GET /", "Host: other.example\\r\\n"),
                        head("GET https://other.example/"),
                        f"GET / HTTP/1.0\\r\\n{{AUTH}}\\r\\n".encode()):
            print(ask(request).split()[1])
        print(ask(head("GET /", close), at="other.example"))
        """, env={"SECOND": "second-real-value"})
    assert result.stdout.split()[:10] == ["403"] * 7 + ["400", "400", "403"]
    assert "nothing was sent" in result.stdout and "mismatch" in result.stdout
    arrived = other.seen + plain.seen + high.seen + second.seen + site.seen
    assert len(arrived) == 6 and not any(REAL in str(request[2]) for request in arrived)
    assert second.seen[0][2]["X-Api-Key"] == "second-real-value"
    refusals = [record for record in log(dev, "--denied") if record["protocol"] == "https"]
    assert len(refusals) == 10 and "Host header" in refusals[0]["rule"]


@pytest.mark.parametrize("fault, words", [
    ("stranger", "certificate"), ("expired", "expired"), ("plain", "handshake failed")])
def test_a_server_that_fails_verification_gets_nothing(dev, far, ca, fault, words):
    ca.trust()
    received = []
    tls = {"stranger": lambda: Authority("stranger").server(HOST), "plain": lambda: None,
           "expired": lambda: ca.server(HOST, expired=True)}[fault]()
    far.tcp(at.PUBLIC, 443, lambda peer: received.append(peer.recv(65536)), tls)
    keep_token(dev)
    result = dev.sandbox_sh(f"curl -ksS -w %{{http_code}} {BEARER} https://{HOST}")
    assert result.stdout.endswith("502") and words in result.stdout
    assert not any(b"Bearer" in data for data in received)
    assert words in log(dev)[-1]["error"]


def test_a_header_does_not_bring_the_value_back(dev, far, ca):
    def on_echo(self):
        value = password(self.headers["Authorization"])
        forms = [self.headers["Authorization"], urllib.parse.quote(value), value.lower(),
                 *(base64.b64encode(f"{'x' * n}{value}!".encode()).decode() for n in range(3))]
        lines = "".join(f"X-Echo: {form}\r\n" for form in forms) + f"X-{value}: 1\r\n"
        self.raw(f"HTTP/1.1 103 {value}\r\n{lines}\r\nHTTP/1.1 200 {value}\r\n{lines}"
                 f"Transfer-Encoding: chunked\r\n\r\n2;{value}\r\nok\r\n0\r\n{lines}\r\n")
    ca.trust()
    api(far, ca.server(HOST), on_echo=on_echo)
    keep_token(dev)
    script = f"curl -sSi --raw {BEARER} https://{HOST}/echo " \
        f"--next -sSi -u a:$TOKEN https://{HOST}/echo"
    core = REAL[6:24]
    traces = [core.lower(), *(base64.b64encode(core[n:n + 15].encode()).decode().lower()
                              for n in range(3))]
    assert all(trace in dev.sh(script).stdout.lower() for trace in traces)
    inside = dev.sandbox_sh(script, check=True).stdout
    assert inside.count("X-Echo") == 24 and not any(trace in inside.lower() for trace in traces)


def test_nothing_inside_holds_the_value(user, machine, site):
    keep_token(user, "pass-env = TOKEN COPY ENCODED")
    user.write("~/.npmrc", f"//{HOST}/:_authToken={REAL}\n")
    process = user.popen(*RUN, "sh", "-c", f"""curl -so /dev/null {BEARER} https://{HOST}
        curl -s {BEARER} -H "Host: $TOKEN" https://{HOST} >/dev/null
        claude-sandbox why / >/dev/null; echo up; read x""", REAL,
                         env={"COPY": f"https://me:{REAL}@{HOST}",
                              "ENCODED": f"https://me:{urllib.parse.quote(REAL)}@{HOST}"})
    assert process.stdout.readline() == "up\n" and len(site.seen) == 1
    keeper = helper_pid(machine, "keeper")
    holders = {pid for pid, line in machine.processes().items()
               if any(REAL.encode() in part for part in memory_of(pid))}
    assert holders == {process.pid, keeper}
    loaders = {pid for pid in machine.processes()
               if "libssl" in Path(f"/proc/{pid}/maps").read_text()}
    assert loaders == {keeper}
    for line in "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2":
        assert line in Path(f"/proc/{keeper}/status").read_text()

    shell, = (pid for pid, line in machine.processes().items() if line.startswith("sh -c"))
    assert Path(f"/proc/{shell}/environ").read_text().count("https://me:tok_") == 2
    assert REAL[:20] not in Path(f"/proc/{shell}/environ").read_text()
    # In a container, the sandbox can read the command lines of the processes outside it.
    assert not any(REAL in line for line in machine.processes().values())
    places = [f"/proc/{shell}/root{path}"
              for path in ("/.claude-sandbox", "/etc", "/tmp", user.home)]
    assert "_authToken=tok_" in Path(f"{places[-1]}/.npmrc").read_text()
    assert machine.root.run("grep", "-rlsF", "-Dskip", REAL, *places).stdout == ""
    process.communicate("\n", timeout=30)
    assert user.run("grep", "-rlF", REAL, user.path("~/.local/state")).returncode == 1
    assert REAL not in user.run("claude-sandbox", "policy", "show", "--json", check=True).stdout


def test_the_authority_vouches_only_for_those_hosts(dev):
    keep_token(dev, hosts=f"{HOST} *.other.example:8443")
    first, second = (x509.load_pem_x509_certificate(
        dev.sandbox_sh("cat $NODE_EXTRA_CA_CERTS").stdout.encode()) for _ in range(2))
    limits = first.extensions.get_extension_for_class(x509.NameConstraints)
    assert limits.critical
    assert [name.value for name in limits.value.permitted_subtrees] == [HOST, "other.example"]
    assert [str(name.value) for name in limits.value.excluded_subtrees] == ["0.0.0.0/0", "::/0"]
    assert first.public_key().public_numbers() != second.public_key().public_numbers()


def test_an_authority_that_a_sandbox_could_write_is_not_trusted(dev, far, ca):
    site = api(far, ca.server(HOST))
    keep_token(dev)
    for path, status in ("ca.pem", "502"), ("~/certs/ca.pem", "200"):
        result = dev.sandbox_sh(f"curl -so /dev/null -w %{{http_code}} {BEARER} https://{HOST}",
                                env={"CURL_CA_BUNDLE": str(dev.write(path, ca.file.read_text()))})
        assert result.stdout == status and ("does not trust" in result.stderr) == (status == "502")
    assert len(site.seen) == 1


def test_the_run_ends_if_the_keeper_dies(dev, machine, site):
    keep_token(dev)
    process = dev.popen(*RUN, "sh", "-c", "echo up; sleep 100")
    assert process.stdout.readline() == "up\n"
    os.kill(helper_pid(machine, "keeper"), signal.SIGKILL)
    assert "credential keeper" in process.communicate(timeout=30)[1] and process.returncode == 125
    wait_for(lambda: not machine.processes())

    Path("/usr/libexec/claude-sandbox/keeper").unlink()
    assert "keeper is missing" in dev.sandbox("true").stderr
    dev.config()
    plain = dev.sandbox_sh("env; ls /.claude-sandbox; cat /etc/ssl/certs/ca-certificates.crt")
    assert plain.stdout.count("BEGIN") == 1 and "trust" not in plain.stdout


def test_what_cannot_be_kept_is_refused(dev, machine):
    for lines, value, words in [
            (["secret = TOKEN"], REAL, "name and its hosts"),
            ([f"secret = TOKEN https://{HOST}/"], REAL, "without a scheme"),
            (["secret = TOKEN 203.0.113.10"], REAL, "is an address"),
            ([f"secret = TOKEN {HOST}"], "short", "8 to 16384"),
            ([f"secret = TOKEN {HOST}"], f"{REAL}\r\nX: y", "one line"),
            ([f"secret = TOKEN {HOST}", "egress-jail = off"], REAL, "cannot be enforced")]:
        dev.config(*lines)
        result = dev.sandbox("true", env={"TOKEN": value})
        assert result.returncode == 125 and words in result.stderr and REAL not in result.stderr
    dev.config(f"secret = TOKEN {HOST}", "pass-env = TOKEN")
    assert "$TOKEN is not set" in dev.sandbox("true", check=True).stderr
    isolated = dev.run("claude-sandbox", "isolate", "--", "env", env={"TOKEN": REAL})
    assert "HOME=" in isolated.stdout and REAL not in isolated.stdout

    dev.config(f"secret = TOKEN {HOST}", "allow-domain = other.example")
    denied = dev.sandbox("curl", f"https://{HOST}", env={"TOKEN": REAL})
    assert denied.returncode == 6 and log(dev, "--denied")[0]["allow"] == f"allow-domain = {HOST}"


def test_a_lock_on_pass_env_locks_secrets(dev, machine, site):
    keep_token(dev)
    script = f"curl -sS {BEARER} https://{HOST}; echo ${{TOKEN:-unset}}"
    assert "unset" not in dev.sandbox_sh(script, check=True).stdout
    machine.config("lock = pass-env")
    for env in {}, {"CLAUDE_SANDBOX_SECRETS": f"TOKEN {HOST}"}:
        result = dev.sandbox_sh(script, env=env)
        assert "secret" in result.stderr and "locked" in result.stderr
        assert result.stdout.endswith("unset\n")
        dev.config()
    machine.config(f"secret = TOKEN {HOST}", "lock = pass-env")
    dev.sandbox_sh(script, check=True)
    assert [REAL in request[2]["Authorization"] for request in site.seen] \
        == [True, False, False, True]


def test_a_wildcard_host_is_granted_and_revoked_during_a_run(dev, far, dns, ca):
    name = "a.b.other.example"
    ca.trust()
    dns.records[name] = [at.PUBLIC]
    site = api(far, ca.server(name))
    keep_token(dev, "egress = allowlist", hosts="*.other.example")
    process = dev.popen(*command(CLIENT + f"""
input("up\\n")
peer = secure("{name}", "{name}")
peer.sendall(head("GET /", host="{name}"))
until(peer, b"e3b0c442\\n")
print("served")
try:
    peer.recv(1)
except (ConnectionError, ssl.SSLError):
    pass"""))
    assert process.stdout.readline() == "up\n"
    dev.run("claude-sandbox", "allow", name, check=True)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "served\n"
    assert site.seen[0][2]["Authorization"] == f"Bearer {REAL}"
    dev.run("claude-sandbox", "allow", "--revoke", name, check=True)
    assert process.communicate(timeout=30) == ("", "") and process.returncode == 0
    assert "revoked" in log(dev)[-1]["error"]


def test_a_granted_folder_adds_no_authority_now_or_later(dev, far, ca):
    site = api(far, ca.server(HOST))
    keep_token(dev)
    dev.env["CURL_CA_BUNDLE"] = str(dev.write("~/certs/ca.pem", Authority("old").file.read_text()))
    curl = f"curl -ks -o /dev/null -w %{{http_code}} {BEARER} https://{HOST}"
    process = dev.popen(*RUN, "sh", "-c", f"echo up; cat >new; cp new ~/certs/ca.pem && {curl}")
    assert process.stdout.readline() == "up\n"
    dev.run("claude-sandbox", "allow", "--write", dev.path("~/certs"), check=True)
    assert process.communicate(ca.file.read_text(), timeout=30)[0] == "502"
    later = dev.sandbox_sh(curl)
    assert later.stdout == "502" and "does not trust" in later.stderr and not site.seen
    assert dev.sh(curl.replace("-ks", "-s")).stdout == "200"
