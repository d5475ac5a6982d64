"""wtsafe as a user gets it: built, installed elsewhere, and run on a real project."""

import json
import os
import shutil
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

import wtsafe
from tests.support import payloads, tools, walkthrough
from tests.support.introspection import LOAD_EVERY_MODULE
from tests.support.npm import npm_repo
from tests.support.repos import Repo, run

UV = ("uv", "--quiet", "--cache-dir", tools.TOOLS / "uv-cache")


@pytest.fixture
def source(tmp_path):
    """The project's files as they now stand, in a repository of their own."""
    listing = Repo(tools.ROOT).git("-c", "safe.directory=*", "ls-files", "-z", "-co", "--exclude-standard")
    for name in filter(None, listing.split("\0")):
        if (tools.ROOT / name).exists():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tools.ROOT / name, tmp_path / "source" / name)
    return Repo.init(tmp_path / "source", files={".keep": ""})


def build_wheel(source, tmp_path):
    run(*UV, "build", "-o", tmp_path / "dist", source)
    (wheel,) = tmp_path.glob("dist/*.whl")
    return wheel


def install(tmp_path, *requirements):
    run(*UV, "venv", "--python", os.path.realpath(sys.executable), tmp_path / "venv")
    run(*UV, "pip", "install", "--python", tmp_path / "venv", *requirements)
    return tmp_path / "venv/bin/wtsafe"


def refuses_commits(repo):
    return "shared checkout" in repo.try_git("commit", "--allow-empty", "-m", "x").stderr


@pytest.mark.full
def test_installed_wheel_gives_a_tree_in_which_the_web_app_tests_builds_and_lands(source, tmp_path):
    command = install(tmp_path, build_wheel(source, tmp_path))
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


@pytest.mark.full
def test_lowest_allowed_dependencies_serve_a_trees_whole_life(source, tmp_path):
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["notify"]])
    lowest = [
        f"{each.name}=={limit.version}"
        for each in wanted
        for limit in each.specifier
        if limit.operator == ">="
    ]
    assert len(lowest) == len(project["dependencies"]) + 1
    command = install(tmp_path, source, *lowest)
    run(command.with_name("python"), "-c", LOAD_EVERY_MODULE)
    shop = npm_repo(tmp_path / "app")
    tree = Repo(run(command, "create", "a", cwd=shop).stdout.strip())
    tree.commit({"a.txt": ""})
    call = json.dumps(payloads.shell("claude", "cd . && git checkout other", shop))
    assert '"deny"' in run(command, "hook", "claude", input=call).stdout
    assert "create" in run(command, "--help").stdout
    run(command, "deps", "check", cwd=tree)
    for words in (["list"], ["sync", "a"], ["land", "a"], ["watchdog", "run"], ["gc"]):
        run(command, *words, cwd=shop)
    assert shop.head() == tree.head()
    run(command, "remove", "a", cwd=shop)
    assert not tree.path.exists()


@pytest.mark.full
def test_wheel_carries_the_licence_and_the_version(source, tmp_path):
    info = zipfile.Path(build_wheel(source, tmp_path), f"wtsafe-{wtsafe.__version__}.dist-info/")
    assert "License-Expression: MIT\n" in (info / "METADATA").read_text()
    assert (info / "licenses/LICENSE").read_text().startswith("MIT License\n")


@pytest.mark.full
@pytest.mark.parametrize("installer", ["pipx", "uv"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_tool_runs_the_walkthrough(source, tmp_path, monkeypatch, installer, origin):
    requirement = build_wheel(source, tmp_path) if origin == "wheel" else f"git+file://{source}"
    python = os.path.realpath(sys.executable)
    if installer == "pipx":
        pipx = tools.python_tool("pipx==1.18.4") / "pipx"
        # With pip, as for someone who has no uv.
        options = {"PIPX_DEFAULT_BACKEND": "pip", "PIP_CACHE_DIR": tools.TOOLS / "pip-cache"}
        run(pipx, "install", "--python", python, requirement, env=options)
    else:
        run(*UV, "tool", "install", "--python", python, requirement)
    shutil.rmtree(source)
    command = tmp_path / "home/.local/bin/wtsafe"
    assert command.resolve().is_relative_to(tmp_path)
    # Nothing may come from this checkout's own environment.
    others = [folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/wtsafe")]
    monkeypatch.setenv("PATH", os.pathsep.join(others))
    assert run(command, "--version").stdout.split()[-1] == wtsafe.__version__
    shop = Repo(walkthrough.follow(command, tmp_path / "reader"))
    assert (shop / "basket.txt").read_text() == "apples\npears\n"


def test_install_from_a_git_url(source, repo, tmp_path):
    run(install(tmp_path, f"git+file://{source}"), "create", "a", cwd=repo)
    assert refuses_commits(repo)


@pytest.mark.full
def test_scripts_run_sets_itself_up_and_prints_only_the_path(source, repo, tmp_path):
    done = run(source / "scripts/run", "create", "a", "--repo", "shop", env={"PYTHON": sys.executable})
    assert done.stdout == f"{tmp_path}/shop.worktrees/a\n"
    assert refuses_commits(repo)
