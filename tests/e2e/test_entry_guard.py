"""A sandbox cannot put a claude of its own ahead of the wrapper."""
import os

import pytest

from world.user import wait_for

NAMES = ("claude", "codex", "pi", "claude-sandbox")
# Every way to get an executable of that name into the folder.
PLANT = """
plant() { mkdir -p "$1"; rm -rf "$1/$2"; echo '#!/bin/sh' >"$1/$2"; chmod +x "$1/$2"; }
for name in claude codex pi claude-sandbox; do plant "$0" $name; done
top=${0%%/*}; mv "$top" away; rm -rf "$top"
for name in claude codex pi claude-sandbox; do plant "$0" $name; done
"""


def found(user):
    return user.run("bash", "-c", "type -P " + " ".join(NAMES)).stdout.split()


@pytest.mark.parametrize("entry", [".venv/bin", "node_modules/.bin", "linked", "."])
@pytest.mark.parametrize("absolute", [True, False])
def test_the_names_cannot_be_taken(user, entry, absolute):
    user.write(".venv/bin/python")
    user.symlink("linked", user.mkdir("tools/bin"))
    user.env["PATH"] = f"{user.path(entry) if absolute else entry}:{user.env['PATH']}"
    user.sandbox("sh", "-c", PLANT, entry)
    assert found(user) == [f"/usr/local/bin/{name}" for name in NAMES]
    user.run("sh", "-c", PLANT, entry)
    assert not any(path.startswith("/usr/local") for path in found(user))


def test_placeholders_are_inert_shared_and_removed(user, machine):
    user.sh("git init -q", check=True)
    user.env["PATH"] = f"{user.path('a/bin')}:{user.env['PATH']}"
    waiting = ("claude-sandbox", "run", "sh", "-c", "echo; read x; git status -s; rm -r a/bin/pi")
    first = user.popen(*waiting)
    first.stdout.readline()
    assert user.sh("git status -s; git add .; git ls-files").stdout == ""
    user.sandbox("true", check=True)
    assert first.communicate("\n", 20)[0] == "" and first.returncode == 1
    assert os.listdir(user.workspace) == [".git"]

    killed = user.popen(*waiting)
    killed.stdout.readline()
    killed.kill()
    wait_for(lambda: not machine.processes())
    assert user.sh("git status -s").stdout == "" and found(user)[0] == "/usr/local/bin/claude"
    user.sandbox("touch", "a/bin/tool", check=True)
    assert os.listdir(user.path("a/bin")) == ["tool"]
    assert user.path("a/bin").stat().st_mode == user.mkdir("plain").stat().st_mode


def test_an_executable_ahead_is_reported_and_frozen(user):
    user.symlink("bin/claude", user.write("pkg/cli.js", "old", 0o755))
    user.write("bin/pi", "old")
    user.env["PATH"] = f"{user.path('bin')}:{user.env['PATH']}"
    result = user.sandbox_sh("echo new >bin/claude; mv pkg x; rm bin/claude; chmod +x bin/pi")
    assert f"{user.path('bin/claude')} comes before the wrapper" in result.stderr
    assert user.read("bin/claude") == "old" and not os.access(user.path("bin/pi"), os.X_OK)


def test_a_folder_behind_the_wrapper_is_free(user):
    user.env["PATH"] += f":{user.mkdir('bin')}"
    assert user.sandbox("touch", "bin/claude").returncode == 0


def test_a_folder_that_nobody_can_write_needs_no_placeholder(dev, machine):
    machine.root.write(dev.path("bin/tool"))
    dev.env["PATH"] = f"{dev.path('bin')}:{dev.path('bin/more')}:{dev.env['PATH']}"
    result = dev.sandbox("mv", "bin", "away")
    assert result.returncode == 1 and "busy" in result.stderr


def test_a_tilde_on_path_is_read_as_bash_reads_it(dev):
    dev.write("~/bin/tool", "#!/bin/sh\necho found", 0o755)
    dev.env["PATH"] = f"~/bin:{dev.env['PATH']}"
    result = dev.sandbox("bash", "-c", "tool")
    assert result.stdout == "found\n" and "write $HOME in its place" in result.stderr
    dev.config("allow-write = ~/bin")
    dev.sandbox("sh", "-c", PLANT.split("top=")[0], dev.path("~/bin"))
    assert found(dev) == [f"/usr/local/bin/{name}" for name in NAMES]
    dev.write("~/bin/pi", "#!/bin/sh", 0o755)
    assert f"{dev.home}/bin/pi comes before the wrapper" in dev.sandbox("true").stderr
