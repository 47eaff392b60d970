"""Everyday tools work inside with no configuration."""
import os
import shutil
from pathlib import Path

import pytest

from registries import cargo, company_ca, npm, on_path, pip, serve, wheel
from tool_support import doctor_lines
from world.addresses import PUBLIC

TOOL = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"\n'


def tool(user, prefix):
    """A program that needs a file beside its bin folder."""
    user.write(f"{prefix}/lib/data", "works")
    return user.write(f"{prefix}/bin/tool", TOOL, 0o755)


def shim(user, name, target):
    user.write(name, f'#!/bin/sh\nexec {target} "$@"\n', 0o755)


def nvm(user):
    tool(user, "~/.nvm/versions/node/v22.1.0")
    user.write("~/.nvm/versions/node/v22.1.0/etc/npmrc", "secret")
    return "~/.nvm/versions/node/v22.1.0/bin"


def pyenv(user):
    tool(user, "~/.pyenv/versions/3.12.1")
    user.write("~/.pyenv/version", "3.12.1")
    shim(user, "~/.pyenv/shims/tool", '"$HOME/.pyenv/versions/$(cat ~/.pyenv/version)/bin/tool"')
    return "~/.pyenv/shims"


def asdf(user):
    tool(user, "~/.asdf/installs/tool/1.0")
    user.write("~/.tool-versions", "tool 1.0")
    shim(user, "~/.asdf/shims/tool",
         '"$HOME/.asdf/installs/tool/$(cut -d" " -f2 ~/.tool-versions)/bin/tool"')
    return "~/.asdf/shims"


def rustup(user):
    tool(user, "~/.rustup/toolchains/stable")
    shim(user, "~/.cargo/bin/rustup", '"$HOME/.rustup/toolchains/stable/bin/${0##*/}"')
    user.symlink("~/.cargo/bin/tool", "rustup")
    return "~/.cargo/bin"


def conda(user):
    tool(user, "~/miniforge3")
    user.write("~/miniforge3/conda-meta/history")
    user.write("~/miniforge3/.condarc", "anaconda_token:\n secret")
    return "~/miniforge3/bin"


def go(user):
    user.write("~/go/bin/tool", "#!/bin/sh\nprintf works\n", 0o755)
    user.write("~/go/src/other/code", "secret")
    return "~/go/bin"


def pipx(user):
    user.write("~/.local/pipx/venvs/tool/pyvenv.cfg")
    user.symlink("~/.local/bin/tool", tool(user, "~/.local/pipx/venvs/tool"))
    user.write("~/.local/share/keyrings/login", "secret")
    return "~/.local/bin"


def project_elsewhere(user):
    tool(user, "~/src/utility")
    user.write("~/src/utility/.env", "secret")
    return "~/src/utility/bin"


@pytest.mark.parametrize("layout", [nvm, pyenv, asdf, rustup, conda, go, pipx, project_elsewhere])
def test_toolchain_layouts(user, layout):
    for token in ("~/.cargo/credentials.toml", "~/.npmrc", "~/.pypirc"):
        user.write(token, "secret")
    folder = layout(user)
    on_path(user, folder)
    result = user.sandbox("tool")
    assert (result.stdout, result.stderr) == ("works", "")
    assert "Read-only" in user.sandbox("touch", user.path(folder) / "x").stderr
    search = "grep -rlx ' *secret' ~"
    assert user.sh(search).stdout and user.sandbox_sh(search).stdout == ""


def test_a_wide_folder_on_path_is_not_shown(user):
    user.write("~/notes", "secret")
    user.write("~/.ssh/id", "secret")
    user.env["PATH"] += f":{user.home}:{user.home}/.ssh:/"
    assert user.sandbox_sh("cat ~/notes ~/.ssh/id").stdout == ""


