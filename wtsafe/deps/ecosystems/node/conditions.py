"""What shapes a Node install, and can't be read back from node_modules."""

import os
import re
from collections.abc import Iterator

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Machine, Subproject
from wtsafe.deps.ecosystems.node import (
    managers,
    package_json,
    ranges,
    scripts,
    settings,
    versions,
    workspaces,
)

# The store's key takes every setting that may matter, since a miss costs only time. Here a false alarm
# would be a wrong answer, so only those count that are known to change the files. Spelt without - and _.
_SHAPING = re.compile(
    r"installstrategy|installlinks|legacy(peerdeps|bundling)|globalstyle|(no)?binlinks|os|cpu|libc"
    r"|ignore(scripts|optional|platform)|enablescripts|buildfromsource|runtime|target(arch)?|arch"
    r"|nodelinker|linker|nmhoistinglimits|nmselfreferences|pnp(fallback)?mode|supportedarchitectures"
    r"|(shamefully|public)?hoist(pattern|workspacepackages)?|injectworkspacepackages|symlink"
    r"|(only|never)builtdependencies|dangerouslyallowallbuilds|trusteddependencies|packageextensions"
    r"|allowscripts"
)
# In the environment these come and go with the command, so there `differences` looks for what is missing.
_OMITTING = re.compile(r"omit|include|only|production|optional|dev|peer")
_PATCH_FOLDERS = ("patches", ".yarn/patches")
_CHANGE_PACKAGES = {"pnpm": (".pnpmfile.cjs", ".pnpmfile.mjs"), "yarn": (".yarnclean",)}


def of(project: Subproject, machine: Machine) -> dict[str, str]:
    own_scripts = dict(_own_scripts(project))
    patches = sorted(set(_patches(project, own_scripts)))
    return {
        "versions of node": _node(project, machine),
        "settings": ascii(sorted(_settings(project, machine))),
        "install scripts": ascii(own_scripts),
        "patches": manifests.digest_files(project.path, patches),
    }


def _node(project: Subproject, machine: Machine) -> str:
    """Its major version and processor, which are what native packages are built for."""
    if project.manager is managers.BUN:
        return ""
    version, _, cpu = versions.of_node(project, machine).rpartition("-")
    return version and f"{version.partition('.')[0]} {cpu}"


def _outside_the_project(own: dict[str, str], program: str) -> list[str]:
    in_force = settings.with_files_outside(settings.in_environment_or(own))
    found = [f"{name}={value}" for name, value in in_force.items() if _SHAPING.fullmatch(_plain(name))]
    for name, value in settings.with_files_outside(own).items():
        if _OMITTING.fullmatch(name):
            found.append(f"{name}={value}")
    for name, value in os.environ.items() if program == "yarn" else ():
        if name.startswith("YARN_") and _SHAPING.fullmatch(_plain(name.removeprefix("YARN_"))):
            found.append(f"{name}={value}")
    return found


def _settings(project: Subproject, machine: Machine) -> Iterator[str]:
    own, program = settings.in_project(project), project.manager.program
    yield from machine.once(("settings", program, *own.items()), lambda: _outside_the_project(own, program))
    manifest = package_json.read(project.path)
    for table in (manifest, manifest.get("pnpm")):
        if isinstance(table, dict):
            yield from (f"{name}={table[name]}" for name in table if _SHAPING.fullmatch(_plain(name)))
    own_file = {"bun": "bunfig.toml", "pnpm": workspaces.PNPM_FILE}.get(program)
    for path in [project.path / own_file] if own_file else settings.yarn_files(project):
        counts = False
        for line in settings.lines(path):
            if line.strip()[:1] in ("", "#", ";"):
                continue
            # In YAML, an indented line or an item belongs to the setting above it.
            if not (path.suffix in (".yml", ".yaml") and line.startswith((" ", "- "))):
                name = _plain(re.split(r"[\s=:\[]", line.strip())[0].rpartition(".")[2])
                counts = bool(_SHAPING.fullmatch(name) or _OMITTING.fullmatch(name))
            if counts:
                yield line.strip()


def _plain(name: str) -> str:
    return re.sub(r"[-_\"']", "", name).lower()


def _own_scripts(project: Subproject) -> Iterator[tuple[str, str]]:
    for folder in (".", *project.members):
        declared = package_json.scripts(project.path / folder)
        for name in scripts.PROJECT_SCRIPTS:
            if name in declared:
                yield f"{folder} {name}", str(declared[name])


def _patches(project: Subproject, own_scripts: dict[str, str]) -> Iterator[str]:
    yield from _CHANGE_PACKAGES.get(project.manager.name, ())
    manifest = package_json.read(project.path)
    for table in (manifest, manifest.get("pnpm")):
        if isinstance(table, dict):
            yield from ranges.asked_for(table, ("patchedDependencies",)).values()
    folders = set(_PATCH_FOLDERS) if project.manager in (managers.PNPM, managers.BERRY) else set()
    for place, script in own_scripts.items():
        member = place.rpartition(" ")[0]
        for name in ("patches", *re.findall(r"--patch-dir[ =]+['\"]?([^\s'\"]+)", script)):
            folders.add(os.path.normpath(f"{member}/{name}"))
    for folder in folders:
        if not folder.startswith(("/", "..")):
            for parent, _, names in os.walk(project.path / folder):
                visible = (name for name in names if not name.startswith("."))
                yield from (os.path.relpath(f"{parent}/{name}", project.path) for name in visible)
