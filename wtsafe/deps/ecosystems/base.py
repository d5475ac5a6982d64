"""What wtsafe asks of an ecosystem: one language, with its package managers.

To add one, subclass `Ecosystem` and list it in `deps/discover.py`. Four methods are required. The rest have
defaults that suit an ecosystem with no workspaces, no dependency folder and no use for the store.
"""

import functools
import posixpath
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.manifest_format import ManifestFormat
from wtsafe.deps.ecosystems.tally import Tally
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import copier, files

Words = tuple[str, ...]
# Given the full path of a file or a link: whether an install or a tool certainly made it as it is now.
Recogniser = Callable[[str], bool]
T = TypeVar("T")


class Manager(NamedTuple):
    """One package manager. The registry records `name`; `name` and `install` are part of the store key."""

    name: str
    program: str
    lockfiles: Words
    install: Words = ()  # the frozen install, in copy mode
    no_scripts: Words = ()  # added to it, so that no package's or project's code runs
    unlocked: Words = ()  # an install that needs no lockfile
    relock: Words = ()  # for a user to run: brings the lockfile in line with the manifests
    before: Words = ()  # runs ahead of the install
    runtime: str = ""  # another program that it needs
    env: Mapping[str, str] = {}
    env_no_scripts: Mapping[str, str] = {}
    # Its default is to hard-link its cache, so an edit anywhere may have poisoned the user's. It gets ours.
    cache_variable: str = ""
    storable: bool = False
    movable: bool = False  # its installs hold their path, so each spare gets one of its own
    rebuild: Words = ()  # runs packages' install scripts, where `replay` runs only the project's own
    replay: Words = ()  # runs the scripts that a stored or scrubbed install lacks
    receipts: Words = ()  # files that would tell `replay` that there is nothing to do
    other_folders: Words = ()  # where it puts packages besides the dependency folder
    state_files: Words = ()  # what it writes in the project, and git should ignore


class Choices(NamedTuple):
    """The config's `deps.extras` and `deps.requirements`. Empty means the usual ones."""

    extras: Words = ()
    requirements: Words = ()


class Machine:
    """What one command has learnt about the programs here, however many trees it looks at."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._answers: dict[Hashable, Any] = {}

    def once(self, question: Hashable, ask: Callable[[], T]) -> T:
        if question not in self._answers:
            self._answers[question] = ask()
        answer: T = self._answers[question]
        return answer


class Subproject:
    """One folder that a manager installs into, with its workspace members. Starts no child process."""

    def __init__(self, tree: Path, dir: str, ecosystem: "Ecosystem", manager: Manager) -> None:
        self.tree = tree
        self.dir = dir
        self.ecosystem = ecosystem
        self.manager = manager
        self.choices = Choices()  # set before it is installed or judged
        self.path = tree / dir
        lockfiles = (self.path / name for name in manager.lockfiles)
        self.lockfile = next(filter(Path.is_file, lockfiles), None)

    def __str__(self) -> str:
        if self.dir == ".":
            return f"{self.manager.name} project"
        return f"{self.manager.name} project in {self.dir}"

    def relative(self, name: str) -> str:
        """A path in the project, as seen from the top of the checkout."""
        return posixpath.normpath(f"{self.dir}/{name}")

    @functools.cached_property
    def lock_text(self) -> str:
        if self.lockfile is None:
            return ""
        return files.read_text(self.lockfile, manifests.LOCKFILE_BYTES) or ""

    @functools.cached_property
    def members(self) -> list[str]:
        return self.ecosystem.members(self)

    @functools.cached_property
    def stamp(self) -> str:
        """A digest of the project's inputs. While it is as recorded, they need not be read."""
        return manifests.digest_files(self.path, self.ecosystem.inputs(self))

    def outputs(self) -> list[str]:
        return self.ecosystem.outputs(self)

    def is_installed(self) -> bool:
        return self.ecosystem.is_installed(self)

    def delete_outputs(self) -> None:
        for folder in self.outputs():
            files.delete(self.path / folder)


class Activation(NamedTuple):
    """What makes a command use one tree's own dependencies."""

    commands: Sequence[Path] = ()  # folders for the front of PATH
    variables: Mapping[str, str | None] = {}  # None is a variable to unset
    sources: Mapping[str, Sequence[Path]] = {}  # folders for the front of other search paths
    required: Words = ()  # those of the variables with which another path has a shell run the wrong code


