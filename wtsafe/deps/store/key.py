"""The store key: a digest of everything that changes what an install produces."""

import hashlib
import os
import re
import sys

from wtsafe.deps import discover, managers
from wtsafe.deps.discover import Subproject
from wtsafe.deps.ecosystems import versions
from wtsafe.deps.ecosystems.node import lockfile, modules, settings
from wtsafe.deps.store import entries
from wtsafe.layout import Storage
from wtsafe.system.host import libc, umask

# Yarn sources whose content is outside the lockfile, or is built by a script.
_YARN_LOCAL = r'(?m)^"?\S+@(file:|link:|portal:|exec:|\.|/)|^ +resol\w+:? "(\S+@)?git|#commit='


def compute(project: Subproject, scripts: bool, storage: Storage) -> str | None:
    """None if this install should not be stored."""
    if not _is_storable(project):
        return None
    tools = [versions.of(program, project, storage) for program in ("node", project.manager.program)]
    if not all(tools):
        return None
    system = os.uname()
    parts = [
        entries.VERSION,
        project.stamp,
        discover.digest_files(project.path, _other_inputs(project)),
        _present_bins(project),
        (project.manager.name, project.manager.install, scripts, tools),
        (sys.platform, system.machine, libc(), umask()),
        settings.that_matter(project),
    ]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _is_storable(project: Subproject) -> bool:
    if not (project.manager.storable and project.lockfile):
        return False
    locked = lockfile.packages(project)
    if locked is None:
        plain = project.manager is managers.YARN or settings.yarn_linker(project) == "node-modules"
        return (
            plain
            and not project.manifest.get("installConfig")
            and not re.search(_YARN_LOCAL, project.lock_text)
        )
    # That script runs only when npm itself has changed something.
    if "dependencies" in project.scripts:
        return False
    for path, package in locked.items():
        source = package.source
        # npm packs a git or install-links source by running its `prepare` script.
        packed = source.startswith("git") or (
            source.startswith("file:") and not (project.path / source[5:]).is_file()
        )
        if path.startswith("..") or (source.startswith(("..", "/")) if package.link else packed):
            return False
    return True


def _other_inputs(project: Subproject) -> list[str]:
    """Linked folders' manifests, `file:` tarballs, and the patches and deletions that the manager applies."""
    names = [f"{local}/package.json" for local in modules.local_folders(project)]
    sources = (package.source for package in (lockfile.packages(project) or {}).values())
    names += [source[5:] for source in sources if source.startswith("file:")]
    patched = project.manifest.get("patchedDependencies")
    names += map(str, patched.values()) if isinstance(patched, dict) else ()
    if project.manager is managers.YARN:
        names.append(".yarnclean")
    if project.manager is managers.BERRY:
        for patch in re.findall(r"#(?:~/)?([^\s\"#:]+\.(?:patch|diff))", project.lock_text):
            names += [os.path.normpath(f"{folder}/{patch}") for folder in (".", *project.members)]
    return sorted(set(names))


def local_bins(project: Subproject) -> list[str]:
    """The files that workspace members offer as commands."""
    found = []
    for local in modules.local_folders(project):
        declared = modules.manifest(project.path / local).get("bin") or {}
        for target in declared.values() if isinstance(declared, dict) else [declared]:
            found.append(f"{local}/{os.path.normpath(f'/{target}').lstrip('/')}")
    return found


def _present_bins(project: Subproject) -> list[str]:
    # A command gets its link only if its file is there.
    return [name for name in local_bins(project) if os.path.isfile(project.path / name)]
