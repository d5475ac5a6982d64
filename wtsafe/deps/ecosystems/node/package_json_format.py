"""Changing single dependencies in a package.json, and leaving every other character as it is."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from wtsafe import parsing
from wtsafe.deps.ecosystems.manifest_format import Key, ManifestFormat, Values
from wtsafe.deps.ecosystems.node import ranges, workspaces

_TABLES = {
    *((kind,) for kind in ranges.KINDS),
    *(("peerDependencies",), ("peerDependenciesMeta",), ("dependenciesMeta",)),
    *(("overrides",), ("resolutions",), ("pnpm", "overrides"), ("catalog",), ("workspaces", "catalog")),
}
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    """A name and its value in a JSON object, as positions in the text."""

    name: str
    start: int
    value_start: int
    end: int


class PackageJsonFormat(ManifestFormat):
    name = "package.json"
    also_locked = (workspaces.PNPM_FILE,)

    def read(self, text: str) -> Values:
        document = parsing.json(text, object_pairs_hook=_without_repeats)
        if not isinstance(document, dict):
            raise parsing.Unparsable("it is not an object")
        return dict(self._values(document, ()))

    def _values(self, table: dict[str, Any], above: Key) -> Iterator[tuple[Key, object]]:
        for name, value in table.items():
            key = (*above, name)
            if isinstance(value, dict) and not self.is_dependency(key):
                yield from self._values(value, key)
            else:
                yield key, value

    def is_dependency(self, key: Key) -> bool:
        return key[:-1] in _TABLES

    def copy(self, key: Key, source: str, text: str) -> str:
        wanted, present = _find(source, key), _find(text, key)
        if wanted and present:
            return text[: present.value_start] + source[wanted.value_start : wanted.end] + text[present.end :]
        if wanted:
            return _add(text, key, source)
        return _remove(text, key) if present else text

    def clashes(self, ours: Values, theirs: Values) -> list[str]:
        """One node_modules serves all of these kinds, and has one version of each package."""
        names = []
        for key, spec in ours.items():
            if len(key) == 2 and key[0] in ranges.KINDS:
                others = [theirs.get((kind, key[1]), spec) for kind in ranges.KINDS]
                if any(other != spec for other in others):
                    names.append(key[1])
        return names


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        raise parsing.Unparsable("a name is there twice")
    return table


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object whose brace is at `opening`, and where it closes."""
    if text[opening] != "{":
        raise parsing.Unparsable("a table is not an object")

    def skip(position: int) -> int:
        between = _BETWEEN_VALUES.match(text, position)
        assert between
        return between.end()

    decode = json.JSONDecoder().raw_decode
    members = []
    start = skip(opening + 1)
    while text[start] != "}":
        name, name_end = decode(text, start)
        _, end = decode(text, skip(name_end))
        members.append(_Member(name, start, skip(name_end), end))
        start = skip(end)
    return members, start


def _find(text: str, key: Key) -> _Member | None:
    """With an empty key, the whole document."""
    found = _Member("", 0, text.index("{"), len(text))
    for name in key:
        members = {member.name: member for member in _members(text, found.value_start)[0]}
        if name not in members:
            return None
        found = members[name]
    return found


def _add(text: str, key: Key, source: str) -> str:
    table, wanted = _find(text, key[:-1]), _find(source, key)
    assert wanted
    members, closing = _members(text, table.value_start) if table else ([], 0)
    if table is None:
        return _add(text, key[:-1], source)
    if not members:
        # An empty table shows no style, so the source's serves.
        model = _find(source, key[:-1])
        assert model
        return text[: table.value_start] + source[model.value_start : model.end] + text[closing + 1 :]

    if len(members) > 1:
        separator = text[members[0].end : members[1].start]
    else:
        separator = "," + (text[table.value_start + 1 : members[0].start] or " ")
    new = source[wanted.start : wanted.end]
    names = [member.name for member in members]
    # Managers keep dependencies in order. The top level has none.
    is_sorted = len(key) > 1 and names == sorted(names)
    following = next((member for member in members if is_sorted and member.name > wanted.name), None)
    if following:
        return text[: following.start] + new + separator + text[following.start :]
    return text[: members[-1].end] + separator + new + text[members[-1].end :]


def _remove(text: str, key: Key) -> str:
    table, gone = _find(text, key[:-1]), _find(text, key)
    assert table and gone
    members, closing = _members(text, table.value_start)
    place = members.index(gone)
    if len(members) == 1:
        return text[: table.value_start + 1] + text[closing:]
    if place == 0:
        return text[: gone.start] + text[members[1].start :]
    return text[: members[place - 1].end] + text[gone.end :]
