import json
import os
import shutil

import pytest

from tests.support.processes import sleeper
from tests.support.repos import Repo
from tests.support.states import age, listing, new_tree
from wtsafe import Deps, UsageError, gc, remove, rescues
from wtsafe.git import worktrees
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import shared_checkout
from wtsafe.state import registry


def landed_tree(repo, branch):
    tree = new_tree(repo, branch)
    tree.commit({branch: "1"})
    repo.git("merge", "-q", branch)
    age(tree)
    return tree


def verdicts(repo, kind="tree", **options):
    return {d.name: f"{d.action}: {d.reason}" for d in gc(repo=repo, **options).decisions if d.kind == kind}


@pytest.mark.quick
def test_a_landed_tree_goes_only_after_an_untouched_hour(repo):
    old, fresh = landed_tree(repo, "old"), landed_tree(repo, "fresh")
    fresh.write({".env": "touched"})
    found = verdicts(repo)
    assert found["old"].startswith("removed") and "touched" in found["fresh"]
    assert (old.path.exists(), fresh.path.exists()) == (False, True)


@pytest.mark.full
def test_catching_up_in_any_way_is_not_work_that_has_landed(repo):
    reset, renamed, synced = (new_tree(repo, name) for name in ("reset", "old-name", "synced"))
    repo.commit({"one": "1"})
    repo.wtsafe("sync", "synced")
    repo.commit({"two": "2"})
    reset.git("reset", "-q", "--hard", "main")
    renamed.git("branch", "-m", "renamed")
    for tree in (renamed, synced):
        tree.git("merge", "-q", "main")
    done = landed_tree(repo, "done")
    repo.wtsafe("gc", "--landed")
    assert [tree.path.exists() for tree in (reset, renamed, synced, done)] == [True, True, True, False]


def test_unfinished_trees_stay_with_a_reason_and_idle_takes_the_clean_ones(repo):
    repo.git("config", "status.showUntrackedFiles", "no")
    dirty, detached, unpushed = (new_tree(repo, name) for name in ("dirty", "detached", "unpushed"))
    dirty.write({"new.py": "1"})
    detached.git("checkout", "-q", "--detach")
    commits = [detached.commit({"a": "1"}), unpushed.commit({"b": "1"})]
    for tree in (dirty, detached, unpushed):
        age(tree)
    found = verdicts(repo)
    assert "new.py" in found["dirty"]
    assert found["detached"] == found["unpushed"] == "kept: its work has not landed"
    gc(repo=repo, idle="1h")
    assert repo.worktrees() == [dirty.path]
    assert repo.head("unpushed") == commits[1] and repo.git("for-each-ref", "--contains", commits[0])


def test_busy_new_locked_and_merely_updated_trees_stay(repo):
    new, updated = new_tree(repo, "new"), new_tree(repo, "updated")
    busy, locked = landed_tree(repo, "busy"), landed_tree(repo, "locked")
    updated.git("merge", "-q", "main")
    repo.git("worktree", "lock", locked)
    age(new), age(updated)
    with sleeper(busy):
        found = verdicts(repo)
    assert len(repo.worktrees()) == 4
    assert "sleep" in found["busy"] and "locked" in found["locked"]
    assert "no commits" in found["new"] and "no commits" in found["updated"]


def test_a_new_tree_outlasts_a_short_idle_time(repo):
    tree = new_tree(repo)
    assert "new" in verdicts(repo, idle="0s")["work"]
    age(tree)
    assert verdicts(repo, idle="0s")["work"].startswith("removed")


def test_a_finished_agents_tree_goes_and_its_branch_stays(repo):
    tree = new_tree(repo)
    commit = tree.commit({"a": "1"})
    project = Project.open(repo)
    registry.update(project.state, project.find("work"), idle=True)
    assert verdicts(repo)["work"].startswith("kept")
    age(tree)
    assert verdicts(repo)["work"].startswith("removed") and repo.head("work") == commit


def test_a_nested_tree_goes_with_the_outer_one_once_its_work_has_landed(repo):
    repo.commit({".gitignore": "api/\n"})
    api = Repo.init(repo / "api")
    outer = new_tree(repo, nested=["api"])
    inner = Repo(outer / "api")
    inner.commit({"a": "1"})
    age(outer), age(inner)
    assert verdicts(repo)["work"] == "kept: nested work has not landed"
    api.git("merge", "-q", "work")
    assert "goes with that" in verdicts(api)["work"]
    gc(repo=repo)
    assert not repo.worktrees() and not api.worktrees()


