"""The files that a script given to `python`, `node` or `ruby` writes, where it spells their paths out."""

import ast
import os
import re
import warnings
from collections.abc import Iterator

from wtsafe.agents.shell.command import MAX_PATH
from wtsafe.agents.shell.syntax import UNKNOWN

_MAX_FUNCTION = 200  # nodes
_CURRENT_FOLDER = ("Path()", "Path.cwd()", "os.getcwd()")
# Methods of a Path that change it.
_PATH_WRITERS = ("write_text", "write_bytes", "touch", "unlink", "rename", "rmdir", "chmod", "symlink_to")
# Functions, with the positions of the arguments that they change.
_FUNCTIONS = {
    "os.chmod": (0,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.replace": (0, 1),
    "os.rmdir": (0,),
    "os.symlink": (1,),
    "os.unlink": (0,),
    "shutil.copy": (1,),
    "shutil.copy2": (1,),
    "shutil.copyfile": (1,),
    "shutil.copytree": (1,),
    "shutil.move": (0, 1),
    "shutil.rmtree": (0,),
}
_TEXT = r"""(?:"[^"\n]*"|'[^'\n]*'|`[^`]*`)"""
# A text, a variable, or the start of a `path.join` of those.
_PATH = rf"(?:path\.(?:join|resolve)\(\s*)?(?P<path>{_TEXT}|\w+)"
_WRITER = (
    r"(?:writeFile|appendFile|unlink|rm|rmdir|rename)Sync|writeFile|appendFile|createWriteStream"
    r"|File\.(?:write|delete)|Bun\.write"
)
# Strings and comments are matched too, so that a call inside one is passed over.
_TOKEN = (
    rf"\b(?:(?:{_WRITER})\(|(?:cp|copyFile)Sync\(\s*(?:{_TEXT}|\w+)\s*,)\s*{_PATH}\s*[,)]"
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
    # Each call goes through its function again, so long functions would take too long.
    definitions = (node for node in module.body if isinstance(node, ast.FunctionDef))
    functions = {node.name: node for node in definitions if len(list(ast.walk(node))) < _MAX_FUNCTION}
    paths = _written_in(module, {}, functions)
    # The shell fills in a `$`.
    return [path for path in paths if path and path.isprintable() and "$" not in path]


def _written_in(
    node: ast.AST, variables: dict[str, str], functions: dict[str, ast.FunctionDef]
) -> Iterator[str]:
    """Go through the code in order. `variables` holds the path that each has by then, or is empty."""
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        yield from _written_in(node.value, variables, functions)
        variables[node.targets[0].id] = _path(node.value, variables)[:MAX_PATH]
        return
    if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
        variables[node.target.id] = _first_item(node.iter, variables)
        for statement in node.body:
            yield from _written_in(statement, variables, functions)
        return
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        variables = dict(variables)
    elif isinstance(node, ast.arg):
        variables[node.arg] = ""
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        variables[node.id] = ""
    elif isinstance(node, ast.Call):
        yield from (_path(target, variables) for target in _targets(node))
        if isinstance(node.func, ast.Name) and node.func.id in functions:
            yield from _written_by_call(node, functions[node.func.id], variables)
    for child in ast.iter_child_nodes(node):
        yield from _written_in(child, variables, functions)


def _written_by_call(call: ast.Call, function: ast.FunctionDef, variables: dict[str, str]) -> Iterator[str]:
    """What the script's own function writes, with these arguments. Its calls to others are not followed."""
    names = [parameter.arg for parameter in function.args.args]
    inside = {**variables, **dict.fromkeys(names, "")}
    inside.update(zip(names, (_path(given, variables) for given in call.args), strict=False))
    for statement in function.body:
        yield from _written_in(statement, inside, {})


def _first_item(node: ast.expr, variables: dict[str, str]) -> str:
    """A path that stands for those of a list or a glob. Otherwise empty."""
    if isinstance(node, ast.List | ast.Tuple) and node.elts:
        return _path(node.elts[0], variables)
    if not isinstance(node, ast.Call) or not node.args:
        return ""
    function = ast.unparse(node.func)
    if function in ("sorted", "list"):
        return _first_item(node.args[0], variables)
    if function in ("glob", "glob.glob", "glob.iglob"):
        return _path(node.args[0], variables)
    if isinstance(node.func, ast.Attribute) and node.func.attr in ("glob", "rglob"):
        return _path(ast.BinOp(node.func.value, ast.Div(), node.args[0]), variables)
    return ""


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
    if isinstance(node, ast.Call) and ast.unparse(node).removeprefix("pathlib.") in _CURRENT_FOLDER:
        return "."
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Path", "pathlib.Path", "os.path.join"):
        parts = [_path(part, variables) for part in node.args]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        parts = [_path(node.left, variables), _path(node.right, variables)]
    else:
        return ""
    return os.path.join(*parts) if parts and all(parts) else ""
