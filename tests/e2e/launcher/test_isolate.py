"""isolate: what gets in, what stays, and what the report says."""
import hashlib
import json
import os
import signal
import termios
from pathlib import Path

import pytest

from by_turns import by_turns
from processes import kill_at_first_file, traces_isolate
from world.addresses import OTHER_PUBLIC, PUBLIC
from world.agents import FOLDER, KEY, ONE_PROMPT
from world.model import ANSWER
from world.user import wait_for

ISOLATE = ("claude-sandbox", "isolate")


def isolate(user, *words, **options):
    """The result has the JSON report, and its first run, as well."""
    file = user.mkdir(f"/tmp/reports-{user.name}") / "report.json"
    file.unlink(missing_ok=True)
    result = user.run(*ISOLATE, "--report", file, *words, **options)
    result.report = json.loads(file.read_text()) if file.exists() else None
    result.first = next(iter(result.report["runs"]), None) if result.report else None
    return result


def sh(script):
    return ("--", "sh", "-c", script)


def sha256(content):
    return hashlib.sha256(content.read_bytes() if isinstance(content, Path)
                          else content.encode()).hexdigest()


def written(run):
    return {item["path"].replace(run["home"], "~").replace(run["working_folder"], "."): item
            for item in run["written"]}


def host_files(user):
    roots = (user.home, "/tmp", "/var/tmp", "/dev/shm", "/run", "/var/lib/claude-sandbox")
    return {(path, path.is_file() and path.stat().st_ctime_ns) for root in roots
            for path in Path(root).rglob("*") if "reports-" not in str(path)}


def script(user, name, body):
    return user.write(name, f"#!/bin/sh\n{body}\n", 0o755)


def test_streams_and_status_pass_through(user):
    data = bytes(range(256)) * 1000
    result = user.run(*ISOLATE, *sh("cat; echo oops >&2; exit 42"), input=data)
    assert (result.returncode, result.stdout) == (42, data)
    assert result.stderr.startswith(b"oops\nclaude-sandbox: isolate sh -c")
    assert sha256(Path("/bin/sh")).encode() in result.stderr
    assert isolate(user, "no-such-tool").returncode == 127
    assert isolate(user, user.write("plain.txt")).returncode == 126
    assert isolate(user, *sh("kill -9 $$")).returncode == 137


def test_nothing_leaks_in(user, machine):
    user.write("~/.toolrc", "x")
    user.write("notes", "x")
    user.config("pass-env = LEAK", "allow-read = ~/.toolrc")
    machine.config("pass-env = LEAK", f"allow-write = {user.workspace}")
    probe = f'echo "$LEAK"; ls -A ~ . {user.home}/.toolrc {user.workspace}/notes 2>&- | grep -v :'
    assert "leaked" in user.sandbox_sh(probe, env={"LEAK": "leaked"}).stdout
    first, second = (isolate(user, *sh(probe), env={"LEAK": "leaked"}) for _ in range(2))
    assert first.stdout.strip() == "" and first.first["home"] != second.first["home"]
    assert first.first["working_folder"] != second.first["working_folder"]


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_nothing_stays(user, machine, ending):
    user.write("~/.sh/history")
    before = host_files(user)
    process = user.popen(*ISOLATE, "--file", "~/.sh", *sh(
        "for d in ~ ~/.sh . /tmp /var/tmp /dev/shm /run; do echo x >$d/history; done; "
        "curl -s public.example; echo up; cat"))
    assert process.stdout.readline() == "up\n"
    if ending:
        process.send_signal(ending)
        assert process.wait(20) == (-9 if ending == signal.SIGKILL else 143)
    process.communicate(timeout=20)
    wait_for(lambda: not machine.processes())
    assert host_files(user) == before


def test_killed_while_the_decoy_is_out(dev, machine):
    root = dev.mkdir("~/root/big").parent
    dev.sh("seq 2000 | xargs touch", cwd="~/root/big", check=True)
    process = kill_at_first_file(dev, root, *ISOLATE, "--watch", root, "--", "true")
    assert process.returncode == -signal.SIGKILL, "the decoy never showed"
    wait_for(lambda: not machine.processes())
    assert os.listdir(dev.path("~/root")) == ["big"]


