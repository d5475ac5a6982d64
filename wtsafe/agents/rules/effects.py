"""What an allowed call is about to do, which the hook has to remember or prepare for."""

from typing import Literal, NamedTuple


class Discard(NamedTuple):
    """A git command that throws work away in the caller's own tree."""

    root: str
    cwd: str
    verb: str
    files: Literal["tracked", "untracked", "ignored"]  # with "ignored", the untracked go too
    paths: list[str]  # none: all
    new_tip: str = ""  # where it moves the branch
    repositories: bool = False  # untracked ones go too


class Push(NamedTuple):
    """A `git stash push`."""

    root: str
    cwd: str
    paths: list[str]  # none: all
    untracked: bool  # it takes untracked files too
    predictable: bool  # it will find the changes that the tree has now


class Effects:
    def __init__(self) -> None:
        self.written: list[str] = []  # the roots of trees
        self.cleared: list[str] = []  # those in which git may have left no changes by now
        self.created: list[str] = []  # branches given to `wtsafe create`
        self.taken_over: list[str] = []  # the roots of trees that were other sessions'
        self.renamed: list[str] = []  # the roots of trees whose branch gets another name
        self.discards: list[Discard] = []
        self.stashed: list[Push] = []  # not popped yet
        self.sorts_processes = False  # it has asked in which folder a process runs
        self.keeps_hooks = False  # it edits a tool's settings, and leaves their hooks alone
        self.listed_crontab = False
        self.filters_us_out = False  # since then, it has dropped the lines that name wtsafe
        self.pops_in = ""  # the root of the tree in which a push is popped again
