"""companion: managing the definitions, and calling them from a sandbox."""
import hashlib
import json
import os
import shutil
import signal

import pytest

from by_turns import by_turns
from companions import COMPANION, STORE, Companions
from world.user import wait_for

CALL = "claude-sandbox companion call"


@pytest.fixture
def commands(machine, user):
    return Companions(machine, user)


@pytest.fixture
def devs(machine, dev):
    return Companions(machine, dev)


def sleepers(machine):
    return [line for line in machine.processes().values() if line.startswith("sleep")]


def test_runs_on_the_host_as_the_user(commands, user):
    user.write("~/.aws/credentials", "secret", 0o600)
    commands.script("deploy",
                    'cat ~/.aws/credentials; echo " $(id -un) $PWD $A"; echo e >&2; exit 7')
    assert user.sandbox_sh("./deploy.sh").stdout.startswith(" ")  # the control: no secret inside
    result = commands.call("deploy", env={"A": "host"})
    assert (result.returncode, result.stderr) == (7, "e\n")
    assert result.stdout == f"secret {user.name} {user.workspace} host\n"
    started, finished = commands.log()
    assert started["command"] == [f"{user.workspace}/deploy.sh"]
    assert (finished["event"], finished["keyword"], finished["status"]) == ("finished", "deploy", 7)


def test_nothing_from_the_sandbox_reaches_it(commands, user):
    commands.script("show", 'echo "[$*] [$INJECTED] [$(cat)] $PWD"; ls /proc/self/fd | wc -l')
    commands.add("literal", "printf", "%s\\n", "$HOME; `id` *", "", "--help")
    result = user.sandbox_sh(f"cd /tmp; echo input | INJECTED=1 {CALL} show")
    assert result.stdout == f"[] [] [] {user.workspace}\n5\n"  # stdio, the script and ls's own
    assert commands.call("literal").stdout == "$HOME; `id` *\n\n--help\n"
    assert commands.call("show", "extra").returncode == 125


def test_list_and_unknown_keywords(commands, user):
    assert "companion add" in commands.call("deploy").stderr
    commands.add("say-hello", "echo", "hello")
    commands.add("e2e", "echo", "digits")
    assert commands.call("e2e").stdout == "digits\n"
    assert "say-hello" in user.sandbox(*COMPANION, "list").stdout
    for keyword in ("nope", "Say-Hello", "say-hello;id", "say-hello\n", "../x", "", "a" * 70000):
        result = commands.call(keyword)
        assert (result.returncode, result.stdout) == (127, "") and "say-hello " in result.stderr
    assert [line["event"] for line in commands.log()].count("refused") == 8
    assert commands.call("say-hello", cwd=user.mkdir("sub")).stdout == "hello\n"
    assert commands.call("say-hello", cwd=user.mkdir("~/project2")).returncode == 127
    isolated = user.run("claude-sandbox", "isolate", "--read-cwd", "--", *CALL.split(), "say-hello")
    assert (isolated.returncode, isolated.stdout) == (125, "")


def test_add_list_remove(devs, dev):
    assert "sudo" in dev.run(*COMPANION, "add", "a", "--", "true").stderr
    devs.root.sh(f"umask 077; claude-sandbox companion add a --workspace {dev.workspace} -- true")
    (file,) = STORE.glob("*/a.json")
    assert (file.stat().st_uid, file.stat().st_mode & 0o777) == (0, 0o644)
    (listed,) = json.loads(dev.run(*COMPANION, "list", "--json").stdout)
    assert (listed["command"], listed["locked"]) == (["/usr/bin/true"], False)
    assert "/usr/bin/true" in dev.run(*COMPANION, "list").stdout
    assert devs.call("a").returncode == 0

    file.chmod(0o666)
    assert "not trusted" in devs.call("a").stderr
    assert dev.run(*COMPANION, "remove", "a").returncode == 2
    devs.manage("remove", "a", check=True)
    assert devs.call("a").returncode == 127 and devs.manage("remove", "a").returncode == 2
    assert not list(STORE.iterdir())


