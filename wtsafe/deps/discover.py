"""The projects in a checkout: where they are, which manager each uses, and which files describe it."""

import fnmatch
import functools
import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from wtsafe.deps import folders, managers
from wtsafe.deps.managers import MANAGERS, UNHANDLED, Manager
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.system import files

MANIFEST_BYTES = 16 << 20
LOCKFILE_BYTES = 128 << 20

_LOCKFILES = {name for manager in MANAGERS.values() for name in manager.lockfiles}
_MARKERS = {*_LOCKFILES, *UNHANDLED, "package.json"}
_NOT_PROJECTS = re.compile(
    r"(^|/)(node_modules|_*(test[-_]?)?fixtures?_*|test[-_]?data|examples?|samples?)(/|$)", re.IGNORECASE
)
_WANTS = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")


class Subproject:
    """One folder that a manager installs into, with its workspace members. Starts no child process."""

    def __init__(self, tree: Path, dir: str, manager: Manager) -> None:
        self.tree = tree
        self.dir = dir
        self.manager = manager
        self.path = tree / dir
        self.lockfile = next((self.path / n for n in manager.lockfiles if (self.path / n).is_file()), None)

    def __str__(self) -> str:
        return f"{self.manager.name} project" + ("" if self.dir == "." else f" in {self.dir}")

    def relative(self, name: str) -> str:
        """A path in the project, as seen from the top of the checkout."""
        return posixpath.normpath(f"{self.dir}/{name}")

    @functools.cached_property
    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.path) if self.manager.language == "node" else {}

    @property
    def scripts(self) -> dict[str, Any]:
        declared = self.manifest.get("scripts")
        return declared if isinstance(declared, dict) else {}

    @functools.cached_property
    def lock_text(self) -> str:
        return (files.read_text(self.lockfile, LOCKFILE_BYTES) or "") if self.lockfile else ""

    @functools.cached_property
    def members(self) -> list[str]:
        """The workspace members' folders."""
        patterns = self.manifest.get("workspaces")
        if isinstance(patterns, dict):
            patterns = patterns.get("packages")
        if self.manager is managers.PNPM:
            text = files.read_text(self.path / "pnpm-workspace.yaml", MANIFEST_BYTES) or ""
            block = re.search(r"^packages:(.*(?:\n(?:[ \t#-].*)?)*)", text, re.MULTILINE)
            patterns = (
                re.findall(r"""(?:^\s*-|[\[,])\s*["']?([^\s"',\]#]+)""", block[1], re.M) if block else []
            )
        found: set[str] = set()
        for pattern in patterns if isinstance(patterns, list) else []:
            for plain in _expand_braces(str(pattern).lstrip("!")):
                matched = set(_glob(self.path, ".", posixpath.normpath(plain).split("/")))
                found = found - matched if str(pattern).startswith("!") else found | matched
        return sorted(found - {"."})

    @functools.cached_property
    def stamp(self) -> str:
        """A digest of the lockfile and every manifest."""
        names = [self.manager.manifest, *(f"{member}/package.json" for member in self.members)]
        names += [self.lockfile.name] if self.lockfile else []
        if self.manager is managers.PNPM:
            names.append("pnpm-workspace.yaml")
        if self.manager is managers.PIP:
            names += re.findall(r"^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", self.lock_text, re.M)
        return digest_files(self.path, names)

    def is_installed(self) -> bool:
        return (self.path / self.manager.folder).is_dir() or (self.path / ".pnp.cjs").is_file()


def digest_files(folder: Path, names: Iterable[str]) -> str:
    total = hashlib.sha256()
    for name in names:
        total.update(os.fsencode(name) + b"\0")
        if os.path.isfile(folder / name):
            files.check_size(os.path.getsize(folder / name), str(folder / name), LOCKFILE_BYTES)
            with open(folder / name, "rb") as stream:
                total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:32]


