"""Running the check on the commit that would land."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from wtsafe.errors import WtsafeError
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import process
from wtsafe.trees.scratch import pristine_tree


def run_check(project: Project, branch: str, commit: str, options: LandOptions, report: Reporter) -> None:
    """Run the check on exactly `commit`, in a tree where nothing else has run."""
    report.step(f"making a fresh tree of {commit[:10]} for the check")
    with tree_for_check(project, branch, commit, options, report) as (path, env):
        report.step(f"checking {branch}: {options.check}")
        done = process.shell(
            options.check, cwd=path, deadline=options.timeout, env=env, on_line=report.output
        )
    if not done.status:
        return
    detail = f"the check `{options.check}` {done.ending}"
    if done.timed_out:
        detail += f" after {options.timeout:g} seconds. If it needs longer, raise --timeout or land.timeout"
    raise Stopped("check_failed", detail, output=done.output)


@contextlib.contextmanager
def tree_for_check(
    project: Project, branch: str, commit: str, options: LandOptions, report: Reporter
) -> Iterator[tuple[Path, dict[str, str]]]:
    """A pristine tree of `commit`, with its environment. One that can't be set up fails the check."""
    with contextlib.ExitStack() as stack:
        try:
            tree = stack.enter_context(
                pristine_tree(project, branch, commit, report, deadline=options.timeout)
            )
        except WtsafeError as error:
            raise Stopped("check_failed", "its tree could not be set up", output=error.message) from error
        yield tree
