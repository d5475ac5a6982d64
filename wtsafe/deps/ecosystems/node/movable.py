"""pnpm's and bun's installs in a spare. As in the store, no script that can read the project runs there."""

import contextlib
import json
import os
import re
from collections.abc import Iterator

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Machine, NotMovable, Subproject, Words
from wtsafe.deps.ecosystems.node import (
    branch_code,
    conditions,
    essentials,
    lockfile,
    managers,
    modules,
    package_json,
    pnpm_store,
    relocate,
    scripts,
    settings,
    versions,
    workspaces,
)
from wtsafe.deps.ecosystems.node.install import NodeRunner
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import files

# In a lockfile: a folder that is copied, not linked, so that the install would hold one commit's code.
_COPIED_FOLDER = {"pnpm": r"type: directory", "bun": r'\["[^"]+@file:'}
_ARCHIVE_OR_PATCH = (".tgz", ".tar.gz", ".tar", ".patch", ".diff")
_PNPM_RECORD = "node_modules/.modules.yaml"


def inputs(project: Subproject, storage: Storage) -> object:
    if project.lockfile is None or project.lockfile.suffix == ".lockb":
        return None
    if re.search(_COPIED_FOLDER[project.manager.name], project.lock_text):
        return None
    version = versions.of(project.manager.program, project, storage)
    if not version:
        return None
    machine = Machine(storage)
    chosen = pnpm_store.without_needless_pin(settings.that_matter(project), project.tree)
    # pnpm writes the `#!` line of a member's command into the script that starts it.
    commands = {name: settings.lines(project.path / name)[:1] for name in modules.local_bins(project)}
    return [
        essentials.of(project),
        manifests.digest_files(project.path, _local_files(project, chosen)),
        commands,
        conditions.of(project, machine),
        (version, versions.of_node(project, machine)),
        chosen,
    ]


def _local_files(project: Subproject, chosen: list[str]) -> list[str]:
    """The archives and patches that the lockfile or the settings name."""
    found = set(_patches(project))
    for line in (*project.lock_text.splitlines(), *chosen):
        if not any(ending in line for ending in _ARCHIVE_OR_PATCH):
            continue
        for value in re.split(r"""["',{}]|: |file:""", line):
            if value.endswith(_ARCHIVE_OR_PATCH) and "://" not in value:
                found |= {value.strip(), value.rpartition("@")[2]}
    folders = (".", *project.members)
    return sorted({os.path.normpath(os.path.join(folder, name)) for name in found for folder in folders})


def _patches(project: Subproject) -> Iterator[str]:
    """A patch's file may have any name."""
    manifest = package_json.read(project.path)
    holders = [manifest, manifest.get("pnpm")]
    source = project.path / workspaces.PNPM_FILE
    text = "\n".join(settings.lines(source))
    if "patchedDependencies" in text:
        holders += manifests.yaml_mappings(text, source)
    for holder in holders:
        patched = holder.get("patchedDependencies") if isinstance(holder, dict) else None
        if isinstance(patched, dict):
            yield from map(str, patched.values())


def install(project: Subproject, storage: Storage, report: Reporter) -> Words:
    """Returns the packages whose scripts must run in the tree."""
    if way := next(branch_code.ways_in(project), ""):
        raise NotMovable(way)
    if any(project.path.glob(".pnpmfile.*")):
        raise NotMovable("it has a pnpmfile")
    if "pnpm:devPreinstall" in package_json.scripts(project.path):
        raise NotMovable("a script must run ahead of the install")
    runner = NodeRunner(project, report)
    runner.install(storage, scripts=False)
    found = modules.survey(project)
    if not found.folders:
        raise NotMovable("it has no node_modules")
    scripted = scripts.packages_with_scripts(project, found.packages)
    if all(_is_self_contained(project, path) for path in scripted):
        # Only the manager knows which of them it may build, and it records that scripts were off.
        if scripted or project.manager is managers.PNPM:
            project.delete_outputs()
            with _without_own_scripts(project):
                runner.install(storage, scripts=True)
        return ()
    if settings.steer_scripts(project):
        raise NotMovable("a setting changes how scripts run")
    if project.manager is managers.BUN:  # which runs the scripts of only the packages that it adds
        for path in scripted:
            files.delete(project.path / path)
    return tuple(scripted)


def finish(project: Subproject, storage: Storage, unbuilt: Words, report: Reporter) -> bool:
    relocate.finish_copy(project)
    if not unbuilt and (not scripts.has_own_scripts(project) or scripts.run_husky_alone(project, report)):
        return False
    runner = NodeRunner(project, report)
    if project.manager is managers.BUN:
        runner.install(storage, scripts=True)
        return True
    if unbuilt:
        scripts.rebuild(project, unbuilt, report)
        # Before version 12, that runs the project's own scripts too.
        if re.search(r'pendingBuilds"?: \[\]', "".join(settings.lines(project.path / _PNPM_RECORD))):
            return True
    report.step(f"running the scripts of the {project}")
    runner.run(project.manager.replay, own_scripts=True)
    return True


def _is_self_contained(project: Subproject, path: str) -> bool:
    name = lockfile.name_of(path)
    # An alias, an archive or a URL only has the name.
    if name not in scripts.SELF_CONTAINED or package_json.of_package(project.path / path).get("name") != name:
        return False
    spelt = re.escape(name)
    return not re.search(rf"""(?<![\w/.-]){spelt}@\D|"{spelt}": \["(?!{spelt}@)""", project.lock_text)


@contextlib.contextmanager
def _without_own_scripts(project: Subproject) -> Iterator[None]:
    """Neither manager can be told to run only its packages' scripts."""
    originals = {}
    try:
        for folder in (project.path / name for name in (".", *project.members)):
            if os.path.exists(folder / "binding.gyp"):
                raise NotMovable("the project builds an add-on of its own")
            if package_json.scripts(folder).keys() & scripts.RUN_BY_AN_INSTALL:
                path = folder / "package.json"
                if path.is_symlink():
                    raise NotMovable(f"{path.name} is a link")
                originals[path] = path.read_bytes()
                path.write_text(json.dumps(package_json.read(folder) | {"scripts": {}}))
        yield
    finally:
        for path, content in originals.items():
            path.write_bytes(content)
