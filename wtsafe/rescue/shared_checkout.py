"""Taking the uncommitted work out of the shared checkout, for a carry or for the watchdog's repair.

Others may be writing there, so no file is ever overwritten. Each is renamed out and only then compared
with the rescue, and its replacement is linked in. A journal lets the next caller undo the first half,
or finish the second.
"""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import Literal

import msgspec

from wtsafe import layout
from wtsafe.errors import Refused, WtsafeError
from wtsafe.git import history, plumbing, status, worktrees
from wtsafe.git.gateway import Git
from wtsafe.git.plumbing import GITLINK
from wtsafe.layout import Checkout
from wtsafe.model import Record
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import records, replace_files
from wtsafe.rescue.inventory import Inventory, take
from wtsafe.rescue.journal import VERSION, Journal, close, pending, write
from wtsafe.state import events
from wtsafe.system import files, locks, mover
from wtsafe.text import count, some


class Repair(Record, frozen=True):
    """Its fields are empty if nothing needed saving."""

    rescue_ref: str = ""
    rescue_id: str = ""
    restore_command: str = ""
    paths: tuple[str, ...] = ()


def put_back(project: Project, report: Reporter) -> Repair:
    """Rescue the shared checkout's work, and put it back on the protected branch. Repeatable."""
    with lock(project):
        shared = require_shared(project)
        done = recover_interrupted_move(project, report)
        target, target_branch = _destination(project, shared)
        on = worktrees.head_branch(shared.git_dir) or ""
        arrived = on == project.protected or (
            not on and not target_branch and Git(shared.root).maybe("rev-parse", "HEAD") == target
        )
        if not arrived:
            again = move_work_out(project, "watchdog", on, report, target, target_branch)
            done = again if again.rescue or done is None else done
    if done is None or done.reason != "watchdog" or not done.rescue:
        return Repair()
    command = records.restore_command(project, done.rescue)
    return Repair(records.PREFIX + done.rescue, done.rescue, command, tuple(done.paths))


def unfinished_repair(project: Project) -> bool:
    """Whether a killed repair or carry has left the shared checkout half changed. `put_back` ends either."""
    return pending(project) is not None and not locks.is_held(project.state.shared_lock)


def lock(project: Project) -> contextlib.AbstractContextManager[None]:
    return locks.lock(
        project.state.shared_lock,
        waiting_for="another wtsafe command in the shared checkout",
        outlive=True,
    )


def require_shared(project: Project) -> Checkout:
    if project.shared is None:
        raise WtsafeError(
            "no_shared_checkout",
            f"{project.home} has no shared checkout to take changes from.",
            "Run the command without --carry.",
        )
    return project.shared


def recover_interrupted_move(project: Project, report: Reporter) -> Journal | None:
    """Undo or finish what a killed caller began. Returns its journal if it was finished."""
    with lock(project):
        journal = pending(project)
        if journal and journal.stage == "in":
            _finish(project, journal, report)
            return journal
        if journal:
            _undo(project, journal, report)
    return None


def move_work_out(
    project: Project,
    reason: Literal["carry", "watchdog"],
    branch: str,
    report: Reporter,
    target: str = "",
    target_branch: str = "",
) -> Journal:
    """Rescue the work, and leave a clean checkout of `target` (default: HEAD). Hold the lock, and settle first."""
    shared = require_shared(project)
    _check_quiet(shared)
    with take(
        project.repo, shared.git_dir, shared.root, project.protected_commits(), (layout.REPO_CONFIG,)
    ) as found:
        if not (target or found.head):
            raise WtsafeError(
                "no_commits", f"{shared.root} has no commit to start from.", "Make a first commit."
            )
        journal = Journal(
            reason=reason,
            branch=branch,
            head=found.head,
            on=found.on,
            target=target or found.head,
            target_branch=target_branch if target else found.on,
            ignored=_ignored_paths(shared.root),
        )
        _plan(journal, found, project.repo.flag("core.ignorecase"))
        if reason == "carry" and not journal.paths:
            return journal
        stranded = history.stranded(project.git, [found.head]) if target and found.head else []
        journal.rescue = records.new_id() if journal.paths or stranded else ""
        write(project, journal)
        try:
            blobs = _save(project, journal, found, len(stranded)) if journal.rescue else {}
            replace_files.prepare(shared, found, journal.target, journal.incoming)
            journal.outgoing = {
                path: blobs.get(path) or replace_files.unchanged_id(found, path) for path in journal.outgoing
            }
            write(project, journal)
            replace_files.take_out(shared, journal.outgoing)
            _check_git_unchanged(shared, found)
            write(project, msgspec.structs.replace(journal, stage="in"))
        except (WtsafeError, OSError):
            with contextlib.suppress(WtsafeError, OSError):
                _undo(project, journal, report)
            raise
    _finish(project, journal, report)
    return journal


