"""Rescues: a snapshot under `refs/wtsafe/rescue/`, and a private archive of what git mustn't hold.

A rescue's record is its commit's message, so one ref update makes or drops all that git knows of it.
"""

import contextlib
import json
import os
import time
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from wtsafe import parsing
from wtsafe.errors import Refused, WtsafeError
from wtsafe.git import durable, lfs
from wtsafe.model import DepsMode, Record
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import snapshot
from wtsafe.rescue.inventory import Inventory
from wtsafe.state import confined, events, formats
from wtsafe.system import busy, files, locks, trash, uptime
from wtsafe.system.uptime import Uptime
from wtsafe.text import parse_duration

VERSION = 1
PREFIX = "refs/wtsafe/rescue/"
Reason = Literal["remove", "gc", "carry", "watchdog", "deps", "sync", "checkpoint"]
# In seconds since the epoch. It keeps the year at four digits.
_LATEST_EXPIRY = 2e11


class NestedRemoval(Record, frozen=True):
    """A nested repository's tree that was removed with the tree around it."""

    repository: str
    place: str  # relative to the outer tree
    branch: str
    tip: str
    rescue: str  # the ID that its rescue has, if it needed one


class Rescue(Record, frozen=True, kw_only=True):
    id: str
    ref: str
    reason: Reason
    branch: str  # empty if the checkout had none
    path: str  # where the checkout was
    created_at: str
    expires_at: str | None  # None: never
    holds: tuple[str, ...]  # a summary, for people
    head: str  # the commit that was checked out
    on: str  # the branch that HEAD named; empty if it was detached
    tip: str  # the commit that `branch` was at
    archive: str = ""
    git_dir: str = ""
    owner: str = ""
    base: str = ""
    deps_mode: DepsMode | None = None
    inner: tuple[NestedRemoval, ...] = ()
    parent: str = ""  # the branch that it was stacked on

    @property
    def of_shared_checkout(self) -> bool:
        return self.reason in ("carry", "watchdog")

    @property
    def kept(self) -> str:
        return f"kept until {self.expires_at}" if self.expires_at else "kept until it is restored or dropped"


class Details(Record, frozen=True, kw_only=True):
    """The fields of a `Rescue` that only the caller of `save` knows."""

    branch: str
    tip: str
    path: str
    holds: tuple[str, ...]
    archive: str = ""
    git_dir: str = ""
    owner: str = ""
    base: str = ""
    deps_mode: DepsMode | None = None
    inner: tuple[NestedRemoval, ...] = ()
    parent: str = ""  # the branch that it was stacked on


class _Stamp(Record, frozen=True):
    """Stored beside a rescue's fields: when it was taken, told without the clock. Those of 0.1 have neither."""

    sequence: int = 0  # higher than that of every rescue that existed then
    uptime: Uptime | None = None


class SavedRescue(NamedTuple):
    record: Rescue
    blobs: dict[str, str]  # the ID of each file that was stored byte for byte


def new_id() -> str:
    """A rescue ID that tells the time, and is unique among repositories that share a storage."""
    now = time.time()
    second = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
    fraction = int(now % 1 * 256)
    return f"{second}-{fraction:02x}{files.new_token()[:6]}"


def save(
    project: Project, found: Inventory, rescue_id: str, reason: Reason, keep: list[str], details: Details
) -> SavedRescue:
    """Put the checkout that `found` describes, and the commits in `keep`, under a rescue's ref."""
    now = time.time()
    lifetime = parse_duration(project.config.gc.keep_rescues)
    expires_at = None
    # The watchdog's rescues never expire: nobody asked for them, so nobody may be looking.
    if reason != "watchdog":
        expires_at = events.timestamp(min(now + lifetime, _LATEST_EXPIRY))
    record = Rescue(
        id=rescue_id,
        ref=PREFIX + rescue_id,
        reason=reason,
        created_at=events.timestamp(now),
        expires_at=expires_at,
        head=found.head,
        on=found.on,
        **msgspec.structs.asdict(details),
    )
    latest = max((stamp.sequence for stamp in _stamps(project).values()), default=0)
    stamp = _Stamp(latest + 1, uptime.now())
    body = json.dumps({"version": VERSION, **msgspec.to_builtins(record), **msgspec.to_builtins(stamp)})
    durable.drop_empty_objects(project.repo.common_dir)
    saved = snapshot.save(found, keep, f"wtsafe: rescue {rescue_id}\n\n{body}\n")
    _hold_lfs_content(project, rescue_id, saved.commit)
    # Git wrote no object that it had already, such as what an agent has just staged or committed.
    durable.sync_repository(project.repo.common_dir)
    found.git.run("update-ref", record.ref, saved.commit, retry=True, own_process_group=True)
    durable.sync_ref(project.repo.common_dir, record.ref)
    # Until the ref was written, someone's `git gc --prune=now` could take the new objects.
    # This fails if any is missing.
    found.git(
        "rev-list", "--objects", "--quiet", saved.commit, "--not", f"{saved.commit}^", "--branches", "--"
    )
    return SavedRescue(record, saved.blobs)


