import pytest
import tomli_w

from tests.support import telegram as stand_in


@pytest.fixture
def configure(home):
    """Set sections of the user's config."""
    sections = {"deps": {"spares": 0}}

    def configure(**changes):
        for name, values in changes.items():
            sections.setdefault(name, {}).update(values)
        file = home / ".config/wtsafe/config.toml"
        file.write_text(tomli_w.dumps(sections))
        file.chmod(0o600)

    return configure


@pytest.fixture
def telegram(monkeypatch, configure):
    with stand_in.serving(monkeypatch) as server:
        configure(notify=server.settings())
        yield server
