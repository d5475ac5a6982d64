"""What earlier releases stored must open whole. The other samples are opened beside their own code's tests."""

import shutil

import pytest

import wtsafe
from tests.support.repos import FIXTURES, Repo, clone_of
from wtsafe.layout import State, user_data
from wtsafe.project import Project
from wtsafe.runtime import ports
from wtsafe.state import events, registry
from wtsafe.trees import spares

pytestmark = pytest.mark.quick

V1 = FIXTURES / "formats/v1"


def test_registry_and_its_copy_of_an_entry(repo):
    repo.write({".git/wtsafe/registry.toml": (V1 / "registry.toml").read_bytes()})
    repo.write({".git/worktrees/feat--login/wtsafe.toml": (V1 / "entry.toml").read_bytes()})
    state = State(repo / ".git")
    assert not registry.is_damaged(state)
    (entry,) = registry.read(state).trees
    assert (entry.branch, entry.owner, entry.phase, entry.deps[0].method) == (
        "feat/login",
        "agent-1",
        "ready",
        "spare",
    )
    assert entry.landed and entry.setup_done
    assert registry.owns(entry, registry.git_dir_of(state, entry))
    assert registry.entry_in(registry.git_dir_of(state, entry)) == entry


def test_event_log(repo):
    repo.write({".git/wtsafe/events.jsonl": (V1 / "events.jsonl").read_bytes()})
    assert [e["event"] for e in events.read(State(repo / ".git"))] == [
        "create",
        "land",
        "guard_refused",
        "override",
    ]


def test_leases(tmp_path):
    user_data().mkdir(parents=True)
    shutil.copy(V1 / "leases.json", user_data())
    assert ports.acquire("another", tmp_path).port > 20000


def test_spare():
    assert spares._read(V1).keys == ("c0aa58043e7d5b6065e6e8f98f7c2734",)


def test_rescue_with_its_archive(tmp_path):
    repo = clone_of(V1 / "removal/refs.bundle", tmp_path / "shop", "--branch=main")
    repo.git("fetch", "-q", "origin", "refs/wtsafe/*:refs/wtsafe/*")
    shutil.copytree(V1 / "removal/archives", Project.open(repo).storage.archives)
    restored = wtsafe.restore("work", repo=repo)
    tree = Repo(restored.path)
    assert [(tree / name).read_text() for name in ("a.txt", "draft.txt", ".env")] == [
        "committed\n",
        "draft\n",
        "KEY=sample\n",
    ]
    assert (tree.branch(), tree.status(), restored.warnings) == ("work", "?? draft.txt", ())


def test_installed_guard_still_refuses_and_can_be_repaired_and_removed(repo):
    def refuses():
        return "refused" in repo.try_git("commit", "--allow-empty", "-m", "x").stderr

    shutil.copytree(V1 / "guard", repo / ".git", dirs_exist_ok=True)
    assert refuses()
    wtsafe.create("a", repo=repo)
    assert refuses() and wtsafe.guard_status(repo=repo).state == "active"
    wtsafe.guard_uninstall(repo=repo)
    assert not refuses() and not (repo / ".git/hooks/pre-commit").exists()
