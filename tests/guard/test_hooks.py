"""What the hooks refuse, and what they must let through."""

import os
import re
import shutil

import pytest

from tests.support.guarded import OVERRIDE, ensure, linked, refuses_commits
from tests.support.repos import Repo, clone_of, run
from wtsafe.layout import State
from wtsafe.state import events

pytestmark = pytest.mark.quick


@pytest.fixture(params=["plain", pytest.param("hooksPath", marks=pytest.mark.full)])
def shared(request, each_git, clone):
    """A guarded clone whose branch `ahead` is one commit past main."""
    if request.param == "hooksPath":
        clone.git("config", "core.hooksPath", ".githooks")
    clone.commit({"second": "2\n"}, "second")
    clone.git("push", "-q")
    clone.git("switch", "-qc", "ahead")
    clone.commit({"ahead": "1\n"}, "ahead")
    clone.git("switch", "-q", "main")
    assert ensure(clone)
    return clone


def advance_origin(shared, files=None):
    other = clone_of(shared.path.with_name("origin.git"), shared.path.with_name("other"))
    commit = other.commit(files or {"theirs": "1\n"})
    other.git("push", "-q")
    shutil.rmtree(other.path)
    return commit


def logged(repo, name):
    return [event for event in events.read(State(repo / ".git")) if event["event"] == name]


def test_refusal_names_the_command_to_run_and_not_the_override(shared):
    shared.write({"README.md": "edited\n"})
    done = shared.try_git("commit", "-am", "x")
    assert done.returncode == 1
    assert done.stderr == (
        f"wtsafe: commit refused: {shared} is the shared checkout, and other agents depend on it.\n"
        'Move your changes to a tree of your own:  WT=$(wtsafe create my-branch --carry) && cd "$WT"\n'
    )
    assert shared.status() == " M README.md"
    assert [event["action"] for event in logged(shared, "guard_refused")] == ["commit"]


def test_every_way_to_commit_is_refused_and_the_advice_clears_up(shared, tmp_path):
    shared.commit({"local": "1\n"})
    before = shared.head()
    patch = tmp_path / "patch"
    patch.write_text(shared.git("format-patch", "-1", "--stdout", "ahead") + "\n")
    for command in (
        "commit --allow-empty --no-verify -m x",
        "commit --amend --no-verify -m x",
        "merge ahead",
        "merge --no-ff --no-verify ahead",
        "pull --no-rebase . ahead",
        "pull --rebase . ahead",
        "cherry-pick ahead",
        "revert --no-edit HEAD",
        "revert --edit HEAD",
        f"am {patch}",
        "rebase ahead",
        "rebase --apply ahead",
        "rebase --no-verify ahead",
        "rebase --onto ahead origin/main",
        "rebase --force-rebase HEAD~2",
        "rebase --root",
        "rebase main ahead",
    ):
        done = shared.try_git(*command.split())
        assert done.returncode and " refused: " in done.stderr, (command, done.stderr)
        assert not re.search("override|WTSAFE_", done.stderr.replace(str(tmp_path), ""))
        if advice := re.search("left behind:  (.*)", done.stderr):
            run("sh", "-c", advice[1], cwd=shared)
        assert (shared.head(), shared.branch(), shared.status()) == (before, "main", ""), command
        assert not re.search("rebas|merg|cherry|revert|am session", shared.git("status")), command


def test_advice_after_a_refused_rebase_brings_autostashed_edits_back(shared):
    shared.commit({"local": "1\n"})
    shared.write({"README.md": "edited\n"})
    done = shared.try_git("rebase", "--autostash", "ahead")
    assert "rebase refused" in done.stderr
    if not shared.status():
        run("sh", "-c", re.search("get them back:  (.*)", done.stderr)[1], cwd=shared)
    assert (shared.status(), shared.git("stash", "list")) == (" M README.md", "")


def test_commit_that_only_reads_like_a_revert_is_not_told_to_reset(shared):
    shared.write({"README.md": "edited\n"})
    assert "reset" not in shared.try_git("commit", "-anm", 'Revert "second"').stderr


def test_everyday_commands_pass_in_silence(shared):
    for catch_up in ("pull", "pull --ff-only", "pull --rebase", "merge origin/main", "rebase origin/main"):
        theirs = advance_origin(shared, {"theirs": catch_up})
        shared.git("fetch", "-q")
        assert "wtsafe" not in run("git", *catch_up.split(), cwd=shared).stderr
        assert shared.head() == theirs
    for command in (
        "gc -q",
        "pack-refs --all",
        "tag -am v1 v1",
        "branch topic",
        "merge --ff-only topic",
        "checkout main",
        "checkout ahead -- ahead",
        "stash",
        "stash drop",
        "notes add -m note",
        "worktree add ../one -b one",
        "worktree add --detach ../two",
        "bisect start HEAD HEAD~3",
        "bisect good",
        "bisect reset",
        "push -q origin topic",
    ):
        assert "wtsafe" not in run("git", *command.split(), cwd=shared).stderr, command


def test_pulls_pass_when_the_branches_have_diverged(shared):
    for number, command in enumerate(
        ("pull --no-rebase", "pull --rebase", "merge origin/main", "rebase", "rebase --apply origin/main")
    ):
        shared.commit({f"local{number}": "1\n"})
        theirs = advance_origin(shared, {"theirs": command})
        shared.git("fetch", "-q")
        done = run("git", *command.split(), cwd=shared)
        assert "wtsafe" not in done.stderr, command
        shared.git("merge-base", "--is-ancestor", theirs, "main")


