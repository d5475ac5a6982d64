"""What the everyday commands load and start. Their time is measured by `benchmarks/run`."""

import json
import sys
from typing import NamedTuple

import wtsafe
from tests.support.npm import npm_repo
from tests.support.repos import run

PROGRAM = """
import json, sys
children, parsed = [], []
sys.addaudithook(lambda event, args: event == "subprocess.Popen" and children.append(list(map(str, args[1]))))
from wtsafe import parsing
toml = parsing.toml
parsing.toml = lambda text: parsed.append("[[trees]]" in text) or toml(text)
from wtsafe.cli.main import main
assert main(sys.argv[1:]) == 0
print(json.dumps([list(sys.modules), children, sum(parsed)]))
"""
SLOW_LIBRARIES = ("typer", "pydantic", "tree_sitter", "yaml", "packaging")
NOT_FOR_CREATE = (
    *SLOW_LIBRARIES,
    *("rich", "psutil", "wtsafe.api", "wtsafe.rescue", "wtsafe.landing", "wtsafe.agents"),
    *("wtsafe.branches.comparison", "wtsafe.deps.audit", "wtsafe.trees.remove"),
)


class Cost(NamedTuple):
    out: str
    modules: set[str]
    children: list[list[str]]
    registry_parses: int

    @property
    def git(self):
        return [" ".join(words[words.index("git") :]) for words in self.children if "git" in words]


def cost(repo, *args):
    *out, last = run(sys.executable, "-c", PROGRAM, *args, cwd=repo).stdout.splitlines()
    modules, children, parses = json.loads(last)
    return Cost("\n".join(out), set(modules), children, parses)


def test_create_and_path(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    repo.configure("[deps]\nspares = 1")
    wtsafe.create("other", repo=repo, deps="none")
    wtsafe.warm(repo=repo)

    claim = cost(repo, "create", "a", "--json")
    assert json.loads(claim.out)["deps"][0]["method"] == "spare"
    assert not claim.modules.intersection(NOT_FOR_CREATE)
    assert len(claim.git) <= 13, claim.git
    assert not any("wtsafe.system.trash" in words for words in claim.children)

    again = cost(repo, "create", "a")
    assert not again.modules.intersection(NOT_FOR_CREATE)
    assert len(again.children) <= 6, again.children

    path = cost(repo, "path", "a")
    assert path.out == again.out
    assert not path.modules.intersection([*NOT_FOR_CREATE, "git", "portalocker", "wtsafe.deps"])
    assert path.children == []
    assert [each.registry_parses for each in (claim, again, path)] == [1, 1, 1]


def test_list_asks_git_once_for_each_tree_and_remove_skips_typer(repo):
    wtsafe.create("a", repo=repo)
    with_one = cost(repo, "list")
    for branch in "bcd":
        wtsafe.create(branch, repo=repo)
    assert len(cost(repo, "list").git) == len(with_one.git) + 3

    removal = cost(repo, "remove", "a")
    assert removal.registry_parses == 1
    assert not (with_one.modules | removal.modules).intersection(SLOW_LIBRARIES)
