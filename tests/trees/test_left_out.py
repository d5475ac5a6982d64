"""What a tree lacks, or can't use, is named with a fix that works."""

import pytest

from tests.support.repos import run
from wtsafe import create, doctor, remove


def rules(repo):
    return {(finding.rule, finding.level) for check in doctor(repo=repo).checks for finding in check.findings}


def add_hook(repo, line):
    repo.write({".git/hooks/commit-msg": f"#!/bin/sh\n{line}\n"})
    (repo / ".git/hooks/commit-msg").chmod(0o755)


def test_env_file_is_named_once_with_a_line_that_includes_it(repo):
    repo.write({".env": "KEY=1"})
    [warning] = create("a", repo=repo).warnings
    assert create("b", repo=repo).warnings == () and ("file_left_out", "advice") in rules(repo)
    run("sh", "-c", warning.partition(":  ")[2])
    assert (create("c", repo=repo).path / ".env").read_text() == "KEY=1"


@pytest.mark.parametrize(
    ("file", "command"),
    [("Pipfile.lock", "pipenv sync"), ("composer.lock", "composer install"), ("pom.xml", "mvn")],
)
def test_unhandled_manager_is_named_until_set_up_runs_it(repo, file, command):
    repo.commit({file: "{}"})
    assert f"Put `{command}" in create("a", repo=repo).warnings[0]
    repo.configure(f'[trees]\nsetup = [": {command}"]')
    assert create("b", repo=repo).warnings == ()


@pytest.mark.parametrize(
    ("line", "unfit"),
    [
        ("grep -q . .git/COMMIT_EDITMSG", True),
        ('cat "$(git rev-parse --show-toplevel)/.git/HEAD"', True),
        ("echo >&2 \"delete '.git/hooks/commit-msg'\" # see .git/config", False),
        (
            """printf >&2 "\\n%s\\n" "remove this hook (usually in '.git/hooks')." """,
            False,
        ),  # as Git LFS writes
        ('echo "done" >".git/marker"', True),
    ],
)
def test_hook_that_takes_dot_git_for_a_folder_is_named(repo, line, unfit):
    add_hook(repo, line)
    assert ["--git-path" in text for text in create("a", repo=repo).warnings] == [True] * unfit


def test_hook_that_names_a_removed_tree_is_reported(repo):
    add_hook(repo, f"exec {create('a', repo=repo).path}/bin/lint")
    notes = []
    remove(["a"], repo=repo, progress=notes.append)
    assert any(note.kind == "warning" and "commit-msg" in note.text for note in notes)
    assert ("hook_names_tree", "problem") in rules(repo)
