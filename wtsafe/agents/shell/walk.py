"""Which commands a script would run, and in which folder. Nothing is run.

It follows what is certain: `cd`, plain variables, subshells, pipes, functions and `bash -c`. A folder
that depends on a condition or on a program's output becomes unknown. What bash's grammar can't read
is taken for zsh.
"""

import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from wtsafe.agents.shell import output, parameters, syntax, worktrees, wrappers
from wtsafe.agents.shell.command import Arguments, Command, expanded
from wtsafe.agents.shell.scope import Scope
from wtsafe.agents.shell.syntax import UNKNOWN

if TYPE_CHECKING:
    from tree_sitter import Node

SECONDS = 1.0  # of processor time, so that a busy machine decides as an idle one does

_MAX_DEPTH = 100
_MAX_TURNS = 70  # of a loop
_SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
_INHERITED = ("HOME", "TMPDIR", "WTSAFE_SHARED", "WTSAFE_TREE", "WTSAFE_BRANCH")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_MAYBE = ("if_statement", "elif_clause", "else_clause", "case_item", "while_statement")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_ONE_OUTPUT = ("command", "pipeline", "redirected_statement")


def positional(words: Sequence[str]) -> dict[str, str]:
    """`$0` to `$9`."""
    variables = {}
    for index in range(10):
        variables[str(index)] = words[index] if index < len(words) else UNKNOWN
    return variables


class _Unreadable(Exception):
    """Reading ends here, at the limit of time or depth."""


class _NotBash(Exception):
    """The grammar can't read this statement."""


# Sees each command. It may return one that this runs in its turn.
Visitor = Callable[[Command], Command | None]


