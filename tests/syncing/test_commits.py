"""What a sync does with a branch's commits."""

import json
import re

import pytest

from tests.support.landing import outcomes, subjects, work
from tests.support.processes import sleeper
from tests.support.repos import Repo, clone_of, run
from wtsafe import UsageError, adopt, create, land, list_trees, remove, restore, sync
from wtsafe.project import Project


def synced(repo, *branches, **options):
    *_, result = sync(branches, repo=repo, **options).results
    return result


def entry(repo, branch):
    return Project.open(repo).find(branch)


def has_landed(repo, branch):
    return next(tree.landed for tree in list_trees(repo=repo).trees if tree.branch == branch)


@pytest.mark.quick
def test_a_branch_is_rebased_and_can_be_restored(repo):
    tree = work(repo, "a")
    before = tree.head()
    main = repo.commit({"new": "1"}, "on main")
    result = synced(repo, "a")
    assert (result.outcome, result.files, result.parent) == ("synced", (), "main")
    assert subjects(tree, "HEAD") == ["a 0", "on main", "first"]
    assert (tree / "new").read_text() == "1" and tree.status() == ""
    assert entry(repo, "a").base == main
    assert synced(repo, "a").outcome == "up_to_date"
    assert Repo(restore(result.rescue, repo=repo).path).head() == before


def test_a_pushed_branch_is_merged_with_what_the_remote_has(clone, tmp_path):
    tree = work(clone, "a")
    tree.git("push", "-q", "origin", "a")
    pushed = tree.head()
    peer = clone_of(tmp_path / "origin.git", tmp_path / "peer")
    main = peer.commit({"new": "1"})
    peer.git("push", "-q")
    assert synced(clone, "a").outcome == "synced"
    assert tree.git("log", "-1", "--format=%P").split() == [pushed, main]
    assert (tree / "new").exists() and tree.status() == ""


@pytest.mark.full
def test_a_single_branch_clone_knows_that_a_branch_was_pushed(clone, tmp_path):
    narrow = clone_of(tmp_path / "origin.git", tmp_path / "narrow", "--single-branch")
    tree = work(narrow, "a")
    tree.git("push", "-q", "origin", "a")
    narrow.commit({"new": "1"})
    assert synced(narrow, "a").detail == "merged main"


@pytest.mark.full
@pytest.mark.parametrize("more", [{}, {"a.txt": "three"}], ids=["nothing more", "more work"])
def test_a_pushed_branch_that_was_squashed_on_the_forge(clone, more):
    tree = work(clone, "a", {"a.txt": "one"}, {"a.txt": "two"})
    tree.git("push", "-q", "origin", "a")
    clone.commit({"a.txt": "two"}, "squashed")
    clone.commit({"new": "1"})
    if more:
        tree.commit(more)
    assert synced(clone, "a").outcome == "synced"
    assert tree.git("diff", "--name-only", "main").split() == list(more)
    assert has_landed(clone, "a") == (not more)
    tree.git("push", "-q", "origin", "a")


@pytest.mark.repeats
@pytest.mark.parametrize("squash", [True, False])
def test_commits_that_have_landed_are_left_out(repo, squash):
    tree = work(repo, "a", {"f": "1"}, {"f": "2"})
    repo.commit({"other": "1"})
    land("a", repo=repo, squash=squash)
    main = repo.commit({"f": "edited since"})
    tree.commit({"g": "1"}, "later")
    assert synced(repo, "a").outcome == "synced"
    assert tree.head("HEAD^") == main and (tree / "f").read_text() == "edited since"


