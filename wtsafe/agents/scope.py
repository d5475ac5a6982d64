"""What one shell knows at a point in a script: its folder, variables and functions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wtsafe.agents.commands import Arguments, Command, enter
from wtsafe.agents.syntax import UNKNOWN

if TYPE_CHECKING:
    from tree_sitter import Node


class Scope:
    def __init__(self, cwd: str | None, variables: dict[str, str], exported: Sequence[str] = ()) -> None:
        self.cwd = cwd
        self.variables = variables
        self.exported = list(exported)
        self.stack: list[str | None] = []
        self.functions: dict[str, Node] = {}
        self.stdin = ""  # what is piped in, where that is plain text

    def copy(self, stdin: str = "") -> "Scope":
        twin = Scope(self.cwd, dict(self.variables), self.exported)
        twin.stack, twin.functions, twin.stdin = list(self.stack), self.functions, stdin
        return twin

    def doubt(self, other: "Scope") -> None:
        """Forget whatever a branch that may or may not run has changed."""
        self.cwd = self.cwd if self.cwd == other.cwd else None
        for name, value in other.variables.items():
            if self.variables.get(name) != value:
                self.variables[name] = UNKNOWN

    def environment(self) -> dict[str, str]:
        return {name: self.variables[name] for name in self.exported if name in self.variables}

    def change_folder(self, command: Command) -> None:
        before = self.cwd
        operands = Arguments(command.words[1:]).operands
        if command.name == "popd":
            self.cwd = self.stack.pop() if self.stack else None
        elif operands == ["-"]:
            self.cwd = enter(before, self.variables.get("OLDPWD", UNKNOWN))
        elif operands or command.name == "cd":
            self.cwd = enter(before, operands[0] if operands else self.variables.get("HOME", UNKNOWN))
        else:
            self.cwd = None
        if command.name == "pushd":
            self.stack.append(before)
        self.variables["OLDPWD"] = before or UNKNOWN


def positional(words: Sequence[str]) -> dict[str, str]:
    """`$0` to `$9`."""
    return {str(index): words[index] if index < len(words) else UNKNOWN for index in range(10)}
