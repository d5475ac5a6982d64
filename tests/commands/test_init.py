import json
import os
import shutil

import pytest

import wtsafe
from tests.support.repos import Repo, run
from wtsafe.project import Project


def node(script, folder=".", lockfile="package-lock.json"):
    return {f"{folder}/package.json": json.dumps({"scripts": {"test": script}}), f"{folder}/{lockfile}": "{}"}


def python(extra, folder="."):
    text = f'[project]\nname = "a"\nversion = "1"\n[project.optional-dependencies]\n{extra} = ["pytest>=8"]\n'
    return {f"{folder}/pyproject.toml": text}


def proposed(done):
    return {proposal.key: proposal.value for proposal in done.proposals}


@pytest.mark.parametrize(
    ("files", "check"),
    [
        (node("jest"), "npm test"),
        (node("jest", lockfile="bun.lock"), "bun run test"),
        (node("react-scripts test"), "CI=true npm test"),
        (node("jest --watch"), None),
        (node('echo "Error: no test specified" && exit 1'), None),
        (python("dev"), "python -m pytest"),
        (python("never-installed"), None),
        ({"Cargo.toml": "", "inner/Cargo.toml": "", "examples/go.mod": ""}, "cargo test --workspace"),
        (
            node("jest", "my web") | python("test", "api"),
            "(cd ./api && .venv/bin/python -m pytest) && (cd './my web' && npm test)",
        ),
    ],
)
def test_proposes_the_command_that_runs_the_tests(tmp_path, files, check):
    repo = Repo.init(tmp_path / "shop", files=files)
    assert proposed(wtsafe.init(repo=repo)).get("land.check") == check


def test_proposals_change_nothing_until_accepted(tmp_path):
    repo = Repo.init(tmp_path / "shop", files={".gitignore": ".env*\n", **node("jest")})
    repo.write({".env": "A=1", ".env.production": "A=2"})
    shown = repo.wtsafe("init").stdout
    assert 'trees.include = ["/.env"]' in shown and "wtsafe init --accept" in shown
    config = Project.open(repo).config
    assert (config.land.timeout, config.land.check, config.trees.include) == ("30m", "", ())

    assert wtsafe.init(repo=repo, accept=True).accepted
    assert Project.open(repo).config.land.check == "npm test"
    tree = wtsafe.create("a", repo=repo, deps="none").path
    assert [path.name for path in tree.glob(".env*")] == [".env"]
    assert wtsafe.init(repo=repo).proposals == ()


def test_accepting_keeps_what_the_file_has(tmp_path):
    repo = Repo.init(tmp_path / "shop", files={".gitignore": ".env\n", **node("jest")})
    repo.write({".env": ""})
    repo.configure('\ufeff# café\r\ntrees.include = ["a"]\r\n[land]\r\ncheck = "mine"'.encode())
    wtsafe.init(repo=repo, accept=True)
    config = Project.open(repo).config
    assert (config.trees.include, config.land.check) == (("a", "/.env"), "mine")
    assert "# café\r\n".encode() in (repo / ".wtsafe.toml").read_bytes()


def test_a_broken_manifest_only_costs_the_proposal(tmp_path):
    repo = Repo.init(tmp_path / "shop", files={"package.json": "{", "package-lock.json": "{}"})
    done = wtsafe.init(repo=repo)
    assert done.created and "package.json" in done.warnings[0]


def test_names_the_agent_tools_on_path_until_they_have_the_hooks(repo, tmp_path, monkeypatch):
    folder = tmp_path / "tools"
    folder.mkdir()
    (folder / "codex").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    assert "codex" in wtsafe.init(repo=repo).agent_tools
    wtsafe.install_agent("codex", repo=repo)
    assert "codex" not in wtsafe.init(repo=repo).agent_tools


@pytest.mark.parametrize("guarded", [False, True])
def test_gives_the_command_that_commits_the_config_alone(repo, tmp_path, guarded):
    if guarded:
        wtsafe.create("a", repo=repo)
    repo.write({"other": ""})
    repo.git("add", "other")
    # One is run in the shared checkout, and one outside it.
    folder = tmp_path if guarded else repo
    shown = run("wtsafe", "init", "--repo", repo, cwd=folder).stdout
    command = shown.partition("To share it:")[2].splitlines()[0]
    assert ("wtsafe override" in command) == guarded
    run("sh", "-c", command, cwd=folder)
    assert repo.git("show", "--name-only", "--format=").split() == [".wtsafe.toml"]
    assert wtsafe.init(repo=repo).commit_command == ""


def test_an_example_can_be_pasted_below_the_starter(repo):
    path = wtsafe.init(repo=repo).path
    path.write_text(path.read_text() + '[trees]\nsetup = ["true"]\n[trees.env]\nA = "1"\n')
    assert Project.open(repo).config.trees.setup == ("true",)
