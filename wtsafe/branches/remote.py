"""Fetching from remotes: one at a time, shared between callers, and never waiting for a password."""

import contextlib
import re
import shlex
import time

from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import files, locks

TIMEOUT = 60
# Another remote is only searched for a branch, so one that is dead should cost less.
_TIMEOUT_ELSEWHERE = 15
# What a verbose fetch says when all is well.
_CHATTER = re.compile(r"From |POST |Looking up |Connecting to | [ =*+t-] ")
# Credential helpers still work; only what would ask a person is off.
NO_PROMPTS = {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}


def remotes_in_order(project: Project) -> list[str]:
    """The protected branch's remote, then the others that `git fetch --all` would fetch."""
    others = []
    for name in project.repo.remotes:
        skipped = any(
            project.repo.flag(f"remote.{name}.{key}") for key in ("skipfetchall", "skipdefaultupdate")
        )
        if name != project.remote and not skipped:
            others.append(name)
    return [project.remote, *others] if project.remote else []


def fetch(
    project: Project, report: Reporter, *also: str, since: float | None = None, remote: str | None = None
) -> str | None:
    """Bring the protected branch's upstream, and the branches in `also`, up to date. Returns why that failed.

    It fails too if the remote no longer has the protected branch. With another `remote`, only `also` is fetched.
    A fetch that another caller began after `since` (default: now) serves as well.
    """
    remote = remote or project.remote
    if remote is None:
        return None
    is_main = remote == project.remote
    since = since or time.time()
    everything = f"+refs/heads/*:refs/remotes/{remote}/*"
    configured = project.repo.settings.get(f"remote.{remote}.fetch", everything)
    refspecs = [everything]
    # Only a new tree may start from any branch, and a single-branch clone stays narrow even then.
    if not also or "*" not in configured:
        # Patterns, because a branch that is absent is no error.
        names = (project.remote_branch, *also) if is_main else also
        refspecs = [f"+refs/heads/{name}*:refs/remotes/{remote}/{name}*" for name in dict.fromkeys(names)]
    stamp = project.state.dir / ("last-fetch" if is_main else f"last-fetch-{digest(remote)}")
    report.step(f"fetching {remote}")
    with locks.lock(project.state.lock("fetch"), outlive=True):
        with contextlib.suppress(OSError, ValueError):
            began, fetched, failure = stamp.read_text(errors="replace").split("\n", 2)
            if since <= float(began) <= time.time() and fetched == " ".join(refspecs):
                return failure or None
        started = time.time()
        failure = _fetch(project, remote, refspecs)
        files.write_atomic(stamp, f"{started}\n{' '.join(refspecs)}\n{failure}", durable=False)
    return failure or None


def _fetch(project: Project, remote: str, refspecs: list[str]) -> str:
    is_main = remote == project.remote
    result = project.remote_git.with_env(**NO_PROMPTS).run_slow(
        *(
            "-c",
            "fetch.prune=false",
            "-c",
            "fetch.output=full",
            "fetch",
            "--verbose",
            "--no-write-fetch-head",
        ),
        *(() if is_main else ("--no-tags",)),
        # Without --refmap, a mirror's own refspec would overwrite the local branches.
        *("--no-recurse-submodules", "--no-auto-maintenance", "--refmap=", "--", remote, *refspecs),
        retry=True,
        deadline=TIMEOUT if is_main else _TIMEOUT_ELSEWHERE,
    )
    if result.status:
        causes = (line for line in result.err.splitlines() if not _CHATTER.match(line))
        return next(causes, f"git exited {result.status}")
    # The listing has every branch that the remote has, so it is seldom necessary to ask again.
    if not is_main or f"{remote}/{project.remote_branch}" in result.err.split():
        return ""
    return _why_protected_is_gone(project, remote)


def has_deleted(project: Project, remote: str, branch: str) -> bool:
    """Whether the remote says that it lacks the branch. Our fetches never prune, so its old ref stays here."""
    result = project.remote_git.with_env(**NO_PROMPTS).run_slow(
        "ls-remote", "--", remote, f"refs/heads/{branch}", deadline=_TIMEOUT_ELSEWHERE
    )
    return result.status == 0 and not result.text.strip()


def _why_protected_is_gone(project: Project, remote: str) -> str:
    """Empty if the remote has the protected branch, or is yet to get it."""
    name, section = project.remote_branch, f"branch.{project.protected}"
    was_there = f"{section}.merge" in project.repo.settings or project.repo.commit(project.upstream or "")
    if not was_there:
        return ""
    result = project.remote_git.with_env(**NO_PROMPTS).run_slow(
        "ls-remote", "--symref", "--", remote, "HEAD", "refs/heads/*", deadline=TIMEOUT
    )
    if result.status:
        return result.err.partition("\n")[0] or f"git exited {result.status}"
    branches = re.findall(r"(?m)^\w+\trefs/heads/(.*)$", result.text)
    if not branches or name in branches:
        return ""
    default = re.search(r"(?m)^ref: refs/heads/(.*)\tHEAD$", result.text)
    config = ["git", "-C", str(project.home), "config"]
    steps = (
        shlex.join([*config, f"{section}.remote", remote]),
        shlex.join([*config, f"{section}.merge", f"refs/heads/{default[1] if default else 'NEW-NAME'}"]),
    )
    now = f", and its default branch is {default[1]}" if default else ""
    return f"{remote} no longer has {name}{now}. If it was renamed, follow it:  {' && '.join(steps)}"
