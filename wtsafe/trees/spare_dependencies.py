"""Giving a spare the dependencies of its own commit, and leaving its checkout as git wrote it."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps import discover, provision
from wtsafe.deps.movable import make
from wtsafe.errors import WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.state import events
from wtsafe.system import files, locks
from wtsafe.trees import checkout, local_settings, prepare
from wtsafe.trees.scratch import scratch_tree

_LONGEST_WAIT_SECONDS = 300


def fill_store(project: Project, commit: str, report: Reporter) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the keys of the commit's store entries, and those of the installs that a spare gets besides."""
    options = _options(project)
    with (
        scratch_tree(project, commit) as (_, path),
        local_settings.for_install(project, local_settings.Recipient(path=path), report),
    ):
        stored = provision.fill(path, options, report)
        found = discover.find(path, options.dirs, Reporter(), options.choices)
        movable = [make.wanted_key(each, project.storage) for each in found]
    return tuple(sorted(stored)), tuple(filter(None, movable))


def add(project: Project, folder: Path, commit: str, report: Reporter) -> tuple[str, ...]:
    """Fill `deps` in the unfinished spare `folder`, and return the keys. A failure leaves that project out."""
    options = _options(project)
    if options.mode != "auto":
        return ()
    with _as_worktree(project, folder, commit) as tree:
        found = []
        with _unless_it_fails(project, report):
            found = discover.find(tree, options.dirs, Reporter(), options.choices)
        if not any(each.manager.storable or each.manager.movable for each in found):
            return ()
        keys: list[str] = []
        recipient = local_settings.Recipient(path=tree, settings_only=True)
        with local_settings.for_install(project, recipient, Reporter()):
            with _unless_it_fails(project, report):
                keys += provision.prepare(project.storage, _stored(project, tree, commit), folder / "deps")
            for each in found:
                with _unless_it_fails(project, report):
                    keys += filter(None, [make.make(each, commit, project.storage, folder / "deps", report)])
        _clean(project, tree, commit)
    return tuple(sorted(keys))


def _stored(project: Project, tree: Path, commit: str) -> tuple[str, ...]:
    # A spare has no submodules, and a workspace may reach into them.
    if (tree / ".gitmodules").exists():
        return fill_store(project, commit, Reporter())[0]
    return provision.fill(tree, _options(project), Reporter())


def wait_for_creates(project: Project) -> None:
    """A refill at low priority could hold a lock, in the store or a manager's cache, that a create waits for."""
    give_up = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < give_up:
        unfinished = [entry for entry in project.entries() if entry.phase in ("adding", "provisioning")]
        if not any(locks.is_held(project.branch_lock_file(label(entry))) for entry in unfinished):
            return
        time.sleep(0.5)


def _options(project: Project) -> provision.Options:
    return prepare.deps_options(project, prepare.PrepareOptions())


@contextlib.contextmanager
def _as_worktree(project: Project, folder: Path, commit: str) -> Iterator[Path]:
    """Let git work in the checkout, though the repository doesn't list it, under a name that can be searched for."""
    tree, git_dir = folder / files.new_token(), folder / "git"
    git_dir.mkdir()
    (git_dir / "HEAD").write_text(f"{commit}\n")
    (git_dir / "commondir").write_bytes(os.fsencode(project.repo.common_dir) + b"\n")
    os.rename(folder / "index", git_dir / "index")
    os.rename(folder / "tree", tree)
    (tree / ".git").write_text("gitdir: ../git\n")
    yield tree
    (tree / ".git").unlink()
    os.rename(tree, folder / "tree")
    os.rename(git_dir / "index", folder / "index")
    files.delete(git_dir)


def _clean(project: Project, tree: Path, commit: str) -> None:
    """Take out the settings that were lent, and undo whatever an install has done."""
    git = Git(tree)
    git(*checkout.ASIDE, "clean", "-ffdxq")
    checkout.write_files(project, git, commit, *checkout.PLAIN_INDEX)


@contextlib.contextmanager
def _unless_it_fails(project: Project, report: Reporter) -> Iterator[None]:
    try:
        yield
    except WtsafeError as error:
        report.warn(f"a spare goes without some dependencies: {error.message}")
        events.append(project.state, "refill_failed", cause=str(error))
