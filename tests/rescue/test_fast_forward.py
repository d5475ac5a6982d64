import pytest

from tests.support.landing import hook, outcomes, work
from tests.support.repos import FIXTURES
from wtsafe import doctor, land, watchdog_run

BEFORE = {
    "edited.txt": "old text\n",
    "deleted.txt": "doomed\n",
    "became-a-folder": "file\n",
    "theirs.txt": "a\n",
}
AFTER = {
    "edited.txt": "new text\n",
    "new/é.txt": "added\n",
    "became-a-folder/a": "inside\n",
    "theirs.txt": "b\n",
}


@pytest.fixture
def tree(repo):
    repo.commit(BEFORE)
    tree = work(repo, "a")
    tree.git("rm", "-q", "deleted.txt", "became-a-folder")
    tree.commit(AFTER)
    return tree


def leave_journal(repo, old, new):
    sample = (FIXTURES / "formats/fast-forward-v1.json").read_text()
    text = sample.replace("/src/shop", str(repo)).replace("OLD", old).replace("NEW", new)
    repo.write({".git/wtsafe/fast-forward.json": text})


def test_git_failing_after_it_wrote_the_files_changes_nothing(repo, tree):
    before = repo.head()
    hook(repo, "reference-transaction", '[ "$1" != prepared ] || ! grep -q refs/heads/main')
    assert outcomes(land("a", repo=repo)) == ["refused"]
    assert (repo.head(), repo.status()) == (before, "")
    (repo / ".git/hooks/reference-transaction").unlink()
    assert outcomes(land("a", repo=repo)) == ["landed"] and repo.status() == ""


@pytest.mark.parametrize(
    "recover",
    [lambda repo: watchdog_run(repo=repo), lambda repo: doctor(repo=repo, fix=True)],
    ids=["watchdog", "doctor"],
)
def test_half_written_files_are_put_back_and_an_edit_stays(repo, tree, recover):
    leave_journal(repo, repo.head(), tree.head())
    for name in ("deleted.txt", "became-a-folder"):
        (repo / name).unlink()
    repo.write(
        {"edited.txt": "new t", "new/é.txt": "", "became-a-folder/a": "inside\n", "theirs.txt": "mine\n"}
    )
    recover(repo)
    assert repo.status() == " M theirs.txt" and (repo / "theirs.txt").read_text() == "mine\n"


def test_files_that_a_power_cut_emptied_after_the_branch_moved_are_written_again(repo, tree):
    old = repo.head()
    land("a", repo=repo)
    leave_journal(repo, old, tree.head())
    repo.write({"edited.txt": "", "new/é.txt": "", "deleted.txt": "doomed\n"})
    assert outcomes(land("a", repo=repo)) == ["landed"]
    assert (repo.head(), repo.status()) == (tree.head(), "")


def test_git_failing_before_it_wrote_anything_touches_no_file(repo, tree):
    before = (repo / "edited.txt").stat().st_ino, (repo / "edited.txt").stat().st_ctime_ns
    repo.git("config", "merge.verifySignatures", "true")
    assert outcomes(land("a", repo=repo)) == ["refused"]
    assert ((repo / "edited.txt").stat().st_ino, (repo / "edited.txt").stat().st_ctime_ns) == before
