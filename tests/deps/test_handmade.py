"""The rule for what may go unrescued, on folders that real tools wrote."""

import base64
import hashlib
import os
import random
import shutil
import sys
import zipfile

import pytest

from tests.support import tools
from tests.support.npm import npm_ci, npm_repo, package
from tests.support.repos import FIXTURES, Repo, run
from wtsafe.deps import handmade, install_times
from wtsafe.deps.handmade import Evidence

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def work(top, name, spans=()):
    assert handmade.may_be_rebuildable(top / name)
    return handmade.work_in(Repo(top).path, name, Evidence(spans))


def installed(top, files):
    with install_times.recording(top, top):
        Repo(top).write(files)
    return install_times.read(top)


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(5))
def test_exactly_what_was_written_after_the_install_is_work(tmp_path, seed):
    chance = random.Random(seed)

    def names(number):
        folders = ("/".join(chance.choices("abc", k=chance.randint(1, 4))) for _ in range(number))
        return {f"node_modules/{folder}/{chance.randrange(3)}.js" for folder in folders}

    before, after = names(40), names(10)
    spans = installed(tmp_path, dict.fromkeys(before, "theirs"))
    Repo(tmp_path).write(dict.fromkeys(after, "mine!!"))
    for name in after:
        os.utime(tmp_path / name, (1, 1))
    found = tuple(f"{name}/" for name in work(tmp_path, "node_modules", spans))
    assert {name for name in before | after if f"{name}/".startswith(found)} == after


def test_an_edit_under_a_clock_that_was_set_back_is_work(tmp_path):
    (span,) = installed(tmp_path, {"node_modules/a/i.js": "edited an hour before the install"})
    later = install_times.Span(span.after + 3600 * 10**9, span.before + 3600 * 10**9)
    assert work(tmp_path, "node_modules", [span]) == []
    assert work(tmp_path, "node_modules", [later]) == ["node_modules"]


def test_a_folder_written_elsewhere_during_the_install_and_moved_in_is_work(tmp_path):
    spans = installed(tmp_path, {"node_modules/a/i.js": "theirs", "mine/i.js": "mine"})
    os.rename(tmp_path / "mine", tmp_path / "node_modules/mine")
    assert work(tmp_path, "node_modules", spans) == ["node_modules/mine"]


def test_the_stored_record_opens_and_a_damaged_one_vouches_for_nothing(tmp_path):
    shutil.copy(FIXTURES / "formats/installs-v1.json", tmp_path / install_times.FILE)
    assert [span.folders for span in install_times.read(tmp_path)] == [("node_modules",)]
    (tmp_path / install_times.FILE).write_text("")
    assert install_times.read(tmp_path) == []


def test_with_no_record_an_npm_install_is_no_work_and_hides_no_earlier_edit(tmp_path):
    tool = package("tool", files={"cli.js": "#!/usr/bin/env node\r\n"}, bin={"tool": "cli.js"})
    repo = npm_repo(tmp_path / "shop", {"@s/greet": package("@s/greet"), "tool": tool})
    npm_ci(repo)
    repo.write({"node_modules/.vite/deps/a.js": "x", "node_modules/.cache/loader/1.json": "x"})
    assert work(repo, "node_modules") == []
    mine = ["node_modules/.bin/mine", "node_modules/.cache/notes.md", "node_modules/@s/greet/index.js"]
    repo.write(dict.fromkeys(mine, "mine"))
    run("npm", "install", "ms@2.1.3", cwd=repo)
    assert work(repo, "node_modules") == mine


@pytest.mark.full
@pytest.mark.parametrize("spec", ["pnpm@10.34.10", "pnpm@12.30.1", "yarn@1.22.22", "bun@1.5.0"])
def test_with_no_record_other_managers_installs_are_no_work(tmp_path, monkeypatch, spec):
    monkeypatch.setenv("YARN_REGISTRY", run("npm", "config", "get", "registry").stdout.strip())
    monkeypatch.setenv("YARN_CACHE_FOLDER", str(tmp_path / "yarn"))
    project = Repo(tmp_path / "shop")
    project.write({"package.json": '{"name": "app", "dependencies": {"semver": "7.6.3"}}'})
    run(tools.npm_tool(spec) / spec.partition("@")[0], "install", cwd=project)
    assert work(project, "node_modules") == []
    edited = (project / "node_modules/semver/index.js").resolve()
    with edited.open("a") as stream:
        stream.write("// mine")
    assert work(project, "node_modules") == [str(edited.relative_to(project))]


