"""The queue of landings: one caller at a time has the protected branch."""

from wtsafe.branches import parents
from wtsafe.landing import batch, requests
from wtsafe.landing.options import Landing, LandOptions
from wtsafe.landing.requests import Caller, LandRequest
from wtsafe.progress import Reporter, activity
from wtsafe.project import Project
from wtsafe.system import locks

_WAITING_FOR = "another landing"


def land_branches(
    project: Project, names: list[str], options: LandOptions, report: Reporter
) -> list[Landing]:
    """Wait for a turn, and land these branches. Their results come in the same order."""
    request = LandRequest(requests.VERSION, parents.parents_first(project, names), options)
    take_turns = _together if options.batch else _one_by_one
    caller = take_turns(project, request, report)
    return [caller.results[name] for name in names]


def _one_by_one(project: Project, request: LandRequest, report: Reporter) -> Caller:
    caller = Caller(request, report)
    for name in caller.branches:
        # Others get a turn between two branches.
        with (
            activity(f"land {name}"),
            locks.lock(project.state.land_lock, waiting_for=_WAITING_FOR, outlive=True),
        ):
            batch.Batch(project, caller, [name]).run()
    return caller


def _together(project: Project, request: LandRequest, report: Reporter) -> Caller:
    lock = project.state.land_lock
    with (
        requests.enqueue(project.state, request, report) as caller,
        locks.try_lock(lock, waiting_for=_WAITING_FOR, outlive=True, until=caller.is_answered) as ours,
    ):
        # Whoever had the lock may have landed some or all of them.
        if ours and not caller.is_answered():
            batch.Batch(project, caller, caller.unanswered).run()
    return caller
