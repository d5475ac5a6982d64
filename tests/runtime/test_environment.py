import os
import re
import signal
import subprocess
import sys

import pytest

from tests.support.repos import Repo, run
from wtsafe import UsageError, create, env, gc, land, remove, restore


@pytest.mark.quick
def test_each_tree_has_its_id_ports_and_configured_variables(repo):
    repo.configure('[trees.env]\nURL = "db_${WTSAFE_ID}:${WTSAFE_PORT_9} $(id) $${X}"')
    first, second = (env(name, repo=repo, create=True).env for name in ("Feat/É", "b"))
    assert re.fullmatch(r"[a-z][a-z0-9_]{0,39}", first["WTSAFE_ID"])
    assert second["WTSAFE_ID"] != first["WTSAFE_ID"] == env("Feat/É", repo=repo).env["WTSAFE_ID"]
    assert first["URL"] == f"db_{first['WTSAFE_ID']}:{int(first['PORT']) + 9} $(id) ${{X}}"


@pytest.mark.parametrize(
    "line", ['"1A" = ""', 'WTSAFE_ID = ""', "A = 1", 'A = "${HOME}"', 'A = "$WTSAFE_ID"', 'A = "${WTSAFE_ID"']
)
def test_bad_variable_is_a_clear_error(repo, line):
    repo.configure(f"[trees.env]\n{line}")
    with pytest.raises(UsageError, match=r"in \[trees.env\], `\w+`"):
        create("a", repo=repo)


def test_check_sees_the_values_of_its_own_set_up(repo):
    repo.configure('[trees]\nsetup = ["echo $DB > .env"]\n[trees.env]\nDB = "${WTSAFE_BRANCH}"')
    Repo(create("a", repo=repo).path).commit({"a": "1"})
    check = 'test "$DB" = "$(cat .env)" -a "$DB" != a -a "$WTSAFE_BRANCH" = a'
    assert land(["a"], repo=repo, check=check).results[0].outcome == "landed"


def test_gc_tears_down_a_killed_checks_tree(repo, tmp_path):
    Repo(create("a", repo=repo).path).commit({"a": "1"})
    made = f"{tmp_path}/$WTSAFE_ID"
    repo.configure(f'[trees]\nsetup = ["touch {made}"]\nteardown = ["rm {made}"]')
    script = 'exec wtsafe land a --check "kill -9 $$"'
    assert subprocess.run(["sh", "-c", script], cwd=repo).returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("wt_*"))) == 1
    gc(repo=repo)
    assert list(tmp_path.glob("wt_*")) == []


def test_restore_names_a_file_that_holds_the_old_id(repo):
    repo.configure('[trees]\nsetup = ["echo DB=$WTSAFE_ID > .env"]')
    create("a", repo=repo)
    remove(["a"], repo=repo)
    assert any(".env came back with the removed tree's" in text for text in restore("a", repo=repo).warnings)


def test_the_line_in_creates_one_warning_fixes_the_shell(repo, monkeypatch):
    repo.commit({".gitignore": ".venv\n__pycache__\n", "src/shop.py": "", "Cargo.toml": ""})
    assert create("clean", repo=repo).warnings == ()
    run(sys.executable, "-m", "venv", "--without-pip", repo / ".venv")
    monkeypatch.setenv("VIRTUAL_ENV", f"{repo}/.venv")
    monkeypatch.setenv("PYTHONPATH", f"{repo}/src")
    monkeypatch.setenv("CARGO_TARGET_DIR", f"{repo}/target")
    created = create("a", repo=repo)
    [warning] = created.warnings
    assert "VIRTUAL_ENV, PYTHONPATH, CARGO_TARGET_DIR" in warning
    line = warning.partition(":  ")[2]
    script = f'{line}; python -c "import shop; print(shop.__file__)"; echo $CARGO_TARGET_DIR; wtsafe create a'
    done = run("sh", "-c", script, cwd=created.path)
    assert done.stdout.splitlines()[:2] == [f"{created.path}/src/shop.py", f"{created.path}/target"]
    assert "eval" not in done.stderr


