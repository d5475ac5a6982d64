"""Making a project's venv with uv, Poetry or pip.

What release 0.1 installed must succeed, or the create fails. A failure of the rest is `PartlyInstalled`.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from wtsafe.deps.ecosystems.base import NotMovable, Subproject, Words
from wtsafe.deps.ecosystems.python import (
    indexes,
    interpreter,
    managers,
    no_scripts,
    own_code,
    pins,
    requirement_files,
    venv,
)
from wtsafe.deps.ecosystems.python.declared import plain_name, strings, table
from wtsafe.deps.ecosystems.python.interpreter import Interpreter
from wtsafe.deps.ecosystems.python.lockfile import locked_packages
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.deps.ecosystems.runner import InstallFailed, PartlyInstalled, Runner, locate
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.progress import Reporter

PYTHON = f"{venv.NAME}/bin/python"
_PIP = (PYTHON, "-I", "-m", "pip", "install", "--no-input")
_UV_PIP = ("uv", "pip", "install", "--python", PYTHON, "--link-mode=copy")
_FIRST_PIP_FOR_EDITABLES = (21, 3)

_Part = Literal["all", "dependencies", "own packages"]


def install(project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
    _job(project, storage, report, scripts=scripts).perform("all")


def install_dependencies(project: Subproject, storage: Storage, report: Reporter) -> None:
    """Make the venv, leaving out the packages in the tree. Raises NotMovable if the two can't be parted."""
    _job(project, storage, report, scripts=True).perform("dependencies")


def add_own_packages(project: Subproject, storage: Storage, report: Reporter) -> None:
    """Complete a venv that lacks the packages in the tree."""
    _job(project, storage, report, scripts=True).perform("own packages")


