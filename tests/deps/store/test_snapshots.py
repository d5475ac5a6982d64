"""What goes wrong when a finished install is copied, and doesn't through the store."""

import json
import os

import pytest

from tests.support.npm import contents, loads, npm_repo, package, registry_repo, tarball
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run
from wtsafe.deps.store import entries


@pytest.mark.full
def test_husky_hooks_run_in_a_tree_from_the_store(tmp_path):
    hook = {".husky/pre-commit": "echo refused by the project; exit 1\n"}
    yard = Yard(registry_repo(tmp_path / "shop", {"husky": "9.1.7"}, hook, scripts={"prepare": "husky"}))
    made = yard.provide(prepared=yard.spare())
    assert made.methods == ["spare"] and made.tree.status() == ""
    assert "refused by the project" in made.tree.try_git("commit", "--allow-empty", "-m", "x").stderr


PATCH = """\
diff --git a/node_modules/greet/index.js b/node_modules/greet/index.js
--- a/node_modules/greet/index.js
+++ b/node_modules/greet/index.js
@@ -1 +1 @@
-module.exports = 'greet 1.0.0';
+module.exports = 'patched';
"""


@pytest.mark.full
def test_patch_goes_when_the_branch_deletes_it(tmp_path):
    shop = registry_repo(
        tmp_path / "shop",
        {"greet": "file:greet.tgz", "patch-package": "8.0.1"},
        {"greet.tgz": tarball(package("greet")), "patches/greet+1.0.0.patch": PATCH},
        scripts={"postinstall": "patch-package"},
    )
    yard = Yard(shop)
    assert loads(yard.provide().tree, "greet") == "patched"
    shop.git("rm", "-rq", "patches")
    shop.commit({})
    made = yard.provide()
    assert made.methods == ["store"] and loads(made.tree, "greet") == "greet 1.0.0"


@pytest.mark.full
def test_generated_client_follows_each_trees_schema_and_path(tmp_path):
    generate = 'mkdir -p ../.prisma && { cat "$INIT_CWD/schema"; echo "$INIT_CWD"; } > ../.prisma/client'
    yard = Yard(npm_repo(tmp_path / "shop", {"client": package("client", scripts={"postinstall": generate})}))
    for schema, method in (("old\n", "install"), ("new\n", "store")):
        yard.repo.commit({"schema": schema})
        made = yard.provide()
        assert made.methods == [method]
        assert (made.tree / "node_modules/.prisma/client").read_text() == f"{schema}{made.tree}\n"


@pytest.mark.full
def test_workspaces_are_as_npm_ci_makes_them_and_load_their_own_code(tmp_path):
    log = 'echo "$npm_package_name $npm_lifecycle_event" >> "$INIT_CWD/.env.log"'
    scripts = dict.fromkeys(("preinstall", "postinstall", "prepare"), log)
    lib = package("lib", files={"cli.js": "#!/usr/bin/env node\n"}, bin={"lib": "cli.js"}, scripts=scripts)
    app = package("web", dependencies={"lib": "*", "ms": "2.0.0"})
    members = {
        f"packages/{n}/{name}": text for n, p in (("lib", lib), ("web", app)) for name, text in p.items()
    }
    shop = registry_repo(
        tmp_path / "shop",
        {"ms": "2.1.3"},
        {**members, ".gitignore": "node_modules\n.env*\n"},
        workspaces=["packages/*"],
        scripts=scripts,
    )
    yard = Yard(shop)
    plain, prepared = yard.provide("install").tree, yard.spare()
    assert (plain / "packages/web/node_modules/ms").is_dir()
    for made in (yard.provide(), yard.provide(prepared=prepared)):
        assert made.methods != ["install"]
        assert contents(made.tree) | {".git": 0} == contents(plain) | {".git": 0}
        made.tree.write({"packages/lib/index.js": "module.exports = __dirname"})
        assert loads(made.tree / "packages/web", "lib") == str(made.tree / "packages/lib")


@pytest.mark.full
def test_esbuild_is_stored_built_and_its_inner_hard_link_is_no_alarm(tmp_path):
    yard = Yard(registry_repo(tmp_path / "shop", {"esbuild": "0.28.2"}))
    first, second = yard.provide(), yard.provide()
    assert (first.tree / "node_modules/esbuild/bin/esbuild").stat().st_nlink == 2
    assert entries.read_label(yard.entry().path).unbuilt == ()
    assert second.methods == ["store"] and first.warnings == second.warnings == ""
    assert contents(second.tree / "node_modules") == contents(first.tree / "node_modules")
    assert run(second.tree / "node_modules/.bin/esbuild", "--version").stdout == "0.28.2\n"


def test_package_that_only_has_a_trusted_name_is_built_in_each_tree(tmp_path):
    yard = Yard(
        npm_repo(tmp_path / "shop", {"esbuild": package("esbuild", scripts={"install": "pwd > where"})})
    )
    for made in (yard.provide(), yard.provide()):
        assert (made.tree / "node_modules/esbuild/where").read_text().startswith(f"{made.tree}/")


def test_script_that_the_lockfile_hides_keeps_the_install_out_of_the_store(tmp_path):
    shop = npm_repo(tmp_path / "shop", {"native": package("native", scripts={"install": "pwd > where"})})
    lockfile = json.loads((shop / "package-lock.json").read_text())
    del lockfile["packages"]["node_modules/native"]["hasInstallScript"]
    shop.commit({"package-lock.json": json.dumps(lockfile)})
    yard = Yard(shop)
    assert yard.provide().methods == yard.provide().methods == ["install"]


def test_install_that_holds_its_build_path_is_not_stored(tmp_path, monkeypatch):
    wrapper = Repo(tmp_path / "bin")
    real = run("sh", "-c", "command -v npm").stdout.strip()
    note = '[ "$1" != ci ] || pwd >> node_modules/.yarn-integrity'
    wrapper.write({"npm": f'#!/bin/sh\n"{real}" "$@" || exit\n{note}\n'})
    (wrapper / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper}{os.pathsep}{os.environ['PATH']}")
    yard = Yard(npm_repo(tmp_path / "shop"))
    assert yard.provide().methods == yard.provide().methods == ["install"]
    assert "holds the path" in entries.read_label(yard.entry().path).refused


@pytest.mark.full
def test_web_app_from_the_store_or_a_spare_is_what_npm_ci_makes(tmp_path):
    yard = Yard(Repo.from_fixture("web-app", tmp_path / "shop"))
    expected = contents(yard.provide("install").tree / "node_modules")
    prepared = yard.spare()
    made = [yard.provide(), yard.provide(prepared=prepared)]
    assert [one.methods for one in made] == [["store"], ["spare"]] and len(expected) > 25_000
    for one in made:
        assert contents(one.tree / "node_modules") == expected


def test_install_that_lost_an_optional_native_package_is_not_stored(tmp_path):
    shop = npm_repo(tmp_path / "shop", optionalDependencies={"native": "file:native.tgz"})
    system, cpu = run("node", "-p", "process.platform + ' ' + process.arch").stdout.split()
    lockfile = json.loads((shop / "package-lock.json").read_text())
    native = {
        "version": "1.0.0",
        "resolved": "file:native.tgz",
        "optional": True,
        "os": [system],
        "cpu": [cpu],
    }
    lockfile["packages"]["node_modules/native"] = native
    shop.commit({"package-lock.json": json.dumps(lockfile), "native.tgz": tarball(package("native"))[:60]})
    yard = Yard(shop)
    assert "npm left out node_modules/native" in yard.provide().warnings
    assert entries.entries(yard.storage) == []
