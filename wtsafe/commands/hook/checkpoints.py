"""Before a command discards work in the agent's own tree: is any at stake, and if so, a checkpoint."""

import os

from wtsafe.agents import queries
from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.effects import Discard
from wtsafe.agents.shell.syntax import UNKNOWN
from wtsafe.system import process

_NOT_TRACKED = (queries.UNTRACKED, queries.IGNORED)


def before(discards: list[Discard]) -> None:
    """Take at most one checkpoint of each tree."""
    for root in dict.fromkeys(discard.root for discard in discards):
        try:
            _take(root, [discard for discard in discards if discard.root == root])
        except Exception:
            # A tree that was removed meanwhile has had a rescue of its own.
            if os.path.lexists(os.path.join(root, ".git")):
                raise


def _take(root: str, discards: list[Discard]) -> None:
    """Git is asked first, since taking a checkpoint loads much more."""
    lost: dict[str, str] = {}
    for discard in discards:
        lost.update(_files_lost(discard))
    commits = any(map(_loses_commits, discards))
    if not lost and not commits:
        return
    from wtsafe.project import Project
    from wtsafe.trees import checkpoint

    checkpoint.take(Project.open(root), f"git {discards[0].verb}", commits=commits, doomed=lost)


def _files_lost(discard: Discard) -> dict[str, str]:
    """The paths at stake, each with git's status letters."""
    ignored = discard.files == "ignored"
    try:
        changes = queries.changes(discard.cwd, discard.paths, ignored=ignored)
    except process.QueryFailed:  # git doesn't take one of the paths, and may take the others
        changes = queries.changes(discard.root, ignored=ignored)
    if not discard.repositories:
        # Git lists the files of any other untracked folder one by one.
        nested = {name for name, code in changes.items() if code == queries.UNTRACKED and name.endswith("/")}
        changes = {name: code for name, code in changes.items() if name not in nested}
    if discard.files != "tracked":
        return {name: code for name, code in changes.items() if code in _NOT_TRACKED}
    # Files from another commit overwrite untracked ones of the same name.
    if discard.new_tip not in ("", "HEAD", "@"):
        return changes
    return {name: code for name, code in changes.items() if code not in _NOT_TRACKED}


def _loses_commits(discard: Discard) -> bool:
    """Whether moving the branch leaves commits on no other branch, here or on a remote."""
    place = checkouts.guarded(discard.root)
    if discard.new_tip in ("", "HEAD", "@") or place is None or place.tree is None:
        return False
    others = [f"--exclude={place.tree.branch}", "--branches", "--remotes"]
    new_tip = [] if UNKNOWN in discard.new_tip else [discard.new_tip]
    words = ["rev-list", "-1", "--ignore-missing", "HEAD", "--not", *others, *new_tip, "--"]
    return bool(queries.ask(discard.root, *words))
