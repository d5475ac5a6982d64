"""The steps of a removal, once it has been decided on. Run again, they go on from where a kill left them.

1. The tree is renamed aside. From then on, no write by its path can slip in behind the snapshot.
2. What is unique is saved. If that fails, the tree is renamed back.
3. A second rename marks it as saved. Only then is anything deleted.
"""

import contextlib
import json
import os
from pathlib import Path

import msgspec

from wtsafe import errors
from wtsafe.branches import landed
from wtsafe.errors import WtsafeError
from wtsafe.git import history, worktrees
from wtsafe.model import Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import rebuildable, records
from wtsafe.rescue.inventory import Inventory, take
from wtsafe.rescue.records import NestedRemoval, Reason, Rescue
from wtsafe.runtime import ports
from wtsafe.state import events, registry
from wtsafe.system import busy, files, mover, trash
from wtsafe.system.busy import workers_in
from wtsafe.text import count, some
from wtsafe.trees import checkout

_LOCK_REASON = "wtsafe is removing this tree"
_INNER_FILE = "wtsafe-inner.json"


class Outcome(Record, frozen=True):
    rescue: Rescue | None
    branch_deleted: bool


def begun(project: Project, entry: Entry) -> bool:
    """Whether a removal has got as far as moving the tree. Before that, it can still be refused."""
    worktree = project.worktree(entry)
    return entry.phase == "removing" and (worktree is None or worktree.missing)


def cancel(project: Project, entry: Entry) -> None:
    """Call off a removal that has not begun."""
    admin = registry.git_dir_of(project.state, entry)
    if worktrees.lock_reason(admin) == _LOCK_REASON:
        (admin / "locked").unlink()
    if entry.phase == "removing":
        registry.update(
            project.state, entry, phase="ready" if entry.provisioned else "provisioning", rescue=""
        )
    else:
        registry.update(project.state, entry, phase=entry.phase, rescue=entry.rescue)


def note_inner(admin: Path, inner: NestedRemoval) -> None:
    """Remember a nested tree before it goes, for the outer tree's rescue."""
    known = [other for other in inner_trees(admin) if other.place != inner.place]
    files.write_atomic(admin / _INNER_FILE, json.dumps(msgspec.to_builtins([*known, inner])))


def dismantle(
    project: Project, entry: Entry, reason: Reason, thorough: bool, report: Reporter, rescue_id: str = ""
) -> Outcome:
    """Rescue and remove. With `thorough`, a mode or an empty folder is reason enough for a rescue."""
    worktree = project.worktree(entry)
    path = worktree.path if worktree else Path(entry.path)
    before = entry
    if entry.phase != "removing":
        changes = {"phase": "removing", "rescue": rescue_id or records.new_id(), "path": str(path)}
        entry = registry.update(project.state, entry, **changes)
    aside, saved = _asides(entry, path)
    if worktree:
        try:
            _save(project, entry, worktree, reason, thorough, report)
        except (WtsafeError, OSError) as error:
            with contextlib.suppress(WtsafeError, OSError):
                _undo(project, entry, before, worktree)
            cause = errors.wrap(error)
            where = f"is in {aside} for now" if aside.exists() else "was not removed"
            message = f"the tree of {label(entry)} could not be rescued, and {where}: {cause.message}"
            raise WtsafeError(cause.code, message, cause.hint) from error
    elif aside.exists():
        report.warn(f"git no longer knows the tree of {label(entry)}, so its files were left in {aside}")
    record = records.find(project, entry.rescue)
    trash.discard(saved, project.storage.trash)
    if worktree:
        with project.repo.admin_lock():
            if record and not (records.archive(project, record.id) / "git").exists():
                mover.transfer(worktree.git_dir, records.make_archive(project, record.id) / "git")
            checkout.forget_worktree(project, worktree.git_dir)
    if os.path.lexists(path):
        report.warn(f"{path} is not the tree that git knew there, and was left alone")
    tip = project.repo.tip(entry.branch) if entry.branch else None
    deleted = bool(tip) and _delete_branch(project, entry, tip or "", record, report)
    ports.release(entry.token)
    checkout.discard_staging(project, entry)
    if record:
        records.announce(project, record)
    details = {"tip": tip, "branch_deleted": deleted, "rescue": record and record.id, "reason": reason}
    events.append(project.state, "remove", branch=label(entry), path=path, **details)
    registry.drop(project.state, entry)
    return Outcome(record, deleted)


def _asides(entry: Entry, path: Path) -> tuple[Path, Path]:
    # Beside it: on its filesystem, and with its relative links still leading where they did.
    return path.with_name(f".wtsafe-removing-{entry.token}"), path.with_name(f".wtsafe-removed-{entry.token}")


