"""Carry and the watchdog's repair, in a shared checkout that others use too."""

import os
import shutil

import pytest

from tests.support.repos import FIXTURES, Repo
from tests.support.states import fingerprint, in_objects, new_tree
from wtsafe import Refused, create, rescues, restore
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import carry, journal, replace_files, shared_checkout


def put_back(repo):
    return shared_checkout.put_back(Project.open(repo), Reporter())


@pytest.fixture
def drifted(repo):
    repo.git("switch", "-q", "-c", "drift")
    repo.commit({"feature": "1"})
    repo.write({"README.md": "edited\n", "new": "1"})
    return repo


@pytest.mark.quick
def test_carry_lists_what_moved_and_leaves_what_is_the_checkouts_own(repo):
    repo.write({"README.md": "edited\n", ".env": "1", ".wtsafe.toml": "", "src/new": "2"})
    Repo.init(repo / "nested")
    repo.git("init", "-q", "--bare", "--template=", "bare.git")
    made = create("work", repo=repo, carry=True)
    assert made.carried == ("README.md", "src/new")
    assert repo.git("status", "--short") == "?? .wtsafe.toml\n?? bare.git/\n?? nested/"
    assert (repo / ".env").exists()
    assert sorted(os.listdir(made.path)) == [".git", ".gitignore", "README.md", "src"]
    assert not carry.unfinished(Project.open(repo), "work")


def test_carry_with_nothing_to_move_makes_no_rescue(repo):
    assert new_tree(repo, carry=True).head() == repo.head()
    assert not rescues(repo=repo).rescues


def test_a_carry_can_be_had_again_on_another_branch(repo):
    repo.write({"theirs": "1"})
    (new_tree(repo, carry=True) / "theirs").unlink()
    assert (restore(rescues(repo=repo).rescues[0].id, repo=repo).path / "theirs").exists()


def test_an_operation_in_progress_stops_both(drifted):
    drifted.git("bisect", "start")
    before = fingerprint(drifted)
    for action in (lambda: put_back(drifted), lambda: new_tree(drifted, carry=True)):
        with pytest.raises(Refused, match="bisect"):
            action()
    assert fingerprint(drifted) == before


@pytest.mark.quick
def test_a_clean_drift_needs_no_rescue(repo):
    repo.git("switch", "-q", "-c", "drift")
    (repo / "README.md").unlink()
    repo.commit({"README.md/now-a-folder": "1"})
    assert put_back(repo) == shared_checkout.Repair()
    assert (repo.branch(), repo.status(), (repo / "README.md").read_text()) == ("main", "", "shop\n")


def test_edits_on_the_protected_branch_are_not_taken(repo):
    repo.write({"new": "1"})
    assert put_back(repo) == shared_checkout.Repair() and repo.status() == "?? new"


def test_detached_commits_are_rescued_for_ever(repo):
    repo.git("switch", "-q", "--detach")
    commit = repo.commit({"a": "1"})
    repair = put_back(repo)
    assert rescues(repo=repo).rescues[0].expires_at is None
    back = Repo(restore(repair.rescue_id, repo=repo).path)
    assert (back.head(), back.branch()) == (commit, "rescued")


def test_it_can_return_detached_at_the_upstream(clone):
    clone.configure('[watchdog]\nreturn_to = "detached"\n')
    clone.commit({"local": "1"})
    clone.git("switch", "-q", "-c", "drift")
    put_back(clone)
    assert (clone.branch(), clone.head(), clone.status()) == ("", clone.head("origin/main"), "")


@pytest.mark.parametrize("name", ["conf", "conf/local", ".wtsafe.toml"])
def test_it_stops_rather_than_overwrite_what_stays(repo, name):
    repo.git("branch", "drift")
    repo.commit({"conf": "theirs", ".wtsafe.toml": ""})
    repo.git("switch", "-q", "drift")
    repo.write({".git/info/exclude": "conf\n", name: "# mine"})
    before = fingerprint(repo)
    with pytest.raises(Refused, match=name):
        put_back(repo)
    assert fingerprint(repo) == before and not rescues(repo=repo).rescues


