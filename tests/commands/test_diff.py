import os
import random
import subprocess

import pytest

import wtsafe
from tests.support.repos import Repo, run


def tree_of(repo, *args):
    return Repo(wtsafe.create(*args, repo=repo).path)


def names(tree):
    return [file.path for file in wtsafe.diff(repo=tree, patch=False).files]


def test_diff_has_all_of_the_trees_work_and_none_of_the_parents(repo):
    repo.commit({"old name": "some\nlines\n", "doomed": "x\n"})
    tree = tree_of(repo, "a")
    tree.commit({"committed": "1\n"})
    repo.commit({"theirs": "1\n"})
    tree.git("mv", "old name", "née")
    (tree / "doomed").unlink()
    tree.write({"README.md": "edited\n", "deep/untracked": "1\n2\n", "picture": b"\0", ".env": "ignored"})
    before = (tree.status(), set((repo / ".git").rglob("*")))
    result = wtsafe.diff("a", repo=repo)
    assert [(each.path, each.old_path, each.added, each.deleted) for each in result.files] == [
        ("README.md", None, 1, 1),
        ("committed", None, 1, 0),
        ("deep/untracked", None, 2, 0),
        ("doomed", None, 0, 1),
        ("née", "old name", 0, 0),
        ("picture", None, None, None),
    ]
    assert "-shop\n+edited\n" in result.patch
    assert "6 files changed" in result.stat
    assert (tree.status(), set((repo / ".git").rglob("*"))) == before


def test_diff_of_a_stacked_branch_before_and_after_its_parent_is_squashed(repo):
    tree_of(repo, "parent").commit({"shared": "parent\n", "parents": "1\n"})
    child = tree_of(repo, "child", "parent")
    child.commit({"shared": "parent\nchild\n"})
    for parent in ("parent", "main"):
        result = wtsafe.diff(repo=child)
        assert (result.parent, [(file.path, file.added) for file in result.files]) == (
            parent,
            [("shared", 1)],
        )
        wtsafe.land("parent", repo=repo, squash=True)
    wtsafe.land("child", repo=repo, squash=True)
    assert names(child) == []


@pytest.mark.full
def test_work_that_was_reverted_is_in_the_diff_again(repo):
    tree = tree_of(repo, "a")
    tree.commit({"feature": "1\n"})
    wtsafe.land("a", repo=repo, squash=True)
    (repo / "feature").unlink()
    repo.commit({}, "revert")
    tree.commit({"fix": "1\n"})
    before = set((repo / ".git/objects").rglob("*"))
    assert names(tree) == ["feature", "fix"]
    assert set((repo / ".git/objects").rglob("*")) == before


@pytest.mark.full
def test_merge_in_progress_does_not_show_the_parents_work(repo):
    tree = tree_of(repo, "a")
    tree.commit({"README.md": "ours\n"})
    repo.commit({"README.md": "theirs\n", "theirs": "1\n"})
    tree.try_git("merge", "main")
    assert names(tree) == ["README.md"]
    assert "merge in progress" in wtsafe.diff(repo=tree).warnings[0]


@pytest.mark.full
def test_piped_patch_turns_the_parent_into_the_tree(repo, tmp_path):
    chance = random.Random(3)
    paths = ["a", "b c", "d/é", "d/tab\t", "-n", "*"]
    texts = [b"one\n", b"crlf\r\n", b"latin \xe9\n", b"\x1b[2J no end", b""]
    repo.commit({path: chance.choice(texts) for path in paths[::2]})
    tree = tree_of(repo, "a")
    for number in range(5):
        for path in chance.sample(paths, 4):
            (tree / path).unlink(missing_ok=True)
            if chance.random() < 0.7:
                tree.write({path: chance.choice(texts)})
        if chance.random() < 0.5:
            tree.commit({})
        copy = tmp_path / f"copy-{number}"
        run("git", "clone", "-q", repo, copy)
        run("sh", "-c", f"wtsafe diff --repo {tree} | git apply --allow-empty", cwd=copy)
        for path in paths:
            assert (copy / path).exists() == (tree / path).exists()
            assert not (copy / path).exists() or (copy / path).read_bytes() == (tree / path).read_bytes()


@pytest.mark.full
def test_forms_of_output_and_a_file_that_tries_to_steer_the_terminal(repo):
    tree = tree_of(repo, "a")
    tree.write({"new": "\x1b[2J\n"})
    assert tree.wtsafe("diff", "--name-only").stdout == "new\n"
    assert tree.wtsafe("diff", "--stat").stdout.startswith(" new | 1 +\n")
    assert tree.wtsafe("diff", "--stat", "--name-only", check=False).returncode == 2
    screen, terminal = os.openpty()
    subprocess.run(["wtsafe", "diff"], cwd=tree, stdout=terminal, check=True)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"+\\x1b[2J" in shown
    assert b"\x1b[2J" not in shown
