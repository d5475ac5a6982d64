"""The merge commits that `sync` makes. `land` knows them by a line in their message."""

from wtsafe.git.gateway import Git

_TRAILER = "Merged-by: wtsafe sync"


def message(branch: str, parent: str) -> str:
    return f"Merge branch '{parent}' into {branch or 'HEAD'}\n\n{_TRAILER}\n"


def any_between(git: Git, target: str, tip: str) -> bool:
    return bool(git("rev-list", "-1", "--merges", "--fixed-strings", f"--grep={_TRAILER}", tip, f"^{target}"))