def test_files_variables_and_outputs(user):
    token = user.write("~/.config/tool/token", "token-one", 0o600)
    user.write("src/in.txt", "input")
    result = isolate(
        user, "--file", token, "--file", "src", "--file", "src/in.txt=~/renamed",
        "--env", "API_TOKEN", "--env", "MODE=ci", "--keep", "out", "--keep", "~/renamed=copy",
        *sh("cat ~/.config/tool/token src/in.txt; echo $API_TOKEN $MODE; mkdir out; "
            "printf token-two >~/.config/tool/token; rm src/in.txt; echo made >out/a"),
        env={"API_TOKEN": "hunter2-hunter2"})
    assert (result.returncode, result.stdout) == (0, "token-oneinputhunter2-hunter2 ci\n")
    assert (token.read_text(), user.read("src/in.txt")) == ("token-one", "input")
    assert (user.read("out/a"), user.read("copy")) == ("made\n", "input")
    assert {path: item["change"] for path, item in written(result.first).items()} == {
        "~/.config/tool/token": "changed", "./src/in.txt": "removed", "./out": "created",
        "./out/a": "created"}
    assert result.first["state_roots"] == ["~/.config/tool"]
    inherited = result.report["inherited"]
    assert {"name": "MODE", "value": "ci"} in inherited["variables"]
    assert {"name": "LANG", "value": "C.UTF-8"} in inherited["variables"]
    assert {"name": "API_TOKEN", "sha256": sha256("hunter2-hunter2")} in inherited["variables"]
    assert inherited["files"][0]["sha256"] == sha256(token) and "hunter2" not in str(result.report)


def test_an_output_must_be_real(user):
    for body in ("true", "ln -s /etc/passwd out", "mkfifo out"):
        result = isolate(user, "--keep", "out", *sh(body))
        assert result.returncode == 1 and "--keep ./out" in result.stderr
    assert isolate(user, "--keep", "d/passwd", *sh("ln -s /etc d")).returncode == 1
    assert not os.listdir(user.workspace)


@pytest.mark.parametrize("output", ["out", "out/part"])
def test_an_output_has_its_name_only_when_it_is_whole(dev, machine, output):
    script = f"mkdir -p $(dirname {output}); head -c 100M /dev/zero >{output}"
    process = kill_at_first_file(dev, dev.workspace, *ISOLATE, "--no-watch", "--keep", "out",
                                 *sh(script))
    assert process.returncode == -signal.SIGKILL, "nothing was copied"
    wait_for(lambda: not machine.processes())
    left = os.listdir(dev.workspace)
    assert not left or (left == ["out"] and dev.path(output).stat().st_size == 100 << 20)

    full = dev.mkdir("~/full")
    machine.root.run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", full, check=True)
    result = isolate(dev, "--keep", "out", *sh(script.replace("100M", "2M")), cwd=full)
    assert result.returncode == 1 and "No space left" in result.stderr and not os.listdir(full)


@traces_isolate
def test_only_the_warden_reads_what_the_tool_wrote(root):
    trace = root.path("~/trace")
    root.run("strace", "-fyo", trace, "-e", "trace=execve,clone,?fork,pread64,sendfile",
             *ISOLATE, "--private", "needle", "--keep", "secret",
             *sh("echo needle >secret; chmod 0 secret"), check=True)
    calls = [line.split(maxsplit=1) for line in trace.read_text().splitlines()]
    wardens = {pid for pid, call in calls if '["sandbox-warden"]' in call}
    jobs = {call.split()[-1] for pid, call in calls
            if pid in wardens and ("clone" in call or "fork" in call)}
    readers = {pid for pid, call in calls if "/secret>" in call}
    assert len(readers) == 2 and readers <= jobs and root.read("secret") == "needle\n"


