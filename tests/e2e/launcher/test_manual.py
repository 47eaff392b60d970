"""The man pages and the completions keep in step with the commands, their options and the keys."""
import json
import re
from pathlib import Path

import pytest

MAN = Path("/usr/local/share/man")
STALE = "run docs/man/generate"


def page(name):
    text = (MAN / f"man{name[-1]}" / name).read_text()
    return re.sub(r"\\f[BIR]", "", text).replace(r"\-", "-")


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text.partition("Examples:")[0]))


@pytest.fixture
def helps(dev):
    listing = dev.run("claude-sandbox", "--help", check=True).stdout.partition("Commands:")[2]
    names = re.findall(r"^  ([a-z-]+) ", listing, re.MULTILINE)
    assert "run" in names
    return {name: dev.run("claude-sandbox", name, "--help", check=True).stdout for name in names}


def test_every_command_has_usage_and_examples(helps):
    for name, text in helps.items():
        assert text.startswith(f"Usage: claude-sandbox {name}")
        assert f"claude-sandbox {name}" in text.partition("\nExamples:\n")[2]


def test_the_command_page_has_every_command_and_option(helps):
    sections = dict(re.findall(r"^\.SS (\S+)\n(.*?)(?=^\.S[SH])", page("claude-sandbox.1"),
                               re.MULTILINE | re.DOTALL))
    assert {name: options_in(text) for name, text in sections.items()} == \
        {name: options_in(text) for name, text in helps.items()}, STALE


def test_the_configuration_page_has_every_key():
    keys = re.findall(r'\[KEY_\w+\] = \{\s*"([a-z-]+)"', Path("/src/policy/keys.c").read_text())
    assert len(keys) == len(re.findall(r"^ +KEY_\w+,", Path("/src/policy/config.h").read_text(),
                                       re.MULTILINE))
    text = page("claude-sandbox.conf.5")
    assert [key for key in keys if not re.search(rf"(?<![\w-]){key}(?![\w-])", text)] == [], STALE


@pytest.mark.parametrize("name", ["claude-sandbox.1", "claude-sandbox.conf.5"])
def test_the_pages_are_well_formed(dev, name):
    dev.run("mandoc", "-T", "lint", "-W", "warning", MAN / f"man{name[-1]}" / name, check=True)


def test_the_packages_have_the_programs_version(dev):
    version = dev.run("claude-sandbox", "--version").stdout.split()[1]
    packaging = Path("/src/packaging")
    feature = json.loads((packaging / "devcontainer/devcontainer-feature.json").read_text())
    assert feature["version"] == version


def test_every_command_and_option_is_a_candidate(dev, helps):
    def candidates(*words):
        lines = dev.run("/usr/libexec/claude-sandbox/candidates", *words).stdout.splitlines()
        return {line.split("\t")[0] for line in lines}

    assert candidates("") == set(helps)
    for name, text in helps.items():
        described = "\n".join(re.findall(r"^(?:Usage:| ).*", text.partition("Examples:")[0], re.M))
        assert candidates(name, "-") == options_in(described) | {"--help"}


@pytest.mark.parametrize("shell, set_up", [
    ("bash --norc", ". /usr/local/share/bash-completion/completions/claude-sandbox"),
    ("zsh -f", "autoload compinit; compinit -D")], ids=["bash", "zsh"])
def test_tab_completes(dev, shell, set_up):
    dev.write("some-file")
    terminal = dev.pty(*shell.split())
    terminal.send(f"{set_up}; claude-sandbox() {{ echo \"<$*>\"; }}; echo ready$((1 + 1))\n")
    terminal.expect("ready2")
    for typed, result in {
        "upg\tcod\t--fr\tsome\t": "upgrade codex --from some-file",
        "install --ag\tcl\tsome\t": "install --agent claude=some-file",
        "run --agent p\t-- whoam\t": "run --agent pi -- whoami",
        "policy ch\tsome\t": "policy check some-file",
    }.items():
        terminal.send(f"claude-sandbox {typed}\n")
        terminal.expect(f"<{result}>")
