"""Before a command discards work in the agent's own tree: is any at stake, and if so, a checkpoint."""

from wtsafe.agents import queries
from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.effects import Discard
from wtsafe.agents.shell.syntax import UNKNOWN


def before(discards: list[Discard]) -> None:
    """Take at most one checkpoint of each tree. Git is asked first, since taking one loads much more."""
    for root in dict.fromkeys(discard.root for discard in discards):
        own = [discard for discard in discards if discard.root == root]
        files = any(map(_loses_files, own))
        commits = any(map(_loses_commits, own))
        if not files and not commits:
            continue
        from wtsafe.project import Project
        from wtsafe.trees import checkpoint

        ignored = any(discard.files == "ignored" for discard in own)
        checkpoint.take(Project.open(root), f"git {own[0].verb}", commits=commits, ignored=ignored)


def _loses_files(discard: Discard) -> bool:
    codes = set(queries.changes(discard.cwd, discard.paths, ignored=discard.files == "ignored").values())
    untracked = codes & {queries.UNTRACKED, queries.IGNORED}
    if discard.files != "tracked":
        return bool(untracked)
    # Files from another commit overwrite untracked ones of the same name.
    overwrites = discard.new_tip not in ("", "HEAD", "@")
    return bool(codes if overwrites else codes - untracked)


def _loses_commits(discard: Discard) -> bool:
    """Whether moving the branch leaves commits on no other branch, here or on a remote."""
    place = checkouts.guarded(discard.root)
    if discard.new_tip in ("", "HEAD", "@") or place is None or place.tree is None:
        return False
    others = [f"--exclude={place.tree.branch}", "--branches", "--remotes"]
    new_tip = [] if UNKNOWN in discard.new_tip else [discard.new_tip]
    words = ["rev-list", "-1", "--ignore-missing", "HEAD", "--not", *others, *new_tip, "--"]
    return bool(queries.ask(discard.root, *words))
