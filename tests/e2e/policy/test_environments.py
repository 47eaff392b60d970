"""The same toolchains and environments as outside, and no harm to a server that runs there."""
import shutil
import socket
from pathlib import Path

import pytest

from registries import on_path, wheel
from tool_support import conda_tools, doctor_lines, with_uv
from unix_sockets import is_listening
from world.addresses import HOST
from world.user import wait_for

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n'


def own_python(user):
    python = user.write("~/pythons/3.11/bin/python3", Path("/usr/bin/python3").read_bytes(), 0o755)
    user.symlink("~/pythons/3.11/lib/python3.11", "/usr/lib/python3.11")
    return python


def test_a_virtualenvs_hidden_interpreter_is_named_once(user):
    with_uv(user)
    user.env["UV_OFFLINE"] = "1"
    user.write("pyproject.toml", PROJECT)
    user.run("uv", "venv", "--python", own_python(user), check=True)
    mark = user.write(".venv/mark")
    result = user.sandbox_sh("ls ~/pythons 2>&-")
    assert result.stdout == "" and "uv would delete" in result.stderr
    assert user.sandbox("true").stderr == ""
    fix, = doctor_lines(user, "environments")[0]["fix"]
    assert result.stderr.endswith(f"add: {fix}\n")
    user.config(fix)
    user.sandbox("uv", "run", "python", "-c", "", check=True)
    assert mark.exists()


def test_uv_uses_the_environment_that_a_variable_names(user):
    with_uv(user)
    user.env["UV_OFFLINE"] = "1"
    user.write("pyproject.toml", PROJECT)
    user.env["UV_PROJECT_ENVIRONMENT"] = str(user.path("~/envs/app"))
    user.run("uv", "sync", "--python", own_python(user), check=True)
    result = user.sandbox("uv", "run", "python", "-c", "import sys; print(sys.prefix)", check=True)
    assert result.stdout == f"{user.path('~/envs/app')}\n" and not user.path(".venv").exists()


def test_ruby_finds_the_gems_in_gem_home(user):
    user.env["GEM_HOME"] = str(user.path("~/.gem"))
    user.write("~/.gem/gems/demo-1/lib/demo.rb", "puts 'demo'")
    user.write("~/.gem/specifications/demo-1.gemspec",
               "Gem::Specification.new { |s| s.name = 'demo'; s.version = '1' }")
    user.write("~/.gem/credentials", "SECRET")
    result = user.sandbox_sh("ruby -rdemo -e ''; cat ~/.gem/credentials")
    assert (result.stdout, result.stderr) == ("demo\n", "")


def test_a_variable_shows_no_project_and_no_wide_folder(dev):
    for name in ("~/src/other/.git/HEAD", "~/src/other/.env", "~/notes"):
        dev.write(name, "SECRET")
    dev.env["PYTHONPATH"] = f"{dev.path('~/src/other')}:{dev.home}"
    result = dev.sandbox_sh("grep -rs SECRET ~; true")
    assert (result.stdout, result.stderr) == ("", "")
    assert [line["fix"] for line in doctor_lines(dev, "environments")] == [
        [f"allow-read = {dev.path('~/src/other')}"], []]


def test_a_loaded_module_runs(user):
    user.write("/srv/libs/answer.c", "int answer(void) { return 42; }")
    user.write("/srv/app/bin/tool.c", "int answer(void); int main(void) { return answer(); }")
    user.sh("cd /srv/libs && cc -shared -o libanswer.so answer.c && cd ../app/bin && "
            "cc -o tool tool.c -L/srv/libs -lanswer", check=True)
    user.write("/srv/modules/app", "#%Module\nprepend-path PATH /srv/app/bin\n"
               "prepend-path LD_LIBRARY_PATH /srv/libs\n")
    load = ". /usr/share/modules/init/bash; module use /srv/modules; module load app;"
    inside = ". /usr/share/modules/init/bash; module is-loaded app && tool"
    result = user.run("bash", "-c", f"{load} claude-sandbox run -- bash -c '{inside}'")
    assert (result.returncode, result.stderr) == (42, "")


def test_our_own_programs_load_no_library_of_the_users(dev):
    dev.write("lib/libcjson.so.1", "broken")
    dev.env["LD_LIBRARY_PATH"] = str(dev.path("lib"))
    assert dev.sandbox("/usr/libexec/claude-sandbox/claude-sandbox", "--version").returncode == 0
    assert dev.sandbox_sh("/usr/libexec/claude-sandbox/claude-sandbox --version").returncode == 127
    assert doctor_lines(dev, "launch")[0]["status"] == "OK"
    result = dev.sandbox("git", "credential", "fill", input="url=https://github.com\n")
    assert "gh-auth" in result.stderr


def test_doctor_gives_the_line_for_poetrys_environment(dev):
    dev.write("pyproject.toml", '[tool.poetry]\nname = "app"\nversion = "1"\ndescription = ""\n'
              'authors = []\n')
    prefix = dev.run("poetry", "run", "printenv", "VIRTUAL_ENV", check=True).stdout.strip()
    dev.write(f"{prefix}/mark", "the host's")
    dev.config(*doctor_lines(dev, "environments")[0]["fix"])
    assert dev.sandbox("poetry", "run", "sh", "-c", "cat $VIRTUAL_ENV/mark").stdout == "the host's"
    assert doctor_lines(dev, "environments")[0]["status"] == "OK"


