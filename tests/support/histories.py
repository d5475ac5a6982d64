"""Histories written straight into a repository's folder, for tests that need thousands of commits."""

import hashlib
import itertools
import zlib

_PERSON = "Tester <tester@example.invalid> 1700000000 +0000"


class Objects:
    def __init__(self, git_dir):
        self.git_dir = git_dir
        self.numbers = itertools.count()

    def _store(self, kind, content):
        whole = b"%s %d\0%s" % (kind, len(content), content)
        name = hashlib.sha1(whole).hexdigest()
        path = self.git_dir / "objects" / name[:2] / name[2:]
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(zlib.compress(whole, 1))
        return name

    def tree(self, files):
        """`files` are names without a slash, and their text."""
        lines = []
        for name, text in sorted(files.items()):
            lines.append(
                b"100644 %s\0%s" % (name.encode(), bytes.fromhex(self._store(b"blob", text.encode())))
            )
        return self._store(b"tree", b"".join(lines))

    def commit(self, files, *parents):
        header = [f"tree {self.tree(files)}", *(f"parent {parent}" for parent in parents)]
        header += [f"author {_PERSON}", f"committer {_PERSON}"]
        return self._store(b"commit", "\n".join([*header, "", f"commit {next(self.numbers)}\n"]).encode())

    def tree_of(self, commit):
        whole = zlib.decompress((self.git_dir / "objects" / commit[:2] / commit[2:]).read_bytes())
        return whole.partition(b"\0tree ")[2][:40].decode()

    def move(self, branch, old, new, reason):
        """Move the branch and add to its reflog. With no `old`, the branch starts afresh."""
        (self.git_dir / "refs/heads" / branch).write_text(f"{new}\n")
        with open(self.git_dir / "logs/refs/heads" / branch, "a" if old else "w") as log:
            log.write(f"{old or '0' * 40} {new} {_PERSON}\t{reason}\n")
