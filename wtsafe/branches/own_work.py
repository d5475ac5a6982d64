"""What of a branch its parent lacks, and whether those commits may be rewritten."""

from msgspec.structs import replace

from wtsafe.branches import own_commits, parents, remainder
from wtsafe.branches.comparison import Comparison
from wtsafe.branches.own_commits import Branch
from wtsafe.branches.remainder import Remainder
from wtsafe.git import history, versions
from wtsafe.model import Entry
from wtsafe.project import Project


def to_keep(comparison: Comparison, parent: str) -> Remainder | None:
    """None if the comparison's target has everything."""
    project, branch = comparison.project, comparison.branch
    assert branch.entry and comparison.fork
    left = remainder.still_to_land(comparison)
    inherited = _last_inherited(project, branch, parent, comparison.target)
    if left is None or not inherited or not project.repo.is_ancestor(comparison.fork, inherited):
        return left
    # The parent has rewritten what it handed down, so its files may no longer show those commits.
    from_there = branch._replace(entry=replace(branch.entry, base=inherited))
    if has_landed_work(Comparison(project, from_there, comparison.target)):
        return left
    own = versions.graph(project.git, branch.tip, f"^{inherited}")
    commits = [commit for commit, above in reversed(own.items()) if len(above) == 1]
    return Remainder(inherited, branch.tip, commits, len(commits) == len(own), [], partly_undone=False)


def has_landed_work(comparison: Comparison) -> bool:
    """Whether the target has had any of the branch's own changes."""
    return any(comparison.has_own_landed_work(comparison.progress(file)) for file in comparison.files)


def is_pushed(comparison: Comparison, since: str) -> bool:
    """Whether a rebase would rewrite what others may have. The commits up to `since` are left out anyway."""
    project, branch, entry = comparison.project, comparison.branch, comparison.branch.entry
    assert entry
    if not comparison.commits:
        return False
    if entry.pull_request:
        return True
    # After a rebase, the next push to the branch's own copy would need force.
    copies = [f"refs/remotes/{remote}/{branch.name}" for remote in project.repo.remotes if branch.name]
    for copy in project.repo.refs(*copies).values() if copies else ():
        if project.git.maybe("merge-base", copy, branch.tip) in comparison.commits:
            return True
    done = [comparison.target, since, *([entry.base] if entry.parent else [])]
    rewritten = ("rev-list", "--count", "--ignore-missing", branch.tip, "--not", *done)
    return project.git(*rewritten) != project.git(*rewritten, "--remotes")


def _last_inherited(project: Project, branch: Branch, parent: str, target: str) -> str:
    """The newest commit that the branch got from a tree that it is stacked on, unless `target` has it."""
    assert branch.entry
    earlier_tips = []
    for other in _handed_down_by(project, branch.entry, parent):
        earlier_tips += history.reflog(project.git, f"refs/heads/{other.branch}")
    if not earlier_tips:
        return ""
    inherited = project.git.maybe("merge-base", branch.tip, *dict.fromkeys(earlier_tips))
    if not inherited:
        return ""
    dropped = versions.graph(project.git, inherited, f"^{target}")
    # A parent that merged this branch, and took that back, didn't make its commits.
    if not dropped or own_commits.tips_made_on(project, branch.name).intersection(dropped):
        return ""
    return inherited


def _handed_down_by(project: Project, entry: Entry, parent: str) -> list[Entry]:
    """The trees that it is stacked on, as far as `parent`. Those before that have landed."""
    found = []
    for other in parents.recorded(entry, project.entries()):
        found.append(other)
        if other.branch == parent:
            break
    return found
