"""Changing a tree's files, index and branch to a result that has been worked out. Hold the branch's lock.

An agent may be writing there, so no file is ever overwritten. The journal names the stage:

out         The tree is saved in a rescue, and the old files are renamed out. An interruption is undone.
in          The new files are linked in, and the index and the branch follow. An interruption is finished.
submodules  They follow the index.
"""

import contextlib
import dataclasses
import os
import time
from pathlib import Path

from msgspec.structs import replace

from wtsafe import errors
from wtsafe.errors import Refused, WtsafeError
from wtsafe.git import durable, plumbing, worktrees
from wtsafe.git.gateway import Git, nul_separated
from wtsafe.layout import Checkout
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import inventory, records, replace_files
from wtsafe.rescue.inventory import Inventory
from wtsafe.state import events, registry
from wtsafe.syncing import journal, merging, submodule_updates
from wtsafe.syncing.journal import SyncJournal
from wtsafe.syncing.uncommitted import CarriedOver, Contents
from wtsafe.system import disk, files, mover
from wtsafe.text import count, some

# Two seconds in all, for a git command to release `index.lock`.
_PAUSES = (0.05, 0.15, 0.3, 0.5, 1)
# The refusals of `replace_files` speak of the shared checkout.
_FOR_A_TREE = ("the shared checkout", "the tree")


def plan(move: SyncJournal, found: Inventory, now: Contents, then: CarriedOver) -> None:
    """Fill the journal with the files and index entries that must change."""
    for path, lines in merging.changes(found.git, now.files, then.files.tree).items():
        if path in found.present:
            move.outgoing[path] = ""  # `TreeUpdate` fills in the ID
        if lines and not plumbing.is_submodule(lines):
            move.incoming.append(path)
    move.after = merging.changes(found.git, now.staged, then.staged) | then.files.conflicts
    move.before = {path: found.index.get(path, []) for path in move.after}
    if found.flagged:
        flags = inventory.flagged(found.git)
        for path, lines in move.after.items():
            if path in flags and path in found.present and lines and not plumbing.is_conflict(lines):
                move.flags[path] = flags[path]


def recover(project: Project, entry: Entry, report: Reporter) -> SyncJournal | None:
    """Undo or finish the tree's interrupted sync, if it has one. Returns its journal if it was finished."""
    with project.branch_lock(label(entry)):
        worktree = project.worktree(entry)
        if worktree is None or worktree.missing:
            return None
        checkout = Checkout(worktree.path, worktree.git_dir, project.repo.common_dir)
        return TreeUpdate(project, entry, checkout, report).recover()


