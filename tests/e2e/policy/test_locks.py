"""Each way round a lock, in a real sandbox. tests/unit/test_locks.c tries their combinations."""
import json

import pytest

import unix_sockets
from unix_sockets import listen
from world.addresses import PRIVATE, PUBLIC

CONNECT = f"{unix_sockets.CONNECT}; print('secret')"
ISOLATE = ("claude-sandbox", "isolate", "--no-watch")


def holds_only_when_locked(machine, lines, key, attempt):
    """Returns the result of the locked attempt."""
    machine.config(*lines)
    assert "secret" in attempt().stdout
    machine.config(*lines, f"lock = {key}")
    result = attempt()
    assert "secret" not in result.stdout
    return result


@pytest.mark.parametrize("hide", ["~/vault", "~/**/vault"])
def test_hide(user, machine, hide):
    key = user.write("~/vault/deep/key", "secret")
    deep, home = key.parent, user.mkdir("/srv/home")
    for options in ({"cwd": deep}, {"env": {"CLAUDE_SANDBOX_WORKSPACE_ROOT": deep}},
                    {"env": {"CLAUDE_SANDBOX_ALLOW_READ": key}},
                    {"env": {"CLAUDE_SANDBOX_ALLOW_WRITE": deep, "HOME": home}}):
        result = holds_only_when_locked(machine, [f"hide = {hide}"], "hide",
                                        lambda: user.sandbox("cat", key, **options))
        assert "is locked at /etc/claude-sandbox.conf:2" in result.stderr
    path = {"PATH": f"{user.env['PATH']}:{deep}"}
    assert user.sandbox("cat", key, env=path).stdout == ""
    machine.config()
    assert user.sandbox("cat", key, env=path).stdout == "secret"


def test_the_administrator_may_open_a_part_of_a_locked_folder(user, machine):
    user.write("/srv/data/key", "secret")
    work = user.mkdir("/srv/data/open/work")
    machine.config("hide = /srv/data", "allow-write = /srv/data/open", "lock = hide")
    result = user.sandbox_sh("touch made; cat /srv/data/key", cwd=work)
    assert result.stdout == "" and (work / "made").exists()


def test_protect(user, machine):
    user.write("deploy/prod/run")
    for options in ({"cwd": "deploy/prod"},
                    {"env": {"CLAUDE_SANDBOX_ALLOW_WRITE": user.path("deploy/prod")},
                     "cwd": user.mkdir("~/other")}):
        result = holds_only_when_locked(machine, ["protect = deploy"], "protect", lambda: (
            user.sandbox_sh("touch ~/project/deploy/prod/run && echo secret", **options)))
        assert "is read-only: protect" in result.stderr


def test_a_section_holds_for_a_launch_that_workspace_root_moves_there(dev, machine):
    dev.write("~/payroll/.env", "secret")
    machine.config("[workspace ~/payroll]", "hide = .env", "lock = hide")
    dev.config("workspace-root = ~/payroll")
    assert dev.sandbox("cat", ".env", check=True).stdout == ""
    machine.config()
    assert dev.sandbox("cat", ".env").stdout == "secret"


def test_ssh_auth_sock(user, machine):
    user.config("ssh-agent")
    with listen(user, "~/vault/agent.sock"), listen(user, "~/run/engine.sock"):
        for lines, key, name in ((["hide = ~/vault"], "hide", "~/vault/agent.sock"),
                                 ([], "allow-socket", "~/vault/agent.sock"),
                                 (["ssh-agent"], "allow-socket", "~/run/engine.sock")):
            result = holds_only_when_locked(machine, lines, key, lambda: user.sandbox(
                "python3", "-c", CONNECT, "/run/ssh-agent.sock",
                env={"SSH_AUTH_SOCK": user.path(name)}))
            assert "locked at" in result.stderr
        user.sandbox("python3", "-c", CONNECT, "/run/ssh-agent.sock", check=True,
                     env={"SSH_AUTH_SOCK": user.path("~/vault/agent.sock")})


def test_a_socket_in_a_folder_on_path(user, machine):
    with listen(user, "~/run/engine.sock"):
        holds_only_when_locked(machine, [], "allow-socket", lambda: user.sandbox(
            "python3", "-c", CONNECT, user.path("~/run/engine.sock"),
            env={"PATH": f"{user.env['PATH']}:{user.path('~/run')}"}))


def test_a_proxy_variable(user, machine, far):
    far.http(PRIVATE, 3128, "secret")
    far.http(PUBLIC, 80, "direct")
    proxy = f"http://{PRIVATE}:3128"

    def fetch():
        return user.sandbox("curl", "-s", "public.example", env={"http_proxy": proxy})
    result = holds_only_when_locked(machine, [], "allow-ip", fetch)
    assert result.returncode == 7 and "/etc/environment" in result.stderr
    machine.root.write("/etc/environment", f'no_proxy=a,b\nHTTPS_PROXY="{proxy}/"\n')
    assert fetch().stdout == "secret"


def test_ide(dev, machine, near):
    port = near.http("127.0.0.1", 0, "secret").port
    dev.write(f"~/.claude/ide/{port}.lock", json.dumps({"workspaceFolders": [str(dev.workspace)]}))
    dev.config("ide")
    holds_only_when_locked(machine, [], "local-port",
                           lambda: dev.sandbox("curl", "-s", f"localhost:{port}", agent="claude"))


def test_isolate_copies_nothing_that_a_lock_denies(user, machine):
    user.write("~/vault/key", "secret")
    user.write("src/deep/.env", "secret")
    user.symlink("link", user.path("~/vault"))
    for lines, key, source in ((["hide = ~/vault"], "hide", "~/vault/key"),
                               (["hide = ~/vault"], "hide", "link"),
                               (["hide = **/.env"], "hide", "src"),
                               ([], "allow-read", "~/vault")):
        result = holds_only_when_locked(machine, lines, key, lambda: user.run(
            *ISOLATE, "--file", f"{source}=in", "--", "grep", "-rh", "", "in"))
        assert "--file" in result.stderr and "locked at" in result.stderr
    user.run(*ISOLATE, "--file", "src", "--", "true", check=True)

    machine.config("protect = src", "lock = protect")
    for target, kept in (("src/new", False), ("new", True)):
        user.run(*ISOLATE, "--keep", f"out={target}", "--", "touch", "out")
        assert user.path(target).exists() == kept


@pytest.mark.parametrize("mode", ["private", "read-only"])
def test_git(user, machine, mode):
    user.sh("git init -q", check=True)
    user.mkdir(".git/hooks/deep")

    def plant(folder):
        user.config("git = direct", f"allow-write = {user.path(folder)}")
        user.sandbox_sh(f"echo secret >{folder}/planted")
        return user.sh(f"cat {folder}/planted; rm -f {folder}/planted")
    for folder in (".git", ".git/info", ".git/objects/info"):
        holds_only_when_locked(machine, [f"git = {mode}"], "git", lambda: plant(folder))
    assert plant(".git/hooks/deep").stdout == ""
