"""`land`: put branches on the protected branch, one at a time, by fast-forward."""

from collections.abc import Sequence

from msgspec.structs import replace

from wtsafe.commands.remove import remove as remove_trees
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.landing.options import LandOptions
from wtsafe.landing.queue import Landing, land_branch
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.text import parse_time_limit


class Landed(Record, frozen=True):
    results: tuple[Landing, ...]
    warnings: tuple[str, ...]


@operation
def land(
    branches: str | Sequence[str],
    *,
    repo: RepoPath = None,
    check: str | None = None,
    timeout: str | None = None,
    squash: bool = False,
    push: bool = False,
    remove: bool = False,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> Landed:
    """Land each branch in turn. One that can't land changes nothing, and is reported in its result.

    `check` and `timeout`, a duration that limits the check and the push, default to the config's; "" turns
    either off. `owner` and `takeover` matter only to `remove`.
    """
    project, report = Project.open(repo), Reporter(progress)
    if push and project.remote is None:
        raise UsageError(
            "no_remote", "this repository has no remote to push to.", "Add one, or leave out --push."
        )
    settings = project.config.land
    options = LandOptions(
        check=settings.check if check is None else check,
        squash=squash,
        push=push,
        timeout=parse_time_limit(settings.timeout if timeout is None else timeout, "--timeout"),
    )
    project.record()
    results = []
    for branch in dict.fromkeys([branches] if isinstance(branches, str) else branches):
        result = land_branch(project, branch, options, report)
        if remove and result.outcome == "landed" and project.find(branch):
            try:
                remove_trees([branch], repo=project.home, owner=owner, takeover=takeover, progress=progress)
                result = replace(result, removed=True)
            except WtsafeError as error:
                report.warn(f"{branch} has landed, but its tree was kept: {error.message} {error.hint}")
        results.append(result)
    return Landed(tuple(results), tuple(report.warnings))
