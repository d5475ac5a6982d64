"""Knowing that a version manager's shim will run the same program as before, without running it."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps.ecosystems import manifests

# Beside the folder of shims, where asdf and mise, nodenv and pyenv, proto, and Volta keep each version.
_VERSION_FOLDERS = ("installs/*/*", "versions/*", "tools/*/*", "tools/image/*/*")
_OWN_SETTINGS = ("version", ".prototools", "tools/user/platform.json")
_VARIABLES = ("ASDF_", "MISE_", "NODENV_", "PYENV_", "PROTO_", "VOLTA_")
_VERSION_FILE = re.compile(
    r"\.tool-versions.*|\.nvmrc|\.\w+-version|\.prototools.*|\.asdfrc|\.?mise.*\.(toml|lock)"
)
_IN_MISE_FOLDER = ("*.toml", "*.lock", "conf.d/*.toml")
# A template, or a version that is a folder, leads to files that we don't know.
_INDIRECT = re.compile(rb"\{[{%]|path:")


def is_shim(program: str) -> bool:
    found = Path(shutil.which(program) or "/")
    return found.parent.name == "shims" or found.resolve().name == "volta-shim"


def targets(program: str) -> list[Path]:
    """The installed programs among which the shim chooses."""
    home = _home(program)
    return sorted(path for folders in _VERSION_FOLDERS for path in home.glob(f"{folders}/bin/{program}"))


def state(program: str, folder: Path) -> list[object] | None:
    """All that decides what the shim runs in this folder. None if its version manager is an unknown one."""
    installed = targets(program)
    if not installed:
        return None
    chosen = []
    for path in _version_files(_home(program), folder):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as stream:
                chosen.append((path.name, stream.read(manifests.MANIFEST_BYTES)))
    if any(_INDIRECT.search(content) for _, content in chosen):
        return None
    # The shim itself, and the system's program, to which it may hand over.
    on_path = sorted({Path(part, program).resolve() for part in os.get_exec_path()})
    programs = [file_state(path) for path in (*on_path, *installed) if os.path.isfile(path)]
    return [programs, chosen, variables(_VARIABLES)]


def file_state(path: Path) -> list[object]:
    """Changes whenever the file is replaced or edited."""
    status = path.stat()
    return [path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def variables(prefixes: tuple[str, ...]) -> list[str]:
    return sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith(prefixes))


def _home(program: str) -> Path:
    return Path(shutil.which(program) or "/").parent.parent


def _version_files(home: Path, folder: Path) -> Iterator[Path]:
    """Nearest first."""
    mise_folders = []
    for place in dict.fromkeys([folder, *folder.parents, Path.home()]):
        for holder in (place, place / ".config"):
            names = sorted(os.listdir(holder)) if os.access(f"{holder}/", os.R_OK) else []
            yield from (holder / name for name in names if _VERSION_FILE.fullmatch(name))
            mise_folders += [holder / name for name in ("mise", ".mise") if name in names]
    mise_folders += [manifests.user_config() / "mise", Path("/etc/mise")]
    for place in mise_folders:
        yield from (path for pattern in _IN_MISE_FOLDER for path in sorted(place.glob(pattern)))
    yield from (home / name for name in _OWN_SETTINGS)
