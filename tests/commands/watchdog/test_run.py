import itertools
import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import processes
from tests.support.guarded import OVERRIDE, ensure, refuses_commits
from tests.support.macos import LATIN
from tests.support.repos import FIXTURES, Repo, clone_of, run
from tests.support.telegram import TOKEN, rate_limit
from wtsafe import (
    UsageError,
    WtsafeError,
    create,
    guard_uninstall,
    land,
    list_trees,
    log,
    override,
    watchdog_pause,
    watchdog_run,
    watchdog_status,
)
from wtsafe.guard import policy
from wtsafe.layout import State
from wtsafe.system import locks


@pytest.fixture
def wait(monkeypatch):
    """Move the clock on, for wtsafe and for git's reflogs."""
    real, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])

    def wait(seconds):
        ahead[0] += seconds
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time())} +0000")

    return wait


@pytest.fixture
def at_once(configure):
    configure(watchdog={"grace": "0s"})


def found(repo):
    result = watchdog_run(repo=repo)
    assert [one.error for one in result.repositories if one.error] == []
    return [(finding.kind, finding.action) for one in result.repositories for finding in one.findings]


def tree_of(repo, branch):
    return Repo(create(branch, repo=repo, deps="none").path)


def leave_main(repo, branch="stray"):
    repo.write({"README.md": "edited\n", "new.txt": "new\n"})
    repo.try_git("switch", "-qc", branch)


def restored(message):
    """Run the command that a message ends with, from outside any repository."""
    command = message.rpartition("Get it back:  ")[2]
    return Repo(run("sh", "-c", f"{command} && pwd", cwd="/").stdout.splitlines()[-1])


@pytest.mark.quick
def test_incident_in_a_nested_repository(repo, telegram, wait):
    repo.commit({".gitignore": "projects/\n"})
    inner = Repo.init(repo / "projects/inner")
    unguarded = Repo.init(repo / "projects/unguarded")
    unguarded.git("switch", "-qc", "nobody-minds")
    inner.git("branch", "other-agent")
    tree_of(inner, "first-agent")
    assert found(repo) == []
    inner.write({"README.md": "edited\n", "staged.txt": "staged\n", "new.txt": "new\n"})
    inner.git("add", "staged.txt")
    status = inner.status()
    inner.try_git("switch", "other-agent")

    assert found(repo) == [("drift", "waiting")] and inner.status() == status
    wait(400)
    telegram.answers = [(500, "oops")]
    assert watchdog_run(repo=repo).repositories[1].unsent == 1
    assert (inner.branch(), inner.status(), telegram.messages) == ("main", "", [])
    telegram.answers = [rate_limit(600)]
    result = repo.wtsafe("watchdog", "run", check=False)
    assert result.returncode == 1 and "429" in result.stderr
    telegram.answers = [rate_limit(0)]
    assert watchdog_run(repo=repo).ok and found(repo) == []

    (message,) = telegram.messages
    (event,) = log(repo=inner, kinds=["watchdog_repair"]).events
    assert f"{inner} was on other-agent for 6m" in message and event["rescue_ref"] in message
    inner.head(event["rescue_ref"])
    tree = restored(message)
    assert tree.status() == status and (tree / "README.md").read_text() == "edited\n"
    assert unguarded.branch() == "nobody-minds"
    kept = [path.read_text(errors="replace") for path in (inner / ".git/wtsafe").rglob("*") if path.is_file()]
    assert TOKEN not in "".join([*kept, result.stdout, result.stderr])


def test_restore_command_works_wherever_the_pass_ran(repo, telegram, at_once):
    leave_main(repo)
    assert "repaired" in repo.wtsafe("watchdog", "run").stdout
    assert (restored(telegram.messages[0]) / "new.txt").exists()


def test_grace_starts_anew_when_the_checkout_came_back_between_passes(repo, wait):
    leave_main(repo)
    assert found(repo) == [("drift", "waiting")]
    wait(290)
    repo.git("switch", "-q", "main")
    repo.git("switch", "-q", "stray")
    wait(20)
    assert found(repo) == [("drift", "waiting")]
    wait(290)
    assert found(repo) == [("drift", "repaired")]


def test_drift_counts_from_the_switch_and_not_from_the_pass_that_sees_it(repo, wait):
    assert found(repo) == []
    wait(100)
    leave_main(repo)
    wait(400)
    (finding,) = watchdog_run(repo=repo).repositories[0].findings
    assert finding.action == "repaired" and finding.seconds >= 399


