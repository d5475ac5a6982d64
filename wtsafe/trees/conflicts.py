"""In which files a tree, with its uncommitted edits, conflicts with its parent. Nothing is written."""

from pathlib import Path

from wtsafe.branches import own_work
from wtsafe.branches.comparison import Comparison
from wtsafe.branches.own_commits import Branch
from wtsafe.git import replay
from wtsafe.git.gateway import Git, nul_separated
from wtsafe.project import Project
from wtsafe.trees import trial


def with_target(
    project: Project, branch: Branch, checkout: Path, uncommitted: list[str], parent: str, target: str
) -> tuple[str, ...]:
    """`target` is the commit at which `parent` is."""
    with trial.throwaway(project) as throwaway:
        edited = trial.with_edits(throwaway, checkout, branch.tip, uncommitted)
        if not in_merge(throwaway.git, target, edited):
            return ()
        # Work that has landed, or that the parent has amended since it handed it down, only seems to
        # conflict. Leaving it out costs more.
        left = own_work.to_keep(Comparison(throwaway, branch, target), parent)
        base = left.base if left else branch.tip
        if left and left.tip != branch.tip:
            edited = trial.with_edits(throwaway, checkout, left.tip, uncommitted)
        try:
            replay.merge(throwaway.git, base, f"{target}^{{tree}}", edited)
        except replay.Conflict as conflict:
            return _without_union_merges(checkout, conflict.files)
    return ()


def in_merge(git: Git, one: str, other: str) -> set[str]:
    """The files that conflict in a plain merge of two commits."""
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    _merged_tree, *names = git.run("merge-tree", *options, one, other, check=False).text.split("\0")
    return set(filter(None, names))


def _without_union_merges(checkout: Path, files: list[str]) -> tuple[str, ...]:
    """With no checkout, git doesn't see `merge=union`, under which both sides' lines are kept."""
    fields = Git(checkout).fields("check-attr", "-z", "--stdin", "merge", input=nul_separated(files))
    drivers = dict(zip(fields[0::3], fields[2::3], strict=True))
    return tuple(sorted(name for name, driver in drivers.items() if driver != "union"))
