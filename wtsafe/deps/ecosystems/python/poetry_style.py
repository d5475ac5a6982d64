"""Poetry's way of writing dependencies, turned into standard requirements."""

import re
from typing import Any

_TERM = r"(\^|~=|~|[<>!=]=|[<>=])?\s*v?(\d[\w.*+!-]*)"


def requirements(dependencies: dict[str, Any], *, optional: bool = False) -> list[str]:
    """`optional` includes those that only an extra brings in."""
    lines = []
    for name, written in dependencies.items():
        if name.lower() == "python":
            continue
        for variant in written if isinstance(written, list) else [written]:
            fields = variant if isinstance(variant, dict) else {"version": variant}
            if optional or not fields.get("optional"):
                lines.append(_requirement(name, fields))
    return lines


def alternatives(constraint: str) -> list[str]:
    """The specifiers for a constraint such as `^2.7 || ^3.6`."""
    return [",".join(_specifiers(part)) for part in re.split(r"\|+", constraint)]


def _requirement(name: str, fields: dict[str, Any]) -> str:
    extras = ""
    if isinstance(fields.get("extras"), list):
        extras = f"[{','.join(map(str, fields['extras']))}]"
    if "path" in fields:
        path = str(fields["path"])
        editable = "-e " if fields.get("develop") else ""
        return f"{editable}{path if path.startswith(('.', '/')) else './' + path}{extras}"
    if "git" in fields:
        wanted = f" @ {_git_url(fields)} "
    elif "url" in fields:
        wanted = f" @ {fields['url']} "
    else:
        # A standard requirement has no "or".
        choices = alternatives(str(fields.get("version", "*")))
        wanted = choices[0] if len(choices) == 1 else ""
    markers = " and ".join(f"({marker})" for marker in _markers(fields))
    return f"{name}{extras}{wanted}; {markers}" if markers else f"{name}{extras}{wanted}".strip()


def _git_url(fields: dict[str, Any]) -> str:
    url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", str(fields["git"]).removeprefix("git+"))
    if revision := fields.get("rev") or fields.get("tag") or fields.get("branch"):
        url += f"@{revision}"
    if "subdirectory" in fields:
        url += f"#subdirectory={fields['subdirectory']}"
    return f"git+{url}"


def _markers(fields: dict[str, Any]) -> list[str]:
    markers = []
    if "markers" in fields:
        markers.append(str(fields["markers"]))
    if "platform" in fields:
        markers.append(f"sys_platform == '{fields['platform']}'")
    choices = []
    for specifiers in alternatives(str(fields.get("python", "*"))):
        terms = []
        for operator, version in re.findall(_TERM, specifiers):
            variable = "python_full_version" if version.count(".") > 1 else "python_version"
            terms.append(f"{variable} {operator} '{version}'")
        choices.append(" and ".join(terms))
    if all(choices):
        markers.append(" or ".join(choices))
    return markers


def _specifiers(constraint: str) -> list[str]:
    found = []
    for operator, version in re.findall(_TERM, constraint):
        if operator in ("^", "~"):
            found += [f">={version}", f"<{_upper_bound(operator, version)}"]
        elif operator in ("", "="):
            found.append(f"=={version}")
        else:
            found.append(operator + version)
    return found


def _upper_bound(operator: str, version: str) -> str:
    """`^` keeps the first number that isn't zero; `~` keeps the first two."""
    release = re.findall(r"^\d{1,20}(?:\.\d{1,20})*", version)[0]
    numbers = [int(part) for part in release.split(".")]
    last = len(numbers) - 1
    kept = min(1, last)
    if operator == "^":
        kept = next((index for index, number in enumerate(numbers) if number), last)
    return ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
