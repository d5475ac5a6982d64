"""The one place that runs git.

GitPython only starts the commands: its object model fails on reftable, sha256 and index v4.
"""

import contextlib
import functools
import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wtsafe.errors import WtsafeError
from wtsafe.system import locks, process

MINIMUM = (2, 38)
TIMED_OUT = 124

_UNSET = (
    *process.GIT_LOCATORS,
    process.OVERRIDE_VARIABLE,
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
)
# For an instant, another process's `worktree add` breaks every command that lists worktrees.
_HALF_ADDED = re.compile(r"failed to read .*commondir")
_CONTENDED = re.compile(
    r"\.lock'?: File exists|could not lock|cannot lock references|unable to lock|data is locked"
    r"|could not create directory of|could not open '.*worktrees/.*' for writing"
    r"|bad object worktrees/.*/HEAD"  # a fetch, while an older git adds a worktree
)
_RETRY_SECONDS = 10


class Result(NamedTuple):
    status: int
    out: bytes
    err: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.out).removesuffix("\n")


class GitError(WtsafeError):
    """A git command failed."""

    def __init__(self, args: tuple[str, ...], folder: Path, result: Result) -> None:
        name = next((arg for arg in args if re.fullmatch(r"[a-z][a-z-]*", arg)), "")
        code, hint = "git_failed", "Mend that, then run the command again."
        if _is_full(folder, result.err):
            code, hint = (
                "disk_full",
                "The disk is full. Free some space (try `wtsafe gc`), then run the command again.",
            )
        elif _CONTENDED.search(result.err) and "File exists" in result.err:
            hint = "If no git command is running, delete that lock file, then run the command again."
        super().__init__(code, f"git {name} failed in {folder}: {result.err or result.text}", hint)
        self.result = result


class Git:
    """Runs git in one folder. `env` is added to every command, and may aim it (GIT_INDEX_FILE…)."""

    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.env = dict(env or {})

    def with_env(self, **env: str) -> "Git":
        return Git(self.folder, {**self.env, **env})

    def __call__(self, *args: str, input: bytes | None = None, retry: bool = False) -> str:
        """The command's output, less its last newline. Raises GitError."""
        return self.run(*args, input=input, retry=retry).text

    def maybe(self, *args: str) -> str | None:
        """The command's output, or None if it fails."""
        result = self.run(*args, check=False)
        return result.text if result.status == 0 else None

    def fields(self, *args: str, input: bytes | None = None) -> list[str]:
        """The NUL-separated output of a `-z` command."""
        return [os.fsdecode(field) for field in self.run(*args, input=input).out.split(b"\0")[:-1]]

    def run(
        self,
        *args: str,
        input: bytes | None = None,
        check: bool = True,
        retry: bool = False,
        timeout: float | None = None,
        own_process_group: bool = False,
    ) -> Result:
        """Run git.

        `retry` waits for someone else's lock file to go; use it for commands that can be repeated.
        `own_process_group` takes the command off the terminal, so that it can't prompt, and so that a kill aimed
        at our process group doesn't leave git's lock files behind. A `timeout` implies it.
        """
        deadline = 0.0
        while True:
            result = self._once(args, input, timeout, own_process_group or timeout is not None)
            # From the first failure, so that a slow command gets a second try too.
            deadline = deadline or time.monotonic() + _RETRY_SECONDS
            transient = _HALF_ADDED.search(result.err) or (retry and _CONTENDED.search(result.err))
            if result.status == 0 or not transient or time.monotonic() > deadline:
                break
            time.sleep(random.uniform(0.01, 0.1))
        if check and result.status:
            raise GitError(args, self.folder, result)
        return result

    def _once(
        self, args: tuple[str, ...], input: bytes | None, timeout: float | None, own_process_group: bool
    ) -> Result:
        # -C, because GitPython quietly runs in our own folder when the one it was given is gone.
        # No optional locks, because a polling `git status` makes an agent's `git add` fail.
        command = ["git", "-C", str(self.folder), "--no-optional-locks", *args]
        # GitPython copies os.environ, and can't unset a variable.
        if unset := [name for name in _UNSET if name in os.environ and name not in self.env]:
            command = ["/usr/bin/env", *(f"-u{name}" for name in unset), *command]
        stdin: Any = subprocess.PIPE
        if input is None and (stdin := locks.for_child()):
            command = [*process.KEEP_LOCK, *command]
        env = {"GIT_TERMINAL_PROMPT": "0", locks.HELD_VARIABLE: locks.held_paths(), **self.env}
        handle = _runner().execute(
            command, istream=stdin, as_process=True, env=env, start_new_session=own_process_group
        )
        # Taken from its wrapper, which would end a shielded command on Ctrl-C.
        child, handle.proc = handle.proc, None
        try:
            out, err = child.communicate(input, timeout)
        except BaseException as error:
            if timeout is not None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGTERM)
                child.wait()
            if isinstance(error, subprocess.TimeoutExpired):
                return Result(TIMED_OUT, b"", f"no answer within {timeout:g} seconds")
            raise
        return Result(child.returncode, out, err.decode(errors="replace").strip())


def _is_full(folder: Path, message: str) -> bool:
    # A checkout says only that it can't write.
    with contextlib.suppress(OSError):
        if "unable to write" in message and shutil.disk_usage(folder).free < 16 << 20:
            return True
    return "No space left" in message or "Out of diskspace" in message


def nul_separated(items: list[str]) -> bytes:
    """Input for a `-z --stdin` command."""
    return b"".join(os.fsencode(item) + b"\0" for item in items)


def version() -> tuple[int, int]:
    """The version of the git on PATH."""
    return _version_on(os.environ.get("PATH", ""))


def require_git() -> None:
    if (found := version()) < MINIMUM:
        raise WtsafeError(
            "git_too_old",
            f"git {found[0]}.{found[1]} is too old.",
            f"Install git {MINIMUM[0]}.{MINIMUM[1]} or newer.",
        )


@functools.cache
def _version_on(path: str) -> tuple[int, int]:
    if not shutil.which("git", path=path):
        raise WtsafeError("git_missing", "git is not on PATH.", "Install git, or add its folder to PATH.")
    numbers = re.search(r"(\d+)\.(\d+)", Git(Path("/"))("version"))
    return (int(numbers[1]), int(numbers[2])) if numbers else (0, 0)


@functools.cache
def _runner() -> Any:
    try:
        from git.cmd import Git as Runner
    except ImportError as error:  # GitPython looks for git as it loads
        cause = str(error).splitlines()[0]
        raise WtsafeError(
            "git_missing", f"git can't be run: {cause}", "Install git, or add it to PATH."
        ) from None
    return Runner("/")
