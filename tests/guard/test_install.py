import shutil
import subprocess

import pytest

from tests.support import processes, tools
from tests.support.guarded import (
    OVERRIDE,
    ensure,
    hook_setup,
    linked,
    marking_hook,
    marks_in,
    refuses_commits,
)
from tests.support.repos import FIXTURES, Repo, clone_of, run
from wtsafe import WtsafeError, guard_install, guard_status, guard_uninstall
from wtsafe.git import gateway
from wtsafe.guard import install, policy, wiring
from wtsafe.layout import State
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import locks

pytestmark = pytest.mark.usefixtures("each_git")


def has_config_hooks():
    return gateway.version() >= wiring.CONFIG_HOOKS_SINCE


@pytest.fixture
def marks(tmp_path):
    return tmp_path / "marks"


@pytest.mark.repeats
@pytest.mark.parametrize("place", ["default", "relative", "global", "worktree", "symlink"])
def test_other_hooks_keep_running_and_uninstall_puts_everything_back(repo, home, marks, place):
    folder = {"default": repo / ".git/hooks", "global": home / "my hooks"}.get(place, repo / ".githooks")
    for name in ("pre-commit", "commit-msg", "post-checkout"):
        marking_hook(folder / name, marks)
    repo.commit({})
    if place == "relative":
        repo.git("config", "core.hooksPath", ".githooks")
    elif place == "global":
        repo.git("config", "--global", "core.hooksPath", "~/my hooks")
    elif place == "worktree":
        repo.git("config", "extensions.worktreeConfig", "true")
        repo.git("config", "--worktree", "core.hooksPath", folder)
    elif place == "symlink":
        shutil.rmtree(repo / ".git/hooks")
        (repo / ".git/hooks").symlink_to("../.githooks")
    tree = linked(repo, "feat")
    before, in_tree = hook_setup(repo), tree.try_git("config", "core.hooksPath").stdout
    marks.unlink()

    assert guard_install(repo=tree) == guard_install(repo=tree)
    assert guard_status(repo=tree).state == "active"
    assert marks_in(marks) == [], "the probe ran someone else's hook"
    assert refuses_commits(repo) and repo.status() == ""
    marks.write_text("")
    repo.git("commit", "--allow-empty", "-m", "x", env=OVERRIDE)
    tree.git("commit", "--allow-empty", "-m", "x")
    assert repo.try_git("checkout", "--detach").returncode == 1
    assert marks_in(marks) == [
        *("pre-commit shop", "commit-msg shop", "pre-commit shop-feat", "commit-msg shop-feat"),
        "post-checkout shop",
    ]
    assert tree.try_git("config", "core.hooksPath").stdout == in_tree

    guard_uninstall(repo=tree)
    assert hook_setup(repo) == before
    repo.git("commit", "--allow-empty", "-m", "x")


def test_other_hooks_get_their_input_and_their_say(clone, tmp_path):
    clone.git("config", "core.hooksPath", ".githooks")
    clone.write({".githooks/pre-push": f'#!/bin/sh\n{{ echo "$1"; cat; }} >{tmp_path}/seen\nexit 1\n'})
    (clone / ".githooks/pre-push").chmod(0o755)
    ensure(clone)
    assert clone.try_git("push", "origin", "main:other").returncode
    assert (tmp_path / "seen").read_text().startswith(f"origin\nrefs/heads/main {clone.head()}")


def test_untracked_post_checkout_hook_still_runs_for_a_new_worktree(repo, marks):
    marking_hook(repo / ".local/post-checkout", marks)
    repo.git("config", "core.hooksPath", ".local")
    ensure(repo)
    linked(repo, "feat")
    assert marks_in(marks) == ["post-checkout shop-feat"]


def test_hooks_that_receive_a_push_still_run(repo, tmp_path, marks):
    for name in ("pre-commit", "pre-receive"):
        marking_hook(repo / ".git/hooks" / name, marks)
    ensure(repo)
    clone_of(repo, tmp_path / "other").git("push", "origin", "main:pushed")
    assert marks_in(marks) == ["pre-receive .git"]


