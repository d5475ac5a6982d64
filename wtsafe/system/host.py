"""What differs from one machine to the next.

`native` is `linux` or `macos`. The two offer the same names, and no other module asks which system this is.
"""

import os
import sys

if sys.platform == "darwin":
    from wtsafe.system import macos as native
elif sys.platform == "linux":
    from wtsafe.system import linux as native
else:
    raise ImportError("only Linux and macOS are supported. On Windows, run it inside WSL.")

__all__ = ["native", "user_name"]


def user_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())
