"""A sync that is killed, or loses power, is finished by the next one."""

import pytest

import wtsafe
from tests.support.durability import Syncs, files_in
from tests.support.landing import work
from tests.support.processes import each_kill, lasting
from tests.support.repos import FIXTURES, Repo
from wtsafe.project import Project
from wtsafe.rescue import replace_files
from wtsafe.syncing import journal
from wtsafe.system import process

# Sync gives these only temporary indexes, so all that they leave is objects which nothing refers to.
WORKING_OUT = {"commit-tree", "merge-tree", "hash-object", "read-tree", "write-tree", "update-index"}


def changes_something(event, args):
    if event == "subprocess.Popen" and WORKING_OUT.intersection(args[1]):
        return False
    return lasting(event, args)


def behind_with_work(repo, readme="shop\n"):
    repo.commit({"f": "1\n2\n3\n4\n5\n", "gone": "1"})
    tree = work(repo, "a", {"own": "own", "README.md": readme})
    tree.write({"f": "mine\n2\n3\n4\n5\n", "untracked": "untracked"})
    (repo / "gone").unlink()
    repo.commit({"f": "1\n2\n3\n4\nmain\n", "dir/new": "new", "README.md": "main\n"})
    return tree


@pytest.mark.parametrize("conflict", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_killed_sync(tmp_path, monkeypatch, stride, conflict):
    monkeypatch.setattr(process, "detach", lambda *args: None)
    repo = Repo.init(tmp_path / "world/shop")
    tree = behind_with_work(repo, "mine\n" if conflict else "shop\n")
    old, git_dir = tree.head(), repo / ".git/worktrees/a"

    def sync():
        return wtsafe.sync("a", repo=repo, resolve=conflict).results[0]

    for step in each_kill(tmp_path / "world", sync, stride, changes_something):
        result = sync()
        assert (result.outcome == "conflict") == conflict and not result.failed, (step, result)
        assert (tree / "f").read_text() == "mine\n2\n3\n4\nmain\n", step
        if conflict:
            assert tree.status() == "UU README.md\nA  dir/new\nMM f\nD  gone\n?? untracked", step
            assert (tree.head(), tree.head("MERGE_HEAD")) == (old, repo.head())
        else:
            assert tree.status() == " M f\n?? untracked", step
            assert tree.head("HEAD^") == repo.head() == Project.open(repo).find("a").base
        assert [rescue.tip for rescue in wtsafe.rescues(repo=repo).rescues] == [old], step
        assert not list(git_dir.glob("wtsafe-sync*")) and not (git_dir / "wtsafe-moving").exists()


def kill_before(monkeypatch, name, repo):
    class Killed(BaseException):
        pass

    def kill(*args):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(replace_files, name, kill)
        wtsafe.sync("a", repo=repo)


@pytest.mark.full
def test_work_done_after_a_kill_is_kept(repo, monkeypatch):
    tree = behind_with_work(repo)
    kill_before(monkeypatch, "bring_in", repo)
    assert "wtsafe sync a" in wtsafe.create("a", repo=repo).warnings[0]
    tree.write({"f": "written after the kill"})
    done = wtsafe.sync("a", repo=repo)
    assert (done.results[0].outcome, (tree / "f").read_text()) == ("synced", "written after the kill")
    assert "left without the parent's changes: f" in done.warnings[0]
    old = wtsafe.restore(done.results[0].rescue, repo=repo).path
    assert (old / "f").read_text().startswith("mine")


@pytest.mark.full
def test_git_gc_after_a_kill_takes_nothing_that_is_needed(repo, monkeypatch):
    tree = behind_with_work(repo)
    kill_before(monkeypatch, "bring_in", repo)
    repo.git("gc", "-q", "--prune=now")
    assert wtsafe.sync("a", repo=repo).results[0].outcome == "synced"
    assert (tree.head("HEAD^"), tree.status()) == (repo.head(), " M f\n?? untracked")


def test_each_copy_is_on_disk_before_the_last_one_goes(repo, monkeypatch):
    tree = behind_with_work(repo)
    git_dir = repo / ".git/worktrees/a"
    syncs = Syncs(monkeypatch)

    def rescue_and_journal():
        refs = files_in(repo / ".git/refs/wtsafe")
        return [*refs, *files_in(repo / ".git/objects"), git_dir / "wtsafe-sync.json", git_dir]

    def result():
        branch = repo / ".git/refs/heads/a"
        return [
            tree.path,
            tree / "f",
            tree / "dir",
            tree / "dir/new",
            git_dir / "index",
            branch,
            branch.parent,
        ]

    before_files_go = syncs.before(replace_files, "take_out", rescue_and_journal)
    before_old_files_are_deleted = syncs.before(replace_files, "clear", result)
    wtsafe.sync("a", repo=repo)
    assert before_files_go == before_old_files_are_deleted == [[]]


@pytest.mark.quick
def test_the_first_format_of_the_journal_opens(repo, tmp_path):
    (tmp_path / "wtsafe-sync.json").write_bytes((FIXTURES / "formats/sync-v1.json").read_bytes())
    move = journal.pending(Project.open(repo), tmp_path)
    assert (move.stage, move.on, move.incoming, move.after["gone"]) == ("in", "a", ["f"], [])


def test_a_killed_sync_shows_until_doctor_finishes_it(repo, monkeypatch):
    tree = behind_with_work(repo)
    repo.configure('[gc]\nkeep_rescues = "0s"\n')
    kill_before(monkeypatch, "bring_in", repo)
    assert wtsafe.list_trees(repo=repo).trees[0].operation == "sync"
    assert "wtsafe sync a" in wtsafe.diff("a", repo=repo).warnings[0]
    wtsafe.gc(repo=repo)
    assert len(wtsafe.rescues(repo=repo).rescues) == 1
    findings = [each for check in wtsafe.doctor(repo=repo, fix=True).checks for each in check.findings]
    assert ("unfinished_sync", "fixed") in [(each.rule, each.level) for each in findings]
    assert (tree.head("HEAD^"), tree.status()) == (repo.head(), " M f\n?? untracked")


@pytest.mark.full
def test_removal_after_a_kill_rescues_the_files_that_were_out(repo, monkeypatch):
    behind_with_work(repo)
    kill_before(monkeypatch, "bring_in", repo)
    wtsafe.remove("a", repo=repo, force=True)
    assert (wtsafe.restore("a", repo=repo).path / "f").read_text() == "mine\n2\n3\n4\nmain\n"


@pytest.mark.full
def test_a_killed_sync_is_finished_after_a_rename(repo, monkeypatch):
    tree = behind_with_work(repo)
    kill_before(monkeypatch, "bring_in", repo)
    tree.git("branch", "-m", "b")
    done = wtsafe.sync("b", repo=repo)
    assert (done.results[0].outcome, done.warnings) == ("synced", ())
    assert (tree.head("HEAD^"), tree.status()) == (repo.head(), " M f\n?? untracked")