def test_variables_are_aimed_at_the_tree(repo, monkeypatch):
    values = {"NODE_PATH": "{}/lib:/opt/lib", "BUNDLE_GEMFILE": "{}/Gemfile", "RUBYOPT": "-w -I{}/lib"}
    for name, value in values.items():
        monkeypatch.setenv(name, value.format(repo))
    tree = env("a", repo=repo, create=True)
    assert [tree.env[name] for name in values] == [value.format(tree.path) for value in values.values()]


def test_exec_create_takes_a_base_and_no_scripts(repo):
    base = repo.head()
    repo.commit({"later": ""})
    repo.configure('[trees]\nsetup = ["false"]')
    done = repo.wtsafe(
        "exec", "--create", "a", "--base", base, "--no-scripts", "--", "git", "rev-parse", "HEAD"
    )
    assert done.stdout.strip() == base
    assert repo.wtsafe("exec", "a", "--base", base, "--", "true", check=False).returncode == 2


@pytest.mark.parametrize("key", ["target-dir", "build-dir"])
def test_cargos_config_is_overruled_only_where_it_shares(repo, home, monkeypatch, key):
    monkeypatch.delenv("CARGO_HOME", raising=False)
    repo.commit({"api/Cargo.toml": ""})
    Repo(home).write({".cargo/config.toml": f'[build]\n{key} = "builds"'})
    tree = env("a", repo=repo, create=True)
    own = f"{tree.path}/api/target" if key == "target-dir" else "{workspace-root}/target"
    assert [value for name, value in tree.env.items() if "CARGO" in name] == [own]
    Repo(tree.path).write({"api/target/x": ""})
    assert Repo(tree.path).status() == ""
    Repo(tree.path).write({".cargo/config.toml": f'[build]\n{key} = "out"'})
    assert [name for name in env("a", repo=repo).env if "CARGO" in name] == []


def test_go_check_keeps_the_saved_flags_and_leaves_a_foreign_workspace(repo, home, tmp_path):
    repo.commit({"go.mod": "module shop\n"})
    Repo(tmp_path).write({"go.work": "use ./shop\n", "go-env": "GOFLAGS=-trimpath\n"})
    tree = repo.wtsafe("create", "a").stdout.strip()
    Repo(tree).commit({"a": "1"})
    check = 'test "$GOFLAGS $GOWORK" = "-trimpath -count=1 off"'
    repo.wtsafe("land", "a", "--check", check, env={"GOENV": os.fspath(tmp_path / "go-env")})
    assert (repo / "a").exists()


@pytest.mark.full
def test_check_runs_the_branchs_script_though_the_shared_checkouts_is_on_path(repo, monkeypatch):
    (repo / "bin").mkdir()
    for name in ("verify", "local-tool"):
        (repo / "bin" / name).write_text("#!/bin/sh\n")
        (repo / "bin" / name).chmod(0o755)
    repo.commit({".gitignore": "local-tool\n"})
    monkeypatch.setenv("PATH", f"{repo}/bin:{os.environ['PATH']}")
    created = create("a", repo=repo)
    assert "because of PATH" in created.warnings[0]
    Repo(created.path).commit({"bin/verify": "#!/bin/sh\nexit 7\n"})
    assert "exited 7" in land("a", repo=repo, check="local-tool && verify").results[0].detail


def test_variables_that_name_the_project_are_aimed_at_the_tree(repo, monkeypatch):
    names = ("UV_WORKING_DIR", "NX_WORKSPACE_ROOT_PATH", "PDM_PROJECT", "MIX_BUILD_ROOT")
    for name in names:
        monkeypatch.setenv(name, str(repo))
    variables = env("a", repo=repo, create=True).env
    assert {variables[name] for name in names} == {variables["WTSAFE_TREE"]}
