import json
import os
import shutil

import pytest

from tests.support.npm import npm_files, npm_repo, package
from tests.support.processes import killed_at
from tests.support.repos import Repo, run
from wtsafe import create, doctor, guard_uninstall, install_agent, remove, watchdog_run
from wtsafe.commands.doctor import leftovers, machine, state
from wtsafe.project import Project
from wtsafe.trees import spares
from wtsafe.trees.scratch import scratch_tree
from wtsafe.watchdog import state as watchdog_state


def findings(repo, **options):
    checkup = doctor(repo=repo, **options)
    found = [finding for check in checkup.checks for finding in check.findings]
    assert all(finding.fix for finding in found if finding.level != "fixed")
    assert (checkup.verdict == "problems") == any(finding.level == "problem" for finding in found)
    return {(finding.rule, finding.level) for finding in found}


def in_use(repo):
    tree = Repo(create("a", repo=repo).path)
    watchdog_run(repo=repo)
    return tree


@pytest.mark.quick
def test_healthy_project_raises_no_alarm_and_shows_its_evidence(tmp_path):
    repo = npm_repo(
        tmp_path / "shop", scripts={"lint": "eslint --cache-location .cache && node_modules/.bin/x"}
    )
    harmless = (
        '// "tsBuildInfoFile": "node_modules/x"\n"tsBuildInfoFile": "dist/i",\n"exclude": ["node_modules"]'
    )
    repo.commit({"tsconfig.json": f"{{\n{harmless}}}"})
    install_agent("claude", repo=repo)
    in_use(repo).write({"draft.txt": "", "node_modules/.vite/results.json": "{}"})
    assert findings(repo) == set()
    checks = {c["name"]: c["examined"] for c in json.loads(repo.wtsafe("doctor", "--json").stdout)["checks"]}
    assert "npm " in checks["tools"] and "claude" in checks["agent tools"] and "git ran" in checks["guard"]
    assert checks["dependencies"].endswith("files in 1 tree") and not checks["dependencies"].startswith("0")


def test_repository_that_wtsafe_never_touched_gets_only_advice_and_no_state(repo):
    assert findings(repo) == {("guard_not_installed", "advice"), ("watchdog_off", "advice")}
    assert not (repo / ".git/wtsafe").exists()


def before(renamed):
    return lambda event, args: event == "os.rename" and renamed in str(args[:2])


def killed_scratch(repo, tree):
    def use():
        with scratch_tree(Project.open(repo), repo.head()):
            pass

    assert killed_at(1, use, before("/trash/"))


def half_added(repo, tree):
    repo.write({".git/worktrees/z/locked": "wtsafe scratch tree: 0", ".git/worktrees/z/commondir": ""})


def moved_repository(repo, tree):
    (tree / ".git").write_text("gitdir: /nowhere/.git/worktrees/a\n")


def readable_secret(repo, tree):
    config = repo.path.with_name("home") / ".config/wtsafe/config.toml"
    config.write_text(
        '[notify]\ntelegram_token = "1:x"\ntelegram_chat = "1"\ntelegram_url = "http://127.0.0.1:9"'
    )


def killed_carry(renamed):
    def plant(repo, tree):
        repo.write({"README.md": "edited"})
        assert killed_at(1, lambda: create("c", repo=repo, carry=True), before(renamed))

    return plant


def overdue_watchdog(repo, tree):
    with watchdog_state.edit(Project.open(repo).state) as remembered:
        remembered.last_error = "it broke"


def old_git_lock(repo, tree):
    repo.write({".git/index.lock": ""})
    os.utime(repo / ".git/index.lock", (1, 1))


def missing_handler(repo, tree):
    install_agent("claude", repo=repo)
    settings = repo / ".claude/settings.local.json"
    settings.write_text(settings.read_text().replace('"command": "/', '"command": "/gone/'))


def failed_setup(repo, tree):
    repo.configure('[trees]\nsetup = ["false"]')
    assert repo.wtsafe("create", "b", check=False).returncode


FIXABLE = {
    "wrong_core_bare": lambda repo, tree: repo.git("config", "core.bare", "true"),
    "secret_readable": readable_secret,
    "registry_damaged": lambda repo, tree: repo.write({".git/wtsafe/registry.toml": "version = 1\ntre"}),
    "stale_entry": lambda repo, tree: repo.git("worktree", "remove", "--force", tree),
    "disconnected": moved_repository,
    "unfinished_tree": lambda repo, tree: killed_at(1, lambda: create("b", repo=repo), before("/b/.git")),
    "unfinished_removal": lambda repo, tree: killed_at(
        1, lambda: remove("a", repo=repo, force=True), before("/trash/")
    ),
    "unfinished_repair": killed_carry("README.md"),
    "half_added": half_added,
    "leftover": killed_scratch,
    "guard_displaced": lambda repo, tree: repo.git("config", "core.hooksPath", "/dev/null"),
    "guard_not_installed": lambda repo, tree: shutil.rmtree(repo / ".git/wtsafe"),
    "stale_spare": lambda repo, tree: (spares._home(Project.open(repo)) / "old").mkdir(parents=True),
}


