"""Giving every project in a tree its own dependencies."""

from pathlib import Path

from wtsafe.deps import projects, store
from wtsafe.deps.managers import MANAGERS
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.model import Deps, DepsMode, Record, Reporter
from wtsafe.system import process


class Options(Record, frozen=True):
    mode: DepsMode
    dirs: tuple[str, ...]
    scripts: bool
    shared: Path | None
    storage: Storage
    prepared: Path | None = None


def provision(tree: Path, options: Options, report: Reporter) -> tuple[Deps, ...]:
    if options.mode == "none":
        return ()
    done = []
    for project in projects.find(tree, options.dirs, report):
        manager = project.manager
        command = manager.install if project.lockfile else manager.unlocked
        result = process.run([*command, *(() if options.scripts else manager.no_scripts)], cwd=project.path)
        if result.status:
            raise WtsafeError("install_failed", f"the install failed:\n{result.tail()}", "Use `--deps none`.")
        done.append(Deps(project.dir, manager.name, "install", project.stamp))
    return tuple(done)


def outdated(tree: Path, recorded: tuple[Deps, ...]) -> list[str]:
    now = ((deps, projects.Subproject(tree, deps.dir, MANAGERS[deps.manager])) for deps in recorded)
    return [deps.dir for deps, project in now if project.stamp != deps.stamp or not project.is_installed()]


def fill(checkout: Path, options: Options, report: Reporter) -> tuple[str, ...]:
    return ()


def prepare(storage: Storage, keys: tuple[str, ...], into: Path) -> tuple[str, ...]:
    return tuple(key for key in keys if store.prepare(storage, key, into))
