"""GitHub's pull requests and GitLab's merge requests, by plain git."""

import shlex

from wtsafe.branches.remote import NO_PROMPTS, TIMEOUT, fetch, remotes_in_order
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import locks

# Where each forge publishes a request's last commit.
_FOLDERS = ("pull", "merge-requests")
_FETCHED = "refs/wtsafe/pull"


def fetch_head(project: Project, number: int, report: Reporter) -> str:
    """The request's last commit, from the first remote that has such a request. No ref is left behind."""
    if number < 1:
        raise UsageError(
            "usage", f"{number} is not the number of a pull request.", "Give one such as --pr 12."
        )
    remotes = remotes_in_order(project)
    for remote in remotes:
        report.step(f"fetching pull request {number} from {remote}")
        if commit := _fetch(project, remote, number):
            # Or else the protected branch's newer commits would pass for the request's own.
            if failure := fetch(project, report):
                report.warn(f"could not fetch {project.remote}, so the request may show too much: {failure}")
            return commit
    if not remotes:
        raise WtsafeError(
            "no_pull_request", "this repository has no remote, and so no pull requests.", "Add one."
        )
    listing = [
        "git",
        "-C",
        str(project.home),
        "ls-remote",
        remotes[0],
        *(f"refs/{f}/*/head" for f in _FOLDERS),
    ]
    raise WtsafeError(
        "no_pull_request",
        f"there is no pull or merge request {number} on {' or '.join(remotes)}.",
        f"List those that there are:  {shlex.join(listing)}",
    )


def _fetch(project: Project, remote: str, number: int) -> str | None:
    # Patterns, because a ref that is absent is then no error, and one fetch serves both forges.
    refspecs = [f"+refs/{folder}/{number}/head*:{_FETCHED}/{folder}-{number}*" for folder in _FOLDERS]
    refs = [f"{_FETCHED}/{folder}-{number}" for folder in _FOLDERS]
    forget = "".join(f"delete {ref}\n" for ref in refs).encode()
    with locks.lock(project.state.lock("fetch"), outlive=True):
        # A call that was killed may have left them.
        project.git.run("update-ref", "--stdin", input=forget, retry=True)
        result = project.remote_git.with_env(**NO_PROMPTS).run_slow(
            *("fetch", "--quiet", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules"),
            *("--no-prune", "--no-auto-maintenance", "--refmap=", "--", remote, *refspecs),
            retry=True,
            deadline=TIMEOUT,
        )
        found = project.repo.refs(*refs)
        project.git.run("update-ref", "--stdin", input=forget, retry=True)
    if result.status:
        raise WtsafeError(
            "fetch_failed",
            f"pull request {number} could not be fetched from {remote}: {result.err}",
            "Check the network and your access, then run the command again.",
        )
    return next((found[ref] for ref in refs if ref in found), None)


def warn_if_lacking(project: Project, branch: str, number: int, head: str, report: Reporter) -> None:
    """A branch that existed already is never moved, so it may not have followed the request."""
    tip = project.repo.tip(branch)
    if tip is None or tip == head:
        return
    fault = "lacks the latest commit of"
    if project.repo.is_ancestor(head, tip):
        entry = project.find(branch)
        started_at = entry.came_with.partition("..")[2] if entry and entry.pull_request == number else ""
        if not started_at or project.repo.is_ancestor(started_at, head):
            return
        fault = "has commits that were dropped from"
    if project.repo.is_ancestor(tip, head):
        way = f"Catch up:  {project.command('exec', branch)} -- git merge --ff-only {head}"
    else:
        way = f"Get it in a new tree:  {project.command('create', f'pr-{number}-{head[:7]}', '--pr', str(number))}"
    report.warn(f"{branch} existed already, and {fault} pull request {number}. {way}")