@pytest.mark.quick
def test_edits_on_the_right_branch_alert_once_and_survive(repo, telegram, wait):
    tree_of(repo, "feat")
    Repo.init(repo / "nested")
    repo.write({".wtsafe.toml": "", ".env": "ignored\n"})
    assert found(repo) == []
    repo.write({"README.md": "edited\n", "new.txt": "new\n"})
    done = repo.wtsafe("watchdog", "run", "--json", check=False)
    (finding,) = json.loads(done.stdout)["repositories"][0]["findings"]
    assert (done.returncode, finding["files"]) == (1, ["README.md", "new.txt"])
    assert refuses_commits(repo)
    repo.write({LATIN: "more\n"})
    wait(400)
    assert found(repo) == [("edits", "known")] and len(telegram.messages) == 1
    assert (repo / "README.md").read_text() == "edited\n"
    wait(7200)
    assert found(repo) == [("edits", "known")]
    repo.write({"much later": "x\n"})
    assert found(repo) == [("edits", "alerted")] and len(telegram.messages) == 2


def test_drift_of_the_shared_checkout_and_of_a_tree(repo, telegram, at_once):
    tree = tree_of(repo, "feat")
    tree.git("switch", "-qc", "wandered")
    leave_main(repo)
    commit = repo.commit({"committed": "1\n"})
    repo.write({"new.txt": "newer\n"})
    tree.write({"README.md": "stashed\n"})
    tree.git("stash")
    stashes = tree.git("stash", "list")
    listed = repo.wtsafe("list").stdout
    assert "on stray, not main" in listed and "moved" in listed
    assert found(repo) == [("tree_drift", "alerted"), ("drift", "repaired")]
    assert (repo.branch(), repo.status(), repo.head("stray"), tree.branch()) == (
        "main",
        "",
        commit,
        "wandered",
    )
    assert tree.git("stash", "list") == stashes
    assert found(repo) == [("tree_drift", "known")]
    assert [incident.kind for incident in watchdog_status(repo=repo).incidents] == ["tree_drift"]
    tree.git("switch", "-q", "feat")
    assert found(repo) == []
    tree.git("switch", "-q", "--detach")
    assert found(repo) == [("tree_drift", "alerted")] and len(telegram.messages) == 3


@pytest.mark.parametrize("begin", ["rebase other", "merge other", "bisect start HEAD HEAD~3"])
def test_operation_in_progress_only_alerts(repo, telegram, wait, begin):
    repo.git("switch", "-qc", "other")
    repo.commit({"README.md": "theirs\n"})
    repo.git("switch", "-q", "main")
    for number in range(3):
        repo.commit({"README.md": f"ours {number}\n"})
    repo.try_git(*begin.split())

    def state():
        paths = [path for path in repo.path.rglob("*") if path.is_file() and "/.git/wtsafe/" not in str(path)]
        return {path: path.read_bytes() for path in paths}

    before = state()
    assert found(repo) == [("operation", "waiting")]
    wait(400)
    assert [found(repo), found(repo)] == [[("operation", "alerted")], [("operation", "known")]]
    assert state() == before and begin.split()[0] in telegram.messages[0]


def test_repair_can_be_turned_off(repo, telegram, configure):
    configure(watchdog={"grace": "0s", "repair": False})
    leave_main(repo)
    assert [found(repo), found(repo)] == [[("drift", "alerted")], [("drift", "known")]]
    assert repo.branch() == "stray" and len(telegram.messages) == 1


def test_repair_that_must_stop_alerts_once_and_is_tried_again(repo, telegram, at_once):
    repo.commit({"notes": "tracked on main\n"})
    repo.git("switch", "-qc", "stray")
    repo.git("rm", "-q", "notes")
    repo.commit({".gitignore": "notes\n"})
    repo.write({"notes": "precious\n"})
    assert [found(repo), found(repo)] == [[("drift", "alerted")], [("drift", "known")]]
    assert (repo / "notes").read_text() == "precious\n" and "notes" in telegram.messages[0]
    (repo / "notes").unlink()
    assert found(repo) == [("drift", "repaired")]


def test_repair_does_not_wait_for_a_check_and_the_landing_goes_on(repo, at_once, tmp_path):
    tree_of(repo, "a").commit({"a.txt": "a"})
    check = f"echo $$ >{tmp_path}/pid; until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    with ThreadPoolExecutor() as pool:
        landing = pool.submit(land, "a", repo=repo, check=check, timeout="2m")
        processes.pids_in(tmp_path / "pid")
        leave_main(repo)
        assert found(repo) == [("drift", "repaired")]
        (tmp_path / "go").touch()
        assert landing.result().results[0].outcome == "landed"
    assert (repo.branch(), repo.status(), (repo / "a.txt").read_text()) == ("main", "", "a")


