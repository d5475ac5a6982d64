"""Provisioning plain worktrees, without the rest of create."""

import itertools
from typing import NamedTuple

from tests.support.repos import Repo
from wtsafe.deps import freshness, provision
from wtsafe.deps.ecosystems.base import Choices, Machine
from wtsafe.deps.store import entries
from wtsafe.layout import Storage
from wtsafe.progress import Reporter


class Provided(NamedTuple):
    tree: Repo
    deps: tuple
    warnings: str

    @property
    def methods(self):
        return [deps.method for deps in self.deps]

    def outdated(self):
        """The folders of the projects that are out of date."""
        expected = freshness.Expected((), Choices(), Machine(Storage(self.tree.path.parent / ".wtsafe")))
        found = freshness.examine(self.tree.path, self.deps, freshness.NOT_ALL_INSTALLED, expected)
        return [each.dir for each in found.outdated]


class Yard:
    """A repository with a store beside it."""

    def __init__(self, repo):
        self.repo = repo
        self.root = repo.path.with_name(f"{repo.path.name}-trees")
        self.storage = Storage(self.root / ".wtsafe")
        self._numbers = itertools.count()

    def checkout(self):
        path = self.root / f"tree {next(self._numbers)}"
        self.repo.git("worktree", "add", "-q", "--detach", path)
        return Repo(path)

    def options(self, mode="auto", *, dirs=(), scripts=True, prepared=None):
        return provision.Options(mode, dirs, scripts, self.repo.path, self.storage, prepared)

    def provide(self, mode="auto", tree=None, **options):
        tree, report = tree or self.checkout(), Reporter()
        deps = provision.provision(tree.path, self.options(mode, **options), report).deps
        return Provided(tree, deps, "\n".join(report.warnings))

    def spare(self):
        """A folder of prepared copies, as a spare has."""
        keys = provision.fill(self.checkout().path, self.options(), Reporter())
        into = self.root / f"spare {next(self._numbers)}"
        assert provision.prepare(self.storage, keys, into) == keys
        return into

    def entry(self):
        (only,) = entries.entries(self.storage)
        return only
