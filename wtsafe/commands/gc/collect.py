"""One run of `gc`."""

from wtsafe.branches import remote
from wtsafe.commands.gc.branches import collect_branches
from wtsafe.commands.gc.decision import Decision
from wtsafe.commands.gc.storage import collect_caches, collect_leftovers, collect_rescues, collect_store
from wtsafe.commands.gc.trees import Patience, collect_tree
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation
from wtsafe.rescue import shared_checkout
from wtsafe.state import events
from wtsafe.text import parse_duration

_STORE_IDLE = 7 * 86400


class Collected(Record, frozen=True):
    dry_run: bool
    decisions: tuple[Decision, ...]
    freed: int  # bytes; in a dry run, an estimate
    warnings: tuple[str, ...]


@operation
def gc(
    *,
    repo: RepoPath = None,
    idle: str | None = None,
    landed: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Collected:
    """Reclaim landed trees that have been untouched for an hour, unused store entries and expired rescues.

    `idle` is a duration that replaces the hour, and also takes clean unlanded trees, keeping their branches.
    `landed` fetches first, and takes landed trees at once. A branch that was kept when its tree was removed
    goes once it has landed.
    """
    project, report = Project.open(repo), Reporter(progress)
    limit = None if idle is None else parse_duration(idle, "--idle")
    # What needs no writing comes first, since the disk may be full.
    decisions = [
        *collect_leftovers(project, dry_run=dry_run),
        *collect_rescues(project, report, dry_run=dry_run),
    ]
    if not dry_run and shared_checkout.unfinished_repair(project):
        shared_checkout.recover_interrupted_move(project, report)
        report.info("tidied up after an interrupted carry or repair in the shared checkout")

    if landed and (failure := remote.fetch(project, report)):
        report.warn(f"could not fetch {project.remote}, so what was merged there may be missed: {failure}")
    branches = list(collect_branches(project, report, dry_run=dry_run))
    patience = Patience(limit, landed_at_once=landed)
    trees = [collect_tree(project, entry, patience, report, dry_run=dry_run) for entry in project.entries()]
    going = {decision.name for decision in trees if decision.action == "would_remove"}
    staying = [entry for entry in project.entries() if label(entry) not in going]
    unused = _STORE_IDLE if limit is None else limit
    stored = list(collect_store(project, staying, unused, dry_run=dry_run))
    caches = list(collect_caches(project, staying, unused, dry_run=dry_run))
    decisions = [*trees, *branches, *stored, *caches, *decisions]

    freed = sum(decision.freed for decision in decisions)
    if removed := [decision.name for decision in decisions if decision.action == "removed"]:
        events.append(project.state, "gc", removed=removed[:100], freed=freed)
    return Collected(dry_run, tuple(decisions), freed, tuple(report.warnings))
