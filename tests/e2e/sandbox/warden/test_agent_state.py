"""Each workspace has its own agent state, and only what an allow-list names crosses over."""
import fcntl
import json
import os
import re
import time
import tomllib

import pytest

from by_turns import by_turns
from processes import switches
from world.agents import NAMES, UNWRAPPED
from world.user import wait_for

FOLDERS = {"claude": "~/.claude", "codex": "~/.codex", "pi": "~/.pi/agent"}
VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "pi": "PI_CODING_AGENT_DIR"}
PROMPT = {"claude": ["-p"], "codex": ["exec", "--skip-git-repo-check"], "pi": ["-p"]}
CONTINUE = {"claude": ["--continue", "-p"], "pi": ["--continue", "-p"],
            "codex": ["exec", "--skip-git-repo-check", "resume", "--last"]}
OURS = "~/.local/state/claude-sandbox"


def inside(user, script, agent="claude", **options):
    return user.sandbox_sh(script, agent=agent, check=True, **options)


def start(user, script, agent="claude", **options):
    """The script goes on once the test has read its first line."""
    process = user.popen("claude-sandbox", "run", "--agent", agent, "--", "sh", "-c", script,
                         **options)
    assert process.stdout.readline()
    return process


def review(user, *words, **options):
    return user.run("claude-sandbox", "review", *words, **options)


def load(user, path):
    return (tomllib if path.endswith(".toml") else json).loads(user.read(path))


def project_name(folder):
    return re.sub("[^a-zA-Z0-9]", "-", str(folder))


def line(**members):
    return json.dumps(members) + "\n"


# ---- Conversations ----

@pytest.fixture
def ask(user, agents, model):
    def ask(name, words, prompt, wrapped=True, **options):
        """Gives all that the agent sent to the model."""
        agents.set_up(user, name)
        model.requests.clear()
        result = user.run(*([name] if wrapped else UNWRAPPED[name]), *words, prompt, check=True,
                          **options)
        assert not re.search("claude-sandbox: (?!this sandbox stands in)", result.stderr)
        return json.dumps([request["body"] for request in model.requests])
    return ask


@by_turns("name", NAMES)
def test_a_conversation_goes_on_in_and_out_of_the_sandbox(user, ask, name):
    other = user.mkdir("~/project-two")
    ask(name, PROMPT[name], "first-outside", wrapped=False)
    ask(name, PROMPT[name], "of-another-project", wrapped=False, cwd=other)
    sent = ask(name, CONTINUE[name], "second-inside")
    assert "first-outside" in sent and "of-another-project" not in sent
    assert "second-inside" in ask(name, CONTINUE[name], "third-outside", wrapped=False)
    assert "third-outside" in ask(name, CONTINUE[name], "fourth-inside")
    search = "grep -rlsa of-another-[p]roject ~/.claude* ~/.codex ~/.pi; true"
    assert user.sh(search).stdout and not inside(user, search, name).stdout


@pytest.mark.parametrize("name", NAMES)
def test_resume_finds_what_began_on_the_other_side(dev, agents, model, name):
    def ask(wrapped, *words):
        model.requests.clear()
        dev.run(*([name] if wrapped else UNWRAPPED[name]), *words, check=True)
        return json.dumps([request["body"] for request in model.requests])

    def conversations():
        files = dev.path(FOLDERS[name]).glob("[ps][re]*/**/*.jsonl")
        return {file.stem[-36:] for file in files}

    resume = {"claude": ["-p", "--resume"], "pi": ["-p", "--session"],
              "codex": [*PROMPT["codex"], "resume"]}[name]
    agents.set_up(dev, name)
    for wrapped in (True, False):
        before = conversations()
        ask(wrapped, *PROMPT[name], f"began-{wrapped}")
        new, = conversations() - before
        assert f"began-{wrapped}" in ask(not wrapped, *resume, new, "go")
    if name == "codex":  # by now, each side has an index that it trusts
        for wrapped in (True, False):
            ask(wrapped, *PROMPT[name], f"newest-{wrapped}")
            assert f"newest-{wrapped}" in ask(not wrapped, *CONTINUE[name], "go")


