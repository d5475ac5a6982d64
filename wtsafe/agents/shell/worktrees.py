"""The worktrees of the repository around a folder, and what git and wtsafe print about them."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.agents.shell.command import Arguments, enter, matches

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


def below(folder: str) -> list[ListedWorktree]:
    """For a folder outside any checkout: the worktrees of the repository of its first child that has one."""
    children = (os.path.dirname(path) for path in matches(os.path.join(folder, "*/.git")))
    return next(filter(None, map(around, children)), [])


def printed_by_git(cwd: str | None, words: list[str]) -> str:
    """The output of `git WORDS`, for the questions about where things are. Otherwise empty."""
    while words[:1] == ["-C"] and len(words) > 1:
        cwd, words = enter(cwd, words[1]), words[2:]
    if words == ["worktree", "list"]:
        return "\n".join(f"{root}  0000000 [{branch}]" for root, branch in around(cwd))
    if words == ["worktree", "list", "--porcelain"]:
        records = [f"worktree {root}\nHEAD 0\nbranch refs/heads/{branch}\n" for root, branch in around(cwd)]
        return "\n".join(records)
    if not cwd or not words or words[0] not in ("branch", "for-each-ref", "rev-parse", "stash"):
        return ""
    here = layout.find_checkout(Path(cwd))
    if here is None:
        return ""
    if words[0] == "stash":
        return _stash_list(here) if words[1:] == ["list"] else ""
    if words[0] != "rev-parse":
        return _branches(here, words[0], Arguments(words[1:], ("--format",)))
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


def _branches(here: layout.Checkout, verb: str, arguments: Arguments) -> str:
    """A list of all branches, cut down to those that matter: the ones that are checked out."""
    everything = ([], ["refs/heads"], ["refs/heads/"]) if verb == "for-each-ref" else ([],)
    if arguments.operands not in everything or set(arguments.options) - {"--format", "--list", "-r"}:
        return ""
    if arguments.has("-r"):
        return "\n".join(f"  origin/{branch}" for _, branch in around(str(here.root)))
    lines = []
    # The others have a stand-in at each end, so that `head` and `tail` pick no real branch by mistake.
    other = ListedWorktree("", "some-branch")
    for root, branch in (other, *around(str(here.root)), other):
        mark = "*" if root == str(here.root) else "+"
        line = arguments.get("--format") or f"{mark} %(refname:short)"
        lines.append(line.replace("%(refname:short)", branch).replace("%(refname)", f"refs/heads/{branch}"))
    return "\n".join(lines)


def _stash_list(here: layout.Checkout) -> str:
    log = _read(here.common_dir / "logs/refs/stash")
    subjects = [line.partition("\t")[2] for line in reversed(log.splitlines())]
    return "\n".join(f"stash@{{{position}}}: {subject}" for position, subject in enumerate(subjects))


def printed_by_wtsafe(cwd: str | None, words: list[str]) -> str:
    """The paths that `wtsafe path`, `list --json`, or `create` of a tree that exists, print. Otherwise empty."""
    arguments = Arguments(words, ("--repo", "--owner", "--deps", "--nested", "--pr"))
    if arguments.operands == ["list"] and set(arguments.options) == {"--json"}:
        trees = [{"path": root, "branch": branch} for root, branch in around(cwd)[1:]]
        return json.dumps({"trees": trees})
    if len(arguments.operands) < 2 or arguments.has("--json", "--takeover"):
        return ""
    verb, branch = arguments.operands[:2]
    if verb not in _PRINT_A_TREE:
        return ""
    linked = around(enter(cwd, arguments.get("--repo") or "."))[1:]
    return next((each.root for each in linked if each.branch == branch), "")


def _branch(git_dir: Path) -> str:
    head = _read(git_dir / "HEAD").strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else ""


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