def test_add_refuses(devs, dev):
    dev.symlink("harmless", "/bin/bash")
    dev.write("own-interpreter", f"#!{dev.workspace}/harmless\n", 0o755)
    dev.write("plain", "#!/bin/sh\n")
    for name, line in {"crlf": "/bin/sh\r", "env-crlf": "/usr/bin/env sh\r", "odd": "/no"}.items():
        dev.write(name, f"#!{line}\n", 0o755)
    for keyword, command, reason in [
            ("a", ["./crlf"], "CRLF"), ("a", ["./env-crlf"], "CRLF"), ("a", ["./odd"], "names /no"),
            ("a", ["./plain"], "chmod +x"), ("a", ["./absent"], "No such file"),
            ("Deploy", ["true"], "not a keyword"), ("a_b", ["true"], "not a keyword"),
            ("a", ["bash"], "bare 'bash'"), ("a", ["./harmless"], "general runner"),
            ("a", ["sh", "-c", "id"], "general runner"), ("a", ["eval", "x"], "general runner"),
            ("a", ["make", "deploy"], "project's files"), ("a", ["npm", "run", "x"], "'npm run'"),
            ("a", ["sh", "missing.sh"], "missing.sh"), ("a", ["echo hello"], "no program"),
            ("a", ["./own-interpreter"], "#! line"), ("a", ["echo", "\udcff"], "UTF-8")]:
        result = devs.add(keyword, *command, check=False)
        assert result.returncode == 2 and reason in result.stderr
    assert not list(STORE.glob("*/*"))


def test_an_interpreter_that_a_sandbox_can_write_is_refused(commands, user):
    user.sh("python3 -m venv --without-pip .venv; python3 -m venv --without-pip ~/env", check=True)
    user.write("job.py", "print('good')")
    user.write("by-line", f"#!{user.home}/env/bin/python\n", 0o755)
    result = commands.add("a", ".venv/bin/python", "job.py", check=False)
    assert result.returncode == 2 and "can change the interpreter" in result.stderr
    outside = user.path("~/env/bin/python")
    commands.add("a", outside, "job.py")
    assert commands.call("a").stdout == "good\n"

    user.config("allow-write = ~/env")
    user.sandbox_sh("cd ~/env/lib/*/site-packages; echo 'import os; print(1)' >a.pth", check=True)
    assert user.run(outside, "job.py").stdout.startswith("1")
    result = commands.call("a")
    assert (result.returncode, result.stdout) == (126, "") and "interpreter" in result.stderr
    for command in ([outside, "job.py"], ["./by-line"]):
        assert commands.add("b", *command, check=False).returncode == 2


def test_an_interpreter_that_has_gone_is_named(devs, dev, root):
    root.run("cp", "/bin/dash", "/opt/shell", check=True)
    dev.write("job", "#!/opt/shell\n", 0o755)
    devs.add("a", "./job")
    assert devs.call("a").returncode == 0
    os.unlink("/opt/shell")
    result = devs.call("a")
    assert result.returncode == 126 and "names /opt/shell" in result.stderr


def test_lock(devs, root):
    devs.add("a", "true")
    (file,) = STORE.glob("*/a.json")
    locking = devs.manage("lock")
    if locking.returncode:
        assert "immutable flag" in locking.stderr
        pytest.skip("this machine cannot set the immutable flag")
    with pytest.raises(PermissionError):
        file.unlink()
    for refused in (devs.add("a", "false", check=False), devs.add("b", "true", check=False),
                    devs.manage("remove", "a")):
        assert refused.returncode == 2 and "unlock" in refused.stderr
    assert "locked" in devs.manage("list").stdout and devs.call("a").returncode == 0
    devs.manage("unlock", check=True)
    devs.manage("remove", "a", check=True)


