"""What a command discards in the agent's own tree can be brought back."""

import errno
import itertools
import os
import subprocess

import pytest

import wtsafe
from tests.support.npm import loads, npm_repo
from tests.support.repos import Repo
from tests.support.sessions import Session
from wtsafe.project import Project
from wtsafe.trees import checkpoint


@pytest.fixture
def tree(repo):
    repo.commit({".gitignore": "*.local\n", "src/a.txt": "a"})
    return Repo(wtsafe.create("feat", repo=repo).path)


def saved(repo):
    return wtsafe.rescues(repo=repo).rescues


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("git reset -q --hard", "src/a.txt"),
        ("git clean -qfd", "new/b.txt"),
        ("git clean -qfdx", "keys.local"),
        ("git checkout -- src", "src/a.txt"),
        ("git checkout -f", "src/a.txt"),
        ("cd src && git restore a.txt", "src/a.txt"),
        ("git diff --name-only | xargs git checkout HEAD --", "src/a.txt"),
    ],
)
def test_command_runs_and_restore_brings_the_work_back_as_a_new_tree(repo, tree, script, lost):
    tree.write(dict.fromkeys(("src/a.txt", "new/b.txt", "keys.local"), "precious"))
    Session("mine", tree).run(script)
    assert not (tree / lost).exists() or (tree / lost).read_text() == "a"
    assert [rescue.reason for rescue in saved(repo)] == ["checkpoint"]
    back = wtsafe.restore("feat", repo=repo)
    assert back.path != tree.path
    assert (back.path / lost).read_text() == "precious"
    assert tree.branch() == "feat"


@pytest.mark.full
def test_work_among_the_dependencies_is_saved_from_a_clean_and_an_install_is_not(tmp_path):
    shop = npm_repo(tmp_path / "shop")
    untouched, tree = (Repo(wtsafe.create(name, repo=shop).path) for name in ("untouched", "feat"))
    Session("other", untouched).run("git clean -qfdx")
    assert saved(shop) == ()
    tree.write({"node_modules/greet/index.js": "module.exports = 'patched'"})
    tip = Repo.init(tree / "node_modules/fork").head()
    Session("mine", tree).run("git clean -qffdx")
    assert not (tree / "node_modules").exists()
    back = wtsafe.restore("feat", repo=shop).path
    assert (loads(back, "greet"), Repo(back / "node_modules/fork").head()) == ("patched", tip)


def test_none_is_taken_when_nothing_is_at_stake(repo, tree):
    session = Session("mine", tree)
    session.run("git reset --hard && git clean -fdx && git checkout -- . && git restore .")
    tree.write({"src/a.txt": "edited", "keys.local": ""})
    session.run("git clean -fd; git restore README.md; git restore --staged src; git clean -nx; git reset")
    assert session.refusal(f"git reset --hard && rm {repo}/README.md")
    assert saved(repo) == ()


@pytest.mark.full
def test_commits_that_a_reset_drops_come_back(repo, tree):
    tree.commit({"work.txt": "precious"})
    tip = tree.head()
    Session("mine", tree).run("git reset -q --hard main")
    assert Repo(wtsafe.restore("feat", repo=repo).path).head() == tip


@pytest.mark.full
def test_each_tree_keeps_its_last_twenty(repo, tree):
    peer = Repo(wtsafe.create("peer", repo=repo).path)
    for checkout, turns in ((peer, 1), (tree, 22)):
        for turn in range(turns):
            checkout.write({"README.md": str(turn)})
            Session(checkout.path.name, checkout).run("git checkout .")
    rescues = saved(repo)
    assert [rescue.branch for rescue in rescues] == ["peer"] + ["feat"] * 20
    for rescue, turn in ((rescues[1].id, "2"), ("feat", "21")):
        assert (wtsafe.restore(rescue, repo=repo).path / "README.md").read_text() == turn


@pytest.mark.full
def test_checkpoint_leaves_the_index_and_files_alone_and_does_not_hide_a_removals_rescue(repo, tree):
    tree.write({"src/a.txt": "staged"})
    tree.git("add", ".")
    tree.write({"src/a.txt": "edited", "keys.local": "k"})
    Session("mine", tree).begin("git reset --hard; git clean -fdx")
    assert (tree.status(), (tree / "keys.local").read_text(), len(saved(repo))) == ("MM src/a.txt", "k", 1)
    tree.write({"src/a.txt": "last"})
    wtsafe.remove(["feat"], repo=repo, force=True)
    assert (wtsafe.restore("feat", repo=repo).path / "src/a.txt").read_text() == "last"


