import pytest

from tests.support.repos import Repo, run
from wtsafe import Refused, WtsafeError, create, doctor, path, remove, restore


@pytest.fixture
def tree(repo):
    tree = Repo(create("a", repo=repo).path)
    tree.commit({"done.txt": "done"})
    tree.write({"draft.txt": "only copy", "README.md": "edited"})
    return tree


def prune_while_away(repo, tree, meanwhile=lambda: None):
    away = tree.path.rename(repo.path.with_name("away"))
    repo.git("worktree", "prune")
    meanwhile()
    away.rename(tree.path)


def assert_whole(tree):
    assert (tree.branch(), tree.status()) == ("a", " M README.md\n?? draft.txt")


def problems(repo):
    return [f for check in doctor(repo=repo).checks for f in check.findings if f.level == "problem"]


def test_create_reconnects_a_pruned_tree_and_says_so(repo, tree):
    prune_while_away(repo, tree)
    again = create("a", repo=repo)
    assert again.path == tree.path and "git had forgotten" in again.warnings[0]
    assert_whole(tree)
    assert create("a", repo=repo).warnings == () and problems(repo) == []


@pytest.mark.repeats
@pytest.mark.parametrize("inside", [True, False])
def test_the_advice_about_a_pruned_tree_works(repo, tree, inside):
    prune_while_away(repo, tree)
    with pytest.raises(WtsafeError) as raised:
        path("a", repo=tree if inside else repo)
    run("sh", "-c", raised.value.hint.partition(":  ")[2], cwd=tree if inside else None)
    assert_whole(tree)


def test_removing_a_pruned_tree_rescues_its_work(repo, tree):
    prune_while_away(repo, tree)
    with pytest.raises(Refused, match="uncommitted work"):
        remove("a", repo=repo)
    remove("a", repo=repo, force=True)
    assert_whole(Repo(restore("a", repo=repo).path))


def test_another_worktree_that_got_the_git_folders_name_is_left_alone(repo, tree, tmp_path):
    other = Repo(tmp_path / "other/a")
    prune_while_away(repo, tree, lambda: repo.git("worktree", "add", "-q", "-b", "theirs", other))
    create("a", repo=repo)
    assert_whole(tree)
    assert (other.branch(), other.status()) == ("theirs", "")


def test_doctor_names_a_folder_that_came_back_after_the_registry_gave_it_up(repo, tree):
    prune_while_away(repo, tree, lambda: doctor(repo=repo, fix=True))
    assert [str(tree) in finding.message for finding in problems(repo)] == [True]


@pytest.mark.parametrize("to", ["shop.worktrees/renamed", "elsewhere"])
def test_a_tree_that_was_moved_by_hand_is_found_from_inside(repo, tree, tmp_path, to):
    moved = Repo(tree.path.rename(tmp_path / to))
    assert create("a", repo=moved).path == moved.path == repo.worktrees()[0]
    assert_whole(moved)