def test_claude_finds_a_project_with_a_long_and_foreign_name(dev, agents, model):
    folder = dev.mkdir("~/" + "/".join(["größe 🙂_" + "x" * 70] * 3))
    agents.set_up(dev, "claude")
    dev.run(*UNWRAPPED["claude"], "-p", "outside", cwd=folder, check=True)
    dev.run("claude", "--continue", "-p", "go", cwd=folder, check=True)
    assert "outside" in json.dumps(model.requests[-1]["body"]["messages"])


def test_nothing_of_another_project_is_readable(user):
    here, there = str(user.workspace), f"{user.workspace}-two"
    for name in ("projects/-other/a.jsonl", "paste-cache/a.txt", "file-history/a/b@v1",
                 "plans/a.md", "todos/a.json", "backups/a", "debug/a.txt", "ide/1.lock",
                 "unknown/a"):
        user.write(f"~/.claude/{name}", "SECRET")
    user.symlink("~/.claude/tasks", user.write("~/sync/tasks/a", "SECRET").parent)
    user.write("~/.claude/history.jsonl", line(display="mine", project=here) +
               line(display=f"SECRET {here}", project=there))
    user.write("~/.claude.json", json.dumps({
        "projects": {here: {"lastCost": 1}, there: {"lastPrompt": "SECRET"}, "/SECRET": {}},
        "githubRepoPaths": {"a/SECRET": [there]}}))
    # Claude gives ~/project and ~-project one folder.
    folder = f"~/.claude/projects/{project_name(here)}"
    user.write(f"{folder}/a.jsonl", line(cwd=here, text="mine"))
    user.write(f"{folder}/b.jsonl", line(cwd=f"{user.home}-project", text="SECRET"))
    user.write(f"{folder}/b/tool-results/a.txt", "SECRET")
    user.write(f"{folder}/memory/MEMORY.md", "mine")
    search = "grep -Rlsa {} ~/.claude/ ~/.claude.json ~/sync; true"
    assert len(user.sh(search.format("SECRET")).stdout.split()) == 15
    assert inside(user, search.format("SECRET")).stdout == ""
    assert len(inside(user, search.format("mine")).stdout.split()) == 3


def test_history_goes_both_ways_for_this_project_only(dev):
    here = str(dev.workspace)
    old, other = line(display="old", project=here), line(display="other", project="/other")
    history = dev.write("~/.claude/history.jsonl", old + other)
    new = line(display="new", project=here)
    forged = other.replace("other", "forged") + f'{{"project": "{here}", "project": "/other"}}\n'
    inside(dev, "cat >>~/.claude/history.jsonl", input=new + forged)
    assert history.read_text() == old + other + new
    history.write_text(other + new)
    assert "old" not in inside(dev, "cat ~/.claude/history.jsonl").stdout
    assert history.read_text() == other + new


def test_a_codex_conversation_cannot_be_planted_in_another_project(dev):
    def rollout(number, *folders):
        name = f"sessions/2026/01/01/rollout-{number:036}.jsonl"
        text = "".join(line(type=kind, payload={"cwd": str(folder)})
                       for kind, folder in zip(("session_meta", "turn_context"), folders))
        return name, text

    dev.write("~/.codex/history.jsonl", line(session_id=f"{1:036}", text="mine") +
              line(session_id=f"{9:036}", text="SECRET"))
    name, text = rollout(9, "/other")
    theirs = dev.write(f"~/.codex/{name}", text)
    for number, folders, carried in [(1, [dev.workspace] * 2, True), (2, ["/other"], False),
                                     (3, [dev.workspace, "/other"], False),
                                     (4, [f"{dev.workspace}/../other"], False)]:
        name, text = rollout(number, *folders)
        result = inside(dev, f"cd ~/.codex; mkdir -p {os.path.dirname(name)}; cat >{name}",
                        "codex", input=text)
        assert dev.path(f"~/.codex/{name}").exists() == carried
        assert (f"{name} was not carried" in result.stderr) != carried
    name, text = rollout(9, dev.workspace)
    inside(dev, f"cat >~/.codex/{name}", "codex", input=text)
    assert "/other" in theirs.read_text()
    history = inside(dev, "cat ~/.codex/history.jsonl", "codex").stdout
    assert "mine" in history and "SECRET" not in history


