"""The configuration's layers, and the commands that explain it."""
import json
import re
from pathlib import Path

import pytest

from git_support import git, make_repo
from unix_sockets import listen
from world.addresses import PRIVATE, PUBLIC


def show(user, *flags, **options):
    return json.loads(user.run("claude-sandbox", "policy", "show", "--json", *flags, check=True,
                               **options).stdout)


def values(plan, key):
    return [row["value"] for row in plan["settings"] if row["key"] == key]


def test_layers_scopes_and_variables(user, machine):
    machine.config("pass-env = A", "limit-tmp = 1G")
    machine.config("pass-env = C", name="20-late")
    machine.config("pass-env = B", name="10-early")
    machine.root.write("/etc/claude-sandbox.conf.d/old.conf.bak", "nonsense")
    user.config("pass-env = D", "[agent pi]", "pass-env = PI", "[workspace ~/project]",
                "pass-env = HERE", "[workspace ~/proj]", "pass-env = ELSEWHERE")
    env = {"CLAUDE_SANDBOX_PASS_ENV": "E\nF", "CLAUDE_SANDBOX_LIMIT_TMP": "1M",
           "CLAUDE_SANDBOX_LOCAL_PORTS": "81,82", "CLAUDE_SANDBOX_GPU": "",
           "CLAUDE_SANDBOX_OTHER": ""}
    plan = show(user, env=env, cwd=user.mkdir("sub"))
    assert values(plan, "pass-env") == ["A", "B", "C", "D", "HERE", "E", "F"]
    assert values(plan, "local-port") == ["81", "82"]
    assert "PI" in values(show(user, "--agent", "pi"), "pass-env")
    assert user.sandbox_sh("df --output=size /tmp", env=env).stdout.split()[1] == "1024"


def test_a_lock_holds_against_the_user(user, machine):
    machine.config("lock = allow-read")
    user.config(f"allow-read = {user.write('~/file', 'secret')}")
    result = user.sandbox_sh("cat ~/file", env={"CLAUDE_SANDBOX_ALLOW_READ": "~/file"})
    assert result.stdout == "" and result.stderr.count("locked at /etc/claude-sandbox.conf:1") == 2


@pytest.mark.parametrize("fault, cause", [
    ("echo 'alow-ip = 1' >$f",
     "config:1: unknown key 'alow-ip'; the nearest valid key is 'allow-ip'"),
    ("ln -s nowhere $f", "No such file"), ("mkfifo $f", "not a regular file"),
    ("rmdir ${f%/*}; ln -s nowhere ${f%/*}", "cannot follow the symlink"),
    ("truncate -s 1T $f", "larger than the limit"),
    ("export CLAUDE_SANDBOX_EGRES=none", "$CLAUDE_SANDBOX_EGRES: unknown key")])
def test_a_bad_configuration_stops_the_launch(user, fault, cause):
    folder = user.mkdir("~/.config/claude-sandbox")
    result = user.sh(f"f={folder}/config; {fault}; claude-sandbox run -- touch started")
    assert result.returncode == 125 and cause in result.stderr
    assert not user.path("started").exists()


def test_the_administrators_folder_behind_a_dangling_link(dev, root):
    root.symlink("/etc/claude-sandbox.conf.d", "/mnt/policy")
    result = dev.sandbox("true")
    assert result.returncode == 125 and "symlink /etc/claude-sandbox.conf.d" in result.stderr
    root.mkdir("/mnt/policy")
    dev.sandbox("true", check=True)


def test_a_planted_link_does_not_lend_a_section(user):
    user.config(f"[workspace {user.path('sub')}]", "allow-read = ~/secret")
    other = user.mkdir("~/other")
    user.sandbox("ln", "-s", other, "sub", check=True)
    assert "may have made the symlink" in user.sandbox("true", cwd=other).stderr


def test_show_changes_nothing_and_agrees_with_the_inside(user):
    outside = show(user, env={"TERM": "s3cret"})
    assert not user.path("~/.local").exists() and "s3cret" not in json.dumps(outside)
    assert {"kind": "write", "path": str(user.workspace), "source": str(user.workspace),
            "why": "workspace"} in outside["mounts"]
    inside = json.loads(user.sandbox("claude-sandbox", "policy", "show", "--json").stdout)
    assert inside["mounts"] == outside["mounts"]
    text = user.run("claude-sandbox", "policy", "show", cwd=user.mkdir("a\x1b[2Jb")).stdout
    assert "a\\x1b[2Jb" in text and "\x1b" not in text


