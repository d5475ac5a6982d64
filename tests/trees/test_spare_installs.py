"""Installs that are made in a spare and moved, with the real managers."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.confinement import confined
from tests.support.npm import contents, package, tarball
from tests.support.processes import wait_for
from tests.support.python_projects import POETRY_2, ask, hide_uv, pyproject, state, use_poetry
from tests.support.repos import FIXTURES, Repo, run
from wtsafe import check_deps, create, remove, sync_deps, warm
from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import NotMovable, Rewritten
from wtsafe.deps.ecosystems.python import relocate
from wtsafe.deps.movable import claim, label
from wtsafe.layout import Storage
from wtsafe.project import Project
from wtsafe.trees import spares

full = pytest.mark.full
NODE = {"pnpm 10": "pnpm@10.34.10", "pnpm 12": "pnpm@12.30.1", "bun": "bun@1.5.0"}
SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
MAIN = "def main():\n    print(__file__)\n"
UV_MEMBERS = '[tool.uv.workspace]\nmembers = ["lib"]\n[tool.uv.sources]\nlib = {workspace = true}\n'
POETRY_MEMBERS = '[tool.poetry.dependencies]\nlib = {path = "lib", develop = true}\n'
MEMBERS = {"uv": UV_MEMBERS, "lockless": UV_MEMBERS, "poetry": POETRY_MEMBERS}
# The managers write the time into these, and pip into the head of its bytecode.
TIMED = r".*(\.modules\.yaml|workspace-state-v1\.json|uv_cache\.json|\.pyc)"


@pytest.fixture(autouse=True)
def no_refill(monkeypatch):
    monkeypatch.setattr(spares, "refill_later", lambda *_: None)
    monkeypatch.setattr(spares, "_AGEING_SECONDS", 0)


def committed(repo):
    repo = Repo.init(repo.path, files={".gitignore": "node_modules\n.venv\n__pycache__\n.env*\n"})
    repo.configure("[deps]\nspares = 1\n")
    return repo


def node_repo(path, row, monkeypatch, packages=None, own_scripts=None, allowed=()):
    """A workspace whose packages are archives in the repository."""
    monkeypatch.setenv("PATH", f"{tools.npm_tool(NODE[row])}{os.pathsep}{os.environ['PATH']}")
    cli = {"cli.js": "#!/usr/bin/env node\nconsole.log(__filename)\n"}
    packages = {"tool": package("tool", files=cli, bin={"tool": "cli.js"}), **(packages or {})}
    asked = {name: f"file:vendor/{name}.tgz" for name in packages} | {"lib": "workspace:*"}
    manifest = {"name": "app", "workspaces": ["lib"], "dependencies": asked, "scripts": own_scripts or {}}
    repo = Repo(path)
    repo.write({f"vendor/{name}.tgz": tarball(files) for name, files in packages.items()})
    lib = package("lib", files=cli, bin={"lib": "cli.js"}, dependencies={"ms": "2.1.3"})
    repo.write({f"lib/{name}": text for name, text in lib.items()})
    (repo / "lib/cli.js").chmod(0o755)
    repo.write({"package.json": json.dumps(manifest | {"trustedDependencies": list(allowed)})})
    if row != "bun":
        builds = {f"{name}@file:vendor/{name}.tgz": name in allowed for name in packages if name != "tool"}
        repo.write({"pnpm-workspace.yaml": f"packages: [lib]\nallowBuilds: {json.dumps(builds)}\n"})
    run(row.split()[0], "install", "--lockfile-only", "--ignore-scripts", cwd=repo)
    return committed(repo)


def python_repo(path, row, monkeypatch, more=None):
    repo = Repo(path)
    commands = '[project.scripts]\nshop = "shop:main"\n'
    repo.write({"pyproject.toml": pyproject("six==1.17.0", more=commands), "src/shop/__init__.py": MAIN})
    manager, _, workspace = row.partition(" ")
    if workspace:
        if manager in MEMBERS:
            more_settings = commands + MEMBERS[manager]
            repo.write({"pyproject.toml": pyproject("six==1.17.0", "lib", more=more_settings)})
        repo.write(
            {"lib/pyproject.toml": pyproject(name="lib", backend=SETUPTOOLS), "lib/lib/__init__.py": ""}
        )
    repo.write(more or {})
    if manager == "uv":
        run("uv", "lock", "--python", sys.executable, cwd=repo)
    elif manager == "poetry":
        use_poetry(monkeypatch, POETRY_2)
        run("poetry", "lock", cwd=repo)
    elif manager == "pip":
        hide_uv(monkeypatch)
        repo.write({"requirements.txt": "six==1.17.0\n" + ("-e ./lib\n" if workspace else "")})
    return committed(repo)


def claimed(repo, branch="job", **options):
    created = create(branch, repo=repo, **options)
    assert [deps.method for deps in created.deps] == ["spare"]
    return created


def comparable(tree):
    # The bytecode of setuptools' finder holds the path, so Python compiles it on first use.
    found = {name: each for name, each in contents(tree).items() if not re.search(r"_finder\..*pyc$", name)}
    for name, (mode, _) in found.items():
        if re.fullmatch(TIMED, name):
            found[name] = mode
        elif name.endswith("/RECORD"):
            found[name] = sorted(re.sub(r"(?m)^.*uv_cache\.json.*$", "", (tree / name).read_text()).split())
    return found


def assert_as_fresh(repo, tree, up_to_date=None):
    """`up_to_date` is the manager's own check."""
    for path in tree.rglob("*"):
        if path.is_symlink():
            assert "-spare/" not in os.readlink(path)
        elif path.is_file():
            assert b"-spare/" not in path.read_bytes(), path
            assert path.stat().st_nlink == 1
    moved = comparable(tree)
    checked = check_deps(tree)
    assert (checked.verdict, checked.findings, state(repo), Repo(tree).status()) == ("clean", (), "ok", "")
    if up_to_date:
        command, expected = up_to_date
        done = run(*command, cwd=tree)
        assert re.search(expected, done.stdout + done.stderr), done
    for folder in list(tree.glob("**/*.egg-info")):
        shutil.rmtree(folder)
    assert [deps.method for deps in sync_deps("job", repo=repo, force=True).deps] == ["install"]
    assert moved == comparable(tree)


