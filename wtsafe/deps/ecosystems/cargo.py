"""Cargo judges a crate by its relative path and mtime, so checkouts that share a build folder run each other's code."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout, parsing
from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Isolation, Words
from wtsafe.deps.ecosystems.no_install import NoInstall
from wtsafe.errors import WtsafeError
from wtsafe.system import files

# Where both are in one folder, cargo reads the first.
_CONFIG_NAMES = ("config", "config.toml")


class _FolderSetting(NamedTuple):
    key: str  # under [build]
    variables: Words  # these beat the config; the first beats the rest


_TARGET = _FolderSetting("target-dir", ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"))
_BUILD = _FolderSetting("build-dir", ("CARGO_BUILD_BUILD_DIR",))


class Cargo(NoInstall):
    build_files = ("Cargo.toml",)
    build_check = "cargo test --workspace"
    local_settings = (".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml")

    def isolate(
        self, tree: Path, folders: Sequence[Path], inherited: Mapping[str, str], *, for_check: bool
    ) -> Isolation:
        crates = [folder for folder in folders if os.path.isfile(folder / "Cargo.toml")]
        roots = [crate for crate in crates if set(crate.parents).isdisjoint(crates)]
        variables: dict[str, str | None] = {}
        causes: list[str] = []
        for setting in (_TARGET, _BUILD):
            exported = [name for name in setting.variables if inherited.get(name)]
            leaving = [name for name in exported if _leaves(tree, tree, inherited[name])]
            variables |= dict.fromkeys(leaving)
            if not roots:
                continue
            causes += leaving
            if exported != leaving:
                continue
            configured = _configured_outside(tree, crates, setting, inherited)
            if not leaving:
                causes += configured
            # Several workspaces are best off with cargo's default, a folder for each.
            if configured or (leaving and len(roots) == 1):
                variables[setting.variables[0]] = _own_value(tree, roots[0], setting)
        outputs = [_own_folder(tree, root) for root in roots] if variables else []
        return Isolation(variables, causes, outputs)


def _own_value(tree: Path, root: Path, setting: _FolderSetting) -> str:
    folder = _own_folder(tree, root)
    return str(folder) if setting is _TARGET else f"{{workspace-root}}/{folder.name}"


def _own_folder(tree: Path, root: Path) -> Path:
    """`target`, unless that is a link out of the tree."""
    return root / ("target-of-tree" if _leaves(tree, root, "target") else "target")


def _leaves(tree: Path, start: Path, value: str) -> bool:
    """Whether another checkout could build in the folder that this value names."""
    if "{workspace-path-hash}" in value:
        return False
    if "{cargo-cache-home}" in value:
        return True
    folder = start / value.replace("{workspace-root}", str(tree))
    return not layout.real_path(folder).is_relative_to(layout.real_path(tree))


def _configured_outside(
    tree: Path, crates: Sequence[Path], setting: _FolderSetting, inherited: Mapping[str, str]
) -> list[str]:
    """What has some crate build outside the tree, when no variable overrules it."""
    home = Path(inherited.get("CARGO_HOME") or Path.home() / ".cargo")
    causes = []
    for crate in crates:
        for file in _config_files(crate, home):
            leaves = _says_outside(tree, file, setting)
            if leaves:
                causes.append(f"build.{setting.key} in {file}")
            if leaves is not None:
                break
        else:
            if setting is _TARGET and _leaves(tree, crate, "target"):
                causes.append(f"the link {crate / 'target'}")
    return list(dict.fromkeys(causes))


def _config_files(crate: Path, home: Path) -> Iterator[Path]:
    """Nearest first, which is the order in which they win."""
    for folder in (*(above / ".cargo" for above in (crate, *crate.parents)), home):
        present = [folder / name for name in _CONFIG_NAMES if os.path.isfile(folder / name)]
        yield from present[:1]


def _says_outside(tree: Path, file: Path, setting: _FolderSetting, depth: int = 0) -> bool | None:
    """None if the file leaves the setting alone. One that can't be understood is assumed to share."""
    try:
        config = parsing.toml(files.read_text(file, manifests.MANIFEST_BYTES) or "")
        if value := config.get("build", {}).get(setting.key):
            return _leaves(tree, file.parent.parent, value)
        included = config.get("include", [])
        for item in reversed([included] if isinstance(included, str) else included):
            name = item if isinstance(item, str) else item["path"]
            # Too deep means a cycle.
            answer = depth > 8 or _says_outside(tree, file.parent / name, setting, depth + 1)
            if answer is not None:
                return answer
    except (WtsafeError, OSError, parsing.Unparsable, ValueError, TypeError, AttributeError, KeyError):
        return True
    return None
