import pytest

from tests.support.landing import hook, outcomes, subjects, work
from tests.support.repos import Repo, clone_of
from wtsafe import create, gc, land, list_trees, remove
from wtsafe.branches import landed
from wtsafe.model import Entry
from wtsafe.project import Project


def lines(**changed):
    return "".join(f"{changed.get(f'l{number}', f'line {number}')}\n" for number in range(12))


def is_landed(repo, branch):
    return next(tree.landed for tree in list_trees(repo=repo).trees if tree.branch == branch)


def revert(repo, *commits):
    repo.git("revert", "--no-commit", *commits)
    return repo.commit({}, "take it back")


@pytest.mark.quick
def test_each_history_gets_its_answer_without_an_object_being_written(repo):
    start = repo.commit({"code": lines()})
    repo.git("switch", "-qc", "topic")
    repo.commit({"new": "a\n"})
    both = {"new": "a\nb\n", "code": lines(l2="ours", l9="ours too")}
    tip = repo.commit(both)
    histories = {
        "nothing": (False, [{"other": "1"}]),
        "half": (False, [{"new": "a\n"}]),
        "indented": (False, [both | {"new": "a\n  b\n"}]),
        "squashed": (True, [both]),
        "among others": (
            True,
            [{"code": lines(l5="x")}, both | {"code": lines(l2="ours", l5="x", l9="ours too")}],
        ),
        "rebased": (True, [{"other": "1"}, {"new": "a\n"}, both]),
        "rewritten": (True, [both, {"new": "a\nc\n", "code": lines(l2="later", l9="ours too")}]),
        "renamed": (True, [both, {"new": None, "moved": "a\nb\n"}]),
        "a hunk reverted": (False, [both, {"code": lines(l2="ours")}]),
        "a line reverted": (False, [both, {"new": "a\n"}]),
        "a file deleted": (False, [both, {"new": None}]),
        "reverted, then edited": (
            False,
            [both, {"code": lines(l2="ours")}, {"code": lines(l2="ours", l9="x")}],
        ),
        "reverted twice": (True, [both, {"code": lines()}, both, {"code": lines(l2="x", l9="ours too")}]),
    }
    project, entry = Project.open(repo), Entry(token="", branch="topic", path="", base=start)
    answers = {}
    for name, (_, commits) in histories.items():
        repo.git("switch", "-q", "--detach", start)
        for files in commits:
            for path in (path for path, text in files.items() if text is None):
                (repo / path).unlink()
            target = repo.commit({path: text for path, text in files.items() if text}, "on main")
        objects = repo.git("count-objects")
        answers[name] = landed.has_landed(project, entry, tip, [target])
        assert repo.git("count-objects") == objects
    assert answers == {name: answer for name, (answer, _) in histories.items()}


@pytest.mark.repeats
@pytest.mark.parametrize("how", ["by hand", "fast-forward", "squash", "merge commit"])
def test_reverted_work_is_kept_and_lands_again_with_its_fix(repo, how):
    tree = work(repo, "a", {"a.txt": "feature\n", "README.md": "better\n"})
    if how == "by hand":
        repo.git("merge", "-q", "--ff-only", "a")
    elif how == "merge commit":
        repo.git("-c", "core.hooksPath=/dev/null", "merge", "-q", "--no-ff", "-m", "merge", "a")
    else:
        land("a", repo=repo, squash=how == "squash")
    assert is_landed(repo, "a")
    revert(repo, tree.head())
    assert not is_landed(repo, "a")
    assert gc(repo=repo, dry_run=True).decisions[0].reason == "its work has not landed"

    tree.commit({"fix.txt": ""}, "the fix")
    done = land("a", repo=repo)
    assert "reverted" in done.warnings[0] and is_landed(repo, "a")
    assert (repo.head("main^{tree}"), subjects(repo)[:2]) == (tree.head("HEAD^{tree}"), ["the fix", "a 0"])


def test_partly_reverted_work_is_not_brought_back_unasked(repo):
    tree = work(repo, "a", {"a.txt": "a\n"}, {"debug.txt": "on\n"})
    land("a", repo=repo)
    before = revert(repo, tree.head())
    (result,) = land("a", repo=repo, remove=True).results
    assert (result.outcome, result.files, repo.head()) == ("conflict", ("debug.txt",), before)
    assert "wtsafe sync a" in result.detail
    assert not remove(["a"], repo=repo).results[0].branch_deleted


