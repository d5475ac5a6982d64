"""The one place that runs git.

GitPython only starts the commands: its object model fails on reftable, sha256 and index v4.
"""

import contextlib
import functools
import os
import random
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from wtsafe.errors import WtsafeError
from wtsafe.system import descendants, locks, process

MINIMUM = (2, 38)
# Put before a command whose writes the caller syncs later.
NO_SYNC = ("-c", "core.fsync=none")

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
# The shell keeps its stdin, a lock, until git ends. Git doesn't get it, or a server that a hook
# left running would hold the lock for ever.
_KEEP_LOCK = ("/bin/sh", "-c", '"$@" </dev/null; exit $?', "wtsafe")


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
        code, hint = "git_failed", "Fix that, then run the command again."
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
        own_process_group: bool = False,
    ) -> Result:
        """Run a git command that works on local files alone, and so has no deadline.

        `retry` waits for someone else's lock file to go; use it for commands that can be repeated.
        `own_process_group` is for updates of refs and config. It lets the command finish whatever happens
        to wtsafe, so that none of git's lock files are left behind.
        """
        if own_process_group:
            result = _retrying(lambda: self._to_its_end(args, input), after_contention=retry)
        else:
            result = _retrying(lambda: self._locally(args, input), after_contention=retry)
        if check and result.status:
            raise GitError(args, self.folder, result)
        return result

    def run_slow(
        self, *args: str, deadline: float | None, retry: bool = False, terminal: bool = False
    ) -> Result:
        """Run a git command that reaches a remote or runs the project's hooks. A failure is only a status.

        It gets at most `deadline` seconds; None is no limit. Only with `terminal` can it prompt a person.
        """

        def once() -> Result:
            with process.supervision(watch_caller=True) as supervisor:
                # A retry depends on git's messages, which LANGUAGE=C keeps in English.
                locale = ("LC_ALL",) if retry else ("LC_ALL", "LANGUAGE")
                child = self._start(
                    args, supervisor.env, subprocess.DEVNULL, new_session=not terminal, locale=locale
                )
                supervisor.child = child
                try:
                    return _result(child, *child.communicate(timeout=deadline))
                except subprocess.TimeoutExpired:
                    supervisor.end()
                    cause = f"no answer within {deadline:g} seconds"
                    return Result(process.TIMED_OUT, b"", cause)

        return _retrying(once, after_contention=retry)

    def _locally(self, args: tuple[str, ...], input: bytes | None) -> Result:
        with process.supervision(watch_caller=False) as supervisor:
            child = self._start(args, supervisor.env, _stdin_for(input), new_session=False)
            supervisor.child = child
            return _result(child, *child.communicate(input))

    def _to_its_end(self, args: tuple[str, ...], input: bytes | None) -> Result:
        spared = {descendants.VARIABLE: descendants.MUST_FINISH}
        child = self._start(args, spared, _stdin_for(input), new_session=True, locale=("LC_ALL",))
        try:
            return _result(child, *child.communicate(input))
        except BaseException:
            # Let the caller's clean-up see the outcome. If a hook holds it up, it goes on without us.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(descendants.GRACE_SECONDS)
            raise

    def _start(
        self,
        args: tuple[str, ...],
        extra_env: dict[str, str],
        stdin: int | BinaryIO,
        *,
        new_session: bool,
        locale: tuple[str, ...] = (),
    ) -> subprocess.Popen[bytes]:
        """GitPython sets LC_ALL and LANGUAGE to C. Those in `locale` stay the user's, for the project's hooks."""
        # -C, because GitPython quietly runs in our own folder when the one it was given is gone.
        # No optional locks, because a polling `git status` makes an agent's `git add` fail.
        command = ["git", "-C", str(self.folder), "--no-optional-locks", *self._syncing(), *args]
        # GitPython copies os.environ, and can't unset a variable.
        unset = [name for name in _UNSET if name in os.environ and name not in self.env]
        unset += [name for name in locale if name not in os.environ]
        extra_env = extra_env | {name: os.environ[name] for name in locale if name in os.environ}
        if unset:
            command = ["/usr/bin/env", *(f"-u{name}" for name in unset), *command]
        if not isinstance(stdin, int):
            command = [*_KEEP_LOCK, *command]
        env = {"GIT_TERMINAL_PROMPT": "0", **self.env, locks.HELD_VARIABLE: locks.held_paths(), **extra_env}
        handle = _runner().execute(
            command, istream=stdin, as_process=True, env=env, start_new_session=new_session
        )
        # Taken from GitPython's wrapper, which would end it as soon as the wrapper is collected.
        child: subprocess.Popen[bytes] = handle.proc
        handle.proc = None
        return child

    def _syncing(self) -> tuple[str, ...]:
        """Have git sync what it writes for us, whatever the user has set. Temporary files need none of it."""
        if "GIT_OBJECT_DIRECTORY" in self.env:
            return NO_SYNC
        what = "objects,reference" if "GIT_INDEX_FILE" in self.env else "all"
        # On macOS, git's usual method leaves the data in the drive's cache.
        return ("-c", f"core.fsync={what}", "-c", "core.fsyncMethod=fsync")


def _stdin_for(input: bytes | None) -> int | BinaryIO:
    """A pipe for the input; or else our lock, which a git that outlives us then holds until it ends."""
    if input is not None:
        return subprocess.PIPE
    return locks.for_child() or subprocess.DEVNULL


def _result(child: subprocess.Popen[bytes], out: bytes, err: bytes) -> Result:
    return Result(child.returncode, out, err.decode(errors="replace").strip())


def _retrying(attempt: Callable[[], Result], *, after_contention: bool) -> Result:
    result = attempt()
    # From the first failure, so that a slow command gets a second try too.
    give_up = time.monotonic() + _RETRY_SECONDS
    while result.status and time.monotonic() < give_up:
        contended = after_contention and _CONTENDED.search(result.err)
        if not (contended or _HALF_ADDED.search(result.err)):
            break
        time.sleep(random.uniform(0.01, 0.1))
        result = attempt()
    return result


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
