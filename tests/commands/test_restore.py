import json
import shutil
import socket

import pytest

from tests.support.npm import npm_repo
from tests.support.processes import at_once, killed_at
from tests.support.repos import FIXTURES, Repo
from tests.support.states import new_tree
from wtsafe import Refused, UsageError, WtsafeError, create, drop_rescue, remove, rescues, restore


def rescued(repo, files=None, branch="work"):
    new_tree(repo, branch).write(files or {"new": "1"})
    return remove(branch, repo=repo, force=True).results[0].rescue


@pytest.mark.quick
def test_a_branch_means_its_latest_rescue_and_an_id_means_that_one(repo):
    first, second = rescued(repo, {"new": "1"}), rescued(repo, {"new": "2"})
    assert [record.id for record in rescues(repo=repo).rescues] == [first.id, second.id]
    assert (restore("work", repo=repo).path / "new").read_text() == "2"
    older = restore(first.id, repo=repo)
    assert (older.branch, (older.path / "new").read_text()) == ("work-restored", "1")
    assert "has a tree" in older.warnings[0]


def test_a_branch_that_has_moved_is_left_where_it_is(repo):
    record = rescued(repo)
    moved = repo.commit({"later": "1"})
    repo.git("branch", "work", moved)
    back = Repo(restore("work", repo=repo).path)
    assert (back.branch(), back.head(), back.status()) == ("work-restored", record.head, "?? new")
    assert repo.head("work") == moved


def test_a_named_branch_that_is_in_use_is_refused(repo):
    rescued(repo)
    with pytest.raises(Refused, match="protected"):
        restore("work", repo=repo, branch="main")


@pytest.mark.quick
def test_restoring_twice_finds_the_tree_and_keeps_later_edits(repo):
    rescued(repo)
    path = restore("work", repo=repo).path
    (path / "new").write_text("later")
    assert restore("work", repo=repo).path == path
    assert (path / "new").read_text() == "later"


def test_a_tree_that_needed_no_rescue_comes_back_too(repo):
    new_tree(repo)
    start = repo.head()
    remove("work", repo=repo)
    repo.commit({"later": "1"})
    assert Repo(restore("work", repo=repo).path).head() == start


def test_a_failed_set_up_keeps_the_rescue_and_the_next_restore_finishes(repo):
    record = rescued(repo, {".env": "1", "new": "2"})
    repo.configure("[trees]\nsetup = ['test -e fixed']\n")
    with pytest.raises(WtsafeError):
        restore("work", repo=repo)
    with pytest.raises(Refused):
        drop_rescue(record.id, repo=repo)
    Repo(record.path).write({"fixed": "", "new": "edited"})
    back = restore("work", repo=repo).path
    assert ((back / "new").read_text(), (back / ".env").read_text()) == ("edited", "1")
    assert (restore(record.id, repo=repo, branch="again", scripts=False).path / "new").read_text() == "2"


def test_set_up_commands_run_but_do_not_overwrite_what_was_rescued(repo):
    repo.configure(
        "[trees]\nsetup = ['echo default | tee .env new .env.d/x; echo >>$WTSAFE_SHARED/.env.runs; true']\n"
    )
    rescued(repo, {".env": "mine", "new": "mine", ".env.d/x": "mine"})
    back = restore("work", repo=repo).path
    assert {(back / name).read_text() for name in (".env", "new", ".env.d/x")} == {"mine"}
    assert (repo / ".env.runs").read_text() == "\n\n" and not rescues(repo=repo).rescues


def test_a_lost_archive_is_reported_and_the_rescue_stays(repo):
    shutil.rmtree(rescued(repo, {".env": "1", "new": "2"}).archive)
    back = restore("work", repo=repo)
    assert "archive" in back.warnings[0] and (back.path / "new").exists()
    assert rescues(repo=repo).rescues


def test_drop_takes_one_rescue_and_never_guesses(repo):
    first, second = rescued(repo), rescued(repo)
    with pytest.raises(UsageError):
        drop_rescue("work", repo=repo)
    drop_rescue(first.id, repo=repo)
    assert rescues(repo=repo).rescues == (second,)
    drop_rescue("work", repo=repo)
    with pytest.raises(WtsafeError, match="no rescue"):
        restore("work", repo=repo)