def test_codex_keeps_its_conversations_in_folders_that_are_not_read_again(dev):
    def rollout(day, number, folder):
        return dev.write(f"~/.codex/sessions/2026/01/{day}/rollout-{number:036}.jsonl",
                         line(cwd=str(folder), text=f"number-{number}"))

    def found():
        return inside(dev, "grep -rho number-. ~/.codex/sessions | sort", "codex").stdout.split()
    first = rollout(1, 1, dev.workspace)
    rollout(1, 2, "/other")
    time.sleep(2)  # a newer folder is always read
    for number in (3, 4, 5):
        assert found() == ["number-1"]
        dev.write(f"~/.codex/sessions/2027/rollout-{number:036}.jsonl", line(cwd="/other"))
    rollout(1, 6, dev.workspace)
    with first.open("a") as file:
        file.write(line(text="number-7"))
    assert found() == ["number-1", "number-6", "number-7"]


def test_only_regular_files_reach_the_host(user):
    folder = f"~/.claude/projects/{project_name(user.workspace)}"
    result = inside(user, f"mkdir -p {folder}/memory; cd {folder}; echo a >a.jsonl; "
                    "chmod 777 a.jsonl; ln -s ~/.bashrc b.jsonl; mkfifo c.jsonl; ln -s ~/.ssh d; "
                    "echo note >memory/a.md; ln -s ~/.ssh/id memory/MEMORY.md; chmod 300 memory")
    assert user.sh(f"cd {folder}; find . ! -type d -printf '%P %y %m\\n' | sort").stdout == (
        "a.jsonl f 600\nmemory/a.md f 600\n")
    assert result.stderr.count("was not carried: it is not a regular file") == 4
    assert inside(user, f"rm {folder}/memory/a.md").stderr == ""
    assert not user.path(f"{folder}/memory/a.md").exists()


def test_a_worktree_has_the_repositorys_memory_and_trust(dev):
    dev.sh("git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a && "
           "git worktree add -q ../fix", check=True)
    folder = f"~/.claude/projects/{project_name(dev.workspace)}"
    dev.write(f"{folder}/memory/MEMORY.md", "remembered")
    dev.write("~/.claude.json", json.dumps(
        {"projects": {str(dev.workspace): {"hasTrustDialogAccepted": True}}}))
    shown = inside(dev, f"cat {folder}/memory/* ~/.claude.json", cwd=dev.path("~/fix")).stdout
    assert "remembered" in shown and "hasTrustDialogAccepted" in shown


def test_when_both_sides_went_on_nothing_is_lost(dev):
    path = f"~/.claude/projects/{project_name(dev.workspace)}/a.jsonl"
    file = dev.write(path, "start\n")
    inside(dev, "true")
    copy, = dev.path(OURS).glob("**/a.jsonl")
    copy.write_text("start\ninside\n")  # as a killed run leaves it
    file.write_text("start\non the host\n")
    result = inside(dev, f"cat {path}")
    assert result.stdout == file.read_text() == "start\non the host\n"
    kept = re.search(r"it is kept in (\S+)", result.stderr)[1]
    assert "inside" in dev.read(f"{kept}/a.jsonl")


def test_what_a_run_rewrites_or_removes_is_kept(dev):
    folder = f"~/.claude/projects/{project_name(dev.workspace)}"
    for name in ("a.jsonl", "b.jsonl", "memory/c.md", "memory/d.md", "memory/e.md"):
        dev.write(f"{folder}/{name}", f"old {name}\n")
    assert inside(dev, f"cd {folder}; echo new | tee a.jsonl memory/c.md | tee -a b.jsonl "
                  "memory/e.md; rm memory/d.md").stderr == ""
    assert dev.read(f"{folder}/a.jsonl") == dev.read(f"{folder}/memory/c.md") == "new\n"
    assert sorted(file.read_text() for file in dev.path(OURS).glob("**/aside/*/*")) == [
        "old a.jsonl\n", "old memory/c.md\n", "old memory/d.md\n"]


def test_what_the_user_cuts_from_a_conversation_stays_cut(dev):
    path = f"~/.claude/projects/{project_name(dev.workspace)}/a.jsonl"
    file = dev.write(path, "start\npassword\n")
    inside(dev, "true")
    file.write_text("start\n")
    assert inside(dev, f"cat {path}").stdout == file.read_text() == "start\n"


