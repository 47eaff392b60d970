"""An account in the world, and the ways to run commands as it."""
import functools
import os
import pwd
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from .terminal import SLOWNESS, Terminal, poll_pause

T = TypeVar("T")
Word = str | Path | int
USERS_GROUP = 100
CLOCK_REALTIME_COARSE = 5


def wait_for(condition: Callable[[], T], timeout: float = 60) -> T:
    """Polls until the condition gives something true, and returns that."""
    start = time.monotonic()
    while not (result := condition()):
        assert time.monotonic() - start < timeout * SLOWNESS, f"still false after {timeout} s"
        time.sleep(poll_pause(start))
    return result


def next_tick() -> None:
    """Waits until the clock that stamps files has passed the present moment."""
    now = time.time_ns()
    wait_for(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > now)


class User:
    """Commands start in `workspace` with just `env`; a test may change both."""

    def __init__(self, name: str) -> None:
        account = pwd.getpwnam(name)
        self.name, self.uid, self.gid = name, account.pw_uid, account.pw_gid
        self.is_root = self.uid == 0
        self.home = Path(account.pw_dir)
        self.workspace = self.mkdir(self.home / "project")
        self.env = {"HOME": str(self.home), "USER": name, "LOGNAME": name, "SHELL": "/bin/bash",
                    "LANG": "C.UTF-8",
                    "PATH": "/usr/local/bin:/usr/bin:/bin" + ":/usr/sbin:/sbin" * self.is_root}
        self._terminals: list[Terminal] = []

    def close(self) -> None:
        for terminal in self._terminals:
            terminal.close()

    def path(self, name: str | Path) -> Path:
        """`~/x` is in the home, a relative name in the workspace."""
        if str(name).startswith("~/"):
            return self.home / str(name)[2:]
        return Path(name) if Path(name).is_absolute() else self.workspace / name

    def mkdir(self, name: str | Path) -> Path:
        folder = self.path(name)
        if not folder.is_dir():
            self.mkdir(folder.parent)
            folder.mkdir()
            os.chown(folder, self.uid, self.gid)
        return folder

    def write(self, name: str | Path, content: str | bytes = "", mode: int = 0o644) -> Path:
        file = self.path(name)
        self.mkdir(file.parent)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        os.chown(file, self.uid, self.gid)
        file.chmod(mode)
        return file

    def read(self, name: str | Path) -> str:
        return self.path(name).read_text()

    def symlink(self, name: str | Path, target: str | Path) -> Path:
        link = self.path(name)
        self.mkdir(link.parent)
        link.symlink_to(target)
        os.lchown(link, self.uid, self.gid)
        return link

    def config(self, *lines: str) -> Path:
        """Replaces the user's claude-sandbox configuration."""
        return self.write("~/.config/claude-sandbox/config", "\n".join(lines) + "\n")

    def variables(self, changes: dict[str, Word | None] | None, cwd: str | Path) -> dict[str, str]:
        merged = {**self.env, "PWD": self.path(cwd), **(changes or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def popen(self, *command: Word, env: dict[str, Word | None] | None = None,
              cwd: str | Path = ".", **options: Any) -> subprocess.Popen:
        """Starts a command in a session of its own, on text pipes. None in `env` unsets a name."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            list(map(str, command)), cwd=self.path(cwd), user=self.uid, group=self.gid,
            extra_groups=[] if self.is_root else [USERS_GROUP], env=self.variables(env, cwd),
            **{"text": True, "start_new_session": True, **pipes, **options})
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            os.fchown(pipe.fileno(), self.uid, self.gid)  # or /dev/stdout cannot be opened
        return process

    def run(self, *command: Word, input: str | bytes | None = None, timeout: float = 60,
            check: bool = False, **options: Any) -> subprocess.CompletedProcess:
        """Runs a command to its end. The output is text unless `input` is bytes or text=False."""
        options.setdefault("text", not isinstance(input, bytes))
        process = self.popen(*command, errors="replace" if options["text"] else None, **options)
        try:
            output = process.communicate(input, timeout * SLOWNESS)
        except subprocess.TimeoutExpired as late:
            process.kill()
            raise AssertionError(f"{command} hung: {late.stdout!r} {late.stderr!r}") from None
        result = subprocess.CompletedProcess(process.args, process.returncode, *output)
        print(f"{self.name}$", str(result)[:4000])  # pytest shows it when the test fails
        assert not check or result.returncode == 0, result.stderr
        return result

    def sh(self, script: str, **options: Any) -> subprocess.CompletedProcess:
        return self.run("sh", "-c", script, **options)

    def sandbox(self, *command: Word, agent: str | None = None,
                **options: Any) -> subprocess.CompletedProcess:
        flags = ["--agent", agent] if agent else []
        return self.run("claude-sandbox", "run", *flags, "--", *command, **options)

    def sandbox_sh(self, script: str, **options: Any) -> subprocess.CompletedProcess:
        return self.sandbox("sh", "-c", script, **options)

    def pty(self, *command: Word, env: dict[str, Word | None] | None = None,
            **options: Any) -> Terminal:
        env = {"TERM": "xterm-256color", **(env or {})}
        start = functools.partial(self.popen, *command, env=env, **options)
        self._terminals.append(Terminal(start, self.uid))
        return self._terminals[-1]
