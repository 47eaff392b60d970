"""doctor: each finding is provoked, its fix is applied, and the line turns to ✓."""
import json
import re
from pathlib import Path

import pytest

from git_support import start_ssh_agent
from reports import INSIDE, Report, snapshot, without_podman  # noqa: F401
from world.addresses import PRIVATE, PUBLIC
from world.user import wait_for

PAGE = Path("/usr/local/share/claude-sandbox/troubleshooting.md")
DOCKER = """#!/bin/sh
socket=${DOCKER_HOST:-unix:///var/run/docker.sock}
exec curl -sS --unix-socket "${socket#unix://}" http://docker/version
"""
DAEMON = """
import http.server, socketserver, sys
class Version(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n99.1")
socketserver.UnixStreamServer(sys.argv[1], Version).serve_forever()
"""


def doctor(user, topic, *flags, **options):
    return Report(user, "doctor", *flags, **options).line("doctor", topic)


def entries():
    found = re.findall(r"^## (\d+)\. .* \(`(.*)`\)\n((?:(?!## ).*\n)*)", PAGE.read_text(), re.M)
    return {name: (int(number), text) for number, name, text in found}


def mend(user, topic, status="FAILED", kept=(), **options):
    """Sees the finding, adds the lines that doctor offers, sees ✓, and gives both lines."""
    report = Report(user, "doctor", **options)
    before = report.line("doctor", topic)
    assert (before["status"], report.status) == (status, int(status == "FAILED"))
    assert before["fix"]
    for line in before["fix"]:
        assert f"\n{line.split(' = ')[0]} = " in entries()[topic][1]
    user.config(*kept, *before["fix"])
    report = Report(user, "doctor", **options)
    after = report.line("doctor", topic)
    assert (after["status"], report.status) == ("OK", 0)
    return before, after


def test_topics_and_entries_agree(dev):
    lines = Report(dev, "doctor").groups["doctor"]
    assert {line["id"]: line["entry"] for line in lines} == {
        name: number for name, (number, _) in entries().items()}
    for name, (_, text) in entries().items():
        assert re.findall(r"^\*\*(.*?)\.\*\*", text, re.M) == [
            "Symptom", "Cause", "Fix", "Gives away"], name
    for engine in ("docker", "podman"):
        text = entries()[engine][1]
        assert text.index("companion") < text.index("allow-socket")


def test_changes_nothing(user, machine):
    user.sh("git init -q", check=True)
    user.env["PATH"] = f"{user.workspace}/bin:{user.env['PATH']}"
    before = snapshot(user.home, "/tmp", "/var/tmp", "/run")
    for flags in ((), ("--agent", "claude"), ("--agent", "codex")):
        assert Report(user, "doctor", *flags).status == 0
    assert snapshot(user.home, "/tmp", "/var/tmp", "/run") == before
    assert not machine.processes() and not machine.dns.queries


def test_ssh_agent(user):
    assert doctor(user, "ssh-agent")["status"] == "ABSENT"
    start_ssh_agent(user)
    text = user.run("claude-sandbox", "doctor").stdout
    assert re.search(r"✗ SSH agent.*\n.*→ 2\n.*\| SSH_AUTH_SOCK is not set\n.*\n.*ssh-agent = on\n"
                     rf".*entry 1 of {PAGE}\n", text)
    _, after = mend(user, "ssh-agent")
    assert after["evidence"] == "keys: 1, of which on hardware: 0"


def test_hardware_key_is_counted(dev):
    agent = r"""
import socket, struct, sys
def string(data): return struct.pack(">I", len(data)) + data
listener = socket.socket(socket.AF_UNIX); listener.bind(sys.argv[1]); listener.listen()
print(flush=True)
peer = listener.accept()[0]; peer.recv(5)
key = string(string(b"sk-ssh-ed25519@openssh.com") + string(bytes(32))) + string(b"token")
peer.sendall(string(b"\x0c" + struct.pack(">I", 1) + key))
"""
    dev.popen("python3", "-c", agent, dev.home / "s").stdout.readline()
    dev.config("ssh-agent = on")
    line = doctor(dev, "ssh-agent", env={"SSH_AUTH_SOCK": dev.home / "s"})
    assert line["evidence"] == "keys: 1, of which on hardware: 1"


def test_loopback_of_the_host_is_broken(dev, near):
    dev.config("egress-jail = off")
    near.ip("rule add pref 1 to 127.0.0.1 prohibit")
    near.ip("rule add pref 2 lookup local")
    near.ip("rule del pref 0")
    assert doctor(dev, "loopback-bind")["status"] == "OK"
    mend(dev, "loopback-fetch")

    dev.config("egress-jail = off")
    near.ip("address del 127.0.0.1/8 dev lo")
    assert doctor(dev, "loopback-fetch")["status"] == "ABSENT"
    mend(dev, "loopback-bind")