@pytest.mark.repeats
@pytest.mark.parametrize("rule", FIXABLE)
def test_planted_fault_is_found_and_fixed(repo, rule):
    tree = in_use(repo)
    tree.write({"draft.txt": "work"})
    FIXABLE[rule](repo, tree)
    assert rule in {name for name, _ in findings(repo)}
    assert (rule, "fixed") in findings(repo, fix=True)
    assert [name for name, level in findings(repo) if level == "problem" or name == rule] == []
    if rule not in ("stale_entry", "unfinished_removal"):
        assert tree.status() == "?? draft.txt"


FOR_THE_USER = {
    ("bad_config", "problem"): lambda repo, tree: repo.configure("[trees]\nsetp = []"),
    ("no_protected_branch", "problem"): lambda repo, tree: repo.configure('[repo]\nprotected = "gone"'),
    ("no_nested_repository", "problem"): lambda repo, tree: repo.configure('[repo]\nnested = ["gone"]'),
    ("root_in_checkout", "advice"): lambda repo, tree: repo.configure('[trees]\nroot = "trees"'),
    ("tree_missing", "problem"): lambda repo, tree: tree.path.rename(repo.path.with_name("unmounted")),
    ("tree_moved", "problem"): lambda repo, tree: tree.git("switch", "-qc", "elsewhere"),
    ("unmanaged", "advice"): lambda repo, tree: repo.git("worktree", "add", "-q", "../foreign"),
    ("unfinished_tree", "problem"): failed_setup,
    ("unfinished_carry", "problem"): killed_carry("registry.toml"),
    ("git_lock", "problem"): old_git_lock,
    ("guard_uninstalled", "advice"): lambda repo, tree: guard_uninstall(repo=repo),
    ("drift", "problem"): lambda repo, tree: repo.try_git("switch", "-qc", "drift"),
    ("shared_edits", "advice"): lambda repo, tree: repo.write({"README.md": "edited"}),
    ("watchdog", "problem"): overdue_watchdog,
    ("agent_handler", "problem"): missing_handler,
    ("state_in_node_modules", "problem"): lambda repo, tree: repo.commit(
        {
            "web/tsconfig.app.json": '\ufeff{"compilerOptions": {"tsBuildInfoFile": "./node_modules/.tmp/a"}}\r\n'
        }
    ),
    ("state_in_node_modules", "advice"): lambda repo, tree: repo.commit(
        {"vite.config.mts": "export default { cacheDir: path.join(root, 'node_modules/.vite') }"}
    ),
}


@pytest.mark.repeats
@pytest.mark.parametrize("expected", FOR_THE_USER, ids="-".join)
def test_planted_fault_is_found_and_left_to_the_user(repo, expected):
    FOR_THE_USER[expected](repo, in_use(repo))
    assert expected in findings(repo, fix=True)


def test_faults_in_dependencies_and_the_store(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    tree = in_use(repo)
    os.link(tree / "node_modules/greet/index.js", tmp_path / "elsewhere.js")
    assert ("hard_link", "problem") in findings(repo)
    tree.write(npm_files({"greet": package("greet", "2.0.0")}))
    next(Project.open(repo).storage.store.rglob("index.js")).write_text("damaged")
    assert {("deps_outdated", "problem"), ("store_damaged", "fixed")} <= findings(repo, fix=True)


def test_missing_package_manager(tmp_path, monkeypatch):
    repo = npm_repo(tmp_path / "shop")
    (tmp_path / "bin").mkdir()
    os.symlink(shutil.which("git"), tmp_path / "bin/git")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert ("tool_missing", "problem") in findings(repo)


def test_low_disk_and_forgotten_trash(repo, tmp_path, monkeypatch):
    in_use(repo)
    (Project.open(repo).storage.trash / "old").mkdir(parents=True)
    monkeypatch.setattr(spares, "MIN_FREE_BYTES", shutil.disk_usage(tmp_path).total)
    monkeypatch.setattr(leftovers, "_STALE_SECONDS", -1)
    assert findings(repo, fix=True) == {("disk_low", "problem"), ("leftover", "fixed")}


def test_exit_status_and_text(repo):
    in_use(repo)
    repo.write({".git/wtsafe/registry.toml": ""})
    done = repo.wtsafe("doctor", check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert "FAIL  registry" in done.stdout and done.stdout.endswith("--fix repairs 1.\n")
    assert "fixed: " in repo.wtsafe("doctor", "--fix").stdout


def test_nothing_counts_as_fixed_when_the_second_look_fails(repo, monkeypatch):
    in_use(repo)
    registry_file = repo / ".git/wtsafe/registry.toml"
    registry_file.write_text("damaged")
    monkeypatch.setattr(state, "_rebuild", lambda project: registry_file.write_text("version = 2"))
    found = findings(repo, fix=True)
    assert ("newer_format", "problem") in found and ("registry_damaged", "fixed") not in found


@pytest.mark.full
def test_reflinks_are_suggested_only_where_they_would_save_much(tmp_path, monkeypatch):
    repo = npm_repo(tmp_path / "shop")
    create("a", repo=repo)
    project = Project.open(repo)
    assert machine.disk(project).faults == []
    monkeypatch.setattr(machine, "WORTH_REFLINKS", 1)
    can_clone = (
        run("cp", "--reflink=always", repo / "package.json", tmp_path / "clone", check=False).returncode == 0
    )
    assert [fault.rule for fault in machine.disk(project).faults] == ([] if can_clone else ["no_reflinks"])
