"""Correcting the caller's variables, which an outer `exec` or an activation may have aimed at another checkout."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import discover, project_folders
from wtsafe.deps.ecosystems.base import Isolation
from wtsafe.project import Project


def corrections(project: Project, tree: Path, *, for_check: bool = False) -> Isolation:
    """Every change that keeps a command in this tree away from other checkouts' code and builds."""
    variables = _paths(project, tree)
    causes = [name for name, value in variables.items() if _has_moved(tree, name, value)]
    outputs: list[Path] = []
    changed = {**os.environ, **variables}
    inherited = {name: value for name, value in changed.items() if value is not None}
    folders = [tree / name for name in project_folders.of(tree)]
    for ecosystem in discover.ECOSYSTEMS:
        isolation = ecosystem.isolate(tree, folders, inherited, for_check=for_check)
        variables |= isolation.variables
        causes += isolation.causes
        outputs += isolation.outputs
    return Isolation(variables, list(dict.fromkeys(causes)), outputs)


def _paths(project: Project, tree: Path) -> dict[str, str | None]:
    def unless_in_a_checkout(part: str) -> str | None:
        return None if _is_in_a_checkout(project, part) else part

    def unless_commands(part: str) -> str | None:
        holds_commands = any(each.is_command_folder(Path(part)) for each in discover.ECOSYSTEMS)
        return unless_in_a_checkout(part) if holds_commands else part

    def in_this_tree(part: str) -> str | None:
        return _same_place_in(project, tree, part) or unless_in_a_checkout(part)

    changed = _part_by_part("PATH", unless_commands)
    if search_path := _own_scripts_first(project, tree, changed.get("PATH", os.environ.get("PATH")) or ""):
        changed["PATH"] = search_path
    for ecosystem in discover.ECOSYSTEMS:
        for name in ecosystem.search_variables:
            changed |= _part_by_part(name, unless_in_a_checkout)
        for name in ecosystem.source_variables:
            changed |= _part_by_part(name, in_this_tree)
        for name in ecosystem.option_variables:
            changed |= _within_options(project, tree, name)
    return changed


def _own_scripts_first(project: Project, tree: Path, search_path: str) -> str | None:
    """PATH with the tree's copy before each folder of another checkout. None if there is none to add.

    The other folder stays, since it may hold tools that git ignores.
    """
    parts: list[str] = []
    for part in search_path.split(os.pathsep):
        own = _same_place_in(project, tree, part) if os.path.isabs(part) else None
        if own and os.path.isdir(own) and layout.real_path(own) != layout.real_path(part):
            parts.append(own)
        parts.append(part)
    corrected = list(dict.fromkeys(parts))
    if corrected == list(dict.fromkeys(search_path.split(os.pathsep))):
        return None
    return os.pathsep.join(corrected)


def _has_moved(tree: Path, name: str, value: str | None) -> bool:
    """Whether the variable has lost a part that was not this tree's own, or is a PATH that has gained one."""
    before, after = set(os.environ[name].split(os.pathsep)), set((value or "").split(os.pathsep))
    if name == "PATH" and after - before - {""}:
        return True
    return any(not layout.real_path(part).is_relative_to(tree) for part in before - after)


def _part_by_part(name: str, correct: Callable[[str], str | None]) -> dict[str, str | None]:
    """The variable, if `correct` changes or drops any part of it."""
    parts = os.environ.get(name, "").split(os.pathsep)
    corrected = [correct(part) if os.path.isabs(part) else part for part in parts]
    if corrected == parts:
        return {}
    return {name: os.pathsep.join(part for part in corrected if part is not None) or None}


def _within_options(project: Project, tree: Path, name: str) -> dict[str, str | None]:
    value = os.environ.get(name, "")
    if "/" not in value:
        return {}
    # Longest first: a tree may lie inside the shared checkout.
    roots = sorted((str(worktree.path) for worktree in project.worktrees()), key=len, reverse=True)
    starts_a_path = r"(?:(?<![\w./-])|(?<=-[A-Za-z]))"
    pattern = rf"""{starts_a_path}(?:{"|".join(map(re.escape, roots))})(?=$|[/\s"':,;])"""
    corrected = re.sub(pattern, lambda _: str(tree), value)
    return {name: corrected} if corrected != value else {}


def _same_place_in(project: Project, tree: Path, part: str) -> str | None:
    """For a path in any checkout of this repository, its counterpart in the tree."""
    # As written first: a link in a checkout may lead out of it.
    for path in (Path(os.path.normpath(part)), layout.real_path(part)):
        nested = None
        for folder in (path, *path.parents):
            checkout = layout.checkout_at(folder)
            if checkout is None:
                continue
            if checkout.common_dir != project.repo.common_dir:
                nested = nested or folder
                continue
            if nested and not (tree / nested.relative_to(folder) / ".git").exists():
                return None  # the tree has no copy of that repository
            return str(tree / path.relative_to(folder))
    return None


def _is_in_a_checkout(project: Project, part: str) -> bool:
    """Whether this folder is in one of this repository's checkouts, or in any repository's tree."""
    checkout = layout.find_checkout(Path(part))
    if checkout is None:
        return False
    return checkout.common_dir == project.repo.common_dir or (checkout.git_dir / layout.ENTRY_FILE).exists()