def _save(
    project: Project, entry: Entry, worktree: Worktree, reason: Reason, thorough: bool, report: Reporter
) -> None:
    aside, saved = _asides(entry, worktree.path)
    if worktree.locked is None:
        # While the folder is away, a `git worktree prune` would take the index and HEAD.
        files.write_atomic(worktree.git_dir / "locked", _LOCK_REASON)
    if aside.exists():
        _take_back(project, entry, aside)
    elif not worktree.missing:
        os.rename(worktree.path, aside)
    else:
        if not saved.exists() and records.find(project, entry.rescue) is None:
            with take(project.repo, worktree.git_dir, None, []) as found:
                _rescue(project, entry, worktree, found, [], reason)
        return
    # A process whose current folder is in there moved with it, and can write at any time.
    workers = workers_in(aside, "open files")
    # In a rebase or bisect, HEAD may be older than the rule that ignores a secret.
    tips = (project.repo.tip(name) for name in {entry.branch, worktree.branch} if name)
    rules = [*project.protected_commits(), *filter(None, tips)]
    with take(project.repo, worktree.git_dir, aside, rules) as found:
        left = rebuildable.sift(found, project.shared_root)
        holds = [count(len(left.unique), "ignored or nested item")] if left.unique else []
        if workers:
            holds.append("the whole folder, which was in use")
        elif thorough and not holds and not found.dirty and (left.minor or found.modes):
            holds.append("file modes, empty folders or copied files")
        record = _rescue(project, entry, worktree, found, holds, reason)
    store = records.archive(project, entry.rescue) / "files"
    if record and workers:
        report.warn(f"{busy.describe(workers)} still works in the tree; what it writes there goes to {store}")
        mover.transfer(aside, store, rebuildable.is_rebuildable)
    elif record:
        for name in sorted(set(found.rest) - set(left.rebuildable)):
            mover.transfer(aside / name, store / name, rebuildable.is_rebuildable)
    if aside.exists():
        os.rename(aside, saved)
    if record:
        if left.unique:
            report.info(f"archived from {label(entry)}: {some(left.unique, 10)}")
        (store / ".git").unlink(missing_ok=True)
        for name in left.rebuildable:
            if os.path.lexists(store / name):
                with contextlib.suppress(OSError):
                    saved.mkdir(exist_ok=True)
                    os.rename(store / name, saved / f".wtsafe-{files.new_token()}")


def _rescue(
    project: Project, entry: Entry, worktree: Worktree, found: Inventory, holds: list[str], reason: Reason
) -> Rescue | None:
    """Save the snapshot, if the files, `holds` or the admin folder have anything unique."""
    git, admin = project.git, worktree.git_dir
    tip = (project.repo.tip(entry.branch) or "") if entry.branch else ""
    commits = history.held_by(admin)
    logged = [tip, *history.reflog(git, f"refs/heads/{entry.branch}")] if tip else []
    if tip and _branch_may_go(project, entry, tip):
        commits += logged
        stranded = history.stranded(git, commits, without=entry.branch)
    else:
        stranded = history.stranded(git, commits, held=logged)
    changed = len(found.raw) + len(found.deleted)
    operation = worktrees.operation(admin)
    inner = inner_trees(admin)
    candidates = {
        count(changed, "changed file"): changed,
        "staged changes": found.staged,
        f"{count(len(stranded), 'commit')} on no branch": stranded,
        f"an unfinished {operation}": operation,
        "submodule commits": history.submodules_with_commits(admin),
        "work in nested trees": any(_has_rescue(tree) for tree in inner),
    }
    holds = [*(text for text, applies in candidates.items() if applies), *holds]
    if not holds:
        return None
    return records.save(
        project,
        found,
        entry.rescue,
        reason,
        history.heads(git, commits, found.head),
        branch=entry.branch,
        tip=tip,
        path=str(worktree.path),
        holds=tuple(holds),
        archive=str(records.make_archive(project, entry.rescue)),
        git_dir=str(admin),
        owner=entry.owner,
        base=entry.base,
        deps_mode=entry.deps_mode,
        inner=inner,
    )[0]


def _take_back(project: Project, entry: Entry, aside: Path) -> None:
    """Undo a rescue that was begun, so that the folder is whole again."""
    archive = records.archive(project, entry.rescue)
    mover.merge(archive / "files", aside, replace=False)
    files.delete(archive)
    if project.repo.commit(records.PREFIX + entry.rescue):
        records.forget(project, entry.rescue)


def _undo(project: Project, entry: Entry, before: Entry, worktree: Worktree) -> None:
    aside, _ = _asides(entry, worktree.path)
    if aside.exists():
        _take_back(project, entry, aside)
        os.rename(aside, worktree.path)
    if not begun(project, entry) or (worktree.missing and before.phase != "removing"):
        cancel(project, before)


def _branch_may_go(project: Project, entry: Entry, tip: str) -> bool:
    elsewhere = (w for w in project.worktrees() if w.git_dir != registry.git_dir_of(project.state, entry))
    # Someone's `release`, which an agent only looked at, has not landed just because it is behind.
    borrowed = entry.attached and tip == entry.base != entry.landed
    return (
        entry.branch != project.protected
        and not borrowed
        and all(worktree.branch != entry.branch for worktree in elsewhere)
        and landed.adds_nothing(project, entry, tip)
    )


def _delete_branch(project: Project, entry: Entry, tip: str, record: Rescue | None, report: Reporter) -> bool:
    """Delete a landed branch, if every commit that it or its reflog has is safe elsewhere."""
    git, ref = project.git, f"refs/heads/{entry.branch}"
    if not _branch_may_go(project, entry, tip):
        return False
    # A branch that is needed to restore the tree as it was comes back from the record.
    with project.repo.admin_lock():
        commits = [tip, *history.reflog(git, ref)]
        if history.stranded(git, commits, without=entry.branch, held=[record.ref] if record else []):
            return False
        result = git.run("update-ref", "-d", ref, tip, check=False, retry=True, own_process_group=True)
        if result.status:
            report.warn(f"the branch {entry.branch} has landed, but could not be deleted: {result.err}")
        elif any(key.rpartition(".")[0] == f"branch.{entry.branch}" for key in project.repo.settings):
            git.run(
                "config",
                "--remove-section",
                f"branch.{entry.branch}",
                check=False,
                retry=True,
                own_process_group=True,
            )
    return result.status == 0


def inner_trees(admin: Path) -> tuple[NestedRemoval, ...]:
    try:
        return msgspec.convert(json.loads((admin / _INNER_FILE).read_text()), tuple[NestedRemoval, ...])
    except FileNotFoundError:
        return ()


def _has_rescue(inner: NestedRemoval) -> bool:
    return (
        os.path.isdir(inner.repository)
        and records.find(Project.open(inner.repository), inner.rescue) is not None
    )
