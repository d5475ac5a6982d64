"""Faults and odd places. Each works, or gives a clear error with nothing lost."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

import wtsafe
from tests.support.npm import loads, npm_files, npm_repo
from tests.support.processes import leftovers, wait_for
from tests.support.repos import Repo, clone_of, run

# Root ignores permissions. In a user namespace it is another user, who owns the same files and has no powers.
NON_ROOT = ("unshare", "--user", "--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else ()


def clear_error(done, *codes):
    error = json.loads(done.stdout)["error"]
    assert "Traceback" not in done.stderr
    assert done.returncode and error["code"] in codes and error["hint"], error
    return error


def whole_loop(repo, prefix=(), env=None):
    """Create, force-remove, restore, land and gc, with work of every kind at stake."""

    def command(*args):
        return run(*prefix, "wtsafe", *args, cwd=repo, env=env).stdout.removesuffix("\n")

    tree = Repo(command("create", "größe"))
    tree.commit({"é.txt": "committed"})
    tree.write({"draft é.txt": "draft", ".env": "secret", ".env.d/read-only/file": "x"})
    (tree / ".env.d/read-only").chmod(0o555)
    assert "größe" in command("list")
    assert "refused" in repo.try_git("commit", "--allow-empty", "-m", "x", env=env).stderr
    command("remove", "größe", "--force")
    tree = Repo(command("restore", "größe"))
    assert [(tree / name).read_text() for name in ("draft é.txt", ".env")] == ["draft", "secret"]
    assert loads(tree, "greet") == "greet 1.0.0"
    (tree / "draft é.txt").unlink()
    repo.commit({"moved-on.txt": ""})
    command("land", "größe", "--check", "test -d node_modules")
    command("gc", "--idle", "0s")
    command("doctor")
    assert ((repo / "é.txt").read_text(), repo.worktrees()) == ("committed", [])


def test_spaces_quotes_and_accents_with_lang_c_and_no_remote(tmp_path):
    repo = npm_repo(tmp_path / 'l\'été "dernier" $HOME & co' / "my shop")
    whole_loop(repo, env={"LANG": "C", "LC_ALL": "C"})


def test_non_root_user(tmp_path):
    assert run(*NON_ROOT, "id", "-u").stdout != "0\n"
    whole_loop(npm_repo(tmp_path / "shop"), NON_ROOT)


@pytest.mark.full
def test_shallow_single_branch_clone(tmp_path):
    origin = npm_repo(tmp_path / "origin")
    origin.commit({"second.txt": ""})
    origin.git("branch", "theirs")
    origin.git("branch", "unrelated")
    repo = clone_of(f"file://{origin}", tmp_path / "shop", "--depth=1")
    whole_loop(repo)
    assert wtsafe.create("theirs", repo=repo).base == origin.head()
    assert repo.git("rev-parse", "--is-shallow-repository") == "true"
    assert "unrelated" not in repo.git("branch", "--remotes")


def test_repository_with_no_commits(tmp_path):
    run("git", "init", "-q", tmp_path / "shop")
    repo = Repo(tmp_path / "shop")
    clear_error(repo.wtsafe("create", "a", "--json", check=False), "no_commits")
    assert wtsafe.list_trees(repo=repo, overlaps=True).trees == wtsafe.gc(repo=repo).decisions == ()
    repo.git("commit", "--allow-empty", "-m", "first")
    assert wtsafe.create("a", repo=repo).created


def test_read_only_git_folder(repo):
    tree = Repo(wtsafe.create("a", repo=repo).path)
    tree.write({"draft.txt": "work", ".env": "secret"})
    run("chmod", "-R", "a-w", repo / ".git")
    try:
        for args in (
            ["list", "--overlaps"],
            ["path", "a"],
            ["env", "a"],
            ["log"],
            ["restore"],
            ["gc", "--dry-run"],
        ):
            run(*NON_ROOT, "wtsafe", *args, cwd=tree)
        for args in (["create", "b"], ["remove", "a", "--force"], ["land", "a"]):
            clear_error(run(*NON_ROOT, "wtsafe", *args, "--json", cwd=repo, check=False), "not_writable")
    finally:
        run("chmod", "-R", "u+w", repo / ".git")
    assert (tree.status(), (tree / ".env").read_text()) == ("?? draft.txt", "secret")


@pytest.mark.parametrize("moved", ["the repository", "the folder around it"])
def test_repository_that_has_been_moved(tmp_path, moved):
    repo = Repo.init(tmp_path / "old/shop")
    tree, removed = (Repo(wtsafe.create(name, repo=repo).path) for name in ("a", "removed"))
    tree.write({"draft.txt": "work"})
    removed.write({".env": "secret"})
    wtsafe.remove("removed", repo=repo)
    if moved == "the repository":
        repo = Repo(repo.path.rename(tmp_path / "renamed"))
    else:
        (tmp_path / "old").rename(tmp_path / "new")
        repo, tree = Repo(tmp_path / "new/shop"), Repo(tmp_path / "new/shop.worktrees/a")
    clear_error(tree.wtsafe("list", "--json", check=False), "repository_moved")
    wtsafe.gc(repo=repo, idle="0s")
    assert wtsafe.create("a", repo=repo).path == tree.path
    assert tree.status() == "?? draft.txt"
    assert (wtsafe.restore("removed", repo=repo).path / ".env").read_text() == "secret"
    assert "refused" in repo.try_git("commit", "--allow-empty", "-m", "x").stderr


@pytest.mark.repeats
@pytest.mark.parametrize(("absent", "code"), [("git", "git_missing"), ("npm", "manager_missing")])
def test_program_that_is_not_on_path(tmp_path, absent, code):
    repo = npm_repo(tmp_path / "shop")
    (tmp_path / "bin").mkdir()
    for program in {"git", "node", "npm"} - {absent}:
        os.symlink(shutil.which(program), tmp_path / "bin" / program)
    command = (sys.executable, "-m", "wtsafe", "create", "a", "--json")
    error = clear_error(run(*command, cwd=repo, env={"PATH": tmp_path / "bin"}, check=False), code)
    assert absent in error["message"] and (absent == "git" or "--deps none" in error["hint"])
    assert loads(wtsafe.create("a", repo=repo).path, "greet") == "greet 1.0.0"


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c_ends_the_children_and_the_next_call_finishes(repo, tmp_path, send):
    begun = tmp_path / "begun"
    repo.configure(f'[trees]\nsetup = ["test -e {begun} || (touch {begun}; sleep 600)"]')
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    # A suite that was started in the background ignores SIGINT, and its children would too.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    child = subprocess.Popen(["wtsafe", "create", "a"], cwd=repo, **options)
    wait_for(begun.exists)
    send(child.pid, signal.SIGINT)
    out, err = child.communicate()
    assert (child.returncode, out) == (130, "")
    assert "interrupted" in err and "Traceback" not in err
    wait_for(lambda: not leftovers(tmp_path))
    assert wtsafe.create("a", repo=repo).created


def test_closed_stdout_or_stderr(repo, tmp_path):
    closed = run("sh", "-c", "wtsafe create a >&-", cwd=repo, check=False)
    reader, writer = os.pipe()
    os.close(reader)
    piped = subprocess.run(["wtsafe", "list"], cwd=repo, stdout=writer, stderr=subprocess.PIPE, text=True)
    for done in (closed, piped):
        assert done.returncode == 1 and "stdout is closed" in done.stderr and "Traceback" not in done.stderr
    assert not wtsafe.create("a", repo=repo).created
    assert run("sh", "-c", "wtsafe create b 2>&- <&-", cwd=repo).stdout == f"{tmp_path}/shop.worktrees/b\n"
    deaf = subprocess.run(
        ["wtsafe", "create", "c"], cwd=repo, stdout=subprocess.PIPE, stderr=writer, text=True
    )
    assert (deaf.returncode, deaf.stdout) == (0, f"{tmp_path}/shop.worktrees/c\n")
    os.close(writer)


def test_current_folder_that_was_removed(repo):
    tree = wtsafe.create("a", repo=repo).path
    done = run("sh", "-c", "wtsafe remove a >&2 && wtsafe list --json", cwd=tree, check=False)
    clear_error(done, "no_repository")


def test_package_json_with_a_bom_and_crlf(tmp_path):
    files = npm_files()
    for name in ("package.json", "package-lock.json"):
        files[name] = "\ufeff" + files[name].replace("\n", "\r\n")
    created = wtsafe.create("a", repo=Repo.init(tmp_path / "shop", files=files))
    assert (loads(created.path, "greet"), Repo(created.path).status()) == ("greet 1.0.0", "")


@pytest.mark.repeats
@pytest.mark.parametrize("name", [".wtsafe.toml", ".worktreeinclude", "package.json", "package-lock.json"])
def test_file_beyond_its_limit_is_refused_without_reading_it_all(tmp_path, name):
    repo = npm_repo(tmp_path / "shop")
    tree = wtsafe.create("a", repo=repo).path
    with open((tree if name.startswith("package") else repo) / name, "ab") as stream:
        stream.truncate(1 << 40)  # sparse
    with pytest.raises(wtsafe.UsageError, match="MiB"):
        wtsafe.sync_deps("a", repo=repo) if name.startswith("package") else wtsafe.create("b", repo=repo)


@contextlib.contextmanager
def tmpfs(folder, size):
    folder.mkdir()
    run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
    try:
        yield folder
    finally:
        run("umount", "--lazy", folder)


def fill(folder, spare=0):
    with contextlib.suppress(OSError), open(folder / "filler", "ab", buffering=0) as stream:
        while True:
            stream.write(bytes(4096))
    os.truncate(folder / "filler", max(0, (folder / "filler").stat().st_size - spare))


@pytest.mark.full
@pytest.mark.root
def test_trees_on_another_filesystem(tmp_path):
    with tmpfs(tmp_path / "other", "3g") as other:
        repo = npm_repo(tmp_path / "shop")
        repo.configure(f'[trees]\nroot = "{other}/trees"')
        whole_loop(repo)


@pytest.mark.full
@pytest.mark.parametrize("spare", [0, 4096, 16384, 40960, 81920, 163840, 327680])
@pytest.mark.root
def test_full_disk(tmp_path, spare):
    with tmpfs(tmp_path / "small", "8m") as small:
        repo = npm_repo(small / "shop")
        repo.commit({"large.txt": "x" * 200_000})
        tree = Repo(wtsafe.create("a", repo=repo).path)
        work = {"draft.bin": os.urandom(100_000), ".env": b"secret"}
        tree.commit({"committed.txt": "y" * 50_000})
        tree.write(work)
        repo.commit({"moved-on.txt": ""})
        for args in (["create", "b"], ["land", "a"], ["remove", "a", "--force"]):
            wait_for(lambda: not leftovers(tmp_path))
            fill(small, spare)
            done = repo.wtsafe(*args, "--json", check=False)
            assert done.returncode == 0 or "space" in (done.stdout + done.stderr).lower(), done.stderr
            assert "Traceback" not in done.stderr
        (small / "filler").unlink()
        assert loads(wtsafe.create("b", repo=repo).path, "greet") == "greet 1.0.0"
        assert wtsafe.land("a", repo=repo).results[0].outcome == "landed"
        wtsafe.remove("a", repo=repo, force=True)
        restored = wtsafe.restore("a", repo=repo).path
        assert {name: (restored / name).read_bytes() for name in work} == work
        assert repo.status() == ""
        repo.git("fsck")


@pytest.mark.full
@pytest.mark.parametrize("free", [0, 40, 300, 900])
@pytest.mark.root
def test_landing_on_a_full_disk_is_finished_by_running_it_again(tmp_path, free):
    with tmpfs(tmp_path / "small", "12m") as small:
        repo = Repo.init(small / "shop", files={"a.txt": "a" * 200_000})
        tree = Repo(repo.wtsafe("create", "x").stdout.strip())
        tree.commit({"a.txt": "b" * 600_000, "b.txt": "c" * 600_000})
        (small / "filler").write_bytes(bytes(shutil.disk_usage(small).free - (free << 10)))
        failed = repo.wtsafe("land", "x", check=False)
        assert failed.returncode in (1, 3) and "Free some space" in failed.stdout + failed.stderr
        (small / "filler").unlink()
        repo.wtsafe("land", "x")
        assert (repo.head(), repo.status()) == (tree.head(), "")


@pytest.mark.full
@pytest.mark.root
def test_a_batch_with_no_room_for_its_check_blames_the_disk(tmp_path):
    with tmpfs(tmp_path / "small", "12m") as small:
        repo = Repo.init(small / "shop")
        for name in "ab":
            Repo(repo.wtsafe("create", name).stdout.strip()).commit({name: name * 600_000})
        (small / "filler").write_bytes(bytes(shutil.disk_usage(small).free - (300 << 10)))
        land, before = ("land", "a", "b", "--batch", "--check", "true"), repo.head()
        assert repo.wtsafe(*land, check=False).stdout.count("Free some space") == 2
        assert repo.head() == before
        (small / "filler").unlink()
        repo.wtsafe(*land)
        assert (repo / "a").exists() and (repo / "b").exists() and repo.status() == ""
