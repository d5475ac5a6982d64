"""`create`: converge on a ready tree. Each step looks, then acts, and `ready` is written last."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.branches import naming, start_point
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.git import status, worktrees
from wtsafe.model import Deps, DepsMode, Entry, Record, Worktree
from wtsafe.ops import checkout, furnish, lookup, place, spares, submodules
from wtsafe.ops import nested as nested_repositories
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.rescue import carry, records, unpack
from wtsafe.runtime import ports
from wtsafe.state import events, registry
from wtsafe.system import files
from wtsafe.text import span


class Created(Record, frozen=True):
    path: Path
    branch: str
    base: str  # the commit that the tree started from
    created: bool  # False if it was ready before this call
    owner: str | None
    deps: tuple[Deps, ...]
    warnings: tuple[str, ...]
    carried: tuple[str, ...] = ()  # the paths moved from the shared checkout
    nested: tuple["Created", ...] = ()


class Request(Record, frozen=True, kw_only=True):
    branch: str
    base: str | None = None
    start: str = ""  # a commit for the branch, if it doesn't exist: no fetch, and no look at the remote
    owner: str = ""
    takeover: bool = False
    deps: DepsMode | None = None
    scripts: bool = True
    guard: bool = True
    fetch: bool = True
    carry: bool = False
    rescue: str = ""  # unpacked after the checkout
    place: Path | None = None


@operation
def create(
    branch: str | None = None,
    base: str | None = None,
    *,
    repo: RepoPath = None,
    deps: DepsMode | None = None,
    owner: str | None = None,
    takeover: bool = False,
    nested: Sequence[str] = (),
    carry: bool = False,
    fetch: bool = True,
    scripts: bool = True,
    guard: bool = True,
    progress: Progress | None = None,
) -> Created:
    """Make or find the tree of `branch`, with its own dependencies. Calling it again finishes a failed call."""
    project, report = Project.open(repo), Reporter(progress)
    if carry and base:
        raise UsageError("usage", "--carry starts from the shared checkout's HEAD.", "Leave BASE out.")
    furnish.check_mode(deps)
    request = Request(
        branch=naming.invent() if branch is None else branch,
        base=base,
        owner=resolve_owner(owner),
        takeover=takeover,
        deps=deps,
        scripts=scripts,
        guard=guard,
        fetch=fetch,
        carry=carry,
        place=project.place,
    )
    return _with_nested(project, request, [nested] if isinstance(nested, str) else nested, report)


def converge(project: Project, request: Request, report: Reporter) -> Created:
    """One repository's part of a create."""
    began = time.time()
    naming.check(project, request.branch)
    wishes = furnish.Wishes(request.deps, request.scripts, request.guard)
    with project.branch_lock(request.branch, report):
        entry, worktree = _existing(project, request, report)
        if entry and worktree and entry.phase == "ready":
            if request.place and request.place != worktree.path:
                report.warn(
                    f"{entry.branch} has its tree at {worktree.path}, so there is none at {request.place}"
                )
            return found(project, entry, worktree.path, wishes, report)
        project.record()
        carried: tuple[str, ...] = ()
        if entry is None or worktree is None:
            entry, carried = _add(project, entry, request, began, report)
        path = worktree.path if worktree else Path(entry.path)
        admin = registry.admin_dir(project.state, entry)
        checkout.unlock(admin, entry)
        if entry.rescue and not entry.provisioned:
            unpack.unpack(project, entry.rescue, path, report)
        # What a killed call left of a spare's dependencies may be incomplete.
        prepared = None if worktree else checkout.staging(project, entry) / "deps"
        try:
            entry = furnish.furnish(project, entry, path, wishes, report, prepared)
        finally:
            checkout.discard_staging(project, entry)
        furnish.ensure_guard(project, wishes, report)
        if entry.rescue:
            records.finish(project, entry.rescue)
        entry = registry.update(project.state, entry, phase="ready", rescue="")
        events.append(
            project.state, "create", branch=entry.branch, path=path, owner=entry.owner, base=entry.base
        )
    if request.scripts:
        spares.refill_later(project, entry, admin)
    return replace(result(entry, path, True, report), carried=carried)