def read_manifest(folder: Path) -> dict[str, Any]:
    """The package.json in `folder`; empty if there is none."""
    path = folder / "package.json"
    try:
        data = json.loads(files.read_text(path, MANIFEST_BYTES) or "{}")
    except (ValueError, RecursionError) as error:
        raise unreadable(path, str(error)) from None
    if not isinstance(data, dict):
        raise unreadable(path, "it is not a JSON object")
    return data


def unreadable(path: Path, cause: str) -> WtsafeError:
    return WtsafeError(
        "bad_manifest",
        f"{path} can't be read: {cause}.",
        "Correct it. For a tree to do that in, use `--deps none`.",
    )


def find(tree: Path, dirs: tuple[str, ...], report: Reporter) -> list[Subproject]:
    """The projects of a git checkout: those in `dirs`, or else wherever a lockfile is tracked."""
    patterns = [f"*{name}" for name in (*sorted(_MARKERS), ".venv", ".venv/pyvenv.cfg")]
    tracked = Git(tree).fields("ls-files", "-z", "--", *patterns)
    found = []
    for project in _among(tree, tracked, dirs, report):
        inside = project.relative(project.manager.folder) + "/"
        # virtualenvwrapper's `.venv` is a file that names a venv elsewhere.
        if any(f"{name}/".startswith(inside) for name in tracked):
            report.warn(
                f"{inside} is tracked by git, so it is left as it is, and the {project} is not installed."
            )
        else:
            found.append(project)
    return found


def find_on_disk(top: Path, start: Path) -> tuple[list[Subproject], list[str]]:
    """Without git: the projects in `start`, a folder of `top`, and every node_modules and venv there.

    A workspace member stands for its whole workspace.
    """
    start = top / (workspace_root(top, os.path.relpath(start, top)) or start)
    names, installs = [], []
    for folder, inner, present in os.walk(start):
        here = os.path.relpath(folder, top)
        names += [posixpath.normpath(f"{here}/{name}") for name in _MARKERS.intersection(present)]
        found = [name for name in inner + present if name == "node_modules"]
        found += [name for name in inner if folders.is_venv(Path(folder, name))]
        installs += [posixpath.normpath(f"{here}/{name}") for name in found]
        skipped = {*found, *(name for name in inner if os.path.lexists(f"{folder}/{name}/.git"))}
        inner[:] = [n for n in inner if not (n in skipped or n.startswith(".") or _NOT_PROJECTS.search(n))]
    projects = _among(top, names, (), Reporter())
    covered = {p.relative(m) for p in projects if p.manager.language == "node" for m in (".", *p.members)}
    for folder in sorted(
        posixpath.dirname(name) or "." for name in installs if name.endswith("node_modules")
    ):
        if folder not in covered:
            chosen = [p for p in at(top, folder, Reporter()) if p.manager.language == "node"]
            projects.append(chosen[0] if chosen else Subproject(top, folder, managers.NPM))
            covered.update(map(projects[-1].relative, projects[-1].members))
    return projects, sorted(installs)


def _among(tree: Path, names: list[str], dirs: tuple[str, ...], report: Reporter) -> list[Subproject]:
    markers: dict[str, set[str]] = {}
    for folder, name in map(posixpath.split, names):
        if name in _MARKERS and not _NOT_PROJECTS.search(folder):
            markers.setdefault(folder or ".", set()).add(name)
    found: list[Subproject] = []
    members: set[str] = set()
    named = {_checked(tree, d) for d in dirs}
    named.update(filter(None, [workspace_root(tree, folder) for folder in named]))
    for folder in sorted(named or markers, key=lambda d: (d != ".", d)):
        if not dirs and folder != "." and markers[folder] == {"package.json"}:
            covered = any(
                p.manager.language == "node" and (tree / folder).is_relative_to(p.path) for p in found
            )
            if not covered and "/" not in folder and _wants_packages(tree / folder):
                report.warn(f"{folder} has no tracked lockfile, and was left out. Name it in `deps.dirs`.")
            continue
        here = at(tree, folder, report)
        if dirs and not here:
            report.warn(f"`deps.dirs` names {folder}, where this branch has no project to install.")
        for project in here:
            for_docs = project.manager is managers.PIP and {"doc", "docs"}.intersection(folder.split("/"))
            if (project.manager.language == "node" and folder in members) or (for_docs and not dirs):
                continue
            found.append(project)
            members.update(map(project.relative, project.members))
    return found


