"""The environment of whatever runs in a tree: `exec`, and set-up, tear-down and check commands."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import discover
from wtsafe.model import Entry
from wtsafe.project import Project
from wtsafe.runtime import ports
from wtsafe.system import process


def tree_environment(project: Project, entry: Entry, path: Path) -> dict[str, str]:
    """The whole environment for a command in this tree."""
    return apply(tree_variables(project, entry, path))


def apply(variables: Mapping[str, str | None]) -> dict[str, str]:
    changed = {**process.environment(), **variables}
    return {name: value for name, value in changed.items() if value is not None}


def tree_variables(project: Project, entry: Entry, path: Path) -> dict[str, str | None]:
    """How that differs from the caller's. None is a variable to unset."""
    lease = ports.acquire(entry.token, path)
    compose = re.sub(r"[^a-z0-9]+", "-", f"{project.home.name}-{path.name}".lower())[:40].strip("-")
    variables: dict[str, str | None] = {
        name: None for name in (process.OVERRIDE_VARIABLE, *process.GIT_LOCATORS) if name in os.environ
    }
    variables |= _without_other_checkouts(project)
    folders = [path / name for name in dict.fromkeys([".", *(deps.dir for deps in entry.deps)])]
    search_path: list[str] = []
    for ecosystem in discover.ECOSYSTEMS:
        activation = ecosystem.environment(path, folders)
        search_path += map(str, activation.commands)
        variables |= activation.variables
        for name, first in activation.sources.items():
            if first:
                others = variables.get(name, os.environ.get(name))
                parts = [*map(str, first), *(others.split(os.pathsep) if others else ())]
                variables[name] = os.pathsep.join(dict.fromkeys(parts))
    if inherited := variables.get("PATH"):
        search_path.append(inherited)
    return {
        **variables,
        "PATH": os.pathsep.join(search_path),
        "WTSAFE_TREE": str(path),
        "WTSAFE_BRANCH": entry.branch,
        "WTSAFE_SHARED": str(project.shared_root or project.home),
        "WTSAFE_OWNER": entry.owner or None,
        "WTSAFE_PORT": str(lease.port),
        "PORT": str(lease.port),
        "COMPOSE_PROJECT_NAME": f"{compose or 'tree'}-{entry.token[:6]}",
        "TMPDIR": lease.tmp,
    }


def _without_other_checkouts(project: Project) -> dict[str, str | None]:
    """PATH and other search paths, less what an outer `exec` or an activation left pointing into a checkout."""
    parts = os.environ.get("PATH", os.defpath).split(os.pathsep)
    kept = [part for part in parts if not (_is_command_folder(part) and _is_in_a_checkout(project, part))]
    changed = {"PATH": os.pathsep.join(kept) or None}
    for ecosystem in discover.ECOSYSTEMS:
        for name in (*ecosystem.search_variables, *ecosystem.source_variables):
            parts = os.environ.get(name, "").split(os.pathsep)
            kept = [part for part in parts if not _is_in_a_checkout(project, part)]
            if kept != parts:
                changed[name] = os.pathsep.join(kept) or None
    return changed


def _is_command_folder(part: str) -> bool:
    return any(ecosystem.is_command_folder(Path(part)) for ecosystem in discover.ECOSYSTEMS)


def _is_in_a_checkout(project: Project, part: str) -> bool:
    """Whether this folder is in one of this repository's checkouts, or in any repository's tree."""
    if not os.path.isabs(part):
        return False
    checkout = layout.find_checkout(Path(part))
    if checkout is None:
        return False
    return checkout.common_dir == project.repo.common_dir or (checkout.git_dir / layout.ENTRY_FILE).exists()