def test_a_squash_is_seen_after_the_same_lines_have_changed_again(repo):
    a, b = new_tree(repo, "a"), new_tree(repo, "b")
    for name, tree in (("a", a), ("b", b)):
        tree.commit({name: "1\n"})
        tree.commit({name: "2\n"})
        repo.commit({name: "2\n"}, "squash")
    repo.commit({"a": "3\n", "b": "3\n"})
    b.commit({"more": "1"})
    age(a), age(b)
    gc(repo=repo)
    assert repo.worktrees() == [b.path]


def test_a_tree_out_of_sight_survives_everything(repo):
    tree = landed_tree(repo, "a")
    tree.write({"staged": "1"})
    tree.git("add", "staged")
    away = tree.path.rename(tree.path.with_name("away"))
    new_tree(repo, "b")
    remove("b", repo=repo)
    assert "unmounted" in verdicts(repo, idle="0s")["a"]
    away.rename(tree)
    assert tree.status() == "A  staged"


def test_a_dry_run_changes_nothing_and_gc_reports_only_what_happened(repo, tmp_path):
    trees = [landed_tree(repo, name) for name in "abc"]
    owned = new_tree(repo, "owned", owner="gone")
    owned.commit({"o": "1"})
    repo.commit({"o": "1", "other": "2"}, "squash")
    for tree in (*trees, owned):
        tree.write({"node_modules/x/i.js": "x" * 50000})
        age(tree)
    shutil.rmtree(trees[2])
    before = listing(tmp_path), listing(repo / ".git")
    planned = json.loads(repo.wtsafe("gc", "--dry-run", "--json").stdout)
    assert (listing(tmp_path), listing(repo / ".git")) == before
    done = gc(repo=repo)
    assert {d["name"] for d in planned["decisions"] if d["action"] == "would_remove"} == {"a", "b", "owned"}
    assert {d.name for d in done.decisions if d.action == "removed"} == {"a", "b", "owned"}
    assert done.freed > 150000 and repo.worktrees() == [trees[2].path]


def test_rescues_expire_when_stated_and_the_watchdogs_never(repo):
    new_tree(repo, "long").write({"new": "1"})
    remove("long", repo=repo, force=True)
    repo.configure('[gc]\nkeep_rescues = "0s"\n')
    new_tree(repo, "short").write({".env": "1"})
    archive = remove("short", repo=repo).results[0].rescue.archive
    repo.git("switch", "-q", "-c", "drift")
    repo.write({"new": "1"})
    shared_checkout.put_back(Project.open(repo), Reporter())
    gc(repo=repo)
    assert [record.branch for record in rescues(repo=repo).rescues] == ["long", "drift"]
    assert not os.path.exists(archive)


def test_unused_store_entries_and_trash_go(repo):
    storage = Project.open(repo).storage
    Repo(storage.dir).write({f"store/{'a' * 32}/x": "", f"store/{'b' * 32}/x": "", "trash/old/x": "1"})
    os.utime(storage.store / ("a" * 32), (1, 1))
    gc(repo=repo)
    assert os.listdir(storage.store) == ["b" * 32] and not (storage.trash / "old").exists()


def test_a_bad_duration_is_a_usage_error(repo):
    with pytest.raises(UsageError, match="--idle"):
        gc(repo=repo, idle="soon")


def test_idle_spares_only_a_tree_that_was_handed_out_within_the_hour(repo):
    repo.commit({".gitignore": "api/\n.env\n"})
    Repo.init(repo / "api")
    new_tree(repo, "new", nested=["api"])
    old = new_tree(repo, "old")
    age(old)
    old.write({".env": "touched"})
    found = verdicts(repo, idle="0s")
    assert found["new"].startswith("kept: it is new") and found["old"].startswith("removed")


def test_a_package_managers_cache_goes_once_nothing_uses_it(repo):
    project = Project.open(repo)
    caches = Repo(project.storage.store / "caches")
    caches.write({"uv/a/x": "1", "bun/a/x": "1"})
    new_tree(repo)
    registry.update(project.state, project.find("work"), deps=(Deps(".", "bun", "install"),))
    assert verdicts(repo, "store")["uv cache"].startswith("kept: it was used")
    with sleeper(caches / "uv"):
        assert verdicts(repo, "store", idle="0s")["uv cache"].startswith("kept")
    gc(repo=repo, idle="0s")
    assert os.listdir(caches) == ["bun"]


def test_removing_a_tree_reads_no_more_of_the_others_than_their_heads(repo, monkeypatch):
    """Or a gc would take time by the square of the number of trees."""
    for branch in "abc":
        new_tree(repo, branch)
    described = []
    describe = worktrees.describe
    monkeypatch.setattr(
        worktrees, "describe", lambda path, git: described.append(path.name) or describe(path, git)
    )
    assert remove("a", repo=repo).results[0].branch_deleted
    assert "a" in described and not {"b", "c"}.intersection(described)
