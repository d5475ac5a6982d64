import json
import random
from pathlib import Path

import pytest

from tests.support.landing import outcomes, subjects, work
from tests.support.processes import each_kill, pids_in, start, wait_for
from tests.support.repos import Repo
from wtsafe import UsageError, create, gc, land, list_trees, log, remove, watchdog_run
from wtsafe.system import process


def branches(repo, count, bad=()):
    """Branches with no trees, which are quicker to make. The bad ones add a file that fails `check`."""
    names = [f"b{number}" for number in range(count)]
    commits = [
        f"commit refs/heads/{name}\ncommitter Test <test@example.invalid> 1700000000 +0000\n"
        f"data {len(name)}\n{name}\nfrom {repo.head()}\n"
        f"M 644 inline {name}.{'bad' if number in bad else 'txt'}\ndata 0\n"
        for number, name in enumerate(names)
    ]
    repo.git("fast-import", "--quiet", input="\n".join(commits))
    return names


@pytest.fixture
def check(tmp_path):
    """Notes each commit that it is run on, and each that passes."""
    return f"git rev-parse HEAD >>{tmp_path}/runs; ! ls *.bad && git rev-parse HEAD >>{tmp_path}/passed"


def lines(file):
    return file.read_text().split() if file.exists() else []


def moves(repo):
    return repo.git("log", "-g", "--format=%H", "main").split()[:-1]


def test_sixteen_good_branches_land_with_one_run(repo, tmp_path, check):
    names = branches(repo, 16)
    assert outcomes(land(names, repo=repo, check=check, batch=True)) == ["landed"] * 16
    assert lines(tmp_path / "runs") == moves(repo) == [repo.head()]
    assert (
        subjects(repo) == [*reversed(names), "first"] and repo.status() == "" and watchdog_run(repo=repo).ok
    )


@pytest.mark.repeats
@pytest.mark.parametrize("bad", [11, 0, 7, 8, 15])
def test_one_bad_branch_among_sixteen_is_found_within_nine_runs(repo, tmp_path, check, bad):
    landed = land(branches(repo, 16, {bad}), repo=repo, check=check, batch=True)
    assert outcomes(landed) == ["check_failed" if number == bad else "landed" for number in range(16)]
    assert len(lines(tmp_path / "runs")) <= 9 and set(moves(repo)) <= set(lines(tmp_path / "passed"))


@pytest.mark.repeats
@pytest.mark.parametrize("seed", range(8))
def test_exactly_the_good_branches_land_and_only_by_commits_that_passed(repo, tmp_path, check, seed):
    chance = random.Random(seed)
    bad = set(chance.sample(range(6), chance.randint(2, 6)))
    landed = land(branches(repo, 6, bad), repo=repo, check=check, batch=True, squash=seed % 2 == 1)
    assert outcomes(landed) == ["check_failed" if number in bad else "landed" for number in range(6)]
    assert {path.name for path in repo.path.glob("b*")} == {f"b{n}.txt" for n in range(6) if n not in bad}
    assert set(moves(repo)) <= set(lines(tmp_path / "passed"))


def test_a_conflict_with_a_branch_that_then_fails_is_no_conflict(clone, check):
    work(clone, "bad", {"README.md": "bad", "x.bad": ""})
    work(clone, "good", {"README.md": "good"})
    work(clone, "late", {"README.md": "late"})
    landed = land(["bad", "good", "late"], repo=clone, check=check, batch=True, push=True)
    assert outcomes(landed) == ["check_failed", "landed", "conflict"]
    assert clone.head() == Repo(clone.path.with_name("origin.git")).head("main")


def test_waiting_callers_share_a_run_unless_their_check_differs_or_they_leave(repo, tmp_path):
    first, second, third, other, leaver = branches(repo, 5)
    gate = tmp_path / "gate"
    check = f"echo $$ >>{tmp_path}/pids; echo $WTSAFE_BRANCHES >>{tmp_path}/seen; "
    check += f"until [ -e {gate} ]; do sleep 0.1; done"
    repo.configure(f"[land]\nbatch = true\ncheck = '{check}'")
    callers = [start("land", first, "--json", cwd=repo)]
    pids_in(tmp_path / "pids")
    callers += [start("land", name, "--json", "--owner", name, cwd=repo) for name in (second, third)]
    callers.append(start("land", other, "--json", "--check", "true", cwd=repo))
    leaving = start("land", leaver, cwd=repo)
    wait_for(lambda: len(list((repo / ".git/wtsafe/queue").glob("*.json"))) == 5)
    leaving.kill()
    leaving.wait()
    gate.touch()

    results = [json.loads(caller.communicate()[0])["results"][0] for caller in callers]
    assert [(result["branch"], result["outcome"]) for result in results] == [
        (name, "landed") for name in (first, second, third, other)
    ]
    assert [set(line.split()) for line in (tmp_path / "seen").read_text().splitlines()] == [
        {first},
        {second, third},
    ]
    assert leaver not in subjects(repo) and list((repo / ".git/wtsafe/queue").iterdir()) == []
    logged = {event["branch"]: event for event in log(repo=repo, kinds=["land"]).events}
    assert (logged[third]["owner"], logged[third]["check"], logged[third]["batch"]) == (third, check, 2)


