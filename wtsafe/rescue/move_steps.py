"""The steps by which work leaves the shared checkout. `shared_checkout` holds the lock and calls them.

Others may be writing there, so no file is ever overwritten. A move has two stages, named in its journal:

out  The work is saved in a rescue. Each file is renamed out, and only then compared with the rescue.
     `undo` puts everything back.
in   Clean files are linked in, and the index and HEAD follow. `finish` does that, and can be repeated.
"""

import contextlib
import json
import os
import time
from pathlib import Path

import msgspec

from wtsafe.errors import Refused
from wtsafe.git import durable, plumbing, status, worktrees
from wtsafe.git.gateway import Git
from wtsafe.layout import Checkout
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import in_use, records, replace_files
from wtsafe.rescue.inventory import Inventory
from wtsafe.rescue.journal import VERSION, Journal, close, write
from wtsafe.state import events
from wtsafe.system import disk, files, mover
from wtsafe.text import count, some

# Two seconds in all, for a git command to release `index.lock`.
_LOCK_TRIES = 100
_LOCK_PAUSE = 0.02


def require_git_idle(shared: Checkout) -> None:
    """Refuse during a merge, rebase or the like, or if a git command keeps the index locked."""
    if operation := worktrees.operation(shared.git_dir):
        raise Refused(
            "operation_in_progress",
            f"the shared checkout has a {operation} in progress.",
            "Finish or abort it there, then run the command again.",
        )
    for _ in range(_LOCK_TRIES):
        if not (shared.git_dir / "index.lock").exists():
            return
        time.sleep(_LOCK_PAUSE)
    raise replace_files.index_locked(shared)


def plan(journal: Journal, found: Inventory, *, ignore_case: bool) -> None:
    """Fill the journal with the files and index entries that must change to reach its target.

    A file that git is told to overlook stays as it is, unless the target changes it.
    """
    target = plumbing.tree_entries(found.git, journal.target)
    changes = status.changes(found.root)
    edited = {*found.raw, *found.deleted}
    staged = {change.path for change in changes if change.staged}
    uncommitted = staged | {change.path for change in changes if change.path in edited}
    changed_in_index = set(staged)
    for path in target.keys() | found.index.keys():
        if target.get(path) != found.index.get(path):
            changed_in_index.add(path)
    journal.paths = sorted(uncommitted | (changed_in_index & edited))

    for path in sorted(changed_in_index | uncommitted):
        # Unchanged entries too: one that remembers another size would make its file look edited.
        journal.before[path] = found.index.get(path, [])
        journal.after[path] = target.get(path, [])
        if path in found.present:
            journal.outgoing[path] = ""  # `take_out` fills in the ID
        if path in target and not plumbing.is_submodule(target[path]):
            journal.incoming.append(path)

    blocked = replace_files.obstacles(found, journal.outgoing, journal.incoming, ignore_case=ignore_case)
    if blocked:
        raise Refused(
            "would_overwrite",
            f"putting the shared checkout back would overwrite what git doesn't hold: {some(blocked)}.",
            "Nothing was changed. Move that out of the way, then run the command again.",
        )


def take_out(project: Project, shared: Checkout, journal: Journal, found: Inventory, stranded: int) -> None:
    """The "out" stage. `stranded` counts the commits that only the detached HEAD holds."""
    saved_ids: dict[str, str] = {}
    if journal.rescue:
        saved_ids = _save(project, journal, found, stranded)
    else:
        # The files that go are then held by commits alone.
        durable.sync_repository(project.repo.common_dir)
    replace_files.prepare(shared, found, journal.target, journal.incoming)
    journal.outgoing = {
        path: saved_ids.get(path) or replace_files.unchanged_id(found, path) for path in journal.outgoing
    }
    write(project, journal)
    replace_files.take_out(shared, journal.outgoing)
    in_use.require_unused(project, shared, moves_head=journal.reason == "watchdog")
    _require_git_unchanged(shared, found)
    write(project, msgspec.structs.replace(journal, stage="in"))


def undo(project: Project, shared: Checkout, journal: Journal, report: Reporter) -> None:
    """Put back the files that were taken out. The rescue is kept only if one of them has lost its place."""
    if displaced := replace_files.put_back(shared, journal.outgoing):
        _archive(project, journal, displaced, "written again while it was out of the checkout", report)
    elif journal.rescue and project.repo.commit(records.PREFIX + journal.rescue):
        records.forget(project, journal.rescue)
    replace_files.clear(shared)
    close(project)


def finish(project: Project, shared: Checkout, journal: Journal, report: Reporter) -> None:
    """The "in" stage."""
    head_unchanged = _head(shared) == (journal.head, journal.on)
    if occupied := replace_files.bring_in(shared, journal.outgoing, journal.incoming):
        report.warn(f"written in the shared checkout meanwhile, and left as it is: {some(occupied)}")
    replace_files.change_index(shared, journal.before, journal.after, len(journal.target))
    for path, lines in journal.after.items():
        if lines and plumbing.is_submodule(lines):
            with contextlib.suppress(OSError):
                (shared.root / path).mkdir(parents=True)
    if head_unchanged and journal.reason == "watchdog":
        # A command may have begun while the files came in. The journal stays, for the next pass.
        in_use.require_unused(project, shared, moves_head=True)
        if _head(shared) == (journal.head, journal.on):
            _move_head(project, shared, journal)
    if (shared.git_dir / "info/sparse-checkout").exists():
        Git(shared.root).run("sparse-checkout", "reapply", check=False, own_process_group=True)
    _keep_ignored(project, shared.root, journal.ignored, report)
    _archive_late_writes(project, shared, journal, report)
    if record := _rescue_of(project, journal):
        if journal.reason == "carry":
            note = json.dumps({"version": VERSION, "branch": journal.branch, "paths": journal.paths})
            files.write_atomic(records.carry_note(project, record.id), note)
        records.announce(project, record)
    replace_files.clear(shared)
    close(project)


