"""A launch behaves as the command would by itself, and stops if anything is amiss."""
import os
import random
import re
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from world.user import wait_for

RUN = ("claude-sandbox", "run", "--")


def fake_agent(machine, script, name="claude"):
    return machine.root.write(f"/usr/libexec/claude-sandbox/agents/{name}/bin/{name}",
                              f"#!/bin/sh\n{script}\n", 0o755)


def test_pipes_and_status_pass_through(user):
    assert user.sh("seq 2 | claude-sandbox run -- wc -l").stdout == "2\n"
    data = random.Random(1).randbytes(3 << 20)
    assert user.sandbox("cat", input=data).stdout == data
    result = user.sandbox_sh("echo out; echo err >&2; exit 42")
    assert (result.stdout, result.stderr, result.returncode) == ("out\n", "err\n", 42)
    assert user.sandbox_sh("kill -USR1 $$").returncode == 128 + signal.SIGUSR1
    assert user.sh("claude-sandbox run -- yes | head -n1").stdout == "y\n"
    assert user.sh("claude-sandbox run -- echo hi <&- 2>&-").stdout == "hi\n"


def test_a_command_that_cannot_run(user):
    missing = user.sandbox("no-such-program")
    assert missing.returncode == 127 and "no-such-program: not found" in missing.stderr
    assert user.sandbox(user.write("plain")).returncode == 126
    hidden = user.write("~/private/sh", Path("/bin/sh").read_bytes(), 0o755)
    script = user.write("script", f"#!{hidden}\n", 0o755)
    user.run(script, check=True)
    for result in (user.sandbox(script), user.sandbox(*RUN, script)):
        assert result.returncode == 127 and "its interpreter is not in the sandbox" in result.stderr
    assert user.run("claude-sandbox", "run").returncode == 125
    assert "nearest is 'shell'" in user.run("claude-sandbox", "shlel").stderr
    assert user.run("claude-sandbox", "run", "echo", "--help").stdout != ""


def test_redirected_files_cannot_be_reopened(user):
    source = user.write("~/input", "one\ntwo\nthree\n")
    log = user.write("~/log", "earlier\n")
    attack = "'echo new; echo err >&2; : >/proc/self/fd/1; : >/proc/self/fd/0'"
    user.sh(f"claude-sandbox run -- sh -c {attack} <{source} >>{log} 2>&1", check=True)
    assert (source.read_text(), log.read_text()) == ("one\ntwo\nthree\n", "earlier\nnew\nerr\n")
    # What the command did not read is still there for the next reader.
    rest = user.sh(f"(claude-sandbox run -- sh -c 'read x'; cat) <{source}")
    assert rest.stdout == "two\nthree\n"
    user.sh(f"sh -c {attack} <{source} >>{log} 2>&1", check=True)
    assert source.read_text() == ""


def test_a_network_socket_on_stdin_is_relayed(user, near):
    listener = near.listen("127.0.0.1", 0)
    with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as peer:
        peer.sendall(b"hello\n")
        peer.shutdown(socket.SHUT_WR)
        script = "cat; stat -L -c %F /dev/stdin"
        assert user.sandbox_sh(script, stdin=client).stdout == "hello\nfifo\n"
        assert user.sh(script, stdin=client).stdout == "socket\n"


def test_lost_output_is_an_error(user):
    result = user.sh("claude-sandbox run -- echo hi >/dev/full")
    assert result.returncode == 125 and "No space left" in result.stderr


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
def test_signals_reach_the_command(user, name):
    process = user.popen(*RUN, "bash", "-c",
                         f"trap 'exit 7' {name}; echo up; while :; do read -t .05; done")
    assert process.stdout.readline() == "up\n"
    process.send_signal(getattr(signal, "SIG" + name))
    assert process.wait(20) == 7


def test_init_reaps_and_nothing_outlives_the_command(user, machine):
    script = ("(true &); until ! grep -qs ') [ZR] 1 ' /proc/[0-9]*/stat; do sleep 0.01; done;"
              "setsid sleep 100 & echo done")
    assert user.sandbox("bash", "-c", script).stdout == "done\n"
    assert not machine.processes()


def test_sigkill_leaves_nothing(user, machine):
    user.write("file", "x")
    mounts = Path("/proc/thread-self/mountinfo").read_text()
    process = user.popen(*RUN, "sh", "-c", "touch /tmp/x; setsid sleep 100 & echo up; sleep 100")
    assert process.stdout.readline() == "up\n"
    machine.kill(process)
    assert Path("/proc/thread-self/mountinfo").read_text() == mounts
    assert os.listdir(user.workspace) == ["file"] and os.listdir("/tmp") == []


def test_inherited_descriptors_are_closed(user):
    listing = "sh -c 'ls /proc/$$/fd' 7<~/secret"
    user.write("~/secret")
    assert user.sh(listing).stdout.split() == ["0", "1", "2", "7"]
    assert user.sh("claude-sandbox run -- " + listing).stdout.split() == ["0", "1", "2"]


def test_the_environment_is_an_allow_list(user):
    user.config("pass-env = WANTED, MY_*", "pass-env = LD_PRELOAD")
    env = {"GH_TOKEN": "s3cret", "DISPLAY": ":0", "WANTED": "a b", "MY_ONE": "1", "TERM": "vt100",
           "BASH_ENV": "/x", "CALLER_WANTED": "forged"}
    result = user.sandbox("env", env=env)
    inside = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert {name: inside.get(name) for name in env if name in inside} == {
        "WANTED": "a b", "MY_ONE": "1", "TERM": "vt100"}
    assert {inside[name] for name in ("IS_SANDBOX", "CODEX_UPDATE_DISABLED",
                                      "PI_SKIP_VERSION_CHECK")} == {"1"}
    assert "pass-env = LD_PRELOAD is ignored" in result.stderr
    assert "s3cret" not in user.sandbox_sh("cat /proc/*/environ /proc/1/mem", env=env).stdout


def test_the_shim_passes_a_large_environment_and_names_a_missing_supervisor(user):
    env = {f"LC_{n}": "x" * 100 for n in range(2000)}
    assert user.sandbox_sh("env | grep -c ^LC_", env=env).stdout == "2000\n"
    os.unlink("/usr/libexec/claude-sandbox/claude-sandbox")
    result = user.run("claude")
    assert result.returncode == 125 and "it is missing; install it again" in result.stderr


def test_a_missing_agent_names_the_install_command(user):
    result = user.run("codex")
    assert result.returncode == 127 and "claude-sandbox install --fetch codex" in result.stderr


def test_nested_calls_are_not_wrapped_twice(user, machine):
    fake_agent(machine, "readlink /proc/self/ns/pid")
    first, second, third = user.sandbox_sh(
        "readlink /proc/self/ns/pid; env -u IS_SANDBOX claude;"
        "claude-sandbox run -- readlink /proc/self/ns/pid").stdout.split()
    assert first == second == third
    outside = os.readlink("/proc/self/ns/pid")
    assert user.run("claude", env={"IS_SANDBOX": 1}).stdout.strip() not in (outside, "")


def test_variables_cannot_run_code_in_the_launcher(user, machine):
    library = machine.compile("tests/e2e/programs/hijack.c", "-shared", "-fPIC").read_bytes()
    mark = user.path("~/hijacked")
    preload = user.write("lib/libcap.so.2", library)
    for name in ("git", "sh", "ip", "nft", "bwrap", "mount", "id"):
        user.write(f"bin/{name}", f"#!/bin/sh\n: >{mark}\n", 0o755)
    user.sh("git init -q && git config core.fsmonitor ': >~/hijacked'", check=True)
    for env in ({"LD_PRELOAD": preload}, {"LD_AUDIT": preload}, {"LD_LIBRARY_PATH": preload.parent},
                {"PATH": f"/usr/local/bin:{user.path('bin')}"}):
        user.sandbox("/bin/true", env=env, check=True)
        assert not mark.exists(), env
    user.run("/bin/true", env={"LD_PRELOAD": preload})
    assert mark.exists()


def test_only_our_own_programs_run(root):
    root.run("strace", "-f", "-y", "-o", "/tmp/trace", "-e", "trace=execve,execveat", *RUN,
             "/bin/true", check=True)
    programs = re.findall(r'execve(?:at)?\((?:"|\d+<)([^">]+)', root.read("/tmp/trace"))
    ours = [f"/usr/libexec/claude-sandbox/{name}" for name in ("claude-sandbox", "broker", "init")]
    programs.remove("/usr/libexec/claude-sandbox/watcher")  # it starts beside the command
    assert programs == ["/usr/local/bin/claude-sandbox", *ours, "/bin/true"]


def launch_with_fault(machine, user, fault):
    result = machine.root.run(
        "strace", "-f", "-u", user.name, "-o", "/tmp/trace", "-e", "trace=" + fault.split(":")[0],
        "-e", "inject=" + fault, *RUN, "touch", "started", env=user.env, cwd=user.workspace)
    assert "(INJECTED)" in Path("/tmp/trace").read_text(), fault
    assert result.returncode == 125 and "claude-sandbox: " in result.stderr, fault
    assert not user.path("started").exists(), fault
    return result.stderr