def test_root_keeps_and_audits_in_another_users_folder(root, dev):
    dev.mkdir("closed").chmod(0o700)
    dev.workspace.chmod(0o777)
    result = isolate(root, "--write-cwd", *sh("touch new"), cwd=dev.workspace)
    assert result.returncode == 0 and list(written(result.first)) == ["./new"]
    isolate(root, "--keep", "a", *sh("echo 1 >a"), cwd=dev.path("closed"), check=True)
    assert dev.read("closed/a") == "1\n"


def test_current_folder(user):
    user.sh("git init -q; echo old >a; echo old >b", check=True)
    victim = user.write("~/victim", "mine")
    result = isolate(user, "--read-cwd", *sh("cat a; echo new >a"))
    assert (result.stdout, user.read("a")) == ("old\n", "old\n")
    tool = script(user, "tool", f"echo new >>a; rm b; touch .git/hooks/x; ln -s {victim} report")
    result = user.run(*ISOLATE, "--write-cwd", "--report", "report", "--", tool)
    assert (user.read("a"), victim.read_text()) == ("old\nnew\n", "mine")
    assert list(written(json.loads(user.read("report"))["runs"][0])) == ["./a", "./b", "./report"]


def test_private_strings_and_hostile_files(user):
    result = user.run(*ISOLATE, "--private", "acme-merger", "--private-env", "WHO", *sh(
        "mkdir ~/.t; cd ~/.t; echo acme-merger >log; echo acme >clean; ln -s ada-lovelace link; "
        "truncate -s 1T sparse; echo ada-lovelace >>sparse; mkfifo fifo; "
        "touch \"$(printf 'a\\033]0;x\\nb')\"; chmod 0 log . ~"), env={"WHO": "ada-lovelace"})
    assert result.returncode == 0
    assert [line.split()[1] for line in result.stderr.splitlines() if "HOLDS" in line] == [
        "~/.t/link", "~/.t/log", "~/.t/sparse"]
    assert "a\\x1b]0;x\\nb" in result.stderr and "acme-merger" not in result.stderr
    many = user.run(*ISOLATE, "--private", "acme-merger", *sh(
        "mkdir d; touch $(seq -f d/%g 200) z; echo acme-merger >d/77")).stderr
    assert [line.split()[1] for line in many.splitlines() if "created" in line] == [
        "./d", "./d/77", "./z"] and "200 entries" in many
    deep = isolate(user, *sh("mkdir -p $(seq -s / 300)"))
    assert deep.returncode == 1 and "too deep" in deep.stderr


def test_network(user, far, machine):
    public, other = far.http(PUBLIC, 80, "one"), far.http(OTHER_PUBLIC, 80, "two")
    fetch = sh(f"curl -s public.example; curl -s other.example; curl -s {OTHER_PUBLIC}")

    def tried(result):
        return {(host["host"], host["allowed"]) for host in result.first["hosts"]}
    result = isolate(user, *fetch)
    assert result.stdout == "" and not public.peers
    assert {("public.example", False), (f"{OTHER_PUBLIC}:80", False)} <= tried(result)
    result = isolate(user, "--domain", "public.example", *fetch)
    assert result.stdout == "one" and not other.peers
    assert {("public.example:80", True), ("other.example", False)} <= tried(result)
    assert isolate(user, "--network", *fetch).stdout == "onetwotwo"

    machine.config("allow-domain = other.example", "lock = allow-domain", "lock = egress")
    assert isolate(user, *fetch).stdout == ""
    assert isolate(user, "--network", *fetch).stdout.startswith("two")
    assert "locked" in isolate(user, "--domain", "public.example", *fetch).stderr
    machine.config("egress = none", "lock = egress")
    assert "locked" in isolate(user, "--network", *fetch).stderr


