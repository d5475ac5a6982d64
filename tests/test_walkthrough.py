import shutil

import pytest

from tests.support import walkthrough
from tests.support.repos import Repo


def test_the_walkthrough_does_what_it_says(tmp_path):
    shop = Repo(walkthrough.follow(shutil.which("wtsafe"), tmp_path / "reader"))
    assert (shop / "basket.txt").read_text() == "apples\npears\n"
    assert shop.status() == ""
    assert [tree.name for tree in shop.worktrees()] == ["plums"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfalse && cd .\ntrue\n```", "exited 1, not 0"),
        ("<!-- exits 3 -->\n```sh\ntrue\n```", "exited 0, not 3"),
        ("```sh\necho a; echo b\n```\n\n```text\nb\na\n```", "did not print 'a'"),
    ],
)
def test_a_page_that_is_wrong_is_noticed(tmp_path, text, complaint):
    page = tmp_path / "page.md"
    page.write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        walkthrough.follow(shutil.which("wtsafe"), tmp_path / "reader", page)
