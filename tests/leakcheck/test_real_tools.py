import pytest

from tests.support import verdicts
from tests.support.repos import Repo, run
from wtsafe import leaks


def by_tool(result):
    return {finding.tool: (finding.write, finding.keys) for finding in result.findings}


@pytest.mark.full
def test_it_finds_the_empty_build_and_none_after_the_fix(tmp_path):
    repo = verdicts.empty_build_repo(tmp_path / "shop")

    result = leaks(["tsc"], repo=repo)

    assert result.verdict == "leak" and "dist/add.js was not produced" in result.reasons[0]
    assert by_tool(result) == {"tsc": ("in_place", "relative")}
    assert "tsBuildInfoFile" in result.findings[0].fix

    repo.write({"tsconfig.json": (repo / "tsconfig.json").read_text().replace("node_modules/.tmp", "dist")})
    fixed = leaks(["tsc"], repo=repo)

    assert (fixed.verdict, fixed.findings, fixed.outputs_compared) == ("none_observed", (), 2)


@pytest.mark.full
def test_it_finds_the_false_red_and_none_after_the_fix(tmp_path):
    repo = verdicts.false_red_repo(tmp_path / "shop")

    result = leaks(verdicts.TEST, repo=repo, break_command=verdicts.BREAK)

    assert (result.verdict, set(result.controls)) == ("leak", {0})
    assert {(trial.donor, trial.way) for trial in result.trials if trial.status} == {
        ("broken", "copy"),
        ("broken", "hard_link"),
    }
    assert by_tool(result) == {"vitest": ("in_place", "relative")}
    assert any("b-reads.test.js" in trial.output for trial in result.trials)
    assert "cacheDir" in result.findings[0].fix

    repo.write({"vite.config.js": "export default { cacheDir: '.cache/vite' };\n"})
    fixed = leaks(verdicts.TEST, repo=repo, break_command=verdicts.BREAK)

    assert (fixed.verdict, fixed.findings) == ("none_observed", ())


@pytest.mark.full
def test_a_copied_venv_runs_the_donors_source(tmp_path, monkeypatch):
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_OFFLINE", "1")
    project = """
        project = { name = "app", version = "1" }
        build-system = { requires = ["uv_build"], build-backend = "uv_build" }
    """
    repo = Repo(tmp_path / "shop")
    repo.write({"pyproject.toml": project, "src/app/__init__.py": "", ".gitignore": "__pycache__\n"})
    # Nothing is committed yet.
    run("git", "init", "-q", cwd=repo)
    run("uv", "lock", cwd=repo)
    repo.configure('[trees]\nsetup = ["cd .venv/lib/*/site-packages && touch dependency.py"]\n')

    result = leaks(
        "python -c 'import dependency, app'", repo=repo, break_command="echo 1/0 > src/app/__init__.py"
    )

    assert result.verdict == "leak"
    assert {trial.donor for trial in result.trials if trial.status} == {"broken"}
    assert [(f.path, f.risk) for f in result.findings] == [
        (".venv/**/__pycache__", "none"),
        (".venv", "suspect"),
    ]


@pytest.mark.full
@pytest.mark.timeout(1800)
def test_it_maps_the_web_app(tmp_path):
    repo = Repo.from_fixture("web-app", tmp_path / "shop")

    result = leaks("tsc -b && vite build && vitest run && eslint --cache src && vite optimize", repo=repo)

    assert result.verdict == "none_observed", result.reasons
    assert 25_000 < result.files_examined < 27_000 and result.outputs_compared > 0
    found = by_tool(result)
    assert found["vitest"] == found["tsc"] == ("in_place", "relative")
    assert found["eslint"] == ("in_place", "absolute")
    assert found["vite"][0] == "replaced"
    assert {f.risk for f in result.findings if f.tool in ("vitest", "tsc")} == {"not_exercised"}
