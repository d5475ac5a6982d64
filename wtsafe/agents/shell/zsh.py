"""Reading zsh, which agents run on macOS, with a grammar that knows only bash."""

import re

_QUOTED = re.compile(
    r"""\\. | '[^']*' | "(?:[^"\\]|\\.)*" | (?<!\S)\#[^\n]*
    | (?<!<)<<-?\ ?(['"]?)(\w+)\1 .*? \n\t*\2(?=\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)
# Expansions, which may stand inside double quotes too.
_EXPANSIONS = (
    (r"\$\{[=~^]+(\w+)\}", r"${\1}"),
    (r"\$\{[(=~^+][^{}]*\}", "${_}"),
)
# Outside quotes: zsh's spelling, and bash's for the same commands.
_SPELLINGS = (
    (r"\b(?:for|foreach) +(\w+) +\(([^\n]*?)\)[; ]*(?:\n *)?do\b", r"for \1 in \2; do"),
    (r"(?s)\bforeach +(\w+) +\(([^\n]*?)\);?(.*?)[;\n] *end\b", r"for \1 in \2; do \3; done"),
    (r"\bfor +(\w+) +\(([^\n]*?)\) +\{([^{}]*?);? *\}", r"for \1 in \2; do \3; done"),
    (r"\bfor +(\w+) +\(([^\n]*?)\);? +([^;\n]+)", r"for \1 in \2; do \3; done"),
    (r"\bfor +(\w+) +in +([^;\n]*); *(?!\s|do\b)([^;\n]+)", r"for \1 in \2; do \3; done"),
    (r"(?<=[\w*?/\]}])\([^\s()]+\)(?=[\s;)|&]|\Z)", ""),  # a glob's qualifiers
    (r"(?<=[ /.])\([\w.*-]+(?:\|[\w.*-]+)+\)", "*"),
    (r"(?<=\s)=\(", "<("),
    (r"&[!|](?=\s|\Z)", "&"),
    (r">!(?=\s)", ">"),
)
# Words that open or close a block. Without them, what is inside can be read as plain commands.
_BLOCK_WORDS = re.compile(r"\s*(?:(?:if|then|elif|else|fi|while|until|do|done|end|always)\b|\(\)|[{}])\s*")
_SEPARATOR = re.compile(r"[()]|&&|\|\||[;\n]|(?<=\s)[{}](?=[\s;]|\Z)")


def as_bash(script: str) -> str:
    """The script, with the common zsh forms spelt as bash has them."""
    for pattern, replacement in _EXPANSIONS:
        script = re.sub(pattern, replacement, script)
    masked, quoted = _mask(script)
    for pattern, replacement in _SPELLINGS:
        masked = re.sub(pattern, replacement, masked)
    return _unmask(masked, quoted)


def pieces(script: str) -> list[str]:
    """The script cut between its commands, to read each alone. Empty if a quote is never closed."""
    masked, quoted = _mask(script)
    if "'" in masked or '"' in masked:
        return []
    found = []
    start = depth = 0
    for separator in _SEPARATOR.finditer(masked):
        if separator[0] == "(":
            depth += 1
        elif separator[0] == ")":
            depth = max(0, depth - 1)
        elif depth == 0:
            found.append(masked[start : separator.start()])
            start = separator.end()
    found.append(masked[start:])
    return [_unmask(_without_block_words(piece), quoted) for piece in found]


def _without_block_words(piece: str) -> str:
    while word := _BLOCK_WORDS.match(piece):
        piece = piece[word.end() :]
    return piece


def _mask(script: str) -> tuple[str, list[str]]:
    """The script with a number in place of each quotation, comment and heredoc; and those, in order."""
    quoted: list[str] = []

    def number(match: re.Match[str]) -> str:
        quoted.append(match[0])
        return f"\0{len(quoted) - 1}\0"

    return _QUOTED.sub(number, script.replace("\0", "")), quoted


def _unmask(masked: str, quoted: list[str]) -> str:
    return re.sub(r"\0([0-9]+)\0", lambda match: quoted[int(match[1])], masked)