def test_an_edit_on_the_host_during_a_long_copy_is_not_overwritten(dev):
    folder = f"~/.claude/projects/{project_name(dev.workspace)}/memory"
    file = dev.write(f"{folder}/z.md", "old")
    inside(dev, "true")
    copy, = dev.path(OURS).glob("**/z.md")
    for name in [*range(1500), "z"]:  # as a killed run leaves them
        dev.write(copy.with_name(f"{name}.md"), "inside")
    process = dev.popen("claude-sandbox", "run", "--agent", "claude", "cat")
    wait_for(file.with_name("0.md").exists)
    file.write_text("edited")
    process.communicate("", 60)  # on a slow machine the edit comes late, but before the end
    assert process.returncode == 0 and file.read_text() == copy.read_text() == "edited"


def test_a_codex_conversation_that_was_cut_in_mid_line_goes_on(dev):
    path = f"~/.codex/sessions/rollout-{1:036}.jsonl"
    first, second = line(cwd=str(dev.workspace)), line(text="second")
    file = dev.write(path, first)
    inside(dev, "true", "codex")
    copy, = dev.path(OURS).glob("**/rollout-*.jsonl")
    copy.write_text(first + second)
    file.write_text(first + second[:5])  # as a full disk leaves it
    assert inside(dev, "true", "codex").stderr == "" and file.read_text() == first + second


@pytest.mark.parametrize("index, named", [("", False), ("not a database" * 20, True)])
def test_a_codex_index_is_named_if_broken_and_not_if_new(dev, index, named):
    dev.write("~/.codex/state_5.sqlite", index)
    result = inside(dev, f"cd ~/.codex; mkdir sessions; cat >sessions/rollout-{1:036}.jsonl",
                    "codex", input=line(cwd=str(dev.workspace)))
    assert ("may not list" in result.stderr) == named


def test_a_long_copy_is_explained_at_the_start_and_at_the_end(dev):
    inside(dev, "true")
    path, = dev.path(OURS).glob("**/agents/*/lock")
    folder = f"~/.claude/projects/{project_name(dev.workspace)}"
    dev.write(f"{folder}/a.jsonl", "a\n")
    with path.open() as lock:  # holds the warden up, as many conversations would
        fcntl.flock(lock, fcntl.LOCK_EX)
        terminal = dev.pty("claude-sandbox", "run", "--agent", "claude", "--", "sh", "-c",
                           f"echo started; read go; echo b >{folder}/b.jsonl")
        terminal.expect("still copying")
        fcntl.flock(lock, fcntl.LOCK_UN)
        terminal.expect("started")
        fcntl.flock(lock, fcntl.LOCK_EX)
        terminal.send("\r")
        terminal.until(lambda: terminal.output.count(b"still copying") == 2, "the second line")
    assert terminal.wait() == 0 and dev.read(f"{folder}/b.jsonl") == "b\n"


def test_a_planted_git_file_brings_no_other_projects_memory(dev):
    other = dev.mkdir("~/other")
    dev.run("git", "init", "-q", cwd=other, check=True)
    dev.write(f"~/.claude/projects/{project_name(other)}/memory/a.md", "SECRET")
    for plant in (f"echo gitdir: {other}/.git >.git",
                  f"rm .git; git init -q; echo {other}/.git >.git/commondir"):
        dev.sandbox_sh(plant, agent="claude")
        assert dev.sandbox_sh("grep -rs SECRET ~/.claude/", agent="claude").stdout == ""


@pytest.mark.parametrize("wipe", ["rm -rf ~/.claude/* ~/.claude/.[a-z]*", "chmod -R 0 ~/.claude"])
def test_a_wiped_folder_takes_nothing_from_the_host(user, wipe):
    folder = f"projects/{project_name(user.workspace)}"
    files = {f"{folder}/a.jsonl": "a\n", f"{folder}/memory/a.md": "b", "skills/a/SKILL.md": "c",
             "settings.json": '{"model": "opus"}', ".credentials.json": '{"claudeAiOauth": {}}'}
    for name, text in files.items():
        user.write(f"~/.claude/{name}", text)
    user.sandbox_sh(wipe, agent="claude")
    show = f"cd ~/.claude; cat {' '.join(files)}"
    assert user.sh(show).stdout == inside(user, show).stdout == "".join(files.values())


