"""Claude Code's definitions of sub-agents, found as it finds them: by `name:`, in any subfolder."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wtsafe import layout
from wtsafe.agents import tools
from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.checkouts import Place

_READ_ONLY_TYPES = ("Explore", "Plan", "claude-code-guide", "statusline-setup")
_READ_ONLY_TOOLS = {"Read", "Grep", "Glob", "LS", "LSP", "WebFetch", "WebSearch", "TodoWrite"}
_MAX_FOLDERS = 200


def only_reads(kind: str, cwd: str, here: Place) -> bool:
    """Whether this kind of sub-agent can't write: its `tools:` say so, or it is built in so."""
    for file in _files(layout.real_path(cwd), here):
        header = checkouts.read_file(file).removeprefix("\ufeff").partition("\n---")[0]
        name = _field(header, "name").strip().strip("\"'") or file.stem
        if header.startswith("---") and name == kind:
            allowed = set(re.findall(r"[\w*]+", _field(header, "tools")))
            return bool(allowed) and allowed <= _READ_ONLY_TOOLS
    return kind in _READ_ONLY_TYPES


def _field(header: str, name: str) -> str:
    """A field's text, with the lines of a list that follows it."""
    found = re.search(rf"^{name}:(.*(?:\n[ \t]*- .*)*)", header, re.MULTILINE)
    return found[1] if found else ""


def _files(cwd: Path, here: Place) -> Iterator[Path]:
    """The definitions, strongest first: from `cwd` up to the checkout's top, and then the user's."""
    tops = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(here.root)]
    # A session that has entered a tree keeps the definitions of the checkout where it began.
    if shared := checkouts.shared_checkout(here):
        tops.append(shared.checkout.root)
    folders = [top / ".claude/agents" for top in tops] + [tools.user_file("claude").with_name("agents")]
    for folder in dict.fromkeys(folders):
        for parent, _, names in itertools.islice(os.walk(folder, followlinks=True), _MAX_FOLDERS):
            yield from (Path(parent, name) for name in sorted(names) if name.endswith(".md"))