@pytest.mark.parametrize("call, bind, fetch", [("bind", "FAILED", "ABSENT"),
                                               ("connect", "OK", "FAILED")])
def test_inside_the_agents_own_sandbox(dev, machine, call, bind, fetch):
    machine.compile("tests/e2e/programs/refuse.c", "-lseccomp")
    report = Report(dev, "doctor",
                    within=(*INSIDE, "env", "CODEX_SANDBOX_NETWORK_DISABLED=1", "refuse", call))
    lines = [report.line("doctor", f"loopback-{step}") for step in ("bind", "fetch")]
    assert [line["status"] for line in lines] == [bind, fetch] and report.status == 1
    [failed] = [line for line in lines if line["status"] == "FAILED"]
    assert "codex's own sandbox" in failed["evidence"] and failed["exit_code"] == 1


@pytest.mark.parametrize("socket, env", [("/var/run/docker.sock", {}),
                                         ("/srv/d.sock", {"DOCKER_HOST": "unix:///srv/d.sock"})])
def test_docker(root, socket, env):
    assert doctor(root, "docker")["evidence"] == "not on PATH"
    root.write("/usr/local/bin/docker", DOCKER, 0o755)
    assert doctor(root, "docker", env=env)["status"] == "ABSENT"
    daemon = root.popen("python3", "-c", DAEMON, socket)
    wait_for(lambda: root.run("docker", env=env).stdout == "99.1")
    before, after = mend(root, "docker", env=env)
    assert before["exit_code"] == 7 and "curl: (7)" in before["stderr"]
    assert "companion" in before["evidence"] and after["evidence"].endswith("99.1")
    daemon.kill()
    daemon.wait()
    assert doctor(root, "docker", env=env)["status"] == "WARNING"


def test_podman(root):
    root.run("podman", "--version", check=True)  # from a cold disk it may outlast doctor's limit
    assert doctor(root, "podman")["status"] == "ABSENT"
    root.mkdir("/run/podman")
    root.popen("podman", "--storage-driver=vfs", "--cgroup-manager=cgroupfs", "system", "service",
               "--time=0")
    wait_for(lambda: root.run("podman", "--remote", "version").returncode == 0)
    mend(root, "podman")


def test_a_program_that_a_sandbox_could_have_written_is_not_run(dev):
    dev.write("bin/docker", "#!/bin/sh\ntouch ran\n", 0o755)
    line = doctor(dev, "docker", env={"PATH": f"/usr/local/bin:{dev.workspace}/bin:/usr/bin"})
    assert line["status"] == "WARNING" and not dev.path("ran").exists()


def test_no_user_namespaces(root):
    limited = ("unshare", "-Ur", "sh", "-c",
               'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"', "-")
    report = Report(root, "doctor", within=limited)
    assert "max_user_namespaces" in report.line("doctor", "user-namespaces")["evidence"]
    assert [report.line("doctor", topic)["status"] for topic in (
        "user-namespaces", "launch", "kernel", "path-order", "loopback-bind")] == [
        "FAILED", "FAILED", "OK", "OK", "ABSENT"]
    assert report.line("doctor", "launch")["exit_code"] == 125
    result = root.run(*limited, "claude-sandbox", "verify")
    assert result.returncode == 2 and "max_user_namespaces" in result.stderr
    assert doctor(root, "user-namespaces", within=limited[:2])["status"] == "OK"


def test_launcher_is_missing(dev):
    launcher = Path("/usr/libexec/claude-sandbox/claude-sandbox")
    launcher.rename(launcher.with_name("away"))
    report = Report(dev, "doctor", env={"PATH": "/build"})
    assert [report.line("doctor", topic)["status"] for topic in ("install", "launch")] == [
        "FAILED", "FAILED"]
    launcher.with_name("away").rename(launcher)
    assert Report(dev, "doctor", env={"PATH": "/build"}).status == 0


def test_old_kernel(dev):
    assert doctor(dev, "kernel", within=("setarch", "--uname-2.6"))["status"] == "FAILED"


def test_bad_configuration_stops_no_other_probe(dev):
    dev.config("ssh-agnet = on")
    report = Report(dev, "doctor")
    assert report.status == 1 and report.line("doctor", "user-namespaces")["status"] == "OK"
    assert "config:1" in report.line("doctor", "configuration")["evidence"]
    dev.config("ssh-agent = off")
    assert Report(dev, "doctor").status == 0


