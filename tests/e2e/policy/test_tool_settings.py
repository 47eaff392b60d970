"""The settings of package managers and other tools hold inside, without their secrets."""
import json
from pathlib import Path

import pytest

from processes import limits_memory
from registries import archive, company_ca, on_path, serve, wheel
from tool_support import conda_tools, doctor_lines, js_tools, with_uv
from world.addresses import PUBLIC

MIRROR = "https://mirror.example/"
WITH_PASSWORD = "https://me:SECRET@mirror.example/"


def secrets_inside(user, **options):
    return user.sandbox_sh("env | grep SE[C]RET; grep -rsl SE[C]RET ~ /srv /.claude-sandbox",
                           **options).stdout


def npm_registry(user, far, ca, *variables):
    """Serves @corp/demo, whose install script leaves ./ran in the workspace."""
    package = {"name": "@corp/demo", "version": "1.0.0",
               "scripts": {"postinstall": f"touch {user.path('ran')}"}}
    listed = {**package, "dist": {"tarball": "https://public.example/demo.tgz"}}
    listing = json.dumps({"name": "@corp/demo", "dist-tags": {"latest": "1.0.0"},
                          "versions": {"1.0.0": listed},
                          "time": {"1.0.0": "2020-01-01T00:00:00Z"}}).encode()
    user.write("package.json", json.dumps({"name": "app", "dependencies": {"@corp/demo": "1.0.0"},
                                           "trustedDependencies": ["@corp/demo"]}))
    company_ca(user, ca, *variables)
    return serve(far, ca, {"/@corp%2fdemo": listing, "/@corp%2Fdemo": listing,
                           "/demo.tgz": archive({"package/package.json": json.dumps(package)})})


def test_npm_keeps_its_scope_and_runs_no_script(user, far, ca):
    npm_registry(user, far, ca)
    on_path(user, "/cache/node/bin")
    settings = ("@corp:registry=https://public.example/\n//public.example/:_authToken=SECRET\n"
                "cafile=~/certs/company.pem\naudit=false\nupdate-notifier=false\n; old: SECRET\n")
    user.write("~/.npmrc", settings + "ignore-scripts = true\n")
    result = user.sandbox("npm", "install", check=True)
    assert user.path("node_modules/@corp/demo").exists() and not user.path("ran").exists()
    assert "claude-sandbox" not in result.stderr and secrets_inside(user) == ""
    user.write("~/.npmrc", settings)
    user.sandbox("npm", "rebuild", check=True)
    assert user.path("ran").exists()


def test_bun_keeps_its_scope_and_runs_no_script(user, far, ca):
    npm_registry(user, far, ca, "NODE_EXTRA_CA_CERTS")
    js_tools(user)
    settings = '[install.scopes]\ncorp = { url = "https://public.example/", token = "SECRET" }\n'
    user.write("~/.bunfig.toml", settings + "[install]\nignoreScripts = true\n")
    user.sandbox("bun", "install", check=True)
    assert user.path("node_modules/@corp/demo").exists() and not user.path("ran").exists()
    assert secrets_inside(user) == ""
    user.write("~/.bunfig.toml", settings)
    user.sandbox_sh("rm -r node_modules && bun install", check=True)
    assert user.path("ran").exists()


@pytest.mark.parametrize("file, text, command, wanted", [
    ("~/.config/pnpm/config.yaml", "minimumReleaseAge: 1440 # a day\ntokenHelper: SECRET\n",
     "pnpm config get minimumReleaseAge", "1440"),
    ("~/.yarnrc", f'"@corp:registry" "{WITH_PASSWORD}"\n"//a/:_authToken" SECRET\n',
     "yarn config get @corp:registry", MIRROR),
    ("~/.yarnrc.yml", f"npmScopes:\n  corp:\n    npmRegistryServer: '{MIRROR}'\n"
     "    npmAuthToken: SECRET\nnpmMinimalAgeGate: 4321\n",
     "y=/cache/yarn-berry/node_modules/.bin/yarn;"
     "$y config get npmScopes | grep -o 'https://m.*/';"
     "$y config get npmMinimalAgeGate", f"{MIRROR}\n4321")], ids=["pnpm", "yarn 1", "yarn 4"])
