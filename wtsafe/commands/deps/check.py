"""`deps check`: audit the dependencies of any checkout, managed or not."""

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.deps import discover
from wtsafe.deps.audit import Audit, audit, locate
from wtsafe.deps.ecosystems.tally import AuditFinding
from wtsafe.deps.freshness import Freshness
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.state import registry
from wtsafe.trees import outdated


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
    top, start = locate(folder)
    stored, stale = _as_a_tree(top, start)
    found = audit(folder, stored, tool_state=tool_state, contents=contents)
    if stale:
        found = replace(found, verdict="problems", findings=(*found.findings, *stale))
    for warning in found.warnings:
        report.warn(warning)
    return found


def check_tree(project: Project, path: Path, found: Freshness) -> Audit:
    """The audit of one tree, for `doctor`. A tree's own tool state is as it should be."""
    return audit(path, _entries_of(project, found), tool_state=False)


def target_folder(path: RepoPath, repo: RepoPath) -> Path:
    """`path`, which is relative to `repo` if both are given; or else the top of the checkout."""
    folder = Path(os.path.expanduser(repo or "."), os.path.expanduser(path or "."))
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "does not exist"
        raise UsageError(
            "no_folder", f"{folder} {cause}.", "Name a project's folder, or its dependency folder."
        )
    return folder if path else locate(folder)[0]


def _as_a_tree(top: Path, start: Path) -> tuple[dict[str, Path], list[AuditFinding]]:
    """If wtsafe made this checkout: its store entries, and the projects around `start` that are out of date."""
    checkout = layout.checkout_at(top)
    with contextlib.suppress(WtsafeError):
        if checkout and (entry := registry.entry_in(checkout.git_dir)):
            project = Project(checkout)
            found = outdated.examine(project, entry, top)
            start = top / (discover.workspace_root(top, os.path.relpath(start, top)) or start)
            findings = []
            for each in found.outdated:
                if (top / each.dir).is_relative_to(start):
                    fix = outdated.advice(project, entry, each)
                    findings.append(AuditFinding("outdated", each.dir, f"is out of date: {each.reason}", fix))
            return _entries_of(project, found), findings
    return {}, []


def _entries_of(project: Project, found: Freshness) -> dict[str, Path]:
    return {deps.dir: project.storage.store / deps.key for deps in found.current if deps.key}
