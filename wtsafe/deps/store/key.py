"""The store key: a digest of everything that changes what an install produces."""

import hashlib
import os
from typing import NamedTuple

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.store import entries
from wtsafe.layout import Storage
from wtsafe.system.host import native


class StoreKey(NamedTuple):
    exact: str  # names the entry that this project would fill
    family: str  # the same for every project that is installed in this way, whatever its packages
    present: list[str]  # as in `StoreInputs`


def of(project: Subproject, storage: Storage, *, scripts: bool) -> StoreKey | None:
    """None if this install should not be stored."""
    inputs = project.ecosystem.store_inputs(project, storage)
    if inputs is None:
        return None
    # The text of these lists is hashed, so even a tuple in place of a list would orphan every stored entry.
    packages = [project.stamp, manifests.digest_files(project.path, inputs.files), inputs.present]
    manner = [
        (project.manager.name, project.manager.install, scripts, inputs.versions),
        machine(),
        inputs.settings,
    ]
    return StoreKey(
        exact=digest([entries.VERSION, *packages, *manner]),
        family=digest([entries.VERSION, *manner]),
        present=inputs.present,
    )


def compute(project: Subproject, storage: Storage, *, scripts: bool) -> str | None:
    found = of(project, storage, scripts=scripts)
    return found.exact if found else None


def machine() -> tuple[object, ...]:
    return native.NAME, os.uname().machine, native.libc(), native.umask()


def digest(parts: list[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
