"""One pass of the watchdog."""

import contextlib
import time
from collections.abc import Iterator

from msgspec.structs import replace

from wtsafe.errors import UsageError, WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.system import locks
from wtsafe.text import parse_duration
from wtsafe.trees import after_crash, spares
from wtsafe.watchdog import alerts, repositories, state
from wtsafe.watchdog.incidents import Round, Watched, cause


class Pass(Record, frozen=True):
    ok: bool  # nothing needs a person, and no alert is stuck
    repositories: tuple[Watched, ...]
    warnings: tuple[str, ...] = ()


@operation
def watchdog_run(*, repo: RepoPath = None, progress: Progress | None = None) -> Pass:
    """Examine a repository and the guarded ones inside it, once.

    A shared checkout that has been off the protected branch for longer than `watchdog.grace` has its
    uncommitted work rescued, and is put back. Everything else that is wrong only raises an alert.
    """
    report = Reporter(progress)
    project = Project.open(repo, despite_config=True)
    state.read(project.state)  # a newer format is the caller's error, not one line of a report
    projects = repositories.covered(project, report)
    all_opened = not report.warnings
    watched = tuple(_watch(each, report) for each in projects)
    ok = all_opened and not any(_needs_person(each) for each in watched)
    return Pass(ok, watched, tuple(report.warnings))


def watchdog_every(
    interval: str, *, repo: RepoPath = None, progress: Progress | None = None
) -> Iterator[Pass]:
    """A pass now, and then one every `interval`, for ever. Only the first pass's failure is raised."""
    seconds = parse_duration(interval, "--every")
    if not 1 <= seconds <= 86400:
        raise UsageError("bad_duration", f"--every is {interval}.", "Give between 1s and 1d, such as 5m.")
    began = time.monotonic()
    result = watchdog_run(repo=repo, progress=progress)
    home = result.repositories[0].repo
    while True:
        yield result
        time.sleep(max(0, began + seconds - time.monotonic()))
        began = time.monotonic()
        try:
            result = watchdog_run(repo=home, progress=progress)
        except WtsafeError as error:
            result = Pass(ok=False, repositories=(Watched(repo=home, outcome="failed", error=error.message),))


def _needs_person(watched: Watched) -> bool:
    if watched.error or watched.unsent:
        return True
    return any(finding.action in ("alerted", "known") for finding in watched.findings)


def _watch(project: Project, report: Reporter) -> Watched:
    try:
        with locks.try_lock(project.state.lock("watchdog")) as ours:
            if not ours:
                return Watched(repo=project.home, outcome="skipped")
            after_crash.recover(project, report)
            project.record()
            with contextlib.suppress(OSError):
                spares.expire(project)
            with state.edit(project.state) as memory:
                watched = Round(project, memory, report).run()
            return replace(watched, unsent=alerts.deliver(project, report))
    except (WtsafeError, OSError) as error:
        return Watched(repo=project.home, outcome="failed", error=cause(error))