@pytest.mark.parametrize("moment", ["before the move", "during the move", "staged"])
def test_a_change_during_the_repair_stops_it_without_harm(drifted, monkeypatch, moment):
    owner, name = (os, "rename") if moment == "during the move" else (replace_files, "prepare")
    real, expected = getattr(owner, name), []

    def write_first(*args):
        if not expected:
            expected.append(True)
            if moment == "staged":
                drifted.git("add", "new")
            else:
                drifted.write({"new": "2"})
            expected.append(fingerprint(drifted))
        real(*args)

    monkeypatch.setattr(owner, name, write_first)
    with pytest.raises(Refused, match="changed"):
        put_back(drifted)
    assert fingerprint(drifted) == expected[1]
    assert drifted.branch() == "drift" and not rescues(repo=drifted).rescues


def test_writes_after_the_last_check_are_kept_too(drifted, monkeypatch):
    real = replace_files.bring_in
    with open(drifted / "new", "a", buffering=1) as still_open:

        def write_first(*args):
            still_open.write("late\n")
            drifted.write({"README.md": "written anew\n"})
            return real(*args)

        monkeypatch.setattr(replace_files, "bring_in", write_first)
        repair = put_back(drifted)
    back = restore(repair.rescue_id, repo=drifted).path
    assert (drifted / "README.md").read_text() == "written anew\n"
    assert ((back / "README.md").read_text(), (back / "new").read_text()) == ("edited\n", "1late\n")


def test_a_file_that_stays_open_follows_the_carry(repo):
    with open(repo / "log", "w") as log:
        tree = new_tree(repo, carry=True)
        log.write("late")
    assert (tree / "log").read_text() == "late"


def test_a_sparse_shared_checkout_stays_sparse(repo):
    repo.commit({"in/a": "1", "out/b": "1"})
    repo.git("switch", "-q", "-c", "drift")
    repo.commit({"in/a": "2", "out/b": "2"})
    repo.git("sparse-checkout", "set", "in")
    put_back(repo)
    assert (repo.status(), (repo / "in/a").read_text(), (repo / "out").exists()) == ("", "1", False)


def test_a_journal_and_a_carry_note_in_the_first_format_are_read(repo):
    project = Project.open(repo)
    (project.state.dir / "carries").mkdir(parents=True)
    shutil.copy(FIXTURES / "formats/v1/evacuation.json", project.state.dir)
    shutil.copy(FIXTURES / "formats/v1/carry.json", project.state.dir / "carries/20260101-000000-00000000")
    assert journal.pending(project).paths == ["README.md", "new"]
    assert carry.unfinished(project, "work")


@pytest.mark.parametrize("action", ["carry", "repair"])
def test_what_stays_is_still_ignored_when_its_rule_has_left(repo, action):
    repo.commit({"conf/open": "1"})
    repo.git("switch", "-q", "-c", "drift")
    repo.write({".gitignore": "*.pem\nconf/\nkeys/\n.env\n"})
    repo.write(dict.fromkeys(["my key.pem", "conf/key", "keys/a", "keys/b", ".env"], "hush"))
    put_back(repo) if action == "repair" else new_tree(repo, carry=True)
    assert repo.status() == ""
    assert (repo / ".git/info/exclude").read_text().endswith("\n/conf/key\n/keys/\n/my\\ key.pem\n")
    repo.write({"conf/new": "1"})
    assert create("next", repo=repo, carry=True).carried == ("conf/new",)
    assert not in_objects(repo, "hush")


def test_an_edit_to_what_the_protected_branch_ignores_stays_though_the_other_one_tracks_it(repo):
    repo.commit({".gitignore": "keys\n"})
    repo.git("switch", "-q", "-c", "drift")
    repo.commit({".gitignore": "", "keys": "sample"})
    repo.write({"keys": "hush", "new": "1"})
    assert put_back(repo).paths == ("new",)
    assert ((repo / "keys").read_text(), repo.status()) == ("hush", "") and not in_objects(repo, "hush")
