"""With `--no-scripts`, nothing from the branch runs. Each sample would leave a file if it did."""

import sys

import pytest

import wtsafe
from tests.support.python_projects import (
    POETRY_1,
    POETRY_2,
    hide_uv,
    installed,
    make,
    poetry_project,
    pyproject,
    sdist,
    state,
    use_poetry,
    wheel,
)
from tests.support.repos import run

full = pytest.mark.full


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def branch(repo, ran):
    """A repository with code in every place that an installer might run it from."""
    mark = f"import os; os.close(os.open({str(ran)!r}, os.O_CREAT))\n"
    setup = {"setup.py": f"{mark}import setuptools\nsetuptools.setup(name='dep', version='1.0')\n"}
    plugin = ".poetry/plugins/plug"
    repo.write(
        {
            "tests/dep/setup.py": setup["setup.py"],
            "dep-1.0.tar.gz": sdist("dep", setup),
            "dep-1.0-py3-none-any.whl": wheel("dep", {"dep.pth": mark}),
            "python": f'#!/bin/sh\ntouch "{ran}"\nexec "{sys.executable}" "$@"\n',
            f"{plugin}.py": mark,
            f"{plugin}-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: plug\nVersion: 1\n",
            f"{plugin}-1.dist-info/entry_points.txt": "[poetry.application.plugin]\nplug = plug:Plug\n",
        }
    )
    (repo / "python").chmod(0o755)

    def finish(files, lock=()):
        repo.write(files)
        if lock:
            run(*lock, cwd=repo)
        modules = ("backend", "sitecustomize", "platform", "json", "venv", "pip")
        repo.commit({".python-version": "./python\n"} | {f"{name}.py": mark for name in modules})
        ran.unlink(missing_ok=True)
        return make(repo, scripts=False)

    return finish


OWN_BACKEND = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
UV_LOCK, POETRY_LOCK = ("uv", "lock"), ("poetry", "lock", "--no-plugins")


def with_source(source):
    return {
        "pyproject.toml": pyproject("dep", more=f"[tool.uv.sources]\ndep = {source}", backend=OWN_BACKEND)
    }


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("files", "lock", "packages"),
    [
        ({"pyproject.toml": pyproject("six", backend=OWN_BACKEND)}, UV_LOCK, {"six"}),
        (
            with_source('{path = "dep-1.0-py3-none-any.whl"}') | {"uv.toml": "compile-bytecode = true"},
            UV_LOCK,
            {"dep"},
        ),
        pytest.param(with_source('{path = "tests/dep", editable = true}'), UV_LOCK, None, marks=full),
        pytest.param(with_source('{path = "dep-1.0.tar.gz"}'), UV_LOCK, None, marks=full),
        (with_source('{path = "tests/dep"}'), (), None),
        (
            {
                "pyproject.toml": pyproject(
                    "six", more='[tool.uv.pip]\npython = "./python"', backend=OWN_BACKEND
                )
            },
            (),
            {"six"},
        ),
        ({"requirements.txt": "dep-1.0.tar.gz\n"}, (), None),
        ({"requirements.txt": "-r a.txt\n", "a.txt": "--find-links .\ndep\n"}, (), None),
        pytest.param({"requirements.txt": "-r a.txt\n", "a.txt": "six\n"}, (), {"six"}, marks=full),
        pytest.param(
            {"requirements.txt": "six", "requirements-dev.txt": "./tests/dep"}, (), {"six"}, marks=full
        ),
    ],
)
def test_uv_and_pip_install_wheels_or_say_that_they_did_not(branch, ran, files, lock, packages):
    tree, warnings = branch(files, lock)
    assert not ran.exists() and installed(tree) == (packages or set())
    assert packages or "was not installed" in str(warnings)


@full
def test_pip_leaves_an_unlocked_project_unbuilt_until_a_sync(repo, monkeypatch):
    hide_uv(monkeypatch)
    repo.commit({"pyproject.toml": pyproject("six"), "src/shop/__init__.py": ""})
    tree, _ = make(repo, scripts=False)
    assert installed(tree) == {"six"}
    wtsafe.sync_deps("job", repo=repo)
    assert installed(tree) == {"six", "shop"} and state(repo) == "ok"


@pytest.mark.full
@pytest.mark.parametrize(
    ("poetry", "dependency", "settings", "packages"),
    [
        (POETRY_2, 'dep = {path = "dep-1.0-py3-none-any.whl"}', "", set()),
        (POETRY_2, 'dep = {path = "dep-1.0.tar.gz"}', "", set()),
        (POETRY_2, 'six = "*"', "virtualenvs.in-project = true", {"six"}),
        (POETRY_2, 'six = "*"', 'installer.no-binary = ["six"]', set()),
        (POETRY_1, 'dep = {path = "dep-1.0.tar.gz"}', "", set()),
        (POETRY_1, 'six = "*"', "", set()),
    ],
)
def test_poetry_installs_wheels_or_says_that_it_did_not(
    branch, ran, monkeypatch, poetry, dependency, settings, packages
):
    use_poetry(monkeypatch, poetry)
    tree, warnings = branch(
        {"pyproject.toml": poetry_project(dependency), "poetry.toml": settings}, POETRY_LOCK
    )
    assert not ran.exists() and installed(tree) == packages
    assert packages or "was not installed" in str(warnings)
