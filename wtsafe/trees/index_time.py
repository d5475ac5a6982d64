"""Sparing `list` from reading a new tree's files again and again.

Git trusts a file's size and time only if the index was written in a later second. So after a checkout, each
`git status` reads the files, until a command writes the index again, which `list` never does. A detached
process therefore checks the files once, a second later, and dates the index anew. That takes none of git's
locks, so an agent's own commands can't fail on it.
"""

import contextlib
import os
import sys
import time
from pathlib import Path

from wtsafe.deps import freshness
from wtsafe.errors import WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.model import Entry
from wtsafe.project import Project, label
from wtsafe.state import registry
from wtsafe.system import locks, process
from wtsafe.trees import checkout, outdated

# An index this large has about a thousand files. Fewer are read in no time.
MIN_INDEX_BYTES = 80_000
_WAIT_SECONDS = 1.1


def renew_later(project: Project, entry: Entry) -> None:
    if _index(project, entry).stat().st_size >= MIN_INDEX_BYTES:
        # At normal priority, because others may have to wait for its lock.
        process.detach(__name__, str(project.home), entry.token, low_priority=False)


def renew(project: Project, entry: Entry) -> bool:
    """False if the tree has been edited or is in wtsafe's hands."""
    # Through the open file: if git puts another index in its place meanwhile, that one keeps its time.
    with open(_index(project, entry), "rb") as index:
        time.sleep(_WAIT_SECONDS)
        # The lock keeps a removal from taking our git for someone at work in the tree.
        with locks.try_lock(project.branch_lock_file(label(entry))) as ours:
            current = _ready(project, entry.token) if ours else None
            if current is None:
                return False
            tree = Path(entry.path)
            if Git(tree).maybe(*checkout.ASIDE, "diff-files", "--quiet", "--ignore-submodules") is None:
                return False
            expected = outdated.expected(project)
            old_mark = freshness.index_mark(tree, expected)
            os.utime(index.fileno())
            new_mark = freshness.index_mark(tree, expected)
            same_index = os.path.samestat(os.fstat(index.fileno()), _index(project, entry).stat())
            if same_index and current.index_mark == old_mark:
                registry.update(project.state, current, index_mark=new_mark)
    return True


def _ready(project: Project, token: str) -> Entry | None:
    return next((each for each in project.entries() if each.token == token and each.phase == "ready"), None)


def _index(project: Project, entry: Entry) -> Path:
    return registry.git_dir_of(project.state, entry) / "index"


def _renew_by_token(home: str, token: str) -> None:
    with contextlib.suppress(WtsafeError, OSError):
        project = Project.open(home)
        if entry := _ready(project, token):
            renew(project, entry)


if __name__ == "__main__":
    _renew_by_token(*sys.argv[1:])
