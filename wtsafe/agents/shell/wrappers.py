"""What a command runs in its turn, once a wrapper such as `env`, `xargs` or `find -exec` is taken off."""

import itertools
import os
from collections.abc import Iterator, Sequence

from wtsafe.agents.shell import find, programs
from wtsafe.agents.shell.command import Arguments, Command, enter
from wtsafe.agents.shell.syntax import UNKNOWN

_MAX_ITEMS = 50  # of those that xargs is given
# Programs that run the rest of their words: their options with a value, and how many operands come first.
_WRAPPERS: dict[str, tuple[tuple[str, ...], int]] = {
    "builtin": ((), 0),
    "command": ((), 0),
    "corepack": ((), 0),
    "cross-env": ((), 0),
    "caffeinate": (("-t", "-w"), 0),
    "doas": (("-u",), 0),
    "dotenv": (("-e", "-f", "-v"), 0),
    "env": (("-u", "--unset", "-C", "--chdir", "-S", "--split-string"), 0),
    "exec": (("-a",), 0),
    "flock": (("-w", "--timeout", "-E"), 1),
    "ionice": (("-c", "-n"), 0),
    "nice": (("-n", "--adjustment"), 0),
    "nocorrect": ((), 0),
    "noglob": ((), 0),
    "nohup": ((), 0),
    "parallel": (("-j", "--jobs", "-I", "-n"), 0),
    "repeat": ((), 1),
    "setsid": ((), 0),
    "stdbuf": (("-i", "-o", "-e"), 0),
    "sudo": (("-u", "--user", "-g", "--group", "-D", "--chdir"), 0),
    "time": (("-f", "-o"), 0),
    "timeout": (("-k", "--kill-after", "-s", "--signal"), 1),
    "xvfb-run": (("-n", "-s"), 0),
    "xargs": (("-I", "-n", "-P", "-L", "-d", "-a", "-E", "-s"), 0),
}
# Programs that run a package's command, with the verbs that make them do so.
_LAUNCHERS = {
    "bun": ("x",),
    "bundle": ("exec",),
    "bunx": (),
    "conda": ("run",),
    "hatch": ("run",),
    "mise": ("exec", "x"),
    "npm": ("exec", "x"),
    "npx": (),
    "pdm": ("run",),
    "pipenv": ("run",),
    "pipx": ("run",),
    "pnpm": ("exec", "dlx"),
    "pixi": ("run",),
    "pnpx": (),
    "poetry": ("run",),
    "rye": ("run",),
    "uv": ("run",),
    "uvx": (),
    "yarn": ("exec", "dlx", "run"),
}
_FD = ("fd", "fdfind")
_LAUNCHER_FOLDER = ("--directory", "-C", "--dir", "--cwd")
_LAUNCHER_VALUED = (
    *_LAUNCHER_FOLDER,
    *("--with", "--python", "--spec", "--project", "--from", "-p", "--package", "--prefix", "--filter"),
    *("--group", "--extra", "-n", "--name"),
)


def runs_another(command: Command) -> bool:
    """Whether its words may be another program's, which is judged in its turn."""
    return command.name in (*_WRAPPERS, *_LAUNCHERS, *_FD) or _runs_module(command)


def _runs_module(command: Command) -> bool:
    return command.name.startswith("python") and "-m" in command.words[1:4]


def wrapped(command: Command) -> Iterator[Command]:
    """The commands that this one runs in its turn."""
    name, words = command.name, command.words[1:]
    if name in _WRAPPERS:
        yield from _unwrap(command)
    elif name in _LAUNCHERS:
        yield from _launched(command)
    elif _runs_module(command):
        module = list(words[words.index("-m") + 1 :])
        if module:
            if not programs.is_known(module[0]):
                module[0] = module[0].rpartition(".")[2]  # grpc_tools.protoc
            # The folder stays, since it tells whose environment pip changes.
            module[0] = os.path.join(os.path.dirname(command.words[0]), module[0])
            yield command._replace(words=module)
    elif name == "find":
        yield from _run_by_find(command)
    elif name in _FD:
        yield from _run_by_fd(command)
    elif name == "direnv" and words[:1] == ["exec"]:
        yield command._replace(words=words[2:])
    elif name == "watch":
        script = " ".join(Arguments(words, ("-n", "--interval"), stop=True).operands)
        yield command._replace(words=["sh", "-c", script])
    elif name == "tmux" and "".join(words[:1]) in ("new", "new-session", "new-window", "split-window"):
        arguments = Arguments(words[1:], ("-c", "-e", "-n", "-s", "-t", "-x", "-y"), stop=True)
        cwd = enter(command.cwd, arguments.get("-c") or ".")
        yield command._replace(words=["sh", "-c", " ".join(arguments.operands)], cwd=cwd)


