"""The terminal filter in a real pty, in tmux and screen, and with the real agents."""
import re
import time

import pytest
from world.agents import UNWRAPPED

RUN = ("claude-sandbox", "run", "--")
FENCE, FENCE_REPLY = "\033[c", "\033[?62;22c"
COPY, READ = r"\033]52;c;aGVsbG8=\007", r"\033]52;c;?\007"
SEQUENCE = re.compile(rb"\x1b(?:[\]P_].*?(?:\x07|\x1b\\)|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])", re.S)


def then_shell(user, script, wrapped=True):
    """After the script, a shell of the user's prints the next line that it gets."""
    return user.pty("sh", "-c", f'{" ".join(RUN) * wrapped} sh -c "$0"; echo ended; '
                    'read -r line; echo "got <$line>"', script)


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_copy_passes_and_a_read_does_not_even_in_pieces(user, wrapped):
    script = rf"printf 'a{COPY}b\033]5'; sleep 0.1; printf '2;c;?\007c'"
    terminal = then_shell(user, script, wrapped)
    terminal.expect("ended")
    assert b"a\033]52;c;aGVsbG8=\007b" in terminal.output
    assert (b"52;c;?" in terminal.output) != wrapped


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_late_reply_does_not_reach_the_shell(user, wrapped):
    terminal = then_shell(user, r"printf '\033[c\033]11;?\007'", wrapped)
    terminal.expect("]11;?")
    terminal.send(FENCE_REPLY)
    time.sleep(0.1)
    terminal.send("\033]11;rgb:0/0/0\007")
    if wrapped:
        terminal.expect(FENCE)
        terminal.send(FENCE_REPLY)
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
    assert dev.pty(*RUN, "printf", r"\033[6n").wait() == 0


def test_reports_left_on_are_switched_off(dev):
    terminal = then_shell(dev, r"printf '\033[?1003;1004h\033[>7u\033[?1004l'")
    terminal.expect("\033[?1003l\033[<1u" + FENCE)
    terminal.send("\033[<35;1;1M" + FENCE_REPLY + "typed\n")
    terminal.expect("got <typed>")


def test_replies_do_not_reach_the_shell_when_only_the_output_is_a_terminal(dev):
    terminal = dev.pty("sh", "-c", r"""echo | claude-sandbox run -- printf '\033[6n'
                                       read -r line; echo "got <$line>" """)
    terminal.expect("\033[6n")
    terminal.send("\033[1;1R")
    terminal.expect(FENCE)
    terminal.send(FENCE_REPLY + "typed\n")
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
    for attempt in range(3):  # tmux passes nothing on while a redraw is due
        terminal.send(f"{attempt}\r")
        terminal.expect(f"finished-{attempt}")
        time.sleep(0.1)
    assert b"\033]52;c;aGVsbG8=\007" in terminal.output
    assert b"\033]52;c;" + b"QUJD" * 250 + b"\007" in terminal.output
    assert (b"52;c;?" in terminal.output) != wrapped


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_all_that_an_agents_interface_emits_passes(dev, agents, model, agent):
    agents.set_up(dev, agent)
    terminal = dev.pty(*UNWRAPPED[agent], env={"TERM": "xterm-kitty", "KITTY_WINDOW_ID": 1})
    terminal.until(lambda: b"\033]0;" in terminal.output and b"project" in terminal.output, "it")
    terminal.process.terminate()
    terminal.wait()
    recorded = b"".join(SEQUENCE.findall(terminal.output))
    assert recorded.count(b"\033") > 20
    dev.write("recorded", recorded + b"end")
    replay = dev.pty(*RUN, "sh", "-c", "cat recorded; sleep 60")
    replay.until(lambda: replay.output.endswith(b"end"), "the replay")
    assert replay.output == recorded + b"end"
