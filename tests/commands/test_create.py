import http.server
import json
import random
import shutil
import threading

import pytest

from tests.support.npm import loads, npm_files, npm_repo, package
from tests.support.repos import Repo, clone_of, run
from wtsafe import Note, Refused, UsageError, WtsafeError, create, list_trees, path
from wtsafe.names import folder_name


def refusal(kind, *args, **options):
    with pytest.raises(kind) as caught:
        create(*args, **options)
    assert caught.value.hint
    return caught.value


@pytest.fixture
def other(clone, tmp_path):
    """Someone else's clone of the same origin."""
    return clone_of(tmp_path / "origin.git", tmp_path / "other")


@pytest.mark.quick
def test_prints_only_the_path_of_a_clean_tree_beside_the_checkout(repo, tmp_path):
    done = repo.wtsafe("create", "feat/login")
    tree = Repo(tmp_path / "shop.worktrees/feat--login")
    assert done.stdout == f"{tree}\n"
    assert "guard" in done.stderr
    assert (tree.branch(), tree.status(), tree.head()) == ("feat/login", "", repo.head())
    assert (repo.branch(), repo.status()) == ("main", "")
    assert "locked" not in repo.git("worktree", "list", "--porcelain")
    assert path("feat/login", repo=repo).path == tree.path


