"""The store key: a digest of everything that changes what an install produces."""

import hashlib
import os

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.store import entries
from wtsafe.layout import Storage
from wtsafe.system.host import native


def compute(project: Subproject, storage: Storage, *, scripts: bool) -> str | None:
    """None if this install should not be stored."""
    inputs = project.ecosystem.store_inputs(project, storage)
    if inputs is None:
        return None
    # The text of this list is hashed, so even a tuple in place of a list would orphan every stored entry.
    parts = [
        entries.VERSION,
        project.stamp,
        manifests.digest_files(project.path, inputs.files),
        inputs.present,
        (project.manager.name, project.manager.install, scripts, inputs.versions),
        (native.NAME, os.uname().machine, native.libc(), native.umask()),
        inputs.settings,
    ]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
