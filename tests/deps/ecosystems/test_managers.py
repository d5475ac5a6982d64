"""Every manager but npm, with the real tool."""

import http.server
import json
import sys
import threading

import pytest

from tests.support.npm import npm_files, package, tarball
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run
from wtsafe import WtsafeError, check_deps, scrub_deps

YARN, BERRY = "yarn@1.22.22", "@yarnpkg/cli-dist@4.18.1"
PNPM = {"pnpm-workspace.yaml": "packages:\n  - 'packages/*'\ndangerouslyAllowAllBuilds: true\n"}
NODE = {
    "yarn 1": (YARN, "yarn", {}, "store"),
    "yarn 4": (BERRY, "yarn", {".yarnrc.yml": "nodeLinker: node-modules\nenableScripts: true\n"}, "store"),
    "yarn 4, pnpm linker": (
        BERRY,
        "yarn",
        {".yarnrc.yml": "nodeLinker: pnpm\nenableScripts: true\n"},
        "install",
    ),
    "pnpm 10": ("pnpm@10.34.10", "pnpm", PNPM, "install"),
    "pnpm 12": ("pnpm@12.30.1", "pnpm", PNPM, "install"),
    "bun": ("bun@1.5.0", "bun", {}, "install"),
}


def node_repo(path, program, files, dependencies=None):
    """A workspace, installed in the shared checkout with the manager's own defaults."""
    local = "1.0.0" if program == "yarn" else "workspace:*"
    manifest = {
        "name": "app",
        "private": True,
        "workspaces": ["packages/*"],
        "dependencies": {"ms": "2.1.3", "lib": local, **(dependencies or {})},
        "scripts": {"postinstall": "node -e \"fs.writeFileSync('.env.ran', '')\""},
    }
    lib = package("lib", files={"index.js": "module.exports = __dirname"})
    Repo(path).write({"package.json": json.dumps(manifest, indent=2) + "\n", **files})
    Repo(path).write({f"packages/lib/{name}": text for name, text in lib.items()})
    run(program, "install", cwd=path)
    return Repo.init(path, files={".gitignore": "node_modules\n.env*\n/.yarn\n/.pnp.*\n"})


def node(tree, expression, *launcher):
    return run(*launcher, "node", "-p", expression, cwd=tree).stdout.strip()


def poison(path):
    path.chmod(0o644)
    with open(path, "a") as stream:
        stream.write(
            "\n;module.exports = 'poisoned'\n" if path.suffix == ".js" else "\n__version__ = 'poisoned'\n"
        )


@pytest.mark.parametrize(
    "row",
    [
        *("yarn 1", "yarn 4", "pnpm 12", "bun"),
        pytest.param("yarn 4, pnpm linker", marks=pytest.mark.full),
        pytest.param("pnpm 10", marks=pytest.mark.full),
    ],
)
def test_node_trees_share_nothing_and_load_their_own_workspace(tmp_path, use, row):
    spec, program, files, later_method = NODE[row]
    use(spec)
    yard = Yard(node_repo(tmp_path / "shop", program, files))
    first, second = yard.provide(), yard.provide()
    poison(first.tree / "node_modules/ms/index.js")
    # With the defaults of pnpm and bun, this one is a hard link into the user's cache.
    if "linker" not in row:
        poison(yard.repo / "node_modules/ms/index.js")
    third = yard.provide()

    assert node(first.tree, "require('ms')") == "poisoned"
    for made in (second, third):
        assert made.methods == [later_method] and made.warnings == "" and made.tree.status() == ""
        assert node(made.tree, "require('ms')('1s')") == "1000"
        assert node(made.tree, "require('lib')") == str(made.tree / "packages/lib")
        assert (made.tree / "node_modules/ms/index.js").stat().st_nlink == 1
        assert (made.tree / ".env.ran").exists()
        assert made.outdated() == []
    assert not (yard.provide(scripts=False).tree / ".env.ran").exists()

    healthy = check_deps(third.tree)
    assert (healthy.verdict, healthy.findings) == ("clean", ()) and healthy.versions_compared
    third.tree.write({"node_modules/.cache/tool/state": "x"})
    (third.tree / ".env.ran").unlink()
    removed = {item.path for item in scrub_deps(third.tree).removed}
    assert removed - {"node_modules/.tmp"} == {"node_modules/.cache"}
    assert node(third.tree, "require('ms')('1s')") == "1000" and (third.tree / ".env.ran").exists()
    third.tree.write({"node_modules/ms/package.json": '{"name": "ms", "version": "2.0.0"}'})
    assert "version" in {finding.rule for finding in check_deps(third.tree).findings}


