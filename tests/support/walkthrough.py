"""Follows docs/walkthrough.md as a reader would, and checks what the page says of each step.

Every line of an `sh` block is a command that must succeed. After `<!-- exits N -->`, the block's last one must
exit with N instead. A `text` block holds lines that the block before it must print, in that order.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from tests.support.repos import run
from tests.support.tools import ROOT

PAGE = ROOT / "docs/walkthrough.md"
_STEP = re.compile(r"(?:<!-- exits (\d+) -->\n)?```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
_END_OF_STEP = "--- end of step ---"
_FOLDER_ON_THE_PAGE = "/src"


@dataclass
class Step:
    commands: list[str]
    status: int
    shown: list[str]


def steps(text):
    return [
        Step(commands.splitlines(), int(status or 0), [line for line in shown.splitlines() if line != "…"])
        for status, commands, shown in _STEP.findall(text)
    ]


def follow(wtsafe, folder, page=PAGE):
    """Run the page in `folder` with the program at `wtsafe`. Returns the shared checkout that it made."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    planned = steps(page.read_text())
    path = f"{Path(wtsafe).parent}{os.pathsep}{os.environ['PATH']}"
    done = run("sh", "-c", _script(planned), cwd=folder, env={"PATH": path}, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    outputs = done.stdout.replace(str(folder), _FOLDER_ON_THE_PAGE).split(_END_OF_STEP)[:-1]
    for step, output in zip(planned, outputs, strict=True):
        printed = iter(_without_commit_ids(output).splitlines())
        for line in step.shown:
            assert _without_commit_ids(line) in printed, f"{step.commands} did not print {line!r}:\n{output}"
    return folder / "shop"


def _script(planned):
    lines = ["exec 2>&1"]
    for step in planned:
        statuses = [0] * (len(step.commands) - 1) + [step.status]
        for command, status in zip(step.commands, statuses, strict=True):
            lines.append(command)
            lines.append(
                f'status=$?; [ $status = {status} ] || {{ echo "exited $status, not {status}"; exit 1; }}'
            )
        lines.append(f"echo '{_END_OF_STEP}'")
    return "\n".join(lines)


def _without_commit_ids(text):
    return re.sub(r"\b[0-9a-f]{10}\b", "COMMIT", text)
