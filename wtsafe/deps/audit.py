"""A read-only audit of the dependencies in any folder."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from wtsafe import layout
from wtsafe.deps import discover, edits, folders, links, pins
from wtsafe.deps.discover import Subproject
from wtsafe.deps.ecosystems.node import lockfile, modules, tool_caches
from wtsafe.deps.ecosystems.python import venv as python_venv
from wtsafe.model import Record
from wtsafe.system import files
from wtsafe.text import count

Rule = Literal["hard_link", "symlink", "parent_modules", "version", "edited", "foreign_venv", "tool_state"]

_REINSTALL = "Install again: in a tree, `wtsafe deps sync --force`."


class AuditFinding(Record, frozen=True):
    rule: Rule
    path: str  # relative to the checkout, if it is inside it
    message: str  # what is wrong with it, to be read after the path
    fix: str


class Audit(Record, frozen=True):
    path: Path  # the checkout
    verdict: Literal["clean", "problems", "inconclusive"]
    files_examined: int
    packages_examined: int
    versions_compared: int  # packages whose version was compared with a lockfile
    contents_compared: int  # packages whose files were compared with what was installed
    findings: tuple[AuditFinding, ...]
    warnings: tuple[str, ...]


def audit(
    path: Path, entries: Mapping[str, Path] | None = None, *, tool_state: bool = True, contents: bool = True
) -> Audit:
    """Audit everything in `path`. `entries` maps a project's folder to the store entry that it came from."""
    top, start = locate(path)
    found, installs = discover.find_on_disk(top, start)
    linked = links.leaving(top, installs)
    tally = _Tally(top, tool_state, contents)
    tally.findings += _link_findings(installs, linked)
    if any(project.manager.language == "node" for project in found):
        tally.findings += _parents(top)
    for project in found:
        if project.manager.language == "node" and (project.path / "node_modules").is_dir():
            tally.node_modules(project, (entries or {}).get(project.dir))
        elif not project.is_installed():
            tally.warnings.append(f"the {project} has no {project.manager.folder}, so it was not examined.")
        elif project.manager.language == "node":
            tally.warnings.append(f"the {project} uses Plug'n'Play, whose archives are not examined.")
    for name in installs:
        if folders.is_venv(top / name):
            beside = (p for p in found if p.manager.language == "python" and p.path == (top / name).parent)
            tally.venv(top / name, next(beside, None))
    evidence = linked.examined and tally.packages
    return Audit(
        top,
        "problems" if tally.findings else "clean" if evidence else "inconclusive",
        linked.examined,
        tally.packages,
        tally.versions,
        tally.compared,
        tuple(tally.findings),
        tuple(tally.warnings),
    )


def locate(path: Path) -> tuple[Path, Path]:
    """The checkout around a path, or else the path itself; and the folder to look for projects in."""
    path = Path(os.path.abspath(path))
    start = Path(
        os.path.realpath(path.parent if path.name == "node_modules" or folders.is_venv(path) else path)
    )
    around = layout.find_checkout(start)
    return around.root if around else start, start


def _link_findings(installs: list[str], linked: links.Links) -> Iterator[AuditFinding]:
    for name in installs:
        if shared := [path for path in linked.hard if path.startswith(f"{name}/")]:
            message = (
                f"has {count(len(shared), 'file')} hard-linked outside the checkout, such as {shared[0]}"
            )
            yield AuditFinding("hard_link", name, message, f"An edit in one place changes both. {_REINSTALL}")
    for path, target in linked.symbolic.items():
        fix = "Install a copy in its place, or move what it links to into the repository."
        yield AuditFinding("symlink", path, f"links outside the checkout, to {target}", fix)


def _parents(top: Path) -> Iterator[AuditFinding]:
    for parent in top.parents:
        if any(not path.name.startswith(".") for path in files.children(parent / "node_modules")):
            yield AuditFinding(
                "parent_modules",
                str(parent / "node_modules"),
                "is within reach: node loads from it whatever this checkout lacks",
                "Delete it, or keep the checkout elsewhere (for trees, `trees.root`).",
            )


