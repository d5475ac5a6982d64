"""What a folder's pyproject.toml, setup.cfg and setup.py declare. They are read, and never run."""

import configparser
import contextlib
import glob
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.python import poetry_style
from wtsafe.errors import WtsafeError
from wtsafe.system import files

FILES = ("pyproject.toml", "setup.py", "setup.cfg")

_PROJECT_HEADING = r"(?m)^[ \t]*\[(project|tool\.poetry)[\].]"
# Many packages have an ordinary module of that name.
_BUILD_SCRIPT = r"\b(setuptools|distutils|skbuild)\b"
_PYTHON_IN_SCRIPT = r"""\bpython_requires\s*=\s*["']([^"']+)["']\s*[,)]"""
_SOURCE_IN_SCRIPT = r"""\bpackage_dir\s*=\s*\{\s*(?:""|'')\s*:\s*["']([^"']+)["']"""
# A quoted name in setup.py, such as "requirements/base.txt" or "deps.in".
_LIST_IN_SCRIPT = r"""["']([\w./-]*(?:req|dep)[\w./-]*\.(?:txt|in|pip))["']"""
# The settings by which build backends are told where the import packages are.
_SOURCE_SETTINGS = (
    ("setuptools", "package-dir", ""),
    ("setuptools", "packages", "find", "where"),
    ("maturin", "python-source"),
    ("pdm", "build", "package-dir"),
    ("uv", "build-backend", "module-root"),
)


def plain_name(name: str) -> str:
    """One spelling for a package, an extra or a group. `packaging` has this too, but is slow to load."""
    return re.sub(r"[-_.]+", "-", name).lower()


