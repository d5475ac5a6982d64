"""The branches that wtsafe made, and kept when their trees went. `gc` takes them once they have landed.

The mark is in the branch's section of git's config, so git deletes it with the branch. A later branch of the
same name, or a copy under another, is never taken for one of these.
"""

from wtsafe.model import Entry
from wtsafe.project import Project

VERSION = "1"
_KEY = "wtsafekept"
_UNKNOWN = "-"


def mark(project: Project, entry: Entry) -> None:
    """Note the branch of a tree that is going, unless it was there before the tree."""
    if entry.attached or entry.adopted:
        return
    # What lies before a new branch's base is others' work. A remote's branch came with its own.
    base = entry.base
    if entry.track or entry.pull_request:
        base = entry.came_with or _UNKNOWN
    setting = (f"branch.{entry.branch}.{_KEY}", f"{VERSION} {base} {entry.branch}")
    with project.repo.admin_lock():
        project.git.run("config", *setting, check=False, retry=True, own_process_group=True)


def is_marked(project: Project, branch: str) -> bool:
    return any(entry.branch == branch for entry in every(project))


def every(project: Project) -> list[Entry]:
    """Each marked branch, as the entry of a tree that is no more."""
    found = []
    for key, value in project.repo.settings.items():
        if not key.endswith(f".{_KEY}"):
            continue
        version, _, rest = value.partition(" ")
        base, _, branch = rest.partition(" ")
        if version == VERSION and key == f"branch.{branch}.{_KEY}":
            found.append(_entry(branch, base))
    return found


def _entry(branch: str, base: str) -> Entry:
    """`base` is a commit, or the range of commits that a remote's branch came with."""
    if base == _UNKNOWN:
        return Entry(token="", branch=branch, path="", track=True)
    if ".." in base:
        return Entry(token="", branch=branch, path="", track=True, came_with=base)
    return Entry(token="", branch=branch, path="", base=base)
