import os
import sys
import tempfile

import pytest

from tests.support import processes, sandbox, tools
from tests.support.repos import Repo, clone_with_origin


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among them
def pytest_collection_modifyitems(config, items):
    """Of a test marked `repeats`, every case but the first is `full`. What can't run here is deselected."""
    seen = set()
    for item in items:
        if item.get_closest_marker("repeats"):
            if item.function in seen:
                item.add_marker("full")
            seen.add(item.function)
    left_out = [item for item in items if any(map(item.get_closest_marker, unmet_needs()))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def unmet_needs():
    """The marks of the tests that can't run here, and why."""
    if sys.platform != "linux":
        return dict.fromkeys(("linux", "root"), "this is not Linux")
    if os.geteuid() != 0:
        return {"root": "you are not root"}
    return {}


def pytest_terminal_summary(terminalreporter):
    for mark, reason in unmet_needs().items():
        terminalreporter.write_line(f"Left out: the tests marked `{mark}`, because {reason}.", yellow=True)


@pytest.fixture(params=[3, pytest.param(1, marks=pytest.mark.full)], ids=["every third step", "every step"])
def stride(request):
    """How many steps apart a test kills its command."""
    return request.param


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    for name, value in sandbox.variables(tmp_path).items():
        if value is None:
            monkeypatch.delenv(name)
        else:
            monkeypatch.setenv(name, value)
    if not any(map(request.node.get_closest_marker, ("full", "clients"))):
        tools.certificates_for_npm_alone(monkeypatch)
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "home"
    processes.end_leftovers(tmp_path)
    sandbox.delete_temporary_folders(tmp_path)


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
