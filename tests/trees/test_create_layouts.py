import pytest

from tests.support.npm import loads, npm_repo
from tests.support.repos import Repo, clone_of, run
from wtsafe import Refused, UsageError, create, gc, land, list_trees


@pytest.fixture
def inner(repo):
    repo.commit({".gitignore": "/projects/\n"})
    return Repo.init(repo / "projects/inner", files={"src/inner.txt": "inner"})


@pytest.fixture
def library(repo, tmp_path):
    """A submodule of `repo`, with one of its own. Their origins are gone."""
    Repo.init(tmp_path / "origins/deep", files={"deep.txt": "deep"})
    origin = Repo.init(tmp_path / "origins/lib", files={"lib.txt": "lib"})
    origin.git("submodule", "add", "-q", tmp_path / "origins/deep", "deep")
    origin.commit({})
    repo.git("submodule", "add", "-q", origin, "vendor/my lib")
    repo.git("submodule", "update", "-q", "--init", "--recursive")
    repo.commit({})
    (tmp_path / "origins").rename(tmp_path / "offline")
    return Repo(repo / "vendor/my lib")


def refuses_commits(checkout):
    return "refused" in checkout.try_git("commit", "--allow-empty", "-m", "x").stderr


def test_innermost_repository_gets_the_tree_outside_the_outermost_checkout(repo, inner, tmp_path):
    tree = create("x", repo=inner / "src").path
    assert tree == tmp_path / "shop--projects--inner.worktrees/x"
    assert (tree / "src/inner.txt").exists()
    assert (repo.worktrees(), repo.git("branch", "--list", "x")) == ([], "")


def test_nested_repositories_that_were_left_out_are_named(repo, inner):
    assert "left out: projects/inner" in create("x", repo=repo).warnings[0]


def test_absent_nested_repository_is_found_through_the_outer_checkout(repo, inner):
    outer = Repo(create("x", repo=repo).path)
    for _ in range(2):
        assert outer.wtsafe("create", "x", "--repo", "projects/inner").stdout == f"{outer}/projects/inner\n"
    assert inner.worktrees() == [outer / "projects/inner"]
    assert outer.status() == ""


@pytest.mark.repeats
@pytest.mark.parametrize("how", ["projects/web", "all", "config"])
def test_nested_trees_get_their_own_guard_registry_and_dependencies(repo, how):
    web = npm_repo(repo / "projects/web")
    if how == "config":
        repo.configure('[repo]\nnested = ["projects/web"]')
    created = create("x", repo=repo, nested=[] if how == "config" else [how])
    assert [tree.path for tree in list_trees(repo=web).trees] == [created.path / "projects/web"]
    assert loads(created.nested[0].path, "greet") == "greet 1.0.0"
    assert refuses_commits(web) and refuses_commits(repo)
    assert (Repo(created.path).status(), created.warnings) == ("", ())


def test_nested_branch_with_a_tree_elsewhere(repo, inner):
    elsewhere = create("x", repo=inner).path
    with pytest.raises(Refused, match=str(elsewhere)):
        create("x", repo=repo, nested=["all"])
    assert repo.worktrees() == []
    found = create("x", repo=create("x", repo=repo).path / "projects/inner")
    assert found.path == elsewhere
    assert str(elsewhere) in found.warnings[0]


@pytest.mark.parametrize("name", ["projects", "..", "nowhere"])
def test_nested_path_must_be_a_repository_inside(repo, inner, name):
    with pytest.raises(UsageError, match="projects/inner"):
        create("x", repo=repo, nested=[name])


def test_submodules_are_populated_from_local_objects(repo, library):
    config = (repo / ".git/config").read_text()
    created = create("x", repo=repo, guard=False)
    tree = Repo(created.path)
    assert (tree / "vendor/my lib/deep/deep.txt").read_text() == "deep"
    assert tree.status() == "" and len(created.warnings) == 1
    assert Repo(tree / "vendor/my lib").git("remote", "get-url", "origin") == library.git(
        "remote", "get-url", "origin"
    )
    assert (repo / ".git/config").read_text() == config


def test_submodule_that_the_shared_checkout_lacks_stays_empty(repo, library):
    repo.git("submodule", "deinit", "--force", "--all")
    notes = []
    tree = create("x", repo=repo, progress=notes.append).path
    assert list((tree / "vendor/my lib").iterdir()) == []
    assert any("left empty" in note.text for note in notes)


def test_submodule_commit_that_is_not_local_is_fetched_or_reported(repo, library, tmp_path):
    newer = Repo(tmp_path / "offline/lib").commit({"lib.txt": "newer"})
    repo.git("update-index", "--cacheinfo", f"160000,{newer},vendor/my lib")
    repo.git("commit", "-qm", "bump")
    offline = create("x", repo=repo)
    assert "could not be had" in offline.warnings[0]
    assert Repo(offline.path).status() == ""
    (tmp_path / "offline").rename(tmp_path / "origins")
    assert (create("y", repo=repo).path / "vendor/my lib/lib.txt").read_text() == "newer"


def test_create_inside_a_submodule_belongs_to_the_submodule(repo, library, tmp_path):
    tree = Repo(create("x", repo=library, fetch=False).path)
    assert (tree / "lib.txt").exists() and tree.status() == ""
    assert repo.path not in tree.path.parents
    assert repo.worktrees() == []
    assert list_trees(repo=tree).shared.path == library.path