def value(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def table(data: Any, *keys: str) -> dict[str, Any]:
    found = value(data, *keys)
    return found if isinstance(found, dict) else {}


def items(data: Any, *keys: str) -> list[Any]:
    """A list, where a single value may stand for a list of one."""
    found = value(data, *keys)
    if found is None:
        return []
    return found if isinstance(found, list) else [found]


def strings(data: Any, *keys: str) -> list[str]:
    return [item for item in items(data, *keys) if isinstance(item, str)]


class Declared:
    """One folder's manifests. A pyproject.toml that can't be read counts as empty, and sets `error`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.error: WtsafeError | None = None
        self.toml = self._read_toml(folder / "pyproject.toml")
        self._cfg = self._read_cfg(folder / "setup.cfg")
        self._script = ""
        if os.path.isfile(folder / "setup.py"):
            with open(folder / "setup.py", "rb") as stream:
                self._script = stream.read(manifests.MANIFEST_BYTES).decode(errors="replace")
        self.project = table(self.toml, "project")
        self.poetry = table(self.toml, "tool", "poetry")
        self.uv = table(self.toml, "tool", "uv")

    def _read_toml(self, path: Path) -> dict[str, Any]:
        text = None
        try:
            text = files.read_text(path, manifests.MANIFEST_BYTES) or ""
            return manifests.toml_table(text, path)
        except WtsafeError as error:
            if text is None or re.search(_PROJECT_HEADING, text):
                self.error = error
        return {}

    def _read_cfg(self, path: Path) -> dict[str, Any]:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        # setuptools will report a fault, if the file is a project's.
        with contextlib.suppress(WtsafeError, configparser.Error):
            parser.read_string(files.read_text(path, manifests.MANIFEST_BYTES) or "")
            return {section: dict(parser[section]) for section in parser.sections()}
        return {}

    @property
    def is_project(self) -> bool:
        """False for files that only configure tools."""
        if self.project or self.poetry or self.groups or self.error:
            return True
        return self._has_build_script or self._has_cfg_metadata

    @property
    def _has_build_script(self) -> bool:
        return bool(re.search(_BUILD_SCRIPT, self._script))

    @property
    def _has_cfg_metadata(self) -> bool:
        return "options" in self._cfg or bool(value(self._cfg, "metadata", "name"))

    @property
    def is_package(self) -> bool:
        """Whether it has code of its own to install, besides its dependencies."""
        if self.uv.get("package") is False or self.poetry.get("package-mode") is False:
            return False
        return bool(self.project or self.poetry) or self._has_build_script or self._has_cfg_metadata

    @property
    def names_a_backend(self) -> bool:
        return "build-system" in self.toml or self._has_build_script

    @property
    def can_be_built(self) -> bool:
        if not self.is_package:
            return False
        if self.project or self._has_build_script:
            return True
        if self.poetry:
            return "build-system" in self.toml
        return os.path.isfile(self.folder / "pyproject.toml")  # setup.cfg alone is not enough for pip

    @property
    def is_static(self) -> bool:
        """Whether `dependencies` and `extras` are known without building it."""
        if self.project:
            dynamic = {"dependencies", "optional-dependencies"}.intersection(strings(self.project, "dynamic"))
            return not dynamic or bool(self.poetry)
        return bool(self.poetry) or not self.can_be_built

    @property
    def lists_read_by_its_build(self) -> list[str]:
        """The files from which the build takes dependencies or extras."""
        dynamic = table(self.toml, "tool", "setuptools", "dynamic")
        found = strings(dynamic, "dependencies", "file")
        for extra in table(dynamic, "optional-dependencies").values():
            found += strings(extra, "file")
        hatch = table(self.toml, "tool", "hatch", "metadata", "hooks", "requirements_txt")
        found += strings(hatch, "files")
        for names in table(hatch, "optional-dependencies").values():
            found += strings(names)
        extras = table(self._cfg, "options.extras_require").values()
        for text in (value(self._cfg, "options", "install_requires") or "", *extras):
            if text.strip().startswith("file:"):
                found += text.strip().removeprefix("file:").replace(",", " ").split()
        return found + re.findall(_LIST_IN_SCRIPT, self._script)

    @property
    def name(self) -> str:
        name = self.project.get("name") or self.poetry.get("name") or value(self._cfg, "metadata", "name")
        return plain_name(str(name or ""))

    @property
    def dependencies(self) -> list[str]:
        if "dependencies" in self.project:
            return strings(self.project, "dependencies")
        if self.poetry:
            return poetry_style.requirements(table(self.poetry, "dependencies"))
        return _cfg_list(value(self._cfg, "options", "install_requires"))

    @property
    def extras(self) -> dict[str, list[str]]:
        found = {name: _cfg_list(text) for name, text in table(self._cfg, "options.extras_require").items()}
        for name, packages in table(self.poetry, "extras").items():
            members = set(map(plain_name, strings(packages)))
            known = table(self.poetry, "dependencies")
            chosen = {package: known[package] for package in known if plain_name(package) in members}
            found[name] = poetry_style.requirements(chosen, optional=True)
        for name, lines in table(self.project, "optional-dependencies").items():
            found[name] = strings(lines)
        return {plain_name(name): lines for name, lines in found.items()}

    @property
    def uv_groups(self) -> dict[str, list[str]]:
        """The standard dependency groups, and uv's older spelling of `dev`."""
        listed = table(self.toml, "dependency-groups")
        raw = {plain_name(name): items(entries) for name, entries in listed.items()}
        found = {name: _expand_group(name, raw) for name in raw}
        if older := strings(self.uv, "dev-dependencies"):
            found.setdefault("dev", []).extend(older)
        return found

    @property
    def groups(self) -> dict[str, list[str]]:
        """The dependency groups, in every tool's spelling."""
        found = self.uv_groups
        for name, group in table(self.poetry, "group").items():
            lines = poetry_style.requirements(table(group, "dependencies"))
            found.setdefault(plain_name(name), []).extend(lines)
        if older := table(self.poetry, "dev-dependencies"):
            found.setdefault("dev", []).extend(poetry_style.requirements(older))
        for name, entries in table(self.toml, "tool", "pdm", "dev-dependencies").items():
            found.setdefault(plain_name(name), []).extend(strings(entries))
        return found

    @property
    def requires_python(self) -> list[str]:
        """Version specifiers, of which one must hold."""
        standard = self.project.get("requires-python") or value(self._cfg, "options", "python_requires")
        if isinstance(standard, str):
            return [standard]
        if isinstance(constraint := value(self.poetry, "dependencies", "python"), str):
            return poetry_style.alternatives(constraint)
        return re.findall(_PYTHON_IN_SCRIPT, self._script)[:1]

    @property
    def workspace_members(self) -> list[str]:
        def matches(key: str) -> set[str]:
            patterns = strings(self.uv, "workspace", key)
            found = (
                name for each in patterns for name in glob.glob(each, root_dir=self.folder, recursive=True)
            )
            return set(map(posixpath.normpath, found))

        named = matches("members") - matches("exclude") - {"."}
        return sorted(name for name in named if os.path.isfile(self.folder / name / "pyproject.toml"))

    @property
    def path_dependencies(self) -> list[str]:
        tables = [table(self.uv, "sources"), table(self.poetry, "dependencies")]
        tables += [table(group, "dependencies") for group in table(self.poetry, "group").values()]
        sources = [source for each in tables for name in each for source in items(each, name)]
        return [path for source in sources for path in strings(source, "path")]

    def source_folders(self) -> list[Path]:
        """The folders that hold its import packages."""
        named = [self.folder / name for name in self._named_source_folders()]
        if found := [Path(os.path.normpath(path)) for path in named if os.path.isdir(path)]:
            return list(dict.fromkeys(found))
        src = self.folder / "src"
        if os.path.isfile(src / "__init__.py") or not any(src.rglob("*.py")):
            return [self.folder]
        return [src]

    def _named_source_folders(self) -> Iterator[str]:
        for keys in _SOURCE_SETTINGS:
            yield from strings(self.toml, "tool", *keys)
        for package in items(self.poetry, "packages"):
            yield from strings(package, "from") or ["."]
        for path in strings(self.toml, "tool", "hatch", "build", "targets", "wheel", "packages"):
            yield posixpath.dirname(posixpath.normpath(path))
        for line in _cfg_list(value(self._cfg, "options", "package_dir")):
            if line.startswith("="):
                yield line[1:].strip()
        yield from re.findall(_SOURCE_IN_SCRIPT, self._script)


def _cfg_list(text: str | None) -> list[str]:
    lines = (line.partition(" #")[0].strip() for line in (text or "").splitlines())
    return [line for line in lines if line]


def _expand_group(name: str, groups: dict[str, list[Any]]) -> list[str]:
    """A group's requirements, with those of the groups that it includes."""
    lines = []
    included = [name]
    for current in included:
        for entry in groups.get(current, ()):
            if isinstance(entry, str):
                lines.append(entry)
            for other in map(plain_name, strings(entry, "include-group")):
                if other not in included:
                    included.append(other)
    return lines
