"""Whose work a landing takes."""

from collections.abc import Collection

from wtsafe.branches import kept, landed, own_commits, parents
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.landing.source import LandingSource
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.text import count

# How many commits one `for-each-ref` is asked about.
_MOST_ROOTS = 100


def check(
    project: Project,
    work: LandingSource,
    onto: str,
    named: Collection[str],
    options: LandOptions,
    report: Reporter,
) -> None:
    """Refuse a branch that would bring another owner's unlanded commits along, and warn of any other tree's.

    `named` are all the branches that the caller asked for.
    """
    own = work.entry.owner if work.entry else ""
    if own not in ("", options.owner):
        if options.owner:
            report.warn(f"{work.name} belongs to {own}, and you are {options.owner}")
        else:
            # A caller with no name is the orchestrator, whose job this is.
            report.info(f"{work.name} belongs to {own}")

    for other, commits in _borrowed_commits(project, work, onto):
        whose = f"{other.owner}'s branch {other.branch}" if other.owner else f"the branch {other.branch}"
        what = f"{count(len(commits), 'unlanded commit')} of {whose}"
        someone_elses = other.owner not in ("", own, options.owner) and not other.idle
        if someone_elses and not options.takeover and other.branch not in named:
            both = project.command("land", other.branch, work.name, *_same_flags(project, options))
            detail = (
                f"it is built on {what}. Wait for that to land, or add --takeover. If it is finished:  {both}"
            )
            raise Stopped("refused", detail)
        report.warn(f"landing {work.name} also takes {what}")


def _same_flags(project: Project, options: LandOptions) -> list[str]:
    """Without these, a suggested landing would skip the caller's check, or land in another way."""
    flags = []
    if options.check != project.config.land.check.strip():
        flags += ["--check", options.check]
    if options.squash:
        flags.append("--squash")
    if options.push:
        flags.append("--push")
    return flags


def _borrowed_commits(project: Project, work: LandingSource, onto: str) -> list[tuple[Entry, list[str]]]:
    """The other trees whose commits are in this branch, and have not landed. Commits come newest first."""
    entries = project.entries()
    if work.entry and work.entry.parent and not any(entry.branch == work.entry.parent for entry in entries):
        entries = [*entries, _without_a_tree(project, work.entry.parent, onto)]
    others = [entry for entry in entries if entry.branch and entry != work.entry]
    if not others:
        return []
    lines = project.git("rev-list", "--topo-order", "--parents", f"{onto}..{work.tip}").splitlines()
    graph = {commit: above for commit, *above in map(str.split, lines)}
    if not graph:
        return []

    inherited: set[str] = set()
    stacked_on: list[Entry] = []
    if work.entry:
        inherited = _commits(project, work.entry.base, onto).intersection(graph)
        stacked_on = parents.recorded(work.entry, entries)
    sharing = _branches_with_any(project, graph)
    found = []
    for other in others:
        if other not in stacked_on and other.branch not in sharing:
            continue
        theirs = _made_on(project, other.branch, onto)
        # A parent that has been amended or rebased since no longer has the commits that it handed down.
        if other in stacked_on[:1]:
            theirs |= inherited - _commits(project, other.base, onto)
        elif inherited:
            theirs |= inherited & _commits(project, f"refs/heads/{other.branch}", other.base)
        commits = [commit for commit in graph if commit in theirs]
        if commits and not landed.adds_nothing(project, other, commits[0], [onto]):
            found.append((other, commits))
    return found


def _branches_with_any(project: Project, graph: dict[str, list[str]]) -> set[str]:
    """A branch that has any of these commits has one of the oldest."""
    roots = [commit for commit, above in graph.items() if not any(parent in graph for parent in above)]
    options = [f"--contains={commit}" for commit in roots[-_MOST_ROOTS:]]
    return set(
        project.git("for-each-ref", "--format=%(refname:lstrip=2)", *options, "refs/heads").splitlines()
    )


def _without_a_tree(project: Project, branch: str, onto: str) -> Entry:
    """Stands for a parent whose tree has been removed. Nobody owns its commits now, but they are not the child's."""
    marked = (entry for entry in kept.every(project) if entry.branch == branch and entry.base)
    return next(marked, Entry(token="", branch=branch, path="", base=onto, attached=True))


def _made_on(project: Project, branch: str, onto: str) -> set[str]:
    """The commits that were made with this branch checked out, and the copies that its rebases made of them."""
    made = set()
    for commit, how in own_commits.reflog(project, branch):
        if how.startswith(("commit", "cherry-pick:", "revert:", "am:")):
            made.add(commit)
        elif rebased := own_commits.REBASED.match(how):
            made |= _commits(project, commit, rebased[1], onto)
    return made


def _commits(project: Project, tip: str, *without: str) -> set[str]:
    return set((project.git.maybe("rev-list", tip, "--not", *without, "--") or "").split())
