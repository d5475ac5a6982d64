"""Lifecycle scripts: who has them, and running those that a stored or copied install still needs."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence

from wtsafe.deps.ecosystems import runner
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import lockfile, managers, modules, package_json, settings
from wtsafe.deps.ecosystems.node.install import NodeRunner
from wtsafe.progress import Reporter
from wtsafe.system import files

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")
PROJECT_SCRIPTS = (*_INSTALL_SCRIPTS, "prepublish", "preprepare", "prepare", "postprepare")
RUN_BY_AN_INSTALL = {*PROJECT_SCRIPTS, "dependencies", "pnpm:devPreinstall"}
# Packages whose install script reads nothing but the package and the machine.
SELF_CONTAINED = {
    *("@parcel/watcher", "@swc/core", "@tailwindcss/oxide", "core-js", "core-js-pure", "es5-ext"),
    *("esbuild", "fsevents", "sharp", "unrs-resolver", "workerd"),
}
_HUSKY = r"husky((?: [\w./-]+)*)"
_HUSKY_COMMAND = "node_modules/.bin/husky"


def packages_with_scripts(project: Subproject, packages: Sequence[str]) -> list[str]:
    """Those of these installed packages that have an install script."""
    return [path for path in packages if _has_script(project, path, _INSTALL_SCRIPTS)]


def is_self_contained(project: Subproject, path: str) -> bool:
    """Whether this package's build is the same in every tree."""
    locked = (lockfile.packages(project) or {}).get(path)
    if locked is None:
        return False
    # An alias or a tarball only has the name.
    if locked.name or locked.source.startswith("file:"):
        return False
    return lockfile.name_of(path) in SELF_CONTAINED


def has_own_scripts(project: Subproject) -> bool:
    folders = (".", *modules.local_folders(project))
    return any(_has_script(project, folder, PROJECT_SCRIPTS) for folder in folders)


def has_scripts_to_replay(project: Subproject, packages: Sequence[str]) -> bool:
    if not packages and not has_own_scripts(project):
        return False
    return not settings.ignores_scripts(project)


def rebuild(project: Subproject, packages: Sequence[str], report: Reporter) -> None:
    names = sorted(set(map(lockfile.name_of, packages)))
    if not names:
        return
    report.step(f"running the install scripts of {', '.join(names)}")
    command = project.manager.rebuild
    if project.manager is managers.NPM:
        command += ("--", *names)
    NodeRunner(project, report).run(command)


def replay(project: Subproject, packages: Sequence[str], report: Reporter) -> bool:
    """Run these packages' install scripts, then the project's own. False if none ran but husky."""
    if not has_scripts_to_replay(project, packages):
        return False
    manager = project.manager
    runner.locate(manager.program, project)
    if manager.rebuild:
        rebuild(project, packages, report)
        if not has_own_scripts(project):
            return True
        if run_husky_alone(project, report):
            return bool(packages)
    for name in manager.receipts:
        files.delete(project.path / name)
    report.step(f"running the scripts of the {project}")
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as cache:
        env = {manager.cache_variable: cache} if manager.cache_variable else {}
        NodeRunner(project, report).run(manager.replay, env, own_scripts=True)
    return True


def run_husky_alone(project: Subproject, report: Reporter) -> bool:
    """If husky is the project's only script, run it without the manager, which is far slower to start."""
    declared = package_json.scripts(project.path)
    call = re.fullmatch(_HUSKY, str(declared.get("prepare")).strip())
    others = [name for name in PROJECT_SCRIPTS if name != "prepare"]
    if not call or _has_script(project, ".", others):
        return False
    if any(_has_script(project, folder, PROJECT_SCRIPTS) for folder in modules.local_folders(project)):
        return False
    if not os.path.exists(project.path / _HUSKY_COMMAND) or not shutil.which("node"):
        return False
    if settings.steer_scripts(project):
        return False
    report.step("setting up husky's hooks")
    NodeRunner(project, report).run([str(project.path / _HUSKY_COMMAND), *call[1].split()])
    return True


def _has_script(project: Subproject, path: str, names: Sequence[str]) -> bool:
    declared = package_json.scripts(project.path / path)
    # The managers build a package that has a binding.gyp, even if it declares no script.
    return any(map(declared.get, names)) or os.path.exists(project.path / path / "binding.gyp")