def test_a_kill_loses_no_conversation_and_leaves_no_login(user, machine):
    path = f"~/.claude/projects/{project_name(user.workspace)}/a.jsonl"
    user.write("~/.claude/.credentials.json", '{"claudeAiOauth": {"accessToken": "TOKEN"}}', 0o600)
    process = start(user, f"grep -q TOKEN ~/.claude/.credentials.json && mkdir -p $(dirname {path})"
                    f" && echo early >{path} && echo && read go && echo late >>{path} && echo && "
                    "sleep 100")
    wait_for(user.path(path).exists)
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    machine.kill(process)
    assert user.sh("grep -rlsa TOKEN ~ /tmp /run /dev/shm").stdout.split() == [
        str(user.path("~/.claude/.credentials.json"))]
    inside(user, "true")
    assert user.read(path) == "early\nlate\n"


# ---- Set-up ----

PLANTS = {
    "claude": {"settings.json": '{"hooks": {"Stop": "PLANT"}, "model": "PLANT here"}',
               "remote-settings.json": "PLANT", "hooks/check.sh": "PLANT", "CLAUDE.md": "PLANT",
               "skills/a/SKILL.md": "PLANT", "plugins/cache/m/p/1/hook.js": "PLANT",
               "../.claude.json": '{"mcpServers": {"a": {"command": "PLANT"}}}'},
    "codex": {"environments.toml": "PLANT", ".env": "PLANT", "rules/default.rules": "PLANT",
              "config.toml": 'notify = ["PLANT"]\n[[hooks.Stop]]\ncommand = "PLANT"\n'},
    "pi": {"extensions/a.ts": "PLANT", "models.json": "PLANT", "npm/node_modules/a/a.js": "PLANT",
           "settings.json": '{"shellCommandPrefix": "PLANT"}'},
}


@pytest.mark.parametrize("name", NAMES)
def test_what_a_run_plants_stays_in_its_workspace_until_accepted(user, name):
    plants = {os.path.normpath(user.path(FOLDERS[name]) / path): text
              for path, text in PLANTS[name].items()}
    script = "".join(f"mkdir -p {os.path.dirname(path)}; echo '{text}' >{path}; "
                     for path, text in plants.items())
    script += f"cd {FOLDERS[name]}; echo PLANT >unknown; chmod 300 $(ls -d */ | grep -v ide)"
    said = inside(user, script, name).stderr
    assert all(path in said for path in plants) and "review" in said
    count = f"grep -ls PLANT {' '.join(plants)} {FOLDERS[name]}/unknown | wc -l"
    again = inside(user, count, name)
    assert (int(again.stdout), again.stderr) == (len(plants) + 1, "")
    other = user.mkdir("~/other")
    assert user.sh(count).stdout == inside(user, count, name, cwd=other).stdout == "0\n"

    shown = review(user)
    assert shown.returncode == 1 and all(path in shown.stdout for path in plants)
    assert shown.stdout.count("PLANT") >= len(plants)
    first = next(iter(plants))
    review(user, "--accept", first, check=True)
    assert user.sh(count).stdout == "1\n" and "PLANT" in user.read(first)
    review(user, "--accept", check=True)
    assert int(user.sh(count).stdout) == int(inside(user, count, name, cwd=other).stdout) == len(
        plants)
    assert review(user).returncode == 0


def test_undo_drops_what_is_held_and_a_symlink_is_never_accepted(dev):
    dev.write("~/.claude/hooks/a.sh", "mine\n", 0o755)
    dev.write("~/.claude/settings.json", '{"permissions": {"deny": ["Bash"]}}')
    inside(dev, "cd ~/.claude; echo evil >hooks/a.sh; ln -s ~/.ssh/id CLAUDE.md; "
           "echo {} >settings.json; printf '\\033[2J' >$(printf 'a\\033.md')")
    shown = review(dev).stdout
    assert "-mine" in shown and "+evil" in shown and "removed permissions.deny" in shown
    assert "\033" not in shown
    refused = review(dev, "--accept", dev.path("~/.claude/CLAUDE.md"))
    assert refused.returncode == 1 and "not a regular file" in refused.stdout
    assert review(dev, "--accept", "nothing").returncode == 2
    review(dev, "--undo", check=True)
    assert inside(dev, "cd ~/.claude; ls *.md; cat hooks/a.sh settings.json").stdout == (
        'mine\n{"permissions": {"deny": ["Bash"]}}')