def test_a_planted_marker_does_not_open_a_project(user):
    on_path(user, tool(user, "~/project").parent)
    user.write(".env", "secret")
    user.sandbox("mkdir", "conda-meta", check=True)
    assert user.sandbox_sh("tool; cat ~/project/.env", cwd=user.mkdir("~/other")).stdout == "works"


def test_an_interpreter_behind_a_workspaces_link_is_named(user):
    user.symlink(".venv/bin/python", tool(user, "~/built"))
    on_path(user, ".venv/bin")
    line = user.sandbox("true").stderr.split("add: ")[1]
    user.config(line)
    result = user.sandbox("python")
    assert (result.stdout, result.stderr) == ("works", "")


def test_tar_unpacks_anothers_files(user):
    user.sh("touch file; tar cf a.tar --owner 1234 file; rm file", check=True)
    user.sandbox("tar", "xf", "a.tar", check=True)


def install_real(user, name):
    program = Path("/cache/toolchains/bin", name)
    if not program.exists():
        pytest.skip(f"{name} comes from conda-forge, and micromamba is not installed")
    user.write(f"~/.local/bin/{name}", program.read_bytes(), 0o755)


def test_a_real_virtualenv_and_uv_tool(user):
    user.run("python3", "-m", "venv", "--without-pip", user.path("~/envs/one"), check=True)
    user.write("~/envs/one/lib/python3.11/site-packages/mine.py", "print('from the venv')")
    install_real(user, "uv")
    user.write("demo-1.0-py3-none-any.whl", wheel())
    on_path(user, "~/envs/one/bin", "~/.local/bin")
    user.sh("uv tool install --offline --python /usr/bin/python3 ./demo*.whl", check=True)
    result = user.sandbox_sh("python -c 'import mine' && demo && uv venv -q --offline", check=True)
    assert result.stdout == "from the venv\ndemo\n"
    result = user.sandbox_sh("uv pip install --offline ./demo*.whl", check=True)
    assert "warning" not in result.stderr


def test_real_mise(user):
    install_real(user, "mise")
    user.write("~/.local/share/mise/installs/node/22.1.0/bin/node", "#!/bin/sh\necho 22\n", 0o755)
    user.write("~/.config/mise/config.toml", '[env]\nTOKEN = "secret"\n[tools]\nnode = "22.1.0"\n')
    on_path(user, "~/.local/share/mise/shims", "~/.local/bin")
    user.config("pass-env = MISE_OFFLINE", "egress = none")
    user.env["MISE_OFFLINE"] = "1"
    user.run("mise", "reshim", check=True)
    assert user.sandbox("node").stdout == "22\n"
    assert "secret" in user.run("mise", "env").stdout
    assert "secret" not in user.sandbox_sh("mise env; cat ~/.config/mise/*").stdout


def test_a_real_conda_prefix(user):
    shutil.copytree("/cache/node", user.path("~/miniforge3/envs/js"), symlinks=True,
                    ignore=shutil.ignore_patterns("include", "share", "node_modules"))
    on_path(user, "~/miniforge3/envs/js/bin")
    assert user.sandbox("node", "-p", "process.execPath").stdout.startswith(str(user.home))


@pytest.mark.parametrize("manager", [npm, pip, cargo])
def test_the_second_install_finds_its_cache(user, far, ca, manager):
    files, install = manager(user)
    fetched = serve(far, ca, files)
    company_ca(user, ca, "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO")
    for _ in range(2):
        user.sandbox_sh(install, check=True)
    assert fetched == list(files)
    assert not any(user.path(f"~/{name}").exists() for name in (".npm", ".cache", ".cargo"))
    # Another workspace has a cache of its own.
    assert user.sandbox_sh("find ~/.cache -type f", cwd=user.mkdir("~/other")).stdout == ""