def announce(project: Project, record: Rescue) -> None:
    """Note a finished rescue in the event log."""
    confined.note_new_rescue(record.id)
    events.append(
        project.state,
        "rescue",
        id=record.id,
        ref=record.ref,
        branch=record.branch,
        reason=record.reason,
        expires_at=record.expires_at,
    )


def every(project: Project, report: Reporter) -> list[Rescue]:
    """The rescues, oldest first. One that can't be read is left alone, with a warning."""
    found = []
    for ref, body in _messages(project, PREFIX):
        try:
            found.append(_parse(ref, body))
        except WtsafeError as error:
            report.warn(error.message)
    return _oldest_first(project, found)


def uptimes(project: Project) -> dict[str, Uptime]:
    """The machine's uptime when each rescue was taken, by ID."""
    return {rescue_id: stamp.uptime for rescue_id, stamp in _stamps(project).items() if stamp.uptime}


def return_lfs_content(project: Project, rescue_id: str) -> None:
    """Put back in LFS's store whatever has been pruned from it since. A checkout reads from there."""
    held = _lfs_folder(project, rescue_id)
    lfs.share(lfs.held_in(held), held, _lfs_store(project))


def users(project: Project, record: Rescue) -> list[busy.Worker]:
    """The processes that have a file open in the rescue's archive, or their current folder there."""
    folder = archive(project, record.id, record.archive)
    return busy.workers_in(folder, "counted") if folder.is_dir() else []


def find(project: Project, rescue_id: str) -> Rescue | None:
    ref = PREFIX + rescue_id
    for name, body in _messages(project, ref):
        if name == ref:
            return _parse(ref, body)
    return None


def archive(project: Project, rescue_id: str, recorded: str = "") -> Path:
    """A rescue's archive folder, which may not exist. `recorded` finds it after the trees' root has changed."""
    usual = project.storage.archives / rescue_id
    if os.path.isdir(usual):
        return usual
    if Path(recorded).name == rescue_id and os.path.isdir(recorded):
        return Path(recorded)
    with contextlib.suppress(OSError):
        # That folder is private to the first user who needed it. Each other user gets their own.
        if usual.parent.stat().st_uid != os.geteuid() and not os.access(usual.parent, os.W_OK):
            return project.storage.dir / f"{usual.parent.name}-{os.geteuid()}" / rescue_id
    return usual


def refuse_other_users(record: Rescue) -> None:
    """Without its archive, a rescue can be neither restored whole nor dropped whole."""
    try:
        os.listdir(record.archive)
    except PermissionError:
        raise Refused(
            "other_users_rescue",
            f"the archive of the rescue {record.id} is private to another user.",
            "Run the command as the user who removed the tree.",
        ) from None
    except OSError:
        return


def make_archive(project: Project, rescue_id: str) -> Path:
    folder = archive(project, rescue_id)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def forget(project: Project, rescue_id: str) -> None:
    """Delete the ref and the LFS content that it held, but not the archive."""
    project.git.run("update-ref", "-d", PREFIX + rescue_id, retry=True, own_process_group=True)
    files.delete(_lfs_folder(project, rescue_id))


def drop(project: Project, record: Rescue) -> None:
    refuse_other_users(record)
    # The archive first: without the ref, nothing would lead to it again.
    trash.discard(archive(project, record.id, record.archive), project.storage.trash)
    forget(project, record.id)
    carry_note(project, record.id).unlink(missing_ok=True)


