"""The command that runs a Python project's tests, with what a tree's venv will hold."""

import re

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import venv
from wtsafe.deps.ecosystems.python.wanted import Asked


def command(project: Subproject) -> str:
    # PATH has the venv of the top first, which is the wrong one for a project below it.
    python = "python" if project.dir == "." else f"{venv.NAME}/bin/python"
    if _installs_pytest(Asked(project)):
        return f"{python} -m pytest"
    if (project.path / "manage.py").is_file():
        return f"{python} manage.py test"
    return ""


def _installs_pytest(asked: Asked) -> bool:
    lines = list(asked.lines.requirements)
    for package in asked.packages.values():
        lines += asked.named_lines(package) + asked.group_lines(package)
    # Its plugins, which are named `pytest-...`, depend on it.
    return any(re.match(r"pytest\b", line.strip(), re.IGNORECASE) for line in lines)