def _job(project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> "_PythonInstall":
    kinds = {"uv": _UvInstall, "poetry": _PoetryInstall, "pip": _PipInstall}
    return kinds[project.manager.name](project, storage, report, scripts=scripts)


class _PythonInstall(Runner):
    def __init__(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        super().__init__(project, report)
        self.storage = storage
        self.scripts = scripts
        self.asked = Asked(project)
        self.venv = project.path / venv.NAME

    def perform(self, part: _Part) -> None:
        self.report.step(f"installing the {self.project}")
        self.warn_of_unknown_choices()
        try:
            self.fill(part)
        finally:
            self.warn_of_interpreter()
            if venv.is_venv(self.venv):
                own_code.refuse_gone_packages(self.project)

    def fill(self, part: _Part) -> None:
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        env = super().environment()
        env["UV_CACHE_DIR"] = str(self.storage.caches / managers.UV.name)
        if not self.scripts:
            env.pop("PYTHONPATH", None)  # inside `exec`, it leads to the branch's code
            env.update(self.manager.env_no_scripts, UV_PYTHON_DOWNLOADS="never")
        return env

    def pythons(self) -> list[Interpreter]:
        """The one that suits the project, then `python3` if that is another."""
        usual = interpreter.default(self.asked, scripts=self.scripts)
        found = list(dict.fromkeys(filter(None, (interpreter.choose(self.asked, usual), usual))))
        if not found:
            raise WtsafeError(
                "manager_missing",
                f"python3 is not on PATH, or doesn't run, and the {self.project} needs it.",
                "Install python3.",
            )
        return found

    def first_that_works(self, attempts: Sequence[Sequence[Words]]) -> None:
        """Each attempt is the commands that make a venv from nothing."""
        failures = []
        for commands in attempts:
            self.project.delete_outputs()
            try:
                for command in commands:
                    self.run(command)
                return
            except InstallFailed as failure:
                failures.append(failure)
        raise failures[0]

    @contextlib.contextmanager
    def optional(self, what: str) -> Iterator[None]:
        try:
            yield
        except WtsafeError as error:
            message = f"{what} could not be installed. {error.message}"
            raise PartlyInstalled("install_failed", message, error.hint) from None

    def warn_of_interpreter(self) -> None:
        version = venv.python_version(self.venv)
        if version and (wish := interpreter.mismatch(self.asked, version)):
            self.report.warn(
                f"the venv of the {self.project} has Python {version}, but {wish}. "
                "Install that Python, then run `wtsafe deps sync --force` in the tree."
            )
        elif version and (wish := interpreter.mismatch(self.asked, version, digits=3)):
            self.report.info(f"the venv of the {self.project} has Python {version}; {wish}.")

    def warn_of_unknown_choices(self) -> None:
        """The config serves every project, so one below the top may well lack what it names."""
        say = self.report.warn if self.project.dir == "." else self.report.info
        packages = self.asked.packages.values()
        known = {name for each in packages for name in (*each.extras, *each.groups)}
        for name in self.project.choices.extras:
            if plain_name(name) not in known and all(each.is_static for each in packages):
                say(f"`deps.extras` names {name}, which is no extra or group of the {self.project}.")
        for name in self.project.choices.requirements:
            if os.path.normpath(name) not in self.asked.files:
                cause = "has no such file" if self.manager is managers.PIP else "has a lockfile"
                say(f"{name}, in `deps.requirements`, was not installed: the {self.project} {cause}.")


class _UvInstall(_PythonInstall):
    def fill(self, part: _Part) -> None:
        locate("uv", self.project)
        sync = self.manager.install
        if not self.scripts:
            # The branch's own choice of Python may be a program in the branch.
            sync += (*self.manager.no_scripts, "--python", self.pythons()[0].path)
        if part == "dependencies":
            sync += self._without_own_packages()
        more = self._extras_and_groups()
        try:
            self.run(sync + more)
        except InstallFailed:
            if self.scripts and self.asked.pin and not venv.is_venv(self.venv):
                # uv could neither find the pinned Python nor download it.
                sync += ("--python", self.pythons()[0].path)
            elif not more:
                raise
            self.run(sync)
            if more:
                with self.optional("the dev and test extras"):
                    self.run(sync + more)

    def _without_own_packages(self) -> Words:
        locked = locked_packages(self.project)
        own = [each for each in locked if {"editable", "directory"}.intersection(table(each, "source"))]
        return tuple(f"--no-install-package={each.get('name')}" for each in own)

    def _extras_and_groups(self) -> Words:
        packages = self.asked.packages.values()
        extras = {name for each in packages for name in self.asked.extras(each)}
        # Where extras are dynamic, only the lockfile knows them.
        dynamic = [each.name for each in packages if not each.is_static]
        for entry in locked_packages(self.project) if dynamic else ():
            if entry.get("name") in dynamic:
                extras.update(strings(entry, "metadata", "provides-extras"))
        groups = {name for each in packages for name in each.uv_groups}
        if "default-groups" not in self.asked.root.uv:
            groups.discard("dev")  # which uv installs anyway
        words = [f"--extra={name}" for name in self.asked.names if name in extras]
        return (*words, *(f"--group={name}" for name in self.asked.names if name in groups))


class _PoetryInstall(_PythonInstall):
    def fill(self, part: _Part) -> None:
        locate("poetry", self.project)
        command = self.manager.install
        if part == "dependencies":
            command += ("--no-root", "--no-directory")
        if self.scripts:
            attempts = [[command]]
            if self.asked.pin:
                # `poetry env use` fails for a Python that its virtualenv no longer supports.
                attempts.insert(0, [_new_venv(self.pythons()[0]), command])
        else:
            # Given a venv, Poetry doesn't look for a Python in the project's folder.
            command += self.manager.no_scripts
            attempts = [[_new_venv(self.pythons()[0]), command]]
        if part != "own packages":
            self.first_that_works(attempts)
        more = [f"--extras={name}" for name in self.asked.extras(self.asked.root)]
        more += [f"--with={name}" for name in self.asked.optional_poetry_groups if name in self.asked.names]
        if more:
            with self.optional("the dev and test extras"):
                self.run((*command, *more))
        elif part == "own packages":
            self.run(command)


class _PipInstall(_PythonInstall):
    """Requirement files, and projects with no lockfile. uv stands in for pip where there is no requirements.txt."""

    def fill(self, part: _Part) -> None:
        self.has_main = requirement_files.MAIN in self.asked.files
        self.use_uv = not self.project.lockfile and bool(shutil.which("uv")) and indexes.suit_uv(self.asked)
        with tempfile.TemporaryDirectory(prefix="wtsafe-") as scratch:
            self.scratch = Path(scratch)
            if not self.scripts:
                self._wheels_only()
            elif part == "dependencies":
                self._requirement_files_only()
            elif part == "own packages":
                self._own_packages()
            elif self.has_main:
                self._make_venv_with_main_file()
                with self.optional("the project itself or its dev and test requirements"):
                    self._everything_else()
            else:
                self._make_venv()
                with self.optional("its packages"):
                    self._everything_else()

    def _make_venv_with_main_file(self) -> None:
        requirement_files.refuse_cycles(self.project.path, requirement_files.MAIN)
        self.first_that_works([[_new_venv(each), self.manager.install] for each in self.pythons()])

    def _requirement_files_only(self) -> None:
        """What the project itself needs is known only by building it."""
        if not self.asked.files or self._files_name_a_folder():
            raise NotMovable("installing its dependencies runs the project's own build")
        if self.has_main:
            self._make_venv_with_main_file()
        else:
            self._make_venv()
        self._other_files()

    def _own_packages(self) -> None:
        if self._files_name_a_folder():
            for name in self.asked.files:
                self._add("-r", name)
        self._project_itself()

    def _files_name_a_folder(self) -> bool:
        paths = filter(None, map(requirement_files.local_path, self.asked.lines.requirements))
        return any(os.path.isdir(self.project.path / path) for path in paths)

    def _make_venv(self) -> None:
        python = self.pythons()[0]
        if not self.use_uv:
            self.run(_new_venv(python))
            return
        wishes = [python.path]
        if self.scripts and interpreter.mismatch(self.asked, python.version):
            # uv may be able to download it.
            wishes.insert(0, interpreter.pinned_version(self.asked) or self.asked.root.requires_python[-1])
        self.first_that_works(
            [[("uv", "venv", "--no-project", f"--python={each}", venv.NAME)] for each in wishes]
        )

    def _everything_else(self) -> None:
        self._other_files()
        self._project_itself()

    def _other_files(self) -> None:
        others = [name for name in self.asked.files if name != requirement_files.MAIN]
        if others:
            self.report.info(f"installing {', '.join(others)}.")
        # One at a time, because a file with hashes makes pip want them for everything.
        for name in others:
            if not self.use_uv:
                requirement_files.refuse_cycles(self.project.path, name)
            self._add("-r", name)

    def _project_itself(self) -> None:
        asked = self.asked
        if asked.root.error:
            raise asked.root.error
        if asked.root.is_project or asked.members:
            indexes.check(asked, use_uv=self.use_uv)
            self._packages()
        if self.use_uv:
            # Without a pip of its own, `pip install` in the tree would change some other Python.
            with contextlib.suppress(InstallFailed):
                self._add("pip")

    def _packages(self) -> None:
        packages = self.asked.packages
        possible = [name for name, each in packages.items() if each.can_be_built]
        # An application often has a `[project]` that was never meant to be built.
        meant = [name for name in possible if packages[name].names_a_backend or not packages[name].is_static]
        built = []
        try:
            self._add_packages(possible)
            built = possible
        except InstallFailed:
            if meant == possible:
                raise
            self._add_packages(meant)
            built = meant
        finally:
            unbuilt = [each for name, each in packages.items() if each.is_package and name not in built]
            own_code.link_source(unbuilt, self.venv)

    def _add_packages(self, built: list[str]) -> None:
        words: list[str] = []
        lines: list[str] = []
        by_uv = self.use_uv and bool(self.asked.root.uv)  # which follows `tool.uv.sources`
        for name, package in self.asked.packages.items():
            extras = self.asked.extras(package)
            if name in built:
                if extras or not self._is_in_requirements(name):
                    words += ["-e", _as_path(name) + _in_brackets(extras)]
            elif by_uv and package.project:
                words += ["-r", f"{name}/pyproject.toml", *(f"--extra={extra}" for extra in extras)]
            else:
                lines += pins.without_itself(package, self.asked.named_lines(package))
            for group in self.asked.groups(package):
                if by_uv and group in package.uv_groups:
                    words += ["--group", f"{name}/pyproject.toml:{group}"]
                elif name in built:
                    lines += package.groups[group]
                else:
                    lines += pins.without_itself(package, package.groups[group])
        if "-e" in words and not self.use_uv and _pip_version(self.venv) < _FIRST_PIP_FOR_EDITABLES:
            self._add("--upgrade", "pip")
        for line in lines:
            words += line.split(" ", 1) if line.startswith("-e ") else [line]
        # What the requirement files pin must stay as it is.
        exact = pins.exact(self.asked.lines.requirements + self.asked.lines.constraints)
        kept = [f"{each.name}{each.specifier}; {each.marker or ''}".removesuffix("; ") for each in exact]
        if words:
            self._add(*words, *self._as_file("-c", kept))

    def _is_in_requirements(self, folder: str) -> bool:
        editable = [line for line in self.asked.lines.requirements if line.startswith(("-e", "--editable"))]
        return folder in map(requirement_files.local_path, editable)

    def _wheels_only(self) -> None:
        """One command, on lines that have been checked: the installer never reads the branch's own files."""
        asked = self.asked
        lines, constraints = pins.all_lines(asked), asked.lines.constraints
        options = ("--no-build", "--no-compile-bytecode") if self.use_uv else self.manager.no_scripts
        self._make_venv()
        if self.has_main:
            main = requirement_files.read(self.project.path, [requirement_files.MAIN])
            self._add(
                *options, *self._as_file("-r", main.requirements), *self._as_file("-c", main.constraints)
            )
            lines = [line for line in lines if line not in main.requirements]
        with self.optional("some requirements"):
            if lines and not no_scripts.is_all_by_name(asked):
                raise WtsafeError("install_failed", "That could run their code, and scripts are off.", "")
            indexes.check(asked, use_uv=self.use_uv)
            if lines:
                self._add(*options, *self._as_file("-r", lines), *self._as_file("-c", constraints))

    def _as_file(self, option: str, lines: list[str]) -> Words:
        if not lines and option == "-c":
            return ()
        path = self.scratch / f"lines{option}.txt"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        # uv splits a plain path at its spaces.
        return option, path.as_uri()

    def _add(self, *words: str) -> None:
        self.run((*(_UV_PIP if self.use_uv else _PIP), *words))


def _new_venv(python: Interpreter) -> Words:
    return python.path, "-I", "-m", "venv", venv.NAME


def _as_path(folder: str) -> str:
    return folder if folder == "." else f"./{folder}"


def _in_brackets(extras: list[str]) -> str:
    return f"[{','.join(extras)}]" if extras else ""


def _pip_version(folder: Path) -> tuple[int, ...]:
    for path in venv.distributions(folder):
        if path.name.startswith("pip-"):
            return tuple(int(part) for part in path.stem[4:].split(".") if part.isdecimal())
    return ()