def _launched(command: Command) -> Iterator[Command]:
    arguments = Arguments(command.words[1:], _LAUNCHER_VALUED, stop=True)
    cwd = enter(command.cwd, arguments.get(*_LAUNCHER_FOLDER) or ".")
    if command.name == "pnpm":
        cwd = enter(cwd, arguments.get("--prefix") or ".")
    words = arguments.operands
    verbs = _LAUNCHERS[command.name]
    if words[:2] == ["tool", "run"]:  # the long form of uvx
        words = words[1:]
    if words and words[0] in verbs:
        arguments = Arguments(words[1:], _LAUNCHER_VALUED, stop=True)
        cwd = enter(cwd, arguments.get(*_LAUNCHER_FOLDER) or ".")
        words = arguments.operands
    elif verbs:
        needs_no_verb = command.name in ("pnpm", "yarn", "bun")
        if not (needs_no_verb and words and programs.is_known(words[0])):
            return
    if words:
        program = os.path.basename(words[0]).partition("@")[0]  # prettier@3
        if program == "cli" and words[0].startswith("@"):  # @angular/cli
            program = words[0][1:].partition("/")[0]
        rest = words[2:] if words[1:2] == ["--"] else words[1:]
        yield command._replace(words=[program, *rest], cwd=cwd, from_package=True)


def _unwrap(command: Command) -> Iterator[Command]:
    name = command.name
    valued, skipped = _WRAPPERS[name]
    arguments = Arguments(command.words[1:], valued, stop=True)
    words, env = arguments.operands[skipped:], dict(command.env)
    if name == "command" and arguments.has("-v", "-V"):
        return
    if name in ("cross-env", "env", "sudo"):
        words = (arguments.get("-S", "--split-string") or "").split() + words
        env.pop(arguments.get("-u", "--unset") or "", None)
        assignments = list(itertools.takewhile(lambda word: "=" in word, words))
        for assignment in assignments:
            variable, _, value = assignment.partition("=")
            env[variable] = value
        words = words[len(assignments) :]
        command = command._replace(cwd=enter(command.cwd, arguments.get("-C", "-D", "--chdir") or "."))
    elif name in ("parallel", "xargs") and words:
        yield from _run_by_xargs(command, arguments, words)
        return
    yield command._replace(words=words, env=env)


def _run_by_xargs(command: Command, arguments: Arguments, words: Sequence[str]) -> Iterator[Command]:
    placeholder = arguments.get("-I")
    uses_braces = command.name == "parallel" and any("{}" in word for word in words)
    if not placeholder and (uses_braces or arguments.has("-i")):
        placeholder = "{}"
    by_line = placeholder or command.listed or arguments.has("-0", "-d")
    items = command.stdin.splitlines() if by_line else command.stdin.split()
    for item in items[:_MAX_ITEMS] or [UNKNOWN]:
        filled = [word.replace(placeholder, item) for word in words] if placeholder else [*words, item]
        yield command._replace(words=filled, stdin="")


def _run_by_find(command: Command) -> Iterator[Command]:
    words = command.words[1:]
    actions = [index for index, word in enumerate(words) if word in ("-exec", "-execdir")][: find.MAX_PARTS]
    if not actions and "-delete" not in words:
        return
    for start in find.starts(words):
        for found in find.found(command.cwd, start, words):
            if "-delete" in words:
                yield command._replace(words=["rm", "--", found])
            for index in actions:
                nested = itertools.takewhile(lambda word: word not in (";", "+"), words[index + 1 :])
                if words[index] == "-exec":
                    yield command._replace(words=[word.replace("{}", found) for word in nested])
                else:
                    folder, name = os.path.split(found)
                    beside = [word.replace("{}", f"./{name}") for word in nested]
                    yield command._replace(words=beside, cwd=enter(command.cwd, folder))


def _run_by_fd(command: Command) -> Iterator[Command]:
    words = list(command.words[1:])
    for index, word in enumerate(words):
        if word in ("-x", "--exec", "-X", "--exec-batch"):
            nested = words[index + 1 :]
            if not any("{" in each for each in nested):
                nested.append("{}")
            for found in find.found_by_fd(command.cwd, words[:index]):
                yield command._replace(words=[each.replace("{}", found) for each in nested])
            return
