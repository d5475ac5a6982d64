"""Merging manifests by key. No manager runs here."""

import json
import random
import tomllib

import pytest

from wtsafe.deps.ecosystems.node.package_json_format import PackageJsonFormat
from wtsafe.deps.ecosystems.python.ecosystem import Python
from wtsafe.git.gateway import Git
from wtsafe.syncing import manifests

pytestmark = pytest.mark.quick


@pytest.fixture
def merge(tmp_path):
    def merged(base, ours, theirs):
        kind = PackageJsonFormat() if "{" in base[:2] else Python().manifest_format()
        return manifests.merge(Git(tmp_path), kind, manifests.Texts(base, ours, theirs))

    return merged


def package_json(indent=2, **tables):
    return json.dumps({"name": "café", **tables}, indent=indent, ensure_ascii=False) + "\n"


@pytest.mark.parametrize("indent", [2, "\t", None])
def test_package_json_keeps_its_style_and_order(merge, indent):
    def saved(*names):
        text = package_json(indent, files=["a"], dependencies=dict.fromkeys(names, "^1"))
        return "\ufeff" + text.replace("\n", "\r\n").replace('[\r\n    "a"\r\n  ]', '[ "a" ]')

    assert merge(saved("a"), saved("a", "b"), saved("a", "c")) == saved("a", "b", "c")


def test_both_sides_add_the_same_table_or_different_ones(merge):
    base = package_json()
    ours, theirs = package_json(dependencies={"b": "1"}), package_json(dependencies={"a": "1"})
    assert merge(base, ours, theirs) == package_json(dependencies={"a": "1", "b": "1"})
    ours = package_json(devDependencies={"b": "1"})
    assert merge(base, ours, theirs) == package_json(dependencies={"a": "1"}, devDependencies={"b": "1"})
    ours = package_json(scripts={"b": "1"})
    assert merge(base, ours, theirs) == package_json(scripts={"b": "1"}, dependencies={"a": "1"})


@pytest.mark.parametrize("table", ["dependencies", "devDependencies"])
def test_two_versions_of_one_package_clash(merge, table):
    with pytest.raises(manifests.DependencyClash) as clash:
        merge(package_json(), package_json(dependencies={"a": "1"}), package_json(**{table: {"a": "2"}}))
    assert clash.value.packages == ["a"]


def test_other_conflicts_and_broken_files_are_left_to_git(merge):
    versions = [package_json(version=str(n), dependencies={str(n): "1"}) for n in range(3)]
    assert merge(*versions) is None
    assert merge(versions[0], "{", versions[2]) is None


PYPROJECT = """\
[project]
name = 'shop'   # as sold
dependencies = [
    "attrs>=20",  # why
%s]

[tool.poetry.dependencies]
python = "^3.9"
%s
[tool.ruff]
%s"""


def test_pyproject_keeps_its_layout_and_both_sides_comments(merge):
    ours = (
        '    # for the API\n    "httpx>=1",  # not 0\n',
        'Rich = { version = "^1" }  # colours\n',
        "# mine\n",
    )
    theirs = ('    "idna",\n', 'six = "*"\n', "")
    merged = merge(PYPROJECT % ("", "", ""), PYPROJECT % ours, PYPROJECT % theirs)
    assert merged == PYPROJECT % (ours[0] + theirs[0], theirs[1] + ours[1], ours[2])


def test_pyproject_knows_a_package_by_any_spelling(merge):
    base = PYPROJECT % ("", "", "")
    ours, theirs = (PYPROJECT % (f'    "{line}",\n', "", "") for line in ("Py_Yaml >= 6", "py-yaml>=6"))
    assert merge(base, ours, theirs) == theirs
    with pytest.raises(manifests.DependencyClash, match="py-yaml"):
        merge(base, ours, theirs.replace(">=6", "<6"))


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ('[dependency-groups]\ndev = ["a"]\n', '[dependency-groups]\ndev = ["b"]\ndocs = ["c"]\n'),
        ('[dependency-groups]\ndev = [{include-group = "x"}]\n', '[dependency-groups]\ndev = ["b"]\n'),
        ('[tool.poetry.group.x.dependencies]\na = "1"\n', '[tool.poetry.group.y.dependencies]\nb = "1"\n'),
        ('[project.optional-dependencies]\nx = ["a"]\n', '[tool.uv.sources]\nb = { path = "b" }\n'),
    ],
)
def test_both_sides_add_tables_to_a_pyproject(merge, ours, theirs):
    base = PYPROJECT % ("", "", "")
    read = Python().manifest_format().read
    merged = merge(base, f"{base}\n{ours}", f"{base}\n{theirs}")
    assert read(merged) == read(base + ours) | read(base + theirs)
    assert merged.startswith(base[: base.index("\n[tool.poetry")])


@pytest.mark.parametrize("seed", range(4))
def test_random_changes_to_different_packages_always_merge(merge, seed):
    rng = random.Random(seed)
    names = list("abcdef")

    def as_json(table):
        return package_json(dependencies=table, private=True)

    def as_toml(table):
        listed = "".join(f'    "{name}=={version}",\n' for name, version in table.items())
        return PYPROJECT % (listed, "".join(f'{name} = "{v}"\n' for name, v in table.items()), "")

    for _ in range(5):
        rng.shuffle(names)
        old, new = ({name: rng.choice("12") for name in names if rng.random() < 0.6} for _ in range(2))
        mine = set(names[::2])
        ours = {n: v for n in names if (v := (new if n in mine else old).get(n))}
        theirs = {n: v for n in names if (v := (old if n in mine else new).get(n))}
        assert json.loads(merge(*map(as_json, (old, ours, theirs))))["dependencies"] == new
        merged = tomllib.loads(merge(*map(as_toml, (old, ours, theirs))))
        assert merged["tool"]["poetry"]["dependencies"] == {"python": "^3.9", **new}
        assert sorted(merged["project"]["dependencies"]) == sorted(
            ["attrs>=20", *(f"{name}=={version}" for name, version in new.items())]
        )
