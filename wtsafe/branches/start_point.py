"""The commit that a new tree starts from."""

import shlex
from typing import NamedTuple

from wtsafe.branches import parents
from wtsafe.branches.remote import fetch, has_deleted, remotes_in_order
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.git import history
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.text import count


class Start(NamedTuple):
    commit: str
    source: str  # for people
    exists: bool = False  # the local branch exists already
    track: bool = False  # the branch is a remote's, and gets it as upstream


def choose(
    project: Project, branch: str, base: str | None, commit: str, fetch_since: float | None, report: Reporter
) -> Start:
    """Where the tree of `branch` starts: at the first of these that there is.

    The local branch; `commit`; any remote's branch of that name; `base`; the protected branch.
    `fetch_since` is when the caller began, or None for no fetch.
    """
    local = local_tip(project, branch)
    if commit and not local:
        return Start(commit, "where the work began")
    if local:
        start = Start(local, "its existing tip", exists=True)
        if not commit:
            _check_reused(project, branch, fetch_since, report)
    else:
        fetched = [] if fetch_since is None else _fetch_everywhere(project, branch, base, fetch_since, report)
        refs = project.protected_refs(*(f"refs/remotes/{remote}/{branch}" for remote in project.repo.remotes))
        copies = _on_remotes(project, branch, refs)
        for remote in [remote for remote in copies if remote in fetched]:
            if has_deleted(project, remote, branch):
                old = project.command("create", f"{branch}-old", copies.pop(remote))
                report.warn(
                    f"{remote} has deleted its {branch}, so that is not used. For its old commits:  {old}"
                )
        if not copies and base:
            return _from_base(project, branch, base, fetched, report)
        if not copies:
            return protected_tip(project, refs, report)
        remote, tip = next(iter(copies.items()))
        start = Start(tip, f"{remote}/{branch}", track=True)
        if others := [f"{other}/{branch}" for other in copies if copies[other] != tip]:
            report.warn(
                f"{branch} starts from {start.source}, which differs from {' and '.join(others)}. "
                "Git's checkout.defaultRemote chooses between them"
            )
    if base and resolve(project, base) != start.commit:
        report.warn(f"{branch} exists already, so it starts from {start.source}, not from {base}")
    return start


def unlanded_range(project: Project, tip: str) -> str:
    """`A..B` for the commits of `tip` that the protected branch lacks. Empty if there are none."""
    fork = project.git.maybe("merge-base", tip, *project.protected_commits())
    return f"{fork}..{tip}" if fork and fork != tip else ""


def remote_of(project: Project, branch: str) -> str | None:
    """The remote whose branch of this name a local one starts from."""
    return next(iter(_on_remotes(project, branch)), None)


def _on_remotes(project: Project, branch: str, refs: dict[str, str] | None = None) -> dict[str, str]:
    """The remotes that have the branch, the preferred one first, each with its commit there."""
    settings, remotes = project.repo.settings, project.repo.remotes
    preferred = (settings.get("checkout.defaultremote"), project.remote, settings.get("remote.pushdefault"))
    names = {
        remote: f"refs/remotes/{remote}/{branch}" for remote in (*preferred, *remotes) if remote in remotes
    }
    if refs is None:
        refs = project.repo.refs(*names.values()) if names else {}
    return {remote: refs[ref] for remote, ref in names.items() if remote and ref in refs}


def _upstream(project: Project, branch: str) -> tuple[str, str] | None:
    """The remote, and the branch there, that a local branch follows: by its config, or else by its name."""
    remote = project.repo.settings.get(f"branch.{branch}.remote", "")
    name = project.repo.settings.get(f"branch.{branch}.merge", "").removeprefix("refs/heads/")
    if name and remote in project.repo.remotes:
        return remote, name
    same_name = remote_of(project, branch)
    return (same_name, branch) if same_name else None


