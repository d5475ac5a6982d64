"""Fast-forwarding a checkout, so that a full disk or a power cut can't leave it half written.

Git writes the files, then the index, then the branch, and undoes nothing if it fails. So a journal names
the two commits first, and whoever finds it makes the checkout match HEAD again.
"""

import json
import os
from pathlib import Path

import msgspec

from wtsafe import layout, parsing
from wtsafe.git import plumbing, worktrees
from wtsafe.git.gateway import Git, Result, nul_separated
from wtsafe.layout import Checkout
from wtsafe.project import Project
from wtsafe.rescue import inventory, replace_files
from wtsafe.state import formats
from wtsafe.system import disk, files, locks, mover

VERSION = 1


class FastForward(msgspec.Struct):
    version: int
    root: str  # the checkout
    old: str
    new: str


def run(project: Project, root: Path, old: str, new: str) -> Result:
    """Move the branch that `root` has checked out. If git fails, put its files back. Hold the shared lock."""
    journal = FastForward(VERSION, str(root), old, new)
    files.write_atomic(_file(project), json.dumps(msgspec.to_builtins(journal)), durable=True)
    # `update-ref` would leave the checkout holding a staged revert.
    result = Git(root, {"GIT_REFLOG_ACTION": "wtsafe land"}).run(
        *("-c", f"branch.{project.protected}.mergeOptions=", "-c", "submodule.recurse=false"),
        *("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", new),
        check=False,
        retry=True,
        own_process_group=True,
    )
    if result.status == 0:
        _close(project, journal)
    elif "would be overwritten" in result.err or "would be removed" in result.err:
        # Git looked first, and wrote nothing. What is in its way is someone's.
        _file(project).unlink()
    else:
        recover(project)
    return result


def is_unfinished(project: Project) -> bool:
    return _file(project).exists() and not locks.is_held(project.state.shared_lock)


def recover(project: Project) -> None:
    """Make the files of an unfinished fast-forward match HEAD, wherever that has got to.

    Only a file that is missing, or is one commit's version or the start of it, is taken for git's doing.
    Anything else is someone's edit, and stays.
    """
    if not _file(project).exists():
        return
    with locks.lock(project.state.shared_lock, waiting_for="the shared checkout", outlive=True):
        journal = _read(project)
        checkout = layout.checkout_at(Path(journal.root)) if journal else None
        at = worktrees.head_commit(checkout.git_dir) if checkout else None
        if journal and checkout and at in (journal.old, journal.new):
            _match_head(checkout, journal, at, _changed_paths(project, journal))
            _close(project, journal)
        _file(project).unlink(missing_ok=True)


def _match_head(checkout: Checkout, journal: FastForward, at: str, paths: list[str]) -> None:
    """`at` is the commit of HEAD."""
    git = plumbing.for_checkout(checkout.git_dir, checkout.root)
    old = plumbing.tree_entries(git, journal.old)
    new = plumbing.tree_entries(git, journal.new)
    head = new if at == journal.new else old
    index = plumbing.entries(git)
    overlooked = inventory.flagged(git)

    wanted: plumbing.Entries = {}
    to_write = []
    for path in paths:
        if path in overlooked or index.get(path) not in (old.get(path), new.get(path)):
            continue  # outside a sparse checkout, or someone has staged a change
        wanted[path] = head.get(path, [])
        content = _content(checkout.root, path)
        versions = {
            commit: git.run("cat-file", "--filters", f"{commit}:{path}").out
            for commit, entries in ((journal.old, old), (journal.new, new))
            if content is not None and path in entries and not plumbing.is_submodule(entries[path])
        }
        half_written = any(version.startswith(content or b"") for version in versions.values())
        # Deleting comes first, since it makes room on a full disk.
        if half_written and content != versions.get(at):
            (checkout.root / path).unlink()
            mover.drop_empty_parents(checkout.root, path)
        if path in head:
            to_write.append(path)

    before = {path: index.get(path, []) for path in wanted}
    if wanted != before:
        replace_files.change_index(checkout, before, wanted, len(journal.new))
    missing = [path for path in to_write if not os.path.lexists(checkout.root / path)]
    if missing:
        # Without -f, git overwrites nothing.
        git.run("checkout-index", "-z", "--stdin", input=nul_separated(missing))
        git.run("update-index", "-q", "--refresh", check=False)


def _content(root: Path, path: str) -> bytes | None:
    """None unless it is a file or a link."""
    file = root / path
    if not mover.reachable(root, path):
        return None
    if file.is_symlink():
        return os.fsencode(os.readlink(file))
    return file.read_bytes() if file.is_file() else None


def _close(project: Project, journal: FastForward) -> None:
    root = Path(journal.root)
    disk.sync_paths(root / path for path in _changed_paths(project, journal))
    _file(project).unlink()
    # If the journal came back after a power cut, a file that someone had deleted meanwhile would too.
    disk.sync_entries(project.state.dir)


def _changed_paths(project: Project, journal: FastForward) -> list[str]:
    return project.git.fields(
        "diff-tree", "-r", "-z", "--name-only", "--no-renames", journal.old, journal.new
    )


def _read(project: Project) -> FastForward | None:
    path = _file(project)
    try:
        return formats.convert(parsing.json(path.read_bytes()), FastForward, known=VERSION, source=path)
    except (FileNotFoundError, ValueError):
        return None


def _file(project: Project) -> Path:
    return project.state.dir / "fast-forward.json"
