"""Seeing what is synced to disk, and when."""

import os


class Syncs:
    """Notes each file that this process syncs, by its inode, which a rename keeps."""

    def __init__(self, monkeypatch):
        self.inodes = set()
        self.monkeypatch = monkeypatch
        monkeypatch.setattr(os, "fsync", lambda descriptor: self.inodes.add(os.fstat(descriptor).st_ino))

    def missing(self, *paths):
        assert paths
        return [path for path in paths if path.stat().st_ino not in self.inodes]

    def before(self, module, name, paths):
        """At each call of a function that deletes, note which of `paths()` are not synced yet."""
        original, seen = getattr(module, name), []

        def checked(*args, **options):
            seen.append(self.missing(*paths()))
            return original(*args, **options)

        self.monkeypatch.setattr(module, name, checked)
        return seen


def files_in(*folders):
    return [path for folder in folders for path in folder.rglob("*") if path.is_file()]
