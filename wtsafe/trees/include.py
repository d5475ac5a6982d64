"""Copying the ignored files that `.worktreeinclude` or the config names into a new tree."""

import functools
import os
import shutil
import stat
import tempfile
from pathlib import Path

from wtsafe import config
from wtsafe.deps.folders import is_dependency_folder, is_usual_install
from wtsafe.git import ignore
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.text import count, some

FILE = ".worktreeinclude"


def copy_included(project: Project, tree: Path, report: Reporter) -> None:
    """Never overwrites, so it can be repeated."""
    listed = project.read_shared_file(FILE, config.MAX_BYTES)
    patterns = [listed.text] if listed else []
    patterns += project.config.trees.include
    if not patterns or project.shared is None:
        return
    shared = project.shared.root
    names = ignore.ignored(Git(shared), _matching(shared, patterns, project.root), tracked_too=True)
    wanted = [name for name in names if _has_room(tree, name)]
    allowed = ignore.ignored(Git(tree), wanted, tracked_too=True)
    if skipped := sorted(set(wanted) - set(allowed)):
        report.warn(f"not copied, because this branch doesn't ignore them: {some(skipped)}")
    if allowed:
        report.step(f"copying {count(len(allowed), 'included file')}")
    for name in allowed:
        _make_parents(shared, tree, Path(name).parent)
        if (shared / name).is_symlink():
            _copy_link(shared, tree, name, report)
        else:
            temporary = (tree / name).with_name(".wtsafe-copy")
            temporary.unlink(missing_ok=True)
            temporary.touch(0o600)
            shutil.copy2(shared / name, temporary)
            os.rename(temporary, tree / name)


def _matching(shared: Path, patterns: list[str], root: Path) -> list[str]:
    with tempfile.NamedTemporaryFile(prefix="wtsafe-") as rules:
        rules.write("\n".join(patterns).encode() + b"\n")
        rules.flush()
        found = Git(shared).fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={rules.name}")

    @functools.cache
    def off_limits(path: Path) -> bool:
        if path == shared:
            return False
        return path == root or is_dependency_folder(path) or off_limits(path.parent)

    def usable(name: str) -> bool:
        # A name that ends in a slash is another repository, or a tree.
        if name.endswith("/") or off_limits((shared / name).parent):
            return False
        path = shared / name
        if not path.is_symlink():
            return True
        # A link to dependencies would have every tree share them.
        return not (is_usual_install(path) or is_dependency_folder(path.resolve()))

    return [name for name in found if usable(name)]


def _has_room(tree: Path, name: str) -> bool:
    """Nothing is there yet, and the way to it passes no link or file of the branch's."""
    parents = [tree / parent for parent in Path(name).parents]
    blocked = any(os.path.lexists(parent) and not stat.S_ISDIR(parent.lstat().st_mode) for parent in parents)
    return not blocked and not os.path.lexists(tree / name)


def _make_parents(shared: Path, tree: Path, folder: Path) -> None:
    if not (tree / folder).is_dir():
        _make_parents(shared, tree, folder.parent)
        mode = stat.S_IMODE((shared / folder).stat().st_mode) | 0o700
        (tree / folder).mkdir(mode)
        (tree / folder).chmod(mode)


def _copy_link(shared: Path, tree: Path, name: str, report: Reporter) -> None:
    link = shared / name
    target = Path(os.path.normpath(link.parent / os.readlink(link)))
    if target.is_relative_to(shared):
        # Aimed at the tree's own copy, never back at the shared checkout.
        os.symlink(os.path.relpath(target, link.parent), tree / name)
    else:
        os.symlink(target, tree / name)
        report.warn(f"{name} is a link to {target}, which every tree shares")
