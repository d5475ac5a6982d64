"""Python as an `Ecosystem`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wtsafe.deps.ecosystems.base import Activation, Bytecode, Ecosystem, Manager, Subproject, Words
from wtsafe.deps.ecosystems.python import managers, venv
from wtsafe.deps.ecosystems.runner import Runner
from wtsafe.deps.ecosystems.tally import Tally
from wtsafe.layout import Storage
from wtsafe.progress import Reporter

# In requirements.txt: another file that it names.
_INCLUDED = r"(?m)^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)"
# A requirement that pip builds by running its code, even when told to take only wheels.
_RUNS_CODE = r"(?m)^\s*(-[erc]|--(editable|requirement|no-binary)|[./]|[^#\s-][^#\n]*/)"


class Python(Ecosystem):
    managers = managers.ALL
    folder = ".venv"
    # virtualenvwrapper's `.venv` is a file that names a venv elsewhere.
    tracked_signs = (".venv", ".venv/pyvenv.cfg")
    search_variables = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
    source_variables = ("PYTHONPATH", "MYPYPATH", "UV_PROJECT")
    local_settings = (".python-version", ".python-versions", "uv.toml", "poetry.toml")
    bytecode = Bytecode(folder="__pycache__", suffix=".pyc", tool="python")
    grouping_folders = ("lib", "lib64", r"python[\d.]+", "site-packages")

    def detect(self, folder: Path, report: Reporter) -> Manager | None:
        for manager in self.managers:
            if any(os.path.isfile(folder / name) for name in manager.lockfiles):
                return manager
        return None

    def is_incidental(self, project: Subproject) -> bool:
        for_docs = not {"doc", "docs"}.isdisjoint(project.dir.split("/"))
        return for_docs and project.manager is managers.PIP

    def inputs(self, project: Subproject) -> list[str]:
        names = ["pyproject.toml"]
        if project.lockfile:
            names.append(project.lockfile.name)
        if project.manager is managers.PIP:
            names += re.findall(_INCLUDED, project.lock_text)
        return names

    def install(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        Runner(project, report).install(storage, scripts=scripts)

    def can_install_without_scripts(self, project: Subproject) -> bool:
        return project.manager is not managers.PIP or not re.search(_RUNS_CODE, project.lock_text)

    def by_products(self, name: str) -> list[str]:
        return [name] if name.endswith((".egg-info/", "__pycache__/")) else []

    def environment(self, tree: Path, folders: Sequence[Path]) -> Activation:
        venvs = [folder / self.folder for folder in folders if venv.is_venv(folder / self.folder)]
        if not venvs:
            return Activation()
        return Activation([path / "bin" for path in venvs], {"VIRTUAL_ENV": str(venvs[0])})

    def is_command_folder(self, path: Path) -> bool:
        return venv.is_venv(path.parent)

    def is_install(self, path: Path) -> bool:
        return venv.is_venv(path)

    def is_rebuildable(self, path: Path) -> bool:
        return venv.is_only_a_venv(path)

    def system_links(self, folder: Path) -> Words:
        return (f"{folder}/bin/python", f"{folder}/bin/pypy")

    def audit(self, projects: Sequence[Subproject], installs: Sequence[Path], tally: Tally) -> None:
        from wtsafe.deps.ecosystems.python import audit  # here, so that create doesn't load it

        by_folder = {project.path: project for project in projects}
        for path in installs:
            audit.examine(path, by_folder.get(path.parent), tally)
