"""Throw-away worktrees on a detached HEAD, for rebasing, checking and measuring."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.branches import start_point
from wtsafe.git import worktrees
from wtsafe.model import Entry, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime import ports, scripts
from wtsafe.runtime.environment import tree_environment
from wtsafe.runtime.scripts import tear_down
from wtsafe.system import files, locks, trash
from wtsafe.trees import checkout, nested, submodules
from wtsafe.trees.prepare import install_for_scratch

_REASON = "wtsafe scratch tree: "
_PREFIX = "wtsafe-scratch-"
# In the admin folder, whose name is never used again. Held while the tree is in use.
_ALIVE = "wtsafe-scratch.lock"


@contextlib.contextmanager
def scratch_tree(project: Project, commit: str, place: Path | None = None) -> Iterator[tuple[Entry, Path]]:
    """A full checkout of `commit`, in no registry, and deleted afterwards.

    The entry is for its environment. `place`, for a nested repository, must lie in another scratch tree.
    """
    token = files.new_token()
    path = place or _root(project) / f"{_PREFIX}{token}"
    with contextlib.ExitStack() as stack:
        with project.repo.admin_lock():
            admin = checkout.add_worktree(project, path, _REASON + token, "--detach", commit)
            stack.enter_context(locks.mark_alive(admin / _ALIVE))
        stack.callback(_discard, project, admin, token)
        git = checkout.git_for(path, admin)
        # A sparse checkout could hide the very files that a check would fail on.
        (admin / "info/sparse-checkout").unlink(missing_ok=True)
        checkout.write_files(project, git, commit)
        submodules.populate(path, project.shared_root, Reporter())
        yield Entry(token=token, branch="", path=str(path), admin=admin.name, base=commit), path


def is_scratch(worktree: Worktree) -> bool:
    return (worktree.locked or "").startswith(_REASON)


def abandoned(project: Project) -> list[Path]:
    """The scratch trees of commands that were killed."""
    return [worktree.path for worktree in _abandoned(project)]


def sweep(project: Project) -> None:
    if _abandoned(project):
        with project.repo.admin_lock():
            for worktree in _abandoned(project):
                _discard(project, worktree.git_dir, (worktree.locked or "").removeprefix(_REASON))


def _abandoned(project: Project) -> list[Worktree]:
    ours = filter(is_scratch, worktrees.linked(project.repo.common_dir))
    return [worktree for worktree in ours if not locks.is_held(worktree.git_dir / _ALIVE)]


def _root(project: Project) -> Path:
    # Inside a checkout, a missing package would be found in that checkout's node_modules.
    return project.outside_root if layout.find_checkout(project.root) else project.root


def _discard(project: Project, admin: Path, token: str) -> None:
    worktree = worktrees.read_linked(admin)
    if worktree and any(part.startswith(_PREFIX) for part in worktree.path.parts):
        trash.discard(worktree.path, project.storage.trash)
    ports.release(token)
    checkout.forget_worktree(project, admin)


@contextlib.contextmanager
def pristine_tree(
    project: Project, branch: str, commit: str, report: Reporter
) -> Iterator[tuple[Path, dict[str, str]]]:
    """A scratch tree that is set up like any other, with its environment."""
    with scratch_tree(project, commit) as (entry, path), contextlib.ExitStack() as stack:
        entry = replace(install_for_scratch(project, entry, path, report), branch=branch)
        for relative, inner in nested.select(project, project.config.repo.nested).items():
            tip = start_point.protected_tip(inner, inner.protected_refs(), Reporter()).commit
            install_for_scratch(
                inner, *stack.enter_context(scratch_tree(inner, tip, path / relative)), report
            )
        env = tree_environment(project, entry, path)
        stack.callback(tear_down, project, path, env, report)
        for command in project.config.trees.setup:
            scripts.run_setup(project, entry, path, command, report)
        yield path, env
