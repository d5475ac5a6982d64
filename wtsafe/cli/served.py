"""Serves one command line for a confined caller. The broker starts this outside, on the caller's streams."""

import json
import sys
from pathlib import Path

from wtsafe import layout
from wtsafe.state import confined
from wtsafe.system import busy, process


def main(tree: str, caller_pid: str, notes_descriptor: str, *args: str) -> int:
    checkout = layout.checkout_at(Path(tree))
    # Once its tree has been removed, the caller owns nothing.
    git_dir = checkout.git_dir if checkout else Path(tree, ".git")
    confined.caller = confined.ConfinedCaller(layout.PrivateState(git_dir), Path(tree))
    busy.asked_by = int(caller_pid)
    process.shell_prefix = process.isolated_python(confined.LAUNCHER)
    try:
        if args[0] == "hook":
            from wtsafe.commands.hook.main import main as hook

            return hook(list(args[1:]))
        from wtsafe.cli import confined_rules

        return confined_rules.run(confined.caller, list(args))
    finally:
        with open(int(notes_descriptor), "w") as stream:
            json.dump(confined.notes, stream)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
