"""An install that lost an optional package to a failed download is not handed on."""

import functools
import http.server
import json
import sys
import threading

import pytest

from tests.support.npm import npm_files, package, tarball
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run
from wtsafe import WtsafeError
from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Machine
from wtsafe.deps.ecosystems.node import optional
from wtsafe.deps.store import entries
from wtsafe.layout import Storage
from wtsafe.progress import Reporter


@pytest.fixture
def outage(tmp_path, monkeypatch):
    """`outage(program)` gives a yard whose optional package can't be fetched, and a function that mends that."""
    served = tmp_path / "www/extra.tgz"
    served.parent.mkdir()
    mend = functools.partial(served.write_bytes, tarball(package("extra")))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served.parent)

    def begin(program, files=None):
        mend()
        url = f"http://127.0.0.1:{server.server_port}/extra.tgz"
        manifest = json.dumps({"name": "app", "optionalDependencies": {"extra": url}})
        Repo(tmp_path / "shop").write({"package.json": manifest, **(files or {})})
        for cache in ("before", "during"):
            monkeypatch.setenv("npm_config_cache", str(tmp_path / cache))
            monkeypatch.setenv("YARN_CACHE_FOLDER", str(tmp_path / cache))
            monkeypatch.setenv("YARN_GLOBAL_FOLDER", str(tmp_path / cache / "global"))
            if cache == "before":
                run(program, "install", cwd=tmp_path / "shop")
        served.unlink()
        return Yard(Repo.init(tmp_path / "shop", files={".gitignore": "node_modules\n.yarn\n"})), mend

    monkeypatch.setenv("npm_config_omit_lockfile_registry_resolved", "false")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield begin
        server.shutdown()


@pytest.mark.full
def test_npm_install_that_lost_a_package_says_so_and_is_not_stored(outage):
    yard, mend = outage("npm")
    during = yard.provide()
    assert "left out node_modules/extra" in during.warnings and during.outdated() == ["."]
    assert entries.entries(yard.storage) == []
    mend()
    after = yard.provide(tree=during.tree)
    assert (after.tree / "node_modules/extra").is_dir() and after.warnings == "" and after.outdated() == []


@pytest.mark.full
def test_incomplete_entry_of_the_first_release_is_replaced(outage, monkeypatch):
    yard, mend = outage("npm")
    with monkeypatch.context() as first_release:
        first_release.setattr(optional, "lost", lambda *_, **__: [])
        yard.provide()
    label = yard.entry().path / "entry.json"
    label.write_text(label.read_text().replace(',"complete":true', ""))
    spare = yard.spare()
    mend()
    made = yard.provide(prepared=spare)
    assert made.methods == ["install"] and (made.tree / "node_modules/extra").is_dir()


@pytest.mark.full
@pytest.mark.parametrize("spec", ["yarn@1.22.22", "@yarnpkg/cli-dist@4.18.1"])
def test_yarn_fails_and_nothing_is_stored(outage, use, spec):
    use(spec)
    settings = "nodeLinker: node-modules\nunsafeHttpWhitelist: [127.0.0.1]\n"
    yard, _ = outage("yarn", {".yarnrc.yml": settings})
    with pytest.raises(WtsafeError, match="404"):
        yard.provide()
    assert entries.entries(yard.storage) == []


@pytest.mark.quick
@pytest.mark.parametrize(
    ("fields", "is_lost"),
    [
        ({}, True),
        ({"os": [sys.platform], "engines": {"node": ">= 10"}}, True),
        ({"os": [f"!{sys.platform}"]}, False),
        ({"cpu": ["wasm32"]}, False),
        ({"engines": {"node": "^4 || ^6"}}, False),
        ({"dependencies": {"for-aix": "1"}}, False),
        ({"optionalDependencies": {"for-aix": "1"}}, True),
    ],
)
def test_package_that_does_not_suit_this_machine_is_not_lost(tmp_path, fields, is_lost):
    locked = {"node_modules/extra": fields, "node_modules/for-aix": {"os": ["aix"]}}
    files = npm_files({}, optionalDependencies={"extra": "1"})
    Repo(tmp_path).write(files | {"package-lock.json": json.dumps({"packages": locked})})
    (project,) = discover.at(tmp_path, ".", Reporter())
    lost = optional.lost(project, Machine(Storage(tmp_path / "storage")), built=False)
    assert lost == (["node_modules/extra"] if is_lost else [])