def _fetch_everywhere(
    project: Project, branch: str, base: str | None, since: float, report: Reporter
) -> list[str]:
    """Returns the remotes that answered."""
    wanted = {remote: [branch] for remote in remotes_in_order(project)}
    if base and wanted and project.git.maybe("check-ref-format", f"refs/heads/{base}") is not None:
        short = base.removeprefix("refs/").removeprefix("remotes/")
        named = [remote for remote in project.repo.remotes if short.startswith(f"{remote}/")]
        if named:
            wanted.setdefault(named[0], []).append(short.removeprefix(f"{named[0]}/"))
        elif upstream := _upstream(project, base):
            wanted.setdefault(upstream[0], []).append(upstream[1])
        else:
            for names in wanted.values():
                names.append(base)
    return [
        remote for remote, names in wanted.items() if _fetch_or_warn(project, remote, names, since, report)
    ]


def _fetch_or_warn(project: Project, remote: str, names: list[str], since: float, report: Reporter) -> bool:
    failure = fetch(project, report, *names, since=since, remote=remote)
    if not failure:
        return True
    if remote != project.remote:
        skip = shlex.join(["git", "-C", str(project.home), "config", f"remote.{remote}.skipFetchAll", "true"])
        failure += f"\nTo stop looking for branches there:  {skip}"
    report.warn(f"could not fetch {remote}, so the start may be out of date: {failure}")
    return False


def _check_reused(project: Project, branch: str, since: float | None, report: Reporter) -> None:
    upstream = _upstream(project, branch)
    if upstream and since is not None:
        _fetch_or_warn(project, upstream[0], [upstream[1]], since, report)
    _warn_if_behind(project, branch, branch, report)


def _from_base(project: Project, branch: str, base: str, fetched: list[str], report: Reporter) -> Start:
    commit = resolve(project, base)
    if not project.repo.remotes:
        return Start(commit, base)
    ref = parents.full_name(project, base)
    if ref.startswith("refs/heads/"):
        _warn_if_behind(project, ref.removeprefix("refs/heads/"), branch, report)
    for remote in fetched:
        # A name that git itself doesn't know was found on a remote.
        name = ref.removeprefix(f"refs/remotes/{remote}/") if ref else base
        # The fetch has looked for the protected branch already.
        if name == ref or (remote, name) == (project.remote, project.remote_branch):
            continue
        there = f"refs/remotes/{remote}/{name}"
        if project.repo.refs(there).get(there) == commit and has_deleted(project, remote, name):
            report.warn(f"{remote} has deleted its {name}, so {branch} starts from where that last was")
    return Start(commit, base)


def warn_if_upstream_has_more(project: Project, branch: str, report: Reporter) -> None:
    """For a tree in use: someone else has pushed to its branch, going by the last fetch."""
    if f"branch.{branch}.merge" not in project.repo.settings:
        return
    upstream = _upstream(project, branch)
    # An upstream of another name is what the branch started from, and is expected to move on.
    if upstream is None or upstream[1] != branch:
        return
    theirs = project.repo.commit(f"refs/remotes/{'/'.join(upstream)}")
    # After an amend or a rebase here, the upstream has only what this branch has replaced.
    if theirs and theirs not in history.reflog(project.git, f"refs/heads/{branch}"):
        _warn_if_behind(project, branch, branch, report)


def _warn_if_behind(project: Project, start: str, branch: str, report: Reporter) -> None:
    """`start` is the local branch that the tree of `branch` starts from."""
    upstream = _upstream(project, start)
    if upstream is None:
        return
    theirs = "/".join(upstream)
    behind = project.git.maybe("rev-list", "--count", f"refs/heads/{start}..refs/remotes/{theirs}", "--")
    if behind and behind != "0":
        merge = f"{project.command('exec', branch)} -- {shlex.join(['git', 'merge', '--no-edit', theirs])}"
        report.warn(
            f"the local {start} is {count(int(behind), 'commit')} behind {theirs}. Catch up:  {merge}"
        )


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
        remotes = dict.fromkeys([project.remote, *project.repo.remotes])
        for name in (base, *(f"refs/remotes/{remote}/{base}" for remote in remotes)):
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
