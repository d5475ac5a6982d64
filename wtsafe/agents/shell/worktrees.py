"""The worktrees of the repository around a folder, and what git and wtsafe print about them."""

import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.agents.shell.command import Arguments, enter

_PRINT_A_TREE = ("path", "create")


class ListedWorktree(NamedTuple):
    root: str
    branch: str  # empty if it is detached, or if only git can tell


def around(cwd: str | None) -> list[ListedWorktree]:
    """Every worktree, in git's order: the main one first."""
    here = layout.find_checkout(Path(cwd)) if cwd else None
    if here is None:
        return []
    common = here.common_dir
    main = common.parent if common.name == ".git" else common
    found = [ListedWorktree(str(main), _branch(common))]
    if os.path.isdir(common / "worktrees"):
        for name in sorted(os.listdir(common / "worktrees")):
            git_dir = common / "worktrees" / name
            if dot_git := layout.read_pointer(git_dir / "gitdir"):
                found.append(ListedWorktree(str(dot_git.parent), _branch(git_dir)))
    return found


def printed_by_git(cwd: str | None, words: list[str]) -> str:
    """The output of `git WORDS`, for the questions about where things are. Otherwise empty."""
    while words[:1] == ["-C"] and len(words) > 1:
        cwd, words = enter(cwd, words[1]), words[2:]
    if words == ["worktree", "list"]:
        return "\n".join(f"{root}  0000000 [{branch}]" for root, branch in around(cwd))
    if words == ["worktree", "list", "--porcelain"]:
        records = [f"worktree {root}\nHEAD 0\nbranch refs/heads/{branch}\n" for root, branch in around(cwd)]
        return "\n".join(records)
    if words[:1] != ["rev-parse"] or not cwd:
        return ""
    here = layout.find_checkout(Path(cwd))
    if here is None:
        return ""
    answers = {
        "--show-toplevel": here.root,
        "--git-common-dir": here.common_dir,
        "--git-dir": here.git_dir,
        "--absolute-git-dir": here.git_dir,
    }
    question = " ".join(word for word in words[1:] if "--path-format" not in word)
    if question.startswith(("--git-path hooks", "--git-path config", "--git-path refs/")):
        return f"{here.common_dir}/{question.removeprefix('--git-path ')}"
    return str(answers.get(question, ""))


def printed_by_wtsafe(cwd: str | None, words: list[str]) -> str:
    """The path that `wtsafe path`, or `wtsafe create` of a tree that exists, prints. Otherwise empty."""
    arguments = Arguments(words, ("--repo", "--owner", "--deps", "--nested", "--pr"))
    if len(arguments.operands) < 2 or arguments.has("--json", "--takeover"):
        return ""
    verb, branch = arguments.operands[:2]
    if verb not in _PRINT_A_TREE:
        return ""
    linked = around(enter(cwd, arguments.get("--repo") or "."))[1:]
    return next((each.root for each in linked if each.branch == branch), "")


def _branch(git_dir: Path) -> str:
    try:
        head = os.fsdecode((git_dir / "HEAD").read_bytes()).strip()
    except OSError:
        return ""
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else ""