def test_landing_that_holds_the_queue_for_an_hour_is_reported_once(repo, telegram, wait):
    with locks.lock(State(repo / ".git").land_lock):
        wait(3500)
        assert found(repo) == []
        wait(200)
        assert [found(repo), found(repo)] == [[("landing", "alerted")], [("landing", "known")]]
    assert f"process {os.getpid()}" in telegram.messages[0] and found(repo) == []


def test_repair_waits_while_the_protected_branch_is_being_moved(repo, at_once):
    leave_main(repo)
    with ThreadPoolExecutor() as pool:
        with locks.lock(State(repo / ".git").shared_lock):
            waiting = threading.Event()
            done = pool.submit(
                watchdog_run, repo=repo, progress=lambda note: "waiting" in note.text and waiting.set()
            )
            assert waiting.wait(60) and repo.branch() == "stray"
        assert [finding.action for finding in done.result().repositories[0].findings] == ["repaired"]
    assert repo.branch() == "main"


def test_repair_that_never_gets_its_turn_alerts(repo, at_once, monkeypatch):
    monkeypatch.setattr("wtsafe.watchdog.incidents._PATIENCE", 0.05)
    leave_main(repo)
    with locks.lock(State(repo / ".git").shared_lock):
        assert found(repo) == [("drift", "alerted")]
    with locks.lock(State(repo / ".git").lock("watchdog")):
        assert watchdog_run(repo=repo).repositories[0].outcome == "skipped"
    assert repo.branch() == "stray"
    # The wait that was given up must not keep the lock once it gets it.
    with locks.lock(State(repo / ".git").shared_lock):
        pass
    processes.wait_for(lambda: found(repo) == [("drift", "repaired")])


def test_detached_at_the_upstream_is_no_drift_when_asked_for(clone, tmp_path, configure):
    configure(watchdog={"grace": "0s", "return_to": "detached"})
    leave_main(clone)
    assert found(clone) == [("drift", "repaired")]
    assert (clone.branch(), clone.head()) == ("", clone.head("origin/main"))
    other = clone_of(tmp_path / "origin.git", tmp_path / "other")
    other.commit({"a": "1\n"})
    other.commit({"a": "2\n"})
    other.git("push", "-q")
    clone.git("fetch", "-q")
    assert found(clone) == []
    clone.git("merge", "--ff-only", "origin/main~")
    assert found(clone) == []
    clone.commit({"mine": "1\n"})
    assert found(clone) == [("drift", "repaired")]


def test_detached_submodule_is_watched_but_is_no_drift(repo, tmp_path, at_once):
    repo.git("submodule", "add", Repo.init(tmp_path / "lib"), "lib")
    repo.commit({})
    inner = Repo(repo / "lib")
    ensure(inner)
    inner.git("switch", "-q", "--detach")
    assert found(repo) == []
    inner.try_git("switch", "-c", "stray")
    assert found(repo) == [("drift", "repaired")]


def test_bare_layout(clone, tmp_path, at_once):
    bare = clone_of(tmp_path / "origin.git", tmp_path / "bare.git", "--bare")
    assert watchdog_run(repo=bare).repositories[0].shared is None
    bare.git("worktree", "add", tmp_path / "main", "main")
    main = Repo(tmp_path / "main")
    tree = tree_of(bare, "feat")
    leave_main(main)
    assert found(tree) == [("drift", "repaired")] and main.branch() == "main"


def test_proper_moves_of_the_protected_branch_pass(clone, tmp_path):
    other = clone_of(tmp_path / "origin.git", tmp_path / "other")

    def theirs():
        other.commit({"theirs": other.head()})
        other.git("push", "-q")
        clone.git("fetch", "-q")

    def mine(branch):
        tree_of(clone, branch).commit({branch: "1\n"})

    ensure(clone)
    for command in ("pull", "merge origin/main", "reset --hard origin/main"):
        theirs()
        clone.git(*command.split())
    assert found(clone) == []
    mine("ff")
    clone.git("merge", "--ff-only", clone.head("ff"))
    mine("gone")
    clone.git("merge", "gone")
    clone.git("worktree", "remove", tree_of(clone, "gone"))
    clone.git("branch", "-d", "gone")
    mine("landed")
    clone.git("commit", "--allow-empty", "-m", "urgent", env=OVERRIDE)
    assert land(["landed"], repo=clone, squash=True).results[0].outcome == "landed"
    script = "git commit --allow-empty -m a && git commit --allow-empty -m b && git reset --hard HEAD~"
    assert override(["sh", "-c", script], reason="r", repo=clone).status == 0
    for command in ("pull --rebase", "rebase origin/main", "pull --no-rebase", "merge origin/main"):
        theirs()
        clone.git(*command.split())
    assert found(clone) == []


