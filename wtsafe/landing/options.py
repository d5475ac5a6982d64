"""What a caller asks of a landing, and the ways in which one can stop."""

from typing import Literal

from wtsafe.model import Record


class LandOptions(Record, frozen=True, kw_only=True):
    check: str = ""
    squash: bool = False
    push: bool = False
    timeout: float | None = (
        None  # seconds for the check, for each command that sets its tree up, and for the push
    )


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
