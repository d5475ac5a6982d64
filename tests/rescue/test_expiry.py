"""A rescue's order and expiry, with a clock that is wrong."""

import json
import random
import shutil
import time

import pytest

from tests.support.repos import FIXTURES
from wtsafe import create, gc, remove, rescues, restore
from wtsafe.git import plumbing
from wtsafe.git.gateway import Git
from wtsafe.project import Project
from wtsafe.rescue import expiry
from wtsafe.system import uptime
from wtsafe.system.uptime import Uptime

DAY = 86400


@pytest.fixture
def machine(monkeypatch):
    """Set how many days the clock is ahead, how many the machine has been up, and which boot it is."""
    real = time.time

    def set_to(*, clock, up, boot="first"):
        monkeypatch.setattr(time, "time", lambda: real() + clock * DAY)
        monkeypatch.setattr(uptime, "now", lambda: Uptime(boot, up * DAY))

    return set_to


def rescue(repo, text):
    (create("x", repo=repo).path / "notes").write_text(text)
    return remove("x", repo=repo, force=True).results[0].rescue


def as_first_release(repo, record):
    body = json.loads(repo.git("log", "-1", "--format=%b", record.ref))
    del body["sequence"], body["uptime"]
    parents = repo.git("rev-parse", f"{record.ref}^@").split()
    message = f"wtsafe: rescue\n\n{json.dumps(body)}\n"
    commit = plumbing.make_commit(Git(repo.path), f"{record.ref}^{{tree}}", parents, message)
    repo.git("update-ref", record.ref, commit)


def stays(repo):
    gc(repo=repo)
    return bool(rescues(repo=repo).rescues)


def test_a_clock_that_jumps_ahead_expires_nothing_but_real_time_does(repo, machine):
    machine(clock=0, up=1)
    rescue(repo, "mine")
    machine(clock=400, up=2)
    assert "can't be confirmed" in gc(repo=repo).decisions[-1].reason
    machine(clock=400, up=0, boot="second")
    assert stays(repo)
    machine(clock=31, up=29.5, boot="second")
    assert not stays(repo)


def test_a_rescue_of_the_first_release_gets_its_lifetime_from_the_first_gc(repo, machine):
    machine(clock=-365, up=1)
    as_first_release(repo, rescue(repo, "mine"))
    machine(clock=0, up=50)
    assert stays(repo)
    machine(clock=29, up=79)
    assert stays(repo)
    machine(clock=31, up=81)
    assert not stays(repo)


@pytest.mark.repeats
@pytest.mark.parametrize("old", [(0, 2), (), (0, 1, 2), (1,)])
def test_rescues_keep_the_order_in_which_they_were_taken(repo, machine, old):
    taken = []
    for number, clock in enumerate((900, 0, -900)):
        machine(clock=clock, up=number)
        taken.append(rescue(repo, str(number)))
        if number in old:
            as_first_release(repo, taken[-1])
    assert list(rescues(repo=repo).rescues) == taken
    assert (restore("x", repo=repo).path / "notes").read_text() == "2"


@pytest.mark.quick
def test_a_wrong_clock_adds_at_most_a_quarter_of_the_lifetime_a_restart():
    chance = random.Random(4)
    for _ in range(200):
        age, real, restarts, up = expiry.KnownAge(0, 0, Uptime("0", 0)), 0, 0, 0
        for _ in range(10):
            passed = chance.uniform(0, 10)
            real, up = real + passed, up + passed
            if chance.random() < 0.2:
                restarts, up = restarts + 1, chance.uniform(0, passed)
            later = expiry.advance(age, chance.uniform(-1e6, 1e6), Uptime(str(restarts), up), 100)
            assert age.seconds <= later.seconds <= real + 25 * restarts + 1e-6
            age = later


@pytest.mark.quick
def test_this_machine_tells_its_uptime():
    earlier = uptime.now()
    assert uptime.now().since(earlier) is not None


def test_stored_ages_open(repo):
    shutil.copytree(FIXTURES / "formats/rescue-ages-v1", repo / ".git/wtsafe", dirs_exist_ok=True)
    assert [age.seconds for age in expiry._read(Project.open(repo)).values()] == [10 * DAY]
