"""The store: pristine installs, filed by key.

An entry is published by rename under its key's lock, and never changed. Readers take no lock: they check
every file against the manifest, so one whose entry is evicted meanwhile sees damage, and installs.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from wtsafe.errors import WtsafeError, newer_format
from wtsafe.layout import Storage
from wtsafe.model import Record
from wtsafe.system import copier, disk, files, locks, trash

VERSION = 1
_LABEL = "entry.json"
_MANIFEST = "manifest.msgpack"
FILES = "files"


class Label(Record, frozen=True):
    """What an entry holds."""

    version: int
    token: str  # tells it from a later entry with the same key
    folders: tuple[str, ...] = ()  # relative to the project
    unbuilt: tuple[str, ...] = ()  # packages whose install scripts must run in each tree
    refused: str = ""  # why this install can't be stored, so that nobody tries again
    complete: bool = False  # it was searched for failed downloads, as release 0.1's were only in part


class Stored(Record, frozen=True):
    key: str
    path: Path
    last_used: float


class _Versioned(Record, frozen=True):
    version: int


class Damaged(WtsafeError):
    def __init__(self, cause: str) -> None:
        super().__init__("store_damaged", cause, "The next create rebuilds it.")


def lock_file(storage: Storage, key: str) -> Path:
    return storage.lock(f"store-{key}")


def entries(storage: Storage) -> list[Stored]:
    found = []
    for path in files.children(storage.store):
        if re.fullmatch(r"[0-9a-f]{32}", path.name):
            with contextlib.suppress(FileNotFoundError):
                found.append(Stored(path.name, path, path.stat().st_mtime))
    return found


def leftovers(storage: Storage) -> list[Path]:
    """Damaged entries that were set aside, and what killed processes were filling or holding."""
    found = []
    for path in files.children(storage.store):
        match = re.fullmatch(r"\.(fill|held|damaged)-(\w+)-\w+", path.name)
        if match and (match[1] == "damaged" or not locks.is_held(lock_file(storage, match[2]))):
            found.append(path)
    return found


@contextlib.contextmanager
def staging_folder(storage: Storage, owner: Path) -> Iterator[Path]:
    """An empty folder on the trees' filesystem, discarded afterwards. After a kill it is a leftover."""
    name = hashlib.sha256(os.fsencode(owner)).hexdigest()[:16]
    with locks.lock(lock_file(storage, name)):
        place = storage.store / f".held-{name}-{files.new_token()}"
        place.mkdir(parents=True)
        try:
            yield place
        finally:
            trash.discard(place, storage.trash)


def evict(storage: Storage, key: str) -> bool:
    """Discard an entry. False if it is absent, being filled, or a newer wtsafe's."""
    path = storage.store / key
    with locks.try_lock(lock_file(storage, key)) as held:
        try:
            if not held or read_label(path) is None:
                return False
        except Damaged:
            pass
        except WtsafeError:
            return False
        trash.discard(path, storage.trash)
    return True


def verify(storage: Storage, key: str) -> list[str]:
    """What is wrong with an entry."""
    path = storage.store / key
    try:
        label = read_label(path)
        if label is None or label.refused:
            return []
        listing, sealed = read_manifest(path)
    except Damaged as error:
        return [error.message]
    return [f"{name} {how}" for name, how in copier.differences(path / FILES, listing, sealed)]


def read_label(entry: Path) -> Label | None:
    """None if there is no such entry."""
    if not entry.is_dir():
        return None
    try:
        data = (entry / _LABEL).read_bytes()
        if (version := msgspec.json.decode(data, type=_Versioned).version) > VERSION:
            raise newer_format(entry, version)
        return msgspec.json.decode(data, type=Label)
    except (FileNotFoundError, ValueError, RecursionError, msgspec.DecodeError):
        raise Damaged(f"its {_LABEL} can't be read") from None


def read_manifest(entry: Path) -> tuple[list[copier.Folder], int]:
    """The entry's listing, and the time after which none of its files may have been touched."""
    try:
        with open(entry / _MANIFEST, "rb") as stream:
            listing = msgspec.msgpack.decode(stream.read(), type=list[copier.Folder])
            return listing, os.fstat(stream.fileno()).st_ctime_ns
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        raise Damaged("its manifest can't be read") from None


def publish(
    storage: Storage,
    key: str,
    project: Path,
    listing: Sequence[copier.Folder],
    folders: Sequence[str] = (),
    unbuilt: Sequence[str] = (),
    refused: str = "",
) -> None:
    """Snapshot the listed files of `project` as a new entry. The caller holds the key's lock."""
    label = Label(VERSION, files.new_token(), tuple(folders), tuple(unbuilt), refused, complete=True)
    for abandoned in storage.store.glob(f".fill-{key}-*"):
        trash.discard(abandoned, storage.trash)
    staging = storage.store / f".fill-{key}-{label.token}"
    try:
        copier.copy_listed(project, staging / FILES, listing)
        (staging / _MANIFEST).write_bytes(msgspec.msgpack.encode(listing))
        (staging / _LABEL).write_bytes(msgspec.json.encode(label))
        disk.sync_whole(staging)
        os.rename(staging, storage.store / key)
    except BaseException:
        files.delete(staging)
        raise


def copy_out(storage: Storage, key: str, project: Path) -> None:
    """Copy an entry's folders into `project`. Raises Damaged, leaving a partial copy."""
    entry = storage.store / key
    touch(storage, key)
    listing, sealed = read_manifest(entry)
    try:
        copier.copy_listed(entry / FILES, project, listing, sealed)
    except copier.Changed as error:
        raise Damaged(error.message) from None


def touch(storage: Storage, key: str) -> None:
    with contextlib.suppress(OSError):
        os.utime(storage.store / key)


def set_aside(storage: Storage, key: str, label: Label | None) -> None:
    """Take a damaged entry out of use, unless someone has already replaced it."""
    entry = storage.store / key
    with locks.lock(lock_file(storage, key)):
        with contextlib.suppress(Damaged):
            current = read_label(entry)
            if current is None or current != label:
                return
        os.rename(entry, storage.store / f".damaged-{key}-{files.new_token()}")


def prepare(storage: Storage, key: str, into: Path) -> bool:
    """Make `into/<key>` a verified copy of an entry, whole or not at all."""
    staging = into / f".{key}-{files.new_token()}"
    label = None
    try:
        label = read_label(storage.store / key)
        if label is None or label.refused:
            return False
        copy_out(storage, key, staging / FILES)
        (staging / _LABEL).write_bytes(msgspec.json.encode(label))
        files.delete(into / key)
        os.rename(staging, into / key)
    except Damaged:
        set_aside(storage, key, label)
        return False
    finally:
        files.delete(staging)
    return True


def claim(prepared: Path, project: Path) -> Label | None:
    """Rename a prepared copy's folders into `project`. None, leaving part of them, if any is absent."""
    try:
        label = read_label(prepared)
        for folder in label.folders if label else ():
            os.rename(prepared / FILES / folder, project / folder)
    except (Damaged, OSError):
        return None
    return label
