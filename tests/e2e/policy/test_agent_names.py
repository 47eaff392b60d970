"""All that is particular to an agent sits in its own source file."""
import re

from world.root import SOURCE

LAYERS = ("policy", "sandbox", "probes", "verify", "launcher")
# The product's name, and the two names that derive from it.
OURS = re.compile(r'claude[-_]sandbox|claude-gitconfig|"/claude-"', re.IGNORECASE)
VENDORS = ("anthropic", "openai", "chatgpt")


def mentions(text, names):
    """The lines that name one of them, but for the examples in a command's help."""
    text = re.sub(r'"(\\n)?Examples:\\n"(\s*".*")+', "", text)
    pattern = re.compile(rf"(?<![a-z])({'|'.join(names)})(?![a-z])", re.IGNORECASE)
    return [line.strip() for line in text.splitlines() if pattern.search(OURS.sub("", line))]


def test_no_other_source_file_names_an_agent():
    names = re.findall(r"each\((\w+)\)", (SOURCE / "policy/agent_list.h").read_text())
    found = {path.relative_to(SOURCE).with_suffix("").as_posix():
             lines for layer in LAYERS for path in (SOURCE / layer).rglob("*.[ch]")
             if (lines := mentions(path.read_text(), [*names, *VENDORS]))}
    own = {f"policy/agent_{name}" for name in (*names, "list")}
    assert own <= found.keys() and len(own) > 3
    assert {file: lines for file, lines in found.items() if file not in own} == {}
