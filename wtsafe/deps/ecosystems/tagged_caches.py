"""What the tools that mark a folder with CACHEDIR.TAG write in it."""

import contextlib
import os
import re
from pathlib import Path

from wtsafe.deps.ecosystems.base import Recogniser

_TAG = "CACHEDIR.TAG"
_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
_ANY_TOOLS = r"CACHEDIR\.TAG|\.gitignore"
# Before a profile's folder there may be one for the platform, and one for the tool that ran Cargo.
_PROFILE = r"([^/]+/){1,3}"
_CARGO = (
    r"([^/]+/){0,2}(CACHEDIR\.TAG|\.rustc_info\.json|\.rustdoc_fingerprint\.json|\.future-incompat-report\.json)",
    _PROFILE + r"\.cargo-[\w-]*lock",
    _PROFILE + r"(\.fingerprint|build|incremental)/[^/]+-\w{12,}/.+",
    _PROFILE + r"(deps|examples)/([^/]+-[0-9a-f]{16}(\..+)?|[^/]+\.(d|o|a|so|dylib|rlib|rmeta|wasm))",
    r"([^/]+/)?(doc/.*\.(html|js|css|svg|png|woff2|txt|lock)|doc/static\.files/.+|package/.+\.crate)",
    r"tmp/.+|flycheck\d+/std(out|err)|cargo-timings/[^/]+\.html",
)
# By a word in the tag or in the folder's name.
_LAYOUTS = {
    "cargo": "|".join(_CARGO),
    "pytest": r"README\.md|[vd]/.+",
    "mypy": r"missing_stubs|\d+\.\d+/.+\.(json|ff|db|db-wal|db-shm)",
    "ruff": r"(\d[\d.]*|content)/(\d+|[0-9a-f]{12,}|\.tmp\w+)",
}


def is_tagged(folder: Path) -> bool:
    return _tag(folder).startswith(_SIGNATURE)


def recogniser(folder: Path) -> Recogniser:
    """An unknown tool's tag is believed for all but text, which a person may have written."""
    signs = f"{folder.name} {os.fsdecode(_tag(folder))}".lower()
    tool = next((name for name in _LAYOUTS if name in signs), None)
    if (folder / ".rustc_info.json").is_file():
        tool = "cargo"
    pattern = re.compile(f"{_ANY_TOOLS}|{_LAYOUTS[tool]}" if tool else _ANY_TOOLS, re.DOTALL)

    def made_by_tool(path: str) -> bool:
        if pattern.fullmatch(path[len(str(folder)) + 1 :]):
            return True
        if tool == "cargo":
            return _is_cargo_product(Path(path))
        return tool is None and not is_text(path)

    return made_by_tool


def _is_cargo_product(path: Path) -> bool:
    """A program or library at the top of a profile, or the list of its sources beside it."""
    profile = path.parent.parent if path.parent.name == "examples" else path.parent
    if not (profile / ".fingerprint").is_dir():
        return False
    if path.suffix in (".d", ".dSYM"):
        return True
    return path.with_suffix(".d").is_file() and not is_text(str(path))


def is_text(path: str) -> bool:
    if os.path.islink(path):
        return False
    with open(path, "rb") as stream:
        head = stream.read(4096)
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return is_utf16 or (bool(head) and b"\0" not in head)


def _tag(folder: Path) -> bytes:
    with contextlib.suppress(OSError):
        if (folder / _TAG).is_file():
            with open(folder / _TAG, "rb") as stream:
                return stream.read(1024)
    return b""
