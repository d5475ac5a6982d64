"""Bringing a rescue back as a tree."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from wtsafe.branches import naming
from wtsafe.errors import Refused
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import dependency_work, journal, records, shared_checkout, unpack
from wtsafe.rescue.records import NestedRemoval, Rescue
from wtsafe.state import events, registry, unsynced
from wtsafe.system import busy, files, mover, trash
from wtsafe.trees import after_crash, create, left_out, remove


def recover(project: Project, name: str, report: Reporter) -> None:
    """Finish any killed removal of `name`, and any killed carry or repair: only then is its rescue whole."""
    after_crash.recover(project, report)
    for entry in project.entries():
        if entry.phase == "removing" and name in (label(entry), entry.rescue, records.PREFIX + entry.rescue):
            remove.finish_removal(project, entry, report)
    if journal.pending(project):
        shared_checkout.recover_interrupted_move(project, report)


def matching(project: Project, name: str, report: Reporter) -> list[Rescue]:
    """The rescue with this ID or ref, or else those of this branch, oldest first."""
    if record := records.find(project, name.removeprefix(records.PREFIX)):
        return [record]
    tree = project.find(name)
    matches = []
    for record in records.every(project, report):
        # A tree without a branch goes by the name of its git folder.
        tree_name = record.branch or Path(record.git_dir).name
        if tree_name and tree_name == name:
            matches.append(record)
        elif tree and record.reason == "checkpoint" and record.path == tree.path:
            matches.append(record)  # from before the branch was renamed
    return matches


def latest(project: Project, name: str, report: Reporter) -> Rescue | None:
    """The rescue that `restore NAME` means."""
    matches = []
    for record in matching(project, name, report):
        # A carry that has arrived is only a copy: it is not what a removal of that tree took.
        carried_to_branch = record.reason == "carry" and record.branch == name
        if carried_to_branch and not records.carry_note(project, record.id).exists():
            continue
        # Nor is what was saved of that tree while it lived, long before it was removed.
        of_living_tree = record.reason in ("deps", "sync", "checkpoint")
        if of_living_tree and record.branch == name and not project.find(name):
            continue
        matches.append(record)
    if len(matches) > 1:
        report.info(
            f"{name} has {len(matches)} rescues; this is the latest. See:  {project.command('restore')}"
        )
    return matches[-1] if matches else None


def bring_back(
    project: Project, rescue_id: str, request: create.Request, report: Reporter
) -> create.Created | None:
    """Make a tree from a rescue, and discard the rescue. None if someone else has restored or dropped it."""
    with records.lock(project, rescue_id, report):
        recover(project, rescue_id, report)
        record = records.find(project, rescue_id)
        if record is None:
            return None
        records.refuse_other_users(record)
        request = replace(request, deps=request.deps or record.deps_mode, rescue=record.id)
        begun = _begun(project, record, request.branch)
        records.return_lfs_content(project, record.id)
        with _branch_for(project, record, begun, request.branch, report) as branch:
            made = _make_tree(project, record, begun, replace(request, branch=branch), report)
            # In this order: an archive that nobody is in can't change after it has been compared.
            in_use = _warn_if_in_use(project, record, report)
            whole = unpack.undo_overwrites(project, record, made.path, report, sure=begun is None)
            if entry := project.find(made.branch):
                left_out.warn_of_another_trees_id(project, entry, made.path, report)
            for nested in record.inner:
                with unsynced.nesting(project.state, project.find(made.branch)):
                    _restore_nested(nested, made, request, report)
            events.append(project.state, "restore", id=record.id, branch=record.branch, tree=made.branch)
            if whole and not in_use:
                _discard(project, record)
        return made


def _warn_if_in_use(project: Project, record: Rescue, report: Reporter) -> bool:
    """Whether a process is still in the archive. One whose files were moved has followed them to the tree."""
    users = records.users(project, record)
    if users:
        report.warn(
            f"{busy.describe(users)} still works in {records.archive(project, record.id, record.archive)}, "
            "and what it writes there doesn't reach the tree. So the rescue stays. "
            f"Once it has ended:  {unpack.again_command(project, record)}"
        )
    return bool(users)


def _discard(project: Project, record: Rescue) -> None:
    """Delete a rescue whose work is back in a tree."""
    archive = records.archive(project, record.id, record.archive)
    # What a missing archive held may be on a disk that comes back.
    if record.archive and not archive.is_dir():
        return
    if dependency_work.is_incomplete(archive):
        return
    for item in files.children(archive):
        try:
            files.delete(item)
        except PermissionError:  # another user's files, of which the tree has copies
            trash.discard(item, project.storage.trash)
    records.forget(project, record.id)
    files.delete(archive)


@contextlib.contextmanager
def _branch_for(
    project: Project, record: Rescue, begun: Entry | None, asked: str, report: Reporter
) -> Iterator[str]:
    """The first branch that will do, with its lock held."""
    for branch in _branch_names(project, record, begun.branch if begun else asked):
        with project.branch_lock(branch):
            why = "" if begun else _unusable(project, branch, _start(project, record))
            if not why:
                yield branch
                return
            if asked:
                raise Refused("branch_in_use", f"{branch} {why}.", "Name another branch, or none.")
            if branch == record.branch:
                report.warn(f"{branch} {why}, so the rescue gets a new branch")


def _branch_names(project: Project, record: Rescue, fixed: str) -> Iterator[str]:
    """The names to try: `fixed` alone if it is given; else the rescue's own, then new ones without end."""
    if fixed:
        yield fixed
        return
    own = _own_branch(record)
    stem = own.replace("/", "-") if _branch_above(project, own) else own
    yield own
    yield f"{stem[:200]}-restored"
    for number in itertools.count(2):
        yield f"{stem[:200]}-restored-{number}"


