"""Auditing node_modules: versions, edits, tool state, and what node could load from a parent folder."""

from collections.abc import Iterator, Sequence

from wtsafe.deps.ecosystems.base import InstalledPackages, Subproject
from wtsafe.deps.ecosystems.node import edits, lockfile, modules, package_json, pins, tool_caches
from wtsafe.deps.ecosystems.tally import AuditFinding, Tally
from wtsafe.system import files


def examine(projects: Sequence[Subproject], tally: Tally) -> None:
    if projects:
        _examine_parents(tally)
    for project in projects:
        if (project.path / "node_modules").is_dir():
            _examine_modules(project, tally)
        elif project.is_installed():
            tally.warnings.append(f"the {project} uses Plug'n'Play, whose archives are not examined.")


def _examine_parents(tally: Tally) -> None:
    for parent in tally.top.parents:
        folder = parent / "node_modules"
        if any(not path.name.startswith(".") for path in files.children(folder)):
            message = "is within reach: node loads from it whatever this checkout lacks"
            fix = "Delete it, or keep the checkout elsewhere (for trees, `trees.root`)."
            tally.findings.append(AuditFinding("parent_modules", str(folder), message, fix))


def _examine_modules(project: Subproject, tally: Tally) -> None:
    found = modules.survey(project)
    tally.packages_examined += len(found.packages) + len(found.links)
    wrong = dict(_wrong_versions(project, found, tally))
    for path in found.strays:
        if "/." not in path and package_json.of_package(project.path / path).get("version"):
            wrong[path] = "is not in the lockfile"
        elif tally.tool_state:
            _add_state(project, path, tally)
    for path, problem in wrong.items():
        tally.add("version", project.path / path, problem)
    if not tally.contents:
        return
    comparable = [path for path in found.packages if path not in wrong]
    edited = edits.find(project, comparable, tally.originals(project.dir))
    tally.add_edits(edited.verified, [project.path / path for path in edited.paths])
    if found.packages and not edited.verified:
        tally.warnings.append(f"edits in the {project} can't be seen: there is no original to compare with.")


def _wrong_versions(project: Subproject, found: InstalledPackages, tally: Tally) -> Iterator[tuple[str, str]]:
    if lockfile.packages(project) is not None:
        tally.versions_compared += len(found.packages) + len(found.links)
        yield from modules.mismatches(project)
        return
    allowed = tally.read_pins(lambda: pins.read(project))
    for path in found.packages + found.links:
        # pnpm keeps versions that nothing links to any more, and a workspace member has its own version.
        if "/." in path or "node_modules" not in (project.path / path).resolve().parts:
            continue
        manifest = package_json.of_package(project.path / path)
        name, version = str(manifest.get("name")), str(manifest.get("version"))
        if problem := tally.compare_version(allowed.get(name), pins.plain(version), shown=version):
            yield path, problem


def _add_state(project: Subproject, stray: str, tally: Tally) -> None:
    names = [stray]
    # Tools share these two, so name what is inside.
    if stray.endswith(("/.cache", "/.vite")):
        names = [f"{stray}/{child.name}" for child in files.children(project.path / stray)]
    for name in names:
        path = project.path / name
        is_empty = path.is_dir() and not files.children(path)
        if is_empty or path.name == ".DS_Store":
            continue
        known = tool_caches.identify(name)
        if known and known.generated:
            continue
        tool = known.tool if known else "an unknown tool"
        fix = f"`wtsafe deps scrub` removes it. {tool_caches.fix_for(known)}"
        tally.add("tool_state", path, f"is {tool}'s state, which any copy would carry", fix)
