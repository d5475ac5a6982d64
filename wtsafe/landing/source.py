"""From the name that the caller gave to the commit that should land."""

from wtsafe.branches import start_point
from wtsafe.git import status, worktrees
from wtsafe.landing.options import Stopped
from wtsafe.model import Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import landings
from wtsafe.text import some
from wtsafe.trees import rename


class LandingSource(Record, frozen=True):
    name: str  # a branch, or a detached tree's name
    tip: str
    entry: Entry | None  # None if the branch has no tree
    worktree: Worktree | None
    left_out: tuple[str, ...]  # the work in its tree that is not on the branch, in words

    @property
    def has_no_commits(self) -> bool:
        if self.entry is None:
            return False
        return self.tip == self.entry.base and self.tip != self.entry.landed

    def refuse_if_only_uncommitted(self) -> None:
        """Its caller would take "landed" to mean the work in the tree."""
        if self.left_out and self.has_no_commits:
            raise Stopped("refused", f"it has no commits of its own, only {'; '.join(self.left_out)}")


def find(project: Project, name: str, report: Reporter) -> LandingSource:
    if name == project.protected:
        raise Stopped("refused", "it is the protected branch")
    entry = rename.find(project, name)
    if entry is None and (renamed := rename.find_by_any_name(project, name)):
        # No command is spelt out, since it would lack the caller's --check and --push.
        raise Stopped("refused", f"it has been renamed to {renamed.branch}. Run this again with that name")
    worktree = project.worktree(entry) if entry else None
    left_out = []
    if entry and worktree and not worktree.missing:
        left_out = _left_out(entry, worktree)

    tip = _tip(project, name, entry, worktree)
    if tip is None and not left_out:
        tip = _landed_earlier(project, name)
    if tip is None:
        only = f", only {'; '.join(left_out)}" if left_out else ""
        raise Stopped("refused", f"there is no such branch{only}. See `{project.command('list')}`")
    for what in left_out:
        report.warn(f"{name} has work that will not land: {what}")
    if entry:
        start_point.warn_if_upstream_has_more(project, entry.branch, report)
    return LandingSource(name, tip, entry, worktree, tuple(left_out))


def _tip(project: Project, name: str, entry: Entry | None, worktree: Worktree | None) -> str | None:
    branch = entry.branch if entry else name
    if worktree and not branch:
        # An adopted tree may have been given a branch since.
        branch = worktree.branch or ""
    if worktree and not branch:
        if worktree.operation in ("rebase", "bisect"):
            raise Stopped("refused", f"it is in the middle of a {worktree.operation}. Finish or abort that")
        return worktrees.head_commit(worktree.git_dir)
    ref = f"refs/heads/{branch or name}"
    return project.repo.refs(ref).get(ref)


def _left_out(entry: Entry, worktree: Worktree) -> list[str]:
    """The work in a tree that is not on its branch."""
    found = []
    if entry.branch and worktree.branch != entry.branch:
        found.append(f"what is on {worktree.branch or 'the detached HEAD'}, to which its tree has moved")
    if worktree.operation:
        found.append(f"an unfinished {worktree.operation}")
    if names := [change.path for change in status.changes(worktree.path)]:
        found.append(f"uncommitted changes to {some(names)}")
    return found


def _landed_earlier(project: Project, branch: str) -> str | None:
    """For a repeated `land --remove`, whose branch is gone."""
    commits = [landing.commit for landing in landings.read(project.state) if landing.branch == branch]
    if not commits:
        return None
    if any(project.repo.is_ancestor(commits[-1], tip) for tip in project.protected_commits()):
        return commits[-1]
    return None
