"""The config's set-up and tear-down commands."""

from pathlib import Path

from wtsafe.errors import WtsafeError
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime.environment import tree_environment
from wtsafe.system import process


def run_setup(project: Project, entry: Entry, path: Path, command: str, report: Reporter) -> None:

    report.step(f"set-up: {command}")
    done = process.shell(
        command, cwd=path, deadline=None, env=tree_environment(project, entry, path), on_line=report.output
    )
    if done.status:
        shown = "" if report.progress else f"\n{done.tail()}".rstrip()
        raise WtsafeError(
            "setup_failed",
            f"the set-up command `{command}` exited {done.status} in {path}.{shown}",
            "Mend it and run the same command again, which goes on from here. --no-scripts skips set-up.",
        )


def tear_down(project: Project, path: Path, env: dict[str, str], report: Reporter) -> None:
    for command in project.config.trees.teardown:
        if status := process.shell(command, cwd=path, deadline=None, env=env, on_line=report.output).status:
            report.warn(f"the tear-down command `{command}` exited {status}")