@pytest.mark.repeats
@pytest.mark.parametrize("name", ["", "*", "../x", "--all", "a b\n"])
def test_an_odd_name_is_no_rescue(repo, name):
    rescued(repo)
    with pytest.raises(WtsafeError, match="no rescue"):
        restore(name, repo=repo)


def test_simultaneous_restores_make_one_tree(repo):
    record = rescued(repo)
    results = at_once([["restore", record.id]] * 3, repo)
    assert {result.stdout for result in results} == {f"{record.path}\n"}


def test_the_list_shows_each_rescue_with_its_expiry(repo):
    record = rescued(repo)
    assert record.expires_at in repo.wtsafe("restore").stdout
    assert json.loads(repo.wtsafe("restore", "--json").stdout)["rescues"][0]["id"] == record.id


def test_plain_git_reads_a_rescue(repo):
    tree = new_tree(repo)
    tree.write({"README.md": "staged\n"})
    tree.git("add", "-A")
    tree.write({"README.md": "unstaged\n"})
    record = remove("work", repo=repo, force=True).results[0].rescue
    repo.git("stash", "apply", "--index", record.ref)
    assert (repo.git("show", ":README.md"), (repo / "README.md").read_text()) == ("staged", "unstaged\n")


def test_a_newer_rescue_is_left_alone(repo):
    commit = repo.git("commit-tree", "-m", "wtsafe: rescue x", "-m", '{"version": 2}', "HEAD^{tree}")
    repo.git("update-ref", "refs/wtsafe/rescue/x", commit)
    assert "newer" in rescues(repo=repo).warnings[0]
    with pytest.raises(WtsafeError, match="newer"):
        drop_rescue("x", repo=repo)


def test_a_rescue_in_the_first_format_is_restored(repo):
    repo.git("fetch", "-q", FIXTURES / "formats/v1/rescue.bundle", "refs/wtsafe/*:refs/wtsafe/*")
    back = Repo(restore("drift", repo=repo).path)
    assert back.status() == "MM README.md\n?? new"
    assert ((back / "new").read_bytes(), (back / "new").stat().st_mode & 0o777) == (b"a\r\n", 0o600)


def test_an_install_script_does_not_overwrite_what_was_rescued(tmp_path):
    repo = npm_repo(tmp_path / "app", scripts={"postinstall": "echo default | tee .env new"})
    rescued(repo, {".env": "mine", "new": "mine"})
    back = restore("work", repo=repo, deps="install").path
    assert {(back / name).read_text() for name in (".env", "new")} == {"mine"}


def test_a_clone_inside_a_dependency_folder_outlasts_the_fresh_install(tmp_path):
    repo = npm_repo(tmp_path / "app")
    commit = Repo.init(new_tree(repo) / "node_modules/fork").head()
    remove("work", repo=repo)
    back = restore("work", repo=repo, deps="install").path
    assert Repo(back / "node_modules/fork").head() == commit and (back / "node_modules/greet").is_dir()


def test_an_archived_socket_does_not_stop_a_restore(repo, monkeypatch):
    repo.configure("[trees]\nsetup = ['true']\n")
    tree = new_tree(repo)
    tree.write({".env": "mine"})
    with monkeypatch.context() as inside, socket.socket(socket.AF_UNIX) as server:
        inside.chdir(tree)  # a socket's path must be short
        server.bind("dev.sock")
    remove("work", repo=repo)
    assert (restore("work", repo=repo).path / ".env").read_text() == "mine"


def test_a_branch_whose_folder_has_become_a_branch_gets_a_flat_name(repo):
    rescued(repo, branch="feat/a")
    repo.git("branch", "feat")
    assert restore("feat/a", repo=repo).branch == "feat-a-restored"


def test_nested_work_comes_back_after_create_has_finished_a_killed_restore(repo):
    Repo.init(repo / "inner")
    repo.configure('[repo]\nnested = ["inner"]')
    Repo(create("work", repo=repo).path).write({"outer.txt": "1", "inner/draft.txt": "nested work"})
    rescue = remove("work", repo=repo, force=True).results[0].rescue
    assert killed_at(1, lambda: restore("work", repo=repo), lambda _, args: "post-checkout" in str(args[1:2]))
    assert rescue.id in create("work", repo=repo).warnings[0]
    assert "rescued work is in" in restore(rescue.id, repo=repo).warnings[-1]
    assert [path.read_text() for path in repo.path.parent.glob("*.worktrees/*/draft.txt")] == ["nested work"]
