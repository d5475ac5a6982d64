"""What a command prints, where its words alone tell. Empty where they don't."""

import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe import layout
from wtsafe.agents.shell import wrappers
from wtsafe.agents.shell.command import Arguments, Command, resolve
from wtsafe.agents.shell.syntax import UNKNOWN

_FILTERS = ("grep", "head", "sort", "tail", "uniq")
_FIND_PRINTS_OTHER_TEXT = {"-exec", "-execdir", "-printf", "-ls"}
_SEARCH_VALUED = (
    *("-e", "--regexp", "-f", "-m", "-g", "--glob", "-t", "--type"),
    *("--include", "--exclude", "--exclude-dir"),
)


def text(command: Command) -> str:
    """The command's output, if it only passes text on."""
    if command.name in ("echo", "printf"):
        return " ".join(command.words[1:]).replace("\\n", "\n")
    return command.stdin if command.words == ["cat"] else ""


def path(command: Command) -> str:
    """The path that it prints. A list of files is one path, whose last part is unknown."""
    name, words = command.name, list(command.words[1:])
    if name == "pwd":
        return command.cwd or ""
    if name == "dirname" and len(words) == 1 and UNKNOWN not in words[0]:
        fallback = "/" if words[0].startswith("/") else "."
        return os.path.dirname(words[0].rstrip("/")) or fallback
    if name == "git" and words[:1] == ["rev-parse"]:
        return _asked_of_git(command.cwd, [word for word in words[1:] if "--path-format" not in word])
    if folder := _listed(command):
        return f"{folder}/{UNKNOWN}"
    return command.listed if name in _FILTERS and _only_selects(command) else ""


def _asked_of_git(cwd: str | None, words: list[str]) -> str:
    around = layout.find_checkout(Path(cwd)) if cwd else None
    if around is None:
        return ""
    if words == ["--show-toplevel"]:
        return str(around.root)
    if words == ["--git-common-dir"]:
        return str(around.common_dir)
    return ""


def _listed(command: Command) -> str:
    """The folder, as the output spells it, whose files the command lists."""
    name, words = command.name, command.words[1:]
    if name == "find":
        return "" if _FIND_PRINTS_OTHER_TEXT.intersection(words) else wrappers.find_starts(words)[0]
    if name == "git":
        return "." if _git_lists_files(words) else ""
    if name not in ("grep", "rg"):
        return ""
    arguments = Arguments(words, _SEARCH_VALUED)
    if not arguments.has("-l", "--files-with-matches", "--files"):
        return ""
    searched = arguments.operands
    if not arguments.has("-e", "--regexp", "-f", "--files"):
        searched = searched[1:]  # the first is the pattern
    if not searched:
        return "."
    # It may be the value of an option that isn't in the table.
    last = searched[-1]
    return last if os.path.lexists(resolve(command.cwd, last) or "") else ""


def _git_lists_files(words: Sequence[str]) -> bool:
    arguments = Arguments(words, ("-C", "-c"))
    verb = arguments.operands[0] if arguments.operands else ""
    if verb == "grep":
        return arguments.has("-l", "--files-with-matches")
    if verb == "diff":
        return arguments.has("--name-only")
    return verb == "ls-files"


def _only_selects(command: Command) -> bool:
    """Whether it reads no file, and passes lines on whole."""
    arguments = Arguments(command.words[1:], ("-n",) if command.name in ("head", "tail") else ())
    expected_operands = 1 if command.name == "grep" else 0  # grep's pattern
    return len(arguments.operands) == expected_operands and not arguments.has("-c", "-o")
