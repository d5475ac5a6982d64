"""What of a branch is still to land, as commits that can be replayed or merged."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from wtsafe.branches import landed
from wtsafe.branches.comparison import Comparison, FileProgress
from wtsafe.git import plumbing, replay, versions
from wtsafe.git.gateway import Git
from wtsafe.git.versions import ABSENT, Version


class Remainder(NamedTuple):
    """The changes from `base` to `tip` are what the target lacks.

    To rebase, replay `commits` on the target: `git rebase --onto TARGET base tip`, if `is_linear`.
    To merge or squash, merge `tip` into the target with `base` as the merge base.
    """

    base: str
    tip: str  # has the same files as the branch's tip, and is usually that commit
    commits: list[str]  # oldest first, without merges
    is_linear: bool
    undone: list[str]  # the files in which it brings back work that the target once had, and took back
    partly_undone: bool  # the target kept some of the work that it had, so the undoing was a choice


def still_to_land(comparison: Comparison) -> Remainder | None:
    """None if nothing is. The two must share history. It may write commits, but moves no ref."""
    if landed.is_complete(comparison) and not _only_empty_commits(comparison):
        return None
    base = _last_landed_commit(comparison)
    if base is None:
        return rewritten(comparison)
    done = versions.reach(comparison.commits, base)
    left = {commit: parents for commit, parents in comparison.commits.items() if commit not in done}
    commits = [commit for commit, parents in reversed(left.items()) if len(parents) == 1]
    return Remainder(base, comparison.branch.tip, commits, len(commits) == len(left), [], partly_undone=False)


def rewritten(comparison: Comparison) -> Remainder:
    """The remainder as a row of new commits: copies of the branch's, each with only its unlanded files."""
    everything = [comparison.progress(file) for file in comparison.files]
    pending = [progress for progress in everything if progress.pending]
    pending += _renamed_away(comparison, everything)
    steps: dict[str, dict[str, Version]] = {}
    for commit in (*reversed(comparison.shared_commits), *comparison.line):
        steps[commit] = {}
    for progress in pending:
        for commit, version in _steps_from_base(progress):
            steps[commit][progress.history.path] = version

    git = comparison.project.git
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        in_folder = plumbing.for_checkout(git.folder, Path(folder)).with_env(**git.env)
        indexed = plumbing.with_index(in_folder, Path(folder, "index"))
        indexed("read-tree", comparison.branch.tip)
        tree = _tree_with(indexed, {progress.history.path: progress.base for progress in pending})
        row = [plumbing.make_commit(git, tree, [], "What has landed")]
        originals = replay.read(git, [commit for commit, files in steps.items() if files])
        for original in originals:
            tree = _tree_with(indexed, steps[original.id])
            row.append(replay.copy(git, original, tree, row[-1]))

    undone = [progress for progress in everything if progress.undone]
    kept = any(comparison.has_own_landed_work(each) and not each.gone for each in everything)
    partly = bool(undone) and (kept or not all(progress.gone for progress in undone))
    return Remainder(row[0], row[-1], row[1:], True, landed.undone_files(comparison), partly)


def _renamed_away(comparison: Comparison, everything: list[FileProgress]) -> list[FileProgress]:
    """The old names in renames that have not landed, where the target has deleted or renamed the file too.

    Such a deletion only looks landed. Without it, the merge would see a new file and no conflict.
    """
    deleted = {
        each.history.path: each.history
        for each in everything
        if each.taken and not each.pending and each.base.mode == ABSENT
    }
    new = {each.history.path for each in everything if each.pending and not each.taken and not each.undone}
    if not deleted or not new:
        return []
    assert comparison.fork
    edits = versions.edits(comparison.project.git, [(comparison.branch.tip, comparison.fork)], renames=True)
    old_names = [deleted[edit.path] for edit in edits if edit.path in deleted and edit.new_path in new]
    return [FileProgress(history, taken=0, base=history.ours[0]) for history in old_names]


def _only_empty_commits(comparison: Comparison) -> bool:
    """An empty commit is made on purpose, so it lands, once."""
    if not comparison.commits or comparison.files or comparison.has_merges:
        return False
    return all(landing.source != comparison.branch.tip for landing in comparison.landings)


def _last_landed_commit(comparison: Comparison) -> str | None:
    """The commit up to which everything has landed, and after which nothing has; if there is one."""
    places = {commit: place for place, commit in enumerate(comparison.line, 1)}
    last_landed = max((places.get(landing.source, 0) for landing in comparison.landings), default=0)
    first_pending = len(places) + 1
    for file in comparison.files:
        progress = comparison.progress(file)
        if progress.undone:
            return None
        if progress.taken:
            last_landed = max(last_landed, places[file.edits[progress.taken - 1].commit])
        if progress.taken < len(file.edits):
            first_pending = min(first_pending, places[file.edits[progress.taken].commit])
    if last_landed >= first_pending:
        return None
    if not last_landed:
        return comparison.fork
    commit = comparison.line[last_landed - 1]
    # A later merge brought in commits of the target, which would count as the branch's changes.
    if any(len(comparison.commits[later]) > 1 for later in comparison.line[last_landed:]):
        return None
    return commit


def _steps_from_base(progress: FileProgress) -> list[tuple[str, Version]]:
    """The commits that take a file from its base to the branch's version, with the version after each."""
    history = progress.history
    if not progress.undone:
        return [(edit.commit, edit.after) for edit in history.edits[progress.taken :]]
    edits = [*history.shared_edits, *history.edits]
    starts = [index for index, edit in enumerate(edits) if edit.before == progress.base]
    steps = [(edit.commit, edit.after) for edit in edits[starts[-1] if starts else 0 :]]
    return [*steps[:-1], (steps[-1][0], history.ours[-1])]


def _tree_with(indexed: Git, files: dict[str, Version]) -> str:
    """Put these versions into the index, and return its tree."""
    entries = {}
    length = 0
    for path, version in files.items():
        entries[path] = [] if version.mode == ABSENT else [f"{version.mode} {version.blob} 0"]
        length = len(version.blob)
    plumbing.set_entries(indexed, entries, length)
    return indexed("write-tree")
