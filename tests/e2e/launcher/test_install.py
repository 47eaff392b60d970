"""install, upgrade and uninstall, with small stand-ins for the agents."""
import fcntl
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from installing import (AGENTS, CLAUDE_SETTINGS, CODEX_SETTINGS, LIBEXEC, MIRROR, PACKAGES, RECORD,
                        Installer, Registry, node_mirror, snapshot, tarball)
from world import kernel
from world.addresses import PUBLIC
from world.user import wait_for

NVM = "~/.nvm/versions/node/v22.20.0"


@pytest.fixture
def box(machine):
    return Installer(machine)


@pytest.fixture
def registry(box, far):
    box.root.env["PATH"] += ":/cache/node/bin"
    return Registry(far)


def publish(box, registry, name, release):
    for files in box.packages(name, release).values():
        registry.publish(tarball(files, "package"))


def as_packaged():
    """So that uninstall leaves the program in place."""
    (LIBEXEC / "installed-files").unlink()
    Path("/usr/bin/claude-sandbox").symlink_to(LIBEXEC / "shim")
    for wrapper in Path("/usr/local/bin").iterdir():
        wrapper.unlink()


def test_sudo_adopts_the_users_agents_and_uninstall_puts_all_back(box, dev):
    as_packaged()
    box.vendor_install(dev, "2.0.1")
    box.npm_install(dev, NVM, "pi", "1.5.0")
    dev.write(f"{NVM}/bin/node", box.program("v22.20.0"), 0o755)
    dev.write("~/.npmrc", "prefix = ~/my tools\n")
    box.npm_install(dev, "~/my tools", "codex", "0.9.0")
    box.npm_install(dev, NVM, "codex", "0.10.0")
    watched = (dev.home, "/usr/local", LIBEXEC, "/etc/claude-code", "/etc/codex", RECORD.parent)
    before = snapshot(*watched)

    box.sudo("install")
    assert sorted(path.name for path in Path("/tmp").glob("ran-as-*")) == \
        ["ran-as-1000", "ran-as-65534"]
    assert [os.readlink(AGENTS / name) for name in PACKAGES] == \
        ["claude-2.0.1", "codex-0.10.0", "pi-1.5.0"]
    assert (AGENTS / "codex/codex-path/rg").exists()
    assert {(uid, gid, mode & 0o777) for uid, gid, mode, _ in snapshot(AGENTS).values()} == \
        {(0, 0, 0o755), (0, 0, 0o777)}  # the second is the links'
    copies = {path: path.stat().st_ino for path in AGENTS.rglob("*")}
    box.sudo("install")
    assert copies == {path: path.stat().st_ino for path in AGENTS.rglob("*")}

    own = ":".join(str(dev.path(f"{prefix}/bin")) for prefix in ("~/.local", NVM, "~/my tools"))
    state = snapshot(dev.home)
    for name, answer in {"claude": "2.0.1", "codex": "0.10.0", "pi": "v22.20.0"}.items():
        result = dev.run(name, env={"PATH": f"{own}:{dev.env['PATH']}"})
        assert result.stdout == f"{answer} sandboxed\n"
    made_by_runs = snapshot(dev.home).keys() - state.keys()

    box.sudo("uninstall")
    assert {path: facts for path, facts in snapshot(*watched).items()
            if path not in made_by_runs} == before
    assert not CODEX_SETTINGS.parent.exists() and not RECORD.parents[1].exists()


@pytest.mark.parametrize("kind", ["npm", "file"])
def test_cmake_keeps_an_entry_in_usr_local(box, root, kind):
    box.sudo("uninstall")
    assert not LIBEXEC.exists() and not [path for path in Path("/usr/local").rglob("*")
                                         if not path.is_dir()]
    if kind == "npm":
        box.npm_install(root, "/usr/local", "claude", "2.0.1")
    else:
        root.write("/usr/local/bin/claude", box.program("2.0.1"), 0o755)
    before = snapshot("/usr/local/bin", "/usr/local/lib")
    # The install script knows the folders by their names outside, and leaves a list in the build.
    cache = Path("/build/CMakeCache.txt").read_text()
    source, build = (re.search(f"claude-sandbox_{name}_DIR:STATIC=(.*)", cache)[1]
                     for name in ("SOURCE", "BINARY"))
    kernel.bind("/src", source, read_only=True)
    kernel.overlay([Path("/build")], Path("/run/build"), Path(build))
    for _ in range(2):
        root.run("cmake", "--install", build, check=True)
    box.sudo("install")
    assert root.run("claude").stdout == "2.0.1 sandboxed\n"
    box.sudo("uninstall")
    assert snapshot("/usr/local/bin", "/usr/local/lib") == before


