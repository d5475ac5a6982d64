"""What `list` says of a tree's parent, conflicts, pushes and activity."""

import json
import os
import random
import signal

import pytest

import wtsafe
from tests.support import processes
from tests.support.repos import Repo
from wtsafe.git.gateway import Git


def tree_of(repo, *args):
    return Repo(wtsafe.create(*args, repo=repo).path)


def column(repo, field):
    return {tree.branch: getattr(tree, field) for tree in wtsafe.list_trees(repo=repo).trees}


def test_conflicts_are_with_the_parent_and_count_uncommitted_edits(repo):
    repo.commit({".gitattributes": "NEWS merge=union\n", "NEWS": "0\n"})
    first, rival, draft = (tree_of(repo, name) for name in ("first", "rival", "draft"))
    first.commit({"README.md": "first\n", "NEWS": "first\n"})
    child = tree_of(repo, "child", "first")
    child.commit({"README.md": "child\n", "late": "child\n"})
    rival.commit({"README.md": "rival\n", "NEWS": "rival\n"})
    draft.write({"README.md": "draft\n"})
    assert column(repo, "parent") == {"first": "main", "rival": "main", "draft": "main", "child": "first"}

    # A plain merge of the child would conflict with this squash of the commits that it has too.
    wtsafe.land("first", repo=repo, squash=True)
    before = set((repo / ".git").rglob("*"))
    assert column(repo, "conflicts") == {
        "first": (),
        "rival": ("README.md",),
        "draft": ("README.md",),
        "child": (),
    }
    assert set((repo / ".git").rglob("*")) == before
    first.commit({"late": "first\n"})
    assert column(repo, "conflicts")["child"] == ("late",)


def test_commit_that_the_parent_has_amended_is_not_the_childs_in_list_or_diff(repo):
    parent = tree_of(repo, "api")
    parent.commit({"api": "draft\n"})
    tree_of(repo, "ui", "api").commit({"ui": "ui\n"})
    parent.write({"api": "final\n"})
    parent.git("commit", "-a", "--amend", "--no-edit")
    assert column(repo, "conflicts")["ui"] == ()
    assert [file.path for file in wtsafe.diff("ui", repo=repo).files] == ["ui"]


def test_port_pushed_and_last_activity(clone):
    tree = tree_of(clone, "a")
    assert column(clone, "port") == {"a": int(wtsafe.env(repo=tree).env["WTSAFE_PORT"])}
    pushed = [column(clone, "pushed")["a"]]
    for step in (["push", "-q", "origin", "a"], ["commit", "--allow-empty", "-m", "more"]):
        tree.git(*step)
        pushed.append(column(clone, "pushed")["a"])
    assert pushed == [False, True, False]

    for path in (clone / ".git/worktrees/a").rglob("*"):
        os.utime(path, (86400, 86400))
    assert column(clone, "last_activity")["a"].startswith("1970-01-02")
    tree.write({"draft": ""})
    os.utime(tree / "draft", (2 * 86400, 2 * 86400))
    assert column(clone, "last_activity")["a"].startswith("1970-01-03")


@pytest.mark.full
def test_tree_that_changes_other_files_than_its_parent_is_not_merged_on_trial(repo, monkeypatch):
    calls = []
    run = Git.run
    monkeypatch.setattr(Git, "run", lambda *args, **options: calls.append(args) or run(*args, **options))
    counts = []
    for batch in ("a", "bcd"):
        for name in batch:
            tree = tree_of(repo, name)
            tree.commit({f"src/{name}": name})
            tree.write({f"src/{name}.draft": name})
        repo.commit({"src/main": batch})
        calls.clear()
        wtsafe.list_trees(repo=repo)
        counts.append(len([call for call in calls if not {"status", "ls-files"} & set(call)]))
    assert counts[0] == counts[1] > 0


@pytest.mark.full
def test_no_conflict_that_git_finds_is_missed(repo):
    chance = random.Random(5)
    repo.commit({name: f"{name}\n" * 5 for name in ("top", "dir/one", "dir/two")})
    start = repo.head()
    changes = [
        lambda side, text: side.write({"top": text}),
        lambda side, text: side.git("mv", "top", f"top-{text}"),
        lambda side, text: side.git("mv", "dir", f"dir-{text}"),
        lambda side, text: side.write({f"dir/{text}": text}),
        lambda side, text: side.write({"place": text}),
        lambda side, text: side.write({"place/inside": text}),
    ]
    for number, change in enumerate(changes):
        tree = tree_of(repo, f"t{number}")
        change(tree, f"t{number}")
        tree.commit({f"own-{number}": ""})
    seen = 0
    for change in chance.sample(changes, len(changes)):
        repo.git(
            "-c",
            "core.hooksPath=/dev/null",
            "reset",
            "--hard",
            start,
            env={"WTSAFE_ALLOW_SHARED_COMMIT": "1"},
        )
        change(repo, "main")
        repo.commit({})
        for branch, files in column(repo, "conflicts").items():
            assert bool(files) == bool(repo.try_git("merge-tree", "--write-tree", "main", branch).returncode)
            seen += bool(files)
    assert seen > 6


def test_rename_of_a_file_that_the_parent_deleted_is_a_conflict_for_land_too(repo):
    tree = tree_of(repo, "a")
    tree.git("mv", "README.md", "NOTES.md")
    tree.commit({})
    (repo / "README.md").unlink()
    repo.commit({})
    assert column(repo, "conflicts") == {"a": ("NOTES.md",)}
    assert wtsafe.land("a", repo=repo).results[0].outcome == "conflict"


@pytest.mark.full
def test_watch_prints_each_change_and_outlives_the_tree_that_it_stands_in(repo):
    tree = tree_of(repo, "a")
    watcher = processes.start("list", "--watch", "--json", cwd=tree)
    assert [each["branch"] for each in json.loads(watcher.stdout.readline())["trees"]] == ["a"]
    wtsafe.remove("a", repo=repo, force=True)
    while json.loads(watcher.stdout.readline())["trees"]:
        pass
    watcher.send_signal(signal.SIGINT)
    assert watcher.communicate() == ("", "")
    assert watcher.returncode == 0
