"""Replacing files in a checkout that others may be writing to, without ever overwriting one.

Files pass through a staging folder in the same mount: `in/` holds those that are to come in,
and `out/` those that were taken out. `outgoing` maps each file to take out to the ID of its saved bytes.
"""

import contextlib
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from wtsafe import layout
from wtsafe.errors import Refused
from wtsafe.git import plumbing
from wtsafe.git.plumbing import Entries
from wtsafe.layout import Checkout
from wtsafe.rescue.inventory import Inventory
from wtsafe.system import busy, disk, files, mounts, mover, walk
from wtsafe.text import some

_INDEX_TRIES = 50


def obstacles(
    found: Inventory, outgoing: Collection[str], incoming: list[str], *, ignore_case: bool
) -> list[str]:
    """What stays in the checkout, and is in the way of an incoming file. Refuses if that is a mount."""
    _refuse_mounts(found.root, [*outgoing, *incoming])

    def spelling(name: str) -> str:
        return layout.fold(name) if ignore_case else name

    leaving = {spelling(name) for name in outgoing}
    in_the_way: set[str] = set()
    for name in incoming:
        for parent in mover.parents(name):
            if mover.reachable(found.root, parent) and _takes_no_files(found, parent):
                in_the_way.add(parent)
        if mover.reachable(found.root, name):
            in_the_way.update(_files_at(found.root, name))
    return sorted(path for path in in_the_way if spelling(path) not in leaving)


def _refuse_mounts(root: Path, names: list[str]) -> None:
    """No file can be renamed into or out of a mount. Found later, that would stop the move half-way."""
    touched = set(names).union(*map(mover.parents, names))
    mounted = [str(point) for point in mounts.within(root) if os.path.relpath(point, root) in touched]
    if mounted:
        raise Refused(
            "holds_mount",
            f"files would have to change in what is mounted at {some(mounted)}, so nothing was changed.",
            f"Unmount it, then run the command again:  {shlex.join(['umount', *mounted])}",
        )


def prepare(checkout: Checkout, found: Inventory, commit: str, incoming: list[str]) -> None:
    """Write the incoming files to the staging folder, so that a full disk stops us before anything has moved."""
    staging = _staging(checkout)
    if files.children(staging / "out"):
        # Someone's files, from a move whose journal was deleted by hand. Keep them.
        os.rename(staging, staging.with_name(f"{staging.name}-{files.new_token()}"))
    files.delete(staging)
    (staging / "out").mkdir(parents=True)
    git = plumbing.with_index(found.git, found.scratch / "target")
    git("read-tree", commit)
    plumbing.check_out(git, incoming, staging / "in")
    disk.sync_whole(staging)


def unchanged_id(found: Inventory, name: str) -> str:
    """The ID of a file's bytes. Refuses if the file has changed since the inventory was taken."""
    oid = plumbing.blob_id(found.root / name, found.oid_length)
    if not oid:
        raise changed(name)
    if _version(os.lstat(found.root / name)) != _version(found.present[name]):
        raise changed(name)
    return oid


def _version(status: os.stat_result) -> tuple[int, int, int]:
    """What changes when a file is written or replaced."""
    return status.st_ctime_ns, status.st_size, status.st_ino


def take_out(checkout: Checkout, outgoing: Mapping[str, str]) -> None:
    """Rename the files out, and stop unless each still has the bytes that were saved."""
    places = _places(checkout, outgoing)
    # Looking first spares the writer a vanishing file. Only the look afterwards is proof.
    for name, oid in outgoing.items():
        if plumbing.blob_id(checkout.root / name, len(oid)) != oid:
            raise changed(name)
    for name, place in places.items():
        try:
            mover.rename(checkout.root / name, place)
        except FileNotFoundError:
            raise changed(name) from None
    if late := written_since(checkout, outgoing):
        raise changed(min(late))


def written_since(checkout: Checkout, outgoing: Mapping[str, str]) -> dict[str, Path]:
    """The files that were taken out, and no longer have the bytes that were saved."""
    written = {}
    for name, place in _places(checkout, outgoing).items():
        saved = outgoing[name]
        if os.path.lexists(place) and plumbing.blob_id(place, len(saved)) != saved:
            written[name] = place
    return written


def still_open(checkout: Checkout, outgoing: Collection[str]) -> dict[str, Path]:
    """The files that were taken out, and that some process may yet write to."""
    places = _places(checkout, outgoing)
    used = busy.processes_in(
        [place for place in places.values() if not place.is_symlink()], caller="open files"
    )
    return {name: place for name, place in places.items() if place in used}


def put_back(checkout: Checkout, outgoing: Mapping[str, str]) -> dict[str, Path]:
    """Undo `take_out`. Returns the files whose places have been taken since."""
    displaced = {}
    for name, place in _places(checkout, outgoing).items():
        if not _move_in(place, checkout.root, name):
            displaced[name] = place
    disk.sync_paths(checkout.root / name for name in outgoing)
    return displaced


