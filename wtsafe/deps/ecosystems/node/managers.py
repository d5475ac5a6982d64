"""Node's package managers, one row each."""

from wtsafe.deps.ecosystems.base import Manager

_PNPM = (
    *("pnpm", "install"),
    # pnpm 10 ignores --package-import-method=clone-or-copy, and hard-links.
    "--config.package-import-method=clone-or-copy",
    "--config.enable-global-virtual-store=false",
    # It would hand what a script made from one tree's files to the next.
    "--config.side-effects-cache=false",
)
# A lockfile can hide a git source, which a manager builds by running its scripts.
_NO_GIT = {"GIT_ALLOW_PROTOCOL": "none"}
_YARN = ("yarn", "install", "--non-interactive")

NPM = Manager(
    name="npm",
    program="npm",
    runtime="node",
    lockfiles=("npm-shrinkwrap.json", "package-lock.json"),
    install=("npm", "ci", "--no-audit", "--no-fund"),
    no_scripts=("--ignore-scripts",),
    unlocked=("npm", "install", "--no-package-lock", "--no-audit", "--no-fund"),
    relock=("npm", "install"),
    env_no_scripts=_NO_GIT,
    storable=True,
    rebuild=("npm", "rebuild", "--foreground-scripts"),
    replay=("npm", "install", "--offline", "--no-save", "--no-audit", "--no-fund", "--foreground-scripts"),
)
YARN = Manager(
    name="yarn",
    program="yarn",
    runtime="node",
    lockfiles=("yarn.lock",),
    install=(*_YARN, "--frozen-lockfile"),
    no_scripts=("--ignore-scripts",),
    unlocked=(*_YARN, "--no-lockfile"),
    relock=("yarn", "install"),
    env_no_scripts=_NO_GIT,
    storable=True,
    replay=(*_YARN, "--frozen-lockfile", "--prefer-offline"),
    receipts=("node_modules/.yarn-integrity",),
)
BERRY = Manager(
    name="yarn-berry",
    program="yarn",
    runtime="node",
    lockfiles=("yarn.lock",),
    install=("yarn", "install", "--immutable"),
    no_scripts=("--mode=skip-build",),
    unlocked=("yarn", "install", "--no-immutable"),
    relock=("yarn", "install", "--no-immutable"),
    env_no_scripts=_NO_GIT,
    env={"YARN_NM_MODE": "classic"},
    storable=True,
    replay=("yarn", "rebuild"),
    other_folders=(".yarn/unplugged",),
    state_files=(".yarn/install-state.gz",),
)
PNPM = Manager(
    name="pnpm",
    program="pnpm",
    runtime="node",
    lockfiles=("pnpm-lock.yaml",),
    install=(*_PNPM, "--frozen-lockfile"),
    no_scripts=("--ignore-scripts", "--ignore-pnpmfile"),
    unlocked=(*_PNPM, "--no-lockfile"),
    relock=("pnpm", "install", "--no-frozen-lockfile"),
    env_no_scripts=_NO_GIT,
    movable=True,
    rebuild=("pnpm", "rebuild", "--recursive", "--config.side-effects-cache=false"),
    replay=(*_PNPM, "--frozen-lockfile", "--prefer-offline", "--config.optimistic-repeat-install=false"),
)
BUN = Manager(
    name="bun",
    program="bun",
    lockfiles=("bun.lock", "bun.lockb"),
    install=("bun", "install", "--backend=copyfile", "--frozen-lockfile"),
    no_scripts=("--ignore-scripts",),
    unlocked=("bun", "install", "--backend=copyfile", "--no-save"),
    relock=("bun", "install"),
    movable=True,
    replay=("bun", "install", "--backend=copyfile", "--frozen-lockfile", "--force"),
    env={"BUN_INSTALL_GLOBAL_STORE": "0"},
    cache_variable="BUN_INSTALL_CACHE_DIR",
)

# Where a folder has several lockfiles, and no `packageManager`, the first row wins.
ALL = (PNPM, BUN, YARN, BERRY, NPM)
