"""Checks of what wtsafe keeps: the registry, the trees, the store, and what kills leave behind."""

import contextlib
import os
import shlex
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from wtsafe.commands.deps.check import check_tree
from wtsafe.commands.doctor.finding import Examined, Fault
from wtsafe.deps import provision
from wtsafe.deps.store import entries as store_entries
from wtsafe.errors import Refused
from wtsafe.git import worktrees
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import carry, records, shared_checkout
from wtsafe.state import registry
from wtsafe.system import files, locks, trash
from wtsafe.text import count
from wtsafe.trees import checkout, lookup, remove, scratch, spares
from wtsafe.trees.remove_checks import RemoveOptions

# Git holds a lock file for moments, and the trash is emptied within seconds.
_STALE_SECONDS = 600


def registry_against_git(project: Project) -> Examined:
    faults = []
    fix = f"Run `{project.command('doctor', '--fix')}`."
    if registry.is_damaged(project.state):
        faults.append(
            Fault(
                "registry_damaged", f"{project.state.registry} is damaged.", fix, partial(_rebuild, project)
            )
        )
    entries, linked = project.entries(), worktrees.linked(project.repo.common_dir)
    for entry in entries:
        if entry.phase in ("ready", "provisioning") and not _in_use(project, entry):
            faults += _entry_faults(project, entry, fix)
    known = {entry.admin for entry in entries if project.worktree(entry)}
    known |= {project.shared.git_dir.name} if project.shared and project.shared.linked else set()
    for worktree in linked:
        if worktree.git_dir.name not in known and not (worktree.locked or "").startswith("wtsafe "):
            how = lookup.foreign_hint(project, worktree)
            faults.append(Fault("unmanaged", f"wtsafe didn't make {worktree.path}.", how, advice=True))
    return Examined(f"{count(len(entries), 'tree')} against {count(len(linked), 'worktree')} in git", faults)


def _entry_faults(project: Project, entry: Entry, fix: str) -> Iterator[Fault]:
    worktree, name = project.worktree(entry), label(entry)
    if worktree is None:
        gone = not os.path.lexists(entry.path)
        yield Fault(
            "stale_entry",
            f"git no longer has the tree of {name}{'' if gone else f', but {entry.path} is still there'}.",
            fix if gone else f"Take what you need from it, then:  {project.command('remove', name)}",
            partial(_remove, project, entry) if gone and not entry.rescue else None,
        )
    elif place := lookup.disconnected(project, entry):
        message = f"the tree of {name}, {place}, lost its link when the repository moved."
        yield Fault("disconnected", message, fix, partial(lookup.reconnect, project, entry))
    else:
        try:
            lookup.check_present(project, entry, worktree)
            lookup.check_on_branch(entry, worktree)
        except Refused as refusal:
            yield Fault(refusal.code, refusal.message, refusal.hint)


def debris(project: Project) -> Examined:
    fix = f"Run `{project.command('doctor', '--fix')}`."
    entries = [entry for entry in project.entries() if entry.phase != "ready" and not _in_use(project, entry)]
    faults = [_unfinished(project, entry, fix) for entry in entries]
    for admin in checkout.half_added(project):
        message = f"{admin} is half made, which breaks fetch and gc."
        faults.append(Fault("half_added", message, fix, partial(checkout.heal, project)))
    if shared_checkout.unfinished_repair(project):
        message = "a carry or a repair of the shared checkout was interrupted."
        faults.append(
            Fault(
                "unfinished_repair",
                message,
                fix,
                partial(shared_checkout.recover_interrupted_move, project, Reporter()),
            )
        )
    for record in records.every(project, Reporter()):
        if (
            record.reason == "carry"
            and not project.find(record.branch)
            and carry.unfinished(project, record.branch)
        ):
            again = project.enter_command("create", record.branch, "--carry")
            faults.append(
                Fault("unfinished_carry", f"changes for {record.branch} have not reached a tree.", again)
            )
    for path in scratch.abandoned(project):
        faults.append(
            Fault("leftover", f"a killed command left {path}.", fix, partial(scratch.sweep, project))
        )
    for path in (*checkout.abandoned_stagings(project), *store_entries.leftovers(project.storage)):
        faults.append(Fault("leftover", f"a killed command left {path}.", fix, partial(files.delete, path)))
    for path in spares.stale(project):
        discard = partial(trash.discard, path, project.storage.trash)
        faults.append(Fault("stale_spare", f"no create will claim {path}.", fix, discard, advice=True))
    if any(map(_is_old, files.children(project.storage.trash))):
        message = f"{project.storage.trash} was never emptied."
        faults.append(Fault("leftover", message, fix, partial(trash.empty, project.storage.trash)))
    faults += [
        Fault("git_lock", f"{path} is an old lock of git's.", "If no git command is running, delete it.")
        for path in _git_locks(project)
    ]
    return Examined("unfinished trees, scratch folders, the trash and git's lock files", faults)


