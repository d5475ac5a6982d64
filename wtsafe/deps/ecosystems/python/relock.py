"""Bringing uv.lock or poetry.lock in line with its manifests, while moving no version that may stay."""

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import managers
from wtsafe.deps.ecosystems.runner import Runner, ask, locate
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.progress import Reporter


def run(project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
    if not scripts:
        raise WtsafeError("scripts_off", "locking may build a package to read it, and scripts are off.")
    manager = project.manager
    locate(manager.program, project)
    command = manager.relock
    # Poetry 1 would update everything, and Poetry 2 has no such option.
    if manager is managers.POETRY and "version 1." in ask(["poetry", "--version"], project).output:
        command += ("--no-update",)
    env = {"UV_CACHE_DIR": str(storage.caches / managers.UV.name), "UV_FROZEN": "0", "UV_LOCKED": "0"}
    Runner(project, report).run(command, env)
