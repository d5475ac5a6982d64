import json
import os
import random
import shutil

import pytest

from tests.support.npm import npm_repo
from tests.support.processes import sleeper
from tests.support.repos import Repo
from wtsafe import create, list_trees
from wtsafe.git import divergence
from wtsafe.git.repository import Repository

pytestmark = pytest.mark.quick


def tree_of(repo, branch, **options):
    return Repo(create(branch, repo=repo, **options).path)


def by_branch(repo):
    return {tree.branch: tree for tree in list_trees(repo=repo).trees}


def test_shows_what_each_tree_is_doing(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    busy, done = tree_of(repo, "busy", owner="one"), tree_of(repo, "done")
    tree_of(repo, "unused", deps="none")
    busy.commit({"package-lock.json": "{}"})
    busy.write({"x.txt": "", "y.txt": ""})
    done.commit({"done.txt": "1"})
    repo.commit({"done.txt": "1"}, "squashed by someone else")
    repo.commit({"done.txt": "2"})
    with sleeper(busy):
        trees = by_branch(repo)
    assert {
        name: (t.owner, t.changes, t.ahead, t.behind, t.landed, t.busy, t.deps) for name, t in trees.items()
    } == {
        "busy": ("one", 2, 1, 2, False, True, "outdated"),
        "done": (None, 0, 1, 2, True, False, "ok"),
        "unused": (None, 0, 0, 2, False, False, "none"),
    }


def test_marks_unmanaged_missing_and_moved_worktrees(repo, tmp_path):
    shutil.rmtree(tree_of(repo, "gone"))
    tree_of(repo, "moved").git("switch", "-qc", "elsewhere")
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "foreign")
    result = json.loads(repo.wtsafe("list", "--json").stdout)
    assert [(tree["branch"], tree["state"], tree["owner"]) for tree in result["trees"]] == [
        ("gone", "missing", None),
        ("moved", "moved", None),
        (None, "unmanaged", None),
    ]
    assert result["trees"][2]["path"] == str(tmp_path / "foreign")


def test_reports_the_shared_checkouts_health(repo):
    assert list_trees(repo=repo).shared.problems == ("not guarded",)
    assert not (repo / ".git/wtsafe").exists()
    create("a", repo=repo)
    assert list_trees(repo=repo).shared.problems == ()
    repo.try_git("switch", "-qc", "drift")
    repo.write({"new.txt": ""})
    assert list_trees(repo=repo).shared.problems == ("on drift, not main", "1 uncommitted change")


def test_table_fits_80_columns_and_keeps_names_as_text(repo):
    long = "feature/" + "very-long-" * 5 + "name"
    create(long, repo=repo, owner="an-owner-with-a-long-name")
    create("short", repo=repo, owner="[red]\x1b[2J")
    text = repo.wtsafe("list").stdout
    assert max(map(len, text.splitlines()[1:])) <= 80
    assert long in text and "[red]\\x1b[2J" in text and "\x1b" not in text


def test_overlaps_count_uncommitted_edits_and_tell_which_would_conflict(repo):
    lines = [f"{number}\n" for number in range(20)]
    repo.commit({"app.txt": "".join(lines)})
    tree_of(repo, "top").commit({"app.txt": "".join(["top\n", *lines[1:]])})
    tree_of(repo, "bottom").write({"app.txt": "".join([*lines[:-1], "bottom\n"])})
    tree_of(repo, "top-too").write({"app.txt": "".join(["also\n", *lines[1:]]), "own.txt": ""})
    tree_of(repo, "apart").commit({"other.txt": ""})
    assert [(o.branches, o.files, o.conflicts) for o in list_trees(repo=repo, overlaps=True).overlaps] == [
        (("top", "bottom"), ("app.txt",), ()),
        (("top", "top-too"), ("app.txt",), ("app.txt",)),
        (("bottom", "top-too"), ("app.txt",), ()),
    ]
    assert "top and top-too: would CONFLICT" in repo.wtsafe("list", "--overlaps").stdout


def test_writes_nothing_even_with_a_stale_or_locked_index(repo):
    for name in "ab":
        tree = tree_of(repo, name)
        tree.commit({"README.md": name})
        tree.write({"new.txt": name})
        os.utime(tree / ".gitignore", (1, 1))
    (repo / ".git/worktrees/a/index.lock").touch()

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in (repo / ".git").rglob("*") if path.is_file()}

    before = snapshot()
    assert list_trees(repo=repo, overlaps=True).overlaps[0].conflicts == ("README.md", "new.txt")
    after = snapshot()
    # Git freshens the time of an object that it finds it has already.
    assert after.keys() == before.keys()
    assert all("objects" in path.parts for path in after if after[path] != before[path])


def test_ahead_and_behind_agree_with_git_on_random_histories(repo):
    chance = random.Random(7)
    commits = [repo.head()]
    for number in range(40):
        parents = set(chance.choices(commits[-8:], k=chance.choice([0, 1, 1, 1, 1, 1, 2, 2])))
        options = [word for parent in sorted(parents, key=commits.index) for word in ("-p", parent)]
        commits.append(repo.git("commit-tree", "-m", str(number), *options, "HEAD^{tree}"))
    for _ in range(6):
        target, *tips = chance.sample(commits, chance.randint(2, 8))
        found = divergence.from_target(Repository(repo / ".git"), set(tips), target)
        for tip in tips:
            counts = repo.git("rev-list", "--left-right", "--count", f"{tip}...{target}").split()
            assert found[tip][:2] == tuple(map(int, counts))


def test_guard_that_no_longer_runs_is_not_called_guarded(repo):
    create("a", repo=repo)
    shutil.rmtree(repo / ".git/wtsafe/hooks")
    assert list_trees(repo=repo).shared.problems == ("not guarded",)
