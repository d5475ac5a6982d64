"""Reading the files that describe a project: manifests, lockfiles and managers' settings."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wtsafe.errors import WtsafeError
from wtsafe.system import files

MANIFEST_BYTES = 16 << 20
LOCKFILE_BYTES = 128 << 20
_YAML_DEPTH = 100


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


def unreadable(path: Path, cause: str) -> WtsafeError:
    return WtsafeError(
        "bad_manifest",
        f"{path} can't be read: {cause}.",
        "Correct it. For a tree to do that in, use `--deps none`.",
    )


def yaml_mappings(text: str, path: Path) -> list[dict[str, Any]]:
    """The documents of a YAML file that are mappings. Every scalar is a string."""
    import yaml  # here, because most projects have no YAML to read

    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        # libyaml's loader recurses in C, where too deep a file would crash the process.
        depth = 0
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > _YAML_DEPTH:
                raise unreadable(path, f"it is nested more than {_YAML_DEPTH} deep")
        return [document for document in yaml.load_all(text, loader) if isinstance(document, dict)]
    except (yaml.YAMLError, UnicodeError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise unreadable(path, cause) from None
