import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.landing import hook, outcomes, subjects, work
from tests.support.npm import npm_repo, registry_repo
from tests.support.processes import at_once, killed_at, writes
from tests.support.repos import Repo, clone_of
from wtsafe import UsageError, adopt, create, gc, land, list_trees


@pytest.mark.quick
def test_ref_index_and_files_move_together_and_unrelated_edits_survive(repo):
    tree = work(repo, "a")
    repo.write({"README.md": "edited", "staged.txt": ""})
    repo.git("add", "staged.txt")
    result = json.loads(repo.wtsafe("land", "a", "--json").stdout)["results"][0]
    assert (result["branch"], result["outcome"], result["commit"]) == ("a", "landed", tree.head())
    assert (repo.head(), repo.branch(), (repo / "a.txt").read_text()) == (tree.head(), "main", "a")
    assert repo.status() == " M README.md\nA  staged.txt"


@pytest.mark.parametrize("name", ["README.md", "untracked.txt", ".env"])
def test_overlap_with_the_shared_checkout_changes_nothing(repo, name):
    tree = work(repo, "a", {".gitignore": "", name: "theirs", "other.txt": ""})
    repo.write({name: "mine"})
    before = repo.head(), repo.status()
    done = repo.wtsafe("land", "a", check=False)
    assert done.returncode == 3 and name in done.stdout
    assert (repo.head(), repo.status(), (repo / name).read_text()) == (*before, "mine")
    assert not list_trees(repo=tree).trees[0].landed


def test_ignored_folder_in_the_way_is_not_overwritten(repo):
    work(repo, "a", {".gitignore": "", ".env": "a file"})
    repo.write({".env/secret": "mine"})
    assert outcomes(land("a", repo=repo)) == ["refused"]
    assert (repo / ".env/secret").read_text() == "mine"


@pytest.mark.quick
def test_branch_that_is_behind_is_rebased_and_left_as_it_is(repo):
    repo.git("config", "rebase.updateRefs", "true")
    work(repo, "a")
    tree = work(repo, "b", {"b.txt": "1"}, {"b.txt": "2"})
    tree.write({"draft.txt": ""})
    tip = tree.head()
    landed = land(["a", "b"], repo=tree)
    assert subjects(repo) == ["b 1", "b 0", "a 0", "first"]
    assert (tree.head(), tree.status(), repo.status()) == (tip, "?? draft.txt", "")
    assert "draft.txt" in landed.warnings[0]
    assert len(repo.worktrees()) == 2
    assert [each.landed for each in list_trees(repo=repo).trees] == [True, True]


@pytest.mark.parametrize("squash", [False, True])
def test_landing_again_adds_only_what_is_new(repo, squash):
    work(repo, "first")
    tree = work(repo, "a", {"a.txt": "1"}, {"a.txt": "2"})
    land(["first", "a"], repo=repo, squash=squash)
    before = repo.head()
    assert land("a", repo=repo, squash=squash).results[0].commit == before
    tree.commit({"a.txt": "3"}, "a later")
    assert outcomes(land("a", repo=repo, squash=squash)) == ["landed"]
    assert (subjects(repo, f"{before}..main"), (repo / "a.txt").read_text()) == (["a later"], "3")


def test_squash_makes_one_commit_with_the_messages_and_the_author(repo):
    tree = work(repo, "a", {"a.txt": "1"})
    tree.git("commit", "-q", "--amend", "--no-edit", "--author", "Agent <agent@example.invalid>")
    tree.commit({"b.txt": "2"}, "and more")
    land("a", repo=repo, squash=True)
    assert repo.git("log", "-1", "--format=%an%n%B").splitlines() == ["Agent", "a 0", "", "* and more"]
    assert (len(subjects(repo)), repo.head("main^{tree}")) == (2, tree.head("HEAD^{tree}"))


@pytest.mark.parametrize("squash", [False, True])
def test_signing_settings_apply(repo, tmp_path, squash):
    work(repo, "a")
    work(repo, "b")
    signer = tmp_path / "signer"
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
        "printf -- '-----BEGIN PGP SIGNATURE-----\\nsigned\\n-----END PGP SIGNATURE-----\\n'\n"
    )
    signer.chmod(0o755)
    repo.git("config", "gpg.program", signer)
    repo.git("config", "commit.gpgSign", "true")
    land(["a", "b"], repo=repo, squash=squash)
    assert "gpgsig" in repo.git("cat-file", "commit", "main")


