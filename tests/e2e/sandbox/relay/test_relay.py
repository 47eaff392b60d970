"""The private terminal behaves as the caller's own would."""
import hashlib
import signal
import termios

import pytest

from processes import waits_in
from world.user import wait_for

RUN = ("claude-sandbox", "run", "--")
# Not sh, which loses a Ctrl-C that comes while it starts sleep.
SLEEPER = r"""perl -e 'print 6 * 7, "\n"; sleep 100'"""


@pytest.fixture
def shell(user):
    terminal = user.pty("bash", "--norc", "--noediting", env={"PS1": "ready> "})
    terminal.expect("ready> ")
    return terminal


def test_the_terminal_is_private_and_resizes(user):
    terminal = user.pty(*RUN, "bash", "-c", "trap 'stty size; exit 5' WINCH; ls /dev/pts;"
                        "stty size; while :; do read -t 0.05; done")
    terminal.expect("0  ptmx\r\n24 80\r\n")
    terminal.resize(40, 132)
    terminal.expect("40 132")
    assert terminal.wait() == 5


@pytest.mark.parametrize("line", ["{}", "{} </dev/null", "echo | {}", "{} | cat"])
def test_line_ends_are_as_without_the_sandbox(dev, line):
    outputs = []
    for prefix in ("", "claude-sandbox run -- "):
        terminal = dev.pty("sh", "-c", line.format(prefix + r"printf 'a\nb\r\nend' >&2"))
        terminal.expect("end")
        assert terminal.wait() == 0
        outputs.append(terminal.output)
    assert outputs == [b"a\r\nb\r\r\nend"] * 2


def test_ctrl_c(shell):
    shell.send(f"claude-sandbox run -- {SLEEPER}\n")
    shell.expect("42")
    shell.send("\x03")
    shell.expect("ready> ")
    shell.send("echo status=$?\n")
    shell.expect("status=130")


@pytest.mark.parametrize("redirect", ["", "</dev/null"])
def test_ctrl_c_ends_the_calling_script(user, redirect):
    terminal = user.pty("bash", "-c", "for i in 1 2; do claude-sandbox run -- "
                        f"{SLEEPER} {redirect}; done; echo went on")
    terminal.expect("42")
    terminal.send("\x03")
    assert terminal.wait() == -signal.SIGINT


def test_ctrl_d_in_a_pipeline(shell):
    shell.send("claude-sandbox run -- sh -c 'echo $((6 * 7)) >&2; cat' | wc -c\n")
    shell.expect("42")
    shell.send("\x04")
    shell.expect("0\r\n")


def test_guards_come_back_while_suspended(user, shell):
    user.write(".env", "secret")
    user.config("hide = .env")
    user.write("spy", "echo up; while sleep 0.02; do cat .env >x; echo end >>x; mv x seen; done")
    shell.send("claude-sandbox run -- sh -c 'setsid sh spy & wait'\n")
    shell.expect("up\r")
    shell.send("\x1a")
    shell.expect("Stopped")
    user.sh("sed -i s/x/y/ .env; sleep 0.1; rm -f seen", check=True)
    wait_for(lambda: user.path("seen").exists() and user.read("seen") == "end\n")


@pytest.mark.parametrize("pipeline", ["", "| cat"])
def test_ctrl_z_and_fg(shell, pipeline):
    modes = shell.modes()
    shell.send(f"claude-sandbox run -- sh -c 'echo $((6 * 7)); read x; echo got=$x' {pipeline}\n")
    shell.expect("42")
    shell.send("\x1a")
    shell.expect("Stopped")
    shell.expect("ready> ")
    assert shell.modes() == modes
    shell.send("fg\n")
    shell.expect("got=$x")
    shell.send("word\n")
    shell.expect("got=word")
    shell.expect("ready> ")
    assert shell.modes() == modes


