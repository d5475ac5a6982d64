"""How far a branch's work has reached a target, file by file.

Both sides take a file through a row of versions after they part. The branch's row is followed for as long
as the target, in the same order, makes the same changes, by whichever commits. What comes after is pending.
What came before must not have been undone since. docs/landing.md has the rules in words.
"""

import functools
import itertools
from dataclasses import dataclass, field

from wtsafe.branches import own_commits
from wtsafe.branches.hunks import FileChange, Lines
from wtsafe.branches.own_commits import Branch
from wtsafe.git import versions
from wtsafe.git.versions import ABSENT, Edit, Graph, Version
from wtsafe.project import Project
from wtsafe.state import landings

# For the versions of all the files that both sides changed. The largest are compared only as wholes.
_MAX_BYTES = 64 << 20


@dataclass
class FileHistory:
    path: str
    # The branch's edits since the two parted, and its own edits from before that. Oldest first.
    edits: list[Edit] = field(default_factory=list)
    shared_edits: list[Edit] = field(default_factory=list)
    target_edits: list[Edit] = field(default_factory=list)
    at_fork: Version | None = None

    @property
    def ours(self) -> list[Version]:
        assert self.at_fork
        return [self.at_fork, *(edit.after for edit in self.edits)]

    @property
    def theirs(self) -> list[Version]:
        assert self.at_fork
        return [self.at_fork, *(edit.after for edit in self.target_edits)]


@dataclass(frozen=True)
class FileProgress:
    history: FileHistory
    taken: int  # how many of the branch's edits the target has had
    base: Version  # the way from this version to the branch's is still to land
    undone: bool = False  # the target had some of the work, and took it back...
    gone: bool = False  # ...all of it, and cleanly

    @property
    def pending(self) -> bool:
        return self.base != self.history.ours[-1]


