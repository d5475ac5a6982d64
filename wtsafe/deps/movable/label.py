"""What a spare records of an install that was made in it."""

from pathlib import Path

import msgspec

from wtsafe import parsing
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.store import key
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.state import formats

VERSION = 1
FILE = "movable.json"


class MovableInstall(msgspec.Struct, frozen=True, kw_only=True):
    """Paths are relative to the checkout. Each folder and by-product lies beside the label, under its number."""

    version: int = VERSION
    made_in: str  # the checkout's path at the time
    commit: str
    folders: tuple[str, ...]
    by_products: tuple[str, ...]  # what building the project left in the checkout
    mentions: tuple[str, ...]  # the files that hold `made_in`
    unbuilt: tuple[str, ...]
    warnings: tuple[str, ...]


def key_of(project: Subproject, storage: Storage) -> str | None:
    """A digest of everything that decides the install, but its path and the commit."""
    if not project.manager.movable:
        return None
    inputs = project.ecosystem.movable_inputs(project, storage)
    if inputs is None:
        return None
    manager = project.manager
    return key.digest([FILE, VERSION, project.dir, manager.name, manager.install, key.machine(), inputs])


def read(folder: Path) -> MovableInstall | None:
    """None if it is missing, damaged or a newer wtsafe's."""
    path = folder / FILE
    try:
        return formats.convert(parsing.json(path.read_bytes()), MovableInstall, known=VERSION, source=path)
    except (OSError, parsing.Unparsable, formats.DamagedData, WtsafeError):
        return None
