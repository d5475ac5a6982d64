"""Around a call that is allowed: the look at the shared checkout, the stash, and a renamed branch."""

import shutil

import pytest

import wtsafe
from tests.support.repos import FIXTURES, Repo, run
from tests.support.sessions import Session
from wtsafe.agents import notes, shared_changes
from wtsafe.agents.rules import stash
from wtsafe.project import Project


@pytest.fixture
def tree(repo):
    return Repo(wtsafe.create("feat", repo=repo).path)


@pytest.fixture
def session(tree):
    return Session("mine", tree)


def script(tree, text):
    tree.write({"run.sh": text})
    return "sh run.sh"


def test_agent_hears_once_what_its_script_did_to_the_shared_checkout(repo, tree, session):
    repo.write({"draft.md": "a person's, from before"})
    told = session.run(script(tree, f"echo x > '{repo}/new ü.txt'; rm {repo}/README.md"))
    assert "changed while your command ran: 'README.md', 'new ü.txt'." in told
    assert "wtsafe create my-branch --carry" in told
    assert session.run("true") == ""
    assert "moved to other" in session.run(script(tree, f"git -C {repo} switch -qc other; true"))
    assert session.run("true") == ""


@pytest.mark.full
def test_advice_carries_the_change_to_a_tree(repo, tree, session):
    told = session.run(script(tree, f"echo x > {repo}/stray.txt"))
    assert session.run(told.split("\n")[1].rpartition(":  ")[2]) == ""
    assert repo.status() == ""
    assert Repo(wtsafe.path("my-branch", repo=repo).path).status() == "?? stray.txt"


def test_agent_is_not_blamed_for_a_landing(repo, tree, session):
    repo.write({"draft.md": "a person's"})
    tree.commit({"README.md": "new", "added.txt": "x"})
    session.begin("npm test")
    wtsafe.land("feat", repo=repo)
    assert (repo / "added.txt").exists()
    assert session.end() == ""


def test_plain_pull_is_allowed_and_is_no_change(clone, tmp_path):
    clone.commit({"new.txt": ""})
    clone.git("push", "-q")
    clone.git("reset", "-q", "--hard", "HEAD~1")
    wtsafe.guard_install(repo=clone)
    assert Session("mine", clone).run("git pull -q") == ""
    assert (clone / "new.txt").exists()


def test_stash_is_pushed_and_popped_only_where_the_pop_gets_its_own_entry(repo, tree, session):
    peer = Repo(wtsafe.create("peer", repo=repo).path)
    peer.write({"README.md": "theirs"})
    peer.git("stash")
    both = "git stash -q && git status && git stash pop -q"
    # With nothing to save, the push makes no entry, and the pop would take theirs.
    assert session.refusal(both)
    tree.write({"untracked.txt": ""})
    assert session.refusal(both)
    tree.write({"README.md": "mine"})
    assert session.refusal(f"git commit -am x; {both}")
    assert session.refusal(f"{both}; git stash pop")

    other = Session("theirs", peer)
    session.begin(both)
    assert "is about to pop the stash" in other.refusal("git stash")
    run("sh", "-c", both, cwd=tree)
    session.end()
    assert other.refusal("git stash") is None
    assert (tree / "README.md").read_text() == "mine"
    assert "on peer" in repo.git("stash", "list")


def test_registry_follows_a_renamed_branch(repo, tree, session):
    tree.commit({"a.txt": ""})
    wtsafe.create("child", "feat", repo=repo)
    session.run("git branch -m better")
    entries = {entry.branch: entry for entry in Project.open(repo).entries()}
    assert sorted(entries) == ["better", "child"]
    assert (entries["better"].path, entries["child"].parent) == (str(tree), "better")
    assert "is the tree of better" in session.refusal("git switch main")

    # In the same call as the rename, the hook has had no turn yet.
    tree.git("branch", "-m", "best")
    wtsafe.land("best", repo=repo)
    assert (repo / "a.txt").exists()
    assert wtsafe.path("best", repo=repo).path == tree.path


def test_switch_to_another_branch_is_not_taken_for_a_rename(repo, tree):
    tree.try_git("switch", "-qc", "other")
    tree.git("branch", "-D", "feat")
    with pytest.raises(wtsafe.WtsafeError, match="other has no tree"):
        wtsafe.path("other", repo=repo)


def test_stored_notes_are_read(repo, tree):
    state = Project.open(repo).state
    samples = FIXTURES / "formats/hook-notes-v1"
    for name in (stash.HOLD_FILE, shared_changes.DELETED_FILE):
        shutil.copy(samples / name, state.dir)
    (state.dir / notes.FOLDER).mkdir()
    shutil.copy(samples / "call.json", notes.of_agent(state, "claude:s1"))
    (repo / "README.md").unlink()
    assert Session("s1", repo).end() == ""
    assert not Session("s2", repo).may_write(tree)
    assert "the agent on peer" in Session("s1", tree).refusal("git stash")
