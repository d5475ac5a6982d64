"""What a command runs in its turn, once a wrapper such as `env`, `xargs` or `find -exec` is taken off."""

import itertools
from collections.abc import Iterator, Sequence

from wtsafe.agents.shell.command import Arguments, Command, enter
from wtsafe.agents.shell.syntax import UNKNOWN

_MAX_FIND_PARTS = 20  # of its folders, and of its actions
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
        nested = Arguments(words[1:], ("--with", "--python", "--spec", "--project", "--directory"), stop=True)
        yield command._replace(
            words=nested.operands, cwd=enter(command.cwd, nested.get("--directory") or ".")
        )
    elif name.startswith("python"):
        if "wtsafe" in words[:4]:
            module = words.index("wtsafe")
            if words[module - 1] == "-m":
                yield command._replace(words=words[module:])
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
        assignments = list(itertools.takewhile(lambda word: "=" in word, words))
        for assignment in assignments:
            variable, _, value = assignment.partition("=")
            env[variable] = value
        words = words[len(assignments) :]
        command = command._replace(cwd=enter(command.cwd, arguments.get("-C", "-D", "--chdir") or "."))
    elif name == "xargs" and words:
        placeholder = arguments.get("-I")
        if not placeholder and arguments.has("-i"):
            placeholder = "{}"
        item = command.listed or UNKNOWN
        words = [word.replace(placeholder, item) for word in words] if placeholder else [*words, item]
        command = command._replace(stdin="")
    yield command._replace(words=words, env=env)


def find_starts(words: Sequence[str]) -> list[str]:
    """The folders that `find` searches, given its arguments."""
    rest = itertools.dropwhile(lambda word: word in ("-H", "-L", "-P"), words)
    folders = list(itertools.takewhile(lambda word: not word.startswith(("-", "(", "!")), rest))
    return folders[:_MAX_FIND_PARTS] or ["."]


def _run_by_find(command: Command) -> Iterator[Command]:
    words = command.words[1:]
    actions = [index for index, word in enumerate(words) if word in ("-exec", "-execdir")][:_MAX_FIND_PARTS]
    for start in find_starts(words):
        found = f"{start}/{UNKNOWN}"
        if "-delete" in words:
            yield command._replace(words=["rm", "--", found])
        for index in actions:
            nested = itertools.takewhile(lambda word: word not in (";", "+"), words[index + 1 :])
            if words[index] == "-exec":
                yield command._replace(words=[word.replace("{}", found) for word in nested])
            else:
                beside = [word.replace("{}", f"./{UNKNOWN}") for word in nested]
                yield command._replace(words=beside, cwd=enter(command.cwd, start))
