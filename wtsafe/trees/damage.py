"""Damage to a ready tree's dependencies, for a repeated `create`.

It is doctor's audit, which is slow. Change times tell whether there can be anything for it to find.
"""

import contextlib
import os
import posixpath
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
    pending = []

    def look_at(parent: str, own_name: str, status: os.stat_result) -> None:
        changed = not install_times.includes(spans, status.st_ctime_ns)
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (changed or is_folder):
            return
        current = posixpath.join(parent, own_name)
        if changed:
            if own_name in caches or (own_name.startswith(".") and tool_state.identify(current)):
                return
            found[current] = status.st_ctime_ns
        if is_folder and current not in mounted and not walk.too_deep(current):
            pending.append(current)

    with contextlib.suppress(OSError):
        look_at(*posixpath.split(name), os.lstat(top / name))
    while pending:
        folder = pending.pop()
        with contextlib.suppress(OSError):
            for child, status in _statuses(f"{top}/{folder}"):
                look_at(folder, child, status)
    return found


def _statuses(folder: str) -> list[tuple[str, os.stat_result]]:
    """What is in a folder. Asking through the open folder spares the kernel each long path."""
    found = []
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in os.listdir(descriptor):
            try:  # noqa: SIM105 (it runs for every file, and `suppress` takes a third of the time)
                found.append((name, os.lstat(name, dir_fd=descriptor)))
            except OSError:
                pass
    finally:
        os.close(descriptor)
    return found
