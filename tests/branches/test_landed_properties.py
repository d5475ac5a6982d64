"""Random work, landings and reverts, against a model that knows only what each place in the files holds.

A place is one line of a long file, or a whole short file that may be absent. Every new value is unique.
"""

import itertools
import random
from dataclasses import dataclass, field

import pytest
from msgspec.structs import replace

from tests.support.histories import Objects
from wtsafe.branches import landed
from wtsafe.branches.comparison import Comparison
from wtsafe.branches.own_commits import Branch
from wtsafe.landing import candidate
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.landing.source import LandingSource
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import landings
from wtsafe.syncing import commits
from wtsafe.syncing.merger import Merger
from wtsafe.syncing.options import SyncOptions
from wtsafe.syncing.tree import TreeSyncer

LINES = ("line 1", "line 2")
PLACES = (*LINES, "x", "y")
FIRST = {"line 1": "one", "line 2": "two", "x": "ex", "y": None}


def files(values):
    long = "".join(f"above {line}\n{values[line]}\nbelow {line}\n\n" for line in LINES)
    return {"long": long} | {name: f"{values[name]}\n" for name in "xy" if values[name]}


@dataclass
class Trail:
    """The values that a branch gave one place, after the one that it found there."""

    values: list
    reached: int = 0  # main has had this one
    own_from: int = 0  # the values up to this one are a parent's
    undone: bool = False

    def main_became(self, value):
        if value == self.values[self.reached]:
            self.undone = False
        elif value in self.values[self.reached :]:
            self.reached, self.undone = self.values.index(value, self.reached), False
        elif value in self.values[self.own_from : self.reached] or None in (value, self.values[self.reached]):
            self.undone = self.undone or self.reached > self.own_from

    @property
    def owed(self):
        return self.values[self.reached] != self.values[-1]


@dataclass
class Work:
    entry: Entry
    tip: str
    values: dict
    trails: dict = field(default_factory=dict)
    unlanded: list = field(default_factory=list)  # each commit's changes, for the forge's rebase
    surely_landed: bool = False


