"""What an agent is told: where it is, and what it may touch."""

import json
from pathlib import Path

from wtsafe import layout
from wtsafe.agents import payloads
from wtsafe.agents.payloads import Json
from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.state import confined

# In the git folder of a sub-agent's tree: what its parent had not committed when the tree was made.
ORIGIN_FILE = "wtsafe-agent.json"
VERSION = 1
MAX_LISTED = 40

INSTRUCTIONS = """\
Several agents work on this repository at once, so its main checkout is shared: read it, but never edit,
commit or switch branches there. Before you change anything, get a tree of your own, with its own
dependencies: `WT=$(wtsafe create BRANCH) && cd "$WT"`. If you are in one already, stay in it, and stay on
its branch. Leave other agents' trees alone, don't link or copy their `node_modules`, and don't use
`git stash`, which all trees share. Commit your work, and report the branch: `wtsafe land BRANCH` puts it
on the protected branch. If wtsafe refuses something, run the command that it suggests."""


def answer(event: str, context: str) -> Json:
    """The hook's answer that adds `context` to the agent's conversation."""
    if not context:
        return {}
    if event in ("sessionStart", "postToolUse"):  # Cursor
        return {"additional_context": context}
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}


def describe(tool: str, payload: Json) -> str:
    """What to tell an agent about the folder that it starts in. Empty where wtsafe has nothing to say."""
    places = Checkouts(payloads.folder(payload), payloads.caller(payload, tool))
    here = places.at(places.cwd)
    if here is None:
        return ""
    if places.is_off_limits(here) or not here.checkout.linked:
        return _describe_read_only(tool, here)
    lines = _describe_own_tree(here)
    if "agent_id" in payload and (origin := _origin(here)):
        lines.append(origin)
    return "\n".join(lines)


def _describe_read_only(tool: str, here: Place) -> str:
    what = "the shared checkout" if here.shared else "not your tree"
    return (
        f"wtsafe: {here.root} is {what}, and other agents depend on it. You may read, fetch and "
        "fast-forward here; edits, commits and branch switches are refused. To change anything, first "
        f'get a tree of your own: WT=$(wtsafe create BRANCH) && cd "$WT". {payloads.TRANSLATORS[tool].about_cd} '
        f"`wtsafe list` shows the trees. {how_to_finish(here, 'BRANCH')}"
    )


def how_to_finish(here: Place, branch: str) -> str:
    if _merges_by_pull_request(here):
        return f"This project merges by pull request: push {branch}, and open one. Don't run `wtsafe land`."
    return f"`wtsafe land {branch}` puts it on {here.policy.protected}."


def _merges_by_pull_request(here: Place) -> bool:
    shared = checkouts.shared_checkout(here) or here
    configs = (Path(shared.root, layout.REPO_CONFIG), layout.user_config())
    # Loading the config is slow, and few set this key.
    if not any("enabled" in checkouts.read_file(path) for path in configs):
        return False
    from wtsafe.project import Project

    return not Project.open(here.root, despite_config=True).config.land.enabled


def _describe_own_tree(here: Place) -> list[str]:
    branch = here.head()
    if not branch and here.tree:
        branch = here.tree.branch
    position = f"on the branch {branch}. Stay on it." if branch else "on a detached HEAD."
    read_only = "other agents' trees"
    if shared := checkouts.shared_checkout(here):
        read_only = f"the shared checkout ({shared.root}) and {read_only}"
    lines = [
        f"wtsafe: you are in your own tree, {here.root}, {position}",
        f"Edit and commit only here. You may read, but not change, {read_only}. "
        "Don't link or copy their node_modules, and don't use git stash, which all trees share. "
        "End your processes with `wtsafe stop`, never by name.",
    ]
    if confined.caller:
        lines.append('You are confined: "Read-only file system" means that a path is not yours to change.')
    if _merges_by_pull_request(here):
        lines.append(how_to_finish(here, branch or "your branch"))
    if here.tree is None:
        lines.append("`wtsafe adopt` gives this worktree its own dependencies.")
    else:
        lines.append("If a git command discards work that you need, `wtsafe restore` lists what was saved.")
    return lines


def origin_text(parent: Path, uncommitted: list[str]) -> str:
    """The content of ORIGIN_FILE."""
    fields = {"parent": str(parent), "uncommitted": uncommitted[:MAX_LISTED], "count": len(uncommitted)}
    return json.dumps({"version": VERSION, **fields}) + "\n"


def _origin(here: Place) -> str:
    try:
        origin = json.loads(checkouts.read_file(here.checkout.git_dir / ORIGIN_FILE))
    except ValueError:
        return ""
    if not isinstance(origin, dict) or origin.get("version") != VERSION:
        return ""
    text = f"This tree starts from the HEAD of {origin['parent']}. Commit your work, and report the branch."
    if origin["count"]:
        more = origin["count"] - len(origin["uncommitted"])
        names = ", ".join(json.dumps(name[:200], ensure_ascii=False) for name in origin["uncommitted"])
        text += f"\nIt lacks the uncommitted changes there, which you can read in that folder: {names}"
        text += f", and {more} more." if more else "."
    return text
