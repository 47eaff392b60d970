"""What people type wrongly, and homes that cannot be used: each gets the cause and the way on."""
import pytest


@pytest.mark.parametrize("words, said", [
    ("claude", "just type claude"), ("--json verify", "options come after the command"),
    ("verfy", "the nearest is 'verify'"), ("frobnicate", "'frobnicate' (see")])
def test_a_wrong_command(dev, words, said):
    result = dev.run("claude-sandbox", *words.split())
    assert result.returncode == 2 and said in result.stderr


@pytest.mark.parametrize("words, start", [
    ("run --agent claude --help", "Usage: claude-sandbox run"),
    ("shell --agent pi -h", "Usage: claude-sandbox shell"),
    ("run --agent pi printf %s --help", "--help"),
    ("help help", "Usage: claude |"), ("-V", "claude-sandbox ")])
def test_help_is_found(dev, words, start):
    assert dev.run("claude-sandbox", *words.split(), check=True).stdout.startswith(start)


@pytest.mark.parametrize("command, operands", [
    ("run", "true"), ("why", "."), ("policy show", ""), ("verify", "")])
def test_a_sandbox_cannot_change_its_agent(dev, command, operands):
    def inside(name):
        return dev.sandbox_sh(f"claude-sandbox {command} --agent {name} {operands}", agent="pi")
    assert inside("pi").stderr == ""
    assert "--agent codex has no effect" in inside("codex").stderr
    wrong = inside("nope")
    assert wrong.returncode in (2, 125) and "there is no agent 'nope'" in wrong.stderr


def test_a_user_without_a_name_or_a_home(root):
    result = root.run("setpriv", "--reuid=4242", "claude-sandbox", "run", "true",
                      env={"HOME": None}, cwd="/")
    assert result.returncode == 125 and "HOME is not set, and user 4242" in result.stderr


def test_the_way_back_after_root_has_used_the_home(root, dev):
    dev.sandbox("true", check=True)
    root.sandbox("true", env={"HOME": dev.home}, check=True)
    stopped = dev.sandbox("true")
    assert stopped.returncode == 125
    root.sh(stopped.stderr.split("run: sudo ")[1], check=True)
    dev.sandbox("true", check=True)


def test_a_low_descriptor_limit_names_its_setting(dev):
    assert "ulimit -n" in dev.run("prlimit", "--nofile=8", "claude-sandbox", "run", "true").stderr


@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
def test_an_agents_own_update_points_to_upgrade(dev, agents, dns, name):
    assert f"run: sudo claude-sandbox upgrade {name}" in dev.run(name, "update").stderr
    assert not any("claude.ai" in asked for asked, _ in dns.queries)


def test_an_agent_under_run_is_told_to_have_no_login(dev, agents):
    assert "without --agent pi" in dev.sandbox("pi", "--version", check=True).stderr
    assert dev.sandbox("pi", "--version", agent="pi", check=True).stderr == ""
