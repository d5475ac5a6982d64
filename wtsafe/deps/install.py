"""Running a project's manager: its install, and the scripts that a stored or copied install still needs."""

import os
import random
import re
import shlex
import tempfile
import time
from collections.abc import Sequence

from wtsafe.deps import managers
from wtsafe.deps.discover import Subproject
from wtsafe.deps.ecosystems import versions
from wtsafe.deps.ecosystems.node import lockfile, modules, settings
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import files, process

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")
_PROJECT_SCRIPTS = (*_INSTALL_SCRIPTS, "prepublish", "preprepare", "prepare", "postprepare")
# Packages whose install script reads nothing but the package and the machine.
_SELF_CONTAINED = {
    *("@parcel/watcher", "@swc/core", "@tailwindcss/oxide", "core-js", "core-js-pure", "es5-ext"),
    *("esbuild", "fsevents", "sharp", "unrs-resolver", "workerd"),
}
# These would aim an install at the caller's environment, not the tree's.
_ELSEWHERE = (
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CONDA_DEFAULT_ENV",
    "PIP_TARGET",
    "PIP_PREFIX",
    "PIP_USER",
    "UV_PROJECT",
)
_UNREACHABLE = (
    r"(?:error|ERR!) code (ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ECONNRESET|ENETUNREACH|EHOSTUNREACH|ENOTCACHED"
    r"|E\w*TIME(D)?OUT|ERR_SOCKET_TIMEOUT|FETCH_ERROR|E50[234])"
)
# Some releases of npm say this when a download fails, and exit 0.
_GAVE_UP = "Exit handler never called"
_LOST_RACE = "could not lock config file"
_ATTEMPTS = 10


class InstallFailed(WtsafeError):
    def __init__(self, project: Subproject, command: Sequence[str], result: process.Finished) -> None:
        self.unreachable = bool(re.search(_UNREACHABLE, result.output)) or _GAVE_UP in result.output
        super().__init__(
            "install_failed",
            f"`{shlex.join(command)}` failed in {project.path}:\n{result.tail()}",
            "Mend that, then run the command again. For a tree without dependencies, use `--deps none`.",
        )


def install(project: Subproject, scripts: bool, storage: Storage, report: Reporter) -> None:
    """The manager's own frozen install."""
    manager = project.manager
    versions.locate(manager.program, project)
    # Yarn 1 would rewrite the lockfile.
    if manager is managers.BERRY and versions.of("yarn", project, storage).startswith("1."):
        raise WtsafeError(
            "manager_missing",
            f"{project.path} needs Yarn 2 or newer, and the yarn on PATH is Yarn 1.",
            "Run `corepack enable`. For a tree without dependencies, use `--deps none`.",
        )
    env = {} if scripts else dict(manager.env_no_scripts)
    if manager.cache_variable:
        env[manager.cache_variable] = str(storage.caches / manager.name)
    report.step(f"installing the {project}")
    if manager.before:
        _run(project, manager.before, report)
    command = [*(manager.install if project.lockfile else manager.unlocked)]
    _run(project, [*command, *(() if scripts else manager.no_scripts)], report, env, own_scripts=scripts)


def scripted(project: Subproject, packages: Sequence[str]) -> list[str]:
    """Those of these installed packages that have an install script."""
    return [path for path in packages if _has_script(project, path, _INSTALL_SCRIPTS)]


def is_self_contained(project: Subproject, path: str) -> bool:
    """Whether this package's build is the same in every tree. An alias or a tarball only has the name."""
    locked = (lockfile.packages(project) or {}).get(path)
    genuine = locked is not None and not locked.name and not locked.source.startswith("file:")
    return genuine and lockfile.name_of(path) in _SELF_CONTAINED


def has_own_scripts(project: Subproject) -> bool:
    return any(
        _has_script(project, path, _PROJECT_SCRIPTS) for path in (".", *modules.local_folders(project))
    )


def has_scripts_to_replay(project: Subproject, packages: Sequence[str]) -> bool:
    return bool(packages or has_own_scripts(project)) and not settings.ignores_scripts(project)


