"""Commits that are made only to answer a question. The repository gains nothing from them."""

import contextlib
import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wtsafe.git import plumbing
from wtsafe.git.gateway import Git, nul_separated
from wtsafe.project import Project

_OBJECTS = "GIT_OBJECT_DIRECTORY"
_PLAIN = ("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")


@contextlib.contextmanager
def throwaway(project: Project) -> Iterator[Project]:
    """The same project, except that the objects that git writes go to a temporary folder."""
    with project.repo.temporary_objects() as objects:
        trial = copy.copy(project)
        trial.repo = copy.copy(project.repo)
        trial.git = trial.repo.git = project.git.with_env(**{_OBJECTS: str(objects)}, **plumbing.IDENTITY)
        yield trial


def git_in(trial: Project, checkout: Path) -> Git:
    """Git in a checkout, with the objects of a `throwaway` project."""
    return Git(checkout, {_OBJECTS: trial.git.env[_OBJECTS]})


def with_edits(trial: Project, checkout: Path, head: str, uncommitted: list[str]) -> str:
    """A commit on `head` that has these paths as they now are in the checkout. Its index is left alone."""
    # A name that ends in a slash is a repository of its own.
    edits = [name for name in uncommitted if not name.endswith("/")]
    if not edits:
        return head
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        git = plumbing.with_index(git_in(trial, checkout), Path(folder, "index"))
        git(*_PLAIN, "read-tree", head)
        git(
            *_PLAIN,
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
            input=nul_separated(edits),
        )
        return plumbing.make_commit(git, git(*_PLAIN, "write-tree"), [head], "Uncommitted work")