def _unfinished(project: Project, entry: Entry, fix: str) -> Fault:
    name = label(entry)
    if entry.phase == "removing":
        finish = partial(remove.finish_removal, project, entry, Reporter())
        return Fault("unfinished_removal", f"the removal of {name} was interrupted.", fix, finish)
    again = project.enter_command("create", name)
    if entry.rescue:
        again = records.restore_command(project, entry.rescue)
    elif entry.adopted:
        again = shlex.join(["wtsafe", "adopt", entry.path])
    unused = entry.phase == "adding" and not entry.rescue
    repair = partial(_remove, project, entry) if unused else None
    return Fault("unfinished_tree", f"the tree of {name} was never finished.", f"Finish it:  {again}", repair)


def stored_installs(project: Project) -> Examined:
    entries = store_entries.entries(project.storage)
    faults = []
    for entry in entries:
        if problems := store_entries.verify(project.storage, entry.key):
            message = f"the entry {entry.key} is damaged: {problems[0]}."
            fix = f"Run `{project.command('doctor', '--fix')}`; the next create installs again."
            faults.append(
                Fault("store_damaged", message, fix, partial(store_entries.evict, project.storage, entry.key))
            )
    return Examined(f"{count(len(entries), 'install')} against their manifests", faults)


def dependencies(project: Project) -> Examined:
    faults = []
    trees = examined = 0
    for entry in project.entries():
        worktree, name = project.worktree(entry), label(entry)
        if entry.phase != "ready" or worktree is None or worktree.missing:
            continue
        if outdated := provision.outdated(worktree.path, entry.deps):
            message = f"{name}: the dependencies in {', '.join(outdated)} are out of date."
            faults.append(Fault("deps_outdated", message, project.command("deps", "sync", name)))
        audit = check_tree(project, entry, worktree.path)
        trees, examined = trees + 1, examined + audit.files_examined
        faults += [Fault(f.rule, f"{name}: {f.path} {f.message}", f.fix) for f in audit.findings]
    return Examined(f"{count(examined, 'file')} in {count(trees, 'tree')}", faults)


def _in_use(project: Project, entry: Entry) -> bool:
    return locks.is_held(project.branch_lock_file(label(entry)))


def _rebuild(project: Project) -> None:
    with registry.edit(project.state):
        pass


def _remove(project: Project, entry: Entry) -> None:
    with project.branch_lock(label(entry)):
        # Only if nobody has finished it meanwhile.
        if entry in project.entries():
            remove.remove_tree(project, entry, RemoveOptions(takeover=True), Reporter())


def _git_locks(project: Project) -> list[Path]:
    common = project.repo.common_dir
    patterns = (
        "*.lock",
        "refs/**/*.lock",
        "reftable/*.lock",
        "worktrees/*/index.lock",
        "worktrees/*/HEAD.lock",
    )
    return [path for pattern in patterns for path in common.glob(pattern) if _is_old(path)]


def _is_old(path: Path) -> bool:
    with contextlib.suppress(OSError):
        status = path.lstat()
        # A rename into the trash changes only a folder's ctime.
        return time.time() - (status.st_ctime if path.is_dir() else status.st_mtime) > _STALE_SECONDS
    return False
