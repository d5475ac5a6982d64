"""Damage to a ready tree's dependencies, for a repeated `create`.

It is doctor's audit, which is slow. Change times tell whether there can be anything for it to find.
"""

import contextlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from wtsafe.deps import discover, install_times, tool_state
from wtsafe.deps.ecosystems.tally import FIXED_BY_AN_INSTALL
from wtsafe.model import Entry
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import registry
from wtsafe.system import mounts, walk
from wtsafe.text import count
from wtsafe.trees import outdated

# In the worktree's git folder: a digest of the changes in which the last audit found no damage.
_AUDITED = "wtsafe-audited"


def warn(project: Project, entry: Entry, path: Path, report: Reporter) -> None:
    git_dir = registry.git_dir_of(project.state, entry)
    spans = install_times.read(git_dir)
    changes: dict[str, int] = {}
    for deps in entry.deps:
        if installed := discover.recorded(path, deps.dir, deps.manager):
            for name in map(installed.relative, installed.outputs()):
                changes |= _changes(path, name, install_times.covering(spans, name))
    if not changes:
        return
    mark = digest(ascii(sorted(changes.items())), 32)
    with contextlib.suppress(OSError):
        if (git_dir / _AUDITED).read_bytes() == mark.encode():
            return
    if problems := _audit(project, entry, path, changes):
        more = f", and {count(len(problems) - 1, 'more problem')}" if problems[1:] else ""
        report.warn(
            f"the dependencies are not as they were installed: {problems[0]}{more}. "
            f"To install them again, with any edits rescued:  {outdated.sync_command(project, entry)} --force"
        )
        return
    with contextlib.suppress(OSError):
        (git_dir / _AUDITED).write_text(mark)


def _audit(project: Project, entry: Entry, path: Path, changes: dict[str, int]) -> list[str]:
    from wtsafe.deps.audit import audit  # here, so that most creates don't load it

    stored = {deps.dir: project.storage.store / deps.key for deps in entry.deps if deps.key}
    problems = []
    for finding in audit(path, stored, tool_state=False).findings:
        # A link that the install itself made was reported then, and another install would make it again.
        new_link = finding.rule == "symlink" and finding.path in changes
        if new_link or finding.rule in FIXED_BY_AN_INSTALL:
            problems.append(f"{finding.path} {finding.message}")
    return problems


def _changes(top: Path, name: str, spans: Sequence[install_times.Span]) -> dict[str, int]:
    """The change time of all but tools' caches that has changed since the install. A deletion changes a folder."""
    mounted = {point.relative_to(top).as_posix() for point in mounts.within(top / name)}
    caches = {bytecode.folder for bytecode in tool_state.bytecode_kinds()}
    found = {}
    pending = [name]
    while pending:
        current = pending.pop()
        with contextlib.suppress(OSError):
            status = os.lstat(f"{top}/{current}")
            is_folder = stat.S_ISDIR(status.st_mode)
            if not install_times.includes(spans, status.st_ctime_ns):
                own_name = current.rpartition("/")[2]
                if own_name in caches or (own_name.startswith(".") and tool_state.identify(current)):
                    continue
                found[current] = status.st_ctime_ns
            if is_folder and current not in mounted and not walk.too_deep(current):
                pending += [f"{current}/{child}" for child in os.listdir(f"{top}/{current}")]
    return found