def lock(project: Project, rescue_id: str, report: Reporter) -> contextlib.AbstractContextManager[None]:
    """Held while a rescue is restored or dropped; taken before the branch's lock."""
    return locks.lock(lock_file(project, rescue_id), waiting_for=f"a restore of {rescue_id}")


def lock_file(project: Project, rescue_id: str) -> Path:
    # Lock files are never deleted, so rescues share a few.
    return project.state.lock(f"rescue-{digest(rescue_id, 2)}")


def carry_notes(project: Project) -> Path:
    return project.state.dir / "carries"


def carry_note(project: Project, rescue_id: str) -> Path:
    """A file that exists while a carry's changes have left the shared checkout and not reached the tree."""
    return carry_notes(project) / rescue_id


def restore_command(project: Project, rescue_id: str) -> str:
    return project.enter_command("restore", rescue_id)


def finish(project: Project, rescue_id: str) -> None:
    """Note that a rescue's work has reached its tree. The rescue stays until it is dropped or expires."""
    carry_note(project, rescue_id).unlink(missing_ok=True)


def _hold_lfs_content(project: Project, rescue_id: str, commit: str) -> None:
    """Keep what the rescue's LFS pointers lead to, unless a remote or the protected branch does."""
    store = _lfs_store(project)
    if store.is_dir():
        oids = lfs.pointed_at(project.git, commit, "--not", "--remotes", *project.protected_commits())
        lfs.share(oids, store, _lfs_folder(project, rescue_id))


def _lfs_store(project: Project) -> Path:
    return lfs.store(project.repo.common_dir, project.repo.settings.get("lfs.storage"))


def _lfs_folder(project: Project, rescue_id: str) -> Path:
    # Not in the archive, which may be on another filesystem: here, hard links take no space.
    return project.state.dir / "rescued-lfs" / rescue_id


def _stamps(project: Project) -> dict[str, _Stamp]:
    stamps = {}
    for ref, body in _messages(project, PREFIX):
        with contextlib.suppress(ValueError, msgspec.ValidationError):
            stamps[ref.removeprefix(PREFIX)] = msgspec.convert(parsing.json(body), _Stamp)
    return stamps


def _oldest_first(project: Project, rescues: list[Rescue]) -> list[Rescue]:
    """Order by sequence number, since IDs and times follow the clock.

    The event log places a rescue that has no number. One that has left the log is older than all in it.
    """
    if len(rescues) < 2:
        return rescues
    stamps = _stamps(project)
    # Each place is a sequence number, and for a rescue without one the line of the log.
    places = {record.id: (stamps.get(record.id, _Stamp()).sequence, 0) for record in rescues}
    if (0, 0) in places.values():
        sequence = 0
        for line, event in enumerate(events.read(project.state), 1):
            rescue_id = str(event.get("id"))
            if event["event"] != "rescue" or rescue_id not in places:
                continue
            if places[rescue_id] == (0, 0):
                places[rescue_id] = (sequence, line)
            else:
                sequence = max(sequence, places[rescue_id][0])
    return sorted(rescues, key=lambda record: (places[record.id], record.id))


def _messages(project: Project, pattern: str) -> list[tuple[str, str]]:
    """Each matching ref, with the body of its commit's message."""
    fields = project.git.fields("for-each-ref", "--format=%(refname)%00%(contents:body)%00", "--", pattern)
    return [(ref.strip(), body) for ref, body in zip(fields[::2], fields[1::2], strict=True)]


def _parse(ref: str, body: str) -> Rescue:
    with contextlib.suppress(ValueError):
        record = formats.convert(parsing.json(body), Rescue, known=VERSION, source=ref)
        # Raises ValueError for what is no time.
        datetime.fromisoformat(record.created_at)
        datetime.fromisoformat(record.expires_at or record.created_at)
        if record.ref == ref and ref == PREFIX + record.id:
            return record
    raise WtsafeError(
        "bad_rescue",
        f"{ref} is not a rescue that wtsafe wrote, and was left alone.",
        f"See `git show {ref}`.",
    )
