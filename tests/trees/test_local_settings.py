import os

import pytest

from tests.support.npm import npm_repo, package
from tests.support.repos import Repo
from wtsafe import WtsafeError, create, land, remove
from wtsafe.deps import provision

REGISTRY = "@shop:registry=https://packages.example.invalid/\n"
TOKEN = REGISTRY + "//packages.example.invalid/:_authToken=made-up\n"


@pytest.fixture
def seen_by_install(monkeypatch):
    """For each install, the .npmrc that its tree had."""
    seen, real = [], provision.provision

    def watched(tree, *args, **options):
        seen.append((tree / ".npmrc").read_text() if (tree / ".npmrc").exists() else None)
        return real(tree, *args, **options)

    monkeypatch.setattr(provision, "provision", watched)
    return seen


@pytest.mark.quick
@pytest.mark.parametrize("force", [False, True])
def test_ignored_settings_reach_trees_and_checks_and_leave_no_rescue(repo, force):
    settings = {
        ".npmrc": TOKEN,
        ".nvmrc": "20\n",
        "apps/.python-version": "3.11\n",
        "apps/é b/.yarnrc.yml": "",
    }
    repo.commit({".gitignore": "\n".join(settings), "apps/é b/package.json": "{}"})
    repo.write(settings)
    (repo / ".npmrc").chmod(0o600)
    created = create("x", repo=repo)
    tree = Repo(created.path)
    assert {name: (tree / name).read_text() for name in settings} == settings
    assert (created.warnings, tree.status(), (tree / ".npmrc").stat().st_mode & 0o777) == ((), "", 0o600)
    tree.commit({"a": "1"})
    assert land(["x"], repo=repo, check="grep -q made-up .npmrc").results[0].outcome == "landed"
    assert remove(["x"], repo=repo, force=force).results[0].rescue is None


def test_npm_obeys_an_ignored_npmrc_and_a_correction_reaches_the_next_try(tmp_path):
    repo = npm_repo(tmp_path / "shop", {"a": package("a")}, engines={"node": "<1"})
    repo.commit({".gitignore": "node_modules\n.npmrc\n"})
    repo.write({".npmrc": "engine-strict=true\n"})
    with pytest.raises(WtsafeError, match="EBADENGINE"):
        create("x", repo=repo)
    repo.write({".npmrc": "engine-strict=false\n"})
    assert (create("x", repo=repo).path / "node_modules/a").exists()


def test_untrusted_branch_keeps_no_credentials_unless_they_are_included(repo, seen_by_install):
    repo.commit({".gitignore": ".npmrc\n.nvmrc\n"})
    repo.write({".npmrc": TOKEN, ".nvmrc": "20\n"})
    created = create("x", repo=repo, scripts=False)
    assert seen_by_install == [TOKEN] and "only the install gets .npmrc" in created.warnings[0]
    assert not (created.path / ".npmrc").exists() and (created.path / ".nvmrc").exists()
    repo.write({".worktreeinclude": ".npmrc\n"})
    assert (create("y", repo=repo, scripts=False).path / ".npmrc").exists()


@pytest.mark.parametrize(("rules", "stays"), [("", True), ("!.npmrc\n", False)])
def test_setting_that_the_branch_does_not_ignore_is_never_committable(repo, seen_by_install, rules, stays):
    repo.git("branch", "old", repo.commit({".gitignore": rules}))
    repo.commit({".gitignore": ".npmrc\n"})
    repo.write({".npmrc": TOKEN})
    tree = Repo(create("old", repo=repo).path)
    assert (seen_by_install, tree.status(), (tree / ".npmrc").exists()) == ([TOKEN], "", stays)


def test_uncommitted_registry_is_lent_and_other_uncommitted_settings_stay_behind(repo, seen_by_install):
    repo.write({".npmrc": REGISTRY, ".nvmrc": "20\n"})
    created = create("x", repo=repo)
    assert seen_by_install == [REGISTRY] and ".gitignore" in created.warnings[0]
    assert Repo(created.path).status() == "" and repo.status() == "?? .npmrc\n?? .nvmrc"


def test_the_branchs_own_file_or_link_is_left_alone(repo, tmp_path):
    repo.git("switch", "-qc", "old")
    os.symlink(repo / ".npmrc", repo / ".yarnrc")
    repo.commit({".npmrc": TOKEN})
    repo.git("switch", "-q", "main")
    repo.commit({".gitignore": ".npmrc\n.yarnrc\n"})
    repo.write({".npmrc": TOKEN, ".yarnrc": TOKEN})
    tree = Repo(create("old", repo=repo, scripts=False).path)
    assert (tree.status(), (repo / ".npmrc").read_text()) == ("", TOKEN)


def test_copies_that_cannot_work_in_the_tree_are_named(repo, tmp_path):
    repo.commit({".gitignore": ".env*\nsecrets/\n", ".worktreeinclude": ".env*\n"})
    (tmp_path / "certs").mkdir()
    repo.write({"secrets/dev": "", ".env.a": f"DB=sqlite:///{repo}/db\n", ".env.b": "CERTS=../certs\n"})
    repo.write({".env.fine": f"OTHER={repo}-docs\nGONE=../nowhere\n"})
    os.symlink("secrets/dev", repo / ".env")
    broken, pointing_back = create("x", repo=repo).warnings
    assert ": .env (to secrets/dev), .env.b (to ../certs)." in broken
    assert ": .env.a." in pointing_back
