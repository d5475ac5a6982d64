"""Which of the commits that a branch shares with the protected branch are its own work.

The graph can't tell: a commit that landed by fast-forward looks like one that the branch caught up with.
The branch's reflog, its tree's entry and the record of landings can.
"""

import re
from typing import NamedTuple

from wtsafe.git import versions
from wtsafe.git.versions import Graph
from wtsafe.model import Entry
from wtsafe.project import Project
from wtsafe.state import landings

_MADE_HERE = re.compile(r"(commit|cherry-pick|revert|am)\b(?! \(merge\))(?!.*: fast-forward$)")
# How git words a rebase in the branch's reflog.
REBASED = re.compile(r".* onto ([0-9a-f]{40,64})$")


class Branch(NamedTuple):
    name: str  # empty on a detached HEAD
    tip: str
    entry: Entry | None

    @property
    def made_at(self) -> str:
        """The commit at which wtsafe made the branch: what lies before is others' work. Else empty."""
        entry = self.entry
        if entry is None or entry.attached or entry.track or entry.adopted or entry.pull_request:
            return ""
        return entry.base


def shared(project: Project, branch: Branch, fork: str, merged_into: str | None) -> Graph:
    """The branch's own commits among `fork` and its ancestors. Of merges, only those into its own commits.

    `merged_into` is where the protected branch was, if it took `fork` with a merge commit.
    """
    if fork == branch.made_at:
        return {}
    log = reflog(project, branch.name)
    made = {commit for commit, subject in log if _MADE_HERE.match(subject)}
    # Each is a commit, and the one on which the branch's work was put to make it.
    ranges = [(commit, match[1]) for commit, subject in log if (match := REBASED.match(subject))]
    ranges += _landed_copies(project, branch, {commit for commit, _ in log[:-1]})
    if branch.entry and branch.entry.came_with:
        onto, _, head = branch.entry.came_with.partition("..")
        ranges.append((head, onto))
    if branch.entry:
        made.update(branch.entry.copies.split())
    if merged_into and fork == branch.tip and not branch.made_at and not made:
        ranges.append((fork, merged_into))
    if not made and not ranges:
        return {}

    own = made
    for head, onto in set(ranges):
        own.update((project.git.maybe("rev-list", head, f"^{onto}", "--") or "").split())
    tips = [commit for commit, _ in reversed(log)]
    parents_of = _parents(project, {*own, *tips})
    # A merge into the branch may have resolved a conflict, whether it was made here or on the forge.
    merges = set()
    for tip in tips:
        parents = parents_of.get(tip, [])
        if len(parents) == 2 and parents[0] in own:
            merges.add(tip)
            own.add(tip)
    listed = {commit: parents for commit, parents in parents_of.items() if commit in own}
    history = versions.graph(project.git, fork, *_bounds(project, listed))
    counted = merges | {commit for commit, parents in listed.items() if len(parents) == 1}
    return {commit: parents for commit, parents in history.items() if commit in counted}


def _parents(project: Project, commits: set[str]) -> Graph:
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    lines = project.git("rev-list", "--no-walk", "--parents", "--ignore-missing", "--stdin", input=asked)
    return {commit: parents for commit, *parents in map(str.split, lines.splitlines())}


def tips_made_on(project: Project, name: str) -> set[str]:
    """The branch's past tips that a commit or a rebase on it made."""
    made = set()
    for commit, subject in reflog(project, name):
        rebased = REBASED.match(subject)
        if _MADE_HERE.match(subject) or (rebased and rebased[1] != commit):
            made.add(commit)
    return made


def _bounds(project: Project, own: Graph) -> list[str]:
    """Revisions that end a walk of the history below all of these commits."""
    below = {parent for parents in own.values() for parent in parents} - own.keys()
    if len(below) > 1:
        below = set((project.git.maybe("merge-base", "--octopus", *below) or "").split())
    return [f"^{commit}" for commit in below]


def _landed_copies(project: Project, branch: Branch, earlier_tips: set[str]) -> list[tuple[str, str]]:
    """The landings of this branch, and not those of an earlier branch of the same name."""
    ranges = []
    for landing in landings.read_own(project.state):
        if landing.branch != branch.name or not landing.onto:
            continue
        if branch.entry:
            is_this_branch = landing.source == branch.entry.landed
        else:
            is_this_branch = branch.tip in (landing.source, landing.commit)
        if is_this_branch or landing.source in earlier_tips:
            ranges.append((landing.commit, landing.onto))
    return ranges


def reflog(project: Project, name: str) -> list[tuple[str, str]]:
    """The branch's tips, newest first, each with git's words for how it got there."""
    if not name:
        return []
    options = ("--walk-reflogs", "--no-show-signature", "--format=%H %gs")
    lines = (project.git.maybe("log", *options, f"refs/heads/{name}", "--") or "").split("\n")
    return [(commit, subject) for commit, _, subject in (line.partition(" ") for line in lines if line)]
