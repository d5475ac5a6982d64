"""A landing that changes a lockfile leaves the shared checkout's own install behind."""

import posixpath
import shlex
from collections.abc import Iterator

from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.errors import WtsafeError
from wtsafe.progress import Reporter
from wtsafe.project import Project


def changed_lockfiles(project: Project, old: str, new: str) -> tuple[str, ...]:
    """Of the lockfiles that differ, those whose dependencies are installed in the shared checkout."""
    if old == new:
        return ()
    changed = project.git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
    return tuple(path for path in changed if any(_installed_from(project, path)))


def update_command(project: Project, lockfile: str) -> str:
    """wtsafe never installs in the shared checkout, where someone's server or tests may be running."""
    commands = [
        f"(cd {shlex.quote(str(each.path))} && {shlex.join(each.manager.install)})"
        for each in _installed_from(project, lockfile)
    ]
    return " && ".join(commands)


def _installed_from(project: Project, path: str) -> Iterator[Subproject]:
    folder, name = posixpath.split(path)
    if project.shared is None or name not in discover.project_signs():
        return
    try:
        found = discover.at(project.shared.root, folder or ".", Reporter())
    except (WtsafeError, OSError):
        return  # the landing is done, and a manifest that can't be read doesn't undo it
    for each in found:
        if name in each.manager.lockfiles and each.ecosystem.folder and each.is_installed():
            yield each