def test_other_programs_of_the_same_name_stay(box, dev, root):
    digits = dev.write("~/bin/pi", box.program("3.14"), 0o755)
    shim = dev.symlink("~/.volta/bin/claude",
                       dev.write("~/.volta/bin/volta-shim", box.program("1.0"), 0o755))
    assert "claude is not installed" in box.sudo("install").stderr
    box.vendor_install(dev, "2.0.1")
    assert f"{shim} may come before the wrapper" in box.sudo("install").stderr
    assert digits.exists() and shim.exists() and not (AGENTS / "pi").exists()


def test_a_copy_that_cannot_be_adopted_keeps_working(box, dev):
    entry = box.npm_install(dev, NVM, "pi", "1.5.0")
    shutil.rmtree(entry.resolve().parents[1] / "node_modules")
    assert "does not hold its own dependencies" in box.sudo("install").stderr
    assert entry.exists() and not (AGENTS / "pi").exists()


def test_a_users_links_give_them_none_of_roots_rights(box, dev, root):
    private = root.write("/root/private/claude", box.program("6.6.6"), 0o700)
    dev.symlink("~/.local/bin/claude", private)
    box.sudo("install")
    assert "Permission denied" in box.sudo("install", "--agent", "claude=" + str(
        dev.path("~/.local/bin/claude")), check=False).stderr
    assert not (AGENTS / "claude").exists()

    entry = box.vendor_install(root, "2.0.1")
    box.sudo("install", "--agent", f"claude={private}")  # the control
    assert dev.run("claude").stdout == "6.6.6 sandboxed\n" and not entry.exists()

    # Between install and uninstall, the user's folder becomes a link to one of root's.
    dev.path("~/.local/bin/claude").unlink()
    box.vendor_install(dev, "2.0.1")
    box.sudo("install")
    bait = root.write("/opt/tools/.claude.unwrapped")
    shutil.rmtree(dev.path("~/.local/bin"))
    dev.symlink("~/.local/bin", bait.parent)
    assert "Permission denied" in box.sudo("uninstall", check=False).stderr
    assert bait.exists() and RECORD.exists()


@pytest.mark.parametrize("target", ["/home/dev/rg", "../../../../../../home/dev/rg"])
def test_a_link_out_of_the_copy_is_refused(box, dev, target):
    entry = box.npm_install(dev, NVM, "codex", "0.9.0")
    dev.write("~/rg")
    dev.symlink(next(entry.resolve().parents[1].rglob("codex-path")) / "more", target)
    assert "leads out of it" in box.sudo("install").stderr
    assert not list(AGENTS.iterdir()) and entry.exists()


def test_what_a_sandbox_could_have_written_is_not_adopted_unasked(box, dev):
    dev.sandbox("true", check=True)
    program = dev.write("tools/claude", box.program("2.0.1"), 0o755)
    dev.symlink("~/.local/bin/claude", program)
    assert "a sandbox has been able to write" in box.sudo("install").stderr
    assert not (AGENTS / "claude").exists()
    box.sudo("install", "--agent", "claude=~/project/tools/claude")
    assert dev.run("claude").stdout == "2.0.1 sandboxed\n"


def test_a_third_users_copy_is_not_adopted_unasked(box, dev):
    entry = box.npm_install(dev, "/home/linuxbrew/.linuxbrew", "codex", "0.9.0")
    del box.env["SUDO_USER"]
    assert "user 1000 controls it" in box.sudo("install").stderr and entry.exists()
    box.env["PATH"] = f"{entry.parent}:{box.root.env['PATH']}"
    box.sudo("install")
    assert dev.run("codex").stdout == "0.9.0 sandboxed\n" and not entry.exists()


