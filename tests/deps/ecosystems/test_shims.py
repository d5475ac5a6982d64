"""A version manager's shim is asked again only once something that it reads has changed."""

import os

import pytest

from tests.support.repos import Repo
from wtsafe.deps import discover
from wtsafe.deps.ecosystems.node import versions
from wtsafe.layout import Storage


@pytest.fixture
def times_asked(tmp_path, monkeypatch):
    """Asks for node's version in a folder, and returns how often the shim has run so far."""
    log = tmp_path / "log"
    Repo(tmp_path).write({"asdf/shims/node": f"#!/bin/sh\necho >>{log}\necho v22.1.0-x64\n"})
    (tmp_path / "asdf/shims/node").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/asdf/shims{os.pathsep}{os.environ['PATH']}")

    def ask(folder="trees/a"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        project = discover.recorded(tmp_path / folder, ".", "npm")
        assert versions.of("node", project, Storage(tmp_path / "storage")) == "22.1.0-x64"
        return len(log.read_text())

    return ask


def test_version_is_remembered_until_a_pin_or_an_install_changes(tmp_path, monkeypatch, times_asked):
    Repo(tmp_path).write({"asdf/installs/nodejs/22.1.0/bin/node": ""})
    assert (times_asked(), times_asked("trees/b")) == (1, 1)
    changes = {
        "trees/a/.nvmrc": "22",
        "trees/.tool-versions": "nodejs 22",
        "trees/a/package.json": '{"volta": {"node": "22.1.0"}}',
        "home/.config/mise/config.toml": "[tools]",
        "asdf/installs/nodejs/22.2.0/bin/node": "",
    }
    for number, (name, text) in enumerate(changes.items(), 2):
        Repo(tmp_path).write({name: text})
        assert (times_asked(), times_asked()) == (number, number), name
    monkeypatch.setenv("ASDF_NODEJS_VERSION", "22.1.0")
    assert times_asked() == len(changes) + 2


@pytest.mark.parametrize(
    "files", [{}, {"asdf/installs/nodejs/22/bin/node": "", "trees/.tool-versions": "nodejs path:/opt/node"}]
)
def test_shim_that_may_read_anything_is_always_asked(tmp_path, times_asked, files):
    Repo(tmp_path).write(files)
    assert (times_asked(), times_asked()) == (1, 2)
