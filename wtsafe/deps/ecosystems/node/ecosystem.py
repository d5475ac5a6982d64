"""Node as an `Ecosystem`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from wtsafe.deps.ecosystems.base import (
    Activation,
    Ecosystem,
    Machine,
    Manager,
    MisplacedState,
    PristineInstall,
    Recogniser,
    StoreInputs,
    Subproject,
    Words,
)
from wtsafe.deps.ecosystems.manifest_format import ManifestFormat
from wtsafe.deps.ecosystems.node import (
    agreement,
    branch_code,
    conditions,
    copy,
    detect,
    essentials,
    installed,
    managers,
    modules,
    optional,
    pnpm_store,
    relocate,
    scripts,
    store_inputs,
    tool_caches,
    workspaces,
)
from wtsafe.deps.ecosystems.node.install import NodeRunner
from wtsafe.deps.ecosystems.node.scrub import NodeScrubber
from wtsafe.deps.ecosystems.tally import Tally
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import files, mover

_INSTALLED = ("node_modules", ".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json", ".pnpm-store")
_INSTALLED_IN_YARN_FOLDER = ("cache", "unplugged", "install-state.gz")
_BY_PRODUCT = r"(^|/)(\.pnp\.[\w.]+|\.yarn/(cache/|unplugged/|[\w-]+\.gz|build-state\.yml)?)$"


class Node(Ecosystem):
    default_manager = managers.NPM
    managers = managers.ALL
    manifests = ("package.json",)
    folder = "node_modules"
    hooks_advice = "for husky, `npm run prepare`"
    copy_needs = "npm and a lockfile"
    source_variables = ("NODE_PATH", "NX_WORKSPACE_ROOT_PATH", "TS_NODE_PROJECT")
    option_variables = ("NODE_OPTIONS",)
    local_settings = (
        *(".npmrc", ".yarnrc", ".yarnrc.yml", ".env.yarn", "bunfig.toml", ".corepack.env"),
        *(".nvmrc", ".node-version", ".bun-version"),
    )
    member_commands = "node_modules/.bin"
    scrubber = NodeScrubber()
    known_state = tool_caches.KNOWN
    grouping_folders = (r"\.cache", r"\.vite", r"\.tmp", r"\.pnpm", "@.*", "node_modules")
    settings_files = tool_caches.SETTINGS_FILES

    def detect(self, folder: Path, report: Reporter) -> Manager | None:
        return detect.manager_in(folder, report)

    def wants_packages(self, folder: Path) -> bool:
        return detect.wants_packages(folder)

    def check_command(self, project: Subproject) -> str:
        from wtsafe.deps.ecosystems.node import check

        return check.command(project)

    def members(self, project: Subproject) -> list[str]:
        return workspaces.members(project)

    def inputs(self, project: Subproject) -> list[str]:
        names = ["package.json", *(f"{member}/package.json" for member in project.members)]
        if project.lockfile:
            names.append(project.lockfile.name)
        if project.manager is managers.PNPM:
            names.append(workspaces.PNPM_FILE)
        return names

    def fingerprint(self, project: Subproject) -> object:
        return installed.fingerprint(project)

    def differences(self, project: Subproject) -> str:
        return next(installed.differences(project), "")

    def conditions(self, project: Subproject, machine: Machine) -> Mapping[str, str]:
        return conditions.of(project, machine)

    def lock_conflict(self, project: Subproject) -> str:
        return next(agreement.certain_conflicts(project), "")

    def outputs(self, project: Subproject) -> list[str]:
        return modules.folders(project)

    def is_installed(self, project: Subproject) -> bool:
        is_mapped = any((project.path / name).is_file() for name in installed.PLUG_N_PLAY)
        return is_mapped or (project.path / self.folder).is_dir()

    def runs_code_anyway(self, project: Subproject) -> str:
        return next(branch_code.ways_in(project), "")

    def lost_downloads(self, project: Subproject, machine: Machine, *, built: bool) -> list[str]:
        return optional.lost(project, machine, built=built)

    def install(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        NodeRunner(project, report).install(storage, scripts=scripts)

    def has_own_scripts(self, project: Subproject) -> bool:
        return scripts.has_own_scripts(project)

    def by_products(self, name: str) -> list[str]:
        if not re.search(_BY_PRODUCT, name):
            return []
        # The rest of .yarn is for patches and plugins, which are committed.
        if name.endswith(".yarn/"):
            return [f"{name}cache", f"{name}unplugged"]
        return [name]

    def store_inputs(self, project: Subproject, storage: Storage) -> StoreInputs | None:
        return store_inputs.of(project, storage)

    def install_for_store(
        self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool
    ) -> PristineInstall:
        return relocate.install_pristine(project, storage, report, with_scripts=scripts)

    def essentials(self, project: Subproject) -> object:
        return essentials.of(project)

    def distance(self, project: Subproject, stored: Path) -> int | None:
        from wtsafe.deps.ecosystems.node import near_miss  # here, so that most creates don't load it

        return near_miss.distance(project, stored)

    def update_for_store(
        self,
        project: Subproject,
        storage: Storage,
        report: Reporter,
        seed: Callable[[], None],
        *,
        scripts: bool,
    ) -> PristineInstall:
        from wtsafe.deps.ecosystems.node import near_miss

        return near_miss.update(project, storage, report, seed, with_scripts=scripts)

    def relocate(self, project: Subproject) -> None:
        relocate.finish_copy(project)

    def run_scripts(self, project: Subproject, unbuilt: Sequence[str], report: Reporter) -> bool:
        return scripts.replay(project, unbuilt, report)

    def movable_inputs(self, project: Subproject, storage: Storage) -> object:
        from wtsafe.deps.ecosystems.node import movable  # here, so that most creates don't load it

        return movable.inputs(project, storage)

    def install_to_move(self, project: Subproject, storage: Storage, report: Reporter) -> Words:
        from wtsafe.deps.ecosystems.node import movable

        return movable.install(project, storage, report)

    def finish_move(
        self, project: Subproject, storage: Storage, unbuilt: Words, report: Reporter, *, keep_builds: bool
    ) -> bool:
        from wtsafe.deps.ecosystems.node import movable

        return movable.finish(project, storage, unbuilt, report)

    def can_copy(self, project: Subproject) -> bool:
        return copy.is_possible(project)

    def copy(self, project: Subproject, shared: Path | None, report: Reporter) -> list[str]:
        return copy.copy(project, shared, report)

    def manifest_format(self) -> ManifestFormat:
        from wtsafe.deps.ecosystems.node import package_json_format  # here, so that create doesn't load it

        return package_json_format.PackageJsonFormat()

    def relock(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        from wtsafe.deps.ecosystems.node import relock

        relock.run(project, storage, report, scripts=scripts)

    def locked_versions(self, project: Subproject) -> set[tuple[str, str]]:
        from wtsafe.deps.ecosystems.node import relock

        return relock.locked_versions(project)

    def environment(self, tree: Path, folders: Sequence[Path]) -> Activation:
        commands = [folder / "node_modules/.bin" for folder in folders if (folder / "package.json").is_file()]
        # Turbo and Nx keep these in the main worktree unless told otherwise.
        variables = {
            "TURBO_CACHE_DIR": str(tree / ".turbo/cache"),
            "NX_CACHE_DIRECTORY": str(tree / ".nx/cache"),
            "NX_WORKSPACE_DATA_DIRECTORY": str(tree / ".nx/workspace-data"),
        }
        return Activation(commands, variables)

    def across_mounts(self, folders: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
        return pnpm_store.pin(folders, env)

    def is_command_folder(self, path: Path) -> bool:
        return str(path).endswith("node_modules/.bin")

    def is_install(self, path: Path) -> bool:
        return path.name == self.folder

    def is_rebuildable(self, path: Path) -> bool:
        if path.name in _INSTALLED:
            return True
        return path.name in _INSTALLED_IN_YARN_FOLDER and path.parent.name == ".yarn"

    def recogniser(self, top: Path, name: str) -> Recogniser | None:
        if not self.is_rebuildable(top / name):
            return None
        from wtsafe.deps.ecosystems.node import installed_files  # here, so that create doesn't load it

        # A workspace member's packages are recorded at the workspace's top.
        signs = ("package-lock.json", "node_modules/.package-lock.json", "node_modules/.modules.yaml")
        homes = (each for each in mover.parents(name) if any((top / each / sign).exists() for sign in signs))
        return installed_files.NodeFiles(Subproject(top, next(homes, "."), self, managers.NPM))

    def packages_in(self, folder: Path) -> list[Path]:
        found = []
        for child in files.children(folder):
            is_scope = child.name.startswith("@")
            found += files.children(child) if is_scope else [child]
        return found

    def audit(self, projects: Sequence[Subproject], installs: Sequence[Path], tally: Tally) -> None:
        from wtsafe.deps.ecosystems.node import audit  # here, so that create doesn't load it

        audit.examine(projects, tally)

    def misplaced_state(self, name: str, text: str) -> Iterable[MisplacedState]:
        return tool_caches.misplaced(name, text)
