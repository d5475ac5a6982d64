"""Moving a tree's submodules to the commits that a sync has put in its index. Repeatable."""

import contextlib
import shlex
from pathlib import Path

from wtsafe import layout
from wtsafe.branches import remote
from wtsafe.git import plumbing
from wtsafe.git.gateway import Git
from wtsafe.git.plumbing import Entries
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.syncing import merging
from wtsafe.system import disk, mover
from wtsafe.trees import submodules


def follow(project: Project, tree: Path, before: Entries, after: Entries, report: Reporter) -> None:
    """`before` and `after` are the index entries that changed."""
    if any(_commit(lines) for lines in (*before.values(), *after.values())):
        # A commit that was never pushed is only in the submodule of the checkout that made it.
        others = [worktree.path for worktree in project.worktrees() if worktree.path != tree]
        _follow(tree, others, before, after, report)
        submodules.populate(tree, project.shared_root, report)


def _follow(tree: Path, others: list[Path], before: Entries, after: Entries, report: Reporter) -> None:
    for path, lines in after.items():
        old, new = _commit(before.get(path, [])), _commit(lines)
        is_checked_out = mover.reachable(tree, path) and layout.checkout_at(tree / path) is not None
        if new and is_checked_out:
            _move(tree / path, [other / path for other in others], old, new, report)
        elif new:
            with contextlib.suppress(OSError):
                (tree / path).mkdir(parents=True)
        elif old and not lines and is_checked_out:
            report.warn(
                f"{tree / path} is no longer a submodule. Delete it, or `git add -A` will bring it back"
            )
        elif old and not lines:
            with contextlib.suppress(OSError):
                (tree / path).rmdir()


def _move(folder: Path, others: list[Path], old: str, new: str, report: Reporter) -> None:
    git = Git(folder)
    at = git.maybe("rev-parse", "-q", "--verify", "HEAD")
    problem = ""
    if at not in (old, new):
        problem = "it has moved to a commit of its own"
    elif not _fetch(git, others, new):
        problem = "the new commit could not be fetched"
    elif at != new:
        report.step(f"updating the submodule {folder.name}")
        switch = ("checkout", "--quiet", "--detach", "--no-overwrite-ignore", "--no-recurse-submodules", new)
        if git.run("-c", "core.hooksPath=/dev/null", *switch, check=False, own_process_group=True).status:
            problem = "its uncommitted changes are in the way"
    if problem:
        command = shlex.join(["git", "-C", str(folder.parent), "submodule", "update", "--merge", folder.name])
        report.warn(
            f"the submodule {folder} was left as it is, since {problem}. "
            f"Update it before the next `git add -A`, which would undo the parent's change:  {command}"
        )
        return
    if old:
        _follow(folder, others, merging.changes(git, new, old), merging.changes(git, old, new), report)
    disk.sync_whole(folder, Path(git("rev-parse", "--absolute-git-dir")))


def _fetch(git: Git, others: list[Path], commit: str) -> bool:
    """Get the commit from another checkout's copy of the submodule, or else from its remote."""

    def has_it(git: Git) -> bool:
        return git.maybe("cat-file", "-e", f"{commit}^{{commit}}") is not None

    if has_it(git):
        return True
    options = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    for other in others:
        if layout.checkout_at(other) and has_it(Git(other)):
            # With the remote's branches, or a pushed commit would pass for one that only this tree has.
            refspecs = (commit, "refs/remotes/origin/*:refs/remotes/origin/*")
            git.run("-c", "protocol.file.allow=always", *options, str(other), *refspecs, check=False)
            break
    for wanted in ((), (commit,)):
        if not has_it(git):
            git.with_env(**remote.NO_PROMPTS).run_slow(*options, "origin", *wanted, deadline=remote.TIMEOUT)
    return has_it(git)


def _commit(lines: list[str]) -> str:
    """The commit that an index entry names, if it is a submodule's."""
    if lines and plumbing.is_submodule(lines) and not plumbing.is_conflict(lines):
        return plumbing.oid_of(lines)
    return ""
