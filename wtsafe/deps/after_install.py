"""After an install: nothing shared with other trees, and nothing new in `git status`."""

import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import discover, links
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.git import ignore
from wtsafe.git.gateway import Git
from wtsafe.git.repository import Repository
from wtsafe.progress import Reporter
from wtsafe.text import count, some

_LINKS_SHOWN = 5


def _existing_outputs(project: Subproject) -> list[str]:
    """The project's dependency folders that exist, relative to the tree."""
    return [project.relative(name) for name in project.outputs() if os.path.lexists(project.path / name)]


def check_links(project: Subproject, report: Reporter) -> None:
    """Managers ignore their copy mode now and then, so count the links."""
    others = [project.relative(name) for name in project.manager.other_folders]
    found = links.leaving(project.tree, _existing_outputs(project) + others)
    for path in found.hard:
        links.unshare(project.tree / path)
    if found.hard:
        report.info(
            f"{project.manager.name} made {count(len(found.hard), 'hard link')}, now replaced by copies."
        )
    for path, target in list(found.symbolic.items())[:_LINKS_SHOWN]:
        state = "every tree shares" if os.path.exists(target) else "does not exist"
        report.warn(f"{path} links outside the tree, to {target}, which {state}.")
    unshown = len(found.symbolic) - _LINKS_SHOWN
    if unshown > 0:
        report.warn(f"{unshown} more links leave the tree. `wtsafe deps check` lists them.")


def hide_outputs(tree: Path, projects: Sequence[Subproject], report: Reporter) -> None:
    """Have git ignore the dependency folders that the branch doesn't."""
    names = []
    for project in projects:
        # A folder with a .gitignore of its own hides itself.
        names += [name for name in _existing_outputs(project) if not (tree / name / ".gitignore").exists()]
        names += map(project.relative, project.manager.state_files)
    if names:
        ignored = ignore.ignored(Git(tree), names)
        _exclude(tree, [name for name in names if name not in ignored], report)


def report_changes(tree: Path, since: int, report: Reporter) -> None:
    """Name what managers and scripts have changed since then (nanoseconds), and hide their by-products."""
    hidden, changed = [], []
    listed = Git(tree).fields("ls-files", "-zmo", "--exclude-standard", "--directory", "--no-empty-directory")
    for name in listed:
        if not os.path.lexists(tree / name) or os.lstat(tree / name).st_ctime_ns <= since:
            continue
        if by_products := _by_products(name):
            hidden += [part for part in by_products if os.path.lexists(tree / part)]
        else:
            changed.append(name)
    _exclude(tree, hidden, report)
    if changed:
        report.warn(f"installing changed files that git doesn't ignore: {some(changed)}.")


def _by_products(name: str) -> list[str]:
    # Every ecosystem is asked, because one's install scripts may run another's tools.
    return [part for ecosystem in discover.ECOSYSTEMS for part in ecosystem.by_products(name)]


def _exclude(tree: Path, names: list[str], report: Reporter) -> None:
    if names and (checkout := layout.checkout_at(tree)):
        repository = Repository(checkout.common_dir)
        for name in names:
            if repository.exclude(name):
                report.info(f"git didn't ignore {name}, so it was added to info/exclude.")
