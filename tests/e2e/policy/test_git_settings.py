"""The user's own git settings inside."""
import pytest

from git_support import IDENTITY, git, make_repo, start_ssh_agent
from tool_support import doctor_lines


def test_identity_aliases_and_ignores_carry_over_but_no_credential(user):
    user.write("~/.gitconfig", IDENTITY + """
        [include]
        path = dotfiles/more
        [credential]
        helper = !echo password=SECRET
        [http]
        extraHeader = Authorization: SECRET
        [url "https://me:SECRET@example.com/"]
        insteadOf = https://example.com/
        [sendemail]
        smtpPass = SECRET
        """)
    user.write("~/dotfiles/more", '[alias]\nhi = "!echo \\"a;b\\""\n[core]\nexcludesFile = ~/ign\n')
    user.write("~/ign", "*.log\n")
    make_repo(user)
    user.write("debug.log")
    result = user.sandbox_sh("git hi; git status --porcelain; git commit -q --allow-empty -m x")
    assert (result.stdout, result.stderr) == ("a;b\n", "")
    assert git(user, "log", "-1", "--format=%an %ae") == "Dev dev@example.com"
    assert "SECRET" in git(user, "config", "--list")
    assert "SECRET" not in user.sandbox("git", "config", "--list", check=True).stdout
    assert user.sandbox_sh("echo >>/etc/claude-gitconfig").returncode != 0


def test_default_ignore_and_attributes_files(user):
    make_repo(user)
    user.write("~/.config/git/ignore", "*.tmp\n")
    user.write("~/.config/git/attributes", "*.bin binary\n")
    script = "git check-ignore a.tmp && git check-attr binary a.bin"
    assert user.sandbox_sh(script).stdout == "a.tmp\na.bin: binary: set\n"


def test_conditional_includes_hold_per_repository(user):
    user.write("~/.gitconfig", IDENTITY + '[includeIf "gitdir:~/work/"]\npath = work.inc\n'
               '[includeIf "gitdir:./club/"]\npath = club.inc\n')
    for name in ("work", "club"):
        user.write(f"~/{name}.inc", f"[user]\nemail = me@{name}.example\n")
    for folder, address in {"~/work/app": "me@work.example", "~/club/site": "me@club.example",
                            "~/project": "dev@example.com"}.items():
        make_repo(user, folder)
        assert git(user, "config", "user.email", cwd=folder) == address
        assert user.sandbox("git", "config", "user.email", cwd=folder).stdout == address + "\n"


def test_a_config_that_a_sandbox_wrote_cannot_fetch_a_secret(user):
    user.write("~/.gitconfig", "[include]\npath = project/shared\n")
    user.write("~/.netrc", "SECRET")
    user.write("shared", "[core]\nexcludesFile = ~/.netrc\n[user]\nname = Shared\n")
    result = user.sandbox_sh("git config user.name; grep -rs SE[C]RET /.claude-sandbox")
    assert result.stdout == "Shared\n"


@pytest.mark.parametrize("key, path", [
    ("core.excludesFile", "~/other/.gitignore"), ("http.sslCAInfo", "~/other/client.crt"),
    ("include.path", "~/other/config"), ("include.path", "../../other/config")])
def test_a_repositorys_config_shows_no_file_of_the_host(dev, key, path):
    make_repo(dev)
    secret = dev.write("~/other/" + path.split("/")[-1], "[alias]\nx = SECRET\n")
    git(dev, "config", key, path)
    search = "grep -rs SE[C]RET ~ /.claude-sandbox /etc/claude-gitconfig"
    result = dev.sandbox_sh(search)
    assert result.stdout == "" and f"allow-read = {secret}\n" in result.stderr
    dev.config(f"allow-read = {secret}")
    result = dev.sandbox_sh(search)
    assert (result.stdout, result.stderr) == (f"{secret}:x = SECRET\n", "")