class Comparison:
    """A branch against a target. It writes nothing, and reads no more than each question needs."""

    def __init__(self, project: Project, branch: Branch, target: str) -> None:
        self.project = project
        self.branch = branch
        self.target = target
        self.commits: Graph = {}  # that only the branch has
        self._target_commits: Graph = {}
        self.fork = self._part()  # None if they share no history
        self._progress: dict[str, FileProgress] = {}
        self._split: dict[str, Lines] = {}

    def _part(self) -> str | None:
        tip, git = self.branch.tip, self.project.git
        if tip == self.target:
            return tip
        options = ("--topo-order", "--parents", "--left-right", "--boundary")
        shared = []
        for line in git("rev-list", *options, f"{tip}...{self.target}", "--").splitlines():
            commit, *parents = line[1:].split()
            if line[0] == "<":
                self.commits[commit] = parents
            elif line[0] == ">":
                self._target_commits[commit] = parents
            else:
                shared.append(commit)
        if not self.commits:
            return tip
        if not self._target_commits:
            return self.target
        if len(shared) == 1:
            return shared[0]
        return git.maybe("merge-base", tip, self.target)

    @functools.cached_property
    def line(self) -> list[str]:
        """The branch's commits along first parents, oldest first."""
        found = []
        commit = self.branch.tip
        while commit in self.commits:
            found.append(commit)
            commit = next(iter(self.commits[commit]), "")
        return found[::-1]

    @functools.cached_property
    def target_line(self) -> list[str]:
        """The commits that lead from the fork to the target, along first parents where those do."""
        after_fork = {self.fork}
        for commit, parents in reversed(self._target_commits.items()):
            if after_fork.intersection(parents):
                after_fork.add(commit)
        found = []
        commit = self.target
        while commit != self.fork:
            found.append(commit)
            commit = next(parent for parent in self._target_commits[commit] if parent in after_fork)
        return found[::-1]

    @functools.cached_property
    def shared_commits(self) -> Graph:
        """The branch's own commits that are in the target's history. Only a later commit can undo them."""
        if self.fork is None or not self.target_line:
            return {}
        first_parent = self._target_commits[self.target_line[0]][0]
        merged_into = None if first_parent == self.fork else first_parent
        return own_commits.shared(self.project, self.branch, self.fork, merged_into)

    @functools.cached_property
    def landings(self) -> list[landings.LandingRecord]:
        """The landings that copied one of the branch's commits to the target, whichever branch they named."""
        records = landings.read_own(self.project.state)
        return [
            each for each in records if each.source in self.commits and each.commit in self._target_commits
        ]

    @functools.cached_property
    def files(self) -> list[FileHistory]:
        """Every file that the branch has touched."""
        assert self.fork
        steps = [(commit, parents[0]) for commit, parents in reversed(self.shared_commits.items())]
        # A branch's first commit has no parent if a merge brought in an unrelated history.
        steps += [(commit, self.commits[commit][0]) for commit in self.line if self.commits[commit]]
        files: dict[str, FileHistory] = {}
        for edit in versions.edits(self.project.git, steps):
            if edit.commit not in self.shared_commits:
                files.setdefault(edit.path, FileHistory(edit.path)).edits.append(edit)
            elif own := self._own_part(edit):
                files.setdefault(edit.path, FileHistory(edit.path)).shared_edits.append(own)
        self._find_versions_at_fork(files)
        if self.has_merges:
            for file in files.values():
                self._set_aside_edits_before_merges(file)
        # What a merge only brought along is not the branch's work.
        touched = {path: file for path, file in files.items() if file.shared_edits or file.edits}
        self._follow_target(touched)
        return list(touched.values())

    def _own_part(self, edit: Edit) -> Edit | None:
        """A merge's own work in a file is how that differs from the version that it merged in."""
        parents = self.commits.get(edit.commit) or self.shared_commits[edit.commit]
        if len(parents) == 1:
            return edit
        return self._against_merged.get((edit.commit, edit.path))

    @functools.cached_property
    def _against_merged(self) -> dict[tuple[str, str], Edit]:
        graph = self.shared_commits | {commit: self.commits[commit] for commit in self.line}
        steps = [(commit, parents[1]) for commit, parents in graph.items() if len(parents) > 1]
        return {(edit.commit, edit.path): edit for edit in versions.edits(self.project.git, steps)}

    def _find_versions_at_fork(self, files: dict[str, FileHistory]) -> None:
        assert self.fork
        if self.line and self.commits[self.line[0]] == [self.fork] and not self.has_merges:
            for file in files.values():
                file.at_fork = file.edits[0].before if file.edits else None
        elif files or self.has_merges:
            steps = [(self.branch.tip, self.fork)] if self.line else []
            net = {edit.path: edit for edit in versions.edits(self.project.git, steps)}
            for path, edit in net.items():
                file = files.setdefault(path, FileHistory(path))
                file.edits = file.edits or [edit]
                file.at_fork = edit.before
            for file in files.values():
                if file.at_fork is None and file.edits:
                    file.at_fork = file.edits[-1].after
        # The rest have only shared edits. They matter only if the target edits them, which tells the version.
        for file in files.values():
            file.at_fork = file.at_fork or file.shared_edits[-1].after

    def _set_aside_edits_before_merges(self, file: FileHistory) -> None:
        """Start the file's edits at the fork's version. Earlier ones count with what both sides share."""
        merges = {commit for commit in self.line if len(self.commits[commit]) > 1}
        last_merge = max(map(self.line.index, merges), default=0)
        start = 0
        for index, edit in enumerate(
            file.edits[: _count_until(file.edits, self.line, self.line[last_merge])]
        ):
            if edit.after == file.at_fork:
                start = index + 1
            elif edit.commit in merges:
                # The versions before it lack what it brought, so they can't be compared with the fork's.
                start = index
        for edit in file.edits[:start]:
            if edit.commit not in self._inherited and (own := self._own_part(edit)):
                file.shared_edits.append(own)
        file.edits = file.edits[start:]

    def _follow_target(self, files: dict[str, FileHistory]) -> None:
        if not files:
            return
        assert self.fork
        steps = list(zip(self.target_line, [self.fork, *self.target_line], strict=False))
        edits = versions.edits(self.project.git, steps, files)
        if any(self._may_be_rename(edit, files) for edit in edits):
            edits = versions.edits(self.project.git, steps, renames=True)
        # The names under which the target has the files just now.
        named = {path: [file] for path, file in files.items()}
        for edit in edits:
            for file, own_edit in self._spread(edit, named):
                if not file.target_edits and not file.edits:
                    file.at_fork = own_edit.before
                file.target_edits.append(own_edit)

    @staticmethod
    def _may_be_rename(edit: Edit, files: dict[str, FileHistory]) -> bool:
        if edit.after.mode != ABSENT or edit.path not in files:
            return False
        return files[edit.path].ours[-1].mode != ABSENT

    @staticmethod
    def _spread(edit: Edit, named: dict[str, list[FileHistory]]) -> list[tuple[FileHistory, Edit]]:
        """The edit as each of the branch's files sees it. A file that the target renames is followed."""
        if edit.new_path == edit.path:
            return [(file, edit) for file in named.get(edit.path, ())]
        absent = Version(ABSENT, "0" * len(edit.after.blob))
        seen = [(file, edit._replace(before=absent)) for file in named.get(edit.new_path, ())]
        for file in named.pop(edit.path, ()):
            # The branch may have made the same rename.
            follows = file.ours[-1].mode != ABSENT
            seen.append((file, edit if follows else edit._replace(after=absent)))
            named.setdefault(edit.new_path if follows else edit.path, []).append(file)
        return seen

    @property
    def has_merges(self) -> bool:
        return any(len(parents) > 1 for parents in self.commits.values())

    def progress(self, file: FileHistory) -> FileProgress:
        if file.path not in self._progress:
            self._progress[file.path] = self._judge(file)
        return self._progress[file.path]

    def _judge(self, file: FileHistory) -> FileProgress:
        ours, theirs = file.ours, file.theirs
        if not file.target_edits:
            return FileProgress(file, 0, ours[0])
        arrivals = self._arrivals(file)
        last_taken = arrivals[-1][0]
        for taken, arrival in arrivals:
            runs = self._landed_runs(file, taken)
            # The earlier runs lie before the fork, and are looked at once.
            for olds, new in runs[-1:] if taken else runs:
                # The target must not have gone back to any version that the branch has replaced.
                changes = [FileChange(old, new, self._read) for old in dict.fromkeys(olds) if old != new]
                undone = [each for each in changes if _is_undone(each, theirs[arrival:], ours[taken:])]
                if not undone:
                    continue
                clean = [change.old for change in undone if change.is_gone_from(theirs[-1])]
                base = theirs[-1] if theirs[-1] in olds else next(iter(clean), undone[0].old)
                return FileProgress(file, last_taken, base, undone=True, gone=olds[0] in clean)
        return FileProgress(file, last_taken, ours[last_taken])

    def _arrivals(self, file: FileHistory) -> list[tuple[int, int]]:
        """Each of the branch's versions that the target has had, with the target's version that had it."""
        ours, theirs = file.ours, file.theirs
        recorded = self._recorded(file)
        found = [(0, 0)]
        for index in range(1, len(ours)):
            taken, arrival = found[-1]
            if index in recorded:
                # What seemed to arrive later than this did so by chance.
                found = [pair for pair in found if pair[1] <= recorded[index]]
                found.append((index, recorded[index]))
                continue
            change = FileChange(ours[taken], ours[index], self._read)
            if change.old == change.new:
                continue
            later = range(arrival, len(theirs))
            # Looking for the very same version first spares most files the reading of their lines.
            same = (place for place in later if theirs[place] == change.new)
            among_others = (place for place in later if change.is_in(theirs[place]))
            if (place := next(itertools.chain(same, among_others), None)) is not None:
                found.append((index, place))
        return found

    def _recorded(self, file: FileHistory) -> dict[int, int]:
        """The same, by the record of landings, which knows of a copy that git had to adapt."""
        found: dict[int, int] = {}
        for landing in self.landings:
            # A record without `onto` is from a release that sometimes landed too little.
            if landing.onto and landing.source in self.line and landing.commit in self.target_line:
                taken = _count_until(file.edits, self.line, landing.source)
                found.setdefault(taken, _count_until(file.target_edits, self.target_line, landing.commit))
        return found

    def _landed_runs(self, file: FileHistory, taken: int) -> list[tuple[list[Version], Version]]:
        """Each unbroken run of the branch's own edits that has landed: its earlier versions, and its last."""
        ours = file.ours
        steps = [(edit.before, edit.after) for edit in file.shared_edits]
        for index, edit in enumerate(file.edits[:taken]):
            # Once a parent's work has landed, what becomes of it is the parent's affair.
            if edit.commit not in self._inherited:
                steps.append((ours[index], ours[index + 1]))
        runs: list[list[Version]] = []
        for before, after in steps:
            if not runs or runs[-1][-1] != before:
                runs.append([before])
            runs[-1].append(after)
        return [(run[:-1], run[-1]) for run in runs]

    @functools.cached_property
    def _inherited(self) -> set[str]:
        return versions.reach(self.commits, self.branch.made_at)

    def has_own_landed_work(self, progress: FileProgress) -> bool:
        runs = self._landed_runs(progress.history, progress.taken)
        return any(olds[0] != new for olds, new in runs)

    def copies(self) -> list[str]:
        """The target's commits that brought it the branch's own edits, and touch no other file."""
        found = set()
        for file in self.files:
            for taken, arrival in self._arrivals(file) if file.target_edits else ():
                if taken and arrival and file.edits[taken - 1].commit not in self._inherited:
                    found.add(file.target_edits[arrival - 1].commit)
        steps = [(commit, self._target_commits[commit][0]) for commit in found]
        own_paths = {file.path for file in self.files}
        for edit in versions.edits(self.project.git, steps):
            if edit.path not in own_paths:
                found.discard(edit.commit)
        return sorted(found)

    def _read(self, version: Version) -> Lines | None:
        if version.mode == ABSENT:
            return ()
        if not version.has_content:
            return (version.blob.encode(),)
        if version.blob not in self._split:
            content = self._contents.get(version.blob)
            if content is None:
                return None
            is_binary = b"\0" in content[:8000]
            self._split[version.blob] = (content,) if is_binary else tuple(content.splitlines(keepends=True))
        return self._split[version.blob]

    @functools.cached_property
    def _contents(self) -> dict[str, bytes]:
        wanted: set[Version] = set()
        for file in self.files:
            only_copied = file.theirs == file.ours and not file.shared_edits
            if file.target_edits and not only_copied:
                wanted.update(file.ours, file.theirs)
                for edit in file.shared_edits:
                    wanted.update((edit.before, edit.after))
        blobs = [version.blob for version in wanted if version.has_content]
        return versions.read_blobs(self.project.git, blobs, _MAX_BYTES)


def _is_undone(change: FileChange, on_target: list[Version], on_branch: list[Version]) -> bool:
    """Whether the target's versions take back a part of the change that the branch's own never do."""
    parts = change.undone(on_target)
    for version in on_branch if parts else ():
        parts -= change.undone([change.new, version])
    return bool(parts)


def _count_until(edits: list[Edit], line: list[str], last: str) -> int:
    """How many of these edits were made by the commits of `line` up to `last`."""
    commits = set(line[: line.index(last) + 1])
    return sum(edit.commit in commits for edit in edits)
