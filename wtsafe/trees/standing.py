"""How each tree's branch stands to the protected branch, to its parent and to the remotes.

A fleet takes a fixed number of git commands. Only a tree that may have landed or may conflict takes more.
"""

import contextlib
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from wtsafe.branches import landed, parents
from wtsafe.branches.own_commits import Branch
from wtsafe.git import divergence, worktrees
from wtsafe.git.divergence import Divergence, Touched
from wtsafe.git.gateway import GitError
from wtsafe.model import Entry, Worktree
from wtsafe.project import Project
from wtsafe.trees import conflicts
from wtsafe.trees.status import Pair, Tree, protected_commit


class Standings:
    """Its methods take and return a list of trees that matches `rows`."""

    def __init__(self, project: Project, rows: list[Pair], pool: ThreadPoolExecutor) -> None:
        self.project = project
        self.pool = pool
        self.entries = [row.entry for row in rows]
        self.refs = project.repo.refs("refs/heads", "refs/remotes")
        self.heads = [self._head(row.worktree) if row.worktree else None for row in rows]
        self.target = protected_commit(project)
        self.distances: dict[str, Divergence] = {}
        if self.target:
            self.distances = divergence.from_target(project.repo, set(filter(None, self.heads)), self.target)

    def with_history(self, trees: list[Tree]) -> list[Tree]:
        """Add each tree's head and parent, its distance from the protected branch, and what is landed or pushed."""
        onto = self.project.protected_commits()
        known = [entry for entry in self.entries if entry]

        def complete(entry: Entry | None, tree: Tree, head: str | None) -> Tree:
            if entry:
                tree = replace(tree, parent=parents.parent_of(self.project, entry, known))
            if head not in self.distances:
                return tree
            distance = self.distances[head]
            if entry and distance.may_have_landed:
                tree = replace(tree, landed=landed.has_landed(self.project, entry, head, onto))
            pushed = tree.branch is not None and self._is_pushed(tree.branch, head)
            return replace(tree, head=head, ahead=distance.ahead, behind=distance.behind, pushed=pushed)

        return list(self.pool.map(complete, self.entries, trees, self.heads))

    def with_conflicts(self, trees: list[Tree], edited: Mapping[Path, list[str] | None]) -> list[Tree]:
        """Add the files that conflict with each tree's parent. Call `with_history` first."""
        targets = {self.project.protected: self.target}
        distances = {self.project.protected: self.distances}
        for parent, heads in self._stacks(trees).items():
            if tip := self.refs.get(f"refs/heads/{parent}"):
                targets[parent] = tip
                distances[parent] = divergence.from_target(self.project.repo, heads, tip)

        def complete(entry: Entry | None, tree: Tree) -> Tree:
            parent = tree.parent or ""
            target = targets.get(parent)
            if tree.state != "ready" or tree.head is None or target is None:
                return tree
            # In a rebase or merge, the files are not edits of the branch's head.
            uncommitted = [] if tree.operation else edited.get(tree.path) or []
            if tree.landed and not uncommitted:
                return tree
            if not distances[parent][tree.head].may_conflict(_as_touched(uncommitted)):
                return tree
            branch = Branch(tree.branch or "", tree.head, entry)
            with contextlib.suppress(GitError):  # its agent changed something under us
                found = conflicts.with_target(self.project, branch, tree.path, uncommitted, parent, target)
                return replace(tree, conflicts=found)
            return tree

        return list(self.pool.map(complete, self.entries, trees))

    def _stacks(self, trees: list[Tree]) -> dict[str, set[str]]:
        """For each parent but the protected branch, the heads of its children."""
        stacks = defaultdict(set)
        for tree in trees:
            if tree.head and tree.parent and tree.parent != self.project.protected:
                stacks[tree.parent].add(tree.head)
        return stacks

    def _head(self, worktree: Worktree) -> str | None:
        if worktree.branch:
            return self.refs.get(f"refs/heads/{worktree.branch}")
        return worktrees.head_commit(worktree.git_dir)

    def _is_pushed(self, branch: str, head: str) -> bool:
        repo = self.project.repo
        names = {f"refs/remotes/{remote}/{branch}" for remote in repo.remotes}
        remote = repo.settings.get(f"branch.{branch}.remote")
        upstream = repo.settings.get(f"branch.{branch}.merge", "").removeprefix("refs/heads/")
        names.add(f"refs/remotes/{remote}/{upstream}")
        names.discard(self.project.upstream or "")
        return any(repo.is_ancestor(head, self.refs[name]) for name in names if name in self.refs)


def _as_touched(uncommitted: list[str]) -> Touched:
    touched = Touched()
    for name in uncommitted:
        touched.add("A", name)  # which it may be
    return touched
