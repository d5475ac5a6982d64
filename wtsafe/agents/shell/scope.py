"""What one shell knows as it goes through a script."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wtsafe.agents.shell import processes
from wtsafe.agents.shell.command import Arguments, Command, enter, resolve
from wtsafe.agents.shell.syntax import UNKNOWN

if TYPE_CHECKING:
    from tree_sitter import Node


class Scope:
    """What one shell knows: its folder, variables and functions."""

    def __init__(self, cwd: str | None, variables: dict[str, str], exported: Sequence[str] = ()) -> None:
        self.cwd = cwd
        self.variables = variables
        self.exported = list(exported)
        self.arrays: dict[str, list[str]] = {}
        self.stack: list[str | None] = []
        self.functions: dict[str, Node] = {}
        self.stdin = ""  # what is piped in, where that is plain text

    def copy(self, stdin: str = "") -> "Scope":
        twin = Scope(self.cwd, dict(self.variables), self.exported)
        twin.arrays = dict(self.arrays)
        twin.stack = list(self.stack)
        twin.functions = self.functions
        twin.stdin = stdin
        return twin

    def forget_changes(self, other: "Scope") -> None:
        """Forget whatever a branch that may or may not run has changed."""
        if self.cwd != other.cwd:
            self.cwd = None
        self.arrays = {name: items for name, items in self.arrays.items() if other.arrays.get(name) == items}
        for name, value in other.variables.items():
            if self.variables.get(name) != value:
                self.variables[name] = UNKNOWN

    def environment(self) -> dict[str, str]:
        return {name: self.variables[name] for name in self.exported if name in self.variables}

    def get(self, name: str) -> str | None:
        """A variable's value. None if the script has not set it."""
        return (self.cwd or UNKNOWN) if name == "PWD" else self.variables.get(name)

    def items(self, word: str) -> list[str]:
        """The words of `"${NAME[@]}"` or `"$@"`, where they are known. Otherwise none."""
        if word.strip('"') in ("$@", "${@}", "$*"):
            return self.arrays.get("@", [])
        array = re.fullmatch(r'"?\$\{(\w+)\[@\]\}"?', word)
        return self.arrays.get(array[1], []) if array else []

    def read(self, command: Command) -> None:
        names = Arguments(command.words[1:], ("-d", "-p", "-t", "-n", "-u")).operands
        line = command.stdin.partition("\n")[0]
        values = [*line.split(None, len(names) - 1), *[UNKNOWN] * len(names)]
        if processes.is_list(line):  # any column may be the ID
            values = [line] * len(names)
        self.variables.update(zip(names, values, strict=False))

    def read_lines(self, command: Command) -> None:
        """`mapfile NAME`."""
        for name in Arguments(command.words[1:], ("-d", "-n", "-s", "-u")).operands[:1]:
            self.arrays[name] = command.stdin.splitlines()

    def activate(self, script: str) -> None:
        """Source a virtual environment's `bin/activate`."""
        self.variables["VIRTUAL_ENV"] = resolve(self.cwd, script.removesuffix("/bin/activate")) or UNKNOWN
        self.exported.append("VIRTUAL_ENV")

    def change_folder(self, command: Command) -> None:
        before = self.cwd
        operands = Arguments(command.words[1:]).operands
        if command.name == "popd":
            self.cwd = self.stack.pop() if self.stack else None
        elif operands == ["-"]:
            self.cwd = enter(before, self.variables.get("OLDPWD", UNKNOWN))
        elif operands:
            self.cwd = enter(before, operands[0])
        elif command.name == "cd":
            self.cwd = enter(before, self.variables.get("HOME", UNKNOWN))
        else:
            self.cwd = None
        if command.name == "pushd":
            self.stack.append(before)
        self.variables["OLDPWD"] = before or UNKNOWN
