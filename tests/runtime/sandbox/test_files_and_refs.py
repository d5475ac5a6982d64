"""What a confined command can and can't change."""

import os
import subprocess

import pytest

import wtsafe
from tests.support import tools
from tests.support.confinement import READ_ONLY, confined, each_fails, started, tree_of
from tests.support.repos import FIXTURES, Repo, run
from wtsafe.git import private_refs
from wtsafe.layout import PrivateState
from wtsafe.state.confined import ConfinedCaller, made_refs

pytestmark = pytest.mark.linux


@pytest.fixture(params=["usual git", pytest.param("new git", marks=pytest.mark.full)])
def any_git(request):
    if request.param == "new git":
        request.getfixturevalue("new_git")


def refs(repo):
    return repo.git("for-each-ref")


@pytest.mark.quick
def test_others_files_and_processes_are_out_of_reach(tmp_path):
    repo = Repo.init(tmp_path / "my src é/shop")
    mine, other = tree_of(repo), tree_of(repo, "other")
    their_tmp = wtsafe.env("other", repo=repo).env["TMPDIR"]
    with subprocess.Popen(["sleep", "60"]) as server:
        mistakes = each_fails(
            f"echo x > '{repo}/README.md'",
            f"chmod +x '{repo}/README.md'",
            f"touch '{other}/new'",
            f"touch '{their_tmp}/new'",
            f"mv '{repo.path.parent}' '{tmp_path}/moved'",
            f"git -C '{repo}' switch -c oops",
            f"rm -rf '{repo}'",
            f"kill {server.pid}",
        )
        done = confined(mine, f'{mistakes}\ntouch new ~/new "$TMPDIR/new"; git add new; git commit -m work')
        assert server.poll() is None
        server.kill()
    assert READ_ONLY in done.stderr
    assert (repo.status(), other.status(), repo.branch()) == ("", "", "main")
    assert repo.git("log", "--format=%s", "mine") == "work\nfirst"
    repo.git("fsck")


def test_only_own_branches_and_tags_can_be_changed(repo, any_git):
    mine = tree_of(repo)
    mine.commit({"a": "a"})
    repo.git("branch", "parked")
    repo.git("tag", "v1")
    repo.git("update-ref", "refs/backup/theirs", "main")
    repo.git("pack-refs", "--all")
    before = refs(repo)
    mistakes = each_fails(
        "git branch -D parked",
        "git branch -m parked renamed",
        "git update-ref refs/heads/main HEAD",
        "git push -f . HEAD:parked",
        "git -c core.hooksPath=/dev/null branch -f parked HEAD",
        "git tag -f v1",
        "git update-ref -d refs/backup/theirs",
    )
    confined(mine, f"{mistakes}\ngit branch try; git tag v2")
    # They are still the tree's in its next command.
    confined(mine, "git branch -f try main; git branch -D try; git tag -d v2")
    assert refs(repo) == before
    repo.git("branch", "try")
    assert "refs/heads/try is not yours" in confined(mine, "git branch -D try", check=False).stderr


@pytest.mark.full
def test_hook_managers_run_and_do_not_displace_the_ref_hook(repo, any_git):
    mine = tree_of(repo)
    repo.git("branch", "parked")
    mine.write({"h/pre-commit": "#!/bin/sh\ntouch ran\n"})
    (mine / "h/pre-commit").chmod(0o755)
    # A call to the broker returns only after the parent has seen the change.
    script = f"git config core.hooksPath h; wtsafe path mine\n{each_fails('git branch -D parked')}"
    confined(mine, f"{script}\ngit commit --allow-empty -m work")
    assert (mine / "ran").exists()
    assert repo.try_git("config", "core.hooksPath").stdout == ""


@pytest.mark.full
def test_projects_own_ref_hook_still_runs(repo, any_git):
    mine = tree_of(repo)
    repo.git("branch", "parked")
    repo.write({".git/hooks/reference-transaction": f"#!/bin/sh\ncat >> {mine}/seen\n"})
    (repo / ".git/hooks/reference-transaction").chmod(0o755)
    confined(mine, f"git commit --allow-empty -m work\n{each_fails('git branch -D parked')}")
    assert "refs/heads/mine" in (mine / "seen").read_text()


@pytest.mark.full
def test_only_own_upstreams_reach_the_real_config(clone):
    mine = tree_of(clone)
    before = set(clone.git("config", "--local", "-l").splitlines())
    confined(mine, "git config user.name Oops; git config branch.main.remote x; git push -u origin HEAD")
    changed = before ^ set(clone.git("config", "--local", "-l").splitlines())
    assert changed == {"branch.mine.remote=origin", "branch.mine.merge=refs/heads/mine"}


