"""The table of ecosystems, and the projects that they find in a checkout."""

import os
import posixpath
import re
from pathlib import Path

from wtsafe.deps.ecosystems import unhandled
from wtsafe.deps.ecosystems.base import Choices, Ecosystem, Subproject
from wtsafe.deps.ecosystems.cargo import Cargo
from wtsafe.deps.ecosystems.go import Go
from wtsafe.deps.ecosystems.node.ecosystem import Node
from wtsafe.deps.ecosystems.python.ecosystem import Python
from wtsafe.errors import UsageError
from wtsafe.git import tracked
from wtsafe.progress import Reporter
from wtsafe.system import mounts, walk
from wtsafe.text import some

# In this order, one folder's projects are installed and their commands stand on PATH.
ECOSYSTEMS: tuple[Ecosystem, ...] = (
    Node(),
    Python(),
    Cargo(),
    Go(),
    unhandled.Unhandled(),
)

_NOT_PROJECTS = re.compile(r"_*(test[-_]?)?fixtures?_*|test[-_]?data|examples?|samples?", re.IGNORECASE)
# Of projects with no lockfile below the top. More are a collection, and installing each would take minutes.
_MOST_UNLOCKED = 8
_USUAL = Choices()


def find(tree: Path, dirs: tuple[str, ...], report: Reporter, choices: Choices = _USUAL) -> list[Subproject]:
    """The projects of a git checkout: those in `dirs`, or else wherever tracked files mark one."""
    signs = list(tracked.ending_in(tree, sign_names()))
    if dirs:
        projects = _named(tree, dirs, choices, report)
    else:
        projects = _among(tree, signs, report)
        projects = _unmarked(tree, ".", choices, projects) + projects
    found = []
    for project in projects:
        project.choices = choices
        folder = project.ecosystem.folder
        inside = project.relative(folder) + "/"
        if folder and any(f"{name}/".startswith(inside) for name in signs):
            report.warn(
                f"{inside} is tracked by git, so it is left as it is, and the {project} is not installed."
            )
        else:
            found.append(project)
    return found


def find_on_disk(top: Path, start: Path) -> tuple[list[Subproject], list[str]]:
    """Without git: the projects in `start`, a folder of `top`, and every folder of installed packages there.

    A workspace member stands for its whole workspace.
    """
    if root := workspace_root(top, os.path.relpath(start, top)):
        start = top / root
    markers, installs = _walk(top, start)
    projects = _among(top, markers, Reporter())
    for ecosystem in ECOSYSTEMS:
        projects += _for_unclaimed_installs(top, ecosystem, installs, projects)
    return projects, sorted(installs)


def at(tree: Path, folder: str, report: Reporter) -> list[Subproject]:
    """The projects in exactly this folder: at most one for each ecosystem."""
    found = []
    for ecosystem in ECOSYSTEMS:
        if manager := ecosystem.detect(tree / folder, report):
            found.append(Subproject(tree, folder, ecosystem, manager))
    return found


def recorded(tree: Path, folder: str, manager_name: str) -> Subproject | None:
    """The project that the registry names. None if its manager is one that only a later release knows."""
    for ecosystem in ECOSYSTEMS:
        for manager in ecosystem.managers:
            if manager.name == manager_name:
                return Subproject(tree, folder, ecosystem, manager)
    return None


def workspace_root(top: Path, folder: str) -> str | None:
    """The folder in `top` whose workspace this one is a member of. Its lockfile and manager rule there."""
    above = folder
    while above != ".":
        above = posixpath.dirname(above) or "."
        for project in at(top, above, Reporter()):
            if folder in map(project.relative, project.members):
                return above
    return None


def project_signs() -> set[str]:
    """The names of the files that mark a project, whether or not anything is installed for it."""
    return _markers().union(*(ecosystem.build_files for ecosystem in ECOSYSTEMS))


def sign_names() -> tuple[str, ...]:
    """The names of all the tracked files that tell where the projects are."""
    return tuple(sorted(project_signs().union(*(ecosystem.tracked_signs for ecosystem in ECOSYSTEMS))))


def may_be_in_a_project(path: str) -> bool:
    """False for a file among fixtures, examples or installed packages."""
    return not any(map(_holds_no_projects, path.split("/")[:-1]))