def test_only_a_hidden_include_that_git_would_read_is_named(user):
    make_repo(user)
    user.write("~/dotfiles/work", "[user]\nemail = me@work.example\n")
    link = user.symlink("~/.gitconfig-work", "dotfiles/work")
    git(user, "config", "includeIf.gitdir:~/elsewhere/.path", "~/.gitconfig-work")
    git(user, "config", "include.path", "~/missing")
    assert user.sandbox("true").stderr == ""
    git(user, "config", "include.path", "~/.gitconfig-work")
    assert f"allow-read = {link}\n" in user.sandbox("true").stderr
    user.config(f"allow-read = {link}")
    result = user.sandbox("git", "config", "user.email")
    assert (result.stdout, result.stderr) == ("me@work.example\n", "")


def test_a_broken_file_is_named(user):
    user.write("~/.gitconfig", IDENTITY + "[oops\n")
    result = user.sandbox("git", "config", "user.name")
    assert result.stdout == "Dev\n" and ".gitconfig:6: git cannot read this line" in result.stderr


def test_lfs(user):
    make_repo(user)
    git(user, "lfs", "install")
    user.sandbox_sh("git lfs track '*.bin' && echo large >a.bin && git add . && git commit -m lfs "
                    "&& rm a.bin && git checkout a.bin", check=True)
    assert git(user, "show", "HEAD:a.bin").startswith("version https://git-lfs")
    assert user.read("a.bin") == "large\n"


def test_signing_works_with_the_agent_or_a_line_says_why_not(user):
    make_repo(user)
    key = start_ssh_agent(user)
    user.write("~/.ssh/signers", f"dev@example.com {key.read_text()}")
    commit = "git commit -q --allow-empty -m x && git log -1 --format=%G?"
    git(user, "config", "--global", "commit.gpgSign", "true")
    result = user.sandbox_sh(commit)
    assert result.stdout == "N\n" and "gpg's keys stay outside" in result.stderr

    user.sh("git config --global gpg.format ssh;"
            "git config --global user.signingKey ~/.ssh/id_ed25519;"
            "git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers", check=True)
    result = user.sandbox_sh(commit)
    assert result.stdout == "N\n" and "ssh-agent = on" in result.stderr

    user.config("ssh-agent = on")
    result = user.sandbox_sh(commit + " && test ! -e ~/.ssh/id_ed25519", check=True)
    assert (result.stdout, result.stderr) == ("G\n", "")

    git(user, "config", "user.signingKey", key)
    assert user.sandbox_sh(commit).stdout == "G\n"


def test_a_signing_key_is_not_read_through_a_workspaces_symlink(dev):
    make_repo(dev)
    start_ssh_agent(dev)
    dev.config("ssh-agent = on")
    dev.write("~/.gitconfig", "[gpg]\nformat = ssh\n[user]\nsigningKey = ~/project/key.pub\n")
    line = "ssh-keygen -N SECRET\n"
    dev.symlink("key.pub", dev.write("~/script", line))
    assert dev.sandbox("git", "config", "user.signingKey").stdout == ""
    dev.path("key.pub").unlink()
    dev.write("key.pub", line)
    assert "SECRET" in dev.sandbox("git", "config", "user.signingKey").stdout


LIBRARIES = """
import dulwich.porcelain, dulwich.repo, git, pygit2
repository = git.Repo(".")
print(pygit2.Repository(".").default_signature.email, repository.index.commit("a").author.email,
      repository.commit(dulwich.porcelain.commit(".", "b").decode()).author.email,
      pygit2.Repository(".").config["pull.rebase"])
"""


@pytest.mark.parametrize("condition, address", [
    ("gitdir:~/project/", "me@work.example"), ("gitdir:~/other/", "dev@example.com"),
    ("hasconfig:remote.*.url:https://work.example/**", "me@work.example"),
    ("hasconfig:remote.*.url:https://work.example/*", "dev@example.com"),
    ("onbranch:ma*", "me@work.example"), ("onbranch:release/", "dev@example.com")])
