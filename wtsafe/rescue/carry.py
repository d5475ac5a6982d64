"""`create --carry`: take the shared checkout's uncommitted changes, for `create` to unpack in the new tree."""

from typing import NamedTuple

from wtsafe import parsing
from wtsafe.model import Record
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import records, shared_checkout
from wtsafe.rescue.journal import VERSION, pending
from wtsafe.state import formats
from wtsafe.system import files
from wtsafe.text import some


class Carried(Record, frozen=True):
    rescue: str  # empty if there was nothing to move
    head: str  # the commit that the changes were made on
    paths: tuple[str, ...]


class _StoredNote(Record, frozen=True):
    branch: str
    paths: list[str]


class _Note(NamedTuple):
    """Changes that have left the shared checkout, and not yet reached their tree."""

    rescue: str
    paths: list[str]


def take(project: Project, branch: str, report: Reporter) -> Carried:
    """Move the changes into a rescue. After a kill, it finds the one that it had made for this branch."""
    with shared_checkout.lock(project):
        shared_checkout.recover_interrupted_move(project, report)
        record = None
        paths: list[str] = []
        if note := _note_for(project, branch):
            record = records.find(project, note.rescue)
            paths = note.paths
            if record is None:
                records.finish(project, note.rescue)  # the note has outlived its rescue
        if record is None:
            move = shared_checkout.move_work_out(project, "carry", branch, report)
            paths = move.paths
            if move.rescue:
                record = records.find(project, move.rescue)
            if record is None:
                report.info("the shared checkout has no uncommitted changes to carry")
                return Carried(rescue="", head=move.head, paths=())
    report.info(f"moved from the shared checkout (check that all are yours): {some(list(paths), 50)}")
    report.info(f"a copy is {record.kept}:  {records.restore_command(project, record.id)}")
    return Carried(record.id, record.head, tuple(paths))


def unfinished(project: Project, branch: str) -> bool:
    """Whether changes have left the shared checkout for this branch, and not yet reached its tree."""
    journal = pending(project)
    if journal and journal.reason == "carry":
        files_are_out = journal.stage == "in"
        if files_are_out and journal.branch == branch:
            return True
    return _note_for(project, branch) is not None


def _note_for(project: Project, branch: str) -> _Note | None:
    for path in files.children(records.carry_notes(project)):
        try:
            stored = formats.convert(parsing.json(path.read_text()), _StoredNote, known=VERSION, source=path)
        except (FileNotFoundError, ValueError):
            continue
        # A name with a leading dot is a note that was still being written.
        if stored.branch == branch and not path.name.startswith("."):
            return _Note(rescue=path.name, paths=stored.paths)
    return None
