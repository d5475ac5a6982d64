"""Adding a worktree and its files, in steps that a kill can't leave half done.

The files are checked out in a staging folder and renamed into place, so the tree's folder is either empty
or whole. Until then git holds the worktree locked, with a reason that names the entry: that marks it as ours.
"""

import contextlib
import errno
import os
import re
import time
from pathlib import Path

import msgspec

from wtsafe import layout
from wtsafe.errors import Refused
from wtsafe.git import ignore, worktrees
from wtsafe.git.gateway import NO_SYNC, Git
from wtsafe.git.repository import Repository
from wtsafe.model import Entry
from wtsafe.names import digest, folder_name
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import registry
from wtsafe.system import disk, files, process, trash
from wtsafe.trees import hints

_REASON = "wtsafe is making this tree: "
# Up to this many files, deleting them costs less than a process to do it.
_FEW_FILES = 100
# For git in a staging folder. Nothing may start watching a folder that is about to be renamed,
# and a hook there could be the branch's own code.
ASIDE = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *NO_SYNC)
# For a spare's index, which must suit any worktree.
PLAIN_INDEX = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "index.sparse=false")


def add_worktree(project: Project, path: Path, reason: str, *target: str) -> Path:
    """Add a locked worktree with no files yet, and return its git folder. `target` ends with the commit."""
    # From the caller's checkout, whose sparse patterns it inherits.
    git = Git(project.here.root, {"GIT_DIR": str(project.here.git_dir)})
    options = ("--quiet", "--no-checkout", "--lock", "--reason", reason, *target[:-1])
    with project.repo.admin_lock():
        git.run(
            *_ref_syncing(project),
            "worktree",
            "add",
            *options,
            "--",
            str(path),
            target[-1],
            retry=True,
            own_process_group=True,
        )
    checkout = layout.checkout_at(path)
    assert checkout
    _share_encryption_keys(project, checkout.git_dir)
    return checkout.git_dir


def _share_encryption_keys(project: Project, git_dir: Path) -> None:
    """git-crypt looks for its keys in the worktree's own git folder. A link leaves no copy in a rescue."""
    for holder in (project.shared, project.here):
        for folder in (holder.git_dir, holder.common_dir) if holder else ():
            if (folder / "git-crypt/keys").is_dir():
                (git_dir / "git-crypt").symlink_to(os.path.relpath((folder / "git-crypt").resolve(), git_dir))
                return


def add(project: Project, entry: Entry, *, branch_exists: bool) -> Path:
    """Add the entry's worktree, and its branch if need be. Returns the worktree's git folder."""
    if not entry.branch:
        return add_worktree(project, Path(entry.path), _REASON + entry.token, "--detach", entry.base)
    if not branch_exists:
        # On its own, so that a retry of either command is safe.
        with project.repo.admin_lock():
            project.git.run(
                *_ref_syncing(project),
                *("update-ref", "-m", f"branch: Created from {entry.base}", f"refs/heads/{entry.branch}"),
                *(entry.base, ""),
                retry=True,
                own_process_group=True,
            )
    return add_worktree(project, Path(entry.path), _REASON + entry.token, entry.branch)


def _ref_syncing(project: Project) -> tuple[str, ...]:
    """A new ref's file can be written again after a crash. An empty reftable would hide every ref."""
    return () if project.repo.settings.get("extensions.refstorage") == "reftable" else NO_SYNC


def lock_reason(entry: Entry) -> str:
    return _REASON + entry.token


def write_files(project: Project, git: Git, commit: str, *options: str) -> None:
    """Check `commit` out into the folder and index that `git` is aimed at."""
    workers = () if "checkout.workers" in project.repo.settings else ("-c", "checkout.workers=0")
    git(*ASIDE, *workers, *options, "read-tree", "-u", "--reset", "--no-recurse-submodules", commit)


def git_for(folder: Path, git_dir: Path) -> Git:
    return Git(folder, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder)})


def staging(project: Project, entry: Entry) -> Path:
    """A folder, not yet made, from which a rename reaches the tree."""
    usual, beside = _stagings(project, entry)
    usual.parent.mkdir(parents=True, exist_ok=True)
    return usual if usual.parent.stat().st_dev == beside.parent.stat().st_dev else beside


