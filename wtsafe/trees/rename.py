"""Following `git branch -m`: a tree whose branch has a new name is that name's tree."""

from msgspec.structs import replace

from wtsafe.model import Entry
from wtsafe.project import Project
from wtsafe.state import events, registry


def follow(project: Project) -> None:
    """Record the new name of each tree's branch that was renamed. The tree's folder keeps its name."""
    for entry in project.entries():
        worktree = project.worktree(entry)
        if entry.phase != "ready" or not entry.branch or worktree is None:
            continue
        new = worktree.branch
        if not new or new in (entry.branch, project.protected) or not _was_renamed(project, entry, new):
            continue
        with registry.edit(project.state) as stored:
            current = stored.find(entry.branch)
            if current != entry or stored.find(new):
                continue
            stored.trees = [_with_new_name(each, entry.branch, new) for each in stored.trees]
        events.append(project.state, "rename", branch=new, before=entry.branch, path=entry.path)


def find(project: Project, name: str) -> Entry | None:
    """The tree of this branch, even if the branch has only just been given that name."""
    if entry := project.find(name):
        return entry
    follow(project)
    return project.find(name)


def find_by_any_name(project: Project, name: str) -> Entry | None:
    """Also by the name that it had before a rename, which whoever made the tree may go on using."""
    if entry := find(project, name):
        return entry
    path = None
    for event in events.read(project.state):
        if event["event"] == "rename" and event.get("before") == name:
            path = event.get("path")
        elif event["event"] in ("create", "adopt", "rename") and event.get("branch") == name:
            path = None  # the name has gone to another tree
        elif event["event"] == "remove" and event.get("path") == path:
            path = None
    if path is None or project.repo.tip(name):
        return None
    return project.find(str(path))


def _with_new_name(entry: Entry, old: str, new: str) -> Entry:
    if entry.parent == old:
        return replace(entry, parent=new)
    return replace(entry, branch=new) if entry.branch == old else entry


def _was_renamed(project: Project, entry: Entry, new: str) -> bool:
    """Git notes a rename in the branch's log. A switch to another branch leaves no such note."""
    if project.repo.tip(entry.branch):
        return False
    log = project.git.maybe("reflog", "show", "--format=%gs", f"refs/heads/{new}", "--") or ""
    return f"renamed refs/heads/{entry.branch} to " in log
