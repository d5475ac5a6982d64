"""The sync of one tree: work the result out first, and only then change the tree."""

import shlex

from msgspec.structs import replace

from wtsafe.branches import landed, own_work, parents, start_point, sync_merges
from wtsafe.branches.comparison import Comparison
from wtsafe.branches.own_commits import Branch
from wtsafe.errors import Refused
from wtsafe.git import plumbing, worktrees
from wtsafe.layout import Checkout
from wtsafe.model import Entry, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import inventory, records, replace_files
from wtsafe.state import registry
from wtsafe.syncing import commits, hints, installs, steps, uncommitted
from wtsafe.syncing.commits import NewTip
from wtsafe.syncing.journal import SyncJournal
from wtsafe.syncing.merger import Merger
from wtsafe.syncing.options import SyncOptions, SyncOutcome, TreeSync
from wtsafe.system import busy
from wtsafe.text import some
from wtsafe.trees import lookup

_DONE = {"fast-forward": "fast-forwarded to {}", "rebase": "rebased onto {}", "merge": "merged {}"}


def sync_tree(project: Project, name: str, options: SyncOptions, report: Reporter) -> TreeSync:
    """Hold the branch's lock. Raises Refused if the tree must be left alone."""
    entry, worktree = lookup.require(project, name)
    if refusal := lookup.owner_refusal(entry, options.owner, takeover=options.takeover):
        hint = f"If its owner has finished:  {project.command('sync', name, '--takeover')}"
        raise Refused(refusal.code, refusal.message, hint)
    if options.unattended and (workers := busy.workers_in(worktree.path, "ignored")):
        hint = f"To sync it anyway:  {hints.sync_command(project, entry, options)}"
        raise Refused("tree_busy", f"{busy.describe(workers)} is at work in it.", hint)

    finished = steps.recover(project, entry, report)
    if finished:
        entry, worktree = lookup.require(project, name)
    result = TreeSyncer(project, entry, worktree, options, report).run()
    start_point.warn_if_upstream_has_more(project, entry.branch, report)
    if finished and result.rescue is None:
        result = _with_rescue(project, result, finished.rescue)
        if result.outcome == "up_to_date":
            result = replace(result, outcome="synced", detail="finished an interrupted sync")
    if result.outcome == "conflict":
        return result
    return installs.update(project, result, options, report)


