"""The folders of a checkout in which a project's local files may lie."""

import functools
import os
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import discover
from wtsafe.git.gateway import Git


def of(tree: Path) -> tuple[str, ...]:
    """The top, each folder with a tracked manifest or lockfile, and those between. Outer ones come first."""
    checkout = layout.checkout_at(tree)
    if checkout is None or not (checkout.git_dir / "index").exists():
        return (".",)
    index = (checkout.git_dir / "index").stat()
    return _listed(tree, (index.st_ino, index.st_mtime_ns, index.st_size))


def holding(tree: Path, names: frozenset[str], folders: tuple[str, ...]) -> list[str]:
    """The files of these names in these folders, as paths from the top. A name may include subfolders."""
    first_parts = {name.partition("/")[0] for name in names}
    found = []
    for folder in folders:
        if not os.path.isdir(tree / folder):
            continue
        present = first_parts.intersection(os.listdir(tree / folder))
        for name in sorted(names):
            if name.partition("/")[0] in present and os.path.isfile(tree / folder / name):
                found.append(Path(folder, name).as_posix())
    return found


# One create asks several times.
@functools.lru_cache(maxsize=4)
def _listed(tree: Path, index_state: tuple[int, ...]) -> tuple[str, ...]:
    endings = tuple(os.fsencode(f"/{name}") for name in discover.project_signs())
    folders = {Path()}
    # Quicker than a pathspec for each name.
    for path in Git(tree).run("ls-files", "-z", check=False).out.split(b"\0"):
        if path.endswith(endings) and discover.may_be_in_a_project(os.fsdecode(path)):
            folders.update(Path(os.fsdecode(path)).parents)
    return tuple(folder.as_posix() for folder in sorted(folders))
