"""What is read from a project's files, with no installer."""

import random

import pytest
from packaging.specifiers import SpecifierSet

from tests.support.python_projects import pyproject
from tests.support.repos import Repo
from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Choices
from wtsafe.deps.ecosystems.python import indexes, no_scripts, pins, poetry_style
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.errors import WtsafeError
from wtsafe.progress import Reporter

pytestmark = pytest.mark.quick


def asked(tmp_path, files):
    Repo(tmp_path / "shop").write(files)
    return Asked(discover.at(tmp_path / "shop", ".", Reporter())[0])


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        (
            {
                "pyproject.toml": "[tool.ruff]\n",
                "setup.cfg": "[flake8]\n",
                "app/setup.py": "def setup(): ...",
            },
            [],
        ),
        ({"pyproject.toml": "[tool.ruff\n"}, []),
        ({"pyproject.toml": "[project]\nname =\n"}, ["."]),
        ({"setup.cfg": "[metadata]\nname = shop\n"}, ["."]),
        ({"requirements/base.txt": ""}, ["."]),
        ({"reqs/all.txt": ""}, ["."]),
        ({"a/b/setup.py": "import setuptools", "vendor/c/pyproject.toml": pyproject()}, ["a/b"]),
        (
            {
                "web/uv.lock": "",
                "web/pyproject.toml": '[tool.uv]\nworkspace.members = ["libs/*"]\nsources.b.path = "../b"',
                "web/libs/a/pyproject.toml": pyproject(),
                "b/pyproject.toml": pyproject(),
            },
            ["web"],
        ),
    ],
)
def test_which_folders_are_projects(repo, files, folders):
    repo.commit(files)
    report = Reporter()
    found = discover.find(repo.path, (), report, Choices(requirements=("reqs/all.txt",)))
    assert [project.dir for project in found] == folders and report.warnings == []


def test_a_collection_of_unlocked_packages_is_named_and_not_installed(repo):
    repo.commit({f"libs/{number}/pyproject.toml": pyproject() for number in range(9)})
    report = Reporter()
    assert discover.find(repo.path, (), report) == [] and "`deps.dirs`" in report.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirement_files_as_people_save_them(tmp_path, encoding):
    texts = {
        "requirements.txt": "six==1.17.0 \\\n  --hash=sha256:00  # café\n-c 'my pins/all.txt'\n",
        "dev_requirements.txt": "-r requirements.txt\n--requirement=my pins/more.txt\n",
        "my pins/all.txt": "idna<9\n",
        "my pins/more.txt": "-r ../dev_requirements.txt\nidna",
        "requirements-docs.txt": "sphinx\n",
        ".python-version": "# ours\n3.12\n3.11\n",
    }
    found = asked(
        tmp_path, {name: text.replace("\n", "\r\n").encode(encoding) for name, text in texts.items()}
    )
    assert [str(pins.parse(line)) for line in found.lines.requirements] == ["six==1.17.0", "idna"]
    assert found.lines.constraints == ["idna<9"] and found.pin == "3.12"


def test_groups_that_include_each_other_and_a_projects_own_extras(tmp_path):
    more = """
    [project.optional-dependencies]
    Test = ["shop[db]"]
    db = ["idna", "shop[test]"]
    docs = ["sphinx"]
    [dependency-groups]
    dev = ["six", {include-group = "Lint"}]
    lint = ["mccabe", {include-group = "dev"}]
    """
    assert sorted(pins.all_lines(asked(tmp_path, {"pyproject.toml": pyproject(more=more)}))) == [
        "idna",
        "mccabe",
        "six",
    ]


@pytest.mark.parametrize(
    ("written", "line"),
    [
        ("^1.2.3", "a>=1.2.3,<2"),
        ("^0.0.3", "a>=0.0.3,<0.0.4"),
        ("~1.2", "a>=1.2,<1.3"),
        ("1.2.*", "a==1.2.*"),
        ("*", "a"),
        (
            {"version": ">= 1, < 2", "extras": ["x"], "python": "<3.10"},
            "a[x]>=1,<2; (python_version < '3.10')",
        ),
        ({"path": "libs/a", "develop": True}, "-e ./libs/a"),
        ({"git": "git@example.invalid:a.git", "tag": "v1"}, "a @ git+ssh://git@example.invalid/a.git@v1"),
    ],
)
def test_poetrys_spelling_of_a_dependency(written, line):
    assert poetry_style.requirements({"python": "^3.9", "a": written}) == [line]


def test_a_caret_or_tilde_allows_its_own_version_and_never_the_next_major():
    generator = random.Random(1)
    for _ in range(200):
        numbers = [generator.randrange(3) for _ in range(generator.randint(1, 3))]
        version = ".".join(map(str, numbers))
        (allowed,) = map(SpecifierSet, poetry_style.alternatives(generator.choice("^~") + version))
        assert version in allowed and str(numbers[0] + 1) not in allowed


def test_only_a_plain_name_counts_as_safe_without_scripts():
    safe = ["six", "a[b]>=1; python_version < '3.12'", "six==1.17.0 --hash=sha256:ab", "--pre"]
    unsafe = [
        ".",
        "-e .",
        "--edit .",
        "a-1.0.tar.gz",
        "a.zip[x]",
        "a @ file:a",
        "-f wheels",
        "${A}",
        "a --no-binary a",
    ]
    assert list(filter(no_scripts.is_by_name, safe + unsafe)) == safe


def test_an_installer_that_would_miss_a_private_index_is_not_used(tmp_path, home):
    (home / ".pip").mkdir()
    (home / ".pip/pip.conf").write_text("[global]\nindex-url = file:///private\n")
    assert not indexes.suit_uv(asked(tmp_path, {"pyproject.toml": pyproject()}))
    for tool, more in (("uv", "[[tool.uv.index]]"), ("poetry", "[[tool.poetry.source]]")):
        project = asked(tmp_path, {"pyproject.toml": pyproject(more=f'{more}\nname = "ours"')})
        with pytest.raises(WtsafeError, match=f"only {tool} reads"):
            indexes.check(project, use_uv=False)