def found(project: Project, entry: Entry, path: Path, wishes: furnish.Wishes, report: Reporter) -> Created:
    """The answer for a tree that was ready: nothing in it is touched."""
    lookup.mark_used(project, entry)
    age = span(time.time() - entry.created_at)
    report.info(f"the tree of {label(entry)} existed already (owner: {entry.owner or 'nobody'}; age: {age})")
    furnish.warn_of_old_dependencies(project, entry, path, report)
    furnish.ensure_guard(project, wishes, report)
    kept = tuple(replace(deps, method="kept") for deps in entry.deps)
    return replace(result(entry, path, False, report), deps=kept)


def result(entry: Entry, path: Path, created: bool, report: Reporter) -> Created:
    return Created(
        path, entry.branch, entry.base, created, entry.owner or None, entry.deps, tuple(report.warnings)
    )


def _existing(project: Project, request: Request, report: Reporter) -> tuple[Entry | None, Worktree | None]:
    """The branch's entry if the caller may use it, and its worktree if that has its files."""
    entry = registry.read(project.state).find(request.branch)
    if entry and entry.phase == "removing":
        from wtsafe.ops.remove import finish_removal

        finish_removal(project, entry, report)
        entry = registry.read(project.state).find(request.branch)
    if entry is None:
        return None, None
    worktree = None
    if entry.phase != "adding":
        entry = lookup.reconnect(project, entry)
        worktree = project.worktree(entry)
        if worktree is None:
            # Removed with plain git.
            ports.release(entry.token)
            registry.drop(project.state, entry)
            return None, None
    lookup.check_owner(project, entry, request.owner, request.takeover)
    if worktree:
        lookup.check_present(project, entry, worktree)
        # An unfinished restore may have put a detached HEAD back.
        if not entry.rescue:
            lookup.check_on_branch(entry, worktree)
    path = str(worktree.path) if worktree else entry.path
    if (entry.owner, entry.idle, entry.path) != (request.owner, False, path):
        if entry.owner not in ("", request.owner):
            report.info(f"took the tree over from {entry.owner}")
            events.append(
                project.state, "takeover", branch=entry.branch, owner=request.owner, before=entry.owner
            )
        entry = registry.update(project.state, entry, owner=request.owner, idle=False, path=path)
    if request.carry and worktree and not entry.rescue:
        _refuse_second_carry(project, entry)
    return entry, worktree


def _add(
    project: Project, entry: Entry | None, request: Request, began: float, report: Reporter
) -> tuple[Entry, tuple[str, ...]]:
    """Take the tree from nothing, or from a killed call's debris, to a whole checkout."""
    carried: tuple[str, ...] = ()
    admin = checkout.whole(project, entry) if entry else None
    if entry is None or admin is None:
        if entry:
            checkout.discard_debris(project, entry)
        checkout.heal(project)
        checkout.check_not_checked_out(project, request.branch)
        rescue = request.rescue or (entry.rescue if entry else "")
        commit = request.start or (entry.base if entry and entry.rescue else "")
        if request.carry and not rescue:
            rescue, commit, carried = _take_changes(project, request.branch, report)
        fetch_since = began if request.fetch and project.config.repo.fetch else None
        chosen = start_point.choose(project, request.branch, request.base, commit, fetch_since, report)
        intent = Entry(
            token=entry.token if entry else files.new_token(),
            branch=request.branch,
            path="",
            owner=request.owner,
            base=chosen.commit,
            created_at=began,
            attached=entry.attached if entry else chosen.exists,
            track=chosen.track or bool(entry and entry.track),
            rescue=rescue,
        )
        # A killed call's place may be inside an outer tree.
        wanted = request.place or (
            Path(entry.path) if entry and Path(entry.path).parent != project.root else None
        )
        entry = place.register(project, intent, wanted, report)
        report.step(f"checking out {entry.branch} from {chosen.source} ({chosen.commit[:10]})")
        admin = _check_out(
            project, entry, chosen.exists, (request.deps or project.config.deps.mode) == "auto"
        )
    if (admin / "info/sparse-checkout").exists():
        report.info(f"the tree is sparse, with the patterns of {project.here.root}")
    if entry.track:
        checkout.set_upstream(project, entry.branch)
    submodules.populate(Path(entry.path), project.shared.root if project.shared else None, report)
    checkout.run_post_checkout(Path(entry.path), entry.base, report)
    return registry.update(project.state, entry, admin=admin.name, phase="provisioning"), carried