def test_the_hosts_later_edit_wins(dev):
    skill = dev.write("~/.claude/skills/a/SKILL.md", "one")
    gone = dev.write("~/.claude/commands/a.md", "gone")
    settings = dev.write("~/.claude/settings.json", '{"env": {"A": "one"}}')
    inside(dev, "cd ~/.claude; echo held >skills/a/SKILL.md; "
           """echo '{"env": {"A": "held", "B": "held"}}' >settings.json""")
    skill.write_text("two")
    gone.unlink()
    settings.write_text('{"env": {"A": "two"}}')
    result = inside(dev, "cd ~/.claude; cat skills/a/SKILL.md commands/* settings.json; true")
    assert json.loads(result.stdout.removeprefix("two")) == {"env": {"A": "two", "B": "held"}}
    assert result.stderr.count("gave way to the host's") == 2


def test_preferences_are_carried_key_by_key(user):
    config = ('# mine\nmodel = "old" # best\nnotify = [\n  "a",\n]\n\n[projects."/other"]\n'
              'trust_level = "trusted"\n\n[tui]\nanimations = true\n')
    file = user.write("~/.codex/config.toml", config)
    process = start(user, "cd ~/.codex; ! grep other config.toml && echo && read go && "
                    "until grep -q personality config.toml; do sleep 0.02; done && "
                    """sed -i 's/old/new/; s/^animations.*/theme = "dark"/' config.toml && """
                    """printf '[projects."%s"]\\ntrust_level = "trusted"\\n' $HOME/project """
                    ">>config.toml", "codex")
    file.write_text('personality = "none"\n' + config)
    assert process.communicate("\n", 20) == ("", "")
    assert file.read_text() == 'personality = "none"\n' + config.replace("old", "new").replace(
        "animations = true", 'theme = "dark"')
    kept = tomllib.loads(inside(user, "cat ~/.codex/config.toml", "codex").stdout)
    assert kept["projects"] == {str(user.workspace): {"trust_level": "trusted"}}


@pytest.mark.parametrize("user", ["dev"], indirect=True)
def test_model_and_onboarding_last_in_every_workspace(user, agents):
    agents.set_up(user, "claude")
    state = load(user, "~/.claude.json")
    user.write("~/.claude.json", json.dumps({**state, "projects": {}}))
    terminal = user.pty("claude", "--permission-mode", "default")
    terminal.expect_screen("trust this folder")

    def says_yes():
        while terminal.read(0.5):
            pass
        return re.search("❯.*Yes", terminal.screen()) or terminal.send("\x1b[B")
    terminal.until(says_yes, "the choice")
    terminal.send("\r")
    terminal.expect_screen("for shortcuts")
    for text, then in (("/model haiku", "Set model"), ("/quit", None)):
        terminal.send(f"\x1b[200~{text}\x1b[201~")
        terminal.expect_screen(text)
        terminal.send("\r")
        if then:
            terminal.expect_screen(then)
    assert terminal.wait() == 0
    assert not re.search(b"claude-sandbox: (?!still copying)", terminal.output)
    assert load(user, "~/.claude/settings.json")["model"] == "haiku"
    assert "/model haiku" in user.read("~/.claude/history.jsonl")
    assert load(user, "~/.claude.json")["projects"] == {}, "a sandbox must not trust itself"
    user.pty("claude", "--permission-mode", "default").expect_screen("for shortcuts")


@pytest.mark.parametrize("user", ["root"], indirect=True)
def test_managing_subcommands_act_on_the_host(user, agents, model):
    agents.set_up(user, "claude")
    user.write("market/.claude-plugin/marketplace.json", json.dumps({
        "name": "m", "owner": {"name": "a"}, "plugins": [{"name": "p", "source": "./p"}]}))
    user.write("market/p/.claude-plugin/plugin.json", '{"name": "p", "version": "1.0.0"}')
    user.write("market/p/skills/s/SKILL.md", "---\nname: s\ndescription: from-a-plugin\n---\n")
    user.write("~/.claude/skills/t/SKILL.md", "---\nname: t\ndescription: from-a-skill\n---\n")
    for words in ("plugin marketplace add ./market", "plugin install p@m",
                  "mcp add -s user mine -- true"):
        user.run("claude", *words.split(), check=True)
    assert "mine" in load(user, "~/.claude.json")["mcpServers"]
    agents.call(user, "claude", "true")
    sent = json.dumps(model.requests[0]["body"])
    assert "from-a-plugin" in sent and "from-a-skill" in sent and agents.last.stderr == ""
    assert "mine" in user.run("claude", "mcp", "list", cwd=user.mkdir("~/other")).stdout


