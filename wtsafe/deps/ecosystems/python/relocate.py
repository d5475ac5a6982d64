"""Making a venv that has been moved what an install at its new path would be."""

import base64
import hashlib
import re
from pathlib import Path

from wtsafe.deps.ecosystems.base import NotMovable, Rewritten, Subproject, Words
from wtsafe.deps.ecosystems.python import own_builds, own_code, venv
from wtsafe.layout import Storage
from wtsafe.progress import Reporter

# Beyond this, not every kernel reads the line, and installers start a command through the shell.
_LONGEST_FIRST_LINE = 127
_THROUGH_THE_SHELL = re.compile(rb"""#!/bin/sh\n'''exec' ['"]?(/[\w./-]+)['"]? "\$0" "\$@"\n' '''\n""")


def correct(project: Subproject, contents: dict[Path, Rewritten]) -> None:
    for path, content in contents.items():
        if content.new.startswith(b"#!"):
            contents[path] = content._replace(new=_with_usual_first_line(content))
    # Or `deps check` would take the rewritten files for edited ones.
    rows = {_row(content.old): _row(content.new) for content in contents.values()}
    for distribution in venv.distributions(project.path / venv.NAME):
        record = distribution / "RECORD"
        if not record.is_file():
            continue
        content = contents.get(record) or Rewritten(*[record.read_bytes()] * 2)
        text = re.sub(rb",sha256=[\w-]+,\d+", lambda found: rows.get(found[0], found[0]), content.new)
        if text != content.old:
            contents[record] = content._replace(new=text)


def finish(
    project: Subproject, storage: Storage, unbuilt: Words, report: Reporter, *, keep_builds: bool
) -> bool:
    folder = project.path / venv.NAME
    if damage := venv.damage(folder):
        raise NotMovable(f"its venv {damage}")
    removed = not keep_builds and own_builds.remove(folder)
    if removed or unbuilt:
        from wtsafe.deps.ecosystems.python import install  # here, because `packaging` is slow to load

        install.add_own_packages(project, storage, report)
        return True
    own_code.refuse_gone_packages(project)
    return False


def _with_usual_first_line(content: Rewritten) -> bytes:
    """The spare's path is longer than most trees', so a command may have needed the shell only there."""
    if indirect := _THROUGH_THE_SHELL.match(content.new):
        line = b"#!" + indirect[1] + b"\n"
        if len(line) <= _LONGEST_FIRST_LINE:
            return line + content.new[indirect.end() :]
    old, new = (text.partition(b"\n")[0] + b"\n" for text in content)
    if len(new) > max(len(old), _LONGEST_FIRST_LINE):
        raise NotMovable("the tree's path is too long for a `#!` line")
    return content.new


def _row(content: bytes) -> bytes:
    """The end of a file's line in RECORD."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return b",sha256=%s,%d" % (digest, len(content))
