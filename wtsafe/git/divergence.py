"""How far many commits are from one target, in a fixed number of git commands.

Each commit gets a mask, with a bit for every head that reaches it. Commits with the same mask are then
counted together.
"""

from collections import Counter
from typing import NamedTuple

from wtsafe.git.repository import Repository

# Beyond this, reading which files each commit changed costs more than it saves.
_MAX_DIFFS = 3000
_TARGET_BIT = 1  # the target is the first head


class Divergence(NamedTuple):
    ahead: int
    behind: int
    # False only if the tip changed files and merged nothing, and the target has changed none of those files.
    may_have_landed: bool


def from_target(repo: Repository, tips: set[str], target: str) -> dict[str, Divergence]:
    others = sorted(tips - {target})
    found = {target: Divergence(ahead=0, behind=0, may_have_landed=True)}
    if not others:
        return found
    reached, with_merges = _reached_by(repo, [target, *others])
    counts = Counter(reached.values())
    files = _files_by_mask(repo, reached) if len(reached) <= _MAX_DIFFS else {}
    in_target = [mask for mask in counts if mask & _TARGET_BIT]
    outside_target = [mask for mask in counts if not mask & _TARGET_BIT]
    for index, tip in enumerate(others, 1):
        tip_bit = 1 << index
        only_in_tip = [mask for mask in outside_target if mask & tip_bit]
        only_in_target = [mask for mask in in_target if not mask & tip_bit]
        changed: set[str] = set()
        for mask in only_in_tip:
            changed.update(files.get(mask, ()))
        target_changed_them = any(not changed.isdisjoint(files.get(mask, ())) for mask in only_in_target)
        found[tip] = Divergence(
            ahead=sum(counts[mask] for mask in only_in_tip),
            behind=sum(counts[mask] for mask in only_in_target),
            may_have_landed=target_changed_them or not changed or not with_merges.isdisjoint(only_in_tip),
        )
    return found


def _reached_by(repo: Repository, heads: list[str]) -> tuple[dict[str, int], set[int]]:
    """The commits that the heads don't all share, each with its mask; and the masks of the merges among them."""
    common = (repo.git.maybe("merge-base", "--octopus", "--all", *heads) or "").split()
    revisions = heads + [f"^{commit}" for commit in common]
    asked = "".join(f"{revision}\n" for revision in revisions).encode()
    masks = {head: 1 << index for index, head in enumerate(heads)}
    reached = {}
    with_merges = set()
    # Children come before their parents, so a commit's mask is complete when it is listed.
    listing = repo.git("rev-list", "--topo-order", "--parents", "--stdin", input=asked)
    for line in listing.splitlines():
        commit, *parents = line.split()
        reached[commit] = masks.pop(commit)
        if len(parents) > 1:
            with_merges.add(reached[commit])
        for parent in parents:
            masks[parent] = masks.get(parent, 0) | reached[commit]
    return reached, with_merges


def _files_by_mask(repo: Repository, reached: dict[str, int]) -> dict[int, set[str]]:
    """For each mask, the files that its commits change."""
    commits = "".join(f"{commit}\n" for commit in reached).encode()
    files: dict[int, set[str]] = {}
    current: set[str] = set()
    for field in repo.git.fields("diff-tree", "--stdin", "-r", "-z", "--name-only", "--root", input=commits):
        if field in reached:
            current = files.setdefault(reached[field], set())
        else:
            current.add(field)
    return files
