"""The files that a script given to `python`, `node` or `ruby` writes, where it spells their paths out."""

import ast
import os
import re
import warnings
from collections.abc import Iterator

from wtsafe.agents.shell.command import MAX_PATH
from wtsafe.agents.shell.syntax import UNKNOWN

# Methods of a Path that change it.
_PATH_WRITERS = ("write_text", "write_bytes", "touch", "unlink", "rmdir", "chmod", "symlink_to")
# Functions, with the positions of the arguments that they change.
_FUNCTIONS = {
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.replace": (0, 1),
    "os.unlink": (0,),
    "shutil.copy": (1,),
    "shutil.copy2": (1,),
    "shutil.copyfile": (1,),
    "shutil.copytree": (1,),
    "shutil.move": (0, 1),
    "shutil.rmtree": (0,),
}
_TEXT = r"""(?:"[^"\n]*"|'[^'\n]*'|`[^`]*`)"""
_WRITER = (
    r"(?:writeFile|appendFile|unlink|rm)Sync|writeFile|appendFile|createWriteStream|File\.(?:write|delete)"
)
# Strings and comments are matched too, so that a call inside one is passed over.
_TOKEN = (
    rf"\b(?:{_WRITER})\(\s*(?P<path>{_TEXT}|\w+)\s*[,)]"
    rf"|\b(?P<name>\w+)\s*=\s*(?P<value>{_TEXT}(?=\s*[;,\n]))?"
    rf"|{_TEXT}|//[^\n]*|#[^\n]*"
)


def written_by_node_or_ruby(source: str) -> list[str]:
    variables: dict[str, str] = {}
    paths = []
    for token in re.finditer(_TOKEN, source):
        if token["name"]:
            variables[token["name"]] = token["value"] or ""
        elif token["path"]:
            quoted = variables.get(token["path"], token["path"])
            is_plain_text = re.fullmatch(_TEXT, quoted) and "{" not in quoted
            if is_plain_text:
                paths.append(quoted[1:-1])
    return paths


def written_by_python(source: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the script's own escapes
            module = ast.parse(source.replace(UNKNOWN, "$"))
    except (SyntaxError, ValueError, MemoryError):
        return []
    variables = _variables(module)
    paths = []
    for node in ast.walk(module):
        if isinstance(node, ast.Call):
            paths += [_path(target, variables) for target in _targets(node)]
    # The shell fills in a `$`.
    return [path for path in paths if path and path.isprintable() and "$" not in path]


def _variables(module: ast.Module) -> dict[str, str]:
    """The paths in the variables that are set once, by a plain assignment."""
    values: dict[str, ast.expr] = {}
    seen, repeated = set(), set()
    for node in ast.walk(module):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            values[node.targets[0].id] = node.value
        elif isinstance(node, ast.arg):
            repeated.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            if node.id in seen:
                repeated.add(node.id)
            seen.add(node.id)
    paths: dict[str, str] = {}
    for name, value in values.items():
        if name not in repeated:
            paths[name] = _path(value, paths)[:MAX_PATH]
    return paths


def _targets(call: ast.Call) -> Iterator[ast.expr]:
    """The expressions that name what this call changes."""
    function = call.func
    if isinstance(function, ast.Name):
        if function.id == "open" and _opens_to_write(call, 1):
            yield from call.args[:1]
    elif isinstance(function, ast.Attribute):
        module = function.value.id if isinstance(function.value, ast.Name) else ""
        if positions := _FUNCTIONS.get(f"{module}.{function.attr}"):
            yield from (call.args[position] for position in positions if position < len(call.args))
        elif function.attr in _PATH_WRITERS or (function.attr == "open" and _opens_to_write(call, 0)):
            yield function.value


def _opens_to_write(call: ast.Call, position: int) -> bool:
    modes = call.args[position : position + 1] + [each.value for each in call.keywords if each.arg == "mode"]
    return any(isinstance(mode, ast.Constant) and set(str(mode.value)) & set("wax+") for mode in modes)


def _path(node: ast.expr, variables: dict[str, str]) -> str:
    """The path that a text, a `Path(...)`, a `/` of those or a variable stands for. Otherwise empty."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    if isinstance(node, ast.Name):
        return variables.get(node.id, "")
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Path", "pathlib.Path", "os.path.join"):
        parts = [_path(part, variables) for part in node.args]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        parts = [_path(node.left, variables), _path(node.right, variables)]
    else:
        return ""
    return os.path.join(*parts) if parts and all(parts) else ""
