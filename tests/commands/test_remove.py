import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import at_once, sleeper, wait_for
from tests.support.repos import Repo, run
from tests.support.states import fingerprint, in_objects, listing, new_tree, prune
from wtsafe import Refused, WtsafeError, create, remove, rescues, restore, sync_deps
from wtsafe.project import Project


def remove_one(repo, name="work", **options):
    return remove(name, repo=repo, **options).results[0]


def refusal(repo, name="work", **options):
    with pytest.raises(Refused) as caught:
        remove(name, repo=repo, **options)
    return caught.value


def reachable(repo, commit):
    return bool(repo.git("for-each-ref", "--contains", commit))


@pytest.mark.quick
def test_an_unused_tree_goes_with_its_branch_and_twice_is_no_error(repo):
    tree = new_tree(repo)
    done = remove_one(repo)
    assert (done.outcome, done.branch_deleted, done.rescue) == ("removed", True, None)
    assert not tree.path.exists() and not repo.worktrees() and not Project.open(repo).entries()
    assert remove_one(repo).outcome == "absent"
    wait_for(lambda: not os.listdir(Project.open(repo).storage.trash))


@pytest.mark.quick
def test_an_unlanded_branch_stays(repo):
    commit = new_tree(repo).commit({"a": "1"})
    done = remove_one(repo)
    assert (done.branch_deleted, done.rescue, repo.head("work")) == (False, None, commit)


def test_a_squashed_branch_goes_but_its_commits_come_back(repo):
    commit = new_tree(repo).commit({"a": "1"})
    repo.commit({"a": "1"}, "squash")
    assert remove_one(repo).branch_deleted
    prune(repo)
    back = Repo(restore("work", repo=repo).path)
    assert (back.branch(), back.head()) == ("work", commit)


@pytest.mark.quick
def test_an_untracked_file_that_status_hides_is_named(repo):
    repo.git("config", "status.showUntrackedFiles", "no")
    tree = new_tree(repo)
    tree.write({"new.py": "x"})
    error = refusal(repo)
    assert error.code == "uncommitted_work" and "new.py" in error.message and "--force" in error.hint
    assert (tree / "new.py").exists()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_to_a_flagged_file_is_uncommitted_work(repo, flag):
    tree = new_tree(repo)
    tree.git("update-index", flag, "README.md")
    tree.write({"README.md": "mine\n"})
    assert "README.md" in refusal(repo).message


def test_another_owner_needs_takeover_even_with_force(repo):
    new_tree(repo, owner="agent1")
    assert refusal(repo, owner="agent2", force=True).code == "other_owner"
    assert remove_one(repo, owner="agent2", takeover=True).outcome == "removed"


def test_a_busy_tree_is_refused_but_the_callers_shell_does_not_count(repo):
    tree = new_tree(repo)
    with sleeper(tree) as child:
        assert str(child.pid) in refusal(repo).message
    assert "removed" in run("sh", "-c", "wtsafe remove work | cat; true", cwd=tree).stdout
    assert not tree.path.exists()


def test_a_locked_tree_is_refused(repo):
    repo.git("worktree", "lock", "--reason", "on a stick", new_tree(repo))
    assert "on a stick" in refusal(repo).message


def test_other_worktrees_are_never_removed(repo, tmp_path):
    repo.git("worktree", "add", "-q", "-b", "theirs", tmp_path / "theirs")
    assert refusal(repo, "theirs", force=True).code == "not_a_tree"
    assert refusal(repo, "main", force=True).code == "not_a_tree"
    tree = new_tree(repo)
    repo.git("worktree", "add", "-q", "-b", "inside", tree / "inside")
    assert refusal(repo, force=True).code == "foreign_worktree"


def test_one_refusal_does_not_stop_the_others(repo):
    new_tree(repo, "a").write({"x": "1"})
    other = new_tree(repo, "b")
    assert "removed the tree of b" in refusal(repo, ["a", "b"]).message
    assert not other.path.exists()