class TreeSyncer:
    def __init__(
        self, project: Project, entry: Entry, worktree: Worktree, options: SyncOptions, report: Reporter
    ) -> None:
        self.project = project
        self.entry = entry
        self.worktree = worktree
        self.options = options
        self.report = report
        self.checkout = Checkout(worktree.path, worktree.git_dir, project.repo.common_dir)
        self.git = plumbing.for_checkout(worktree.git_dir, worktree.path)
        self.parent = parents.parent_of(project, entry, project.entries())

    def run(self) -> TreeSync:
        lookup.check_on_branch(self.entry, self.worktree)
        unmerged = self.git.fields("ls-files", "-z", "--unmerged")
        if unmerged and self.worktree.operation in (None, "merge") and not self.options.unattended:
            paths = sorted({field.partition("\t")[2] for field in unmerged})
            hint = hints.to_resolve(
                self.project, self.entry, self.options, paths, in_merge=self.worktree.operation == "merge"
            )
            return self._result("conflict", "its tree has conflicts that are not yet resolved", hint, paths)
        self._require_idle(has_conflicts=bool(unmerged))

        branch = Branch(self.worktree.branch or "", self.git("rev-parse", "--verify", "HEAD"), self.entry)
        comparison = Comparison(self.project, branch, self._parent_tip())
        if comparison.fork is None:
            raise Refused(
                "unrelated",
                f"it shares no history with {self.parent}.",
                hints.to_relate(self.worktree.path, self.parent),
            )
        if comparison.fork == comparison.target:
            self._note_merge_of_parent(comparison)
            return self._result("up_to_date", f"up to date with {self.parent}")
        self.report.step(f"syncing {label(self.entry)} with {self.parent}")
        return self._catch_up(comparison)

    def _catch_up(self, comparison: Comparison) -> TreeSync:
        project, checkout = self.project, self.checkout
        options = replace(self.options, scripts=installs.may_run_scripts(self.entry, self.options))
        merger = Merger(project, self.git, options, self.report)
        new = commits.make(comparison, self.parent, merger)
        rules = [*project.protected_commits(), comparison.target]
        with inventory.take(project.repo, checkout.git_dir, checkout.root, rules) as found:
            if found.head != comparison.branch.tip:
                raise Refused(
                    "changed_meanwhile", "it got a commit during the sync.", "Run the command again."
                )
            now = uncommitted.read(found)
            then = uncommitted.carry_over(now, new, comparison.target, merger)
            conflicts = sorted({*then.files.conflicts, *then.unstaged})
            if conflicts and not self.options.resolve:
                whose = "it conflicts" if new.merged.conflicts else "its uncommitted changes conflict"
                detail = " ".join([f"{whose} with {self.parent}. Nothing was changed.", *then.files.notes])
                again = hints.sync_command(project, self.entry, replace(self.options, resolve=True))
                return self._result("conflict", detail, f"To resolve that in the tree:  {again}", conflicts)

            move = self._journal(comparison, new)
            steps.plan(move, found, now, then)
            ignore_case = project.repo.flag("core.ignorecase")
            if blocked := replace_files.obstacles(
                found, move.outgoing, move.incoming, ignore_case=ignore_case
            ):
                detail = f"{self.parent} would overwrite what git doesn't hold. Nothing was changed."
                again = hints.sync_command(project, self.entry, self.options)
                return self._result("conflict", detail, f"Move that out of the way, then:  {again}", blocked)
            update = steps.TreeUpdate(project, self.entry, checkout, self.report)
            update.apply(move, found, then, fast_forward=new.how == "fast-forward")
        return _with_rescue(project, self._describe(new, now, then), move.rescue)

    def _describe(self, new: NewTip, now: uncommitted.Contents, then: uncommitted.CarriedOver) -> TreeSync:
        name, parent = label(self.entry), self.parent
        for warning in (*new.merged.warnings, *then.files.warnings):
            self.report.warn(f"{name}: {warning}")
        if now.staged != now.head and (then.unstaged or new.merged.conflicts):
            self.report.warn(f"what was staged in {name} is now unstaged, because of the conflict")
        done = _DONE[new.how].format(parent)
        if paths := sorted(then.files.conflicts):
            in_merge = bool(new.merged.conflicts)
            if in_merge:
                detail = f"it conflicts with {parent}. The merge is waiting in its tree."
            else:
                detail = f"{done}, but its uncommitted changes conflict. They are waiting in its tree."
            hint = hints.to_resolve(self.project, self.entry, self.options, paths, in_merge=in_merge)
            return self._result("conflict", " ".join([detail, *then.files.notes]), hint, paths)
        if new.undone:
            self.report.warn(f"{name} has work that {parent} had reverted, and keeps it: {some(new.undone)}")
        return self._result("synced", done)

    def _journal(self, comparison: Comparison, new: NewTip) -> SyncJournal:
        branch, target = comparison.branch, comparison.target
        # `own_commits` knows a rebase by "onto", and so which commits the branch has made.
        reflog = f"rebase onto {target}" if new.how == "rebase" else f"{new.how} of {self.parent}"
        move = SyncJournal(
            rescue=records.new_id(),
            on=branch.name,
            old=branch.tip,
            new=new.commit,
            reflog=f"wtsafe sync: {reflog}",
        )
        if new.merged.conflicts:
            # The entry stays as it is, since the agent may yet abort the merge.
            move.merge_head = target
            move.merge_message = sync_merges.message(branch.name, self.parent)
        else:
            move.entry = self._entry_after(comparison, new)
        return move

    def _entry_after(self, comparison: Comparison, new: NewTip) -> dict[str, str]:
        """What lies before an entry's base is others' work, and a branch that is still there has done none."""
        project, entry, target = self.project, self.entry, comparison.target
        changes = {"parent": "" if self.parent == project.protected else self.parent}
        # Work that has landed stays the branch's own, so that a revert of it is noticed.
        has_worked = comparison.branch.tip != entry.base
        has_landed_work = has_worked and not new.undone and own_work.has_landed_work(comparison)
        if not (has_landed_work and project.repo.is_ancestor(entry.base, target)):
            changes["base"] = target
        if has_landed_work and new.how == "rebase":
            changes["copies"] = " ".join([*entry.copies.split(), *comparison.copies()])
        if new.commit == target and landed.has_landed(project, entry, comparison.branch.tip):
            changes |= {"landed": target, "landed_as": target}
        return changes

    def _note_merge_of_parent(self, comparison: Comparison) -> None:
        """An agent has merged its parent, so more of the branch's commits are the parent's work."""
        entry, target = self.entry, comparison.target
        if self.parent == self.project.protected or target == comparison.branch.tip:
            return
        if not self.project.repo.is_ancestor(target, entry.base):
            registry.update(self.project.state, entry, base=target, parent=self.parent)

    def _parent_tip(self) -> str:
        project = self.project
        if self.parent == project.protected:
            return start_point.protected_tip(project, project.protected_refs(), Reporter()).commit
        return project.git("rev-parse", "--verify", f"refs/heads/{self.parent}")

    def _require_idle(self, *, has_conflicts: bool) -> None:
        git = shlex.join(["git", "-C", str(self.worktree.path)])
        if self.worktree.branch == self.project.protected:
            hint = f"Give it a branch of its own:  {git} switch -c {shlex.quote(label(self.entry))}"
            raise Refused("protected_branch", "its tree is on the protected branch.", hint)
        if operation := worktrees.operation(self.worktree.git_dir):
            abort = "bisect reset" if operation == "bisect" else f"{operation} --abort"
            hint = f"Finish it, or give it up:  {git} {abort}"
            raise Refused("operation_in_progress", f"it is in the middle of a {operation}.", hint)
        if has_conflicts:
            raise Refused("operation_in_progress", "it has unresolved conflicts.", f"See them:  {git} status")

    def _result(
        self, outcome: SyncOutcome, detail: str, hint: str = "", files: list[str] | None = None
    ) -> TreeSync:
        return TreeSync(
            branch=label(self.entry),
            outcome=outcome,
            files=tuple(files or ()),
            parent=self.parent,
            detail=detail,
            hint=hint,
        )


def _with_rescue(project: Project, result: TreeSync, rescue: str) -> TreeSync:
    if records.find(project, rescue) is None:
        return result
    return replace(result, rescue=rescue, restore_command=records.restore_command(project, rescue))
