"""Other people's hooks and git settings, as `create` finds and leaves them."""

import json

import pytest

from tests.support.guarded import marking_hook, marks_in, refuses_commits
from tests.support.repos import Repo, run
from wtsafe import create, land, remove

pytestmark = pytest.mark.usefixtures("each_git")


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_hooks_path_is_kept_and_its_hook_runs_in_the_tree(repo, tmp_path, home, scope):
    folder = repo / ".githooks" if scope == "--local" else home / "hooks"
    marking_hook(folder / "pre-commit", tmp_path / "marks")
    repo.commit({})
    setting = ".githooks" if scope == "--local" else str(folder)
    repo.git("config", scope, "core.hooksPath", setting)

    tree = Repo(create("feat", repo=repo).path)
    tree.write({"feat": "1\n"})
    tree.git("add", "feat")
    tree.git("commit", "-m", "x")
    assert marks_in(tmp_path / "marks") == ["pre-commit feat"] and refuses_commits(repo)
    repo.commit({"moved on": "1\n"})
    assert land(["feat"], repo=repo).results[0].outcome == "landed"
    remove(["feat"], repo=repo)
    assert repo.git("config", scope, "core.hooksPath") == setting


@pytest.mark.parametrize("deps", ["copy", "none"])
def test_husky_hooks_run_in_the_tree_or_create_says_that_they_do_not(repo, deps):
    manifest = {"name": "shop", "scripts": {"prepare": "husky"}, "devDependencies": {"husky": "9.1.7"}}
    repo.write({"package.json": json.dumps(manifest), ".husky/pre-commit": "exit 1\n"})
    run("npm", "install", cwd=repo)
    repo.commit({})
    created = create("feat", repo=repo, deps=deps)
    rejected = Repo(created.path).try_git("commit", "--allow-empty", "-m", "x").returncode != 0
    warned = any("hook" in warning for warning in created.warnings)
    assert (rejected, warned) == ((True, False) if deps == "copy" else (False, True))
    assert refuses_commits(repo)


def test_guard_goes_to_the_right_repository_whatever_a_hook_has_exported(repo, tmp_path, monkeypatch):
    other = Repo.init(tmp_path / "other")
    repo.git("config", "core.hooksPath", ".githooks")
    repo.configure("[trees]\nsetup = ['git init -q \"$TMPDIR/scratch\"']\n")

    def contents():
        return {path: path.read_bytes() for path in other.path.rglob("*") if path.is_file()}

    before = contents()
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(other / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
        create("feat", repo=repo)
    assert contents() == before and refuses_commits(repo)


def test_first_create_says_that_it_installed_the_guard_and_the_advice_works(repo):
    assert "installed the guard" in repo.wtsafe("create", "feat").stderr
    repo.write({"README.md": "edited\n"})
    advice = repo.try_git("commit", "-am", "x").stderr.rpartition("of your own:  ")[2].strip()
    done = run("sh", "-c", f"{advice} && git commit -am x", cwd=repo)
    assert "guard" not in done.stderr.replace(str(repo.path.parent), "")
    assert (repo.status(), repo.git("show", "my-branch:README.md")) == ("", "edited")
