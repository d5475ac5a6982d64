"""The command that runs a Node project's tests once."""

import re

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers, package_json

_PLACEHOLDER = "no test specified"  # what `npm init` writes
_WATCHES = r"--watch(All)?(\s|$)|\bvitest (watch|dev)\b|\bng test$"
_ALL_MEMBERS = {
    managers.NPM.name: "npm test --workspaces --if-present",
    managers.PNPM.name: "pnpm --recursive run test",
}


def command(project: Subproject) -> str:
    script = _test_script(project, ".")
    if not script:
        has_tests = any(_test_script(project, member) for member in project.members)
        return _ALL_MEMBERS.get(project.manager.name, "") if has_tests else ""
    # `bun test` is Bun's own runner, and not the script.
    run = "bun run test" if project.manager is managers.BUN else f"{project.manager.program} test"
    if "react-scripts test" in script:
        return f"CI=true {run}"  # or it would watch
    return run


def _test_script(project: Subproject, folder: str) -> str:
    script = package_json.scripts(project.path / folder).get("test")
    if not isinstance(script, str) or _PLACEHOLDER in script or re.search(_WATCHES, script):
        return ""
    return script
