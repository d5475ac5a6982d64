"""What filters such as `grep`, `cut`, `awk` and `sed` make of lines that are known, in their plainest uses."""

import json
import re
from collections.abc import Callable, Sequence

from wtsafe.agents.shell.command import Arguments

_AWK = r"\s*(?P<test>[^{]*?)\s*\{\s*print\s+(?P<value>[^;}]+?)\s*(?P<exit>;\s*exit\s*)?;?\s*\}\s*"
_SED = r"(?P<line>[0-9]{1,4})?(?:s(?P<mark>[/|#])(?P<old>[\w ^$./*\\]+?)(?P=mark){2}g?)?(?P<then>[pdq]?)"
_JQ = r'\.trees\[\] *(?:\| *select\(\.branch *(?P<test>[=!]=) *"(?P<branch>[^"]*)"\) *)?\|? *\.(?P<field>path|branch)'


class _NotPlain(Exception):
    """A use that is not followed here."""


def apply(name: str, words: Sequence[str], text: str) -> str:
    """The output of a filter that is given `text`. Empty if it can't be told."""
    if name not in _FILTERS:
        return ""
    try:
        return "\n".join(_FILTERS[name](words, text.split("\n")))
    except (_NotPlain, ValueError, LookupError, TypeError, re.error):
        return ""


def _count(words: Sequence[str]) -> str:
    """The N of `-n N`, `-nN` or `-N`."""
    return "".join(words).removeprefix("-").removeprefix("n") or "10"


def _head(words: Sequence[str], lines: list[str]) -> list[str]:
    return lines[: int(_count(words))]


def _tail(words: Sequence[str], lines: list[str]) -> list[str]:
    count = _count(words)
    return lines[int(count) - 1 :] if count.startswith("+") else lines[-int(count) :]


def _grep(words: Sequence[str], lines: list[str]) -> list[str]:
    arguments = Arguments(words, ("-m", "-A", "-B"))
    if set(arguments.options) - {"-v", "-E", "-F", "-m", "-w", "-A", "-B", "-i", "-o", "-P"}:
        raise _NotPlain
    (pattern,) = arguments.operands
    if arguments.has("-o"):
        skipped, mark, rest = pattern.partition("\\K")
        if not mark or rest not in (".*", ".+", "\\S+"):
            raise _NotPlain
        return [re.sub(skipped, "", line, count=1) for line in lines if _matches(skipped, line)]
    if arguments.has("-F"):
        pattern = re.escape(pattern)
    elif not arguments.has("-E", "-P"):
        pattern = pattern.replace("\\|", "|").replace("+", "\\+")
    if arguments.has("-w"):
        pattern = rf"\b(?:{pattern})\b"
    if arguments.has("-i"):
        pattern = f"(?i){pattern}"
    hits = [index for index, line in enumerate(lines) if _matches(pattern, line) != arguments.has("-v")]
    hits = hits[: int(arguments.get("-m") or len(hits))]
    before, after = int(arguments.get("-B") or 0), int(arguments.get("-A") or 0)
    shown = {index for hit in hits for index in range(len(lines))[max(0, hit - before) : hit + after + 1]}
    return [lines[index] for index in sorted(shown)]


def _matches(pattern: str, line: str) -> bool:
    # Python has no POSIX classes, and a repeated group can take it for ever.
    if "[[" in pattern or ")*" in pattern or ")+" in pattern:
        raise _NotPlain
    return re.search(pattern, line) is not None


def _cut(words: Sequence[str], lines: list[str]) -> list[str]:
    arguments = Arguments(words, ("-d", "-f", "-c"))
    first, dash, last = (arguments.get("-f", "-c") or "").partition("-")
    if arguments.operands or last:
        raise _NotPlain
    chosen = slice(int(first) - 1, None if dash else int(first))
    if arguments.has("-c"):
        return [line[chosen] for line in lines]
    delimiter = arguments.get("-d") or "\t"
    return [delimiter.join(line.split(delimiter)[chosen]) for line in lines]


def _awk(words: Sequence[str], lines: list[str]) -> list[str]:
    program = re.fullmatch(_AWK, words[0]) if len(words) == 1 else None
    if program is None:
        raise _NotPlain
    printed = []
    for number, line in enumerate(lines, start=1):
        if _awk_test(program["test"], number, line):
            printed.append(_awk_value(program["value"], line))
    return printed[:1] if program["exit"] else printed


def _awk_test(test: str, number: int, line: str) -> bool:
    if not test:
        return True
    if pattern := re.fullmatch(r"(!?)/(.*)/", test):
        return _matches(pattern[2], line) != bool(pattern[1])
    if position := re.fullmatch(r"NR *(==|>) *([0-9]+)", test):
        return number == int(position[2]) if position[1] == "==" else number > int(position[2])
    if field := re.fullmatch(r'(\$[0-9]) *([=!])= *"([^"]*)"', test):
        return (_awk_value(field[1], line) == field[3]) == (field[2] == "=")
    raise _NotPlain


def _awk_value(value: str, line: str) -> str:
    if rest := re.fullmatch(r"substr\(\$0, *([0-9]+)\)", value):
        return line[int(rest[1]) - 1 :]
    fields = [line, *line.split()]
    index = int(value.removeprefix("$"))
    return fields[index] if 0 <= index < len(fields) else ""


def _sed(words: Sequence[str], lines: list[str]) -> list[str]:
    arguments = Arguments(words)
    (source,) = arguments.operands
    script = re.fullmatch(_SED, source)
    if script is None or source.count("*") > 1:
        raise _NotPlain
    printed = []
    for number, line in enumerate(lines, start=1):
        applies = int(script["line"] or number) == number
        if applies and script["old"]:
            line, replaced = re.subn(script["old"], "", line, count=1)
            applies = replaced > 0
        action = script["then"] if applies else ""
        if action == "p" or (action != "d" and not arguments.has("-n")):
            printed.append(line)
        if action == "q":
            break
    return printed


def _sort(words: Sequence[str], lines: list[str]) -> list[str]:
    if list(words) not in ([], ["-u"]):
        raise _NotPlain
    return sorted(lines)


def _tr(words: Sequence[str], lines: list[str]) -> list[str]:
    option, letters = words
    if option == "-d" and not set(letters).intersection("\\[-"):
        return ["".join(letter for letter in line if letter not in letters) for line in lines]
    if (option, letters) == ("-s", " "):
        return [re.sub(" +", " ", line) for line in lines]
    raise _NotPlain


def _jq(words: Sequence[str], lines: list[str]) -> list[str]:
    """A field of the trees in `wtsafe list --json`."""
    (source,) = Arguments(words).operands
    query = re.fullmatch(_JQ, source)
    if query is None or not lines[0].startswith('{"trees": [{"path"'):
        raise _NotPlain
    trees = json.loads(lines[0])["trees"]
    if query["test"]:
        trees = [tree for tree in trees if (tree["branch"] == query["branch"]) == (query["test"] == "==")]
    return [tree[query["field"]] for tree in trees]


_FILTERS: dict[str, Callable[[Sequence[str], list[str]], list[str]]] = {
    "awk": _awk,
    "cut": _cut,
    "grep": _grep,
    "head": _head,
    "jq": _jq,
    "sed": _sed,
    "sort": _sort,
    "tail": _tail,
    "tr": _tr,
}
