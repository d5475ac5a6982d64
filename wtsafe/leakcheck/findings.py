"""The propagation map: sorting written files into pieces of state, and saying how each travels."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps.ecosystems.node import tool_caches
from wtsafe.leakcheck import scan
from wtsafe.leakcheck.results import Carrier, Keys, LeakFinding, Place, Risk, Way, Write
from wtsafe.leakcheck.runs import Run

# Folders that several tools share, so that each name in them is a piece of its own.
_COMMON = re.compile(r"\.cache|\.vite|\.tmp|\.pnpm|@.*|lib|lib64|python[\d.]+|site-packages|node_modules")
_WORD = re.compile(rb"""[^\x00-\x20"'`:,;=|()\[\]{}<>\\]+""")
_BYTECODE = "**/__pycache__"
_OWN_PATH = b"/wtsafe-own-path"
_SAMPLE_FILES = 50
_SAMPLE_BYTES = 256 << 10

_FIXES: dict[Place, str] = {
    "dependencies": tool_caches.GENERAL_FIX,
    "tmpdir": "Give each tree its own TMPDIR; `wtsafe exec` does.",
    "user_cache": "Unless it is keyed by content, have the tool keep it in an ignored folder of the checkout.",
    "checkout": "Nothing, as long as it is ignored, and never copied to another checkout.",
}


class Cache(NamedTuple):
    place: Place
    name: str  # the same in every tree
    path: str  # as shown
    files: list[Path]
    keys: Keys


def of(run: Run, cached: Iterable[str]) -> list[Cache]:
    """The state that this run left. `cached` is what changed meanwhile in the user's cache folder."""
    top, folders = run.site.path, run.tree.folders
    groups: dict[tuple[Place, str], list[str]] = defaultdict(list)
    for path in run.state:
        folder = next((name for name in folders if path.startswith(f"{name}/")), "")
        groups["dependencies", _name(path, folder)].append(path)
    for path in run.temporary:
        groups["tmpdir", _name(path, "")].append(path)
    for path in cached:
        groups["user_cache", _name(path, "")].append(path)
    for name, path in _loose(run):
        groups["checkout", name].append(path)
    names = {os.fsencode(posixpath.basename(path)) for path in (*run.tree.rest, *run.tree.dependencies)}
    tops = {"tmpdir": (run.site.tmp, "$TMPDIR/"), "user_cache": (scan.user_cache(), f"{scan.user_cache()}/")}
    found = []
    for (place, name), paths in sorted(groups.items()):
        base, prefix = tops.get(place, (top, ""))
        shown = name if "*" in name else posixpath.commonpath(paths)
        members = [base / path for path in paths]
        found.append(Cache(place, name, prefix + shown, members, _keys(members, top, names)))
    return found


def describe(
    pieces: Sequence[Cache], writes: Sequence[Write], leaked: Container[Way], exercised: bool
) -> list[LeakFinding]:
    """`leaked` has the ways by which a trial went wrong. `exercised` is whether a donor had failed."""
    carriers = [_carrier(piece, write) for piece, write in zip(pieces, writes, strict=True)]
    # Behaviour beats the hint that the content gave.
    if "copy" in leaked and "copy" not in carriers:
        carriers = ["copy" if _may_travel(p) else c for p, c in zip(pieces, carriers, strict=True)]
    found = []
    for piece, write, carrier in zip(pieces, writes, carriers, strict=True):
        known = tool_caches.identify(piece.path)
        tool = known.tool if known else "python" if piece.name.endswith(_BYTECODE) else ""
        found.append(
            LeakFinding(
                path=piece.path,
                place=piece.place,
                tool=tool,
                files=len(piece.files),
                write=write,
                keys=piece.keys,
                carried_by=carrier,
                risk=_risk(piece, carrier, leaked, exercised),
                fix=known.fix if known and piece.place != "checkout" else _FIXES[piece.place],
            )
        )
    return found


def unexplained(folders: Sequence[str]) -> list[LeakFinding]:
    """For a leak through dependency folders that no file which the command wrote explains."""
    return [
        LeakFinding(
            path=folder,
            place="dependencies",
            tool="",
            files=0,
            write="unknown",
            keys="unknown",
            carried_by="copy",
            risk="suspect",
            fix="Install it in each tree, as `wtsafe create` does. `wtsafe deps check` may show what ties it to one.",
        )
        for folder in folders
    ]


def _name(path: str, folder: str) -> str:
    if "/__pycache__/" in path:
        return posixpath.join(folder, _BYTECODE)
    parts = path.removeprefix(f"{folder}/").split("/")
    depth = next((index for index, part in enumerate(parts) if not _COMMON.fullmatch(part)), len(parts))
    return posixpath.join(folder, *parts[: depth + 1])


def _loose(run: Run) -> Iterator[tuple[str, str]]:
    """Known tool state beside a dependency folder, which a copy of the whole project would take."""
    homes = {posixpath.dirname(folder) for folder in run.tree.folders}
    for path in run.written:
        for home in homes:
            if path in run.tree.rest and path.startswith(posixpath.join(home, "")):
                first = path[len(home) :].lstrip("/").partition("/")[0]
                if tool_caches.identify(first):
                    yield posixpath.join(home, first), path


def _keys(members: Sequence[Path], top: Path, names: Container[bytes]) -> Keys:
    """Whether the content names the project's files by the tree's own path, or without it."""
    absolute = relative = 0
    for path in members[:_SAMPLE_FILES]:
        data = scan.head(path, _SAMPLE_BYTES).replace(os.fsencode(top), _OWN_PATH)
        absolute += data.count(_OWN_PATH)
        # Bytecode names its source once, among any number of other strings.
        if path.suffix == ".pyc":
            continue
        for word in _WORD.findall(data):
            if not word.startswith(b"/") and _OWN_PATH not in word and (b"." in word or b"/" in word):
                relative += word.rpartition(b"/")[2] in names
    return "relative" if relative > absolute else "absolute" if absolute else "unknown"


def _may_travel(piece: Cache) -> bool:
    # Python checks bytecode against the source beside it.
    return piece.place == "dependencies" and not piece.name.endswith(_BYTECODE)


def _carrier(piece: Cache, write: Write) -> Carrier:
    if not _may_travel(piece):
        return "shared" if piece.place in ("tmpdir", "user_cache") else "nothing"
    if piece.keys != "absolute":
        return "copy"
    # A copy's entries name another tree, and match nothing. Through a link, two trees overwrite each other's.
    return "hard_link" if write == "in_place" else "nothing"


def _risk(piece: Cache, carrier: Carrier, leaked: Container[Way], exercised: bool) -> Risk:
    only_linked = "hard_link" in leaked and "copy" not in leaked
    if (
        (carrier == "copy" and "copy" in leaked)
        or (_may_travel(piece) and only_linked)
        or (piece.place == "tmpdir" and "tmpdir" in leaked)
    ):
        return "suspect"
    if carrier == "nothing":
        return "none"
    if piece.place == "user_cache" or (piece.keys != "absolute" and not exercised):
        return "not_exercised"
    return "not_observed"