@pytest.mark.parametrize("inside", [False, True])
def test_why(user, inside):
    config = user.config("hide = .env", "pass-env = WANTED", f"allow-ip = {PRIVATE}:5432",
                         "protect = rules")
    user.write(".env")
    user.mkdir("~/.aws")
    user.symlink("link", user.write("rules"))

    def verdict(target):
        run = user.sandbox if inside else user.run
        result = run("claude-sandbox", "why", "--json", target)
        answer = json.loads(result.stdout)
        assert result.returncode == (0 if answer["allowed"] else 1)
        return answer["allowed"], answer.get("access"), answer["rule"], answer["allow"]
    assert verdict("./new") == (True, "write", "workspace", None)
    assert verdict(".env") == (False, "none", f"hide ({config}:1)", None)
    assert verdict("link") == (True, "read", f"protect ({config}:4)", None)
    assert verdict("~/.aws") == (False, "scratch", "fresh home", f"allow-read = {user.home}/.aws")
    assert verdict("WANTED") == (True, None, f"pass-env ({config}:2)", None)
    assert verdict("$GH_TOKEN")[::3] == (False, "pass-env = GH_TOKEN")
    assert verdict("LD_PRELOAD")[::3] == (False, None)
    assert f"{config}:3" in verdict(f"{PRIVATE}:5432")[2]
    assert verdict(f"{PRIVATE}:22")[::3] == (False, f"allow-ip = {PRIVATE}:22")
    assert verdict(PUBLIC)[0]


def why(user, target, *within, **options):
    return json.loads(user.run(*within, "claude-sandbox", "why", "--json", target,
                               **options).stdout)


def test_why_offers_only_lines_that_work(dev, machine):
    odd = dev.write("~/notes #1 .txt", "shown")
    dev.config(why(dev, odd)["allow"])
    assert dev.sandbox("cat", odd).stdout == "shown"
    # At the end, the line could fall under a section that does not apply.
    assert "at the top of" in dev.run("claude-sandbox", "why", "GH_TOKEN").stdout
    dev.mkdir("~/.aws")
    for target in ("~", "/home", "/etc/resolv.conf", "/proc/cpuinfo", "DISABLE_AUTOUPDATER"):
        assert why(dev, target)["allow"] is None, target
    assert why(dev, "/etc/resolv.conf")["access"] == "scratch"
    assert why(dev, "DISABLE_AUTOUPDATER")["rule"] == "set by the sandbox itself"
    assert why(dev, "ANTHROPIC_API_KEY")["rule"] == "claude gets it; ask with --agent claude"
    assert why(dev, "SSH_AUTH_SOCK")["allow"] == "ssh-agent = on"
    machine.config("lock = allow-read, pass-env, allow-ip")
    for target in ("~/.aws", "GH_TOKEN", f"{PRIVATE}:22"):
        answer = why(dev, target)
        assert answer["allow"] is None and "locked at /etc/claude-sandbox.conf:1" in answer["rule"]


def test_whys_advice_is_safe_to_follow(user):
    user.workspace = user.mkdir("~/code/app")
    user.write("~/.ssh/id_ed25519")
    user.write("~/deploy", "-----BEGIN OPENSSH PRIVATE KEY-----")
    user.write("~/tls.pem", "-----BEGIN PRIVATE KEY-----")
    user.write("~/.aws/config")
    inside = ("claude-sandbox", "run")
    with listen(user, "~/docker.sock"), listen(user, "~/plain"):
        for target, line, advice, places in (
                ("~/absent.txt", None, "does not exist", [()]),
                ("~/.ssh/id_ed25519", "ssh-agent = on", "cannot read", [(), inside]),
                ("~/.ssh", "ssh-agent = on", "cannot read", [(), inside]),
                ("~/deploy", "ssh-agent = on", "cannot read", [()]),
                ("~/tls.pem", None, "private key", [()]),
                ("~/docker.sock", f"allow-socket = {user.home}/docker.sock", "as good as the host",
                 [(), inside]),
                ("~/plain", f"allow-socket = {user.home}/plain", "socket", [()]),
                ("~/.aws", f"allow-read = {user.home}/.aws", "holds credentials", [(), inside]),
                ("../w", None, f"allow-write = {user.home}/code/w", [()])):
            for within in places:
                answer = why(user, target, *within)
                assert answer["allow"] == line and advice in answer["advice"], target
    # From inside, the answer tells nothing about the host's files.
    assert why(user, "~/deploy", *inside)["advice"] == why(user, "~/deplox", *inside)["advice"]
    said = user.sandbox("claude-sandbox", "why", "~/deploy").stdout
    assert f"sandbox allow {user.home}/deploy" in said and f"sandbox ask {user.home}/deploy" in said


def test_why_tells_a_new_path_from_a_host(dev):
    assert why(dev, "src/new.c")["access"] == "write"
    assert why(dev, "public.example/a")["kind"] == why(dev, "localhost/a")["kind"] == "host"
    assert dev.run("claude-sandbox", "why", "$").returncode == 2


def test_why_inside_a_workspace_that_is_not_utf8(dev):
    answer = why(dev, "./x", "claude-sandbox", "run", cwd=dev.mkdir("~/caf\udce9"))
    assert answer["access"] == "write"
    said = [dev.run(*wrapper, "claude-sandbox", "why", "./x", cwd="~/caf\udce9", text=False).stdout
            for wrapper in ((), ("claude-sandbox", "run"))]
    assert said[0] == said[1] != b""


