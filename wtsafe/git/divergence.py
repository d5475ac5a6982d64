"""How far many commits are from one target, in a fixed number of git commands."""

from collections import Counter
from typing import NamedTuple

from wtsafe.git.repository import Repository

# Beyond this, reading which files each commit changed costs more than it saves.
_MAX_DIFFS = 3000


class Divergence(NamedTuple):
    ahead: int
    behind: int
    # False only if the tip changed files, and the target has changed none of them since they parted.
    may_have_landed: bool


def from_target(repo: Repository, tips: set[str], target: str) -> dict[str, Divergence]:
    others = sorted(tips - {target})
    found = {target: Divergence(0, 0, True)}
    if not others:
        return found
    reached = _reached_by(repo, [target, *others])
    counts = Counter(reached.values())
    files = _files_by_mask(repo, reached) if len(reached) <= _MAX_DIFFS else {}
    theirs = [mask for mask in counts if mask & 1]
    for index, tip in enumerate(others, 1):
        own = [mask for mask in counts if mask >> index & 1 and not mask & 1]
        missed = [mask for mask in theirs if not mask >> index & 1]
        changed = set().union(*(files.get(mask, ()) for mask in own))
        rivalled = any(not changed.isdisjoint(files.get(mask, ())) for mask in missed)
        ahead, behind = (sum(counts[mask] for mask in masks) for masks in (own, missed))
        found[tip] = Divergence(ahead, behind, rivalled or not changed)
    return found


def _reached_by(repo: Repository, heads: list[str]) -> dict[str, int]:
    """The commits that the heads don't all share, each with a bit for every head that reaches it."""
    common = (repo.git.maybe("merge-base", "--octopus", "--all", *heads) or "").split()
    wanted = "".join(f"{line}\n" for line in (*heads, *(f"^{commit}" for commit in common)))
    masks = {head: 1 << index for index, head in enumerate(heads)}
    reached = {}
    for line in repo.git(
        "rev-list", "--topo-order", "--parents", "--stdin", input=wanted.encode()
    ).splitlines():
        commit, *parents = line.split()
        reached[commit] = masks.pop(commit)
        for parent in parents:
            masks[parent] = masks.get(parent, 0) | reached[commit]
    return reached


def _files_by_mask(repo: Repository, reached: dict[str, int]) -> dict[int, set[str]]:
    commits = "".join(f"{commit}\n" for commit in reached).encode()
    files: dict[int, set[str]] = {}
    current: set[str] = set()
    for field in repo.git.fields("diff-tree", "--stdin", "-r", "-z", "--name-only", "--root", input=commits):
        if field in reached:
            current = files.setdefault(reached[field], set())
        else:
            current.add(field)
    return files
