import os
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import processes, tools
from tests.support.repos import Repo, clone_with_origin


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Seal every test off from the real home, git config and agent session."""
    home = tmp_path / "home"
    (home / ".config/wtsafe").mkdir(parents=True)
    (tmp_path / "tmp").mkdir()
    for name in list(os.environ):
        if name.startswith(("GIT_", "WTSAFE_", "XDG_", "CLAUDE", "CODEX", "ANTHROPIC", "VIRTUAL_ENV")):
            monkeypatch.delenv(name)
    for name in ("CI", "NODE_ENV", "PORT"):
        monkeypatch.delenv(name, raising=False)
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n"
        "[init]\ndefaultBranch = main\n[protocol 'file']\nallow = always\n".replace("'", '"')
        + "[gc]\nauto = 0\n[maintenance]\nauto = false\n[core]\nfsync = none\n"
    )
    # Tests of spares turn them on in the repository's own config.
    (home / ".config/wtsafe/config.toml").write_text("[deps]\nspares = 0\n")
    sealed = {
        "HOME": home,
        "TMPDIR": tmp_path / "tmp",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_EDITOR": "true",
        processes.MARK: tmp_path,
        **tools.package_environment(),
    }
    for name, value in sealed.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(tmp_path)
    yield home
    processes.end_leftovers(tmp_path)


@pytest.fixture
def repo(tmp_path):
    """A repository with one commit on main, and no remote."""
    return Repo.init(tmp_path / "shop")


@pytest.fixture
def clone(tmp_path):
    """A clone of the bare repository `origin.git` beside it."""
    return clone_with_origin(tmp_path / "shop")


@pytest.fixture
def new_git(monkeypatch):
    """Put a git that has config hooks and reftable first on PATH."""
    monkeypatch.setenv("PATH", f"{tools.new_git()}{os.pathsep}{os.environ['PATH']}")
