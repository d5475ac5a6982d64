"""Having a manager lock a merged project again, in a scratch tree."""

import posixpath
from typing import NamedTuple

from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.errors import WtsafeError
from wtsafe.git import plumbing
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.syncing.merging import Sides
from wtsafe.trees import local_settings, trust
from wtsafe.trees.scratch import scratch_tree

Versions = set[tuple[str, str]]


class Relocked(NamedTuple):
    blob: str
    moved: list[str]  # each version that a side had locked and that is gone, in words


def relock(
    project: Project, tree: str, path: str, sides: Sides, report: Reporter, *, scripts: bool
) -> Relocked:
    """Bring the lockfile `path` in line with the manifests of the git tree `tree`. Raises WtsafeError."""
    commit = plumbing.make_commit(project.git, tree, [], "wtsafe: to be locked again\n")
    with scratch_tree(project, commit) as (entry, top):
        # The tree's own install gives the warnings about its settings.
        with local_settings.for_install(
            project, local_settings.Recipient(path=top, trusted=scripts), Reporter()
        ):
            trust.carry_over(project, entry, top, Reporter(), scripts=scripts)
            candidates = discover.at(top, posixpath.dirname(path) or ".", Reporter())
            locked = next((each for each in candidates if each.lockfile == top / path), None)
            if locked is None:
                raise WtsafeError("install_failed", "it is not the lockfile that its project uses.")
            if not scripts and (reason := locked.ecosystem.runs_code_anyway(locked)):
                raise WtsafeError("scripts_off", f"scripts are off, and {reason}.")
            report.step(f"locking the {locked} again")
            locked.ecosystem.relock(_read_again(locked), project.storage, report, scripts=scripts)

        # A setting can make a manager leave its lockfile alone, and succeed.
        if problem := locked.ecosystem.lock_conflict(_read_again(locked)):
            raise WtsafeError("install_failed", f"afterwards, {problem}.")
        blob = Git(top)("hash-object", "-w", "--", path)
        now = locked.ecosystem.locked_versions(_read_again(locked))
        base, ours, theirs = (_versions_in(side, locked, path) for side in sides)
    return Relocked(blob, _moved((theirs - (base - ours)) | (ours - base), now))


def _read_again(locked: Subproject) -> Subproject:
    """A project remembers the files that it has read."""
    return Subproject(locked.tree, locked.dir, locked.ecosystem, locked.manager)


def _versions_in(side: str, locked: Subproject, path: str) -> Versions:
    content = Git(locked.tree).run("cat-file", "blob", f"{side}:{path}", check=False)
    if content.status:
        return set()
    (locked.tree / path).write_bytes(content.out)
    try:
        return locked.ecosystem.locked_versions(_read_again(locked))
    except WtsafeError:  # the branch's may be broken, and is replaced anyway
        return set()


def _moved(expected: Versions, now: Versions) -> list[str]:
    moved = []
    for name, version in sorted(expected - now):
        # A package that has gone altogether was one that nothing needs any more.
        if instead := sorted(other for other_name, other in now if other_name == name):
            moved.append(f"{name} {version} to {' and '.join(instead)}")
    return moved