def test_separate_git_dir(tmp_path):
    repo = Repo.init(tmp_path / "shop", f"--separate-git-dir={tmp_path}/elsewhere.git")
    first = create("a", repo=repo).path
    assert create("b", repo=first).path == tmp_path / "shop.worktrees/b"
    assert refuses_commits(repo)


def test_bare_layout_treats_the_protected_worktree_as_shared(clone, tmp_path):
    bare = clone_of(tmp_path / "origin.git", tmp_path / "bare/shop.git", "--bare")
    main, feat = Repo(tmp_path / "bare/main"), Repo(tmp_path / "bare/feat")
    bare.git("worktree", "add", "-q", main, "main")
    bare.git("worktree", "add", "-q", "-b", "feat", feat)
    fresh = clone.commit({"fresh.txt": ""})
    clone.git("push", "-q")
    tree = Repo(create("x", repo=feat).path)
    assert (tree.path, tree.head(), tree.status()) == (tmp_path / "bare/shop.worktrees/x", fresh, "")
    assert refuses_commits(main) and not refuses_commits(feat)
    fleet = list_trees(repo=feat)
    assert fleet.shared.path == main.path
    assert [(t.branch, t.state) for t in fleet.trees] == [("x", "ready"), ("feat", "unmanaged")]
    tree.commit({"x.txt": "x"})
    assert land("x", repo=feat, push=True).results[0].outcome == "landed"
    assert (main / "x.txt").exists() and main.status() == ""
    gc(repo=feat, idle="0s")
    assert sorted(bare.worktrees()) == [feat.path, main.path]


def test_bare_repository_with_no_worktree(clone, tmp_path):
    bare = clone_of(tmp_path / "origin.git", tmp_path / "solo.git", "--bare")
    tree = Repo(create("x", repo=bare).path)
    tip = tree.commit({"x.txt": ""})
    assert land("x", repo=tree).results[0].commit == tip == bare.head("main")


def test_sparse_patterns_are_inherited_and_stated(repo):
    repo.commit({"web/a.txt": "", "api/b.txt": ""})
    sparse = Repo(create("sparse", repo=repo).path)
    sparse.git("sparse-checkout", "set", "web")
    notes = []
    tree = Repo(create("x", repo=sparse, progress=notes.append).path)
    assert ((tree / "web").exists(), (tree / "api").exists(), tree.status()) == (True, False, "")
    assert any("sparse" in note.text for note in notes)
    assert (create("full", repo=repo).path / "api").exists() and (repo / "api").exists()


def goes_from_create_to_land(repo):
    repo.git("update-index", "--index-version=4")
    trees = [Repo(create(name, repo=repo).path) for name in "ab"]
    for tree in trees:
        tree.commit({f"{tree.branch()}.txt": ""})
    assert not create("a", repo=repo).created
    assert refuses_commits(repo)
    assert [result.outcome for result in land(["a", "b"], repo=repo, remove=True).results] == ["landed"] * 2
    assert (repo.status(), repo.worktrees(), (repo / "b.txt").exists()) == ("", [], True)


def test_sha256_repository(tmp_path):
    goes_from_create_to_land(Repo.init(tmp_path / "shop", "--object-format=sha256"))


@pytest.mark.full
def test_reftable_repository(new_git, tmp_path):
    goes_from_create_to_land(Repo.init(tmp_path / "shop", "--ref-format=reftable"))


@pytest.mark.full
def test_relative_worktree_paths(new_git, repo):
    run("git", "config", "--global", "worktree.useRelativePaths", "true")
    goes_from_create_to_land(repo)


def test_fetch_leaves_a_mirrors_own_branches_alone(clone, tmp_path):
    mirror = clone_of(tmp_path / "origin.git", tmp_path / "mirror.git", "--mirror")
    tip = Repo(create("x", repo=mirror).path).commit({"x.txt": ""})
    land("x", repo=mirror, remove=True)
    create("y", repo=mirror)
    assert mirror.head("main") == tip


@pytest.mark.parametrize("mirror", ["true", "false"])
def test_push_from_a_mirror_moves_the_shared_checkouts_files_too(clone, tmp_path, mirror):
    bare, main = clone_of(tmp_path / "origin.git", tmp_path / "m.git", "--mirror"), Repo(tmp_path / "main")
    bare.git("config", "remote.origin.mirror", mirror)
    bare.git("worktree", "add", "-q", main, "main")
    tip = Repo(create("x", repo=main).path).commit({"x.txt": ""})
    assert land("x", repo=main, push=True).results[0].commit == tip
    assert (Repo(tmp_path / "origin.git").head("main"), main.head(), main.status()) == (tip, tip, "")


def test_landed_submodule_commit_outlives_its_tree(repo, library):
    tree = Repo(create("x", repo=repo).path)
    commit = Repo(tree / "vendor/my lib").commit({"lib.txt": "newer"})
    tree.commit({})
    repo.commit({"moved-on.txt": ""})
    landed = land("x", repo=repo, check="grep newer 'vendor/my lib/lib.txt'", remove=True)
    assert (landed.results[0].outcome, landed.results[0].removed) == ("landed", True)
    assert "never pushed" in landed.warnings[0]
    library.git("gc", "--quiet", "--prune=now")
    assert Repo(create("y", repo=repo).path / "vendor/my lib").head() == commit
