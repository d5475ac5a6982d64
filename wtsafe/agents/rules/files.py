"""Whether a tool call or a plain shell command may write, copy or remove the files that it names."""

import itertools
import os

from wtsafe import layout
from wtsafe.agents.rules import checkouts, denials, protection
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.rules.tool_files import belongs_to_tool
from wtsafe.agents.shell import writes
from wtsafe.agents.shell.command import Arguments, Command, matches, resolve
from wtsafe.agents.shell.syntax import UNKNOWN

_DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv")
# Variables that tell a program where its dependencies or its build are.
_DEPENDENCY_VARIABLES = (
    "NODE_PATH",
    "PATH",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "UV_PROJECT_ENVIRONMENT",
    "CARGO_TARGET_DIR",
)
_SHARED_IN_GIT = ("hooks", "config", "wtsafe")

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


def check_write(places: Checkouts, cwd: str | None, word: str, what: str, *, follow: bool = True) -> None:
    """Deny a write to `word`. Without `follow`, a symlink there is replaced, not written through."""
    for path in _matches(resolve(cwd, word)):
        if not follow and os.path.islink(path):
            real = os.path.join(layout.real_path(os.path.dirname(path)), os.path.basename(path))
            place = places.at(os.path.dirname(real))
        else:
            real = str(layout.real_path(path))
            place = places.at(real)
        protection.check_settings(places, os.path.normpath(path), f"{what} {word}")
        if place is None:
            continue
        if belongs_to_tool(real, place.root):
            if what in ("removing", "moving") and _holds_the_hooks(real) and places.is_off_limits(place):
                raise denials.for_people(places, place, f"{what} {word}")
        elif not places.may_change(place):
            raise denials.off_limits(places, place, f"{what} {word.replace(UNKNOWN, '*')}")
        elif _is_shared_in_git(real, place):
            advice = "Ask the user. To see who works here:  wtsafe list"
            raise denials.shared_by_all(place, f"{what} {word}", "all worktrees share it", advice)


def _holds_the_hooks(path: str) -> bool:
    return os.path.basename(path) in (".claude", "settings.local.json", "hooks.json")


def _is_shared_in_git(path: str, place: Place) -> bool:
    """For a bare repository, whose git folder lies in no checkout."""
    inside = path.removeprefix(f"{place.checkout.common_dir}/")
    return inside.partition("/")[0] in _SHARED_IN_GIT


def check(places: Checkouts, command: Command) -> None:
    """Raise a Denial if this command changes a file that the caller must leave alone."""
    name, words, cwd = command.name, command.words[1:], command.cwd
    for target in command.writes:
        check_write(places, cwd, target, "writing")
    if "--help" in words or "--version" in words:
        return
    _check_borrowing(places, command)
    if name in _COPIERS:
        _check_copy(places, command)
    elif name in ("rm", "rmdir", "unlink"):
        for word in Arguments(words).operands:
            _check_removal(places, cwd, word, "removing")
    else:
        for word in writes.files_written(command):
            check_write(places, cwd, word, f"{name} writing to")


def _check_borrowing(places: Checkouts, command: Command) -> None:
    """Deny running a program in one's own tree with another checkout's dependencies."""
    name, words = command.name, command.words[1:]
    borrowed = [part for each in _DEPENDENCY_VARIABLES for part in command.env.get(each, "").split(":")]
    borrowed = [part for part in borrowed if {*_DEPENDENCY_FOLDERS, "target"}.intersection(part.split("/"))]
    links_package = name in ("npm", "pnpm", "yarn", "bun") and "link" in words[:1]
    if links_package:
        borrowed += [word for word in words if "/" in word]
    elif name in ("pip", "pip3", "uv"):
        borrowed += [word for option, word in itertools.pairwise(words) if option in ("-e", "--editable")]
    elif name == "mount":
        borrowed += [word for word in Arguments(words).operands[:1] if word.endswith(_DEPENDENCY_FOLDERS)]
    elif name == "tar":
        arguments = Arguments(words, ("-C", "-f", "--exclude"))
        packed = [word for word in arguments.operands if word.rstrip("/").endswith(_DEPENDENCY_FOLDERS)]
        if arguments.has("-c") and arguments.get("-f") in (None, "-"):  # into a pipe
            borrowed += [os.path.join(arguments.get("-C") or "", word) for word in packed]
    here = places.at(command.cwd) if borrowed else None
    if here is None or not here.checkout.linked or places.is_off_limits(here):
        return
    for word in borrowed:
        origin = places.at(resolve(command.cwd, word))
        if origin and origin.state == here.state and origin.root != here.root:
            raise denials.borrowed_dependencies(
                origin, here, word.removeprefix(origin.root).strip("/") or "code"
            )


