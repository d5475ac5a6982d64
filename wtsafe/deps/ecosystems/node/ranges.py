"""What a package.json asks for, and whether a version is in one of npm's ranges."""

from collections.abc import Mapping
from typing import Any

KINDS = ("dependencies", "devDependencies", "optionalDependencies")
_MAX_LENGTH = 256


def asked_for(manifest: Mapping[str, Any], kinds: tuple[str, ...] = KINDS) -> dict[str, str]:
    """Each dependency's name, with its range, path or URL."""
    found: dict[str, str] = {}
    for kind in kinds:
        if isinstance(listed := manifest.get(kind), dict):
            found |= {name: spec for name, spec in listed.items() if isinstance(spec, str)}
    return found


def excludes(spec: str, version: str) -> bool:
    """False also where `spec` is no range, but a tag, a path or a URL."""
    import nodesemver  # here, because an unchanged project needs no comparison

    if len(spec) > _MAX_LENGTH or spec.strip() in ("", "*"):
        return False
    if not nodesemver.valid_range(spec, loose=False) or not nodesemver.parse(version, loose=True):
        return False
    return not nodesemver.satisfies(version, spec, loose=True, include_prerelease=True)
