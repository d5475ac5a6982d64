"""Whether the watchdog really runs, and pausing it."""

import time
from pathlib import Path

from wtsafe.errors import UsageError
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.state import events
from wtsafe.text import count, parse_duration, span
from wtsafe.watchdog import notify, state

# Three ticks of a schedule.
_OVERDUE = 900
_LONGEST_PAUSE = 366 * 86400


class OpenIncident(Record, frozen=True):
    kind: str
    since: str
    message: str


class WatchdogStatus(Record, frozen=True):
    """Times are UTC, as in the log."""

    scheduler: str | None
    last_run: str | None  # the last pass that finished
    seconds_since_run: int | None
    paused_until: str | None
    notifiers: tuple[str, ...]
    incidents: tuple[OpenIncident, ...]  # as of that pass
    unsent: int
    problems: tuple[str, ...]  # with the watchdog itself


class Paused(Record, frozen=True):
    until: str | None  # None once the pause has been ended
    repositories: tuple[Path, ...]
    warnings: tuple[str, ...] = ()


@operation
def watchdog_status(*, repo: RepoPath = None) -> WatchdogStatus:
    """When the watchdog last finished a pass, whether it is still scheduled, and what it has found."""
    from wtsafe.watchdog import schedulers

    project = Project.open(repo, despite_config=True)
    name = state.read(project.state).scheduler
    scheduler = schedulers.SCHEDULERS.get(name)
    lost = scheduler is not None and not scheduler.active(schedulers.job_name(project.home))
    return health(project, schedule_lost=lost)


def health(project: Project, *, schedule_lost: bool = False) -> WatchdogStatus:
    """The watchdog's status from `watchdog.json` alone, with no child process."""
    memory = state.read(project.state)
    now = time.time()
    idle = now - max(memory.last_run, memory.scheduled_at)
    problems = []
    if schedule_lost:
        problems.append(
            f"{memory.scheduler} no longer runs it. Run `{project.command('watchdog', 'install')}`."
        )
    elif memory.scheduler and idle > _OVERDUE:
        problems.append(
            f"it is scheduled with {memory.scheduler}, but no pass has finished for {span(idle)}. "
            f"Try `{project.command('watchdog', 'run')}`, and see {output_file(project)}."
        )
    if memory.last_error:
        problems.append(f"the last pass failed: {memory.last_error}")
    if memory.unsent:
        problems.append(
            f"{count(len(memory.unsent), 'alert')} could not be sent. `{project.command('watchdog', 'run')}` says why."
        )
    return WatchdogStatus(
        scheduler=memory.scheduler or None,
        last_run=events.timestamp(memory.last_run) if memory.last_run else None,
        seconds_since_run=max(0, int(now - memory.last_run)) if memory.last_run else None,
        paused_until=events.timestamp(memory.paused_until) if memory.paused_until > now else None,
        notifiers=tuple(notify.notifiers(project.config.notify)),
        incidents=tuple(
            OpenIncident(incident.kind, events.timestamp(incident.since), incident.summary)
            for incident in memory.incidents.values()
        ),
        unsent=len(memory.unsent),
        problems=tuple(problems),
    )


@operation
def watchdog_pause(duration: str, *, repo: RepoPath = None, progress: Progress | None = None) -> Paused:
    """Leave the shared checkout, and the guarded ones inside it, alone for `duration`. "0s" ends a pause.

    The guard still refuses commits there.
    """
    from wtsafe.watchdog import repositories

    seconds = parse_duration(duration)
    if seconds > _LONGEST_PAUSE:
        raise UsageError(
            "bad_duration",
            f"{duration} is more than a year.",
            "To stop it for good, run `wtsafe watchdog uninstall`.",
        )
    report = Reporter(progress)
    projects = repositories.covered(Project.open(repo, despite_config=True), report)
    now = time.time()
    until = events.timestamp(now + seconds) if seconds else None
    for project in projects:
        with state.edit(project.state) as memory:
            # Prolonging or ending a pause keeps its start, and ending none changes nothing.
            if memory.paused_until > now:
                memory.paused_until = now + seconds
            elif seconds:
                memory.paused_at, memory.paused_until = now, now + seconds
        events.append(project.state, "watchdog_pause", until=until)
    return Paused(until, tuple(project.home for project in projects), tuple(report.warnings))


def output_file(project: Project) -> Path:
    """What the last scheduled pass printed."""
    return project.state.dir / "watchdog.out"
