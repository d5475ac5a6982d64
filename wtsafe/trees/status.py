"""What each tree, and the shared checkout, is doing. Nothing here writes, or takes one of git's locks."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.branches import start_point
from wtsafe.git import status, worktrees
from wtsafe.git.gateway import GitError
from wtsafe.guard import install, scripts, wiring
from wtsafe.model import Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import events, registry, unsynced
from wtsafe.system import files
from wtsafe.text import count
from wtsafe.trees import lookup

_EDITS_DATED = 1000  # of one tree, to keep `list` quick

TreeState = Literal["ready", "incomplete", "removing", "moved", "missing", "unmanaged"]
NoDeps = Literal["skipped", "unsupported", "none_found"]


class Tree(Record, frozen=True, kw_only=True):
    path: Path
    branch: str | None  # None on a detached HEAD
    owner: str | None = None
    state: TreeState
    created_at: str | None = None
    age_seconds: int | None = None
    head: str | None = None
    operation: str | None = None  # a rebase, merge or the like in progress
    changes: int | None = None  # uncommitted paths
    ahead: int | None = None
    behind: int | None = None
    landed: bool = False
    busy: bool = False
    idle: bool = False
    deps: Literal["ok", "outdated", "none"] | None = None
    # Why `deps` is `none`: `--deps none`, a manager that wtsafe doesn't run, or nothing to install
    no_deps: NoDeps | None = None
    parent: str | None = None  # the unlanded branch that it is stacked on, else the protected branch
    port: int | None = None  # its WTSAFE_PORT
    pushed: bool = False  # its branch on a remote has its head, as of the last fetch or push
    last_activity: str | None = None  # its latest edit, git command that changed it, create or exec
    conflicts: tuple[str, ...] = ()  # the files that conflict with the parent, uncommitted edits included


class Shared(Record, frozen=True):
    path: Path
    branch: str | None
    changes: int | None
    drifted: bool
    guarded: bool
    problems: tuple[str, ...]  # none when it is healthy


class Pair(NamedTuple):
    """What the registry and git each know of one tree. At least one of them knows it."""

    entry: Entry | None
    worktree: Worktree | None


def pair(project: Project) -> list[Pair]:
    """The registry's entries with git's worktrees, then the worktrees that have no entry."""
    unpaired = {worktree.git_dir: worktree for worktree in worktrees.linked(project.repo.common_dir)}
    if project.shared:
        unpaired.pop(project.shared.git_dir, None)
    rows = []
    in_doubt = unsynced.in_doubt(project.state)
    for entry in project.entries():
        if entry.token in in_doubt and entry.phase != "removing":
            # Until it is mended, git's side of it can't be trusted either.
            entry = replace(entry, phase="adding")
        if entry.phase == "adding":
            # Its worktree is half made, and must not be listed as someone else's.
            unpaired = {key: other for key, other in unpaired.items() if str(other.path) != entry.path}
        git_dir = registry.git_dir_of(project.state, entry)
        worktree = None
        if entry.admin and registry.owns(entry, git_dir):
            worktree = unpaired.pop(git_dir, None)
        rows.append(Pair(entry, worktree))
    for worktree in unpaired.values():
        from wtsafe.trees import scratch  # slow to load, and seldom needed

        if not scratch.is_scratch(worktree):
            rows.append(Pair(None, worktree))
    return rows


def describe(entry: Entry | None, worktree: Worktree | None, *, in_use: bool) -> Tree:
    """A tree's status, without its changes, dependencies and history."""
    if entry is None:
        assert worktree
        state: TreeState = "missing" if worktree.missing else "unmanaged"
        return Tree(
            path=worktree.path, branch=worktree.branch, state=state, operation=worktree.operation, busy=in_use
        )
    return Tree(
        path=worktree.path if worktree else Path(entry.path),
        branch=entry.branch or (worktree.branch if worktree else None),
        owner=entry.owner or None,
        state=_state(entry, worktree),
        created_at=events.timestamp(entry.created_at),
        age_seconds=int(time.time() - entry.created_at),
        operation=worktree.operation if worktree else None,
        busy=in_use,
        idle=entry.idle,
    )


