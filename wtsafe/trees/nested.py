"""Finding the independent repositories inside a shared checkout."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wtsafe import layout
from wtsafe.deps.folders import is_dependency_folder
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.project import Project

# Every create looks, so the search of untracked folders is bounded.
_DEPTH = 3
_FOLDERS = 2000


def find(project: Project) -> list[str]:
    """Their paths, relative to the shared checkout. Submodules and worktrees don't count."""
    if project.shared is None:
        return []
    top = project.shared.root
    untracked = Git(top).fields("ls-files", "-z", "--others", "--directory")
    pending = deque((top / name, 0) for name in untracked if name.endswith("/"))
    found = []
    for _ in range(_FOLDERS):
        if not pending:
            break
        folder, depth = pending.popleft()
        if checkout := layout.checkout_at(folder):
            if not checkout.linked and checkout.root != checkout.git_dir:
                found.append(folder.relative_to(top).as_posix())
        elif depth < _DEPTH and folder != project.root and not is_dependency_folder(folder):
            pending.extend((child, depth + 1) for child in _subfolders(folder))
    return sorted(found)


def select(project: Project, wanted: Iterable[str]) -> dict[str, Project]:
    """The nested repositories that `wanted` names (paths, or `all`), outer ones first."""
    names = set(wanted)
    if "all" in names:
        names.remove("all")
        names.update(find(project))
    top = project.shared_root or project.home
    chosen = {}
    for name in sorted(names):
        folder = layout.real_path(top / name)
        checkout = layout.checkout_at(folder) if top in folder.parents else None
        if checkout is None or checkout.common_dir == project.repo.common_dir:
            raise UsageError(
                "no_nested_repository",
                f"{name} is not a repository inside {top}.",
                f"The nested repositories are: {', '.join(find(project)) or 'none'}.",
            )
        relative = folder.relative_to(top).as_posix()
        if Git(top)("--literal-pathspecs", "ls-files", "--", relative):
            raise UsageError(
                "no_nested_repository",
                f"{name} is tracked by {top}, so every tree gets it anyway.",
                "Leave it out of the nested repositories.",
            )
        chosen[relative] = Project(checkout)
    return chosen


def refuse_tree_elsewhere(inner: Project, branch: str, wanted: Path | None) -> None:
    for worktree in inner.worktrees_on(branch):
        if worktree.path != wanted:
            raise Refused(
                "nested_tree_elsewhere",
                f"in the nested repository {inner.home}, {branch} is checked out at {worktree.path}.",
                f"Use another branch name, or remove that tree:  {inner.command('remove', branch)}",
            )


def find_meanwhile(project: Project) -> Callable[[], list[str]]:
    """`find`, beside the rest of the work: it takes a walk over the shared checkout."""

    def search() -> list[str]:
        try:
            return find(project)
        except (WtsafeError, OSError):
            return []

    pool = ThreadPoolExecutor(max_workers=1)
    future = pool.submit(search)
    pool.shutdown(wait=False)
    return future.result


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as items:
            return [
                Path(item) for item in items if item.is_dir(follow_symlinks=False) and item.name[0] != "."
            ]
    except OSError:
        return []