def test_a_company_certificate_under_the_home(user, far, ca):
    far.http(PUBLIC, 443, "hello", tls=ca.server("public.example"))
    user.write("~/certs/client.key", "secret")
    fetch = ("python3", "-c", "import urllib.request as r; r.urlopen('https://public.example')")
    assert "CERTIFICATE_VERIFY_FAILED" in user.sandbox(*fetch).stderr
    company_ca(user, ca, "SSL_CERT_FILE")
    user.sandbox(*fetch, check=True)
    assert user.sandbox_sh("ls ~/certs").stdout == "company.pem\n"


@pytest.mark.parametrize("folder", [".aws", ".claude"])
def test_a_certificate_beside_credentials_is_named(dev, folder):
    dev.env["AWS_CA_BUNDLE"] = str(dev.write(f"~/{folder}/ca.pem", "certificate"))
    dev.write(f"~/{folder}/credentials", "secret")
    result = dev.sandbox_sh(f"cat ~/{folder}/* 2>/dev/null")
    assert result.stdout == ""
    dev.config(result.stderr.split("add: ")[1])
    result = dev.sandbox_sh(f"cat ~/{folder}/*")
    assert (result.stdout, result.stderr) == ("certificate", "")


def test_ssh_reads_the_systems_included_files(user, machine):
    machine.root.write("/etc/ssh/ssh_config.d/a.conf", "Include /etc/policies/ssh\n")
    machine.root.symlink("/etc/policies/ssh",
                         machine.root.write("/usr/share/ssh-policy", "Port 2222\n"))
    assert "port 2222\n" in user.sandbox("ssh", "-G", "somewhere", check=True).stdout


def test_ssh_agent(user):
    socket = user.path("~/agent.sock")
    user.sh("mkdir -m700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519", check=True)
    user.write("~/.ssh/known_hosts", "known")
    user.write("~/.ssh/config", "Host work\n  Port 2222\n  ControlPath ~/.ssh/sockets/%h\n")
    user.run("ssh-agent", "-a", socket, check=True)
    user.env["SSH_AUTH_SOCK"] = str(socket)
    user.run("ssh-add", check=True)
    assert user.sandbox("ssh-add", "-l").returncode == 2
    user.config("ssh-agent = on")
    assert "ED25519" in user.sandbox("ssh-add", "-l").stdout
    visible = user.sandbox_sh("ls ~/.ssh").stdout.split()
    assert visible == ["config", "id_ed25519.pub", "known_hosts"]
    settings = user.sandbox("ssh", "-G", "work").stdout
    assert "port 2222\n" in settings and "sockets" not in settings
    user.write("~/.ssh/config", "Include config.d/* ~/outside id_ed25519\nIdentityAgent ~/own\n")
    user.write("~/.ssh/config.d/work", "Include ~/.ssh/more\n")
    user.write("~/.ssh/more", "Host work\n  Port 2223\n")
    user.write("~/outside", "# secret")
    settings = user.sandbox("ssh", "-G", "work").stdout
    assert "port 2223\n" in settings and "identityagent SSH_AUTH_SOCK\n" in settings
    assert user.sandbox_sh("cat ~/outside ~/.ssh/id_ed25519").stdout == ""
    assert "no running agent" in user.sandbox("true", env={"SSH_AUTH_SOCK": None}).stderr


@pytest.mark.parametrize("line", ['IdentityAgent "~/own agent"', "identityagent=${OWN}"])
def test_the_agent_that_sshs_config_names(user, line):
    socket = user.env["OWN"] = user.path("~/own agent")
    user.run("ssh-agent", "-a", socket, check=True)
    user.write("~/.ssh/config", "Include more\n")
    user.write("~/.ssh/more", f"Host old\n  IdentityAgent ~/gone\nHost *\n  {line}\n")
    user.config(*doctor_lines(user, "ssh-agent")[0]["fix"])
    result = user.sandbox("ssh-add", "-l")
    assert (result.stdout, result.stderr) == ("The agent has no identities.\n", "")


