"""Merging three versions of a manifest: dependencies by key, and all else as git does, line by line."""

import contextlib
import tempfile
from pathlib import Path
from typing import NamedTuple

from wtsafe import parsing
from wtsafe.deps.ecosystems.manifest_format import Key, ManifestFormat, Values
from wtsafe.git.gateway import Git

_BOM = "\ufeff"
_ABSENT = object()


class Texts(NamedTuple):
    base: str
    ours: str
    theirs: str


class DependencyClash(Exception):
    """The two sides want these packages differently."""

    def __init__(self, packages: list[str]) -> None:
        super().__init__(packages)
        self.packages = packages


def merge(git: Git, kind: ManifestFormat, texts: Texts) -> str | None:
    """None if it takes more than the dependencies to settle, or a version can't be read. Raises DependencyClash."""
    plain = Texts(*(text.removeprefix(_BOM).replace("\r\n", "\n") for text in texts))
    try:
        base, ours, theirs = map(kind.read, plain)
    except parsing.Unparsable:
        return None
    wanted, contested = _by_key(base, ours, theirs)
    clashes = [key[-1] for key in contested if kind.is_dependency(key)]
    clashes += kind.clashes(_changed(base, ours), _changed(base, theirs))
    if clashes:
        raise DependencyClash(sorted(set(clashes)))

    # Each has every change that git can merge, and one side's lines where it can't.
    drafts = [_by_line(git, plain, side) for side in ("--theirs", "--ours")]
    if contested:
        # Both changed a value that is no dependency, such as a long list. It must have merged by line.
        if (merged_by_line := _agreed(kind, drafts, contested)) is None:
            return None
        wanted |= merged_by_line
    for draft in (*drafts, plain.theirs, plain.ours):
        with contextlib.suppress(parsing.Unparsable):
            text = _with_dependencies(kind, draft, wanted, {plain.ours: ours, plain.theirs: theirs})
            for side in (plain.ours, plain.theirs):
                text = kind.with_comments(text, side, plain.base)
            # Whatever the edits did, only a text that says exactly what is wanted is used.
            if kind.read(text) == wanted:
                return _as_saved(text, texts)
    return None


def _by_key(base: Values, ours: Values, theirs: Values) -> tuple[dict[Key, object], list[Key]]:
    """The merged values, and the keys that the two sides have changed in different ways."""
    merged, contested = {}, []
    for key in {**base, **theirs, **ours}:
        old, our, their = (side.get(key, _ABSENT) for side in (base, ours, theirs))
        if our not in (old, their) and their != old:
            contested.append(key)
        elif (value := their if our == old else our) is not _ABSENT:
            merged[key] = value
    return merged, contested


def _changed(base: Values, side: Values) -> Values:
    return {key: value for key, value in side.items() if base.get(key, _ABSENT) != value}


def _by_line(git: Git, texts: Texts, side: str) -> str:
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path in paths:
            path.write_bytes(getattr(texts, path.name).encode())
        return git.run("merge-file", "--stdout", side, *map(str, paths)).out.decode()


def _agreed(kind: ManifestFormat, drafts: list[str], keys: list[Key]) -> Values | None:
    try:
        one, other = map(kind.read, drafts)
    except parsing.Unparsable:
        return None
    if all(key in one and one[key] == other.get(key) for key in keys):
        return {key: one[key] for key in keys}
    return None


def _with_dependencies(kind: ManifestFormat, text: str, wanted: Values, sources: dict[str, Values]) -> str:
    # Twice, since a table that was copied whole may have brought too much.
    for _ in range(2):
        present = kind.read(text)
        for key in {**wanted, **present}:
            value = wanted.get(key, _ABSENT)
            if kind.is_dependency(key) and present.get(key, _ABSENT) != value:
                source = next(each for each, values in sources.items() if values.get(key, _ABSENT) == value)
                text = kind.copy(key, source, text)
    return text


def _as_saved(text: str, texts: Texts) -> str:
    """With the line ends and the BOM of the parent's version, unless the branch has changed them."""
    base, ours, theirs = (("\r\n" in each, each.startswith(_BOM)) for each in texts)
    has_crlf, has_bom = theirs if ours == base else ours
    if has_crlf:
        text = text.replace("\n", "\r\n")
    return _BOM + text if has_bom else text
