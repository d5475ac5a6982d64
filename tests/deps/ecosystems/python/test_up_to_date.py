"""Whether a venv is what its project asks for."""

import os
import shutil

import pytest

import wtsafe
from tests.support.landing import outcomes
from tests.support.python_projects import installed, make, pyproject, state
from tests.support.repos import Repo, run
from wtsafe.deps import discover
from wtsafe.progress import Reporter

ROOT = pyproject(
    "Six>=1.10.0,<2",
    "colorama; sys_platform == 'win32'",
    "till",
    backend="",
    more="""
[project.optional-dependencies]
Test = ["iniconfig ~= 2.0", "shop[all]"]
all = ["idna"]
[dependency-groups]
dev = [{include-group = "lint"}]
lint = ["mccabe==0.7.*"]
[tool.uv]
workspace.members = ["libs/*"]
sources.till.workspace = true
""",
)
TILL = pyproject(name="till", backend="", more="[tool.uv]\npackage = false")


@pytest.fixture
def workspace(repo):
    repo.write({"pyproject.toml": ROOT, "libs/till/pyproject.toml": TILL})
    run("uv", "lock", cwd=repo)
    repo.commit({})
    return repo


def test_lockfile_is_compared_with_every_manifest_as_uv_does(workspace):
    edits = [
        ("pyproject.toml", ROOT + "# a remark\n", ""),
        ("pyproject.toml", ROOT.replace("Six>=1.10.0,<2", "six <2, >=1.10"), ""),
        ("pyproject.toml", ROOT.replace("1.10.0", "1.11"), "six"),
        ("pyproject.toml", ROOT.replace('all = ["idna"]', "all = []"), "idna"),
        ("pyproject.toml", ROOT.replace("0.7.*", "0.6.*"), "mccabe"),
        ("libs/till/pyproject.toml", TILL.replace("[]", '["six"]'), "six"),
        ("libs/new/pyproject.toml", pyproject(name="new", backend=""), "new"),
    ]
    for name, text, about in edits:
        workspace.git("checkout", ".")
        workspace.write({name: text})
        (project,) = discover.at(workspace.path, ".", Reporter())
        assert project.ecosystem.lock_conflict(project).rpartition(" ")[2] == about
        assert bool(run("uv", "lock", "--check", "--offline", cwd=workspace, check=False).returncode) == bool(
            about
        )


def test_markers_sources_and_constraints_are_compared_as_uv_does(repo, tmp_path):
    tool = Repo.init(tmp_path / "tool", files={"pyproject.toml": pyproject(name="tool", backend="")})
    for tag in ("v1+a", "v2"):
        tool.git("tag", tag)
    manifest = pyproject(
        "six; platform_system == 'Windows' and python_version > '3.9'",
        "toml; python_version < '3.8' or os_name != 'nt'",
        "till",
        "tool",
        backend="",
        more=f"""
[project.optional-dependencies]
docs = ["idna; python_version >= '3.10'"]
test = []
[tool.uv]
constraint-dependencies = ["idna>2"]
sources.till = {{path = "./a/"}}
sources.tool = {{git = "{tool.path.as_uri()}", tag = "v1+a"}}
""",
    )
    repo.write({"pyproject.toml": manifest, "a/pyproject.toml": TILL, "b/pyproject.toml": TILL})
    run("uv", "lock", cwd=repo)
    edits = [
        ("platform_system == 'Windows'", "sys_platform == 'win32'", ""),
        ("== 'Windows'", "!= 'Windows'", "six"),
        ("> '3.9'", "> '3.11'", "six"),
        ("docs = ", "web = ", "idna"),
        ("./a/", "b", "till"),
        ("sources.till", "sources.other", "till"),
        ("sources.till", 'sources.toml = {path = "b"}\nsources.till', "toml"),
        ("v1+a", "v2", "tool"),
        ("idna>2", "idna>2.1", "idna"),
    ]
    for old, new, about in edits:
        repo.write({"pyproject.toml": manifest.replace(old, new)})
        (project,) = discover.at(repo.path, ".", Reporter())
        assert project.ecosystem.lock_conflict(project).rpartition(" ")[2] == about, new
        assert bool(run("uv", "lock", "--check", "--offline", cwd=repo, check=False).returncode) == bool(
            about
        )


