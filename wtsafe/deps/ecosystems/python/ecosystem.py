"""Python as an `Ecosystem`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import (
    Activation,
    Bytecode,
    Choices,
    Ecosystem,
    Manager,
    Recogniser,
    Rewritten,
    Subproject,
    Words,
)
from wtsafe.deps.ecosystems.manifest_format import ManifestFormat
from wtsafe.deps.ecosystems.python import declared, managers, own_code, requirement_files, venv
from wtsafe.deps.ecosystems.python.declared import Declared
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.deps.ecosystems.tally import Tally
from wtsafe.layout import Storage
from wtsafe.progress import Reporter

# In requirements.txt: another file that it names.
_INCLUDED = r"(?m)^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)"
_INCIDENTAL = r"(?i)docs?|tests?|testing|_?vendor(ed)?|third[-_]?party|extern(al)?|templates?|.*\{\{.*"
_LOCKED_BY_OTHERS = ("Pipfile.lock", "pdm.lock", "pixi.lock")
# What setuptools writes beside the source, in NAME.egg-info.
_BUILD_METADATA = {
    *("PKG-INFO", "SOURCES.txt", "dependency_links.txt", "entry_points.txt", "namespace_packages.txt"),
    *("not-zip-safe", "pbr.json", "requires.txt", "top_level.txt", "zip-safe"),
}


class Python(Ecosystem):
    managers = managers.ALL
    manifests = declared.FILES
    unlocked_below_the_top = True
    folder = venv.NAME
    # virtualenvwrapper's `.venv` is a file that names a venv elsewhere.
    tracked_signs = (".venv", ".venv/pyvenv.cfg", *requirement_files.WITHOUT_THE_MAIN)
    search_variables = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
    source_variables = ("PYTHONPATH", "MYPYPATH", "UV_PROJECT", "UV_WORKING_DIR")
    local_settings = (".python-version", ".python-versions", "uv.toml", "poetry.toml")
    bytecode = Bytecode(
        folder="__pycache__", suffix=".pyc", tool="python", other_suffixes=(".pyo", ".nbi", ".nbc")
    )
    grouping_folders = ("lib", "lib64", r"python[\d.]+", "site-packages")

    def detect(self, folder: Path, report: Reporter) -> Manager | None:
        if manager := _locking_manager(folder):
            return manager
        if any(os.path.isfile(folder / name) for name in _LOCKED_BY_OTHERS):
            return None
        if any(os.path.isfile(folder / name) for name in self.manifests) and Declared(folder).is_project:
            return managers.PIP
        if set(requirement_files.usual(folder)).difference(requirement_files.WITH_THE_TESTS):
            return managers.PIP
        return None

    def detect_unmarked(self, folder: Path, choices: Choices) -> Manager | None:
        if any(os.path.isfile(folder / name) for name in choices.requirements):
            return _locking_manager(folder) or managers.PIP
        return None if _locking_manager(folder) else self.detect(folder, Reporter())

    def hinted_folder(self, tree: Path, path: str) -> str | None:
        folder = requirement_files.project_of(path)
        # Without code beside it, the list is for CI or for some tool.
        if folder and any(any((tree / folder).glob(each)) for each in ("*.py", "*/*.py", "src/*/*.py")):
            return folder
        return None

    def wants_packages(self, folder: Path) -> bool:
        return False  # one that does is installed

    def is_incidental(self, project: Subproject) -> bool:
        parts = project.dir.split("/")
        if not project.lockfile:
            return any(re.fullmatch(_INCIDENTAL, part) for part in parts)
        return project.manager is managers.PIP and not {"doc", "docs"}.isdisjoint(parts)

    def check_command(self, project: Subproject) -> str:
        from wtsafe.deps.ecosystems.python import check

        return check.command(project)

    def members(self, project: Subproject) -> list[str]:
        return [name for name in Asked(project).local_folders() if not _locking_manager(project.path / name)]

    def inputs(self, project: Subproject) -> list[str]:
        names = ["pyproject.toml"]
        if project.lockfile:
            names.append(project.lockfile.name)
        if project.manager is managers.PIP:
            names += re.findall(_INCLUDED, project.lock_text)
        return names

    # `packaging` is slow to load, so the modules that use it are imported when they are needed.

    def damage(self, project: Subproject) -> str:
        found = venv.damage(project.path / self.folder)
        return found and f"{project.relative(self.folder)} {found}"

    def fingerprint(self, project: Subproject) -> object:
        asked, folder = Asked(project), project.path / self.folder
        return [
            [path.name for path in venv.distributions(folder)],
            venv.python_version(folder),
            asked.pin,
            asked.names,
            manifests.digest_files(project.path, asked.manifest_files()),
        ]

    def differences(self, project: Subproject) -> str:
        from wtsafe.deps.ecosystems.python import compare

        return next(compare.differences(Asked(project)), "")

    def lock_conflict(self, project: Subproject) -> str:
        from wtsafe.deps.ecosystems.python import lock_conflicts

        return lock_conflicts.find(Asked(project))

    def install(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        from wtsafe.deps.ecosystems.python import install

        install.install(project, storage, report, scripts=scripts)

    def movable_inputs(self, project: Subproject, storage: Storage) -> object:
        from wtsafe.deps.ecosystems.python import movable_inputs

        return movable_inputs.of(project)

    def install_to_move(self, project: Subproject, storage: Storage, report: Reporter) -> Words:
        from wtsafe.deps.ecosystems.python import movable

        return movable.make(project, storage, report)

    def correct_rewritten(self, project: Subproject, contents: dict[Path, Rewritten]) -> None:
        from wtsafe.deps.ecosystems.python import relocate

        relocate.correct(project, contents)

    def builds_are_current(self, project: Subproject, commit: str) -> bool:
        from wtsafe.deps.ecosystems.python import build_inputs

        return build_inputs.are_unchanged(project, commit)

    def finish_move(
        self, project: Subproject, storage: Storage, unbuilt: Words, report: Reporter, *, keep_builds: bool
    ) -> bool:
        from wtsafe.deps.ecosystems.python import relocate

        return relocate.finish(project, storage, unbuilt, report, keep_builds=keep_builds)

    def is_new(self, project: Subproject) -> bool:
        return project.lockfile is None

    def runs_code_anyway(self, project: Subproject) -> str:
        from wtsafe.deps.ecosystems.python import no_scripts

        return "" if no_scripts.is_possible(Asked(project)) else "its manager can't be held to wheels"

    def by_products(self, name: str) -> list[str]:
        return [name] if name.endswith((".egg-info/", "__pycache__/")) else []

    def manifest_format(self) -> ManifestFormat:
        from wtsafe.deps.ecosystems.python import pyproject_format  # here, so that create doesn't load it

        return pyproject_format.PyprojectFormat()

    def relock(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        from wtsafe.deps.ecosystems.python import relock

        relock.run(project, storage, report, scripts=scripts)

    def locked_versions(self, project: Subproject) -> set[tuple[str, str]]:
        from wtsafe.deps.ecosystems.python import pins

        return set(pins.read(project))

    def across_mounts(self, folders: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
        return {"UV_LINK_MODE": env.get("UV_LINK_MODE", "copy")}

    def environment(self, tree: Path, folders: Sequence[Path]) -> Activation:
        venvs = [folder for folder in folders if venv.is_venv(folder / self.folder)]
        # Release 0.1 gave only locked projects a venv, so `python` is still theirs.
        venvs.sort(key=lambda folder: not _locking_manager(folder) or folder.name in ("test", "tests"))
        variables = {}
        if venvs:
            variables["VIRTUAL_ENV"] = str(venvs[0] / self.folder)
            # Or an agent's `uv add` would hard-link the cache that all trees share, which `deps check` rejects.
            variables["UV_LINK_MODE"] = os.environ.get("UV_LINK_MODE") or "copy"
        if not all(map(_locking_manager, venvs)):
            variables["UV_VENV_CLEAR"] = "1"  # or a `uv venv` in `trees.setup` would fail on ours
        sources = []
        for folder in dict.fromkeys([*venvs, *folders]):
            manager = _locking_manager(folder) or managers.PIP
            sources += own_code.search_path(Subproject(tree, os.path.relpath(folder, tree), self, manager))
        return Activation(
            [folder / self.folder / "bin" for folder in venvs],
            variables,
            {"PYTHONPATH": sources},
            ("VIRTUAL_ENV",) if venvs else (),
        )

    def is_command_folder(self, path: Path) -> bool:
        return venv.is_venv(path.parent)

    def is_install(self, path: Path) -> bool:
        return venv.is_venv(path)

    def is_rebuildable(self, path: Path) -> bool:
        return venv.is_only_a_venv(path) or _is_build_metadata(path)

    def recogniser(self, top: Path, name: str) -> Recogniser | None:
        if _is_build_metadata(top / name):
            return lambda path: os.path.relpath(path, top / name) in _BUILD_METADATA
        if not venv.is_venv(top / name):
            return None
        from wtsafe.deps.ecosystems.python import installed_files  # here, so that create doesn't load it

        return installed_files.VenvFiles(top / name)

    def system_links(self, folder: Path) -> Words:
        return (f"{folder}/bin/python", f"{folder}/bin/pypy")

    def audit(self, projects: Sequence[Subproject], installs: Sequence[Path], tally: Tally) -> None:
        from wtsafe.deps.ecosystems.python import audit  # here, so that create doesn't load it

        by_folder = {project.path: project for project in projects}
        for path in installs:
            audit.examine(path, by_folder.get(path.parent), tally)


def _is_build_metadata(path: Path) -> bool:
    return path.suffix == ".egg-info" and os.path.isfile(path / "PKG-INFO")


def _locking_manager(folder: Path) -> Manager | None:
    for manager in managers.ALL:
        if any(os.path.isfile(folder / name) for name in manager.lockfiles):
            return manager
    return None
