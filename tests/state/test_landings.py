import pytest

from tests.support.landing import outcomes, subjects, work
from tests.support.repos import FIXTURES, Repo
from wtsafe import WtsafeError, land, log, watchdog_run
from wtsafe.layout import State
from wtsafe.state import landings


def lose_event_log(repo):
    (repo / ".git/wtsafe/events.jsonl").unlink()


@pytest.mark.quick
def test_landings_are_remembered_after_the_event_log_has_gone(repo):
    parent = work(repo, "parent", {"a.txt": "1"}, {"a.txt": "2"})
    work(repo, "child", {"a.txt": "3"}, base=parent.head())
    land("parent", repo=repo, squash=True, remove=True)
    lose_event_log(repo)
    assert watchdog_run(repo=repo).ok
    assert outcomes(land(["parent", "child"], repo=repo)) == ["landed", "landed"]
    assert subjects(repo) == ["child 0", "parent 0", "first"]


def test_landings_that_only_an_old_log_has_are_read_and_then_kept(repo):
    work(repo, "old")
    work(repo, "new")
    land("old", repo=repo, squash=True, remove=True)
    State(repo / ".git").landings.unlink()
    assert outcomes(land(["old", "new"], repo=repo)) == ["landed", "landed"]
    lose_event_log(repo)
    assert outcomes(land("old", repo=repo)) == ["landed"]


def test_refused_push_is_not_logged_as_a_landing(clone):
    work(clone, "a")
    origin = Repo(clone.path.with_name("origin.git"))
    origin.write({"hooks/pre-receive": "#!/bin/sh\nexit 1\n"})
    (origin / "hooks/pre-receive").chmod(0o755)
    assert outcomes(land("a", repo=clone, push=True)) == ["refused"]
    assert [event["event"] for event in log(repo=clone, kinds=["land"]).events] == ["land_stopped"]


@pytest.mark.quick
def test_stored_samples_open_and_a_torn_line_spoils_no_other(repo):
    state = State(repo / ".git")
    repo.write({".git/wtsafe/events.jsonl": (FIXTURES / "formats/v1/events.jsonl").read_bytes()})
    (from_log,) = landings.read(state)
    state.landings.write_bytes((FIXTURES / "formats/landings-v1.jsonl").read_bytes() + b'{"version": 1, "ti')
    landings.append(state, landings.LandingRecord(time="2999", branch="last", source="a", commit="b"))
    assert [each.branch for each in landings.read(state)] == [from_log.branch, "feat/search", "last"]

    state.landings.write_text('{"version": 2}\n')
    with pytest.raises(WtsafeError, match="newer wtsafe"):
        landings.read(state)
