import json

import pytest

from tests.support import verdicts
from tests.support.npm import contents, npm_ci
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run


def trees_by_every_method(donor, use):
    """The tree that fills the store is used as the donor was, before the store serves anyone."""
    yard = Yard(donor)
    first = yard.provide().tree
    pristine = contents(first / "node_modules")
    use(first)
    made = [
        yard.provide("install"),
        yard.provide("copy"),
        yard.provide(),
        yard.provide(prepared=yard.spare()),
    ]
    assert [one.methods for one in made] == [["install"], ["copy"], ["store"], ["spare"]]
    for one in made:
        assert contents(one.tree / "node_modules") == pristine, one.methods
    return made


@pytest.mark.full
def test_only_a_plain_copy_fails_an_intact_suite(tmp_path):
    donor = verdicts.false_red_repo(tmp_path / "shop")
    npm_ci(donor)
    verdicts.fail_suite(donor)

    wrong = verdicts.run_suite(verdicts.plain_copy(donor, tmp_path / "plain"))
    assert wrong.returncode == 1 and "ENOENT" in wrong.stderr

    for made in trees_by_every_method(donor, verdicts.fail_suite):
        right = verdicts.run_suite(made.tree)
        assert right.returncode == 0 and "2 passed" in right.stdout, (made.methods, right.stderr)


@pytest.mark.full
def test_only_a_plain_copy_builds_nothing(tmp_path):
    donor = verdicts.empty_build_repo(tmp_path / "shop")
    npm_ci(donor)
    assert verdicts.build(donor) == verdicts.BUILT

    assert verdicts.build(verdicts.plain_copy(donor, tmp_path / "plain")) == []

    for made in trees_by_every_method(donor, verdicts.build):
        assert verdicts.build(made.tree) == verdicts.BUILT, made.methods


def test_scrub_makes_the_build_real_after_a_ci_cache_restore(tmp_path):
    first = verdicts.empty_build_repo(tmp_path / "first")
    npm_ci(first)
    verdicts.build(first)
    run("tar", "-cf", tmp_path / "cache.tar", "node_modules", cwd=first)
    first.git("archive", "-o", tmp_path / "source.tar", "HEAD")
    job = Repo(tmp_path / "next job")
    job.path.mkdir()
    for archive in ("source.tar", "cache.tar"):
        run("tar", "-xf", tmp_path / archive, cwd=job)
    assert verdicts.build(job) == []
    assert "tsc's state" in job.wtsafe("deps", "check", check=False).stdout

    scrubbed = json.loads(job.wtsafe("deps", "scrub", "--json").stdout)

    assert scrubbed["removed"] == [{"path": "node_modules/.tmp", "tool": "tsc"}]
    assert verdicts.build(job) == verdicts.BUILT
