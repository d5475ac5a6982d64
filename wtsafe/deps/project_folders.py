"""The folders of a checkout in which a project's local files may lie."""

import contextlib
import os
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import discover
from wtsafe.git import tracked
from wtsafe.git.gateway import GitError


def of(tree: Path) -> tuple[str, ...]:
    """The top, each folder with a tracked manifest or lockfile, and those between. Outer ones come first."""
    checkout = layout.checkout_at(tree)
    if checkout is None or not (checkout.git_dir / "index").exists():
        return (".",)
    signs = discover.project_signs()
    folders = {Path()}
    with contextlib.suppress(GitError):
        for path in tracked.ending_in(tree, discover.sign_names()):
            if path.rpartition("/")[2] in signs and discover.may_be_in_a_project(path):
                folders.update(Path(path).parents)
    return tuple(folder.as_posix() for folder in sorted(folders))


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