@full
@pytest.mark.parametrize("row", NODE)
def test_node_install_equals_a_fresh_one_at_a_path_with_a_space(tmp_path, monkeypatch, row):
    repo = node_repo(tmp_path / "my work/shop", row, monkeypatch)
    assert warm(repo=repo).installs == 1
    repo.commit({"news.txt": ""})
    tree = claimed(repo).path
    assert run(tree / "node_modules/.bin/tool").stdout.startswith(f"{tree}/")
    check = (row.split()[0], "install", "--frozen-lockfile"), r"(?i)no changes|up to date"
    assert_as_fresh(repo, tree, check)


CHECKS = {
    "uv": (("uv", "sync", "--frozen", "--all-packages", "--check"), "Would make no changes"),
    "poetry": (("poetry", "install", "--dry-run"), "No dependencies to install|0 installs, 0 updates"),
    "pip": ((".venv/bin/python", "-B", "-m", "pip", "check"), "No broken"),
    "lockless": (("uv", "pip", "check"), "All installed packages are compatible"),
}


@pytest.mark.parametrize(
    ("row", "place"),
    [
        ("uv", "my work/shop"),
        # A space changes how a command names its Python.
        *(pytest.param(f"{row} workspace", "my work/shop", marks=full) for row in CHECKS),
        *(pytest.param(row, "s", marks=full) for row in CHECKS),
    ],
)
def test_venv_equals_a_fresh_one(tmp_path, monkeypatch, row, place):
    repo = python_repo(tmp_path / place, row, monkeypatch)
    assert warm(repo=repo).installs == 1
    created = claimed(repo)
    assert any("no lockfile" in warning for warning in created.warnings) == row.startswith("lockless")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    command = [created.path / ".venv/bin/shop"]
    if row.startswith("poetry") and " " in place:  # where Poetry itself writes a `#!` line that can't work
        command.insert(0, created.path / ".venv/bin/python")
    assert run(*command).stdout == f"{created.path}/src/shop/__init__.py\n"
    if "workspace" in row:
        assert ask(created.path, "import lib; print(lib.__file__)") == f"{created.path}/lib/lib/__init__.py"
    assert_as_fresh(repo, created.path, CHECKS[row.split()[0]])


@full
@pytest.mark.parametrize("row", ["uv", "poetry", "lockless"])
def test_project_is_built_again_for_another_commit(tmp_path, monkeypatch, row):
    repo = python_repo(tmp_path / "s", row, monkeypatch)
    warm(repo=repo)
    edited = (repo / "pyproject.toml").read_text().replace('description = ""', 'description = "new"')
    repo.commit({"pyproject.toml": edited + "[tool.ruff]\n"})
    tree = claimed(repo).path
    assert ask(tree, "from importlib.metadata import metadata; print(metadata('shop')['Summary'])") == "new"
    assert_as_fresh(repo, tree)


def was_built(repo):
    notes = []
    tree = claimed(repo, progress=notes.append).path
    return tree, any(note.text.startswith("installing the") for note in notes)


