"""The terminal filter in a real pty, in tmux and screen, and with the real agents."""
import itertools
import re
import termios
import time

import pytest
from processes import await_blocked_relay
from world.agents import UNWRAPPED
from world.user import wait_for

RUN = ("claude-sandbox", "run", "--")
FENCE, FENCE_REPLY = "\033[c", "\033[?62;22c"
COPY, READ = r"\033]52;c;aGVsbG8=\007", r"\033]52;c;?\007"
LINGER = "until [ -e end ]; do sleep 0.01; done"
SEQUENCE = re.compile(rb"\x1b(?:[\]P_].*?(?:\x07|\x1b\\)|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])", re.S)


def then_shell(user, script, wrapped=True):
    """After the script, a shell of the user's prints the next line that it gets."""
    return user.pty("sh", "-c", f'{" ".join(RUN) * wrapped} sh -c "$0"; echo ended; '
                    'read -r line; echo "got <$line>"', script)


def type_at_exit(user, machine, terminal, keys):
    """Lets a script end that waits with LINGER, and types once the relay has begun to clean up.
    Its next write is held up meanwhile, or its patience could run out first."""
    termios.tcflow(terminal.slave, termios.TCOOFF)
    user.write("end")
    await_blocked_relay(machine)
    terminal.send(keys)
    termios.tcflow(terminal.slave, termios.TCOON)


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_copy_passes_and_a_read_does_not_even_in_pieces(user, wrapped):
    script = rf"printf 'a{COPY}b\033]5'; sleep 0.1; printf '2;c;?\007c'"
    terminal = then_shell(user, script, wrapped)
    terminal.expect("ended")
    assert b"a\033]52;c;aGVsbG8=\007b" in terminal.output
    assert (b"52;c;?" in terminal.output) != wrapped


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_late_reply_does_not_reach_the_shell(user, machine, wrapped):
    terminal = then_shell(user, rf"printf '\033[c\033]11;?\007'; {LINGER}", wrapped)
    terminal.expect("]11;?")
    replies = FENCE_REPLY + "\033]11;rgb:0/0/0\007"
    if wrapped:
        type_at_exit(user, machine, terminal, replies + FENCE_REPLY)
        terminal.expect(FENCE)
    else:
        user.write("end")
        terminal.send(replies)
    terminal.send("typed\n")
    terminal.expect("typed>")
    assert (b"got <typed>" in terminal.output) == wrapped


@pytest.mark.parametrize("script", ["true", r"stty raw; printf '\033[6n\033[c'; head -c 15"])
def test_when_no_reply_is_due_the_terminal_is_not_asked(dev, script):
    terminal = then_shell(dev, script)
    if script != "true":
        terminal.expect(FENCE)
        terminal.send("\033[1;1R" + FENCE_REPLY)
    terminal.expect("ended")
    terminal.send("typed\n")
    terminal.expect("got <typed>")
    assert terminal.output.count(FENCE.encode()) == (script != "true")


def test_keys_typed_ahead_survive_a_run_that_asked_nothing(dev):
    terminal = dev.pty("sh", "-c", r"""echo | claude-sandbox run -- printf '\033[?1000h\033[?1000l'
                                       read -r line; echo "got <$line>" """)
    terminal.send("ahead\n")
    terminal.expect("got <ahead>")


def test_a_terminal_that_never_answers_does_not_hold_up_the_exit(dev):
    start = time.monotonic()
    assert dev.pty(*RUN, "printf", r"\033[6n").wait() == 0
    assert time.monotonic() - start > 0.4  # it was given time to answer


def test_reports_left_on_are_switched_off(dev, machine):
    terminal = then_shell(dev, rf"printf '\033[?1003;1004h\033[>7u\033[?1004l'; {LINGER}")
    terminal.expect("\033[?1004l")
    type_at_exit(dev, machine, terminal, "\033[<35;1;1M" + FENCE_REPLY + "typed\n")
    terminal.expect("\033[?1003l\033[<1u" + FENCE)
    terminal.expect("got <typed>")


def test_replies_do_not_reach_the_shell_when_only_the_output_is_a_terminal(dev, machine):
    terminal = dev.pty("sh", "-c", """echo | claude-sandbox run -- sh -c "$0"
                       read -r line; echo "got <$line>" """, rf"printf '\033[6n'; {LINGER}")
    terminal.expect("\033[6n")
    terminal.send("\033[1;1R")
    type_at_exit(dev, machine, terminal, FENCE_REPLY + "typed\n")
    terminal.expect(FENCE)
    terminal.expect("got <typed>")


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize("program", ["tmux", "screen"])
def test_through_a_multiplexer(dev, machine, program, wrapped):
    wrap = {"tmux": r"\033Ptmux;\033{}\033\\", "screen": r"\033P{}\033\\"}[program].format
    long_copy = r"\033]52;c;" + "QUJD" * 150
    pieces = wrap(long_copy) + wrap("QUJD" * 100 + r"\007") if program == "screen" else \
        wrap(long_copy + "QUJD" * 100 + r"\007")
    dev.write("emit", f"echo begun; while read x; do printf '{wrap(COPY)}{wrap(READ)}{pieces}'; "
                      'echo "finished-$x"; done')
    command = [*RUN * wrapped, "sh", "emit"]
    dev.write("~/.tmux.conf", "set -g allow-passthrough on\n")
    terminal = dev.pty(*{"tmux": ["tmux", "new"], "screen": ["screen", "-q"]}[program], *command,
                       env={"SCREENDIR": dev.home / "screens"})
    terminal.expect("begun")
    copies = b"\033]52;c;aGVsbG8=\007", b"\033]52;c;" + b"QUJD" * 250 + b"\007"
    attempts = itertools.count()

    def copies_pass():  # tmux passes nothing on while a redraw is due
        terminal.send(f"{(attempt := next(attempts))}\r")
        terminal.expect(f"finished-{attempt}")
        return all(copy in terminal.output for copy in copies)
    wait_for(copies_pass)
    assert (b"52;c;?" in terminal.output) != wrapped


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_all_that_an_agents_interface_emits_passes(dev, agents, model, agent):
    agents.set_up(dev, agent)
    terminal = dev.pty(*UNWRAPPED[agent], env={"TERM": "xterm-kitty", "KITTY_WINDOW_ID": 1})
    terminal.until(lambda: b"\033]0;" in terminal.output and b"project" in terminal.output
                   and len(SEQUENCE.findall(terminal.output)) > 20, "the interface")
    terminal.process.terminate()
    terminal.wait()
    recorded = b"".join(SEQUENCE.findall(terminal.output))
    assert recorded.count(b"\033") > 20
    dev.write("recorded", recorded + b"end")
    replay = dev.pty(*RUN, "sh", "-c", "cat recorded; sleep 60")
    replay.until(lambda: replay.output.endswith(b"end"), "the replay")
    assert replay.output == recorded + b"end"
