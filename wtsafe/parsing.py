"""Parsing text that anyone may have written, in bounded time and memory.

The caller limits the text's size, with `files.read_text`. The limits here are for what a small text can
still ask of a parser. Each function raises `Unparsable` and nothing else. docs/config.md states the limits.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

MAX_DEPTH = 100
MAX_TOML_TABLES = 250_000
MAX_TOML_WORD = 1000
MAX_ALIAS_GROWTH = 16 << 20
MAX_PATTERN_LENGTH = 1000
MAX_ALTERNATIVES = 1000
MAX_WILDCARDS = 12
MAX_DOUBLE_STARS = 5

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
# Closing quotes are optional and nothing backtracks, so that broken text is also read in one pass.
_TOML_STRING_OR_COMMENT = r"""(?x)
      "{3} (?: [^"\\]++ | \\[\s\S] | "(?!"") )*+ "{0,5}
    | '{3} (?: [^']++ | '(?!'') )*+ '{0,5}
    | " (?: [^"\\\n]++ | \\. )*+ "?
    | ' [^'\n]*+ '?
    | \# [^\n]*+
"""


class Unparsable(ValueError):
    """The text is malformed, or beyond a limit. The message says which, and leaves out the file's name."""


def toml(text: str) -> dict[str, Any]:
    import tomllib

    _check_toml_shape(text)
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise Unparsable(_TOO_DEEP) from None
    except ValueError as error:
        raise Unparsable(str(error)) from None
    _check_depth(data)
    return data


def json(
    text: str | bytes, *, strict: bool = True, object_pairs_hook: Callable[..., Any] | None = None
) -> Any:
    """The options are those of `json.loads`."""
    from json import JSONDecodeError, loads

    try:
        data = loads(text, strict=strict, object_pairs_hook=object_pairs_hook, parse_int=_integer)
    except RecursionError:
        raise Unparsable(_TOO_DEEP) from None
    except (JSONDecodeError, UnicodeError) as error:
        raise Unparsable(str(error)) from None
    _check_depth(data)
    return data


def yaml(text: str) -> list[Any]:
    """The documents in the text. Every scalar is a string."""
    import yaml as pyyaml

    loader = pyyaml.CBaseLoader if pyyaml.__with_libyaml__ else pyyaml.BaseLoader
    try:
        _check_yaml_shape(text, loader)
        return list(pyyaml.load_all(text, loader))
    except (pyyaml.YAMLError, UnicodeError) as error:
        raise Unparsable(" ".join(str(error).replace('in "<unicode string>",', "at").split())) from None


def braces(pattern: str) -> list[str]:
    """The patterns that one such as `{apps,libs}/*` stands for."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise Unparsable(f"a pattern is longer than {MAX_PATTERN_LENGTH} characters")
    if "{" not in pattern:
        return [pattern]
    import bracex

    try:
        return bracex.expand(pattern, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError, OverflowError):
        raise Unparsable(f"a pattern has more than {MAX_ALTERNATIVES} alternatives") from None


def check_ignore_patterns(text: str) -> None:
    """For patterns that git will match, which takes it exponential time in the number of wildcards."""
    for number, line in enumerate(text.split("\n"), 1):
        wildcards = [] if line.startswith("#") else re.findall(r"\*+", line)
        double = [stars for stars in wildcards if stars != "*"]
        if len(wildcards) > MAX_WILDCARDS or len(double) > MAX_DOUBLE_STARS:
            raise Unparsable(
                f"pattern {number} has more than {MAX_WILDCARDS} wildcards, or more than {MAX_DOUBLE_STARS} `**`"
            )


def _integer(digits: str) -> int:
    try:
        return int(digits)
    except ValueError:  # Python's own limit, whose message is advice to programmers
        raise Unparsable(f"it has a number of {len(digits):,} digits") from None


def _check_depth(data: object) -> None:
    """Whatever walks the data later, such as `repr`, recurses."""
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    raise Unparsable(_TOO_DEEP)


def _check_toml_shape(text: str) -> None:
    """tomllib needs about a kilobyte for each table, and memory by the square of a dotted key's length."""
    bare = re.sub(_TOML_STRING_OR_COMMENT, "s", text)
    if sum(map(bare.count, ".[{")) > MAX_TOML_TABLES:
        raise Unparsable(f"it has more than {MAX_TOML_TABLES:,} tables and arrays")
    if re.search(rf"(?:\.[\w \t-]*+){{{MAX_DEPTH}}}", bare):
        raise Unparsable(f"a dotted key has more than {MAX_DEPTH} parts")
    if re.search(rf"\b\w{{{MAX_TOML_WORD + 1}}}", bare):
        raise Unparsable(f"a number or key is longer than {MAX_TOML_WORD:,} characters")


class _Extent(NamedTuple):
    """How large a YAML value is with its aliases written out."""

    size: int
    depth: int


def _check_yaml_shape(text: str, loader: Any) -> None:
    """libyaml's loader recurses in C, where too deep a file would crash the process.

    An alias costs nothing to load, but whatever walks the value pays for it each time.
    """
    import yaml as pyyaml

    anchors: dict[str | None, _Extent] = {}
    unfinished: list[tuple[str | None, _Extent]] = []
    growth = 0
    for event in pyyaml.parse(text, loader):
        if isinstance(event, pyyaml.ScalarEvent):
            value = anchors[event.anchor] = _Extent(len(event.value) + 1, 0)
        elif isinstance(event, pyyaml.AliasEvent):
            value = anchors.get(event.anchor, _Extent(0, 0))  # the loader refuses an unknown one
            growth += value.size
        elif isinstance(event, pyyaml.CollectionStartEvent):
            unfinished.append((event.anchor, _Extent(1, 1)))
            value = _Extent(0, 0)
        elif isinstance(event, pyyaml.CollectionEndEvent):
            anchor, value = unfinished.pop()
            anchors[anchor] = value
        else:
            continue
        if len(unfinished) + value.depth > MAX_DEPTH:
            raise Unparsable(_TOO_DEEP)
        if growth > MAX_ALIAS_GROWTH:
            raise Unparsable(f"its aliases stand for more than {MAX_ALIAS_GROWTH >> 20} MiB")
        if unfinished:
            anchor, outer = unfinished[-1]
            unfinished[-1] = (anchor, _Extent(outer.size + value.size, max(outer.depth, value.depth + 1)))
