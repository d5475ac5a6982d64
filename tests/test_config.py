import json
import re
import tomllib

import pytest

from tests.support.repos import run
from tests.support.tools import ROOT
from wtsafe import UsageError, config, default_config, init
from wtsafe.project import Project
from wtsafe.text import parse_duration

pytestmark = pytest.mark.quick

EXAMPLE = (ROOT / "config.example.toml").read_text()


def test_example_has_every_key_with_its_default():
    text = re.sub(r"^# (\w+ = )", r"\1", EXAMPLE, flags=re.MULTILINE)
    assert tomllib.loads(text) == tomllib.loads(default_config().toml)
    assert [f"{name}.{key}" for name, table in tomllib.loads(text).items() for key in table] == config.keys()


def test_example_works_as_a_repositorys_file(repo):
    repo.configure(EXAMPLE)
    assert Project.open(repo).config == config.Config()


def test_repositorys_file_beats_the_users_key_by_key(repo, home):
    (home / ".config/wtsafe/config.toml").write_text('[trees]\nprefix = "user-"\nsetup = ["mine"]')
    repo.configure('[trees]\nprefix = "repo-"')
    trees = Project.open(repo).config.trees
    assert (trees.prefix, trees.setup) == ("repo-", ("mine",))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[deps]\nspars = 2", "`deps.spares`"),
        ("[dep]\nmode = 'none'", "`deps.mode`"),
        ("setup = []", "`trees.setup`"),
        ("[repo]\ncheck = 'x'", "`land.check`"),
        ("[deps]\nmode = 'fast'", "deps.mode"),
        ("[deps]\nspares = -1", "deps.spares"),
        ("[trees]\nsetup = 'make'", "trees.setup"),
        ("[trees]\nprefix = '../'", "trees.prefix"),
        ("[watchdog]\ngrace = '5'", "watchdog.grace"),
        ("[trees]\n\nsetup = [", "end of document"),
        ('[trees]\nsetup = ["\\u0000"]', "NUL"),
        ("[notify]\ncommand = 'x'", "only in your own"),
        (b"# caf\xe9", "UTF-8"),
        pytest.param("#" * (config.MAX_BYTES + 1), "1 MiB", id="huge"),
    ],
)
def test_bad_config_names_its_file_and_the_cause(repo, text, named):
    repo.configure(text)
    with pytest.raises(UsageError) as caught:
        Project.open(repo)
    assert str(repo / ".wtsafe.toml") in caught.value.message
    assert named in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_bom_crlf_and_accents(repo, encoding):
    repo.configure('[trees]\r\nsetup = ["""é\r\nb"""]\r\n'.encode(encoding))
    assert Project.open(repo).config.trees.setup == ("é\nb",)


def test_durations():
    assert [parse_duration(text) for text in ("0s", "5m", "1h30m", "1.5d")] == [0, 300, 5400, 129600]


def test_init_writes_a_starter_that_masks_nothing_and_never_overwrites(repo):
    assert json.loads(repo.wtsafe("init", "--json").stdout)["created"]
    loaded = Project.open(repo).config
    assert (loaded.repo.protected, loaded.deps.spares) == ("main", 0)
    repo.write({".wtsafe.toml": "# mine"})
    assert not init(repo=repo).created
    assert (repo / ".wtsafe.toml").read_text() == "# mine"


def test_misspelt_protected_branch_is_not_remembered(repo):
    repo.configure('[repo]\nprotected = "mian"')
    assert "mian" in repo.wtsafe("create", "x", check=False).stderr
    repo.configure("")
    assert Project.open(repo).protected == "main"


@pytest.mark.parametrize(
    ("text", "cause", "step"),
    [
        ("[trees]\n[land]\n[trees]\nsetup = []", "line 3 starts [trees] a second time", "the first [trees]"),
        ("[trees.env]\n[trees.env]\nA = ''", "line 2 starts [trees.env] a second time", "Move the keys"),
        ("[land]\ncheck = 'a'\ncheck = 'b'\n", "a key is set twice (at line 3", "Keep one"),
        ("[land]\ncheck =\u00a0'a'", "line 2, column 8): that is a no-break space", "a plain space"),
        ("[land]\ncheck = \u201ca\u201d", "that is a curly quote", "a straight quote"),
    ],
)
def test_a_mistake_in_pasting_is_explained(text, cause, step):
    with pytest.raises(UsageError) as caught:
        config.load(None, config.Source("file", text))
    assert cause in caught.value.message and step in caught.value.hint


@pytest.mark.linux  # macOS uses UTF-8 in every locale
def test_a_command_that_the_locale_cannot_encode_gets_a_clear_error(repo):
    repo.configure('[trees]\nsetup = ["touch café"]'.encode())
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run("wtsafe", "create", "a", cwd=repo, env=ascii_only, check=False)
    assert done.returncode == 1 and "PYTHONUTF8=1" in done.stderr and "Traceback" not in done.stderr
    run("wtsafe", "create", "a", cwd=repo, env=ascii_only | {"PYTHONUTF8": "1"})
    assert (repo.worktrees()[0] / "café").exists()
