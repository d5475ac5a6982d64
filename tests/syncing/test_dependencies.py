"""Two agents that each add a dependency, with npm. `tests/deps/ecosystems/test_relock.py` has every manager."""

import re

import pytest

from tests.support import npm
from tests.support.repos import Repo, run
from wtsafe import create, list_trees, sync


def with_packages(*names, **fields):
    """`name-2` is version 2.0.0."""
    parts = [(*name.split("-"), "1")[:2] for name in names]
    return npm.npm_files({name: npm.package(name, f"{major}.0.0") for name, major in parts}, **fields)


def two_agents(tmp_path, ours, theirs, **options):
    repo = Repo.init(tmp_path / "shop", files=with_packages("greet"))
    tree = Repo(create("a", repo=repo, **options).path)
    tree.write(ours)
    repo.commit(theirs)
    return repo, tree


@pytest.mark.repeats
@pytest.mark.parametrize("state", ["committed", "uncommitted", "in two commits"])
def test_both_dependencies_are_declared_locked_and_installed(tmp_path, state):
    repo, tree = two_agents(tmp_path, with_packages("greet", "mine"), with_packages("greet", "other"))
    if state == "in two commits":
        tree.git("add", "package.json", "vendor")
        tree.git("commit", "-m", "the manifest alone")
    if state != "uncommitted":
        tree.commit({})
    synced = sync("a", repo=repo)
    assert (synced.results[0].outcome, synced.results[0].failed, synced.warnings) == ("synced", False, ())
    assert (tree / "package.json").read_text() == with_packages("greet", "mine", "other")["package.json"]
    assert (tree / "node_modules/mine/index.js").exists() and (tree / "node_modules/other/index.js").exists()
    assert bool(tree.status()) == (state == "uncommitted")
    assert len(repo.worktrees()) == 1


@pytest.mark.full
def test_two_versions_conflict_and_the_hints_resolve_that(tmp_path):
    repo, tree = two_agents(tmp_path, with_packages("greet-2"), with_packages("greet-3", "other"))
    tree.commit({})
    (result,) = sync("a", repo=repo).results
    assert {"package.json", "package-lock.json"} <= set(result.files) and "greet" in result.detail
    (result,) = sync("a", repo=repo, resolve=True).results
    assert (tree / "package-lock.json").read_text() == (repo / "package-lock.json").read_text()
    tree.write(
        with_packages("greet-2", "other") | {"package-lock.json": (repo / "package-lock.json").read_text()}
    )
    run("sh", "-c", re.search(r"run `(.*?)`", result.detail)[1], cwd=tree)
    run("sh", "-c", result.hint.partition(":  ")[2])
    assert npm.loads(tree, "greet") == "greet 2.0.0" and list_trees(repo=repo).trees[0].deps == "ok"


@pytest.mark.full
def test_a_lock_that_fails_is_a_conflict_and_changes_nothing(tmp_path):
    ours = with_packages("greet", "mine") | {"vendor/mine-1.0.0.tgz": "no archive"}
    repo, tree = two_agents(tmp_path, ours, with_packages("greet", "other"))
    before = tree.commit({})
    (result,) = sync("a", repo=repo).results
    assert (result.outcome, result.files) == ("conflict", ("package-lock.json",))
    assert "npm install --package-lock-only" in result.detail
    assert (tree.head(), tree.status(), len(repo.worktrees())) == (before, "", 1)


@pytest.mark.full
def test_a_failed_install_is_reported_and_tried_again(tmp_path):
    theirs = with_packages("greet", "other", scripts={"postinstall": f"test -e {tmp_path}/mended"})
    repo, tree = two_agents(tmp_path, {}, theirs)
    (result,) = sync("a", repo=repo).results
    assert (result.outcome, result.failed, tree.head()) == ("synced", True, repo.head())
    (tmp_path / "mended").touch()
    (result,) = sync("a", repo=repo).results
    assert (result.outcome, result.failed) == ("synced", False)
    assert npm.loads(tree, "other") == "other 1.0.0"


@pytest.mark.full
def test_a_tree_without_scripts_stays_without(tmp_path):
    scripts = {"postinstall": f"touch {tmp_path}/ran", "prepare": f"touch {tmp_path}/ran"}
    ours, theirs = with_packages("greet", "mine", scripts=scripts), with_packages("greet", "other")
    repo, tree = two_agents(tmp_path, ours, theirs, scripts=False)
    tree.commit({})
    assert sync("a", repo=repo).results[0].outcome == "synced"
    assert (tree / "node_modules/other").exists() and not (tmp_path / "ran").exists()