def test_pnpm_and_yarn(dev, file, text, command, wanted):
    js_tools(dev)
    dev.config("allow-read = /cache/yarn-berry")
    dev.write(file, text)
    assert dev.sandbox_sh(command, check=True).stdout.strip() == wanted
    assert secrets_inside(dev) == ""


@pytest.mark.parametrize("file, text, variable, command", [
    ("~/.config/pip/pip.conf", "[global]\nextra_index_url:\n  URL\n", None,
     "pip download --index-url file:///tmp demo"),
    (None, None, "PIP_INDEX_URL", "pip download demo"),
    ("~/.config/uv/uv.toml", '[[index]]\nurl = "URL"\ndefault = true\n', None,
     "uv pip install --target lib demo"),
    (None, None, "UV_DEFAULT_INDEX", "uv pip install --target lib demo")])
def test_python_installers_ask_the_users_index(user, far, ca, file, text, variable, command):
    if command.startswith("uv"):
        with_uv(user)
    company_ca(user, ca, "SSL_CERT_FILE", "PIP_CERT")
    fetched = serve(far, ca, {})
    url = "https://me:SECRET@public.example/private"
    if file:
        user.write(file, text.replace("URL", url))
    else:
        user.env[variable] = url
    user.sandbox_sh(command)
    assert "/private/demo/" in fetched and secrets_inside(user) == ""
    line, = doctor_lines(user, "tool-settings")
    assert "credentials" in line["evidence"] and "SECRET" not in json.dumps(line)
    user.config(*line["fix"])
    assert secrets_inside(user) != ""


def test_pip_keeps_its_local_index_and_hash_checking(dev):
    dev.write("~/index/demo/demo-1.0-py3-none-any.whl", wheel())
    dev.write("~/index/demo/index.html", '<a href="demo-1.0-py3-none-any.whl">demo</a>')
    dev.env["PIP_CONFIG_FILE"] = str(dev.write(
        "/srv/team/pip.conf", f"[global]\nindex-url = file://{dev.path('~/index')}\n"
        "proxy = http://me:SECRET@proxy\n[download]\nrequire-hashes = true\n"))
    assert "--require-hashes mode" in dev.sandbox("pip", "download", "demo==1.0").stderr
    dev.sandbox("pip", "install", "--target", "lib", "demo", check=True)
    assert secrets_inside(dev) == ""


def test_go_and_conda(user):
    conda_tools(user)
    user.write("~/.config/go/env", "GOPROXY=me:SECRET@mirror.example,direct\nGOAUTH=SECRET\n")
    user.env["GOPRIVATE"] = "git.corp.example/*"
    result = user.sandbox("go", "env", "GOPRIVATE", "GOPROXY", check=True)
    assert result.stdout.split() == ["git.corp.example/*", "mirror.example,direct"]
    user.write("~/.condarc", f"channels:\n- {MIRROR}t/SECRET/main\n- nodefaults\n"
               "default_channels: []\nproxy_servers: {https: 'http://me:SECRET@proxy'}\n")
    if not user.is_root:
        shown = json.loads(user.sandbox("conda", "config", "--show-sources", "--json").stdout)
        assert shown[str(user.path("~/.condarc"))] == {
            "channels": [f"{MIRROR}main", "nodefaults"], "default_channels": []}
    assert secrets_inside(user) == ""


@pytest.mark.parametrize("file", ["~/.cargo/config.toml", "~/src/.cargo/config.toml"])
def test_cargo_keeps_its_source_replacement(user, file):
    user.write(file, '[source.crates-io]\nreplace-with = "own"\n[registry]\ntoken = "SECRET"\n'
               f'[source.own]\ndirectory = "{user.path("~/vendor")}"\n')
    user.write("~/vendor/demo/Cargo.toml", '[package]\nname = "demo"\nversion = "1.2.3"\n')
    user.write("~/vendor/demo/src/lib.rs")
    user.write("~/vendor/demo/.cargo-checksum.json", '{"files": {}}')
    user.write("~/src/app/src/lib.rs")
    user.write("~/src/app/Cargo.toml",
               '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\ndemo = "1"\n')
    user.sandbox("cargo", "generate-lockfile", cwd="~/src/app", check=True)
    assert '"1.2.3"' in user.read("~/src/app/Cargo.lock")
    assert secrets_inside(user, cwd="~/src/app") == ""


