"""The GitHub Actions workflow, and how tests are left out on a machine that can't run them."""

import re
import sys
import tomllib

import pytest
import yaml

from tests.support import tools
from tests.support.repos import run
from tests.support.tools import ROOT

WORKFLOW = ROOT / ".github/workflows/test.yml"


@pytest.mark.quick
def test_workflow_covers_both_systems_with_the_oldest_and_newest_python():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    versions = re.findall(r"Python :: (3\.\d+)", " ".join(project["classifiers"]))
    matrix = yaml.safe_load(WORKFLOW.read_text())["jobs"]["test"]["strategy"]["matrix"]
    assert matrix == {"os": ["ubuntu-latest", "macos-latest"], "python": [versions[0], versions[-1]]}
    assert project["requires-python"] == f">={versions[0]}"


@pytest.mark.full
def test_actionlint_accepts_the_workflow(tmp_path):
    actionlint = tools.conda_tool("actionlint=1.7.12") / "actionlint"
    run(actionlint, WORKFLOW)
    (tmp_path / "broken.yml").write_text(WORKFLOW.read_text().replace("matrix.python", "matrix.typo"))
    assert "typo" in run(actionlint, "broken.yml", check=False).stdout


@pytest.mark.full
def test_tests_that_need_root_are_left_out_in_the_open():
    program = "import os, sys, pytest; os.geteuid = lambda: 1000; sys.exit(pytest.main())"
    options = ("--collect-only", "-q", "-p", "no:cacheprovider", "tests/trees/test_remove_obstacles.py")
    listed = run(sys.executable, "-c", program, *options, cwd=ROOT).stdout
    assert "any_depth" in listed and "bind_mount" not in listed
    assert "deselected" in listed and "Left out: the tests marked `root`" in listed


@pytest.mark.quick
def test_no_test_is_skipped():
    skips = re.compile(r"pytest\.(skip|importorskip|xfail|mark\.(skip|xfail))")
    assert [file.name for file in (ROOT / "tests").rglob("*.py") if skips.search(file.read_text())] == []