def test_displaced_guard_is_noticed_and_repaired(repo):
    def delete_hooks():
        shutil.rmtree(repo / ".git/wtsafe/hooks")

    def cut_rules():
        (repo / ".git/wtsafe/hooks/rules.sh").write_text("exit 0\n")

    def cut_include():
        repo.git("config", "--remove-section", "includeIf.gitdir:/")

    def outbid():
        setting = (
            '[hook "wtsafe-pre-commit"]\nenabled = false' if has_config_hooks() else "[core]\nhooksPath=x"
        )
        with open(repo / ".git/config", "a") as config:
            config.write(f"{setting}\n")

    assert guard_status(repo=repo).state == "not_installed"
    ensure(repo)
    for damage in (delete_hooks, cut_rules, *([] if has_config_hooks() else [outbid, outbid]), cut_include):
        damage()
        status = guard_status(repo=repo)
        assert status.state == "displaced" and status.problems, damage
        notes = []
        assert ensure(repo, Reporter(notes.append)) and refuses_commits(repo)
        assert [note.text.split()[0] for note in notes] == ["repaired"]
    outbid()
    assert guard_status(repo=repo).state == "displaced"


def test_probe_notices_a_guard_that_looks_whole_but_does_not_fire(repo, tmp_path, monkeypatch):
    assert len(guard_install(repo=repo).fired) == 5
    before = sorted(path for path in repo.path.rglob("*"))
    assert guard_status(repo=repo).state == "active"
    assert sorted(path for path in repo.path.rglob("*")) == before
    # Git puts this folder first on the hooks' PATH.
    broken = Repo(tmp_path / "broken")
    broken.write({"git": "#!/bin/sh\nexit 1\n"})
    (broken / "git").chmod(0o755)
    monkeypatch.setenv("GIT_EXEC_PATH", str(broken))
    status = guard_status(repo=repo)
    assert (status.state, status.fired) == ("displaced", ())


def test_setting_that_cannot_be_beaten_is_a_warning(repo, monkeypatch):
    key = "hook.wtsafe-pre-commit.enabled" if has_config_hooks() else "core.hooksPath"
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'{key}=false'")
    report = Reporter()
    assert not ensure(repo, report)
    assert key in report.warnings[0]
    with pytest.raises(WtsafeError, match=key):
        guard_install(repo=repo)


def test_uninstall_holds_until_install(repo):
    ensure(repo)
    guard_uninstall(repo=repo)
    report = Reporter()
    assert not ensure(repo, report) and "guard install" in report.warnings[0]
    assert guard_uninstall(repo=repo).state == "uninstalled"
    assert policy.read(State(repo / ".git")) is None
    repo.git("commit", "--allow-empty", "-m", "x")
    guard_install(repo=repo)
    assert refuses_commits(repo)


@pytest.mark.parametrize("file", ["hooks/rules.sh", "policy"])
def test_newer_guard_is_left_alone(repo, file):
    ensure(repo)
    path = repo / ".git/wtsafe" / file
    newer = path.read_text().replace("version 1", "version 2").replace("version=1", "version=2")
    path.write_text(newer)
    report = Reporter()
    assert ensure(repo, report) and "newer" in report.warnings[0]
    for change in (guard_install, guard_uninstall):
        with pytest.raises(WtsafeError, match="newer wtsafe"):
            change(repo=repo)
    assert path.read_text() == newer and guard_status(repo=repo).state == "unproven"


def test_first_policy_format_is_still_enforced(repo):
    ensure(repo)
    shutil.copy(FIXTURES / "formats/v1/policy", repo / ".git/wtsafe/policy")
    assert policy.read(State(repo / ".git")) == ("trunk", "refs/remotes/origin/trunk", "")
    assert refuses_commits(linked(repo, "trunk"))


@pytest.mark.parametrize("hooks_path", [False, True])
def test_policy_follows_the_protected_branch(repo, hooks_path):
    if hooks_path:
        repo.git("config", "core.hooksPath", ".githooks")
    guard_install(repo=repo)
    tree = linked(repo, "release")
    repo.configure('[repo]\nprotected = "release"\n')
    assert guard_status(repo=repo).state == "displaced"
    assert ensure(repo) and refuses_commits(tree)


def test_healthy_guard_costs_one_process_and_no_lock(repo, monkeypatch):
    ensure(repo)
    project = Project.open(repo)
    started = []
    start = subprocess.Popen.__init__
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *a, **k: started.append(a) or start(*a, **k))
    monkeypatch.delattr(locks, "lock")
    assert install.ensure(project.repo, project.policy, repo.path, Reporter())
    assert len(started) == 1


