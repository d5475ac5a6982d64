"""What a landing would do. It runs no check, waits for nobody, and moves nothing."""

from wtsafe.branches import parents
from wtsafe.landing import candidate, check, owners, publish, source
from wtsafe.landing.options import Landing, LandOptions, Stopped
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.text import count


def preview(project: Project, names: list[str], options: LandOptions, report: Reporter) -> list[Landing]:
    """Each branch is tried on top of those before it that would land."""
    try:
        at = publish.positions(project, options, report)
    except Stopped as stop:
        return [stop.as_result(name) for name in names]
    onto = at.onto
    results = {}
    for name in parents.parents_first(project, names):
        try:
            work = source.find(project, name, report)
            owners.check(project, work, onto, names, options, report)
            commit = candidate.make(project, work, onto, options, report)
            if commit == onto:
                work.refuse_if_only_uncommitted()
            check.check_config(project, onto, commit)
            publish.check_room(project, at.local, commit)
        except Stopped as stop:
            results[name] = stop.as_result(name)
            continue
        log = project.git("log", "--reverse", "--no-show-signature", "--format=%s", f"{onto}..{commit}")
        subjects = tuple(log.splitlines())
        detail = (
            count(len(subjects), "commit")
            if subjects
            else f"nothing, since {project.protected} has it already"
        )
        if subjects and options.check:
            detail += f", if `{options.check}` passes"
        results[name] = Landing(name, "would_land", None, detail, commits=subjects)
        onto = commit
    return [results[name] for name in names]