def test_fetch_and_upgrade_under_a_running_agent(box, registry, dev):
    publish(box, registry, "claude", "2.0.1")
    publish(box, registry, "claude", "2.0.2")
    box.sudo("install", "--fetch", "claude@2.0.1")
    assert not Path("/tmp/scripted").exists() and not Path("/root/.npm").exists()
    registry.requests.clear()
    box.sudo("install", "--fetch", "claude")
    assert not registry.requests

    running = dev.popen("claude", "linger")
    assert running.stdout.readline() == "2.0.1 sandboxed\n"
    box.sudo("upgrade", "claude")
    assert dev.run("claude").stdout == "2.0.2 sandboxed\n"
    assert running.communicate("\n", 20)[0] == "whole\n"
    box.sudo("install")
    assert sorted(os.listdir(AGENTS)) == ["claude", "claude-2.0.2"]
    assert PACKAGES["claude"] in box.sudo("uninstall").stderr


def test_a_failed_upgrade_changes_nothing(box, registry, root):
    box.sudo("install", "--agent", f"claude={root.write('old', box.program('2.0.1'), 0o755)}")
    before = snapshot(AGENTS, RECORD.parent)
    root.write("broken", "#!/bin/sh\necho no good; exit 3", 0o755)
    for words, cause in [(["--from", "broken"], "does not start"), ([], "cannot look up")]:
        result = box.sudo("upgrade", "claude", *words, check=False)
        assert result.returncode == 2 and cause in result.stderr
        assert snapshot(AGENTS, RECORD.parent) == before


def test_upgrade_replaces_a_plain_folder(box, root):
    root.write(AGENTS / "claude/bin/claude", box.program("2.0.1"), 0o755)
    box.sudo("upgrade", "claude", "--from", root.write("new", box.program("2.0.2"), 0o755))
    assert sorted(os.listdir(AGENTS)) == ["claude", "claude-2.0.2"]


def test_pi_gets_a_node_when_the_machines_is_too_old(box, dev, far):
    box.npm_install(dev, NVM, "pi", "1.5.0")
    dev.write(f"{NVM}/bin/node", box.program("v22.9.0"), 0o755)
    node_mirror(far, tarball({"bin/node": box.program("v22.20.0")}, "node"))
    box.sudo("install")
    assert dev.run("pi").stdout == "v22.20.0 sandboxed\n"
    box.sudo("uninstall")
    assert not LIBEXEC.exists()


def test_fetch_node_checks_the_sum(box, dev, far):
    files = node_mirror(far, tarball({"bin/node": box.program("v22.20.0")}, "node"))
    fetch = ("/src/packaging/fetch-node", "node")
    good = dict(files)
    files[next(iter(files))] = tarball({"bin/node": box.program("v22.66.6")}, "node")
    result = dev.run(*fetch, env={"NODEJS_ORG_MIRROR": MIRROR})
    assert result.returncode == 1 and "does not match its checksum" in result.stderr
    assert not list(dev.workspace.iterdir())
    files.update(good)
    dev.run(*fetch, env={"NODEJS_ORG_MIRROR": MIRROR + "/"}, check=True)
    assert dev.run("node/bin/node").stdout == "v22.20.0\n"


def test_the_real_agents_as_npm_leaves_them(root, dev):
    root.run("claude-sandbox", "install", check=True, timeout=300,
             env={"PATH": root.env["PATH"] + ":/cache/node/bin:/cache/npm/bin"})
    for name, package in PACKAGES.items():
        manifest = Path(f"/cache/npm/lib/node_modules/{package}/package.json").read_text()
        assert json.loads(manifest)["version"] in dev.run(name, "--version", check=True).stdout


def test_ctrl_c_during_a_download_leaves_the_old_state(box, far, dev):
    box.root.env["PATH"] += ":/cache/node/bin"
    silent = far.tcp(PUBLIC, 80, lambda connection: connection.makefile("rb").read())
    entry = box.vendor_install(dev, "2.0.1")
    install = box.root.popen("claude-sandbox", "install", "--fetch", "codex", env=box.env)
    wait_for(lambda: silent.peers)
    install.send_signal(signal.SIGINT)
    assert "interrupted by SIGINT; nothing was changed" in install.communicate(timeout=20)[1]
    assert entry.exists() and not os.listdir(AGENTS) and not CLAUDE_SETTINGS.exists()


