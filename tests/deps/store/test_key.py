"""Stamps and store keys stay what 0.1.0 computed. Otherwise an upgrade outdates every tree and entry."""

import json
import os
import types

import pytest

from tests.support.repos import Repo
from wtsafe.deps import discover
from wtsafe.deps.store import key
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system.host import native

WORKSPACE = {
    "package.json": json.dumps({"workspaces": ["{apps,libs}/*", "deep/**", "!libs/old"]}),
    "apps/café/package.json": '{"bin": {"there": "cli.js", "absent": "dist/cli.js"}}',
    "apps/café/cli.js": "",
    "apps/.hidden/package.json": "{}",
    "libs/a/package.json": "{}",
    "libs/old/package.json": "{}",
    "deep/x/y/package.json": "{}",
    "deep/node_modules/z/package.json": "{}",
}
NPM_LOCK = {
    "packages": {
        "linked": {},
        "node_modules/linked": {"link": True, "resolved": "linked"},
        "node_modules/greet": {"resolved": "file:vendor/greet.tgz"},
    }
}
PROJECTS = {
    "npm": WORKSPACE
    | {
        "package-lock.json": json.dumps(NPM_LOCK),
        "linked/package.json": "{}",
        "vendor/greet.tgz": "archive",
        ".npmrc": "legacy-peer-deps=true ; why\r\nomit[]=dev\r\nloglevel=warn\r\n",
    },
    "npm, unlocked": WORKSPACE,
    "npm, from git": {
        "package.json": "{}",
        "package-lock.json": '{"packages": {"node_modules/a": {"resolved": "git+ssh://host/a#1"}}}',
    },
    "yarn": WORKSPACE
    | {
        "yarn.lock": "# yarn lockfile v1\n",
        ".yarnclean": "test\n",
        ".yarnrc": "# note\nignore-engines true\n",
    },
    "yarn-berry": WORKSPACE
    | {
        "yarn.lock": '__metadata:\n  version: 8\n"ms@patch:ms@2#~/fix.patch":\n  version: 2\n',
        "fix.patch": "patch",
        ".yarnrc.yml": '\ufeffnodeLinker: "node-modules" # why\r\nnpmAuthToken: secret\r\n',
    },
    "yarn-berry, Plug'n'Play": {"package.json": "{}", "yarn.lock": "__metadata:\n"},
    "pnpm": WORKSPACE
    | {
        "pnpm-lock.yaml": "",
        "pnpm-workspace.yaml": "\ufeffpackages:\r\n  # ours\r\n  - 'libs/*'\r\n  - deep/**\r\n  - \"!libs/old\"\r\n",
    },
    "pnpm, flow list": WORKSPACE
    | {"pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages: [apps/*, 'libs/*']"},
    "bun": WORKSPACE | {"bun.lock": "{}"},
    "uv": {"pyproject.toml": "[project]\n", "uv.lock": "version = 1\n"},
    "poetry": {"pyproject.toml": "[tool.poetry]\n", "poetry.lock": ""},
    "pip": {"requirements.txt": "-r base.txt\n--constraint=absent.txt\n", "base.txt": "six==1.16.0\n"},
}
# What release 0.1.0 gives on the machine that `same_machine` describes: the stamp, then the store key with
# scripts and without.
RELEASED = {
    "npm": (
        "e3807fe3aa59d4fe5fdfdcb670d20cda",
        "8e7f4d4fe1ac555fc86b57aac0dddcae",
        "ef7eb498cd548cd47eceff319ceb75ee",
    ),
    "npm, unlocked": ("f13fc89ed14f7c31f8b4405a3f8de34c", None, None),
    "npm, from git": ("1bbc10662c5c7e85d2dc8c555b9a1ffc", None, None),
    "yarn": (
        "cee424b8c5d53bf1638f271fa66a906f",
        "97d6e52fb12209e98fcc63111787d524",
        "123eccc40e1602677899b34a660d7e74",
    ),
    "yarn-berry": (
        "8a673b9cbdb15f717c95c64c3cde374a",
        "7645d5e15f025af30d934474629e9493",
        "f4c8da3e70e2d14afe710cf84b2080e4",
    ),
    "yarn-berry, Plug'n'Play": ("f25d08abdc1bdc28377369be71b8d652", None, None),
    "pnpm": ("f6ebd68af0423abafdee1eb6f6a29706", None, None),
    "pnpm, flow list": ("e0ac82944364f10b478b7299f0a2dd9f", None, None),
    "bun": ("e9ac003051c02dfbaf0f9055690c055a", None, None),
    "uv": ("57be1914f5d57988abd0e2f95b9c3825", None, None),
    "poetry": ("dbe1c9659aad490b794ba7fdb4a4f487", None, None),
    "pip": ("4c8a0f2b4ca1f13c6c970a8b0827a9c9", None, None),
}


