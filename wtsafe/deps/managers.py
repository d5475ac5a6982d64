"""The package managers, one row each."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Words = tuple[str, ...]


class Manager(NamedTuple):
    name: str
    program: str
    language: Literal["node", "python"]
    lockfiles: Words
    install: Words  # the frozen install, in copy mode
    no_scripts: Words  # added to it, so that no package's or project's code runs
    unlocked: Words = ()  # an install that needs no lockfile
    before: Words = ()
    env: Mapping[str, str] = {}
    env_no_scripts: Mapping[str, str] = {}
    # Its default is to hard-link its cache, so an edit anywhere may have poisoned the user's. It gets ours.
    cache_variable: str = ""
    storable: bool = False
    rebuild: Words = ()  # runs packages' install scripts, where `replay` runs only the project's own
    replay: Words = ()  # runs the scripts that a stored or scrubbed install lacks
    receipts: Words = ()  # files that would tell `replay` that there is nothing to do

    @property
    def folder(self) -> str:
        return "node_modules" if self.language == "node" else ".venv"

    @property
    def manifest(self) -> str:
        return "package.json" if self.language == "node" else "pyproject.toml"


_PNPM = (
    *("pnpm", "install"),
    # pnpm 10 ignores --package-import-method=clone-or-copy, and hard-links.
    "--config.package-import-method=clone-or-copy",
    "--config.enable-global-virtual-store=false",
    # It would hand what a script made from one tree's files to the next.
    "--config.side-effects-cache=false",
)
_YARN = ("yarn", "install", "--non-interactive")

NPM = Manager(
    "npm",
    "npm",
    "node",
    ("npm-shrinkwrap.json", "package-lock.json"),
    install=("npm", "ci", "--no-audit", "--no-fund"),
    no_scripts=("--ignore-scripts",),
    unlocked=("npm", "install", "--no-package-lock", "--no-audit", "--no-fund"),
    storable=True,
    rebuild=("npm", "rebuild", "--foreground-scripts"),
    replay=("npm", "install", "--offline", "--no-save", "--no-audit", "--no-fund", "--foreground-scripts"),
)
YARN = Manager(
    "yarn",
    "yarn",
    "node",
    ("yarn.lock",),
    install=(*_YARN, "--frozen-lockfile"),
    no_scripts=("--ignore-scripts",),
    unlocked=(*_YARN, "--no-lockfile"),
    storable=True,
    replay=(*_YARN, "--frozen-lockfile", "--prefer-offline"),
    receipts=("node_modules/.yarn-integrity",),
)
BERRY = Manager(
    "yarn-berry",
    "yarn",
    "node",
    ("yarn.lock",),
    install=("yarn", "install", "--immutable"),
    no_scripts=("--mode=skip-build",),
    unlocked=("yarn", "install", "--no-immutable"),
    env={"YARN_NM_MODE": "classic"},
    storable=True,
    replay=("yarn", "rebuild"),
)
PNPM = Manager(
    "pnpm",
    "pnpm",
    "node",
    ("pnpm-lock.yaml",),
    install=(*_PNPM, "--frozen-lockfile"),
    no_scripts=("--ignore-scripts", "--ignore-pnpmfile"),
    unlocked=(*_PNPM, "--no-lockfile"),
    rebuild=("pnpm", "rebuild", "--recursive", "--config.side-effects-cache=false"),
    replay=(*_PNPM, "--frozen-lockfile", "--prefer-offline", "--config.optimistic-repeat-install=false"),
)
BUN = Manager(
    "bun",
    "bun",
    "node",
    ("bun.lock", "bun.lockb"),
    install=("bun", "install", "--backend=copyfile", "--frozen-lockfile"),
    no_scripts=("--ignore-scripts",),
    unlocked=("bun", "install", "--backend=copyfile", "--no-save"),
    replay=("bun", "install", "--backend=copyfile", "--frozen-lockfile", "--force"),
    env={"BUN_INSTALL_GLOBAL_STORE": "0"},
    cache_variable="BUN_INSTALL_CACHE_DIR",
)
UV = Manager(
    "uv",
    "uv",
    "python",
    ("uv.lock",),
    install=("uv", "sync", "--frozen", "--all-packages", "--link-mode=copy"),
    no_scripts=("--no-build", "--no-install-workspace"),
    env={"UV_PROJECT_ENVIRONMENT": ".venv"},
    cache_variable="UV_CACHE_DIR",
)
POETRY = Manager(
    "poetry",
    "poetry",
    "python",
    ("poetry.lock",),
    install=("poetry", "install", "--no-interaction"),
    no_scripts=("--no-root", "--no-directory"),
    env={"POETRY_VIRTUALENVS_CREATE": "true", "POETRY_VIRTUALENVS_IN_PROJECT": "true"},
    env_no_scripts={"POETRY_INSTALLER_ONLY_BINARY": ":all:"},
)
PIP = Manager(
    "pip",
    "python3",
    "python",
    ("requirements.txt",),
    before=("python3", "-I", "-m", "venv", ".venv"),
    install=(".venv/bin/python", "-I", "-m", "pip", "install", "--no-input", "-r", "requirements.txt"),
    no_scripts=("--only-binary=:all:",),
)

# Where a folder has several lockfiles of one language, and no `packageManager`, the first row wins.
MANAGERS = {manager.name: manager for manager in (PNPM, BUN, YARN, BERRY, NPM, UV, POETRY, PIP)}

# Lockfiles of managers that install into the project, and have no row.
UNHANDLED = {
    "Gemfile.lock": "Bundler",
    "Pipfile.lock": "Pipenv",
    "Podfile.lock": "CocoaPods",
    "composer.lock": "Composer",
    "deno.lock": "Deno",
    "mix.lock": "Mix",
    "pdm.lock": "PDM",
    "pixi.lock": "Pixi",
}
