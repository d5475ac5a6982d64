"""What `list` prints for people."""

import shlex
from collections.abc import Iterator

from wtsafe.cli import output
from wtsafe.commands.list import Fleet
from wtsafe.text import count, some, span
from wtsafe.trees.status import Tree

_FILES_SHOWN = 10  # of one overlap


def lines(fleet: Fleet, repo: str | None) -> Iterator[str]:
    if fleet.shared:
        yield f"Shared checkout: {fleet.shared.path}"
        healthy = f"on {fleet.shared.branch or 'a detached HEAD'}, clean and guarded"
        yield f"  {'; '.join(fleet.shared.problems) or healthy}"
        yield ""
    if not fleet.trees:
        yield f'No trees. Make one:  WT=$({_command(repo, "create", "my-branch")}) && cd "$WT"'
        return
    header = ("BRANCH", "OWNER", "AGE", "EDITS", "AHEAD", "BEHIND", "DEPS", "STATE")
    yield from output.table(header, map(_row, fleet.trees), limits={0: 24, 1: 10})
    if odd := [tree for tree in fleet.trees if tree.state in ("unmanaged", "missing", "moved")]:
        yield ""
        yield from (f"{tree.state}: {tree.path}" for tree in odd)
    if notes := [line for tree in fleet.trees for line in _about_parent(tree, fleet.protected, repo)]:
        yield ""
        yield from notes
    if fleet.overlaps is not None:
        yield ""
        yield from _overlaps(fleet)


def _about_parent(tree: Tree, protected: str, repo: str | None) -> Iterator[str]:
    name = tree.branch or tree.path.name
    if tree.conflicts:
        yield f"{name} conflicts with {tree.parent} in {some(tree.conflicts)}"
        if not tree.operation:
            owner = [f"--owner={tree.owner}"] if tree.owner else []
            yield f"  To catch up:  {_command(repo, 'sync', name, '--resolve', *owner)}"
    elif tree.parent not in (None, protected):
        yield f"{name} is stacked on {tree.parent}"


def _command(repo: str | None, *words: str) -> str:
    elsewhere = ["--repo", repo] if repo else []
    return shlex.join(["wtsafe", *words, *elsewhere])


def _row(tree: Tree) -> list[object]:
    age = None if tree.age_seconds is None else span(tree.age_seconds)
    deps: str | None = "old" if tree.deps == "outdated" else tree.deps
    if tree.no_deps:
        deps = tree.no_deps.replace("_", "-")
    name = tree.branch or tree.path.name
    cells = (name, tree.owner, age, tree.changes, tree.ahead, tree.behind, deps, _state(tree))
    return ["-" if cell is None else cell for cell in cells]


def _state(tree: Tree) -> str:
    state: str = tree.state
    if state == "ready" and tree.operation:
        state = tree.operation
    elif tree.conflicts:
        state = "conflict"
    elif state == "ready" and tree.landed:
        state = "landed"
    if tree.busy:
        return f"{state},busy"
    if tree.idle:
        return f"{state},idle"
    return state


def _overlaps(fleet: Fleet) -> Iterator[str]:
    if not fleet.overlaps:
        yield f"No overlaps among {count(len(fleet.trees), 'tree')}."
        return
    for overlap in fleet.overlaps:
        outcome = "would CONFLICT" if overlap.conflicts else "would merge cleanly"
        yield f"{' and '.join(overlap.branches)}: {outcome}"
        lines = [f"  {name} (conflict)" for name in overlap.conflicts]
        lines += [f"  {name}" for name in overlap.files if name not in overlap.conflicts]
        yield from lines[:_FILES_SHOWN]
        if len(lines) > _FILES_SHOWN:
            yield f"  and {len(lines) - _FILES_SHOWN} more"
