"""`adopt`: provision and register a worktree that another tool made."""

import shlex
import time

from wtsafe.errors import Refused, UsageError
from wtsafe.git import worktrees
from wtsafe.model import DepsMode, Entry, Worktree
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.runtime import ports
from wtsafe.state import events, registry, unsynced
from wtsafe.system import files
from wtsafe.trees import after_crash, create, hints, lookup, prepare, rename, scratch, submodules


@operation
def adopt(
    path: RepoPath = None,
    *,
    deps: DepsMode | None = None,
    owner: str | None = None,
    takeover: bool = False,
    scripts: bool = True,
    guard: bool = True,
    progress: Progress | None = None,
) -> create.Created:
    """Make a tree of the linked worktree around `path` (default: here). Calling it again changes nothing."""
    prepare.check_mode(deps)
    project, report = Project.open(path), Reporter(progress)
    after_crash.recover(project, report)
    worktree = _adoptable(project)
    rename.follow(project)
    options = prepare.PrepareOptions(deps=deps, scripts=scripts, guard="install" if guard else "skip")
    caller = resolve_owner(owner)
    known = _entry_of(project, worktree)
    name = label(known) if known else (worktree.branch or worktree.git_dir.name)
    with project.branch_lock(name):
        project.record()
        entry = _entry_of(project, worktree)
        _make_way(project, worktree, entry)
        if entry is None:
            entry = _register(project, worktree, caller)
        else:
            lookup.check_owner(entry, caller, takeover=takeover)
            entry = lookup.hand_over(project, _follow_branch(project, entry, worktree), caller, report)
        if entry.phase == "ready":
            return create.found(project, entry, worktree.path, options, report)
        submodules.populate(worktree.path, project.shared_root, report, hooks=scripts)
        with unsynced.installing(project.state, entry):
            with (
                hints.offering_a_way_in(project, entry, scripts=scripts),
                after_crash.keeping_work(worktree.git_dir, worktree.path),
            ):
                entry = prepare.prepare(project, entry, worktree.path, options, report).entry
            entry = registry.update(project.state, entry, phase="ready")
        events.append(project.state, "adopt", branch=entry.branch, path=worktree.path, owner=entry.owner)
    return create.result(entry, worktree.path, report, created=True)


def _adoptable(project: Project) -> Worktree:
    worktree = worktrees.describe(project.here.root, project.here.git_dir)
    if not project.here.linked or project.here == project.shared or scratch.is_scratch(worktree):
        raise UsageError(
            "not_a_worktree",
            f"{project.here.root} is not a linked worktree that another tool made.",
            f"For a tree of your own:  {project.enter_command('create', 'my-branch')}",
        )
    known = worktrees.read_linked(worktree.git_dir)
    if known and known.path != worktree.path:
        if known.missing:
            repair = ["git", "-C", str(worktree.path), "worktree", "repair"]
            hint = f"Tell git of the move:  {shlex.join(repair)}"
        else:
            hint = f"Adopt the original:  {shlex.join(['wtsafe', 'adopt', str(known.path)])}"
        raise UsageError(
            "not_a_worktree", f"git has this worktree at {known.path}, not at {worktree.path}.", hint
        )
    if worktree.branch == project.protected:
        raise Refused(
            "protected_branch",
            f"{worktree.path} is on the protected branch, {project.protected}.",
            "Put it on a branch of its own first:  git switch -c my-branch",
        )
    return worktree


def _entry_of(project: Project, worktree: Worktree) -> Entry | None:
    return next((entry for entry in project.entries() if registry.owns(entry, worktree.git_dir)), None)


def _make_way(project: Project, worktree: Worktree, entry: Entry | None) -> None:
    """Refuse if the branch has another tree. The entry of one that git no longer has is dropped."""
    rival = registry.read(project.state).find(worktree.branch or "")
    if rival is None or rival == entry:
        return
    if rival.phase not in ("ready", "provisioning") or project.worktree(rival):
        raise _unfinished_or_taken(project, rival)
    ports.release(rival.token)
    registry.drop(project.state, rival)


def _follow_branch(project: Project, entry: Entry, worktree: Worktree) -> Entry:
    """Agents and their tools name the branch late, or switch to another."""
    unfinished_create = not entry.adopted and entry.phase != "ready"
    if unfinished_create or entry.phase == "removing":
        raise _unfinished_or_taken(project, entry)
    branch = worktree.branch or ""
    if not branch and not entry.adopted:
        lookup.check_on_branch(entry, worktree)
    if entry.branch == branch:
        return entry
    return registry.update(project.state, entry, branch=branch, base=_base(project, worktree))


def _register(project: Project, worktree: Worktree, owner: str) -> Entry:
    if not (worktree.git_dir / "index").exists() and worktrees.head_commit(worktree.git_dir):
        raise UsageError(
            "not_checked_out",
            f"{worktree.path} has no files checked out.",
            f"Check them out first:  {shlex.join(['git', '-C', str(worktree.path), 'checkout'])}",
        )
    entry = Entry(
        token=files.new_token(),
        branch=worktree.branch or "",
        path=str(worktree.path),
        admin=worktree.git_dir.name,
        owner=owner,
        base=_base(project, worktree),
        phase="provisioning",
        created_at=time.time(),
        adopted=True,
    )
    with registry.edit(project.state) as stored:
        stored.trees.append(entry)
    return entry


def _base(project: Project, worktree: Worktree) -> str:
    head = worktrees.head_commit(worktree.git_dir) or ""
    return project.git.maybe("merge-base", head, *project.protected_refs().values()) or head


def _unfinished_or_taken(project: Project, entry: Entry) -> Refused:
    return Refused(
        "branch_has_tree",
        f"wtsafe has a tree of its own for {label(entry)}, at {entry.path}.",
        f"Use that one:  {project.enter_command('path', label(entry))}",
    )