@pytest.mark.quick
def test_json_has_the_contract_fields(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    result = json.loads(repo.wtsafe("create", "a", "--json", "--owner", "one", "--deps", "install").stdout)
    expected = {
        "schema": 1,
        "branch": "a",
        "base": repo.head(),
        "created": True,
        "owner": "one",
        "warnings": [],
    }
    assert {key: result[key] for key in expected} == expected
    assert [(d["dir"], d["manager"], d["method"]) for d in result["deps"]] == [(".", "npm", "install")]
    assert loads(result["path"], "greet") == "greet 1.0.0"


def test_makes_up_a_name(repo):
    first, second = create(repo=repo), create(repo=repo)
    assert first.branch != second.branch
    assert Repo(first.path).branch() == first.branch


@pytest.mark.quick
def test_second_call_touches_no_work_and_neither_fetches_nor_installs(tmp_path):
    npm_repo(tmp_path / "origin")
    repo = clone_of(tmp_path / "origin", tmp_path / "shop")
    tree = Repo(create("x", repo=repo, owner="one").path)
    tip = tree.commit({"work.txt": "1"})
    tree.write({"dirty.txt": "2", "node_modules/greet/index.js": "module.exports = 'edited'"})
    fetched = repo.head("origin/main")
    Repo(tmp_path / "origin").commit({"news.txt": ""})
    notes = []
    again = create("x", repo=repo, owner="one", progress=notes.append)
    assert (again.path, again.created, [deps.method for deps in again.deps]) == (tree.path, False, ["kept"])
    assert (tree.head(), tree.status(), loads(tree, "greet")) == (tip, "?? dirty.txt", "edited")
    assert repo.head("origin/main") == fetched
    assert any("owner: one; age: " in note.text for note in notes)


def test_second_call_names_deps_sync_after_the_lockfile_changes(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    tree = create("x", repo=repo).path
    (tree / "package-lock.json").write_text(
        (tree / "package-lock.json").read_text().replace("1.0.0", "1.0.1")
    )
    (warning,) = create("x", repo=repo).warnings
    assert "wtsafe deps sync x" in warning


def test_existing_branch_is_attached_at_its_tip(repo):
    repo.git("switch", "-qc", "y")
    tip = repo.commit({"y.txt": ""})
    repo.git("switch", "-q", "main")
    created = create("y", "main", repo=repo)
    assert Repo(created.path).head() == created.base == tip
    assert "not from main" in created.warnings[0]


def test_branch_that_is_only_on_the_remote_is_fetched_and_tracked(clone, other):
    tip = other.commit({"theirs.txt": ""})
    other.git("push", "-q", "origin", "HEAD:refs/heads/feat/theirs")
    tree = Repo(create("feat/theirs", repo=clone).path)
    assert tree.head() == tip
    assert tree.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/feat/theirs"


def test_new_branch_starts_from_the_fresh_remote_tip_not_the_callers_head(clone, other):
    old = Repo(create("old", repo=clone).path)
    old.commit({"old.txt": ""})
    fresh = other.commit({"fresh.txt": ""})
    other.git("push", "-q")
    assert create("stale", repo=old, fetch=False).base == clone.head()
    notes = []
    assert Repo(create("new", repo=old, progress=notes.append).path).head() == fresh
    assert any("origin/main" in note.text and fresh[:10] in note.text for note in notes)


def test_base_is_read_in_the_callers_checkout(repo):
    tree = Repo(create("a", repo=repo).path)
    tip = tree.commit({"a.txt": ""})
    assert create("b", "HEAD", repo=tree).base == tip
    assert refusal(UsageError, "c", "--no-such", repo=repo).code == "bad_base"
    assert repo.try_git("rev-parse", "--verify", "c").returncode


def test_bare_push_from_a_new_branch_cannot_move_main(clone, tmp_path):
    clone.git("config", "push.default", "upstream")
    clone.git("config", "branch.autoSetupMerge", "always")
    tree = Repo(create("x", "origin/main", repo=clone).path)
    tree.commit({"x.txt": ""})
    assert tree.try_git("push").returncode
    assert Repo(tmp_path / "origin.git").head("main") == clone.head()


@pytest.mark.parametrize("relation", ["is ahead of", "has diverged from"])
def test_local_protected_branch_wins_with_a_warning(clone, other, relation):
    local = clone.commit({"local.txt": ""})
    if "diverged" in relation:
        other.commit({"remote.txt": ""})
        other.git("push", "-q")
    created = create("x", repo=clone)
    assert created.base == local
    assert relation in created.warnings[0]


def test_offline_warns_and_goes_on(clone, tmp_path):
    (tmp_path / "origin.git").rename(tmp_path / "away")
    created = create("x", repo=clone)
    assert created.base == clone.head()
    assert "could not fetch origin" in created.warnings[0]


def test_fetch_outlasts_another_worktree_add(clone, other, tmp_path, monkeypatch):
    other.commit({"news.txt": ""})
    other.git("push", "-q")
    clone.git("worktree", "add", "-q", "--detach", tmp_path / "half")
    # What an older git has there for a moment. The add ends while wtsafe waits.
    head = clone / ".git/worktrees/half/HEAD"
    head.write_text("0" * 40 + "\n")
    monkeypatch.setattr("time.sleep", lambda _: head.write_text(f"{clone.head()}\n"))
    created = create("x", repo=clone)
    assert (created.base, created.warnings) == (other.head(), ())


def test_never_asks_for_a_password(clone, tmp_path, monkeypatch):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    askpass = tmp_path / "askpass"
    askpass.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\necho secret\n")
    askpass.chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(askpass))
    with http.server.HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        clone.git("remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/shop.git")
        assert "could not fetch" in create("x", repo=clone).warnings[0]
        assert not (tmp_path / "asked").exists()
        clone.try_git("fetch")
        assert (tmp_path / "asked").exists()
        server.shutdown()


def test_protected_branch_is_recorded_at_first_use(tmp_path):
    repo = Repo.init(tmp_path / "shop", "-b", "trunk")
    trunk = create("a", repo=repo).base
    repo.try_git("switch", "-qc", "main")
    repo.commit({"drift.txt": ""})
    assert create("b", repo=repo).base == trunk
    assert refusal(Refused, "trunk", repo=repo).code == "protected_branch"


def test_branch_checked_out_elsewhere_is_refused(repo, tmp_path):
    repo.git("worktree", "add", "-q", "-b", "theirs", tmp_path / "theirs")
    error = refusal(Refused, "theirs", repo=repo)
    assert str(tmp_path / "theirs") in error.message
    assert "adopt" in error.hint


def test_tree_that_left_its_branch_is_refused_but_a_rebase_or_bisect_is_no_move(repo):
    tree = Repo(create("x", repo=repo).path)
    for number in range(3):
        tree.commit({"n.txt": str(number)})
    tree.git("bisect", "start", "HEAD", "main")
    assert tree.branch() == ""
    assert create("x", repo=repo).path == tree.path
    tree.git("bisect", "reset")
    tree.try_git("rebase", "--exec", "false", "main")
    assert tree.branch() == ""
    assert create("x", repo=repo).path == tree.path
    tree.git("rebase", "--abort")
    tree.git("switch", "-qc", "elsewhere")
    assert refusal(Refused, "x", repo=repo).code == "tree_moved"


def test_other_owner_is_refused_until_takeover(repo):
    tree = create("x", repo=repo, owner="one").path
    for env in ({"WTSAFE_OWNER": "two"}, {}):
        done = repo.wtsafe("create", "x", check=False, env=env)
        assert (done.returncode, done.stdout) == (3, "")
    assert create("x", repo=repo, owner="two", takeover=True).path == tree
    assert refusal(Refused, "x", repo=repo, owner="one").code == "other_owner"


def test_tree_out_of_sight_is_neither_replaced_nor_pruned(repo, tmp_path):
    tree = Repo(create("a", repo=repo).path)
    tree.write({"staged.txt": "1"})
    tree.git("add", ".")
    tree.path.rename(tmp_path / "unmounted")
    assert refusal(Refused, "a", repo=repo).code == "tree_missing"
    create("b", repo=repo)
    (tmp_path / "unmounted").rename(tree.path)
    assert tree.status() == "A  staged.txt"


def test_tree_removed_with_plain_git_is_made_again(repo):
    first = create("a", repo=repo)
    repo.git("worktree", "remove", first.path)
    assert create("a", repo=repo) == first
    assert [tree.state for tree in list_trees(repo=repo).trees] == ["ready"]


def test_later_worktree_at_the_same_path_is_not_taken_for_ours(repo):
    place = create("a", repo=repo).path
    repo.git("worktree", "remove", place)
    repo.git("worktree", "add", "-q", place, "a")
    assert refusal(Refused, "a", repo=repo).code == "branch_checked_out"


def test_foreign_folder_at_the_usual_path_is_left_alone(repo, tmp_path):
    Repo(tmp_path).write({"shop.worktrees/a/notes.txt": "mine"})
    assert create("a", repo=repo).path.name.startswith("a-")
    assert [p.name for p in (tmp_path / "shop.worktrees/a").iterdir()] == ["notes.txt"]


def test_similar_and_odd_names_get_distinct_bounded_paths(repo, tmp_path):
    names = ["feat/x", "feat-x", "Feat-X", "feat--x", "größe/é", "n" * 240, "a$(touch${IFS}pwned)", "it's"]
    paths = [create(name, repo=repo).path for name in names]
    assert [Repo(path).branch() for path in paths] == names
    assert len({str(path).casefold() for path in paths}) == len(names)
    assert all(len(path.name.encode()) <= 80 and path.parent.name == "shop.worktrees" for path in paths)
    assert not list(tmp_path.rglob("pwned"))


def test_different_branches_never_share_a_folder_name():
    chance = random.Random(1)
    names = {"".join(chance.choices("aAb-/._é$", k=chance.randint(1, 7))) for _ in range(5000)}
    folders = {folder_name(name).casefold() for name in names}
    assert len(folders) == len(names)
    assert not any("/" in folder for folder in folders)


@pytest.mark.parametrize(
    "name",
    ["", "-D", "@", "HEAD", "refs/heads/x", "origin/x", "a b", "a..b", "@{-1}", "x.lock", "n" * 251, "a\0b"],
)
def test_dangerous_names_are_rejected(clone, name):
    clone.git("branch", "keep")
    assert refusal(UsageError, name, "keep", repo=clone).code == "bad_branch_name"
    assert clone.git("branch", "--format=%(refname:short)").split() == ["keep", "main"]


def test_name_that_clashes_with_another_branch_is_refused(repo):
    create("feat/a", repo=repo)
    assert refusal(Refused, "feat", repo=repo).code == "branch_conflict"
    assert refusal(Refused, "feat/a/b", repo=repo).code == "branch_conflict"


@pytest.mark.full
def test_failed_install_prints_no_path_and_names_the_way_in(tmp_path):
    repo = npm_repo(tmp_path / "shop", scripts={"postinstall": f"test -e {tmp_path}/mended"})
    done = repo.wtsafe("create", "x", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "--deps none" in done.stderr and "Traceback" not in done.stderr
    assert [tree.state for tree in list_trees(repo=repo).trees] == ["incomplete"]
    with pytest.raises(WtsafeError, match="not ready"):
        path("x", repo=repo)
    assert "--deps none" in create("reader", repo=repo, deps="none").warnings[0]
    (tmp_path / "mended").touch()
    assert loads(create("x", repo=repo).path, "greet") == "greet 1.0.0"


def test_failed_setup_goes_on_from_the_failed_command(repo, tmp_path):
    repo.configure(
        f'[trees]\nsetup = ["echo 1 >> ran", "echo says-why; test -e {tmp_path}/ok", "echo 3 >> ran"]'
    )
    assert "says-why" in refusal(WtsafeError, "x", repo=repo).message
    (tmp_path / "ok").touch()
    notes = []
    tree = create("x", repo=repo, progress=notes.append).path
    create("x", repo=repo)
    assert (tree / "ran").read_text() == "1\n3\n"
    assert Note("output", "says-why") in notes


def test_what_was_turned_off_is_listed(repo):
    repo.configure('[trees]\nsetup = ["touch ran"]')
    created = create("x", repo=repo, scripts=False, guard=False, deps="none")
    assert all(flag in " ".join(created.warnings) for flag in ("--no-scripts", "--no-guard", "--deps none"))
    assert not (created.path / "ran").exists()
    repo.git("commit", "--allow-empty", "-m", "unguarded")


def test_server_left_running_by_setup_blocks_nothing(repo):
    repo.configure('[trees]\nsetup = ["sleep 1000 &"]')
    assert repo.wtsafe("create", "x").stdout == repo.wtsafe("create", "x").stdout


def test_setup_that_creates_its_own_branch_fails_instead_of_hanging(repo):
    repo.configure('[trees]\nsetup = ["wtsafe create x"]')
    assert "started this one" in refusal(WtsafeError, "x", repo=repo).message


def test_config_comes_from_the_protected_branch_only(repo):
    repo.commit({".wtsafe.toml": '[trees]\nsetup = ["touch trusted"]'})
    repo.git("switch", "-qc", "theirs")
    repo.commit({".wtsafe.toml": '[trees]\nsetup = ["touch untrusted"]'})
    tree = create("x", "theirs", repo=repo).path
    assert (tree / "trusted").exists() and not (tree / "untrusted").exists()


def test_git_variables_of_a_calling_hook_reach_no_child(repo, tmp_path):
    bystander = Repo.init(tmp_path / "bystander", files={"other.txt": ""})
    before = {p: p.read_bytes() for p in (bystander / ".git").rglob("*") if p.is_file()}
    repo.configure('[trees]\nsetup = ["cd $(mktemp -d) && git init -q --bare"]')
    env = {
        "GIT_DIR": bystander / ".git",
        "GIT_INDEX_FILE": bystander / ".git/index",
        "GIT_WORK_TREE": bystander,
    }
    tree = Repo(repo.wtsafe("create", "x", env=env).stdout.strip())
    assert (tree.head(), tree.status()) == (repo.head(), "")
    assert {p: p.read_bytes() for p in (bystander / ".git").rglob("*") if p.is_file()} == before


def test_post_checkout_hook_runs_in_the_new_tree(repo):
    repo.write({".git/hooks/post-checkout": '#!/bin/sh\necho "$2 $3" > .env.hook\n'})
    (repo / ".git/hooks/post-checkout").chmod(0o755)
    assert (create("x", repo=repo).path / ".env.hook").read_text() == f"{repo.head()} 1\n"


def test_warns_when_the_projects_hooks_are_missing_from_the_tree(repo):
    repo.write({".env-hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    repo.git("config", "core.hooksPath", ".env-hooks")
    assert "hooks are inactive" in create("x", repo=repo).warnings[0]


def test_root_inside_the_checkout_is_excluded_and_warns_once(repo):
    repo.configure('[trees]\nroot = ".claude/worktrees"\nprefix = "safe-"\ninclude = ["*"]')
    first, second = create("a", repo=repo), create("b", repo=repo)
    assert first.path == repo / ".claude/worktrees/safe-a"
    assert ("inside a checkout" in first.warnings[0], second.warnings) == (True, ())
    assert repo.status() == ""
    assert not (second.path / ".claude").exists()


def test_default_root_hides_trees_from_test_discovery(repo):
    repo.commit({"one.test.js": ""})
    repo.configure('[trees]\ninclude = ["*"]')
    trees = [create(name, repo=repo).path for name in "ab"]
    assert [len(list(folder.rglob("*.test.js"))) for folder in (repo.path, *trees)] == [1, 1, 1]
    assert repo.status() == ""


def test_checkout_that_is_the_home_folder_keeps_its_trees_in_the_data_folder(home):
    repo = Repo.init(home, files={".gitignore": "*\n!.gitignore\n"})
    assert "wtsafe/trees" in str(create("a", repo=repo).path)
    assert not list(home.parent.glob("*.worktrees"))


def test_copy_of_a_repository_does_not_take_the_originals_trees(repo, tmp_path):
    tree = Repo(create("a", repo=repo).path)
    shutil.copytree(repo, tmp_path / "copy")
    refusal(Refused, "a", repo=tmp_path / "copy")
    assert run("git", "rev-parse", "--git-common-dir", cwd=tree).stdout.strip() == str(repo / ".git")


def test_retry_without_deps_none_installs_what_setup_needs(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    repo.configure('[trees]\nsetup = ["test -d node_modules/greet"]')
    assert refusal(WtsafeError, "x", repo=repo, deps="none").code == "setup_failed"
    assert create("x", repo=repo).warnings == ()


def test_retry_names_deps_sync_if_the_lockfile_changed_meanwhile(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    repo.configure('[trees]\nsetup = ["test -e .env"]')
    refusal(WtsafeError, "x", repo=repo)
    Repo(repo.worktrees()[0]).write({".env": "", **npm_files({"greet": package("greet", "2.0.0")})})
    assert "deps sync" in " ".join(create("x", repo=repo).warnings)


def test_hint_frees_a_branch_whose_foreign_worktree_was_deleted(repo, tmp_path):
    repo.git("worktree", "add", "-q", "-b", "theirs", tmp_path / "theirs")
    shutil.rmtree(tmp_path / "theirs")
    way = refusal(Refused, "theirs", repo=repo).hint.rpartition(":  ")[2]
    assert way in repo.wtsafe("doctor").stdout
    run("sh", "-c", way)
    assert create("theirs", repo=repo).created


def test_second_call_recalls_that_install_scripts_never_ran(tmp_path):
    repo = npm_repo(tmp_path / "shop", scripts={"postinstall": "true"})
    create("x", repo=repo, scripts=False)
    assert "--no-scripts" in create("x", repo=repo).warnings[0]