def test_follows_shims_from_the_runs_own_folder(user):
    start = "#!/usr/bin/env python3\nimport os; os.popen('git --version').read()\n"
    tools = {number: user.write(f"~/.asdf/installs/{number}/tool", f"{start}print('tool {number}')",
                                0o755) for number in ("1.0", "2.0")}
    shim = script(user, "~/.asdf/shims/tool", f'exec {user.home}/.asdf/installs/'
                  '$(cat .tool-version 2>/dev/null || echo 1.0)/tool "$@"')
    user.write(".tool-version", "2.0")
    user.env["PATH"] = f"{shim.parent}:{user.env['PATH']}"
    for flags, version in (((), "1.0"), (("--read-cwd",), "2.0"),
                           (("--file", ".tool-version"), "2.0")):
        result = isolate(user, *flags, "--", "tool")
        tool = result.report["tool"]
        assert result.stdout.strip() == tool["version"] == f"tool {version}"
        assert (tool["path"], tool["sha256"]) == (str(tools[version]), sha256(tools[version]))
        chain = [step["path"] for step in tool["chain"]]
        assert chain[0] == str(shim) and os.path.realpath("/usr/bin/python3") in chain
    unasked = isolate(user, "--version-flag", "", "--", "tool").report["tool"]
    assert (unasked["path"], unasked["version"], unasked["followed"]) == (str(shim), None, False)


def test_watch(user):
    root = user.write("~/.sh/projects/a/log").parents[2]
    index = user.write("~/.sh/index", "aaa")
    watch = isolate(user, *sh("mkdir ~/.sh; echo x >~/.sh/index")).report["watch"][0]
    assert watch == {"root": str(root), "exists": True, "decoy": "root", "entries_before": 4,
                     "entries_after": 4, "index_files": 1, "index_unchanged": True,
                     "differences": []}

    process = user.popen(*ISOLATE, "--watch", root, "--watch", "~/later", *sh("echo up; cat"))
    assert process.stdout.readline() == "up\n"
    times = index.stat()
    index.write_text("bbb")
    os.utime(index, ns=(times.st_atime_ns, times.st_mtime_ns))
    (root / "projects/a/log").unlink()
    later = user.write("~/later")
    report = process.communicate(timeout=20)[1]
    assert process.returncode == 1
    assert "4 entries before, 3 after; index files (1) CHANGED" in report
    for line in (f"changed on the host: {index}", f"removed on the host: {root}/projects/a/log",
                 f"created on the host: {later}"):
        assert line in report


def test_expect(user):
    tool = script(user, "tool", '[ "$1" = --version ] && echo "tool v1.2.3 (x)" || echo ran')
    given = ("--env", "MODE=ci", "--env", "TOKEN=first-secret")
    right = ("MODE=ci", "version=1.2.3", f"sha256={sha256(tool)}", f"file:tool={sha256(tool)}",
             f"TOKEN=sha256:{sha256('first-secret')}")
    assert isolate(user, *given, *(f"--expect={e}" for e in right), "./tool").stdout == "ran\n"
    for wrong, message in [
            ("MODE=dev", "expected dev, found ci"), ("UNSET=1", "found no such variable"),
            ("version=1.2", "expected 1.2, found tool v1.2.3"),
            (f"sha256={'0' * 64}", f"expected {'0' * 64}, found {sha256(tool)}"),
            (f"./missing={'0' * 64}", "found no readable file"),
            ("TOKEN=other-secret", f"found sha256:{sha256('first-secret')}")]:
        result = isolate(user, *given, "--expect", wrong, "./tool")
        assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
        assert "-secret" not in result.stderr


def test_the_version_question_gets_no_credential(dev):
    """The tool runs before its digest is judged. Its answer is the one thing that gets out."""
    tool = script(dev, "tool", "echo 1 $MODE $TOKEN $(cat ~/.token .env; "
                  "grep -ahos 'third-secre[t]' /proc/*/cmdline; echo x >>made && echo wrote)")
    dev.write("~/.token", "first-secret")
    dev.write(".env", "second-secret")
    given = ("--env", "MODE=ci", "--env", "TOKEN=third-secret", "--file", "~/.token")
    result = isolate(dev, *given, "--file", ".env", "--file", "tool", "./tool")
    assert result.stdout == "1 ci third-secret first-secretsecond-secretwrote\n"
    assert result.report["tool"]["version"] == "1 ci wrote"
    dev.path(".env").unlink()
    result = isolate(dev, *given, "--write-cwd", f"--expect=sha256={'0' * 64}", tool)
    assert (result.returncode, result.report["tool"]["version"]) == (1, "1 ci")
    assert not dev.path("made").exists()


