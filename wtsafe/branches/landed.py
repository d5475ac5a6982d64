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
    candidates = _commits_to_same_files(git, base, target, paths)
    if not candidates:
        return None
    own_tree, target_tree = git("rev-parse", f"{tip}^{{tree}}", f"{target}^{{tree}}").split()
    if own_tree == target_tree:
        return "same tree"
    if _merged_tree(repo, tip, target) == target_tree:
        return "merge adds nothing"
    theirs = set(_patch_ids(git, candidates))
    if theirs.intersection(_patch_ids(git, [f"{tip} {base}"])):
        return "squashed"
    own = git("rev-list", "--parents", f"{target}..{tip}").split("\n")
    # A merge commit can hold changes of its own, which no patch shows.
    if any(len(line.split()) != 2 for line in own):
        return None
    ours = _patch_ids(git, own)
    if ours and theirs.issuperset(ours):
        return "rebased"
    return None


def _commits_to_same_files(git: Git, base: str, target: str, paths: list[str]) -> list[str]:
    """The target's commits since `base` that change one of `paths`; with very many paths, all of them."""
    pathspecs = []
    if len(paths) <= _MAX_PATHSPECS:
        pathspecs = [f":(literal){path}" for path in paths]
    options = ("--no-merges", "--full-history", f"-{_DEPTH}")
    return git("rev-list", *options, f"{base}..{target}", "--", *pathspecs).split()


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
    """Whether the tree did some work, and all of it has landed.

    When asking about many trees, pass `project.protected_commits()` as `onto`, to look them up once.
    """
    if tip == entry.base and tip != entry.landed:
        return False
    return adds_nothing(project, entry, tip, onto)


def adds_nothing(project: Project, entry: Entry, tip: str, onto: list[str] | None = None) -> bool:
    """Whether the protected branch has everything that `tip` has. True of an unused branch too."""
    if onto is None:
        onto = project.protected_commits()
    # `land` recorded the commit that this very tip became.
    landed_as = entry.landed_as if tip == entry.landed else ""
    if landed_as and any(project.repo.is_ancestor(landed_as, target) for target in onto):
        return True
    return any(how_landed(project.repo, tip, target) for target in onto)
