"""Mending the trees that were still marked as unsynced when the machine stopped.

A crash keeps a file's name and times, and loses its content: it is empty, cut short or full of zeros.
`recover` writes such files of git's again, and takes `ready` away. The next `create` then installs and
sets up afresh, and puts back whatever that overwrites of an agent's work.
"""

import contextlib
import filecmp
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.errors import WtsafeError
from wtsafe.git import durable, plumbing, worktrees
from wtsafe.git.gateway import Git
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.state import events, registry, unsynced
from wtsafe.state.unsynced import Mark
from wtsafe.system import disk, files, locks, mover
from wtsafe.text import count
from wtsafe.trees import checkout, include, scratch

# In the worktree's git folder, until the tree is ready again. The first has the time of wtsafe's last write.
_HANDED_OUT = "wtsafe-handed-out"
_KEPT = "wtsafe-kept"


def recover(project: Project, report: Reporter) -> None:
    """Mend every tree that is in doubt. One empty file in a git folder can stop git for all of them."""
    if not unsynced.in_doubt(project.state):
        return
    with locks.lock(project.state.lock("recovery"), waiting_for="the recovery after a restart"):
        trees = []
        # Those that know their git folder go first, so that it isn't taken for another's leftover.
        for marks in sorted(unsynced.in_doubt(project.state).values(), key=lambda m: not _fullest(m).admin):
            if entry := _mend_git_files(project, _fullest(marks)):
                trees.append((entry, marks))
            else:
                unsynced.clear(project.state, marks[0].token)
        for entry, marks in trees:
            try:
                _mend_tree(project, entry, marks, report)
            except WtsafeError as error:
                report.warn(
                    f"the tree of {label(entry)} could not be checked after the restart: {error.message}"
                )


def require_recovered(project: Project, entry: Entry) -> None:
    if unsynced.is_in_doubt(project.state, entry.token):
        raise WtsafeError(
            "tree_incomplete",
            f"the machine stopped before the tree of {label(entry)} was on disk, and it could not be mended.",
            f"See what is wrong:  {project.command('doctor', '--fix')}",
        )


@contextlib.contextmanager
def keeping_work(git_dir: Path, tree: Path) -> Iterator[None]:
    """While a mended tree is prepared again, keep copies of what others wrote there. Then put them back."""
    handed_out, kept = git_dir / _HANDED_OUT, git_dir / _KEPT
    if not handed_out.exists():
        yield
        return
    if not kept.exists():
        staging = git_dir / f"{_KEPT}.new"
        files.delete(staging)
        staging.mkdir(mode=0o700)
        for name in _written_after(tree, handed_out.stat().st_mtime_ns):
            mover.copy(tree / name, staging / name)
        os.rename(staging, kept)
        disk.sync_entries(git_dir)
    try:
        yield
    finally:
        for name in _written_after(kept, 0):
            if not ((tree / name).is_file() and filecmp.cmp(kept / name, tree / name, shallow=False)):
                mover.copy(kept / name, tree / name)
        files.delete(kept)
    handed_out.unlink()


def _written_after(top: Path, moment: int) -> list[Path]:
    """The files below `top` that changed after `moment`, and hold something. Other worktrees are left out."""
    found = []
    for folder, folders, names in os.walk(top):
        if ".git" in names and folder != str(top):
            folders.clear()
            continue
        for name in names:
            path = Path(folder, name)
            if name == ".git" or path.is_symlink() or not path.is_file():
                continue
            if path.stat().st_mtime_ns > moment and not disk.is_blank(path):
                found.append(path.relative_to(top))
    return found


def _fullest(marks: list[Mark]) -> Mark:
    return max(marks, key=lambda mark: (bool(mark.admin), mark.written == "checkout"))


def _mend_git_files(project: Project, mark: Mark) -> Entry | None:
    """Make git work again for this tree. Returns its entry, if it has one."""
    entry = next((entry for entry in project.entries() if entry.token == mark.token), None)
    if mark.branch and mark.written == "checkout":
        _mend_branch(project, mark)
    git_dir = _git_dir(project, mark)
    if git_dir is None:
        _forget_half_added(project, Path(mark.path))
        return entry
    if mark.written == "scratch":
        _refill(git_dir / "gitdir", f"{mark.path}/.git\n")
        scratch.discard(project, git_dir, mark.token)
        return None
    entry = entry or _register_again(project, mark, git_dir)
    _refill(git_dir / "gitdir", f"{entry.path}/.git\n")
    _refill(git_dir / "commondir", "../..\n")
    _refill(git_dir / "HEAD", f"ref: refs/heads/{entry.branch}\n" if entry.branch else f"{entry.base}\n")
    _refill(git_dir / "locked", checkout.lock_reason(entry))
    _refill(Path(entry.path, ".git"), f"gitdir: {git_dir}\n")
    if disk.is_blank(git_dir / layout.ENTRY_FILE):
        registry.write_copy(git_dir, entry)
    return entry


def _git_dir(project: Project, mark: Mark) -> Path | None:
    """None if the mark knows of none, or git has given its name to another worktree."""
    git_dir = project.repo.common_dir / "worktrees" / mark.admin
    if not mark.admin or not git_dir.is_dir():
        return None
    if copy := registry.entry_in(git_dir):
        return git_dir if copy.token == mark.token else None
    return git_dir if layout.read_pointer(git_dir / "gitdir") in (None, Path(mark.path, ".git")) else None


