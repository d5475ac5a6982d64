"""The config schema, its defaults, and the merge of the user's file with the repository's."""

import contextlib
import re
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from wtsafe import parsing, tree_env
from wtsafe.errors import UsageError
from wtsafe.model import DepsMode
from wtsafe.text import parse_duration, parse_time_limit

MAX_BYTES = 1 << 20
# What web pages and word processors put in.
_LOOKALIKES = {"\u00a0": "no-break space", **dict.fromkeys("\u2018\u2019\u201c\u201d", "curly quote")}


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class RepoSection(Section, frozen=True):
    protected: str = ""
    fetch: bool = True
    nested: tuple[str, ...] = ()


class TreesSection(Section, frozen=True):
    root: Annotated[str, msgspec.Meta(min_length=1)] = "../{repo}.worktrees"
    prefix: Annotated[str, msgspec.Meta(pattern=r"^[^/\x00-\x1f]{0,40}\Z")] = ""
    include: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    teardown: tuple[str, ...] = ()
    env: dict[str, str] = {}


class DepsSection(Section, frozen=True):
    mode: DepsMode = "auto"
    dirs: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    spares: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 1


class ExecSection(Section, frozen=True):
    confine: bool = False


class LandSection(Section, frozen=True):
    enabled: bool = True
    check: str = ""
    timeout: str = ""
    batch: bool = False


class WatchdogSection(Section, frozen=True):
    grace: str = "5m"
    repair: bool = True
    return_to: Literal["branch", "detached"] = "branch"


class GcSection(Section, frozen=True):
    keep_rescues: str = "30d"


class AgentsSection(Section, frozen=True):
    isolate_subagents: bool = True


class NotifySection(Section, frozen=True):
    telegram_token: str = ""
    telegram_chat: str | int = ""
    telegram_url: str = "https://api.telegram.org"
    command: str = ""
    urls: tuple[str, ...] = ()


class Config(Section, frozen=True):
    repo: RepoSection = RepoSection()
    trees: TreesSection = TreesSection()
    deps: DepsSection = DepsSection()
    exec: ExecSection = ExecSection()
    land: LandSection = LandSection()
    watchdog: WatchdogSection = WatchdogSection()
    gc: GcSection = GcSection()
    agents: AgentsSection = AgentsSection()
    notify: NotifySection = NotifySection()


class Source(NamedTuple):
    """One config file: its name for messages, and its text."""

    name: str
    text: str


def keys() -> list[str]:
    """Every valid key, as `section.key`."""
    default = Config()
    return [
        f"{name}.{key}"
        for name in Config.__struct_fields__
        for key in getattr(default, name).__struct_fields__
    ]


def load(user: Source | None, repo: Source | None) -> Config:
    """Merge the two files key by key; the repository's wins."""
    merged: dict[str, dict[str, Any]] = {}
    for source in filter(None, (user, repo)):
        for name, table in _parse(source).items():
            if name == "notify" and source is repo and table:
                raise UsageError(
                    "bad_config",
                    f"{source.name}: [notify] is accepted only in your own config file.",
                    "It holds secrets and runs commands. Move it to ~/.config/wtsafe/config.toml.",
                )
            section = merged.setdefault(name, {})
            if "env" in table:
                table["env"] = section.get("env", {}) | table["env"]
            section.update(table)
    return msgspec.convert(merged, Config) if merged else Config()


def usable_part(source: Source, *, of_repo: bool) -> Source:
    """A file that doesn't load, cut down to the keys that do: one typo shouldn't undo `watchdog.repair = false`."""
    import tomli_w

    try:
        data = parsing.toml(source.text)
    except parsing.Unparsable:
        data = {}
    usable: dict[str, dict[str, Any]] = {}
    for name, table in data.items():
        for key in table if isinstance(table, dict) else ():
            with contextlib.suppress(UsageError, RecursionError):
                if f"{name}.{key}" in keys():
                    check(Source(source.name, tomli_w.dumps({name: {key: table[key]}})), of_repo=of_repo)
                    usable.setdefault(name, {})[key] = table[key]
    return Source(source.name, tomli_w.dumps(usable))


def check(source: Source, *, of_repo: bool) -> None:
    """Raise what `load` would say of this file."""
    if of_repo:
        load(None, source)
    else:
        load(source, None)


def _parse(source: Source) -> dict[str, Any]:
    try:
        data = parsing.toml(source.text)
        _reject_unknown_keys(source.name, data)
        if "\\x00" in repr(data).replace("\\\\", ""):
            raise msgspec.ValidationError("a value holds a NUL character")
        match data:
            case {"trees": {"env": dict(variables)}}:
                tree_env.check(source.name, variables)
        config = msgspec.convert(data, Config)
    except (parsing.Unparsable, msgspec.ValidationError) as error:
        cause, hint = _explain(str(error), source.text)
        raise UsageError("bad_config", f"{source.name}: {cause}", hint) from None
    parse_time_limit(config.land.timeout, f"{source.name}: land.timeout")
    parse_duration(config.watchdog.grace, f"{source.name}: watchdog.grace")
    parse_duration(config.gc.keep_rescues, f"{source.name}: gc.keep_rescues")
    return data


def _explain(error: str, text: str) -> tuple[str, str]:
    """A parser's error as a cause and a next step. Pasting an example often repeats a table or a key."""
    if twice := re.match(r"Cannot declare \((.*)\) twice \(at line (\d+)", error):
        table = ".".join(re.findall(r"'([^']*)'", twice[1]))[:100]
        return (
            f"line {twice[2]} starts [{table}] a second time, which TOML doesn't allow.",
            f"Move the keys below it to the first [{table}], and delete that line.",
        )
    if error.startswith("Cannot overwrite a value"):
        return error.replace("Cannot overwrite a value", "a key is set twice"), "Keep one of the two."
    if character := _lookalike_at(error, text):
        return f"{error}: that is a {character}.", "Type it again as a plain space or a straight quote."
    return error.replace("`$.", "`"), "Correct it; `wtsafe init --print` shows every key."


def _lookalike_at(error: str, text: str) -> str:
    """What the parser stopped at, if it passes for ASCII. The line itself may hold a secret, so it isn't shown."""
    place = re.search(r"\(at line (\d+), column (\d+)\)", error)
    if place is None:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    column = int(place[2])
    return _LOOKALIKES.get(line[column - 1 : column], "")


def _reject_unknown_keys(file: str, data: dict[str, Any]) -> None:
    valid = [*Config.__struct_fields__, *keys()]
    for name, table in data.items():
        inner = [f"{name}.{key}" for key in table] if isinstance(table, dict) else []
        for key in inner or [name]:
            if key not in valid:
                raise UsageError(
                    "bad_config",
                    f"{file}: unknown key `{key[:100]}`.",
                    f"The nearest valid key is `{_nearest(key[:100], valid)}`.",
                )


def _nearest(key: str, valid: list[str]) -> str:
    import difflib

    # The right key under the wrong heading is as common as a typo.
    misplaced = [name for name in valid if name.rpartition(".")[2] == key.rpartition(".")[2]]
    return difflib.get_close_matches(key, misplaced or valid, n=1, cutoff=0)[0]
