"""Making one repository's tree ready. Each step looks, then acts, and `ready` is written last.

What few creates need is imported where it is used, since all of them pay for what is loaded.
"""

import contextlib
import time
from pathlib import Path

from msgspec.structs import replace

from wtsafe.branches import naming, parents, start_point
from wtsafe.errors import WtsafeError
from wtsafe.model import Deps, DepsMode, Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.runtime import ports
from wtsafe.state import confined, events, registry, unsynced
from wtsafe.system import files
from wtsafe.text import span
from wtsafe.trees import (
    after_crash,
    checkout,
    hints,
    index_time,
    lookup,
    prepare,
    reconnect,
    spares,
    submodules,
)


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
    restore_command: str | None = None  # brings back the copy that a carry keeps


class Request(Record, frozen=True, kw_only=True):
    branch: str
    base: str | None = None
    start: str = ""  # a commit for the branch, if it doesn't exist: no fetch, and no look at the remote
    pull_request: int = 0  # the one whose last commit `start` is
    owner: str = ""
    takeover: bool = False
    deps: DepsMode | None = None
    scripts: bool = True
    guard: bool = True
    fetch: bool = True
    carry: bool = False
    rescue: str = ""  # unpacked after the checkout
    place: Path | None = None

    @property
    def prepare_options(self) -> prepare.PrepareOptions:
        guard: prepare.GuardWish = "install" if self.guard else "skip"
        return prepare.PrepareOptions(deps=self.deps, scripts=self.scripts, guard=guard)


def ensure_ready(project: Project, request: Request, report: Reporter) -> Created:
    """Make, finish or find the tree of one branch in one repository."""
    began = time.time()
    naming.check(project, request.branch)
    options = request.prepare_options
    after_crash.recover(project, report)
    with project.branch_lock(request.branch), contextlib.ExitStack() as stack:
        entry, worktree = _existing(project, request, report)
        if entry and worktree and entry.phase == "ready":
            if request.place and request.place != worktree.path:
                report.warn(
                    f"{entry.branch} has its tree at {worktree.path}, so there is none at {request.place}"
                )
            start_point.warn_if_upstream_has_more(project, entry.branch, report)
            return found(project, entry, worktree.path, options, report)

        project.record()
        carried: tuple[str, ...] = ()
        from_spare = False
        if entry is None or worktree is None:
            entry, carried, from_spare = _add(project, entry, request, began, report)
            # Only in this branch: what a killed call left of a spare's dependencies may be incomplete.
            options = replace(options, from_spare=checkout.staging(project, entry) / "deps")
        path = Path(entry.path)
        git_dir = registry.git_dir_of(project.state, entry)
        checkout.unlock(git_dir, entry)
        if entry.rescue and not entry.provisioned:
            _unpack_rescue(project, entry, report)
        stack.enter_context(unsynced.installing(project.state, entry, detached=from_spare))
        try:
            with (
                hints.offering_a_way_in(project, entry, scripts=request.scripts),
                after_crash.keeping_work(git_dir, path),
            ):
                entry = prepare.prepare(project, entry, path, options, report).entry
        finally:
            checkout.discard_staging(project, entry)
        restore_command = _finish_rescue(project, entry, request) if entry.rescue else None
        entry = registry.update(project.state, entry, phase="ready", rescue="")
        events.append(
            project.state, "create", branch=entry.branch, path=path, owner=entry.owner, base=entry.base
        )
    if not from_spare:
        index_time.renew_later(project, entry)
    if request.scripts:
        spares.refill_later(project, entry, git_dir)
    return replace(
        result(entry, path, report, created=True), carried=carried, restore_command=restore_command
    )


def found(
    project: Project, entry: Entry, path: Path, options: prepare.PrepareOptions, report: Reporter
) -> Created:
    """The answer for a tree that was ready: nothing in it is touched."""
    after_crash.require_recovered(project, entry)
    unsynced.restart_sync(project.state, entry)
    lookup.mark_used(project, entry)
    age = span(time.time() - entry.created_at)
    report.info(f"the tree of {label(entry)} existed already (owner: {entry.owner or 'nobody'}; age: {age})")
    prepare.review(project, entry, path, options, report)
    kept = tuple(replace(deps, method="kept") for deps in entry.deps)
    return replace(result(entry, path, report, created=False), deps=kept)


def result(entry: Entry, path: Path, report: Reporter, *, created: bool) -> Created:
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
        entry = reconnect.repair(project, entry, report)
        worktree = project.worktree(entry)
        if worktree is None:
            # Removed with plain git.
            ports.release(entry.token)
            registry.drop(project.state, entry)
            return None, None
    lookup.check_owner(entry, request.owner, takeover=request.takeover)
    if worktree:
        lookup.check_present(project, entry, worktree)
        # An unfinished restore may have put a detached HEAD back.
        if not entry.rescue:
            lookup.check_on_branch(entry, worktree)
        if entry.path != str(worktree.path):
            entry = registry.update(project.state, entry, path=str(worktree.path))
    entry = lookup.hand_over(project, entry, request.owner, report)
    if request.carry and worktree and not entry.rescue:
        from wtsafe.trees.carrying import refuse_second_carry

        refuse_second_carry(project, entry)
    return entry, worktree