def test_install_path_order_and_copies(dev, agents):
    topics = ("install", "path-order", "unwrapped")
    report = Report(dev, "doctor")
    assert [report.line("doctor", topic)["status"] for topic in topics] == ["OK"] * 3
    Path("/usr/local/bin/pi").unlink()
    ahead = dev.write("~/.local/bin/claude", "#!/bin/sh\n", 0o755)
    bundled = dev.write("~/.vscode/extensions/anthropic.claude-code-2.1.0-linux-x64/resources/"
                        "native-binary/claude", "#!/bin/sh\n", 0o755)
    report = Report(dev, "doctor", env={"PATH": f"{ahead.parent}:{dev.env['PATH']}"})
    said = {topic: str(report.lines("doctor", topic)) for topic in topics}
    assert "/usr/local/bin/pi is missing" in said["install"] and str(ahead) in said["path-order"]
    assert str(bundled) in said["unwrapped"] and report.status == 0


def test_dns(dev, machine):
    assert doctor(dev, "dns")["status"] == "OK"
    machine.compile("tests/e2e/programs/refuse.c", "-lseccomp")
    assert doctor(dev, "dns", within=(*INSIDE, "refuse", "connect"))["status"] == "FAILED"
    machine.root.write("/etc/resolv.conf", "# nameserver 127.0.0.53\n")
    assert Report(dev, "doctor").lines("doctor", "dns")[-1]["status"] == "WARNING"


def test_program_that_is_invisible_inside(dev):
    dev.symlink("~/bin/tool", dev.write("~/.secret place/tool", "#!/bin/sh\n", 0o755))
    dev.config("hide = ~/bin/tool")
    env = {"PATH": f"{dev.env['PATH']}:{dev.home}/bin"}
    mend(dev, "path-entries", "WARNING", env=env)
    dev.sandbox("tool", env=env, check=True)


def test_hooks_that_do_not_last_are_explained(user):
    user.sh("git init -q && touch .pre-commit-config.yaml", check=True)
    assert "not carried back" in user.sandbox("touch", ".git/hooks/pre-commit").stderr
    line = doctor(user, "git-hooks")
    assert line["status"] == "WARNING"
    assert re.search("hooks inside does not last.*`pre-commit install` on the host",
                     line["evidence"])
    user.write(".git/hooks/pre-commit", "#!/bin/sh\n", 0o755)
    assert doctor(user, "git-hooks")["status"] == "OK"


def test_clone_that_borrows_objects(user):
    user.sh("git init -q ~/a && ln -s a ~/link && git -C ~/a -c user.name=a -c user.email=a@b "
            "commit -q --allow-empty -m a && git clone -q --shared ~/link .", check=True)
    assert user.sandbox("git", "log").returncode == 128
    mend(user, "git-objects")
    user.sandbox("git", "log", check=True)

    user.config()
    user.sh("git clone -q --shared . ~/second", check=True)
    lines = Report(user, "doctor", cwd="~/second").lines("doctor", "git-objects")
    assert [line["status"] for line in lines] == ["FAILED"] * 2
    user.config(*(line["fix"][0] for line in lines))
    user.sandbox("git", "log", cwd="~/second", check=True)


def test_only_objects_are_offered_from_a_forged_list_of_lenders(dev):
    dev.sh("git init -q && git init -q ~/other && mkdir -p ~/.ssh/pack", check=True)
    dev.config("git = direct")  # otherwise a run cannot write the host's list
    dev.sandbox_sh("ln -s ~/other/.git/objects innocent; printf '%s\\n' ~/.ssh ~ /gone/objects "
                   "$PWD/innocent >.git/objects/info/alternates", check=True)
    assert doctor(dev, "git-objects")["fix"] == [f"allow-read = {dev.home}/other/.git/objects"]


def test_denial_comes_with_its_line(dev, far):
    far.http(PRIVATE, 443, "hello")
    assert dev.sandbox("curl", f"{PRIVATE}:443").returncode == 7
    line = doctor(dev, "denials")
    assert line["status"] == "WARNING" and line["fix"] == [f"allow-ip = {PRIVATE}:443"]
    dev.config(*line["fix"])
    assert dev.sandbox("curl", f"{PRIVATE}:443").stdout == "hello"


