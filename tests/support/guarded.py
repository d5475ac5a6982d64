"""Repositories with the guard in force, and hooks of someone else's beside it."""

from tests.support.repos import Repo
from wtsafe.guard import install
from wtsafe.progress import Reporter
from wtsafe.project import Project

OVERRIDE = {"WTSAFE_ALLOW_SHARED_COMMIT": "1"}


def ensure(repo, report=None):
    """What `create` does as its last step."""
    project = Project.open(repo)
    shared = project.shared_root
    return install.ensure(project.repo, project.policy, shared, report or Reporter())


def linked(repo, branch, *options):
    """A plain git worktree on a new branch."""
    path = repo.path.with_name(f"{repo.path.name}-{branch}")
    repo.git("worktree", "add", "-q", *(options or ("-b", branch)), path)
    return Repo(path)


def refuses_commits(repo):
    before = repo.head()
    tries = [repo.try_git("commit", "--allow-empty", "-m", "x", *extra) for extra in ([], ["--no-verify"])]
    return repo.head() == before and all(t.returncode and "commit refused" in t.stderr for t in tries)


def marking_hook(path, marks):
    """A hook that appends its name and its checkout's name to the file `marks`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\necho "{path.name} ${{PWD##*/}}" >>"{marks}"\n')
    path.chmod(0o755)


def marks_in(marks):
    return marks.read_text().splitlines() if marks.exists() else []


def hook_setup(repo):
    """All that decides which hooks run."""
    hooks = {path.name: (path.read_bytes(), path.stat().st_mode) for path in (repo / ".git/hooks").glob("*")}
    return (repo / ".git/config").read_text(), hooks
