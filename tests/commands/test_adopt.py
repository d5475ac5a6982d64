import os
import shutil

import pytest

from tests.support.npm import contents, loads, npm_ci, npm_repo
from tests.support.repos import Repo, run
from wtsafe import Refused, UsageError, WtsafeError, adopt, create, land, list_trees, path


def foreign(repo, *options):
    repo.git("worktree", "add", "-q", *options, repo.path.with_name("foreign"))
    return Repo(repo.path.with_name("foreign"))


@pytest.mark.quick
def test_provisions_registers_and_guards_once(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    repo.configure('[trees]\ninclude = [".env"]\nsetup = ["echo ran >> .env.setup"]')
    repo.write({".env": "secret"})
    tree = foreign(repo, "-b", "theirs")
    tree.write({"draft.txt": "work"})
    assert tree.wtsafe("adopt").stdout == f"{tree}\n"
    assert not adopt(tree).created and not create("theirs", repo=repo).created
    assert (loads(tree, "greet"), tree.status()) == ("greet 1.0.0", "?? draft.txt")
    assert ((tree / ".env").read_text(), (tree / ".env.setup").read_text()) == ("secret", "ran\n")
    fleet = list_trees(repo=repo)
    assert ([(t.branch, t.state) for t in fleet.trees], fleet.shared.guarded) == ([("theirs", "ready")], True)


@pytest.mark.repeats
@pytest.mark.parametrize("mode", ["auto", "install", "copy"])
def test_linked_node_modules_is_replaced_without_harming_its_target(tmp_path, mode):
    repo = npm_repo(tmp_path / "shop")
    npm_ci(repo)
    before = contents(repo / "node_modules")
    tree = foreign(repo, "--detach")
    os.symlink(repo / "node_modules", tree / "node_modules")
    adopt(tree, deps=mode)
    assert not (tree / "node_modules").is_symlink()
    assert (loads(tree, "greet"), contents(repo / "node_modules")) == ("greet 1.0.0", before)


def test_detached_worktree_goes_by_its_folders_name_until_it_has_a_branch(repo):
    tree = foreign(repo, "--detach")
    adopt(tree)
    tip = tree.commit({"a.txt": ""})
    assert land("foreign", repo=repo).results[0].commit == tip
    tree.git("switch", "-qc", "named-late")
    assert path("named-late", repo=repo).path == tree.path
    assert adopt(tree).branch == "named-late"
    assert len(list_trees(repo=repo).trees) == 1


def test_failed_setup_is_finished_by_the_next_call(repo, tmp_path):
    repo.configure(f'[trees]\nsetup = ["test -e {tmp_path}/ok"]')
    tree = foreign(repo, "--detach")
    with pytest.raises(WtsafeError):
        adopt(tree)
    (tmp_path / "ok").touch()
    assert adopt(tree).created


def test_shared_checkout_and_other_owners_are_refused(repo):
    with pytest.raises(UsageError):
        adopt(repo)
    tree = foreign(repo, "-b", "theirs")
    adopt(tree, owner="one")
    with pytest.raises(Refused):
        adopt(tree, owner="two")


def test_tree_whose_branch_was_renamed_goes_by_the_new_name_once_adopted(repo):
    tree = Repo(create("old", repo=repo).path)
    tree.git("branch", "-m", "new")
    for name in ("old", "new"):
        with pytest.raises(Refused, match=f"wtsafe adopt {tree}"):
            create(name, repo=repo)
    adopt(tree)
    assert create("new", repo=repo).path == tree.path
    assert [(each.branch, each.state) for each in list_trees(repo=repo).trees] == [("new", "ready")]


@pytest.mark.parametrize("fault", ["moved", "copied", "empty"])
def test_worktree_that_is_not_whole_and_in_place_is_refused_with_a_way_on(repo, tmp_path, fault):
    tree = foreign(repo, "-b", "theirs", *["--no-checkout"] * (fault == "empty"))
    if fault != "empty":
        tree = Repo((shutil.move if fault == "moved" else shutil.copytree)(tree.path, tmp_path / "new"))
    with pytest.raises(UsageError) as caught:
        adopt(tree)
    run("sh", "-c", caught.value.hint.partition(":  ")[2])
    adopt(repo.worktrees()[0])
    assert (path("theirs", repo=repo).path / "README.md").exists()
