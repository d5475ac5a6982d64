"""Work inside dependency folders and caches: taking it into an archive, and laying it over a fresh install."""

import contextlib
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from wtsafe.deps import handmade, install_times
from wtsafe.deps.store import entries
from wtsafe.errors import WtsafeError
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import inventory, records
from wtsafe.rescue.records import Rescue
from wtsafe.state import registry
from wtsafe.system import disk, files, mover
from wtsafe.text import count, some

# In an archive, beside `files`. It comes back after the install, which would replace it.
FOLDER = "dependencies"
# In an archive that holds something that a restore could not bring back.
_INCOMPLETE = "incomplete"


def evidence(project: Project, entry: Entry) -> handmade.Evidence:
    stored = {deps.dir: project.storage.store / deps.key / entries.FILES for deps in entry.deps if deps.key}
    return handmade.Evidence(install_times.read(registry.git_dir_of(project.state, entry)), stored)


def summary(work: Sequence[str]) -> str:
    return f"{count(len(work), 'edited or added item')} among its dependencies"


def take(top: Path, work: Sequence[str], archive: Path) -> None:
    """Move the work into the archive, and sync it there."""
    for name in work:
        mover.transfer(top / name, archive / FOLDER / name)
        # Across filesystems it was copied.
        files.delete(top / name)
    if work:
        disk.sync_whole(archive / FOLDER)


def take_back(archive: Path, top: Path) -> None:
    """Undo `take`, however far it got."""
    if (archive / FOLDER).exists():
        mover.merge(archive / FOLDER, top, replace=False)
        disk.sync_filesystem(top)


@contextlib.contextmanager
def rescued(
    project: Project, entry: Entry, top: Path, work: Sequence[str], report: Reporter
) -> Iterator[None]:
    """Move the work out of a tree that stays, into a rescue. If what follows fails, the work goes back.

    The rescue is listed before anything moves, so after a kill each item is in it or still in place.
    """
    if not work:
        yield
        return
    record = _save(project, entry, top, work)
    archive = Path(record.archive)
    message = (
        f"no install made {some(work)}, so that went into a rescue, {record.kept}. "
        f"To get it back, in a tree of its own:  {records.restore_command(project, record.id)}"
    )
    try:
        take(top, work, archive)
        report.info(f"moved {some(work)} to {archive / FOLDER}")
        yield
    except BaseException:
        try:
            take_back(archive, top)
            records.drop(project, record)
            report.info(f"put back {some(work)}")
        except (WtsafeError, OSError):
            report.warn(message)
        raise
    records.announce(project, record)
    report.warn(message)


def _save(project: Project, entry: Entry, top: Path, work: Sequence[str]) -> Rescue:
    git_dir = registry.git_dir_of(project.state, entry)
    rescue_id = records.new_id()
    tip = project.repo.tip(entry.branch) if entry.branch else None
    with inventory.take(project.repo, git_dir, top, project.protected_commits()) as found:
        details = records.Details(
            branch=entry.branch,
            tip=tip or "",
            path=str(top),
            holds=(summary(work),),
            archive=str(records.make_archive(project, rescue_id)),
            git_dir=str(git_dir),
            owner=entry.owner,
            base=entry.base,
            deps_mode=entry.deps_mode,
        )
        return records.save(project, found, rescue_id, "deps", [], details).record


def lay_over(project: Project, rescue_id: str, tree: Path, report: Reporter) -> None:
    """Put a rescue's work on top of the tree's fresh dependencies. Repeatable."""
    record = records.find(project, rescue_id)
    if record is None:
        return
    archive = records.archive(project, record.id, record.archive)
    if not (archive / FOLDER).is_dir():
        return
    # Copied, because a move would keep change times that might pass for an install's.
    with leaving_what_is_stuck(archive, tree, report):
        mover.merge(archive / FOLDER, tree, replace=True, keep=True)
    disk.sync_filesystem(tree)


@contextlib.contextmanager
def leaving_what_is_stuck(archive: Path, tree: Path, report: Reporter) -> Iterator[None]:
    """Let a restore go on without another user's files that can be neither moved nor read."""
    try:
        yield
    except PermissionError as error:
        stuck = Path(error.filename or "")
        if archive not in stuck.parents:
            raise
        (archive / _INCOMPLETE).touch()
        place = tree.joinpath(*stuck.relative_to(archive).parts[1:])
        report.warn(
            f"{place} belongs to another user, and could not be brought back, so the rescue stays. "
            f"To fetch it:  {shlex.join(['sudo', 'mv', str(stuck), str(place)])}"
        )


def is_incomplete(archive: Path) -> bool:
    return os.path.lexists(archive / _INCOMPLETE)
