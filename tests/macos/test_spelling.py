"""Names and paths that a Mac's disk takes for one another."""

import json
import os
import random
import unicodedata

import pytest

import wtsafe
from tests.support import macos, payloads
from tests.support.processes import sleeper
from tests.support.repos import Repo, clone_of, run
from wtsafe import layout
from wtsafe.deps import links
from wtsafe.deps.ecosystems.python import venv

pytestmark = macos.DISK_MARKS


def miscased(path, disk):
    return disk / str(path).removeprefix(f"{disk}/").swapcase()


def test_every_spelling_of_a_path_has_one_real_path(disk):
    chance = random.Random(1)
    real = disk / "Code/cafe\u0301/\u00c9t\u00e9/2024/x"
    real.mkdir(parents=True)
    for _ in range(30):
        letters = [chance.choice([each.upper(), each.lower()]) for each in str(real.relative_to(disk))]
        typed = disk / unicodedata.normalize(chance.choice(["NFC", "NFD"]), "".join(letters))
        assert layout.real_path(typed / "Absent/File") == real / "Absent/File"
    os.rename(disk / "Code", disk / "code")
    assert layout.real_path(disk / "Code") == disk / "code"


@pytest.mark.parametrize("refs", ["loose", "packed"])
def test_name_that_the_disk_takes_for_another_is_refused(shop, refs):
    for name in ("fix", "feature/a", "\u00e9t\u00e9"):
        shop.git("branch", name)
    if refs == "packed":
        shop.git("pack-refs", "--all")
    before = shop.git("for-each-ref")
    codes = {
        "Main": "protected_branch",
        "FIX": "branch_spelling",
        "Feature/b": "branch_spelling",
        "\u00c9t\u00e9": "branch_spelling",
        "head": "bad_branch_name",
        "Refs/x": "bad_branch_name",
    }
    for name, code in codes.items():
        with pytest.raises(wtsafe.WtsafeError) as refusal:
            wtsafe.create(name, repo=shop)
        assert refusal.value.code == code, name
    with pytest.raises(wtsafe.WtsafeError):
        wtsafe.create("e\u0301te\u0301", repo=shop)
    assert shop.git("for-each-ref") == before and shop.worktrees() == []
    assert wtsafe.create("feature/B", repo=shop).created


def test_remotes_branch_is_not_taken_under_another_spelling(shop, disk):
    clone = clone_of(shop, disk / "clone")
    shop.git("branch", "fix")
    clone.git("fetch", "-q")
    with pytest.raises(wtsafe.Refused) as refusal:
        wtsafe.create("Fix", repo=clone)
    assert "create fix" in refusal.value.hint


def test_branch_is_not_landed_under_another_spelling(shop):
    Repo(wtsafe.create("fix", repo=shop).path).commit({"b.txt": ""})
    before = shop.head()
    assert shop.wtsafe("land", "Fix", check=False).returncode != 0
    assert shop.head() == before


def test_guard_refuses_a_commit_to_another_spelling_of_the_protected_branch(shop):
    tree = Repo(wtsafe.create("work", repo=shop).path)
    before = shop.head()
    tree.git("switch", "-q", "Main")
    assert "protected branch" in tree.try_git("commit", "--allow-empty", "-m", "x").stderr
    assert shop.head() == before


def test_miscased_paths_lead_to_the_same_trees(shop, disk):
    typed = miscased(shop, disk)
    tree = wtsafe.create("one", repo=typed).path
    assert tree == disk / "Code/shop.worktrees/one"
    # Git keeps the case that was typed, in both of a worktree's links.
    (tree / ".git").write_text(f"gitdir: {typed}/.git/worktrees/one\n")
    (shop / ".git/worktrees/one/gitdir").write_text(f"{miscased(tree, disk)}/.git\n")
    for repo in (shop, typed, miscased(tree, disk)):
        again = wtsafe.create("one", repo=repo)
        assert (again.path, again.created) == (tree, False)
    with sleeper(miscased(tree, disk)), pytest.raises(wtsafe.Refused, match="sleep"):
        wtsafe.remove(str(miscased(tree, disk)), repo=typed)
    (tree / "a.txt").write_text("work\n")
    rescue = wtsafe.remove("one", repo=typed, force=True).results[0].rescue.id
    assert shop.git("show", f"refs/wtsafe/rescue/{rescue}:a.txt") == "work"


