"""One simple command: its options, and what it runs once wrappers such as `env` are taken off."""

import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from wtsafe.agents.shell.syntax import UNKNOWN

MAX_PATH = 4096


class Command(NamedTuple):
    words: Sequence[str]
    cwd: str | None  # None where it can't be known
    env: dict[str, str]  # what the script itself set for it
    writes: Sequence[str] = ()  # the targets of its redirects
    stdin: str = ""  # its heredoc, or what is piped in

    @property
    def name(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""

    @property
    def listed(self) -> str:
        """The files whose names are piped in, as one path whose last part is unknown."""
        return self.stdin if self.stdin.endswith(f"/{UNKNOWN}") else ""


class Arguments:
    """Words sorted into options and operands. `valued` names the options that take a value.

    With `stop`, the first operand ends the options, as for a program that runs another.
    """

    def __init__(self, words: Sequence[str], valued: Collection[str] = (), *, stop: bool = False) -> None:
        self.options: dict[str, str] = {}
        self.operands: list[str] = []
        self.after_dashes: list[str] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                self.after_dashes = list(rest)
                self.operands += self.after_dashes
            elif word.startswith("--"):
                name, equals, given = word.partition("=")
                self.options[name] = next(rest, "") if name in valued and not equals else given
            elif word.startswith("-") and word != "-":
                for index, letter in enumerate(word[1:MAX_PATH], 2):
                    takes = f"-{letter}" in valued
                    self.options[f"-{letter}"] = (word[index:] or next(rest, "")) if takes else ""
                    if takes:
                        break
            else:
                self.operands += [word, *rest] if stop else [word]

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def get(self, *names: str) -> str | None:
        return next((self.options[name] for name in names if name in self.options), None)


def resolve(cwd: str | None, word: str) -> str | None:
    """The absolute path that `word` names. Only its last part may be unknown."""
    if not word or len(word) > MAX_PATH or word[0] == UNKNOWN or UNKNOWN in os.path.dirname(word):
        return None
    if cwd is None and not os.path.isabs(word):
        return None
    return os.path.join(cwd or "/", word.replace(UNKNOWN, "_"))


def enter(cwd: str | None, word: str) -> str | None:
    """The folder after `cd word`. One that isn't there yet is unknown: it may be about to be cloned."""
    path = None if UNKNOWN in word else resolve(cwd, word or ".")
    if path is None:
        return None
    return next((place for place in (os.path.normpath(path), path) if os.path.isdir(place)), None)


# Programs that run the rest of their words: their options with a value, and how many operands come first.
_WRAPPERS: dict[str, tuple[tuple[str, ...], int]] = {
    "builtin": ((), 0),
    "command": ((), 0),
    "doas": (("-u",), 0),
    "env": (("-u", "--unset", "-C", "--chdir", "-S", "--split-string"), 0),
    "exec": (("-a",), 0),
    "flock": (("-w", "--timeout", "-E"), 1),
    "ionice": (("-c", "-n"), 0),
    "nice": (("-n", "--adjustment"), 0),
    "nohup": ((), 0),
    "setsid": ((), 0),
    "stdbuf": (("-i", "-o", "-e"), 0),
    "sudo": (("-u", "--user", "-g", "--group", "-D", "--chdir"), 0),
    "time": (("-f", "-o"), 0),
    "timeout": (("-k", "--kill-after", "-s", "--signal"), 1),
    "uvx": (("--from", "--with", "--python"), 0),
    "xargs": (("-I", "-n", "-P", "-L", "-d", "-a", "-E", "-s"), 0),
}


def wrapped(command: Command) -> Iterator[Command]:
    """The commands that this one runs in its turn."""
    name, words = command.name, command.words[1:]
    if name in _WRAPPERS:
        yield from _unwrap(command)
    elif name in ("uv", "pipx", "poetry") and words[:1] == ["run"]:
        inner = Arguments(words[1:], ("--with", "--python", "--spec", "--project", "--directory"), stop=True)
        yield command._replace(words=inner.operands, cwd=enter(command.cwd, inner.get("--directory") or "."))
    elif name.startswith("python"):
        if "wtsafe" in words[:4] and words[words.index("wtsafe") - 1] == "-m":
            yield command._replace(words=words[words.index("wtsafe") :])
    elif name == "find":
        yield from _run_by_find(command)


def _unwrap(command: Command) -> Iterator[Command]:
    name = command.name
    valued, skipped = _WRAPPERS[name]
    arguments = Arguments(command.words[1:], valued, stop=True)
    words, env = arguments.operands[skipped:], dict(command.env)
    if name == "command" and arguments.has("-v", "-V"):
        return
    if name in ("env", "sudo"):
        words = (arguments.get("-S", "--split-string") or "").split() + words
        env.pop(arguments.get("-u", "--unset") or "", None)
        count = next((index for index, word in enumerate(words) if "=" not in word), len(words))
        env.update(word.partition("=")[::2] for word in words[:count])
        words = words[count:]
        command = command._replace(cwd=enter(command.cwd, arguments.get("-C", "-D", "--chdir") or "."))
    elif name == "xargs" and words:
        slot = arguments.get("-I") or ("{}" if arguments.has("-i") else "")
        item = command.listed or UNKNOWN
        words = [word.replace(slot, item) for word in words] if slot else [*words, item]
        command = command._replace(stdin="")
    yield command._replace(words=words, env=env)


def find_starts(words: Sequence[str]) -> list[str]:
    """The folders that `find` searches, given its arguments."""
    rest = itertools.dropwhile(lambda word: word in ("-H", "-L", "-P"), words)
    return list(itertools.takewhile(lambda word: not word.startswith(("-", "(", "!")), rest))[:20] or ["."]


def _run_by_find(command: Command) -> Iterator[Command]:
    words = command.words[1:]
    actions = [index for index, word in enumerate(words) if word in ("-exec", "-execdir")][:20]
    for start in find_starts(words):
        found = f"{start}/{UNKNOWN}"
        if "-delete" in words:
            yield command._replace(words=["rm", "--", found])
        for index in actions:
            inner = itertools.takewhile(lambda word: word not in (";", "+"), words[index + 1 :])
            if words[index] == "-exec":
                yield command._replace(words=[word.replace("{}", found) for word in inner])
            else:
                beside = [word.replace("{}", f"./{UNKNOWN}") for word in inner]
                yield command._replace(words=beside, cwd=enter(command.cwd, start))