def test_git_libraries_find_the_effective_identity(user, condition, address):
    user.write("~/.config/git/config", IDENTITY + "[pull]\nrebase = true\n")
    user.write("~/.gitconfig", f'[includeIf "{condition}"]\npath = work.inc\n'
               "[http]\nextraHeader = SECRET\n")
    user.write("~/work.inc", "[user]\nemail = me@work.example\n")
    make_repo(user)
    git(user, "remote", "add", "origin", "https://work.example/team/app")
    assert git(user, "config", "user.email") == address
    result = user.sandbox("/usr/bin/python3", "-c", LIBRARIES, check=True)
    assert result.stdout.split() == [address, address, address, "true"]
    assert "SECRET" not in user.sandbox_sh("cat ~/.gitconfig", check=True).stdout


REFUSE = "#!/bin/sh\necho refused >&2; exit 1\n"
COMMIT = ("git", "commit", "--allow-empty", "-m", "x")


def test_a_global_hooks_path_holds(user):
    make_repo(user)
    user.write("~/dotfiles/refuse", REFUSE, 0o755)
    user.write("~/dotfiles/token", "SECRET")
    user.symlink("~/.githooks/pre-commit", "../dotfiles/refuse")
    git(user, "config", "--global", "core.hooksPath", "~/.githooks")
    assert user.run(*COMMIT).stderr == "refused\n"
    result = user.sandbox(*COMMIT)
    assert (result.returncode, result.stderr) == (1, "refused\n")
    assert user.sandbox_sh("ls ~/dotfiles; echo >>~/.githooks/pre-commit").stdout == "refuse\n"
    assert user.read("~/dotfiles/refuse") == REFUSE


def test_a_templates_hooks_reach_a_new_repository(dev):
    dev.write("~/.gitconfig", IDENTITY + "[init]\ntemplateDir = ~/.template\n")
    dev.write("~/.template/hooks/pre-commit", REFUSE, 0o755)
    result = dev.sandbox_sh("git init -q /tmp/new && git -C /tmp/new commit --allow-empty -m x")
    assert (result.returncode, result.stderr) == (1, "refused\n")


@pytest.mark.parametrize("file", [".git/config", "shared"])
def test_hooks_that_a_writable_config_names_are_named_each_time(dev, file):
    make_repo(dev)
    dev.write("~/.githooks/pre-commit", REFUSE, 0o755)
    git(dev, "config", "--global", "include.path", "~/project/shared")
    git(dev, "config", "--file", file, "core.hooksPath", "~/.githooks")
    for _ in range(2):
        result = dev.sandbox_sh("ls ~/.githooks 2>&-")
        assert result.stdout == "" and "git goes without" in result.stderr
    fix, = doctor_lines(dev, "git-programs")[0]["fix"]
    assert result.stderr.endswith(f"add: {fix}\n")
    dev.config(fix)
    assert dev.sandbox(*COMMIT).stderr == "refused\n"


def test_a_repositorys_hook_that_links_out_of_view_is_named(dev):
    make_repo(dev)
    dev.symlink(".git/hooks/pre-commit", dev.write("~/dotfiles/refuse", REFUSE, 0o755))
    dev.config(dev.sandbox("true").stderr.split("add: ")[1])
    assert dev.sandbox(*COMMIT).stderr == "refused\n"


def test_a_global_clean_filter_runs_or_the_add_fails(user):
    make_repo(user)
    user.write("~/scripts/scrub", '#!/bin/sh\nsed "s/$(cat "${1:-$0.word}" || kill $$)/gone/"\n',
               0o755)
    user.write("~/scripts/scrub.py", "import sys; print(sys.stdin.read().replace('word', 'gone'))")
    key = user.write("~/scripts/scrub.word", "word", 0o755)
    user.write(".gitattributes", "*.txt filter=scrub\n")
    user.write("a.txt", "word")
    stage = "git add a.txt && git show :a.txt && git checkout-index -f a.txt && git rm -qf a.txt"

    git(user, "config", "--global", "filter.scrub.clean", 'python3 "$HOME/scripts/scrub.py"')
    result = user.sandbox_sh(stage, check=True)
    assert (result.stdout, result.stderr) == ("gone\n", "")

    user.write("a.txt", "word")
    git(user, "config", "--global", "filter.scrub.clean", "~/scripts/scrub ~/scripts/scrub.word")
    result = user.sandbox_sh(stage)
    assert result.returncode and not result.stdout and f"allow-read = {key}\n" in result.stderr
    user.config(f"allow-read = {key}")
    assert user.sandbox_sh(stage, check=True).stdout == "gone"


