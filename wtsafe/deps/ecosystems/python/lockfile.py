"""Reading uv.lock and poetry.lock."""

import functools
from typing import Any

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python.declared import items

# A large lockfile takes a tenth of a second to parse, and one command asks several things of it.
_parse = functools.lru_cache(maxsize=1)(manifests.toml_table)


def read_lockfile(project: Subproject) -> dict[str, Any]:
    return _parse(project.lock_text, project.lockfile or project.path)


def locked_packages(project: Subproject) -> list[dict[str, Any]]:
    return [package for package in items(read_lockfile(project), "package") if isinstance(package, dict)]
