"""What a project asks for: its interpreter, requirement files, extras and groups."""

import os
import posixpath
from pathlib import Path

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import declared, managers, requirement_files
from wtsafe.deps.ecosystems.python.declared import Declared, plain_name
from wtsafe.errors import WtsafeError
from wtsafe.system import files

_USUAL_EXTRAS = ("dev", "test", "tests", "testing")


class Asked:
    """One project's wishes, as its files and the config state them now."""

    def __init__(self, project: Subproject) -> None:
        self.project = project
        self.root = Declared(project.path)
        self.members = {name: Declared(project.path / name) for name in self.root.workspace_members}
        self.names = [plain_name(name) for name in project.choices.extras or _USUAL_EXTRAS]
        self.files = self._requirement_files()
        self.lines = requirement_files.read(project.path, self.files)

    def _requirement_files(self) -> list[str]:
        if self.project.manager is not managers.PIP:
            return []
        named = [posixpath.normpath(name) for name in self.project.choices.requirements]
        present = [name for name in named if os.path.isfile(self.project.path / name)]
        return present or requirement_files.usual(self.project.path)

    @property
    def packages(self) -> dict[str, Declared]:
        """The project and its workspace members, by folder."""
        return {".": self.root, **self.members}

    def extras(self, package: Declared) -> list[str]:
        """Where only a build can tell which there are, all the names: installers pass over unknown ones."""
        if package.is_static:
            return [name for name in self.names if name in package.extras]
        if self.project.manager is managers.PIP:
            return self.names
        return []

    def groups(self, package: Declared) -> list[str]:
        """Those that are asked for by name, and those that a lockfile's manager installs anyway."""
        usual: list[str] = []
        if self.project.manager is managers.UV:
            usual = declared.strings(self.root.uv, "default-groups")
            if "default-groups" not in self.root.uv:
                usual = ["dev"]
            elif self.root.uv["default-groups"] == "all":
                usual = list(package.groups)
        elif self.project.manager is managers.POETRY:
            usual = [name for name in package.groups if name not in self.optional_poetry_groups]
        return [name for name in package.groups if name in (*self.names, *map(plain_name, usual))]

    @property
    def optional_poetry_groups(self) -> list[str]:
        groups = declared.table(self.root.poetry, "group")
        return [plain_name(name) for name in groups if declared.value(groups, name, "optional")]

    def group_lines(self, package: Declared) -> list[str]:
        groups = package.groups
        return [line for name in self.groups(package) for line in groups[name]]

    def named_lines(self, package: Declared) -> list[str]:
        """The dependencies of one package and of its chosen extras, as far as they can be read."""
        extras = package.extras
        return package.dependencies + [line for name in self.extras(package) for line in extras.get(name, ())]

    @property
    def pin(self) -> str:
        """The first version in the nearest `.python-version` within the tree."""
        for folder in (self.project.path, *self.project.path.parents):
            if folder.is_relative_to(self.project.tree) and os.path.isfile(folder / ".python-version"):
                return _first_word(folder / ".python-version")
        return ""

    def local_folders(self) -> list[str]:
        """The other packages in the tree that are installed with this one."""
        paths = [*self.members, *self.root.path_dependencies]
        paths += filter(None, map(requirement_files.local_path, self.lines.requirements))
        found = set()
        for path in paths:
            folder = Path(os.path.normpath(self.project.path / path))
            if folder.is_relative_to(self.project.tree) and os.path.isdir(folder):
                found.add(os.path.relpath(folder, self.project.path))
        return sorted(found - {"."})

    def manifest_files(self) -> list[str]:
        """Every file that says what to install, but the lockfile."""
        names = [f"{folder}/{name}" for folder in (".", *self.local_folders()) for name in declared.FILES]
        for folder, package in self.packages.items():
            names += (posixpath.normpath(f"{folder}/{name}") for name in package.lists_read_by_its_build)
        return names + self.lines.files


def _first_word(path: Path) -> str:
    try:
        text = files.read_text(path, manifests.MANIFEST_BYTES) or ""
    except WtsafeError:
        return "(unreadable)"
    words = [word for line in text.splitlines() for word in line.partition("#")[0].split()]
    return words[0] if words else ""
