"""The protocol is the only way to a language: nothing else names one, and a new one needs only a row."""

import ast
import pickle
import re
import sys
from pathlib import Path

import pytest

import wtsafe
from tests.support.npm import npm_repo, package
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run
from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import (
    Activation,
    Ecosystem,
    Manager,
    PristineInstall,
    StoreInputs,
    Subproject,
)
from wtsafe.deps.ecosystems.runner import InstallFailed, Runner
from wtsafe.deps.store.entries import Damaged
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime import environment
from wtsafe.system import copier

SOURCE = Path(wtsafe.__file__).parent
# The agent hook may not load deps/, so agents/ keeps its own tables of command names.
EXEMPT_FOLDERS = ("deps/ecosystems", "agents")
# Mentions of the Python that runs wtsafe itself.
OWN_INTERPRETER = {
    "commands/doctor/machine.py": {"Python ", "python_version"},
    "system/process.py": {"_python"},
}
WORDS = {
    *("node", "npm", "npmrc", "yarn", "yarnrc", "berry", "pnp", "pnpm", "bun", "corepack", "turbo", "nx"),
    *("python", "pythonpath", "pip", "uv", "poetry", "venv", "pyvenv", "pyproject", "pyc", "pycache"),
    *("site-packages", "virtual_env", "package.json", "cargo", "bundler"),
}


def forbidden():
    words = set(WORDS)
    for ecosystem in discover.ECOSYSTEMS:
        words.update(ecosystem.manifests, ecosystem.search_variables, [ecosystem.folder])
        words.update(ecosystem.build_files, ecosystem.source_variables)
        for manager in ecosystem.managers:
            words.update(manager.lockfiles)
    choices = "|".join(map(re.escape, filter(None, words)))
    return re.compile(rf"(?<![a-z])({choices})(?![a-z])", re.IGNORECASE)


def mentions(source):
    """The identifiers and strings that name a language or a manager, outside docstrings and help."""
    pattern, found = forbidden(), set()
    pending = [ast.parse(source)]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant):
            continue
        if isinstance(item, ast.keyword) and item.arg == "help":
            continue
        pending += ast.iter_child_nodes(item)
        for _, value in ast.iter_fields(item):
            if not isinstance(value, str) or value.startswith("For example:"):
                continue
            with_spaces = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", value)  # parts the words of a class name
            if pattern.search(with_spaces):
                found.add(value)
    return found


def test_only_ecosystems_name_a_language_or_a_manager():
    rows = [type(ecosystem) for ecosystem in discover.ECOSYSTEMS]
    table = {name for row in rows for name in (row.__name__, row.__module__) if forbidden().search(name)}
    allowed = {**OWN_INTERPRETER, "deps/discover.py": table}
    found = {}
    for path in SOURCE.rglob("*.py"):
        name = path.relative_to(SOURCE)
        if not any(map(name.is_relative_to, EXEMPT_FOLDERS)):
            found[str(name)] = mentions(path.read_text())
    assert {name: words for name, words in found.items() if words} == allowed


@pytest.mark.parametrize(
    "line",
    [
        "folder = path / 'node_modules'",
        "hint = f'Run `npm ci` in {path}.'",
        "manager is managers.BERRY",
        "def is_venv(path): pass",
        "from wtsafe.deps.ecosystems.node import modules",
        "class NodeRunner: pass",
        "names = ['requirements.txt']",
    ],
)
def test_the_scan_sees(line):
    assert mentions(line)


class Compiled(Ecosystem):
    """Like Cargo or Go: nothing to install, but a variable for each tree."""

    managers = (Manager(name="builder", program="sh", lockfiles=("builder.lock",)),)
    search_variables = ("BUILDER_PATH",)

    def detect(self, folder, report):
        return self.managers[0] if (folder / "builder.lock").exists() else None

    def inputs(self, project):
        return ["builder.lock"]

    def install(self, project, storage, report, *, scripts):
        pass

    def environment(self, tree, folders):
        return Activation(variables={"BUILDER_TARGET": str(tree / "target")})


class Relocated(Compiled):
    """Installs into a folder that holds its own path."""

    folder = "libs"
    managers = (
        Manager("builder", "sh", ("builder.lock",), install=("sh", "-c", "mkdir libs; pwd >libs/home")),
    )

    def install(self, project, storage, report, *, scripts):
        Runner(project, report).install(storage, scripts=scripts)

    def store_inputs(self, project, storage):
        return StoreInputs(files=[], present=[], versions=["1"], settings=[])

    def install_for_store(self, project, storage, report, *, scripts):
        self.install(project, storage, report, scripts=scripts)
        return PristineInstall(["libs"], copier.scan(project.path, ["libs"]))

    def relocate(self, project):
        (project.path / "libs/home").write_text(f"{project.path}\n")


@pytest.mark.quick
def test_ecosystem_without_a_dependency_folder_needs_only_a_row(repo, monkeypatch):
    monkeypatch.setattr(discover, "ECOSYSTEMS", (*discover.ECOSYSTEMS, Compiled()))
    monkeypatch.setenv("BUILDER_PATH", f"{repo.path}/src:/opt/lib")
    repo.commit({"builder.lock": "1"})

    created = wtsafe.create("feat", repo=repo)

    assert [deps.manager for deps in created.deps] == ["builder"]
    [warning] = created.warnings
    assert "because of BUILDER_PATH" in warning
    assert Repo(created.path).status() == ""
    project = Project.open(repo)
    env = environment.tree_environment(project, project.entries()[0], created.path)
    assert (env["BUILDER_TARGET"], env["BUILDER_PATH"]) == (str(created.path / "target"), "/opt/lib")
    (created.path / "builder.lock").write_text("2")
    assert [tree.deps for tree in wtsafe.list_trees(repo=repo).trees] == ["ok"]


def test_ecosystem_that_relocates_gets_the_store_and_spares(repo, monkeypatch):
    monkeypatch.setattr(discover, "ECOSYSTEMS", (*discover.ECOSYSTEMS, Relocated()))
    repo.commit({"builder.lock": "1"})
    yard = Yard(repo)

    made = [yard.provide(), yard.provide(), yard.provide(prepared=yard.spare())]

    assert [one.methods for one in made] == [["install"], ["store"], ["spare"]]
    for one in made:
        assert (one.tree / "libs/home").read_text() == f"{one.tree.path}\n"
        assert one.tree.status() == one.warnings == ""


def test_errors_survive_pickling(repo):
    class Offline(Runner):
        def is_unreachable(self, result):
            return True

    project = Subproject(repo.path, ".", Compiled(), Compiled.managers[0])
    with pytest.raises(InstallFailed) as failed:
        Offline(project, Reporter()).run(["sh", "-c", "echo no network; exit 1"])
    for error in (failed.value, Damaged("its manifest can't be read")):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    assert failed.value.unreachable


def test_finding_an_npm_workspace_loads_no_parser_and_no_audit(tmp_path):
    repo = npm_repo(tmp_path / "shop", members={"libs/a": package("a")})
    script = (
        "import pathlib, sys\n"
        "from wtsafe.deps import discover, provision\n"
        "from wtsafe.progress import Reporter\n"
        "assert discover.at(pathlib.Path.cwd(), '.', Reporter())[0].members == ['libs/a']\n"
        "print(*sys.modules)"
    )
    loaded = run(sys.executable, "-c", script, cwd=repo.path).stdout.split()
    assert {"yaml", "bracex", "packaging", "tarfile"}.isdisjoint(loaded)
