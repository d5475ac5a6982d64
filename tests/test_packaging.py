"""wtsafe as a user gets it: built, installed elsewhere, and run on a real project."""

import json
import os
import shutil
import sys

import pytest

from tests.support import tools
from tests.support.repos import Repo, run


@pytest.fixture
def source(tmp_path):
    """The project's files as they now stand, in a repository of their own."""
    listing = Repo(tools.ROOT).git("-c", "safe.directory=*", "ls-files", "-z", "-co", "--exclude-standard")
    for name in filter(None, listing.split("\0")):
        if (tools.ROOT / name).exists():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tools.ROOT / name, tmp_path / "source" / name)
    return Repo.init(tmp_path / "source", files={".keep": ""})


def install(tmp_path, requirement):
    uv = ("uv", "--quiet", "--cache-dir", tools.TOOLS / "uv-cache")
    run(*uv, "venv", "--python", os.path.realpath(sys.executable), tmp_path / "venv")
    run(*uv, "pip", "install", "--python", tmp_path / "venv", requirement)
    return tmp_path / "venv/bin/wtsafe"


def refuses_commits(repo):
    return "shared checkout" in repo.try_git("commit", "--allow-empty", "-m", "x").stderr


@pytest.mark.full
def test_installed_wheel_gives_a_tree_in_which_the_web_app_tests_builds_and_lands(source, tmp_path):
    run("uv", "build", "--quiet", "--cache-dir", tools.TOOLS / "uv-cache", "-o", tmp_path / "dist", source)
    command = install(tmp_path, next(tmp_path.glob("dist/*.whl")))
    shutil.rmtree(source)
    repo = Repo.from_fixture("web-app", tmp_path / "shop")
    repo.configure("[deps]\nspares = 1")
    run(command, "warm", cwd=repo)
    created = json.loads(run(command, "create", "feat/login", "--json", cwd=repo).stdout)
    assert [deps["method"] for deps in created["deps"]] == ["spare"]
    tree = Repo(created["path"])
    assert tree.status() == ""
    assert "passed" in run("npm", "test", cwd=tree).stdout
    run("npm", "run", "build", cwd=tree)
    assert (tree / "dist/index.html").exists()
    assert refuses_commits(repo)
    tree.commit({"login.txt": ""})
    run(command, "land", "feat/login", cwd=repo)
    assert repo.head() == tree.head()


def test_install_from_a_git_url(source, repo, tmp_path):
    run(install(tmp_path, f"git+file://{source}"), "create", "a", cwd=repo)
    assert refuses_commits(repo)


@pytest.mark.full
def test_scripts_run_sets_itself_up_and_prints_only_the_path(source, repo, tmp_path):
    done = run(source / "scripts/run", "create", "a", "--repo", "shop", env={"PYTHON": sys.executable})
    assert done.stdout == f"{tmp_path}/shop.worktrees/a\n"
    assert refuses_commits(repo)