def test_commits_on_a_detached_head_in_the_reflog_and_under_own_refs_survive(repo):
    tree = new_tree(repo)
    tree.git("checkout", "-q", "--detach")
    abandoned = tree.commit({"a": "1"})
    private = tree.git("commit-tree", "-m", "private", "HEAD^{tree}")
    tree.git("update-ref", "refs/worktree/mine", private)
    tree.git("checkout", "-q", "--detach", "main")
    detached = tree.commit({"b": "2"})
    assert remove_one(repo).rescue
    prune(repo)
    assert all(reachable(repo, commit) for commit in (abandoned, private, detached))
    back = Repo(restore("work", repo=repo).path)
    prune(repo)
    assert (back.head(), back.branch(), back.head("refs/worktree/mine")) == (detached, "", private)
    assert abandoned in back.git("rev-list", "-g", "HEAD")


def test_ignored_files_and_clones_are_archived_and_named_but_dependencies_dropped(repo):
    repo.commit({".gitignore": "node_modules/\n.env\n*.db\nvendor/\ncache/\n"})
    tree = new_tree(repo)
    tree.write(
        {".env": "KEY=hush", "notes.db": "hush", "node_modules/x/i.js": "", "vendor/node_modules/y": ""}
    )
    tree.write({"cache/CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55", "cache/big": ""})
    commit = Repo.init(tree / "vendor/lib").head()
    run("git", "init", "-q", tree / "vendor/no-commit")

    done = repo.wtsafe("remove", "work", "--json")

    assert all(name in done.stderr for name in (".env", "notes.db", "vendor/lib/"))
    archive = Path(json.loads(done.stdout)["results"][0]["rescue"]["archive"])
    assert archive.stat().st_mode & 0o777 == 0o700
    assert not [*archive.rglob("node_modules"), *archive.rglob("cache")]
    assert not in_objects(repo, "hush")
    back = Repo(restore("work", repo=repo).path)
    assert (back / ".env").read_text() == "KEY=hush" and Repo(back / "vendor/lib").head() == commit
    assert (back / "vendor/no-commit/.git").is_dir()


def test_dependencies_and_an_unedited_copy_need_no_rescue(repo):
    repo.write({".env": "A=1"})
    new_tree(repo).write({".env": "A=1", "node_modules/x/i.js": ""})
    assert remove_one(repo).rescue is None


def test_a_file_ignored_on_either_branch_stays_out_of_git(repo):
    tree = new_tree(repo)
    repo.commit({"conf/.gitignore": "keys/\n"})
    tree.write({".gitignore": "", ".env": "hush 1", "conf/keys/k": "hush 2", "conf/open": "public"})
    before = fingerprint(tree)
    remove_one(repo, force=True)
    assert in_objects(repo, "public") and not in_objects(repo, "hush")
    assert fingerprint(Repo(restore("work", repo=repo).path)) == before


def test_what_a_filter_strips_is_rescued_though_git_calls_the_tree_clean(repo):
    repo.git("config", "filter.strip.clean", "grep -v output")
    repo.commit({".gitattributes": "*.nb filter=strip\n", "a.nb": "code\n"})
    new_tree(repo, "untouched")
    assert remove_one(repo, "untouched").rescue is None
    tree = new_tree(repo)
    tree.write({"a.nb": "code\noutput\n"})
    tree.git("add", "a.nb")
    assert tree.status() == ""
    remove_one(repo)
    assert (restore("work", repo=repo).path / "a.nb").read_text() == "code\noutput\n"


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_a_conflict_comes_back_and_can_be_finished(repo, command):
    tree = new_tree(repo)
    tree.commit({"README.md": "mine\n"})
    repo.commit({"README.md": "theirs\n"})
    assert tree.try_git(command, "main").returncode
    before = fingerprint(tree)
    assert command in refusal(repo).message
    remove_one(repo, force=True)
    prune(repo)
    back = Repo(restore("work", repo=repo, guard=False).path)
    assert fingerprint(back) == before
    back.write({"README.md": "both\n"})
    back.git("add", "README.md")
    back.git(command, "--continue")
    assert (back.branch(), back.git("show", "work:README.md")) == ("work", "both")


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_tree_comes_back_sparse(repo, index):
    repo.commit({"in/a": "1", "out/deep/b": "2"})
    tree = new_tree(repo)
    tree.git("sparse-checkout", "set", index, "in")
    tree.write({"in/a": "edited"})
    before = fingerprint(tree)
    remove_one(repo, force=True)
    back = Repo(restore("work", repo=repo).path)
    assert fingerprint(back) == before
    assert (back.git("sparse-checkout", "list"), back.status()) == ("in", " M in/a")