def _destination(project: Project, shared: Checkout) -> tuple[str, str]:
    tip = project.repo.tip(project.protected)
    if project.config.watchdog.return_to == "detached" and (commit := _upstream(project) or tip):
        return commit, ""
    if tip is None:
        raise WtsafeError(
            "no_protected_branch",
            f"the protected branch, {project.protected}, doesn't exist.",
            "Make it, or set repo.protected in the config.",
        )
    for other in project.worktrees():
        if other.branch == project.protected and other.git_dir != shared.git_dir:
            raise Refused(
                "branch_checked_out",
                f"{project.protected} is checked out in {other.path}, so the shared checkout can't return to it.",
                "Switch that worktree to another branch.",
            )
    return tip, project.protected


def _upstream(project: Project) -> str | None:
    return project.repo.commit(project.upstream) if project.upstream else None


def _check_quiet(shared: Checkout) -> None:
    if operation := worktrees.operation(shared.git_dir):
        raise Refused(
            "operation_in_progress",
            f"the shared checkout has a {operation} in progress.",
            "Finish or abort it there, then run the command again.",
        )
    for _ in range(100):
        if not (shared.git_dir / "index.lock").exists():
            return
        time.sleep(0.02)
    raise replace_files.index_locked(shared)


def _plan(journal: Journal, found: Inventory, fold: bool) -> None:
    """What differs from the target. What git is told to overlook stays, unless the target changes it."""
    target = plumbing.tree_entries(found.git, journal.target)
    changes = status.changes(found.root)
    edited = {*found.raw, *found.deleted}
    staged = {c.path for c in changes if c.code[0] not in " ?" or c.code == " A"}
    uncommitted = staged | {change.path for change in changes if change.path in edited}
    moved = {p for p in target.keys() | found.index.keys() if target.get(p) != found.index.get(p)} | staged
    journal.paths = sorted(uncommitted | (moved & edited))
    touched = sorted(moved | uncommitted)
    # Unchanged entries too: one that remembers another size would make its file look edited.
    journal.before = {path: found.index.get(path, []) for path in touched}
    journal.after = {path: target.get(path, []) for path in touched}
    journal.outgoing = {path: "" for path in touched if path in found.present}
    journal.incoming = [p for p in touched if p in target and not target[p][0].startswith(GITLINK)]
    if blocked := replace_files.obstacles(found, journal.outgoing.keys(), journal.incoming, fold):
        raise Refused(
            "would_overwrite",
            f"putting the shared checkout back would overwrite what git doesn't hold: {some(blocked)}.",
            "Nothing was changed. Move that out of the way, then run the command again.",
        )


def _save(project: Project, journal: Journal, found: Inventory, stranded: int) -> dict[str, str]:
    holds = [count(len(journal.paths), "changed file")] if journal.paths else []
    holds += [f"{count(stranded, 'commit')} on no branch"] if stranded else []
    details = {"branch": journal.branch, "tip": found.head, "path": str(found.root), "holds": tuple(holds)}
    return records.save(project, found, journal.rescue, journal.reason, [], **details)[1].blobs


def _check_git_unchanged(shared: Checkout, found: Inventory) -> None:
    _check_quiet(shared)
    git = plumbing.for_checkout(shared.git_dir, shared.root)
    if _head(shared) != (found.head, found.on) or plumbing.entries(git) != found.index:
        raise replace_files.changed("HEAD or the index")


def _head(shared: Checkout) -> tuple[str, str]:
    commit = plumbing.for_checkout(shared.git_dir).maybe("rev-parse", "-q", "--verify", "HEAD")
    return commit or "", worktrees.head_branch(shared.git_dir) or ""


def _undo(project: Project, journal: Journal, report: Reporter) -> None:
    shared = require_shared(project)
    if displaced := replace_files.put_back(shared, journal.outgoing):
        _keep_aside(project, journal, displaced, "written again while it was out of the checkout", report)
    elif journal.rescue and project.repo.commit(records.PREFIX + journal.rescue):
        records.forget(project, journal.rescue)
    replace_files.clear(shared)
    close(project)