def workspace_root(top: Path, folder: str) -> str | None:
    """The folder in `top` whose workspace this one is a member of. Its lockfile and manager rule there."""
    above = folder
    while above != ".":
        above = posixpath.dirname(above) or "."
        if any(folder in map(project.relative, project.members) for project in at(top, above, Reporter())):
            return above
    return None


def at(tree: Path, folder: str, report: Reporter) -> list[Subproject]:
    """The projects in exactly this folder: at most one for each language."""
    path = tree / folder
    present = {name for name in _MARKERS if os.path.isfile(path / name)}
    for name in sorted(present.intersection(UNHANDLED)):
        _unhandled(UNHANDLED[name], posixpath.normpath(f"{folder}/{name}"), report)
    locked = [manager for manager in MANAGERS.values() if present.intersection(manager.lockfiles)]
    node = _node_manager(path, present, locked, report) if "package.json" in present else None
    python = next((manager for manager in locked if manager.language == "python"), None)
    return [Subproject(tree, folder, manager) for manager in (node, python) if manager]


def _node_manager(path: Path, present: set[str], locked: list[Manager], report: Reporter) -> Manager | None:
    name, _, version = str(read_manifest(path).get("packageManager") or "").partition("@")
    candidates = [m for m in locked if m.language == "node" and m is not managers.BERRY]
    if not candidates and ("deno.lock" in present or not _wants_packages(path)):
        return None
    if name and (name not in MANAGERS or MANAGERS[name].language != "node"):
        _unhandled(name, "packageManager", report)
        return None
    manager = MANAGERS[name] if name else next(iter(candidates), managers.NPM)
    if not name and len(candidates) > 1:
        report.warn(f"{path} has several lockfiles; using {manager.name}. Choose with `packageManager`.")
    if manager is not managers.YARN:
        return manager
    if version:
        return manager if version.startswith(("0.", "1.")) else managers.BERRY
    with open(path / "yarn.lock" if "yarn.lock" in present else os.devnull, "rb") as stream:
        return managers.BERRY if b"__metadata:" in stream.read(1000) else manager


def _wants_packages(path: Path) -> bool:
    return any(map(read_manifest(path).get, _WANTS)) or (path / "pnpm-workspace.yaml").is_file()


def _unhandled(manager: str, source: str, report: Reporter) -> None:
    report.warn(f"wtsafe can't install with {manager} ({source}). Put its install command in `trees.setup`.")


def _checked(tree: Path, folder: str) -> str:
    if not Path(os.path.realpath(tree / folder)).is_relative_to(os.path.realpath(tree)) or folder[:1] == "/":
        raise UsageError(
            "bad_config",
            f"`deps.dirs` names {folder}, which is outside the tree.",
            "Give paths relative to the top of the repository.",
        )
    return posixpath.normpath(folder)


def _expand_braces(pattern: str) -> list[str]:
    group = re.search(r"\{([^{}]*)\}", pattern)
    if not group:
        return [pattern]
    choices = (pattern[: group.start()] + choice + pattern[group.end() :] for choice in group[1].split(","))
    return [plain for choice in choices for plain in _expand_braces(choice)]


def _glob(top: Path, folder: str, parts: list[str]) -> Iterator[str]:
    """Folders with a package.json. Unlike `glob`, it stays inside `top` and out of node_modules."""
    if not parts or parts == ["."]:
        if os.path.isfile(top / folder / "package.json"):
            yield posixpath.normpath(folder)
        return
    part, *rest = parts
    if part == "**":
        yield from _glob(top, folder, rest)
    with os.scandir(top / folder) as listing:
        names = [item.name for item in listing if item.is_dir(follow_symlinks=False)]
    for name in fnmatch.filter(names, part):
        if name != "node_modules" and (part.startswith(".") or not name.startswith(".")):
            yield from _glob(top, f"{folder}/{name}", parts if part == "**" else rest)