@pytest.mark.full
@pytest.mark.parametrize("row", ["yarn 1", "yarn 4"])
def test_yarn_builds_packages_in_a_tree_from_the_store(tmp_path, use, monkeypatch, row):
    spec, program, files, _ = NODE[row]
    use(spec)
    if spec == BERRY:
        monkeypatch.setenv("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1")
    (tmp_path / "native.tgz").write_bytes(tarball(package("native", scripts={"install": "pwd > where"})))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/native.tgz"
        yard = Yard(node_repo(tmp_path / "shop", program, files, {"native": url}))
        for method in ("install", "store"):
            made = yard.provide()
            assert made.methods == [method]
            assert (made.tree / "node_modules/native/where").read_text().startswith(f"{made.tree}/")
        server.shutdown()


@pytest.mark.full
def test_files_that_yarnclean_deleted_are_back_when_the_branch_drops_it(tmp_path, use):
    use(YARN)
    yard = Yard(node_repo(tmp_path / "shop", "yarn", {".yarnclean": "*.md\n"}))
    assert not (yard.provide().tree / "node_modules/ms/readme.md").exists()
    yard.repo.git("rm", "-q", ".yarnclean")
    yard.repo.commit({})
    assert (yard.provide().tree / "node_modules/ms/readme.md").exists()


@pytest.mark.full
def test_plug_n_play_is_installed_and_works_at_another_depth(tmp_path, use):
    use(BERRY)
    unplug = {".yarnrc.yml": "nodeLinker: pnp\n"}
    shop = node_repo(tmp_path / "shop", "yarn", unplug)
    run("yarn", "unplug", "ms", cwd=shop)
    shop.commit({})
    shop.write({".gitignore": ".env*\n"})
    shop.git("commit", "-qm", "ignore less", ".gitignore")
    yard = Yard(shop)
    first, second = yard.provide(), yard.provide()
    poison(next((first.tree / ".yarn/unplugged").glob("ms-*/node_modules/ms/index.js")))
    assert node(first.tree, "require('ms')", "yarn") == "poisoned"
    for made in (second, yard.provide()):
        assert made.methods == ["install"] and made.tree.status() == ""
        assert node(made.tree, "require('ms')('1s')", "yarn") == "1000"
        assert node(made.tree, "require('lib')", "yarn") == str(made.tree / "packages/lib")
        assert made.outdated() == []


@pytest.mark.full
def test_pnpm_commands_name_only_their_own_tree(tmp_path, use):
    use("pnpm@10.34.10")
    yard = Yard(node_repo(tmp_path / "shop", "pnpm", PNPM, {"semver": "7.7.2"}))
    assert f"{yard.repo}/" in (yard.repo / "node_modules/.bin/semver").read_text()
    made = yard.provide("copy")
    assert made.methods == ["install"] and "is installed" in made.warnings
    assert f"{yard.repo}/" not in (made.tree / "node_modules/.bin/semver").read_text()


@pytest.mark.full
@pytest.mark.parametrize("row", ["pnpm 10", "pnpm 12"])
def test_pnpm_project_inside_a_workspace_that_it_is_no_member_of(tmp_path, use, row):
    use(NODE[row][0])
    site = {"dependencies": {"ms": "2.0.0"}, "scripts": {"prepare": "touch .env.site"}}
    shop = node_repo(tmp_path / "shop", "pnpm", {**PNPM, "site/package.json": json.dumps(site)})
    run("pnpm", "install", "--ignore-workspace", cwd=shop / "site")
    shop.commit({})
    site = Yard(shop).provide().tree / "site"
    assert node(site, "require('ms/package.json').version") == "2.0.0"
    (site / ".env.site").unlink()
    scrub_deps(site)
    assert (site / ".env.site").exists()