def _add(
    project: Project, entry: Entry | None, request: Request, began: float, report: Reporter
) -> tuple[Entry, tuple[str, ...], bool]:
    """Take the tree from nothing, or from what a killed call left, to a whole checkout.

    Also returns the paths that were carried from the shared checkout, and whether a spare was claimed.
    """
    carried: tuple[str, ...] = ()
    from_spare = False
    git_dir = checkout.whole(project, entry) if entry else None
    if entry is None or git_dir is None:
        if entry:
            checkout.discard_leftovers(project, entry)
            request = _resumed(project, request, entry)
        confined.check_can_own_trees()
        checkout.heal(project)
        naming.refuse_other_spelling(project, request.branch)
        lookup.check_not_checked_out(project, request.branch)
        if request.carry and not request.rescue:
            from wtsafe.trees.carrying import take_changes

            taken = take_changes(project, request.branch, report)
            request = replace(request, rescue=taken.rescue, start=taken.head)
            carried = taken.paths
        fetch_since = began if request.fetch and project.config.repo.fetch else None
        inspection = spares.Inspection(project) if fetch_since and project.repo.remotes else None
        start = start_point.choose(project, request.branch, request.base, request.start, fetch_since, report)
        if request.pull_request and not start.exists:
            start = start._replace(source=f"pull request {request.pull_request}")
        intent = replace(
            _intent(request, start, entry, began), parent=parents.named_by(project, request.base)
        )
        if intent.attached or intent.track or intent.pull_request:
            intent = replace(intent, came_with=start_point.unlanded_range(project, start.commit))
        entry = checkout.register(project, intent, request.place, report)
        confined.note_new_tree(entry.token)
        report.step(f"checking out {entry.branch} from {start.source} ({start.commit[:10]})")
        git_dir, from_spare = _check_out(project, entry, request, start, inspection)

    if (git_dir / "info/sparse-checkout").exists():
        report.info(f"the tree is sparse, with the patterns of {project.here.root}")
    if entry.track and (remote := start_point.remote_of(project, entry.branch)):
        checkout.set_upstream(project, entry.branch, remote)
    submodules.populate(Path(entry.path), project.shared_root, report, hooks=request.scripts)
    # The hook may be the branch's own, or run what the branch configures.
    if request.scripts:
        checkout.run_post_checkout(Path(entry.path), entry.base, report)
    return (
        registry.update(project.state, entry, admin=git_dir.name, phase="provisioning"),
        carried,
        from_spare,
    )


def _resumed(project: Project, request: Request, killed: Entry) -> Request:
    """The request, with what a killed call for the same branch had already decided."""
    if killed.rescue:
        request = replace(request, rescue=request.rescue or killed.rescue, start=request.start or killed.base)
    # Its place may be inside an outer tree.
    if request.place is None and Path(killed.path).parent != project.root:
        request = replace(request, place=Path(killed.path))
    return request


def _intent(request: Request, start: start_point.Start, killed: Entry | None, began: float) -> Entry:
    entry = Entry(
        token=files.new_token(),
        branch=request.branch,
        path="",
        owner=request.owner,
        base=start.commit,
        created_at=began,
        attached=start.exists,
        track=start.track,
        pull_request=request.pull_request,
        rescue=request.rescue,
    )
    if killed is None:
        return entry
    # The killed call may have made the branch, which then only looks as if it had been there before.
    return replace(entry, token=killed.token, attached=killed.attached, track=start.track or killed.track)


def _check_out(
    project: Project,
    entry: Entry,
    request: Request,
    start: start_point.Start,
    inspection: spares.Inspection | None,
) -> tuple[Path, bool]:
    """Returns the worktree's git folder, and whether its files are a spare's."""
    with_deps = (request.deps or project.config.deps.mode) == "auto"
    try:
        unsynced.mark(project.state, entry, "checkout")
        git_dir = checkout.add(project, entry, branch_exists=start.exists)
        unsynced.mark(project.state, replace(entry, admin=git_dir.name), "checkout")
        staging = checkout.staging(project, entry)
        from_spare = spares.claim(project, entry, git_dir, staging, inspection, with_deps=with_deps)
        if not from_spare:
            (staging / "tree").mkdir(parents=True)
            checkout.write_files(project, checkout.git_for(staging / "tree", git_dir), entry.base)
        checkout.move_in(staging / "tree", Path(entry.path))
    except (WtsafeError, OSError):
        # On a full disk, giving the space back matters most. The next call would do it anyway.
        with contextlib.suppress(WtsafeError, OSError):
            checkout.discard_leftovers(project, entry)
            unsynced.sync_soon(project.state, entry)
            if not (entry.rescue or entry.track):
                registry.drop(project.state, entry)
        raise
    return git_dir, from_spare


def _unpack_rescue(project: Project, entry: Entry, report: Reporter) -> None:
    from wtsafe.rescue import unpack

    # After a crash, rescued files must not be taken for damaged ones of the checkout.
    unsynced.sync_now(project.state, entry)
    unpack.unpack(project, entry.rescue, Path(entry.path), report)


def _finish_rescue(project: Project, entry: Entry, request: Request) -> str | None:
    """Returns the command that brings back the copy that a carry keeps."""
    from wtsafe.rescue import records

    unsynced.sync_now(project.state, entry)
    records.finish(project, entry.rescue)
    return records.restore_command(project, entry.rescue) if request.carry else None