class Isolation(NamedTuple):
    """What keeps one tree's builds and test results apart from every other checkout's."""

    variables: Mapping[str, str | None] = {}  # None is a variable to unset
    causes: Sequence[str] = ()  # the settings that would mislead a shell that lacks those variables
    outputs: Sequence[Path] = ()  # where builds now go, which git should ignore


class StoreInputs(NamedTuple):
    """What decides an install's files, besides the stamp, the manager and the machine."""

    files: list[str]  # by their content
    present: list[str]  # files that matter only by being there
    versions: list[str]  # of the programs that install
    settings: list[str]  # may hold secrets: hash them, never store them


class PristineInstall(NamedTuple):
    """An install in which nothing that can read the project has run."""

    folders: Sequence[str] = ()
    listing: Sequence[copier.Folder] = ()
    unbuilt: tuple[str, ...] = ()  # packages whose install scripts must run in each tree
    refused: str = ""  # why no install of these inputs can be stored
    incomplete: str = ""  # why this one can't, though the next may


class Rewritten(NamedTuple):
    """The content of a file in an install that is being moved."""

    old: bytes
    new: bytes


class NotMovable(Exception):
    """Says why an install wouldn't work, or wouldn't be the same, at another path."""


class StoreUnusable(Exception):
    """The store can't serve this project. A plain install is the answer to every doubt."""


class InstalledPackages(NamedTuple):
    """What a project's dependency folders hold. Paths are relative to the project."""

    folders: list[str]
    packages: list[str]
    links: list[str]
    strays: list[str]  # neither packages nor the manager's own files


class KnownState(NamedTuple):
    """Files that one tool is known to leave."""

    pattern: str  # searched for in "/<path>/"
    tool: str
    fix: str
    generated: bool = False  # an install script makes it, and the project needs it
    keyed_by_content: bool = False  # so trees can share it


class Bytecode(NamedTuple):
    """Compiled files beside the source, which `tool` checks against that source before use."""

    folder: str
    suffix: str
    tool: str
    other_suffixes: Words = ()  # of what other compilers keep there


class MisplacedState(NamedTuple):
    """A setting that has a tool keep its state among the dependencies."""

    code: str
    message: str
    fix: str
    harmful: bool  # known to give wrong verdicts


class Scrubber(Protocol):
    """For `deps scrub`: tells packages from tool state in a dependency folder, and deletes the state."""

    def survey(self, project: Subproject) -> InstalledPackages: ...

    def mismatches(self, project: Subproject) -> list[tuple[str, str]]:
        """The packages that differ from the lockfile, and how."""

    def strip(self, project: Subproject, found: InstalledPackages) -> None:
        """Delete `found.strays`. Safe to repeat after a kill."""

    def unbuilt(self, project: Subproject, found: InstalledPackages) -> list[str] | None:
        """The packages to hand to `Ecosystem.run_scripts` afterwards. None if no script would run."""