def _check_copy(places: Checkouts, command: Command) -> None:
    """Check what `cp`, `mv`, `ln`, `install` or `rsync` writes, removes and takes from another checkout."""
    name, cwd = command.name, command.cwd
    arguments = Arguments(command.words[1:], _COPIERS[name])
    sources, target = _sources_and_target(name, arguments)
    if target is None:
        return
    if name == "rsync":
        is_remote = ":" in target
        if is_remote or arguments.has("-n", "--dry-run"):
            return
    into_folder = _copies_into(name, arguments, resolve(cwd, target))
    makes_symlink = name == "ln" and arguments.has("-s", "--symbolic")
    for source in sources:
        if name == "mv" or arguments.has("--remove-source-files"):
            _check_removal(places, cwd, source, "moving")
        written = os.path.join(target, os.path.basename(source)) if into_folder else target
        check_write(places, cwd, written, "writing", follow=name in ("cp", "rsync"))
        destination = resolve(cwd, written)
        if not destination:
            continue
        # A symlink's text counts from the link's folder. `ln -s ../shop/node_modules` may mean either.
        if makes_symlink and not arguments.has("-r"):
            _check_dependencies(places, resolve(os.path.dirname(destination), source), destination)
        _check_dependencies(places, resolve(cwd, source), destination)


def _sources_and_target(program: str, arguments: Arguments) -> tuple[list[str], str | None]:
    operands = arguments.operands
    # rsync's -t means "keep the times".
    if program != "rsync" and arguments.has(*_TARGET):
        return operands, arguments.get(*_TARGET)
    if len(operands) > 1:
        return operands[:-1], operands[-1]
    if program == "ln":
        return operands, "."
    return operands, None


def _copies_into(program: str, arguments: Arguments, target: str | None) -> bool:
    """Whether the sources go inside the folder `target`, rather than replace it."""
    if not target or not os.path.isdir(target):
        return False
    if arguments.has("-T", "--no-target-directory"):
        return False
    if program == "ln" and os.path.islink(target):
        return not arguments.has("-n", "-h", "--no-dereference")
    return True


def _check_dependencies(places: Checkouts, source: str | None, destination: str) -> None:
    """Deny giving one checkout the dependency folder of another."""
    parts = os.path.normpath(source or "/").split("/")
    folder = next((name for name in _DEPENDENCY_FOLDERS if name in parts), None)
    if folder is None:
        return
    # One file taken out of a package, to read or to vendor, carries no state.
    if parts[-1] != folder and folder not in destination.split("/"):
        return
    origin = places.at("/".join(parts[: parts.index(folder)]) or "/")
    target = places.at(os.path.dirname(os.path.normpath(destination)))
    if origin and target and origin.root != target.root:
        raise denials.borrowed_dependencies(origin, target, folder)


def _check_removal(places: Checkouts, cwd: str | None, word: str, what: str) -> None:
    check_write(places, cwd, word, what, follow=False)
    # A folder further up takes whole checkouts with it.
    here = places.at(places.cwd)
    if here is None:
        return
    for path in _matches(resolve(cwd, word)):
        if not os.path.isdir(path) or os.path.islink(path):
            continue
        prefix = os.path.join(layout.real_path(path), "")
        if here.checkout.linked and prefix.startswith(f"{here.root}/"):
            continue
        for other in (checkouts.shared_checkout(here), *checkouts.linked(here)):
            if other and other.root.startswith(prefix) and places.is_off_limits(other):
                raise denials.off_limits(places, other, f"{what} {word}")


def _matches(path: str | None) -> list[str]:
    return matches(path) if path else []
