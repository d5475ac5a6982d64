"""Right verdicts in each ecosystem, and a database for each tree."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import wtsafe
from tests.support import tools
from tests.support.npm import npm_files, package
from tests.support.python_projects import pyproject
from tests.support.repos import Repo, run

pytestmark = pytest.mark.full

CARGO = {
    "Cargo.toml": '[package]\nname="app"\nversion="0.1.0"\nedition="2021"\n[dependencies]\npart={path="part"}',
    "src/lib.rs": '#[test] fn t() { assert_eq!(part::STATE, "good") }',
    "part/Cargo.toml": '[package]\nname="part"\nversion="0.1.0"\nedition="2021"',
    "part/src/lib.rs": 'pub const STATE: &str = "good";',
}
# Go doesn't see which files a child process reads.
GO = {
    "go.mod": "module app\ngo 1.22\nrequire part v0.0.0\nreplace part => ./part\n",
    "part/go.mod": "module part\ngo 1.22\n",
    "part/part.go": 'package part\nconst File = "part/state"\n',
    "part/state": "good",
    "app_test.go": 'package app\nimport ("os/exec"; "part"; "testing")\n'
    'func TestA(t *testing.T) { if exec.Command("grep", "good", part.File).Run() != nil { t.Fail() } }\n',
}
RUST = ("rust=1.96.0", CARGO, "part/src/lib.rs", "cargo test -q --lib --offline")
# In both, the test is a command that the project installs, and that loads the code by name.
NODE_PART = package(
    "part",
    bin={"part-test": "test.js"},
    files={
        "index.js": "module.exports = 'good'",
        "test.js": "#!/usr/bin/env node\nprocess.exit(+(require('part') != 'good'))",
    },
)
PYTHON = {
    "pyproject.toml": pyproject(name="part", more='scripts.part-test = "part:test"'),
    "src/part/__init__.py": "STATE = 'good'\ndef test(): assert STATE.startswith('g')",
}
# The tool, the files, the one to break, the test, and the shared checkout's environment.
ECOSYSTEMS = {
    "node": (
        None,
        npm_files({}, members={"part": NODE_PART}),
        "part/index.js",
        "part-test",
        {"NODE_PATH": "{}/node_modules", "PATH": "{}/node_modules/.bin"},
    ),
    "python": (
        None,
        PYTHON,
        "src/part/__init__.py",
        "part-test",
        {"VIRTUAL_ENV": "{}/.venv", "PATH": "{}/.venv/bin", "PYTHONPATH": "{}/src"},
    ),
    "cargo target": (*RUST, {"CARGO_TARGET_DIR": "{}/target"}),
    "cargo build folder": (*RUST, {"CARGO_BUILD_BUILD_DIR": "{}/target"}),
    "go": ("go-nocgo=1.26.3", GO, "part/state", "go test -trimpath .", {"GOWORK": "{}/go.work"}),
}

INSTALLS = {"node": "npm ci", "python": "uv venv && uv pip install -e ."}


def put_on_path(monkeypatch, spec):
    monkeypatch.setenv("PATH", f"{tools.conda_tool(spec)}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("ecosystem", ECOSYSTEMS)
def test_broken_tree_fails_and_intact_one_passes(repo, monkeypatch, ecosystem):
    tool, files, part, test, active = ECOSYSTEMS[ecosystem]
    if tool:
        put_on_path(monkeypatch, tool)
    repo.write(files | {".gitignore": "node_modules\ntarget\nCargo.lock\ngo.work\n.venv\n__pycache__\n"})
    run("sh", "-c", INSTALLS.get(ecosystem, "true"), cwd=repo)
    repo.commit({})
    repo.write({"go.work": "go 1.22\nuse .\n"} if ecosystem == "go" else {})
    quiet = {"GOPROXY": "off", "CGO_ENABLED": "0", "GOCACHE": str(tools.TOOLS / "go-cache")}
    for name, value in (quiet | {name: value.format(repo) for name, value in active.items()}).items():
        monkeypatch.setenv(name, value, prepend=os.pathsep if name == "PATH" else None)
    broken, intact = (Repo(wtsafe.create(name, repo=repo).path) for name in ("broken", "intact"))
    broken.commit({part: files[part].replace("good", "bad")})
    intact.commit({"note": ""})
    run("sh", "-c", test, cwd=repo)
    # The danger is real: without wtsafe's environment, the broken tree passes.
    plain = f"GOWORK=off {test}" if ecosystem == "go" else test
    for tree in (intact, broken):
        assert run("sh", "-c", plain, cwd=tree, check=False).returncode == 0

    def passes(branch):
        return wtsafe.run(branch, ["sh", "-c", test], repo=repo).status == 0

    def land_while_another_builds(branch, other):
        build = f'wtsafe exec {other} -- sh -c "$TEST"'
        check = f"{build}; {build} & {test}; status=$?; wait; exit $status"
        return wtsafe.land([branch], repo=repo, check=check).results[0].outcome

    monkeypatch.setenv("TEST", test)
    assert [passes(name) for name in ("intact", "broken", "intact")] == [True, False, True]
    assert land_while_another_builds("broken", "intact") == "check_failed"
    assert land_while_another_builds("intact", "broken") == "landed"


@pytest.fixture
def postgres(monkeypatch):
    put_on_path(monkeypatch, "postgresql=18.6")
    # Short enough for a socket, and open to the server's user: PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            run("chown", user, folder)
        data = Path(folder, "data")

        def as_server(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        as_server("initdb", "--no-sync", "-A", "trust", "-U", "shop", data)
        as_server("pg_ctl", "-D", data, "-w", "-o", f"-k {folder} -c listen_addresses= -c fsync=off", "start")
        monkeypatch.setenv("PGHOST", folder)
        monkeypatch.setenv("PGUSER", "shop")
        yield
        as_server("pg_ctl", "-D", data, "-m", "immediate", "stop")


def test_database_for_each_tree_through_create_land_and_remove(repo, postgres):
    def databases():
        query = "select datname from pg_database where datname like 'shop_wt%'"
        return run("psql", "-d", "postgres", "-Atc", query).stdout.split()

    repo.configure(
        "[trees]\nsetup = ['createdb', 'psql -c \"create table t (n int)\"']\nteardown = ['dropdb $PGDATABASE']\n"
        '[trees.env]\nPGDATABASE = "shop_${WTSAFE_ID}"'
    )
    Repo(wtsafe.create("a", repo=repo).path).commit({"a": "1"})
    assert wtsafe.run("a", ["psql", "-c", "insert into t values (1)"], repo=repo).status == 0
    check = "test \"$(psql -Atc 'select count(*) from t')\" = 0"
    assert wtsafe.land(["a"], repo=repo, check=check).results[0].outcome == "landed"
    assert databases() == [wtsafe.env("a", repo=repo).env["PGDATABASE"]]
    wtsafe.remove(["a"], repo=repo)
    assert databases() == []


@pytest.mark.parametrize(
    ("spec", "file", "text", "trust", "use"),
    [
        ("mise=2026.4.3", "mise.toml", '[env]\nA = "{{config_root}}"\n', "mise trust", "mise env"),
        ("direnv=2.37.1", ".envrc", "export A=1\n", "direnv allow", "direnv exec . printenv A"),
    ],
)
def test_trust_carries_over_only_to_an_identical_file_with_scripts(
    repo, monkeypatch, spec, file, text, trust, use
):
    put_on_path(monkeypatch, spec)
    monkeypatch.setenv("MISE_OFFLINE", "1")
    repo.git("branch", "changed", repo.commit({".gitignore": "", file: text + "# changed\n"}))
    repo.commit({file: text})

    def works(branch, **options):
        tree = wtsafe.create(branch, repo=repo, **options).path
        return run(*use.split(), cwd=tree, check=False).returncode == 0

    assert not works("early")
    run(*trust.split(), cwd=repo)
    assert works("a") and not works("changed")
    wtsafe.remove(["a"], repo=repo)
    assert not works("a", scripts=False)  # at the path that was trusted


@pytest.mark.full
@pytest.mark.linux  # git-crypt comes from Debian
def test_unlocked_git_crypt_repository_works_in_trees_and_checks(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.debian_tool('git-crypt')}{os.pathsep}{os.environ['PATH']}")
    run("git-crypt", "init", cwd=repo)
    repo.commit({".gitattributes": "vault filter=git-crypt\n", "vault": "made-up"})
    for name in "ab":
        Repo(wtsafe.create(name, repo=repo).path).commit({name: ""})
    landed = wtsafe.land(["a", "b"], repo=repo, check="grep made-up vault")
    assert [result.outcome for result in landed.results] == ["landed"] * 2
    wtsafe.remove(["a", "b"], repo=repo)
    assert (repo / ".git/git-crypt/keys/default").exists()
