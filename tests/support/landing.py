"""Branches to land, and reading what became of them."""

from tests.support.repos import Repo
from wtsafe import create


def work(repo, branch, *commits, **options):
    """A tree with these commits: by default, one that adds a file named after the branch."""
    tree = Repo(create(branch, repo=repo, **options).path)
    for number, files in enumerate(commits or [{f"{branch}.txt": branch}]):
        tree.commit(files, f"{branch} {number}")
    return tree


def outcomes(landed):
    return [result.outcome for result in landed.results]


def subjects(repo, revision="main"):
    return repo.git("log", "--format=%s", revision).splitlines()


def hook(repo, name, script):
    repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (repo / f".git/hooks/{name}").chmod(0o755)
