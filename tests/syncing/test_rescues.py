"""Which rescues a sync leaves, and what is said of them."""

import pytest

from tests.support.landing import work
from tests.support.repos import Repo
from wtsafe import create, rescues, sync


def test_a_clean_fast_forward_leaves_no_rescue(repo):
    tree = Repo(create("a", repo=repo).path)
    repo.commit({"README.md": "newer\n"})
    assert repo.wtsafe("sync", "a").stdout == "a: fast-forwarded to main\n"
    assert tree.head() == repo.head() and not rescues(repo=repo).rescues


@pytest.mark.parametrize("change", ["new file", "mode"])
def test_a_fast_forward_saves_what_no_commit_has(repo, change):
    tree = create("a", repo=repo).path
    if change == "mode":
        (tree / "README.md").chmod(0o600)
    else:
        (tree / "notes").touch()
    repo.commit({"README.md": "newer\n"})
    (result,) = sync("a", repo=repo).results
    assert [rescue.id for rescue in rescues(repo=repo).rescues] == [result.rescue]


@pytest.mark.parametrize("amended", [False, True])
def test_a_removal_saves_the_commits_from_before_a_sync_and_reports_only_others(repo, amended):
    tree = work(repo, "a")
    before = tree.head()
    repo.commit({"later": ""})
    (result,) = sync("a", repo=repo).results
    if amended:
        tree.git("commit", "--amend", "-m", "reworded")
    shown = repo.wtsafe("land", "a", "--remove").stdout
    assert "tree removed" in shown and ("on no branch" in shown) == amended
    repo.wtsafe("restore", result.rescue, "--drop")
    assert repo.git("for-each-ref", "--contains", before, "refs/wtsafe/rescue/")