@full
def test_editable_project_is_not_built_again_for_new_source_code(tmp_path, monkeypatch):
    repo = python_repo(tmp_path / "s", "uv", monkeypatch)
    warm(repo=repo)
    repo.commit({"src/shop/__init__.py": MAIN + "NEW = 1\n", "src/shop/added.py": ""})
    tree, built = was_built(repo)
    assert (built, ask(tree, "import shop.added; print(shop.NEW)")) == (False, "1")
    assert_as_fresh(repo, tree, CHECKS["uv"])


@full
@pytest.mark.parametrize("source", ["commit", "include", "hook"])
def test_copied_package_has_the_trees_files_not_the_spares(tmp_path, monkeypatch, source):
    more = {
        "pyproject.toml": pyproject("lib", more='[tool.uv.sources]\nlib = {path = "lib"}\n', backend=""),
        "lib/pyproject.toml": pyproject(name="lib"),
        "lib/lib/__init__.py": "",
    }
    repo = python_repo(tmp_path / "s", "uv", monkeypatch, more)
    warm(repo=repo)
    repo.write({".git/info/exclude": "local.py\n" * (source != "commit"), "lib/lib/local.py": ""})
    if source == "commit":
        repo.commit({})
    elif source == "include":
        repo.configure('[deps]\nspares = 1\n[trees]\ninclude = ["local.py"]\n')
    else:
        repo.write({".git/hooks/post-checkout": "#!/bin/sh\ntouch lib/lib/local.py\n"})
        (repo / ".git/hooks/post-checkout").chmod(0o755)
    tree = claimed(repo).path
    assert ask(tree, "import lib.local; print(lib.local.__file__)").startswith(f"{tree}/.venv/")


@full
def test_failure_to_build_after_the_move_is_what_it_is_without_a_spare(tmp_path, monkeypatch):
    private = '[[tool.uv.index]]\nname = "own"\nurl = "file:///missing"\n'
    more = {"pyproject.toml": pyproject("unlisted", more=private, backend=SETUPTOOLS), "setup.py": ""}
    repo = python_repo(tmp_path / "s", "pip", monkeypatch, more)
    assert warm(repo=repo).installs == 1
    created = create("job", repo=repo)
    assert created.deps[0].method == "install"
    assert any("PARTLY" in warning for warning in created.warnings)


def key(tree, manager):
    return label.key_of(discover.recorded(tree, ".", manager), Storage(tree.parent / "storage"))


def test_key_covers_what_variables_add_to_requirements(tmp_path, monkeypatch):
    tree = Repo(tmp_path / "s")
    tree.write({"requirements.txt": "six==${SIX}\n", "pins.txt": "six<2\n"})
    monkeypatch.setenv("PIP_CONSTRAINT", "pins.txt")
    first = key(tree.path, "pip")
    monkeypatch.setenv("UV_LINK_MODE", "copy")  # as inside `exec`
    assert key(tree.path, "pip") == first
    monkeypatch.setenv("SIX", "1.17.0")
    second = key(tree.path, "pip")
    tree.write({"pins.txt": "six<1\n"})
    assert len({first, second, key(tree.path, "pip")}) == 3


@full
def test_key_covers_a_patch_of_any_name(tmp_path, monkeypatch):
    repo = node_repo(tmp_path / "shop", "pnpm 12", monkeypatch)
    repo.write({"pnpm-workspace.yaml": "patchedDependencies:\n  ms: fix # a bug\n", "fix": "1"})
    first = key(repo.path, "pnpm")
    repo.write({"fix": "2"})
    assert key(repo.path, "pnpm") != first


@full
@pytest.mark.parametrize("row", ["uv", "pip"])
def test_projects_own_build_code_runs_only_in_the_tree(tmp_path, monkeypatch, row):
    log = tmp_path / "log"
    setup = f"import os, setuptools\nprint(os.getcwd(), file=open({str(log)!r}, 'a'))\nsetuptools.setup()\n"
    more = {"pyproject.toml": pyproject("six==1.17.0", backend=SETUPTOOLS), "setup.py": setup}
    repo = python_repo(tmp_path / "s", row, monkeypatch, more)
    log.write_text("")
    warm(repo=repo)
    assert log.read_text() == ""
    tree = claimed(repo).path
    assert set(log.read_text().split()) == {str(tree)}
    assert ask(tree, "import six, shop; print(shop.__file__)") == f"{tree}/src/shop/__init__.py"


