"""The config's set-up and tear-down commands, for trees and scratch trees alike."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wtsafe.errors import WtsafeError
from wtsafe.model import Entry
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime.environment import tree_environment, tree_id
from wtsafe.system import process


class TeardownFailure(NamedTuple):
    problem: str
    excerpt: str
    log_line: str

    @property
    def warning(self) -> str:
        return f"{self.problem}. {self.log_line}".rstrip()


def pending_setup(project: Project, entry: Entry) -> dict[str, str]:
    """The set-up commands that have not yet succeeded in this tree, in order, by their marks in `setup_done`."""
    seen: Counter[str] = Counter()
    pending = {}
    for command in project.config.trees.setup:
        # A command that stands twice runs twice.
        repeat = f"\0{seen[command]}" if seen[command] else ""
        seen[command] += 1
        mark = digest(command + repeat, 12)
        if mark not in entry.setup_done:
            pending[mark] = command
    return pending


def run_setup(
    project: Project, entry: Entry, path: Path, command: str, report: Reporter, *, deadline: float | None
) -> None:
    report.step(f"set-up: {command}")
    env = tree_environment(project, entry, path)
    done = process.shell(command, cwd=path, deadline=deadline, env=env, on_line=report.output, log_as="setup")
    if not done.status:
        return
    message = f"the set-up command `{command}` {done.ending} in {path}.\n{done.excerpt()}".rstrip()
    raise WtsafeError(
        "setup_failed",
        message,
        "Fix it and run the same command again, which goes on from here.",
    )


def tear_down(
    project: Project, entry: Entry, path: Path, report: Reporter, *, deadline: float | None
) -> Iterator[TeardownFailure]:
    """Run the tear-down commands, and yield each failure. The caller may stop at one, or go on."""
    for command in project.config.trees.teardown:
        if entry.scripts_off:
            # In the tree, even the protected branch's command runs the branch's files.
            report.warn(
                f"the tear-down command `{command}` was not run for {tree_id(entry)}, "
                "because its tree was never set up (--no-scripts)"
            )
            continue
        report.step(f"tearing down: {command}")
        env = tree_environment(project, entry, path)
        done = process.shell(
            command, cwd=path, deadline=deadline, env=env, on_line=report.output, log_as="teardown"
        )
        if done.status:
            yield TeardownFailure(
                f"the tear-down command `{command}` {done.ending}", done.excerpt(5), done.log_line
            )
