"""The guard beside the real husky, pre-commit, lefthook and git-lfs."""

import json
import shutil

import pytest

from tests.support import processes, tools
from tests.support.guarded import OVERRIDE, ensure, hook_setup, linked, marks_in, refuses_commits
from tests.support.repos import Repo, clone_with_origin, run
from wtsafe import guard_install, guard_status, guard_uninstall
from wtsafe.git import gateway
from wtsafe.guard import wiring

pytestmark = pytest.mark.usefixtures("each_git")

HUSKY = "husky@9.1.7"


@pytest.fixture
def marks(tmp_path):
    return tmp_path / "marks"


def both_commit(repo, tree, marks):
    """The checkouts in which the other manager's hook ran."""
    marks.write_text("")
    repo.git("commit", "--allow-empty", "-m", "x", env=OVERRIDE)
    tree.git("commit", "--allow-empty", "-m", "x")
    return marks_in(marks)


def mark_command(marks):
    return f"basename $(pwd) >>{marks}"


@pytest.mark.parametrize("guard_first", [False, True])
def test_husky(repo, marks, guard_first):
    husky = tools.npm_tool(HUSKY) / "husky"
    if guard_first:
        ensure(repo)
    repo.commit({".husky/pre-commit": mark_command(marks)})
    run(husky, cwd=repo)
    tree = linked(repo, "feat")
    run(husky, cwd=tree)
    if guard_first and gateway.version() < wiring.CONFIG_HOOKS_SINCE:
        assert "core.hooksPath" in guard_status(repo=repo).problems[0]

    assert guard_install(repo=tree) == guard_install(repo=tree)
    shutil.rmtree(repo / ".husky/_")
    run(husky, cwd=repo)
    assert guard_status(repo=repo).state == "active" and marks_in(marks) == []
    assert refuses_commits(repo) and repo.status() == ""
    assert both_commit(repo, tree, marks) == ["shop", "shop-feat"]

    guard_uninstall(repo=repo)
    assert repo.git("config", "--get-all", "core.hooksPath") == ".husky/_"
    assert both_commit(repo, tree, marks) == ["shop", "shop-feat"]


@pytest.mark.full
def test_simultaneous_first_creates_in_a_husky_clone_that_never_ran_prepare(tmp_path):
    name, version = HUSKY.split("@")
    manifest = {"name": "shop", "scripts": {"prepare": "husky"}, "devDependencies": {name: version}}
    seed = Repo(tmp_path / "seed")
    seed.write({"package.json": json.dumps(manifest)})
    run("npm", "install", "--package-lock-only", "--ignore-scripts", cwd=seed)
    files = {path.name: path.read_text() for path in seed.path.glob("*.json")}
    files |= {".gitignore": "node_modules/\n", ".husky/pre-commit": "echo husky says no; exit 1\n"}
    repo = clone_with_origin(tmp_path / "shop", files)

    results = processes.at_once([("create", f"agent-{n}") for n in range(4)], repo)

    assert [done.returncode for done in results] == [0] * 4, [done.stderr for done in results]
    assert guard_status(repo=repo).state == "active"
    assert refuses_commits(repo) and repo.status() == ""
    for done in results:
        tried = Repo(done.stdout.strip()).try_git("commit", "--allow-empty", "-m", "x")
        # Husky gives up in silence when another husky has git's config locked.
        warned = any("warning" in line and "hook" in line for line in done.stderr.splitlines())
        assert "husky says no" in tried.stderr + tried.stdout or warned, done.stderr


@pytest.mark.repeats
@pytest.mark.parametrize("guard_first", [False, True])
def test_pre_commit_framework(repo, marks, guard_first):
    hook = {"id": "mark", "name": "mark", "language": "system", "always_run": True}
    hook["entry"] = f"sh -c '{mark_command(marks)}'"
    repo.commit({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})})
    if guard_first:
        ensure(repo)
    run("pre-commit", "install", cwd=repo)
    assert guard_install(repo=repo).state == "active" and marks_in(marks) == []
    run("pre-commit", "install", cwd=repo)
    assert guard_status(repo=repo).state == "active" and refuses_commits(repo)
    tree = linked(repo, "feat")
    assert both_commit(repo, tree, marks) == ["shop", "shop-feat"]

    guard_uninstall(repo=repo)
    assert [path.name for path in (repo / ".git/hooks").iterdir() if path.suffix != ".sample"] == [
        "pre-commit"
    ]
    assert both_commit(repo, tree, marks) == ["shop", "shop-feat"]


@pytest.mark.full
@pytest.mark.parametrize("guard_first", [False, True])
def test_lefthook(repo, marks, monkeypatch, guard_first):
    monkeypatch.setenv("PATH", str(tools.conda_tool("lefthook=2.1.4")), prepend=":")
    jobs = {"commands": {"mark": {"run": mark_command(marks)}}}
    repo.commit({"lefthook.json": json.dumps({"commit-msg": jobs, "pre-commit": {"commands": {}}})})
    if guard_first:
        ensure(repo)
    run("lefthook", "install", cwd=repo)
    tree = linked(repo, "feat")
    assert ensure(repo) and refuses_commits(repo)
    assert both_commit(repo, tree, marks) == ["shop", "shop-feat"]

    # On an older git, this writes among the dispatchers.
    run("lefthook", "install", "--force", cwd=repo)
    assert ensure(repo) and refuses_commits(repo) and repo.status() == ""
    assert both_commit(repo, tree, marks) == ["shop", "shop-feat"]

    guard_uninstall(repo=repo)
    assert both_commit(repo, tree, marks) == ["shop", "shop-feat"]
    assert not any(b"wtsafe guard" in text for text, _ in hook_setup(repo)[1].values())


@pytest.mark.full
def test_git_lfs(clone, tmp_path, monkeypatch):
    # Its package brings a git of its own, which must not come first.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git-lfs").symlink_to(tools.conda_tool("git-lfs=3.7.1") / "git-lfs")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    clone.git("lfs", "install")
    clone.git("lfs", "track", "*.bin")
    clone.commit({"big.bin": "large\n"})
    before = hook_setup(clone)

    assert guard_install(repo=clone).state == "active" and refuses_commits(clone)
    tree = linked(clone, "feat")
    assert (tree / "big.bin").read_text() == "large\n"
    assert guard_status(repo=clone).state == "active"
    guard_uninstall(repo=clone)
    assert hook_setup(clone) == before
    guard_install(repo=clone)
    clone.git("push")
    uploaded = [path for path in (tmp_path / "origin.git/lfs/objects").rglob("*") if path.is_file()]
    assert [path.read_text() for path in uploaded] == ["large\n"]
