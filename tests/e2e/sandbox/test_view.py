"""What the sandbox sees of the file system."""
import json
import os
import stat
from pathlib import Path

import pytest

from unix_sockets import CONNECT, listen
from world.user import next_tick, wait_for

RUN = ("claude-sandbox", "run", "--")


def fails(user, script, **options):
    return user.sandbox_sh(script, **options).returncode in (1, 2)


def test_seven_namespaces_and_no_privileges(user):
    names = "cd /proc/self/ns; readlink user mnt pid net ipc uts cgroup"
    inside = user.sandbox_sh(names).stdout.split()
    assert len(inside) == 7 and not set(inside) & set(user.sh(names).stdout.split())
    for process in ("self", "1"):
        status = user.sandbox("cat", f"/proc/{process}/status").stdout
        for line in [f"Cap{kind}:\t{0:016}" for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")]:
            assert line in status
        assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status


def test_only_the_workspace_is_shared(user):
    secrets = [user.write(name, "secret") for name in (
        "~/.ssh/id", "~/other/code", "~/.cache/x", "~/.local/share/x", "/tmp/x", "/var/tmp/x",
        "/run/secrets/x", "/srv/x", "/dev/shm/x", "~/.claude/.credentials.json")]
    assert user.run("cat", *secrets).stdout == "secret" * len(secrets)
    assert user.sandbox("cat", *secrets).stdout == ""
    result = user.sandbox_sh("id -un; touch made; stat -c %U made", check=True)
    assert result.stdout.split() == [user.name] * 2 and result.stderr == ""
    assert user.path("made").stat().st_uid == user.uid
    for folder in ("/", "/usr", "/etc", "/opt", "/dev", "/var", "/usr/libexec/claude-sandbox"):
        assert "Read-only" in user.sandbox("touch", f"{folder}/x").stderr


@pytest.mark.parametrize("container", [False, True])
def test_etc_keeps_its_secrets_from_root(user, machine, container):
    root = machine.root
    private = [root.write("/etc/top", "secret", 0o600), root.write("/etc/closed/open", "secret"),
               root.write("/etc/a/b/deep", "secret", 0o640)]
    Path("/etc/closed").chmod(0o700)
    root.write("/etc/a/b/public", "public")
    if container:  # whose /etc has mounts in it
        root.run("mount", "--bind", root.write("/srv/hosts", "mounted"), "/etc/hosts", check=True)
    assert root.run("cat", *private).stdout == "secret" * 3
    assert user.sandbox("cat", *private, "/etc/shadow", "/etc/a/b/public").stdout == "public"
    assert user.sandbox("cat", "/etc/hosts").stdout.startswith(root.read("/etc/hosts"))
    assert user.sandbox("ls", "/etc/claude-gitconfig").returncode == 0
    assert fails(user, "touch /etc/new") and fails(user, "touch /etc/a/new")
    assert not Path("/etc/claude-gitconfig").exists()


def test_root_cannot_change_the_kernel(root):
    # Opening without writing, and a chmod to the same mode, change nothing if they succeed.
    for attempt in ("true >>/proc/sys/kernel/hostname", "chmod 444 /proc/meminfo",
                    "chmod 666 /dev/null"):
        assert root.sh(attempt).returncode == 0 and fails(root, attempt)
    assert root.sh("head -c9 /proc/vmallocinfo").stdout
    assert root.sandbox_sh("head -c9 /proc/vmallocinfo").stdout == ""
    root.sandbox_sh("echo 500 >/proc/self/oom_score_adj", check=True)


def test_a_user_from_a_directory_service_keeps_their_name(machine):
    machine.root.write("/var/lib/extrausers/passwd", "ldap:x:4242:4242::/home/ldap:/bin/sh\n")
    machine.root.write("/var/lib/extrausers/group", "staffers:x:4242:\n")
    machine.root.write("/etc/nsswitch.conf",
                       "passwd: files extrausers\ngroup: files extrausers\nhosts: files dns\n")
    result = machine.root.sh(
        "mkdir -p /home/ldap/work; chown -R 4242 /home/ldap; cd /home/ldap/work; HOME=/home/ldap "
        "setpriv --reuid 4242 --regid 4242 --clear-groups claude-sandbox run -- id")
    assert result.stdout.startswith("uid=4242(ldap) gid=4242(staffers)")


def test_an_etc_of_symlinks(user, machine):
    machine.root.write("/var/lib/site/other", "secret")
    machine.root.sh("cd /var/lib/site; cp /etc/passwd /etc/group /etc/hosts .;"
                    "cp /usr/share/zoneinfo/Asia/Tokyo localtime; echo 203.0.113.9 here >>hosts;"
                    "for name in passwd group hosts localtime; do ln -sf $PWD/$name /etc; done",
                    check=True)
    result = user.sandbox_sh("id -un; id -gn; getent hosts here; date +%Z; cat /var/lib/site/other")
    assert result.stdout.split() == [user.name, user.name, "203.0.113.9", "here", "JST"]


@pytest.mark.parametrize("agent, link, file", [
    ("claude", "claude-code", "claude-code/managed-settings.json"),
    ("claude", "claude-code", "claude-code/managed-settings.d/a.json"),
    ("claude", "claude-code/managed-settings.d", "claude-code/managed-settings.d/a.json"),
    ("claude", "claude-code/managed-settings.json", "claude-code/managed-settings.json"),
    ("codex", "codex", "codex/requirements.toml")])
def test_managed_settings_behind_a_symlink_hold(user, machine, agent, link, file):
    machine.root.sh("rm -rf /etc/claude-code /etc/codex", check=True)
    private = machine.root.write(f"/var/lib/site/{file}.key", "secret", 0o600)
    machine.root.write(f"/var/lib/site/{file}", "policy")
    machine.root.symlink(f"/etc/{link}", f"/var/lib/site/{link}")
    ours = "claude-code/managed-settings.d/zz*" if agent == "claude" else "codex/managed_config.*"
    result = user.sandbox_sh(f"test -s /etc/{ours} && cat /etc/{file} /etc/{file}.key {private}",
                             agent=agent)
    assert result.stdout == "policy"


@pytest.mark.parametrize("place", ["/tmp/a/app", "/opt/app", "/usr/src/app", "/run/media/a/app"])
def test_a_workspace_outside_the_home_with_a_mount_in_it(user, machine, place):
    disk = user.mkdir(f"{place}/disk")
    machine.root.run("mount", "-t", "tmpfs", "-o", f"uid={user.uid}", "disk", disk, check=True)
    result = user.sh("umask 077; claude-sandbox run -- touch a disk/b ../c", cwd=place)
    assert result.stderr.count("\n") == 1 and "../c" in result.stderr
    assert Path(place, "a").exists() and stat.S_IMODE((disk / "b").stat().st_mode) == 0o600


@pytest.mark.parametrize("place", ["~/", "/", "/etc", "/tmp", "~/.ssh"])
def test_a_wide_folder_gets_a_scratch_workspace(user, place):
    user.write("~/.ssh/id", "secret")
    result = user.sandbox_sh("cat ~/.ssh/id 2>/dev/null; echo kept >note", cwd=place, check=True)
    scratch = user.path("~/.local/share/claude-sandbox/scratch")
    assert result.stdout == "" and result.stderr.count("\n") == 1 and str(scratch) in result.stderr
    assert user.sandbox("cat", "note", cwd="~/").stdout == "kept\n"


def test_work_outside_the_workspace_fails_or_is_kept(user):
    deep = user.mkdir("~/src/group/app")
    for attempt in ("touch ../x", "mkdir ../../fix"):
        assert "Read-only" in user.sandbox_sh(attempt, cwd=deep).stderr
    user.sh("git init -q; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty")
    result = user.sandbox_sh(
        "echo x >~/notes.md; touch ~/.dotfile; ln -s /etc/passwd ~/link; truncate -s 1T ~/holes;"
        "git worktree add -q ../fix; echo y >../fix/work", check=True)
    kept = Path(result.stderr.split("kept what")[1].splitlines()[0].split(" in ")[-1])
    assert "~/notes.md" in result.stderr and "~/fix" in result.stderr
    assert sorted(os.listdir(kept)) == ["fix", "holes", "link", "notes.md"]
    assert (kept / "notes.md").read_text() + (kept / "fix/work").read_text() == "x\ny\n"
    assert (kept / "link").is_symlink() and (kept / "holes").stat().st_blocks == 0


def test_one_unreadable_file_loses_no_other(dev):
    result = dev.sandbox_sh("mkdir ~/w; cd ~/w; touch a; chmod 0 a; echo work >b")
    assert "could not be kept whole" in result.stderr
    assert dev.sh("cat ~/.local/state/claude-sandbox/kept/*/w/b").stdout == "work\n"


def test_root_does_not_borrow_a_home(root, dev):
    result = root.sandbox("true", env={"HOME": dev.home, "SUDO_UID": dev.uid})
    assert result.returncode == 125 and "sudo -H" in result.stderr
    assert not dev.path("~/.local").exists()


def test_allow_read_and_allow_write(user):
    user.write("~/data/in", "in")
    user.mkdir("~/data/out dir")
    user.config("allow-read = ~/data", "allow-write = ~/data/out dir", "allow-write = /no/such",
                f"allow-read = {user.workspace}")
    result = user.sandbox_sh("cp ~/data/in ~/data/'out dir' && touch here", check=True)
    assert result.stderr == "" and user.read("~/data/out dir/in") == "in"
    assert fails(user, "touch ~/data/new")
    user.config("allow-write = /")
    assert "would undo the sandbox" in user.sandbox("true").stderr


def test_workspace_root(user):
    user.mkdir("~/all/one")
    user.config("workspace-root = ~/all")
    assert user.sandbox_sh("touch ../x; pwd", cwd="~/all/one").stdout == f"{user.home}/all/one\n"
    assert user.path("~/all/x").exists()
    user.config("workspace-root = ~")
    assert user.sandbox("true").returncode == 125


def test_the_policy_and_other_agents_stay_hidden_in_an_open_home(user):
    user.write("~/.codex/auth.json", "secret")
    user.write("dotfiles/config", "allow-write = ~ # secret\n")
    user.symlink("~/.config/claude-sandbox/config", user.path("dotfiles/config"))
    result = user.sandbox_sh(
        "touch ~/open; cat ~/.codex/* ~/.config/claude-sandbox/* dotfiles/config;"
        "ls ~/.local/state/claude-sandbox", agent="claude")
    assert result.stdout == "" and user.path("~/open").exists()
    for attempt in ("echo x >dotfiles/config", "mv dotfiles moved", "mv ~/.config ~/moved",
                    "mv ~/project ~/moved", "mv ~/.local/state ~/moved",
                    "touch ~/.config/claude-sandbox/x"):
        assert fails(user, attempt), attempt
    assert fails(user, "mkdir -p ~/.claude/ide; touch ~/.claude/ide/1.lock", agent="claude")
    user.config("allow-write = ~/.claude")
    assert fails(user, "touch ~/.claude/ide/1.lock") and not fails(user, "touch ~/.claude/x")


def test_hide_and_protect(user):
    for name in (".env", "a/b/.env.local", "keys/id", "a/b/rules", "deploy/run"):
        user.write(name, "text")
    user.config("hide = .env", "hide = a/*/.env*", "hide = keys", "protect = a/b/rules",
                "protect = deploy/")
    read = user.sandbox_sh("cat .env a/b/.env.local keys/* a/b/rules deploy/run")
    assert read.stdout == "text" * 2
    for attempt in ("echo x >.env", "rm .env", "touch keys/x", "mv a z", "mv a/b a/z", "ln .env l",
                    "echo x >a/b/rules", "touch deploy/x", "mv deploy z"):
        assert fails(user, attempt), attempt
    user.sandbox_sh("touch a/b/free", check=True)


def test_odd_hidden_paths_do_not_stop_the_launch(user):
    user.write("real", "secret")
    user.symlink("link", "real")
    user.symlink("dangling", "nowhere")
    user.symlink("loop", "loop")
    user.symlink("outside", user.write("~/elsewhere", "secret"))
    many = [f"hide = {user.write(f'many/{n}', 'secret')}" for n in range(300)]
    user.config(*(f"hide = {name}" for name in ("link", "dangling", "loop", "outside", "absent",
                                                "~/.ssh", "real/below")), *many)
    result = user.sandbox_sh("cat link real many/*; cat outside 2>/dev/null; echo ran")
    assert (result.stdout, result.stderr) == ("ran\n", "")
    assert sorted(os.listdir(user.workspace)) == ["dangling", "link", "loop", "many", "outside",
                                                  "real"]


@pytest.mark.parametrize("replace", ["echo secret >new; mv new .env",
                                     "rm .env; sleep 0.3; echo secret >.env",
                                     "sleep 0.3; sed -i.bak s/x/y/ .env"])
def test_a_replaced_file_is_covered_again(user, replace):
    user.write(".env", "secret")
    user.config("hide = .env")
    process = user.popen(*RUN, "sh", "-c", 'echo; while read x; do echo "[$(cat .env)]"; done')
    process.stdout.readline()

    def seen():
        process.stdin.write("\n")
        process.stdin.flush()
        return process.stdout.readline()
    for _ in range(2):
        user.sh(replace, check=True)
        wait_for(lambda: seen() == "[]\n")


def test_a_replaced_state_file_is_followed(user):
    user.config("agent-state = shared")
    user.write("~/.claude.json", "old\n")
    process = user.popen("claude-sandbox", "run", "--agent", "claude", "sh", "-c",
                         "echo; until grep -q new ~/.claude.json; do sleep 0.01; done;"
                         "echo login >>~/.claude.json")
    process.stdout.readline()
    user.sh("sed -i s/old/new/ ~/.claude.json", check=True)
    assert process.wait(20) == 0 and user.read("~/.claude.json") == "new\nlogin\n"


@pytest.mark.parametrize("setting, close", [("a/b/k", "0 a/b"), ("a/*/k", "0 a/b"),
                                            ("a/b/*", "300 a/b"), ("a/b/*", "600 a/b")])
def test_closing_a_folder_does_not_lift_a_guard(user, setting, close):
    user.write("a/b/k", "secret")
    user.config(f"hide = {setting}")
    user.sandbox_sh(f"chmod {close}", check=True)
    result = user.sandbox_sh("chmod 755 a/b; cat a/b/k")
    assert result.stdout == "" and (user.is_root or "run: chmod u+rx" in result.stderr)


def test_every_way_to_write_hide_works_or_says_why(user):
    for name in (".env", "key.pem", "web/.env"):
        user.write(name, "secret")
    user.sh("git init -q", check=True)
    user.config("hide = ./*.pem", "hide = .env")
    result = user.sandbox_sh("cat .env ../.env ../key.pem", cwd="web", check=True)
    assert result.stdout == ""
    for value in ("**.pem", ".env, key.pem", "key.pem web", "{a,b}.pem"):
        user.config(f"hide = {value}")
        assert user.sandbox("true").returncode == 125


def test_a_planted_link_does_not_pick_the_next_workspace(user):
    user.sandbox("ln", "-s", user.mkdir("~/other"), "web", check=True)
    result = user.sandbox("touch", "x", cwd="web")
    assert result.returncode == 125 and "cd -P ." in result.stderr
    user.sh("cd -P .; claude-sandbox run -- touch x", cwd="web", check=True)


def test_sensitive_folders_are_known_behind_symlinks(user):
    user.write("~/disk/local/share/keyring", "secret")
    user.write("~/disk/local/bin/tool", "#!/bin/sh\necho works\n", 0o755)
    user.write("~/disk/ssh/id", "secret")
    user.symlink("~/.local", "disk/local")
    user.symlink("~/.ssh", "disk/ssh")
    user.env["PATH"] += f":{user.home}/.local/bin"
    script = "cat ~/.local/share/keyring ~/disk/ssh/id; touch ~/.local/share/x && tool"
    assert {user.sandbox_sh(script, cwd=cwd).stdout for cwd in (".", "~/.ssh")} == {"works\n"}


def test_what_a_run_leaves_in_its_cache_stops_no_launch(user):
    user.write("~/.local/share/uv/python/file", "shown")
    user.sandbox_sh("cd ~/.local/share; mv uv old; ln -s old uv", check=True)
    assert user.sandbox_sh("cat ~/.local/share/uv/python/file").stdout == "shown"


def test_a_planted_link_does_not_widen_the_next_run(user):
    user.write("~/.ssh/id", "secret")
    user.mkdir("data")
    user.sandbox_sh("rmdir data; ln -s ~/.ssh data; ln -s ~/.ssh bin", check=True)
    user.config(f"allow-write = {user.path('data')}")
    result = user.sandbox_sh(f"cat ~/.ssh/id {user.path('data')}/id", cwd=user.mkdir("~/other"),
                             env={"PATH": f"/usr/local/bin:/usr/bin:{user.path('bin')}"})
    assert result.stdout == "" and "a sandbox may have made that symlink" in result.stderr


def test_a_planted_link_does_not_hide_the_systems_settings(user, machine):
    managed = machine.root.write("/etc/claude-code/managed-settings.json", "{}")
    user.config("hide = .env")
    user.sandbox("ln", "-s", managed, ".env", check=True)
    assert user.sandbox("cat", managed).stdout == "{}"


def test_state_in_a_dotfiles_folder(user, machine):
    user.config("agent-state = shared")
    user.write("~/dotfiles/claude/CLAUDE.md", "notes ")
    user.write("~/dotfiles/settings.json", "{} ")
    skill = user.write("~/dotfiles/skill/SKILL.md", "skill")
    user.write("~/dotfiles/netrc", "secret")
    user.symlink("~/.claude", "dotfiles/claude")
    user.symlink("~/dotfiles/claude/settings.json", "../settings.json")
    user.symlink("~/dotfiles/claude/skills/one/SKILL.md", skill)
    read = "cd ~/.claude; cat CLAUDE.md settings.json skills/one/* ~/dotfiles/netrc planted; true"
    for _ in range(2):
        assert user.sandbox_sh(read, agent="claude").stdout == "notes {} skill"
        user.sandbox_sh("cd ~/.claude; printf '{} ' >settings.json; ln -sf ../netrc planted",
                        agent="claude", check=True)
    assert user.sh("cat ~/.claude/planted").stdout == "secret"
    assert fails(user, "touch ~/.claude/skills/one/SKILL.md", agent="claude")

    next_tick()
    user.sh(f"chown -R {user.name} ~/dotfiles", check=True)
    assert user.sandbox_sh(read, agent="claude").stdout == "notes {} skill"

    # Neither a trusted name with a new target, nor a launcher that was killed, helps.
    process = user.popen("claude-sandbox", "run", "--agent", "claude", "sh", "-c",
                         "ln -sf ../netrc ~/.claude/settings.json; echo; sleep 100")
    process.stdout.readline()
    machine.kill(process)
    for _ in range(2):
        assert user.sandbox_sh(read, agent="claude").stdout == "notes skill"

    # A link that the user makes later works, also if another agent runs first.
    next_tick()
    user.sh("ln -sf ../settings.json ~/.claude/settings.json", check=True)
    user.sandbox("true", agent="codex", check=True)
    assert user.sandbox_sh(read, agent="claude").stdout == "notes {} skill"


def test_the_stored_ledger_opens(user):
    user.write("~/secret/file", "secret")
    link = user.symlink("~/caf\xe9/link", user.path("~/secret"))
    ledger = "~/.local/state/claude-sandbox/links.json"
    user.config(f"allow-read = {link}")
    user.write(ledger, json.dumps({"version": 1, "workspaces": [f"{user.home}/caf%C3%A9"],
                                   "state": [], "trusted": {}}))
    assert user.sandbox("cat", link / "file").stdout == ""
    user.write(ledger, '{"version": 2}')
    assert "newer claude-sandbox" in user.sandbox("true").stderr
    user.path(ledger).unlink()
    assert user.sandbox("cat", link / "file").stdout == "secret"


def test_a_home_behind_a_symlink(user, machine):
    user.config("agent-state = shared")
    machine.root.symlink("/srv/home", user.home)
    result = user.sandbox_sh("cd ~/project && touch made ~/.claude/x", env={"HOME": "/srv/home"},
                             agent="claude", check=True)
    assert result.stderr == "" and user.path("made").exists() and user.path("~/.claude/x").exists()


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_shared_skills(user, agent):
    user.config("agent-state = shared")
    user.write("~/.agents/skills/one/SKILL.md", "skill")
    assert user.sandbox_sh("cat ~/.agents/skills/one/*", agent=agent).stdout == "skill"
    assert fails(user, "touch ~/.agents/skills/x", agent=agent)
    next_tick()
    user.symlink(f"~/.{agent}/skills", "../.agents/skills")
    result = user.sandbox_sh(f"cat ~/.{agent}/skills/one/*; touch ~/.{agent}/skills/x", agent=agent)
    assert (result.stdout, result.returncode) == ("skill", 1)


def test_allow_socket(user):
    wanted, neighbour = "/run/user/1000/podman/podman.sock", "/run/user/1000/podman/other.sock"
    with listen(user, wanted), listen(user, neighbour):
        assert user.sandbox("python3", "-c", CONNECT, wanted).returncode == 1
        user.config(f"allow-socket = {wanted}")
        result = user.sandbox("python3", "-c", CONNECT, wanted, check=True)
        assert "controls the host" in result.stderr
        assert user.sandbox("python3", "-c", CONNECT, neighbour).returncode == 1
        user.run("python3", "-c", CONNECT, neighbour, check=True)
    user.config("allow-socket = /run/user/1000")
    assert "is not a socket" in user.sandbox("true").stderr


def test_gpu_and_allow_device(user):
    # Each is a copy of /dev/zero.
    for name in ("nvidia0", "dri/renderD128", "ttyUSB0"):
        Path("/dev", name).parent.mkdir(exist_ok=True)
        os.mknod(f"/dev/{name}", stat.S_IFCHR, os.makedev(1, 5))
        os.chmod(f"/dev/{name}", 0o666)
    usable = "cd /dev; for d in nvidia0 dri/* ttyUSB0; do [ -c $d ] && echo >$d && echo $d; done"
    assert user.sandbox_sh(usable).stdout == ""
    user.config("gpu")
    assert user.sandbox_sh(usable).stdout.split() == ["nvidia0", "dri/renderD128"]
    user.config("allow-device = /dev/ttyUSB0")
    assert user.sandbox_sh(usable).stdout.split() == ["ttyUSB0"]
    user.config("allow-device = /dev/absent")
    assert user.sandbox("true").returncode == 125


def test_a_disk_that_the_host_mounts_later_stays_out(user, machine):
    user.mkdir("disk")
    machine.root.run("mount", "--make-rshared", "/", check=True)
    process = user.popen(*RUN, "sh", "-c", "echo; read x; ls disk")
    process.stdout.readline()
    machine.root.sh(f"cd {user.workspace}; mount -t tmpfs none disk; touch disk/x", check=True)
    assert process.communicate("\n", 20)[0] == ""
    machine.root.run("mount", "--make-rprivate", "/", check=True)
