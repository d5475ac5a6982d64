"""Moving a spare's install into a tree, and rewriting the path in it."""

import os
import re
from pathlib import Path

from wtsafe.deps.ecosystems.base import NotMovable, Rewritten, Subproject
from wtsafe.deps.movable import label
from wtsafe.deps.movable.label import MovableInstall
from wtsafe.layout import Storage

# Reads the same in a shell, a URL, JSON and Python, with or without quotes.
_PLAIN = re.compile(r"[A-Za-z0-9_./-]+")


def find(project: Subproject, storage: Storage, prepared: Path) -> tuple[Path, MovableInstall] | None:
    """The install among a spare's that is this project's."""
    if not any(prepared.glob(f"*/{label.FILE}")):
        return None
    name = label.key_of(project, storage)
    install = label.read(prepared / name) if name else None
    return (prepared / name, install) if name and install else None


def move_in(project: Subproject, folder: Path, install: MovableInstall) -> bool:
    """Returns whether its builds of the project can stay. After an error, part of it is in the project."""
    names = install.folders
    for number, name in enumerate(names):
        os.rename(folder / str(number), project.tree / name)
    keep_builds = project.ecosystem.builds_are_current(project, install.commit)
    if keep_builds:
        for number, name in enumerate(install.by_products, start=len(names)):
            os.rename(folder / str(number), project.tree / name)
        names += install.by_products
    contents = {}
    for name in install.mentions:
        if f"{name}/".startswith(tuple(f"{moved}/" for moved in names)):
            old = (project.tree / name).read_bytes()
            contents[project.tree / name] = Rewritten(old, rewrite(old, Path(install.made_in), project.tree))
    project.ecosystem.correct_rewritten(project, contents)
    for path, content in contents.items():
        path.write_bytes(content.new)
    return keep_builds


def rewrite(text: bytes, old: Path, new: Path) -> bytes:
    """Replace one checkout's path with another's. The last two names in `old` must be unique.

    Only the part in which they differ is replaced, so the rest stays quoted as each file needs it.
    """
    shared = os.path.commonpath([old, new])
    old_end, new_end = os.path.relpath(old, shared), os.path.relpath(new, shared)
    if not (_PLAIN.fullmatch(old_end) and _PLAIN.fullmatch(new_end)):
        raise NotMovable("the tree's path would need quoting")
    text = text.replace(old_end.encode(), new_end.encode())
    if old.parent.name.encode() in text:
        raise NotMovable("a file holds the spare's path in another form")
    # A prompt may be the folder's name alone.
    return text.replace(old.name.encode(), new.name.encode())
