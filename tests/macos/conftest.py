import pytest

from tests.support import macos
from tests.support.repos import Repo


@pytest.fixture
def darwin(tmp_path, monkeypatch):
    """The commands that the test starts take their branches for macOS."""
    for name, value in macos.darwin_variables(tmp_path).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def disk(tmp_path):
    with macos.disk(tmp_path) as top:
        yield top


@pytest.fixture
def shop(disk):
    """A repository on a Mac's disk."""
    files = {
        "a.txt": "a\n",
        "Src/app.ts": "app\n",
        "cafe\u0301.md": "menu\n",
        ".gitignore": ".env\nnode_modules/\n",
    }
    shop = Repo.init(disk / "Code/shop", files=files)
    assert shop.git("config", "core.ignorecase") == "true"
    assert "caf\u00e9.md" in shop.git("ls-files", "-z")
    return shop
