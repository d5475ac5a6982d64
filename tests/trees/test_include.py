import os
import stat

import pytest

from tests.support.repos import Repo
from wtsafe import create

pytestmark = pytest.mark.quick


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("listing", [b".env\n.env.local\n", b"\xef\xbb\xbf.env\r\n.env.local\r\n"])
def test_named_files_arrive_with_their_modes_and_edits_survive(repo, listing):
    repo.commit({".worktreeinclude": listing})
    repo.write({".env": "secret", "apps/web é/.env.local": "local", ".env.other": "unnamed"})
    (repo / ".env").chmod(0o600)
    tree = Repo(create("x", repo=repo).path)
    assert (mode(tree / ".env"), (tree / "apps/web é/.env.local").read_text()) == (0o600, "local")
    assert not (tree / ".env.other").exists() and tree.status() == ""
    tree.write({".env": "edited"})
    create("x", repo=repo)
    assert ((tree / ".env").read_text(), (repo / ".env").read_text()) == ("edited", "secret")


def test_folder_keeps_its_links_executables_and_private_subfolders(repo, tmp_path):
    repo.commit({".gitignore": "/tools/\n"})
    repo.configure('[trees]\ninclude = ["tools/"]')
    repo.write({"tools/pkg/run": "#!/bin/sh\n", "tools/private/key": "k", "tools/.bin/.keep": ""})
    (repo / "tools/pkg/run").chmod(0o755)
    (repo / "tools/private").chmod(0o700)
    os.symlink("../pkg/run", repo / "tools/.bin/relative")
    os.symlink(repo / "tools/pkg/run", repo / "tools/.bin/absolute")
    os.symlink("../../../outside", repo / "tools/.bin/outside")
    created = create("x", repo=repo)
    tools = created.path / "tools"
    assert [(tools / ".bin" / name).readlink().as_posix() for name in ("relative", "absolute")] == [
        "../pkg/run"
    ] * 2
    assert (mode(tools / "pkg/run"), mode(tools / "private")) == (0o755, 0o700)
    assert (tools / ".bin/outside").readlink() == tmp_path / "outside"
    assert "every tree shares" in created.warnings[0]


def test_dependency_folders_and_unignored_files_are_never_copied(repo):
    repo.commit({".gitignore": "node_modules\nenv/\n.env\n"})
    repo.configure('[trees]\ninclude = ["*"]')
    repo.write(
        {"node_modules/a/.env": "", "env/pyvenv.cfg": "", "env/bin/python": "", "draft.txt": "", "a/.env": ""}
    )
    os.symlink("../node_modules", repo / "a/node_modules")
    tree = create("x", repo=repo).path
    assert sorted(os.listdir(tree)) == [".git", ".gitignore", ".wtsafe.toml", "README.md", "a"]
    assert os.listdir(tree / "a") == [".env"]


def test_file_that_the_branch_tracks_or_does_not_ignore_is_skipped(repo, tmp_path):
    repo.git("switch", "-qc", "old")
    (tmp_path / "outside").mkdir()
    os.symlink(tmp_path / "outside", repo / "linked")
    repo.commit({".gitignore": "", ".env.tracked": "the branch's"})
    repo.git("switch", "-q", "main")
    repo.configure('[trees]\ninclude = [".env*"]')
    repo.write({".env": "secret", ".env.tracked": "mine", "linked/.env": "secret"})
    created = create("old", repo=repo)
    assert "doesn't ignore them: .env" in created.warnings[0]
    assert Repo(created.path).status() == ""
    assert os.listdir(tmp_path / "outside") == []
