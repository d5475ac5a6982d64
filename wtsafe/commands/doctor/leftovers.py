"""The check for what killed commands left behind."""

import contextlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from wtsafe.commands.doctor.finding import Examined, Fault, run_fix
from wtsafe.commands.doctor.state import in_use, remove_if_unchanged
from wtsafe.deps.store import entries as store_entries
from wtsafe.model import Entry
from wtsafe.progress import Reporter, current
from wtsafe.project import Project, label
from wtsafe.rescue import carry, fast_forward, records, shared_checkout
from wtsafe.syncing import steps
from wtsafe.system import files, trash
from wtsafe.trees import checkout, hints, lookup, remove, scratch, spares

# Git holds a lock file for moments, and the trash is emptied within seconds.
_STALE_SECONDS = 600


def check(project: Project) -> Examined:
    fix = run_fix(project)
    faults = []
    for entry in project.entries():
        if entry.phase != "ready" and not in_use(project, entry):
            faults.append(_unfinished(project, entry, fix))
        elif lookup.has_unfinished_sync(project, entry) and not in_use(project, entry):
            message = f"a sync of {label(entry)} was interrupted, so its tree may lack files."
            finish = partial(steps.recover, project, entry, current().report)
            faults.append(Fault("unfinished_sync", message, fix, finish))
    for git_dir in checkout.half_added(project):
        message = f"{git_dir} is half made, which breaks fetch and gc."
        faults.append(Fault("half_added", message, fix, partial(checkout.heal, project)))
    if shared_checkout.unfinished_repair(project):
        message = "a carry or a repair of the shared checkout was interrupted."
        recover = partial(shared_checkout.recover_interrupted_move, project, Reporter())
        faults.append(Fault("unfinished_repair", message, fix, recover))
    if fast_forward.is_unfinished(project):
        message = "a landing was interrupted while it wrote the shared checkout's files."
        faults.append(Fault("unfinished_landing", message, fix, partial(fast_forward.recover, project)))
    faults += _unfinished_carries(project)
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
        advice = f"{fix} If it stays, {trash.obstacle(project.storage.trash)}"
        faults.append(Fault("leftover", message, advice, partial(trash.empty, project.storage.trash)))
    advice = "If no git command is running, delete it."
    for path in _git_locks(project):
        faults.append(Fault("git_lock", f"{path} is an old lock of git's.", advice))
    return Examined("unfinished trees, scratch folders, the trash and git's lock files", faults)


def _unfinished_carries(project: Project) -> Iterator[Fault]:
    for record in records.every(project, Reporter()):
        if record.reason != "carry" or project.find(record.branch):
            continue
        if carry.unfinished(project, record.branch):
            again = project.enter_command("create", record.branch, "--carry")
            yield Fault("unfinished_carry", f"changes for {record.branch} have not reached a tree.", again)


def _unfinished(project: Project, entry: Entry, fix: str) -> Fault:
    name = label(entry)
    if entry.phase == "removing":
        finish = partial(remove.finish_removal, project, entry, Reporter())
        return Fault("unfinished_removal", f"the removal of {name} was interrupted.", fix, finish)
    again = hints.finish_command(project, entry)
    if entry.rescue:
        again = records.restore_command(project, entry.rescue)
    unused = entry.phase == "adding" and not entry.rescue
    repair = partial(remove_if_unchanged, project, entry) if unused else None
    return Fault("unfinished_tree", f"the tree of {name} was never finished.", f"Finish it:  {again}", repair)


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
        changed_at = status.st_ctime if path.is_dir() else status.st_mtime
        return time.time() - changed_at > _STALE_SECONDS
    return False