@pytest.mark.full
def test_a_caller_that_leaves_during_the_check_does_not_land(repo, tmp_path):
    first, stays, leaves = branches(repo, 3)
    check = (
        f"echo $$ >>{tmp_path}/pids; until [ -e {tmp_path}/go$(wc -l <{tmp_path}/pids) ]; do sleep 0.1; done"
    )
    repo.configure(f"[land]\nbatch = true\ncheck = '{check}'")
    start("land", first, cwd=repo)
    pids_in(tmp_path / "pids")
    callers = {name: start("land", name, cwd=repo) for name in (stays, leaves)}
    wait_for(lambda: len(list((repo / ".git/wtsafe/queue").glob("*.json"))) == 3)
    (tmp_path / "go1").touch()
    pids_in(tmp_path / "pids", 2)
    leader = json.loads((repo / ".git/wtsafe/locks/land.lock").read_text())["pid"]
    follower = next(name for name, caller in callers.items() if caller.pid != leader)
    callers.pop(follower).kill()
    for number in (2, 3):
        (tmp_path / f"go{number}").touch()
    ((name, caller),) = callers.items()
    assert caller.wait() == 0 and subjects(repo) == [name, first, "first"]


@pytest.mark.full
@pytest.mark.timeout(1800)
def test_batch_survives_a_kill_at_every_step(tmp_path, monkeypatch, check):
    monkeypatch.setattr(process, "detach", lambda *args: None)  # or it would race with the resets
    repo = Repo.init(tmp_path / "world/shop")
    names = branches(repo, 3, {1})

    def action():
        return land(names, repo=repo, check=check, batch=True)

    for step in each_kill(tmp_path / "world", action):
        assert outcomes(action()) == ["landed", "check_failed", "landed"], step
        assert (subjects(repo), repo.status()) == (["b2", "b0", "first"], ""), step
        assert set(moves(repo)) <= set(lines(tmp_path / "passed")), step
        (tmp_path / "passed").unlink()


def test_dry_run_says_what_would_land_and_changes_nothing(repo, tmp_path, check):
    work(repo, "a", {"README.md": "a"}, {"a.txt": ""})
    work(repo, "b", {"README.md": "b"})
    work(repo, "c")
    before = repo.git("for-each-ref"), log(repo=repo).total
    a, b, c = land(["a", "b", "c"], repo=repo, check=check, dry_run=True, remove=True).results
    assert [(each.outcome, each.commits) for each in (a, c)] == [
        ("would_land", ("a 0", "a 1")),
        ("would_land", ("c 0",)),
    ]
    assert (b.outcome, b.files) == ("conflict", ("README.md",))
    assert "a: would land: 2 commits" in repo.wtsafe("land", "a", "--dry-run").stdout
    assert (repo.git("for-each-ref"), log(repo=repo).total) == before and not (tmp_path / "runs").exists()


def test_dry_run_refuses_a_branch_with_only_uncommitted_work(repo):
    Repo(create("a", repo=repo).path).write({"draft": ""})
    assert outcomes(land("a", repo=repo, dry_run=True)) == ["refused"]


def test_message_is_that_of_the_squash(repo):
    work(repo, "a", {"a.txt": "1"}, {"a.txt": "2"})
    with pytest.raises(UsageError, match="--squash"):
        land("a", repo=repo, message="Add a")
    repo.wtsafe("land", "a", "--squash", "--message", "Add é $(id)\n\n#12 is fixed")
    assert repo.git("log", "-1", "--format=%B") == "Add é $(id)\n\n#12 is fixed"


def test_keep_failed_keeps_the_culprits_tree_until_it_is_removed(repo, tmp_path, check):
    notes = tmp_path / "notes"
    identity = f"$WTSAFE_BRANCH $WTSAFE_ID $WTSAFE_PORT >>{notes}"
    repo.configure(f"[trees]\nsetup = ['echo up {identity}']\nteardown = ['echo down {identity}']")
    landed = land(branches(repo, 3, {1}), repo=repo, check=check, batch=True, keep_failed=True)
    assert outcomes(landed) == ["landed", "check_failed", "landed"]

    kept = Path(landed.results[1].kept_tree)
    assert {path.name for path in kept.glob("b*")} == {"b0.txt", "b1.bad"}
    assert [tree.path for tree in list_trees(repo=repo).trees] == [kept]
    assert repo.wtsafe("exec", kept.name, "--", "ls", "b1.bad").stdout == "b1.bad\n"
    gc(repo=repo)  # it sweeps the scratch trees that nobody holds

    def still_set_up():
        events = [line.split(" ", 1) for line in notes.read_text().splitlines()]
        return {who for what, who in events if what == "up"} ^ {who for what, who in events if what == "down"}

    assert [who.split()[0] for who in still_set_up()] == [kept.name]
    remove([kept.name], repo=repo)
    assert still_set_up() == set() and not kept.exists()
