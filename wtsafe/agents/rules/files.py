"""Which files a tool call or a plain shell command writes, and whether it may."""

import itertools
import os
from collections.abc import Iterator, Sequence

from wtsafe.agents.rules import checkouts, denials
from wtsafe.agents.rules.checkouts import Checkouts
from wtsafe.agents.shell.command import Arguments, Command, resolve
from wtsafe.agents.shell.syntax import UNKNOWN

# What the agent tools keep for themselves in a checkout: plans, memory, settings and their own worktrees.
_TOOL_FOLDERS = (".claude", ".codex", ".cursor", ".gemini", ".opencode")
_TOOL_FILES = ("plans", "agent-memory", "worktrees", "settings.", "hooks.json", "config.toml", "mcp.json")
_OPEN_FILES = ("opencode.json", "opencode.jsonc", "CLAUDE.local.md", ".git/info/exclude")
_DEPENDENCY_FOLDERS = ("node_modules", ".venv")
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_MAX_MATCHES = 200

# Programs that change each of their operands: their options with a value, and how many operands come first.
_WRITERS: dict[str, tuple[tuple[str, ...], int]] = {
    "chmod": ((), 1),
    "chown": ((), 1),
    "shred": (("-n", "-s"), 0),
    "sponge": ((), 0),
    "tee": ((), 0),
    "touch": (("-d", "--date", "-r", "--reference", "-t"), 0),
    "truncate": (("-s", "--size", "-r", "--reference"), 0),
}
_TARGET = ("-t", "--target-directory")
_COPIERS = {
    "cp": (*_TARGET, "-S"),
    "install": (*_TARGET, "-m", "--mode", "-o", "-g"),
    "ln": (*_TARGET, "-S"),
    "mv": (*_TARGET, "-S"),
    "rsync": (
        "-e",
        "-f",
        "--filter",
        "--exclude",
        "--include",
        "--exclude-from",
        "--files-from",
        "--link-dest",
    ),
}


def check_write(survey: Checkouts, cwd: str | None, word: str, what: str, *, follow: bool = True) -> None:
    """Deny a write to `word`. Without `follow`, a symlink there is replaced, not written through."""
    for path in _matches(resolve(cwd, word)):
        if not follow and os.path.islink(path):
            real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            place = survey.at(os.path.dirname(real))
        else:
            real = os.path.realpath(path)
            place = survey.at(real)
        if place and survey.closed(place) and not _belongs_to_tool(real, place.root):
            raise denials.closed(survey, place, f"{what} {word.replace(UNKNOWN, '*')}")


def patched_files(patch: str) -> list[str]:
    """The files in an `apply_patch` text."""
    return [line.partition(": ")[2].strip() for line in patch.split("\n") if line.startswith(_PATCH_HEADERS)]


def check(survey: Checkouts, command: Command) -> None:
    name, words, cwd = command.name, command.words[1:], command.cwd
    for target in command.writes:
        check_write(survey, cwd, target, "writing")
    if "--help" in words or "--version" in words:
        return
    if name in _COPIERS:
        _check_copy(survey, command)
    elif name in ("rm", "rmdir", "unlink"):
        for word in Arguments(words).operands:
            _check_removal(survey, cwd, word, "removing")
    else:
        for word in _written(command):
            check_write(survey, cwd, word, "writing")


def _written(command: Command) -> list[str]:
    name, words = command.name, command.words[1:]
    if name in _WRITERS:
        valued, skipped = _WRITERS[name]
        # `chmod -x FILE` has its mode among the options.
        mode_as_option = name == "chmod" and any(word in ("-x", "-w", "-r") for word in words)
        return Arguments(words, valued).operands[skipped - mode_as_option :]
    if name == "mkdir":
        folders = Arguments(words, ("-m", "--mode")).operands
        return [word for word in folders if not os.path.isdir(resolve(command.cwd, word) or "/")]
    if name in ("sed", "gsed", "perl"):
        return _edited_in_place(command)
    if name == "curl":
        target = Arguments(words, ("--output", *(f"-{letter}" for letter in "oAbdeFHmuwXx"))).get(
            "-o", "--output"
        )
        return [target] if target and target != "-" else []
    if name == "tar":
        return _unpacked_into(words)
    if name == "dd":
        return [word[3:] for word in words if word.startswith("of=")]
    if name in ("apply_patch", "applypatch"):
        return patched_files(words[0] if words else command.stdin)
    if name == "patch":
        arguments = Arguments(words, ("-d", "--directory", "-p", "-i", "--input", "-o", "--output"))
        target = arguments.get("-o", "--output") or next(iter(arguments.operands), ".")
        folder = arguments.get("-d", "--directory") or ""
        return [] if arguments.has("--dry-run") else [os.path.join(folder, target)]
    return []


