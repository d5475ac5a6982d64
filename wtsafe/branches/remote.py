"""Fetching from the remote: one at a time, shared between callers, and never waiting for a password."""

import contextlib
import time

from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import files, locks

TIMEOUT = 60
# Credential helpers still work; only what would ask a person is off.
NO_PROMPTS = {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}


def fetch(project: Project, report: Reporter, *also: str, since: float | None = None) -> str | None:
    """Bring the protected branch's upstream, and the branches in `also`, up to date. Returns why that failed.

    A fetch that another caller began after `since` (default: now) serves as well.
    """
    remote = project.remote
    if remote is None:
        return None
    since = since or time.time()
    everything = f"+refs/heads/*:refs/remotes/{remote}/*"
    configured = project.repo.settings.get(f"remote.{remote}.fetch", everything)
    refspecs = [everything]
    # Only a new tree may start from any branch, and a single-branch clone stays narrow even then.
    if not also or "*" not in configured:
        # Patterns, because a branch that is absent is no error.
        names = (project.remote_branch, *also)
        refspecs = [f"+refs/heads/{name}*:refs/remotes/{remote}/{name}*" for name in names]
    stamp = project.state.dir / "last-fetch"
    report.step(f"fetching {remote}")
    with locks.lock(project.state.lock("fetch"), outlive=True):
        with contextlib.suppress(OSError, ValueError):
            began, fetched, failure = stamp.read_text(errors="replace").split("\n", 2)
            if since <= float(began) <= time.time() and fetched == " ".join(refspecs):
                return failure or None
        started = time.time()
        result = project.remote_git.with_env(**NO_PROMPTS).run_slow(
            *("-c", "fetch.prune=false", "fetch", "--quiet", "--no-write-fetch-head"),
            # Without --refmap, a mirror's own refspec would overwrite the local branches.
            *("--no-recurse-submodules", "--no-auto-maintenance", "--refmap=", "--", remote, *refspecs),
            retry=True,
            deadline=TIMEOUT,
        )
        failure = ""
        if result.status:
            failure = result.err.partition("\n")[0] or f"git exited {result.status}"
        files.write_atomic(stamp, f"{started}\n{' '.join(refspecs)}\n{failure}", durable=False)
    return failure or None


def fetch_pull_request(project: Project, number: str) -> str | None:
    """Fetch a pull request's head, and return its commit. None if that failed. No ref is left behind."""
    if not project.remote:
        return None
    ref = f"refs/wtsafe/pull/{number}"
    refspec = f"+refs/pull/{number}/head:{ref}"
    project.git.run_slow("fetch", "-q", "--", project.remote, refspec, retry=True, deadline=TIMEOUT)
    commit = project.repo.commit(ref)
    if commit:
        project.git("update-ref", "-d", ref)
    return commit
