"""`--deps copy`: a scrubbed copy of the shared checkout's node_modules."""

import os
from pathlib import Path

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers, modules, relocate, scripts, scrub
from wtsafe.errors import WtsafeError
from wtsafe.progress import Reporter
from wtsafe.system import copier
from wtsafe.text import some

_HINT = "Use `--deps install`, or run `npm ci` in the shared checkout on the same lockfile."


def is_possible(project: Subproject) -> bool:
    """Only npm's lockfile says what may be at each path."""
    return project.manager is managers.NPM and project.lockfile is not None


def copy(project: Subproject, shared: Path | None, report: Reporter) -> list[str]:
    """Copy the packages that the project's lockfile names. Returns those that have install scripts."""
    source = shared / project.dir if shared else None
    if source is None or not (source / "node_modules").is_dir():
        raise WtsafeError(
            "nothing_to_copy",
            f"the shared checkout has no {project.relative('node_modules')} to copy.",
            _HINT,
        )
    _require_match(project, source)
    found = modules.survey(project, source)
    report.step(f"copying the dependencies of the {project} from the shared checkout")
    for path in found.strays:
        if (source / path).is_symlink():
            report.warn(f"{source / path} is a link that the lockfile doesn't have, and was not copied.")
    listing = copier.scan(source, found.folders, set(map(os.fsencode, found.strays)))
    copier.copy_listed(source, project.path, listing)
    # Someone may have been installing there meanwhile.
    _require_match(project, project.path)
    scrub.drop_dead_commands(project, found)
    relocate.finish_copy(project)
    report.warn(
        f"{project.relative('node_modules')} is a scrubbed copy of the shared checkout's. Its versions match "
        "the lockfile, but edits inside packages are not verified."
    )
    return scripts.packages_with_scripts(project, found.packages)


def _require_match(project: Subproject, top: Path) -> None:
    if wrong := modules.mismatches(project, top):
        shown = some([f"{path} {how}" for path, how in wrong])
        raise WtsafeError(
            "copy_mismatch",
            f"the shared checkout's dependencies don't match this branch's lockfile: {shown}.",
            _HINT,
        )