def test_projects_hook_can_refuse_a_squash(repo):
    hook(repo, "commit-msg", "echo no ticket number; exit 1")
    work(repo, "a")
    (result,) = land("a", repo=repo, squash=True).results
    assert (result.outcome, result.output, subjects(repo)) == ("refused", "no ticket number", ["first"])


@pytest.mark.full
def test_husky_hooks_apply_in_the_scratch_tree(tmp_path):
    files = {".husky/commit-msg": "echo husky says no; exit 1\n"}
    repo = registry_repo(tmp_path / "shop", {"husky": "9.1.7"}, files, scripts={"prepare": "husky"})
    work(repo, "a")
    assert "husky says no" in land("a", repo=repo, squash=True).results[0].output


@pytest.mark.quick
@pytest.mark.parametrize("squash", [(), ("--squash",)])
def test_conflict_names_the_files_and_the_rest_go_on(repo, squash):
    work(repo, "a", {"README.md": "a"})
    work(repo, "b", {"README.md": "b"})
    work(repo, "c")
    done = repo.wtsafe("land", "a", "b", "no-such", "c", "--json", *squash, check=False)
    results = json.loads(done.stdout)["results"]
    assert [result["outcome"] for result in results] == ["landed", "conflict", "refused", "landed"]
    assert (done.returncode, results[1]["files"], results[1]["commit"]) == (1, ["README.md"], None)
    assert (subjects(repo), repo.status(), len(repo.worktrees())) == (["c 0", "a 0", "first"], "", 3)


def test_pair_that_fails_only_together_lands_one_and_reports_the_other(repo):
    check = "if [ -e a.txt ] && [ -e b.txt ]; then echo they clash; exit 1; fi"
    work(repo, "a")
    work(repo, "b")
    done = at_once([("land", name, "--check", check) for name in "ab"], repo)
    winner, loser = sorted(done, key=lambda each: each.returncode)
    assert (winner.returncode, loser.returncode) == (0, 1)
    assert "they clash" in loser.stdout
    assert len(subjects(repo)) == 2


