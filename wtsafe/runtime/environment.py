"""The environment of whatever runs in a tree: `exec`, and set-up, tear-down and check commands."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from wtsafe import layout
from wtsafe.model import Entry
from wtsafe.project import Project
from wtsafe.runtime import ports
from wtsafe.system import process

# Whatever an outer `exec` or an activated venv left pointing into another checkout.
_SEARCH_PATHS = ("PATH", "NODE_PATH", "PYTHONPATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")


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
    for name in _SEARCH_PATHS:
        if parts := os.environ.get(name, os.defpath if name == "PATH" else ""):
            kept = [
                part for part in parts.split(os.pathsep) if not _belongs_to_a_checkout(project, name, part)
            ]
            if os.pathsep.join(kept) != parts or name == "PATH":
                variables[name] = os.pathsep.join(kept) or None
    folders = [path / name for name in dict.fromkeys([".", *(deps.dir for deps in entry.deps)])]
    venvs = [folder / ".venv" for folder in folders if (folder / ".venv/pyvenv.cfg").is_file()]
    bins = [folder / "node_modules/.bin" for folder in folders if (folder / "package.json").is_file()]
    own = [str(folder) for folder in (*bins, *(venv / "bin" for venv in venvs))]
    return {
        **variables,
        **({"VIRTUAL_ENV": str(venvs[0])} if venvs else {}),
        "PATH": os.pathsep.join(filter(None, [*own, variables.get("PATH")])),
        "WTSAFE_TREE": str(path),
        "WTSAFE_BRANCH": entry.branch,
        "WTSAFE_SHARED": str(project.shared_root or project.home),
        "WTSAFE_OWNER": entry.owner or None,
        "WTSAFE_PORT": str(lease.port),
        "PORT": str(lease.port),
        "COMPOSE_PROJECT_NAME": f"{compose or 'tree'}-{entry.token[:6]}",
        "TMPDIR": lease.tmp,
        # Turbo and Nx keep these in the main worktree unless told otherwise.
        "TURBO_CACHE_DIR": str(path / ".turbo/cache"),
        "NX_CACHE_DIRECTORY": str(path / ".nx/cache"),
        "NX_WORKSPACE_DATA_DIRECTORY": str(path / ".nx/workspace-data"),
    }


def _belongs_to_a_checkout(project: Project, variable: str, part: str) -> bool:
    """Whether this is the dependencies or code of one of this repository's checkouts, or of any tree."""
    if not os.path.isabs(part):
        return False
    folder = Path(part)
    is_bin = part.rstrip("/").endswith("node_modules/.bin") or os.path.isfile(folder.parent / "pyvenv.cfg")
    checkout = layout.find_checkout(folder) if is_bin or variable != "PATH" else None
    if checkout is None:
        return False
    return checkout.common_dir == project.repo.common_dir or (checkout.git_dir / layout.ENTRY_FILE).exists()
