"""What the hook does around a call that it allows: claims, checkpoints, and the look at the shared checkout.

A note for each agent says when its shell call began, and what can only be done once that has run.
"""

from wtsafe.agents import claims, notes
from wtsafe.agents.rules import checkouts, stash
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.state import confined


class NoCheckpoint(Exception):
    """The call goes ahead, and what it discards was not saved."""


def before(places: Checkouts, *, is_shell: bool) -> None:
    effects = places.effects
    for tree in filter(None, map(places.at, effects.taken_over)):
        claims.hand_over(tree.checkout.git_dir, places.session)
    if places.session:
        for tree in filter(None, map(places.at, effects.written)):
            _claim(places, tree)
    if popping := places.at(effects.pops_in or None):
        branch = popping.head() or (popping.tree.branch if popping.tree else "")
        notes.write(
            popping.state.dir / stash.HOLD_FILE, tree=popping.root, branch=branch, caller=places.caller
        )
    here = places.at(places.cwd)
    if here and places.session in claims.sessions(here.checkout.git_dir):
        claims.add(here.checkout.git_dir, places.session)  # it is still at work
    if here and is_shell:
        _note_start(places, here, created=effects.created, renamed=effects.renamed)
    if effects.discards:
        from wtsafe.commands.hook import checkpoints

        try:
            checkpoints.before(effects.discards)
        except Exception as error:
            cause = f"no checkpoint was taken before git {effects.discards[0].verb}: {error}"
            raise NoCheckpoint(cause) from error


def after(places: Checkouts, about_cd: str) -> str:
    """What to tell the agent now that its shell call has run."""
    here = places.at(places.cwd)
    if here is None:
        return ""
    path = notes.of_agent(here.state, places.caller)
    note, began = notes.read(path), notes.changed_at(path)
    finish_previous(places)
    if notes.read(here.state.dir / stash.HOLD_FILE).get("caller") == places.caller:
        (here.state.dir / stash.HOLD_FILE).unlink(missing_ok=True)
    shared = checkouts.shared_checkout(here)
    if not note or shared is None:
        return ""
    if confined.caller:
        return ""  # whatever changed there, its command can't have done it
    from wtsafe.agents import shared_changes

    # Calls may overlap. The next to end must not be told the same again.
    _note_start(places, here, created=[], renamed=[])
    told = shared_changes.report(places, shared, since=began, branch_before=note.get("shared_branch"))
    return f"{told}\n{about_cd}" if 'cd "$WT"' in told else told


def finish_previous(places: Checkouts) -> None:
    """Follow up the agent's last shell call. With no event after a call, this waits for the next one."""
    here = places.at(places.cwd)
    if here is None:
        return
    note = notes.read(notes.of_agent(here.state, places.caller))
    for root in notes.texts(note, "renamed"):
        tree = checkouts.guarded(root)
        if tree and tree.tree and tree.head() != tree.tree.branch:
            from wtsafe.commands.hook import session_environment
            from wtsafe.project import Project
            from wtsafe.trees import rename

            rename.follow(Project.open(root))
            session_environment.store(tree)
            places.forget()
    for branch in notes.texts(note, "created"):
        tree = checkouts.tree_of(here, branch)
        if tree and places.session and not checkouts.holders(tree):
            claims.add(tree.checkout.git_dir, places.session)


def _claim(places: Checkouts, tree: Place) -> None:
    """A tree that is nobody's goes to the first session that writes in it."""
    holders = checkouts.holders(tree)
    if not holders or places.session in holders:
        claims.add(tree.checkout.git_dir, places.session)


def _note_start(places: Checkouts, here: Place, *, created: list[str], renamed: list[str]) -> None:
    path = notes.of_agent(here.state, places.caller)
    if not path.exists():
        notes.drop_old(here.state)
    shared = checkouts.shared_checkout(here)
    notes.write(path, shared_branch=shared.head() if shared else None, created=created, renamed=renamed)
