"""Reading the files that describe a project: manifests, lockfiles and managers' settings."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wtsafe import parsing
from wtsafe.errors import WtsafeError
from wtsafe.system import files

MANIFEST_BYTES = 16 << 20
LOCKFILE_BYTES = 128 << 20


def digest_files(folder: Path, names: Iterable[str]) -> str:
    """A digest of these names, in this order, and of the content of those that exist."""
    total = hashlib.sha256()
    for name in names:
        total.update(os.fsencode(name) + b"\0")
        if os.path.isfile(folder / name):
            files.check_size(os.path.getsize(folder / name), str(folder / name), LOCKFILE_BYTES)
            with open(folder / name, "rb") as stream:
                total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:32]


def user_config() -> Path:
    """The folder in which most programs keep the user's settings."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def unreadable(path: Path, cause: str) -> WtsafeError:
    return WtsafeError(
        "bad_manifest",
        f"{path} can't be read: {cause}.",
        "Correct it.",
    )


def toml_table(text: str, path: Path) -> dict[str, Any]:
    try:
        return parsing.toml(text)
    except parsing.Unparsable as error:
        raise unreadable(path, str(error)) from None


def yaml_mappings(text: str, path: Path) -> list[dict[str, Any]]:
    """The documents of a YAML file that are mappings. Every scalar is a string."""
    try:
        return [document for document in parsing.yaml(text) if isinstance(document, dict)]
    except parsing.Unparsable as error:
        raise unreadable(path, str(error)) from None