def _check_out(project: Project, entry: Entry, branch_exists: bool, with_deps: bool) -> Path:
    try:
        admin = checkout.add(project, entry, branch_exists)
        staging = checkout.staging(project, entry)
        if not spares.claim(project, entry, admin, staging, with_deps):
            (staging / "tree").mkdir(parents=True)
            checkout.write_files(project, checkout.aimed_at(staging / "tree", admin), entry.base)
        checkout.move_in(staging / "tree", Path(entry.path))
    except (WtsafeError, OSError):
        # On a full disk, giving the space back matters most. The next call would do it anyway.
        with contextlib.suppress(WtsafeError, OSError):
            checkout.discard_debris(project, entry)
            if not (entry.rescue or entry.track):
                registry.drop(project.state, entry)
        raise
    return admin


def _take_changes(project: Project, branch: str, report: Reporter) -> tuple[str, str, tuple[str, ...]]:
    tip = start_point.local_tip(project, branch)
    if (
        tip
        and project.shared
        and not carry.unfinished(project, branch)
        and tip != worktrees.head_commit(project.shared.git_dir)
    ):
        raise Refused(
            "carry_needs_new_branch",
            f"{branch} exists, and is not at the shared checkout's HEAD, which the changes were made on.",
            f"Carry them to a new branch:  {project.enter_command('create', f'{branch}-2', '--carry')}",
        )
    taken = carry.take(project, branch, report)
    return taken.rescue, taken.head, tuple(taken.paths)


def _refuse_second_carry(project: Project, entry: Entry) -> None:
    changes = status.changes(project.shared.root) if project.shared else []
    if any(change.path != layout.REPO_CONFIG and not change.path.endswith("/") for change in changes):
        raise Refused(
            "carry_needs_new_branch",
            f"{entry.branch} has a tree already, whose work the changes could overwrite.",
            f"Carry them to a new branch:  {project.enter_command('create', f'{entry.branch}-2', '--carry')}",
        )


def _with_nested(project: Project, request: Request, wanted: Sequence[str], report: Reporter) -> Created:
    chosen = nested_repositories.select(project, [*wanted, *project.config.repo.nested])
    before = registry.read(project.state).find(request.branch)
    for relative, inner in chosen.items():
        naming.check(inner, request.branch)
        nested_repositories.refuse_tree_elsewhere(
            inner, request.branch, Path(before.path, relative) if before else None
        )
    search = None if before and before.phase == "ready" else nested_repositories.find_meanwhile(project)
    created = converge(project, request, report)
    if before and any(not files.children(created.path / relative) for relative in chosen):
        _warn_of_unfinished_restore(project, created.branch, report)
    trees = []
    for relative, inner in chosen.items():
        report.info(f"nested repository {relative}:")
        inner_report = Reporter(report.progress)
        inner_request = replace(request, base=None, carry=False, place=created.path / relative)
        trees.append(_with_nested(inner, inner_request, ["all"] if "all" in wanted else [], inner_report))
        nested_repositories.refuse_tree_elsewhere(inner, request.branch, created.path / relative)
        report.warnings += [f"{relative}: {warning}" for warning in inner_report.warnings]
    if left_out := [name for name in (search() if search else ()) if not (created.path / name).exists()]:
        report.warn(
            f"nested repositories left out: {', '.join(left_out)}. Add them with --nested PATH or --nested all"
        )
    return replace(created, nested=tuple(trees), warnings=tuple(report.warnings))


def _warn_of_unfinished_restore(project: Project, branch: str, report: Reporter) -> None:
    entry = project.find(branch)
    source = unpack.restored_from(registry.admin_dir(project.state, entry)) if entry else ""
    if source and (record := records.find(project, source)) and record.inner:
        again = records.restore_command(project, source)
        report.warn(f"a restore was interrupted before its nested trees. To get their work back:  {again}")
