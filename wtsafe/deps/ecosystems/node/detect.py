"""Which manager a Node project uses."""

import os
from pathlib import Path

from wtsafe.deps.ecosystems import unhandled
from wtsafe.deps.ecosystems.base import Manager
from wtsafe.deps.ecosystems.node import managers, package_json
from wtsafe.progress import Reporter

_WANTS = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")


def manager_in(folder: Path, report: Reporter) -> Manager | None:
    """`packageManager` decides; otherwise the lockfile does."""
    if not os.path.isfile(folder / "package.json"):
        return None
    name, _, version = str(package_json.read(folder).get("packageManager") or "").partition("@")
    locked = _with_a_lockfile(folder)
    if not locked and (os.path.isfile(folder / "deno.lock") or not wants_packages(folder)):
        return None
    if name:
        manager = next((each for each in managers.ALL if each.name == name), None)
        if manager is None:
            unhandled.warn(name, "packageManager", report)
    else:
        manager = locked[0] if locked else managers.NPM
        if len(locked) > 1:
            report.warn(
                f"{folder} has several lockfiles; using {manager.name}. Choose with `packageManager`."
            )
    if manager is managers.YARN and _is_berry(folder, version):
        return managers.BERRY
    return manager


def wants_packages(folder: Path) -> bool:
    manifest = package_json.read(folder)
    return any(map(manifest.get, _WANTS)) or (folder / "pnpm-workspace.yaml").is_file()


def _with_a_lockfile(folder: Path) -> list[Manager]:
    found = []
    for manager in managers.ALL:
        if manager is managers.BERRY:  # its lockfile has the same name as Yarn 1's
            continue
        if any(os.path.isfile(folder / name) for name in manager.lockfiles):
            found.append(manager)
    return found


def _is_berry(folder: Path, pinned_version: str) -> bool:
    if pinned_version:
        return not pinned_version.startswith(("0.", "1."))
    if not os.path.isfile(folder / "yarn.lock"):
        return False
    with open(folder / "yarn.lock", "rb") as stream:
        return b"__metadata:" in stream.read(1000)
