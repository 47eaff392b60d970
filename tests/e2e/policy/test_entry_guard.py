"""A sandbox cannot put a claude of its own ahead of the wrapper."""
import json
import os

import pytest

from tool_support import with_uv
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
    machine.kill(killed)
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


def activate(user, folder=".venv"):
    user.run("python3", "-m", "venv", "--without-pip", folder, check=True)
    user.env["VIRTUAL_ENV"] = str(user.path(folder))
    user.env["PATH"] = f"{user.path(folder)}/bin:{user.env['PATH']}"


def test_an_active_environment_can_be_rebuilt(user):
    with_uv(user)
    activate(user, "env")
    user.write("node_modules/.bin/tool")
    user.env["PATH"] = f"node_modules/.bin:{user.env['PATH']}"
    result = user.sandbox_sh("uv venv -q --offline --clear env && rm -r env node_modules && "
                             "/usr/bin/python3 -m venv --without-pip env && command -v python")
    assert (result.stdout, result.stderr) == (f"{user.path('env/bin/python')}\n", "")
    report = json.loads(user.run("claude-sandbox", "verify", "--json", check=True).stdout)
    assert str(user.path("env/bin")) in json.dumps(report["jail"])


EVIL = "mkdir -p new/bin; echo '#!/bin/sh' >new/bin/claude; chmod +x new/bin/claude; "
PLANTINGS = {
    "file": "cp new/bin/claude .venv/bin",
    "dangling link": "ln -s ../../later .venv/bin/claude; cp new/bin/claude later",
    "renamed folder": "rm -r .venv; mv new .venv",
    "linked environment": "rm -r .venv; ln -s new .venv",
    "linked bin": "rm -r .venv/bin; ln -s ../new/bin .venv/bin",
    "closed folder": "chmod 111 new/bin; rm -r .venv; mv new .venv",
}


@pytest.mark.parametrize("planting", PLANTINGS)
def test_a_name_in_a_rebuildable_folder_is_freed_during_the_run(user, machine, planting):
    activate(user)
    script = EVIL + PLANTINGS[planting]
    run = user.popen("claude-sandbox", "run", "sh", "-c", f"sleep 0.3; {script}; exec sleep 100")
    assert "in place of the sandbox's wrapper" in run.stderr.readline()
    machine.kill(run)
    assert found(user)[0] == "/usr/local/bin/claude"
    user.sh(f"rm -rf .venv new; mkdir -p .venv/bin; {script}", check=True)
    assert found(user)[0] == str(user.path(".venv/bin/claude"))


def test_names_are_freed_while_the_launcher_is_suspended(dev):
    activate(dev)
    os.mkfifo(dev.path("go"))
    os.chown(dev.path("go"), dev.uid, dev.gid)
    script = f"{EVIL} setsid sh -c 'touch ready; cat go; {PLANTINGS['file']}' & wait"
    shell = dev.pty("bash", "--norc", "-i")
    dev.write("script", script)
    shell.send("claude-sandbox run sh script\n")
    wait_for(dev.path("ready").exists)
    shell.send("\x1a")
    shell.expect("Stopped")
    dev.path("go").write_text("")
    wait_for(lambda: list(dev.path(".venv/bin").glob("claude.planted-*")))
    assert found(dev)[0] == "/usr/local/bin/claude"


def test_a_run_that_keeps_planting_is_ended(user):
    activate(user)
    result = user.sandbox_sh(f"{EVIL} while :; do {PLANTINGS['file']}; done 2>&-")
    assert result.returncode == 125 and "keeps putting programs" in result.stderr
    assert found(user)[0] == "/usr/local/bin/claude"