def test_yarn_1_is_not_let_loose_on_a_newer_lockfile(repo, use):
    use(YARN)
    repo.commit({"package.json": "{}", "yarn.lock": "__metadata:\n  version: 8\n"})
    with pytest.raises(WtsafeError, match="needs Yarn 2 or newer"):
        Yard(repo).provide()


PYPROJECT = """\
[project]
name = "shop"
version = "1.0"
description = ""
requires-python = ">=3.9"
dependencies = ["six==1.17.0"]
scripts = {shop = "shop:main"}

[build-system]
requires = ["flit_core==3.12.0"]
build-backend = "flit_core.buildapi"
"""


@pytest.mark.parametrize("manager", ["poetry", "pip"])
def test_python_manager_installs_into_the_trees_own_venv(repo, use, manager):
    repo.write({"pyproject.toml": PYPROJECT, "src/shop/__init__.py": ""})
    if manager == "poetry":
        use("poetry==2.2.1")
        run("poetry", "lock", cwd=repo)
    else:
        repo.write({"requirements.txt": "six==1.17.0\n-e .\n"})
    repo.commit({})
    made = Yard(repo).provide()
    assert [deps.manager for deps in made.deps] == [manager]
    printed = run(
        made.tree / ".venv/bin/python", "-c", "import six, shop; print(six.__file__, shop.__file__)"
    )
    assert printed.stdout.count(f"{made.tree}/") == 2


@pytest.mark.full
@pytest.mark.parametrize("manager", ["uv", "poetry", "pip"])
def test_python_trees_get_a_new_venv_that_runs_their_own_code(repo, use, monkeypatch, manager):
    api = Repo(repo / "api")
    api.write({"pyproject.toml": PYPROJECT, "src/shop/__init__.py": "def main():\n    print(__file__)\n"})
    if manager == "uv":
        run("uv", "sync", "--python", sys.executable, "--link-mode=hardlink", cwd=api)
        poison(next(api.path.glob(".venv/lib/*/site-packages/six.py")))
    elif manager == "poetry":
        use("poetry==2.2.1")
        run("poetry", "lock", cwd=api)
    else:
        api.write({"requirements.txt": "six==1.17.0\n-e .\n"})
    repo.commit(npm_files(dir="web"))
    monkeypatch.setenv("VIRTUAL_ENV", str(api / ".venv"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yard = Yard(repo)

    def six(made):
        return run(
            made.tree / "api/.venv/bin/python", "-c", "import six; print(six.__version__)"
        ).stdout.strip()

    first, second = yard.provide(), yard.provide()
    poison(next(first.tree.path.glob("api/.venv/lib/*/site-packages/six.py")))
    third = yard.provide()

    assert [six(made) for made in (first, second, third)] == ["poisoned", "1.17.0", "1.17.0"]
    assert [(deps.dir, deps.manager) for deps in third.deps] == [("api", manager), ("web", "npm")]
    # Poetry's `#!` lines can't have a space in them, and these trees' paths do.
    command = third.tree / "api/.venv/bin/shop"
    assert str(command.with_name("python")) in command.read_text()
    assert run(command.with_name("python"), command).stdout == f"{third.tree}/api/src/shop/__init__.py\n"
    assert third.tree.status() == "" and third.warnings == ""
    assert check_deps(third.tree).findings == ()
    assert [finding.rule for finding in check_deps(first.tree).findings] == ["edited"]
    assert not (yard.provide(scripts=False).tree / "api/.venv/bin/shop").exists()

    copied = yard.checkout()
    run("cp", "-a", third.tree / "api/.venv", copied / "api")
    foreign = {finding.path.rpartition("/")[2] for finding in check_deps(copied).findings}
    assert {"shop", "shop.pth"} <= foreign
