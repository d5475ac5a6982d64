import json
import os
import shutil
import sys

import pytest

from tests.support.npm import contents, npm_ci, npm_files, npm_repo, package
from tests.support.repos import Repo, run
from wtsafe import UsageError, check_deps, create
from wtsafe.commands.deps.check import check_tree
from wtsafe.project import Project
from wtsafe.trees import outdated

PACKAGES = {
    "greet": package("greet", files={"cli.js": "#!/bin/sh\r\n", ".gitignore": "x"}, bin={"greet": "cli.js"}),
    "@x/cache": package("@x/cache"),
    "built": package("built", scripts={"install": "echo >> index.js"}),
}


@pytest.fixture
def shop(tmp_path):
    shop = npm_repo(tmp_path / "projects/shop", PACKAGES, members={"lib": package("lib")})
    npm_ci(shop)
    return shop


def findings(path, **options):
    return [(finding.rule, finding.path) for finding in check_deps(path, **options).findings]


@pytest.mark.quick
def test_healthy_project_raises_no_alarm_and_is_not_touched(shop):
    os.link(shop / "node_modules/greet/index.js", shop / "node_modules/built/inner-link.js")
    os.link(shop / "lib/index.js", shop / "node_modules/built/from-the-checkout.js")
    shop.write({"node_modules/.prisma/client/index.js": "generated"})
    before = contents(shop)
    audit = check_deps(shop)
    assert (audit.verdict, audit.findings, audit.warnings) == ("clean", (), ())
    assert (audit.packages_examined, audit.versions_compared, audit.contents_compared) == (4, 4, 2)
    assert audit.files_examined == 14 and contents(shop) == before


def test_links_that_leave_the_checkout(shop, tmp_path):
    os.link(shop / "node_modules/greet/index.js", tmp_path / "elsewhere")
    (shop / "node_modules/built/out").symlink_to(tmp_path)
    assert findings(shop) == [("hard_link", "node_modules"), ("symlink", "node_modules/built/out")]
    os.rename(shop / "node_modules", tmp_path / "moved")
    (shop / "node_modules").symlink_to(tmp_path / "moved")
    assert ("symlink", "node_modules") in findings(shop)


def test_hard_links_into_a_tree_inside_the_checkout(shop):
    shop.git("worktree", "add", "-q", "--detach", "trees/a")
    run("cp", "-al", shop / "node_modules", shop / "trees/a")
    assert findings(shop) == [("hard_link", "node_modules")]
    assert ("parent_modules", str(shop / "node_modules")) in findings(shop / "trees/a")


def test_versions_that_differ_from_the_lockfile(shop):
    shop.write({f"node_modules/{name}/package.json": '{"version": "9.0.0"}' for name in ("greet", "extra")})
    shutil.rmtree(shop / "node_modules/@x/cache")
    assert {(finding.path, finding.message) for finding in check_deps(shop).findings} == {
        ("node_modules/greet", "is 9.0.0, where the lockfile has 1.0.0"),
        ("node_modules/@x/cache", "is missing"),
        ("node_modules/extra", "is not in the lockfile"),
    }


def test_workspace_member_is_checked_against_its_roots_lockfile(shop):
    shop.write({"lib/node_modules/greet/package.json": '{"version": "9.0.0"}'})
    assert findings(shop / "lib") == [("version", "lib/node_modules/greet")]


EDITS = {"node_modules/greet/index.js": "edited", "node_modules/@x/cache/added.js": ""}


def test_edits_are_found_by_npms_cache_unless_a_patch_makes_them(shop, monkeypatch):
    shop.write(EDITS)
    assert findings(shop) == [("edited", path) for path in sorted(EDITS)]
    shop.write({"patches/greet+1.0.0.patch": "+++ b/node_modules/greet/index.js\n"})
    assert findings(shop) == [("edited", "node_modules/@x/cache/added.js")]
    monkeypatch.setenv("npm_config_cache", "absent")
    blind = check_deps(shop)
    assert blind.contents_compared == 0 and "can't be seen" in blind.warnings[0]


def test_edits_in_a_tree_are_found_by_the_stores_manifest(tmp_path, monkeypatch):
    shop = npm_repo(tmp_path / "shop", PACKAGES)
    tree = Repo(create("work", repo=shop).path)
    monkeypatch.setenv("npm_config_cache", "absent")
    os.utime(tree / "node_modules/greet/package.json")
    assert (check_deps(tree).verdict, check_deps(tree).contents_compared) == ("clean", 2)
    tree.write({**EDITS, "node_modules/.vite/vitest/results.json": "{}"})
    project = Project.open(shop)
    audit = check_tree(project, tree.path, outdated.examine(project, project.find("work"), tree.path))
    assert [(f.rule, f.path) for f in audit.findings] == [("edited", path) for path in sorted(EDITS)]


def test_tool_state_is_named_with_its_fix(shop):
    shop.write(
        {"node_modules/.vite/vitest/results.json": "{}", "lib/node_modules/.never-heard-of/state": "1"}
    )
    unknown, vitest = check_deps(shop).findings
    assert (vitest.rule, vitest.path) == (
        "tool_state",
        "node_modules/.vite/vitest",
    ) and "cacheDir" in vitest.fix
    assert unknown.path == "lib/node_modules/.never-heard-of"
    assert findings(shop, tool_state=False) == []


def test_venv_that_points_at_another_tree_or_has_another_version(tmp_path):
    first = Repo(tmp_path / "first")
    run(sys.executable, "-m", "venv", "--without-pip", first / ".venv")
    (site,) = (path.relative_to(first.path) for path in first.path.glob(".venv/lib/*/site-packages"))
    first.write(
        {
            "requirements.txt": "My.Tool==1.0.0  # pinned\r\n",
            f"{site}/my_tool-1.0.dist-info/RECORD": "",
            f"{site}/shop.pth": f"{first}/src\n",
            f"{site}/__editable___lib_finder.py": f"MAPPING = {{'lib': '{first}/lib'}}\n",
            ".venv/bin/shop": f"#!{first}/.venv/bin/python3\n",
        }
    )
    assert check_deps(first).verdict == "clean"
    run("cp", "-a", first, tmp_path / "second")
    (tmp_path / "second/requirements.txt").write_text("my-tool==2.0\n")
    assert findings(tmp_path / "second") == [
        ("foreign_venv", ".venv/bin/shop"),
        ("foreign_venv", f"{site}/__editable___lib_finder.py"),
        ("foreign_venv", f"{site}/shop.pth"),
        ("version", f"{site}/my_tool-1.0.dist-info"),
    ]


def test_exit_codes_and_counts(shop, repo):
    repo.commit(npm_files())
    nothing = repo.wtsafe("deps", "check", check=False)
    assert nothing.returncode == 4 and "0 files" in nothing.stdout and "has no node_modules" in nothing.stderr
    assert "4 packages" in Repo(shop / "lib").wtsafe("deps", "check").stdout
    shop.write(EDITS)
    found = run("wtsafe", "deps", "check", shop / "node_modules", "--json", check=False)
    assert found.returncode == 1 and json.loads(found.stdout)["verdict"] == "problems"
    with pytest.raises(UsageError, match="does not exist"):
        check_deps("absent")
