"""Bringing a lockfile in line with its manifests, while moving no version that may stay."""

import json
import re

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import lockfile, managers, other_lockfiles
from wtsafe.deps.ecosystems.node.install import NodeRunner
from wtsafe.deps.ecosystems.runner import locate
from wtsafe.layout import Storage
from wtsafe.progress import Reporter

# Neither Yarn 1 nor Yarn 2 can lock without installing.
_COMMANDS = {
    managers.NPM.name: (
        "npm",
        "install",
        "--package-lock-only",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
    ),
    managers.YARN.name: ("yarn", "install", "--non-interactive", "--ignore-scripts"),
    managers.BERRY.name: ("yarn", "install", "--no-immutable", "--mode=skip-build"),
    managers.PNPM.name: ("pnpm", "install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts"),
    managers.BUN.name: ("bun", "install", "--lockfile-only", "--ignore-scripts"),
}
# The first name in npm's lockfile.
_PROJECT_NAME = re.compile(r'("name":\s*)("(?:[^"\\]|\\.)*")')
_YARN_ENTRY = re.compile(r'(?m)^"?(@?[^\s@#"]+)@.*:\r?\n  version "([^"]+)"')
# "name@version", perhaps with pnpm's peers in brackets, or Yarn's "npm:".
_RESOLUTION = re.compile(r"/?(@?[^@]+)@(?:npm:)?(\d[^(]*)")


def run(project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
    manager = project.manager
    before = project.lock_text if manager is managers.NPM else ""
    locate(manager.program, project)
    command: tuple[str, ...] = _COMMANDS[manager.name]
    env = {} if scripts else dict(manager.env_no_scripts)
    if manager is managers.PNPM and not scripts:
        command += ("--ignore-pnpmfile",)
    if manager.cache_variable:
        env[manager.cache_variable] = str(storage.caches / manager.name)
    NodeRunner(project, report).run(command, env)

    # npm calls a project that has no name after its folder, which here is a scratch tree.
    if project.lockfile and (old_name := _PROJECT_NAME.search(before)):
        folder_name = json.dumps(project.tree.name).encode()
        project.lockfile.write_bytes(project.lockfile.read_bytes().replace(folder_name, old_name[2].encode()))


def locked_versions(project: Subproject) -> set[tuple[str, str]]:
    """Empty for the binary bun.lockb."""
    if project.lockfile is None or project.lockfile.suffix == ".lockb":
        return set()
    if (packages := lockfile.packages(project)) is not None:
        installed = {path: locked for path, locked in packages.items() if "node_modules/" in path}
        return {(path.rpartition("node_modules/")[2], locked.version) for path, locked in installed.items()}
    if project.manager is managers.YARN:
        return set(_YARN_ENTRY.findall(project.lock_text))
    if project.manager is managers.BERRY:
        resolutions = list(other_lockfiles.berry(project.lock_text, project.lockfile))
    elif project.manager is managers.PNPM:
        document = other_lockfiles.pnpm(project.lock_text, project.lockfile)
        resolutions = list(other_lockfiles.tables(document, "packages"))
    else:
        entries = other_lockfiles.bun(project).get("packages")
        listed = entries.values() if isinstance(entries, dict) else ()
        resolutions = [str(entry[0]) for entry in listed if isinstance(entry, list) and entry]
    return {(match[1], match[2]) for match in map(_RESOLUTION.match, resolutions) if match}