def test_failed_checkpoint_is_said_and_logged_and_blocks_nothing(repo, tree, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(checkpoint, "take", full_disk)
    tree.write({"README.md": "x"})
    call = {"tool_name": "Bash", "tool_input": {"command": "git reset --hard"}}
    answer = Session("mine", tree).event("PreToolUse", **call)
    assert list(answer) == ["systemMessage"]
    assert "No space left" in answer["systemMessage"]
    assert "hook_error" in (repo / ".git/wtsafe/events.jsonl").read_text()


def test_nested_repository_is_saved_only_from_a_clean_that_takes_it(repo, tree):
    tip = Repo.init(tree / "inner").head()
    tree.write({"keys.local": "stays"})
    session = Session("mine", tree)
    session.run("git clean -fd")
    assert saved(repo) == ()
    session.run("git clean -ffd")
    assert not (tree / "inner").exists()
    back = wtsafe.restore("feat", repo=repo).path
    assert Repo(back / "inner").head() == tip
    assert not (back / "keys.local").exists()


@pytest.mark.full
def test_path_that_git_rejects_does_not_cost_the_checkpoint(repo, tree):
    tree.write({"src/a.txt": "precious"})
    Session("mine", tree).run("git restore ../../elsewhere; git restore src")
    assert (wtsafe.restore("feat", repo=repo).path / "src/a.txt").read_text() == "precious"


@pytest.mark.full
def test_checkpoint_is_found_under_the_branchs_new_name(repo, tree):
    tree.write({"src/a.txt": "precious"})
    session = Session("mine", tree)
    session.run("git restore src")
    session.run("git branch -m better")
    assert (wtsafe.restore("better", repo=repo).path / "src/a.txt").read_text() == "precious"
    assert (tree.branch(), tree.status()) == ("better", "")


WORK = dict.fromkeys(("src/a.txt", "new/b.txt", "keys.local"), "precious")
DISCARD = {"tool_name": "Bash", "tool_input": {"command": "git reset --hard && git clean -fdx"}}


def interleave(monkeypatch, step, first, second):
    """Run `first`, and all of `second` just before its child number `step`. Says whether it had that many."""
    steps = itertools.count()
    start = subprocess.Popen.__init__

    def start_later(*args, **options):
        if next(steps) == step:
            second()
        start(*args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", start_later)
        first()
    return next(steps) > step


@pytest.mark.full
@pytest.mark.parametrize("interrupted", ["checkpoint", "removal"])
def test_checkpoint_beside_a_removal_loses_nothing(repo, tree, monkeypatch, interrupted):
    def race(step):
        name = f"race-{step}"
        racing = Repo(wtsafe.create(name, repo=repo).path)
        racing.write(WORK)
        session = Session("mine", racing)

        def ask():
            assert session.event("PreToolUse", **DISCARD) == {}

        if interrupted == "checkpoint":
            met = interleave(monkeypatch, step, ask, lambda: repo.wtsafe("remove", name, "--force"))
        else:
            met = interleave(monkeypatch, step, lambda: wtsafe.remove([name], repo=repo, force=True), ask)
        if not met:
            return False
        assert not os.path.lexists(racing.path)
        assert not (repo / ".git/worktrees" / name).exists()
        rescues = [rescue for rescue in saved(repo) if rescue.branch == name]
        assert "remove" in [rescue.reason for rescue in rescues]
        for rescue in rescues:
            back = wtsafe.restore(rescue.id, repo=repo).path
            assert {path: (back / path).read_text() for path in WORK} == WORK
        return True

    assert len(list(itertools.takewhile(race, range(0, 200, 3)))) > 3
    assert "hook_error" not in (repo / ".git/wtsafe/events.jsonl").read_text()


@pytest.mark.full
def test_edit_to_a_tracked_file_that_the_protected_branch_ignores_comes_back(repo, tree):
    tree.write({"keys.local": "committed"})
    tree.git("add", "-f", "keys.local")
    tree.git("commit", "-m", "keys")
    tree.write({"keys.local": "precious"})
    Session("mine", tree).run("git reset --hard")
    assert (wtsafe.restore("feat", repo=repo).path / "keys.local").read_text() == "precious"


def test_one_that_the_disk_had_no_room_for_says_what_it_lacks(repo, tree, monkeypatch):
    def no_room(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    tree.write(dict.fromkeys(("src/a.txt", "keys.local"), "precious"))
    monkeypatch.setattr(checkpoint.mover, "copy", no_room)
    with pytest.raises(OSError):
        checkpoint.take(Project.open(tree.path), "git clean", commits=False, doomed=["keys.local"])
    (rescue,) = saved(repo)
    assert rescue.holds[:2] == ("1 changed file", "an unfinished copy of 1 ignored or nested item")
