import itertools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.npm import contents, loads, npm_files, npm_repo, package
from tests.support.processes import killed_at, wait_for, writes
from tests.support.provisioning import Yard
from tests.support.repos import FIXTURES
from wtsafe.deps import discover, provision
from wtsafe.deps.store import entries, key
from wtsafe.progress import Reporter
from wtsafe.system import files, locks


@pytest.fixture
def yard(tmp_path):
    return Yard(npm_repo(tmp_path / "shop"))


@pytest.mark.quick
def test_edit_in_one_tree_reaches_no_other_present_or_future(yard):
    first, second = yard.provide(), yard.provide()
    for made in (first, second):
        with open(made.tree / "node_modules/greet/index.js", "a") as stream:
            stream.write(f"module.exports += ' {made.methods[0]}'")
    later = yard.provide()
    assert later.methods == ["store"] and later.warnings == ""
    loaded = [loads(made.tree, "greet") for made in (first, second, later)]
    assert loaded == ["greet 1.0.0 install", "greet 1.0.0 store", "greet 1.0.0"]


def test_callers_that_miss_at_once_cause_one_install(yard):
    trees = [yard.checkout() for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda tree: yard.provide(tree=tree), trees))
    assert sorted(one.methods[0] for one in made) == ["install"] + ["store"] * 5