def test_uv_add_keeps_a_tree_current_and_a_stale_lockfile_does_not_land(workspace):
    tree, warnings = make(workspace)
    assert warnings == []
    assert wtsafe.run("job", ["uv", "add", "toml"], repo=workspace).status == 0
    assert state(workspace) == "ok" and wtsafe.check_deps(tree.path).findings == ()
    tree.git("checkout", ".")
    assert state(workspace) == "outdated"  # toml is left over

    tree.commit({"libs/till/pyproject.toml": TILL.replace("[]", '["toml"]')})
    assert state(workspace) == "outdated"
    with pytest.raises(wtsafe.WtsafeError, match="disagrees with libs/till/pyproject"):
        wtsafe.sync_deps("job", repo=workspace)
    assert outcomes(wtsafe.land("job", repo=workspace, check="true")) == ["check_failed"]
    assert "uv lock" in str(make(workspace, "other", base="job")[1])


def test_included_files_count_and_so_does_an_agents_pip_install(repo):
    repo.commit(
        {"requirements/dev.txt": "-r a.txt\n", "requirements/a.txt": "-r b.txt\n", "requirements/b.txt": ""}
    )
    tree, _ = make(repo)
    tree.write({"requirements/b.txt": "six==1.16.0\n"})
    assert state(repo) == "outdated"
    assert wtsafe.run("job", ["pip", "install", "six==1.16.0", "toml"], repo=repo).status == 0
    assert installed(tree) == {"six", "toml"} and state(repo) == "ok"
    tree.write({"requirements/b.txt": "six==1.17.0\ntoml\n"})
    assert state(repo) == "outdated"


def test_includes_in_a_circle_are_named(repo):
    repo.commit({"requirements.txt": "-r a/b.txt\n", "a/b.txt": "-c c.txt\n", "a/c.txt": "-r ./b.txt\n"})
    with pytest.raises(wtsafe.WtsafeError, match=r"a/b\.txt -> a/c\.txt -> a/b\.txt"):
        make(repo)


DYNAMIC = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndynamic = ["dependencies"]\n'
    '[tool.setuptools.dynamic]\ndependencies.file = "deps.in"\n',
    "setup.py": 'import setuptools\nsetuptools.setup(name="shop", install_requires=open("deps.in").read())\n',
}


@pytest.mark.repeats
@pytest.mark.parametrize("manifest", DYNAMIC)
def test_a_list_that_the_build_reads_counts_and_its_metadata_is_no_work(repo, manifest):
    repo.commit({manifest: DYNAMIC[manifest], "deps.in": "", "src/shop/__init__.py": ""})
    tree, _ = make(repo)
    assert state(repo) == "ok" and list(tree.path.rglob("shop.egg-info"))
    tree.commit({"deps.in": "six\n"})
    assert state(repo) == "outdated"
    wtsafe.sync_deps("job", repo=repo)
    assert state(repo) == "ok" and "six" in installed(tree)
    assert wtsafe.remove("job", repo=repo).results[0].rescue is None


@pytest.mark.full
def test_uv_add_in_a_project_that_had_no_lockfile(repo):
    repo.commit({"pyproject.toml": pyproject("six"), "src/shop/__init__.py": ""})
    make(repo)
    assert wtsafe.run("job", ["uv", "add", "toml"], repo=repo).status == 0
    assert state(repo) == "ok"


@pytest.mark.parametrize("fault", ["was made at", "lost its Python"])
def test_moved_venv_or_lost_interpreter_is_named_and_mended(repo, fault):
    repo.write({"pyproject.toml": pyproject(backend="")})
    run("uv", "lock", cwd=repo)
    repo.commit({})
    tree, _ = make(repo)
    if fault == "was made at":
        moved = Repo(tree.path.with_name("it's moved"))
        repo.git("worktree", "move", "-ff", tree, moved)
    else:
        os.unlink(tree / ".venv/bin/python")
        os.symlink(tree / "absent/python", tree / ".venv/bin/python")
    notes = []
    wtsafe.env("job", repo=repo, progress=notes.append)
    assert fault in str(notes) and state(repo) == "outdated"
    wtsafe.sync_deps("job", repo=repo)
    assert state(repo) == "ok" and wtsafe.run("job", ["python", "-V"], repo=repo).status == 0


def test_another_pinned_python_or_a_deleted_package_outdates_the_tree(workspace):
    tree, _ = make(workspace)
    tree.write({".python-version": "3.8\n"})
    assert state(workspace) == "outdated"
    (tree / ".python-version").unlink()
    assert state(workspace) == "ok"
    shutil.rmtree(next(tree.path.glob(".venv/lib/*/site-packages/idna-*")))
    assert state(workspace) == "outdated"