class _Tally:
    def __init__(self, top: Path, tool_state: bool, contents: bool) -> None:
        self.top = top
        self.tool_state = tool_state
        self.contents = contents
        self.packages = self.versions = self.compared = 0
        self.findings: list[AuditFinding] = []
        self.warnings: list[str] = []

    def node_modules(self, project: Subproject, entry: Path | None) -> None:
        found = modules.take(project)
        self.packages += len(found.packages) + len(found.links)
        wrong = dict(self._node_versions(project, found))
        for path in found.strays:
            if modules.manifest(project.path / path).get("version") and "/." not in path:
                wrong[path] = "is not in the lockfile"
            elif self.tool_state:
                self.findings += _state(project, path)
        self.findings += [
            AuditFinding("version", project.relative(p), how, _REINSTALL) for p, how in wrong.items()
        ]
        if self.contents:
            edited = edits.in_node_modules(project, [p for p in found.packages if p not in wrong], entry)
            self._edited(edited.verified, [project.relative(path) for path in edited.paths])
            if found.packages and not edited.verified:
                self.warnings.append(
                    f"edits in the {project} can't be seen: there is no original to compare with."
                )

    def venv(self, venv: Path, project: Subproject | None) -> None:
        installed = python_venv.distributions(venv)
        self.packages += len(installed)
        for path, place in python_venv.foreign(venv, self.top):
            message = f"runs code from outside this venv and checkout: {place}"
            self.findings.append(
                AuditFinding("foreign_venv", self._shown(path), message, f"Delete the venv. {_REINSTALL}")
            )
        if project:
            allowed = pins.read(project)
            for path in installed:
                name, _, version = path.stem.rpartition("-")
                if how := self._against_pins(project, allowed, name, version):
                    self.findings.append(AuditFinding("version", self._shown(path), how, _REINSTALL))
        if self.contents:
            # Distributors patch the tools that they seed a venv with, and leave the digests as they were.
            records = (
                path / "RECORD" for path in installed if not path.name.startswith(("pip-", "setuptools-"))
            )
            edited = edits.in_venv([record for record in records if record.is_file()])
            self._edited(edited.verified, [self._shown(Path(path)) for path in edited.paths])

    def _node_versions(
        self, project: Subproject, found: modules.InstalledPackages
    ) -> Iterator[tuple[str, str]]:
        if lockfile.packages(project) is not None:
            self.versions += len(found.packages) + len(found.links)
            yield from modules.mismatches(project)
            return
        allowed = pins.read(project)
        # pnpm keeps versions that nothing links to any more, and a workspace member has its own version.
        for path in found.packages + found.links:
            if "/." not in path and "node_modules" in (project.path / path).resolve().parts:
                manifest = modules.manifest(project.path / path)
                name, version = str(manifest.get("name")), str(manifest.get("version"))
                if how := self._against_pins(project, allowed, name, version):
                    yield path, how

    def _against_pins(
        self, project: Subproject, allowed: dict[str, set[str]], name: str, version: str
    ) -> str:
        name, plain = pins.plain(project, name, version)
        if name not in allowed:
            return ""
        self.versions += 1
        locked = " and ".join(sorted(allowed[name]))
        return "" if plain in allowed[name] else f"is {version}, where the lockfile has {locked}"

    def _edited(self, verified: int, paths: list[str]) -> None:
        self.compared += verified
        fix = f"Keep the change as a patch in the repository, if you want it. {_REINSTALL}"
        self.findings += [AuditFinding("edited", path, "is not as it was installed", fix) for path in paths]

    def _shown(self, path: Path) -> str:
        return os.path.relpath(path, self.top)


def _state(project: Subproject, stray: str) -> Iterator[AuditFinding]:
    """Tools share `.cache` and `.vite`, so name what is inside those."""
    shared = stray.endswith(("/.cache", "/.vite"))
    for path in [f"{stray}/{p.name}" for p in files.children(project.path / stray)] if shared else [stray]:
        known = tool_caches.identify(path)
        folder = project.path / path
        empty = folder.is_dir() and not files.children(folder)
        if not (empty or folder.name == ".DS_Store" or (known and known.generated)):
            yield AuditFinding(
                "tool_state",
                project.relative(path),
                f"is {known.tool if known else 'an unknown tool'}'s state, which any copy would carry",
                f"`wtsafe deps scrub` removes it. {known.fix if known else tool_caches.GENERAL_FIX}",
            )
