"""Making a branch's new tip, by rebase or by merge. It writes commits, and moves nothing."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from wtsafe.branches import own_work, sync_merges
from wtsafe.branches.comparison import Comparison
from wtsafe.branches.remainder import Remainder
from wtsafe.git import plumbing, replay
from wtsafe.git.gateway import Git
from wtsafe.syncing import merging
from wtsafe.syncing.merger import Merger
from wtsafe.syncing.merging import Merged, Sides


class NewTip(NamedTuple):
    commit: str  # the old tip, if `merged` has conflicts
    how: Literal["fast-forward", "rebase", "merge"]
    merged: Merged
    base: str = ""  # the tree from which a conflicted merge began
    undone: tuple[str, ...] = ()  # the files in which it brings back work that the parent had reverted


def make(comparison: Comparison, parent: str, merger: Merger) -> NewTip:
    """The comparison's target is the tip of the branch `parent`, and shares history with the branch."""
    git, tip, target = merger.git, comparison.branch.tip, comparison.target
    left = own_work.to_keep(comparison, parent)
    pushed = own_work.is_pushed(comparison, left.base if left else tip)
    if left is None:
        merged = Merged(merging.trees_of(git, target)[0])
        if pushed:
            return NewTip(_merge_commit(comparison, parent, merged.tree), "merge", merged)
        return NewTip(target, "rebase" if comparison.commits else "fast-forward", merged)

    # A rebase would lose what a merge commit resolved.
    may_rebase = left.is_linear and not pushed and not left.partly_undone
    if may_rebase and (rebased := _rebase(comparison, left, merger)):
        return rebased
    sides = Sides(*merging.trees_of(git, left.base, tip, target))
    merged = merger.merge(sides, (tip, target) if left.base == comparison.fork else None)
    if left.partly_undone:
        merged = _with_undone_as_conflicts(git, merged, sides.theirs, left.undone, parent)
    commit = tip if merged.conflicts else _merge_commit(comparison, parent, merged.tree)
    return NewTip(commit, "merge", merged, sides.base, tuple(left.undone))


def _rebase(comparison: Comparison, left: Remainder, merger: Merger) -> NewTip | None:
    """None if a commit conflicts. The branch as a whole may still merge."""
    warnings: list[str] = []

    def merge(git: Git, base: str, tree: str, commit: str) -> str:
        before, after = merging.trees_of(git, base, commit)
        merged = merger.merge(Sides(before, after, tree))
        if merged.conflicts:
            raise replay.Conflict(list(merged.conflicts))
        warnings.extend(merged.warnings)
        return merged.tree

    sign = comparison.project.repo.flag("commit.gpgsign")
    try:
        commit, tree = replay.rebase(merger.git, left.commits, comparison.target, merge=merge, sign=sign)
    except replay.Conflict:
        return None
    return NewTip(commit, "rebase", Merged(tree, warnings=tuple(warnings)), undone=tuple(left.undone))


def _merge_commit(comparison: Comparison, parent: str, tree: str) -> str:
    project, branch = comparison.project, comparison.branch
    signing = "--gpg-sign" if project.repo.flag("commit.gpgsign") else "--no-gpg-sign"
    message = sync_merges.message(branch.name, parent)
    return project.git("commit-tree", signing, "-p", branch.tip, "-p", comparison.target, "-m", message, tree)


def _with_undone_as_conflicts(
    git: Git, merged: Merged, theirs: str, undone: list[str], parent: str
) -> Merged:
    """The parent kept a part of the branch's work and took a part back. Only the agent can say who is right."""
    brought_back = merging.changes(git, theirs, merged.tree)
    on_parent = plumbing.tree_entries(git, theirs)
    conflicts = dict(merged.conflicts)
    for path in undone:
        if path in brought_back and path not in conflicts:
            ours = merging.at_stage(brought_back[path], 2)
            conflicts[path] = ours + merging.at_stage(on_parent.get(path, []), 3)
    note = (
        f"{parent} has undone part of what the branch landed before. Such a file gets no markers: "
        f"it has the branch's version, and `git checkout --theirs FILE` gives that of {parent}."
    )
    return replace(merged, conflicts=conflicts, notes=(*merged.notes, note))