def test_a_background_launch_leaves_the_terminal_alone(shell):
    modes = shell.modes()
    shell.send("claude-sandbox run -- sh -c 'echo up=$((6 * 7)); read x; echo got=$x' &\n")
    shell.expect("up=42")  # the job's PID may hold the bare digits
    shell.send("echo mine=$((7 * 8))\n")
    shell.expect("mine=56")
    assert shell.modes() == modes
    shell.send("fg\n")
    shell.expect("got=$x")
    shell.send("word\n")
    shell.expect("got=word")


def test_another_program_of_the_pipeline_gets_the_keys(user, shell):
    shell.send("claude-sandbox run -- sh -c 'echo up; until [ -e end ]; do sleep 0.02; done' |"
               "(read x; echo $BASHPID >pid; echo $((6 * 7)); read y </dev/tty; echo mine=$y; "
               "touch end)\n")
    shell.expect("42")
    wait_for(lambda: waits_in(int(user.read("pid")), "read"))  # the relay takes unclaimed keys
    shell.send("word\n")
    shell.expect("mine=word")


def test_a_password_prompt_with_piped_input(shell):
    shell.send("echo data | claude-sandbox run -- bash -c "
               "'read -sp $((6 * 7)) x </dev/tty; cat; echo length=${#x}'\n")
    shell.expect("42")
    shell.send("hunter2\n")
    shell.expect("length=7")
    assert b"hunter2" not in shell.output


def test_closing_the_terminal_ends_the_run(user, machine):
    terminal = user.pty(*RUN, "sh", "-c", "trap 'touch hup; exit' HUP; echo up; sleep 100 & wait")
    terminal.expect("up")
    terminal.close()
    wait_for(lambda: not machine.processes())
    assert user.path("hup").exists()


def test_a_disowned_run_outlives_the_terminal(user, shell):
    shell.send("claude-sandbox run -- sh -c 'touch up; until [ -e go ]; do sleep 0.02; done;"
               "cat; touch done' >log 2>&1 & disown\n")
    wait_for(user.path("up").exists)
    shell.send("exit\n")
    shell.wait()
    shell.close()
    user.write("go")
    wait_for(user.path("done").exists)


def test_closing_the_terminal_ends_a_shells_job(shell, machine):
    shell.send("claude-sandbox run -- sh -c 'echo $((6 * 7)); sleep 100'\n")
    shell.expect("42")
    shell.close()
    wait_for(lambda: not machine.processes())


def test_a_paste_of_a_megabyte(user):
    text = bytes(range(32, 127)) * 11038
    terminal = user.pty(*RUN, "sh", "-c", f"stty raw; echo up; head -c {len(text)} | sha256sum")
    terminal.expect("up")
    terminal.send(text)
    terminal.expect(hashlib.sha256(text).hexdigest())


def test_no_output_is_lost_at_exit(user):
    terminal = user.pty(*RUN, "seq", "50000")
    assert terminal.wait() == 0
    assert terminal.output.split() == [b"%d" % n for n in range(1, 50001)]


@pytest.mark.parametrize("end", ["exit", "crash", "term", "init"])
def test_the_modes_are_restored(user, machine, end):
    terminal = user.pty("sh", "-c", 'read x; exec "$@"', "sh", *RUN, "sh", "-c",
                        "stty raw -echo; echo up; read x; eval $x")
    modes = terminal.modes()
    terminal.send("\n")
    terminal.expect("up")
    assert not terminal.modes()[3] & termios.ICANON
    if end == "term":
        terminal.process.terminate()
    elif end == "init":
        init = next(pid for pid in machine.processes()
                    if f"NSpid:\t{pid}\t1\n" in user.read(f"/proc/{pid}/status"))
        machine.root.run("kill", "-KILL", init, check=True)
    else:
        terminal.send("exit\n" if end == "exit" else "kill -KILL $$\n")
    statuses = {"exit": 0, "crash": 137, "term": 128 + signal.SIGTERM, "init": 125}
    assert terminal.wait() == statuses[end]
    assert terminal.modes() == modes