class TreeUpdate:
    def __init__(self, project: Project, entry: Entry, checkout: Checkout, report: Reporter) -> None:
        self.project = project
        self.entry = entry
        self.checkout = checkout
        self.report = report
        self.git = plumbing.for_checkout(checkout.git_dir, checkout.root)

    def apply(self, move: SyncJournal, found: Inventory, then: CarriedOver, *, fast_forward: bool) -> None:
        try:
            self._require_unchanged(found)
            journal.write(self.checkout.git_dir, move)
            self._take_out(move, found, then)
        except BaseException as error:
            with contextlib.suppress(WtsafeError, OSError):
                self.recover()
            if isinstance(error, Refused):
                raise Refused(error.code, error.message.replace(*_FOR_A_TREE), error.hint) from None
            raise
        nothing_at_stake = fast_forward and self._stays_in_history(move, found)
        self._finish(replace(move, stage="in"), keep_rescue=not nothing_at_stake)

    def recover(self) -> SyncJournal | None:
        """Undo or finish a sync that was interrupted. Returns its journal if it was finished."""
        move = journal.pending(self.project, self.checkout.git_dir)
        if move is None:
            return None
        if move.on not in ("", self.entry.branch) and not self.project.repo.tip(move.on):
            move = replace(move, on=self.entry.branch)  # it has been renamed since
        if move.stage == "out":
            self._undo(move)
            return None
        self._finish(move)
        return move

    def _stays_in_history(self, move: SyncJournal, found: Inventory) -> bool:
        """Whether the branch's history will hold the whole state before the sync."""
        if found.dirty:
            return False
        if any(path in found.modes for path in move.outgoing):
            return False
        return self.project.repo.is_ancestor(move.old, move.new)

    def _take_out(self, move: SyncJournal, found: Inventory, then: CarriedOver) -> None:
        self._save(move, found, then)
        replace_files.prepare(self.checkout, self._for_writing(move, found), then.files.tree, move.incoming)
        # The result was worked out from the files as the inventory found them, which may be minutes ago.
        move.outgoing = {path: replace_files.unchanged_id(found, path) for path in move.outgoing}
        journal.write(self.checkout.git_dir, move)
        replace_files.take_out(self.checkout, move.outgoing)
        self._require_unchanged(found)
        journal.write(self.checkout.git_dir, replace(move, stage="in"))

    def _save(self, move: SyncJournal, found: Inventory, then: CarriedOver) -> None:
        entry = self.entry
        holds = [f"{label(entry)} before a sync"]
        if changed := len(found.raw) + len(found.deleted):
            holds.append(count(changed, "changed file"))
        details = records.Details(
            branch=move.on,
            tip=move.old,
            path=str(found.root),
            holds=tuple(holds),
            git_dir=str(self.checkout.git_dir),
            owner=entry.owner,
            base=entry.base,
            parent=entry.parent,
            deps_mode=entry.deps_mode,
        )
        # Until the sync is finished, nothing else keeps its result from git's garbage collection.
        keep = [move.new, *filter(None, [move.merge_head])]
        for tree in {then.staged, then.files.tree}:
            keep.append(plumbing.make_commit(found.git, tree, [], "wtsafe: the result of a sync\n"))
        records.save(self.project, found, move.rescue, "sync", keep, details)

    def _for_writing(self, move: SyncJournal, found: Inventory) -> Inventory:
        """Git prefers the attributes on disk. Where the sync changes them, it must see no such files."""
        if all(Path(path).name != ".gitattributes" for path in (*move.outgoing, *move.incoming)):
            return found
        empty = found.scratch / "no-files"
        empty.mkdir()
        return dataclasses.replace(found, git=plumbing.for_checkout(self.checkout.git_dir, empty))

    def _require_unchanged(self, found: Inventory) -> None:
        git_dir = self.checkout.git_dir
        for pause in (*_PAUSES, None):
            if not (git_dir / "index.lock").exists():
                break
            if pause is None:
                raise replace_files.index_locked(self.checkout)
            time.sleep(pause)
        moved = self._head() != (found.head, found.on)
        if moved or worktrees.operation(git_dir) or plumbing.entries(self.git) != found.index:
            raise replace_files.changed("HEAD or the index")

    def _undo(self, move: SyncJournal) -> None:
        if displaced := replace_files.put_back(self.checkout, move.outgoing):
            self._archive(move, displaced)
        elif self._head() != (move.old, move.on) and move.outgoing:
            self.report.warn(
                f"{label(self.entry)} got a commit while a sync had files out of its tree. "
                f"They are back. Check that the commit didn't delete them: {some(list(move.outgoing))}"
            )
        if not displaced:
            records.forget(self.project, move.rescue)
        replace_files.clear(self.checkout)
        journal.close(self.checkout.git_dir)

    def _finish(self, move: SyncJournal, *, keep_rescue: bool = True) -> None:
        if move.stage == "in":
            try:
                self._bring_in(move)
            except (WtsafeError, OSError) as caught:
                error = errors.wrap(caught)
                cause = error.message.replace(*_FOR_A_TREE)
                message = f"its sync stopped part-way, and the next one will finish it: {cause}"
                raise WtsafeError("sync_unfinished", message, error.hint) from caught
            journal.write(self.checkout.git_dir, replace(move, stage="submodules"))
        replace_files.clear(self.checkout)
        submodule_updates.follow(self.project, self.checkout.root, move.before, move.after, self.report)
        disturbed = self._head() != (move.new, move.on) or records.archive(self.project, move.rescue).exists()
        keep_rescue = keep_rescue or disturbed
        if keep_rescue and (record := records.find(self.project, move.rescue)):
            records.announce(self.project, record)
        events.append(self.project.state, "sync", branch=label(self.entry), old=move.old, commit=move.new)
        journal.close(self.checkout.git_dir)
        # Last, since an interrupted sync needs the rescue to keep its result.
        if not keep_rescue:
            records.forget(self.project, move.rescue)

    def _bring_in(self, move: SyncJournal) -> None:
        checkout = self.checkout
        restore = records.restore_command(self.project, move.rescue)
        if occupied := replace_files.bring_in(checkout, move.outgoing, move.incoming):
            self.report.warn(
                f"written during the sync of {label(self.entry)}, and left without the parent's changes: "
                f"{some(occupied)}. See `git diff` there"
            )
        if self._head() in ((move.old, move.on), (move.new, move.on)):
            self._change_index(move)
            self._move_branch(move)
        else:
            self.report.warn(
                f"{label(self.entry)} moved before its sync was finished, so the parent's files are there as "
                f"uncommitted changes. Check its latest commits. The state before the sync:  {restore}"
            )
        # In this order: a file that nobody has open can't change any more.
        late = replace_files.still_open(checkout, move.outgoing)
        if late := late | replace_files.written_since(checkout, move.outgoing):
            self._archive(move, late)

    def _change_index(self, move: SyncJournal) -> None:
        checkout = self.checkout
        replace_files.change_index(checkout, move.before, move.after, len(move.new))
        marks = {
            "--assume-unchanged": [path for path, letter in move.flags.items() if letter.islower()],
            "--skip-worktree": [path for path, letter in move.flags.items() if letter.upper() == "S"],
        }
        for option, paths in marks.items():
            if paths:
                command = ("update-index", option, "-z", "--stdin")
                self.git.run(*command, input=nul_separated(paths), retry=True, own_process_group=True)
        if (checkout.git_dir / "info/sparse-checkout").exists():
            Git(checkout.root).run("sparse-checkout", "reapply", check=False, own_process_group=True)

    def _move_branch(self, move: SyncJournal) -> None:
        git_dir = self.checkout.git_dir
        if move.merge_head:
            files.write_atomic(git_dir / "MERGE_MSG", os.fsencode(move.merge_message), durable=True)
            files.write_atomic(git_dir / "MERGE_HEAD", f"{move.merge_head}\n", durable=True)
        elif worktrees.head_commit(git_dir) != move.new:
            command = ("update-ref", "-m", move.reflog, "HEAD", move.new, move.old)
            self.git.run(*command, retry=True, own_process_group=True)
        if move.on:
            durable.sync_ref(self.checkout.common_dir, f"refs/heads/{move.on}")
        else:
            durable.sync_ref(git_dir, "HEAD")
        if move.entry:
            registry.update(self.project.state, self.entry, **move.entry)

    def _archive(self, move: SyncJournal, taken: dict[str, Path]) -> None:
        """Keep versions that the rescue may lack. A restore lays them over it."""
        folder = records.make_archive(self.project, move.rescue) / "files"
        for name, path in taken.items():
            if not os.path.lexists(folder / name):
                mover.transfer(path, folder / name)
        disk.sync_whole(folder)
        self.report.warn(f"{some(list(taken))}: in use during the sync. The replaced version is in {folder}")

    def _head(self) -> tuple[str, str]:
        git_dir = self.checkout.git_dir
        return worktrees.head_commit(git_dir) or "", worktrees.head_branch(git_dir) or ""
