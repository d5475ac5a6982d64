"""Exchanging files in a checkout that others may be writing to, without ever overwriting one."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from wtsafe.errors import Refused
from wtsafe.git import plumbing
from wtsafe.git.plumbing import Entries
from wtsafe.layout import Checkout
from wtsafe.rescue.inventory import Inventory
from wtsafe.system import busy, files, mover

_INDEX_TRIES = 50


def obstacles(found: Inventory, outgoing: Collection[str], incoming: list[str], fold: bool) -> list[str]:
    """What stays in the checkout, and is in the way of an incoming file. `fold` ignores case."""
    leaving = {name.casefold() if fold else name for name in outgoing}
    root = found.root
    blocked: set[str] = set()
    for name in incoming:
        in_the_way = [p for p in mover.parents(name) if mover.reachable(root, p) and _closed(found, p)]
        if mover.reachable(root, name):
            in_the_way += _files_at(root, name)
        blocked.update(path for path in in_the_way if (path.casefold() if fold else path) not in leaving)
    return sorted(blocked)


def prepare(checkout: Checkout, found: Inventory, commit: str, incoming: list[str]) -> None:
    """Write the incoming files aside, so that a full disk stops us before anything has moved."""
    workshop = _staging(checkout)
    if files.children(workshop / "out"):
        # Only if its journal was deleted by hand.
        os.rename(workshop, workshop.with_name(f"{workshop.name}-{files.new_token()}"))
    files.delete(workshop)
    (workshop / "out").mkdir(parents=True)
    git = plumbing.with_index(found.git, found.scratch / "target")
    git("read-tree", commit)
    plumbing.check_out(git, incoming, workshop / "in")


def unchanged_id(found: Inventory, name: str) -> str:
    """The ID of a file's bytes, provided that they are those which the survey saw."""
    oid = plumbing.blob_id(found.root / name, found.oid_length)
    then = found.present[name]
    now = os.lstat(found.root / name) if oid else None
    if now is None or (now.st_ctime_ns, now.st_size, now.st_ino) != (
        then.st_ctime_ns,
        then.st_size,
        then.st_ino,
    ):
        raise changed(name)
    return oid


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
    out = {name: place for name, place in _places(checkout, outgoing).items() if os.path.lexists(place)}
    return {n: place for n, place in out.items() if plumbing.blob_id(place, len(outgoing[n])) != outgoing[n]}


def still_open(checkout: Checkout, outgoing: Collection[str]) -> dict[str, Path]:
    """The files that were taken out, and that some process may yet write to."""
    places = _places(checkout, outgoing)
    used = busy.processes_in(
        [place for place in places.values() if not place.is_symlink()], caller="open files"
    )
    return {name: place for name, place in places.items() if place in used}


def put_back(checkout: Checkout, outgoing: Mapping[str, str]) -> dict[str, Path]:
    """Undo `take_out`. Returns the files whose places have been taken since."""
    places = _places(checkout, outgoing).items()
    return {name: place for name, place in places if not _place(place, checkout.root, name)}


def bring_in(checkout: Checkout, outgoing: Collection[str], incoming: list[str]) -> list[str]:
    """Put the incoming files in place. Returns those whose places have been taken since."""
    prepared = _staging(checkout) / "in"
    occupied = [name for name in incoming if not _place(prepared / name, checkout.root, name)]
    for name in outgoing:
        mover.drop_empty_parents(checkout.root, name)
    return occupied


def change_index(checkout: Checkout, before: Entries, after: Entries, oid_length: int) -> None:
    """Change those entries that are still as in `before`: what someone has staged since stays staged.

    Git edits a copy, since fed by a process that is then killed, it would apply half of the list.
    """
    index, lock, ready = (checkout.git_dir / name for name in ("index", "index.lock", "wtsafe-index"))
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
            plumbing.set_entries(git, {p: after[p] for p in after if now.get(p, []) == before[p]}, oid_length)
            git.run("update-index", "-q", "--refresh", check=False)
            ready.unlink(missing_ok=True)
            shutil.copy2(copy, ready)
        # Git's own protocol. As a link to our file, a lock that a kill leaves is known to be ours.
        if _link(ready, lock):
            if index.read_bytes() == seen:
                os.rename(lock, index)
                ready.unlink(missing_ok=True)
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
    files.delete(_staging(checkout))


def changed(what: str) -> Refused:
    return Refused(
        "changed_meanwhile",
        f"{what} changed in the shared checkout while its work was being saved, so it was left as it is.",
        "Someone is at work there. Run the command again when they have paused.",
    )


def _staging(checkout: Checkout) -> Path:
    near = checkout.git_dir.stat().st_dev == checkout.root.stat().st_dev
    return checkout.git_dir / "wtsafe-moving" if near else checkout.root / ".wtsafe-moving"


def _places(checkout: Checkout, outgoing: Collection[str]) -> dict[str, Path]:
    folder = _staging(checkout) / "out"
    return {name: folder / str(number) for number, name in enumerate(outgoing)}


def _closed(found: Inventory, name: str) -> bool:
    """Whether no file can be put below this path: it is a file, a link or another repository."""
    path = found.root / name
    return not mover.is_folder(path) or (os.path.lexists(path / ".git") and name in found.rest)


def _files_at(root: Path, name: str) -> list[str]:
    if not mover.is_folder(root / name):
        return [name]
    if os.path.lexists(root / name / ".git"):
        return [f"{name}/"]
    return [path for child in os.listdir(root / name) for path in _files_at(root, f"{name}/{child}")]


def _place(source: Path, root: Path, name: str) -> bool:
    """Move a file in, unless something else is there. True too if that has been done before."""
    target = root / name
    if not os.path.lexists(source):
        return True
    if any(os.path.lexists(root / p) and not mover.is_folder(root / p) for p in mover.parents(name)):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    if mover.is_folder(target):
        for folder, _, _ in os.walk(target, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
    with mover.writable(target.parent):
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
