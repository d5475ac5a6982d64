"""A checkout's files and index as one commit, and back again.

The commit has a stash's shape, so `git stash apply --index` reads it:

    snapshot    the files, byte for byte; its parents are HEAD and:
      ^2        the staged files; its parents are HEAD and:
      ^2^2      the index file, conflict stages and `state.json`; its parents are other commits to keep
"""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import msgspec

from wtsafe import parsing
from wtsafe.errors import WtsafeError
from wtsafe.git import plumbing
from wtsafe.git.gateway import Git
from wtsafe.git.plumbing import GITLINK, Entries
from wtsafe.rescue.inventory import Inventory
from wtsafe.system import disk, files, mover

_OUR_STAGE = "2"
_NO_CONVERSION = "* -text -eol -crlf -filter -ident -working-tree-encoding\n"


class SavedState(msgspec.Struct):
    """What a tree object can't say."""

    raw: list[str]  # to be written as they are, with no conversion
    absent: list[str]  # in the index, but not on disk
    modes: dict[str, int]


class Snapshot(NamedTuple):
    commit: str
    blobs: dict[str, str]  # the ID of each raw file


def save(found: Inventory, keep: list[str], message: str) -> Snapshot:
    """Store a checkout as a commit that also holds the commits in `keep`. The caller puts it under a ref."""
    git, scratch = found.git, found.scratch
    git("update-index", "--clear-resolve-undo", "--force-write-index")
    state = SavedState(found.raw, found.deleted + found.sparse, found.modes)
    (scratch / "state.json").write_text(json.dumps(msgspec.to_builtins(state)))
    # An intent-to-add entry names the empty blob.
    (scratch / "empty").touch()
    extras = ["index", "state.json", "empty"]
    ids = plumbing.store_files(
        git, [scratch / name for name in extras] + [found.root / path for path in found.raw]
    )
    held = dict(zip(extras, ids, strict=False))
    blobs = dict(zip(found.raw, ids[len(extras) :], strict=True))

    # A tree can't hold a conflict. The staged tree gets our side, and every side is held by name.
    our_sides: Entries = {}
    for path, lines in found.index.items():
        if not plumbing.is_conflict(lines):
            continue
        our_sides[path] = []
        for line in lines:
            mode, oid, stage = line.split()
            if mode != GITLINK:
                held[f"stage-{oid}"] = oid
            if stage == _OUR_STAGE:
                our_sides[path].append(f"{mode} {oid} 0")
    plumbing.set_entries(git, our_sides, found.oid_length)
    staged_tree = git("write-tree")

    working: Entries = {path: [] for path in found.deleted}
    for path, oid in blobs.items():
        working[path] = [f"{plumbing.file_mode(found.present[path])} {oid} 0"]
    plumbing.set_entries(git, working, found.oid_length)
    # Git passes over a name that it dislikes with no more than a remark.
    if dropped := blobs.keys() - plumbing.entries(git).keys():
        raise WtsafeError(
            "unsavable_name", f"git can't store a file named {min(dropped)}.", "Rename it, then try again."
        )

    base = found.head or plumbing.make_commit(git, plumbing.make_tree(git, {}), [], "No commits yet\n")
    details = plumbing.make_commit(git, plumbing.make_tree(git, held), keep, "wtsafe: details\n")
    staged = plumbing.make_commit(git, staged_tree, [base, details], "wtsafe: staged files\n")
    return Snapshot(plumbing.make_commit(git, git("write-tree"), [base, staged], message), blobs)


def apply(commit: str, git_dir: Path, root: Path) -> None:
    """Make a fresh checkout's files and index those of the snapshot. Repeatable. See also `apply_modes`."""
    git = plumbing.for_checkout(git_dir, root)
    state = _state(git, commit)
    index = git.run("cat-file", "blob", f"{commit}^2^2:index").out
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        scratch = Path(folder)
        (scratch / "index").write_bytes(index)
        saved = plumbing.with_index(git, scratch / "index")
        wanted = plumbing.entries(saved)
        outdated = {path for path, lines in plumbing.entries(git).items() if wanted.get(path) != lines}
        for path in sorted(outdated.union(state.absent)):
            _remove(root, path)
        not_from_index = {*state.raw, *state.absent}
        missing = []
        for path, lines in wanted.items():
            if path in not_from_index or plumbing.is_conflict(lines):
                continue
            if not os.path.lexists(f"{root}/{path}"):
                missing.append(path)
        plumbing.check_out(saved, missing)
        # Once the index is replaced, a repeat takes these files for whole.
        disk.sync_paths(root / path for path in (*missing, *outdated, *state.absent))
        write_raw(commit, git_dir, root, state.raw)
    files.write_atomic(git_dir / "index", index)
    # Dated 1970, so that git trusts none of its times until it has compared the files.
    os.utime(git_dir / "index", (1, 1))


def apply_modes(commit: str, git_dir: Path, root: Path) -> None:
    """Give files and folders their saved modes. Do it last, since a read-only folder takes no more files."""
    git = plumbing.for_checkout(git_dir, root)
    for path, mode in sorted(_state(git, commit).modes.items(), reverse=True):
        if mover.reachable(root, path) and not (root / path).is_symlink():
            os.chmod(root / path, mode)
    git.run("update-index", "-q", "--unmerged", "--refresh", check=False, own_process_group=True)


def overwritten(commit: str, git_dir: Path, root: Path) -> list[str]:
    """The files whose bytes only the snapshot has, and that the checkout no longer has."""
    git = plumbing.for_checkout(git_dir, root)
    saved = plumbing.tree_entries(git, commit)
    found = []
    for path in _state(git, commit).raw:
        if plumbing.blob_id(root / path, len(commit)) != plumbing.oid_of(saved[path]):
            found.append(path)
    return found


def write_raw(commit: str, git_dir: Path, root: Path, paths: list[str]) -> None:
    """Check files out through an empty repository, whose attributes turn every conversion off."""
    if not paths:
        return
    objects = plumbing.for_checkout(git_dir)("rev-parse", "--path-format=absolute", "--git-path", "objects")
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        plain = Path(folder)
        algorithm = "sha1" if len(commit) == 40 else "sha256"
        Git(plain)("init", "-q", "--bare", "--template=", f"--object-format={algorithm}")
        (plain / "info").mkdir(exist_ok=True)
        (plain / "info/attributes").write_text(_NO_CONVERSION)
        writer = plumbing.for_checkout(plain, root, "core.bare=false").with_env(GIT_OBJECT_DIRECTORY=objects)
        writer("read-tree", commit)
        plumbing.check_out(writer, paths)
    disk.sync_paths(root / path for path in paths)


def _remove(root: Path, path: str) -> None:
    """Delete a file or an empty folder, and the folders that this leaves empty."""
    if not mover.reachable(root, path):
        return
    with contextlib.suppress(OSError):
        if mover.is_folder(root / path):
            os.rmdir(root / path)
        else:
            os.unlink(root / path)
    mover.drop_empty_parents(root, path)


def _state(git: Git, commit: str) -> SavedState:
    return msgspec.convert(parsing.json(git("cat-file", "blob", f"{commit}^2^2:state.json")), SavedState)
