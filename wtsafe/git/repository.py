"""One repository: its settings and refs, whichever worktree it was found from."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wtsafe import layout
from wtsafe.git import config
from wtsafe.git.gateway import Git
from wtsafe.layout import State
from wtsafe.system import files, locks


class Repository:
    def __init__(self, common_dir: Path) -> None:
        self.common_dir = common_dir
        self.state = State(common_dir)
        # For refs and objects. It has no working folder: use Git(path) for a checkout's files.
        self.git = Git(common_dir, {"GIT_DIR": str(common_dir)})
        self.settings = dict(config.list_settings(self.git))

    def flag(self, key: str) -> bool:
        return config.is_true(self.settings.get(key))

    @property
    def bare(self) -> bool:
        return self.flag("core.bare")

    @property
    def remotes(self) -> list[str]:
        names = []
        for key in self.settings:
            if key.startswith("remote.") and key.endswith(".url"):
                names.append(key.removeprefix("remote.").removesuffix(".url"))
        return names

    def commit(self, revision: str) -> str | None:
        """The commit that `revision` names."""
        return self.git.maybe("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def tip(self, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        # There, git would find the file of `feat` when asked for `Feat`.
        if layout.ignores_case(self.common_dir):
            return self.refs(ref).get(ref)
        return self.commit(ref)

    def refs(self, *patterns: str) -> dict[str, str]:
        """Full ref names, with the objects that they point at."""
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", *patterns).split("\n")
        found = {}
        for line in filter(None, lines):
            name, _, target = line.partition(" ")
            found[name] = target
        return found

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.git.maybe("merge-base", "--is-ancestor", older, newer) is not None

    @contextlib.contextmanager
    def temporary_objects(self) -> Iterator[Path]:
        """A folder for GIT_OBJECT_DIRECTORY. Git then reads this repository's objects, but adds none to it."""
        with tempfile.TemporaryDirectory(prefix="wtsafe-") as name:
            folder = Path(name)
            (folder / "info").mkdir()
            (folder / "info/alternates").write_bytes(os.fsencode(self.common_dir / "objects"))
            yield folder

    def admin_lock(self) -> contextlib.AbstractContextManager[None]:
        """Held while worktrees, branches or git's config change: git itself is not safe there."""
        return locks.lock(self.state.lock("admin"), outlive=True)

    def exclude(self, relative: str) -> bool:
        """Have every checkout ignore this path, without touching a tracked file. True if that is new."""
        escaped = re.sub(r"[\\*?\[ ]", r"\\\g<0>", relative)
        line = os.fsencode(f"/{escaped}")
        path = Path(os.path.realpath(self.common_dir / "info" / "exclude"))
        with self.admin_lock():
            before = path.read_bytes() if path.exists() else b""
            if line in before.splitlines():
                return False
            separator = b"\n" if before and not before.endswith(b"\n") else b""
            files.write_atomic(path, before + separator + line + b"\n")
        return True
