"""The one answer to "has it landed?": the protected branch has the branch's changes now.

When that is unsure, it has not.
"""

from wtsafe.branches.comparison import Comparison
from wtsafe.branches.own_commits import Branch
from wtsafe.model import Entry
from wtsafe.project import Project


def has_landed(project: Project, entry: Entry, tip: str, onto: list[str] | None = None) -> bool:
    """Whether the tree did some work, and all of it has landed.

    When asking about many trees, pass `project.protected_commits()` as `onto`, to look them up once.
    """
    if tip == entry.base and tip != entry.landed and not entry.pull_request:
        return False
    return adds_nothing(project, entry, tip, onto)


def adds_nothing(project: Project, entry: Entry, tip: str, onto: list[str] | None = None) -> bool:
    """Whether the protected branch has everything that `tip` has. True of an unused branch too."""
    if onto is None:
        onto = project.protected_commits()
    branch = Branch(entry.branch, tip, entry)
    # Removing a tree asks three times. Once either side has moved, it is another question.
    question = (branch.name, tip, branch.made_at, entry.landed, *onto)
    if question not in project.found_landed and _is_contained(project, branch, onto):
        project.found_landed.add(question)
    return question in project.found_landed


def _is_contained(project: Project, branch: Branch, onto: list[str]) -> bool:
    comparisons = [Comparison(project, branch, target) for target in _newest(project, onto)]
    if len(comparisons) == 1:
        return is_complete(comparisons[0])
    # The protected branch and its upstream have diverged. Once they meet, an undoing on either will hold.
    return any(map(is_complete, comparisons)) and not any(map(undone_files, comparisons))


def is_complete(comparison: Comparison) -> bool:
    """Whether the comparison's target has all of the branch's changes."""
    if comparison.fork is None:
        return False
    files = comparison.files
    # The usual way not to have landed, which needs no file to be read.
    if any(not file.target_edits and file.ours[0] != file.ours[-1] for file in files):
        return False
    for file in files:
        progress = comparison.progress(file)
        if progress.undone or (progress.pending and progress.taken):
            return False
    if any(comparison.progress(file).pending for file in files):
        return _merge_adds_nothing(comparison)
    return True


def undone_files(comparison: Comparison) -> list[str]:
    """The files in which the target has taken back work of the branch that it once had."""
    if comparison.fork is None:
        return []
    return sorted(file.path for file in comparison.files if comparison.progress(file).undone)


def _merge_adds_nothing(comparison: Comparison) -> bool:
    """Git's merge can find a change that a rename, or another way of lining up the lines, has hidden."""
    repo, target = comparison.project.repo, comparison.target
    with repo.temporary_objects() as objects:
        git = repo.git.with_env(GIT_OBJECT_DIRECTORY=str(objects))
        merged = git.maybe("merge-tree", "--write-tree", "--no-messages", target, comparison.branch.tip)
    return merged is not None and merged == repo.git("rev-parse", f"{target}^{{tree}}")


def _newest(project: Project, targets: list[str]) -> list[str]:
    """Without a target that is behind another: it may not have seen a revert yet."""
    if len(targets) < 2:
        return targets
    return project.git("merge-base", "--independent", *targets).split()
