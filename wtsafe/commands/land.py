"""`land`: put branches on the protected branch, by fast-forward."""

import contextlib
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from wtsafe.commands.remove import remove as remove_trees
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.landing import shared_dependencies
from wtsafe.landing.options import Landing, LandOptions
from wtsafe.landing.preview import preview
from wtsafe.landing.queue import land_branches
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation, resolve_owner
from wtsafe.state import confined
from wtsafe.text import parse_time_limit
from wtsafe.trees import after_crash, lookup, rename
from wtsafe.watchdog import alerts, state
from wtsafe.watchdog.findings import WatchdogFinding


class Landed(Record, frozen=True):
    results: tuple[Landing, ...]
    warnings: tuple[str, ...]


@operation
def land(
    branches: str | Sequence[str] | None = None,
    *,
    repo: RepoPath = None,
    check: str | None = None,
    timeout: str | None = None,
    squash: bool = False,
    message: str | None = None,
    push: bool = False,
    batch: bool | None = None,
    dry_run: bool = False,
    keep_failed: bool = False,
    remove: bool = False,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> Landed:
    """Land each branch, parents first. One that can't land changes nothing, and is reported in its result.

    `check`, `timeout` (a duration that limits each step of a check, and the push) and `batch` default to the config's;
    "" turns the first two off. With `batch`, these branches and those of waiting callers share one check.
    """
    project, report = Project.open(repo), Reporter(progress)
    rename.follow(project)
    if branches is None:
        branches = lookup.branch_or_current(project, None)
    if not project.config.land.enabled:
        raise _disabled(project, [branches] if isinstance(branches, str) else list(branches))
    if push and project.remote is None:
        raise UsageError(
            "no_remote", "this repository has no remote to push to.", "Add one, or leave out --push."
        )
    if message is not None and not (squash and message.strip()):
        raise UsageError(
            "usage", "--message is the text of a squash's commit.", "Give some text, and add --squash."
        )
    settings = project.config.land
    options = LandOptions(
        check=(settings.check if check is None else check).strip(),
        squash=squash,
        message=message or "",
        push=push,
        timeout=parse_time_limit(settings.timeout if timeout is None else timeout, "--timeout"),
        batch=settings.batch if batch is None else batch,
        keep_failed=keep_failed,
        owner=resolve_owner(owner),
        takeover=takeover,
        confined=confined.caller is not None,
    )
    if settings.check.strip() not in ("", options.check):
        report.warn(f"the configured check, `{settings.check}`, is skipped. To run it, leave out --check")
    names = list(dict.fromkeys([branches] if isinstance(branches, str) else branches))
    if dry_run:
        return Landed(tuple(preview(project, names, options, report)), tuple(report.warnings))

    after_crash.recover(project, report)
    project.record()
    results = land_branches(project, names, options, report)
    for result in results:
        _tell_of_lockfiles(project, result, report)
        # Here, since another caller may have run the check.
        if result.kept_tree and (kept := project.find(result.kept_tree)):
            confined.note_new_tree(kept.token)
    if remove:
        results = [_remove_if_landed(project, result, options, report) for result in results]
    return Landed(tuple(results), tuple(report.warnings))


def _disabled(project: Project, branches: list[str]) -> Refused:
    remote = project.repo.settings.get("remote.pushdefault") or project.remote or "origin"
    push = shlex.join(["git", "-C", str(project.home), "push", "--set-upstream", remote, *branches])
    return Refused(
        "land_disabled",
        "this project merges by pull request: land.enabled is false.",
        f"Push, then open a pull request:  {push}",
    )


def _tell_of_lockfiles(project: Project, result: Landing, report: Reporter) -> None:
    """The caller is seldom the person who works in the shared checkout, so the notifiers are told too."""
    for lockfile in result.lockfiles:
        message = (
            f"{result.branch} changed {lockfile}, so the shared checkout's dependencies are out of date."
        )
        hint = (
            f"Whoever works there can update them:  {shared_dependencies.update_command(project, lockfile)}"
        )
        report.warn(f"{message} {hint}")
        finding = WatchdogFinding(
            kind="dependencies",
            path=project.home,
            branch=result.branch,
            files=(lockfile,),
            message=message,
            hint=hint,
        )
        with contextlib.suppress(WtsafeError, OSError):
            with state.edit(project.state) as memory:
                alerts.raise_alert(project, memory, finding)
            alerts.deliver(project, report)


def _remove_if_landed(project: Project, result: Landing, options: LandOptions, report: Reporter) -> Landing:
    branch = result.branch
    if result.outcome != "landed" or not project.find(branch):
        return result
    try:
        gone = remove_trees(
            [branch],
            repo=project.home,
            owner=options.owner,
            takeover=options.takeover,
            progress=report.progress,
        )
    except WtsafeError as error:
        report.warn(f"{branch} has landed, but its tree was kept: {error.message} {error.hint}")
        return result
    report.warnings += gone.warnings  # the caller's `progress` has had them
    (tree,) = gone.results
    return replace(result, removed=True, rescue=tree.rescue, restore_command=tree.restore_command)
