"""Workspace files and lockfiles, as people and managers write them."""

import json

import pytest

from tests.support.repos import Repo
from wtsafe import WtsafeError, check_deps
from wtsafe.deps import discover
from wtsafe.progress import Reporter

PNPM = {"package.json": "{}", "pnpm-lock.yaml": ""}
MEMBERS = {f"{folder}/package.json": "{}" for folder in ("my apps/a", "libs/b", "old/c")}
MS = {"package.json": "{}", "node_modules/@x/ms/package.json": '{"name": "@x/ms", "version": "2.0.0"}'}
SIX = {".venv/pyvenv.cfg": "", ".venv/lib/python3.12/site-packages/Big_Six-2.0.0.dist-info/METADATA": ""}


def members(tmp_path, files):
    Repo(tmp_path / "shop").write(files)
    return discover.at(tmp_path / "shop", ".", Reporter())[0].members


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("packages:\n  - 'my apps/*'\n  - libs/* # not these, old/*\n", ["libs/b", "my apps/a"]),
        ("x: &ours [libs/*]\n'packages': *ours\n", ["libs/b"]),
        ("packages:\t[libs/*]\t\n".encode("utf-16"), ["libs/b"]),
        ("# none yet\n", []),
        ("packages:\n", []),
    ],
)
def test_pnpm_workspace_is_read_as_yaml(tmp_path, text, expected):
    assert members(tmp_path, PNPM | MEMBERS | {"pnpm-workspace.yaml": text}) == expected


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            PNPM | {"pnpm-workspace.yaml": "packages: [libs\n"},
            r"pnpm-workspace\.yaml can't be read: .*line 1",
        ),
        (PNPM | {"pnpm-workspace.yaml": "[" * 200_000}, "nested more than 100 deep|maximum nesting depth"),
        ({"package.json": json.dumps({"workspaces": ["{a,b}" * 40]})}, "more than 1000 alternatives"),
    ],
)
def test_unusable_list_of_members_is_named(tmp_path, files, cause):
    with pytest.raises(WtsafeError, match=cause):
        members(tmp_path, files)


@pytest.mark.parametrize(
    ("installed", "name", "text"),
    [
        (MS, "pnpm-lock.yaml", "packages:\n  '@x/ms@VERSION': {}\n"),
        (MS, "pnpm-lock.yaml", "---\npackages: {}\n---\npackages:\n  /@x/ms@VERSION(peer@9.0.0): {}\n"),
        (MS, "yarn.lock", '__metadata:\n  version: 8\n"@x/ms@npm:*":\n  resolution: "@x/ms@npm:VERSION"\n'),
        (MS, "yarn.lock", '"@x/ms@*":\n  version "VERSION"\n'),
        (MS, "bun.lock", '{"packages": {"@x/ms": ["@x/ms@VERSION", ""],},}'),
        (SIX, "uv.lock", '[[package]]\nname = "local"\n[[package]]\nname = "big-six"\nversion = "VERSION"\n'),
        (SIX, "poetry.lock", "[[package]]\nversion = 'VERSION'\nname = 'Big.Six'\n"),
        (
            SIX,
            "requirements.txt",
            "-r a.txt\nbig-six[x] == VERSION ; os_name != 'nt' \\\n  --hash=sha256:0\n",
        ),
        (SIX, "requirements.txt", "# pinned\r\nother==1.*\r\nbig-six==VERSION  # why\r\n"),
    ],
)
def test_installed_version_is_compared_with_the_lockfile(tmp_path, installed, name, text):
    shop = Repo(tmp_path / "shop")
    for version, rules in (("2.0.0", []), ("2.1.3", ["version"])):
        shop.write(installed | {name: text.replace("VERSION", version)})
        found = check_deps(shop.path)
        assert (found.versions_compared, [finding.rule for finding in found.findings]) == (1, rules)


@pytest.mark.parametrize(("installed", "name"), [(MS, "pnpm-lock.yaml"), (SIX, "uv.lock")])
def test_lockfile_in_mid_merge_is_a_warning_that_versions_were_not_compared(tmp_path, installed, name):
    Repo(tmp_path / "shop").write(installed | {name: "<<<<<<< ours\na: 1\n=======\n"})
    found = check_deps(tmp_path / "shop")
    assert found.versions_compared == 0
    assert any("versions were not compared" in warning and name in warning for warning in found.warnings)
