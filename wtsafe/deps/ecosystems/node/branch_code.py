"""The ways in which a branch can make a manager run its code, even one told to run no scripts."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import (
    lockfile,
    managers,
    modules,
    package_json,
    ranges,
    settings,
    workspaces,
)

_SETTINGS_FILES = {
    "npm": (".npmrc",),
    "yarn": (".npmrc", ".yarnrc", ".yarnrc.yml"),
    "pnpm": (".npmrc", workspaces.PNPM_FILE),
    "bun": (".npmrc", "bunfig.toml"),
}
# Settings that name a program, a module, or another file of settings. They are searched for as words,
# so that no difference between our reading of a format and the manager's can hide one.
_NAMES_CODE = re.compile(
    r"(?<![\w.@/-])(git|(script-?)?shell|node-?options|onload-script|(user|global)-?config|prefix|env"
    r"|yarn-?path|plugins|rcFilename|enableConstraintsChecks"
    r"|global-?pnpmfile|config-?dependencies|token-?helper|npmrc-?auth-?file|scanner|preload"
    r"|--[\w.*]*(ignore-scripts|cwd|use-yarnrc|[\w-]*-folder))(?![\w/@+-])",
    re.IGNORECASE,
)
# An escape, or a variable in a setting's name, could spell any of those.
_DISGUISED = re.compile(r"""\\|^\s*["']?[\w-]*\$\{""")
# A manager packs a git source by running its scripts, and Yarn's `exec:` source is a script.
_BUILT_SOURCE = re.compile(
    r"(^|@)(git[+:@]|ssh:|github:|gitlab:|bitbucket:|gist:|exec:|exec%3A)|\.git(#|$)|#commit=|^[\w-][\w.-]*/[\w.-]+(#|$)"
    r"|//(www\.|codeload\.|gist\.)?(github\.com|gitlab\.com|bitbucket\.org|git\.sr\.ht)/(?!.*\.tgz(#|$))"
)
_LOCKED_SOURCE = re.compile(r"""(?m)^ +(?:resolved|resolution:|"[^"]+": \[)\s*["']?([^"'\n]+)""")


def ways_in(project: Subproject) -> Iterator[str]:
    """Starts no program: even `yarn --version` would run the branch's `yarnPath`."""
    for folder in (project.path, *project.path.parents):
        if folder.is_relative_to(project.tree):
            yield from _in_folder(project, folder)
    for source in _sources(project):
        if _BUILT_SOURCE.search(source) or "type: git" in source:
            yield "a dependency comes from git, or from a script"
    has_text = project.lockfile is not None and project.manager is managers.PNPM
    if has_text and "\npnpmfileChecksum:" in project.lock_text:
        yield "its lockfile was made with a pnpmfile"


def _in_folder(project: Subproject, folder: Path) -> Iterator[str]:
    pinned = str(package_json.of_package(folder).get("packageManager") or "")
    engines = str(package_json.of_package(folder).get("devEngines") or "")
    if ":" in pinned or "://" in engines or os.path.lexists(folder / ".corepack.env"):
        yield "it chooses where the manager itself comes from"
    if any("path:" in line for line in settings.lines(folder / ".tool-versions")):
        yield ".tool-versions names a folder of programs"
    fetches_itself = project.manager is managers.PNPM and bool(pinned or engines)
    for name in _SETTINGS_FILES[project.manager.program]:
        for line in settings.lines(folder / name):
            if line.lstrip().startswith(("#", ";")):
                continue
            if named := _NAMES_CODE.search(line):
                yield f"{name} sets {named[0]}"
            elif _DISGUISED.search(line):
                yield f"{name} has an escape or a variable that may hide a setting"
            elif fetches_itself and re.match(r"\W*registr", line):
                yield f"pnpm would fetch itself from the registry that {name} names"


def _sources(project: Subproject) -> Iterator[str]:
    for folder in (".", *modules.local_folders(project)):
        manifest = package_json.read(project.path / folder)
        yield from ranges.asked_for(manifest, (*ranges.KINDS, "overrides", "resolutions")).values()
    if (locked := lockfile.packages(project)) is not None:
        yield from (package.source for package in locked.values() if not package.link)
    elif project.lockfile and project.lockfile.suffix != ".lockb":
        yield from _LOCKED_SOURCE.findall(project.lock_text)