def test_debuggers_and_multiprocessing(user):
    user.write("a.c", "int answer = 1; int main(void) { return answer; }")
    result = user.sandbox_sh("cc -g a.c && gdb -q -batch -ex 'b main' -ex r "
                             "-ex 'set var answer = 5' -ex c ./a.out", check=True)
    assert "exited with code 05" in result.stdout and "Error disabling" not in result.stderr
    assert "exit_group(1)" in user.sandbox("strace", "-f", "./a.out").stderr
    pool = "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]), m.Manager().list([3]))"
    assert user.sandbox("python3", "-c", pool).stdout == "[1, 2] [3]\n"


def test_headless_chromium_under_playwright(user):
    user.config("allow-read = /cache/playwright", "egress = none")
    on_path(user, "/cache/node/bin")
    user.write("page.js", """
        const { chromium } = require('/cache/playwright/node_modules/playwright-core');
        const server = require('http').createServer((_, reply) => reply.end(
            '<!doctype html><button onclick="this.textContent = 6 * 7">go</button>'));
        server.listen(8000, '127.0.0.1', async () => {
            const browser = await chromium.launch({ executablePath: '/usr/bin/chromium' });
            const page = await browser.newPage();
            await page.goto('http://localhost:8000');
            await page.click('button');
            console.log(await page.textContent('button'));
            await page.screenshot({ path: 'page.png' });
            await browser.close();
            server.close();
        });""")
    assert user.sandbox("node", "page.js", timeout=120).stdout == "42\n"
    assert user.path("page.png").read_bytes().startswith(b"\x89PNG")


def test_a_nixos_layout(user, machine):
    store = machine.root.mkdir("/nix/store/abc-system/sw/bin")
    shutil.copy("/usr/bin/ls", store)
    machine.root.symlink("/run/current-system", "/nix/store/abc-system")
    machine.root.write("/nix/var/nix/daemon-socket/socket")
    for name in ("true", "sh", "ls"):
        os.unlink(f"/usr/bin/{name}")
    user.env["PATH"] = "/usr/local/bin:/run/current-system/sw/bin"
    assert user.sandbox("ls", "/nix").stdout == "store\n"


def test_a_time_zone_in_a_file(dev):
    zone = dev.write("~/zone", Path("/usr/share/zoneinfo/Asia/Tokyo").read_bytes())
    for value in (f":{zone}", "Asia/Tokyo"):
        assert dev.sandbox("date", "+%Z", env={"TZ": value}).stdout == "JST\n"


@pytest.mark.parametrize("variable, folder", [
    ("TMPDIR", "~/tmp"), ("TMPDIR", "/scratch/job"), ("XDG_RUNTIME_DIR", "/run/user/1000")])
def test_a_passed_temporary_folder_is_there_and_fresh(user, variable, folder):
    hosts = user.write(f"{folder}/hosts-own")
    user.config(f"pass-env = {variable}")
    result = user.sandbox_sh(f"touch ${variable}/new; ls ${variable}", env={variable: hosts.parent})
    assert (result.stdout, result.stderr) == ("new\n", "")
    assert os.listdir(hosts.parent) == ["hosts-own"]


def test_a_toolchain_named_by_the_real_path_of_a_linked_home(dev, machine):
    on_path(dev, rustup(dev))
    home = machine.root.symlink("/home/link", dev.home)
    assert dev.sandbox("tool", env={"HOME": home}).stdout == "works"


def test_pnpm_on_path_still_has_a_store(dev):
    on_path(dev, dev.mkdir("~/.local/share/pnpm"))
    dev.sandbox_sh("mkdir -p ${PNPM_HOME:-~/.local/share/pnpm}/store", check=True)
    assert not dev.path("~/.local/share/pnpm/store").exists()


def test_zsh_starts_without_its_questionnaire(dev):
    terminal = dev.pty("claude-sandbox", "shell", env={"SHELL": "/usr/bin/zsh"})
    terminal.send("exit 3\n")
    assert terminal.wait() == 3 and b"zsh-newuser-install" not in terminal.output
