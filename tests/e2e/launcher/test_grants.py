"""`ps`, `allow` and `ask`: changing what a running sandbox may do."""
import fcntl
import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from git_support import Session, git, make_repo
from processes import SANITIZED, paused
from unix_sockets import CONNECT, listen
from world.addresses import PRIVATE
from world.user import wait_for

CONFIG = "~/.config/claude-sandbox/config"


def allow(user, *words, status=0, **options):
    result = user.run("claude-sandbox", "allow", *words, **options)
    assert result.returncode == status
    return result.stdout + result.stderr


def runs(user):
    return json.loads(user.run("claude-sandbox", "ps", "--json", check=True).stdout)["runs"]


def grants(user):
    return [(grant["key"], grant["value"]) for run in runs(user) for grant in run["grants"]]


def why(session, target):
    return json.loads(session.output(f"claude-sandbox why --json {target}"))


def failed_checks(session):
    report = json.loads(session.output("claude-sandbox verify --here --json"))
    assert report["checks"]
    return [check for check in report["checks"] if check["status"] == "fail"]


@pytest.fixture
def app(user):
    """A workspace whose parent is read-only inside."""
    user.workspace = user.mkdir("~/code/app")
    return user


def test_a_path_is_granted_and_revoked(app, root):
    protos = app.write("../protos/a.proto", "message").parent.resolve()
    note = app.write("~/notes/todo", "milk")
    root.write("/srv/data/real/set", "numbers")
    root.symlink("/srv/latest", "data/real")
    session = Session(app)
    assert not session.run("cat ../protos/a.proto")
    assert why(session, "../protos")["command"] == f"claude-sandbox allow {protos}"

    assert f"allow-read = {protos}" in allow(app, "../protos", note, "/srv/latest")
    read = "cat ../protos/a.proto ~/notes/todo /srv/latest/set"
    assert session.output(read) == "messagemilknumbers"
    assert not any(session.run(f"touch {path}") for path in ("../protos/x", "../x", "/srv/x", note))
    assert why(session, "../protos")["rule"] == "allow-read (claude-sandbox allow)"
    assert str(protos) in session.output("claude-sandbox policy show")
    assert failed_checks(session) == []
    assert "already" in allow(app, "../protos/a.proto", "./")
    # why passes over a run that is slow to answer.
    wait_for(lambda: "has granted it to the run" in
             app.run("claude-sandbox", "why", "../protos").stdout)
    assert f"was granted allow-read = {note}" in app.run("claude-sandbox", "ps").stdout

    assert why(session, "../protos/new/b")["allow"] == f"allow-write = {protos}"
    allow(app, "--write", "../protos/a.proto")
    assert f"in view as a part of {protos}" in allow(app, "--revoke", "../protos/a.proto")
    allow(app, "--write", "../protos")
    assert session.run("echo new >../protos/b.proto") and app.read("../protos/b.proto") == "new\n"
    assert failed_checks(session) == []

    allow(app, "--revoke", "../protos", note, "/srv/data/real")
    assert not any(session.run(f"test -e {path}") for path in ("../protos", note, "/srv/data"))
    assert not why(session, "../protos")["allowed"] and failed_checks(session) == []
    assert grants(app) == [] and note.read_text() == "milk"
    assert "no such grant" in allow(app, "--revoke", "../protos", status=1)
    allow(app, note)  # its mount point in the fresh home is no work to keep
    assert session.end() == "" and runs(app) == []
    assert app.sandbox("test", "-e", "../protos").returncode == 1


