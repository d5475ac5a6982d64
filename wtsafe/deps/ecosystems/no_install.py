"""The base of ecosystems for which wtsafe installs nothing."""

from collections.abc import Sequence
from pathlib import Path

from wtsafe.deps.ecosystems.base import Activation, Ecosystem, Manager, Subproject
from wtsafe.layout import Storage
from wtsafe.progress import Reporter


class NoInstall(Ecosystem):
    """It has no projects to record. So no tree is ever out of date with it, and none needs its programs."""

    managers: tuple[Manager, ...] = ()

    def detect(self, folder: Path, report: Reporter) -> Manager | None:
        return None

    def inputs(self, project: Subproject) -> list[str]:
        return []

    def install(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        raise AssertionError(f"nothing is installed for the {project}")

    def environment(self, tree: Path, folders: Sequence[Path]) -> Activation:
        return Activation()