def _mend_branch(project: Project, mark: Mark) -> None:
    ref = f"refs/heads/{mark.branch}"
    path = project.repo.common_dir / ref
    if disk.is_blank(path):
        files.write_atomic(path, f"{durable.last_logged(project.repo, ref) or mark.base}\n")


def _forget_half_added(project: Project, path: Path) -> None:
    """Forget the git folder that `git worktree add` was making for `path`. It has no index, and so no work."""
    # Git names it after the folder, with dashes for what a ref can't hold, and a number if that is taken.
    letters = re.sub(r"\W", "", path.name)
    for git_dir in files.children(project.repo.common_dir / "worktrees"):
        if not re.fullmatch(rf"{letters}\d*", re.sub(r"\W", "", git_dir.name)):
            continue
        if (git_dir / "index").exists() or (git_dir / layout.ENTRY_FILE).exists():
            continue
        if any(disk.is_blank(git_dir / name) for name in ("locked", "gitdir", "commondir", "HEAD")):
            checkout.forget_worktree(project, git_dir)


def _register_again(project: Project, mark: Mark, git_dir: Path) -> Entry:
    entry = Entry(
        token=mark.token,
        branch=mark.branch,
        path=mark.path,
        owner=mark.owner,
        base=mark.base,
        attached=mark.attached,
        rescue=mark.rescue,
        created_at=git_dir.stat().st_mtime,
    )
    if (git_dir / layout.ENTRY_FILE).exists():
        entry = replace(entry, admin=git_dir.name, phase="provisioning" if mark.rescue else "ready")
    with registry.edit(project.state) as stored:
        stored.trees.append(entry)
    return entry


def _mend_tree(project: Project, entry: Entry, marks: list[Mark], report: Reporter) -> None:
    tree = Path(entry.path)
    if entry.phase == "ready" and not tree.exists():
        return  # it may be on a disk that comes back
    written = {mark.written for mark in marks}
    if written == {"nested"}:
        if entry.phase == "ready":
            registry.update(project.state, entry, phase="provisioning")
        disk.sync_whole(project.state.registry, registry.git_dir_of(project.state, entry))
        unsynced.clear(project.state, entry.token)
        return
    last_write = unsynced.last_write(project.state, entry.token) if entry.phase == "ready" else None
    git_dir = (
        checkout.whole(project, entry) if entry.phase == "adding" else _git_dir_if_present(project, entry)
    )
    mended = []
    if git_dir:
        if "checkout" in written:
            mended = _mend_checkout(plumbing.for_checkout(git_dir, tree), git_dir, entry.base, last_write)
        if not entry.rescue:
            include.drop_blank_copies(project, tree)
        if last_write and not (git_dir / _HANDED_OUT).exists():
            (git_dir / _HANDED_OUT).touch()
            os.utime(git_dir / _HANDED_OUT, ns=(last_write, last_write))
        disk.sync_whole(git_dir, tree)
    if entry.phase in ("provisioning", "ready"):
        synced_setups = entry.setup_done[: min(mark.setups for mark in marks)]
        registry.update(
            project.state, entry, phase="provisioning", provisioned=False, setup_done=synced_setups
        )
        report.info(
            f"the machine stopped before the tree of {label(entry)} was on disk. "
            f"Checked out again: {count(len(mended), 'file')}. Its install must be repeated."
        )
    disk.sync_whole(project.state.registry, *([git_dir] if git_dir else []))
    events.append(project.state, "mended", branch=entry.branch, path=tree, files=len(mended))
    unsynced.clear(project.state, entry.token)


def _git_dir_if_present(project: Project, entry: Entry) -> Path | None:
    worktree = project.worktree(entry)
    return worktree.git_dir if worktree and not worktree.missing else None


def _mend_checkout(git: Git, git_dir: Path, base: str, last_write: int | None) -> list[str]:
    """Write again the files of `base` that lost their content, and return their names."""
    tree = git.folder
    if disk.is_blank(git_dir / "index") or git.maybe("ls-files", "-z") is None:
        (git_dir / "index").unlink(missing_ok=True)
        Git(tree)(*checkout.ASIDE, "read-tree", worktrees.head_commit(git_dir) or base)
    mended = []
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        # A new index trusts no file's size or time, and so compares every byte.
        fresh = plumbing.with_index(git, Path(folder, "index"))
        fresh("read-tree", base)
        fresh.run("update-index", "-q", "--refresh", check=False)
        differing = fresh.fields("diff-files", "-z", "--name-only", "--diff-filter=M", "--ignore-submodules")
        suspects = [name for name in differing if _is_untouched_file(tree, name, last_write)]
        plumbing.check_out(fresh, suspects, Path(folder, "files"))
        for name in suspects:
            whole = Path(folder, "files", name)
            if disk.is_remnant(tree / name, whole):
                # Dated as before, so that it isn't taken for an agent's work.
                written = (tree / name).stat().st_mtime_ns
                os.utime(whole, ns=(written, written))
                mended.append(name)
                mover.copy(whole, tree / name, durable=False)
    if (git_dir / "info/sparse-checkout").exists():
        Git(tree).run("sparse-checkout", "reapply", check=False)
    git.run("update-index", "-q", "--refresh", check=False)
    return mended


def _is_untouched_file(tree: Path, name: str, last_write: int | None) -> bool:
    """Whether it is a plain file that nobody has written since wtsafe did."""
    if not mover.reachable(tree, name) or (tree / name).is_symlink():
        return False
    return last_write is None or (tree / name).stat().st_mtime_ns <= last_write


def _refill(path: Path, content: str) -> None:
    if disk.is_blank(path):
        files.write_atomic(path, content)