def test_a_revoke_does_not_pretend(app):
    make_repo(app, "../lib")
    session = Session(app)
    allow(app, "--write", "../lib")
    session.process.stdin.write("exec 7>../lib/log\n")
    assert session.run("true")
    assert "open for writing" in allow(app, "--revoke", "../lib", status=1)
    assert why(session, "../lib")["access"] == "write"

    session.process.stdin.write("exec 7>&-; cd ../lib\n")
    assert session.run("touch made")
    assert "stays readable" in allow(app, "--revoke", "../lib", status=1)
    assert not session.run("touch more") and not session.run("touch .git/hooks/pre-commit")
    assert why(session, ".")["access"] == "read" and grants(app)[0][0] == "allow-read"
    session.process.stdin.write("cd ../app\n")
    assert session.run("true")
    allow(app, "--revoke", "../lib")
    assert not session.run("test -e ../lib")


def test_a_writable_grant_has_the_guards_of_a_launch(app):
    lib = make_repo(app, "../lib").resolve()
    app.write("../lib/.env", "secret")
    app.write("../lib/deploy/run", "")
    app.write("~/secret/key", "secret")
    app.config(f"hide = {lib}/.env", f"hide = {lib}/*.pem", f"protect = {lib}/deploy/run")
    session = Session(app)
    assert f"{lib}/.git stays read-only" in allow(app, "--write", "../lib")
    assert session.run("cd ../lib && echo more >>file && git diff | grep more")
    for attempt in ("touch .git/hooks/pre-commit", "git config a.b c", "mv .git aside",
                    "echo x >deploy/run", "mv deploy aside", "grep secret .env"):
        assert not session.run(f"cd ../lib && {attempt}"), attempt

    app.sh("echo secret >new; mv new .env; echo secret >late.pem", cwd=lib, check=True)
    wait_for(lambda: not session.run("grep secret ../lib/.env ../lib/late.pem"))
    assert session.run("cd ../lib && echo 'run me' >.envrc && ln -s ~/secret link && "
                       "git init -q inner && git -C inner config core.fsmonitor 'touch ran'")
    assert "may have made the symlink" in allow(app, "../lib/link", status=1)
    assert "would show" in allow(app, "--revoke", "../lib", status=1)
    assert not session.run("touch ../lib/x") and not session.run("grep secret ../lib/.env")

    said = session.end()
    assert ".envrc" in said and "inner" in said and "killed" not in said
    git(app, "status", cwd=lib / "inner")
    assert not (lib / "inner/ran").exists()
    assert ".envrc" in app.run("claude-sandbox", "review").stdout
    assert os.listdir(app.path("~/.local/state/claude-sandbox/unreviewed")) == []


def test_a_killed_runs_grant_is_reviewed_by_the_next(dev, machine):
    make_repo(dev, "~/lib")
    session = Session(dev)
    allow(dev, "--write", "~/lib")
    assert session.run("echo planted >~/lib/.envrc")
    machine.kill(session.process)
    assert runs(dev) == []
    assert "lib/.envrc" in dev.sandbox("true").stderr


def test_what_cannot_be_granted_says_why(app, machine):
    app.write("~/private/x")
    app.write("~/tools/bin/x")
    app.write("~/.claude/settings.json", "{}")
    app.write(".env")
    app.config("hide = ~/private", "hide = .env")
    app.sh("mkdir ~/git ~/first; cp /usr/bin/git ~/git; ln -s ../git/git ~/first", check=True)
    app.env["PATH"] = f"{app.home}/first:{app.env['PATH']}:{app.home}/tools/bin"
    session = Session(app)
    for words, reason in {
            "../nothing": "does not exist", "~/private": "config:1", "./.env": "config:2",
            "~/.config/claude-sandbox": "never shown", "--write /usr": "undo the sandbox",
            "..": "needs a restart, because it holds", "--write ~/tools": "is on PATH",
            "--write ~/git": "commits are carried by",
            "~/.claude": "needs a restart", "GH_TOKEN": "needs a restart",
            "LD_PRELOAD": "reserved", "224.0.0.1:80": "multicast"}.items():
        assert reason in allow(app, *words.split(), status=1), words
    for words in ("--write a.example", "--publish x", "3000", "--revoke", "--yes", "--run 1 ./x",
                  "--write --publish 1", "a:b:c"):
        allow(app, *words.split(), status=2)
    assert "--run names one" in allow(app, "/srv", cwd="~/", status=2)

    app.write("../late/.env", "secret")
    app.config("hide = ~/code/late/.env")
    allow(app, "../late")
    assert session.run("test -e ../late/.env") and not session.run("grep secret ../late/.env")

    machine.config("lock = allow-read, allow-ip, local-port, publish-port")
    app.mkdir("../lib")
    for words in ("../lib", "--write ../lib", f"{PRIVATE}:22", "localhost:5432", "--publish 3000"):
        assert "locked at /etc/claude-sandbox.conf:1" in allow(app, *words.split(), status=1)
    assert len(grants(app)) == 1 and not session.run("test -e ../lib")


