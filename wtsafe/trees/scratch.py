"""Throw-away worktrees on a detached HEAD, for rebasing, checking and measuring."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.branches import start_point
from wtsafe.git import worktrees
from wtsafe.model import Entry, Worktree
from wtsafe.progress import Reporter, current
from wtsafe.project import Project, label
from wtsafe.runtime import ports, scripts
from wtsafe.runtime.environment import tree_environment, tree_id
from wtsafe.state import events, registry, unsynced
from wtsafe.system import files, locks, trash
from wtsafe.trees import checkout, nested, prepare, submodules

_REASON = "wtsafe scratch tree: "
# In the worktree's git folder, whose name is never used again. Held while the tree is in use.
_ALIVE = "wtsafe-scratch.lock"
# Beside it, from the start of set-up to the end of tear-down.
_SET_UP = "wtsafe-scratch-set-up"
_SWEEP_SECONDS = 300


@contextlib.contextmanager
def scratch_tree(project: Project, commit: str, place: Path | None = None) -> Iterator[tuple[Entry, Path]]:
    """A full checkout of `commit`, in no registry, and deleted afterwards.

    The entry is for its environment. `place`, for a nested repository, must lie in another scratch tree.
    """
    token = files.new_token()
    path = place or _root(project) / f"{layout.SCRATCH_PREFIX}{token}"
    with contextlib.ExitStack() as stack:
        # Never synced. The marks lead the recovery after a crash to what is left of it.
        marked = Entry(token=token, branch="", path=str(path))
        unsynced.mark(project.state, marked, "scratch")
        with project.repo.admin_lock():
            git_dir = checkout.add_worktree(project, path, _REASON + token, "--detach", commit)
            unsynced.mark(project.state, replace(marked, admin=git_dir.name), "scratch")
            stack.enter_context(locks.mark_alive(git_dir / _ALIVE))
        stack.callback(discard, project, git_dir, token)
        git = checkout.git_for(path, git_dir)
        # A sparse checkout could hide the very files that a check would fail on.
        (git_dir / "info/sparse-checkout").unlink(missing_ok=True)
        checkout.write_files(project, git, commit)
        submodules.populate(path, project.shared_root, Reporter())
        yield replace(_entry(token, path, git_dir), base=commit), path


def _entry(token: str, path: Path, git_dir: Path) -> Entry:
    return Entry(token=token, branch="", path=str(path), admin=git_dir.name, scratch=True)


class PristineTree(NamedTuple):
    path: Path
    env: dict[str, str]  # for the commands that judge a branch there
    parts: list[tuple[Project, Entry]]  # the tree itself, then its nested repositories' trees

    def keep(self, owner: str) -> None:
        """Make an ordinary tree of it, on its detached HEAD. Its tear-down then runs when it is removed."""
        for project, entry in self.parts:
            kept = replace(entry, owner=owner, phase="ready", adopted=True, created_at=time.time())
            unsynced.clear(project.state, entry.token)
            with unsynced.installing(project.state, kept), registry.edit(project.state) as stored:
                stored.trees.append(kept)
            events.append(project.state, "adopt", branch=label(kept), path=kept.path, owner=owner)


def _is_kept(git_dir: Path) -> bool:
    return (git_dir / layout.ENTRY_FILE).exists()


@contextlib.contextmanager
def pristine_tree(
    project: Project,
    branch: str,
    commit: str,
    report: Reporter,
    *,
    deadline: float | None = None,
    source_first: bool = True,
) -> Iterator[PristineTree]:
    """A scratch tree that is set up like any other, in which to judge `branch`.

    `deadline` is for the install, and for each set-up and tear-down command.
    """
    options = prepare.PrepareOptions(scratch=True, deadline=deadline)
    with contextlib.ExitStack() as stack:
        entry, path = stack.enter_context(scratch_tree(project, commit))
        # The outer tree's set-up may need the nested ones.
        entry = prepare.prepare(project, entry, path, replace(options, setup=False), report).entry
        parts = []
        for relative, inner in nested.select(project, project.config.repo.nested).items():
            tip = start_point.protected_tip(inner, inner.protected_refs(), Reporter()).commit
            inner_entry, inner_path = stack.enter_context(scratch_tree(inner, tip, path / relative))
            inner_entry = stack.enter_context(_set_up(inner, inner_entry, inner_path, options, report))
            parts.append((inner, inner_entry))
        entry = stack.enter_context(_set_up(project, entry, path, options, report))
        env = tree_environment(project, entry, path, for_check=True, source_first=source_first)
        # Only this one variable names the branch. [trees.env] must lead to what set-up made.
        env["WTSAFE_BRANCH"] = branch
        yield PristineTree(path, env, [(project, entry), *parts])


@contextlib.contextmanager
def _set_up(
    project: Project, entry: Entry, path: Path, options: prepare.PrepareOptions, report: Reporter
) -> Iterator[Entry]:
    mark = registry.git_dir_of(project.state, entry) / _SET_UP
    mark.touch()
    try:
        entry = prepare.prepare(project, entry, path, options, report).entry
        yield entry
    finally:
        if not _is_kept(mark.parent):
            for failure in scripts.tear_down(project, entry, path, report, deadline=options.deadline):
                report.warn(failure.warning)
        mark.unlink(missing_ok=True)
        # What ran in the tree may have run an install of its own.
        prepare.verify_guard(project, "repair", report)


def is_scratch(worktree: Worktree) -> bool:
    return (worktree.locked or "").startswith(_REASON)


def abandoned(project: Project) -> list[Path]:
    """The scratch trees of commands that were killed."""
    return [worktree.path for worktree in _abandoned(project)]


def sweep(project: Project) -> None:
    """Tear down and delete the scratch trees of commands that were killed."""
    if not _abandoned(project):
        return
    with locks.lock(project.state.lock("sweep")):
        # Under the lock, no tree is between being added and being marked alive.
        with project.repo.admin_lock():
            found = _abandoned(project)
        for worktree in found:
            token = (worktree.locked or "").removeprefix(_REASON)
            if (worktree.git_dir / _SET_UP).exists() and not _is_kept(worktree.git_dir):
                _tear_down_late(project, _entry(token, worktree.path, worktree.git_dir), current().report)
            discard(project, worktree.git_dir, token)


def _tear_down_late(project: Project, entry: Entry, report: Reporter) -> None:
    path = Path(entry.path)
    left = f"What a killed check set up for {tree_id(entry)} may remain."
    if path.is_dir():
        for failure in scripts.tear_down(project, entry, path, report, deadline=_SWEEP_SECONDS):
            report.warn(f"{failure.problem}. {left} {failure.log_line}".rstrip())
    elif project.config.trees.teardown:
        report.warn(f"{path} is gone, so its tear-down can't run. {left}")


def _abandoned(project: Project) -> list[Worktree]:
    ours = filter(is_scratch, worktrees.linked(project.repo.common_dir))
    return [worktree for worktree in ours if not locks.is_held(worktree.git_dir / _ALIVE)]


def _root(project: Project) -> Path:
    # Inside a checkout, a missing package would be found in that checkout's node_modules.
    return project.outside_root if layout.find_checkout(project.root) else project.root


def discard(project: Project, git_dir: Path, token: str) -> None:
    if _is_kept(git_dir):
        (git_dir / "locked").unlink(missing_ok=True)
        return
    worktree = worktrees.read_linked(git_dir)
    if worktree and any(part.startswith(layout.SCRATCH_PREFIX) for part in worktree.path.parts):
        trash.discard(worktree.path, project.storage.trash)
    ports.release(token)
    checkout.forget_worktree(project, git_dir)
    unsynced.clear(project.state, token)