@full
@pytest.mark.parametrize("row", NODE)
def test_allowed_scripts_run_once_and_only_in_the_tree(tmp_path, monkeypatch, row):
    log = tmp_path / "log"

    def logging(name):
        return {"postinstall": f"echo {name} $PWD >> {log}"}

    packages = {name: package(name, scripts=logging(name)) for name in ("allowed", "refused")}
    repo = node_repo(tmp_path / "shop", row, monkeypatch, packages, logging("own"), allowed=["allowed"])
    warm(2, repo=repo)
    unscripted = create("unscripted", repo=repo, scripts=False)
    assert (unscripted.deps[0].method, log.exists()) == ("install", False)
    tree = claimed(repo).path
    ran = [line.split() for line in log.read_text().splitlines()]
    assert [(name, Path(place).is_relative_to(tree)) for name, place in ran] == [
        ("allowed", True),
        ("own", True),
    ]


@full
def test_untouched_venv_is_removed_with_no_archive(tmp_path, monkeypatch):
    repo = python_repo(tmp_path / "s", "uv", monkeypatch)
    warm(2, repo=repo)
    claimed(repo, "untouched")
    edited = claimed(repo, "edited").path
    (edited / ".venv/bin/activate").write_text("export MINE=1\n")
    assert [remove(name, repo=repo).results[0].rescue is None for name in ("untouched", "edited")] == [
        True,
        False,
    ]


@full
@pytest.mark.parametrize("change", ["no scripts", "variable", "local setting", "lockfile", "accent"])
def test_venv_is_installed_where_the_spares_might_differ(tmp_path, monkeypatch, change):
    repo = python_repo(tmp_path / "s", "uv", monkeypatch)
    warm(repo=repo)
    if change == "variable":
        monkeypatch.setenv("UV_NO_DEV", "1")
    elif change == "local setting":
        repo.write({".git/info/exclude": "uv.toml\n", "uv.toml": "compile-bytecode = true\n"})
    elif change == "lockfile":
        repo.commit({"uv.lock": (repo / "uv.lock").read_text() + "\n"})
    created = create("café" if change == "accent" else "job", repo=repo, scripts=change != "no scripts")
    assert [deps.method for deps in created.deps] == ["install"]
    assert ask(created.path, "import six; print(six.__file__)").startswith(f"{created.path}/")


@full
def test_install_that_cannot_move_is_tried_once(tmp_path, monkeypatch):
    Repo(tmp_path / "outside").write({"pyproject.toml": pyproject(name="outside"), "outside.py": ""})
    shared = f"outside @ {(tmp_path / 'outside').as_uri()}"
    repo = python_repo(tmp_path / "s", "lockless", monkeypatch, {"pyproject.toml": pyproject(shared)})
    notes = []
    warmed = warm(2, repo=repo, progress=notes.append)
    assert (warmed.spares, warmed.installs) == (2, 0)
    assert sum("installed afresh in every tree" in note.text for note in notes) == 1


@full
def test_create_starts_a_refill_that_installs(tmp_path, monkeypatch):
    repo = python_repo(tmp_path / "s", "uv", monkeypatch)
    repo.wtsafe("create", "first")
    wait_for(lambda: spares.installs_in_each(Project.open(repo)), 120)
    claimed(repo)


@pytest.mark.quick
def test_rewriting_keeps_each_files_quoting():
    old, new = Path("/my work/.wtsafe/u1/u2"), Path("/my work/feat")
    text = b"'/my work/.wtsafe/u1/u2/bin' file:///my%20work/.wtsafe/u1/u2 prompt=u2"
    assert claim.rewrite(text, old, new) == b"'/my work/feat/bin' file:///my%20work/feat prompt=feat"
    with pytest.raises(NotMovable, match="quoting"):
        claim.rewrite(text, old, Path("/my work/a b"))
    with pytest.raises(NotMovable, match="another form"):
        claim.rewrite(rb"\/my work\/.wtsafe\/u1\/u2", old, new)


def test_first_line_that_would_be_too_long_is_refused(tmp_path):
    script = Rewritten(b"#!/short/bin/python\n", b"#!/" + b"long" * 130 + b"/bin/python\n")
    with pytest.raises(NotMovable, match="too long"):
        relocate.correct(discover.recorded(tmp_path, ".", "uv"), {tmp_path / "command": script})


def test_version_1_label_can_be_read():
    assert label.read(FIXTURES / "formats/movable-v1").mentions == (".venv/bin/activate",)


@full
@pytest.mark.linux
@pytest.mark.parametrize(("make", "row"), [(node_repo, "pnpm 10"), (python_repo, "uv")])
def test_confined_caller_gets_a_spares_install(tmp_path, monkeypatch, make, row):
    repo = make(tmp_path / "shop", row, monkeypatch)
    mine = Repo(create("mine", repo=repo).path)
    warm(repo=repo)
    made = json.loads(confined(mine, "wtsafe create sub --json").stdout)
    warm(repo=repo)  # waits for the refill that the create started
    assert [deps["method"] for deps in made["deps"]] == ["spare"]