def test_a_grant_as_good_as_the_host_needs_confirming(user):
    user.write("~/.ssh/id_ed25519", "secret")
    user.write("~/.bashrc")
    user.write("~/keys/tls.pem", "-----BEGIN PRIVATE KEY-----")
    user.write("~/keys/age.txt", "AGE-SECRET-KEY-1")
    user.write("~/keys/store.p12")
    engine = user.path("~/engine/docker.sock")
    session = Session(user)
    with listen(user, engine):
        for words in ("~/.ssh", "--write ~/.bashrc", str(engine), "~/engine", "~/keys/tls.pem",
                      "~/keys/age.txt", "~/keys/store.p12", "localhost:2375"):
            said = allow(user, *words.split(), status=1, input="yes\n")
            assert "as good as the host" in said and "--yes" in said, words
        assert grants(user) == []
        assert f"DOCKER_HOST=unix://{engine}" in allow(user, "--yes", engine)
        assert session.run(f"python3 -c '{CONNECT}' {engine}")
    for answer, status in (("y", 1), ("yes", 0)):
        terminal = user.pty("claude-sandbox", "allow", "~/.ssh")
        terminal.expect("Type yes:")
        terminal.send(f"{answer}\n")
        assert terminal.wait() == status
        assert session.run("grep secret ~/.ssh/id_ed25519") == (status == 0)


def test_the_network_and_what_was_denied(user, near, far, dns):
    near.http("127.0.0.1", 5432, "database")
    far.http(PRIVATE, 8080, "registry")
    dns.records["rebound.example"] = ["127.0.0.1"]
    session = Session(user)
    assert "Nothing was asked" in allow(user)
    fetch = "curl -s localhost:5432; curl -s private.example:8080"
    assert session.output(fetch) == ""
    wait_for(lambda: "claude-sandbox allow localhost:5432" in allow(user))
    wait_for(lambda: "claude-sandbox allow private.example:8080" in allow(user))
    assert "allow private.example:8080" in user.run("claude-sandbox", "log", "--denied").stdout
    assert "if you mean that" in allow(user, "rebound.example:5432", status=1)

    terminal = user.pty("claude-sandbox", "allow")
    for question, answer in (("private.example:8080?", "y\n"), ("localhost:5432?", "\n")):
        terminal.expect(f"Let it connect to {question}")
        terminal.send(answer)
    assert terminal.wait() == 0 and session.output(fetch) == "registry"
    allow(user, "localhost:5432")
    assert session.output(fetch) == "databaseregistry" and "Nothing was asked" in allow(user)
    assert why(session, "localhost:5432")["allowed"]
    assert "local-port=5432" in session.output("claude-sandbox verify --here")
    allow(user, "--revoke", "127.0.0.1:5432", "http://private.example:8080/x")
    assert session.output(fetch) == "" and not why(session, "localhost:5432")["allowed"]

    def is_served():
        with near.inside(), socket.socket() as client:
            return client.connect_ex(("127.0.0.1", 3000)) == 0
    assert session.run("python3 -m http.server 3000 &")
    allow(user, "--publish", "3000")
    wait_for(is_served)
    assert runs(user)[0]["published_ports"] == ["3000"]
    allow(user, "--revoke", "--publish", "3000")
    wait_for(lambda: not is_served())


