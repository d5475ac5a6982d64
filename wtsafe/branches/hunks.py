"""Following one change to one file, hunk by hunk, through later versions of that file."""

import difflib
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wtsafe.git.versions import Version

Lines = tuple[bytes, ...]
# A version's lines; None if it is too large to compare.
Reader = Callable[[Version], Lines | None]

_MODE = -1  # stands among the hunks' numbers for a file's mode, and so for whether it exists


class Hunk(NamedTuple):
    """The old file's lines from `start` up to `end` become `lines`."""

    start: int
    end: int
    lines: Lines


class FileChange:
    """The change from one version of a file to another."""

    def __init__(self, old: Version, new: Version, read: Reader) -> None:
        self.old = old
        self.new = new
        self._read = read
        self._diffs: dict[Version, list[Hunk]] = {}

    def is_in(self, version: Version) -> bool:
        """Whether that version has the whole change, word for word. It may have other changes too."""
        if self.new == version:
            return True
        if self.old.mode != self.new.mode and version.mode != self.new.mode:
            return False
        if self.old.blob == self.new.blob:
            return True
        if version.blob == self.old.blob or not self._comparable([version]):
            return False
        # The quick test first, since comparing a lockfile is slow.
        if not self._added <= set(self._lines(version)):
            return False
        return all(self._text(hunk, version) == hunk.lines for hunk in self._hunks)

    def undone(self, versions: Sequence[Version]) -> set[int]:
        """The parts of the change that the first of these versions has, and that were taken back by the last.

        Lines that were rewritten are not taken back: that is work on top of the change. Lines are taken
        back when they go, or the old ones return, and nothing new comes in their place.
        """
        if versions[0] == versions[-1] or self.is_in(versions[-1]):
            return set()
        parts = set()
        had_mode = versions[0].mode != self.old.mode
        if self.old.mode != self.new.mode and had_mode and versions[-1].mode == self.old.mode:
            parts.add(_MODE)
        if self.old.blob == self.new.blob:
            return parts
        if not self._comparable(versions):
            return self._undone_whole(versions) | parts
        for number, hunk in enumerate(self._hunks):
            if self._hunk_undone(hunk, versions):
                parts.add(number)
        return parts

    def is_gone_from(self, version: Version) -> bool:
        """Whether that version is as if the change had never been made."""
        if version == self.old:
            return True
        if version.mode != self.old.mode or not self._comparable([version]):
            return False
        old = self._lines(self.old)
        return all(self._text(hunk, version) == old[hunk.start : hunk.end] for hunk in self._hunks)

    def _undone_whole(self, versions: Sequence[Version]) -> set[int]:
        """Without lines to compare, any other content may have lost the change."""
        return set() if versions[-1].blob == versions[0].blob else {0}

    def _hunk_undone(self, hunk: Hunk, versions: Sequence[Version]) -> bool:
        old = self._lines(self.old)[hunk.start : hunk.end]
        kept_in = versions[0]  # the last version that had not taken it back
        undone = False
        for version in versions[1:]:
            kept, text = self._text(hunk, kept_in), self._text(hunk, version)
            if text in (kept, hunk.lines) or self._only_moved(hunk, kept_in, version):
                undone = False
            elif undone:
                undone = not _is_back(old, hunk.lines, kept, text)
            else:
                undone = _takes_back(old, hunk.lines, kept, text)
            if not undone:
                kept_in = version
        return undone

    def _only_moved(self, hunk: Hunk, earlier: Version, later: Version) -> bool:
        """Whether the lines that the hunk adds or removes are as many as before, if in another place."""
        old = self._lines(self.old)[hunk.start : hunk.end]
        telling = {*old, *hunk.lines} & self._recounted
        if not telling:
            return False
        before, after = Counter(self._lines(earlier)), Counter(self._lines(later))
        return all(before[line] == after[line] for line in telling)

    def _text(self, hunk: Hunk, version: Version) -> Lines:
        """What that version has in the place of the hunk's old lines."""
        old = self._lines(self.old)
        text: list[bytes] = []
        position = hunk.start
        for other in self._diff(version):
            if _meet(hunk, other):
                text += old[position : other.start] + other.lines
                position = max(position, other.end)
        return (*text, *old[position : hunk.end])

    def _comparable(self, versions: Sequence[Version]) -> bool:
        return all(self._read(version) is not None for version in (self.old, self.new, *versions))

    def _lines(self, version: Version) -> Lines:
        return self._read(version) or ()

    def _diff(self, version: Version) -> list[Hunk]:
        if version not in self._diffs:
            self._diffs[version] = _diff(self._lines(self.old), self._lines(version))
        return self._diffs[version]

    @property
    def _hunks(self) -> list[Hunk]:
        return self._diff(self.new)

    @functools.cached_property
    def _added(self) -> set[bytes]:
        return set(self._lines(self.new)) - set(self._lines(self.old))

    @functools.cached_property
    def _recounted(self) -> set[bytes]:
        """The lines of which the change leaves more, or fewer."""
        old, new = Counter(self._lines(self.old)), Counter(self._lines(self.new))
        return {*(old - new), *(new - old)}


def _takes_back(old: Lines, new: Lines, before: Lines, after: Lines) -> bool:
    """Whether going from `before` to `after` takes back some of the change from `old` to `new`."""
    if after == old:
        return True
    removed = _words(old) - _words(new)
    added = _words(new) - _words(old)
    came = _words(after) - _words(before)
    went = _words(before) - _words(after)
    if removed and came & removed and not removed - _words(after):
        return True
    if came - _words(old) - _words(new):
        return False
    return bool(came & removed or went & added)


def _is_back(old: Lines, new: Lines, kept: Lines, now: Lines) -> bool:
    """Whether `now` has as much of the change from `old` to `new` as `kept` had."""
    had = (_words(new) - _words(old)) & _words(kept)
    returned = (_words(now) - _words(kept)) & (_words(old) - _words(new))
    return bool(had) and not had - _words(now) and not returned


def _words(lines: Lines) -> Counter[bytes]:
    """The lines that are not blank, with how often each occurs."""
    return Counter(line for line in lines if line.strip())


def _meet(one: Hunk, other: Hunk) -> bool:
    """Whether they replace the same lines. An insertion meets whatever it touches."""
    if one.start == one.end or other.start == other.end:
        return one.start <= other.end and other.start <= one.end
    return one.start < other.end and other.start < one.end


def _diff(old: Lines, new: Lines) -> list[Hunk]:
    # Most of a file is the same at both ends, and the matcher is slow.
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    hunks = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            hunks.append(Hunk(head + start, head + end, new[new_start:new_end]))
    return hunks


def _common_length(one: Lines, other: Lines) -> int:
    for index, (left, right) in enumerate(zip(one, other, strict=False)):
        if left != right:
            return index
    return min(len(one), len(other))