def test_an_orphan_branch_with_no_commit_comes_back(repo):
    tree = new_tree(repo)
    tree.git("checkout", "-q", "--orphan", "pages")
    before = fingerprint(tree)
    remove_one(repo, force=True)
    back = Repo(restore("work", repo=repo).path)
    assert (fingerprint(back), back.branch()) == (before, "pages")


def test_submodule_commits_and_edits_are_rescued(repo, tmp_path):
    repo.git("submodule", "add", "-q", Repo.init(tmp_path / "lib"), "lib")
    repo.commit({})
    new_tree(repo, "untouched").git("submodule", "update", "-q", "--init")
    assert remove_one(repo, "untouched").rescue is None

    tree = new_tree(repo)
    tree.git("submodule", "update", "-q", "--init")
    commit = Repo(tree / "lib").commit({"fix": "1"})
    tree.commit({}, "bump")
    assert "submodule commits" in remove_one(repo).rescue.holds
    back = Repo(restore("work", repo=repo).path)
    assert Repo(back / "lib").head() == commit

    back.write({"lib/fix": "2"})
    refusal(repo)
    remove_one(repo, force=True)
    elsewhere = Repo(restore("work", repo=repo, branch="other").path / "lib")
    assert (elsewhere.head(), elsewhere.status()) == (commit, " M fix")


def test_nested_trees_go_and_come_back_with_the_outer_one(repo):
    repo.commit({".gitignore": "apps/\n"})
    api, web = Repo.init(repo / "apps/api"), Repo.init(repo / "apps/web")
    tree = new_tree(repo, nested=["all"])
    tree.write({"apps/api/new": "work"})
    commit = Repo(tree / "apps/web").commit({"a": "1"})
    assert "new" in refusal(repo).message
    assert len(web.worktrees()) == 1
    remove_one(repo, force=True)
    assert not api.worktrees() and not web.worktrees()
    back = restore("work", repo=repo).path
    assert (Repo(back / "apps/api").status(), Repo(back / "apps/web").head()) == ("?? new", commit)
    assert not rescues(repo=api).rescues


def test_links_are_never_followed(repo, tmp_path):
    Repo(tmp_path).write({"sentinel/deep/file": "x"})
    repo.write({"node_modules/x/i.js": "1"})
    (tmp_path / "sentinel/deep").chmod(0o500)
    before = listing(tmp_path / "sentinel"), listing(repo / "node_modules")
    tree = new_tree(repo)
    (tree / "node_modules").symlink_to(repo / "node_modules")
    (tree / "outside").symlink_to(tmp_path / "sentinel")
    (tree / ".env").symlink_to(tmp_path / "sentinel")
    remove_one(repo, force=True)
    repo.wtsafe("restore", "work", "--drop")
    wait_for(lambda: not os.listdir(Project.open(repo).storage.trash))
    assert (listing(tmp_path / "sentinel"), listing(repo / "node_modules")) == before


def test_a_missing_tree_needs_force_and_its_index_is_saved(repo):
    tree = new_tree(repo)
    tree.write({"staged": "1"})
    tree.git("add", "staged")
    shutil.rmtree(tree)
    assert refusal(repo).code == "tree_missing"
    remove_one(repo, force=True)
    prune(repo)
    assert Repo(restore("work", repo=repo).path).status() == "A  staged"


