"""A tree's life through the command, on a Mac's disk and down the branches for macOS."""

import json
import os
from pathlib import Path

import pytest

from tests.support import macos
from tests.support.npm import npm_repo
from tests.support.repos import Repo

pytestmark = [*macos.DISK_MARKS, pytest.mark.usefixtures("darwin")]

MENU = "caf\u00e9.md"
EDITS = {MENU: "soup\n", "src/app.ts": "edited\n", "src/ne\u0301e.ts": "new\n"}


def create(shop, *arguments):
    return Repo(shop.wtsafe("create", *arguments).stdout.rstrip("\n"))


def edit_under_other_spellings(checkout):
    """Leave git with `Src` and composed accents, and the disk with `src` and separate ones."""
    os.rename(checkout / "Src", checkout / "src")
    os.rename(checkout / MENU, checkout / "cafe\u0301.md")
    checkout.write(EDITS)


def edits_in(checkout):
    return {name: (checkout / name).read_text() for name in EDITS if (checkout / name).exists()}


def test_create_and_land_renames_of_case_alone(shop):
    tree = create(shop, "feat/caf\u00e9")
    assert tree.status() == ""
    tree.git("mv", "a.txt", "A.txt")
    tree.git("mv", "Src/app.ts", "Src/App.ts")
    tree.git("commit", "-qm", "rename")
    shop.wtsafe("land", "feat/caf\u00e9")
    assert (shop.head(), shop.status()) == (tree.head(), "")
    assert "A.txt" in os.listdir(shop) and os.listdir(shop / "Src") == ["App.ts"]


def test_each_tree_gets_its_own_copy_of_the_stored_install(disk):
    shop = npm_repo(disk / "Code/app")
    first = create(shop, "a")
    second = json.loads(shop.wtsafe("create", "b", "--json", "--repo", disk / "code/APP").stdout)
    assert [deps["method"] for deps in second["deps"]] == ["store"]
    shop.wtsafe("remove", "a")
    assert not first.path.exists()
    Repo(second["path"]).wtsafe("deps", "check")


def test_sync_takes_a_rename_of_case_and_keeps_edits(shop):
    tree = create(shop, "work")
    tree.commit({"own.txt": "own\n"})
    edit_under_other_spellings(tree)
    shop.git("mv", "a.txt", "A.txt")
    tip = shop.commit({})
    shop.wtsafe("sync", "work")
    assert tree.head("HEAD~") == tip and edits_in(tree) == EDITS
    assert "A.txt" in os.listdir(tree) and (tree / "A.txt").read_text() == "a\n"
    assert [line[:2] for line in tree.status().splitlines()] == [" M", " M", "??"]


def test_carry_takes_edits_whatever_the_disk_calls_them(shop):
    edit_under_other_spellings(shop)
    shop.git("mv", "a.txt", "A.txt")
    tree = create(shop, "work", "--carry")
    assert edits_in(tree) == EDITS and "A.txt" in os.listdir(tree)
    assert shop.status() == "" and "a.txt" in os.listdir(shop)
    assert edits_in(shop) == {MENU: "menu\n", "src/app.ts": "app\n"}


def test_remove_and_restore_lose_nothing(shop):
    tree = create(shop, "work")
    edit_under_other_spellings(tree)
    tree.write({".env": "secret\n"})
    assert shop.wtsafe("remove", "work", check=False).returncode != 0
    removed = json.loads(shop.wtsafe("remove", "work", "--force", "--json").stdout)
    assert not tree.path.exists()
    restored = Repo(
        json.loads(shop.wtsafe("restore", removed["results"][0]["rescue"]["id"], "--json").stdout)["path"]
    )
    assert edits_in(restored) == EDITS and (restored / ".env").read_text() == "secret\n"
    assert [line[:2] for line in restored.status().splitlines()] == [" M", " M", "??"]


def test_watchdog_puts_the_shared_checkout_back_and_saves_its_work(shop, home):
    (home / ".config/wtsafe/config.toml").write_text('[deps]\nspares = 0\n[watchdog]\ngrace = "0s"\n')
    shop.git("switch", "-qc", "stray")
    shop.git("mv", "a.txt", "A.txt")
    shop.commit({})
    edit_under_other_spellings(shop)
    shop.wtsafe("watchdog", "run", "--repo", shop.path.parent.with_name("CODE") / "Shop", check=False)
    assert (shop.branch(), shop.status()) == ("main", "") and "a.txt" in os.listdir(shop)
    rescue = shop.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/wtsafe/rescue")
    restored = json.loads(shop.wtsafe("restore", rescue, "--json").stdout)
    assert edits_in(Path(restored["path"])) == EDITS
