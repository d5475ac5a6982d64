"""Files that were edited inside installed packages, where the store or npm's cache can tell."""

import base64
import contextlib
import filecmp
import os
import re
import tarfile
import zlib
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import lockfile, modules, scripts, settings
from wtsafe.deps.ecosystems.tally import Original
from wtsafe.errors import WtsafeError
from wtsafe.system import copier, files, walk


class Edits(NamedTuple):
    verified: int  # packages compared with what was installed
    paths: list[str]


def find(project: Subproject, packages: list[str], original: Original | None) -> Edits:
    """Compare with the store entry that the install came from, or else with npm's cached tarballs."""
    found = None
    if original:
        # The entry may be evicted meanwhile.
        with contextlib.suppress(WtsafeError, FileNotFoundError):
            found = _against_store(project, packages, original)
    if found is None:
        found = _against_tarballs(project, packages)
    patched = _patched(project)
    return Edits(found.verified, [path for path in found.paths if path not in patched])


def _against_store(project: Subproject, packages: list[str], original: Original) -> Edits:
    comparable = set(packages) - set(original.unbuilt)
    listing = [
        folder for folder in original.listing if modules.package_of(os.fsdecode(folder.path)) in comparable
    ]
    changed = []
    for path, how in copier.differences(project.path, listing):
        if how == "is missing" or not filecmp.cmp(project.path / path, original.files / path, shallow=False):
            changed.append(path)
    listed = {os.fsdecode(folder.path + b"/" + name) for folder in listing for name, *_ in folder.files}
    compared = comparable.intersection(os.fsdecode(folder.path) for folder in listing)
    for package in compared:
        changed += [path for path in _files_of(project, package) if path not in listed]
    return Edits(len(compared), sorted(changed))


def _files_of(project: Subproject, package: str) -> list[str]:
    """A package's own files: not those of any node_modules inside it."""
    found = []
    for folder, inner, names in os.walk(project.path / package):
        relative = folder[len(str(project.path)) + 1 :]
        inner[:] = [name for name in inner if name != "node_modules" and not walk.too_deep(relative)]
        found += [f"{relative}/{name}" for name in names if name != ".DS_Store"]
    return found


def _against_tarballs(project: Subproject, packages: list[str]) -> Edits:
    locked = lockfile.packages(project) or {}
    cache = project.path / os.path.expanduser(settings.npm(project).get("cache", "~/.npm"))
    # A script may change its package as it likes.
    comparable = set(packages).intersection(locked) - set(scripts.packages_with_scripts(project, packages))
    verified, changed = 0, []
    for package in sorted(comparable):
        try:
            algorithm, _, encoded = locked[package].integrity.split()[0].partition("-")
            name = base64.b64decode(encoded).hex()
            tarball = cache / "_cacache/content-v2" / algorithm / name[:2] / name[2:4] / name[4:]
            changed += _against_tarball(project, package, tarball)
        except (IndexError, ValueError, OSError, EOFError, tarfile.TarError, zlib.error):
            continue
        verified += 1
    return Edits(verified, changed)


def _against_tarball(project: Subproject, package: str, tarball: Path) -> list[str]:
    same = {}
    with tarfile.open(tarball) as archive:
        for member in archive:
            name = os.path.normpath(member.name.partition("/")[2])
            if not member.isfile() or name.startswith(("/", "../")):
                continue
            if stream := archive.extractfile(member):
                same[f"{package}/{name}"] = _matches(f"{project.path}/{package}/{name}", stream.read())
    # npm renames a .gitignore, and rearranges bundled packages.
    differing = [path for path in same if not same[path] and modules.package_of(path) == package]
    added = [path for path in _files_of(project, package) if path not in same]
    return sorted(path for path in differing + added if not path.endswith((".gitignore", ".npmignore")))


def _matches(path: str, expected: bytes) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        found = stream.read()
    # npm mends the line end of a command's first line.
    return found == expected or (expected.startswith(b"#!") and found == expected.replace(b"\r\n", b"\n", 1))


def _patched(project: Subproject) -> set[str]:
    """The files that the project's own patches change."""
    found = set()
    for patch in (project.path / "patches").rglob("*.patch"):
        with contextlib.suppress(WtsafeError):
            text = files.read_text(patch, manifests.MANIFEST_BYTES) or ""
            found.update(re.findall(r"^(?:\+\+\+ b|--- a)/(.*?)\t?$", text, re.MULTILINE))
    return found
