"""A read-only audit of the dependencies in any folder."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from wtsafe import layout
from wtsafe.deps import discover, folders, links
from wtsafe.deps.ecosystems.tally import REINSTALL, AuditFinding, Original, Tally
from wtsafe.deps.store import entries
from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.text import count

Verdict = Literal["clean", "problems", "inconclusive"]


class Audit(Record, frozen=True):
    path: Path  # the checkout
    verdict: Verdict
    files_examined: int
    packages_examined: int
    versions_compared: int  # packages whose version was compared with a lockfile
    contents_compared: int  # packages whose files were compared with what was installed
    findings: tuple[AuditFinding, ...]
    warnings: tuple[str, ...]


def audit(path: Path, stored: Mapping[str, Path], *, tool_state: bool = True, contents: bool = True) -> Audit:
    """Audit everything in `path`. `stored` maps a project's folder to the store entry that it came from."""
    top, start = locate(path)
    projects, installs = discover.find_on_disk(top, start)
    linked = links.leaving(top, installs)
    tally = Tally(
        top=top, tool_state=tool_state, contents=contents, originals=lambda dir: _original(stored.get(dir))
    )
    tally.findings += _link_findings(installs, linked)
    for project in projects:
        if not project.is_installed():
            tally.warnings.append(f"the {project} has no {project.ecosystem.folder}, so it was not examined.")
    for ecosystem in discover.ECOSYSTEMS:
        its_projects = [project for project in projects if project.ecosystem is ecosystem]
        its_installs = [top / name for name in installs if ecosystem.is_install(top / name)]
        ecosystem.audit(its_projects, its_installs, tally)
    return Audit(
        path=top,
        verdict=_verdict(tally, linked),
        files_examined=linked.examined,
        packages_examined=tally.packages_examined,
        versions_compared=tally.versions_compared,
        contents_compared=tally.contents_compared,
        findings=tuple(tally.findings),
        warnings=tuple(tally.warnings),
    )


def locate(path: Path) -> tuple[Path, Path]:
    """The checkout around a path, or else the path itself; and the folder to look for projects in."""
    path = Path(os.path.abspath(path))
    if folders.is_install(path):
        path = path.parent
    start = layout.real_path(path)
    if around := layout.find_checkout(start):
        return around.root, start
    return start, start


def _verdict(tally: Tally, linked: links.Links) -> Verdict:
    if tally.findings:
        return "problems"
    if linked.examined and tally.packages_examined:
        return "clean"
    return "inconclusive"


def _original(entry: Path | None) -> Original | None:
    """None if the entry is gone, damaged, or holds no files."""
    if entry is None:
        return None
    try:
        label = entries.read_label(entry)
        if label is None or label.refused:
            return None
        listing, _ = entries.read_manifest(entry)
    except WtsafeError:
        return None
    return Original(entry / entries.FILES, listing, label.unbuilt)


def _link_findings(installs: list[str], linked: links.Links) -> Iterator[AuditFinding]:
    for name in installs:
        if shared := [path for path in linked.hard if path.startswith(f"{name}/")]:
            message = (
                f"has {count(len(shared), 'file')} hard-linked outside the checkout, such as {shared[0]}"
            )
            yield AuditFinding("hard_link", name, message, f"An edit in one place changes both. {REINSTALL}")
    for path, target in linked.symbolic.items():
        fix = "Install a copy in its place, or move what it links to into the repository."
        yield AuditFinding("symlink", path, f"links outside the checkout, to {target}", fix)
