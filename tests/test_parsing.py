import json
import random
import tomllib

import pytest
import tomli_w

from tests.support.repos import run
from wtsafe import UsageError, WtsafeError, create, list_trees, parsing
from wtsafe.deps.ecosystems.node import workspaces
from wtsafe.layout import user_data

pytestmark = pytest.mark.quick

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
REFUSED = {
    "quoted dotted key": (parsing.toml, '"a" . ' * 20_000 + "b = 1", "dotted key"),
    "dotted header": (parsing.toml, "[" + "'x'." * 20_000 + "y]", "dotted key"),
    "inline dotted key": (parsing.toml, 's = """ " """\nt = {' + "a." * 20_000 + "b = 1}", "dotted key"),
    "many tables": (parsing.toml, "".join(f"k{n}{'.a' * 90}=1\n" for n in range(3000)), "tables"),
    "hex number": (parsing.toml, "n = 0x" + "f" * 9000, "longer than"),
    "deep arrays": (parsing.toml, "n = " + "[" * 5000, "nested"),
    "fairly deep arrays": (parsing.toml, "n = " + "[" * 150 + "]" * 150, "nested"),
    "deep json": (parsing.json, "[" * 100_000, "nested"),
    "fairly deep json": (parsing.json, '{"a":' * 101 + "1" + "}" * 101, "nested"),
    "json number": (parsing.json, "1" * 9000, "9,000 digits"),
    "json bytes": (parsing.json, b'"\xff"', "decode"),
    "aliases": (parsing.yaml, ALIASES, "aliases"),
    "depth by aliases": (parsing.yaml, CHAIN, "nested"),
    "alias to itself": (parsing.yaml, "&a [*a]", "recursive"),
    "deep yaml": (parsing.yaml, "[" * 100_000, "nest"),
    "range": (parsing.braces, "p{1..999999999}", "alternatives"),
    "long pattern": (parsing.braces, "*" * 1001, "longer than"),
    "include pattern": (parsing.check_ignore_patterns, ".env\n" + "**/a/" * 6, "pattern 2"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_text_beyond_a_limit_is_refused_with_the_cause(name):
    parse, text, cause = REFUSED[name]
    with pytest.raises(parsing.Unparsable, match=cause):
        parse(text)


def test_what_is_inside_strings_and_comments_meets_no_limit():
    chance = random.Random(8)
    pieces = ['"', "'", '"""', "'''", "\\", "\n", "#", "a." * 150, "9" * 1500, "[" * 150]
    for _ in range(300):
        data = {"".join(chance.choices(pieces, k=3)): "".join(chance.choices(pieces, k=6)) for _ in range(3)}
        text = f"# {'a.' * 150}\nl = '''it's {'b.' * 150}'''\n"
        text += tomli_w.dumps(data, multiline_strings=chance.random() < 0.5)
        assert parsing.toml(text) == tomllib.loads(text)
        with pytest.raises(parsing.Unparsable, match="dotted key"):
            parsing.toml(text + "a." * 150 + "b = 1")


def test_ordinary_aliases_work():
    assert parsing.yaml("a: &x [1, 2]\nb: *x") == [{"a": ["1", "2"], "b": ["1", "2"]}]


@pytest.mark.parametrize(
    "text",
    ["[deps]\nspares = 1000000", f'[gc]\nkeep_rescues = "{"1d" * 9000}"', f'"{"k " * 9000}" = 1'],
    ids=["spares", "duration", "key"],
)
def test_a_config_beyond_a_limit_gets_a_short_error(repo, home, text):
    (home / ".config/wtsafe/config.toml").write_text(text)
    with pytest.raises(UsageError, match=r"config\.toml") as raised:
        list_trees(repo=repo)
    assert len(str(raised.value)) < 500


def test_repeated_stars_visit_each_folder_once_a_part():
    def subfolders(folder):
        return ["d"] if folder.count("d") < 40 else []

    found = workspaces._folders_matching("**/d/" * 20 + "**", subfolders)
    assert sorted(folder.count("d") for folder in found) == list(range(20, 41))


def test_too_many_workspace_patterns_are_refused(repo):
    manifest = {"workspaces": [f"p{n}/{{1..900}}" for n in range(50)], "dependencies": {"a": "1"}}
    repo.commit({"package.json": json.dumps(manifest), "package-lock.json": "{}"})
    with pytest.raises(WtsafeError, match="10,000 workspace patterns"):
        create("x", repo=repo)


def test_an_include_pattern_beyond_the_limit_is_refused(repo):
    repo.write({".worktreeinclude": "**/" * 30 + "*x*"})
    with pytest.raises(UsageError, match=r"\.worktreeinclude: pattern 1"):
        create("x", repo=repo)


@pytest.mark.repeats
@pytest.mark.parametrize(
    "text", ['{"version": 1, "last_run": 1e300}', "[" * 5000, "[]"], ids=["time", "deep", "list"]
)
def test_state_of_the_wrong_shape_counts_as_damaged(repo, text):
    names = ("carries/a", "watchdog.json", "landings.jsonl", "events.jsonl", "rescue-ages.json")
    repo.write({f".git/wtsafe/{name}": text for name in names} | {"notes": "mine"})
    user_data().mkdir(parents=True, exist_ok=True)
    (user_data() / "leases.json").write_text(text)
    assert create("x", repo=repo, carry=True).carried == ("notes",)
    for command in (["env", "x"], ["gc"], ["watchdog", "status"]):
        assert "Traceback" not in repo.wtsafe(*command, check=False).stderr


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("log --json >/dev/full", 1, "No space left"),
        ("--version >/dev/full", 1, "No space left"),
        ("--help >/dev/full", 1, "No space left"),
        ("nonsense --json >/dev/full", 2, "nonsense"),
        ("nonsense --json >&-", 2, "nonsense"),
        ("nonsense 2>/dev/full", 2, ""),
        ("hook claude >&-", 0, ""),
        ("hook claude >/dev/full", 0, ""),
        ("create x 2>/dev/full", 0, ""),
        ("create x --json 2>&-", 0, ""),
    ],
)
@pytest.mark.linux  # for /dev/full
def test_output_that_cannot_be_written_keeps_the_exit_status(repo, line, status, said):
    done = run("sh", "-c", f"wtsafe {line}", cwd=repo, check=False, env={"PYTHONUNBUFFERED": ""})
    assert done.returncode == status
    assert said in done.stderr
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr
