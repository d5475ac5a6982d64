"""Every failure that a user should read about: a code for programs, a cause, and the next step."""


class WtsafeError(Exception):
    """The operation failed."""

    exit_code = 1

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message

    def __reduce__(self) -> tuple[object, ...]:
        # Pickle's own way calls the class with `args`, which a subclass's constructor may not take.
        return _unpickle, (type(self), self.args), self.__dict__


def _unpickle(kind: type[WtsafeError], args: tuple[object, ...]) -> WtsafeError:
    return kind.__new__(kind, *args)


class UsageError(WtsafeError):
    """The arguments or the config are wrong."""

    exit_code = 2


class Refused(WtsafeError):
    """Going on would harm someone's work."""

    exit_code = 3


class Inconclusive(WtsafeError):
    """A check had no evidence to give a verdict on."""

    exit_code = 4


def newer_format(what: object, version: object) -> WtsafeError:
    """The error for stored state that a later release wrote. Such state is always left alone."""
    return WtsafeError(
        "newer_format",
        f"{what} was written by a newer wtsafe (format {version}), and was left alone.",
        "Upgrade wtsafe, then run the command again.",
    )


def outside_locale(error: UnicodeEncodeError) -> WtsafeError:
    """For text, such as a configured command, that the system can't be given in this locale."""
    return WtsafeError(
        "bad_encoding",
        f"your locale's encoding, {error.encoding}, lacks the character {error.object[error.start]!a}.",
        "Set PYTHONUTF8=1 or use a UTF-8 locale, then run the command again.",
    )


def wrap(error: WtsafeError | OSError) -> WtsafeError:
    """Either kind of failure, as one that a user can read."""
    return from_os_error(error) if isinstance(error, OSError) else error


def from_os_error(error: OSError) -> WtsafeError:
    """Put a failed system call in the user's terms."""
    import errno

    cause = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return WtsafeError(
            "disk_full", cause, "Free some space (try `wtsafe gc`), then run the command again."
        )
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return WtsafeError("not_writable", cause, "Run the command as a user who may write there.")
    return WtsafeError("os_error", cause, "Fix that, then run the command again.")
