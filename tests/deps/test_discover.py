import json

import pytest

from tests.support.npm import npm_files, package
from tests.support.repos import Repo
from wtsafe import UsageError, WtsafeError
from wtsafe.deps import discover
from wtsafe.deps.folders import is_dependency_folder
from wtsafe.progress import Reporter

pytestmark = pytest.mark.quick

WANTS = '{"dependencies": {"ms": "2"}}'


def found(repo, dirs=()):
    report = Reporter()
    return [(p.dir, p.manager.name) for p in discover.find(repo.path, dirs, report)], "\n".join(
        report.warnings
    )


def test_every_folder_with_a_tracked_lockfile_except_fixtures_examples_and_members(repo):
    repo.commit(
        npm_files(dir="web app", members={"lib": package("lib")})
        | {"web app/lib/package-lock.json": "{}", "web app/uv.lock": "", "web app/requirements.txt": ""}
        | {"api/requirements.txt": "", "docs/requirements.txt": "", "cli/poetry.lock": ""}
        | npm_files(dir="tests/fixtures/old")
        | npm_files(dir="examples/basic")
    )
    repo.write(npm_files(dir="untracked"))
    assert found(repo) == ([("api", "pip"), ("cli", "poetry"), ("web app", "npm"), ("web app", "uv")], "")
    assert found(repo, ("./examples/basic/",))[0] == [("examples/basic", "npm")]


@pytest.mark.parametrize(
    ("field", "lockfiles", "manager"),
    [
        (None, {"yarn.lock": "# yarn lockfile v1\n"}, "yarn"),
        (None, {"yarn.lock": "__metadata:\n  version: 8\n"}, "yarn-berry"),
        (None, {"bun.lockb": ""}, "bun"),
        (None, {"npm-shrinkwrap.json": "{}"}, "npm"),
        (None, {}, "npm"),
        ("yarn@4.1.0", {}, "yarn-berry"),
        ("npm@11.0.0", {"pnpm-lock.yaml": "", "package-lock.json": "{}"}, "npm"),
        ("pnpm@10.0.0+sha512.abc", {"pnpm-lock.yaml": "", "package-lock.json": "{}"}, "pnpm"),
    ],
)
def test_manager_is_chosen_by_package_manager_then_lockfile(repo, field, lockfiles, manager):
    manifest = json.dumps({"packageManager": field, "dependencies": {"ms": "2"}}, indent=1)
    repo.commit({"package.json": "\ufeff" + manifest.replace("\n", "\r\n"), **lockfiles})
    assert found(repo) == ([(".", manager)], "")


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        (
            {"package.json": '{"packageManager": "vlt@1", "dependencies": {"a": "1"}}'},
            "can't install with vlt",
        ),
        ({"site/package.json": WANTS}, "site has no tracked lockfile"),
        (npm_files() | {".gitignore": "", "node_modules/a/package.json": "{}"}, "node_modules/ is tracked"),
        ({"requirements.txt": "", ".venv": "shop\n"}, "pip project is not installed"),
        ({"requirements.txt": "", ".venv/pyvenv.cfg": ""}, "pip project is not installed"),
    ],
)
def test_what_is_left_out_is_a_warning(repo, files, warning):
    repo.commit(files)
    left, warnings = found(repo)
    assert left == [] and warning in warnings


def test_a_subfolder_with_code_and_only_a_variant_of_requirements_txt(repo):
    repo.commit(
        {
            "api/requirements-dev.txt": "",
            "api/app.py": "",
            "api/sub/requirements-dev.txt": "",
            "api/sub/a.py": "",
        }
        | {"site/requirements/base.txt": "", "site/shop/__init__.py": "", "ci/test-requirements.txt": ""}
        | {"docs/requirements-dev.txt": "", "docs/conf.py": ""}
    )
    assert found(repo) == ([("api", "pip"), ("site", "pip")], "")
    repo.commit({"uv.lock": ""})
    assert found(repo) == ([(".", "uv")], "")


def test_workspace_patterns(tmp_path):
    patterns = ["{apps,libs}/*", "deep/**", "!libs/old", "../outside"]
    folders = ["apps/a", "libs/b", "libs/old", "deep/x/y", "deep/node_modules/z", "../outside", "other"]
    top = Repo(tmp_path / "top")
    top.write({f"{folder}/package.json": "{}" for folder in folders})
    top.write({"package.json": json.dumps({"workspaces": {"packages": patterns}})})
    assert discover.at(top.path, ".", Reporter())[0].members == ["apps/a", "deep/x/y", "libs/b"]


def test_configured_workspace_member_is_installed_from_its_roots_lockfile(repo):
    repo.commit(npm_files(dir="web", members={"libs/a": package("a", dependencies={"greet": "*"})}))
    assert found(repo, ("web/libs/a",)) == ([("web", "npm")], "")


@pytest.mark.parametrize("text", ["{", "[]"])
def test_broken_manifest_is_named(repo, text):
    repo.commit({"package.json": text})
    with pytest.raises(WtsafeError, match=r"package\.json can't be read") as error:
        found(repo)
    assert error.value.code == "bad_manifest"


@pytest.mark.parametrize("folder", ["../other", "/", "link"])
def test_configured_folder_must_be_inside_the_tree(repo, folder):
    (repo / "link").symlink_to(repo.path.parent)
    with pytest.raises(UsageError, match="outside the tree"):
        found(repo, (folder,))


def test_a_venv_that_holds_work_is_no_dependency_folder(repo):
    repo.write({"env/pyvenv.cfg": "", "env/bin/activate": "", "venv/notes.txt": ""})
    assert is_dependency_folder(repo / "env") and is_dependency_folder(repo / "node_modules")
    assert not is_dependency_folder(repo / "venv")
    repo.write({"env/main.py": ""})
    assert not is_dependency_folder(repo / "env")