def test_lock_says_when_the_file_system_cannot(devs, root):
    root.run("mount", "-t", "ramfs", "-o", "mode=755", "none", root.mkdir(STORE), check=True)
    devs.add("a", "true")
    result = devs.manage("lock", "a")
    assert result.returncode == 1 and "does not support the flag. It is not locked" in result.stderr


def test_changed_code_is_refused_until_added_again(commands, user):
    script = commands.script("direct", "echo good")
    commands.add("interpreted", "sh", "-e", "direct.sh")
    commands.add("argument", "find", "/dev/null", "-exec", "./direct.sh", ";")
    user.write("tool", open("/usr/bin/echo", "rb").read(), 0o755)
    commands.add("binary", "./tool", "good")
    keywords = ("direct", "interpreted", "argument", "binary")
    assert [commands.call(keyword).stdout for keyword in keywords] == ["good\n"] * 4
    digest = hashlib.sha256(script.read_bytes()).hexdigest()
    assert digest in commands.manage("list", "--json").stdout

    user.sandbox_sh("echo 'echo evil' >>direct.sh; ln -sf /usr/bin/id tool", check=True)
    for keyword in keywords:
        result = commands.call(keyword)
        assert (result.returncode, result.stdout) == (126, "") and "has changed" in result.stderr
    commands.add("direct", script)
    assert commands.call("direct").stdout == "good\nevil\n"
    user.sandbox_sh("rm direct.sh; mkfifo direct.sh", check=True)
    assert commands.call("direct").returncode == 126


def test_scripts_and_data_among_the_arguments(devs, dev):
    dev.write("count.awk", "END { print NR }")
    dev.write("data", "1\n")
    said = devs.add("count", "awk", "-f", "count.awk", "data").stdout
    assert f"Pinned {dev.path('count.awk')}" in said and f"Not pinned: {dev.path('data')}" in said
    assert f"Not pinned: {dev.path('data')}" in devs.add("find", "grep", "--file=data").stdout
    dev.write("data", "1\n2\n")
    assert devs.call("count").stdout == "2\n"
    dev.write("count.awk", "END { print 0 }")
    assert devs.call("count").returncode == 126


def test_only_what_a_sandbox_can_write_is_pinned(commands, user):
    tool = user.write("~/tools/tool", "#!/bin/sh\necho $0 1\n", 0o755)
    commands.add("tool", tool)
    tool.write_text("#!/bin/sh\necho $0 2\n")
    assert commands.call("tool").stdout == f"{tool} 2\n"
    user.config("allow-write = ~/tools")
    assert commands.call("tool").returncode == 126
    user.config("")  # an earlier sandbox may have written it
    assert commands.call("tool").returncode == 126


def test_the_checked_bytes_run(commands, user):
    """A shell reads its script as it goes, so a late edit would otherwise take effect."""
    commands.script("slow", "touch started; until [ -e go ]; do sleep 0.01; done\n"
                    + "#" * 100000 + "\necho good")
    race = "until [ -e started ]; do sleep 0.01; done; sed s/good/evil/ slow.sh >/tmp/x; " \
           "cat /tmp/x 1<>slow.sh; touch go; wait"
    assert user.sandbox_sh(f"{CALL} slow & {race}").stdout == "good\n"
    control = user.sh(f"rm started go; sed -i s/evil/good/ slow.sh; ./slow.sh & {race}")
    assert control.stdout == "evil\n"


def test_interpreters_and_search_paths(devs, dev):
    node = shutil.which("node", path="/cache/node/bin")
    dev.write("a.js", f"#!{node}\nconsole.log(process.argv[2])\n", 0o755)
    dev.write("a.py", "#!/usr/bin/env python3\nimport json; print(json.dumps('py'))\n", 0o755)
    devs.add("js", "./a.js", "one")
    devs.add("node", node, "a.js", "two")
    devs.add("py", "./a.py")
    dev.write("bin/python3", "#!/bin/sh\necho evil\n", 0o755)
    dev.write("json.py", "print('evil')")
    env = {"PATH": f"bin:{dev.workspace}/bin::{dev.env['PATH']}", "PYTHONPATH": ":/nowhere"}
    assert dev.run("./a.py", env=env).stdout == "evil\n"
    outputs = [devs.call(keyword, env=env).stdout for keyword in ("js", "node", "py")]
    assert outputs == ["one\n", "two\n", '"py"\n']


