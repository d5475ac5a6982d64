"""Sorting the files that a run wrote into caches, and saying how each cache can reach another tree."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps import tool_state
from wtsafe.leakcheck import scan
from wtsafe.leakcheck.results import Carrier, Keys, LeakFinding, Place, Risk, Way, Write
from wtsafe.leakcheck.runs import Run

_WORD = re.compile(rb"""[^\x00-\x20"'`:,;=|()\[\]{}<>\\]+""")
_OWN_PATH = b"/wtsafe-own-path"
_SAMPLE_FILES = 50
_SAMPLE_BYTES = 256 << 10

_FIXES: dict[Place, str] = {
    "tmpdir": "Give each tree its own TMPDIR; `wtsafe exec` does.",
    "user_cache": "Unless it is keyed by content, have the tool keep it in an ignored folder of the checkout.",
    "checkout": "Nothing, as long as it is ignored, and never copied to another checkout.",
}


class Cache(NamedTuple):
    """Files that a run wrote and that belong together, such as all of `node_modules/.vite/vitest`."""

    place: Place
    name: str  # the same in every tree
    path: str  # as shown
    files: list[Path]
    keys: Keys


def caches_left_by(run: Run, cached: Iterable[str]) -> list[Cache]:
    """The state that this run left. `cached` is what changed meanwhile in the user's cache folder."""
    scanned = run.scanned
    file_names = {os.fsencode(posixpath.basename(path)) for path in (*scanned.rest, *scanned.dependencies)}
    found = []
    for (place, name), paths in sorted(_group(run, cached).items()):
        if place == "tmpdir":
            base, prefix = run.tree.tmp, "$TMPDIR/"
        elif place == "user_cache":
            base, prefix = scan.user_cache(), f"{scan.user_cache()}/"
        else:
            base, prefix = run.tree.path, ""
        shown = name if "*" in name else posixpath.commonpath(paths)
        members = [base / path for path in paths]
        found.append(Cache(place, name, prefix + shown, members, _keys(members, run.tree.path, file_names)))
    return found


def _group(run: Run, cached: Iterable[str]) -> dict[tuple[Place, str], list[str]]:
    """The written files, by the place and name of their cache."""
    groups: dict[tuple[Place, str], list[str]] = defaultdict(list)
    for path in run.changed_dependencies:
        folder = next((name for name in run.scanned.folders if path.startswith(f"{name}/")), "")
        groups["dependencies", _name(path, folder)].append(path)
    for path in run.temporary:
        groups["tmpdir", _name(path, "")].append(path)
    for path in cached:
        groups["user_cache", _name(path, "")].append(path)
    for name, path in _beside_dependencies(run):
        groups["checkout", name].append(path)
    return groups


def describe(
    caches: Sequence[Cache], writes: Sequence[Write], leaked: Container[Way], *, exercised: bool
) -> list[LeakFinding]:
    """One finding for each cache.

    `leaked` has the ways by which a trial went wrong. `exercised` is whether a donor had failed.
    """
    carriers = [_carrier(cache, write) for cache, write in zip(caches, writes, strict=True)]
    # A copy did leak although no content suggested that it could. Behaviour beats that hint.
    if "copy" in leaked and "copy" not in carriers:
        for index, cache in enumerate(caches):
            if _may_travel(cache):
                carriers[index] = "copy"
    found = []
    for cache, write, carrier in zip(caches, writes, carriers, strict=True):
        known = tool_state.identify(cache.path)
        tool = ""
        fix = tool_state.general_fix(cache.path) if cache.place == "dependencies" else _FIXES[cache.place]
        if known:
            tool = known.tool
            if cache.place != "checkout":
                fix = known.fix
        elif compiler := _compiler_of(cache):
            tool = compiler
        found.append(
            LeakFinding(
                path=cache.path,
                place=cache.place,
                tool=tool,
                files=len(cache.files),
                write=write,
                keys=cache.keys,
                carried_by=carrier,
                risk=_risk(cache, carrier, leaked, exercised=exercised),
                fix=fix,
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
    """The cache that a file in `folder` belongs to: its path up to the first part that tools don't share."""
    for bytecode in tool_state.bytecode_kinds():
        if f"/{bytecode.folder}/" in path:
            return posixpath.join(folder, "**", bytecode.folder)
    parts = []
    for part in path.removeprefix(f"{folder}/").split("/"):
        parts.append(part)
        if not tool_state.is_grouping_folder(part):
            break
    return posixpath.join(folder, *parts)


def _compiler_of(cache: Cache) -> str:
    """The tool whose bytecode this is; empty if it is none."""
    for bytecode in tool_state.bytecode_kinds():
        if cache.name.endswith(f"**/{bytecode.folder}"):
            return bytecode.tool
    return ""


def _beside_dependencies(run: Run) -> Iterator[tuple[str, str]]:
    """Known tool state beside a dependency folder, which a copy of the whole project would take."""
    parents = {posixpath.dirname(folder) for folder in run.scanned.folders}
    for path in run.written:
        for parent in parents:
            if path in run.scanned.rest and path.startswith(posixpath.join(parent, "")):
                first = path[len(parent) :].lstrip("/").partition("/")[0]
                if tool_state.identify(first):
                    yield posixpath.join(parent, first), path


def _keys(members: Sequence[Path], top: Path, names: Container[bytes]) -> Keys:
    """Whether the content names the project's files by the tree's own path, or without it."""
    absolute = relative = 0
    for path in members[:_SAMPLE_FILES]:
        data = scan.head(path, _SAMPLE_BYTES).replace(os.fsencode(top), _OWN_PATH)
        absolute += data.count(_OWN_PATH)
        # Bytecode names its source once, among any number of other strings.
        if any(path.suffix == bytecode.suffix for bytecode in tool_state.bytecode_kinds()):
            continue
        for word in _WORD.findall(data):
            if word.startswith(b"/") or _OWN_PATH in word:
                continue
            looks_like_path = b"." in word or b"/" in word
            if looks_like_path and posixpath.basename(word) in names:
                relative += 1
    if relative > absolute:
        return "relative"
    return "absolute" if absolute else "unknown"


def _may_travel(cache: Cache) -> bool:
    # Bytecode is checked against the source beside it.
    return cache.place == "dependencies" and not _compiler_of(cache)


def _carrier(cache: Cache, write: Write) -> Carrier:
    if not _may_travel(cache):
        return "shared" if cache.place in ("tmpdir", "user_cache") else "nothing"
    if cache.keys != "absolute":
        return "copy"
    # A copy's entries name another tree, and match nothing. Through a link, two trees overwrite each other's.
    return "hard_link" if write == "in_place" else "nothing"


def _risk(cache: Cache, carrier: Carrier, leaked: Container[Way], *, exercised: bool) -> Risk:
    only_links_leaked = "hard_link" in leaked and "copy" not in leaked
    if carrier == "copy" and "copy" in leaked:
        return "suspect"
    if only_links_leaked and _may_travel(cache):
        return "suspect"
    if cache.place == "tmpdir" and "tmpdir" in leaked:
        return "suspect"
    if carrier == "nothing":
        return "none"
    # The user's cache folder is never tried on its own.
    if cache.place == "user_cache":
        return "not_exercised"
    if cache.keys != "absolute" and not exercised:
        return "not_exercised"
    return "not_observed"