def _save(project: Project, journal: Journal, found: Inventory, stranded: int) -> dict[str, str]:
    """Write the journal's rescue. Returns the ID of each file that it stored byte for byte."""
    holds = []
    if journal.paths:
        holds.append(count(len(journal.paths), "changed file"))
    if stranded:
        holds.append(f"{count(stranded, 'commit')} on no branch")
    details = records.Details(branch=journal.branch, tip=found.head, path=str(found.root), holds=tuple(holds))
    return records.save(project, found, journal.rescue, journal.reason, keep=[], details=details).blobs


def _rescue_of(project: Project, journal: Journal) -> records.Rescue | None:
    return records.find(project, journal.rescue) if journal.rescue else None


def _require_git_unchanged(shared: Checkout, found: Inventory) -> None:
    require_git_idle(shared)
    git = plumbing.for_checkout(shared.git_dir, shared.root)
    if _head(shared) != (found.head, found.on) or plumbing.entries(git) != found.index:
        raise replace_files.changed("HEAD or the index")


def _head(shared: Checkout) -> tuple[str, str]:
    """HEAD's commit and branch. Either can be empty."""
    commit = plumbing.for_checkout(shared.git_dir).maybe("rev-parse", "-q", "--verify", "HEAD")
    return commit or "", worktrees.head_branch(shared.git_dir) or ""


def _move_head(project: Project, shared: Checkout, journal: Journal) -> None:
    source = journal.on or journal.head
    destination = journal.target_branch or journal.target
    # Worded as git words it, so that `git checkout -` finds the way back.
    message = f"checkout: moving from {source} to {destination}"
    if journal.target_branch and project.repo.tip(journal.target_branch) == journal.target:
        command = ["symbolic-ref", "-m", message, "HEAD", f"refs/heads/{journal.target_branch}"]
    else:
        # Also if the branch has moved since a kill: the files are those of the old commit, and the
        # next repair takes it from there.
        command = ["update-ref", "--no-deref", "-m", message, "HEAD", journal.target]
    plumbing.for_checkout(shared.git_dir, shared.root).run(*command, retry=True, own_process_group=True)
    durable.sync_ref(shared.git_dir, "HEAD")


def _archive_late_writes(project: Project, shared: Checkout, journal: Journal, report: Reporter) -> None:
    """Keep the outgoing files that have been written to since they were saved, or still may be."""
    late: dict[str, Path] = {}
    # In this order: a file that nobody has open can't change any more.
    if journal.rescue:
        late.update(replace_files.still_open(shared, journal.outgoing))
    late.update(replace_files.written_since(shared, journal.outgoing))
    if late:
        _archive(project, journal, late, "open in some process as it left the checkout", report)


def _archive(project: Project, journal: Journal, taken: dict[str, Path], why: str, report: Reporter) -> None:
    """Move versions that the snapshot may lack to the archive, from which a restore lays them over it."""
    folder = records.make_archive(project, journal.rescue or records.new_id()) / "files"
    for name, path in taken.items():
        if not os.path.lexists(folder / name):
            mover.transfer(path, folder / name)
    disk.sync_whole(folder)
    report.warn(f"{some(list(taken))}: {why}; that version is in {folder}")
    if record := _rescue_of(project, journal):
        command = records.restore_command(project, record.id)
        report.warn(f"it belongs to a rescue, which is {record.kept}:  {command}")
    events.append(project.state, "kept_aside", folder=folder, paths=list(taken)[:50])


def _keep_ignored(project: Project, root: Path, before: list[str], report: Reporter) -> None:
    """Exclude whatever git now shows of the paths that it ignored `before`. Repeatable.

    A move can take away the rule that covered a file. Left in plain sight, a secret would enter git with
    the next carry, or the next `git add -A`.
    """
    if not before:
        return
    git = Git(root)
    was_ignored = set(before)
    tracked_folders: set[str] = set()
    for path in git.fields("ls-files", "-z"):
        tracked_folders.update(mover.parents(path))
    exposed = set()
    for path in git.fields("ls-files", "-z", "--others", "--exclude-standard"):
        folder = next((name for name in mover.parents(path) if f"{name}/" in was_ignored), None)
        # A folder that now holds tracked files must go on showing new ones, so it isn't excluded whole.
        if folder and folder not in tracked_folders:
            exposed.add(f"{folder}/")
        elif folder or path in was_ignored:
            exposed.add(path)
    # A rule is one line.
    names = sorted(name for name in exposed if "\n" not in name)
    for name in names:
        project.repo.exclude(name)
    if names:
        report.warn(f"added to info/exclude, since the rules that ignored them have left: {some(names)}")
