"""The environment of whatever runs in a tree: `exec`, and set-up, tear-down and check commands."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wtsafe import layout, tree_env
from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Activation
from wtsafe.git import ignore
from wtsafe.git.gateway import Git
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label, resolve_owner
from wtsafe.runtime import inherited, ports
from wtsafe.system import process
from wtsafe.text import some

ID_PATTERN = re.compile(r"wt_[0-9a-f]{12}")


def tree_id(entry: Entry) -> str:
    """From the token alone, since a tree's branch and folder can be renamed."""
    return f"wt_{entry.token}"


def tree_environment(
    project: Project, entry: Entry, path: Path, *, for_check: bool = False, source_first: bool = True
) -> dict[str, str]:
    """The whole environment for a command in this tree."""
    return apply(tree_variables(project, entry, path, for_check=for_check, source_first=source_first))


def apply(variables: Mapping[str, str | None]) -> dict[str, str]:
    changed = {**process.environment(), **variables}
    return {name: value for name, value in changed.items() if value is not None}


def tree_variables(
    project: Project, entry: Entry, path: Path, *, for_check: bool = False, source_first: bool = True
) -> dict[str, str | None]:
    """How that differs from the caller's. None is a variable to unset.

    `source_first` has the tree's own source found before any installed copy of the project.
    """
    variables: dict[str, str | None] = {
        name: None for name in (process.OVERRIDE_VARIABLE, *process.GIT_LOCATORS) if name in os.environ
    }
    corrections = inherited.corrections(project, path, for_check=for_check)
    _hide(project, path, corrections.outputs)
    variables |= corrections.variables
    search_path: list[str] = []
    for activation in _activations(entry, path):
        search_path += map(str, activation.commands)
        variables |= activation.variables
        for name, first in activation.sources.items():
            if first and source_first:
                others = variables.get(name, os.environ.get(name))
                parts = [*map(str, first), *(others.split(os.pathsep) if others else ())]
                variables[name] = os.pathsep.join(dict.fromkeys(parts))
    if rest := variables.get("PATH", os.environ.get("PATH", os.defpath)):
        search_path.append(rest)
    variables["PATH"] = os.pathsep.join(search_path)
    variables |= _identity(project, entry, path)
    configured = project.config.trees.env
    return variables | {name: tree_env.expand(value, variables) for name, value in configured.items()}


def warn_of_callers_environment(project: Project, entry: Entry, path: Path, report: Reporter) -> None:
    """Say so if a plain `cd` into the tree would leave the caller with another checkout's code or services."""
    causes = list(inherited.corrections(project, path).causes)
    for activation in _activations(entry, path):
        for name in activation.required:
            active = os.environ.get(name)
            if active and layout.real_path(active) != layout.real_path(activation.variables[name] or ""):
                causes.append(name)
    if os.environ.get("WTSAFE_ID") != tree_id(entry):
        configured = project.config.trees.env
        causes += [name for name in configured if name in os.environ and "${WTSAFE_" in configured[name]]
        if "WTSAFE_PORT" in os.environ:
            causes.append("WTSAFE_PORT")
    if not causes:
        return
    words = ["env", label(entry)]
    if entry.owner and resolve_owner(None) not in ("", entry.owner):
        words += ["--owner", entry.owner]
    report.warn(
        f"after a plain `cd`, commands in this tree can use another checkout's code, builds or services, "
        f"because of {some(list(dict.fromkeys(causes)))}. "
        f'To fix this shell:  eval "$({project.command(*words)})"'
    )


def _activations(entry: Entry, path: Path) -> list[Activation]:
    folders = [path / name for name in dict.fromkeys([".", *(deps.dir for deps in entry.deps)])]
    return [ecosystem.environment(path, folders) for ecosystem in discover.ECOSYSTEMS]


def _identity(project: Project, entry: Entry, path: Path) -> dict[str, str | None]:
    lease = ports.acquire(entry.token, path)
    compose = re.sub(r"[^a-z0-9]+", "-", f"{project.home.name}-{path.name}".lower())[:40].strip("-")
    return {
        "WTSAFE_TREE": str(path),
        "WTSAFE_ID": tree_id(entry),
        # A name of its own: a tear-down that drops the database of $WTSAFE_BRANCH must not reach an agent's.
        "WTSAFE_BRANCH": layout.SCRATCH_PREFIX + entry.token if entry.scratch else entry.branch,
        "WTSAFE_SHARED": str(project.shared_root or project.home),
        "WTSAFE_OWNER": entry.owner or None,
        "WTSAFE_PORT": str(lease.port),
        **{f"WTSAFE_PORT_{offset}": str(lease.port + offset) for offset in range(1, ports.BLOCK)},
        "PORT": str(lease.port),
        "COMPOSE_PROJECT_NAME": f"{compose or 'tree'}-{entry.token[:6]}",
        "TMPDIR": lease.tmp,
    }


def _hide(project: Project, path: Path, folders: Sequence[Path]) -> None:
    """A project that has always been built elsewhere may have no rule for these folders."""
    names = [f"{folder.relative_to(path).as_posix()}/" for folder in folders]
    for name in set(names) - set(ignore.ignored(Git(path), names)):
        project.repo.exclude(name)
