"""Every command gives the same answer to whether a tree is up to date."""

import json
import os
import re
import shlex
import shutil

import pytest
from msgspec.structs import replace

import wtsafe
from tests.support.npm import loads, npm_files, npm_repo, package
from tests.support.repos import Repo, run
from wtsafe.project import Project
from wtsafe.state import registry

full = pytest.mark.full
NEWER = npm_files({"greet": package("greet", "2.0.0")})
PATCHED = {"postinstall": "cp patches/greet.js node_modules/greet/index.js"}


def is_outdated(shop, tree):
    notes = []
    wtsafe.env("work", repo=shop, progress=notes.append)
    (listed,) = wtsafe.list_trees(repo=shop).trees
    audit = wtsafe.check_deps(tree, tool_state=False, contents=False)
    answers = {
        "list": listed.deps == "outdated",
        "exec": any("out of date" in note.text for note in notes),
        "create": any("out of date" in text for text in wtsafe.create("work", repo=shop).warnings),
        "deps check": "outdated" in {finding.rule for finding in audit.findings},
    }
    assert len(set(answers.values())) == 1, answers
    return answers["list"]


def sync(tree):
    """Whether it installed anything."""
    return any(deps.method != "kept" for deps in wtsafe.sync_deps(repo=tree).deps)


def new_tree(shop):
    created = wtsafe.create("work", repo=shop)
    assert created.warnings == ()
    return Repo(created.path)


def edit(tree, name="package.json", **fields):
    tree.write({name: json.dumps(json.loads((tree / name).read_text()) | fields)})


def add_project(tree):
    tree.commit(npm_files(dir="web"))


CHANGES = {
    "a patch": lambda tree: tree.write({"patches/greet.js": "module.exports = 'v2'"}),
    "a new project": add_project,
    "a setting": lambda tree: tree.write({".npmrc": "\ufeffbin-links = false\r\n"}),
    "an install script": lambda tree: edit(tree, scripts=PATCHED | {"prepare": "true"}),
    "the lockfile": lambda tree: tree.write(NEWER),
    "a deleted package": lambda tree: shutil.rmtree(tree / "node_modules/greet"),
}


@pytest.mark.full
@pytest.mark.parametrize("change", CHANGES)
def test_whatever_decides_an_install_outdates_it_until_sync(tmp_path, change):
    shop = npm_repo(tmp_path / "shop", scripts=PATCHED)
    shop.commit({"patches/greet.js": "module.exports = 'v1'"})
    tree = new_tree(shop)
    assert not is_outdated(shop, tree)
    CHANGES[change](tree)
    assert is_outdated(shop, tree)
    assert sync(tree) and not is_outdated(shop, tree) and not sync(tree)


def test_edits_and_settings_that_change_no_install_cost_none(tmp_path, monkeypatch):
    shop = npm_repo(tmp_path / "shop")
    tree = new_tree(shop)
    edit(tree, version="2.0.0", scripts={"lint": "true"})
    tree.write({".npmrc": "save-exact=true\n", "patches/kernel.diff": "", "node_modules/.cache/x": ""})
    monkeypatch.setenv("NODE_ENV", "production")
    assert not is_outdated(shop, tree) and not sync(tree)


@full
def test_tree_made_without_dev_dependencies_is_outdated_for_a_caller_who_wants_them(tmp_path, monkeypatch):
    shop = npm_repo(tmp_path / "shop")
    run("npm", "install", "--package-lock-only", "--save-dev", "./vendor/greet-1.0.0.tgz", cwd=shop)
    shop.commit({})
    with monkeypatch.context() as production:
        production.setenv("NODE_ENV", "production")
        tree = new_tree(shop)
        assert not is_outdated(shop, tree)
    assert is_outdated(shop, tree) and sync(tree) and loads(tree, "greet") == "greet 1.0.0"


def test_another_major_version_of_node_outdates_a_tree(tmp_path, monkeypatch):
    shop = npm_repo(tmp_path / "shop")
    tree = new_tree(shop)
    major = run("node", "-p", "process.version.split('.')[0]").stdout.strip()
    cpu = run("node", "-p", "process.arch").stdout.strip()
    monkeypatch.setenv("PATH", f"{tmp_path / 'shims'}{os.pathsep}{os.environ['PATH']}")
    for version, outdated in ((f"{major}.99.0", False), ("v99.0.0", True)):
        Repo(tmp_path).write({"shims/node": f"#!/bin/sh\necho {version}-{cpu}\n"})
        (tmp_path / "shims/node").chmod(0o755)
        assert is_outdated(shop, tree) == outdated


@pytest.mark.full
def test_exec_warns_on_stderr_and_its_advice_works_for_an_owned_tree(tmp_path):
    shop = npm_repo(tmp_path / "shop")
    tree = Repo(wtsafe.create("work", repo=shop, owner="agent 1").path)
    tree.write(NEWER)
    done = shop.wtsafe("exec", "work", "--", "echo", "ran")
    assert done.stdout == "ran\n"
    shop.wtsafe(*shlex.split(re.search(r"To update them:  wtsafe (.*)", done.stderr)[1]))
    assert loads(tree, "greet") == "greet 2.0.0"