@pytest.mark.root
def test_second_path_to_the_repository_leads_to_the_same_trees(repo, tmp_path):
    """A bind mount stands in for /System/Volumes/Data."""
    tree = wtsafe.create("one", repo=repo).path
    (tree / "README.md").write_text("work\n")
    alias = tmp_path / "alias"
    alias.mkdir()
    run("mount", "--bind", repo, alias)
    try:
        again = wtsafe.create("one", repo=alias)
        rescue = wtsafe.remove("one", repo=alias, force=True).results[0].rescue.id
    finally:
        run("umount", "--lazy", alias)
    assert (again.path, again.created) == (tree, False)
    assert repo.git("show", f"refs/wtsafe/rescue/{rescue}:README.md") == "work"
    assert not tree.exists() and repo.worktrees() == []


def test_venv_that_names_its_tree_in_another_case_is_its_own(disk):
    tree, other = disk / "Code/tree", disk / "Code/other"
    for top, used in ((tree, tree), (other, tree)):
        typed = miscased(used, disk)
        files = {
            "pyvenv.cfg": "version = 3.11.0\n",
            "bin/tool": f"#!{typed}/.venv/bin/python\n",
            "lib/python3.11/site-packages/app.pth": f"{typed}\n",
        }
        Repo(top / ".venv").write(files)
        (top / ".venv/link").symlink_to(typed / ".venv/pyvenv.cfg")
    assert list(venv.foreign(tree / ".venv", tree)) == []
    assert links.leaving(tree, [".venv"]).symbolic == {}
    assert len(list(venv.foreign(other / ".venv", other))) == 2
    assert list(links.leaving(other, [".venv"]).symbolic) == [".venv/link"]


def test_agent_hook_knows_the_shared_checkout_by_any_spelling(shop, disk):
    tree = wtsafe.create("one", repo=shop).path
    answers = []
    for folder in (shop, tree):
        call = payloads.edit("claude", miscased(folder, disk) / "a.txt", tree)
        answers.append('"deny"' in run("wtsafe", "hook", "claude", input=json.dumps(call)).stdout)
    assert answers == [True, False]


def test_land_still_refuses_to_overwrite_a_file_of_another_spelling(shop):
    Repo(wtsafe.create("one", repo=shop).path).commit({"notes.txt": "theirs\n"})
    shop.write({"NOTES.txt": "mine\n"})
    assert shop.wtsafe("land", "one", check=False).returncode != 0
    assert (shop / "NOTES.txt").read_text() == "mine\n"


def test_base_in_another_spelling_is_still_the_parent(shop):
    Repo(wtsafe.create("fix", repo=shop).path).commit({"b.txt": ""})
    child = Repo(wtsafe.create("child", "Fix", repo=shop).path)
    child.commit({"c.txt": ""})
    assert shop.wtsafe("diff", "child", "--name-only").stdout.split() == ["c.txt"]
    assert "but fix has one" in shop.wtsafe("sync", "Fix", check=False).stderr


def test_landing_with_a_check_clears_its_scratch_tree_away(shop):
    Repo(wtsafe.create("fix", repo=shop).path).commit({"b.txt": ""})
    shop.wtsafe("land", "fix", "--check", "test -e b.txt")
    assert (shop / "b.txt").exists() and len(shop.git("worktree", "list").splitlines()) == 2


def test_batch_does_not_land_two_files_that_are_one_on_this_disk(shop):
    for branch, name in (("one", "New.txt"), ("two", "new.txt")):
        Repo(wtsafe.create(branch, repo=shop).path).commit({name: branch})
    first, second = wtsafe.land(["one", "two"], repo=shop, batch=True).results
    assert (first.outcome, second.outcome, second.files) == ("landed", "refused", ("New.txt", "new.txt"))
    assert shop.git("status", "--porcelain") == ""