def _unpacked_into(words: Sequence[str]) -> list[str]:
    # `tar xzf FILE` needs no dash.
    dashed = [f"-{word}" if index == 0 and word.isalpha() else word for index, word in enumerate(words)]
    arguments = Arguments(dashed, ("-f", "--file", "-C", "--directory"))
    if not arguments.has("-x", "--extract") or arguments.has("-O", "--to-stdout", "--to-command"):
        return []
    return [arguments.get("-C", "--directory") or "."]


def _edited_in_place(command: Command) -> list[str]:
    scripts = ("-e", "-E") if command.name == "perl" else ("-e", "--expression", "-f", "--file")
    # A backup suffix is no cluster of options, and macOS takes it as a word of its own.
    words = [word.partition(".")[0] if word.startswith("-") else word for word in command.words[1:] if word]
    words = [word for before, word in itertools.pairwise(["", *words]) if (before, word[0]) != ("-i", ".")]
    arguments = Arguments(words, (*scripts, "-M", "-m", "-I"), stop=command.name == "perl")
    if not arguments.has("-i", "--in-place"):
        return []
    return arguments.operands if arguments.has(*scripts) else arguments.operands[1:]


def _check_copy(survey: Checkouts, command: Command) -> None:
    name, cwd = command.name, command.cwd
    arguments = Arguments(command.words[1:], _COPIERS[name])
    sources = arguments.operands
    target = None if name == "rsync" else arguments.get(*_TARGET)
    if target is None and len(sources) > 1:
        *sources, target = sources
    elif target is None and name == "ln":
        target = "."
    if target is None or (name == "rsync" and (arguments.has("-n", "--dry-run") or ":" in target)):
        return
    path = resolve(cwd, target)
    into = bool(path and os.path.isdir(path)) and not arguments.has("-T", "--no-target-directory")
    if name == "ln" and path and os.path.islink(path) and arguments.has("-n", "-h", "--no-dereference"):
        into = False
    for source in sources:
        if name == "mv":
            _check_removal(survey, cwd, source, "moving")
        written = os.path.join(target, os.path.basename(source)) if into else target
        check_write(survey, cwd, written, "writing", follow=name in ("cp", "rsync"))
        if destination := resolve(cwd, written):
            symbolic = name == "ln" and arguments.has("-s", "--symbolic") and not arguments.has("-r")
            # A symlink's text counts from the link's folder. `ln -s ../shop/node_modules` means both.
            for start in (os.path.dirname(destination), cwd) if symbolic else (cwd,):
                _check_dependencies(survey, resolve(start, source), destination)


def _check_dependencies(survey: Checkouts, source: str | None, destination: str) -> None:
    parts = os.path.normpath(source or "/").split("/")
    folder = next((name for name in _DEPENDENCY_FOLDERS if name in parts), None)
    # One file taken out of a package, to read or to vendor, carries no state.
    if folder is None or (parts[-1] != folder and folder not in destination.split("/")):
        return
    origin = survey.at("/".join(parts[: parts.index(folder)]) or "/")
    target = survey.at(os.path.dirname(os.path.normpath(destination)))
    if origin and target and origin.root != target.root:
        raise denials.borrowed_dependencies(origin, target, folder)


def _check_removal(survey: Checkouts, cwd: str | None, word: str, what: str) -> None:
    check_write(survey, cwd, word, what, follow=False)
    # A folder further up takes whole checkouts with it.
    here = survey.at(survey.cwd)
    for path in _matches(resolve(cwd, word)):
        if here and os.path.isdir(path) and not os.path.islink(path):
            inside = os.path.join(os.path.realpath(path), "")
            if inside.startswith(f"{here.root}/") and here.checkout.linked:
                continue
            for other in (checkouts.shared_checkout(here), *checkouts.linked(here)):
                if other and other.root.startswith(inside) and survey.closed(other):
                    raise denials.closed(survey, other, f"{what} {word}")


def _matches(path: str | None) -> Iterator[str]:
    if path is None:
        return
    # More wildcards than this could walk the whole disk.
    if 0 < sum("*" in part or "?" in part for part in path.split("/")) <= 2:
        import glob

        if found := list(itertools.islice(glob.iglob(path.replace("[", "[[]")), _MAX_MATCHES)):
            yield from found
            return
    yield path


def _belongs_to_tool(path: str, root: str) -> bool:
    relative = path.removeprefix(f"{root}/")
    folder, _, rest = relative.partition("/")
    if folder not in _TOOL_FOLDERS:
        return relative in _OPEN_FILES
    # Where the home folder is the checkout, these hold the tools' whole state.
    at_home = root == os.path.realpath(os.path.expanduser("~"))
    return at_home or rest.startswith(_TOOL_FILES) or (not rest and not os.path.exists(path))