class _Projects:
    """Collects projects, outer ones first, and leaves out the members of a workspace that it has."""

    def __init__(self) -> None:
        self.found: list[Subproject] = []
        self._covered: set[tuple[Ecosystem, str]] = set()

    def covers(self, ecosystem: Ecosystem, folder: str) -> bool:
        return (ecosystem, folder) in self._covered

    def add(self, project: Subproject) -> None:
        if self.covers(project.ecosystem, project.dir):
            return
        self.found.append(project)
        for folder in (".", *project.members):
            self._covered.add((project.ecosystem, project.relative(folder)))


def _named(tree: Path, dirs: tuple[str, ...], choices: Choices, report: Reporter) -> list[Subproject]:
    """The projects in the folders of `deps.dirs`."""
    folders = {_checked(tree, folder) for folder in dirs}
    roots = [workspace_root(tree, folder) for folder in folders]
    folders.update(filter(None, roots))
    projects = _Projects()
    for folder in sorted(folders, key=_top_first):
        here = at(tree, folder, report)
        here += _unmarked(tree, folder, choices, here)
        if not here:
            report.warn(f"`deps.dirs` names {folder}, where this branch has no project to install.")
        for project in here:
            projects.add(project)
    return projects.found


def _unmarked(tree: Path, folder: str, choices: Choices, known: list[Subproject]) -> list[Subproject]:
    """The projects in this folder that no file of a fixed name marks."""
    taken = [project.ecosystem for project in known if project.dir == folder]
    found = []
    for ecosystem in ECOSYSTEMS:
        if ecosystem not in taken and (manager := ecosystem.detect_unmarked(tree / folder, choices)):
            found.append(Subproject(tree, folder, ecosystem, manager))
    return found


def _among(tree: Path, paths: list[str], report: Reporter) -> list[Subproject]:
    """The projects that these files mark."""
    markers = _markers()
    marked: dict[str, set[str]] = {}
    for folder, name in map(posixpath.split, paths):
        if name in markers and not any(map(_holds_no_projects, folder.split("/"))):
            marked.setdefault(folder or ".", set()).add(name)
    projects = _Projects()
    lockfiles = _lockfiles()
    for folder in sorted(marked, key=_top_first):
        if folder != "." and marked[folder].isdisjoint(lockfiles):
            if _is_worth_a_warning(tree, folder, marked[folder], projects.found):
                report.warn(f"{folder} has no tracked lockfile, and was left out. Name it in `deps.dirs`.")
            continue
        for project in at(tree, folder, report):
            if not project.ecosystem.is_incidental(project) and not _can_wait(project):
                projects.add(project)
    unlocked = _unlocked_below_the_top(tree, marked, projects)
    unlocked += _hinted_at(tree, paths, projects.found + unlocked)
    if len(unlocked) > _MOST_UNLOCKED:
        folders = some([project.dir for project in unlocked])
        report.warn(
            f"{folders} have no lockfile, and were left out. Name those that you need in `deps.dirs`."
        )
        unlocked = []
    return sorted(projects.found + unlocked, key=lambda project: _top_first(project.dir))


def _can_wait(project: Subproject) -> bool:
    """Whether `_unlocked_below_the_top` decides on this project."""
    return project.dir != "." and not project.lockfile and project.ecosystem.unlocked_below_the_top


def _unlocked_below_the_top(tree: Path, marked: dict[str, set[str]], others: _Projects) -> list[Subproject]:
    """They come last, because a locked project anywhere may install them as its members."""
    projects = _Projects()
    for folder in sorted(marked):
        for ecosystem in ECOSYSTEMS:
            if not ecosystem.unlocked_below_the_top or marked[folder].isdisjoint(ecosystem.manifests):
                continue
            if others.covers(ecosystem, folder):
                continue
            if manager := ecosystem.detect(tree / folder, Reporter()):
                project = Subproject(tree, folder, ecosystem, manager)
                if _can_wait(project) and not ecosystem.is_incidental(project):
                    projects.add(project)
    return projects.found


