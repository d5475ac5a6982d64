"""Two agents each add a dependency with the real manager, and `sync` has it lock both."""

import json

import pytest

from tests.support.landing import outcomes
from tests.support.python_projects import POETRY_1, POETRY_2, installed, pyproject
from tests.support.repos import Repo, run
from wtsafe import create, land, sync
from wtsafe.deps import discover
from wtsafe.progress import Reporter

pytestmark = pytest.mark.full


def locked(folder):
    (project,) = discover.at(folder.path, ".", Reporter())
    return project.ecosystem.locked_versions(project)


def add_both_and_sync(tmp_path, files, lock, add_ours, add_theirs):
    """The first of `files` is the manifest. Its pin becomes a range, so a fresh lock would move that version."""
    repo = Repo(tmp_path / "shop")
    repo.write(files)
    run(*lock, cwd=repo)
    name, text = next(iter(files.items()))
    repo.write({name: text.replace('"2.0.0"', '"^2.0.0"').replace("==1.15.0", ">=1.15.0")})
    if (repo / "yarn.lock").exists():  # which is filed by range
        text = (repo / "yarn.lock").read_text().replace("\nms@2.0.0", "\nms@^2.0.0")
        repo.write({"yarn.lock": text.replace('"ms@npm:2.0.0":', '"ms@npm:^2.0.0":')})
    run(*lock, cwd=repo)
    Repo.init(repo.path, files={".gitignore": "node_modules\n.venv\n.yarn\n"})

    tree = Repo(create("a", repo=repo).path)
    for checkout, add in ((tree, add_ours), (repo, add_theirs)):
        run(*add, cwd=checkout)
        checkout.commit({})
    expected = locked(tree) | locked(repo)
    assert outcomes(land("a", repo=repo)) == ["conflict"]
    synced = sync("a", repo=repo)
    (result,) = synced.results
    assert (result.outcome, result.failed, synced.warnings) == ("synced", False, ()), result.detail
    assert locked(tree) == expected and tree.status() == ""
    assert "wtsafe" not in tree.git("diff", "main")
    assert outcomes(land("a", repo=repo)) == ["landed"]
    return tree


@pytest.mark.parametrize(
    "program, spec",
    [
        ("npm", None),
        ("pnpm", "pnpm@10.34.10"),
        ("pnpm", "pnpm@12.30.1"),
        ("yarn", "yarn@1.22.22"),
        ("yarn", "@yarnpkg/cli-dist@4.18.1"),
        ("bun", "bun@1.5.0"),
    ],
)
def test_node(tmp_path, use, program, spec):
    if spec:
        use(spec)
    manifest = {"private": True, "dependencies": {"ms": "2.0.0"}} | ({"name": "app"} if spec else {})
    files = {"package.json": json.dumps(manifest, indent=2) + "\n"}
    if spec and spec.startswith("@yarnpkg"):
        files[".yarnrc.yml"] = "nodeLinker: node-modules\n"
    adds = [(program, "add", name) for name in ("isarray@2.0.5", "isexe@2.0.0")]
    tree = add_both_and_sync(tmp_path, files, (program, "install"), *adds)
    assert {("ms", "2.0.0"), ("isarray", "2.0.5"), ("isexe", "2.0.0")} <= locked(tree)
    run("node", "-e", "require('isarray'); require('isexe')", cwd=tree)


POETRY_PROJECT = """\
[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "^3.9"
six = "==1.15.0"
"""


@pytest.mark.parametrize("spec", [None, POETRY_2, POETRY_1], ids=["uv", "poetry 2", "poetry 1"])
def test_python(tmp_path, use, monkeypatch, spec):
    program, manifest = "uv", pyproject("six==1.15.0", backend="")
    lock = ("uv", "lock")
    if spec:
        use(spec)
        monkeypatch.setenv("POETRY_VIRTUALENVS_IN_PROJECT", "true")
        program, manifest = "poetry", POETRY_PROJECT
        lock = ("poetry", "lock", "--no-update") if spec == POETRY_1 else ("poetry", "lock")
    adds = [(program, "add", name) for name in ("idna==3.10", "iniconfig==2.0.0")]
    tree = add_both_and_sync(tmp_path, {"pyproject.toml": manifest}, lock, *adds)
    assert ("six", "1.15") in locked(tree)
    assert installed(tree) == {"six", "idna", "iniconfig"}