def test_local_port(user, near, far):
    wanted, other = near.http("127.0.0.1", 8000, "one"), near.http("127.0.0.1", 8001, "two")
    public = far.http(PUBLIC, 80, "three")
    fetch = "curl -s 127.0.0.1:8000; curl -s 127.0.0.1:8001; curl -s public.example"
    assert isolate(user, *sh(fetch)).stdout == "" and not wanted.peers
    result = isolate(user, "--local-port", 8000, "--validate", "! curl -s 127.0.0.1:8000",
                     *sh(fetch))
    assert result.stdout == "one" and len(wanted.peers) == 1 and not other.peers + public.peers
    assert [host["host"] for host in result.first["hosts"] if host["allowed"]] == ["127.0.0.1:8000"]
    assert user.sh(fetch).stdout == "onetwothree"


def test_fail_on(user):
    for text, status in (("ok\\nPolicy error: x\\n", 1), ("no Policy error: x\\n", 0),
                         ("\\033[31mPolicy error", 1)):
        result = isolate(user, "--fail-on", "Policy error",
                         *sh(f"echo Policy error; printf '{text}' >&2"))
        assert result.returncode == status
        assert result.stderr.startswith(text.encode().decode("unicode_escape"))


def test_validate(user, far):
    server = far.http(PUBLIC, 80, "online")
    user.write("policy", "good")
    common = ("--file", "policy", "--domain", "public.example", "--fail-on", "warning:")
    result = isolate(user, *common, "--validate", "cat policy; ! curl -s public.example",
                     *sh("cat; curl -s public.example"), input="input ")
    assert (result.returncode, result.stdout, result.stderr) == (0, "input online", "good")
    assert len(server.peers) == 1 and not result.report["validation"]["hosts"][0]["allowed"]
    for validator in ("grep bad policy", "echo warning: dropped >&2"):
        result = isolate(user, *common, "--validate", validator, "--", "echo", "ran")
        assert (result.returncode, result.stdout, result.report["runs"]) == (1, "", [])


def test_repeat(user):
    result = isolate(user, "--repeat", 3, "--keep", "out", *sh("cat >>~/n; wc -c <~/n | tee out"),
                     input="x" * 200000)
    assert (result.returncode, result.stdout) == (0, "200000\n" * 3)
    runs, times = result.report["runs"], result.report["times"]
    assert len({run["home"] for run in runs}) == 3 and user.read("out.3") == "200000\n"
    assert [times[key] for key in ("min", "median", "max")] == sorted(r["seconds"] for r in runs)
    assert "2 runs: min" in user.run(*ISOLATE, "--repeat", 2, "true", input="x" * 200000).stderr


def test_in_a_terminal(user):
    # Not sh, which loses a Ctrl-C that comes while it starts sleep.
    terminal = user.pty(*ISOLATE, "--repeat", 5, "--fail-on", "x", "--",
                        "perl", "-e", r'warn "up\n"; sleep 100')
    terminal.expect("up\r\n")
    terminal.send("\x03")
    assert terminal.wait() == 130
    assert b"run 1" in terminal.output and b"run 2" not in terminal.output


def test_job_control(dev):
    terminal = dev.pty("bash", "--norc", env={"PS1": "ready> "})
    terminal.send("claude-sandbox isolate -- sh -c 'echo $((6 * 7)); read a; echo got $a'\n")
    terminal.expect("42")
    terminal.send("\x1a")
    terminal.expect("Stopped")
    terminal.send("fg\n")
    terminal.until(lambda: not terminal.modes()[1] & termios.OPOST, "raw mode")
    terminal.send("it\n")
    terminal.expect("got it")
    terminal.expect("status 0")


