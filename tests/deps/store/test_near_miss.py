"""A changed manifest or lockfile reuses an earlier install, and still gives what `npm ci` gives."""

import json
import shutil

import pytest

from tests.support.npm import contents, loads, npm_ci, npm_files, npm_repo, package
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run
from wtsafe import WtsafeError, check_deps, create, sync_deps, warm
from wtsafe.deps.store import entries
from wtsafe.trees import spares

full = pytest.mark.full


def tool(name, version="1.0.0", command="tool"):
    return package(name, version, {"cli.js": "#!/usr/bin/env node\n"}, bin={command: "cli.js"})


STEADY = {name: package(name) for name in ("a", "b", "c", "d")}
BEFORE = STEADY | {"greet": package("greet"), "@old/tool": tool("@old/tool")}
MEMBERS = {"lib": tool("lib", command="lib")}
# The same version and file name, and other code.
REPUBLISHED = package("greet", files={"index.js": "module.exports = 'republished'"})


def assert_equals_npm_ci(tree):
    ours = contents(tree)
    for folder in list(tree.path.glob("**/node_modules")):
        shutil.rmtree(folder, ignore_errors=True)
    npm_ci(tree)
    assert ours == contents(tree)


def edit(repo, name, **fields):
    data = json.loads((repo / name).read_text()) | fields
    if "packages" in data:
        data["packages"][""] |= fields
    repo.commit({name: json.dumps(data, indent=2)})


@pytest.mark.parametrize("source", ["spare", pytest.param("store", marks=full)])
def test_near_miss_equals_npm_ci(tmp_path, source):
    yard = Yard(npm_repo(tmp_path / "shop", BEFORE, members=MEMBERS))
    spare = yard.spare()
    after = STEADY | {"greet": REPUBLISHED, "new": tool("new", command="other")}
    yard.repo.commit(npm_files(after, members={"lib": tool("lib", "2.0.0", command="renamed")}))

    made = yard.provide(prepared=spare if source == "spare" else None)

    assert (made.methods, made.warnings, made.outdated()) == ([source], "", [])
    assert (made.tree / "node_modules/greet/index.js").read_text() == REPUBLISHED["index.js"]
    assert len(entries.entries(yard.storage)) == (1 if source == "spare" else 2)
    assert_equals_npm_ci(made.tree)


@full
def test_near_miss_in_a_claimed_spare_is_clean_and_private(tmp_path, monkeypatch):
    monkeypatch.setattr(spares, "refill_later", lambda *_: None)
    repo = npm_repo(tmp_path / "my work/shop", BEFORE, members=MEMBERS)
    (repo / "lib/cli.js").chmod(0o755)  # or npm would, and git would show that
    repo.commit({})
    repo.configure("[deps]\nspares = 1\n")
    warm(repo=repo)
    repo.commit(npm_files(BEFORE | {"new": tool("new", command="other")}, members=MEMBERS))

    created = create("job", repo=repo)

    tree = Repo(created.path)
    assert ([deps.method for deps in created.deps], created.warnings, tree.status()) == (["spare"], (), "")
    for path in (tree / "node_modules").rglob("*"):
        if path.is_file():
            assert (b".wtsafe" in path.read_bytes(), path.stat().st_nlink) == (False, 1)
    checked = check_deps(tree.path)
    assert (checked.verdict, checked.findings) == ("clean", ())
    assert "up to date" in run("npm", "install", "--no-save", cwd=tree).stdout
    assert_equals_npm_ci(tree)


@full
def test_manifest_that_disagrees_with_the_lockfile_is_still_refused(tmp_path):
    yard = Yard(npm_repo(tmp_path / "shop", BEFORE))
    yard.provide()
    newer = npm_files(BEFORE | {"greet": package("greet", "2.0.0")})
    del newer["package-lock.json"]
    yard.repo.commit(newer)
    with pytest.raises(WtsafeError, match="`npm ci"):
        yard.provide()


@full
def test_new_script_and_version_bump_use_the_same_entry(tmp_path):
    yard = Yard(npm_repo(tmp_path / "shop"))
    run("npm", "install", "--package-lock-only", cwd=yard.repo)
    yard.repo.commit({})
    first = yard.provide()
    # As release 0.1 left the store. Its entry joins the index when it is next used.
    shutil.rmtree(yard.storage.store / "families-1")
    assert yard.provide().methods == ["store"]
    edit(yard.repo, "package.json", version="1.1.0", description="shop", scripts={"lint": "true"})
    edit(yard.repo, "package-lock.json", version="1.1.0")

    made = yard.provide()

    assert (made.methods, made.deps[0].key) == (["store"], first.deps[0].key)
    assert first.outdated() == made.outdated() == []
    assert_equals_npm_ci(made.tree)
    edit(yard.repo, "package.json", unknownField=1)
    assert yard.provide().deps[0].key != first.deps[0].key


@full
@pytest.mark.parametrize("scripts", [True, False])
def test_scripts_of_kept_and_new_packages_run_in_each_tree_or_not_at_all(tmp_path, scripts):
    def scripted(name):
        return {name: package(name, scripts={"postinstall": "pwd > where"})}

    yard = Yard(npm_repo(tmp_path / "shop", STEADY | scripted("kept")))
    yard.provide(scripts=scripts)
    own = {"postinstall": "pwd > .env.where"}
    yard.repo.commit(npm_files(STEADY | scripted("kept") | scripted("new"), scripts=own))
    for made in (yard.provide(scripts=scripts), yard.provide(scripts=scripts)):
        written = [path.read_text() for path in made.tree.path.rglob("*where")]
        assert made.methods == ["store"]
        assert [text.startswith(str(made.tree)) for text in written] == [True] * 3 * scripts


@full
def test_packages_that_compete_for_a_command_are_installed_afresh(tmp_path):
    yard = Yard(npm_repo(tmp_path / "shop", STEADY | {"z": tool("z")}))
    yard.provide()
    yard.repo.commit(npm_files(STEADY | {"y": tool("y"), "z": tool("z")}))
    assert yard.provide().methods == ["install"]


@full
def test_deps_sync_starts_from_the_nearest_entry(tmp_path):
    repo = npm_repo(tmp_path / "shop", BEFORE)
    tree = Repo(create("a", repo=repo).path)
    tree.commit(npm_files(BEFORE | {"new": package("new")}))
    assert [deps.method for deps in sync_deps("a", repo=repo).deps] == ["store"]
    assert loads(tree, "new") == "new 1.0.0"