def _own_branch(record: Rescue) -> str:
    return record.branch or "rescued"


def _make_tree(
    project: Project, record: Rescue, begun: Entry | None, request: create.Request, report: Reporter
) -> create.Created:
    if begun and (made := _if_ready(project, begun, report)):
        return made
    place = request.place
    if not place and not begun and request.branch == _own_branch(record):
        place = _old_place(project, record)
    request = replace(request, start=_start(project, record), place=place, takeover=begun is not None)
    made = create.ensure_ready(project, request, report)
    if record.base and (entry := project.find(request.branch)):
        registry.update(project.state, entry, base=record.base, parent=record.parent)
    return made


def _if_ready(project: Project, entry: Entry, report: Reporter) -> create.Created | None:
    """The result for a tree that needs no more work."""
    worktree = project.worktree(entry)
    if entry.phase != "ready" or worktree is None or worktree.missing:
        return None
    return create.result(entry, worktree.path, report, created=False)


def _start(project: Project, record: Rescue) -> str:
    """The commit that the restored branch starts at."""
    return record.tip or record.head or project.git("rev-parse", f"{record.ref}^")


def _begun(project: Project, record: Rescue, asked: str) -> Entry | None:
    """The tree that an interrupted restore was making."""
    for entry in project.entries():
        if entry.phase == "removing":
            continue
        if entry.rescue == record.id:
            return entry
        # The tree may be filled already, and only the rescue not yet discarded. That says nothing for
        # a carry, whose rescue is meant to stay.
        if record.reason == "carry" or not entry.admin:
            continue
        filled = unpack.restored_from(registry.git_dir_of(project.state, entry)) == record.id
        if filled and asked in ("", entry.branch):
            return entry
    return None


def _unusable(project: Project, branch: str, start: str) -> str:
    """Why the restored tree can't have this branch at `start`, or "" if it can."""
    if branch == project.protected:
        return "is the protected branch"
    if project.find(branch):
        return "has a tree"
    if holder := next((w for w in project.worktrees() if w.branch == branch), None):
        return f"is checked out in {holder.path}"
    tip = project.repo.tip(branch)
    if tip is None and any(project.repo.refs(f"refs/heads/{branch}/")):
        return "is now a folder of branches"
    if tip is None and (above := _branch_above(project, branch)):
        return f"can't exist beside the branch {above}"
    naming.check(project, branch)
    return "has moved since" if tip not in (None, start) else ""


def _branch_above(project: Project, branch: str) -> str:
    """An existing branch that blocks this name, as `feat` blocks `feat/login`."""
    return next((name for name in mover.parents(branch) if project.repo.tip(name)), "")


def _old_place(project: Project, record: Rescue) -> Path | None:
    """Where an adopted or nested tree was, if that is still to be had."""
    path = Path(record.path)
    if record.of_shared_checkout or path.parent == project.root:
        return None
    if os.path.lexists(path) or not path.parent.is_dir():
        return None
    return path


def _restore_nested(
    nested: NestedRemoval, outer: create.Created, request: create.Request, report: Reporter
) -> None:
    place = outer.path / nested.place
    if not os.path.isdir(nested.repository):
        report.warn(f"the nested repository {nested.repository} is gone, so {nested.place} was left out")
        return
    project = Project.open_anyway(nested.repository, report)
    request = replace(request, branch="", place=place, rescue="")
    record = records.find(project, nested.rescue)
    if record and files.children(place) and not _begun(project, record, ""):
        # A create has given the outer tree a new nested one, since this restore was interrupted.
        if made := bring_back(project, nested.rescue, replace(request, place=None), report):
            report.warn(f"{nested.place} has a new tree, so its rescued work is in {made.path}")
        return
    if bring_back(project, nested.rescue, request, report):
        return
    # It needed no rescue, or has been restored already.
    entry = project.find(nested.branch)
    has_tree = (place / ".git").exists()
    if entry and entry.path != str(place) and not has_tree:
        report.warn(f"{nested.place} was left out: its tree is now {entry.path}")
        return
    ready = entry.phase == "ready" if entry else has_tree
    if nested.branch and not ready:
        create.ensure_ready(project, replace(request, branch=nested.branch, start=nested.tip), report)


def from_log(project: Project, name: str, request: create.Request, report: Reporter) -> create.Created | None:
    """With no rescue: the tree that was restored already, or a removed one that had nothing unique."""
    for event in reversed(events.read(project.state)):
        if event["event"] == "restore" and name in (event.get("id"), event.get("branch")):
            entry = project.find(str(event.get("tree")))
            if entry and (made := _if_ready(project, entry, report)):
                report.info(f"{name} has been restored already")
                return made
            break
        if event["event"] == "remove" and event.get("branch") == name:
            tip = project.repo.commit(str(event.get("tip") or ""))
            if event.get("rescue") or not tip:
                break
            report.info(f"the tree of {name} held nothing unique, so it comes back from its commit")
            branch = request.branch or name
            return create.ensure_ready(project, replace(request, branch=branch, start=tip), report)
    return None
