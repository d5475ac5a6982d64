"""The branches that were kept when their trees went, and have landed since."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wtsafe import errors
from wtsafe.branches import kept
from wtsafe.commands.gc.decision import Decision
from wtsafe.errors import WtsafeError
from wtsafe.git import history
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import inventory, records
from wtsafe.rescue.records import Rescue
from wtsafe.system import locks
from wtsafe.text import count
from wtsafe.trees import remove_branch


def collect_branches(project: Project, report: Reporter, *, dry_run: bool) -> Iterator[Decision]:
    for entry in kept.every(project):
        try:
            with locks.try_lock(project.branch_lock_file(entry.branch), outlive=True) as ours:
                tip = project.repo.tip(entry.branch)
                # One that has a tree again goes with that.
                if ours and tip and not project.find(entry.branch):
                    yield _collect(project, entry, tip, report, dry_run=dry_run)
        except (WtsafeError, OSError) as error:
            yield Decision("branch", entry.branch, "failed", errors.wrap(error).message)


def _collect(project: Project, entry: Entry, tip: str, report: Reporter, *, dry_run: bool) -> Decision:
    name = entry.branch
    if not remove_branch.can_delete(project, entry, tip):
        return Decision("branch", name, "kept", "its work has not landed, or it is checked out")
    if dry_run:
        return Decision("branch", name, "would_remove", "its work has landed")
    rescue = _rescue_commits(project, entry, tip)
    if not remove_branch.delete(project, entry, tip, rescue, report):
        if rescue:
            records.forget(project, rescue.id)
        return Decision("branch", name, "kept", "it changed meanwhile, or git would not delete it")
    if rescue is None:
        return Decision("branch", name, "removed", "its work has landed")
    records.announce(project, rescue)
    reason = f"its work has landed; rescued {', '.join(rescue.holds)}, {rescue.kept}"
    return Decision(
        "branch", name, "removed", reason, 0, rescue.id, records.restore_command(project, rescue.id)
    )


def _rescue_commits(project: Project, entry: Entry, tip: str) -> Rescue | None:
    """Save the commits that only the branch and its reflog have, such as those that were squashed."""
    git, ref = project.git, f"refs/heads/{entry.branch}"
    commits = [tip, *history.reflog(git, ref)]
    stranded = history.stranded(git, commits, without=entry.branch)
    if not stranded:
        return None
    holds = (f"{count(len(stranded), 'commit')} on no branch",)
    details = records.Details(branch=entry.branch, tip=tip, path="", holds=holds, base=entry.base)
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        # A rescue is taken of a worktree's git folder. These two files make one.
        git_dir = Path(folder)
        (git_dir / "commondir").write_bytes(os.fsencode(project.repo.common_dir) + b"\n")
        (git_dir / "HEAD").write_bytes(os.fsencode(f"ref: {ref}\n"))
        with inventory.take(project.repo, git_dir, None, []) as found:
            keep = history.heads(git, commits, tip)
            return records.save(project, found, records.new_id(), "gc", keep, details).record
