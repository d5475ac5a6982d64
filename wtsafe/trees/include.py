"""Copying the ignored files that `.worktreeinclude` or the config names into a new tree."""

import functools
import os
import re
import shutil
import stat
import tempfile
from pathlib import Path

from wtsafe import config, parsing
from wtsafe.deps.folders import is_dependency_folder, is_usual_install
from wtsafe.errors import UsageError
from wtsafe.git import ignore
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import disk, mover
from wtsafe.text import count, some

FILE = ".worktreeinclude"
# A path that starts above its file's folder.
_UPWARDS = re.compile(r"""(?<![\w./])\.\./[^\s"',;:)\]]+""")
_MOST_BYTES_READ = 1 << 16


def copy_included(project: Project, tree: Path, report: Reporter) -> list[str]:
    """Never overwrites, so it can be repeated. Returns the names that the patterns match, copied or not."""
    patterns = patterns_of(project)
    if not patterns or project.shared is None:
        return []
    shared = project.shared.root
    names = ignore.ignored(Git(shared), _matching(shared, patterns, project.root), tracked_too=True)
    wanted = [name for name in names if has_room(tree, name)]
    allowed = ignore.ignored(Git(tree), wanted, tracked_too=True)
    if skipped := sorted(set(wanted) - set(allowed)):
        report.warn(f"not copied, because this branch doesn't ignore them: {some(skipped)}")
    if allowed:
        report.step(f"copying {count(len(allowed), 'included file')}")
    for name in allowed:
        if (shared / name).is_symlink():
            _copy_link(shared, tree, name, report)
        else:
            copy_file(shared, tree, name)
    warn_of_wrong_paths(shared, tree, allowed, report)
    return [name for name in names if name not in skipped]


def patterns_of(project: Project) -> list[str]:
    listed = project.read_shared_file(FILE, config.MAX_BYTES)
    _check_patterns(FILE, listed.text if listed else "")
    _check_patterns("trees.include", "\n".join(project.config.trees.include))
    lines = listed.text.splitlines() if listed else []
    return [*lines, *project.config.trees.include]


def copy_file(shared: Path, tree: Path, name: str) -> None:
    _make_parents(shared, tree, Path(name).parent)
    temporary = (tree / name).with_name(".wtsafe-copy")
    temporary.unlink(missing_ok=True)
    temporary.touch(0o600)
    shutil.copy2(shared / name, temporary)
    os.rename(temporary, tree / name)


def warn_of_wrong_paths(shared: Path, tree: Path, names: list[str], report: Reporter) -> None:
    """Name the copies that can't work in the tree as they do in the shared checkout."""
    names_shared = re.compile(re.escape(str(shared)) + r"(?![\w.-])")
    broken, pointing_back = [], []
    for name in names:
        if (tree / name).is_symlink():
            if (shared / name).exists() and not (tree / name).exists():
                broken.append(f"{name} (to {os.readlink(tree / name)})")
            continue
        text = _small_text(tree / name)
        if names_shared.search(text):
            pointing_back.append(name)
        for path in _UPWARDS.findall(text):
            target = Path(os.path.normpath((shared / name).parent / path))
            leaves = not target.is_relative_to(shared)
            if leaves and os.path.exists(target) and not os.path.exists((tree / name).parent / path):
                broken.append(f"{name} (to {path})")
    if broken:
        report.warn(
            f"copied, but leading to nothing from this tree: {some(broken)}. Name the target in {FILE} "
            "if it is in the shared checkout, or else use its absolute path."
        )
    if pointing_back:
        report.warn(
            f"copied, but holding the path {shared}, so this tree would use the shared checkout's files: "
            f"{some(pointing_back)}. Use a relative path there, or a variable in [trees.env]."
        )


def _small_text(path: Path) -> str:
    """Empty for a file that is too large or too binary to be settings."""
    if path.stat().st_size > _MOST_BYTES_READ:
        return ""
    content = path.read_bytes()
    return "" if b"\0" in content else os.fsdecode(content)


def drop_blank_copies(project: Project, tree: Path) -> None:
    """Delete the copies whose content a crash has lost, so that `copy_included` makes them again."""
    patterns = patterns_of(project)
    if not patterns or project.shared is None:
        return
    names = _matching(project.shared.root, patterns, project.root)
    blank = [name for name in names if mover.reachable(tree, name) and disk.is_blank(tree / name)]
    for name in ignore.ignored(Git(tree), blank):
        (tree / name).unlink()


def _check_patterns(source: str, text: str) -> None:
    try:
        parsing.check_ignore_patterns(text)
    except parsing.Unparsable as error:
        raise UsageError(
            "bad_config", f"{source}: {error}.", "Simplify it, then run the command again."
        ) from None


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


def has_room(tree: Path, name: str) -> bool:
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
    _make_parents(shared, tree, Path(name).parent)
    link = shared / name
    target = Path(os.path.normpath(link.parent / os.readlink(link)))
    if target.is_relative_to(shared):
        # Aimed at the tree's own copy, never back at the shared checkout.
        os.symlink(os.path.relpath(target, link.parent), tree / name)
    else:
        os.symlink(target, tree / name)
        report.warn(f"{name} is a link to {target}, which every tree shares")
