"""What carrying the tools' settings adds to a launch."""
import functools

from timing import OURS, as_user, medians, run_ms, table
from world.machine import fresh_machine
from world.user import User

URL = "https://me:password@mirror.example/"
SETTINGS = {
    ".npmrc": f"ignore-scripts=true\n@corp:registry={URL}\n//mirror.example/:_authToken=token\n",
    ".config/pip/pip.conf": f"[global]\nindex-url = {URL}\n",
    ".config/uv/uv.toml": f'exclude-newer = "7 days"\n[[index]]\nurl = "{URL}"\n',
    ".cargo/config.toml": f'[registries.corp]\nindex = "sparse+{URL}"\n',
    ".condarc": f"channels:\n  - {URL}\n",
    ".gitconfig": "[core]\nhooksPath = ~/.githooks\n",
    ".githooks/pre-commit": "#!/bin/sh\n",
}
VARIABLES = {"GOPRIVATE": "git.corp.example", "PIP_EXTRA_INDEX_URL": URL, "DO_NOT_TRACK": "1"}


def compare(user: User) -> None:
    for name, text in SETTINGS.items():
        user.write(f"~/full/{name}", text)
    homes = {"none": {"HOME": str(user.mkdir("~/bare"))},
             "five tools' files, three variables and a global hook":
             {"HOME": str(user.path("~/full")), **VARIABLES}}
    times = medians({name: functools.partial(run_ms, [*OURS, "true"], env)
                     for name, env in homes.items()}, 150, 0.03)
    table(["Launch and exit, with settings", "ms"], times.items())


def main() -> None:
    with fresh_machine() as machine:
        as_user(machine.dev, functools.partial(compare, machine.dev))


if __name__ == "__main__":
    main()
