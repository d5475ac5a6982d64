"""Python's package managers, one row each."""

from wtsafe.deps.ecosystems.base import Manager

UV = Manager(
    name="uv",
    program="uv",
    lockfiles=("uv.lock",),
    install=("uv", "sync", "--frozen", "--all-packages", "--link-mode=copy"),
    no_scripts=("--no-build", "--no-install-workspace", "--no-compile-bytecode"),
    relock=("uv", "lock"),
    movable=True,
    env={"UV_PROJECT_ENVIRONMENT": ".venv"},
)
POETRY = Manager(
    name="poetry",
    program="poetry",
    lockfiles=("poetry.lock",),
    install=("poetry", "install", "--no-interaction"),
    no_scripts=("--no-root", "--no-directory", "--no-plugins"),
    relock=("poetry", "lock"),
    movable=True,
    env={"POETRY_VIRTUALENVS_CREATE": "true", "POETRY_VIRTUALENVS_IN_PROJECT": "true"},
    env_no_scripts={"POETRY_INSTALLER_ONLY_BINARY": ":all:"},
)
# Also the manager of a project with no lockfile, though uv does the work where it can.
PIP = Manager(
    name="pip",
    program="python3",
    lockfiles=("requirements.txt",),
    install=(".venv/bin/python", "-I", "-m", "pip", "install", "--no-input", "-r", "requirements.txt"),
    no_scripts=("--only-binary=:all:",),
    movable=True,
)

# Where a folder has several lockfiles, the first row wins.
ALL = (UV, POETRY, PIP)