@full
def test_advice_for_a_tree_made_without_scripts_runs_none(tmp_path):
    scripts = {"postinstall": "touch .env.ran"}
    shop = npm_repo(tmp_path / "shop", scripts=scripts)
    tree = Repo(wtsafe.create("work", repo=shop, scripts=False).path)
    tree.write(npm_files({"greet": package("greet", "2.0.0")}, scripts=scripts))
    warning = shop.wtsafe("exec", "work", "--", "true").stderr
    shop.wtsafe(*shlex.split(re.search(r"To update them:  wtsafe (.*)", warning)[1]))
    assert loads(tree, "greet") == "greet 2.0.0" and not (tree / ".env.ran").exists()


def test_tree_of_the_first_release_stays_up_to_date_until_it_changes(tmp_path):
    shop = npm_repo(tmp_path / "shop")
    tree = new_tree(shop)
    project = Project.open(shop)
    (entry,) = project.entries()
    as_then = tuple(replace(deps, fingerprint="", conditions="") for deps in entry.deps)
    registry.update(project.state, entry, deps=as_then, index_mark="")
    assert not is_outdated(shop, tree)
    add_project(tree)
    assert is_outdated(shop, tree)


LINKER = {".yarnrc.yml": "nodeLinker: node-modules\n"}
MANAGERS = {
    "npm 10": ("npm@10.9.11", "npm", {}),
    "npm 8": ("npm@8.19.4", "npm", {}),
    "npm": (None, "npm", {}),
    "yarn 1": ("yarn@1.22.22", "yarn", {}),
    "yarn 2": ("@yarnpkg/cli-dist@2.4.2", "yarn", LINKER),
    "yarn 4": ("@yarnpkg/cli-dist@4.18.1", "yarn", LINKER),
    "yarn 4, Plug'n'Play": ("@yarnpkg/cli-dist@4.18.1", "yarn", {}),
    "pnpm 10": ("pnpm@10.34.10", "pnpm", {"pnpm-workspace.yaml": "packages: [lib]\n"}),
    "pnpm 12": ("pnpm@12.30.1", "pnpm", {"pnpm-workspace.yaml": "packages: [lib]\n"}),
    "bun": ("bun@1.5.0", "bun", {}),
}


@pytest.mark.repeats
@pytest.mark.parametrize("row", MANAGERS)
def test_agents_own_install_counts_and_a_lockfile_left_behind_does_not(tmp_path, use, monkeypatch, row):
    spec, program, files = MANAGERS[row]
    if spec:
        use(spec)
    monkeypatch.delenv("CI", raising=False)
    root = {"name": "app", "private": True, "workspaces": ["lib"], "dependencies": {"ms": "2.1.3"}}
    lib = {"name": "lib", "version": "1.0.0"}
    manifests = {"package.json": json.dumps(root, indent=2) + "\n", "lib/package.json": json.dumps(lib)}
    Repo(tmp_path / "shop").write(manifests | files)
    run(program, "install", cwd=tmp_path / "shop")
    shop = Repo.init(tmp_path / "shop", files={".gitignore": "node_modules\n.yarn\n.pnp.*\n"})
    tree = new_tree(shop)
    at_the_top = {"yarn 1": ["-W"], "pnpm 10": ["-w"], "pnpm 12": ["-w"]}.get(row, [])

    run(program, "add", *at_the_top, "debug@2.6.9", "ms@2.1.2", cwd=tree)
    assert not is_outdated(shop, tree)
    # The files are as recorded again, and node_modules is not.
    tree.git("stash", "-q")
    assert is_outdated(shop, tree)
    tree.git("stash", "pop", "-q")
    assert not sync(tree)

    edit(tree, "lib/package.json", dependencies={"isarray": "2.0.5"})
    tree.commit({})
    assert is_outdated(shop, tree)
    (landing,) = wtsafe.land("work", repo=shop, check="true").results
    assert landing.outcome == "check_failed" and "lock" in landing.output
    with pytest.raises(wtsafe.WtsafeError) as refusal:
        sync(tree)
    run(*shlex.split(re.search("`(.*?)`", refusal.value.hint)[1]), cwd=tree)
    sync(tree)
    assert not is_outdated(shop, tree)


def test_lockfile_with_a_dependency_that_the_manifest_dropped_is_not_ok(tmp_path):
    """`npm ci` accepts it."""
    shop = npm_repo(tmp_path / "shop")
    edit(shop, dependencies={})
    shop.commit({})
    created = wtsafe.create("work", repo=shop)
    assert "no longer asks for greet" in created.warnings[0] and is_outdated(shop, created.path)
    Repo(created.path).commit({"a.txt": "a"})
    (landing,) = wtsafe.land("work", repo=shop, check="true").results
    assert landing.outcome == "check_failed" and "lock" in landing.output