def test_what_a_process_writes_after_a_forced_removal_comes_back(repo):
    tree = new_tree(repo)
    with subprocess.Popen(
        ["sh", "-c", "read _; echo late >late; echo more >>README.md"], cwd=tree, stdin=-1
    ) as writer:
        remove_one(repo, force=True)
        writer.communicate(b"\n")
    back = restore("work", repo=repo).path
    assert ((back / "late").read_text(), (back / "README.md").read_text()) == ("late\n", "shop\nmore\n")


def test_what_the_caller_writes_to_an_open_file_after_the_removal_comes_back(repo):
    with open(new_tree(repo) / "log", "w") as log:
        remove_one(repo, force=True)
        log.write("late")
    assert (restore("work", repo=repo).path / "log").read_text() == "late"


def test_tear_down_runs_and_what_it_writes_after_the_checks_is_rescued(repo):
    repo.configure("[trees]\nteardown = ['echo $WTSAFE_BRANCH >late']\n")
    new_tree(repo)
    remove_one(repo)
    assert (restore("work", repo=repo).path / "late").read_text() == "work\n"


@pytest.mark.parametrize("trusted_later", [False, True])
def test_a_tree_without_scripts_is_torn_down_only_once_it_has_been_set_up(repo, tmp_path, trusted_later):
    repo.configure("[trees]\nteardown = ['sh down.sh']\n")
    repo.commit({"down.sh": f"touch '{tmp_path}/ran'"})
    create("work", repo=repo, scripts=False)
    create("work", repo=repo)
    sync_deps("work", repo=repo, scripts=trusted_later)
    warnings = remove("work", repo=repo).warnings
    assert (tmp_path / "ran").exists() == trusted_later
    assert ("`sh down.sh` was not run" in str(warnings)) != trusted_later


def test_a_failed_tear_down_keeps_the_tree_unless_forced(repo):
    repo.configure("[trees]\nteardown = ['exit 7']\n")
    tree = new_tree(repo)
    with pytest.raises(WtsafeError, match="exited 7"):
        remove_one(repo)
    assert tree.path.exists()
    assert "exited 7" in remove("work", repo=repo, force=True).warnings[0]


@pytest.mark.parametrize("blocked", ["ref", "archive"])
def test_nothing_is_removed_if_the_rescue_fails(repo, blocked):
    tree = new_tree(repo)
    tree.write({"new": "1", ".env": "2"})
    before = fingerprint(tree)
    obstacle = repo / ".git/refs/wtsafe" if blocked == "ref" else Project.open(repo).storage.archives
    obstacle.write_text(repo.head() + "\n")
    with pytest.raises(WtsafeError, match="was not removed"):
        remove_one(repo, force=True)
    assert fingerprint(tree) == before
    assert [entry.phase for entry in Project.open(repo).entries()] == ["ready"]
    assert "locked" not in repo.git("worktree", "list")


def test_a_disk_that_fills_while_archiving_leaves_the_tree_whole(repo, monkeypatch):
    tree = new_tree(repo)
    tree.write({"new": "1", ".env.a": "2", ".env.b": "3"})
    before, rename = fingerprint(tree), os.rename

    def full(source, target):
        if str(target).endswith("files/.env.b"):
            raise OSError(28, "No space left on device")
        rename(source, target)

    monkeypatch.setattr(os, "rename", full)
    with pytest.raises(WtsafeError) as caught:
        remove_one(repo, force=True)
    assert caught.value.code == "disk_full"
    assert fingerprint(tree) == before and not rescues(repo=repo).rescues