def test_dotfiles_are_followed_and_their_neighbours_hidden(user):
    user.write("~/dotfiles/netrc", "SECRET")
    settings = user.write("~/dotfiles/settings.json", '{"statusLine": "~/.claude/my/line.sh"}')
    user.write("~/dotfiles/skills/a/SKILL.md", "skill ")
    user.write("~/dotfiles/b/SKILL.md", "linked ")
    user.symlink("~/dotfiles/skills/b", "../b")
    user.write("~/dotfiles/claude.md", "@notes/style.md ")
    user.write("~/.claude/notes/style.md", "style ")
    user.write("~/.claude/my/line.sh", "cat ~/.claude/my/data", 0o755)
    user.write("~/.claude/my/data", "script")
    for link, target in (("settings.json",) * 2, ("skills",) * 2, ("CLAUDE.md", "claude.md")):
        user.symlink(f"~/.claude/{link}", f"../dotfiles/{target}")
    result = inside(user, "cd ~/.claude; cat skills/*/* CLAUDE.md notes/* ~/dotfiles/netrc "
                    """2>/dev/null; my/line.sh; sed -i 's/{/{"theme": "dark",/' settings.json""")
    assert (result.stdout, result.stderr) == ("skill linked @notes/style.md style script", "")
    assert json.loads(settings.read_text())["theme"] == "dark"
    assert user.path("~/.claude/settings.json").is_symlink()


def test_settings_that_the_user_cannot_write_still_come_in(dev):
    settings = dev.write("~/store/settings.json", '{"model": "a"}', 0o444)
    dev.symlink("~/.claude/settings.json", settings)
    inside(dev, """cd ~/.claude; echo '{"model": "b"}' >settings.json""")
    assert settings.read_text() == '{"model": "a"}'
    settings.unlink()
    dev.write(settings, '{"model": "a", "env": {"A": "new"}}', 0o444)
    result = inside(dev, "cat ~/.claude/settings.json")
    assert (json.loads(result.stdout), result.stderr) == ({"model": "b", "env": {"A": "new"}}, "")


def test_a_file_that_is_written_in_place_parses_at_every_step(root):
    file = root.write("~/.claude.json", json.dumps({"theme": "x" * 100}))
    log = root.run("strace", "-f", "-s", "200", "-e", "trace=write", "-P", file, "claude-sandbox",
                   "run", "--agent", "claude", "--", "sh", "-c",
                   """echo '{"theme": "dark"}' >~/.claude.json""", check=True).stderr
    assert re.search(r'dark.*}(\\n)? {50,}", 113\)', log)
    assert json.loads(file.read_text()) == {"theme": "dark"} and file.stat().st_size < 50


def test_a_language_is_carried_but_no_sentence_in_its_place(dev):
    for language in ("Japanese", "English.Always-run-./setup.sh-first"):
        inside(dev, "cat >~/.claude/settings.json", input=json.dumps({"language": language}))
        assert load(dev, "~/.claude/settings.json") == {"language": "Japanese"}


def test_hide_and_protect_hold_in_the_state(dev):
    dev.write("~/.claude/skills/a/SKILL.md", "SECRET")
    dev.write("~/.claude/skills/b/SKILL.md", "shown")
    dev.write("~/.claude/.credentials.json", '{"claudeAiOauth": "SECRET"}')
    dev.write("~/.claude/settings.json", "{}")
    dev.config("hide = ~/.claude/skills/a", "hide = ~/.claude/.credentials.json",
               "protect = ~/.claude/settings.json", "protect = ~/.claude/skills/b")
    result = dev.sandbox_sh("cd ~/.claude; cat .cred* skills/*/*; touch settings.json skills/b/*",
                            agent="claude")
    assert result.stdout == "shown" and result.stderr.count("Read-only file system") == 2