def test_stash_is_private_survives_gc_and_is_rescued(repo, any_git):
    mine = tree_of(repo)
    repo.write({"README.md": "theirs\n"})
    repo.git("stash")
    repo.git("pack-refs", "--all")
    theirs = repo.head("stash")
    push = "for n in 1 2; do echo $n > README.md; git stash -q; done"
    confined(
        mine,
        f"{each_fails('git stash pop')}\necho x > README.md; git stash; git stash drop; {push}\n"
        "git pack-refs --all || :; git prune || :",
    )
    assert repo.git("rev-list", "-g", "stash") == theirs
    repo.git("gc", "--prune=now")

    (removed,) = wtsafe.remove("mine", repo=repo).results
    assert "2 private stash commits" in removed.rescue.holds
    assert repo.git("for-each-ref", "refs/wtsafe/private") == ""
    repo.git("gc", "--prune=now")
    back = Repo(wtsafe.restore("mine", repo=repo).path)
    repo.git("gc", "--prune=now")
    pop = "for n in 1 2; do git stash pop -q; cat README.md; git checkout -q .; done"
    assert confined(back, pop).stdout == "2\n1\n"
    assert repo.git("for-each-ref", "refs/wtsafe/private") == ""
    assert repo.git("rev-list", "-g", "stash") == theirs


def test_the_first_format_of_a_trees_private_state_opens(tmp_path):
    git_dir = FIXTURES / "formats"
    caller = ConfinedCaller(PrivateState(git_dir), tmp_path / "mine")
    assert private_refs.stash(git_dir) == ["1" * 40, "2" * 40]
    assert private_refs.objects(git_dir) == {digit * 40 for digit in "123"}
    assert made_refs(caller.private) == {"refs/tags/v2"}
    assert caller.owns("a267e40c8a97", tmp_path / "sub")
    assert caller.owns_rescue("20260101-120000-03596d1a", str(tmp_path / "sub"))


@pytest.mark.full
def test_what_is_made_later_is_protected_too(repo):
    mine = tree_of(repo)
    late = mine.path.with_name("late")
    mistakes = each_fails(f"touch {late}/oops", "git branch -D later", 'touch "$tmp/oops"')
    with started(mine, "sh", "-ec", f"echo started; read tmp\n{mistakes}") as parent:
        tree_of(repo, "late")
        repo.git("branch", "later")
        parent.communicate(wtsafe.env("late", repo=repo).env["TMPDIR"] + "\n")
    assert parent.returncode == 0


@pytest.mark.full
def test_nested_repositories_work_and_are_protected(repo):
    repo.commit({".gitignore": "apps/\n"})
    inner = Repo.init(repo / "apps/inner")
    inner.git("branch", "parked")
    mine = tree_of(repo, nested=["all"])
    mistakes = each_fails("git branch -D parked", f"touch {inner}/oops", f"touch {repo}/oops")
    confined(Repo(mine / "apps/inner"), mistakes)
    commit = "git commit --allow-empty -m"
    confined(
        mine,
        f"(cd apps/inner; {commit} in; wtsafe land\n{mistakes})\n"
        f'cd "$(wtsafe create sub --nested all)/apps/inner"; {commit} sub',
    )
    assert [inner.git("log", "-1", "--format=%s", name) for name in ("main", "sub")] == ["in", "sub"]


@pytest.mark.full
def test_nested_tree_can_be_added_from_inside(repo):
    repo.commit({".gitignore": "apps/\n"})
    inner = Repo.init(repo / "apps/inner")
    script = "wtsafe create mine --nested all; cd apps/inner; git commit --allow-empty -m in; wtsafe list"
    confined(tree_of(repo), script)
    assert inner.git("log", "-1", "--format=%s", "mine") == "in"


@pytest.mark.full
def test_submodules_work(repo, tmp_path):
    repo.git("submodule", "add", Repo.init(tmp_path / "library"), "lib")
    repo.commit({})
    mine = tree_of(repo)
    confined(
        mine,
        "git submodule update --init; git -C lib commit --allow-empty -m in; git commit -am bump\n"
        + each_fails(f"git -C {repo}/lib commit --allow-empty -m oops"),
    )
    assert Repo(mine / "lib").git("log", "-1", "--format=%s") == "in"
    assert mine.status() == ""


@pytest.mark.full
def test_lfs_works(clone, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.conda_tool('git-lfs=3.7.1')}{os.pathsep}{os.environ['PATH']}")
    run("git", "lfs", "install", "--skip-repo")
    mine = tree_of(clone)
    confined(
        mine, "git lfs track '*.bin'; echo big > a.bin; git add .; git commit -m big; git push origin HEAD"
    )
    assert mine.git("show", "HEAD:a.bin").startswith("version https://git-lfs")
    assert list((tmp_path / "origin.git/lfs/objects").glob("*/*/*"))
    (mine / "a.bin").unlink()
    mine.git("checkout", "a.bin")
    assert (mine / "a.bin").read_text() == "big\n"


