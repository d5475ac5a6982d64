"""Stacked branches: which tree's branch another was created from."""

from wtsafe import layout
from wtsafe.git.gateway import Git
from wtsafe.model import Entry
from wtsafe.project import Project


def named_by(project: Project, base: str | None) -> str:
    """The branch that a create's BASE stands for, if that has a tree."""
    if not base:
        return ""
    ref = full_name(project, base)
    branch = ref.removeprefix("refs/heads/").removeprefix(f"refs/remotes/{project.remote}/")
    return branch if branch and any(entry.branch == branch for entry in project.entries()) else ""


def full_name(project: Project, base: str) -> str:
    """The ref that a create's BASE stands for, if any, as git spells it. HEAD is that of the caller's checkout."""
    caller = Git(project.here.git_dir, {"GIT_DIR": str(project.here.git_dir)})
    ref = caller.maybe("rev-parse", "-q", "--verify", "--symbolic-full-name", "--end-of-options", base) or ""
    if not ref or not layout.ignores_case(project.repo.common_dir):
        return ref
    # Git has found a loose ref under any spelling, and gives back the one that was typed.
    known = project.repo.refs("refs/heads", "refs/remotes")
    if ref in known:
        return ref
    return next((other for other in known if layout.fold(other) == layout.fold(ref)), ref)


def recorded(entry: Entry, entries: list[Entry]) -> list[Entry]:
    """The trees that this one is stacked on, nearest first, whether or not they have landed."""
    by_branch = {other.branch: other for other in entries if other.branch}
    chain: list[Entry] = []
    parent = by_branch.get(entry.parent)
    # Names are used again, so the records can form a ring.
    while parent and parent.token != entry.token and parent not in chain:
        chain.append(parent)
        parent = by_branch.get(parent.parent)
    return chain


def parent_of(project: Project, entry: Entry, entries: list[Entry]) -> str:
    """The branch that it was created from, if that has a tree and has not landed; else the protected branch."""
    from wtsafe.branches import landed  # here, so that create doesn't load it

    for parent in recorded(entry, entries):
        tip = project.repo.tip(parent.branch)
        if tip and not landed.has_landed(project, parent, tip):
            return parent.branch
    return project.protected


def parents_first(project: Project, names: list[str]) -> list[str]:
    """The same order, except that a branch comes after those of `names` that it is stacked on."""
    entries = project.entries()
    by_branch = {entry.branch: entry for entry in entries}
    ordered = []
    for name in names:
        above = recorded(by_branch[name], entries) if name in by_branch else []
        ordered += [parent.branch for parent in reversed(above) if parent.branch in names]
        ordered.append(name)
    return list(dict.fromkeys(ordered))