def test_ask(app):
    protos = app.mkdir("../protos").resolve()
    session = Session(app)

    def ask(words):
        assert session.run(f"rm -f status; (claude-sandbox ask {words}; echo $? >s; mv s status) &")
        return wait_for(lambda: runs(app)[0]["requests"])

    def outcome():
        wait_for(app.path("status").exists)
        return int(app.read("status"))

    assert ask(r"""../protos "$(printf 'for \033[2J\\"it\nGrant?')" """) == [
        {"kind": "read", "target": str(protos), "text": 'for \x1b[2J\\"it\nGrant?'}]
    shown = rf'asks to read {protos}, in its own words: "for \x1b[2J\\\"it\nGrant?"'
    assert shown in allow(app) and shown in app.run("claude-sandbox", "ps").stdout
    allow(app, "../protos")
    assert outcome() == 0 and runs(app)[0]["requests"] == []

    ask("--write ../protos")
    terminal = app.pty("claude-sandbox", "allow")
    terminal.expect(f"Let it write {protos}? [y/N]")
    terminal.send("n\n")
    assert (terminal.wait(), outcome()) == (0, 1) and not session.run("touch ../protos/x")

    statuses = session.output("""for words in ../protos GH_TOKEN ~/.ssh/id_rsa '' '--wait x a' \
        '--wait 0 localhost:81'; do claude-sandbox ask $words >&2; echo $?; done""")
    assert statuses.split() == ["0", "1", "1", "2", "2", "124"]
    assert session.run("seq -f localhost:%g 82 100 | xargs -n1 claude-sandbox ask --wait 0;:")
    wait_for(lambda: [one["target"] for one in runs(app)[0]["requests"][-1:]] == ["localhost:100"])
    assert len(runs(app)[0]["requests"]) == 16
    assert "16 requests from the sandbox went unanswered" in session.end()
    assert app.run("claude-sandbox", "ask", "/srv").returncode == 2


def test_a_question_names_what_is_granted(dev, dns):
    dns.records["docs.example"] = [PRIVATE]
    dev.write("~/other/public/a")
    dev.write("~/other/private/a")
    link = dev.symlink("~/other/link", "public")
    session = Session(dev)
    session.run("claude-sandbox ask --wait 0 docs.example:22; "
                f"claude-sandbox ask --wait 0 {link}")
    wait_for(lambda: len(runs(dev)[0]["requests"]) == 2)

    terminal = dev.pty("sh", "-c", "read go; claude-sandbox allow")
    terminal.send("go\ny\ny\ny\n")  # typed ahead, so none of it is an answer
    terminal.expect("Let it connect to docs.example:22?")
    terminal.send("y\n")
    terminal.expect("docs.example:22 is no public host: it leads to a private address")
    terminal.send("n\n")
    terminal.expect(f"which is {link.parent}/public? [y/N]")
    link.unlink()
    link.symlink_to("private")
    terminal.send("y\n")
    terminal.expect("since the question")
    assert terminal.wait() == 1 and grants(dev) == []


def test_a_sandbox_cannot_hold_on_to_a_port(dev):
    dev.config("hide = **/.env")
    session = Session(dev)
    allow(dev, "localhost:81")
    assert session.run("mkdir -m0 closed") and dev.sandbox("true").returncode == 125
    allow(dev, "--revoke", "localhost:81")
    assert not why(session, "localhost:81")["allowed"]

    allow(dev, "localhost:81")
    with paused(session.process.pid):
        answer = dev.run("claude-sandbox", "why", "--json", "localhost:82",
                         cwd=dev.mkdir("~/other"))
    assert (answer.returncode, answer.stderr) == (1, "")


