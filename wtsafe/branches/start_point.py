"""The commit that a new tree starts from."""

from typing import NamedTuple

from wtsafe.branches.remote import fetch
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project


class Start(NamedTuple):
    commit: str
    source: str  # for people
    exists: bool = False  # the local branch exists already
    track: bool = False  # the branch is the remote's, and gets it as upstream


def choose(
    project: Project, branch: str, base: str | None, commit: str, fetch_since: float | None, report: Reporter
) -> Start:
    """Where the tree of `branch` starts: at the first of these that there is.

    The local branch; `commit`; the remote's branch of that name; `base`; the protected branch.
    `fetch_since` is when the caller began, or None for no fetch.
    """
    local = local_tip(project, branch)
    if commit and not local:
        return Start(commit, "where the work began")
    failure = None
    if local is None and fetch_since is not None:
        failure = fetch(project, report, branch, since=fetch_since)
    if failure:
        report.warn(f"could not fetch {project.remote}, so the start may be out of date: {failure}")
    theirs = f"refs/remotes/{project.remote}/{branch}"
    if local:
        start = Start(local, "its existing tip", exists=True)
    else:
        refs = project.protected_refs(theirs)
        if theirs not in refs:
            return Start(resolve(project, base), base) if base else protected_tip(project, refs, report)
        start = Start(refs[theirs], f"{project.remote}/{branch}", track=True)
    if base and resolve(project, base) != start.commit:
        report.warn(f"{branch} exists already, so it starts from {start.source}, not from {base}")
    return start


def protected_tip(project: Project, refs: dict[str, str], report: Reporter) -> Start:
    """The newer of the protected branch and its upstream, given `refs` that include both."""
    name = project.protected
    remote_name = f"{project.remote}/{project.remote_branch}"
    local = refs.get(f"refs/heads/{name}")
    remote = refs.get(project.upstream or "")
    if remote and (not local or project.repo.is_ancestor(local, remote)):
        return Start(remote, remote_name)
    if not local:
        raise WtsafeError(
            "no_commits",
            f"the protected branch {name} has no commits to start from.",
            "Make the first commit, or name another branch as `protected` under [repo] in .wtsafe.toml.",
        )
    if remote:
        relation = "is ahead of" if project.repo.is_ancestor(remote, local) else "has diverged from"
        report.warn(f"the local {name} {relation} {remote_name}, so the new branch starts from the local one")
    return Start(local, name)


def resolve(project: Project, base: str) -> str:
    """The commit that the caller means: HEAD is that of the caller's checkout."""
    caller = Git(project.here.git_dir, {"GIT_DIR": str(project.here.git_dir)})
    if "\0" not in base:
        for name in (base, f"refs/remotes/{project.remote}/{base}"):
            if commit := caller.maybe(
                "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"
            ):
                return commit
    raise UsageError(
        "bad_base", f"{base!r} names no commit.", "Give a branch, tag or commit, or leave BASE out."
    )


def local_tip(project: Project, branch: str) -> str | None:
    """The branch's commit, or None if there is no such branch. Refuses a name that another branch blocks."""
    ref = f"refs/heads/{branch}"
    family = project.repo.refs(f"refs/heads/{branch.partition('/')[0]}")
    for other in family:
        if other.startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            raise Refused(
                "branch_conflict",
                f"git can't have a branch {branch} beside the branch {other.removeprefix('refs/heads/')}.",
                f"Choose another name, such as {branch.replace('/', '-')}-2.",
            )
    return family.get(ref)
