"""A writer never pauses while its checkout is removed or carried: each write that succeeded is found again."""

import contextlib
import itertools
import threading
import time

import pytest

from tests.support.states import new_tree
from wtsafe import Refused, remove, rescues, restore

ROUNDS = [0, *(pytest.param(number, marks=pytest.mark.full) for number in range(1, 8))]


@contextlib.contextmanager
def writer(folder, names, pause):
    """Yields the ledger: the lines that were appended to these files in turn."""
    ledger, stop = set(), threading.Event()

    def write():
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            with contextlib.suppress(FileNotFoundError):
                with open(folder / names[number % len(names)].format(number), "a") as stream:
                    stream.write(f"write-{number}\n")
                ledger.add(f"write-{number}")
            time.sleep(pause)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield ledger
    finally:
        stop.set()
        thread.join()


def lines_in(*folders):
    return {
        word
        for folder in folders
        for path in folder.iterdir()
        if path.is_file()
        for word in path.read_text().split()
    }


@pytest.mark.parametrize("attempt", ROUNDS)
def test_no_write_is_lost_to_a_removal(repo, attempt):
    tree = new_tree(repo)
    with writer(tree, ["README.md", ".env", "new-{}"], 0.002) as ledger:
        remove("work", repo=repo, force=True)
    assert ledger and ledger <= lines_in(restore("work", repo=repo).path)


@pytest.mark.parametrize("attempt", ROUNDS)
def test_no_write_is_lost_to_a_carry(repo, attempt):
    with writer(repo, ["README.md", "new-{}", "notes"], 0.2 / (attempt + 1) ** 2) as ledger:
        for number in range(3):
            with contextlib.suppress(Refused):
                new_tree(repo, f"carry-{number}", carry=True)
    for record in rescues(repo=repo).rescues:
        restore(record.id, repo=repo)
    assert ledger and ledger <= lines_in(repo.path, *repo.worktrees())