def test_names_that_only_the_proxy_resolves(dev, far):
    proxy = far.tcp(PUBLIC)
    env = {"HTTPS_PROXY": f"http://me:hunter2@{PUBLIC}:{proxy.port}"}
    report = Report(dev, "verify", env=env)
    assert report.line("doctor", "proxy")["status"] == "WARNING" and not report.unusual
    assert "hunter2" not in str(report.groups) and not proxy.peers
    dev.config("allow-domain = @github @npm")
    assert doctor(dev, "proxy", env=env)["status"] == "OK"


def test_each_agent_gets_its_own_advice(dev):
    dev.write("~/.claude/settings.json", json.dumps(
        {"sandbox": {"enabled": True}, "permissions": {"deny": ["Bash(docker:*)"]}}))
    dev.write("~/.codex/config.toml", 'approval_policy = "never"\n')
    assert "ours stands in" in doctor(dev, "agent-sandbox", "--agent", "codex")["evidence"]
    dev.config("nested-namespaces = on")
    start_ssh_agent(dev)
    own = {"claude": ["allowLocalBinding", "permissions.deny", "settings.json"],
           "codex": ["network_access", "approval_policy", "config.toml"], "pi": []}
    for agent in own:
        text = dev.run("claude-sandbox", "doctor", "--agent", agent).stdout
        assert f"blocked by claude-sandbox, not by {agent}'s own settings" in text
        assert [word for words in own.values() for word in words if word in text] == own[agent]
    dev.write("~/.codex/config.toml", "[sandbox_workspace_write]\nnetwork_access = true\n")
    assert doctor(dev, "agent-sandbox", "--agent", "codex")["status"] == "OK"


@pytest.mark.parametrize("agent, file", [("claude", ".claude/settings.local.json"),
                                         ("codex", ".codex/config.toml")])
def test_settings_that_cannot_be_read_are_not_called_fine(dev, agent, file):
    dev.config("nested-namespaces = on")
    dev.write(file, "{")
    report = Report(dev, "doctor", "--agent", agent)
    for topic in ("agent-sandbox", "agent-approval"):
        line = report.line("doctor", topic)
        assert line["status"] == "WARNING" and f"{file}:1: not valid" in line["evidence"]


def test_logs_that_cannot_be_listed_are_not_called_empty(dev):
    dev.mkdir("~/.local/state/claude-sandbox/logs").chmod(0o300)
    line = doctor(dev, "denials")
    assert line["status"] == "WARNING" and "cannot list" in line["evidence"]
    result = dev.run("claude-sandbox", "log")
    assert result.returncode == 2 and "cannot list" in result.stderr


def test_the_real_codex_sandbox_is_told_from_ours(dev, agents):
    dev.config("nested-namespaces = on")
    said = agents.call(dev, "codex", "claude-sandbox doctor", "-s", "workspace-write")
    assert re.search("✗ loopback bind +codex's own sandbox", said) and "network_access" in said
    said = agents.call(dev, "codex", "claude-sandbox doctor", "-s", "workspace-write",
                       "-c", "sandbox_workspace_write.network_access=true")
    assert "✓ loopback bind" in said and "✓ loopback fetch" in said


def test_as_root_ours_always_stands_in(root):
    root.config("nested-namespaces = on")
    assert "ours stands in" in doctor(root, "agent-sandbox", "--agent", "codex")["evidence"]


@pytest.mark.parametrize("options, cause", [("ro", "Read-only file system"),
                                            ("size=4k", "No space left on device")])
def test_a_home_that_stops_every_launch(user, machine, options, cause):
    machine.root.sh(f"mkdir /srv/home; mount -t tmpfs -o {options},mode=777 none /srv/home;"
                    "head -c 9000 /dev/zero >/srv/home/filler")
    line = doctor(user, "launch", env={"HOME": "/srv/home"})
    assert (line["status"], line["stderr"]) == ("FAILED", cause)
    assert "/srv/home/.local/state/claude-sandbox" in line["evidence"]


def test_no_line_is_offered_for_a_locked_key(dev, machine):
    machine.config("lock = allow-ip")
    dev.sandbox("curl", PRIVATE)
    line = doctor(dev, "denials")
    assert line["fix"] == []
    assert f"conf:1, so ask its administrator for: allow-ip = {PRIVATE}:80" in line["evidence"]


def test_copies_that_install_leaves_in_place(dev, root):
    root.write("/usr/bin/codex", "#!/bin/sh", 0o755)
    aliased = dev.write("~/.claude/local/claude", "#!/bin/sh", 0o755)
    lines = Report(dev, "doctor").lines("doctor", "unwrapped")
    local, system = (line["evidence"] for line in lines)
    assert local.startswith(str(aliased)) and local.endswith("remove it if it stays")
    assert system.startswith("/usr/bin/codex") and system.endswith("with what installed it")
