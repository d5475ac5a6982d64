"""What counts for an install in a project's manifests and lockfile."""

from typing import Any

from wtsafe import parsing
from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import lockfile, managers, modules, package_json, scripts, store_inputs

# Fields of package.json that no manager reads when it installs. An unknown one counts.
_IRRELEVANT = {
    *("description", "keywords", "author", "contributors", "maintainers", "homepage", "bugs", "repository"),
    *("main", "module", "browser", "exports", "imports", "type", "types", "typings", "sideEffects"),
    *("browserslist", "babel", "commitlint", "eslintConfig", "jest", "lint-staged", "prettier", "stylelint"),
}


def of(project: Subproject) -> object:
    folders = (".", *modules.local_folders(project))
    fields = {folder: _relevant(package_json.read(project.path / folder)) for folder in folders}
    lock: object = manifests.digest_files(project.path, project.manager.lockfiles)
    if project.manager is managers.NPM:
        lock = _without_own_version(fields["."], project.lock_text)
    read = {f"{folder}/package.json" for folder in folders}
    others = [name for name in store_inputs.other_files(project) if name not in read]
    return fields, lock, manifests.digest_files(project.path, others)


def _relevant(manifest: dict[str, Any]) -> dict[str, Any]:
    found = {name: value for name, value in manifest.items() if name not in _IRRELEVANT}
    declared = found.pop("scripts", None)
    if isinstance(declared, dict):
        found |= {
            f"scripts {name}": declared[name] for name in scripts.RUN_BY_AN_INSTALL.intersection(declared)
        }
    return dict(sorted(found.items()))


def _without_own_version(manifest: dict[str, Any], lock_text: str) -> object:
    """Blank the project's version in its manifest, and return its lockfile without it.

    npm only notes it in its record, which `relocate` corrects. But a package may depend on the project.
    """
    try:
        lock = parsing.json(lock_text)
        packages = lock["packages"]
        if any(entry.get("link") and entry.get("resolved") in ("", ".") for entry in packages.values()):
            return lock_text
        if lockfile.own_version(lock_text):
            lock["version"] = "any"
        packages[""].pop("version", None)
    except (parsing.Unparsable, LookupError, TypeError, AttributeError):
        return lock_text
    if manifest.get("version") and isinstance(manifest["version"], str):
        manifest["version"] = "any"
    return lock
