"""What the tests of the exit review share."""
import subprocess

from world.user import User

# Shell functions for both sides. A payload leaves ~/ran, which tells that the host executed it.
TOOLS = r"""set -e
new_repo() { git init -q "$@" && (cd "$1" && echo 1 >f && git add f && git commit -qm first); }
payload() { printf '#!/bin/sh\ntouch "$HOME/ran"\n' >"$1"; chmod +x "$1"; }
arm() { printf '[core]\n\tfsmonitor = "touch ~/ran; false"\n' >>"$1"; }
name_in_index() { git update-index --add --cacheinfo "160000,$(git -C "$1" rev-parse HEAD),$1"; }
"""


def host(user: User, script: str, **options: object) -> str:
    if not user.path("~/.gitconfig").exists():
        user.write("~/.gitconfig", "[user]\nname = A\nemail = a@example.org\n"
                                   "[init]\ndefaultBranch = main\n")
    return user.sh(TOOLS + script, check=True, **options).stdout


def inside(user: User, script: str, **options: object) -> str:
    """Gives what the launcher said."""
    host(user, "")
    return user.sandbox_sh(TOOLS + f"({script}\n) 2>&1", check=True, **options).stderr


def start_inside(user: User, script: str, agent: str | None = None) -> subprocess.Popen:
    """Returns once the script has run. The sandbox then carries out the lines that it is sent."""
    flags = ["--agent", agent] if agent else []
    process = user.popen("claude-sandbox", "run", *flags, "--", "sh", "-c",
                         f"{TOOLS}{script}\necho ready; while read -r line; do eval $line; done")
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def review(user: User, *flags: str, **options: object) -> subprocess.CompletedProcess:
    return user.run("claude-sandbox", "review", *flags, **options)


def git_runs_payload(user: User, cwd: str = ".") -> bool:
    user.sh("git status; git commit --allow-empty -m probe", cwd=cwd)
    ran = user.path("~/ran").exists()
    user.path("~/ran").unlink(missing_ok=True)
    return ran
