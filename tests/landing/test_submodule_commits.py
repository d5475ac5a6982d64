import os

import pytest

from tests.support import tools
from tests.support.repos import Repo, run
from wtsafe import create, drop_rescue, land, remove, rescues, restore


@pytest.fixture
def layers(tmp_path):
    """A repository `outer` with the submodule `mid`, which has the submodule `core`."""
    run("git", "config", "--global", "protocol.file.allow", "always")
    inner = Repo.init(tmp_path / "core")
    for name in ("mid", "outer"):
        around = Repo.init(tmp_path / name)
        add(around, inner, inner.path.name)
        inner = around
    return inner


def add(repo, source, path):
    repo.git("submodule", "-q", "add", "--name", f"named-{path}", source, path)
    repo.git("submodule", "-q", "update", "--init", "--recursive")
    repo.commit({})


def commit_upwards(tree, path, text):
    """Commit in the submodule at `path`, and then its pointer in every repository above."""
    folder = tree / path
    commit = Repo(folder).commit({"work": text})
    while folder != tree.path:
        folder = folder.parent
        Repo(folder).commit({})
    return commit


def test_every_landed_pointer_arrives_even_one_that_was_amended_away(layers):
    tree = Repo(create("x", repo=layers).path)
    first = commit_upwards(tree, "mid/core", "first")
    Repo(tree / "mid/core").git("reset", "-q", "--hard", "HEAD^")
    commit_upwards(tree, "mid/core", "second")
    assert any("mid/core" in warning for warning in land("x", repo=layers, remove=True).warnings)
    core = Repo(layers / "mid/core")
    core.git("gc", "-q", "--prune=now")
    assert core.git("show", f"{first}:work") == "first"
    assert (create("y", repo=layers).path / "mid/core/work").read_text() == "second"


def test_a_new_submodule_arrives_with_its_own(repo, layers, tmp_path):
    tree = Repo(create("x", repo=repo).path)
    add(tree, tmp_path / "mid", "lib")
    commit_upwards(tree, "lib/core", "new")
    assert land("x", repo=repo, remove=True).results[0].removed
    repo.git("submodule", "-q", "update", "--init", "--recursive")
    assert (repo / "lib/core/work").read_text() == "new"
    assert repo.status() == ""


@pytest.mark.full
def test_a_submodule_that_a_later_commit_removes_arrives_too(layers):
    tree = Repo(create("x", repo=layers).path)
    commit = commit_upwards(tree, "mid/core", "gone")
    tree.git("rm", "-qf", "mid")
    tree.commit({})
    assert land("x", repo=layers).results[0].outcome == "landed"
    assert Repo(layers / "mid/core").git("show", f"{commit}:work") == "gone"


@pytest.mark.full
def test_a_rescue_holds_a_commit_that_only_the_innermost_reflog_has(layers):
    core = Repo(create("x", repo=layers).path / "mid/core")
    commit = core.commit({"work": "hidden"})
    core.git("reset", "-q", "--hard", "HEAD^")
    remove("x", repo=layers)
    back = restore("x", repo=layers, branch="other").path
    assert Repo(back / "mid/core").git("show", f"{commit}:work") == "hidden"


@pytest.mark.full
def test_lfs_content_of_a_landed_submodule_commit_outlives_its_tree(layers, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.conda_tool('git-lfs=3.7.1')}{os.pathsep}{os.environ['PATH']}")
    layers.git("lfs", "install", "--skip-repo")
    tree = Repo(create("x", repo=layers).path)
    tree.write({"mid/core/.gitattributes": "work filter=lfs -text\n"})
    commit = commit_upwards(tree, "mid/core", "large")
    assert land("x", repo=layers, check="grep large mid/core/work", remove=True).results[0].removed
    for rescue in rescues(repo=layers).rescues:
        drop_rescue(rescue.id, repo=layers)
    assert "oid sha256:" in Repo(layers / "mid/core").git("show", f"{commit}:work")
    layers.git("submodule", "-q", "update", "--recursive")
    assert (layers / "mid/core/work").read_text() == "large"
