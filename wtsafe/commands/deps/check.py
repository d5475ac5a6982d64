"""`deps check`: audit the dependencies of any checkout, managed or not."""

import contextlib
import os
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import provision
from wtsafe.deps.audit import Audit, audit, locate
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.model import Entry
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.state import registry


@operation
def check_deps(
    path: RepoPath = None,
    *,
    repo: RepoPath = None,
    tool_state: bool = True,
    contents: bool = True,
    progress: Progress | None = None,
) -> Audit:
    """Look for links, stale versions, edits and tool state in the dependencies under `path`. Changes nothing.

    The default is the whole checkout around `repo` or the current folder. With `tool_state=False`, the
    caches of a checkout in use are no finding. `contents=False` skips the search for edits.
    """
    report = Reporter(progress)
    folder = target_folder(path, repo)
    found = audit(folder, _store_entries(locate(folder)[0]), tool_state=tool_state, contents=contents)
    for warning in found.warnings:
        report.warn(warning)
    return found


def check_tree(project: Project, entry: Entry, path: Path, *, contents: bool = True) -> Audit:
    """The audit of one tree, for `doctor`. A tree's own tool state is as it should be."""
    return audit(path, _entries_of(project, entry, path), tool_state=False, contents=contents)


def target_folder(path: RepoPath, repo: RepoPath) -> Path:
    """`path`, which is relative to `repo` if both are given; or else the top of the checkout."""
    folder = Path(os.path.expanduser(repo or "."), os.path.expanduser(path or "."))
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "does not exist"
        raise UsageError(
            "no_folder", f"{folder} {cause}.", "Name a project's folder, or its dependency folder."
        )
    return folder if path else locate(folder)[0]


def _store_entries(top: Path) -> dict[str, Path]:
    checkout = layout.checkout_at(top)
    with contextlib.suppress(WtsafeError):
        if checkout and (entry := registry.entry_in(checkout.git_dir)):
            return _entries_of(Project(checkout), entry, top)
    return {}


def _entries_of(project: Project, entry: Entry, path: Path) -> dict[str, Path]:
    stale = provision.outdated(path, entry.deps)
    return {
        deps.dir: project.storage.store / deps.key
        for deps in entry.deps
        if deps.key and deps.dir not in stale
    }
