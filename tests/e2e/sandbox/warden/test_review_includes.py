"""The review reads the includes of an unguarded repository's config as git does."""
import pytest
from reviewing import git_runs_payload, host, inside, review

# Too deep for a launch to find and guard.
DEEP = "a/b/c/d"

# name: (the user's own set-up there, what the sandbox then does there)
TRAPS = {
    "beside a symlink": (
        "mkdir real; git config -f real/inc include.path more; ln -s real/inc inc", "arm more"),
    "included hooks path": (
        "git config -f inc core.hooksPath .hooks", "mkdir .hooks; payload .hooks/pre-commit"),
}


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_behind_the_users_own_include_is_disarmed(dev, name):
    set_up, plant = TRAPS[name]
    dev.config("snapshot = on")
    host(dev, f"new_repo {DEEP}; cd {DEEP}; git config include.path ../inc; {set_up}")
    assert "disarmed" in inside(dev, f"cd {DEEP}; {plant}")
    assert not git_runs_payload(dev, DEEP)
    review(dev, "--restore", check=True)
    assert git_runs_payload(dev, DEEP)  # the control
