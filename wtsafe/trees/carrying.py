"""`create --carry`: which branches may receive the shared checkout's changes."""

from wtsafe import layout
from wtsafe.branches import start_point
from wtsafe.errors import Refused
from wtsafe.git import status, worktrees
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import carry


def take_changes(project: Project, branch: str, report: Reporter) -> carry.Carried:
    tip = start_point.local_tip(project, branch)
    if tip and project.shared and not carry.unfinished(project, branch):
        head = worktrees.head_commit(project.shared.git_dir)
        if tip != head:
            why = (
                f"{branch} exists, and is not at the shared checkout's HEAD, which the changes were made on."
            )
            raise _needs_new_branch(project, branch, why)
    return carry.take(project, branch, report)


def refuse_second_carry(project: Project, entry: Entry) -> None:
    if project.shared is None:
        return
    for change in status.changes(project.shared.root):
        # A name that ends in a slash is a nested repository, which a carry leaves alone.
        if change.path != layout.REPO_CONFIG and not change.path.endswith("/"):
            why = f"{entry.branch} has a tree already, whose work the changes could overwrite."
            raise _needs_new_branch(project, entry.branch, why)


def _needs_new_branch(project: Project, branch: str, why: str) -> Refused:
    command = project.enter_command("create", f"{branch}-2", "--carry")
    return Refused("carry_needs_new_branch", why, f"Carry them to a new branch:  {command}")
