"""The value of `${NAME:-TEXT}`, `${NAME%SUFFIX}` and the like."""

import os
import re

from wtsafe.agents.shell.syntax import UNKNOWN

DEFAULTING = (":-", ":=", "-", "=")
_MAX_TRIMMED = 1000  # characters


def with_default(name: str, value: str | None, default: str) -> str:
    """`value` is None if the script has not set the variable."""
    if value is not None:
        return value or default
    # The agent's shell has the hook's variables, and may have been given a tree's, such as its ports.
    may_be_set = name in os.environ or name.startswith("WTSAFE_") or default.isdigit()
    return UNKNOWN if may_be_set else default


def modified(value: str, change: str) -> str:
    """The value after a change such as `%.js`, `##*/` or `/old/new`, where that is plain."""
    if change.startswith(":?"):
        return value
    parts = re.fullmatch(r"(%%?|##?|//?)([^$`\\'\"?\[]+)", change)
    if parts is None or UNKNOWN in value or len(value) > _MAX_TRIMMED or change.count("*") > 1:
        return UNKNOWN
    operator, pattern = parts.groups()
    if operator.startswith("/"):
        old, _, new = pattern.partition("/")
        if "*" in old or old.startswith(("#", "%")):
            return UNKNOWN
        return value.replace(old, new, 1 if operator == "/" else -1)
    matcher = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.DOTALL)
    lengths = range(len(value) + 1)
    # A doubled operator takes the longest match.
    for length in reversed(lengths) if len(operator) == 2 else lengths:
        cut = length if operator.startswith("#") else len(value) - length
        start, end = value[:cut], value[cut:]
        removed, kept = (start, end) if operator.startswith("#") else (end, start)
        if matcher.fullmatch(removed):
            return kept
    return value