def with_activity(tree: Tree, worktree: Worktree, edited: list[str]) -> Tree:
    """Add its uncommitted changes, and when it was last worked in."""
    latest = max(
        lookup.last_used(worktree.git_dir),
        files.last_modified(tree.path / name for name in edited[:_EDITS_DATED]),
    )
    return replace(tree, changes=len(edited), last_activity=events.timestamp(min(latest, time.time())))


def with_deps(project: Project, rows: list[Pair], trees: list[Tree], pool: ThreadPoolExecutor) -> list[Tree]:
    """Add to each of `trees`, which match `rows`, whether its dependencies are up to date."""
    # Here, so that the ecosystems load while git is already at work on the trees.
    from wtsafe.deps import project_folders
    from wtsafe.deps.ecosystems import unhandled
    from wtsafe.deps.ecosystems.base import Machine
    from wtsafe.trees import outdated

    machine = Machine(project.storage)

    def complete(entry: Entry | None, tree: Tree) -> Tree:
        if entry is None or tree.state not in ("ready", "moved"):
            return tree
        found = outdated.examine(project, entry, tree.path, machine)
        if found.outdated:
            return replace(tree, deps="outdated")
        return replace(tree, deps="ok" if entry.deps or found.current else "none")

    def explain(entry: Entry | None, tree: Tree) -> Tree:
        if entry is None or tree.deps != "none":
            return tree
        if entry.deps_mode == "none":
            return replace(tree, no_deps="skipped")
        # The shared checkout's folders stand in for each tree's, so that git is asked once.
        folders = project.config.deps.dirs or project_folders.of(project.home)
        try:
            others = project_folders.holding(tree.path, frozenset(unhandled.LOCKFILES), folders)
        except OSError:
            return tree  # it was removed meanwhile
        return replace(tree, no_deps="unsupported" if others else "none_found")

    entries = [row.entry for row in rows]
    return list(map(explain, entries, pool.map(complete, entries, trees)))


def _state(entry: Entry, worktree: Worktree | None) -> TreeState:
    if entry.phase == "removing":
        return "removing"
    if entry.phase != "adding" and (worktree is None or worktree.missing):
        return "missing"
    if entry.phase != "ready" or worktree is None:
        return "incomplete"
    return "moved" if entry.branch and worktree.branch != entry.branch else "ready"


def protected_commit(project: Project) -> str | None:
    refs = project.protected_refs()
    return start_point.protected_tip(project, refs, Reporter()).commit if refs else None


def changed_paths(checkout: Path, *, threads: bool = True) -> list[str] | None:
    try:
        return [change.path for change in status.changes(checkout, threads=threads)]
    except GitError:
        return None  # it was removed meanwhile, or is broken


def shared_health(project: Project) -> Shared | None:
    if project.shared is None:
        return None
    worktree = worktrees.describe(project.shared.root, project.shared.git_dir)
    changes = changed_paths(worktree.path)
    edits = [name for name in changes or () if name != layout.REPO_CONFIG and not name.endswith("/")]
    setup = wiring.HookSetup(project.repo, project.policy, project.shared.root)
    guarded = bool(scripts.newer_version(project.state) or install.in_force(setup))
    detached_on_purpose = worktree.branch is None and project.config.watchdog.return_to == "detached"
    drifted = worktree.branch != project.protected and not detached_on_purpose
    problems = []
    if drifted:
        problems.append(f"on {worktree.branch or 'a detached HEAD'}, not {project.protected}")
    if worktree.operation:
        problems.append(f"{worktree.operation} in progress")
    if edits:
        problems.append(count(len(edits), "uncommitted change"))
    if changes is None:
        problems.append("unreadable")
    if not guarded:
        problems.append("not guarded")
    return Shared(
        path=worktree.path,
        branch=worktree.branch,
        changes=None if changes is None else len(edits),
        drifted=drifted,
        guarded=guarded,
        problems=tuple(problems),
    )
