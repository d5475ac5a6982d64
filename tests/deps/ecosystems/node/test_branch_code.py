"""With scripts off, no code of the branch runs. Each sample is first shown to run under the manager's own flag."""

import json
import subprocess

import pytest

from tests.support.npm import loads, npm_files, npm_repo, package
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run
from wtsafe.deps import discover
from wtsafe.progress import Reporter

NPM_10, YARN, BERRY = "npm@10.9.11", "yarn@1.22.22", "@yarnpkg/cli-dist@4.18.1"
PNPM, BUN = "pnpm@10.34.10", "bun@1.5.0"
MARK = "require('fs').writeFileSync(process.env.MARK, '');"
PLUGIN = f"{MARK} module.exports = {{name: 'mine', factory: () => ({{}})}}"
SCANNER = f"{MARK} export const scanner = {{version: '1', scan: async () => []}}"
FROM_GIT = {"dependencies": {"dep": "git+file://@GIT@"}}
SAMPLES = {
    "a git dependency's prepare, npm 10": (NPM_10, FROM_GIT, {}, {}),
    "a git dependency's prepare, Yarn 1": (YARN, FROM_GIT, {}, {}),
    "git in .npmrc": (NPM_10, FROM_GIT, {}, {".npmrc": "git=./mine.js\n"}),
    "yarn-path": (YARN, {}, {}, {".yarnrc": 'yarn-path "./mine.js"\n'}),
    "yarnPath, Yarn 1": (YARN, {}, {}, {".yarnrc.yml": "yarnPath: mine.js\n"}),
    "yarnPath": (BERRY, {}, {}, {".yarnrc.yml": "yarnPath: mine.js\n"}),
    "a Yarn plugin": (BERRY, {}, {"plugin.cjs": PLUGIN}, {".yarnrc.yml": "plugins: [./plugin.cjs]\n"}),
    "a pnpmfile": (PNPM, {}, {".pnpmfile.cjs": MARK + "module.exports = {hooks: {readPackage: p => p}}"}, {}),
    "bun's scanner": (
        BUN,
        {"dependencies": {"ms": "2.1.3"}},
        {"scan.js": SCANNER},
        {"bunfig.toml": '[install.security]\nscanner = "./scan.js"\n'},
    ),
}


@pytest.fixture
def mark(tmp_path, monkeypatch):
    monkeypatch.setenv("MARK", str(tmp_path / "ran"))
    return tmp_path / "ran"


@pytest.mark.full
@pytest.mark.parametrize("sample", SAMPLES)
def test_install_that_would_run_the_branchs_code_is_skipped(tmp_path, use, mark, sample):
    spec, fields, before, after = SAMPLES[sample]
    use(spec)
    program = "yarn" if "yarn" in spec else spec.partition("@")[0]
    dep = Repo.init(tmp_path / "dep", files=package("dep", scripts={"prepare": 'touch "$MARK"'}))
    manifest = json.dumps({"name": "app", **fields}).replace("@GIT@", str(dep.path))
    files = {"package.json": manifest, "mine.js": f"#!/usr/bin/env node\n{MARK}"}
    Repo(tmp_path / "shop").write(files | before)
    (tmp_path / "shop/mine.js").chmod(0o755)
    run(program, "install", cwd=tmp_path / "shop")
    yard = Yard(Repo.init(tmp_path / "shop", files={".gitignore": "node_modules\n.yarn\n.pnp.*\n", **after}))
    mark.unlink(missing_ok=True)

    made = yard.provide(scripts=False)

    assert not mark.exists() and made.deps == () and "was not installed" in made.warnings
    flag = ["--mode=skip-build"] if spec == BERRY else ["--ignore-scripts"]
    cache = [f"--cache-folder={tmp_path}/empty"] if spec == YARN else []
    cache += [f"--cache={tmp_path}/empty"] if spec == NPM_10 else []
    subprocess.run([program, "install", *flag, *cache], cwd=made.tree.path, capture_output=True)
    assert mark.exists()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("npmrc", "is_safe"),
    [
        ("save-prefix=~\n@shop:registry=https://git.example.com/npm/\n//host/:_authToken=${TOKEN}\n", True),
        ("# git=./x\ngit-tag-version=false\nshell-emulator=true\n", True),
        ("\ufeffscript-shell = ./x\r\n", False),
        ('"git"=./x\n', False),
        ("node-options=--require ./x\n", False),
        ("userconfig=./other\n", False),
        ('"g\\u0069t"=./x\n', False),
        ("gi${NOTHING?}t=./x\n", False),
    ],
)
def test_settings_that_name_code_are_told_from_ordinary_ones(tmp_path, npmrc, is_safe):
    Repo(tmp_path).write(npm_files(dir="web") | {"web/.npmrc": npmrc})
    (project,) = discover.at(tmp_path, "web", Reporter())
    assert (project.ecosystem.runs_code_anyway(project) == "") == is_safe


@pytest.mark.repeats
@pytest.mark.parametrize("spec", [NPM_10, "npm@8.19.4"])
def test_members_prepare_runs_in_each_tree_and_never_for_the_store(tmp_path, use, mark, spec):
    use(spec)
    tool = package("tool", scripts={"postinstall": "echo binary > downloaded"})
    prepare = 'touch "$MARK" && cat ../node_modules/tool/downloaded && cp models/* ../node_modules/client/'
    db = package("db", files={"models/user.js": ""}, scripts={"prepare": prepare})
    shop = npm_repo(tmp_path / "shop", {"tool": tool, "client": package("client")}, members={"db": db})
    yard = Yard(shop)
    assert loads(yard.provide(scripts=False).tree, "client") == "client 1.0.0" and not mark.exists()

    other = yard.checkout()
    other.write({"db/models/other.js": ""})
    yard.provide(tree=other)
    mine = yard.provide()

    assert (other / "node_modules/client/other.js").exists()
    assert mine.methods == ["store"] and mine.warnings == ""
    assert (mine.tree / "node_modules/client/user.js").exists()
    assert not (mine.tree / "node_modules/client/other.js").exists()