def test_an_archive_on_another_filesystem_is_a_copy(repo, monkeypatch):
    tree = new_tree(repo)
    tree.write({"new": "1", ".env": "2", ".env.d/deep/x": "3"})
    (tree / ".env.d/link").symlink_to("deep")
    (tree / ".env.d/deep").chmod(0o500)
    before, rename = fingerprint(tree), os.rename

    def across(source, target):
        if ("/archives/" in str(source)) != ("/archives/" in str(target)):
            raise OSError(18, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", across)
    remove_one(repo, force=True)
    assert fingerprint(Repo(restore("work", repo=repo).path)) == before


def test_the_stash_is_left_alone(repo):
    other = new_tree(repo, "other")
    other.write({"README.md": "stashed\n"})
    other.git("stash")
    stash = repo.git("stash", "list", "--format=%H")
    new_tree(repo).write({"README.md": "removed\n"})
    remove_one(repo, force=True)
    repo.write({"README.md": "carried\n"})
    new_tree(repo, "carrier", carry=True)
    assert repo.git("stash", "list", "--format=%H") == stash
    other.git("stash", "pop")
    assert (other / "README.md").read_text() == "stashed\n"


def test_simultaneous_removals_make_one_rescue(repo):
    new_tree(repo).write({"new": "1"})
    results = at_once([["remove", "work", "--force", "--json"]] * 4, repo)
    outcomes = sorted(json.loads(result.stdout)["results"][0]["outcome"] for result in results)
    assert outcomes == ["absent", "absent", "absent", "removed"]
    assert len(rescues(repo=repo).rescues) == 1


@pytest.mark.quick
def test_the_printed_restore_command_works(repo, tmp_path):
    new_tree(repo).write({"new": "kept"})
    assert repo.wtsafe("remove", "work", check=False).returncode == 3
    printed = run("wtsafe", "remove", "work", "--force", "--repo", repo).stdout
    assert "kept until 20" in printed
    assert (
        run("sh", "-c", printed.split("restore:")[1].strip() + " && cat new", cwd=tmp_path).stdout == "kept"
    )


@pytest.mark.parametrize("away", ["rebase main", "switch --detach main"])
def test_what_the_trees_branch_ignores_stays_out_of_git_while_head_is_elsewhere(repo, away):
    tree = new_tree(repo)
    tree.commit({"README.md": "mine\n"})
    tree.commit({".gitignore": "key.pem\n"})
    repo.commit({"README.md": "theirs\n"})
    tree.write({"key.pem": "hush"})
    tree.try_git(*away.split())
    assert "?? key.pem" in tree.status()
    remove_one(repo, force=True)
    assert not in_objects(repo, "hush")
    assert (restore("work", repo=repo).path / "key.pem").read_text() == "hush"


@pytest.mark.parametrize("who", ["--owner=agent1", "--takeover"])
def test_the_hint_to_force_works_on_an_owned_tree(repo, who):
    tree = new_tree(repo, owner="agent1")
    tree.write({"new": "1"})
    hint = repo.wtsafe("remove", "work", who, check=False).stderr.split("rescued:")[1]
    run("sh", "-c", hint, cwd=repo)
    assert not tree.path.exists()


def test_edits_to_a_tracked_file_that_the_protected_branch_now_ignores_stay_out_of_git(repo):
    repo.commit({"keys": "sample"})
    tree = new_tree(repo)
    (repo / "keys").unlink()
    repo.commit({".gitignore": "keys\n"})
    tree.write({"keys": "hush"})
    before = fingerprint(tree)
    assert refusal(repo).code == "uncommitted_work"
    remove_one(repo, force=True)
    assert not in_objects(repo, "hush")
    assert fingerprint(Repo(restore("work", repo=repo).path)) == before


def test_branch_that_was_only_looked_at_stays(repo):
    repo.git("branch", "release")
    repo.commit({"later.txt": ""})
    new_tree(repo, "release")
    assert not remove_one(repo, "release").branch_deleted
    assert repo.head("release") == repo.head("main^")


def test_a_dot_in_a_subfolder_means_the_tree(repo, monkeypatch):
    repo.commit({"src/app.txt": ""})
    monkeypatch.chdir(new_tree(repo) / "src")
    assert remove_one(repo, ".").outcome == "removed"
