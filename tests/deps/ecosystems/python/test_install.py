"""What a Python project's tree gets, from the real uv, pip and Poetry."""

import os
import sys

import pytest

import wtsafe
from tests.support import tools
from tests.support.landing import outcomes
from tests.support.python_projects import (
    POETRY_1,
    POETRY_2,
    SOURCE,
    ask,
    hide_uv,
    installed,
    make,
    poetry_project,
    pyproject,
    state,
    use_poetry,
)
from tests.support.repos import Repo, run

full = pytest.mark.full
EXTRAS = """
[project.optional-dependencies]
test = ["iniconfig"]
docs = ["idna"]
[dependency-groups]
dev = [{include-group = "lint"}]
lint = ["mccabe"]
"""
SETUP_CFG = """\
[metadata]
name = shop
[options]
packages = shop
install_requires = six
[options.extras_require]
test = iniconfig
dev = mccabe
docs = idna
"""
SETUP_PY = """\
from setuptools import setup
setup(name="shop", packages=["shop"], install_requires=["six"],
      extras_require=dict(test=["iniconfig"], dev=["mccabe"], docs=["idna"]))
"""
POETRY_GROUPS = """\
six = "^1.16"
iniconfig = {version = "*", optional = true}
[tool.poetry.extras]
test = ["iniconfig"]
[tool.poetry.group.dev]
optional = true
dependencies = {mccabe = "~0.7"}
[tool.poetry.group.docs]
optional = true
dependencies = {idna = "*"}
"""
UNLOCKED = {
    "pyproject": {"pyproject.toml": pyproject("six", more=EXTRAS), "src/shop/__init__.py": ""},
    "setup.py": {"setup.py": SETUP_PY, "shop/__init__.py": ""},
    "setup.cfg alone": {"setup.cfg": SETUP_CFG, "shop/__init__.py": ""},
    "poetry": {"pyproject.toml": poetry_project(POETRY_GROUPS), "shop/__init__.py": ""},
    "no backend, two packages": {
        "pyproject.toml": pyproject("six", more=EXTRAS, backend=""),
        "shop/__init__.py": "",
        "till/__init__.py": "",
    },
    "uv workspace": {
        "pyproject.toml": pyproject(
            "till", more=EXTRAS + '[tool.uv]\nworkspace.members = ["till"]\nsources.till.workspace = true'
        ),
        "src/shop/__init__.py": "",
        "till/pyproject.toml": pyproject("six", name="till"),
        "till/till.py": "",
    },
}
WANTED = {"six", "iniconfig", "mccabe"}


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("layout", "installer", "folder"),
    [(layout, "uv", "my api") for layout in UNLOCKED]
    + [(layout, "pip", ".") for layout in list(UNLOCKED)[:-1]],
)
def test_project_without_a_lockfile_gets_its_own_venv(repo, monkeypatch, layout, installer, folder):
    if installer == "pip":
        hide_uv(monkeypatch)
    repo.commit({f"{folder}/{name}": text for name, text in UNLOCKED[layout].items()})
    tree, warnings = make(repo)
    assert len(warnings) == 1 and "no lockfile" in warnings[0]
    assert installed(tree / folder) - {"shop", "till"} == WANTED
    assert ask(tree / folder, "import pip, shop; print(shop.__file__)").startswith(f"{tree}/")
    assert tree.status() == "" and not list(tree.path.glob("*.lock"))
    # With this, the record no longer vouches for the venv, and it is compared with the manifests.
    (tree / folder / ".python-version").write_text("3\n")
    assert state(repo) == "ok"
    (tree / folder / ".python-version").unlink()
    assert wtsafe.remove("job", repo=repo).results[0].rescue is None


@full
def test_dev_requirements_and_the_project_beside_requirements_txt(repo):
    more = '[dependency-groups]\ndev = ["mccabe"]'
    files = {"requirements.txt": "six==1.16.0\n", "requirements-dev.txt": "-r requirements.txt\niniconfig\n"}
    repo.commit(SOURCE | files | {"pyproject.toml": pyproject("six", more=more)})
    tree, warnings = make(repo)
    assert warnings == [] and installed(tree) == WANTED | {"shop"}
    assert ask(tree, "import six; print(six.__version__)") == "1.16.0"


@pytest.mark.full
def test_uv_project_gets_its_dev_extras_and_no_warning(repo):
    repo.write({"pyproject.toml": pyproject("six", more=EXTRAS, backend="")})
    run("uv", "lock", cwd=repo)
    repo.commit({})
    tree, warnings = make(repo)
    assert warnings == [] and installed(tree) == WANTED and tree.status() == ""

    repo.configure('[deps]\nextras = ["docs", "dcos"]\n')
    assert state(repo) == "outdated"
    (warning,) = wtsafe.sync_deps("job", repo=repo).warnings
    assert "dcos" in warning and installed(tree) == {"six", "mccabe", "idna"} and state(repo) == "ok"


def test_configured_requirement_files_replace_the_usual_ones(repo):
    repo.commit({"reqs/ci.txt": "six\n", "requirements-dev.txt": "idna\n"})
    repo.configure('[deps]\nrequirements = ["reqs/ci.txt"]\n')
    assert installed(make(repo)[0]) == {"six"}


