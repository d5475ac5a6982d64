"""Judging how the protected branch has moved since the last pass, one reflog entry at a time."""

import functools
import re
import time
from typing import NamedTuple

from wtsafe.git.gateway import Git
from wtsafe.project import Project
from wtsafe.state import events, landings

_REFLOG_ENTRIES = 2000
_MAKES_A_COMMIT = re.compile(r"(commit|cherry-pick|revert|am)\b|merge .*: Merge made")


class Move(NamedTuple):
    old: str
    new: str
    time: float
    how: str  # git's own words; empty if it kept no reflog


def reflog(git: Git, ref: str) -> list[Move]:
    """The ref's latest moves, oldest first."""
    options = ("-g", f"-{_REFLOG_ENTRIES}", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    text = git.maybe("log", *options, ref, "--") or ""
    moves: list[Move] = []
    for commit, seconds, how in reversed(re.findall(r"^(\w+) \S*@\{(\d+)\} ?(.*)$", text, re.MULTILINE)):
        moves.append(Move(moves[-1].new if moves else "", commit, int(seconds), how))
    return moves


def unexplained(project: Project, old: str, new: str) -> list[Move]:
    """The moves from `old` to `new` that are no pull, landing, override, or fast-forward to a tree."""
    history = reflog(project.git, f"refs/heads/{project.protected}")
    # The moves since the branch last arrived at `old`.
    arrivals = [index for index, move in enumerate(history) if move.new == old]
    moves = history[arrivals[-1] + 1 :] if arrivals else []
    reached = moves[-1].new if moves else old
    if reached != new:
        moves.append(Move(reached, new, time.time(), ""))
    judge = _Judge(project)
    found = []
    override_ends = None
    for move in _without_detours(moves):
        # One override may move the branch many times.
        override_ends = override_ends or judge.overrides.get(move.old)
        if not override_ends and not judge.allows(move):
            found.append(move)
        if override_ends == move.new:
            override_ends = None
    return found


def _without_detours(moves: list[Move]) -> list[Move]:
    """What was undone before anyone looked is no news."""
    kept: list[Move] = []
    for move in moves:
        kept.append(move)
        starts = [step.old for step in kept]
        if move.new in starts:
            del kept[starts.index(move.new) :]
    return kept


class _Judge:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.repo = project.repo
        self.log = events.read(project.state)
        self.landed = {landing.commit for landing in landings.read(project.state)}
        self.overrides = {
            str(event.get("old")): str(event.get("new"))
            for event in self.log
            if event["event"] == "override_moved"
        }

    def allows(self, move: Move) -> bool:
        if move.new in self.landed or self._overridden(move):
            return True
        if self._pulls_protected_branch(move) or self._catches_up(move):
            return True
        if not self.repo.is_ancestor(move.old, move.new):
            return False
        # Pushing a commit that was made here doesn't make it a pull.
        if _MAKES_A_COMMIT.match(move.how):
            return False
        return self._upstream_has(move.new) or self._from_tree(move)

    def _pulls_protected_branch(self, move: Move) -> bool:
        """A pull that names no branch, or that one. The reflog has its arguments: `pull -q origin main: …`."""
        words = re.split(r": | \(", move.how)[0].split()
        if words[:1] != ["pull"]:
            return False
        remote, *branches = [word for word in words[1:] if not word.startswith("-")] or [""]
        # Any other remote is someone's fork, whose branch of the same name is another branch.
        if remote in self.repo.remotes and remote not in (self.project.remote, "origin", "upstream"):
            return False
        names = (self.project.protected, self.project.remote_branch, "HEAD")
        return all(branch.removeprefix("refs/heads/") in names for branch in branches)

    def _overridden(self, move: Move) -> bool:
        # The hooks also log an overridden checkout, which moves no branch.
        return any(
            event["event"] == "override"
            and event.get("tip") == move.old
            and event.get("action") not in ("checkout", None)
            for event in self.log
        )

    def _catches_up(self, move: Move) -> bool:
        """A merge of the upstream, or a rebase onto it: the second half of a pull."""
        if onto := re.fullmatch(r"(?:rebase|pull).* onto (\w+)", move.how):
            return self._upstream_has(onto[1])
        parents = (self.repo.git.maybe("rev-parse", f"{move.new}^@") or "").split()
        return len(parents) == 2 and parents[0] == move.old and self._upstream_has(parents[1])

    def _upstream_has(self, commit: str) -> bool:
        return self._upstream is not None and self.repo.is_ancestor(commit, self._upstream)

    @functools.cached_property
    def _upstream(self) -> str | None:
        return self.repo.commit(self.project.upstream) if self.project.upstream else None

    def _from_tree(self, move: Move) -> bool:
        entries = [entry for entry in self.project.entries() if entry.branch]
        # The tree, and its branch, may be gone by now.
        branches = {entry.branch for entry in entries}
        branches.update(*(self._logged(name, "branch") for name in ("create", "adopt", "remove")))
        merged = re.fullmatch(r"merge (?:refs/heads/)?(.*): Fast-forward", move.how)
        if merged and merged[1] in branches:
            return True
        # A tree that was made afterwards has the commit too, but in its base.
        return any(
            self.repo.is_ancestor(move.new, f"refs/heads/{entry.branch}")
            and not self.repo.is_ancestor(move.new, entry.base)
            for entry in entries
        )

    def _logged(self, name: str, field: str) -> set[str]:
        return {str(event.get(field)) for event in self.log if event["event"] == name}