@pytest.mark.parametrize(
    "command",
    [
        "git merge ahead",
        "git reset --hard HEAD~",
        "git commit-tree -p HEAD -m x HEAD^{tree} | xargs git update-ref refs/heads/main",
        "mv .git/wtsafe/policy .git && git commit --allow-empty -m x && git push -q",
    ],
)
def test_other_moves_alert_once_even_on_the_first_pass(clone, telegram, command):
    clone.commit({"second": "1\n"})
    clone.git("switch", "-qc", "ahead")
    clone.commit({"ahead": "1\n"})
    clone.git("switch", "-q", "main")
    ensure(clone)
    run("sh", "-c", command, cwd=clone)
    # Neither a tree that starts from the unexpected commit, nor its landing, may hide it.
    tree_of(clone, "later").commit({"later": "1\n"})
    land(["later"], repo=clone)
    assert [found(clone), found(clone)] == [[("moved", "alerted")], []]
    assert len(telegram.messages) == 1


def test_moves_are_judged_without_a_reflog(repo):
    repo.git("config", "core.logAllRefUpdates", "false")
    shutil.rmtree(repo / ".git/logs")
    tree_of(repo, "feat").commit({"feat": "1\n"})
    repo.git("merge", "feat")
    assert found(repo) == []
    repo.git("reset", "--hard", "HEAD~")
    assert found(repo) == [("moved", "alerted")]


def test_deleted_protected_branch_alerts_with_its_commit(repo, telegram):
    tip = repo.head()
    assert found(repo) == []
    repo.git("switch", "-qc", "stray")
    repo.git("branch", "-D", "main")
    assert found(repo) == [("moved", "alerted"), ("drift", "waiting")]
    assert f"branch main {tip}" in telegram.messages[0]


def test_displaced_guard_is_reinstalled_but_an_uninstalled_one_is_not(repo):
    assert found(repo) == [] and policy.read(State(repo / ".git")) is None
    ensure(repo)
    repo.git("config", "core.hooksPath", ".husky/_")
    (repo / ".git/wtsafe/hooks/pre-commit").unlink()
    assert found(repo) == [("guard", "repaired")] and refuses_commits(repo)
    guard_uninstall(repo=repo)
    assert found(repo) == [] and not refuses_commits(repo)


def test_pause_lets_a_person_work(repo, telegram, wait):
    repo.commit({".gitignore": "inner/\n"})
    inner = Repo.init(repo / "inner")
    ensure(inner)
    assert found(repo) == []
    assert watchdog_pause("1h", repo=repo).repositories == (repo.path, inner.path)
    assert policy.paused(State(inner / ".git")) and watchdog_status(repo=repo).paused_until
    repo.commit({"by hand": "1\n"})
    leave_main(repo)
    wait(3000)
    assert found(repo) == []
    wait(700)
    assert found(repo) == [("drift", "waiting")]
    wait(400)
    assert found(repo) == [("drift", "repaired")] and len(telegram.messages) == 1
    watchdog_pause("1h", repo=repo)
    assert "Not paused" in repo.wtsafe("watchdog", "pause", "0s").stdout
    assert not policy.paused(State(repo / ".git"))
    with pytest.raises(UsageError):
        watchdog_pause("999999999w", repo=repo)


def test_each_notifier_gets_an_alert_once(repo, home, telegram, configure):
    configure(notify={"command": "test -e mended && cat >>events"})
    repo.write({"new.txt": "new\n"})
    assert [watchdog_run(repo=repo).repositories[0].unsent for _ in "12"] == [1, 1]
    assert "could not be sent" in watchdog_status(repo=repo).problems[0]
    (home / "mended").touch()
    assert [watchdog_run(repo=repo).repositories[0].unsent for _ in "12"] == [0, 0]
    event = json.loads((home / "events").read_text())
    assert (event["kind"], [event["text"]]) == ("edits", telegram.messages)


