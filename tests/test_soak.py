import sys

import pytest

from tests.support.repos import run
from tests.support.tools import ROOT


def soak(*options):
    return run(sys.executable, "-m", "benchmarks.fleet", *options, cwd=ROOT, check=False)


@pytest.mark.repeats
@pytest.mark.parametrize(("agents", "operations"), [(3, 50), (6, 150)])
def test_short_soak_loses_nothing(agents, operations):
    done = soak("--seed", 1, "--agents", agents, "--operations", operations)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "kills" in done.stdout


@pytest.mark.full
def test_ledger_notices_a_broken_rescue():
    # One agent and no kills, so that the seed decides whether a `.env` is removed.
    done = soak("--seed", 1, "--agents", 1, "--operations", 80, "--kill-rate", 0, "--break-rescues")
    assert done.returncode == 1 and "LOST write:" in done.stderr, done.stdout + done.stderr


def power_cuts(*options):
    return run(sys.executable, "-m", "benchmarks.power", *options, cwd=ROOT, check=False)


@pytest.mark.full
@pytest.mark.root
def test_power_cuts_lose_nothing():
    done = power_cuts("--cuts", 26, "--jobs", 2)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "cuts in create" in done.stdout


@pytest.mark.full
@pytest.mark.root
def test_audit_notices_when_nothing_is_synced():
    done = power_cuts("--cuts", 15, "--no-syncs")
    assert done.returncode == 1 and "LOST write:" in done.stderr, done.stdout + done.stderr