def test_a_killed_allow_finishes_and_parallel_ones_all_count(dev):
    folders = [dev.write(f"~/lib{number}/a").parent for number in range(6)]
    session = Session(dev)
    with open(dev.path("~/.local/state/claude-sandbox/links.lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # holds the grant up after its first step
        command = dev.popen("claude-sandbox", "allow", "--write", folders[0])
        waiter = rf"-> FLOCK .*:{os.fstat(lock.fileno()).st_ino} "
        wait_for(lambda: re.search(waiter, Path("/proc/locks").read_text()))
        os.killpg(command.pid, signal.SIGKILL)
    wait_for(lambda: grants(dev) == [("allow-write", str(folders[0]))])
    assert session.run(f"touch {folders[0]}/b")

    commands = [dev.popen("claude-sandbox", "allow", "--write", one) for one in folders]
    assert [command.wait() for command in commands] == [0] * 6 and len(grants(dev)) == 6


def test_the_supervisor_does_not_grow_with_grants(dev):
    folder = dev.mkdir("~/lib")
    session = Session(dev)

    def kilobytes_after(rounds):
        dev.sh(f"for i in $(seq {rounds}); do claude-sandbox allow {folder} && "
               f"claude-sandbox allow --revoke {folder} || exit; done", check=True)
        status = Path(f"/proc/{session.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])
    if SANITIZED:
        pytest.skip("ASan holds freed memory back")
    before = kilobytes_after(3)
    assert kilobytes_after(10) - before < 500


def test_stop_allow_and_continue_in_one_terminal(app, near):
    near.http("127.0.0.1", 5432, "database")
    lib = app.write("../lib/.env", "secret").parent.resolve()
    app.config(f"hide = {lib}/.env")
    app.write("job", """setsid sh -c 'touch detached; until [ -e go ]; do sleep 0.02; done
        until ! grep -q secret ../lib/.env; do sleep 0.02; done; touch guarded' &
        exec sh -c 'claude-sandbox ask --write ../lib && touch ../lib/made; curl -s localhost:5432'
        """)
    terminal = app.pty("bash", "--norc", env={"PS1": "host> "})
    terminal.send("claude-sandbox run -- sh job\n")
    terminal.expect("waiting 60 s")
    wait_for(lambda: runs(app)[0]["requests"])
    wait_for(app.path("detached").exists)  # until then, Ctrl-Z would stop it too
    terminal.send("\x1a")
    terminal.expect("Stopped")
    assert runs(app)[0]["stopped"]
    terminal.send("claude-sandbox allow localhost:5432 && claude-sandbox allow\n")
    terminal.expect("[y/N]")
    terminal.send("y\n")
    terminal.expect("allow-write =")
    terminal.expect("host> ")
    assert runs(app)[0]["requests"] == []

    # The grant's guards are kept up although the supervisor is stopped.
    app.sh("echo secret >new; mv new .env", cwd=lib, check=True)
    app.write("go")
    wait_for(app.path("guarded").exists)
    terminal.send("fg\n")
    terminal.expect("granted: write")
    terminal.expect("database")
    assert (lib / "made").exists()


def test_a_sandbox_grants_itself_nothing(user):
    user.mkdir("~/other")
    home = user.mkdir("second-home")
    other = user.mkdir("~/elsewhere")
    second = user.popen("claude-sandbox", "run", "--", "sh", "-c", "echo; read x", cwd=other,
                        env={"HOME": home})
    second.stdout.readline()
    name, = os.listdir(home / ".local/state/claude-sandbox/running")
    greeted = ("python3", "-c", f"""import os, socket
os.chdir("second-home/.local/state/claude-sandbox/running")
peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
peer.connect("{name}")
print(len(peer.recv(100)) > 0)""")
    assert user.run(*greeted).stdout == "True\n"
    assert user.sandbox(*greeted).stdout == "False\n"
    result = user.sandbox_sh("claude-sandbox allow ~/other; claude-sandbox ps; "
                             "ls ~/.local/state/claude-sandbox; echo >>/.claude-sandbox/plan.json")
    assert result.stdout == "" and "cannot grant itself" in result.stderr and result.returncode


@pytest.mark.parametrize("command, ready", [
    ("claude --permission-mode default --allowedTools Bash", "❯"), ("codex", "mock default"),
    ("pi", "[Context]")], ids=["claude", "codex", "pi"])
def test_a_days_work_needs_no_restart(dev, agents, model, near, far, command, ready):
    """A database on the host, a private registry and a sibling library, in one terminal."""
    dev.workspace = make_repo(dev, "~/code/app")
    lib = make_repo(dev, "~/code/lib")
    near.http("127.0.0.1", 5432, "database ")
    far.http(PRIVATE, 8080, "registry ")
    dev.config("allow-domain = model.example", "secret = TOKEN public.example")
    dev.env["TOKEN"] = "made-up-0123456789"
    agents.set_up(dev, command.split()[0])
    dev.write("AGENTS.md", "pi lists this file once it is ready for input.")
    dev.write("job", """fetch="curl -s localhost:5432 private.example:8080"
        $fetch
        claude-sandbox ask private.example:8080 to install &
        claude-sandbox ask --write ../lib to fix it && echo fixed >>../lib/file
        until curl -s localhost:5432; do sleep 0.05; done; wait
        { $fetch; claude-sandbox why TOKEN; } >got; mv got result""")
    model.command = "sh job"
    terminal = dev.pty("bash", "--norc", env={"PS1": "host> "})
    terminal.send(f"{command}\n")
    terminal.expect_screen(ready)
    terminal.send("\x1b[200~do the job\x1b[201~")
    terminal.expect_screen("do the job")
    terminal.send("\r")

    asked = []
    wanted = ["connect to localhost:5432", "connect to private.example:8080", f"write {lib}"]
    agreed = [*wanted, "connect all the same"]

    def answer_and_see_if_continued():
        for question in re.findall(rb"Let it (.*?)\? \[y/N]", terminal.output)[len(asked):]:
            asked.append(question.decode())  # some are about the agent's own servers
            terminal.send("y\n" if asked[-1] in agreed else "n\n")
        return not runs(dev)[0]["stopped"]
    terminal.until(lambda: len(runs(dev)[0]["requests"]) == 2, "the requests")
    terminal.send("\x1a")
    terminal.expect("Stopped")
    terminal.send("claude-sandbox allow; fg\n")
    terminal.until(answer_and_see_if_continued, "fg")
    assert sorted(one for one in asked if re.search("localhost|private|write", one)) == wanted
    terminal.until(dev.path("result").exists, "the job")
    assert dev.read("result").startswith("database registry TOKEN: allowed [holds a stand-in")
    assert git(dev, "status", "-s", cwd=lib) == "M file"


def test_other_places_and_kinds(user, root):
    make_repo(user)
    lib = make_repo(user, "~/lib")
    user.write("other/a", "a")
    user.write("/tmp/setting", "old")
    user.config("git = direct")
    root.sh("mknod -m666 /dev/spare c 1 5", check=True)
    session = Session(user, cwd=user.mkdir("package"))
    allow(user, "--yes", "--write", "../other", lib, "/dev/spare", cwd="package")
    allow(user, "--yes", "/tmp/setting", cwd="package")
    assert session.run("echo b >../other/b && head -c1 /dev/spare")
    assert not session.run("touch ../c")
    assert session.run("cd ~/lib && git commit -qm direct --allow-empty")
    assert not session.run("touch ~/lib/.git/hooks/x") and failed_checks(session) == []
    user.sh("echo new >/tmp/new; mv /tmp/new /tmp/setting", check=True)
    wait_for(lambda: session.output("cat /tmp/setting") == "new\n")
    allow(user, "--revoke", "../other", lib, "/dev/spare", "/tmp/setting", cwd="package")
    assert session.output("cat ../other/*; ls -d ~/lib /dev/spare /tmp/setting") == "ab\n"
    assert not session.run("touch ../other/c")


def test_each_run_of_the_workspace_or_the_one_named(dev):
    dev.write("~/a/x")
    dev.write("~/b/x")
    sessions = [Session(dev), Session(dev), Session(dev, cwd=dev.mkdir("~/other"))]
    allow(dev, "~/a", cwd=dev.mkdir("sub"))
    allow(dev, "--run", runs(dev)[1]["id"], "~/b")
    allow(dev, "--run", sessions[2].process.pid, "~/b")
    seen = [[session.run(f"test -e ~/{name}/x") for name in "ab"] for session in sessions]
    assert seen == [[True, False], [True, True], [False, True]]


def test_save_keeps_the_layout(dev):
    odd = dev.mkdir("~/notes #1")
    assert "with --save" in allow(dev, odd, status=2)
    allow(dev, "--save", odd, odd)
    assert dev.read(CONFIG) == f'[workspace {dev.workspace}]\nallow-read = "{odd}"\n'
    dev.sandbox("test", "-e", odd, check=True)

    before = "\ufeff# mine\r\n[Workspace ~/project]  # here\r\n\tgpu = off # no\r\n"
    after = "\r\n# next\r\n[agent pi]\r\nide = off"
    real = dev.write("~/dotfiles/sandbox", before + after, mode=0o640)
    dev.path(CONFIG).unlink()
    dev.symlink(CONFIG, real)
    session = Session(dev)
    allow(dev, "localhost:81")
    allow(dev, "--save", "localhost:81", odd)
    assert "Start the sandbox again" in allow(dev, "--save", "GH_TOKEN", status=1)
    added = f'\tlocal-port = 81\r\n\tallow-read = "{odd}"\r\n\tpass-env = GH_TOKEN\r\n'
    assert real.read_bytes().decode() == before + added + after
    assert dev.path(CONFIG).is_symlink() and real.stat().st_mode & 0o777 == 0o640
    session.end()

    session = Session(dev)
    assert "from its launch" in allow(dev, "--save", "--revoke", odd, status=1)
    session.end()
    allow(dev, "--save", "--revoke", "localhost:81", "GH_TOKEN")
    assert real.read_bytes().decode() == before + after
    allow(dev, "--save", "--publish", "3000-3010", cwd=odd)
    assert real.read_bytes().decode().endswith(
        f'ide = off\r\n\r\n[workspace "{odd}"]\r\npublish-port = 3000-3010\r\n')
    real.write_text("gpu = off\n", encoding="utf-16")
    assert "add the line yourself" in allow(dev, "--save", "localhost:82", status=1)


def test_save_with_a_running_sandbox(dev):
    real = dev.write("sandbox.conf", "gpu = off\n")
    dev.symlink(CONFIG, real)
    inode, inner = real.stat().st_ino, dev.mkdir("~/a/b")
    session = Session(dev)
    allow(dev, "~/a")
    allow(dev, "--save", inner, "localhost:81")
    allow(dev, "--save", "--revoke", "localhost:81")
    assert real.read_text() == f"gpu = off\n\n[workspace {dev.workspace}]\nallow-read = {inner}\n"
    assert real.stat().st_ino == inode  # a new file would be without its guard for a moment
    assert "can hold that name" in allow(dev, "--save", dev.mkdir("~/x\nide = on"), status=1)
    session.end()

    session = Session(dev, cwd="~/")  # its workspace is the scratch folder
    assert "not one from here" in allow(dev, "--save", inner, cwd="~/")
    assert session.run(f"test -e {inner}")
    assert "removed from" in allow(dev, "--save", "--revoke", inner, cwd="~/")


def test_save_what_only_an_agents_section_denies(dev):
    assert "already" in allow(dev, "--save", "public.example") and not dev.path(CONFIG).exists()
    dev.config("[agent pi]", "egress = allowlist")
    assert "for every launch" in allow(dev, "--save", "public.example")
    dev.run("claude-sandbox", "why", "--agent", "pi", "public.example", check=True)