def _hinted_at(tree: Path, paths: list[str], known: list[Subproject]) -> list[Subproject]:
    """The subfolders with neither a lockfile nor a manifest. Within another project, such a one is a part of that."""
    found: list[Subproject] = []
    for ecosystem in ECOSYSTEMS:
        folders = {ecosystem.hinted_folder(tree, path) for path in paths if may_be_in_a_project(path)}
        for folder in sorted(filter(None, folders)):
            around = [each.path for each in known + found if each.ecosystem is ecosystem]
            if folder.startswith(".") or any(map((tree / folder).is_relative_to, around)):
                continue
            if ecosystem.detect(tree, Reporter()):
                continue
            if manager := ecosystem.detect(tree / folder, Reporter()):
                project = Subproject(tree, folder, ecosystem, manager)
                if _can_wait(project) and not ecosystem.is_incidental(project):
                    found.append(project)
    return found


def _is_worth_a_warning(tree: Path, folder: str, names: set[str], found: list[Subproject]) -> bool:
    """Whether a folder that has only manifests looks like a project that someone would miss."""
    if "/" in folder:
        return False
    for ecosystem in ECOSYSTEMS:
        if names.isdisjoint(ecosystem.manifests):
            continue
        if any(project.ecosystem is ecosystem and project.dir == "." for project in found):
            continue
        if ecosystem.wants_packages(tree / folder):
            return True
    return False


def _walk(top: Path, start: Path) -> tuple[list[str], list[str]]:
    """The marker files and the installs under `start`, relative to `top`."""
    marker_names = _markers()
    usual_names = {ecosystem.folder for ecosystem in ECOSYSTEMS}
    markers, installs = [], []
    mounted = set(map(str, mounts.within(start))) - {str(start)}
    for folder, subfolders, names in os.walk(start):
        here = os.path.relpath(folder, top)
        if folder in mounted or walk.too_deep(here):
            subfolders.clear()
            continue
        markers += [posixpath.normpath(f"{here}/{name}") for name in marker_names.intersection(names)]
        searched = []
        # A link that leads nowhere is listed among the files.
        for name in (*subfolders, *usual_names.intersection(names)):
            path = Path(folder, name)
            if any(ecosystem.is_install(path) for ecosystem in ECOSYSTEMS):
                installs.append(posixpath.normpath(f"{here}/{name}"))
            elif not (name.startswith(".") or _holds_no_projects(name) or os.path.lexists(path / ".git")):
                searched.append(name)
        subfolders[:] = searched
    return markers, installs


def _for_unclaimed_installs(
    top: Path, ecosystem: Ecosystem, installs: list[str], known: list[Subproject]
) -> list[Subproject]:
    """A project for each of this ecosystem's installs that belongs to none of the known ones."""
    if ecosystem.default_manager is None:
        return []
    projects = _Projects()
    for project in known:
        projects.add(project)
    before = len(projects.found)
    folders = [posixpath.dirname(name) or "." for name in installs if ecosystem.is_install(top / name)]
    for folder in sorted(folders):
        if not projects.covers(ecosystem, folder):
            manager = ecosystem.detect(top / folder, Reporter()) or ecosystem.default_manager
            projects.add(Subproject(top, folder, ecosystem, manager))
    return projects.found[before:]


def _lockfiles() -> set[str]:
    names = set(unhandled.LOCKFILES)
    for ecosystem in ECOSYSTEMS:
        for manager in ecosystem.managers:
            names.update(manager.lockfiles)
    return names


def _markers() -> set[str]:
    """The names of the files that may make a folder a project."""
    return _lockfiles().union(*(ecosystem.manifests for ecosystem in ECOSYSTEMS))


def _holds_no_projects(name: str) -> bool:
    if name and any(name.lower() == ecosystem.folder for ecosystem in ECOSYSTEMS):
        return True
    return bool(_NOT_PROJECTS.fullmatch(name))


def _top_first(folder: str) -> tuple[bool, str]:
    return folder != ".", folder


def _checked(tree: Path, folder: str) -> str:
    inside = Path(os.path.realpath(tree / folder)).is_relative_to(os.path.realpath(tree))
    if not inside or posixpath.isabs(folder):
        raise outside_the_tree(folder)
    return posixpath.normpath(folder)


def outside_the_tree(folder: str) -> UsageError:
    return UsageError(
        "bad_config",
        f"`deps.dirs` names {folder}, which is outside the tree.",
        "Give paths relative to the top of the repository.",
    )
