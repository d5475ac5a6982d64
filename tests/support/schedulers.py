"""Shell scripts that stand in for the schedulers. They keep their state in HOME."""

import shlex
import sys

_RUN_AGENT = """
import os, plistlib, subprocess, sys
job = plistlib.load(open(sys.argv[1], "rb"))
errors = open(job.get("StandardErrorPath", os.devnull), "a")
subprocess.run(job["ProgramArguments"], env=job["EnvironmentVariables"], cwd="/", stderr=errors)
"""

STAND_INS = {
    "crontab": """
        [ ! -e "$HOME/denied" ] || { echo "You are not allowed to use this program" >&2; exit 1; }
        [ "$1" = -l ] || exec cat >"$HOME/crontab"
        cat "$HOME/crontab" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }
    """,
    "systemctl": """
        case $2 in
        enable) echo "$*" >"$HOME/timer" ;;
        disable) rm "$HOME/timer" ;;
        is-active) test -e "$HOME/timer" ;;
        esac
    """,
    # A job that is loaded runs at once, as RunAtLoad asks.
    "launchctl": f"""
        case $1:$2 in
        print:gui/*/*) test -e "$HOME/agent" ;;
        print:*) test ! -e "$HOME/logged-out" ;;
        bootout:*) rm "$HOME/agent" ;;
        bootstrap:*)
            test ! -e "$HOME/agent" && echo "$3" >"$HOME/agent" || exit 5
            test -e "$HOME/stalled" || {shlex.join([sys.executable, "-I", "-c", _RUN_AGENT])} "$3" ;;
        esac
    """,
}