@pytest.fixture
def same_machine(tmp_path, monkeypatch):
    """Fixes all that a key takes from outside the project."""
    for name in list(os.environ):
        if name.upper().startswith(
            ("NPM_CONFIG_", "YARN_", "NODE_ENV", "ESBUILD_", "SHARP_", "SWC_", "PREFIX")
        ):
            monkeypatch.delenv(name)
    for program, version in {"node": "v22.1.0-x64", "npm": "11.0.0", "yarn": "4.1.0"}.items():
        Repo(tmp_path).write({f"shims/{program}": f"#!/bin/sh\necho {version}\n"})
        (tmp_path / "shims" / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'shims'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path / "empty home"))
    monkeypatch.setenv("NODE_ENV", "test")
    monkeypatch.setenv("YARN_ENABLE_SCRIPTS", "true")
    monkeypatch.setattr(native, "NAME", "linux")
    monkeypatch.setattr(os, "uname", lambda: types.SimpleNamespace(machine="x86_64"))
    monkeypatch.setattr(native, "libc", lambda: "glibc 2.36")
    monkeypatch.setattr(native, "umask", lambda: 0o022)


@pytest.mark.parametrize("name", PROJECTS)
def test_stamp_and_keys_are_those_of_the_first_release(name, tmp_path, same_machine):
    Repo(tmp_path / "shop").write(PROJECTS[name])
    (project,) = discover.at(tmp_path / "shop", ".", Reporter())
    storage = Storage(tmp_path / "storage")

    keys = [key.compute(project, storage, scripts=scripts) for scripts in (True, False)]

    assert project.manager.name == name.partition(",")[0]
    assert (project.stamp, *keys) == RELEASED[name]


@pytest.mark.parametrize(("npm", "may_be_poisoned"), [("10.9.0", True), ("11.0.0", False)])
def test_entries_in_which_a_members_prepare_ran_are_not_used(tmp_path, same_machine, npm, may_be_poisoned):
    (tmp_path / "shims/npm").write_text(f"#!/bin/sh\necho {npm}\n")
    Repo(tmp_path / "shop").write(PROJECTS["npm"] | {"libs/a/package.json": '{"scripts": {"prepare": "x"}}'})
    (project,) = discover.at(tmp_path / "shop", ".", Reporter())
    released = {"10.9.0": "d9cf9ec66cb703ca6cb0904a3d2de7ae", "11.0.0": "7b6742d9eda93e9b3b55643ec7506b0f"}[
        npm
    ]
    assert (key.compute(project, Storage(tmp_path / "storage"), scripts=True) != released) == may_be_poisoned


def test_key_covers_the_global_npmrc_that_npms_built_in_one_points_to(tmp_path, same_machine):
    """Homebrew's layout."""
    brew = Repo(tmp_path / "brew")
    brew.write({"npm/npmrc": f"prefix = {brew.path}\n", "npm/bin/npm-cli.js": "#!/bin/sh\necho 11.0.0\n"})
    (brew / "npm/bin/npm-cli.js").chmod(0o755)
    (tmp_path / "shims/npm").unlink()
    (tmp_path / "shims/npm").symlink_to(brew / "npm/bin/npm-cli.js")
    Repo(tmp_path / "shop").write(PROJECTS["npm"])
    (project,) = discover.at(tmp_path / "shop", ".", Reporter())
    keys = {key.compute(project, Storage(tmp_path / "storage"), scripts=True)}
    assert keys == {RELEASED["npm"][1]}
    for text in ("bin-links=false\n", ""):
        brew.write({"etc/npmrc": text})
        keys.add(key.compute(project, Storage(tmp_path / "storage"), scripts=True))
    assert len(keys) == 3