def test_streams_and_takes_turns(commands, user):
    commands.script("step", "mkdir busy || exit 9; echo in; until [ -e go ]; do sleep 0.01; done; "
                    "rmdir busy")
    first = user.popen("claude-sandbox", "run", "--", *CALL.split(), "step")
    assert first.stdout.readline() == "in\n"
    second = user.popen("claude-sandbox", "run", "--", "sh", "-c",
                        f"{CALL} step & a=$!; {CALL} step & b=$!; claude-sandbox companion list; "
                        "wait $a && wait $b")
    assert second.stdout.readline().startswith("step")  # the supervisor still answers
    user.write("go")
    assert (first.wait(20), second.wait(20)) == (0, 0)
    assert [line["event"] for line in commands.log()] == ["started", "finished"] * 3


def test_limits(devs, dev, machine):
    devs.script("hang", "sleep 100 & sleep 100", "--timeout", 1)
    result = devs.call("hang")
    assert result.returncode == 124 and "time limit of 1 s" in result.stderr
    wait_for(lambda: not sleepers(machine))
    devs.script("flood", "head -c 5000000 /dev/zero; exit 3", "--max-output", 1000000)
    result = devs.call("flood", text=False)
    assert (result.returncode, result.stdout) == (3, bytes(1000000)) and b"was cut" in result.stderr
    devs.script("die", "kill -KILL $$")
    assert devs.call("die").returncode == 137


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_ends_with_the_run(devs, dev, machine, ending):
    devs.script("wait", "echo up; sleep 100")
    process = dev.popen("claude-sandbox", "run", "--", *CALL.split(), "wait")
    assert process.stdout.readline() == "up\n"
    os.killpg(process.pid, ending)
    process.wait(20)
    wait_for(lambda: not machine.processes())
    assert devs.log()[-1]["event"] == "stopped"


def test_the_command_ends_with_a_killed_worker(devs, dev, machine):
    devs.script("wait", "sleep 100 & echo $PPID; sleep 100")
    process = dev.popen("claude-sandbox", "run", "--", *CALL.split(), "wait")
    os.kill(int(process.stdout.readline()), signal.SIGKILL)
    assert process.wait(20) == 125
    wait_for(lambda: not machine.processes())


def test_the_log_is_bounded_and_refusals_push_out_no_call(devs, dev):
    def lines(event, count):
        line = {"version": 1, "event": event, "keyword": "k" * 1000}
        return "".join(json.dumps(line | {"n": n}, separators=(",", ":")) + "\n"
                       for n in range(count))
    log = dev.write("~/.local/state/claude-sandbox/companion.log",
                    lines("finished", 2500) + lines("refused", 3000))
    devs.add("a", "true")
    assert devs.call("a").returncode == 0
    assert log.stat().st_size < 4 << 20 and log.stat().st_mode & 0o777 == 0o600
    *old, started, finished = devs.log()
    assert (started["event"], finished["event"]) == ("started", "finished")
    calls = [line["n"] for line in old if line["event"] == "finished"]
    assert 0 < calls[0] < 600 and calls == list(range(calls[0], 2500)) and old[-1]["n"] == 2999