@pytest.mark.full
def test_bare_layout(clone, tmp_path):
    shared = Repo(tmp_path / "main")
    run("git", "-C", tmp_path / "origin.git", "worktree", "add", shared, "main")
    mistakes = each_fails(f"touch {shared}/oops", f"rm -rf {tmp_path}/origin.git", "git branch -f main HEAD")
    confined(tree_of(shared), f"touch a; git add a; git commit -m a\n{mistakes}\nwtsafe land")
    assert (shared / "a").exists()
    shared.git("fsck")


@pytest.mark.full
def test_reftable_works_and_says_what_it_lacks(new_git, tmp_path):
    repo = Repo.init(tmp_path / "shop", "--ref-format=reftable")
    repo.git("branch", "parked")
    done = confined(tree_of(repo), f"git commit --allow-empty -m work\n{each_fails('git branch -D parked')}")
    assert "uses reftable" in done.stderr
    assert repo.git("log", "-1", "--format=%s", "mine") == "work"


@pytest.mark.full
@pytest.mark.parametrize("user", ["1000", "0"])
def test_user_without_roots_powers(repo, user):
    """In a user namespace with one ID, the process is as powerless over the system as an ordinary user."""
    mine = tree_of(repo)
    script = f"git commit --allow-empty -m work\n{each_fails(f'rm -rf {repo}')}\n"
    script += 'cd "$(wtsafe create sub)"; git commit --allow-empty -m sub; id -u'
    as_user = ("unshare", f"--map-user={user}", f"--map-group={user}")
    done = run(*as_user, "wtsafe", "exec", "--confine", "--", "sh", "-ec", script, cwd=mine)
    assert done.stdout.splitlines()[-1] == user
    assert [repo.git("log", "-1", "--format=%s", name) for name in ("mine", "sub")] == ["work", "sub"]
    repo.git("fsck")


@pytest.mark.full
def test_ssh_includes_seem_to_be_the_users_own(repo):
    """ssh rejects an included file that is neither root's nor the user's, and inside, root is unknown."""
    folder = "/etc/ssh/ssh_config.d"
    look = f"stat -c %u {folder}/a.conf; cat {folder}/a.conf"
    # In a throw-away mount namespace, so the machine's own /etc is untouched.
    script = f"""
        mount -t tmpfs none /etc/ssh; mkdir {folder}
        echo 'Port 2222' > {folder}/a.conf; chown 12345:12345 {folder}/a.conf
        unshare --map-user=1000 --map-group=1000 wtsafe exec --confine -- sh -ec '{look}'
    """
    assert run("unshare", "--mount", "sh", "-ec", script, cwd=tree_of(repo)).stdout == "1000\nPort 2222\n"


@pytest.mark.full
def test_pnpm_keeps_its_store(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.npm_tool('pnpm@10.34.10')}{os.pathsep}{os.environ['PATH']}")
    Repo(tmp_path / "pad").write({"package.json": '{"name": "pad", "version": "1.0.0"}'})
    run("npm", "pack", "--pack-destination", tmp_path, cwd=tmp_path / "pad")
    mine = tree_of(repo)
    mine.write({"package.json": "{}"})
    run("pnpm", "add", "--offline", tmp_path / "pad-1.0.0.tgz", cwd=mine)
    confined(mine, f"pnpm add --offline two@file:{tmp_path}/pad-1.0.0.tgz")
    assert (mine / "node_modules/two/package.json").exists()
    assert not list(mine.path.rglob(".pnpm-store"))


@pytest.mark.full
def test_commits_beside_collections_outside(repo):
    # On a busy machine, gc holds a ref's lock for longer than git waits by default.
    repo.git("config", "core.filesRefLockTimeout", "30000")
    repo.git("config", "core.packedRefsTimeout", "30000")
    trees = [tree_of(repo, name) for name in ("a", "b")]
    script = "echo started; for n in $(seq 15); do echo $n > f; git add f; git commit -qm $n; "
    script += "git tag $$; git tag -d $$; done"
    with started(trees[0], "sh", "-ec", script) as first, started(trees[1], "sh", "-ec", script) as second:
        while first.poll() is None or second.poll() is None:
            repo.try_git("gc", "-q")
    assert (first.returncode, second.returncode) == (0, 0)
    assert [repo.git("rev-list", "--count", name) for name in ("a", "b")] == ["16", "16"]
    repo.git("fsck")