def test_a_system_link_into_the_home(user, machine):
    for name, folder in {"tool": "/usr/local/bin", "other": "/usr/bin"}.items():
        program = user.write(f"~/apps/{name}/{name}", "#!/bin/sh\necho works\n", 0o755)
        machine.root.symlink(f"{folder}/{name}", program)
    user.write("~/apps/tool/notes")
    assert user.sandbox_sh("tool; other; ls ~/apps/*").stdout == "works\ntool\n"
    user.config(*doctor_lines(user, "environments")[0]["fix"])
    assert user.sandbox("other").stdout == "works\n"


def test_a_login_shell_keeps_the_path(dev, agents):
    on_path(dev, dev.write("~/my tools/tool", "#!/bin/sh\necho works\n", 0o755).parent)
    assert dev.sandbox("sh", "-lc", "tool").stdout == "works\n"
    assert "works" in agents.call(dev, "codex", "tool")


def go_tool(user):
    conda_tools(user)
    user.write("go.mod", "module demo\n")
    user.write("main.go", 'package main\nfunc main() { println("demo") }\n')
    return "go install"


def cargo_tool(user):
    user.write("Cargo.toml", '[package]\nname = "demo"\nversion = "1.0.0"\n')
    user.write("src/main.rs", 'fn main() { println!("demo") }')
    return "cargo install --offline --debug --path ."


def uv_tool(user):
    with_uv(user)
    user.env["UV_OFFLINE"] = "1"
    on_path(user, user.mkdir("~/.local/bin"))
    user.mkdir("~/.local/share/uv/tools")
    user.write("demo-1.0-py3-none-any.whl", wheel())
    return "uv tool install --python /usr/bin/python3 ./demo*.whl"


@pytest.mark.parametrize("installer", [go_tool, cargo_tool, uv_tool])
def test_what_is_installed_inside_is_on_path_there(dev, installer):
    dev.sandbox_sh(installer(dev), check=True, timeout=180)
    assert dev.sandbox_sh("demo 2>&1").stdout == "demo\n"
    assert dev.sandbox("demo", cwd=dev.mkdir("~/other")).returncode == 127
    assert dev.sh("demo").returncode == 127


@pytest.mark.parametrize("folder", ["db", "deep/in/cluster"])
def test_a_running_postgresql_keeps_its_data(dev, folder):
    conda_tools(dev)
    start = f"pg_ctl -D {folder} -l /tmp/log -o '-k /tmp' start"
    dev.sh(f"initdb --no-sync {folder} && {start}", check=True)
    result = dev.sandbox_sh(f"{start}; status=$?; cat /tmp/log; exit $status")
    assert result.returncode == 1 and "Read-only file system" in result.stdout
    assert result.stderr.splitlines()[0].endswith("add: local-port = 5432")
    dev.config("local-port = 5432")
    assert dev.sandbox_sh("psql -h 127.0.0.1 -Atc 'select 42' postgres").stdout == "42\n"
    dev.sh(f"pg_ctl -D {folder} -m immediate stop", check=True)
    assert "claude-sandbox" not in dev.sandbox_sh(start, check=True).stderr


@pytest.mark.parametrize("sandboxed", [False, True])
def test_any_server_with_a_pid_file_keeps_its_data(user, sandboxed):
    for folder in ("data", "odd"):
        server = ("sh", "-c", f"cd {user.mkdir(folder)}; echo $$ >app.pid; echo; exec sleep 100")
        user.popen(*("claude-sandbox", "run", "--") * sandboxed, *server).stdout.readline()
    assert "Read-only" in user.sandbox("rm", "data/app.pid").stderr
    user.path("data/app.pid").write_text("99999")
    assert user.sandbox("rm", "data/app.pid").returncode == 0
    user.config(*doctor_lines(user, "servers")[0]["fix"])
    assert "Read-only" in user.sandbox("rm", "odd/app.pid").stderr


OWN_NAME = """
import socket
with socket.create_server(("", 8000)):
    print(socket.create_connection((socket.gethostname(), 8000)).getpeername()[0])
"""


@pytest.mark.parametrize("listed", [True, False])
def test_the_hosts_name_leads_to_the_listener_inside(user, machine, near, listed):
    name = socket.gethostname()
    machine.root.write("/etc/hosts", "127.0.0.1 localhost\n" +
                       f"{HOST} {name}.lan {name.upper()} # own\n" * listed + f"10.0.0.9 {name}2")
    assert user.sandbox("python3", "-c", OWN_NAME).stdout == "127.0.0.1\n"
    assert user.sandbox("getent", "hosts", f"{name}2").stdout.startswith("10.0.0.9")
    if listed:
        near.http(HOST, 8001, "the host's")
        user.config(f"allow-ip = {HOST}:8001")
        assert user.sandbox("curl", f"{name}:8001").stdout == "the host's"


def test_fakeroot(user):
    result = user.sandbox("fakeroot", "sh", "-c", "touch f; chown 5:6 f && stat -c %u:%g f")
    assert (result.stdout, result.stderr) == ("5:6\n", "")


def test_doctor_gives_the_line_for_nixs_daemon(dev, machine):
    assert doctor_lines(dev, "nix")[0]["status"] == "ABSENT"
    machine.root.popen(shutil.which("nix-daemon"))
    wait_for(lambda: is_listening("/nix/var/nix/daemon-socket/socket"))
    add = ("nix-store", "--add", dev.write("file", "text"))
    dev.sandbox(*add)
    assert not list(Path("/nix/store").glob("*-file"))
    line, = doctor_lines(dev, "nix")
    assert "trusted-users" in line["evidence"]
    dev.config(*line["fix"])
    assert Path(dev.sandbox(*add, check=True).stdout.strip()).read_text() == "text"
    assert doctor_lines(dev, "nix")[0]["status"] == "OK"
