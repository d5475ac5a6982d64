import pytest

from wtsafe.branches.landed import how_landed
from wtsafe.git.repository import Repository

pytestmark = pytest.mark.quick


@pytest.fixture
def tip(repo):
    """A branch of two commits."""
    repo.git("switch", "-q", "-c", "topic")
    repo.commit({"a": "1\n"})
    tip = repo.commit({"b": "1\n"})
    repo.git("switch", "-q", "main")
    return tip


@pytest.mark.parametrize(
    ("commits", "how"),
    [
        ([], None),
        ([{"other": "1"}], None),
        ([{"a": "1\n"}], None),
        ([{"a": "1\n", "b": "  1\n"}], None),
        ([{"a": "1\n", "b": "1\n"}], "same tree"),
        ([{"a": "1\n", "b": "1\n", "other": "1"}], "merge adds nothing"),
        ([{"a": "1\n", "b": "1\n"}, {"a": "2\n"}], "squashed"),
        ([{"other": "1"}, {"a": "1\n"}, {"b": "1\n"}, {"a": "2\n"}], "rebased"),
    ],
)
def test_landing_is_recognised_without_writing_an_object(repo, tip, commits, how):
    for files in commits:
        repo.commit(files, "on main")
    objects = repo.git("count-objects")
    assert how_landed(Repository(repo / ".git"), tip, repo.head()) == how
    assert repo.git("count-objects") == objects


def test_a_merged_branch_is_an_ancestor(repo, tip):
    repo.git("merge", "-q", "--no-ff", "topic")
    assert how_landed(Repository(repo / ".git"), tip, repo.head()) == "ancestor"
