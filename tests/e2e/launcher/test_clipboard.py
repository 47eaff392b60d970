"""Ctrl-V with an image on the clipboard of a real X server or Wayland compositor."""
import base64
import json
import re
import struct
import subprocess
import zlib

import pytest

from by_turns import by_turns
from unix_sockets import is_listening
from world.model import ANSWER
from world.user import wait_for


def chunk(kind, data):
    return struct.pack("!I", len(data)) + kind + data + struct.pack("!I", zlib.crc32(kind + data))


PNG = (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack("!2I5B", 8, 8, 8, 0, 0, 0, 0))
       + chunk(b"IDAT", zlib.compress(bytes(9 * 8))) + chunk(b"IEND", b""))

# Prints what was typed up to each Enter, and the size and start of each image that it can see.
READER = """
import glob, os, tty
tty.setraw(0)
print("ready")
while True:
    typed = b""
    while not typed.endswith(b"\\r"):
        typed += os.read(0, 1)
    images = [open(name, "rb").read() for name in glob.glob("/tmp/clipboard-*")]
    print(f"<{typed[:-1].hex()} {sorted((len(image), image[1:4].decode()) for image in images)}>")
"""


@pytest.fixture
def copy(user):
    server = user.popen("Xvfb", "-displayfd", "1", "-screen", "0", "64x64x8", "-noreset",
                        "-extension", "GLX", "-nolisten", "tcp")
    user.env["DISPLAY"] = ":" + server.stdout.readline().strip()

    def put(content, kind):
        file = user.write("~/copied", content)
        user.popen("xclip", "-quiet", "-selection", "clipboard", "-t", kind, file,
                   stderr=subprocess.DEVNULL)
        wait_for(lambda: user.run("xclip", "-selection", "clipboard", "-o", "-t", kind,
                                  text=False).stdout == content)
    return put


def start_reader(user, *flags):
    terminal = user.pty("claude-sandbox", "run", *flags, "--", "python3", "-Suc", READER)
    terminal.expect("ready")
    return terminal


def type_line(terminal, keys):
    start = len(terminal.output)
    terminal.send(keys + b"\r")
    terminal.expect("]>")
    typed, images = re.search(rb"<(\w*) (.*)>", terminal.output[start:]).groups()
    return re.sub(rb"\x1b\[200~/tmp/clipboard-\w+\.png\x1b\[201~", b"IMAGE",
                  bytes.fromhex(typed.decode())), images.decode()


def test_an_image_is_handed_over_on_the_keystroke_and_text_never(user, copy):
    planted = user.write("bin/xclip", f"#!/bin/sh\ntouch {user.home}/planted-ran\n", 0o755)
    copy(PNG, "image/png")
    user.env["PATH"] = f"{planted.parent}:{user.env['PATH']}"
    terminal = start_reader(user, "--agent", "claude")
    user.env["PATH"] = user.env["PATH"].partition(":")[2]

    pasted_text = b"\x1b[200~\x16\x1b[201~\x1b[118;5:3u"
    assert type_line(terminal, pasted_text) == (pasted_text, "[]")
    assert type_line(terminal, b"a\x16b") == (b"aIMAGEb", f"[({len(PNG)}, 'PNG')]")
    assert type_line(terminal, b"\x1b[118;5u-\x1b[27;5;118~")[0] == b"IMAGE-IMAGE"
    copy(PNG + bytes(3 << 20), "image/png")
    typed, images = type_line(terminal, b"\x16")
    assert typed == b"IMAGE" and f"({len(PNG) + (3 << 20)}, 'PNG')" in images

    for text, kind in (b"a password", "UTF8_STRING"), (b"no picture", "image/png"):
        copy(text, kind)
        assert type_line(terminal, b"a\x16b") == (b"a\x16b", images)
    assert not user.path("~/planted-ran").exists()


def test_wayland(dev):
    runtime = dev.mkdir("~/runtime")
    runtime.chmod(0o700)
    dev.env["XDG_RUNTIME_DIR"] = str(runtime)
    dev.popen("sway", "-c", dev.write("~/sway.conf", "xwayland disable\n"),
              env={"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman"})
    dev.env["WAYLAND_DISPLAY"] = wait_for(
        lambda: next(filter(is_listening, runtime.glob("wayland-?")), None)).name
    terminal = start_reader(dev, "--agent", "claude")
    assert type_line(terminal, b"\x16") == (b"\x16", "[]")
    for content, typed in (PNG, b"IMAGE"), (b"a password", b"\x16"):
        with dev.write("~/copied", content).open() as file:
            dev.popen("wl-copy", "--foreground", "--type",
                      "image/png" if content == PNG else "text/plain", stdin=file)
        wait_for(lambda: dev.run("wl-paste", "--no-newline", text=False).stdout == content)
        assert type_line(terminal, b"\x16") == (typed, f"[({len(PNG)}, 'PNG')]")


@by_turns("case", ["off", "no agent", "no xclip"])
def test_otherwise_the_key_passes(user, copy, root, case):
    copy(PNG, "image/png")
    if case == "off":
        user.config("paste-images = off")
    if case == "no xclip":
        root.run("rm", "/usr/bin/xclip", check=True)
    terminal = start_reader(user, *([] if case == "no agent" else ["--agent", "claude"]))
    assert type_line(terminal, b"\x16") == (b"\x16", "[]")
    if case == "no xclip":
        terminal.until(lambda: b"install xclip" in terminal.output, "the advice")


@by_turns("name, ready, pasted", [("claude", "❯", "[Image #1]"),
                                  ("codex", "mock default", "[Image #1]"),
                                  ("pi", "[Context]", "/tmp/clipboard-")])
def test_the_real_agents_take_it(user, copy, agents, model, name, ready, pasted):
    copy(PNG, "image/png")
    agents.set_up(user, name)
    user.write("AGENTS.md", "pi lists this file once it is ready for input.")
    terminal = user.pty(name)
    terminal.expect_screen(ready)
    terminal.send("\x16")
    terminal.expect_screen(pasted)
    terminal.send("\r")
    terminal.expect_screen(ANSWER)
    # pi's own Ctrl-V also inserts a path, which its model then reads.
    sent = pasted if name == "pi" else base64.b64encode(PNG[:24]).decode()
    assert sent in json.dumps(model.requests)
