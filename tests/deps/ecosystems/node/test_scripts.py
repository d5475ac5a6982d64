"""husky is the one script that runs without its manager."""

import pytest

from tests.support.npm import npm_repo, package
from tests.support.provisioning import Yard

# It notes its arguments, and whether npm started it.
NOTE = "#!/bin/sh\necho $@ ${npm_lifecycle_event:-directly} > .env.husky\n"


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("scripts", "npmrc", "expected"),
    [
        ({"prepare": "husky install .hooks"}, "", "install .hooks directly"),
        ({"prepare": "husky && true"}, "", "prepare"),
        ({"prepare": "husky", "postinstall": "true"}, "", "prepare"),
        ({"prepare": "husky"}, "script-shell=/bin/sh", "prepare"),
        ({"prepare": "husky"}, "ignore-scripts=true", None),
    ],
)
def test_husky_runs_directly_only_where_npm_would_add_nothing(tmp_path, scripts, npmrc, expected):
    husky = package("husky", files={"bin.sh": NOTE}, bin={"husky": "bin.sh"})
    repo = npm_repo(tmp_path / "shop", {"husky": husky}, scripts=scripts)
    repo.commit({".npmrc": npmrc})
    note = Yard(repo).provide().tree / ".env.husky"
    assert (note.read_text().strip() if note.exists() else None) == expected