@pytest.mark.repeats
@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_with_no_record_a_venv_holds_only_the_work_done_in_it(tmp_path, installer):
    wheel = tmp_path / "tiny-1-py3-none-any.whl"
    source = tmp_path / "source"
    Repo(source).write({"tiny/__init__.py": "A = 1\n", "tiny/b.py": "B = 1\n"})
    info = {"METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\n"}
    info["WHEEL"] += "Root-Is-Purelib: true\n"
    Repo(source / "tiny-1.dist-info").write(info)
    with zipfile.ZipFile(wheel, "w") as archive:
        rows = ["tiny-1.dist-info/RECORD,,"]
        for path in filter(os.path.isfile, source.rglob("*")):
            archive.write(path, path.relative_to(source))
            digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).decode().rstrip("=")
            rows.append(f"{path.relative_to(source)},sha256={digest},{path.stat().st_size}")
        archive.writestr("tiny-1.dist-info/RECORD", "\n".join(rows))
    venv = tmp_path / "env"
    if installer == "uv":
        run("uv", "venv", "-p", sys.executable, venv)
        run("uv", "pip", "install", "--link-mode=copy", "--no-cache", "-p", venv, wheel)
    else:
        run(sys.executable, "-m", "venv", venv)
        run(venv / "bin/pip", "install", "--no-index", wheel)
    run(venv / "bin/python", "-c", "import tiny.b")
    assert work(tmp_path, "env") == []

    (edited,) = venv.glob("lib/*/site-packages/tiny/b.py")
    edited.write_text("B = 2\n")
    Repo.init(venv / "src/fork")
    with (venv / "bin/activate").open("a") as stream:
        stream.write("export KEY=mine\n")
    assert work(tmp_path, "env") == ["env/bin/activate", str(edited.relative_to(tmp_path)), "env/src"]


@pytest.mark.full
def test_cargo_and_python_tools_caches_hold_only_the_work_put_there(tmp_path):
    Repo(tmp_path).write({"test_a.py": "def test_a() -> None:\n    pass\n"})
    for command in (["pytest"], ["mypy", "test_a.py"], ["ruff", "check"]):
        run(sys.executable, "-m", *command, cwd=tmp_path)
    for name in (".pytest_cache", ".mypy_cache", ".ruff_cache", "__pycache__"):
        assert work(tmp_path, name) == []
        Repo(tmp_path / name).write({"notes.md": "mine"})
        assert work(tmp_path, name) == [f"{name}/notes.md"]
    cargo = tools.conda_tool("rust=1.96.0") / "cargo"
    env = {"PATH": f"{cargo.parent}{os.pathsep}{os.environ['PATH']}"}
    run(cargo, "new", "--vcs=none", "app", cwd=tmp_path, env=env)
    for command in ("build", "test", "check", "doc"):
        run(cargo, command, cwd=tmp_path / "app", env=env)
    assert work(tmp_path, "app/target") == []
    Repo(tmp_path / "app/target").write({"debug/run.sh": "mine", "samples.bin": b"\0\1"})
    assert work(tmp_path, "app/target") == ["app/target/debug/run.sh", "app/target/samples.bin"]


def test_an_unknown_tools_tag_is_believed_for_all_but_text_and_clones(tmp_path):
    Repo(tmp_path / "out").write({"CACHEDIR.TAG": TAG, "a/blob": b"\0" * 9, "a/plan.txt": "mine"})
    Repo.init(tmp_path / "out/a/clone")
    assert work(tmp_path, "out") == ["out/a/clone", "out/a/plan.txt"]


@pytest.mark.quick
def test_notes_in_a_folder_of_their_own_among_the_caches_are_work(tmp_path):
    tools_files = {"webpack/index.json": "x", "odd/3f9a01bc77.js": "x", "odd/state": b"\0"}
    files = tools_files | {"notes/plan.md": "x", "odd/fix.patch": "x"}
    Repo(tmp_path).write({f"node_modules/.cache/{name}": text for name, text in files.items()})
    assert work(tmp_path, "node_modules") == [
        "node_modules/.cache/notes",
        "node_modules/.cache/odd/fix.patch",
    ]
