"""`land`: put branches on the protected branch, one at a time, by fast-forward."""

from collections.abc import Sequence

from msgspec.structs import replace

from wtsafe.commands.remove import remove as remove_trees
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.git.gateway import GitError
from wtsafe.landing.candidate import Stopped
from wtsafe.landing.queue import Landing, LandOptions, land_branch
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.state import events
from wtsafe.system import locks


class Landed(Record, frozen=True):
    results: tuple[Landing, ...]
    warnings: tuple[str, ...]


@operation
def land(
    branches: str | Sequence[str],
    *,
    repo: RepoPath = None,
    check: str | None = None,
    squash: bool = False,
    push: bool = False,
    remove: bool = False,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> Landed:
    """Land each branch in turn. One that can't land changes nothing, and is reported in its result.

    `check` defaults to the config's; "" turns it off. `owner` and `takeover` matter only to `remove`.
    """
    project, report = Project.open(repo), Reporter(progress)
    if push and project.remote is None:
        raise UsageError(
            "no_remote", "this repository has no remote to push to.", "Add one, or leave out --push."
        )
    project.record()
    wishes = LandOptions(project.config.land.check if check is None else check, squash, push)
    results = []
    for branch in dict.fromkeys([branches] if isinstance(branches, str) else branches):
        with locks.lock(project.state.lock("land"), waiting_for="another landing", outlive=True):
            try:
                result = land_branch(project, branch, wishes, report)
            except GitError as error:
                result = Landing(branch, "refused", None, error.hint, output=error.message)
            except Stopped as stop:
                result = Landing(branch, stop.outcome, None, stop.detail, tuple(stop.files), stop.output)
                events.append(
                    project.state, "land_stopped", branch=branch, outcome=stop.outcome, detail=stop.detail
                )
        if remove and result.outcome == "landed" and project.find(branch):
            try:
                remove_trees([branch], repo=project.home, owner=owner, takeover=takeover, progress=progress)
                result = replace(result, removed=True)
            except WtsafeError as error:
                report.warn(f"{branch} has landed, but its tree was kept: {error.message} {error.hint}")
        results.append(result)
    return Landed(tuple(results), tuple(report.warnings))