def rebuild(project: Subproject, packages: Sequence[str], report: Reporter) -> None:
    if names := sorted(set(map(lockfile.name_of, packages))):
        report.step(f"running the install scripts of {', '.join(names)}")
        chosen = ["--", *names] if project.manager is managers.NPM else []
        _run(project, [*project.manager.rebuild, *chosen], report)


def replay(project: Subproject, packages: Sequence[str], report: Reporter) -> bool:
    """Run these packages' install scripts, then the project's own. False if there were none."""
    if not has_scripts_to_replay(project, packages):
        return False
    versions.locate(project.manager.program, project)
    if project.manager.rebuild:
        rebuild(project, packages, report)
        if not has_own_scripts(project):
            return True
    for name in project.manager.receipts:
        files.delete(project.path / name)
    report.step(f"running the scripts of the {project}")
    variable = project.manager.cache_variable
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as cache:
        _run(project, project.manager.replay, report, {variable: cache} if variable else {}, own_scripts=True)
    return True


def _has_script(project: Subproject, path: str, names: Sequence[str]) -> bool:
    scripts = modules.manifest(project.path / path).get("scripts")
    declared = isinstance(scripts, dict) and any(map(scripts.get, names))
    return declared or os.path.exists(project.path / path / "binding.gyp")


def _run(
    project: Subproject,
    command: Sequence[str],
    report: Reporter,
    extra: dict[str, str] | None = None,
    own_scripts: bool = False,
) -> None:
    env = {name: value for name, value in process.environment().items() if name not in _ELSEWHERE}
    env |= {"COREPACK_ENABLE_AUTO_PIN": "0", **project.manager.env, **(extra or {})}
    # Offline, npm would take 70 seconds to give up.
    if project.manager is managers.NPM and not any("fetch-retry" in name for name in settings.npm(project)):
        env |= {"npm_config_fetch_retry_mintimeout": "1000", "npm_config_fetch_retry_factor": "3"}
    for attempt in range(_ATTEMPTS):
        result, lost = _once(project, command, env, report)
        # husky's `git config` fails beside another create's, and husky then exits 0 having made no hooks.
        if not (lost or (own_scripts and result.status == 0 and _husky_did_nothing(project))):
            break
        if attempt == _ATTEMPTS - 1:
            cause = (
                "A script could not set up its git hooks. If no git command is running, delete config.lock."
            )
            raise InstallFailed(project, command, process.Finished(1, f"{result.output}\n{cause}"))
        report.step("a script lost a race for git's config; running it again")
        time.sleep(random.uniform(0, 0.1 * (attempt + 1)))
        if own_scripts and result.status == 0:
            command = _own_scripts_command(project) or command
    if result.status or _GAVE_UP in result.output:
        raise InstallFailed(project, command, result)


def _once(
    project: Subproject, command: Sequence[str], env: dict[str, str], report: Reporter
) -> tuple[process.Finished, bool]:
    lost = False

    def watch(line: str) -> None:
        nonlocal lost
        lost = lost or _LOST_RACE in line
        if line.strip():
            report.output(line)

    # Or pnpm would install the workspace in a folder above, even one that this project is no member of.
    if project.manager is managers.PNPM and not (project.path / "pnpm-workspace.yaml").is_file():
        command = [command[0], "--ignore-workspace", *command[1:]]
    result = process.run(command, cwd=project.path, deadline=None, env=env, on_line=watch)
    return result, lost


def _own_scripts_command(project: Subproject) -> Sequence[str]:
    if project.manager is managers.NPM:
        return project.manager.replay
    script = next((name for name in ("prepare", "postinstall") if name in project.scripts), None)
    return [project.manager.program, "run", script] if script else ()


def _husky_did_nothing(project: Subproject) -> bool:
    """For a `prepare` that hides husky's complaint."""
    prepare = str(project.scripts.get("prepare"))
    return (
        project.manager is managers.NPM
        and bool(re.match(r"husky( install)? *[12]?>", prepare))
        and os.environ.get("HUSKY") != "0"
        and (project.path / ".git").exists()
        and (project.path / "node_modules/husky").is_dir()
        and not (project.path / ".husky/_").is_dir()
        and not settings.ignores_scripts(project)
    )
