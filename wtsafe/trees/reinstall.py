"""What surrounds an install or a set-up command in a tree that people work in."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps import install_times, replace
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import registry


@contextlib.contextmanager
def around_install(
    project: Project, entry: Entry, spare: Path | None, report: Reporter, installed: Subproject
) -> Iterator[None]:
    """Rescue the work in the dependencies that are about to go, and record when the new ones were made."""
    old = [installed.relative(name) for name in replace.old_outputs(installed)]
    written = (*installed.outputs(), *installed.manager.other_folders)
    folders = tuple(map(installed.relative, written))
    with contextlib.ExitStack() as stack:
        if old:
            stack.enter_context(_work_rescued(project, entry, installed.tree, old, report))
        if folders:
            git_dir = registry.git_dir_of(project.state, entry)
            stack.enter_context(install_times.recording(git_dir, installed.path, folders, spare))
        yield


def around_setup(project: Project, entry: Entry, path: Path) -> contextlib.AbstractContextManager[None]:
    """Record when a set-up command ran, unless it may touch someone's work and so pass it off as its own."""
    if entry.adopted or entry.phase == "ready":
        return contextlib.nullcontext()
    return install_times.recording(registry.git_dir_of(project.state, entry), path)


def _work_rescued(
    project: Project, entry: Entry, tree: Path, folders: list[str], report: Reporter
) -> contextlib.AbstractContextManager[None]:
    # Here, because a new tree has no old dependencies, and a create pays for what is loaded.
    from wtsafe.deps import handmade
    from wtsafe.rescue import dependency_work, records

    if entry.rescue and not entry.provisioned:
        # 0.1 archived such a folder whole. A restore copies it in, and again after the install.
        archived = records.archive(project, entry.rescue) / "files"
        folders = [name for name in folders if not os.path.lexists(archived / name)]
    evidence = dependency_work.evidence(project, entry)
    work = []
    for name in folders:
        work += handmade.work_in(tree, name, evidence)
    return dependency_work.rescued(project, entry, tree, work, report)