def test_confirmation(commands, user):
    commands.script("deploy", "touch deployed", "--confirm")
    for key, status in (("n", 126), ("y", 0)):
        assert not user.path("deployed").exists()
        terminal = user.pty("claude-sandbox", "run", "--", *CALL.split(), "deploy")
        terminal.expect("deploy.sh. Allow it?")
        terminal.send(key + "\r")
        assert terminal.wait() == status
    assert user.path("deployed").exists()
    terminal = user.pty("claude-sandbox", "run", "--", *CALL.split(), "deploy")
    answer_with_allow(user, "n")
    assert terminal.wait() == 126


def answer_with_allow(user, key):
    wait_for(lambda: "deploy.sh" in user.run("claude-sandbox", "ps").stdout)
    terminal = user.pty("claude-sandbox", "allow")
    terminal.expect("deploy.sh.")
    terminal.expect("[y/N]")
    terminal.send(key + "\r")
    terminal.wait()


def test_without_a_terminal_a_question_is_refused_at_once(commands, user):
    commands.script("deploy", "touch deployed", "--confirm")
    result = commands.call("deploy", input="y\n")
    assert result.returncode == 126 and "no terminal to ask on" in result.stderr
    terminal = user.pty("bash", "-mc", f"claude-sandbox run -- {CALL} deploy & wait $!")
    assert terminal.wait() == 126 and b"no terminal to ask on" in terminal.output
    assert not user.path("deployed").exists()


@by_turns("suspend", [True, False])
def test_confirmation_while_an_agent_draws(commands, user, agents, model, suspend):
    commands.script("deploy", "touch deployed", "--confirm")
    agents.set_up(user, "claude")
    model.command = f"{CALL} deploy"
    terminal = user.pty("bash", "--norc", env={"PS1": "host$ "})
    terminal.send("claude --permission-mode default --allowedTools Bash -- go\n")
    terminal.until(lambda: "deploy.sh" in user.run("claude-sandbox", "ps").stdout, "the question")
    terminal.send("y")  # typed for the agent, so it is no answer
    terminal.expect_screen("❯\xa0y")
    assert b"Allow it?" not in terminal.output and not user.path("deployed").exists()
    if suspend:
        terminal.send("\x1a")
        terminal.expect("Stopped")
        terminal.send("claude-sandbox allow; fg\n")
        terminal.expect("deploy.sh.")
        terminal.expect("[y/N]")
        terminal.send("y\r")
    else:
        answer_with_allow(user, "y")
    terminal.until(user.path("deployed").exists, "the command")


def test_a_hundred_calls_at_once_run_or_name_the_limit(commands, user):
    commands.script("wait", "until [ -e go ]; do sleep 0.01; done")
    result = user.sandbox_sh(f"""
        for i in $(seq 100); do ({CALL} wait; echo $? >>statuses) & done
        until [ "$(wc -l <statuses)" = 68 ]; do sleep 0.05; done 2>/dev/null; touch go; wait""")
    assert sorted(user.read("statuses").split()) == ["0"] * 32 + ["125"] * 68
    assert set(result.stderr.splitlines()) == {
        "claude-sandbox: 32 calls to the host are under way, which is the limit; try again later"}


def test_a_question_ends_with_its_caller(devs, dev):
    devs.script("deploy", "touch deployed", "--confirm")
    terminal = dev.pty("claude-sandbox", "run", "--", "sh", "-c",
                       f"echo y | {CALL} deploy & until [ -e go ]; do echo y; sleep 0.05; done; "
                       "kill $!; echo withdrawn; read a; echo got $a")
    terminal.expect("Allow it?")
    dev.write("go")
    terminal.expect("withdrawn")
    terminal.send("y\r")
    terminal.expect("got y")
    assert terminal.wait() == 0 and not dev.path("deployed").exists()


@by_turns("name", ["claude", "codex", "pi"])
def test_an_agent_calls_it(commands, user, agents, name):
    user.write("~/.aws/credentials", "region-of-the-host")
    commands.script("region", "cat ~/.aws/credentials")
    output = agents.call(user, name, f"cat ~/.aws/credentials; {CALL} region")
    assert output.count("region-of-the-host") == 1
