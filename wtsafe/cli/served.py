"""Serves one command line for a confined caller. The broker starts this outside, on the caller's streams."""

import json
import os
import signal
import sys
from pathlib import Path

from wtsafe import layout
from wtsafe.state import confined
from wtsafe.system import busy, process
from wtsafe.system import linux_namespaces as kernel


def main(settings_json: str, *args: str) -> int:
    """The settings are those of `BrokeredCall`."""
    settings = json.loads(settings_json)
    kernel.die_with_parent(signal.SIGTERM)
    if os.getppid() != settings["broker"]:
        return 1
    caller = confined.ConfinedCaller(layout.PrivateState(Path(settings["git_dir"])), Path(settings["tree"]))
    confined.caller = caller
    busy.asked_by = settings["caller"]
    busy.helpers = settings["helpers"]
    process.shell_prefix = process.module_command(confined.LAUNCHER)
    try:
        return _serve(caller, list(args))
    finally:
        with open(settings["notes"], "w") as stream:
            json.dump(confined.notes, stream)


def _serve(caller: confined.ConfinedCaller, args: list[str]) -> int:
    if args[0] == "hook":
        from wtsafe.commands.hook.main import main as hook

        return hook(args[1:])
    from wtsafe.cli import confined_rules, output

    had_its_tree = not caller.has_lost_its_tree()
    status = confined_rules.run(caller, args)
    if had_its_tree and caller.has_lost_its_tree():
        output.say(
            f"wtsafe: with its tree gone, git no longer works in this confinement. {confined.START_AGAIN}"
        )
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