@pytest.mark.full
@pytest.mark.parametrize("squash", [True, False])
def test_a_sync_changes_nothing_about_what_has_landed(repo, squash):
    create("unused", repo=repo)
    tree = work(repo, "a")
    land("a", repo=repo, squash=squash)
    landing = repo.head()
    for number in range(2):
        main = repo.commit({"new": str(number)})
        assert [result.outcome for result in sync(all=True, repo=repo).results] == ["synced"] * 2
        assert tree.head() == main
        assert has_landed(repo, "a") and not has_landed(repo, "unused")
    repo.git("rm", "-q", "a.txt")
    repo.commit({}, f"Revert {landing}")
    assert not has_landed(repo, "a")
    assert "had reverted" in sync("a", repo=repo).warnings[0]
    assert outcomes(land("a", repo=repo)) == ["landed"] and (repo / "a.txt").exists()


@pytest.mark.full
def test_work_that_main_undid_in_part_is_a_conflict(repo):
    tree = work(repo, "a", {"kept": "1", "dropped": "1"})
    land("a", repo=repo)
    repo.git("rm", "-q", "dropped")
    repo.commit({})
    tree.commit({"more": "1"})
    assert synced(repo, "a").files == ("dropped",) and tree.status() == ""
    assert synced(repo, "a", resolve=True).files == ("dropped",)
    tree.git("rm", "-q", "dropped")
    tree.git("commit", "--no-edit")
    assert outcomes(land("a", repo=repo)) == ["landed"]
    assert (repo / "more").exists() and not (repo / "dropped").exists()


def test_a_conflict_changes_nothing_until_it_is_resolved_with_add_and_commit(repo):
    tree = work(repo, "a", {"README.md": "mine\n"})
    before = tree.head()
    repo.commit({"README.md": "theirs\n", "new": "1"})
    result = synced(repo, "a")
    assert (result.outcome, result.files, result.rescue) == ("conflict", ("README.md",), None)
    assert (tree.head(), tree.status()) == (before, "")

    for _ in range(2):
        assert synced(repo, "a", resolve=True).files == ("README.md",)
    assert re.fullmatch(r"<+ yours.*\nmine\n=+\ntheirs\n>+ parent.*\n", (tree / "README.md").read_text())
    tree.write({"README.md": "both\n"})
    tree.git("add", "-A")
    tree.git("commit", "-m", "resolved")
    assert outcomes(land("a", repo=repo)) == ["landed"]
    assert (repo / "README.md").read_text() == "both\n" and (repo / "new").exists()


@pytest.mark.full
def test_a_resolution_is_kept_by_later_syncs_and_can_be_aborted(repo):
    tree = work(repo, "a", {"README.md": "mine\n"})
    before = tree.head()
    repo.commit({"README.md": "theirs\n", "new": "1"})
    synced(repo, "a", resolve=True)
    tree.git("merge", "--abort")
    assert (tree.head(), tree.status()) == (before, "")
    synced(repo, "a", resolve=True)
    tree.commit({"README.md": "both\n"})
    repo.commit({"new": "2"})
    assert synced(repo, "a").outcome == "synced"
    assert (tree / "README.md").read_text() == "both\n" and (tree / "new").read_text() == "2"


@pytest.mark.full
def test_a_conflict_in_a_commit_that_a_later_one_takes_back_is_merged(repo):
    tree = work(repo, "a", {"README.md": "mine\n", "f": "1"}, {"README.md": "shop\n"})
    repo.commit({"README.md": "theirs\n"})
    assert synced(repo, "a").detail == "merged main"
    assert (tree / "README.md").read_text() == "theirs\n"


def amend(repo, parent):
    parent.write({"f": "amended"})
    parent.git("commit", "-qa", "--amend", "--no-edit")


PARENTS_FATES = {
    "amended": (amend, "parent"),
    "synced": (lambda repo, parent: sync("parent", repo=repo), "parent"),
    "rebased": (lambda repo, parent: parent.git("rebase", "main"), "parent"),
    "landed": (lambda repo, parent: land("parent", repo=repo), "main"),
    "squashed": (lambda repo, parent: land("parent", repo=repo, squash=True, remove=True), "main"),
    "amended and squashed": (
        lambda repo, parent: (amend(repo, parent), land("parent", repo=repo, squash=True)),
        "main",
    ),
    "landed and synced": (
        lambda repo, parent: (land("parent", repo=repo), sync("parent", repo=repo)),
        "main",
    ),
}


