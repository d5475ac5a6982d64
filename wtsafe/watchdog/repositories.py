"""Which repositories one watchdog covers."""

from collections.abc import Iterator

from wtsafe import layout
from wtsafe.errors import WtsafeError
from wtsafe.git import config
from wtsafe.guard import install
from wtsafe.layout import Checkout, State
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.trees import nested


def covered(project: Project, report: Reporter) -> list[Project]:
    """The repository, and the guarded ones inside it at any depth, outer ones first.

    One that can't be opened is a warning: it must not leave the others unwatched.
    """
    found = [project]
    seen = {project.repo.common_dir}
    for outer in found:  # which grows as we go
        for checkout in _inside(outer, report):
            if checkout.common_dir in seen:
                continue
            seen.add(checkout.common_dir)
            try:
                found.append(Project(checkout, despite_config=True))
            except (WtsafeError, OSError) as error:
                if _guarded(checkout):
                    report.warn(f"{checkout.root} was not examined: {error}")
    guarded = [other for other in found[1:] if _guarded(other.here)]
    return [project, *guarded]


def _guarded(checkout: Checkout) -> bool:
    return install.was_installed(State(checkout.common_dir))


def _inside(project: Project, report: Reporter) -> Iterator[Checkout]:
    if project.shared is None:
        return
    top = project.shared.root
    try:
        names = {*nested.find(project), *project.config.repo.nested}
        names.update(submodule.path for submodule in config.submodules(top))
    except WtsafeError as error:
        report.warn(f"the repositories inside {top} were not examined: {error.message}")
        return
    for name in sorted(names):
        folder = layout.real_path(top / name)
        if top not in folder.parents:
            continue
        checkout = layout.checkout_at(folder)
        if checkout and not checkout.linked:
            yield checkout