@full
@pytest.mark.parametrize("poetry", [POETRY_1, POETRY_2])
def test_poetry_installs_dev_extras_and_optional_groups_and_its_add_keeps_the_tree_current(
    repo, monkeypatch, poetry
):
    use_poetry(monkeypatch, poetry)
    repo.write(SOURCE | {"pyproject.toml": poetry_project(POETRY_GROUPS)})
    run("poetry", "lock", cwd=repo)
    repo.commit({})
    tree, warnings = make(repo)
    assert warnings == [] and installed(tree) == WANTED | {"shop"}
    assert wtsafe.run("job", ["poetry", "add", "toml==0.10.2"], repo=repo).status == 0
    assert "toml" in installed(tree) and state(repo) == "ok"
    tree.write({"pyproject.toml": (tree / "pyproject.toml").read_text().replace("^1.16", "^1.15")})
    assert state(repo) == "outdated"


@full
@pytest.mark.parametrize("manager", ["uv", "pip", "unlocked", "poetry"])
def test_pinned_python_is_used(repo, monkeypatch, manager):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{tools.conda_tool('python=3.9.23')}")
    repo.write({"pyproject.toml": pyproject(backend="", more="[tool.poetry]\npackage-mode = false")})
    if manager == "poetry":
        use_poetry(monkeypatch, POETRY_2)
    if manager in ("uv", "poetry"):
        run(manager, "lock", cwd=repo)
    repo.commit({".gitignore": ".python-version\n"} | ({"requirements.txt": ""} if manager == "pip" else {}))
    repo.write({".python-version": "3.9\n"})
    tree, warnings = make(repo)
    assert ask(tree, "import sys; print(sys.version_info[:2])") == "(3, 9)" and "Python" not in str(warnings)


@full
def test_requires_python_chooses_the_interpreter(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{tools.conda_tool('python=3.9.23')}")
    repo.commit({"setup.cfg": "[options]\npython_requires = ==3.9.*\n"})
    assert ask(make(repo)[0], "import sys; print(sys.version_info[:2])") == "(3, 9)"


@pytest.mark.full
def test_pinned_python_that_cannot_be_had_is_a_warning(repo, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    repo.write({"pyproject.toml": pyproject(backend="")})
    run("uv", "lock", cwd=repo)
    repo.commit({".python-version": "3.99\n"})
    (warning,) = make(repo)[1]
    assert ".python-version asks for 3.99" in warning and state(repo) == "ok"


@full
def test_a_set_up_command_may_still_make_the_venv_itself(repo):
    repo.commit(SOURCE | {"pyproject.toml": pyproject()})
    repo.configure('[trees]\nsetup = ["uv venv", "uv pip install -e ."]\n')
    assert installed(make(repo)[0]) == {"shop"} and state(repo) == "ok"


@pytest.fixture
def outside_runner(repo, tmp_path, monkeypatch):
    """`runner`, on PATH, imports shop with a Python that has the shared checkout installed."""
    usual = Repo(tmp_path / "usual")
    run(sys.executable, "-m", "venv", "--without-pip", usual)
    (next(usual.path.glob("lib/*/site-packages")) / "shop.pth").write_text(f"{repo}/src\n")
    usual.write({"bin/runner": f"#!{usual}/bin/python -B\nimport shop\nprint(shop.__file__)\n"})
    (usual / "bin/runner").chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{usual}/bin")


def test_neither_exec_nor_a_check_runs_another_copy(repo, tmp_path, monkeypatch, outside_runner):
    repo.commit(SOURCE | {"setup.cfg": "[metadata]\nname = shop\n"})
    Repo(tmp_path).write({"copy/shop/__init__.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "copy"))
    tree, _ = make(repo)
    for command in (["runner"], ["python", "-Bc", "import shop; print(shop.__file__)"]):
        assert wtsafe.run("job", command, repo=repo).output == f"{tree}/src/shop/__init__.py"
    tree.git("mv", "src/shop", "src/store")
    tree.commit({})
    (result,) = wtsafe.land("job", repo=repo, check="runner").results
    assert result.outcome == "check_failed" and "No module named 'shop' in this tree" in result.output


def test_a_source_folder_that_would_hide_a_standard_module_stays_off_the_path(repo):
    repo.commit({"setup.cfg": "[metadata]\nname = shop\n", "types.py": ""})
    make(repo, deps="none")
    assert "PYTHONPATH" not in wtsafe.env("job", repo=repo).env


def test_failed_install_is_a_warning_in_create_and_fails_a_check(repo, outside_runner):
    broken = '[build-system]\nrequires = []\nbuild-backend = "absent"\n'
    repo.commit(SOURCE | {"pyproject.toml": pyproject(backend=broken)})
    tree, warnings = make(repo)
    assert "PARTLY installed" in str(warnings) and state(repo) == "outdated"
    assert wtsafe.run("job", ["runner"], repo=repo).output == f"{tree}/src/shop/__init__.py"
    tree.commit({"a": ""})
    assert outcomes(wtsafe.land("job", repo=repo, check="runner")) == ["check_failed"]


@full
def test_real_application_with_no_config(tmp_path):
    app = Repo.from_fixture("py-app", tmp_path / "app")
    assert "1 passed" in app.wtsafe("exec", "--create", "x", "--", "pytest").stdout
    tree = Repo(app.wtsafe("path", "x").stdout.strip())
    tree.commit(
        {"src/py_app/api.py": (tree / "src/py_app/api.py").read_text().replace("select 6", "select 9")}
    )
    assert "1 failed" in app.wtsafe("exec", "x", "--", "pytest", check=False).stdout
    (result,) = wtsafe.land("x", repo=app, check="pytest").results
    assert result.outcome == "check_failed" and "1 failed" in result.output
