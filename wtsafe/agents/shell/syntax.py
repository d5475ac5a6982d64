"""The bash grammar, and the value of a word. Whatever can't be known without running it is UNKNOWN."""

import functools
import importlib.machinery
import itertools
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tree_sitter import Node

# No path or argument can hold it, so it can stand inside any word.
UNKNOWN = "\0"
# Longer than any path, so nothing is lost; `A=$A$A` repeated must not fill the memory.
MAX_WORD = 1 << 16

_CHUNK = 1 << 12
_AFTER_HEREDOC = rb"""((?<!<)<<-? ?(['"]?)\w++\2[^\n;'"<]*+);(?= *\w)"""
_ONE_LINE = ("command", "declaration_command", "file_redirect", "redirected_statement")


def parse(script: str, deadline: float) -> list["Node"]:
    """The script's top-level statements, as far as they could be read by `deadline`."""
    source = script.encode(errors="replace")
    statements = _parse(source, deadline)
    # The grammar can't read a `;` on the line that starts a heredoc. `&&` leads to the same commands.
    if b"<<" in source and any(node.has_error for node in statements):
        fixed = re.sub(_AFTER_HEREDOC, rb"\1 &&", source)
        if fixed != source and time.process_time() < deadline:
            source, statements = fixed, _parse(fixed, deadline)
    # After a pipeline of three or more, the grammar may take the next line for more arguments.
    while source.count(b"|") > 1 and (ends := _missed_ends(source, statements, deadline)):
        bounds = itertools.pairwise([0, *sorted(ends), len(source)])
        source = b";".join(source[start:end] for start, end in bounds)
        statements = _parse(source, deadline)
    return statements


def _missed_ends(source: bytes, statements: list["Node"], deadline: float) -> set[int]:
    """Where a line ends in the middle of what was read as one command."""
    ends, pending = set(), list(statements)
    while pending:
        if time.process_time() > deadline:
            return set()
        node = pending.pop()
        children = [child for child in node.children if child.type != "comment"]
        pending += children
        if node.type not in _ONE_LINE:
            continue
        for left, right in itertools.pairwise(children):
            gap = source[left.end_byte : right.start_byte].replace(b"\\\n", b"")
            if b"\n" in gap and left.type != "heredoc_redirect" and not node.has_error:
                ends.add(left.end_byte)
    return ends


def _parse(source: bytes, deadline: float) -> list["Node"]:
    import tree_sitter

    parser = tree_sitter.Parser(_language())
    end = len(source)
    reached = 0

    def read(offset: int, _: object) -> bytes:
        nonlocal end, reached
        if time.process_time() > deadline:
            end = min(end, reached)
        reached = max(reached, offset + _CHUNK)
        return source[offset : min(offset + _CHUNK, end)]

    if end <= _CHUNK:
        return parser.parse(source).root_node.children
    tree = parser.parse(read)
    if end == len(source):
        # This reuses the tree, whose nodes would otherwise fetch their text through `read`, slowly.
        return parser.parse(source, tree).root_node.children
    # The last one may have been cut short, and would then mean something else.
    return tree.root_node.children[:-1]


def text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def text_from(statement: "Node") -> str:
    """The script from this top-level statement on."""
    root = statement.parent or statement
    return (root.text or b"")[statement.start_byte - root.start_byte :].decode(errors="replace")


def value(node: "Node", expand: Callable[["Node"], str]) -> str:
    """A word with its quotes removed. `expand` gives the value of a variable or substitution."""
    kind = node.type
    if kind in ("word", "number", "variable_name", "brace_expression"):
        word = text(node)
        return re.sub(r"\\(.)", r"\1", word, flags=re.DOTALL) if "\\" in word else word
    if kind == "raw_string":
        return text(node)[1:-1]
    if kind == "ansi_c_string":
        return UNKNOWN if "\\" in text(node) else text(node)[2:-1]
    if kind in ("concatenation", "command_name"):
        return "".join(value(part, expand) for part in node.children)
    if kind == "string":
        return _quoted(node, expand)
    return expand(node) if node.is_named else text(node)


def alternatives(word: str) -> list[str]:
    """`a/{b,c}` as two words."""
    start, end = word.find("{"), word.find("}")
    has_braces = 0 <= start < end
    if not has_braces or "," not in word[start:end] or len(word) > _CHUNK:
        return [word]
    before, choices, after = word[:start], word[start + 1 : end], word[end + 1 :]
    return [before + choice + after for choice in choices.split(",")]


def _quoted(node: "Node", expand: Callable[["Node"], str]) -> str:
    # From the source, because the grammar leaves line ends out of a string's children.
    source = node.text or b""
    parts, done = [], 1
    for child in node.named_children:
        if child.type != "string_content":
            raw = child.text or b""
            start = child.end_byte - node.start_byte - len(raw.lstrip())
            parts += [_unescape(source[done:start]), expand(child)]
            done = child.end_byte - node.start_byte
    return "".join(parts) + _unescape(source[done:-1])


def _unescape(raw: bytes) -> str:
    part = raw.decode(errors="replace")
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", part) if "\\" in part else part


@functools.cache
def _language() -> Any:
    import tree_sitter

    return tree_sitter.Language(_grammar().language())


def _grammar() -> Any:
    # The package's __init__ imports importlib.resources, which takes as long as starting Python.
    finder = importlib.machinery.PathFinder
    package = finder.find_spec("tree_sitter_bash")
    spec = package and finder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    if spec and isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
        binding = spec.loader.create_module(spec)
        spec.loader.exec_module(binding)
        return binding
    import tree_sitter_bash

    return tree_sitter_bash