@pytest.mark.parametrize("action", [guard_install, guard_uninstall])
@pytest.mark.full
def test_killed_at_any_step_the_next_call_finishes(tmp_path, marks, action):
    for step in range(1, 200):
        repo = Repo.init(tmp_path / f"repo{step}")
        marking_hook(repo / ".git/hooks/post-checkout", marks)
        before = hook_setup(repo)
        if action is guard_uninstall:
            ensure(repo)
        killed = processes.killed_at(step, lambda repo=repo: action(repo=repo), processes.writes)
        marks.write_text("")
        repo.git("checkout", "main")
        assert len(marks_in(marks)) == 1
        assert action(repo=repo).state == ("active" if action is guard_install else "uninstalled")
        guard_uninstall(repo=repo)
        assert hook_setup(repo) == before
        if not killed:
            break
    assert 5 < step < 199


@pytest.mark.parametrize("hooks_path", [False, True])
class TestLayouts:
    @pytest.fixture(autouse=True)
    def _hooks_path(self, hooks_path, each_git):
        if hooks_path:
            run("git", "config", "--global", "core.hooksPath", "~/hooks")

    def test_bare(self, clone, tmp_path):
        bare = clone_of(tmp_path / "origin.git", tmp_path / "bare.git", "--bare")
        feat = linked(bare, "feat")
        assert guard_install(repo=feat).state == "unproven"
        bare.git("worktree", "add", tmp_path / "main", "main")
        main = Repo(tmp_path / "main")
        assert refuses_commits(main)
        assert guard_install(repo=feat).shared == main.path
        feat.git("commit", "--allow-empty", "-m", "x")
        main.commit({"ours": "1\n"})
        clone.commit({"theirs": "1\n"})
        clone.git("push", "-q")
        main.git("pull", "--no-rebase", "origin", "main")
        assert main.try_git("switch", "-c", "stray").returncode == 1
        assert refuses_commits(main) and guard_status(repo=feat).state == "active"

    def test_submodule(self, repo, tmp_path):
        repo.git("submodule", "add", Repo.init(tmp_path / "lib"), "lib")
        repo.commit({})
        inner = Repo(repo / "lib")
        assert guard_install(repo=inner).state == "active"
        assert refuses_commits(inner)
        repo.git("commit", "--allow-empty", "-m", "the outer one is not guarded")
        inner.commit({"more": "1\n"})
        repo.git("submodule", "update")
        assert inner.branch() == "" and refuses_commits(inner)
        inner.git("worktree", "add", "-b", "feat", tmp_path / "elsewhere/lib")
        Repo(tmp_path / "elsewhere/lib").git("commit", "--allow-empty", "-m", "x")

    def test_separate_git_dir(self, tmp_path):
        repo = Repo.init(tmp_path / "work", f"--separate-git-dir={tmp_path / 'git [dir]'}")
        assert guard_install(repo=repo).state == "active"
        tree = linked(repo, "feat")
        tree.git("commit", "--allow-empty", "-m", "x")
        assert refuses_commits(repo) and guard_status(repo=tree).state == "active"


@pytest.mark.full
def test_reftable_and_sha256(new_git, tmp_path):
    repo = Repo.init(tmp_path / "new", "--ref-format=reftable", "--object-format=sha256")
    tree = linked(repo, "feat")
    tree.commit({"a": "1\n"})
    assert guard_install(repo=repo).method == "config" and refuses_commits(repo)
    assert "git cherry-pick --abort" in repo.try_git("cherry-pick", "feat").stderr


@pytest.mark.full
def test_guard_picks_a_method_that_both_gits_run(repo, monkeypatch):
    def with_new_git(action):
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tools.new_git()), prepend=":")
            return action(repo)

    with_new_git(ensure)
    assert ensure(repo) and refuses_commits(repo)
    before = hook_setup(repo)
    assert with_new_git(ensure) and with_new_git(refuses_commits)
    assert hook_setup(repo) == before


def test_status_on_the_command_line(repo):
    absent = repo.wtsafe("guard", "status", check=False)
    assert absent.returncode == 1 and "wtsafe guard install" in absent.stdout
    assert "hooks seen to run: pre-commit" in repo.wtsafe("guard", "install").stdout
