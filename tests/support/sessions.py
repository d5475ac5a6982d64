"""An agent's session, as the hook sees it."""

import os
import time

from tests.support import payloads
from tests.support.repos import run


class Session:
    def __init__(self, name, cwd):
        self.name = name
        self.cwd = cwd

    def event(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self.name, "cwd": os.fspath(self.cwd)}
        return payloads.ask("claude", {**payload, **fields})

    def refusal(self, script, **fields):
        """Ask only. The script is not run."""
        payload = payloads.shell("claude", script, os.fspath(self.cwd))
        return payloads.refusal("claude", {**payload, "session_id": self.name, **fields})

    def may_write(self, tree, **fields):
        return self.refusal(f"touch {os.fspath(tree)}/x", **fields) is None

    def begin(self, script):
        assert self.refusal(script) is None
        time.sleep(0.02)  # a file's time is only as fine as the kernel's tick

    def end(self):
        """What the agent is told after its call."""
        answer = self.event("PostToolUse", tool_name="Bash")
        return answer["hookSpecificOutput"]["additionalContext"] if answer else ""

    def run(self, script):
        self.begin(script)
        run("bash", "-c", script, cwd=self.cwd)
        return self.end()
