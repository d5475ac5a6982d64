"""Which paths git's ignore rules match."""

import os
from collections.abc import Sequence

from wtsafe.git.gateway import Git, GitError, nul_separated


def ignored(git: Git, paths: Sequence[str], *, tracked_too: bool = False, check: bool = False) -> list[str]:
    """Those of these relative paths that git ignores, in their order. End a folder's name with a slash.

    A tracked file counts only with `tracked_too`. If git fails, `check` raises GitError; otherwise the
    answer holds what git had found by then.
    """
    if not paths:
        return []
    args = ["check-ignore", "-z", "--stdin"]
    if tracked_too:
        args.append("--no-index")
    # With "./", a name that starts with a colon is no pathspec magic.
    result = git.run(*args, input=nul_separated([f"./{path}" for path in paths]), check=False)
    # Status 1 only means that none is ignored.
    if check and result.status > 1:
        raise GitError(tuple(args), git.folder, result)
    return [path.removeprefix("./") for path in os.fsdecode(result.out).split("\0") if path]