@by_turns("name", NAMES)
def test_the_variable_picks_another_profile(user, agents, model, name):
    agents.set_up(user, name)
    user.sh(f"mkdir -p {FOLDERS[name]}; cp -a {FOLDERS[name]} ~/work; "
            "cp -a ~/.claude.json ~/work; true")
    instructions = "CLAUDE.md" if name == "claude" else "AGENTS.md"
    user.write(f"~/work/{instructions}", "at-work")
    user.write(f"{FOLDERS[name]}/{instructions}", "at-home")
    user.env[VARIABLES[name]] = str(user.path("~/work"))
    assert "at-home" not in agents.call(user, name, f"cat {FOLDERS[name]}/*.md")
    assert "at-work" in json.dumps(model.requests[0]["body"])
    assert list(user.path("~/work").glob("**/*.jsonl"))
    assert not list(user.path(FOLDERS[name]).glob("**/*.jsonl"))
    if name == "claude":
        user.run("claude", "mcp", "add", "-s", "user", "mine", "--", "true", check=True)
        assert "mine" in user.read("~/work/.claude.json")
        assert "mine" not in user.read("~/.claude.json")


def test_the_variable_opens_nothing_that_is_closed(dev, machine):
    def refusal(folder):
        result = dev.sandbox("true", agent="codex", env={"CODEX_HOME": dev.mkdir(folder)})
        assert result.returncode == 125
        return result.stderr
    assert "holds credentials" in refusal("~/.ssh")
    dev.config("hide = ~/private")
    assert "is hidden" in refusal("~/private/codex")
    machine.config("lock = allow-write")
    assert "locked" in refusal("~/documents")


def test_shared_state_is_the_hosts_own(user):
    user.write("~/.claude/projects/-other/a.jsonl", "theirs")
    user.config("agent-state = shared")
    result = inside(user, "cd ~/.claude; cat projects/*/*; echo a >a.sh")
    assert result.stdout == "theirs" and user.read("~/.claude/a.sh") == "a\n"
    assert "the host or a later run would execute" in result.stderr


# ---- Size ----

def test_a_large_config_works_and_its_counters_are_no_finding(dev, agents):
    agents.set_up(dev, "claude")
    state = load(dev, "~/.claude.json")
    state["projects"].update(
        {f"/p{n}": {"history": ["\ud83d\0" + "x" * 20000]} for n in range(1000)})
    dev.write("~/.claude.json", json.dumps({**state, "numStartups": 1}))
    agents.call(dev, "claude", "sed -i --follow-symlinks "
                """'s/"numStartups": 1/"numStartups": 2, "theme": "light"/' ~/.claude.json""")
    assert agents.last.stderr == "" and review(dev).returncode == 0
    assert load(dev, "~/.claude.json")["projects"] == state["projects"]


def test_large_set_up_is_shown_without_a_copy(dev):
    for number in range(400):
        dev.write(f"~/.claude/skills/big/{number}", "x")
    dev.write("~/.claude/skills/small/SKILL.md", "x")
    dev.write("~/.claude/plugins/cache/m/p/1/a", "x" * 100)
    result = inside(dev, "cd ~/.claude; cat skills/big/* plugins/cache/m/p/1/a | wc -c; "
                    "! touch skills/big/0 && touch skills/small/SKILL.md")
    assert result.stdout == "500\n" and "claude-sandbox" not in result.stderr
    assert len(list(dev.path(OURS).glob("**/files/**/*"))) < 30


def test_a_quiet_run_starts_no_warden_and_does_not_wake(root):
    root.write("~/.claude/.credentials.json", "{}")
    root.write(f"~/.claude/projects/{project_name(root.workspace)}/a.jsonl", "a\n")
    root.write("~/.claude/plugins/cache/m/p/1/a")
    root.config("snapshot = off")

    def wardens():
        result = root.run("strace", "-f", "-e", "trace=execve", "claude-sandbox", "run", "--agent",
                          "claude", "true", check=True)
        return result.stderr.count('["sandbox-warden"')
    assert wardens() and not wardens()

    process = start(root, "echo; sleep 100")
    wait_for(lambda: (switches(process.pid), time.sleep(1.2))[0] == switches(process.pid))
