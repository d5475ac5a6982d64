"""The values of `[trees.env]`: text in which `${NAME}` stands for one of the tree's own variables."""

import re
from collections.abc import Mapping

from wtsafe.errors import UsageError

KNOWN = (
    *("WTSAFE_ID", "WTSAFE_TREE", "WTSAFE_BRANCH", "WTSAFE_SHARED", "WTSAFE_OWNER", "WTSAFE_PORT"),
    *(f"WTSAFE_PORT_{offset}" for offset in range(1, 10)),
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# The escape, a reference, or the start of a reference that is written wrongly.
_SPECIAL = re.compile(r"\$\$\{|\$\{(?P<name>[^{}]*)\}|\$\{|\$WTSAFE_\w*")


def expand(value: str, variables: Mapping[str, str | None]) -> str:
    """For a value that has passed `check`."""

    def replacement(match: re.Match[str]) -> str:
        if match["name"] is None:
            return "${"
        return variables.get(match["name"]) or ""

    return _SPECIAL.sub(replacement, value)


def check(file: str, table: Mapping[str, object]) -> None:
    for name, value in table.items():
        if problem := _problem(name, value):
            cause, fix = problem
            raise UsageError("bad_config", f"{file}: in [trees.env], `{name}` {cause}.", fix)


def _problem(name: str, value: object) -> tuple[str, str] | None:
    if not _NAME.fullmatch(name):
        return "is no name for a variable", "Use letters, digits and underscores, with no digit first."
    if name.startswith("WTSAFE_"):
        return "is wtsafe's own to set", "Choose a name that doesn't start with WTSAFE_."
    if name == "PATH":
        return (
            "would hide the tree's own commands, and all others",
            "Extend PATH in the command that needs it.",
        )
    if not isinstance(value, str):
        return "is not text", "Put the value in quotes."
    for match in _SPECIAL.finditer(value):
        if match[0] != "$${" and match["name"] not in KNOWN:
            known = ", ".join(f"${{{each}}}" for each in KNOWN[:7])
            fix = f"It can use {known} to ${{{KNOWN[-1]}}}, written just so. For a literal ${{, write $${{."
            return f"uses {match[0]}, which wtsafe can't expand", fix
    return None