def test_each_failed_step_stops_the_launch(user, machine):
    steps = ("clone", "socketpair", "signalfd4", "prctl", "mount", "fsopen",
             "fsconfig", "fsmount", "open_tree", "open_tree:when=9", "move_mount",
             "move_mount:when=9", "mount_setattr", "mount_setattr:when=9", "symlinkat", "bind",
             "pivot_root", "umount2", "setsid", "capset", "seccomp", "close_range", "chdir")
    for step in steps:
        launch_with_fault(machine, user, step + ":error=EIO")
    wait_for(lambda: not machine.processes())


def test_a_step_that_does_nothing_is_noticed(user, machine):
    for step in ("capset", "seccomp", "mount_setattr", "umount2", "pivot_root"):
        launch_with_fault(machine, user, step + ":retval=0")


def test_forbidden_user_namespaces_name_the_fix(user, machine):
    # The sysctl belongs to a user namespace of the test's own.
    result = user.run("unshare", "-Ur", "sh", "-c", "echo 0 >/proc/sys/user/max_user_namespaces;"
                      "claude-sandbox run -- touch started")
    assert result.returncode == 125 and "sysctl -w user.max_user_namespaces" in result.stderr
    machine.compile("tests/e2e/programs/no_userns.c", "-lseccomp")
    result = user.run("no_userns", *RUN, "touch", "started")
    assert result.returncode == 125 and "--security-opt seccomp=" in result.stderr
    assert not user.path("started").exists()


def test_the_apparmor_rule_is_named(dev, machine):
    # This kernel need not have Ubuntu's patch: its sysctl is laid over /proc, and its denial (of
    # the first mount) injected.
    machine.root.sh("mount -t tmpfs none /proc/sys/kernel &&"
                    "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns", check=True)
    said = launch_with_fault(machine, dev, "mount:error=EACCES")
    assert "AppArmor" in said and "sudo claude-sandbox install" in said


def test_a_deleted_working_folder(user):
    result = user.sh("mkdir gone; cd gone; rmdir ../gone; claude-sandbox run -- true")
    assert result.returncode == 125 and "working folder was deleted" in result.stderr


@pytest.mark.parametrize("options, cause", [("ro", "Read-only file system"),
                                            ("size=4k", "No space left on device")])
def test_a_home_without_room(user, machine, options, cause):
    machine.root.sh(f"mkdir /srv/home; mount -t tmpfs -o {options},mode=777 none /srv/home;"
                    "head -c 9000 /dev/zero >/srv/home/filler")
    result = user.sandbox("touch", "started", env={"HOME": "/srv/home"})
    assert result.returncode == 125 and cause in result.stderr and "/srv/home" in result.stderr
    assert not user.path("started").exists()


def test_every_low_descriptor_limit_works_or_says_so(user):
    statuses = set()
    for limit in *range(4, 48), 1024:
        result = user.run("prlimit", f"--nofile={limit}", *RUN, "true")
        statuses.add(result.returncode)
        # The descriptors that the same uid has in transit in other worlds count too.
        named = re.search("Too many (open files|references)", result.stderr)
        assert result.returncode == 0 or named, limit
        assert "needs room" not in result.stderr
    assert statuses == {0, 125}


def test_a_thousand_launches_leave_nothing(crowd, machine):
    chance = random.Random(7)
    crowd.sandbox("true", check=True)
    crowd.env["PATH"] = f"{crowd.workspace}/bin:" + crowd.env["PATH"]
    mounts = Path("/proc/thread-self/mountinfo").read_text()
    for _ in range(20):
        batch = []
        for _ in range(50):
            batch.append(crowd.popen(*RUN, "true", stdin=subprocess.DEVNULL,
                                     stdout=subprocess.DEVNULL))
            if chance.random() < 0.2:
                chance.choice(batch[-4:]).kill()
        for process in batch:
            said = process.communicate(timeout=120)[1]
            assert process.returncode in (0, -signal.SIGKILL), said
    crowd.sandbox("true", check=True)
    wait_for(lambda: not machine.processes())
    assert Path("/proc/thread-self/mountinfo").read_text() == mounts
    assert os.listdir(crowd.workspace) == os.listdir("/tmp") == os.listdir("/dev/shm") == []
    assert stat.S_IMODE(crowd.path("~/.local/state/claude-sandbox").stat().st_mode) == 0o700
