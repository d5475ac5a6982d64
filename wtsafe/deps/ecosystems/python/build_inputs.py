"""Whether building a tree's own packages again would give what its spare built."""

import os
import posixpath
import re
from pathlib import Path

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import own_builds, own_code, venv
from wtsafe.deps.ecosystems.python.declared import value
from wtsafe.git.gateway import Git

# In RECORD: a package's metadata, a command, a pointer to the source, or the bytecode of one of those.
_NO_COPY = re.compile(r".*\.dist-info/.*|(.*/)?(bin/[^/]+|[^/]+\.pth|__editable__[^/]+|[^/]+\.pyc)")


def are_unchanged(project: Subproject, commit: str) -> bool:
    """`commit` is what the spare held. Its venv is now in the project."""
    folder = project.path / venv.NAME
    built = {path: origin for path, origin in own_builds.origins(folder).items() if "dir_info" in origin}
    is_linked = any(folder.glob(f"lib/*/site-packages/{own_code.SOURCE_LINK}"))
    if not built and not is_linked:
        return True
    # A spare's submodules are empty.
    if os.path.exists(project.tree / ".gitmodules"):
        return False
    git = Git(project.tree)
    if _has_untracked_files(git):
        return False
    fields = git.fields("diff-index", "-z", "--name-status", "--no-renames", commit, "--")
    changes = dict(zip(fields[1::2], fields[::2], strict=True))
    if not changes:
        return True
    if not all(_only_points_to_source(path, origin) for path, origin in built.items()):
        return False
    # setuptools lists every source file in its `.egg-info`.
    lists_files = any(folder.glob("lib/*/site-packages/__editable__*"))
    for name, status in changes.items():
        if not name.endswith(".py"):
            return False
        if status == "M":
            continue
        if status != "A" or lists_files or not _is_beside_an_older_module(project.tree, name, changes):
            return False
    return True


def _has_untracked_files(git: Git) -> bool:
    """Such as included files, and what a hook has generated. Builds look for no hidden ones."""
    names = git.fields("ls-files", "-z", "--others", "--directory", "--no-empty-directory", "--exclude=.*")
    # Another project in the tree may have been installed already.
    return any(not name.endswith(("node_modules/", ".egg-info/")) for name in names)


def _only_points_to_source(distribution: Path, origin: object) -> bool:
    if not value(origin, "dir_info", "editable"):
        return False
    entry_points = distribution / "entry_points.txt"
    declared = os.fsdecode(entry_points.read_bytes()) if entry_points.is_file() else ""
    commands = {line.partition("=")[0].strip() for line in declared.splitlines()}
    for name in own_builds.recorded_files(distribution):
        if not _NO_COPY.fullmatch(name):
            return False
        if posixpath.dirname(name).endswith("/bin") and posixpath.basename(name) not in commands:
            return False
    return True


def _is_beside_an_older_module(tree: Path, name: str, changes: dict[str, str]) -> bool:
    """Then it can't change which packages a build finds."""
    folder, own_name = posixpath.split(name)
    if folder in ("", "src") or own_name == "__init__.py":
        return False
    beside = (f"{folder}/{path.name}" for path in (tree / folder).glob("*.py"))
    return any(changes.get(other) != "A" for other in beside)