def move_in(folder: Path, path: Path) -> None:
    """Put a finished checkout in the place of the worktree's empty folder."""
    os.rename(path / ".git", folder / ".git")
    os.rename(folder, path)


def run_post_checkout(path: Path, commit: str, report: Reporter) -> None:
    """The hook that `git worktree add` runs when it does the checkout itself."""
    hook = ["git", "hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(commit), commit, "1"]
    done = process.run(hook, cwd=path, deadline=None, on_line=report.output, log_as="post-checkout")
    if done.status:
        report.warn(f"the project's post-checkout hook {done.ending}. {done.log_line}".rstrip())


def set_upstream(project: Project, branch: str, remote: str) -> None:
    # Not `branch --track`, which refuses in bare and single-branch clones.
    with project.repo.admin_lock():
        for key, value in (("remote", remote), ("merge", f"refs/heads/{branch}")):
            project.git.run("config", f"branch.{branch}.{key}", value, retry=True, own_process_group=True)
        disk.sync_file(project.repo.common_dir / "config")  # git never syncs it


def unlock(git_dir: Path, entry: Entry) -> None:
    if is_ours(git_dir, entry):
        (git_dir / "locked").unlink()


def whole(project: Project, entry: Entry) -> Path | None:
    """The git folder of an entry in phase `adding`, if its files have been moved in."""
    checkout = layout.checkout_at(Path(entry.path))
    if checkout is None or not is_ours(checkout.git_dir, entry):
        return None
    # Files in the folder prove nothing: anyone may have put them there.
    waiting = any((folder / "tree").exists() for folder in _stagings(project, entry))
    return checkout.git_dir if (checkout.git_dir / "index").exists() and not waiting else None


def discard_leftovers(project: Project, entry: Entry) -> None:
    """Undo what an unfinished create made, but for the entry and the branch. Hold the branch lock."""
    path = Path(entry.path)
    if whole(project, entry):
        if Git(path)("status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules"):
            raise Refused(
                "tree_incomplete",
                f"{path} was never finished, yet someone has changed it.",
                f"Finish it first:  {hints.finish_command(project, entry)}",
            )
        trash.discard(path, project.storage.trash)
    # Taking the lock waits for a `worktree add` that outlived its caller.
    with project.repo.admin_lock():
        git_dirs = files.children(project.repo.common_dir / "worktrees")
        ours = [git_dir for git_dir in git_dirs if is_ours(git_dir, entry)]
        pointer = layout.read_pointer(path / ".git", "gitdir: ")
        alone = [item.name for item in files.children(path)] == [".git"]
        dangling = pointer is None or not pointer.exists()
        if pointer in ours or (alone and dangling):
            with contextlib.suppress(IsADirectoryError, PermissionError):
                (path / ".git").unlink()
        for git_dir in ours:
            forget_worktree(project, git_dir)
        _drop_ref_lock(project, entry)
    with contextlib.suppress(OSError):
        path.rmdir()
    discard_staging(project, entry)


def discard_staging(project: Project, entry: Entry) -> None:
    for folder in _stagings(project, entry):
        if (folder / "tree").exists() or files.holds_more_than(folder, _FEW_FILES):
            trash.discard(folder, project.storage.trash)
        else:
            files.delete(folder)


def abandoned_stagings(project: Project) -> list[Path]:
    """Staging folders whose create has ended."""
    prefix = f"{digest(str(project.repo.common_dir))}-"
    # Listed before the registry is read: an entry is recorded before its staging folder is made.
    found = [
        path
        for path in files.children(project.storage.scratch)
        if re.fullmatch(rf"{prefix}\w{{12}}", path.name)
    ]
    active = {prefix + entry.token for entry in project.entries() if entry.phase != "ready"}
    return [path for path in found if path.name not in active]


def forget_worktree(project: Project, git_dir: Path) -> None:
    """Make git forget one worktree. A repository-wide prune would orphan moved and unmounted ones."""
    with project.repo.admin_lock():
        gone = project.state.dir / "forgotten"
        files.delete(gone)
        # In one step: git fails on a half-deleted git folder.
        with contextlib.suppress(FileNotFoundError):
            os.rename(git_dir, gone)
        try:
            files.delete(gone)
        except OSError as error:
            # NFS and FUSE keep a deleted file while it is open, as a scratch tree's lock is. The next call gets it.
            if error.errno not in (errno.ENOTEMPTY, errno.EBUSY):
                raise


def half_added(project: Project) -> list[Path]:
    """Our git folders with an empty `commondir`, which break fetch and gc for the whole repository."""
    found = []
    for git_dir in files.children(project.repo.common_dir / "worktrees"):
        with contextlib.suppress(OSError):
            empty = os.path.getsize(git_dir / "commondir") == 0
            if empty and (git_dir / "locked").read_text().startswith("wtsafe "):
                found.append(git_dir)
    return found


def heal(project: Project) -> None:
    if half_added(project):
        # Under the lock, no add of ours is running.
        with project.repo.admin_lock():
            for git_dir in half_added(project):
                forget_worktree(project, git_dir)


def _stagings(project: Project, entry: Entry) -> tuple[Path, Path]:
    name = f"{digest(str(project.repo.common_dir))}-{entry.token}"
    return project.storage.scratch / name, Path(entry.path).with_name(f".wtsafe-{name}")


def is_ours(git_dir: Path, entry: Entry) -> bool:
    """Whether `add` made this git folder for the entry, and it has not been unlocked since."""
    return worktrees.lock_reason(git_dir) == _REASON + entry.token


def _drop_ref_lock(project: Project, entry: Entry) -> None:
    """A git that was killed while making our branch leaves its lock. Git holds one for milliseconds."""
    lock = project.repo.common_dir / f"refs/heads/{entry.branch}.lock"
    with contextlib.suppress(OSError):
        seen = lock.stat()
        if not lock.with_suffix("").exists() and lock.read_text().strip() in ("", entry.base):
            time.sleep(0.5)
            if lock.stat().st_mtime_ns == seen.st_mtime_ns:
                lock.unlink()


def register(project: Project, entry: Entry, place: Path | None, report: Reporter) -> Entry:
    """Store `entry` with its path: `place`, or else a free one under the root."""
    if place and (files.children(place) or os.path.isfile(place) or os.path.islink(place)):
        raise Refused(
            "path_taken", f"{place} exists, and is not an empty folder.", "Move it away, then try again."
        )
    if place:
        _keep_out_of_status(place)
    elif _keep_out_of_status(project.root):
        report.warn(
            f"the trees' root, {project.root}, is inside a checkout. It is now excluded from git, but test "
            "runners there will find the trees, a tree can load that checkout's dependencies, and "
            "`git clean -ffdx` deletes them"
        )
    known = {layout.fold(str(path)) for path in worktrees.linked_paths(project.repo.common_dir)}
    known.add(layout.fold(str(project.home)))
    with registry.edit(project.state) as stored:
        stored.trees = [other for other in stored.trees if other.token != entry.token]
        path = place or _free_path(
            project, entry.branch, known | {layout.fold(other.path) for other in stored.trees}
        )
        entry = msgspec.structs.replace(entry, path=str(path))
        stored.trees.append(entry)
    return entry


def _free_path(project: Project, branch: str, taken: set[str]) -> Path:
    path = usual = project.root / (project.config.trees.prefix + folder_name(branch))
    while layout.fold(str(path)) in taken or os.path.lexists(path):
        path = usual.with_name(f"{usual.name}-{digest(f'{project.repo.common_dir} {path}')}")
    return path


def _keep_out_of_status(folder: Path) -> bool:
    """If a checkout lies around `folder`, have git ignore it there. True the first time."""
    around = layout.find_checkout(folder.parent)
    if around is None or around.root == around.git_dir:
        return False
    repository = Repository(around.common_dir)
    if repository.bare and not around.linked:
        return False
    relative = folder.relative_to(around.root).as_posix()
    if around.linked and ignore.ignored(Git(around.root), [f"{relative}/"]):
        return False
    return repository.exclude(relative)
