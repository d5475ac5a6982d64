"""One simple command: its words, its options, and the paths that they name."""

import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from wtsafe.agents.shell.syntax import UNKNOWN

MAX_PATH = 4096
_MAX_MATCHES = 200


class Command(NamedTuple):
    words: Sequence[str]
    cwd: str | None  # None where it can't be known
    env: dict[str, str]  # what the script itself set for it
    writes: Sequence[str] = ()  # the targets of its redirects
    stdin: str = ""  # its heredoc, or what is piped in
    from_package: bool = False  # a launcher such as `npx` runs it

    @property
    def name(self) -> str:
        name = os.path.basename(self.words[0]) if self.words else ""
        # pip3.12 is pip3.
        stem, _, minor = name.partition(".")
        return stem if minor.isdigit() else name

    @property
    def listed(self) -> str:
        """The files whose names are piped in, as lines with a path whose last part is unknown."""
        return self.stdin if f"/{UNKNOWN}" in self.stdin else ""


class Arguments:
    """Words sorted into options and operands. `valued` names the options that take a value.

    With `stop`, the first operand ends the options, as for a program that runs another.
    """

    def __init__(self, words: Sequence[str], valued: Collection[str] = (), *, stop: bool = False) -> None:
        self.options: dict[str, str] = {}
        self.operands: list[str] = []
        self.after_dashes: list[str] = []
        self.flags: list[str] = []  # the options without a value, as often as each was given
        rest = iter(words)
        for word in rest:
            if word == "--":
                self.after_dashes = list(rest)
                self.operands += self.after_dashes
            elif word.startswith("--"):
                name, equals, given = word.partition("=")
                self.options[name] = next(rest, "") if name in valued and not equals else given
                if name not in valued and not equals:
                    self.flags.append(name)
            elif word.startswith("-") and word != "-":
                self._read_short_options(word, rest, valued)
            else:
                self.operands.append(word)
                if stop:
                    self.operands.extend(rest)

    def _read_short_options(self, word: str, rest: Iterator[str], valued: Collection[str]) -> None:
        """Read a cluster such as `-am`. An option's value is the rest of the word, or else the next word."""
        for end, letter in enumerate(word[1:MAX_PATH], start=2):
            option = f"-{letter}"
            if option in valued:
                self.options[option] = word[end:] or next(rest, "")
                return
            self.options[option] = ""
            self.flags.append(option)

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def get(self, *names: str) -> str | None:
        """The value of the first of these options that was given."""
        return next((self.options[name] for name in names if name in self.options), None)


def resolve(cwd: str | None, word: str) -> str | None:
    """The absolute path that `word` names. Only its last part may be unknown."""
    if not word or len(word) > MAX_PATH:
        return None
    if word.startswith(UNKNOWN) or UNKNOWN in os.path.dirname(word):
        return None
    if cwd is None and not os.path.isabs(word):
        return None
    return os.path.join(cwd or "/", word.replace(UNKNOWN, "_"))


def enter(cwd: str | None, word: str) -> str | None:
    """The folder after `cd word`. One that isn't there yet is unknown: it may be about to be cloned."""
    path = None if UNKNOWN in word else resolve(cwd, word or ".")
    if path is None:
        return None
    # Like the shell, try `..` by name first, and only then through symlinks.
    for folder in (os.path.normpath(path), path):
        if os.path.isdir(folder):
            return folder
    first = matches(path)[0]
    return os.path.normpath(first) if os.path.isdir(first) else None


def expanded(word: str, cwd: str | None) -> list[str]:
    """A word with its wildcards filled in, spelt from `cwd` if it was."""
    pattern = resolve(cwd, word)
    if pattern is None or "*" not in word or UNKNOWN in word:
        return [word]
    prefix = "" if os.path.isabs(word) else os.path.join(cwd or "", "")
    return [path.removeprefix(prefix) for path in matches(pattern)]


def matches(path: str) -> list[str]:
    """The files that a wildcard path matches, or else the path itself."""
    wildcard_parts = sum("*" in part or "?" in part for part in path.split("/"))
    # More than two could walk the whole disk.
    if wildcard_parts not in (1, 2):
        return [path]
    import glob

    if found := sorted(itertools.islice(glob.iglob(path.replace("[", "[[]")), _MAX_MATCHES)):
        return found
    # A bracket is part of a name first, as in `app/[id]/*`, and only then a class of letters.
    if "[" in path and (found := sorted(itertools.islice(glob.iglob(path), _MAX_MATCHES))):
        return found
    # `../*/.next` is aimed at every sibling, whether or not it has one just now.
    folder, name = os.path.split(path.rstrip("/"))
    if "*" not in folder:
        return [path]
    return [os.path.join(each, name) for each in matches(folder)]