@pytest.mark.parametrize(
    ("how", "finish"), [("--no-rebase", "commit --no-edit"), ("--rebase", "rebase --continue")]
)
def test_pull_with_conflicts_can_be_finished(shared, how, finish):
    shared.commit({"second": "ours\n"})
    theirs = advance_origin(shared, {"second": "theirs\n"})
    assert "CONFLICT" in shared.try_git("pull", how).stdout
    shared.write({"second": "both\n"})
    shared.git("add", "second")
    shared.git(*finish.split())
    shared.git("merge-base", "--is-ancestor", theirs, "main")


def test_pull_with_rebase_passes_after_the_remote_was_rewritten(shared):
    shared.commit({"local": "1\n"})
    other = clone_of(shared.path.with_name("origin.git"), shared.path.with_name("other"))
    other.git("commit", "--amend", "-qm", "reworded")
    other.git("push", "-qf")
    shared.git("pull", "--rebase")
    assert shared.head("HEAD~") == other.head()


def test_leaving_the_protected_branch_stops_a_chain(shared):
    for leave in ("git switch -c 'it'\\''s$(id)'", "git checkout ahead", "git checkout --detach"):
        done = run("sh", "-c", f"{leave} && touch reached", cwd=shared, check=False)
        assert done.returncode == 1 and not (shared / "reached").exists()
        word = re.search(r"wtsafe create (.*)\) && cd", done.stderr)[1]
        assert run("sh", "-c", f"printf %s {word}").stdout == (shared.branch() or "my-branch")
        assert refuses_commits(shared)
        run("sh", "-c", re.search("Put it back:  (.*)", done.stderr)[1], cwd=shared)
        assert shared.branch() == "main"


def test_trees_are_free_except_on_the_protected_branch(shared):
    for tree in (linked(shared, "feat"), linked(shared, "scratch", "--detach")):
        tree.git("commit", "--allow-empty", "-m", "mine")
        tree.git("rebase", "ahead")
        tree.git("revert", "--no-edit", "ahead")
        tree.git("cherry-pick", "ahead")
    tree.git("checkout", "--ignore-other-worktrees", "main")
    assert refuses_commits(tree)


def test_only_the_very_first_commit_passes(each_git, tmp_path):
    run("git", "init", "-q", tmp_path / "new")
    repo = Repo(tmp_path / "new")
    assert ensure(repo)
    repo.git("commit", "--allow-empty", "-m", "first")
    assert refuses_commits(repo)
    repo.try_git("switch", "--orphan", "blank")
    assert "refused" in repo.try_git("commit", "--allow-empty", "-m", "x").stderr


def test_variable_overrides_and_each_use_is_logged_once(shared):
    before = shared.head()
    reason = 'a "quote", a \\, é, 100%s\nand $(touch pwned)'
    (shared / ".git/wtsafe/events.jsonl").write_text('{"torn')
    shared.git("commit", "--allow-empty", "-m", "x", env={**OVERRIDE, "WTSAFE_OVERRIDE_REASON": reason})
    shared.git("commit", "--allow-empty", "-nm", "y", env=OVERRIDE)
    first, _ = logged(shared, "override")
    assert (first["reason"], first["tip"], first["path"]) == (reason.replace("\n", " "), before, str(shared))
    assert shared.try_git("commit", "--allow-empty", "-m", "z", env=dict.fromkeys(OVERRIDE, "0")).returncode


def test_hooks_work_when_the_log_cannot_be_written(shared):
    # Unlike a missing permission, this stops root too.
    (shared / ".git/wtsafe/events.jsonl").mkdir()
    assert len(shared.try_git("commit", "--allow-empty", "-m", "x").stderr.splitlines()) == 2
    done = run("git", "commit", "--allow-empty", "-m", "x", cwd=shared, env=OVERRIDE)
    assert done.stderr == "wtsafe: warning: this override could not be logged.\n"


@pytest.mark.parametrize("hooks_path", [None, "hooks dir"])
def test_guard_holds_after_a_move_to_an_odd_path(each_git, repo, tmp_path, hooks_path):
    if hooks_path:
        repo.git("config", "core.hooksPath", hooks_path)
    assert ensure(repo)
    moved = Repo(tmp_path / "é [a]* \"$HOME\" 100% 'x'")
    os.rename(repo, moved)
    (tmp_path / "link").symlink_to(moved)
    assert refuses_commits(moved) and refuses_commits(Repo(tmp_path / "link"))
    assert ensure(moved) and refuses_commits(moved)


def test_an_overridden_rebase_is_logged_once_and_can_be_continued_without_the_override(shared):
    shared.commit({"local": "1\n"})
    shared.commit({"ahead": "ours\n"})
    assert "CONFLICT" in shared.try_git("rebase", "--no-verify", "ahead", env=OVERRIDE).stdout
    shared.git("add", "ahead")
    shared.git("rebase", "--continue")
    assert shared.head("main~2") == shared.head("ahead")
    assert [event["action"] for event in logged(shared, "override")].count("rebase") == 1
