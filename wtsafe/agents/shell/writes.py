"""Which files a program such as `tee`, `sed -i` or `patch` writes, going by its words."""

import os
from collections.abc import Sequence

from wtsafe.agents.shell import find, programs, wrappers
from wtsafe.agents.shell.command import Arguments, Command, resolve

_CURL_VALUED = ("--output", "--output-dir", *(f"-{letter}" for letter in "oAbdeFHmuwXx"))
_CONTAINER_VALUED = (
    *("-v", "--volume", "-w", "--workdir", "-e", "--env", "--env-file", "-u", "--user", "-p"),
    *("--name", "--network", "--platform"),
)
_SQL_CHANGES = ("alter ", "create ", "delete ", "drop ", "insert ", "update ")
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_INLINE_OPTIONS = {
    "bun": ("-e", "--eval"),
    "node": ("-e", "--eval", "-p"),
    "python": ("-c",),
    "python3": ("-c",),
    "ruby": ("-e",),
    "tsx": ("-e", "--eval"),
}
_MAX_INLINE = 100_000  # characters
# Programs that change each of their operands: their options with a value, and how many operands come first.
_WRITERS: dict[str, tuple[tuple[str, ...], int]] = {
    "chgrp": ((), 1),
    "chmod": ((), 1),
    "chown": ((), 1),
    "fallocate": (("-l", "--length"), 0),
    "mkfifo": (("-m",), 0),
    "shred": (("-n", "-s"), 0),
    "sponge": ((), 0),
    "tee": ((), 0),
    "touch": (("-d", "--date", "-r", "--reference", "-t"), 0),
    "truncate": (("-s", "--size", "-r", "--reference"), 0),
}


def patched_files(patch: str) -> list[str]:
    """The files in an `apply_patch` text."""
    return [line.partition(": ")[2].strip() for line in patch.split("\n") if line.startswith(_PATCH_HEADERS)]


def files_written(command: Command) -> list[str]:
    """The files that the program itself writes, as its words spell them. Redirects are not included."""
    name, words = command.name, command.words[1:]
    if name in _WRITERS:
        valued, skipped = _WRITERS[name]
        # `chmod -x FILE` has its mode among the options.
        if name == "chmod" and any(word in ("-x", "-w", "-r") for word in words):
            skipped = 0
        arguments = Arguments(words, valued)
        paths = arguments.operands[skipped:]
        if arguments.has("-R", "--recursive"):
            return [each for path in paths for each in find.with_checkouts_below(command.cwd, path)]
        return paths
    if name == "mkdir":
        folders = Arguments(words, ("-m", "--mode")).operands
        return [word for word in folders if not os.path.isdir(resolve(command.cwd, word) or "/")]
    if name in ("sed", "gsed", "perl", "ruby"):
        return _edited_in_place(command) or _written_inline(command)
    if name == "curl":
        return _downloaded(Arguments(words, _CURL_VALUED))
    if name in ("tar", "gtar", "bsdtar"):
        return _written_by_tar(words)
    if name in ("awk", "gawk") and "inplace" in words:
        return Arguments(words, ("-i", "-v", "-F")).operands[1:]
    if name == "dd":
        return [word.removeprefix("of=") for word in words if word.startswith("of=")]
    if name in ("apply_patch", "applypatch"):
        return patched_files(words[0] if words else command.stdin)
    if name == "patch":
        arguments = Arguments(words, ("-d", "--directory", "-p", "-i", "--input", "-o", "--output"))
        target = arguments.get("-o", "--output") or next(iter(arguments.operands), ".")
        folder = arguments.get("-d", "--directory") or ""
        return [] if arguments.has("--dry-run") else [os.path.join(folder, target)]
    if name == "sqlite3":
        return _changed_database(command)
    if name in ("docker", "podman") and "run" in words[:1]:
        return _written_in_container(command)
    if wrappers.runs_another(command):
        return programs.written(command) or _written_inline(command)
    return programs.written(command) or programs.guessed(command) or _written_inline(command)


def _written_inline(command: Command) -> list[str]:
    """What a script writes that stands in the command itself, after `-c` or `-e` or as its input."""
    if command.name not in _INLINE_OPTIONS:
        return []
    options = _INLINE_OPTIONS[command.name]
    arguments = Arguments(command.words[1:], options, stop=True)
    source = arguments.get(*options)
    if source is None:
        source = command.stdin if arguments.operands[:1] in ([], ["-"]) else ""
    if not source or len(source) > _MAX_INLINE:
        return []
    from wtsafe.agents.shell import inline

    is_python = command.name.startswith("python")
    paths = inline.written_by_python(source) if is_python else inline.written_by_node_or_ruby(source)
    return [path for path in paths if os.path.isabs(path) or "chdir" not in source]


def _written_in_container(command: Command) -> list[str]:
    """The folder that is mounted where the container's command runs, if that command writes there."""
    arguments = Arguments(command.words[2:], _CONTAINER_VALUED, stop=True)
    inside = arguments.get("-w", "--workdir")
    mounts = (word.removeprefix("--volume=").split(":") for word in command.words)
    folder = next((mount[0] for mount in mounts if mount[1:] in ([inside], [inside, "rw"])), "")
    if not folder.startswith((".", "/")):  # a named volume
        return []
    paths = programs.written(command._replace(words=arguments.operands[1:]))
    return [os.path.join(folder, path) for path in paths if not os.path.isabs(path)]


def _changed_database(command: Command) -> list[str]:
    operands = [word for word in command.words[1:] if not word.startswith("-")]
    statements = ";".join([*operands[1:], command.stdin]).lower().split(";")
    changes = any(statement.lstrip().startswith(_SQL_CHANGES) for statement in statements)
    return [path for path in operands[:1] if changes and path != ":memory:"]


def _downloaded(arguments: Arguments) -> list[str]:
    target = "." if arguments.has("-O", "--remote-name") else arguments.get("-o", "--output")
    if not target or target == "-":
        return []
    return [os.path.join(arguments.get("--output-dir") or "", target)]


def _written_by_tar(words: Sequence[str]) -> list[str]:
    # `tar xzf FILE` needs no dash.
    dashed = list(words)
    if dashed and dashed[0].isalpha():
        dashed[0] = f"-{dashed[0]}"
    arguments = Arguments(dashed, ("-f", "--file", "-C", "--directory"))
    if arguments.has("-c", "--create"):
        archive = arguments.get("-f", "--file") or "-"
        return [] if archive == "-" else [archive]
    if not arguments.has("-x", "--extract") or arguments.has("-O", "--to-stdout", "--to-command"):
        return []
    return [arguments.get("-C", "--directory") or "."]


def _edited_in_place(command: Command) -> list[str]:
    is_language = command.name in ("perl", "ruby")
    scripts = ("-e", "-E") if is_language else ("-e", "--expression", "-f", "--file")
    words = _without_backup_suffix(command.words[1:])
    arguments = Arguments(words, (*scripts, "-M", "-m", "-I"), stop=is_language)
    if not arguments.has("-i", "--in-place"):
        return []
    return arguments.operands if arguments.has(*scripts) else arguments.operands[1:]


def _without_backup_suffix(words: Sequence[str]) -> list[str]:
    """Drop the `.bak` of `-i.bak`, which is no cluster of options, and of `-i .bak`, as macOS writes it."""
    kept = []
    previous = ""
    for word in words:
        if not word:
            continue
        if word.startswith("-"):
            word = word.partition(".")[0]
        is_suffix = previous == "-i" and word.startswith(".")
        if not is_suffix:
            kept.append(word)
        previous = word
    return kept