@pytest.mark.quick
def test_check_runs_on_the_exact_commit_with_pristine_dependencies(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    log = tmp_path / "log"
    repo.configure(
        f"[trees]\nsetup = ['touch .env.setup']\nteardown = ['echo down >> {log}']\n[land]\ncheck = '''"
        f"""(git rev-parse HEAD; node -p "require('greet')"; ls -d .env*; echo $WTSAFE_BRANCH) > {log}'''"""
    )
    tree = work(repo, "a")
    repo.commit({"moved-on.txt": ""})
    tree.write({"node_modules/greet/index.js": "module.exports = 'tampered'", ".env.leftover": ""})
    (result,) = land("a", repo=repo).results
    assert log.read_text().splitlines() == [result.commit, "greet 1.0.0", ".env.setup", "a", "down"]
    assert result.commit != tree.head()


def test_check_tree_has_the_configured_nested_repositories(repo):
    inner = Repo.init(repo / "inner", files={"inner.txt": ""})
    repo.configure('[repo]\nnested = ["inner"]')
    work(repo, "a")
    assert outcomes(land("a", repo=repo, check="test -e inner/inner.txt")) == ["landed"]
    assert len(inner.worktrees()) == 1


def test_commit_that_reaches_the_protected_branch_during_the_check_is_checked_with_it(repo, tmp_path):
    work(repo, "a")
    rival = work(repo, "rival").head()
    check = f"ls >> {tmp_path}/seen; git -C {repo} merge -q --ff-only {rival}"
    assert outcomes(land("a", repo=repo, check=check)) == ["landed"]
    assert subjects(repo) == ["a 0", "rival 0", "first"]
    assert "rival.txt" in (tmp_path / "seen").read_text()


def test_shared_checkout_on_another_branch_is_not_touched(repo):
    tree = work(repo, "a")
    repo.try_git("switch", "-qc", "drift")
    before = repo.head()
    land("a", repo=repo)
    assert (repo.head("main"), repo.head(), repo.status()) == (tree.head(), before, "")


def test_upstream_commits_are_neither_copied_nor_squashed(clone, tmp_path):
    work(clone, "a")
    other = clone_of(tmp_path / "origin.git", tmp_path / "other")
    theirs = other.commit({"theirs.txt": ""}, "theirs")
    other.git("push", "-q")
    work(clone, "b")
    land(["a", "b"], repo=clone, squash=True)
    assert (subjects(clone), clone.head("main~2")) == (["b 0", "a 0", "theirs", "first"], theirs)


@pytest.mark.repeats
@pytest.mark.parametrize("count", [4, 16])
def test_simultaneous_landings_give_linear_history(repo, count):
    names = [f"b{number}" for number in range(count)]
    for name in names:
        work(repo, name)
    assert [
        each.stderr for each in at_once([("land", name) for name in names], repo) if each.returncode
    ] == []
    assert sorted(subjects(repo)) == sorted(["first", *(f"{name} 0" for name in names)])
    assert (repo.git("rev-list", "--merges", "main"), repo.status(), repo.branch()) == ("", "", "main")
    gc(repo=repo, idle="0s")
    assert (repo.worktrees(), repo.git("branch", "--format=%(refname:short)")) == ([], "main")


def test_two_clones_pushing_at_once_lose_nothing(clone, tmp_path):
    clones = [clone, clone_of(tmp_path / "origin.git", tmp_path / "other")]
    jobs = [(repo, f"{repo.path.name}{number}") for repo in clones for number in range(4)]
    for repo, name in jobs:
        work(repo, name)
    with ThreadPoolExecutor(8) as pool:
        landed = list(pool.map(lambda job: land(job[1], repo=job[0], push=True), jobs))
    assert [outcomes(each) for each in landed] == [["landed"]] * 8
    assert sorted(subjects(Repo(tmp_path / "origin.git"))) == sorted(
        ["first", *(f"{name} 0" for _, name in jobs)]
    )
    assert [repo.status() for repo in clones] == ["", ""]


def test_lost_push_race_is_checked_again(clone, tmp_path):
    other = clone_of(tmp_path / "origin.git", tmp_path / "other")
    other.commit({"theirs.txt": ""}, "theirs")
    work(clone, "a")
    check = f"echo run >> {tmp_path}/runs; git -C {other} push -q"
    assert outcomes(land("a", repo=clone, push=True, check=check)) == ["landed"]
    assert (tmp_path / "runs").read_text() == "run\nrun\n"
    assert subjects(Repo(tmp_path / "origin.git")) == subjects(clone) == ["a 0", "theirs", "first"]


def test_push_refuses_a_diverged_protected_branch_and_lists_the_commits(clone, tmp_path):
    work(clone, "a")
    clone.commit({"local.txt": ""}, "never pushed")
    other = clone_of(tmp_path / "origin.git", tmp_path / "other")
    theirs = other.commit({"theirs.txt": ""})
    other.git("push", "-q")
    (result,) = land("a", repo=clone, push=True).results
    assert (result.outcome, Repo(tmp_path / "origin.git").head("main")) == ("refused", theirs)
    assert "never pushed" in result.output


def test_rejected_push_changes_nothing_and_the_hook_sees_the_pushed_files(clone):
    hook(clone, "pre-push", "cat a.txt; exit 1")
    work(clone, "a", {"a.txt": "the pushed content"})
    (result,) = land("a", repo=clone, push=True).results
    assert (result.outcome, subjects(clone)) == ("refused", ["first"])
    assert "the pushed content" in result.output


def test_push_needs_a_remote(repo):
    with pytest.raises(UsageError, match="no remote"):
        land("a", repo=repo, push=True)


def test_remove_keeps_a_tree_with_uncommitted_work(repo):
    clean, dirty = work(repo, "clean"), work(repo, "dirty")
    dirty.write({"draft.txt": ""})
    landed = land(["clean", "dirty"], repo=repo, remove=True)
    assert [(result.outcome, result.removed) for result in landed.results] == [
        ("landed", True),
        ("landed", False),
    ]
    assert (clean.path.exists(), (dirty / "draft.txt").exists()) == (False, True)


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        {"push": True},
        pytest.param({"squash": True, "check": "true", "remove": True}, marks=pytest.mark.full),
    ],
)
def test_kill_at_every_step_leaves_the_old_or_the_new_commit(clone, tmp_path, options, stride):
    for step in itertools.count(1, stride):
        name = f"b{step}"
        work(clone, name, fetch=False)
        old = clone.commit({"moved-on.txt": name})
        clone.git("push", "-q")
        killed = killed_at(step, lambda name=name: land(name, repo=clone, **options), writes)
        for repo in (clone, Repo(tmp_path / "origin.git")):
            assert subjects(repo, f"{old}..main") in ([], [f"{name} 0"]), step
        assert outcomes(land(name, repo=clone, **options)) == ["landed"], step
        assert (subjects(clone, f"{old}..main"), clone.status()) == ([f"{name} 0"], ""), step
        assert "push" not in options or Repo(tmp_path / "origin.git").head("main") == clone.head()
        if not killed:
            break
    gc(repo=clone, idle="0s")
    assert step > 8 and clone.worktrees() == []


