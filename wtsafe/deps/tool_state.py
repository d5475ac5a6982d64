"""What the ecosystems know of the files that tools leave."""

import re

from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Bytecode, KnownState, general_state_fix


def identify(path: str) -> KnownState | None:
    """The tool that owns this file or folder. The path may be relative to any folder above it."""
    for ecosystem in discover.ECOSYSTEMS:
        for known in ecosystem.known_state:
            if re.search(known.pattern, f"/{path}/"):
                return known
    return None


def general_fix(path: str) -> str:
    """The advice for an unknown tool's state at this path in a dependency folder."""
    for ecosystem in discover.ECOSYSTEMS:
        if ecosystem.folder and ecosystem.folder in path.split("/"):
            return general_state_fix(ecosystem.folder)
    return general_state_fix("the dependencies")


def bytecode_kinds() -> list[Bytecode]:
    return [ecosystem.bytecode for ecosystem in discover.ECOSYSTEMS if ecosystem.bytecode]


def is_grouping_folder(name: str) -> bool:
    """Whether several tools share a folder of this name, so that each name in it is another tool's."""
    for ecosystem in discover.ECOSYSTEMS:
        if any(re.fullmatch(pattern, name) for pattern in ecosystem.grouping_folders):
            return True
    return False