@pytest.mark.repeats
@pytest.mark.parametrize("fate", PARENTS_FATES)
def test_a_child_keeps_only_its_own_commits(repo, fate):
    parent = work(repo, "parent", {"f": "1"}, {"f": "2", "scaffold": "1"})
    child = Repo(create("child", base="parent", repo=repo).path)
    child.git("rm", "-q", "scaffold")
    child.commit({"own": "2"}, "own")
    repo.commit({"new": "1"})
    change, onto = PARENTS_FATES[fate]
    change(repo, parent)
    result = synced(repo, "child")
    assert (result.outcome, result.parent) == ("synced", onto)
    assert child.head("HEAD^") == repo.head(onto) == entry(repo, "child").base
    assert child.git("diff", "--name-status", onto).split() == ["A", "own", "D", "scaffold"]
    assert entry(repo, "child").parent == onto.replace("main", "")


@pytest.mark.full
def test_the_commits_of_a_parent_that_was_removed_unlanded_stay(repo):
    work(repo, "parent")
    child = work(repo, "child", base="parent")
    remove("parent", repo=repo, force=True)
    repo.commit({"new": "1"}, "on main")
    synced(repo, "child")
    assert subjects(child, "HEAD") == ["child 0", "parent 0", "on main", "first"]


@pytest.mark.full
def test_a_child_keeps_commits_that_its_parent_took_and_gave_up(repo):
    parent = work(repo, "parent")
    child = work(repo, "child", base="parent")
    parent.git("merge", "--ff-only", "child")
    parent.git("reset", "--hard", "HEAD^")
    parent.commit({"more": "1"})
    assert synced(repo, "child").outcome == "synced"
    assert (child / "child.txt").exists() and (child / "more").exists()


def test_all_goes_parents_first_and_skips_what_is_not_the_callers(repo):
    busy = Repo(create("busy", repo=repo).path)
    create("agent1-work", repo=repo, owner="agent1")
    work(repo, "z-parent")
    child = work(repo, "child", base="z-parent")
    repo.commit({"new": "1"})
    with sleeper(busy):
        results = sync(all=True, repo=repo).results
    assert [(result.branch, result.outcome, result.failed) for result in results] == [
        ("busy", "skipped", False),
        ("agent1-work", "skipped", False),
        ("z-parent", "synced", False),
        ("child", "synced", False),
    ]
    assert (child / "new").exists() and not (busy / "new").exists()


@pytest.mark.full
@pytest.mark.parametrize("operation", ["rebase", "merge", "cherry-pick"])
def test_an_unfinished_operation_is_left_alone(repo, operation):
    tree = work(repo, "a", {"README.md": "mine\n"})
    repo.commit({"README.md": "theirs\n"})
    tree.try_git(operation, "main")
    tree.write({"README.md": "both\n"})
    tree.git("add", "-A")
    result = synced(repo, "a", resolve=True)
    assert result.outcome == "skipped" and f"middle of a {operation}" in result.detail
    assert (tree / "README.md").read_text() == "both\n"
    run("sh", "-c", result.hint.partition(":  ")[2])
    assert tree.status() == ""


@pytest.mark.full
def test_commits_are_signed_and_merge_drivers_apply(repo, tmp_path):
    repo.commit({".gitattributes": "log merge=union\n", "log": "1\n"})
    tree = work(repo, "a", {"log": "1\nmine\n"})
    repo.commit({"log": "1\ntheirs\n"})
    signer = tmp_path / "sign"
    signer.write_text("#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed\n")
    signer.chmod(0o755)
    repo.git("config", "gpg.program", signer)
    repo.git("config", "commit.gpgsign", "true")
    assert synced(repo, "a").detail == "rebased onto main"
    assert sorted((tree / "log").read_text().split()) == ["1", "mine", "theirs"]
    assert "gpgsig signed" in tree.git("cat-file", "commit", "HEAD")