def edit_keeping_size_and_mtime(entry):
    path = entry / "files/node_modules/greet/index.js"
    before = path.stat()

    def edit():
        path.write_text(path.read_text().replace("1.0.0", "6.6.6"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return path.stat().st_ctime_ns > (entry / "manifest.msgpack").stat().st_ctime_ns

    wait_for(edit)


@pytest.mark.repeats
@pytest.mark.parametrize(
    "damage",
    [
        edit_keeping_size_and_mtime,
        lambda entry: (entry / "files/node_modules/greet/index.js").unlink(),
        lambda entry: (entry / "manifest.msgpack").write_bytes(b"\x91"),
        lambda entry: (entry / "entry.json").write_text(""),
    ],
)
def test_damaged_entry_is_set_aside_and_rebuilt(yard, damage):
    yard.provide()
    assert entries.verify(yard.storage, yard.entry().key) == []
    damage(yard.entry().path)
    assert entries.verify(yard.storage, yard.entry().key)

    made = yard.provide()

    assert made.methods == ["install"] and "damaged" in made.warnings
    assert loads(made.tree, "greet") == "greet 1.0.0"
    assert len(entries.leftovers(yard.storage)) == 1 and yard.provide().methods == ["store"]


def test_damaged_entry_makes_no_spare(yard, tmp_path):
    yard.provide()
    entry = yard.entry()
    (entry.path / "files/node_modules/greet/index.js").write_text("x")
    assert provision.prepare(yard.storage, (entry.key,), tmp_path / "spare") == ()
    assert not (tmp_path / "spare" / entry.key).exists() and entries.entries(yard.storage) == []


def test_key_covers_what_changes_the_install_and_not_credentials(tmp_path, monkeypatch):
    yard = Yard(npm_repo(tmp_path / "shop", members={"lib": package("lib", bin={"lib": "cli.js"})}))

    def current(scripts=True):
        return key.compute(discover.find(yard.repo.path, (), Reporter())[0], yard.storage, scripts=scripts)

    seen = [current(), current(scripts=False)]
    yard.repo.write({".npmrc": "//registry.example/:_authToken=secret\nloglevel=warn\n", "README.md": "x"})
    assert current() == seen[0]
    for name in (
        "package.json",
        "package-lock.json",
        "lib/package.json",
        "vendor/greet-1.0.0.tgz",
        "lib/cli.js",
    ):
        with open(yard.repo / name, "a") as stream:
            stream.write("\n")
        seen.append(current())
    yard.repo.write({".npmrc": "omit=${LEFT_OUT}\n", "user.npmrc": "bin-links=false\n"})
    wrapper = tmp_path / "shims/node"
    files.write_atomic(wrapper, '#!/bin/sh\necho "$PINNED"\n', mode=0o755)
    settings = [
        ("LEFT_OUT", "dev"),
        ("NODE_ENV", "production"),
        ("NPM_CONFIG_LEGACY_PEER_DEPS", "true"),
        ("npm_config_userconfig", str(yard.repo / "user.npmrc")),
    ]
    for name, value in settings:
        monkeypatch.setenv(name, value)
        seen.append(current())
    before = os.umask(0o027)
    seen.append(current())
    os.umask(before)
    (wrapper.parent / "npm").symlink_to(wrapper)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    for version in ("v22.0.0", "v24.0.0"):
        monkeypatch.setenv("PINNED", version)
        seen.append(current())
    assert None not in seen and len(set(seen)) == len(seen)


def test_changed_lockfile_passes_the_prepared_copy_by(yard):
    prepared = yard.spare()
    yard.repo.commit(npm_files({"greet": package("greet", "2.0.0")}))
    made = yard.provide(prepared=prepared)
    assert made.methods == ["install"] and loads(made.tree, "greet") == "greet 2.0.0"


def kill_everywhere(yard, counts, make_options):
    expected = contents(yard.provide("install").tree / "node_modules")
    for step in itertools.count(1):
        tree, options = yard.checkout(), make_options()
        killed = killed_at(step, lambda t=tree, o=options: yard.provide(tree=t, **o), counts)
        for entry in entries.entries(yard.storage):
            assert entries.verify(yard.storage, entry.key) == []
        for made in (yard.provide(tree=tree, **options), yard.provide()):
            assert contents(made.tree / "node_modules") == expected and "damaged" not in made.warnings
            assert loads(made.tree / "lib", "greet") == "greet 1.0.0"
        if not killed:
            break
    return step


@pytest.mark.full
def test_kill_during_a_fill_never_leaves_a_partial_entry(tmp_path):
    yard = Yard(npm_repo(tmp_path / "shop", members={"lib": package("lib")}))
    yard.provide()

    def empty_store():
        files.delete(yard.entry().path)
        return {}

    def in_the_fill(event, args):
        return event in ("os.rename", "os.symlink") or (event == "subprocess.Popen" and writes(event, args))

    assert kill_everywhere(yard, in_the_fill, empty_store) > 3
    assert entries.leftovers(yard.storage) == []


@pytest.mark.full
def test_kill_during_a_claim_never_leaves_a_partial_tree(tmp_path):
    yard = Yard(npm_repo(tmp_path / "shop", members={"lib": package("lib")}))
    assert (
        kill_everywhere(yard, lambda event, args: event != "os.remove", lambda: {"prepared": yard.spare()})
        > 3
    )


def test_killed_fill_is_debris_once_its_lock_is_free(yard):
    tree = yard.checkout()
    assert killed_at(1, lambda: yard.provide(tree=tree), lambda event, args: ".fill-" in str(args[0]))
    (left,) = entries.leftovers(yard.storage)
    assert entries.entries(yard.storage) == []
    with locks.lock(entries.lock_file(yard.storage, left.name.split("-")[1])):
        assert entries.leftovers(yard.storage) == []


def test_eviction_beside_a_reader_gives_a_whole_tree(yard, monkeypatch):
    yard.provide()
    read = entries.read_manifest

    def read_then_evict(entry):
        manifest = read(entry)
        assert entries.evict(yard.storage, entry.name)
        return manifest

    monkeypatch.setattr(entries, "read_manifest", read_then_evict)
    made = yard.provide()
    assert made.methods == ["install"] and loads(made.tree, "greet") == "greet 1.0.0"


def test_entry_from_a_newer_wtsafe_is_left_alone(yard):
    yard.provide()
    entry = yard.entry()
    (entry.path / "entry.json").write_text(json.dumps({"version": 2}))
    before = contents(entry.path)
    made = yard.provide()
    assert made.methods == ["install"] and "newer wtsafe" in made.warnings
    assert not entries.evict(yard.storage, entry.key) and contents(entry.path) == before


def test_version_1_entry_can_be_read(tmp_path):
    entry = shutil.copytree(FIXTURES / "formats/v1/store-entry", tmp_path / "entry")
    label, (listing, _) = entries.read_label(entry), entries.read_manifest(entry)
    assert (label.folders, label.unbuilt) == (("node_modules",), ("node_modules/greet",))
    assert listing[1].path == b"node_modules/greet" and listing[1].files[0][:3] == (b"index.js", 32, 0o100644)


def test_fill_rebuilds_a_damaged_entry_and_leaves_its_checkout_bare(yard):
    yard.provide()
    entry, checkout = yard.entry(), yard.checkout()
    (entry.path / "files/node_modules/greet/index.js").write_text("x")
    assert provision.fill(checkout.path, yard.options(), Reporter()) == (entry.key,)
    assert not (checkout / "node_modules").exists()
    assert loads(entry.path / "files", "greet") == "greet 1.0.0"
