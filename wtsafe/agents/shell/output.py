"""What a command prints, where its words alone tell. Empty where they don't."""

import os
from pathlib import Path

from wtsafe import layout
from wtsafe.agents.shell import command as shell_command
from wtsafe.agents.shell.command import Arguments, Command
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
        return os.path.dirname(words[0].rstrip("/")) or ("/" if words[0].startswith("/") else ".")
    if name == "git" and words[:1] == ["rev-parse"]:
        return _asked_of_git(command.cwd, [word for word in words[1:] if "--path-format" not in word])
    if folder := _listed(command):
        return f"{folder}/{UNKNOWN}"
    return command.listed if name in _FILTERS and _only_selects(command) else ""


def _asked_of_git(cwd: str | None, words: list[str]) -> str:
    around = layout.find_checkout(Path(cwd)) if cwd else None
    if around is None or len(words) != 1:
        return ""
    return str({"--show-toplevel": around.root, "--git-common-dir": around.common_dir}.get(words[0], ""))


def _listed(command: Command) -> str:
    """The folder, as the output spells it, whose files the command lists."""
    name, words = command.name, command.words[1:]
    if name == "find":
        return "" if _FIND_PRINTS_OTHER_TEXT.intersection(words) else shell_command.find_starts(words)[0]
    if name not in ("git", "grep", "rg"):
        return ""
    arguments = Arguments(words, _SEARCH_VALUED if name != "git" else ("-C", "-c"))
    operands, names_only = arguments.operands, arguments.has("-l", "--files-with-matches")
    if name == "git":
        verb = operands[0] if operands else ""
        lists = {"ls-files": True, "grep": names_only, "diff": arguments.has("--name-only")}
        return "." if lists.get(verb) else ""
    if not (names_only or arguments.has("--files")):
        return ""
    places = operands if arguments.has("-e", "--regexp", "-f", "--files") else operands[1:]
    if not places:
        return "."
    # It may be the value of an option that isn't in the table.
    return places[-1] if os.path.lexists(shell_command.resolve(command.cwd, places[-1]) or "") else ""


def _only_selects(command: Command) -> bool:
    """Whether it reads no file, and passes lines on whole."""
    arguments = Arguments(command.words[1:], ("-n",) if command.name in ("head", "tail") else ())
    return len(arguments.operands) == (command.name == "grep") and not arguments.has("-c", "-o")
