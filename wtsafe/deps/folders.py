"""What a folder is, in whichever ecosystem knows it."""

import contextlib
import os
from pathlib import Path

from wtsafe.deps import discover


def is_dependency_folder(path: Path) -> bool:
    """Whether `path` is an install's output. `handmade` tells whether it holds work too."""
    return any(ecosystem.is_rebuildable(path) for ecosystem in discover.ECOSYSTEMS)


def is_install(path: Path) -> bool:
    """Whether packages are installed in `path`. It may have any name, and hold work too."""
    return any(ecosystem.is_install(path) for ecosystem in discover.ECOSYSTEMS)


def is_usual_install(path: Path) -> bool:
    """Whether `path` is an install with the name that wtsafe would give it."""
    return any(path.name == each.folder and each.is_install(path) for each in discover.ECOSYSTEMS)


def holds_a_repository(folder: Path) -> bool:
    """Whether someone has cloned a repository as this dependency folder, or as one of its packages."""
    places = [folder]
    for ecosystem in discover.ECOSYSTEMS:
        with contextlib.suppress(PermissionError):
            if ecosystem.is_rebuildable(folder):
                places += ecosystem.packages_in(folder)
    return any(os.path.lexists(f"{place}/.git") and not place.is_symlink() for place in places)


def system_links(folder: Path) -> tuple[str, ...]:
    """How the paths begin of the links that always leave this install, such as its interpreter's."""
    for ecosystem in discover.ECOSYSTEMS:
        if ecosystem.is_install(folder) and (prefixes := ecosystem.system_links(folder)):
            return prefixes
    return ()