# Each call that changes a name, as x86-64 and arm64 spell it.
STEPS = ["?rename", "?renameat", "renameat2", "?link", "linkat", "?symlink", "symlinkat", "fsync"]


@pytest.mark.parametrize("command", ["install", "upgrade", "uninstall"])
def test_killed_at_each_step(box, dev, root, command):
    as_packaged()
    entry = box.vendor_install(dev, "2.0.1")
    root.write("/usr/local/bin/codex", box.program("0.9.0"), 0o755)
    root.write(CLAUDE_SETTINGS, '{"model": "x"}')
    new = root.write("new", box.program("2.0.2"), 0o755)
    words = [command, "claude", "--from", new] if command == "upgrade" else [command]
    watched = (entry.parent, "/usr/local/bin", LIBEXEC, CLAUDE_SETTINGS.parent, "/etc/codex")
    old = snapshot(*watched)
    shim = (LIBEXEC / "shim").read_bytes()

    def what_starts(name):
        found = Path(shutil.which(name, path=f"{entry.parent}:/usr/local/bin"))
        return (AGENTS / name / "bin" / name if found.read_bytes() == shim else found).read_bytes()

    kills = 0
    for call in STEPS + ["?unlink", "unlinkat"] * (command == "uninstall"):
        for number in range(1, 200):
            if command != "install":
                box.sudo("install")
            result = root.run("strace", "-o", "/dev/null", "-e", f"trace={call}", "-e",
                              f"inject={call}:signal=KILL:when={number}", "claude-sandbox", *words,
                              env=box.env)
            assert what_starts("claude") in (box.program("2.0.1"), box.program("2.0.2"))
            assert what_starts("codex") == box.program("0.9.0")
            assert json.loads(CLAUDE_SETTINGS.read_text())["model"] == "x"
            if command != "uninstall" and number % 2:
                box.sudo(*words)
                assert not entry.exists() and len(os.listdir(AGENTS)) == 4
            box.sudo("uninstall")
            assert snapshot(*watched) == old
            if result.returncode != -signal.SIGKILL:
                break
            kills += 1
    assert kills >= 6


def test_companions_are_usable_after_install_and_outlive_uninstall(box, dev):
    box.sudo("install")
    box.sudo("companion", "add", "hello", "--workspace", dev.workspace, "--", "/bin/echo", "hi")
    assert dev.sandbox("claude-sandbox", "companion", "call", "hello").stdout == "hi\n"
    before = snapshot("/var/lib/claude-sandbox/companions")
    assert "companion commands stay" in box.sudo("uninstall").stderr
    assert before and snapshot("/var/lib/claude-sandbox/companions") == before