def test_bad_options_run_nothing(dev):
    dev.write("taken")
    for flags, message in [
            (("--repeat", "0"), "from 1 to"), (("--file", "missing"), "No such file"),
            (("--file", "taken=../x"), "must lie in"), (("--keep", "/etc/passwd"), "must lie in"),
            (("--keep", "taken"), "would overwrite"), (("--env", "UNSET"), "not set"),
            (("--env", "LD_PRELOAD=x"), "LD_PRELOAD"), (("--private", ""), "empty"),
            (("--expect", "x"), "NAME=VALUE"), (("--expect", "sha256=abc"), "64 hexadecimal"),
            (("--fail-on", ""), "--fail-on"), (("--report", "/etc/x"), "cannot write"),
            (("--domain", "a b/c"), "--domain"), (("--read", "/"), "undo the sandbox"),
            (("--local-port", "70000"), "--local-port"), (("--env", "A*=1"), "variable's name"),
            (("--env", "=1"), "variable's name")]:
        result = dev.run(*ISOLATE, *flags, "--", "echo", "ran")
        assert (result.returncode, result.stdout) == (125, "") and message in result.stderr
    assert "home folder" in dev.run(*ISOLATE, "--read-cwd", "true", cwd=dev.home).stderr


def test_prune(user):
    root = user.mkdir("~/.tool/tmp")
    for name, marker in (("a", "/srv/job"), ("b", "/srv/job\n"), ("longer", "/srv/job2"),
                         ("below", "/srv/job/x"), ("two", "/srv/job\n/srv/other\n")):
        user.write(root / name / ".root", marker)
    user.write(root / "job/data")
    user.write(root / "index", "/srv/job")
    outside = user.write("~/outside/.root", "/srv/job")
    user.symlink(root / "link", outside.parent)
    user.symlink(root / "a/link", outside.parent)
    user.symlink(root / "linked-marker/.root", outside)
    os.mkfifo(user.mkdir(root / "fifo") / ".root")
    names = set(os.listdir(root))
    prune = (*ISOLATE, "prune", root, "--path", "/srv/job", "--marker")
    assert "10 entries before, 2 matched, 0 removed, 10 after" in user.run(*prune, ".root").stdout
    assert json.loads(user.run(*prune, ".", "--delete", "--json").stdout)["matched"] == []
    assert user.run(*prune, "../index", "--delete").returncode == 2
    assert "2 removed, 8 after" in user.run(*prune, ".root", "--delete", check=True).stdout
    assert set(os.listdir(root)) == names - {"a", "b"} and outside.exists()


@by_turns("name, flags, program", [
    ("claude", ("--env", "ANTHROPIC_API_KEY", "--env", "ANTHROPIC_BASE_URL"), "claude/bin/claude"),
    ("codex", ("--env", "CODEX_API_KEY", "--file", "~/.codex/config.toml"), "codex/bin/codex"),
    ("pi", ("--file", "~/.pi"), "pi/pi/cli.js")], ids=["claude", "codex", "pi"])
def test_real_agent(user, agents, model, name, flags, program):
    agents.set_up(user, name)
    model.command = "echo acme-$((6 * 7))-merger | tee out"
    before = host_files(user)
    result = isolate(user, *flags, "--domain", "model.example", "--private", "acme-42-merger",
                     "--", name, *ONE_PROMPT[name], timeout=120)
    assert result.returncode == 0 and ANSWER in result.stdout and "acme-42" in model.results[-1]
    assert host_files(user) == before and KEY not in str(result.report)
    tool = result.report["tool"]
    assert tool["path"] == str((FOLDER / program).resolve()) and tool["version"]
    assert tool["sha256"] == sha256(FOLDER / program)
    assert f"~/.{name}" in result.first["state_roots"]
    holders = [path for path, item in written(result.first).items() if item["private"]]
    assert "./out" in holders and any(path.startswith(f"~/.{name}/") for path in holders)
    assert ("model.example:80", "tcp", True) in [
        (one["host"], one["protocol"], one["allowed"]) for one in result.first["hosts"]]


