"""What `gc` takes besides trees: store entries, caches, expired rescues, and what kills have left."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from wtsafe.commands.gc.decision import Decision, Kind, gone
from wtsafe.commands.gc.trees import last_touched
from wtsafe.deps.store import entries
from wtsafe.errors import Refused
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import expiry, records
from wtsafe.rescue.journal import pending
from wtsafe.system import busy, files, locks, trash
from wtsafe.text import span
from wtsafe.trees import checkout, lookup, scratch, spares


def collect_store(
    project: Project, staying: list[Entry], idle: float, *, dry_run: bool
) -> Iterator[Decision]:
    used = {deps.key for entry in staying for deps in entry.deps}
    for stored in entries.entries(project.storage):
        unused = max(0, time.time() - stored.last_used)
        if stored.key in used:
            yield Decision("store", stored.key, "kept", "a tree was made from it")
        elif unused < idle:
            yield Decision("store", stored.key, "kept", f"it was used {span(unused)} ago")
        else:
            size = files.disk_usage(stored.path)
            if dry_run or entries.evict(project.storage, stored.key):
                yield gone(
                    "store", stored.key, f"it has been unused for {span(unused)}", size, dry_run=dry_run
                )
            else:
                yield Decision("store", stored.key, "kept", "it is being filled, or is a newer wtsafe's")


def collect_caches(
    project: Project, staying: list[Entry], idle: float, *, dry_run: bool
) -> Iterator[Decision]:
    """The download caches that some package managers are given."""
    used = {deps.manager for entry in staying for deps in entry.deps}
    for path in files.children(project.storage.caches):
        name = f"{path.name} cache"
        if path.name in used:
            yield Decision("store", name, "kept", "a tree was made from it")
        elif (unused := max(0, time.time() - last_touched(path))) < idle:
            yield Decision("store", name, "kept", f"it was used {span(unused)} ago")
        elif any(entry.phase != "ready" for entry in project.entries()) or busy.processes_in([path]):
            yield Decision("store", name, "kept", "an install may be using it")
        else:
            size = files.disk_usage(path)
            if not dry_run:
                trash.discard(path, project.storage.trash)
            yield gone("store", name, f"it has been unused for {span(unused)}", size, dry_run=dry_run)


def collect_rescues(project: Project, report: Reporter, *, dry_run: bool) -> Iterator[Decision]:
    rescues = records.every(project, report)
    ages = expiry.measure(project, rescues, remember=not dry_run)
    for record in rescues:
        if reason := expiry.reason_to_keep(record, ages):
            yield Decision("rescue", record.id, "kept", reason)
            continue
        try:
            records.refuse_other_users(record)
        except Refused:
            yield Decision("rescue", record.id, "kept", "its archive is private to another user")
            continue
        with contextlib.ExitStack() as stack:
            free = dry_run or stack.enter_context(locks.try_lock(records.lock_file(project, record.id)))
            journal = pending(project)
            awaited = {entry.rescue for entry in project.entries()} | {journal.rescue if journal else ""}
            if record.reason == "sync" and _has_unfinished_sync(project, record.path):
                awaited.add(record.id)
            if not free or record.id in awaited or records.carry_note(project, record.id).exists():
                yield Decision("rescue", record.id, "kept", "an unfinished command needs it")
                continue
            if users := records.users(project, record):
                yield Decision(
                    "rescue", record.id, "kept", f"its archive is in use by {busy.describe(users)}"
                )
                continue
            size = files.disk_usage(records.archive(project, record.id, record.archive))
            if not dry_run:
                records.drop(project, record)
            yield gone("rescue", record.id, f"it expired at {record.expires_at}", size, dry_run=dry_run)


def _has_unfinished_sync(project: Project, path: str) -> bool:
    entry = project.find(path)
    return entry is not None and lookup.has_unfinished_sync(project, entry)


def collect_leftovers(project: Project, *, dry_run: bool) -> Iterator[Decision]:
    trash_folder = project.storage.trash
    if waiting := files.children(trash_folder):
        size = sum(map(files.disk_usage, waiting))
        if not dry_run:
            trash.empty(trash_folder)
        if dry_run or not any(map(os.path.lexists, waiting)):
            yield gone("debris", str(trash_folder), "it was waiting to be deleted", size, dry_run=dry_run)
        else:
            yield Decision("debris", str(trash_folder), "kept", trash.obstacle(trash_folder))
    abandoned = {path: files.disk_usage(path) for path in scratch.abandoned(project)}
    if abandoned and not dry_run:
        scratch.sweep(project)
    for path, size in abandoned.items():
        yield gone("debris", str(path), "a killed command left this scratch tree", size, dry_run=dry_run)
    folders: list[tuple[Kind, Path, str]] = [
        *(
            ("debris", path, "a damaged or unfinished store entry")
            for path in entries.leftovers(project.storage)
        ),
        *(("debris", path, "a killed create left it") for path in checkout.abandoned_stagings(project)),
        *(("spare", path, "no create would claim it") for path in spares.stale(project)),
    ]
    for kind, path, reason in folders:
        size = files.disk_usage(path)
        if not dry_run:
            trash.discard(path, trash_folder)
        yield gone(kind, str(path), reason, size, dry_run=dry_run)
