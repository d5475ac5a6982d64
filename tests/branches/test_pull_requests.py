import pytest

from tests.support.landing import work
from tests.support.repos import Repo, clone_of, run
from wtsafe import Refused, WtsafeError, create, gc, land, remove, restore
from wtsafe.agents import briefing


@pytest.fixture
def forge(clone, tmp_path):
    return clone_of(tmp_path / "origin.git", tmp_path / "forge")


def follow(text):
    return run("sh", "-c", text.rpartition(":  ")[2]).stdout


def branches(repo):
    return repo.git("branch", "--format=%(refname:short)").split()


def squash_on(forge, branch):
    forge.git("fetch", "-q", "origin", branch)
    forge.git("merge", "-q", "--squash", "FETCH_HEAD")
    forge.commit({}, f"{branch} (#1)")
    forge.git("push", "-q", "origin", "main", f":{branch}")


@pytest.mark.repeats
@pytest.mark.parametrize("folder", ["merge-requests", "pull"])
def test_request_gets_a_tree_and_runs_scripts_only_if_asked(clone, forge, folder):
    clone.configure("[trees]\nsetup = ['touch .env.ran']\n")
    head = forge.commit({"theirs": ""})
    forge.git("push", "-q", "origin", f"HEAD:refs/{folder}/7/head")
    tree = Repo(create(pr=7, repo=clone).path)
    assert (tree.branch(), tree.head(), (tree / ".env.ran").exists()) == ("pr-7", head, False)
    assert (Repo(clone.wtsafe("create", "b", "--pr", "7", "--scripts").stdout.strip()) / ".env.ran").exists()

    newer = forge.commit({"more": ""})
    forge.git("push", "-q", "origin", f"HEAD:refs/{folder}/7/head")
    follow(create(pr=7, repo=clone).warnings[0])
    assert tree.head() == newer

    with pytest.raises(WtsafeError, match="no pull or merge request 70") as missing:
        create(pr=70, repo=clone)
    assert f"refs/{folder}/7/head" in follow(missing.value.hint)
    assert (branches(clone), clone.git("for-each-ref", "refs/wtsafe")) == (["b", "main", "pr-7"], "")


def test_project_that_merges_by_pull_request_pushes_and_cleans_up(clone, forge):
    clone.configure("[land]\nenabled = false\n")
    tree = work(clone, "a")
    work(clone, "open")
    assert "pull request" in briefing.describe("claude", {"cwd": str(tree)})
    with pytest.raises(Refused, match=r"land\.enabled") as refusal:
        land("a", repo=clone)
    follow(refusal.value.hint)
    squash_on(forge, "a")
    gc(repo=clone, landed=True)
    assert (tree.path.exists(), branches(clone)) == (False, ["main", "open"])


def test_kept_branch_goes_once_merged_unless_wtsafe_did_not_make_it(clone, forge):
    clone.git("branch", "theirs")
    tips = {name: work(clone, name).head() for name in ("ours", "theirs")}
    clone.git("push", "-q", "origin", *tips)
    ours, theirs = remove(list(tips), repo=clone).results
    assert "gc --landed" in ours.branch_kept and "yours to delete" in theirs.branch_kept
    gc(repo=clone, landed=True)
    for name in tips:
        squash_on(forge, name)
    gc(repo=clone, landed=True, dry_run=True)
    assert branches(clone) == ["main", "ours", "theirs"]
    gc(repo=clone)
    assert branches(clone) == ["main", "theirs"]
    restore("ours", repo=clone)
    assert clone.head("ours") == tips["ours"]


@pytest.mark.full
@pytest.mark.parametrize("arguments", [{"pr": 7}, {"branch": "theirs"}], ids=["request", "remote branch"])
def test_others_work_that_was_fast_forwarded_and_reverted_has_not_landed(clone, forge, arguments):
    unrelated = forge.commit({"unrelated": "1"})
    head = forge.commit({"theirs": "1"})
    forge.git("push", "-q", "origin", f"{unrelated}:main", "HEAD:theirs", "HEAD:refs/pull/7/head")
    name = create(**arguments, repo=clone).branch
    assert clone.wtsafe("diff", name, "--name-only").stdout.split() == ["theirs"]
    forge.git("revert", "--no-edit", head, unrelated)
    forge.git("push", "-q", "origin", "main")
    gc(repo=clone, landed=True)
    assert name in branches(clone)
    land(name, repo=clone)
    assert ((clone / "theirs").exists(), (clone / "unrelated").exists()) == (True, False)


@pytest.mark.full
def test_commit_that_was_dropped_from_the_request_is_warned_of(clone, forge):
    kept = forge.commit({"kept": ""})
    forge.commit({"dropped": ""})
    forge.git("push", "-q", "origin", "HEAD:refs/pull/7/head")
    Repo(create(pr=7, repo=clone).path).commit({"mine": ""})
    assert not any("existed already" in text for text in create(pr=7, repo=clone).warnings)
    forge.git("push", "-qf", "origin", f"{kept}:refs/pull/7/head")
    follow(create(pr=7, repo=clone).warnings[0])
    assert clone.git("rev-parse", f"pr-7-{kept[:7]}") == kept


@pytest.mark.full
def test_kept_branch_of_a_remote_stays_if_its_work_was_reverted(clone, forge):
    forge.commit({"theirs": "1"})
    forge.git("push", "-q", "origin", "HEAD:theirs")
    remove([create("theirs", repo=clone).branch], repo=clone)
    forge.git("revert", "--no-edit", "HEAD")
    forge.git("push", "-q", "origin", "main")
    gc(repo=clone, landed=True)
    assert "theirs" in branches(clone)


@pytest.mark.full
def test_revert_is_noticed_after_a_sync_has_left_the_squashed_commits_out(clone, forge):
    work(clone, "a", {"mine": "1"})
    forge.commit({"unrelated": "1"})
    forge.commit({"mine": "1"}, "a (#1)")
    forge.git("push", "-q")
    clone.wtsafe("sync", "a")
    assert "would remove tree a" in clone.wtsafe("gc", "--landed", "--dry-run").stdout
    forge.git("revert", "--no-edit", "HEAD", "HEAD~")
    forge.git("push", "-q")
    gc(repo=clone, landed=True)
    land("a", repo=clone)
    assert ((clone / "mine").exists(), (clone / "unrelated").exists()) == (True, False)
