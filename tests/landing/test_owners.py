import pytest

from tests.support.landing import hook, outcomes, subjects, work
from tests.support.npm import npm_repo
from tests.support.repos import clone_of, run
from wtsafe import land, log, remove, sync, watchdog_run
from wtsafe.branches import parents
from wtsafe.project import Project


@pytest.fixture
def stack(repo):
    parent = work(repo, "parent", owner="agent1")
    return parent, work(repo, "child", base="parent", owner="agent2")


@pytest.mark.quick
def test_child_with_another_owners_commits_is_refused_and_the_hint_lands_both(repo, stack):
    (result,) = land("child", repo=repo, owner="agent2").results
    assert (
        result.outcome == "refused"
        and "agent1's branch parent" in result.detail
        and subjects(repo) == ["first"]
    )
    run("sh", "-c", result.detail.rpartition(":  ")[2])
    assert subjects(repo) == ["child 0", "parent 0", "first"]


@pytest.mark.parametrize("batch", [False, True])
def test_parent_that_is_named_too_goes_first(repo, stack, batch):
    repo.commit({"moved.txt": ""}, "moved")
    landed = land(["child", "parent"], repo=repo, squash=True, batch=batch)
    assert (outcomes(landed), landed.warnings) == (["landed", "landed"], ())
    assert subjects(repo) == ["child 0", "parent 0", "moved", "first"]


def test_takeover_lands_them_with_a_warning(repo, stack):
    landed = land("child", repo=repo, owner="agent2", takeover=True)
    assert landed.warnings == ("landing child also takes 1 unlanded commit of agent1's branch parent",)


def test_parent_that_was_amended_since_is_still_noticed(repo, stack):
    stack[0].git("commit", "--amend", "-m", "reworded")
    assert outcomes(land("child", repo=repo, owner="agent2")) == ["refused"]


@pytest.mark.parametrize("how", [("merge", "--no-edit"), ("rebase",)])
def test_commits_taken_from_a_sibling_count_one_way_only(repo, how):
    work(repo, "agent1-work", owner="agent1")
    work(repo, "agent2-work", owner="agent2").git(*how, "agent1-work")
    assert outcomes(land("agent2-work", repo=repo, owner="agent2")) == ["refused"]
    assert land("agent1-work", repo=repo, owner="agent1").warnings == ()
    landed = land("agent2-work", repo=repo, owner="agent2")
    assert (outcomes(landed), landed.warnings) == (["landed"], ())


def test_parent_is_the_protected_branch_once_it_has_landed(repo, stack):
    project = Project.open(repo)
    assert parents.parent_of(project, project.find("child"), project.entries()) == "parent"
    land("parent", repo=repo, squash=True)
    assert parents.parent_of(project, project.find("child"), project.entries()) == "main"


def test_another_owners_branch_and_a_skipped_check_are_warned_of_and_logged(repo):
    repo.configure('[land]\ncheck = "false"')
    work(repo, "a", owner="agent1")
    skipped, foreign = land("a", repo=repo, owner="agent2", check="").warnings
    assert "`false`, is skipped" in skipped and "belongs to agent1" in foreign
    (event,) = log(repo=repo, kinds=["land"]).events
    assert (event["owner"], event["branch_owner"], event["check"]) == ("agent2", "agent1", "")


@pytest.mark.parametrize("locale", [{"LANG": "C.UTF-8"}, {"LC_ALL": "C.UTF-8", "LANGUAGE": "de"}])
def test_hooks_run_in_the_users_locale(clone, tmp_path, monkeypatch, locale):
    for name in ("LANG", "LC_ALL", "LANGUAGE"):
        monkeypatch.delenv(name, raising=False)
    work(clone, "a")
    for name in ("commit-msg", "pre-push"):
        hook(clone, name, f'echo "${{LC_ALL-unset}} ${{LANGUAGE-unset}}" >>{tmp_path}/seen')
    hook(clone, "post-merge", f"locale charmap >{tmp_path}/charmap")
    clone.wtsafe("land", "a", "--squash", "--push", env=locale)
    expected = f"{locale.get('LC_ALL', 'unset')} {locale.get('LANGUAGE', 'unset')}"
    assert (tmp_path / "seen").read_text().splitlines() == [expected] * 2
    assert (tmp_path / "charmap").read_text() == "UTF-8\n"


@pytest.mark.parametrize(
    ("pull", "ok"),
    [
        (["-q", "origin", "wip"], False),
        (["--rebase", "origin", "main"], True),
        pytest.param(["--rebase", "origin", "wip"], False, marks=pytest.mark.full),
        pytest.param([], True, marks=pytest.mark.full),
    ],
)
def test_watchdog_reports_a_pull_of_another_branch(clone, tmp_path, pull, ok):
    peer = clone_of(tmp_path / "origin.git", tmp_path / "peer")
    peer.commit({"reviewed.txt": ""})
    peer.git("push", "-q")
    peer.commit({"wip.txt": ""})
    peer.git("push", "-q", "origin", "HEAD:wip")
    watchdog_run(repo=clone)
    clone.git("pull", *pull)
    assert watchdog_run(repo=clone).ok == ok


def test_person_in_the_shared_checkout_is_told_of_a_new_lockfile(tmp_path, home):
    (home / ".config/wtsafe/config.toml").write_text(
        f"[deps]\nspares = 0\n[notify]\ncommand = 'cat >{tmp_path}/told'"
    )
    repo = npm_repo(tmp_path / "shop")
    lockfile = (repo / "package-lock.json").read_text()
    work(repo, "first", {"package-lock.json": lockfile + "\n"}, deps="none")
    assert land("first", repo=repo).warnings == ()  # nothing is installed there
    (repo / "node_modules").mkdir()
    work(repo, "second", {"package-lock.json": lockfile + "\n\n"}, deps="none")
    (warning,) = land("second", repo=repo).warnings
    run("sh", "-c", warning.rpartition(":  ")[2])
    assert "package-lock.json" in (tmp_path / "told").read_text()


@pytest.mark.full
def test_siblings_commits_are_still_its_own_after_a_sync(repo):
    work(repo, "first", owner="agent1")
    repo.commit({"moved.txt": ""}, "moved")
    sync(["first"], repo=repo, owner="agent1")
    work(repo, "second", owner="agent2").git("merge", "--no-edit", "first")
    assert outcomes(land("second", repo=repo, owner="agent2")) == ["refused"]


@pytest.mark.full
@pytest.mark.parametrize("has_landed", [False, True])
def test_commits_of_a_parent_whose_tree_is_gone_are_warned_of(repo, stack, has_landed):
    if has_landed:
        land("parent", repo=repo, squash=True)
    remove(["parent"], repo=repo, owner="agent1")
    warning = "landing child also takes 1 unlanded commit of the branch parent"
    assert land("child", repo=repo, owner="agent2").warnings == (() if has_landed else (warning,))


@pytest.mark.full
@pytest.mark.parametrize(("remote", "ok"), [("fork", False), ("upstream", True)])
def test_watchdog_reports_a_pull_from_someones_fork(clone, tmp_path, remote, ok):
    fork = clone_of(tmp_path / "origin.git", tmp_path / "fork")
    fork.commit({"theirs.txt": ""})
    clone.git("remote", "add", remote, fork)
    watchdog_run(repo=clone)
    clone.git("pull", "-q", remote, "main")
    assert watchdog_run(repo=clone).ok == ok
