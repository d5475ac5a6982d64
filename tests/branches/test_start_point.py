import pytest

from tests.support.landing import outcomes, work
from tests.support.repos import Repo, clone_of, run
from wtsafe import create, land, remove, sync


@pytest.fixture
def peer(clone, tmp_path):
    return clone_of(tmp_path / "origin.git", tmp_path / "peer")


def follow(text):
    """Run the command that a message ends with."""
    run("sh", "-c", text.rpartition(":  ")[2])


@pytest.mark.full
def test_branch_and_base_are_fetched_from_any_remote(clone, peer, tmp_path):
    run("git", "clone", "-q", "--bare", peer, tmp_path / "team.git")
    clone.git("remote", "add", "team", tmp_path / "team.git")
    theirs = peer.commit({"theirs": ""})
    peer.git("push", "-q", tmp_path / "team.git", "main:fix/it")
    tree = Repo(create("fix/it", repo=clone).path)
    assert (tree.head(), tree.git("rev-parse", "--abbrev-ref", "@{upstream}")) == (theirs, "team/fix/it")
    later = peer.commit({"later": ""})
    peer.git("push", "-q", tmp_path / "team.git", "main")
    assert create("mine", "team/main", repo=clone).base == later

    clone.git("remote", "add", "dead", tmp_path / "nowhere")
    (warning,) = create("third", repo=clone).warnings
    follow(warning)
    assert create("fourth", repo=clone).warnings == ()


@pytest.mark.repeats
@pytest.mark.parametrize("arguments", [("next",), ("topic", "next")], ids=["reused", "base"])
def test_start_that_is_behind_its_upstream_warns_with_a_way_to_catch_up(clone, peer, arguments):
    peer.git("push", "-q", "origin", "main:next")
    clone.git("fetch", "-q")
    clone.git("branch", "next", "origin/next")
    newer = peer.commit({"newer": ""})
    peer.git("push", "-q", "origin", "main:next")
    created = create(*arguments, repo=clone)
    (warning,) = created.warnings
    assert "1 commit behind origin/next" in warning
    follow(warning)
    assert Repo(created.path).head() == newer


def test_renamed_default_branch_is_never_made_again(clone, tmp_path):
    origin, tree = Repo(tmp_path / "origin.git"), work(clone, "a")
    rename_meanwhile = f"git -C {origin} branch -m main trunk || true"
    (result,) = land("a", repo=clone, push=True, check=rename_meanwhile).results
    assert result.outcome == "refused" and "default branch is trunk" in result.output
    follow(create("b", repo=clone).warnings[0])
    assert outcomes(land("a", repo=clone, push=True)) == ["landed"]
    assert (
        origin.git("for-each-ref", "--format=%(refname) %(objectname)") == f"refs/heads/trunk {tree.head()}"
    )


@pytest.mark.full
def test_local_rename_is_followed_only_to_the_default_branch(clone, tmp_path):
    create("a", repo=clone)
    remove(["a"], repo=clone)
    clone.git("branch", "-m", "main", "slip")
    assert (
        create("b", repo=clone).base == clone.head()
        and "slip" not in (clone / ".git/wtsafe/policy").read_text()
    )
    Repo(tmp_path / "origin.git").git("branch", "-m", "main", "trunk")
    clone.git("branch", "-m", "slip", "trunk")
    clone.git("fetch", "-q", "--prune")
    clone.git("branch", "-q", "-u", "origin/trunk")
    work(clone, "c")
    assert outcomes(land("c", repo=clone, push=True)) == ["landed"] and (clone / "c.txt").exists()


@pytest.mark.full
def test_branch_that_the_remote_has_deleted_is_not_started_from_silently(clone, peer):
    old = peer.commit({"old": ""})
    peer.git("push", "-q", "origin", "main:fix")
    clone.git("fetch", "-q")
    assert create("before", "origin/fix", repo=clone).warnings == ()
    fresh = peer.commit({"fresh": ""})
    peer.git("push", "-q", "origin", "main", ":fix")
    for name, base in (("a", "origin/fix"), ("b", "fix")):
        assert "origin has deleted its fix" in create(name, base, repo=clone).warnings[0]
    assert "main is 2 commits behind" in create("c", "HEAD", repo=clone).warnings[0]
    again = create("fix", repo=clone)
    follow(again.warnings[0])
    assert (again.base, clone.git("rev-parse", "fix-old")) == (fresh, old)


@pytest.mark.full
def test_tree_in_use_is_told_of_others_commits_on_its_branch_but_not_of_its_own(clone, peer):
    tree = work(clone, "a")
    tree.git("push", "-qu", "origin", "a")
    tree.git("commit", "--amend", "-m", "reworded")
    assert create("a", repo=clone).warnings == ()
    tree.git("push", "-qf")
    peer.git("pull", "-q", "origin", "a")
    peer.commit({"suggestion": ""})
    peer.git("push", "-q", "origin", "HEAD:a")
    for command in (sync, create, land):
        (warning,) = command("a", repo=clone).warnings
        assert "1 commit behind origin/a" in warning
