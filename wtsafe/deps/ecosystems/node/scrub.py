"""Deleting from node_modules whatever is no package."""

import os

from wtsafe.deps.ecosystems.base import InstalledPackages, Scrubber, Subproject
from wtsafe.deps.ecosystems.node import modules, relocate, scripts
from wtsafe.system import files


class NodeScrubber(Scrubber):
    def survey(self, project: Subproject) -> InstalledPackages:
        return modules.survey(project)

    def mismatches(self, project: Subproject) -> list[tuple[str, str]]:
        return modules.mismatches(project)

    def strip(self, project: Subproject, found: InstalledPackages) -> None:
        # The commands first: after a kill, a package that is gone no longer says which were its own.
        drop_dead_commands(project, found)
        for stray in found.strays:
            files.delete(project.path / stray)
        relocate.finish_copy(project)

    def unbuilt(self, project: Subproject, found: InstalledPackages) -> list[str] | None:
        packages = scripts.packages_with_scripts(project, found.packages)
        return packages if scripts.has_scripts_to_replay(project, packages) else None


def drop_dead_commands(project: Subproject, found: InstalledPackages) -> None:
    """Remove the `.bin` links of the packages that are left out."""
    gone = tuple(f"{path}/" for path in found.strays)
    parents = {path.rpartition("node_modules/")[0] for path in found.strays}
    for parent in parents:
        commands = f"{parent}node_modules/.bin"
        for link in (project.path / commands).glob("*"):
            if link.is_symlink() and os.path.normpath(f"{commands}/{os.readlink(link)}").startswith(gone):
                link.unlink(missing_ok=True)