def _finish(project: Project, journal: Journal, report: Reporter) -> None:
    shared = require_shared(project)
    git = plumbing.for_checkout(shared.git_dir, shared.root)
    ours = _head(shared) == (journal.head, journal.on)
    if occupied := replace_files.bring_in(shared, journal.outgoing, journal.incoming):
        report.warn(f"written in the shared checkout meanwhile, and left as it is: {some(occupied)}")
    replace_files.change_index(shared, journal.before, journal.after, len(journal.target))
    for path, lines in journal.after.items():
        if lines and lines[0].startswith(GITLINK):
            with contextlib.suppress(OSError):
                (shared.root / path).mkdir(parents=True)
    if ours and journal.reason == "watchdog":
        _move_head(project, git, journal)
    if (shared.git_dir / "info/sparse-checkout").exists():
        Git(shared.root).run("sparse-checkout", "reapply", check=False, own_process_group=True)
    _keep_ignored(project, shared.root, journal.ignored, report)
    # In this order: a file that nobody has open can't change any more.
    held = replace_files.still_open(shared, journal.outgoing) if journal.rescue else {}
    if late := held | replace_files.written_since(shared, journal.outgoing):
        _keep_aside(project, journal, late, "open in some process as it left the checkout", report)
    if journal.rescue and (record := records.find(project, journal.rescue)):
        if journal.reason == "carry":
            note = json.dumps({"version": VERSION, "branch": journal.branch, "paths": journal.paths})
            files.write_atomic(records.carry_note(project, record.id), note)
        records.announce(project, record)
    replace_files.clear(shared)
    close(project)


def _move_head(project: Project, git: Git, journal: Journal) -> None:
    message = (
        "-m",
        f"checkout: moving from {journal.on or journal.head} to {journal.target_branch or journal.target}",
    )
    # If the branch has moved since a kill, the files are of the old commit. The next repair takes it from there.
    if journal.target_branch and project.repo.tip(journal.target_branch) == journal.target:
        git.run(
            "symbolic-ref",
            *message,
            "HEAD",
            f"refs/heads/{journal.target_branch}",
            retry=True,
            own_process_group=True,
        )
    else:
        git.run(
            "update-ref", "--no-deref", *message, "HEAD", journal.target, retry=True, own_process_group=True
        )


def _keep_aside(
    project: Project, journal: Journal, taken: dict[str, Path], why: str, report: Reporter
) -> None:
    """Versions that the snapshot may lack go to the archive, from which a restore lays them over it."""
    folder = records.make_archive(project, journal.rescue or records.new_id()) / "files"
    for name, path in taken.items():
        if not os.path.lexists(folder / name):
            mover.transfer(path, folder / name)
    report.warn(f"{some(list(taken))}: {why}; that version is in {folder}")
    if journal.rescue and (record := records.find(project, journal.rescue)):
        report.warn(
            f"it belongs to a rescue, which is {record.kept}:  {records.restore_command(project, record.id)}"
        )
    events.append(project.state, "kept_aside", folder=folder, paths=list(taken)[:50])


def _ignored_paths(root: Path) -> list[str]:
    """The files and folders that a rule matches. A folder's name ends in a slash."""
    options = ("--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames")
    fields = Git(root).fields("status", *options, "--ignore-submodules=all")
    return [field[3:] for field in fields if field.startswith("!!")]


def _keep_ignored(project: Project, root: Path, before: list[str], report: Reporter) -> None:
    """Exclude whatever git now shows of the paths that it ignored `before`. Repeatable.

    A move can take away the rule that covered a file. Left in plain sight, a secret would enter git with
    the next carry, or the next `git add -A`.
    """
    if not before:
        return
    git, ignored = Git(root), set(before)
    # A folder that now holds tracked files must go on showing new ones.
    used = {folder for path in git.fields("ls-files", "-z") for folder in mover.parents(path)}
    exposed = set()
    for path in git.fields("ls-files", "-z", "--others", "--exclude-standard"):
        folder = next((name for name in mover.parents(path) if f"{name}/" in ignored), None)
        if folder or path in ignored:
            exposed.add(f"{folder}/" if folder and folder not in used else path)
    # A rule is one line.
    if names := sorted(name for name in exposed if "\n" not in name):
        for name in names:
            project.repo.exclude(name)
        report.warn(f"added to info/exclude, since the rules that ignored them have left: {some(names)}")
