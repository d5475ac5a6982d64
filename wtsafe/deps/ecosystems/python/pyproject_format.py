"""Changing single dependencies in a pyproject.toml, and keeping its layout and comments."""

import fnmatch
import re
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from wtsafe import parsing
from wtsafe.deps.ecosystems.manifest_format import Key, ManifestFormat, Values
from wtsafe.deps.ecosystems.python import pins
from wtsafe.deps.ecosystems.python.declared import plain_name, value

# Lists of requirements, and tables whose keys are packages.
_PLACES = (
    ("project", "dependencies"),
    ("project", "optional-dependencies", "*"),
    ("dependency-groups", "*"),
    ("build-system", "requires"),
    ("tool", "uv", "*-dependencies"),
    ("tool", "uv", "sources"),
    ("tool", "poetry", "*dependencies"),
    ("tool", "poetry", "group", "*", "dependencies"),
    ("tool", "poetry", "extras", "*"),
)
# A line's code, and its comment with the space before it.
_COMMENTED = re.compile(r"""((?:[^#"'\s]|"(?:[^"\\]|\\.)*"|'[^']*'|\s++(?!#))*+)(\s*#.*)""")


class PyprojectFormat(ManifestFormat):
    name = "pyproject.toml"

    def read(self, text: str) -> Values:
        return dict(_values(parsing.toml(text), ()))

    def is_dependency(self, key: Key) -> bool:
        return _is_place(key[:-1])

    def copy(self, key: Key, source: str, text: str) -> str:
        try:
            document = tomlkit.parse(text)
            _copy(key, tomlkit.parse(source), document)
            changed: str = tomlkit.dumps(document)
        except TOMLKitError as error:
            raise parsing.Unparsable(str(error)) from None
        return changed

    def with_comments(self, text: str, source: str, base: str) -> str:
        lines, source_lines = text.split("\n"), source.split("\n")
        known = {comment.strip() for _, comment in map(_split, base.split("\n"))}
        following = ""
        # From the bottom, since a comment on a line of its own goes before the line that followed it.
        for line in reversed(source_lines):
            code, comment = _split(line)
            is_new = bool(comment) and comment.strip() not in known
            if is_new and code:
                place = _place_of(line, lines)
                if comment.strip() not in lines[place]:
                    lines[place] += comment
            elif is_new and line not in lines:
                lines.insert(_place_of(following, lines), line)
            following = line if line.strip() else following
        return "\n".join(lines)


def _is_place(key: Key) -> bool:
    return any(len(key) == len(place) and all(map(fnmatch.fnmatchcase, key, place)) for place in _PLACES)


def _values(table: dict[str, Any], above: Key) -> Iterator[tuple[Key, object]]:
    for name, inner in table.items():
        key = (*above, name)
        if _is_place(key) and isinstance(inner, dict):
            yield from (((*key, plain_name(package)), spec) for package, spec in inner.items())
        elif _is_place(key) and isinstance(inner, list):
            # A package can be there several times, with different markers.
            by_package: dict[str, list[str]] = {}
            for item in inner:
                by_package.setdefault(_package(item), []).append(_one_spelling(item))
            yield from (((*key, package), lines) for package, lines in by_package.items())
        elif isinstance(inner, dict):
            yield from _values(inner, key)
        else:
            yield key, inner


def _package(item: object) -> str:
    """What an item of a list stands for. One that is no requirement, such as an included group, is its own key."""
    requirement = pins.parse(item) if isinstance(item, str) else None
    return pins.name_of(requirement) if requirement else str(item)


def _one_spelling(item: object) -> str:
    requirement = pins.parse(item) if isinstance(item, str) else None
    if requirement is None:
        return str(item)
    requirement.name = pins.name_of(requirement)
    return str(requirement)


def _copy(key: Key, source: Any, document: Any) -> None:
    *place, package = key
    model = value(source, *place)
    holder = document
    for depth, name in enumerate(place, 1):
        if not isinstance(holder, dict):
            raise parsing.Unparsable(f"{place[depth - 2]} is not a table")
        if name not in holder:
            if model is not None:
                holder[name] = value(source, *place[:depth])
            return
        holder = holder[name]

    if isinstance(holder, list) and isinstance(model, list | None):
        _copy_in_list(package, model or [], holder)
    elif isinstance(holder, dict) and isinstance(model, dict | None):
        wanted = {name: spec for name, spec in (model or {}).items() if plain_name(name) == package}
        for name in [name for name in holder if plain_name(name) == package and name not in wanted]:
            del holder[name]
        holder.update(wanted)
    else:
        raise parsing.Unparsable(f"{place[-1]} has changed its form")


def _copy_in_list(package: str, model: list[Any], items: list[Any]) -> None:
    wanted = [item for item in model if _package(item) == package]
    names = [_package(item) for item in items]
    places = [place for place, name in enumerate(names) if name == package]
    if len(places) == len(wanted):
        for place, item in zip(places, wanted, strict=True):
            items[place] = item
        return
    for place in reversed(places):
        del items[place], names[place]
    # As uv does: a list that is in order stays so, and any other grows at its end.
    place = sum(name < package for name in names) if names == sorted(names) else len(names)
    for item in reversed(wanted):
        items.insert(place, item)


def _split(line: str) -> tuple[str, str]:
    match = _COMMENTED.fullmatch(line)
    return (match[1], match[2]) if match else (line, "")


def _place_of(line: str, lines: list[str]) -> int:
    """Where this line stands among the others, whatever its indent, last comma and comment."""

    def bare(each: str) -> str:
        return _split(each)[0].strip().removesuffix(",") or each.strip()

    places = [place for place, each in enumerate(lines) if bare(each) == bare(line)]
    if not places:
        raise parsing.Unparsable("a comment has lost its place")
    # Of several, one that has the comment already.
    return next((place for place in places if _split(line)[1] in lines[place]), places[0])