def test_a_path_that_would_be_skipped_is_pointed_out(dev):
    dev.write("secrets/key")
    dev.write(".env")
    dev.config("hide = /secrets", "allow-read = /srv/*", "hide = .evn", "hide = .env")
    said = dev.sandbox("true", check=True).stderr.splitlines()
    assert len(said) == 2 and "wildcards" in said[0] and said[1].endswith("write ./secrets")
    notes = dev.run("claude-sandbox", "policy", "check", check=True).stdout
    assert "config:3): .evn matches nothing" in notes and "config:4" not in notes
    dev.config("hide = .env;secrets")
    assert "a line of its own" in dev.sandbox("true").stderr


def test_check_judges_a_file_as_a_launch_would(dev):
    config = dev.config("lock = gpu")
    own = dev.run("claude-sandbox", "policy", "check", config)
    assert own.returncode == 1 and "only in a file under /etc" in own.stderr
    config.unlink()
    assert dev.run("claude-sandbox", "policy", "check", ".").returncode == 2
    inside = dev.sandbox("claude-sandbox", "policy", "check")
    assert inside.returncode == 2 and "not visible inside" in inside.stderr
    script = "echo write build | claude-sandbox policy check <(echo gpu) --expect /dev/stdin"
    piped = dev.run("bash", "-c", script, check=True)
    assert "1 of 1" in piped.stdout


def test_check_with_a_table(user, dns):
    user.config("nonsense")
    user.write("team.conf", "lock = egress\nallow-domain = *.example.com\nprotect = deploy\n")
    user.mkdir("deploy")
    good = ("allow api.example.com:443", "deny other.example", f"deny {PRIVATE}:80",
            "deny GH_TOKEN",
            "DENY '~/.ssh'", "write ./src", "read-only deploy")

    def check(*lines):
        user.write("table", "\r\n".join(lines))
        return user.run("claude-sandbox", "policy", "check", "team.conf", "--expect", "table")
    assert (check(*good).returncode, dns.queries) == (0, [])
    missed = check(*good, "allow example.org", "write deploy")
    assert missed.returncode == 1 and "table:8: expected allow" in missed.stdout
    assert "7 of 9" in missed.stdout
    assert check("permit x").returncode == check("# nothing").returncode == 2
    assert user.run("claude-sandbox", "policy", "check").returncode == 1
    assert user.run("claude-sandbox", "policy", "check", "absent").returncode == 2


def test_the_manuals_examples_are_valid(root):
    pages = [Path("/src/README.md"), *Path("/src/docs").glob("*.md")]
    examples = [text for page in pages
                for text in re.findall(r"^ *```ini\n(.*?)^ *```", page.read_text(), re.M | re.S)]
    assert len(examples) > 10
    for text in examples:
        root.run("claude-sandbox", "policy", "check", root.write("example", text), check=True)


def test_only_the_last_search_line_completes_a_short_name(dev, machine):
    machine.root.write("/etc/resolv.conf", "domain old.example\nsearch new.example\n")
    dev.config("allow-domain = wiki")
    table = dev.write("table", "allow wiki.new.example\ndeny wiki.old.example\n")
    result = dev.run("claude-sandbox", "policy", "check", "--expect", table)
    assert result.returncode == 0 and "2 of 2" in result.stdout


def test_dot_files_that_look_like_work_are_kept(user):
    user.write("~/.npmrc", "fund=false\n")
    noise = ("cd; mkdir -p .npm/_logs .config/go/telemetry .ssh .pyenv/shims; for file in .lesshst "
             ".bash_history .npm/_logs/a.txt .config/go/telemetry/a .ssh/known_hosts "
             ".pyenv/shims/a; do echo x >$file; done; touch .inputrc; cat .npmrc")
    assert user.sandbox_sh(noise, check=True).stderr == ""
    said = user.sandbox_sh(f"{noise}; mkdir -p .local/bin; for file in .bashrc .npmrc .ssh/config "
                           ".local/bin/tool; do echo work >>$file; done", check=True).stderr
    assert "(~/.bashrc, ~/.local/bin/tool, ~/.npmrc, ~/.ssh/config)" in said
    assert Path(said.split(" in ")[-1].strip(), ".npmrc").read_text().endswith("work\n")


@pytest.mark.parametrize("workspace, place", [
    ("~/project", "../w"), ("~/project", "~/.trees/w"), ("~/code/app", "../w")])
def test_a_worktree_outside_names_the_key_that_permits_it(dev, workspace, place):
    dev.workspace = make_repo(dev, workspace)
    assert "allow-write = " in dev.sandbox_sh(f"git worktree add -q {place}").stderr
    folder = dev.mkdir(place).resolve()
    dev.config(f"allow-write = {folder}")
    assert "worktree" not in dev.sandbox_sh(
        f"git worktree add -q {place} && cd {place} && git commit -qm there --allow-empty",
        check=True).stderr
    assert "allow-write = " in dev.sandbox_sh(f"git worktree add -q {place}2").stderr
    result = dev.sandbox_sh("command -v git")
    assert (result.stdout, result.stderr) == ("/usr/bin/git\n", "")
    assert git(dev, "log", "-1", "--format=%s", cwd=folder) == "there"