def bring_in(checkout: Checkout, outgoing: Collection[str], incoming: list[str]) -> list[str]:
    """Put the incoming files in place. Returns those whose places have been taken since."""
    prepared = _staging(checkout) / "in"
    occupied = []
    for name in incoming:
        if not _move_in(prepared / name, checkout.root, name):
            occupied.append(name)
    for name in outgoing:
        mover.drop_empty_parents(checkout.root, name)
    disk.sync_paths(checkout.root / name for name in (*outgoing, *incoming))
    return occupied


def change_index(checkout: Checkout, before: Entries, after: Entries, oid_length: int) -> None:
    """Change those entries that are still as in `before`: what someone has staged since stays staged.

    Git edits a copy of the index. If wtsafe were killed while feeding it, git would apply half of the list.
    """
    index = checkout.git_dir / "index"
    lock = checkout.git_dir / "index.lock"
    ready = checkout.git_dir / "wtsafe-index"
    # Release the lock that a killed call left.
    with contextlib.suppress(FileNotFoundError):
        if lock.samefile(ready):
            lock.unlink()
    for _ in range(_INDEX_TRIES):
        with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
            copy = Path(folder, "index")
            git = plumbing.with_index(plumbing.for_checkout(checkout.git_dir, checkout.root), copy)
            shutil.copy2(index, copy)
            seen = copy.read_bytes()
            now = plumbing.entries(git)
            changes = {path: lines for path, lines in after.items() if now.get(path, []) == before[path]}
            plumbing.set_entries(git, changes, oid_length)
            git.run("update-index", "-q", "--refresh", check=False)
            ready.unlink(missing_ok=True)
            shutil.copy2(copy, ready)
            disk.sync_file(ready)
        # As git does: create `index.lock`, then rename it over the index. The lock is a hard link to
        # our own file, so one that a kill leaves is known to be ours.
        if _link(ready, lock):
            if index.read_bytes() == seen:
                os.rename(lock, index)
                ready.unlink(missing_ok=True)
                disk.sync_entries(checkout.git_dir)
                return
            lock.unlink()
        time.sleep(0.1)
    raise index_locked(checkout)


def index_locked(checkout: Checkout) -> Refused:
    return Refused(
        "checkout_busy",
        f"a git command is at work in the shared checkout: {checkout.git_dir / 'index.lock'} exists.",
        "Run the command again. If no git command is running, delete that file first.",
    )


def clear(checkout: Checkout) -> None:
    """Delete the staging folder, with the files that were taken out."""
    files.delete(_staging(checkout))


def changed(what: str) -> Refused:
    return Refused(
        "changed_meanwhile",
        f"{what} changed in the shared checkout while its work was being saved, so it was left as it is.",
        "Someone is at work there. Run the command again when they have paused.",
    )


def _staging(checkout: Checkout) -> Path:
    usual, inside = checkout.git_dir / "wtsafe-moving", checkout.root / ".wtsafe-moving"
    # A move may have begun in a container, where the mounts are different.
    for begun in (inside, usual):
        if begun.is_dir():
            return begun
    return usual if mounts.is_same(checkout.git_dir, checkout.root) else inside


def _places(checkout: Checkout, outgoing: Collection[str]) -> dict[str, Path]:
    """Where each outgoing file goes in the staging folder."""
    folder = _staging(checkout) / "out"
    return {name: folder / str(number) for number, name in enumerate(outgoing)}


def _takes_no_files(found: Inventory, name: str) -> bool:
    """Whether no file can be put below this path: it is a file, a link or another repository."""
    path = found.root / name
    if not mover.is_folder(path):
        return True
    return os.path.lexists(path / ".git") and name in found.rest


def _files_at(root: Path, name: str) -> list[str]:
    """Every file at or below `name`. A repository or a very deep folder counts as one, and ends in a slash."""
    if not mover.is_folder(root / name):
        return [name]
    if os.path.lexists(root / name / ".git") or walk.too_deep(name):
        return [f"{name}/"]
    found = []
    for child in os.listdir(root / name):
        found += _files_at(root, f"{name}/{child}")
    return found


def _move_in(source: Path, root: Path, name: str) -> bool:
    """Move a file in, unless something else is there. True too if that has been done before."""
    target = root / name
    if not os.path.lexists(source):
        return True
    for parent in mover.parents(name):
        if os.path.lexists(root / parent) and not mover.is_folder(root / parent):
            return False
    target.parent.mkdir(parents=True, exist_ok=True)
    if mover.is_folder(target):
        # Only empty folders give way.
        for folder, _, _ in os.walk(target, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
    with mover.writable(target.parent):
        # The two are the same file if a killed call had linked it already.
        placed = _link(source, target) or os.path.samestat(os.lstat(source), os.lstat(target))
    if placed:
        source.unlink(missing_ok=True)
    return placed


def _link(source: Path, target: Path) -> bool:
    """Give `source` the name `target`, if that is free."""
    try:
        os.link(source, target, follow_symlinks=False)
    except FileExistsError:
        return False
    except OSError:
        if os.path.lexists(target):
            return False
        # A filesystem without hard links, or someone else's file.
        mover.rename(source, target)
    return True
