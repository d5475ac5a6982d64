"""Landing a branch into which sync has merged its parent."""

import pytest

from tests.support.landing import hook, outcomes, subjects, work
from tests.support.repos import clone_of
from wtsafe import gc, land, list_trees, sync, watchdog_run


def resolved(repo):
    """A branch that has resolved a conflict with main, and is behind again."""
    tree = work(repo, "a", {"README.md": "ours\n"})
    repo.commit({"README.md": "theirs\n"})
    sync("a", repo=repo, resolve=True)
    tree.write({"README.md": "both\n"})
    tree.git("commit", "-a", "--no-edit")
    repo.commit({"later": "later"})
    return tree


def test_a_resolved_branch_lands_though_others_land_first_and_its_revert_is_noticed(repo):
    tree = resolved(repo)
    work(repo, "b")
    assert outcomes(land(["b", "a"], repo=repo, batch=True)) == ["landed", "landed"]
    assert (repo / "README.md").read_text() == "both\n"
    assert (repo / "later").exists() and (repo / "b.txt").exists()
    assert (subjects(repo, "main^")[0], repo.head("main^2")) == ("b 0", tree.head())
    assert all(each.landed for each in list_trees(repo=repo).trees)
    repo.commit({"README.md": "theirs\n"})
    assert {each.branch: each.landed for each in list_trees(repo=repo).trees} == {"a": False, "b": True}


@pytest.mark.full
@pytest.mark.parametrize("way", ["fast-forward", "merge", "squash"])
@pytest.mark.parametrize("synced_again", [False, True])
def test_a_reverted_resolution_has_not_landed_and_lands_again(clone, way, synced_again):
    tree = resolved(clone)
    tree.git("push", "-q", "origin", "a")
    if way == "fast-forward":
        sync("a", repo=clone)
    land("a", repo=clone, squash=way == "squash")
    clone.commit({"after": "after"})
    if synced_again:
        sync("a", repo=clone)
    assert list_trees(repo=clone).trees[0].landed
    clone.commit({"README.md": "theirs\n"})
    assert not list_trees(repo=clone).trees[0].landed
    assert outcomes(land("a", repo=clone)) == ["landed"]
    assert (clone / "README.md").read_text() == "both\n"


@pytest.mark.full
def test_a_resolution_made_on_the_forge_and_reverted_there(clone, tmp_path):
    tree = work(clone, "a", {"README.md": "ours\n"})
    tree.git("push", "-qu", "origin", "a")
    forge = clone_of(tmp_path / "origin.git", tmp_path / "forge")
    forge.commit({"README.md": "theirs\n"})
    forge.git("switch", "-q", "a")
    forge.git("merge", "--no-commit", "--strategy=ours", "main")
    forge.commit({"README.md": "both\n"})
    forge.git("switch", "-q", "main")
    forge.git("merge", "--no-ff", "--no-edit", "a")
    forge.git("push", "-q", "origin", "main", "a")
    tree.git("pull", "-q", "--ff-only")
    assert list_trees(repo=clone).trees[0].landed
    forge.git("revert", "--no-edit", "-m1", "HEAD")
    forge.git("push", "-q", "origin", "main")
    gc(repo=clone, landed=True)
    assert [each.landed for each in list_trees(repo=clone).trees] == [False]


@pytest.mark.full
def test_the_merge_goes_through_the_projects_hooks(repo):
    resolved(repo)
    watchdog_run(repo=repo)
    hook(repo, "commit-msg", 'echo "Reviewed: yes" >>"$1"')
    assert outcomes(land("a", repo=repo)) == ["landed"]
    assert "Reviewed: yes" in repo.git("log", "-1", "--format=%B")
    assert watchdog_run(repo=repo).ok


@pytest.mark.full
def test_a_new_conflict_is_still_one(repo):
    resolved(repo)
    repo.commit({"README.md": "theirs again\n"})
    (result,) = land("a", repo=repo).results
    assert (result.outcome, result.files) == ("conflict", ("README.md",))


@pytest.mark.full
def test_a_squash_leaves_out_the_messages_of_a_parent_that_has_landed(clone):
    work(clone, "parent", {"f": "1\n"}, {"f": "1\n2\n"})
    child = work(clone, "child", {"f": "1\n2\n3\n"}, base="parent")
    child.git("push", "-q", "origin", "child")
    land("parent", repo=clone, squash=True, remove=True)
    assert sync("child", repo=clone).results[0].detail == "merged main"
    land("child", repo=clone, squash=True)
    assert clone.git("log", "-1", "--format=%B").strip() == "child 0"
    assert (clone / "f").read_text() == "1\n2\n3\n"
