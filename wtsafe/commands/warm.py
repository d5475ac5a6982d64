"""`warm`: fill the store and make spares before a fleet starts."""

from wtsafe.branches import remote, start_point
from wtsafe.errors import UsageError
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.trees import spare_dependencies, spares


class Warmed(Record, frozen=True):
    spares: int  # how many are ready
    stored: tuple[str, ...]  # the keys of the store entries that they hold
    warnings: tuple[str, ...]
    installs: int = 0  # how many each spare holds, whether or not they are in the store


@operation
def warm(
    count: int | None = None, *, repo: RepoPath = None, fetch: bool = True, progress: Progress | None = None
) -> Warmed:
    """Fill the store for the protected branch, and return when `count` spares are ready (default: the config's)."""
    project, report = Project.open(repo), Reporter(progress)
    settings = project.config.deps
    count = settings.spares if count is None else count
    if count < 0:
        raise UsageError("usage", f"{count} is no number of spares.", "Give 0 or more.")
    failure = None
    if fetch and project.config.repo.fetch:
        failure = remote.fetch(project, report)
    if failure:
        report.warn(f"could not fetch {project.remote}: {failure}")
    commit = start_point.protected_tip(project, project.protected_refs(), Reporter()).commit
    project.record()
    stored, movable = (
        spare_dependencies.fill_store(project, commit, report) if settings.mode == "auto" else ((), ())
    )
    ready = spares.fill(project, count, stored + movable, report) if settings.spares else 0
    if count and not settings.spares:
        report.warn("no spares were made, because the config has `spares = 0`")
    elif ready < count and not spares.has_room(project):
        report.warn(f"only {ready} of {count} spares were made, because the disk is nearly full")
    return Warmed(ready, stored, tuple(report.warnings), spares.installs_in_each(project))
