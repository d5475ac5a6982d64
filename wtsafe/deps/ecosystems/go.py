"""Go's module and build caches are safe to share. Its test results and a workspace file elsewhere are not."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wtsafe import layout
from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Isolation
from wtsafe.deps.ecosystems.no_install import NoInstall
from wtsafe.errors import WtsafeError
from wtsafe.names import digest
from wtsafe.system import files
from wtsafe.system.host import native

_SALT = "wtsafetree="
_TRIMPATH = re.compile(r"(^|\s)--?trimpath(=(1|t|true))?(\s|$)", re.IGNORECASE)
_COUNT = re.compile(r"(^|\s)--?count=[1-9]")
# In go.work: a folder, quoted or not.
_FOLDER = re.compile(r'"([./][^"\n]*)"|(?<!\S)([./][^\s)]*)')


class Go(NoInstall):
    build_files = ("go.mod", "go.work")
    build_check = "go test ./..."
    local_settings = ("go.work", "go.work.sum", ".go-version")
    source_variables = ("GOWORK", "GOBIN")
    option_variables = ("GOFLAGS",)

    def isolate(
        self, tree: Path, folders: Sequence[Path], inherited: Mapping[str, str], *, for_check: bool
    ) -> Isolation:
        if not any(os.path.isfile(folder / name) for folder in folders for name in self.build_files):
            return Isolation()
        settings = _saved_settings(inherited) | {name: value for name, value in inherited.items() if value}
        variables = {}
        causes = []

        # With -trimpath, on any command line, two checkouts' tests have one cache key. GODEBUG is always
        # part of that key, and Go passes over a name in it that it doesn't know.
        debug = [part for part in inherited.get("GODEBUG", "").split(",") if part and _SALT not in part]
        variables["GODEBUG"] = ",".join([*debug, _SALT + digest(str(tree), 12)])
        flags = settings.get("GOFLAGS", "")
        counts = _COUNT.search(flags)
        if _TRIMPATH.search(flags) and not counts and variables["GODEBUG"] != inherited.get("GODEBUG"):
            causes.append("-trimpath in GOFLAGS")
        if for_check and not counts:
            variables["GOFLAGS"] = f"{flags} -count=1".strip()

        if cause := _foreign_workspace(tree, settings.get("GOWORK", "auto")):
            causes.append(cause)
            own = [folder / "go.work" for folder in folders if os.path.isfile(folder / "go.work")]
            variables["GOWORK"] = str(own[0]) if own else "off"
        return Isolation(variables, causes)


def _foreign_workspace(tree: Path, chosen: str) -> str:
    """What has Go use a workspace that leaves this tree out, and so may hold another copy of its modules."""
    if chosen == "off":
        return ""
    if chosen != "auto":
        return "" if _serves(tree, Path(chosen)) else "GOWORK"
    for folder in (tree, *tree.parents):
        if os.path.isfile(folder / "go.work"):
            return "" if _serves(tree, folder / "go.work") else str(folder / "go.work")
    return ""


def _serves(tree: Path, workspace: Path) -> bool:
    text = re.sub(r"//.*", "", _text(workspace))
    places = [workspace.parent / (quoted or bare) for quoted, bare in _FOLDER.findall(text)]
    if os.path.isfile(workspace):
        places.append(workspace)
    return any(layout.real_path(place).is_relative_to(layout.real_path(tree)) for place in places)


def _saved_settings(inherited: Mapping[str, str]) -> dict[str, str]:
    """What `go env -w` has written. A variable of the same name replaces its value whole."""
    file = inherited.get("GOENV") or native.config_folder(inherited) / "go/env"
    if file == "off":
        return {}
    return dict(re.findall(r"(?m)^(\w+)=(.+)$", _text(Path(file))))


def _text(path: Path) -> str:
    """Empty if it can't be read, which Go itself will report."""
    with contextlib.suppress(WtsafeError, OSError):
        return files.read_text(path, manifests.MANIFEST_BYTES) or ""
    return ""
