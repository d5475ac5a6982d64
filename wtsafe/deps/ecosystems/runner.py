"""Running a project's manager."""

import contextlib
import random
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.cargo import Cargo
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import process

# These would aim an install, or a script that it runs, at the caller's environment and not the tree's.
_ELSEWHERE = (
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CONDA_DEFAULT_ENV",
    "PIP_TARGET",
    "PIP_PREFIX",
    "PIP_USER",
    "UV_PROJECT",
)
# Corepack would otherwise write the manager's version into package.json.
_READ_ONLY = {"COREPACK_ENABLE_AUTO_PIN": "0"}
_LOST_RACE = "could not lock config file"
_STALE_LOCKFILE = r"(?i)lock ?file|in sync"
_ATTEMPTS = 10
# By the monotonic clock. One time for all commands, so that a second way to install doesn't wait again.
_must_end_at: ContextVar[float | None] = ContextVar("must_end_at", default=None)


class InstallFailed(WtsafeError):
    unreachable = False  # the registry could not be reached


class PartlyInstalled(WtsafeError):
    """What release 0.1 installed is in place, and a later step failed. In create, that is only a warning."""


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """End the managers' commands that still run after this long. None is no limit."""
    before = _must_end_at.set(None if seconds is None else time.monotonic() + seconds)
    try:
        yield
    finally:
        _must_end_at.reset(before)


def locate(program: str, project: Subproject) -> Path:
    found = shutil.which(program)
    if not found:
        raise WtsafeError(
            "manager_missing",
            f"{program} is not on PATH, and the {project} needs it.",
            f"Install {program}.",
        )
    return Path(found).resolve()


def ask(command: Sequence[str], project: Subproject) -> process.Finished:
    """Put a quick question, such as for its version, to a program in the project's folder."""
    env = {**process.environment(), **_READ_ONLY}
    return process.run(command, cwd=project.path, deadline=process.QUESTION_SECONDS, env=env)


class Runner:
    """Runs the commands of a `Manager`. An ecosystem overrides the methods from `environment` on for its quirks."""

    def __init__(self, project: Subproject, report: Reporter) -> None:
        self.project = project
        self.manager = project.manager
        self.report = report

    def install(self, storage: Storage, *, scripts: bool) -> None:
        """The manager's own frozen install."""
        manager = self.manager
        locate(manager.program, self.project)
        command = manager.install if self.project.lockfile else manager.unlocked
        env: dict[str, str] = {}
        if not scripts:
            command += manager.no_scripts
            env.update(manager.env_no_scripts)
        if manager.cache_variable:
            env[manager.cache_variable] = str(storage.caches / manager.name)
        self.report.step(f"installing the {self.project}")
        if manager.before:
            self.run(manager.before)
        self.run(command, env, own_scripts=scripts)

    def run(
        self, command: Sequence[str], extra_env: Mapping[str, str] | None = None, *, own_scripts: bool = False
    ) -> None:
        """Raises InstallFailed. `own_scripts` says that the command runs the project's scripts.

        A script's `git config` fails beside another create's, and may exit 0 all the same. It runs again.
        """
        env = self.environment() | dict(extra_env or {})
        for attempt in range(1, _ATTEMPTS + 1):
            result, lost_race = self._run_once(command, env)
            scripts_ran = own_scripts and result.status == 0
            if not (lost_race or (scripts_ran and self.hooks_are_missing())):
                break
            if attempt == _ATTEMPTS:
                cause = "A script could not set up its git hooks. If no git command is running, delete config.lock."
                raise self._failure(command, result._replace(output=f"{result.output}\n{cause}"))
            self.report.step("a script lost a race for git's config; running it again")
            time.sleep(random.uniform(0, 0.1 * attempt))
            if scripts_ran:
                command = self.own_scripts_command() or command
        if self.has_failed(result):
            raise self._failure(command, result)

    def _run_once(self, command: Sequence[str], env: dict[str, str]) -> tuple[process.Finished, bool]:
        lost_race = False

        def watch(line: str) -> None:
            nonlocal lost_race
            if _LOST_RACE in line:
                lost_race = True
            if line.strip():
                self.report.output(line)

        command = self.full_command(command)
        end = _must_end_at.get()
        deadline = None if end is None else max(0.0, end - time.monotonic())
        result = process.run(
            command, cwd=self.project.path, deadline=deadline, env=env, on_line=watch, log_as="install"
        )
        if result.timed_out:
            message = f"`{shlex.join(command)}` {result.ending}.\n{result.excerpt()}"
            # No InstallFailed, after which another way would be tried.
            raise WtsafeError("install_failed", message.rstrip(), "If it needs longer, raise the limit.")
        return result, lost_race

    def _failure(self, command: Sequence[str], result: process.Finished) -> InstallFailed:
        hint = "Fix that, then run the command again."
        if self.manager.relock and re.search(_STALE_LOCKFILE, result.output):
            hint = f"If the lockfile is out of date, run `{shlex.join(self.manager.relock)}` there, and commit it."
        failure = InstallFailed(
            "install_failed",
            f"`{shlex.join(command)}` failed in {self.project.path}:\n{result.excerpt()}",
            hint,
        )
        failure.unreachable = self.is_unreachable(result)
        return failure

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in process.environment().items() if name not in _ELSEWHERE}
        # An install may compile the project's Rust extension.
        project = self.project
        folders = dict.fromkeys(
            [project.tree, project.path, *(project.path / name for name in project.members)]
        )
        own_builds = Cargo().isolate(project.tree, list(folders), inherited, for_check=False).variables
        changed = {**inherited, **own_builds, **_READ_ONLY, **self.manager.env}
        return {name: value for name, value in changed.items() if value is not None}

    def full_command(self, command: Sequence[str]) -> Sequence[str]:
        return command

    def has_failed(self, result: process.Finished) -> bool:
        return result.status != 0

    def is_unreachable(self, result: process.Finished) -> bool:
        """Whether a failure was for want of the registry."""
        return False

    def hooks_are_missing(self) -> bool:
        """Whether a script that should have made git hooks has silently made none."""
        return False

    def own_scripts_command(self) -> Sequence[str]:
        """A command that runs only the project's scripts; empty if there is none."""
        return ()
