"""What a release installs outside its package: the guard, the schedules and the agent hooks.

A sample is those files with the machine's paths taken out. To record a release:

    python -m tests.support.installed BIN_FOLDER_OF_ITS_VENV tests/fixtures/releases/VERSION/installed
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import sandbox
from tests.support.repos import Repo, run
from tests.support.schedulers import STAND_INS

AGENT_FILES = {
    "claude": "shop/.claude/settings.local.json",
    "codex": "home/.codex/hooks.json",
    "gemini": "home/.gemini/settings.json",
    "cursor": "home/.cursor/hooks.json",
    "opencode": "home/.config/opencode/plugins/wtsafe.js",
}
_GUARD = ("shop/.git/hooks/*", "shop/.git/wtsafe/hooks/*", "shop/.git/wtsafe/policy")
_SCHEDULES = {
    "cron": "home/crontab",
    "systemd": "home/.config/systemd/user/*",
    "launchd": "home/Library/LaunchAgents/*",
}


def stand_ins(root):
    """A PATH on which stand-ins hide the real schedulers."""
    folder = root / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    for name, script in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def unpack(sample, root):
    """Put a sample in `root`, as if its release had been in this Python's venv."""
    values = _placeholders(root, Path(sys.executable))
    for source in filter(Path.is_file, sample.rglob("*")):
        name, text = source.relative_to(sample).as_posix().replace("dot-", "."), source.read_text()
        for placeholder, value in values.items():
            name, text = name.replace(placeholder, value), text.replace(placeholder, value)
        Repo(root).write({name: text})
        shutil.copymode(source, root / name)


def record(programs, sample, root):
    sandbox.enter(root)
    os.environ["PATH"] = stand_ins(root)
    shop = Repo.init(root / "shop", "--template=")

    def keep(*patterns):
        for source in (path for pattern in patterns for path in root.glob(pattern)):
            name, text = re.sub(r"/\.", "/dot-", source.relative_to(root).as_posix()), source.read_text()
            for placeholder, value in _placeholders(root, programs / "python").items():
                name, text = name.replace(value, placeholder), text.replace(value, placeholder)
            Repo(sample).write({name: text})
            shutil.copymode(source, sample / name)

    for tool, file in AGENT_FILES.items():
        run(programs / "wtsafe", "agents", "install", tool, cwd=shop)
        keep(file)
    keep(*_GUARD)
    for scheduler, pattern in _SCHEDULES.items():
        run(programs / "wtsafe", "watchdog", "install", "--scheduler", scheduler, cwd=shop)
        keep(pattern)


def _placeholders(root, python):
    return {
        "@PYTHON@": str(python),
        "@WTSAFE@": str(python.with_name("wtsafe")),
        "@ROOT@": str(root),
        "@TIP@": Repo(root / "shop").head(),
        # Worked out here, so that a release which names its job otherwise fails to find the old one.
        "@DIGEST@": hashlib.sha256(bytes(root / "shop")).hexdigest()[:10],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), Path(folder).resolve())
