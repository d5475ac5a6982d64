"""`create --carry`: take the shared checkout's uncommitted changes, for `create` to unpack in the new tree."""

import json

from wtsafe.model import Record
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import records, shared_checkout
from wtsafe.rescue.journal import VERSION, pending
from wtsafe.state import formats
from wtsafe.system import files


class Carried(Record, frozen=True):
    rescue: str  # empty if there was nothing to move
    head: str  # the commit that the changes were made on
    paths: tuple[str, ...]


def take(project: Project, branch: str, report: Reporter) -> Carried:
    """Move the changes into a rescue. After a kill, it finds the one that it had made for this branch."""
    with shared_checkout.lock(project):
        shared_checkout.recover_interrupted_move(project, report)
        rescue_id, paths = _taken(project, branch)
        record = records.find(project, rescue_id) if rescue_id else None
        if record is None:
            if rescue_id:
                records.finish(project, rescue_id)
            done = shared_checkout.move_work_out(project, "carry", branch, report)
            record, paths = records.find(project, done.rescue) if done.rescue else None, done.paths
            if record is None:
                report.info("the shared checkout has no uncommitted changes to carry")
                return Carried("", done.head, ())
    listing = "".join(f"\n  {path}" for path in paths)
    report.info(f"moved from the shared checkout (check that all are yours):{listing}")
    report.info(f"a copy is {record.kept}:  {records.restore_command(project, record.id)}")
    return Carried(record.id, record.head, tuple(paths))


def unfinished(project: Project, branch: str) -> bool:
    """Whether changes have left the shared checkout for this branch, and not yet reached its tree."""
    journal = pending(project)
    leaving = journal is not None and (journal.reason, journal.branch, journal.stage) == (
        "carry",
        branch,
        "in",
    )
    return leaving or bool(_taken(project, branch)[0])


def _taken(project: Project, branch: str) -> tuple[str, list[str]]:
    for note in files.children(records.carry_note(project, "-").parent):
        try:
            data = json.loads(note.read_text())
        except (FileNotFoundError, ValueError):
            continue
        formats.refuse_newer(data, known=VERSION, source=note)
        if data["branch"] == branch and not note.name.startswith("."):
            return note.name, data["paths"]
    return "", []
