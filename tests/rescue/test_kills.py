"""Kill each command before every step that changes anything: the next run finishes it, and nothing is lost."""

import os

import pytest

from tests.support.processes import each_kill
from tests.support.repos import Repo
from tests.support.states import fingerprint, new_tree
from wtsafe import gc, remove, rescues, restore
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import shared_checkout
from wtsafe.system import process


@pytest.fixture
def world(tmp_path, monkeypatch):
    # A background deletion would race with the resetting of the world.
    monkeypatch.setattr(process, "detach", lambda *args: None)
    return tmp_path / "world"


@pytest.fixture
def shop(world):
    return Repo.init(world / "shop", files={".gitignore": ".env*\n", "edited": "1", "deleted": "1"})


def work_in(checkout):
    checkout.write({"edited": "staged"})
    checkout.git("add", "edited")
    checkout.write({"edited": "unstaged", "dir/new": "new"})
    (checkout / "deleted").unlink()
    (checkout / "dir/new").chmod(0o600)


def dirty_tree(shop):
    tree = new_tree(shop)
    tree.git("checkout", "-q", "--detach")
    tree.commit({"committed": "1"})
    work_in(tree)
    tree.write({".env": "1", ".env.d/x": "2"})
    return tree, fingerprint(tree)


@pytest.mark.parametrize(
    "finisher", ["remove", *(pytest.param(name, marks=pytest.mark.full) for name in ("gc", "create"))]
)
def test_a_killed_remove(world, shop, finisher, stride):
    tree, before = dirty_tree(shop)
    tree.git("branch", "-f", "side")
    for step in each_kill(world, lambda: remove("work", repo=shop, force=True), stride):
        shop.git("worktree", "prune")
        if finisher == "gc":
            gc(repo=shop)
            assert all(entry.phase == "ready" for entry in Project.open(shop).entries()), step
        elif finisher == "create" and not tree.path.exists():
            new_tree(shop)
        remove("work", repo=shop, force=True)
        assert os.listdir(tree.path.parent) == [".wtsafe"] and not shop.worktrees(), step
        assert len(rescues(repo=shop).rescues) == 1, step
        assert fingerprint(Repo(restore("work", repo=shop, guard=False).path)) == before, step


@pytest.mark.full
def test_a_killed_remove_of_nested_trees(world, shop):
    shop.commit({".gitignore": "api/\n"})
    api = Repo.init(shop / "api")
    tree = new_tree(shop, nested=["api"])
    tree.write({"api/new": "1", "api/.env": "2"})
    before = fingerprint(tree)
    for step in each_kill(world, lambda: remove("work", repo=shop, force=True)):
        remove("work", repo=shop, force=True)
        assert not api.worktrees(), step
        assert fingerprint(Repo(restore("work", repo=shop, guard=False).path)) == before, step


@pytest.mark.full
def test_a_killed_restore(world, shop, stride):
    tree, before = dirty_tree(shop)
    remove("work", repo=shop, force=True)
    for step in each_kill(world, lambda: restore("work", repo=shop, guard=False), stride):
        assert restore("work", repo=shop, guard=False).path == tree.path, step
        assert fingerprint(tree) == before, step
        assert shop.worktrees() == [tree.path] and not rescues(repo=shop).rescues, step


@pytest.mark.full
def test_a_killed_carry(world, shop):
    clean = fingerprint(shop)
    work_in(shop)
    before = fingerprint(shop)
    for step in each_kill(world, lambda: new_tree(shop, carry=True)):
        assert fingerprint(new_tree(shop, carry=True)) == before, step
        assert fingerprint(shop) == clean, step
        assert len(rescues(repo=shop).rescues) == 1, step


@pytest.mark.full
def test_a_killed_repair(world, shop):
    def put_back():
        return shared_checkout.put_back(Project.open(shop), Reporter())

    clean = fingerprint(shop)
    shop.git("switch", "-q", "-c", "drift")
    shop.commit({"feature": "1"})
    work_in(shop)
    before = fingerprint(shop)
    for step in each_kill(world, put_back):
        repair = put_back()
        assert (fingerprint(shop), shop.branch()) == (clean, "main"), step
        [record] = rescues(repo=shop).rescues
        assert repair.rescue_id in (record.id, ""), step
        assert fingerprint(Repo(restore("drift", repo=shop, guard=False).path)) == before, step
