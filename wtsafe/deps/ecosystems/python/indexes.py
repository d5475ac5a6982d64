"""Which installer knows where the packages come from. A private name must never be asked for at PyPI."""

import os
import re
from pathlib import Path

import platformdirs

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.python.declared import items, value
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.errors import WtsafeError

_PIP_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_NO_INDEX")
_UV_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_UV_SETTINGS = ("sources", "index", "index-url", "extra-index-url", "no-index")
_INDEX_SETTING = rb"(?m)^[ \t]*(\[\[index\]\]|(extra[-_]|no[-_])?index([-_]url)?\s*[=:])"


def suit_uv(asked: Asked) -> bool:
    """uv doesn't read pip's settings, so it won't do where only pip has been told of an index."""
    if _project_needs_uv(asked) or any(map(os.environ.get, _UV_VARIABLES)):
        return True
    home = Path.home()
    config = manifests.user_config()
    if _names_an_index(config / "uv/uv.toml") or _names_an_index(Path("/etc/uv/uv.toml")):
        return True
    folders = (Path("/etc"), home / ".pip", config / "pip", platformdirs.user_config_path("pip"))
    paths = [folder / "pip.conf" for folder in (*folders, platformdirs.site_config_path("pip"))]
    paths.append(Path(os.environ.get("PIP_CONFIG_FILE", "")))
    return not any(map(os.environ.get, _PIP_VARIABLES)) and not any(map(_names_an_index, paths))


def check(asked: Asked, *, use_uv: bool) -> None:
    """Refuse a project that names its sources in a way that the installer at hand wouldn't follow."""
    if _project_needs_uv(asked) and not use_uv:
        tool = "uv"
    elif any(str(value(each, "name")).lower() != "pypi" for each in items(asked.root.poetry, "source")):
        tool = "poetry"
    elif value(asked.root.toml, "tool", "pdm", "source"):
        tool = "pdm"
    else:
        return
    raise WtsafeError(
        "install_failed",
        f"The project says where its packages come from in settings that only {tool} reads.",
        f"Run `{tool} lock`, and commit the lockfile.",
    )


def _project_needs_uv(asked: Asked) -> bool:
    return any(map(asked.root.uv.get, _UV_SETTINGS)) or _names_an_index(asked.project.path / "uv.toml")


def _names_an_index(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as stream:
        return bool(re.search(_INDEX_SETTING, stream.read(1 << 20)))
