"""Making one repository's tree ready. Each step looks, then acts, and `ready` is written last."""

import contextlib
import time
from pathlib import Path

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.branches import naming, start_point
from wtsafe.errors import Refused, WtsafeError
from wtsafe.git import status, worktrees
from wtsafe.model import Deps, DepsMode, Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import carry, records, unpack
from wtsafe.runtime import ports
from wtsafe.state import events, registry
from wtsafe.system import files
from wtsafe.text import span
from wtsafe.trees import checkout, lookup, prepare, spares, submodules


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


def ensure_ready(project: Project, request: Request, report: Reporter) -> Created:
    """One repository's part of a create."""
    began = time.time()
    naming.check(project, request.branch)
    wishes = prepare.PrepareOptions(request.deps, request.scripts, request.guard)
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
        admin = registry.git_dir_of(project.state, entry)
        checkout.unlock(admin, entry)
        if entry.rescue and not entry.provisioned:
            unpack.unpack(project, entry.rescue, path, report)
        # What a killed call left of a spare's dependencies may be incomplete.
        prepared = None if worktree else checkout.staging(project, entry) / "deps"
        try:
            entry = prepare.prepare(project, entry, path, wishes, report, prepared)
        finally:
            checkout.discard_staging(project, entry)
        prepare.ensure_guard(project, wishes, report)
        if entry.rescue:
            records.finish(project, entry.rescue)
        entry = registry.update(project.state, entry, phase="ready", rescue="")
        events.append(
            project.state, "create", branch=entry.branch, path=path, owner=entry.owner, base=entry.base
        )
    if request.scripts:
        spares.refill_later(project, entry, admin)
    return replace(result(entry, path, True, report), carried=carried)


def found(
    project: Project, entry: Entry, path: Path, wishes: prepare.PrepareOptions, report: Reporter
) -> Created:
    """The answer for a tree that was ready: nothing in it is touched."""
    lookup.mark_used(project, entry)
    age = span(time.time() - entry.created_at)
    report.info(f"the tree of {label(entry)} existed already (owner: {entry.owner or 'nobody'}; age: {age})")
    prepare.warn_of_old_dependencies(project, entry, path, report)
    prepare.ensure_guard(project, wishes, report)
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
        from wtsafe.trees.remove import finish_removal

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
            checkout.discard_leftovers(project, entry)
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
        entry = checkout.register(project, intent, wanted, report)
        report.step(f"checking out {entry.branch} from {chosen.source} ({chosen.commit[:10]})")
        admin = _check_out(
            project, entry, chosen.exists, (request.deps or project.config.deps.mode) == "auto"
        )
    if (admin / "info/sparse-checkout").exists():
        report.info(f"the tree is sparse, with the patterns of {project.here.root}")
    if entry.track:
        checkout.set_upstream(project, entry.branch)
    submodules.populate(Path(entry.path), project.shared_root, report)
    checkout.run_post_checkout(Path(entry.path), entry.base, report)
    return registry.update(project.state, entry, admin=admin.name, phase="provisioning"), carried


def _check_out(project: Project, entry: Entry, branch_exists: bool, with_deps: bool) -> Path:
    try:
        admin = checkout.add(project, entry, branch_exists)
        staging = checkout.staging(project, entry)
        if not spares.claim(project, entry, admin, staging, with_deps):
            (staging / "tree").mkdir(parents=True)
            checkout.write_files(project, checkout.git_for(staging / "tree", admin), entry.base)
        checkout.move_in(staging / "tree", Path(entry.path))
    except (WtsafeError, OSError):
        # On a full disk, giving the space back matters most. The next call would do it anyway.
        with contextlib.suppress(WtsafeError, OSError):
            checkout.discard_leftovers(project, entry)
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