def test_maven_keeps_its_mirror(dev, far):
    server = far.http(PUBLIC, 80, "")
    dev.write("~/.m2/settings.xml", """<?xml version="1.0"?>
        <settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
          <!-- <password>SECRET</password> -->
          <servers><server><id>corp</id><password>SECRET</password></server></servers>
          <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf>
            <url>http://me:SECRET@public.example/maven</url></mirror></mirrors>
        </settings>""")
    result = dev.sandbox("mvn", "-B", "org.example:demo:1.0:go")
    assert "corp: http://public.example/maven/org/example" in result.stdout and server.peers
    assert secrets_inside(dev) == ""


def test_jj_finds_the_users_identity(user):
    conda_tools(user)
    user.write("~/.config/jj/config.toml", '[user]\nname = "Dev"\nemail = "dev@example.com"\n'
               '[signing]\nkey = "SECRET"\n[[--scope]]\n--when.repositories = ["~/project"]\n'
               '[--scope.user]\nemail = "me@work.example"\n')
    result = user.sandbox_sh("jj git init --no-colocate && jj new && jj log -G -r @ -T author")
    assert result.stdout == "Dev <me@work.example>" and secrets_inside(user) == ""


def test_a_toolchains_own_settings_are_filtered(user):
    user.write("~/.nvm/versions/node/v22/etc/npmrc", "ignore-scripts=true\n_auth=SECRET\n")
    on_path(user, user.mkdir("~/.nvm/versions/node/v22/bin"))
    result = user.sandbox_sh("cat ~/.nvm/versions/node/v22/etc/npmrc")
    assert (result.stdout, result.stderr) == ("ignore-scripts=true\n", "")


def test_settings_are_found_through_xdg_and_symlinks(dev, machine):
    dev.write("~/dotfiles/config/go/env", "GOPRIVATE=a\n")
    dev.write("~/elsewhere/go/env", "GOPRIVATE=b\n")
    dev.write("~/dotfiles/npmrc", "ignore-scripts=true\n_auth=SECRET\n")
    dev.symlink("~/.config", "dotfiles/config")
    dev.symlink("~/.npmrc", "dotfiles/npmrc")
    show = "cat ~/.config/go/env ~/.npmrc"
    assert dev.sandbox_sh(show).stdout == "GOPRIVATE=a\nignore-scripts=true\n"
    moved = {"XDG_CONFIG_HOME": dev.path("~/elsewhere")}
    assert dev.sandbox_sh(show, env=moved).stdout == "GOPRIVATE=b\nignore-scripts=true\n"
    dev.config("hide = ~/.npmrc")
    assert dev.sandbox_sh(show).stdout == "GOPRIVATE=a\n"
    machine.config("hide = ~/**/env", "lock = hide")
    assert "GOPRIVATE" not in dev.sandbox_sh(show).stdout


@pytest.mark.parametrize("file, text, cause", [
    ("~/.config/uv/uv.toml", "offline = true\n[oops\n", "uv.toml:2: not valid TOML"),
    ("~/.condarc", "mine: &own [a]\nchannels: *own\n", "without channels of"),
    ("~/.condarc", "mine: &own {offline: true}\n<<: *own\n", "without << of"),
    ("~/.m2/settings.xml", "<settings><mirrors></settings>", "not valid XML"),
    ("~/.npmrc", "ignore-scripts=true".encode("utf-16"), "not UTF-8"),
    ("~/.npmrc", "#" * 300000, "goes without your settings"),
    ("~/.npmrc", "registry=${REGISTRY}\n", "add: pass-env = REGISTRY")], ids=range(7))
def test_a_lost_safeguard_is_named_at_every_launch(dev, file, text, cause):
    dev.write(file, text)
    for _ in range(2):
        assert cause in dev.sandbox("true", env={"REGISTRY": MIRROR}, check=True).stderr