def test_broken_nested_repository_leaves_the_others_watched(repo, at_once):
    repo.commit({".gitignore": "inner*/\n"})
    broken, inner = Repo.init(repo / "inner1"), Repo.init(repo / "inner2")
    ensure(broken)
    ensure(inner)
    broken.write({".wtsafe.toml": "not toml"})
    leave_main(inner)
    result = watchdog_run(repo=repo)
    kinds = {(finding.path.name, finding.kind) for each in result.repositories for finding in each.findings}
    assert not result.ok and ("inner1", "config") in kinds and inner.branch() == "main"


def test_check_that_fails_is_an_alert_and_no_finished_pass(repo, telegram):
    (repo / ".git/index").write_text("damaged")
    assert [watchdog_run(repo=repo).repositories[0].outcome for _ in "12"] == ["failed", "failed"]
    status = watchdog_status(repo=repo)
    assert status.last_run is None and "index" in status.problems[0] and len(telegram.messages) == 1


def test_memory_of_the_first_format_is_read_a_damaged_one_replaced_and_a_newer_one_kept(repo, telegram):
    file = repo / ".git/wtsafe/watchdog.json"
    file.parent.mkdir()
    shutil.copy(FIXTURES / "formats/v1/watchdog.json", file)
    assert watchdog_status(repo=repo).incidents[0].kind == "edits"
    assert found(repo) == [] and telegram.messages == ["an alert that was kept"]
    for damaged in ("", "[]", '{"incidents": 3}'):
        file.write_text(damaged)
        assert found(repo) == []
    file.write_text('{"version": 2}')
    with pytest.raises(WtsafeError, match="newer wtsafe"):
        watchdog_run(repo=repo)
    assert file.read_text() == '{"version": 2}'


@pytest.mark.full
def test_polling_never_rewrites_the_index_or_fails_a_commit(repo):
    tree = tree_of(repo, "feat")
    indexes = [repo / ".git/index", tree / tree.git("rev-parse", "--git-path", "index")]
    for checkout in (repo, tree):
        os.utime(checkout / "README.md", (1, 1))
    before = [(index.stat().st_ino, index.stat().st_mtime_ns) for index in indexes]

    def poll():
        assert found(repo) == []
        list_trees(repo=repo)

    poll()
    assert [(index.stat().st_ino, index.stat().st_mtime_ns) for index in indexes] == before
    script = "for n in $(seq 100); do echo $n >n && git add n && git commit -qm $n || exit; done"
    with subprocess.Popen(["sh", "-c", script], cwd=tree) as agent:
        while agent.poll() is None:
            poll()
    assert agent.returncode == 0


def test_every_keeps_running_through_a_failure_and_stops_on_sigterm(repo):
    command = ["wtsafe", "watchdog", "run", "--every", "1s", "--json"]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE) as child:
        outcomes = (json.loads(line)["repositories"][0]["outcome"] for line in child.stdout)
        assert next(outcomes) == "examined"
        (repo / ".git/index").write_text("damaged")
        assert "failed" in itertools.islice(outcomes, 5)
        repo.git("read-tree", "--index-output=.git/index.new", "HEAD")
        (repo / ".git/index.new").replace(repo / ".git/index")
        assert "examined" in itertools.islice(outcomes, 5)
        child.terminate()
    assert child.returncode == 0


@pytest.mark.full
def test_killed_at_any_step_the_next_pass_repairs_and_alerts(tmp_path, home, configure):
    configure(watchdog={"grace": "0s"}, notify={"command": "cat >>events"})
    for step in range(1, 300):
        repo = Repo.init(tmp_path / f"repo{step}")
        repo.git("switch", "-qc", "ahead")
        repo.commit({"ahead": "1\n"})
        leave_main(repo)
        (home / "events").write_text("")
        killed = processes.killed_at(step, lambda repo=repo: watchdog_run(repo=repo), processes.writes)
        assert watchdog_run(repo=repo).ok, step
        assert (repo.branch(), repo.status()) == ("main", ""), step
        # A kill between sending and noting it repeats the message, with the same id.
        (event,) = {e["id"]: e for e in map(json.loads, (home / "events").read_text().splitlines())}.values()
        assert event["branch"] == "stray", step
        assert (restored(event["text"]) / "new.txt").read_text() == "new\n", step
        if not killed:
            break
    assert 10 < step < 299


def test_a_renamed_branch_is_no_drift(repo, telegram, at_once):
    tree_of(repo, "feat").git("branch", "-m", "better")
    assert (found(repo), telegram.messages) == ([], [])
