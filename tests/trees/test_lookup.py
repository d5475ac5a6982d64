"""Inside a tree, its branch may be left out."""

import pytest

import wtsafe
from tests.support.repos import Repo
from wtsafe.commands.exec import split_words


@pytest.mark.quick
def test_the_branch_defaults_to_the_tree_around_the_caller(repo, monkeypatch):
    a, b = (Repo(wtsafe.create(name, repo=repo).path) for name in "ab")
    a.commit({"deep/file": "a\n"})
    monkeypatch.chdir(a / "deep")
    monkeypatch.setenv("WTSAFE_BRANCH", "b")  # left over from another tree
    assert wtsafe.path().path == wtsafe.env().path == wtsafe.path(repo=repo).path == a.path
    assert wtsafe.path(repo=b).path == b.path
    assert wtsafe.land([]).results == ()
    with pytest.raises(wtsafe.WtsafeError, match="has no tree"):
        wtsafe.path("")
    assert [(result.branch, result.outcome) for result in wtsafe.land().results] == [("a", "landed")]


def test_outside_a_tree_the_error_says_what_to_do(repo, tmp_path):
    tree = wtsafe.create("a", repo=repo).path
    repo.git("worktree", "add", "-q", tmp_path / "foreign")
    places = {
        repo: "wtsafe list",
        tmp_path / "foreign": "wtsafe adopt",
        Repo.init(tree / "in"): f"--repo {tree}",
    }
    for place, advice in places.items():
        with pytest.raises(wtsafe.UsageError) as caught:
            wtsafe.path(repo=place)
        assert caught.value.code == "not_in_tree"
        assert advice in caught.value.hint


def test_first_word_after_the_dashes_is_a_branch_wherever_it_can_be(repo):
    tree = wtsafe.create("a", repo=repo).path
    wtsafe.create("env", repo=repo)
    notes = []
    assert split_words(["make", "test"], repo=tree) == ("a", ["make", "test"])
    assert split_words(["env"], repo=tree) == ("a", ["env"])
    assert split_words(["new", "make"], repo=tree, create=True) == ("new", ["make"])
    assert split_words(["env", "make"], repo=tree, progress=notes.append) == ("env", ["make"])
    assert notes[0].text.endswith(" -- env make")
    with pytest.raises(wtsafe.WtsafeError) as caught:
        split_words(["gone", "make"], repo=repo)
    assert (caught.value.code, caught.value.exit_code) == ("no_tree", 1)


@pytest.mark.full
def test_every_spelling_of_exec(repo):
    a, b = (Repo(wtsafe.create(name, repo=repo).path) for name in "ab")
    for words in (["b", "pwd"], ["b", "--", "pwd"], ["--", "b", "pwd"], ["b", "pwd", "--", "-P"]):
        assert a.wtsafe("exec", *words).stdout == f"{b}\n"
    for words in (["--", "pwd"], ["--", "pwd", "-P"]):
        assert a.wtsafe("exec", *words).stdout == f"{a}\n"
    assert a.wtsafe("exec", "--", "echo", "--", "b").stdout == "-- b\n"
    # A misspelt branch must not be run as a program.
    assert "echo has no tree" in a.wtsafe("exec", "echo", "pwd", check=False).stderr
    for words in ([], ["b"], ["b", "--"], ["--"]):
        assert a.wtsafe("exec", *words, check=False).returncode == 2