class Ecosystem(Protocol):
    """One language's answers. Paths are relative to the project, unless they are `Path`s."""

    managers: tuple[Manager, ...]
    manifests: Words = ()  # files that can make a folder a project without a lockfile
    folder: str = ""  # the dependency folder; empty if nothing is installed into a project

    # Finding projects

    tracked_signs: Words = ()  # files that show a committed `folder`, or hint at a project
    build_files: Words = ()  # mark a project that needs no install, but `isolate` and its local settings
    unlocked_below_the_top: bool = False  # whether manifests alone make a project of a subfolder
    default_manager: Manager | None = None  # for a dependency folder with no project beside it

    @abstractmethod
    def detect(self, folder: Path, report: Reporter) -> Manager | None:
        """The manager of the project in exactly this folder, if there is one."""

    def detect_unmarked(self, folder: Path, choices: Choices) -> Manager | None:
        """The same for the top or one of `deps.dirs`, when neither a lockfile nor a manifest marks it."""
        return None

    def hinted_folder(self, tree: Path, path: str) -> str | None:
        """The folder that a tracked file, one of `tracked_signs`, may make a project though it has no manifest."""
        return None

    def wants_packages(self, folder: Path) -> bool:
        """Whether the manifest in this folder asks for anything to be installed."""
        return True

    def is_incidental(self, project: Subproject) -> bool:
        """Whether to leave the project out, unless `deps.dirs` names it."""
        return False

    def members(self, project: Subproject) -> list[str]:
        """The workspace members' folders, sorted. They are installed with the project."""
        return []

    @abstractmethod
    def inputs(self, project: Subproject) -> list[str]:
        """The files that decide what is installed. Trees have a digest of this list: add to `fingerprint`."""

    # Whether an install is up to date. Only `deps/freshness.py` asks. Write nothing in the tree.

    def damage(self, project: Subproject) -> str:
        """Why the install can't work any more, whatever it holds; empty if it can. Asked every time."""
        return ""

    def fingerprint(self, project: Subproject) -> object:
        """Cheap, plain data that changes when `differences` may, if `inputs` stay the same.

        For example the installed packages' names, `project.choices`, and digests of further files.
        """
        return None

    def differences(self, project: Subproject) -> str:
        """One way in which what is installed is not what the project asks for; empty if there is none.

        Asked once the inputs or the fingerprint have changed, perhaps through someone's own install.
        """
        return "its manifests or lockfile have changed" if self.folder else ""

    def conditions(self, project: Subproject, machine: Machine) -> Mapping[str, str]:
        """What shapes an install but can't be read from it. A change to any of them outdates it.

        A name completes "the install was made with other ...". An empty value means unknown.
        """
        return {}

    def lock_conflict(self, project: Subproject) -> str:
        """How the lockfile certainly disagrees with a manifest. That fails a check, and `deps sync`."""
        return ""

    # Installing

    local_settings: Words = ()  # files that steer an install: a tree gets the shared checkout's ignored ones
    hooks_advice: str = ""  # how its projects usually set up their git hooks

    def outputs(self, project: Subproject) -> list[str]:
        """The folders that an install may write. wtsafe replaces and deletes them."""
        return [self.folder] if self.folder else []

    def is_installed(self, project: Subproject) -> bool:
        return not self.folder or (project.path / self.folder).is_dir()

    @abstractmethod
    def install(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        """Install into empty outputs, usually with a `Runner`. Raises InstallFailed."""

    def is_new(self, project: Subproject) -> bool:
        """Whether release 0.1 left this project alone. Then trees that it made don't lack the install,
        and a failure of it is only a warning in create. See also `PartlyInstalled`."""
        return not self.folder

    def runs_code_anyway(self, project: Subproject) -> str:
        """Why an install without scripts could still run the branch's code. It is then skipped."""
        return ""

    def lost_downloads(self, project: Subproject, machine: Machine, *, built: bool) -> list[str]:
        """Packages that the manager left out, and still succeeded. `built` says that scripts have run."""
        return []

    def has_own_scripts(self, project: Subproject) -> bool:
        """Whether an install runs scripts of the project's, which may overwrite any file in it."""
        return False

    def by_products(self, name: str) -> list[str]:
        """If an install may leave this untracked path, what git should ignore of it. A folder ends in /."""
        return []

    # The store, spares and `--deps copy`

    copy_needs: str = ""  # what `can_copy` asks for, in a user's words

    def store_inputs(self, project: Subproject, storage: Storage) -> StoreInputs | None:
        """None if this project gets no store entry and no spare."""
        return None

    def install_for_store(
        self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool
    ) -> PristineInstall:
        """Install, leaving out the scripts that `run_scripts` will run in each tree."""
        raise StoreUnusable

    def essentials(self, project: Subproject) -> object:
        """The stamp and `StoreInputs.files`, less whatever can't affect an install. Projects that differ
        only in the rest share an entry. None if the ecosystem can't tell."""
        return None

    def distance(self, project: Subproject, stored: Path) -> int | None:
        """How many packages `update_for_store` would change in the install in `stored`. None if too many."""
        return None

    def update_for_store(
        self,
        project: Subproject,
        storage: Storage,
        report: Reporter,
        seed: Callable[[], None],
        *,
        scripts: bool,
    ) -> PristineInstall:
        """Like `install_for_store`, but starting from another install, which `seed` puts in the project."""
        raise StoreUnusable

    def relocate(self, project: Subproject) -> None:
        """Make outputs that were copied or renamed into the project what an install there would be."""
        return

    def run_scripts(self, project: Subproject, unbuilt: Sequence[str], report: Reporter) -> bool:
        """Run these packages' install scripts, then the project's own. False if none ran that may change the tree."""
        return False

    def can_copy(self, project: Subproject) -> bool:
        return False

    def copy(self, project: Subproject, shared: Path | None, report: Reporter) -> list[str]:
        """Copy the shared checkout's packages, if `can_copy`. Returns those for `run_scripts`."""
        raise AssertionError(f"the {project} can't be copied")

    # Merging two branches' dependencies, for `sync`

    def manifest_format(self) -> ManifestFormat | None:
        """None leaves manifests and lockfiles to git. Otherwise the next two are needed too."""
        return None

    def relock(self, project: Subproject, storage: Storage, report: Reporter, *, scripts: bool) -> None:
        """In a scratch tree: bring the lockfile in line with the manifests, moving as few versions as it can."""
        raise AssertionError(f"the {project} can't be locked again")

    def locked_versions(self, project: Subproject) -> set[tuple[str, str]]:
        """The names and versions in the lockfile."""
        return set()

    # Installs that are made in a spare, for a `movable` manager. See `deps/movable/`.

    def movable_inputs(self, project: Subproject, storage: Storage) -> object:
        """Plain data on all that decides the install, the same at any path. None if that can't be known."""
        return None

    def install_to_move(self, project: Subproject, storage: Storage, report: Reporter) -> Words:
        """Install, running none of the project's code. Returns what `finish_move` must still build."""
        raise NotMovable

    def correct_rewritten(self, project: Subproject, contents: dict[Path, Rewritten]) -> None:
        """The path has been replaced in `contents`. Change or add whatever must follow from that."""
        return

    def builds_are_current(self, project: Subproject, commit: str) -> bool:
        """Whether what a spare of `commit` built from the project's files, now moved in, suits this tree."""
        return True

    def finish_move(
        self, project: Subproject, storage: Storage, unbuilt: Words, report: Reporter, *, keep_builds: bool
    ) -> bool:
        """Complete the install at its new path. Without `keep_builds`, nothing that was built
        from the project's files may stay. Returns the same as `run_scripts`."""
        return False

    # Running commands

    search_variables: Words = ()  # may point into another checkout, and lose such parts in a tree
    source_variables: Words = ()  # likewise, but such parts are aimed at the same place in the tree
    option_variables: Words = ()  # hold options, whose paths are aimed in the same way
    member_commands: str = ""  # where a workspace member has commands of its own

    @abstractmethod
    def environment(self, tree: Path, folders: Sequence[Path]) -> Activation:
        """Asked for every tree. `folders` are its top and its projects, of whatever ecosystem."""

    def isolate(
        self, tree: Path, folders: Sequence[Path], inherited: Mapping[str, str], *, for_check: bool
    ) -> Isolation:
        """Undo the user's settings that would share builds. `folders` may each hold one of `build_files`."""
        return Isolation()

    def across_mounts(self, folders: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
        """Variables for a confined command, which can't make hard links from a cache into its tree."""
        return {}

    def is_command_folder(self, path: Path) -> bool:
        """Whether this part of PATH holds the commands of some project's dependencies."""
        return False

    # Running the tests, for `init` to propose

    build_check: str = ""  # in a folder that has the first of `build_files`

    def check_command(self, project: Subproject) -> str:
        """A shell command for the project's folder, which ends by itself. Empty if none is evident."""
        return ""

    # Knowing its files, in any checkout

    bytecode: Bytecode | None = None

    def is_install(self, path: Path) -> bool:
        """Whether packages are installed in this folder, whatever else it holds."""
        return False

    def is_rebuildable(self, path: Path) -> bool:
        """Whether this is an install's output. Someone may have put work in it all the same."""
        return False

    def recogniser(self, top: Path, name: str) -> Recogniser | None:
        """For this ecosystem's folder `name` in the checkout `top`. What it doesn't recognise is rescued."""
        return None

    def packages_in(self, folder: Path) -> list[Path]:
        """The places in a rebuildable folder where someone may have cloned a repository."""
        return files.children(folder)

    def system_links(self, folder: Path) -> Words:
        """How the paths begin of the links that always leave this install."""
        return ()

    # Auditing

    scrubber: Scrubber | None = None
    known_state: tuple[KnownState, ...] = ()  # the first match wins
    grouping_folders: Words = ()  # patterns for the names of folders that hold several tools' files
    settings_files: Words = ()  # globs for the files to give to `misplaced_state`

    def audit(self, projects: Sequence[Subproject], installs: Sequence[Path], tally: Tally) -> None:
        """Examine one checkout, changing nothing. Both lists hold only this ecosystem's."""
        return

    def misplaced_state(self, name: str, text: str) -> Iterable[MisplacedState]:
        return ()


def general_state_fix(folder: str) -> str:
    """The advice for an unknown tool's state in this dependency folder."""
    return f"Have the tool keep it in an ignored folder outside {folder}."
