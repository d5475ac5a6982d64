"""`stop`: end the processes at work in a tree."""

from pathlib import Path

from wtsafe.model import Entry, Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.runtime import processes
from wtsafe.runtime.processes import EndedProcess, SparedProcess
from wtsafe.state import events
from wtsafe.text import parse_duration
from wtsafe.trees import lookup, rename


class StoppedTree(Record, frozen=True):
    path: Path
    branch: str
    stopped: tuple[EndedProcess, ...]
    spared: tuple[SparedProcess, ...]  # they keep the tree busy


@operation
def stop(
    branch: str | None = None,
    *,
    repo: RepoPath = None,
    grace: str = processes.GRACE,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> StoppedTree:
    """End the processes at work in a tree: SIGTERM, then SIGKILL for those that outlast `grace`.

    Interactive shells, editors, terminals, and the caller with whatever started it, are spared.
    """
    seconds = parse_duration(grace, "--grace")
    project = Project.open(repo)
    name = lookup.branch_or_current(project, branch)
    # A tree that is not ready counts too: its set-up may be what hangs.
    entry = rename.find_by_any_name(project, name)
    if entry is None:
        raise lookup.no_tree(project, name)
    # As for `exec`, a caller with no name is the orchestrator.
    if caller := resolve_owner(owner):
        lookup.check_owner(entry, caller, takeover=takeover)
    return stop_tree(project, entry, caller, Reporter(progress), grace=seconds)


def stop_tree(
    project: Project,
    entry: Entry,
    caller: str,
    report: Reporter,
    *,
    grace: float = parse_duration(processes.GRACE),
) -> StoppedTree:
    worktree = project.worktree(entry)
    path = worktree.path if worktree else Path(entry.path)
    ended, spared = processes.stop(project, path, grace, report)
    if ended:
        names = [process.name for process in ended]
        events.append(project.state, "stop", branch=label(entry), owner=caller, processes=names)
    return StoppedTree(path, entry.branch, tuple(ended), tuple(spared))
