"""Whether a tree's branch goes with the tree, and deleting it."""

from wtsafe.branches import kept, landed
from wtsafe.git import history
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue.records import Rescue
from wtsafe.state import registry
from wtsafe.system import disk


def can_delete(project: Project, entry: Entry, tip: str) -> bool:
    if entry.branch == project.protected:
        return False
    # A branch that existed before its tree and gained no commits is someone else's, such as
    # `release`. Keep it, even if the protected branch contains all of it.
    untouched = tip == entry.base and tip != entry.landed
    if entry.attached and untouched:
        return False
    own_git_dir = registry.git_dir_of(project.state, entry)
    for worktree in project.worktrees_on(entry.branch):
        if worktree.git_dir != own_git_dir:
            return False
    return landed.adds_nothing(project, entry, tip)


def keep(project: Project, entry: Entry) -> str:
    """Leave the branch for a later `gc`, if wtsafe made it. Returns the reason, for people."""
    if entry.branch == project.protected:
        return "it is the protected branch"
    if (entry.attached or entry.adopted) and not kept.is_marked(project, entry.branch):
        return "it was there before its tree, so it is yours to delete"
    kept.mark(project, entry)
    return f"`{project.command('gc', '--landed')}` takes it once {project.protected} has its work"


def delete(project: Project, entry: Entry, tip: str, rescue: Rescue | None, report: Reporter) -> bool:
    """Delete a landed branch, if every commit that it or its reflog has is safe elsewhere. True if it went."""
    if not can_delete(project, entry, tip):
        return False
    git = project.git
    ref = f"refs/heads/{entry.branch}"
    # A branch that is needed to restore the tree as it was comes back from the rescue.
    held = [rescue.ref] if rescue else []
    with project.repo.admin_lock():
        commits = [tip, *history.reflog(git, ref)]
        if history.stranded(git, commits, without=entry.branch, held=held):
            return False
        result = git.run("update-ref", "-d", ref, tip, check=False, retry=True, own_process_group=True)
        if result.status:
            report.warn(f"the branch {entry.branch} has landed, but could not be deleted: {result.err}")
            return False
        section = f"branch.{entry.branch}"
        if any(key.rpartition(".")[0] == section for key in project.repo.settings):
            git.run("config", "--remove-section", section, check=False, retry=True, own_process_group=True)
            disk.sync_file(project.repo.common_dir / "config")  # git never syncs it
    return True