class World:
    def __init__(self, project, objects, seed, sync_weight):
        self.sync_weight = sync_weight
        self.project, self.objects, self.chance = project, objects, random.Random(seed)
        self.fresh = (f"value {number}" for number in itertools.count())
        self.values = dict(FIRST)
        self.main = objects.commit(files(self.values))
        self.branches = {}
        self.revertible = []  # for each change to main: the places, with their values before and after
        self.story = [f"seed {seed}"]
        project.state.landings.write_bytes(b"")

    def say(self, *words):
        self.story.append(" ".join(map(str, words)))

    def main_gets(self, changes, commit=None, *also_from):
        changes = {place: value for place, value in changes.items() if self.values[place] != value}
        if changes:
            self.revertible.append({place: (self.values[place], value) for place, value in changes.items()})
        self.values |= changes
        self.main = commit or self.objects.commit(files(self.values), self.main, *also_from)
        for work in self.branches.values():
            for place, value in changes.items():
                if place in work.trails:
                    work.trails[place].main_became(value)
                    # Rewriting landed lines is work on top of them. Anything else may undo them.
                    work.surely_landed &= not work.trails[place].undone and self.is_edit
        return changes

    is_edit = False

    def start(self, name, parent=None):
        """A name that is in use is used again, for a new branch."""
        tip, values = (parent.tip, parent.values) if parent else (self.main, self.values)
        work = Work(Entry(token=name, branch=name, path="", base=tip), tip, dict(values))
        if parent:
            work.unlanded = list(parent.unlanded)
            for place, trail in parent.trails.items():
                work.trails[place] = Trail(list(trail.values), trail.reached, len(trail.values) - 1)
        self.objects.move(name, None, tip, "branch: Created from somewhere")
        self.branches[name] = work
        self.say("start", name, "from", parent.entry.branch if parent else "main")
        self.commit(work)
        return work

    def commit(self, work):
        changes = {}
        for place in self.chance.sample(PLACES, self.chance.choice((1, 1, 2))):
            trail = work.trails.setdefault(place, Trail([work.values[place]]))
            choices = [next(self.fresh)]
            if len(trail.values) > 1:
                choices.append(trail.values[-2])
            if place not in LINES and work.values[place]:
                choices.append(None)
            changes[place] = self.chance.choice(choices)
            trail.values.append(changes[place])
            if self.values[place] == changes[place] and trail.owed:
                trail.reached, trail.undone = len(trail.values) - 1, False
        work.values |= changes
        work.unlanded.append(changes)
        self.advance(work, "commit: work")
        self.say("commit on", work.entry.branch, changes)

    def advance(self, work, reason, *also_from):
        old, work.tip = work.tip, self.objects.commit(files(work.values), work.tip, *also_from)
        self.objects.move(work.entry.branch, old, work.tip, reason)
        work.surely_landed = False

    def owed(self, work):
        return {place: trail.values[-1] for place, trail in work.trails.items() if trail.owed}

    def undone(self, work):
        trails = work.trails.items()
        return {p: t.values[-1] for p, t in trails if t.undone and self.values[p] != t.values[-1]}

    def applies_cleanly(self, work):
        for place, trail in work.trails.items():
            is_moving = len(set(trail.values[trail.reached :])) > 1
            if trail.undone or (is_moving and self.values[place] != trail.values[trail.reached]):
                return False
        return True

    def merge_main_into(self, work):
        if not self.applies_cleanly(work):
            return
        self.take_in_main(work)
        self.advance(work, "commit (merge): main", self.main)
        self.say("merge main into", work.entry.branch)

    def take_in_main(self, work):
        owed = self.owed(work)
        work.values = self.values | owed
        # The branch has accepted whatever main made of its landed work.
        work.trails = {p: t for p, t in work.trails.items() if work.values[p] == t.values[-1]}
        work.unlanded = [owed]

    def sync(self, work):
        """What `sync` makes of the branch and its entry. There are no files to update."""
        project, name = self.project, work.entry.branch
        comparison = Comparison(project, Branch(name, work.tip, work.entry), self.main)
        if comparison.fork == self.main or not self.applies_cleanly(work):
            return
        syncer = TreeSyncer(project, work.entry, project.worktrees()[0], SyncOptions(), Reporter())
        new = commits.make(comparison, "main", Merger(project, syncer.git, syncer.options, syncer.report))
        self.say("sync", name, "by", new.how, *new.merged.conflicts)
        if new.merged.conflicts:
            assert self.was_reverted
            return
        wanted = self.values | self.owed(work)
        assert self.objects.tree_of(new.commit) == self.objects.tree(files(wanted))
        if new.how == "merge":
            self.take_in_main(work)
        elif any(trail.reached or not trail.owed for trail in work.trails.values()):
            # The model doesn't say whose the commits are that a rebase leaves out, so it goes on with a new branch.
            self.start(name)
            return
        move = syncer._journal(comparison, new)
        self.objects.move(name, work.tip, new.commit, move.reflog)
        work.entry = replace(work.entry, **move.entry)
        work.tip, work.values, work.surely_landed = new.commit, wanted, False

    def sync_behind_main(self, work):
        self.edit_main()
        self.sync(work)

    def forge_lands(self, work):
        if not self.applies_cleanly(work) or not (owed := self.owed(work)):
            return
        how = self.chance.choice(("squash", "merge", "rebase"))
        self.say("forge", how, work.entry.branch)
        if how == "rebase" and not any(trail.reached for trail in work.trails.values()):
            for changes in work.unlanded:
                self.main_gets(changes)
        else:
            if how == "merge":
                self.main_gets_each_commit_of(work)
            self.main_gets(owed, None, *([work.tip] if how == "merge" else []))
        self.has_just_landed(work)

    def main_gets_each_commit_of(self, work):
        """The other branches see main pass through the values on the way."""
        others = [other for other in self.branches.values() if other is not work]
        for other in others:
            for place in other.trails.keys() & work.trails.keys():
                trail = work.trails[place]
                for value in trail.values[trail.reached + 1 :]:
                    other.trails[place].main_became(value)
                    other.surely_landed = False

    def has_just_landed(self, work):
        for trail in work.trails.values():
            trail.reached, trail.undone = len(trail.values) - 1, False
        work.surely_landed = True

    def land(self, work):
        name, onto = work.entry.branch, self.main
        options = LandOptions(squash=self.chance.random() < 0.5)
        self.say("land", name, "--squash" if options.squash else "")
        try:
            commit = candidate.make(
                self.project, LandingSource(name, work.tip, work.entry, None, ()), onto, options, Reporter()
            )
        except Stopped as stop:
            self.say(stop.detail)
            assert stop.files
            assert self.was_reverted or not self.applies_cleanly(work) or "--squash" in stop.detail
            return
        wanted = self.owed(work) | self.undone(work)
        assert self.objects.tree_of(commit) == self.objects.tree(files(self.values | wanted))
        record = landings.LandingRecord(time="", branch=name, source=work.tip, commit=commit, onto=onto)
        landings.append(self.project.state, record)
        if commit != onto and not options.squash:
            self.main_gets_each_commit_of(work)
        self.main_gets(wanted, commit)
        self.has_just_landed(work)

    was_reverted = False

    def edit_main(self):
        place = self.chance.choice([place for place in PLACES if self.values[place]])
        self.is_edit = True
        self.say("edit main", self.main_gets({place: next(self.fresh)}))
        self.is_edit = False

    def revert(self):
        """One of the latest changes, which may be a revert itself, or a part of it."""
        if not self.revertible:
            return
        change = self.chance.choice(self.revertible[-2:])
        places = [place for place, (_, after) in change.items() if self.values[place] == after]
        if places:
            places = places[: self.chance.choice((1, 4, 4))]
            self.say("revert", self.main_gets({place: change[place][0] for place in places}))
            self.was_reverted = True

    def check(self, work):
        answer = landed.adds_nothing(self.project, work.entry, work.tip, [self.main])
        self.say("has", work.entry.branch, "landed?", answer)
        if self.owed(work) or self.undone(work):
            assert not answer
        elif work.surely_landed or all(self.values[place] == work.values[place] for place in work.trails):
            assert answer

    def live(self):
        work = self.start("a")
        for _ in range(self.chance.randint(3, 7)):
            work = self.chance.choice([*self.branches.values(), self.branches[work.entry.branch]])
            actions = (
                (3, lambda work=work: self.commit(work)),
                (3, lambda work=work: self.forge_lands(work)),
                (1.5, lambda work=work: self.land(work)),
                (2.5, self.revert),
                (1.5, self.edit_main),
                (1.5, lambda work=work: self.start("b", work)),
                (0.5, lambda: self.start(self.chance.choice("ab"))),
                (1, lambda work=work: self.merge_main_into(work)),
                (self.sync_weight, lambda work=work: self.sync_behind_main(work)),
            )
            weights, steps = zip(*actions, strict=True)
            self.chance.choices(steps, weights)[0]()
        work = self.chance.choice(list(self.branches.values()))
        self.check(work)
        if not work.surely_landed:
            self.land(work)


@pytest.mark.parametrize(
    "seeds",
    [range(20), *(pytest.param(range(n, n + 198), marks=pytest.mark.full) for n in range(20, 2000, 198))],
    ids=lambda seeds: f"seeds {seeds[0]} to {seeds[-1]}",
)
def test_answers_and_landings_match_the_model(repo, seeds):
    live_through(repo, seeds, sync_weight=0)


@pytest.mark.full
def test_syncs_among_them_match_the_model(repo):
    live_through(repo, range(100), sync_weight=8)


def live_through(repo, seeds, sync_weight):
    project, objects = Project.open(repo), Objects(repo / ".git")
    project.state.dir.mkdir(exist_ok=True)
    failures = []
    for seed in seeds:
        world = World(project, objects, seed, sync_weight)
        try:
            world.live()
        except AssertionError as error:
            failures.append("\n  ".join([*world.story, str(error).partition("\n")[0][:70]]))
    assert not failures, f"{len(failures)} sequences failed:\n" + "\n".join(sorted(failures, key=len)[:8])
