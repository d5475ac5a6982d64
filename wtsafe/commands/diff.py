"""`diff`: what a tree changes against its parent. It changes no tree, and takes none of git's locks."""

import os
from pathlib import Path

from wtsafe.branches import own_work, parents
from wtsafe.branches.comparison import Comparison
from wtsafe.branches.own_commits import Branch
from wtsafe.errors import WtsafeError
from wtsafe.git import status, worktrees
from wtsafe.git.gateway import Git
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.trees import lookup, outdated, rename, trial
from wtsafe.trees.status import protected_commit

_DIFF = ("-c", "core.quotePath=false", "diff-tree", "-r", "--find-renames")


class ChangedFile(Record, frozen=True):
    path: str
    old_path: str | None  # if it was renamed
    added: int | None  # lines; None for a binary file
    deleted: int | None


class Diff(Record, frozen=True):
    path: Path
    branch: str
    parent: str
    files: tuple[ChangedFile, ...]
    stat: str  # as `git diff --stat` prints it
    patch: str | None  # None unless asked for
    warnings: tuple[str, ...]


@operation
def diff(
    branch: str | None = None, *, repo: RepoPath = None, patch: bool = True, progress: Progress | None = None
) -> Diff:
    """What the tree changes against its parent, uncommitted and untracked files included.

    What the parent has gained since, and work that has landed on it already, are left out.
    """
    project, report = Project.open(repo), Reporter(progress)
    rename.follow(project)
    name = lookup.branch_or_current(project, branch)
    entry, worktree = lookup.require(project, name)
    parent = parents.parent_of(project, entry, project.entries())
    target = protected_commit(project) if parent == project.protected else project.repo.tip(parent)
    head = worktrees.head_commit(worktree.git_dir)
    if target is None or head is None:
        raise WtsafeError("no_commits", f"{name if target else parent} has no commit.", "Make one first.")
    lookup.warn_if_moved(entry, worktree, report)
    outdated.warn_of_unfinished_sync(project, entry, report)
    if worktree.operation:
        report.warn(f"{name} has a {worktree.operation} in progress, so this is not its finished work")

    with trial.throwaway(project) as throwaway:
        git = trial.git_in(throwaway, worktree.path)
        # During a merge of the parent, the files have the parent's changes already.
        merging = git.maybe("rev-parse", "-q", "--verify", "MERGE_HEAD") if worktree.operation else None
        if merging and project.repo.is_ancestor(merging, target):
            base = merging
        else:
            base = _base(Comparison(throwaway, Branch(worktree.branch or "", head, entry), target), parent)
        uncommitted = [change.path for change in status.changes(worktree.path)]
        now = trial.with_edits(throwaway, worktree.path, head, uncommitted)
        return Diff(
            path=worktree.path,
            branch=entry.branch,
            parent=parent,
            files=_files(git, base, now),
            stat=os.fsdecode(git.run(*_DIFF, "--stat", base, now).out),
            patch=os.fsdecode(git.run(*_DIFF, "--patch", base, now).out) if patch else None,
            warnings=tuple(report.warnings),
        )


def _base(comparison: Comparison, parent: str) -> str:
    """The commit from which the branch's unlanded work starts."""
    if comparison.fork is None:
        return comparison.target
    left = own_work.to_keep(comparison, parent)
    return left.base if left else comparison.branch.tip


def _files(git: Git, base: str, now: str) -> tuple[ChangedFile, ...]:
    files = []
    fields = iter(git.fields(*_DIFF, "--numstat", "-z", base, now))
    for field in fields:
        added, deleted, path = field.split("\t", 2)
        old_path = None
        if not path:
            old_path, path = next(fields), next(fields)
        if added == "-":
            files.append(ChangedFile(path, old_path, None, None))
        else:
            files.append(ChangedFile(path, old_path, int(added), int(deleted)))
    return tuple(files)
