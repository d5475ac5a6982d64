import random

import msgspec
import pytest

from wtsafe import WtsafeError, create
from wtsafe.layout import State
from wtsafe.model import Deps, Entry
from wtsafe.state import events, registry

pytestmark = pytest.mark.quick


@pytest.fixture
def state(repo):
    create("a", repo=repo, owner="one")
    create("b", repo=repo, owner='two "é"\n# end\n')
    return State(repo / ".git")


def test_registry_cut_anywhere_is_rebuilt_whole(state):
    whole, entries = state.registry.read_bytes(), registry.read(state).trees
    line_ends = [index + 1 for index, byte in enumerate(whole[:-1]) if byte == 10]
    for length in [0, *line_ends, *random.Random(3).sample(range(len(whole)), 50)]:
        state.registry.write_bytes(whole[:length])
        assert registry.read(state).trees == entries, length


@pytest.mark.parametrize(
    "damage", [b"version = 1\ntrees = [", b"\0\xff" * 9, b"version = 1\ntrees = 3\n# end\n"]
)
def test_damaged_registry_is_set_aside_by_the_next_edit(repo, state, damage):
    state.registry.write_bytes(damage)
    assert not create("a", repo=repo, owner="one").created
    create("c", repo=repo)
    assert [entry.branch for entry in registry.read(state).trees] == ["a", "b", "c"]
    assert not registry.is_damaged(state)
    assert [path.read_bytes() for path in state.dir.glob("registry.damaged-*")] == [damage]


def test_registry_of_a_newer_wtsafe_is_refused_and_left_alone(repo, state):
    state.registry.write_text("version = 2\n")
    with pytest.raises(WtsafeError, match="newer wtsafe"):
        create("c", repo=repo)
    assert state.registry.read_text() == "version = 2\n"


def test_event_log_is_bounded_and_survives_a_torn_line(state, monkeypatch):
    monkeypatch.setattr(events, "MAX_BYTES", 20_000)
    for number in range(1000):
        events.append(state, "tick", number=number, text="x" * 100)
    with state.events.open("ab") as stream:
        stream.write(b'{"v": 1, "ev')
    events.append(state, "last", text="x" * 1_000_000)
    assert sum(path.stat().st_size for path in state.dir.glob("events.*")) < 50_000
    assert [event.get("number") for event in events.read(state)[-3:]] == [998, 999, None]


def test_update_of_a_stale_entry_does_not_claim_a_later_worktree_of_that_name(repo, state, tmp_path):
    stale = registry.read(state).find("a")
    repo.git("worktree", "remove", stale.path)
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "theirs/a")
    admin = registry.git_dir_of(state, stale)
    assert admin.is_dir()
    assert not registry.owns(registry.update(state, stale, idle=True), admin)


def test_text_that_is_not_utf_8_is_refused_and_damages_nothing(repo, state):
    with pytest.raises(WtsafeError, match="not UTF-8"):
        create("c", repo=repo, owner="caf\udce9")
    assert not registry.is_damaged(state)
    assert create("c", repo=repo).created


def test_a_read_sees_what_another_process_wrote_and_no_unsaved_change(repo, state):
    registry.read(state).trees.clear()
    with pytest.raises(KeyboardInterrupt), registry.edit(state) as stored:
        stored.trees.pop()
        raise KeyboardInterrupt
    assert [entry.branch for entry in registry.read(state).trees] == ["a", "b"]
    # The same size, and perhaps the same time.
    state.registry.write_text(state.registry.read_text().replace('owner = "one"', 'owner = "uno"'))
    assert registry.read(state).trees[0].owner == "uno"


@pytest.mark.parametrize("count", [0, 1, 3])
def test_the_file_is_the_toml_of_the_whole_registry(tmp_path, count):
    state = State(tmp_path)
    deps = (Deps(".", "npm", "spare"), Deps("api", "uv", "install", stamp="s" * 90))
    with registry.edit(state) as stored:
        stored.trees = [Entry(token=str(n), branch="", path="", deps=deps[:n]) for n in range(count)]
    assert msgspec.toml.decode(state.registry.read_bytes(), type=registry.Registry) == stored
