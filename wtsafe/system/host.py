"""What differs from one machine to the next.

`native` is `linux` or `macos`. The two offer the same names, and no other module asks which system this is.
"""

import contextlib
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

if sys.platform == "darwin":
    from wtsafe.system import macos as native
elif sys.platform == "linux":
    from wtsafe.system import linux as native
else:
    raise ImportError("only Linux and macOS are supported. On Windows, run it inside WSL.")

__all__ = ["if_readable", "native", "user_name", "variable_of"]


def user_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def if_readable() -> contextlib.suppress:
    """For a look at another process, which may end or refuse at any step."""
    import psutil

    return contextlib.suppress(psutil.Error, OSError, *native.PSUTIL_ERRORS)


def variable_of(process: "psutil.Process", name: str) -> str | None:
    """One of a process's environment variables. None if it is unset, or can't be read."""
    with if_readable():
        return process.environ().get(name)
    return None
