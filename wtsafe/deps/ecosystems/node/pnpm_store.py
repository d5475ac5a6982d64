"""Where pnpm keeps its store."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wtsafe.deps.ecosystems.node import settings

# Up to pnpm 10, and from 11.
_VARIABLES = ("npm_config_store_dir", "pnpm_config_store_dir")


def used_by(folder: Path) -> str | None:
    """The store that this project was installed from, down to the folder for pnpm's version."""
    with contextlib.suppress(OSError):
        text = os.fsdecode((folder / "node_modules/.modules.yaml").read_bytes())
        if found := re.search(r"""(?m)^\s*"?storeDir"?: ["']?(.+?)["']?,?$""", text):
            return found[1]
    return None


def pin(folders: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
    """Where it can't make hard links, pnpm picks another store, and then rejects the installed packages."""
    for folder in folders:
        if store := used_by(folder):
            return dict.fromkeys(_VARIABLES, os.path.dirname(store))
    # Not for every tree: npm warns of a setting that it doesn't know.
    if not any((folder / "pnpm-lock.yaml").is_file() for folder in folders):
        return {}
    if "store-dir" in settings.with_files_outside(settings.in_environment_or({})) or _VARIABLES[1] in env:
        return {}
    return dict.fromkeys(_VARIABLES, _default(env))


def without_needless_pin(chosen: list[str], tree: Path) -> list[str]:
    """These settings, less a confined caller's `pin` of the store that pnpm would take here anyway."""
    store = _default(os.environ)
    if any(os.environ.get(name) != store for name in _VARIABLES):
        return chosen
    if not os.path.isdir(store) or os.stat(store).st_dev != tree.stat().st_dev:
        return chosen
    return [line for line in chosen if line not in (f"store-dir={store}", f"{_VARIABLES[1]}={store}")]


def _default(env: Mapping[str, str]) -> str:
    data = env.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return str(Path(env.get("PNPM_HOME") or Path(data, "pnpm"), "store"))