def walk(script: str, cwd: str | None, visit: Visitor) -> None:
    """Show `visit` each command in order, for at most SECONDS."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # A session may have been given these, though its hooks are not.
    if "WTSAFE_SHARED" in script and (checkouts := worktrees.around(cwd)):
        inherited.setdefault("WTSAFE_SHARED", checkouts[0].root)
    try:
        _Walker(visit).script(script, Scope(cwd, inherited))
    except (_Unreadable, RecursionError):
        return


class _Walker:
    """Goes through a parsed script, with one method for each kind of statement."""

    def __init__(self, visit: Visitor) -> None:
        self.visit = visit
        self.deadline = time.process_time() + SECONDS
        self.depth = 0
        self.printed = ""  # by the last command
        self.path = ""  # the same, if it is a path

    def script(self, script: str, scope: Scope) -> None:
        nodes = self.parse(script)
        may_be_zsh = ">!" in script or "&!" in script or any(node.has_error for node in nodes)
        if not may_be_zsh or len(script) > syntax.MAX_WORD:
            self.attempt(nodes, scope)
            return
        from wtsafe.agents.shell import zsh

        nodes = self.parse(zsh.as_bash(script))
        faulty = next((index for index, node in enumerate(nodes) if node.has_error), len(nodes))
        # The grammar stumbles over some heredocs, and still gives their commands.
        if faulty == len(nodes) or _only_heredocs_are_faulty(nodes):
            self.attempt(nodes, scope)
            return
        # The statement before an error may be the first half of the faulty one.
        first = max(0, faulty - 1) if nodes[faulty].is_error else faulty
        self.attempt(nodes[:first], scope)
        for piece in zsh.pieces(syntax.text_from(nodes[first])):
            if not self.attempt(self.parse(piece), scope) and "cd " in piece:
                scope.cwd = None

    def parse(self, script: str) -> list["Node"]:
        self.check_time()
        # Half of the time that is left, so that what was parsed can still be judged.
        return syntax.parse(script, (time.process_time() + self.deadline) / 2)

    def attempt(self, nodes: Sequence["Node"], scope: Scope) -> bool:
        """Go through the statements up to the first that can't be read. Says whether all could."""
        depth = self.depth
        try:
            self.block(nodes, scope)
        except _NotBash:
            self.depth = depth
            return False
        return True

    def block(self, nodes: Sequence["Node"], scope: Scope) -> None:
        for index, node in enumerate(nodes):
            if node.is_named:
                background = index + 1 < len(nodes) and nodes[index + 1].type == "&"
                self.statement(node, scope.copy() if background else scope)

    def check_time(self) -> None:
        if self.depth > _MAX_DEPTH or time.process_time() > self.deadline:
            raise _Unreadable

    def statement(self, node: "Node", scope: Scope, redirects: Sequence["Node"] = ()) -> None:
        """`redirects` were written after it. The grammar hangs them on a whole list or pipeline."""
        self.check_time()
        self.depth += 1
        kind = node.type
        if kind == "ERROR":
            raise _NotBash
        if kind == "redirected_statement":
            own = [child for child in node.children if child.type in _REDIRECTS]
            if any(child.is_error for child in node.children):
                raise _NotBash
            if body := node.child_by_field_name("body"):
                self.statement(body, scope, [*own, *redirects])
            else:
                self.simple(None, scope, [*own, *redirects])
        elif kind == "list":
            self.chain(node, scope, redirects)
        elif kind == "pipeline":
            self.pipeline(node, scope, redirects)
        elif kind == "command":
            self.simple(node, scope, redirects)
        else:
            piped = scope.stdin
            if redirects:
                scope.stdin = self.simple(None, scope, redirects)
            self.compound(node, scope)
            scope.stdin = piped
        self.depth -= 1

    def pipeline(self, node: "Node", scope: Scope, redirects: Sequence["Node"]) -> None:
        # One that starts with `|` follows a heredoc, and reads what that command printed.
        if node.children[0].type != "|":
            self.printed = ""
        stages = node.named_children
        for number, stage in enumerate(stages, start=1):
            stage_scope = scope if _holds_list(stage) else scope.copy(self.printed)
            is_last = number == len(stages)
            self.statement(stage, stage_scope, redirects if is_last else ())

    def chain(self, node: "Node", scope: Scope, redirects: Sequence["Node"]) -> None:
        """Statements joined by `&&` and `||`. What follows `||` may not run."""
        links = []
        while node.type == "list":  # it nests to the left, as deep as it is long
            children = node.children
            after_or = any(child.type == "||" for child in children)
            links.append((after_or, children[-1], redirects))
            node = children[0]
            redirects = ()
        self.statement(node, scope)
        # A `cd` to a folder that exists succeeds.
        if scope.cwd and syntax.text(node).startswith("cd ") and links[-1][0] and node.type != "pipeline":
            links.pop()
        for after_or, right, its_redirects in reversed(links):
            branch = scope.copy() if after_or else scope
            self.statement(right, branch, its_redirects)
            scope.forget_changes(branch)

    def compound(self, node: "Node", scope: Scope) -> None:
        kind = node.type
        if kind in _SUBSHELLS:
            self.block(node.children, scope.copy())
        elif kind in _MAYBE:
            # A `while read` loop has a turn for each line.
            lines = scope.stdin.splitlines()[:_MAX_TURNS] if kind == "while_statement" else []
            for stdin in lines or [scope.stdin]:
                self.maybe(node, scope, stdin)
        elif kind == "for_statement":
            self.loop(node, scope)
        elif kind == "function_definition":
            name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if name and body:
                scope.functions[syntax.text(name)] = body
        elif kind == "variable_assignment":
            scope.variables.update([self.assignment(node, scope)])
        elif kind == "declaration_command":
            self.block(node.children, scope)
            if node.children[0].type == "export":
                scope.exported += [syntax.text(child).partition("=")[0] for child in node.named_children]
                self.run(Command(["export"], scope.cwd, scope.environment()), scope)
        elif kind == "unset_command":
            scope.variables.update((syntax.text(child), "") for child in node.named_children)
        else:
            self.block(node.children, scope)

    def maybe(self, node: "Node", scope: Scope, stdin: str) -> None:
        """Statements that may or may not run."""
        branch = scope.copy(stdin)
        for child in node.named_children:
            other = scope.copy() if child.type in _MAYBE else branch
            self.statement(child, other)
            branch.forget_changes(other)
        scope.forget_changes(branch)

    def loop(self, node: "Node", scope: Scope) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if name and body:
            items = []
            for word in self.words(node.children_by_field_name("value"), scope):
                items += expanded(word, scope.cwd)[:_MAX_TURNS]
            for item in items[:_MAX_TURNS] or [UNKNOWN]:
                scope.variables[syntax.text(name)] = item
                self.statement(body, scope)

    def simple(self, node: "Node | None", scope: Scope, redirects: Sequence["Node"]) -> str:
        """One command with its assignments and redirects, or without `node` those alone. Returns its stdin."""
        children = [*(node.children if node else ()), *redirects]
        if any(child.has_error and child.type != "heredoc_redirect" for child in children):
            raise _NotBash
        env = scope.environment()
        words: list[str] = []
        writes: list[str] = []
        later: list[Node] = []  # after a heredoc's marker, the rest of the line is among its children
        stdin = scope.stdin
        for child in children:
            if child.type == "variable_assignment":
                env.update([self.assignment(child, scope)])
            elif child.type == "file_redirect":
                operator = next(part.type for part in child.children if not part.is_named)
                target, *more = self.words(child.children_by_field_name("destination"), scope) or [""]
                if _writes_to_file(operator, target):
                    writes.append(target)
                elif operator == "<":
                    stdin = self.path if child.children[-1].type == "process_substitution" else ""
                words += more
            elif child.type == "herestring_redirect":
                stdin = " ".join(self.words(child.named_children, scope))
            elif child.type == "heredoc_redirect":
                arguments = child.children_by_field_name("argument")
                children += arguments + child.children_by_field_name("redirect")
                for part in child.named_children:
                    if part.type == "heredoc_body":
                        stdin = syntax.text(part)
                    elif part.type in ("pipeline", "ERROR") or part == child.child_by_field_name("right"):
                        later.append(part)
            elif child.type == "subshell":
                self.statement(child, scope)
            else:
                words += self.words([child], scope)
        if writes:
            self.visit(Command((), scope.cwd, {}, writes))
        command = Command(words, scope.cwd, env, stdin=stdin)
        self.run(command, scope)
        self.path = output.path(command)
        self.printed = self.path or output.text(command)
        self.block(later, scope)
        return stdin

    def run(self, command: Command, scope: Scope) -> None:
        """Show the command to the visitor, then follow what it does to the shell and what it runs."""
        self.check_time()
        self.depth += 1
        name, rest = command.name, command.words[1:]
        if nested := self.visit(command):
            self.run(nested, scope.copy())
        if name in scope.functions:
            scope.variables.update(positional([name, *rest]))
            outer = scope.arrays.get("@", [])
            scope.arrays["@"] = list(rest)
            self.statement(scope.functions[name], scope)
            scope.arrays["@"] = outer
        elif name in ("cd", "pushd", "popd"):
            scope.change_folder(command)
        elif name == "shift" and (given := scope.arrays.get("@")):
            left = given[1:] if rest in ([], ["1"]) else []
            scope.arrays["@"] = left
            scope.variables.update(positional([UNKNOWN, *left]))
        elif name == "eval":
            self.script(" ".join(rest).replace(UNKNOWN, "${_}"), scope)
        elif name == "read":
            scope.read(command)
        elif name in ("mapfile", "readarray"):
            scope.read_lines(command)
        elif name in ("source", ".") and rest and rest[0].endswith("bin/activate"):
            scope.activate(rest[0])
        elif name in _SHELLS:
            self.shell(command, scope)
        for nested in wrappers.wrapped(command):
            self.run(nested, scope if name in ("builtin", "command", "time") else scope.copy())
        self.depth -= 1

    def shell(self, command: Command, scope: Scope) -> None:
        """Read the script that `bash -c`, or a shell's stdin, is given."""
        arguments = Arguments(command.words[1:], ("-o", "-O", "--rcfile"), stop=True)
        script, words = "", arguments.operands
        if arguments.has("-c") and words:
            script, words = words[0], words[1:]
        elif arguments.has("-s") or not words:
            script, words = command.stdin, ["", *words]
        if script and not arguments.has("-n"):
            inherited = {name: value for name, value in scope.variables.items() if name in _INHERITED}
            nested = Scope(command.cwd, {**inherited, **command.env, **positional(words)}, list(command.env))
            nested.arrays["@"] = words[1:]
            self.script(script.replace(UNKNOWN, "${_}"), nested)

    def assignment(self, node: "Node", scope: Scope) -> tuple[str, str]:
        name, given = syntax.text(node.children[0]), node.child_by_field_name("value")
        scope.arrays.pop(name.partition("[")[0], None)
        if given and given.type == "array" and node.children[1].type == "=":
            scope.arrays[name] = self.words(given.named_children[:_MAX_TURNS], scope)
            return name, UNKNOWN
        value = self.word(given, scope) if given else ""
        known = len(value) <= syntax.MAX_WORD and node.children[1].type == "="
        return name, value if known else UNKNOWN

    def words(self, nodes: Sequence["Node"], scope: Scope) -> list[str]:
        found = []
        for node in nodes:
            if scope.arrays and (items := scope.items(syntax.text(node))):
                found += items
                continue
            word = self.word(node, scope)
            kind = node.children[0].type if node.type == "command_name" else node.type
            if kind in ("simple_expansion", "expansion"):
                found += word.split()
            elif kind == "command_substitution":
                found += word.splitlines()
            elif kind == "concatenation":
                found += syntax.alternatives(word)
            else:
                found.append(word)
        return found

    def word(self, node: "Node", scope: Scope) -> str:
        self.check_time()
        word = syntax.value(node, lambda part: self.expand(part, scope))
        if word.startswith("~") and syntax.text(node).startswith("~"):
            user, slash, rest = word.partition("/")
            home = scope.variables.get("HOME", UNKNOWN) if user == "~" else UNKNOWN
            return home + slash + rest
        return word

    def expand(self, node: "Node", scope: Scope) -> str:
        """The value of a variable or a command substitution."""
        self.check_time()
        source = syntax.text(node).strip()
        name = source.removeprefix("$").removeprefix("{").removesuffix("}")
        if (value := scope.get(name)) is not None:
            return value
        if node.type == "expansion" and len(node.children) > 3 and node.children[1].type == "variable_name":
            return self.parameter(node, scope)
        self.path = ""
        self.statement(node, scope)
        # Only a substitution of one command has an output that can be known.
        if node.type != "command_substitution" or len(node.named_children) != 1:
            return UNKNOWN
        (only,) = node.named_children
        is_one_command = only.type in _ONE_OUTPUT and not _holds_list(only)
        if not is_one_command and not _follows_cd(only):
            return UNKNOWN
        return self.path.strip("\n") or UNKNOWN

    def parameter(self, node: "Node", scope: Scope) -> str:
        """The value of `${NAME:-TEXT}`, `${NAME%SUFFIX}` and the like."""
        _, variable, operator, *rest, _ = node.children
        name = syntax.text(variable)
        value = scope.get(name)
        if operator.type not in parameters.DEFAULTING:
            self.block(rest, scope)
            change = syntax.text(node).strip().removeprefix("${" + name).removesuffix("}")
            return parameters.modified(value or UNKNOWN, change)
        if value and UNKNOWN not in value:
            return value
        value = parameters.with_default(name, value, "".join(self.word(part, scope) for part in rest))
        if operator.type.endswith("="):
            scope.variables[name] = value
        return value


def _follows_cd(node: "Node") -> bool:
    """Whether it is `cd FOLDER && COMMAND`, whose output is that command's."""
    if node.type != "list" or node.children[1].type != "&&":
        return False
    first = node.children[0]
    return first.type == "command" and syntax.text(first).startswith("cd ")


def _only_heredocs_are_faulty(nodes: Sequence["Node"]) -> bool:
    pending = [node for node in nodes if node.has_error]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            return False
        pending += [child for child in node.children if child.has_error and child.type != "heredoc_redirect"]
    return True


def _writes_to_file(operator: str, target: str) -> bool:
    """Whether a redirect writes a file. `2>&1` and `>&-` only name a descriptor."""
    names_descriptor = operator.startswith(">&") and not target.strip("0123456789-")
    return ">" in operator and not names_descriptor


def _holds_list(stage: "Node") -> bool:
    """The grammar reads `cd a && b 2>&1 | c` as if all before the `|` were one stage. The `cd` is not."""
    while stage.type in ("redirected_statement", "pipeline") and stage.named_children:
        stage = stage.named_children[0]
    return stage.type == "list"
