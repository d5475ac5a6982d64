"""Python's package managers, one row each."""

from wtsafe.deps.ecosystems.base import Manager

UV = Manager(
    name="uv",
    program="uv",
    lockfiles=("uv.lock",),
    install=("uv", "sync", "--frozen", "--all-packages", "--link-mode=copy"),
    no_scripts=("--no-build", "--no-install-workspace"),
    env={"UV_PROJECT_ENVIRONMENT": ".venv"},
    cache_variable="UV_CACHE_DIR",
)
POETRY = Manager(
    name="poetry",
    program="poetry",
    lockfiles=("poetry.lock",),
    install=("poetry", "install", "--no-interaction"),
    no_scripts=("--no-root", "--no-directory"),
    env={"POETRY_VIRTUALENVS_CREATE": "true", "POETRY_VIRTUALENVS_IN_PROJECT": "true"},
    env_no_scripts={"POETRY_INSTALLER_ONLY_BINARY": ":all:"},
)
PIP = Manager(
    name="pip",
    program="python3",
    lockfiles=("requirements.txt",),
    before=("python3", "-I", "-m", "venv", ".venv"),
    install=(".venv/bin/python", "-I", "-m", "pip", "install", "--no-input", "-r", "requirements.txt"),
    no_scripts=("--only-binary=:all:",),
)

# Where a folder has several lockfiles, the first row wins.
ALL = (UV, POETRY, PIP)
