"""A tree's branch is renamed with plain git, where no agent hook sees it."""

import pytest

import wtsafe
from tests.support.landing import outcomes, work


@pytest.fixture
def renamed(repo):
    tree = work(repo, "old")
    work(repo, "child", base="old")
    tree.git("branch", "-m", "new")
    return tree


def test_child_goes_on_following_its_parent(repo, renamed):
    renamed.commit({"later": ""})
    (result,) = wtsafe.sync("child", repo=repo).results
    assert (result.outcome, result.parent) == ("synced", "new")


@pytest.mark.full
def test_childs_diff_leaves_the_parents_work_out(repo, renamed):
    assert [file.path for file in wtsafe.diff("child", repo=repo).files] == ["child.txt"]


@pytest.mark.full
def test_adopting_the_tree_keeps_its_children(repo, renamed):
    wtsafe.adopt(renamed.path)
    assert [tree.parent for tree in wtsafe.list_trees(repo=repo).trees] == ["main", "new"]


@pytest.mark.full
def test_tree_lands_from_inside_and_still_answers_to_its_old_name(repo, renamed):
    assert outcomes(wtsafe.land(repo=renamed.path)) == ["landed"]
    assert wtsafe.path("old", repo=repo).path == renamed.path
    (removed,) = wtsafe.remove("old", repo=repo).results
    assert (removed.branch, removed.outcome, removed.branch_deleted) == ("new", "removed", True)


@pytest.mark.full
def test_old_name_is_given_up_once_another_tree_has_had_it(repo, renamed):
    wtsafe.path("new", repo=repo)
    wtsafe.create("old", repo=repo)
    assert [wtsafe.remove("old", repo=repo).results[0].outcome for _ in range(2)] == ["removed", "absent"]
    assert renamed.path.exists()
    assert wtsafe.remove("new", repo=repo).results[0].outcome == "removed"