@pytest.mark.full
def test_reftable_and_sha256(tmp_path, new_git):
    repo = Repo.init(tmp_path / "shop", "--ref-format=reftable", "--object-format=sha256")
    tree = work(repo, "a", {"README.md": "mine\n"})
    repo.commit({"new": "1"})
    assert synced(repo, "a").detail == "rebased onto main"
    main = repo.commit({"README.md": "theirs\n"})
    assert synced(repo, "a", resolve=True).files == ("README.md",)
    tree.commit({"README.md": "both\n"})
    assert tree.head("HEAD^2") == main


@pytest.mark.full
def test_an_adopted_tree_without_a_branch(repo, tmp_path):
    repo.git("worktree", "add", "--detach", tmp_path / "loose")
    tree = Repo(adopt(tmp_path / "loose").path)
    tree.commit({"own": "1"})
    main = repo.commit({"new": "1"})
    assert synced(tree).outcome == "synced"
    assert (tree.head("HEAD^"), tree.branch(), tree.status()) == (main, "", "")


@pytest.mark.full
def test_a_borrowed_branch_is_still_kept_by_remove(repo):
    repo.git("switch", "-c", "release")
    repo.commit({"released": "1"})
    repo.git("switch", "main")
    repo.git("merge", "release")
    repo.commit({"new": "1"})
    create("release", repo=repo)
    synced(repo, "release")
    remove("release", repo=repo)
    assert repo.head("release") == repo.head()


@pytest.mark.full
def test_a_resolved_branch_that_falls_behind_again_is_told_to_sync(repo):
    tree = work(repo, "a", {"README.md": "mine\n"})
    repo.commit({"README.md": "theirs\n"})
    synced(repo, "a", resolve=True)
    tree.commit({"README.md": "both\n"})
    repo.commit({"new": "1"})
    (landing,) = land("a", repo=repo).results
    run("sh", "-c", landing.detail.split("`")[1])
    assert outcomes(land("a", repo=repo)) == ["landed"]


@pytest.mark.full
def test_the_command_line(repo):
    tree = work(repo, "a", {"README.md": "mine\n"}, owner="agent1")
    repo.commit({"new": "1"})
    assert repo.wtsafe("sync", "a", check=False).returncode == 3
    assert repo.wtsafe("sync", check=False).returncode == 2
    assert "a: rebased onto main" in tree.wtsafe("sync").stdout
    repo.commit({"README.md": "theirs\n"})
    done = tree.wtsafe("sync", "--json", check=False)
    (result,) = json.loads(done.stdout)["results"]
    assert (done.returncode, result["outcome"], result["files"]) == (1, "conflict", ["README.md"])
    with pytest.raises(UsageError):
        sync("a", all=True, repo=repo)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["owned", "stacked", "without a tree"])
def test_the_hint_of_land_works_when_followed(repo, kind):
    if kind == "stacked":
        work(repo, "parent")
    options = {"owned": {"owner": "agent1"}, "stacked": {"base": "parent"}}.get(kind, {})
    work(repo, "a", {"README.md": "mine\n"}, **options)
    if kind == "without a tree":
        remove("a", repo=repo)
    repo.commit({"README.md": "theirs\n"})
    (landing,) = land("a", repo=repo).results
    said = run("sh", "-c", landing.detail.split("`")[1], check=False).stdout
    Repo(entry(repo, "a").path).write({"README.md": "both\n"})
    run("sh", "-c", re.search(r"Edit these files, then:  (.*)", said)[1])
    assert outcomes(land("a", repo=repo)) == ["landed"]
    assert (repo / "README.md").read_text() == "both\n"
