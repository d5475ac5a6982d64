"""What a caller asks of a landing, and what can become of one."""

from typing import Literal

from wtsafe.model import Record
from wtsafe.rescue.records import Rescue

_SHARED_BY_A_BATCH = ("batch", "check", "push", "timeout", "keep_failed", "confined")


class LandOptions(Record, frozen=True, kw_only=True):
    check: str = ""
    squash: bool = False
    message: str = ""  # for a squash; empty for the commits' own messages
    push: bool = False
    # Seconds for the check, for each command that sets its tree up, and for the push.
    timeout: float | None = None
    batch: bool = False
    keep_failed: bool = False
    owner: str = ""  # who is landing
    takeover: bool = False
    confined: bool = False  # the caller is, so the check must be

    def can_share_a_check_with(self, other: "LandOptions") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in _SHARED_BY_A_BATCH)


class Landing(Record, frozen=True):
    branch: str
    outcome: Literal["landed", "conflict", "check_failed", "refused", "would_land"]
    commit: str | None  # the commit with which the protected branch got the work
    detail: str = ""
    files: tuple[str, ...] = ()  # that conflict, or are in the way
    output: str = ""  # the end of what the check or a hook printed
    removed: bool = False
    commits: tuple[str, ...] = ()  # in a dry run, the subjects of those that would land
    lockfiles: tuple[str, ...] = ()  # that it changed, of what is installed in the shared checkout
    kept_tree: str | None = None  # with --keep-failed, the tree in which the check failed
    rescue: Rescue | None = None  # what the removal saved
    restore_command: str | None = None
    log: str | None = None  # the file with a failed check's full output


class Stopped(Exception):
    """This branch won't land, and nothing has changed."""

    def __init__(
        self,
        outcome: Literal["conflict", "check_failed", "refused"],
        detail: str,
        files: list[str] | None = None,
        output: str = "",
    ) -> None:
        super().__init__(outcome, detail, files, output)
        self.outcome = outcome
        self.detail = detail
        self.files = files or []
        self.output = output
        self.kept_tree: str | None = None
        self.log: str | None = None

    def as_result(self, branch: str) -> Landing:
        files = tuple(self.files)
        return Landing(
            branch,
            self.outcome,
            None,
            self.detail,
            files,
            self.output,
            kept_tree=self.kept_tree,
            log=self.log,
        )
