"""Whether a tree's work has reached the protected branch, here or on the remote."""

from wtsafe.git.landed import how_landed
from wtsafe.model import Entry
from wtsafe.project import Project


def targets(project: Project) -> list[str]:
    """The commits that work can have landed on. Look them up once when asking about many trees."""
    names = [f"refs/heads/{project.protected}", *filter(None, [project.upstream])]
    found = project.repo.refs(*names)
    return list(dict.fromkeys(found[name] for name in names if name in found))


def has_landed(project: Project, entry: Entry, tip: str, onto: list[str] | None = None) -> bool:
    """Whether the tree did some work, and all of it has landed. `onto` is `targets(project)`."""
    if tip == entry.base and tip != entry.landed:
        return False
    return adds_nothing(project, entry, tip, onto)


def adds_nothing(project: Project, entry: Entry, tip: str, onto: list[str] | None = None) -> bool:
    """Whether the protected branch has everything that `tip` has. True of an unused branch too."""
    onto = targets(project) if onto is None else onto
    taken = entry.landed_as if tip == entry.landed else ""
    if taken and any(project.repo.is_ancestor(taken, target) for target in onto):
        return True
    return any(how_landed(project.repo, tip, target) for target in onto)
