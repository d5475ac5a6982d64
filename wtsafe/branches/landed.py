"""Whether a branch's work is on another branch, however it got there."""

from wtsafe.git import gateway
from wtsafe.git.gateway import Git
from wtsafe.git.repository import Repository
from wtsafe.model import Entry
from wtsafe.project import Project

# How far back on the target a squashed or rebased copy is looked for, in commits to the same files.
_DEPTH = 500
_MAX_PATHSPECS = 200
_PATCH = ("diff-tree", "-r", "-p", "--full-index", "--no-renames")


def how_landed(repo: Repository, tip: str, target: str) -> str | None:
    """How the commit `tip` is contained in `target`, or None. The cheap tests come first; none writes."""
    if tip == target:
        return "same commit"
    git = repo.git
    base = git.maybe("merge-base", tip, target)
    if base is None:
        return None
    if base == tip:
        return "ancestor"
    paths = git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", base, tip)
    if not paths:
        return "no changes"
    if base == target:
        return None
    limit = [f":(literal){path}" for path in paths[:_MAX_PATHSPECS]]
    everywhere = len(paths) > _MAX_PATHSPECS
    rivals = git(
        *("rev-list", "--no-merges", "--full-history", f"-{_DEPTH}", f"{base}..{target}", "--"),
        *([] if everywhere else limit),
    ).split()
    if not rivals:
        return None
    own_tree, target_tree = git("rev-parse", f"{tip}^{{tree}}", f"{target}^{{tree}}").split()
    if own_tree == target_tree:
        return "same tree"
    if _merged_tree(repo, tip, target) == target_tree:
        return "merge adds nothing"
    theirs = set(_patch_ids(git, rivals))
    if theirs.intersection(_patch_ids(git, [f"{tip} {base}"])):
        return "squashed"
    own = git("rev-list", "--parents", f"{target}..{tip}").split("\n")
    # A merge commit can hold changes of its own, which no patch shows.
    if all(line.count(" ") == 1 for line in own) and (ids := _patch_ids(git, own)) and theirs.issuperset(ids):
        return "rebased"
    return None


def _merged_tree(repo: Repository, tip: str, target: str) -> str | None:
    with repo.temporary_objects() as objects:
        git = repo.git.with_env(GIT_OBJECT_DIRECTORY=str(objects))
        return git.maybe("merge-tree", "--write-tree", "--no-messages", target, tip)


def _patch_ids(git: Git, commits: list[str]) -> list[str]:
    """One ID for each line that changes something. A line is a commit, and perhaps what to compare it to."""
    patches = git.run(*_PATCH, "--stdin", input="".join(f"{line}\n" for line in commits).encode()).out
    # Without --verbatim, a change of indentation is no change.
    mode = "--verbatim" if gateway.version() >= (2, 39) else "--stable"
    return git("patch-id", mode, input=patches).split()[::2]


def has_landed(project: Project, entry: Entry, tip: str, onto: list[str] | None = None) -> bool:
    """Whether the tree did some work, and all of it has landed. `onto` is `project.protected_commits()`."""
    if tip == entry.base and tip != entry.landed:
        return False
    return adds_nothing(project, entry, tip, onto)


def adds_nothing(project: Project, entry: Entry, tip: str, onto: list[str] | None = None) -> bool:
    """Whether the protected branch has everything that `tip` has. True of an unused branch too."""
    onto = project.protected_commits() if onto is None else onto
    taken = entry.landed_as if tip == entry.landed else ""
    if taken and any(project.repo.is_ancestor(taken, target) for target in onto):
        return True
    return any(how_landed(project.repo, tip, target) for target in onto)
