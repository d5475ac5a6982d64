"""What a command prints, where its words alone tell. Empty where they don't."""

import os
import re
from collections.abc import Sequence

from wtsafe.agents.shell import find, processes, worktrees
from wtsafe.agents.shell.command import Arguments, Command, enter, expanded, matches, resolve
from wtsafe.agents.shell.syntax import MAX_WORD, UNKNOWN

_FILTERS = ("grep", "head", "sort", "tail", "uniq")
_PATH_OF_STATUS = ("-c4-", "{print$2}", "{print$NF}")  # ways to cut it from `git status -s`
_FIND_PRINTS_OTHER_TEXT = {"-exec", "-execdir", "-printf", "-ls"}
_SEARCH_VALUED = (
    *("-e", "--regexp", "-f", "-m", "-g", "--glob", "-t", "--type"),
    *("--include", "--exclude", "--exclude-dir"),
)


def text(command: Command) -> str:
    """The command's output, if it only passes text on."""
    words = list(command.words[1:])
    if command.name == "echo":
        if words[:1] in (["-e"], ["-n"]):
            del words[0]
        return " ".join(words).replace("\\n", "\n")
    if command.name == "printf" and words:
        if words[0] in ("%s", "%s\\n", "%s\\0"):
            return "\n".join(words[1:])
        return "" if "%" in words[0] else words[0].replace("\\n", "\n")
    return command.stdin if command.words == ["cat"] else ""


def path(command: Command) -> str:
    """The paths that it prints, a line each. A list of files is one path, whose last part is unknown."""
    name, words = command.name, list(command.words[1:])
    if name == "pwd":
        return command.cwd or ""
    if name == "xargs" and words == ["dirname"] and UNKNOWN not in command.stdin:
        return os.path.dirname(command.stdin)
    if name in ("dirname", "realpath", "readlink"):
        return _other_spelling(command)
    if name == "git" and (answer := worktrees.printed_by_git(command.cwd, words)):
        return answer
    if name == "wtsafe":
        return worktrees.printed_by_wtsafe(command.cwd, words)
    if found := _listed(command):
        return "\n".join(found)
    if found_processes := processes.listed(command):
        return found_processes
    if command.listed:
        return _filtered_list(command)
    if not 0 < len(command.stdin) <= MAX_WORD or UNKNOWN in "".join([command.stdin, *words]):
        return ""
    from wtsafe.agents.shell import filters

    return filters.apply(name, words, command.stdin)


def _filtered_list(command: Command) -> str:
    """What a filter makes of a list of files."""
    name, script = command.name, "".join(command.words[1:])
    if name in _FILTERS and _only_selects(command):
        return command.listed
    if name in ("awk", "cut") and script.replace(" ", "") in _PATH_OF_STATUS:
        return command.listed
    prefixes = re.fullmatch(r"s([|#,])\^\1([^|#,&]*)\1", script) if name == "sed" else None
    if prefixes:
        return "\n".join(prefixes[2] + line for line in command.listed.split("\n"))
    return ""


def _other_spelling(command: Command) -> str:
    arguments = Arguments(command.words[1:])
    if len(arguments.operands) != 1 or UNKNOWN in arguments.operands[0]:
        return ""
    (word,) = arguments.operands
    if command.name == "dirname":
        fallback = "/" if word.startswith("/") else "."
        return os.path.dirname(word.rstrip("/")) or fallback
    resolves = command.name == "realpath" or arguments.has("-f")
    absolute = resolve(command.cwd, word)
    return os.path.realpath(absolute) if absolute and resolves else ""


def _listed(command: Command) -> list[str]:
    """The files that the command lists, as the output spells them."""
    name, words, cwd = command.name, command.words[1:], command.cwd
    if name == "find" and not _FIND_PRINTS_OTHER_TEXT.intersection(words):
        return [each for start in find.starts(words) for each in find.found(cwd, start, words)]
    if name == "git" and _git_lists_files(words):
        return [f"./{UNKNOWN}"]
    if name in ("fd", "fdfind") and not {"-x", "-X", "--exec", "--exec-batch"}.intersection(words):
        return find.found_by_fd(cwd, words)
    if name == "ls":
        return _listed_by_ls(cwd, Arguments(words))
    if name in ("grep", "rg") and (folder := _searched(command)):
        return find.found(cwd, folder)
    return []


def _listed_by_ls(cwd: str | None, arguments: Arguments) -> list[str]:
    if set(arguments.options) - {"-1", "-A", "-d"}:
        return []
    found = []
    for word in arguments.operands or ["."]:
        folder = None if "*" in word or arguments.has("-d") else enter(cwd, word)
        if folder:
            found += [os.path.basename(path) for path in matches(f"{folder}/*") if os.path.lexists(path)]
        elif UNKNOWN not in word:
            found += expanded(word, cwd)
    return found


def _searched(command: Command) -> str:
    """The folder in which `grep` or `rg` looks for files to list."""
    arguments = Arguments(command.words[1:], _SEARCH_VALUED)
    if not arguments.has("-l", "--files-with-matches", "--files"):
        return ""
    searched = arguments.operands
    if not arguments.has("-e", "--regexp", "-f", "--files"):
        searched = searched[1:]  # the first is the pattern
    if not searched:
        return "."
    # It may be the value of an option that isn't in the table.
    last = searched[-1]
    return last if os.path.lexists(matches(resolve(command.cwd, last) or "")[0]) else ""


def _git_lists_files(words: Sequence[str]) -> bool:
    arguments = Arguments(words, ("-C", "-c"))
    verb = arguments.operands[0] if arguments.operands else ""
    if verb == "grep":
        return arguments.has("-l", "--files-with-matches")
    if verb == "diff":
        return arguments.has("--name-only")
    if verb == "status":
        return arguments.has("-s", "--short", "--porcelain")
    return verb == "ls-files"


def _only_selects(command: Command) -> bool:
    """Whether it reads no file, and passes lines on whole."""
    arguments = Arguments(command.words[1:], ("-n",) if command.name in ("head", "tail") else ())
    expected_operands = 1 if command.name == "grep" else 0  # grep's pattern
    return len(arguments.operands) == expected_operands and not arguments.has("-c", "-o")
