"""Sealing a test or a benchmark off from the real home, git config and agent session."""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

from tests.support import processes, tools

_GIT_CONFIG = """
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
[gc]
auto = 0
[maintenance]
auto = false
[core]
fsync = none
"""
_FOREIGN = ("GIT_", "WTSAFE_", "XDG_", "CLAUDE", "CODEX", "ANTHROPIC", "VIRTUAL_ENV", "PIPX_", "UV_TOOL_")
# Without bytecode, every command would compile the package again.
_HABITS = ("CI", "NODE_ENV", "PORT", "PYTHONDONTWRITEBYTECODE")


def variables(folder):
    """Make a home in `folder`, and return the changes to the environment. None is a variable to unset."""
    home = folder / "home"
    (home / ".config/wtsafe").mkdir(parents=True)
    (folder / "tmp").mkdir()
    (home / ".gitconfig").write_text(_GIT_CONFIG)
    # Whatever is about spares turns them on in the repository's own config.
    (home / ".config/wtsafe/config.toml").write_text("[deps]\nspares = 0\n")
    sealed = {
        "HOME": home,
        "TMPDIR": folder / "tmp",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_EDITOR": "true",
        processes.MARK: folder,
        **tools.package_environment(),
    }
    unset = [name for name in os.environ if name.startswith(_FOREIGN) or name in _HABITS]
    return dict.fromkeys(unset) | {name: str(value) for name, value in sealed.items()}


def delete_temporary_folders(folder):
    """Trees get theirs in /tmp, outside `folder`, when its path is long."""
    for data in (".local/share", "Library/Application Support"):
        # Some tests damage the file.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            leases = json.loads((folder / "home" / data / "wtsafe/leases.json").read_text())["leases"]
            for token, lease in leases.items():
                holder = Path(lease["tmp"]).parent
                if holder.parent == Path("/tmp") and holder.name.startswith("wtsafe-tmp-"):
                    shutil.rmtree(holder / token, ignore_errors=True)
                    # One that we made while acting as another user would lock the real one out.
                    if holder.name != f"wtsafe-tmp-{os.geteuid()}" and not any(holder.iterdir()):
                        holder.rmdir()


def enter(folder):
    """The same for the rest of this process."""
    for name, value in variables(folder).items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