def test_newer_settings_carry_over(dev):
    settings = {"hook.lint.event": "pre-commit", "hook.lint.command": "~/bin/lint",
                "trailer.sign.key": "Signed-off-by", "init.defaultRefFormat": "files",
                "alias.größe.command": "count-objects"}
    dev.write("~/bin/lint", REFUSE, 0o755)
    for key, value in settings.items():
        git(dev, "config", "--global", key, value)
    result = dev.sandbox_sh("".join(f"git config {key}; " for key in settings) + "~/bin/lint")
    assert (result.stdout.split(), result.stderr) == (list(settings.values()), "refused\n")


def test_a_url_with_a_password_stays_outside_however_it_is_spelled(dev):
    kept = ["ssh://git@a.example/", "https://a.example:8443/@team/"]
    secret = ["HTTPS://SECRET@a.example/", "https://me:x/SECRET@b.example/",
              "ftps://me:SECRET@c.example/", "ssh://me:SECRET@d.example/",
              "https://o'brien:SECRET@e.example/"]
    for number, url in enumerate(kept + secret):
        git(dev, "config", "--global", f"url.{url}.insteadOf", f"short{number}:")
    inside = dev.sandbox("git", "config", "--list", check=True).stdout
    assert "SECRET" not in inside and all(f"url.{url}.insteadof" in inside for url in kept)
    named = str(doctor_lines(dev, "git-programs"))
    assert "SECRET" not in named and all(f"{host}.example/" in named for host in "abcde")


@pytest.mark.parametrize("target", [".env", "old.gitignore"])
def test_a_link_that_a_sandbox_made_does_not_get_a_hidden_file_copied(dev, target):
    dev.symlink("~/.config/git/ignore", dev.write("ignore", "*.log"))
    dev.write(target, "SECRET")
    dev.config(f"hide = {target}")
    copies = "cat /.claude-sandbox/gitconfig/*"
    assert dev.sandbox_sh(f"{copies}; ln -sf {target} ignore", check=True).stdout == "*.log"
    assert dev.sandbox_sh(copies).stdout == ""
    if target == ".env":  # a relative hide does not hold in another workspace
        assert dev.sandbox_sh(copies, cwd=dev.mkdir("~/other")).stdout == ""


def test_a_link_that_a_sandbox_made_does_not_widen_the_hooks_folder(dev):
    dev.write("~/.gitconfig", "[init]\ntemplateDir = ~/project\n")
    dev.write(".env", "SECRET")
    dev.config("hide = .env")
    dev.sandbox("ln", "-s", ".", "hooks", check=True)
    assert dev.sandbox_sh("cat ~/project/.env", cwd=dev.mkdir("~/other")).stdout == ""


@pytest.mark.parametrize("command", ["source ~/keys.sh && ~/run.sh", "sh -c '. ~/keys.sh;~/run.sh'",
                                     ". ~/keys.sh; cd .; ~/run.sh"])
def test_a_file_that_a_command_sources_is_only_named(dev, command):
    make_repo(dev)
    keys = dev.write("~/keys.sh", "export TOKEN=SECRET")
    dev.write("~/run.sh", "shown")
    git(dev, "config", "--global", "filter.a.clean", command)
    result = dev.sandbox_sh("cat ~/run.sh ~/keys.sh 2>&-")
    assert result.stdout == "shown" and f"add: allow-read = {keys}\n" in result.stderr