def test_settings_that_a_sandbox_could_write_show_no_file(dev):
    dev.write("~/notes", "SECRET")
    dev.symlink("~/.npmrc", dev.write("npmrc"))
    dev.sandbox_sh("echo cafile=~/notes >npmrc", check=True)
    other = dev.mkdir("~/other")
    result = dev.sandbox_sh("cat ~/notes", cwd=other)
    assert result.stdout == "" and f"add: allow-read = {dev.path('~/notes')}" in result.stderr
    assert dev.sandbox("true", cwd=other).stderr == ""
    assert doctor_lines(dev, "tool-settings", cwd=other)[0]["status"] == "WARNING"


def test_doctor_names_settings_that_are_not_carried(dev):
    assert doctor_lines(dev, "tool-settings")[0]["status"] == "OK"
    file = dev.write("~/.gradle/init.gradle", "mirror")
    dev.config(*doctor_lines(dev, "tool-settings")[0]["fix"])
    assert dev.sandbox("cat", file).stdout == "mirror"
    assert doctor_lines(dev, "tool-settings")[0]["status"] == "OK"


def test_opt_outs_pass_and_tokens_do_not(dev):
    passed = {"DO_NOT_TRACK": "1", "NEXT_TELEMETRY_DISABLED": "1", "npm_config_ignore_scripts": "1",
              "CARGO_REGISTRIES_CORP_INDEX": MIRROR, "npm_config_@corp:registry": MIRROR}
    dropped = dict.fromkeys([
        "CARGO_REGISTRIES_CORP_TOKEN", "UV_INDEX_CORP_PASSWORD", "npm_config__auth", "NPM_TOKEN",
        "PIP_CLIENT_CERT", "YARN_NPM_AUTH_TOKEN", "POETRY_PYPI_TOKEN_PYPI", "GOAUTH"], "SECRET")
    lines = dev.sandbox("env", env={**passed, **dropped}).stdout.splitlines()
    inside = dict(line.split("=", 1) for line in lines)
    assert {name: inside[name] for name in {*passed, *dropped} & set(inside)} == passed


def test_a_link_that_a_sandbox_made_does_not_widen_a_named_path(dev):
    dev.write("~/.config/pip/pip.conf", "[global]\nfind-links = ~/project/dist\n")
    dev.write(".env", "SECRET")
    dev.write("dist/demo.whl", "wheel")
    dev.config("hide = .env")
    other, show = dev.mkdir("~/other"), "cat ~/project/dist/demo.whl ~/project/dist/.env 2>&-"
    dev.sandbox("true", check=True)
    assert dev.sandbox_sh(show, cwd=other).stdout == "wheel"
    dev.sandbox_sh("rm -r dist; ln -s . dist", check=True)
    result = dev.sandbox_sh(show, cwd=other)
    assert result.stdout == "" and "dist, which is not shown inside" in result.stderr


def test_a_file_that_activates_a_maven_profile_is_only_named(dev):
    key, jar = dev.write("~/release.jks", "SECRET"), dev.write("~/local/a.jar", "jar")
    dev.write("~/.m2/settings.xml", f"""<settings><profiles><profile>
        <activation><file><exists>{key}</exists></file></activation>
        <repositories><repository><url>file://{jar.parent}</url></repository></repositories>
        </profile></profiles></settings>""")
    result = dev.sandbox_sh(f"cat {jar} {key} 2>&-")
    assert result.stdout == "jar" and f"add: allow-read = {key}\n" in result.stderr


@limits_memory
@pytest.mark.parametrize("text", [
    "cafile: " + "/a" * 130000, "cafile: " + ("/a" * 2000 + " ") * 60, "cafile: " + "${" * 130000,
    "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(5000)),
    "cafile: " + "[" * 250000], ids=["long path", "many paths", "variables", "aliases", "depth"])
def test_a_parents_file_that_a_sandbox_wrote_cannot_exhaust_the_launcher(dev, text):
    dev.sandbox_sh("mkdir app; cat >.yarnrc.yml", input=text, check=True)
    result = dev.sh("ulimit -d 200000; claude-sandbox policy show", cwd="app")
    assert result.returncode == 0, result.stderr


def test_without_libyaml_every_launch_names_the_lost_settings(dev):
    dev.write("~/.yarnrc.yml", "enableScripts: false\n")
    for library in Path("/usr/lib").glob("*/libyaml-0.so*"):
        library.unlink()
    for _ in range(2):
        said = dev.sandbox("true", check=True).stderr
        assert "Yarn goes without your settings" in said and "install libyaml" in said
