"""Reading package.json."""

from pathlib import Path
from typing import Any

from wtsafe import parsing
from wtsafe.deps.ecosystems import manifests
from wtsafe.errors import WtsafeError
from wtsafe.system import files


def read(folder: Path) -> dict[str, Any]:
    """The package.json in `folder`; empty if there is none."""
    path = folder / "package.json"
    try:
        data = parsing.json(files.read_text(path, manifests.MANIFEST_BYTES) or "{}")
    except parsing.Unparsable as error:
        raise manifests.unreadable(path, str(error)) from None
    if not isinstance(data, dict):
        raise manifests.unreadable(path, "it is not a JSON object")
    return data


def of_package(folder: Path) -> dict[str, Any]:
    """An installed package's package.json; empty if it can't be read."""
    try:
        return read(folder)
    except WtsafeError:
        return {}


def scripts(folder: Path) -> dict[str, Any]:
    declared = of_package(folder).get("scripts")
    return declared if isinstance(declared, dict) else {}