def test_a_second_install_waits_for_the_first(box, root):
    box.sudo("install")
    lock = os.open(RECORD.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    second = root.popen("claude-sandbox", "install")
    assert "waiting for another install" in second.stderr.readline()
    os.close(lock)
    assert second.wait(20) == 0


def test_managed_settings_keep_all_else_through_later_edits(box, root):
    text = '{\r\n\t"n": 12345678901234567890.50,\r\n\t"hooks": {"a": "\\u0000", "a": []}\r\n}'
    os.chown(root.write(CLAUDE_SETTINGS, text, 0o640), 0, 100)
    box.sudo("install")
    written = CLAUDE_SETTINGS.read_bytes().decode()
    assert written.startswith(text[:-3]) and json.loads(written) == {
        **json.loads(text), "env": {"DISABLE_AUTOUPDATER": "1"}, "autoUpdates": False}
    assert CODEX_SETTINGS.read_text().endswith("\ncheck_for_update_on_startup = false\n")
    CLAUDE_SETTINGS.write_bytes(written.replace('"n"', '"m"').encode())
    box.sudo("uninstall")
    assert CLAUDE_SETTINGS.read_bytes().decode() == text.replace('"n"', '"m"')
    assert (CLAUDE_SETTINGS.stat().st_mode & 0o777, CLAUDE_SETTINGS.stat().st_gid) == (0o640, 100)


@pytest.mark.parametrize("cause", ["line 2 is not valid JSON", "symlink", "belongs to user 1000"])
def test_managed_files_that_are_not_ours_stay(box, root, cause):
    root.write(CODEX_SETTINGS, 'model = "x"\n')
    if cause == "symlink":
        root.symlink(CLAUDE_SETTINGS, root.write("/etc/fleet.json", "{}"))
    elif "user" in cause:
        os.chown(root.write(CLAUDE_SETTINGS, "{}"), 1000, 0)
    else:
        root.write(CLAUDE_SETTINGS, '{\n"a": 1,}')
    before = snapshot(CLAUDE_SETTINGS.parent, CODEX_SETTINGS.parent)
    said = box.sudo("install").stderr
    assert cause in said and "another administrator's" in said
    assert snapshot(CLAUDE_SETTINGS.parent, CODEX_SETTINGS.parent) == before


@pytest.mark.parametrize("rule", ["0", "1"])
def test_the_apparmor_profile_is_loaded_where_the_rule_is_on(box, root, rule):
    kernel.tmpfs("/proc/sys/kernel")  # a stand-in: the real kernel's settings stay untouched
    root.write("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", rule + "\n")
    root.write("/usr/local/bin/apparmor_parser", '#!/bin/sh\necho "$@" >>/tmp/calls', 0o755)
    profile = root.mkdir("/etc/apparmor.d") / "claude-sandbox"
    calls = root.write("/tmp/calls")
    box.sudo("install")
    assert profile.exists() == (rule == "1")
    box.sudo("uninstall")
    assert calls.read_text() == f"--replace {profile}\n--remove {profile}\n" * int(rule)
    assert not profile.exists()


def test_a_version_1_record_is_read_and_a_newer_one_refused(box, root, dev):
    record = """{"version": 1, "moved": ["/home/dev/.local/bin/claude"],
      "files": [{"path": "/etc/claude-code/managed-settings.json",
                 "before": "{\\"autoUpdates\\": true}", "made_folder": false}],
      "agents": [{"folder": "codex-0.9.0", "release": "0.9.0", "source": "npm"}]}"""
    dev.write("~/.local/bin/.claude.unwrapped", "mine")
    root.write(CLAUDE_SETTINGS, '{"autoUpdates": false}')
    root.symlink(AGENTS / "codex", "codex-0.9.0")
    for text, cause in [(record.replace(": 1,", ": 2,"), "newer"), (record[:-1], "not valid")]:
        root.write(RECORD, text)
        result = box.sudo("uninstall", check=False)
        assert result.returncode == 2 and cause in result.stderr and RECORD.read_text() == text
    root.write(RECORD, record)
    assert PACKAGES["codex"] in box.sudo("uninstall").stderr
    assert dev.read("~/.local/bin/claude") == "mine"
    assert CLAUDE_SETTINGS.read_text() == '{"autoUpdates": true}'


def test_bad_requests_name_their_cause(box, dev, root):
    for words, cause in {
        "install --agent claude": "NAME=PATH",
        "install --agent claude=/missing": "No such file",
        "install --agent claude=/usr/local/bin/claude": "own wrapper",
        "install --agent pi=/usr/bin/true": "is not the npm package",
        "install --agent claude=/usr": "is not claude's own program",
        "install --fetch clod": "the agents are",
        "install --fetch claude@file:/x": "not a release",
        "install --fetch pi --agent pi=x": "named twice",
        "upgrade": "no agent is installed",
        "upgrade --from x": "name one agent",
        "upgrade pi": "install --fetch pi",
    }.items():
        result = box.sudo(*words.split(), check=False)
        assert result.returncode == 2 and cause in result.stderr
    assert not CLAUDE_SETTINGS.exists()
    assert "with sudo" in dev.run("claude-sandbox", "uninstall").stderr
    assert "inside the sandbox" in root.sandbox("claude-sandbox", "install").stderr


def test_an_entry_whose_path_is_not_utf8_comes_back(box, dev):
    entry = box.npm_install(dev, "~/caf\udce9", "codex", "0.9.0")
    dev.write("~/.npmrc", b"prefix = ~/caf\xe9\n")
    before = snapshot(dev.home)
    box.sudo("install")
    assert not entry.exists()
    box.sudo("uninstall")
    assert snapshot(dev.home) == before
