"""Whatever state a checkout is in, it comes back."""

import random

import pytest

from tests.support import states
from tests.support.repos import Repo
from tests.support.states import IGNORED, fingerprint, listing, new_tree, prune, scramble
from wtsafe import remove, rescues, restore
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import shared_checkout

SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 40))]


@pytest.fixture
def shop(tmp_path):
    return Repo.init(tmp_path / "shop", files=states.BASE)


def maybe_commit(checkout, chance):
    if chance.random() < 0.4:
        checkout.git("checkout", "-q", "--detach")
    if chance.random() < 0.6:
        scramble(checkout, chance, steps=4, ignored=False, hidden=False, folders=False)
        checkout.commit({})


def round_trip(shop, seed):
    chance = random.Random(seed)
    tree = new_tree(shop)
    maybe_commit(tree, chance)
    scramble(tree, chance)
    before, branch = fingerprint(tree), tree.branch()

    remove("work", repo=shop, force=True)
    assert not tree.path.exists()
    assert not states.in_objects(shop, "secret ")
    prune(shop)
    back = Repo(restore("work", repo=shop).path)

    assert (back.path, back.branch()) == (tree.path, branch)
    assert fingerprint(back) == before
    assert not rescues(repo=shop).rescues
    prune(shop)
    back.git("fsck")


@pytest.mark.parametrize("seed", SEEDS)
def test_forced_removal_comes_back_identical(shop, seed):
    round_trip(shop, seed)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("option", ["--ref-format=files", "--ref-format=reftable", "--object-format=sha256"])
def test_forced_removal_comes_back_with_a_new_git(tmp_path, new_git, option, seed):
    round_trip(Repo.init(tmp_path / "shop", option, files=states.BASE), seed)


@pytest.mark.repeats
@pytest.mark.parametrize("setting", ["core.autocrlf", "core.splitIndex", "feature.manyFiles"])
def test_forced_removal_comes_back_whatever_the_settings(shop, setting):
    shop.git("config", setting, "true")
    round_trip(shop, 100)


@pytest.mark.parametrize("seed", SEEDS)
def test_repair_comes_back_identical(shop, seed):
    chance = random.Random(seed)
    clean = fingerprint(shop)
    shop.git("switch", "-q", "-c", "drift")
    maybe_commit(shop, chance)
    scramble(shop, chance, hidden=False, folders=False)
    before = fingerprint(shop, folders=False, skip=IGNORED)
    ignored = {name: file for name, file in listing(shop).items() if name in IGNORED}

    repair = shared_checkout.put_back(Project.open(shop), Reporter())

    assert (shop.branch(), shop.status()) == ("main", "")
    assert fingerprint(shop)["index"] == clean["index"]
    assert {name: file for name, file in listing(shop).items() if name in IGNORED} == ignored
    assert not states.in_objects(shop, "secret ")
    prune(shop)
    back = Repo(restore(repair.rescue_id, repo=shop, deps="none").path)
    assert fingerprint(back, folders=False) == before


@pytest.mark.parametrize("seed", SEEDS)
def test_carry_arrives_identical(shop, seed):
    chance = random.Random(seed)
    maybe_commit(shop, chance)
    scramble(shop, chance, folders=False)
    before, branch = fingerprint(shop, folders=False, skip=IGNORED), shop.branch()

    tree = new_tree(shop, carry=True)

    prune(shop)
    assert fingerprint(tree, folders=False) == before
    assert (shop.branch(), shop.head(), shop.status()) == (branch, tree.head(), "")
    assert not states.in_objects(shop, "secret ")
