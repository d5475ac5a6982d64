"""`restore`: list the rescues, bring one back as a tree, or drop one."""

from pathlib import Path

from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.model import Deps, DepsMode, Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.rescue import records
from wtsafe.rescue.records import Rescue
from wtsafe.state import events
from wtsafe.system import busy
from wtsafe.trees import create, prepare
from wtsafe.trees.restore import bring_back, from_log, latest, matching, recover


class Rescues(Record, frozen=True):
    rescues: tuple[Rescue, ...]  # oldest first
    warnings: tuple[str, ...]


class Restored(Record, frozen=True):
    path: Path
    branch: str  # a new one, if the rescue's own had moved or was in use
    rescue: str | None  # its ID; None if the tree had needed no rescue
    owner: str | None
    deps: tuple[Deps, ...]
    warnings: tuple[str, ...]


class Dropped(Record, frozen=True):
    dropped: Rescue
    warnings: tuple[str, ...] = ()


@operation
def rescues(*, repo: RepoPath = None, progress: Progress | None = None) -> Rescues:
    """List the rescues."""
    report = Reporter(progress)
    return Rescues(tuple(records.every(Project.open_anyway(repo, report), report)), tuple(report.warnings))


@operation
def restore(
    name: str,
    *,
    repo: RepoPath = None,
    branch: str | None = None,
    deps: DepsMode | None = None,
    owner: str | None = None,
    scripts: bool = True,
    guard: bool = True,
    progress: Progress | None = None,
) -> Restored:
    """Bring a rescue back as a tree, as it was but with fresh dependencies, and discard the rescue.

    `name` is a rescue's ID, or a branch, which means its latest rescue. The tree gets the rescue's branch
    unless that has moved or is in use; then it gets a new one, as it does if you name a `branch`.
    """
    report = Reporter(progress)
    project = Project.open_anyway(repo, report)
    prepare.check_mode(deps)
    request = create.Request(
        branch=branch or "",
        owner=resolve_owner(owner),
        deps=deps,
        scripts=scripts,
        guard=guard,
        fetch=False,
        place=project.place,
    )
    recover(project, name, report)
    record = latest(project, name, report)
    made = None
    if record:
        made = bring_back(project, record.id, request, report)
    if made is None:
        made = from_log(project, record.id if record else name, request, report)
    # Last comes the copy that a finished carry left, which `latest` passes over.
    if made is None and (carried := matching(project, name, report)):
        record = carried[-1]
        made = bring_back(project, record.id, request, report)
    if made is None:
        raise _no_rescue(project, name)
    return Restored(
        made.path, made.branch, record.id if record else None, made.owner, made.deps, tuple(report.warnings)
    )


@operation
def drop_rescue(name: str, *, repo: RepoPath = None, progress: Progress | None = None) -> Dropped:
    """Discard a rescue for good. `name` is its ID, or a branch that has only one."""
    report = Reporter(progress)
    project = Project.open_anyway(repo, report)
    recover(project, name, report)
    matches = matching(project, name, report)
    if not matches:
        raise _no_rescue(project, name)
    # Checkpoints come and go unasked, so they don't make a branch's one other rescue ambiguous.
    matches = [record for record in matches if record.reason != "checkpoint"] or matches
    if len(matches) > 1:
        raise UsageError(
            "several_rescues",
            f"{name} has {len(matches)} rescues: {', '.join(record.id for record in matches)}.",
            "Name the one to drop by its ID.",
        )
    record = matches[0]
    with records.lock(project, record.id, report):
        if entry := next((entry for entry in project.entries() if entry.rescue == record.id), None):
            raise Refused(
                "rescue_in_use",
                f"the tree of {label(entry)} is still being filled from {record.id}.",
                f"Finish that:  {records.restore_command(project, record.id)}",
            )
        if users := records.users(project, record):
            report.warn(f"{busy.describe(users)} still works in the archive; what it writes there is lost")
        records.drop(project, record)
    events.append(project.state, "drop", id=record.id, branch=record.branch)
    return Dropped(record, tuple(report.warnings))


def _no_rescue(project: Project, name: str) -> WtsafeError:
    return WtsafeError(
        "no_rescue", f"there is no rescue of {name}.", f"List them:  {project.command('restore')}"
    )
