import os
import shutil

import pytest

from tests.support.npm import contents, npm_ci, npm_files, package
from tests.support.repos import Repo, run
from wtsafe import Inconclusive, Refused, UsageError, scrub_deps

STATE = ["node_modules/.vite/vitest/x", "node_modules/odd/x", "node_modules/@x/odd/x"]


@pytest.fixture
def job(tmp_path):
    """An installed project that is no git repository."""
    maker = package("maker", scripts={"install": "cat ../../schema > ../.generated; cat ../../schema > copy"})
    job = Repo(tmp_path / "job")
    job.write(npm_files({"tmp": package("tmp"), "@x/cache": package("@x/cache"), "maker": maker}))
    job.write({"schema": "old"})
    npm_ci(job)
    return job


@pytest.mark.quick
def test_scrub_leaves_what_an_install_would_and_dry_run_nothing_less(job, tmp_path):
    clean = contents(job / "node_modules")
    job.write(dict.fromkeys(STATE, "state") | {"kept/file": "x"})
    (job / "node_modules/link").symlink_to(job / "kept")
    dirty = contents(job)

    planned = scrub_deps(job, dry_run=True)
    assert contents(job) == dirty
    done = scrub_deps(job / "node_modules")

    assert contents(job / "node_modules") == clean and (job / "kept/file").exists()
    assert (planned.removed, planned.replayed, planned.packages_kept) == (done.removed, (".",), 3)


def test_replayed_script_does_not_write_through_a_hard_link(job, tmp_path):
    os.link(job / "node_modules/maker/copy", tmp_path / "other")
    job.write({"schema": "new"})
    scrub_deps(job)
    assert (
        (job / "node_modules/.generated").read_text()
        == (job / "node_modules/maker/copy").read_text()
        == "new"
    )
    assert (tmp_path / "other").read_text() == "old"


def test_packages_that_differ_from_the_lockfile_are_exit_1(job):
    shutil.rmtree(job / "node_modules/tmp")
    done = job.wtsafe("deps", "scrub", check=False)
    assert done.returncode == 1 and "node_modules/tmp is missing" in done.stdout


def test_scrub_refuses_to_harm_others(job, tmp_path):
    run("git", "init", "-q", job / "node_modules/fork")
    with pytest.raises(Refused, match="git checkout"):
        scrub_deps(job)
    os.rename(job / "node_modules", tmp_path / "theirs")
    (job / "node_modules").symlink_to(tmp_path / "theirs")
    with pytest.raises(Refused, match="is a link"):
        scrub_deps(job)
    assert (tmp_path / "theirs/.generated").exists()


def test_nothing_installed_is_inconclusive(repo):
    repo.write(npm_files())
    with pytest.raises(Inconclusive):
        scrub_deps(repo)


def test_source_in_a_node_modules_is_kept(job):
    source = {"src/node_modules/ui/package.json": "{}", "node_modules/vendored/index.js": "mine"}
    Repo.init(job.path, files={**source, ".gitignore": "node_modules/.*\n"})
    job.write({"src/node_modules/uncommitted.js": "mine", STATE[0]: "state"})

    done = scrub_deps(job, scripts=False)

    assert "node_modules/.vite" in {item.path for item in done.removed}
    assert (job / "node_modules/vendored/index.js").exists()
    assert (job / "src/node_modules/uncommitted.js").exists()
    assert "left alone" in str(done.warnings) and "git tracks it: node_modules/vendored" in str(done.warnings)


def test_workspace_member_is_not_scrubbed_as_a_project_of_its_own(repo):
    repo.write(npm_files(members={"lib": package("lib")}) | {"lib/node_modules/a/package.json": "{}"})
    with pytest.raises(UsageError, match="member of the workspace"):
        scrub_deps(repo / "lib")
