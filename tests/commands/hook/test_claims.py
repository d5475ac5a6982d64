"""Whose a tree from a plain `create` is."""

import os
import shutil
import time

import pytest

from tests.support import payloads
from tests.support.repos import FIXTURES, Repo
from tests.support.sessions import Session
from wtsafe import create, remove
from wtsafe.agents import claims, notes


@pytest.fixture
def tree(repo):
    return Repo(create("feat", repo=repo).path)


@pytest.fixture
def git_dir(repo, tree):
    return repo / ".git/worktrees/feat"


@pytest.mark.quick
def test_tree_goes_to_the_first_session_that_writes_and_stays_open_to_a_person(repo, tree):
    first, second = Session("first", repo), Session("second", repo)
    assert second.refusal(f"cat {tree}/README.md; git -C {tree} log") is None
    assert first.may_write(tree)
    assert "is the tree of claude:first" in second.refusal(f"touch {tree}/x")
    assert payloads.refusal("codex", payloads.edit("codex", tree / "x", repo))
    assert second.refusal("wtsafe remove feat")
    assert first.may_write(tree, agent_id="a1")
    remove(["feat"], repo=repo)
    assert repo.worktrees() == []


def test_tree_goes_to_the_session_that_made_it(repo, tree):
    maker = Session("maker", repo)
    maker.begin('WT=$(wtsafe create new) && cd "$WT"')
    new = create("new", repo=repo).path
    maker.end()
    assert not Session("other", repo).may_write(new)
    assert maker.may_write(new)


def test_sessions_started_or_resumed_in_a_tree_are_never_locked_out(repo, tree):
    assert Session("first", repo).may_write(tree)
    for source in ("startup", "resume", "clear"):
        session = Session(source, tree)
        session.event("SessionStart", source=source)
        session.cwd = repo
        assert session.may_write(tree)
    assert Session("start-not-seen", tree).may_write(tree)

    first = Session("first", repo)
    first.event("SessionEnd", reason="prompt_input_exit")
    first.event("SessionStart", source="resume")
    assert first.may_write(tree)

    # One that began in the shared checkout has walked in.
    visitor = Session("visitor", repo)
    visitor.event("SessionStart", source="startup")
    visitor.cwd = tree
    assert not visitor.may_write(tree)


def test_cleared_session_keeps_its_tree_under_its_new_name(repo, tree):
    before = Session("before", repo)
    assert before.may_write(tree)
    before.event("SessionEnd", reason="clear")
    assert Session("after", repo).may_write(tree)


def test_asking_by_name_gets_a_tree_only_when_it_is_handed_over_or_quiet(repo, tree, git_dir):
    first, second = Session("first", repo), Session("second", repo)
    assert first.may_write(tree)
    assert "wtsafe create feat --takeover" in second.refusal("wtsafe create feat")
    assert second.refusal("wtsafe create feat --takeover") is None
    assert (second.may_write(tree), first.may_write(tree)) == (True, False)

    long_ago = time.time() - claims.QUIET_SECONDS - 5
    os.utime(git_dir / claims.FILE, (long_ago, long_ago))
    assert not first.may_write(tree)
    assert first.refusal("wtsafe create feat") is None
    assert (first.may_write(tree), second.may_write(tree)) == (True, False)


def test_first_opencode_plugin_names_no_session_and_still_works_in_its_tree(repo, tree):
    def refusal(script):
        return payloads.refusal("opencode", {**payloads.shell("opencode", script, repo), "session_id": None})

    assert refusal(f"touch {tree}/x") is None
    assert Session("first", repo).may_write(tree)
    assert refusal("wtsafe create feat --takeover") is None
    assert refusal(f"touch {tree}/x") is None


def test_stored_claim_is_read_a_damaged_one_ignored_and_a_newer_one_kept(repo, tree, git_dir):
    path = git_dir / claims.FILE
    shutil.copy(FIXTURES / "formats/hook-notes-v1" / claims.FILE, path)
    assert (Session("s2", repo).may_write(tree), Session("s1", repo).may_write(tree)) == (False, True)
    path.write_text('{"vers')
    assert Session("s2", repo).may_write(tree)
    assert claims.sessions(git_dir) == ["claude:s2"]
    newer = f'{{"version": {notes.VERSION + 1}}}'
    path.write_text(newer)
    assert Session("s3", repo).may_write(tree)
    assert path.read_text() == newer
