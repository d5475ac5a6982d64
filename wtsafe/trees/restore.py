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
from wtsafe.rescue import journal, records, shared_checkout, unpack
from wtsafe.rescue.records import NestedRemoval, Rescue
from wtsafe.state import events, registry
from wtsafe.system import files, mover
from wtsafe.trees import create, remove


def recover(project: Project, name: str, report: Reporter) -> None:
    """A rescue is whole only once the command that took it has finished."""
    for entry in project.entries():
        if entry.phase == "removing" and name in (label(entry), entry.rescue, records.PREFIX + entry.rescue):
            remove.finish_removal(project, entry, report)
    if journal.pending(project):
        shared_checkout.recover_interrupted_move(project, report)


def matching(project: Project, name: str, report: Reporter) -> list[Rescue]:
    if record := records.find(project, name.removeprefix(records.PREFIX)):
        return [record]
    return [r for r in records.every(project, report) if name == (r.branch or Path(r.git_dir).name) and name]


def latest(project: Project, name: str, report: Reporter) -> Rescue | None:
    # A carry that has arrived is only a copy: it is not what a removal of that tree took.
    matches = [
        record
        for record in matching(project, name, report)
        if record.reason != "carry"
        or name != record.branch
        or records.carry_note(project, record.id).exists()
    ]
    if len(matches) > 1:
        report.info(
            f"{name} has {len(matches)} rescues; this is the latest. See:  {project.command('restore')}"
        )
    return matches[-1] if matches else None


def bring_back(
    project: Project, rescue_id: str, request: create.Request, report: Reporter
) -> create.Created | None:
    """None if someone else has restored or dropped it meanwhile."""
    with records.lock(project, rescue_id, report):
        recover(project, rescue_id, report)
        record = records.find(project, rescue_id)
        if record is None:
            return None
        request = replace(request, deps=request.deps or record.deps_mode, rescue=record.id)
        begun = _begun(project, record, request.branch)
        with _branch_for(project, record, begun, request.branch, report) as branch:
            made = _make_tree(project, record, begun, replace(request, branch=branch), report)
            whole = unpack.undo_overwrites(project, record, made.path, report, sure=begun is None)
            for inner in record.inner:
                _restore_inner(inner, made, request, report)
            events.append(project.state, "restore", id=record.id, branch=record.branch, tree=made.branch)
            archive = records.archive(project, record.id, record.archive)
            # What a missing archive held may be on a disk that comes back.
            if whole and (archive.is_dir() or not record.archive):
                for spent in files.children(archive):
                    files.delete(spent)
                records.forget(project, record.id)
                files.delete(archive)
        return made


@contextlib.contextmanager
def _branch_for(
    project: Project, record: Rescue, begun: Entry | None, asked: str, report: Reporter
) -> Iterator[str]:
    """The first branch that will do, with its lock held."""
    own = record.branch or "rescued"
    stem = own.replace("/", "-") if _branch_above(project, own) else own
    numbered = (f"{stem[:200]}-restored" + f"-{n}" * (n > 1) for n in itertools.count(1))
    fixed = begun.branch if begun else asked
    for branch in [fixed] if fixed else itertools.chain([own], numbered):
        with project.branch_lock(branch):
            why = "" if begun else _unusable(project, branch, _start(project, record))
            if not why:
                yield branch
                return
            if asked:
                raise Refused("branch_in_use", f"{branch} {why}.", "Name another branch, or none.")
            if branch == record.branch:
                report.warn(f"{branch} {why}, so the rescue gets a new branch")


def _make_tree(
    project: Project, record: Rescue, begun: Entry | None, request: create.Request, report: Reporter
) -> create.Created:
    worktree = project.worktree(begun) if begun else None
    if begun and begun.phase == "ready" and worktree and not worktree.missing:
        return create.result(begun, worktree.path, report, created=False)
    own = request.branch == (record.branch or "rescued") and not begun
    place = request.place or (_old_place(project, record) if own else None)
    request = replace(request, start=_start(project, record), place=place, takeover=begun is not None)
    made = create.ensure_ready(project, request, report)
    if record.base and (entry := project.find(request.branch)):
        registry.update(project.state, entry, base=record.base)
    return made


def _start(project: Project, record: Rescue) -> str:
    return record.tip or record.head or project.git("rev-parse", f"{record.ref}^")


def _begun(project: Project, record: Rescue, asked: str) -> Entry | None:
    """The tree that an interrupted restore was making."""
    for entry in project.entries():
        filled = entry.admin and unpack.restored_from(registry.git_dir_of(project.state, entry)) == record.id
        # A carry's rescue outlives its tree's making.
        ready = filled and record.reason != "carry" and asked in ("", entry.branch)
        if entry.phase != "removing" and (entry.rescue == record.id or ready):
            return entry
    return None


def _unusable(project: Project, branch: str, start: str) -> str:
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
    return next((name for name in mover.parents(branch) if project.repo.tip(name)), "")


def _old_place(project: Project, record: Rescue) -> Path | None:
    """Where an adopted or nested tree was, if that is still to be had."""
    path = Path(record.path)
    usual = record.of_shared_checkout or path.parent == project.root
    return None if usual or os.path.lexists(path) or not path.parent.is_dir() else path


def _restore_inner(
    inner: NestedRemoval, outer: create.Created, request: create.Request, report: Reporter
) -> None:
    place = outer.path / inner.place
    if not os.path.isdir(inner.repository):
        report.warn(f"the nested repository {inner.repository} is gone, so {inner.place} was left out")
        return
    project = Project.open(inner.repository)
    request = replace(request, branch="", place=place, rescue="")
    record = records.find(project, inner.rescue)
    if record and files.children(place) and not _begun(project, record, ""):
        # A create has given the outer tree a new nested one, since this restore was interrupted.
        if made := bring_back(project, inner.rescue, replace(request, place=None), report):
            report.warn(f"{inner.place} has a new tree, so its rescued work is in {made.path}")
        return
    if bring_back(project, inner.rescue, request, report):
        return
    entry = project.find(inner.branch)
    if entry and entry.path != str(place) and not (place / ".git").exists():
        report.warn(f"{inner.place} was left out: its tree is now {entry.path}")
    elif inner.branch and (entry.phase != "ready" if entry else not (place / ".git").exists()):
        create.ensure_ready(project, replace(request, branch=inner.branch, start=inner.tip), report)


def from_log(project: Project, name: str, request: create.Request, report: Reporter) -> create.Created | None:
    """With no rescue: the tree that was restored already, or a removed one that had nothing unique."""
    for event in reversed(events.read(project.state)):
        if event["event"] == "restore" and name in (event.get("id"), event.get("branch")):
            entry = project.find(str(event.get("tree")))
            worktree = project.worktree(entry) if entry else None
            if entry and worktree and entry.phase == "ready" and not worktree.missing:
                report.info(f"{name} has been restored already")
                return create.result(entry, worktree.path, report, created=False)
            break
        if event["event"] == "remove" and event.get("branch") == name:
            tip = project.repo.commit(str(event.get("tip") or ""))
            if event.get("rescue") or not tip:
                break
            report.info(f"the tree of {name} held nothing unique, so it comes back from its commit")
            branch = request.branch or name
            return create.ensure_ready(project, replace(request, branch=branch, start=tip), report)
    return None
