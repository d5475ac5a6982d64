"""Which Node projects can be stored, and what their store key must cover."""

import os
import re

from wtsafe.deps.ecosystems.base import StoreInputs, Subproject
from wtsafe.deps.ecosystems.node import lockfile, managers, modules, package_json, settings, versions
from wtsafe.layout import Storage

# Yarn sources whose content is outside the lockfile, or is built by a script. Every create searches for
# these and for patches, and parsing a large lockfile would take longer than the rest of it.
_YARN_LOCAL = r'(?m)^"?\S+@(file:|link:|portal:|exec:|\.|/)|^ +resol\w+:? "(\S+@)?git|#commit='
_YARN_PATCH = r"#(?:~/)?([^\s\"#:]+\.(?:patch|diff))"


def of(project: Subproject, storage: Storage) -> StoreInputs | None:
    if not _is_storable(project):
        return None
    tools = [versions.of(program, project, storage) for program in ("node", project.manager.program)]
    if not all(tools):
        return None
    # A command gets its link only if its file is there.
    commands = [name for name in modules.local_bins(project) if os.path.isfile(project.path / name)]
    chosen = settings.that_matter(project)
    if project.manager is managers.NPM and int(tools[1].partition(".")[0]) < 11 and _links_prepare(project):
        # Release 0.1 let those scripts run, so its entries may hold what they made of one branch.
        chosen.append("no prepare has run")
    return StoreInputs(files=other_files(project), present=commands, versions=tools, settings=chosen)


def _links_prepare(project: Subproject) -> bool:
    return any(
        "prepare" in package_json.scripts(project.path / local) for local in modules.local_folders(project)
    )


def _is_storable(project: Subproject) -> bool:
    if not project.manager.storable or not project.lockfile:
        return False
    locked = lockfile.packages(project)
    if locked is None:
        return _is_plain_yarn(project)
    # That script runs only when npm itself has changed something.
    if "dependencies" in package_json.scripts(project.path):
        return False
    return all(_is_fixed_by_lockfile(project, path, package) for path, package in locked.items())


def _is_plain_yarn(project: Subproject) -> bool:
    if project.manager is managers.BERRY and settings.yarn_linker(project) != "node-modules":
        return False
    if package_json.read(project.path).get("installConfig"):
        return False
    return not re.search(_YARN_LOCAL, project.lock_text)


def _is_fixed_by_lockfile(project: Subproject, path: str, package: lockfile.Locked) -> bool:
    source = package.source
    if path.startswith(".."):
        return False
    if package.link:
        return not source.startswith(("..", "/"))
    # npm packs a git or install-links source by running its `prepare` script.
    if source.startswith("file:"):
        return (project.path / source.removeprefix("file:")).is_file()
    return not source.startswith("git")


def other_files(project: Subproject) -> list[str]:
    """Linked folders' manifests, `file:` tarballs, and the patches and deletions that the manager applies."""
    names = [f"{local}/package.json" for local in modules.local_folders(project)]
    for package in (lockfile.packages(project) or {}).values():
        if package.source.startswith("file:"):
            names.append(package.source.removeprefix("file:"))
    patched = package_json.read(project.path).get("patchedDependencies")
    if isinstance(patched, dict):
        names += map(str, patched.values())
    if project.manager is managers.YARN:
        names.append(".yarnclean")
    if project.manager is managers.BERRY:
        for patch in re.findall(_YARN_PATCH, project.lock_text):
            names += [os.path.normpath(f"{folder}/{patch}") for folder in (".", *project.members)]
    return sorted(set(names))
