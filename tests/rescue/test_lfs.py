import os
import shutil

import pytest

from tests.support import tools
from tests.support.repos import Repo
from wtsafe import create, drop_rescue, remove, rescues, restore


@pytest.fixture
def art(clone, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.conda_tool('git-lfs=3.7.1')}{os.pathsep}{os.environ['PATH']}")
    clone.git("lfs", "install", "--skip-repo")
    clone.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    return clone


def prune_everything(repo):
    shutil.rmtree(repo / ".git/lfs/objects")


def test_a_rescue_holds_the_content_of_stranded_commits_and_of_the_index(art):
    tree = Repo(create("x", repo=art).path)
    tree.git("switch", "-q", "--detach")
    first = tree.commit({"a.bin": "first"})
    tree.commit({"a.bin": "second"})
    tree.write({"b.bin": "staged"})
    tree.git("add", "b.bin")
    tree.write({"b.bin": "edited"})
    remove("x", repo=art, force=True)
    prune_everything(art)

    back = Repo(restore("x", repo=art).path)
    assert [(back / name).read_text() for name in ("a.bin", "b.bin")] == ["second", "edited"]
    assert back.git("cat-file", "--filters", ":b.bin") == "staged"
    assert back.git("cat-file", "--filters", f"{first}:a.bin") == "first"
    assert not list((art / ".git/wtsafe/rescued-lfs").iterdir())


def test_a_carrys_copy_holds_its_content_until_it_is_dropped(art):
    art.write({"a.bin": "staged"})
    art.git("add", "a.bin")
    art.write({"a.bin": "edited"})
    assert "wtsafe restore" in create("x", repo=art, carry=True).restore_command
    prune_everything(art)
    held = art / ".git/wtsafe/rescued-lfs"
    assert [path.read_text() for path in held.rglob("*") if path.is_file()] == ["staged"]
    drop_rescue(rescues(repo=art).rescues[0].id, repo=art)
    assert not list(held.iterdir())


@pytest.mark.full
def test_a_staged_file_that_was_pruned_before_the_removal_is_saved_from_the_tree(art):
    tree = Repo(create("x", repo=art).path)
    tree.write({"a.bin": "the only copy"})
    os.utime(tree / "a.bin", (1000, 1000))
    tree.git("add", "a.bin")
    prune_everything(art)
    remove("x", repo=art, force=True)
    assert (restore("x", repo=art).path / "a.bin").read_text() == "the only copy"