@pytest.mark.repeats
@pytest.mark.parametrize("squash", [False, True])
def test_child_that_deletes_its_parents_file_lands_that_and_its_sibling_leaves_it_deleted(repo, squash):
    work(repo, "parent", {"keep": "1\n"}, {"keep": "2\n", "temporary": "t\n"})
    child = work(repo, "child", {}, base="parent")
    child.git("rm", "-q", "temporary")
    child.commit({}, "tidy")
    work(repo, "sibling", base="parent")
    repo.git("merge", "-q", "--squash", "parent")
    repo.commit({}, "squashed elsewhere")
    assert [is_landed(repo, name) for name in ("parent", "child")] == [True, False]
    assert outcomes(land(["child", "sibling"], repo=repo, squash=squash)) == ["landed"] * 2
    assert repo.git("ls-files").split() == [".gitignore", "README.md", "keep", "sibling.txt"]


def test_others_work_that_a_branch_caught_up_with_may_be_reverted(repo):
    tree = work(repo, "a")
    theirs = repo.commit({"theirs.txt": ""})
    tree.git("rebase", "-q", "main")
    land("a", repo=repo)
    revert(repo, theirs)
    assert is_landed(repo, "a")
    revert(repo, tree.head())
    assert not is_landed(repo, "a")


def test_amended_branch_has_not_landed_and_one_that_is_reset_has(repo):
    tree = work(repo, "a", {"a.txt": "1\n"}, {"b.txt": "1\n2\n"})
    land("a", repo=repo, squash=True)
    tree.write({"b.txt": "1\n"})
    tree.git("commit", "-qa", "--amend", "--no-edit")
    assert not is_landed(repo, "a") and outcomes(land("a", repo=repo)) == ["conflict"]
    tree.git("reset", "-q", "--hard", "HEAD~")
    assert is_landed(repo, "a")


@pytest.mark.full
def test_name_that_is_used_again_owes_nothing_of_the_earlier_branch(repo):
    first = work(repo, "a", {"old.txt": ""}).head()
    land("a", repo=repo, remove=True)
    work(repo, "a", {"new.txt": ""})
    revert(repo, first)
    assert not is_landed(repo, "a") and land("a", repo=repo).warnings == ()
    assert ((repo / "old.txt").exists(), (repo / "new.txt").exists()) == (False, True)


def test_revert_on_the_remote_counts_before_the_local_branch_has_it(clone, tmp_path):
    tree = work(clone, "a")
    land("a", repo=clone, push=True)
    other = clone_of(tmp_path / "origin.git", tmp_path / "other")
    revert(other, tree.head())
    other.git("push", "-q")
    clone.git("fetch", "-q")
    assert not is_landed(clone, "a")


@pytest.mark.repeats
@pytest.mark.parametrize("squash", [False, True])
def test_merge_attributes_apply(repo, squash):
    repo.commit({".gitattributes": "NEWS merge=union\n", "NEWS": "old\n"})
    work(repo, "a", {"NEWS": "old\na\n"})
    work(repo, "b", {"NEWS": "old\nb\n"})
    assert outcomes(land(["a", "b"], repo=repo, squash=squash)) == ["landed"] * 2
    assert (repo / "NEWS").read_text() == "old\na\nb\n" and is_landed(repo, "b")


def test_conflict_is_found_with_no_scratch_tree_and_hooks_still_run_without_one(repo, tmp_path, monkeypatch):
    work(repo, "a", {"README.md": "a"})
    work(repo, "b", {"README.md": "b"})
    work(repo, "c")
    hook(repo, "post-rewrite", f"touch {tmp_path}/ran")
    land(["a", "c"], repo=repo)
    assert (tmp_path / "ran").exists()
    monkeypatch.delattr("wtsafe.landing.in_scratch.scratch_tree")
    (result,) = land("b", repo=repo).results
    assert (result.outcome, result.files) == ("conflict", ("README.md",)) and "wtsafe sync b" in result.detail


def test_rebase_keeps_authors_dates_messages_and_empty_commits(repo):
    tree = Repo(create("a", repo=repo).path)
    author = ("--author", "Café <z@example.invalid>", "--date", "2001-02-03T04:05:06+0530")
    tree.git("commit", "-q", "--allow-empty", *author, "-m", "première\n\n# not a comment")
    repo.commit({"moved-on.txt": ""})
    land("a", repo=repo)
    land("a", repo=repo)
    show = ("log", "-1", "--format=%an %ae %aI %B")
    assert (repo.git(*show), len(subjects(repo))) == (tree.git(*show), 3)