def test_npm(dev):
    dev.env["PATH"] = f"/cache/node/bin:{dev.env['PATH']}"
    dev.write("package.json", '{"name": "demo", "version": "1.0.0"}')
    before = host_files(dev)
    result = isolate(dev, "--file", "package.json", "--keep", "demo-1.0.0.tgz", "npm", "pack")
    assert result.returncode == 0 and "~/.npm" in result.first["state_roots"]
    assert {path.name for path, _ in host_files(dev) - before} == {"demo-1.0.0.tgz"}
    cli = Path("/cache/node/bin/npm").resolve()
    assert result.report["tool"]["path"] == str(cli)
    assert result.report["tool"]["version"] == json.loads(
        (cli.parents[1] / "package.json").read_text())["version"]
    dev.run("npm", "pack", check=True)  # the control
    assert dev.path("~/.npm").exists()


def test_a_shim_that_spawns(dev):
    """npm's codex is a Node script that starts the native program as its child."""
    dev.env["PATH"] = f"/cache/npm/bin:/cache/node/bin:{dev.env['PATH']}"
    tool = isolate(dev, "codex", "--version").report["tool"]
    assert "/vendor/" in tool["path"] and tool["chain"][0]["path"].endswith("codex.js")


def test_a_reader_that_leaves_ends_a_searched_stderr(dev):
    run = dev.popen(*ISOLATE, "--report", "/dev/null", "--fail-on", "x", *sh("exec yes >&2"))
    assert run.stderr.readline() == "y\n"
    run.stderr.close()
    assert run.wait(20) == 128 + signal.SIGPIPE


def test_a_long_answer_to_the_version_question(dev):
    dev.write("tool", "#!/bin/sh\necho tool 1.2; seq 100000; seq 100000 >&2\n", 0o755)
    tool = isolate(dev, "--", "./tool").report["tool"]
    assert tool["version"] == "tool 1.2" and tool["followed"]


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_the_report_on_a_descriptor(dev, name):
    result = dev.run(*ISOLATE, "--report", name, "--", "true", check=True)
    assert json.loads(result.stdout)["status"] == 0 and not list(dev.workspace.iterdir())


def test_a_target_that_is_a_folder(dev):
    dev.write("in.txt", "text"), dev.mkdir("out")
    result = isolate(dev, "--file", "in.txt=a/", "--file", "in.txt=~/", "--keep", "a/in.txt=out/",
                     "--keep", "k=v=.", "--expect", f"in.txt={sha256('text')}",
                     *sh("cp ~/in.txt k=v"))
    assert (result.returncode, dev.read("out/in.txt"), dev.read("k=v")) == (0, "text", "text")
    result = isolate(dev, "--keep", "x=missing/", "--", "touch", "x")
    assert result.returncode == 125 and "missing: No such file" in result.stderr


def test_a_denied_host_has_its_reason(dev):
    words = ("--domain", "private.example", "--", "curl", "-s", "private.example")
    assert isolate(dev, *words).first["hosts"][-1]["rule"] == "a private address"
    assert "private.example:80 (denied): a private address" in dev.run(*ISOLATE, *words).stderr


def test_prune_has_help(dev):
    assert "--marker FILE" in dev.run(*ISOLATE, "prune", "--help", check=True).stdout


def test_a_shims_target_that_turns_into_a_device_is_not_read_for_ever(dev):
    shim = dev.write("shim", """#!/bin/sh
printf '#!/bin/sh\\nln -sf /dev/zero /tmp/tool; echo 1.0' >/tmp/tool
chmod +x /tmp/tool && exec /tmp/tool "$@"
""", 0o755)
    said = dev.run("claude-sandbox", "isolate", "--report", "-", "--", shim, check=True).stdout
    tool = json.loads(said.removeprefix("1.0\n"))["tool"]
    assert (tool["path"], tool["sha256"], tool["version"]) == ("/tmp/tool", None, "1.0")