def test_push_is_not_stopped_by_a_clash_between_other_branches(clone, tmp_path):
    clone.git("push", "-q", "origin", "main:feat")
    work(clone, "a")
    Repo(tmp_path / "origin.git").git("branch", "-m", "feat", "feat/renamed")
    assert outcomes(land("a", repo=clone, push=True)) == ["landed"]


def test_push_checks_what_had_landed_only_locally(clone, tmp_path):
    work(clone, "a")
    land("a", repo=clone)
    assert outcomes(land("a", repo=clone, push=True, check="false")) == ["check_failed"]
    assert subjects(Repo(tmp_path / "origin.git")) == ["first"]


@pytest.mark.parametrize("fix", [{}, {"a.txt": "fixed in the merge"}])
def test_changes_made_in_a_merge_commit_are_never_dropped(repo, fix):
    tree = work(repo, "a")
    repo.commit({"one.txt": ""})
    tree.git("merge", "-q", "--no-commit", "main")
    tree.commit(fix, "merge")
    repo.commit({"two.txt": ""})
    (result,) = land("a", repo=repo).results
    assert (result.outcome, result.files) == ("refused" if fix else "landed", tuple(fix))
    if fix:
        assert "--squash" in result.detail
        land("a", repo=repo, squash=True)
    assert (repo / "a.txt").read_text() == (tree / "a.txt").read_text()


@pytest.mark.parametrize("slip", ["uncommitted", "switched", "renamed"])
def test_tree_whose_work_is_not_on_its_branch_has_not_landed(repo, slip):
    tree = Repo(create("a", repo=repo).path)
    if slip == "renamed":
        tree.commit({"earlier.txt": ""})
        land("a", repo=repo)
    tree.write({"work.txt": ""})
    if slip != "uncommitted":
        tree.git(*(("switch", "-qc") if slip == "switched" else ("branch", "-m")), "other")
        tree.commit({})
    (result,) = land("a", repo=repo, remove=True).results
    assert (result.outcome, tree.path.exists()) == ("refused", True)
    assert ("work.txt" if slip == "uncommitted" else "other") in result.detail


def test_half_of_a_detached_trees_rebase_does_not_land(repo, tmp_path):
    tree = Repo(tmp_path / "theirs")
    repo.git("worktree", "add", "-q", "--detach", tree)
    adopt(tree)
    tree.commit({"one.txt": ""})
    tree.commit({"two.txt": ""})
    tree.try_git("rebase", "--exec", "false", "main")
    assert (outcomes(land("theirs", repo=repo)), subjects(repo)) == (["refused"], ["first"])


@pytest.mark.parametrize("how", ["stacked", "killed"])
def test_commits_that_were_squashed_are_not_applied_again(repo, how):
    tree = work(repo, "a", {"a.txt": "1"}, {"a.txt": "2"})
    land("a", repo=repo, squash=True)
    if how == "stacked":
        tree = Repo(create("b", "a", repo=repo).path)
    tree.commit({"a.txt": "3"}, "later")
    if how == "killed":
        assert killed_at(1, lambda: land("a", repo=repo), lambda event, args: "--ff-only" in str(args[1:2]))
    assert outcomes(land(tree.branch(), repo=repo)) == ["landed"]
    assert subjects(repo) == ["later", "a 0", "first"]


def test_push_that_keeps_failing_with_no_rival_is_given_up(clone, tmp_path, monkeypatch):
    monkeypatch.setattr("wtsafe.landing.batch._ATTEMPTS", 5)
    work(clone, "a")
    (tmp_path / "origin.git/refs/heads/main.lock").touch()
    notes = []
    (result,) = land("a", repo=clone, push=True, progress=notes.append).results
    assert result.outcome == "refused" and "has not moved" in result.detail
    assert any("main.lock" in note.text for note in notes)
