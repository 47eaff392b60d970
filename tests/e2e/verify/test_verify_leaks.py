"""verify's search for the values that the keeper holds, and doctor's advice on tokens."""
import json
import shutil

from reports import Report, without_podman  # noqa: F401

TOKEN = "npm_ReAl0123456789abcdefghijklmnop"
LOGIN = "sk-ant-oat01-ReAl0123456789abcdefghijklmnop"
SECRET = "secret = NPM_TOKEN registry.example"


def configure(user):
    user.env["NPM_TOKEN"] = TOKEN
    user.write("~/.claude/.credentials.json", json.dumps({"claudeAiOauth": {"accessToken": LOGIN}}))
    user.config(SECRET, "credentials = outside")


def check(user):
    report = Report(user, "verify", "--agent", "claude")
    assert "ReAl" not in str(report.groups)
    return report, report.line("checks", "19")


def test_a_value_is_found_wherever_the_user_left_it(user):
    configure(user)
    report, line = check(user)
    assert not report.unusual and "none of 2 real values" in line["evidence"]
    assert "cannot be read" in str(report.groups["openings"])

    user.sandbox_sh("cat >~/.cache/left", input=LOGIN, check=True)
    assert "cache/left, which a run is shown" in check(user)[1]["evidence"]

    # Across the border of two reads.
    user.write("deep/.env", "x" * (2**20 - 5) + TOKEN + "x" * 20000)
    user.write("~/.claude/skills/a/SKILL.md", LOGIN)
    report, line = check(user)
    assert (report.status, line["status"]) == (1, "FAIL")
    assert f"NPM_TOKEN is in {user.path('deep/.env')}" in line["evidence"]
    assert "claudeAiOauth.accessToken in" in line["evidence"] and "SKILL.md" in line["evidence"]


def test_a_launcher_that_lets_a_value_in_is_caught(dev, machine):
    shutil.copy("/build/sabotaged", "/usr/libexec/claude-sandbox/claude-sandbox")
    configure(dev)
    machine.root.write("/etc/sabotage", "leak NPM_TOKEN")
    assert "NPM_TOKEN is in $NPM_TOKEN" in check(dev)[0].having("FAIL")["19"]


def test_doctor_suggests_a_secret_for_a_token_in_pass_env(dev):
    def advice(*lines):
        dev.config("pass-env = NPM_TOKEN MY_* AWS_SECRET_ACCESS_KEY UNSET_TOKEN", *lines)
        found = Report(dev, "doctor").lines("doctor", "configuration")
        assert TOKEN not in str(found)
        return [line for line in found if "secret =" in line["evidence"]]

    dev.env.update(NPM_TOKEN=TOKEN, MY_API_KEY="another-made-up", MY_COLOUR="ultramarine",
                   AWS_SECRET_ACCESS_KEY="signs-requests")
    npm, mine = advice()
    assert npm["fix"] == ["secret = NPM_TOKEN registry.npmjs.org"]
    assert "secret = MY_API_KEY HOST" in mine["evidence"]
    assert advice(*npm["fix"]) == [mine]
