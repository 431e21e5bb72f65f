"""A run's git trees, and the worktree in which one is edited. Nothing here is recorded: callers make steps of it."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from rebut.artifacts.reports import is_report
from rebut.checks.own_packages import own_packages
from rebut.core.files import state_folder
from rebut.core.settings import Settings
from rebut.repo.edits import Edit, apply_edits
from rebut.repo.git import Git
from rebut.repo.masking import EditedTree, TreeMasker
from rebut.repo.project import Privacy
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotStore
from rebut.repo.snapshots.sources import Sources
from rebut.repo.trees import LINK, SUBMODULE, Repository
from rebut.repo.worktree import CheckoutState, Worktree, checkout_state
from rebut.sandbox.future import Future

# On any system, and counting a path in the home folder.
_ABSOLUTE_PATH = re.compile(r"[~/\\]|\w:")


class Workspace:
    """The repository as one run works on it. Each part is opened when first used, since a run may need no git."""

    def __init__(
        self,
        root: Path,
        run_id: str,
        settings: Settings,
        snapshot_of: Callable[[str], Snapshot],
        *,
        sources: Sources | None = None,
        today: "Workspace | None" = None,
    ) -> None:
        """`today` is the user's own, if `root` holds an old commit of it."""
        self._today = today
        self.root = root
        self.sources = sources or Sources()
        self.snapshot_of = snapshot_of
        self._run_id = run_id
        self.settings = settings

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.root, rules_from=self.sources.rules_from)

    @cached_property
    def masker(self) -> TreeMasker:
        return TreeMasker(self.repository, self.snapshot_of)

    @cached_property
    def worktree(self) -> Worktree:
        return Worktree(self.masker, self._run_id)

    @property
    def cache_folder(self) -> Path:
        """Holds what the run's commands write to caches, until the run is finished."""
        return state_folder(self.root) / "caches" / self._run_id

    def keep_tree(self, tree: str, name: str = "work") -> str:
        """Puts a ref on `tree`, so that git does not prune it, and returns it."""
        self.repository.keep(tree, f"refs/rebut/{self._run_id}-{name}")
        return tree

    def apply_edits(self, tree: str, edits: Sequence[Edit]) -> EditedTree:
        """`tree` with the edits made. The new tree is kept."""
        edited = apply_edits(self.masker, tree, edits)
        self.keep_tree(edited.tree)
        return edited

    def collect(self, tree: str, shown: str) -> EditedTree:
        """`tree` with what has changed in the worktree since `shown` was written to it. The new tree is kept."""
        edited = self.worktree.collect(tree, shown, self._borrowed_paths())
        self.keep_tree(edited.tree)
        return edited

    def checkout_state(self) -> CheckoutState:
        """The state of the user's own checkout, Rebut's reports aside."""
        state = checkout_state(self.repository)
        files = {path: value for path, value in state.files.items() if not self._is_report(path)}
        return CheckoutState(head=state.head, files=files)

    def checkout_changes_since(self, before: CheckoutState) -> list[str]:
        return self.checkout_state().changes_since(before)

    def matches_checkout(self, tree: str) -> bool:
        """Whether the user's files are as `tree` has them, Rebut's reports aside."""
        current_tree = self.repository.tree_of(self._commit_working_tree())
        return all(self._is_report(delta.path) for delta in self.repository.deltas(tree, current_tree))

    @cached_property
    def users_commit(self) -> str:
        """A commit of the user's files, uncommitted changes included, as they were when it was first asked for."""
        return self._commit_working_tree()

    def _commit_working_tree(self) -> str:
        with closing(SnapshotStore(self.root)) as snapshots:
            commit, _ = snapshots.commit_working_tree()
        return commit

    def _is_report(self, path: str) -> bool:
        return is_report(path, self.settings.paths.reports)

    @cached_property
    def top(self) -> Path:
        """The repository's own folder or, outside git, the project's."""
        return self.repository.top if self._is_in_git else self.root

    def privacy_from_top(self) -> Privacy:
        """Tells which of the user's files are withheld, by their paths from `top`."""
        return Privacy(self.top, more=[self.repository.ignore_files_in(commit) for commit in self.sources.rules_from])

    @cached_property
    def private_folders(self) -> list[Path]:
        """Where the user's unmasked files and their history are."""
        if not self._is_in_git:
            return [self.root]
        history = (self.top / self.repository.git.line("rev-parse", "--git-common-dir")).resolve()
        return [self.top, history, *(self.future.folders if self.future else [])]

    @cached_property
    def future(self) -> Future | None:
        """What commands must not see, if this is an old commit of the user's project."""
        if not self._today:
            return None
        listing = self._today.repository.git.line("worktree", "list", "--porcelain")
        worktrees = [Path(path).resolve() for path in re.findall(r"^worktree (.+)", listing, re.MULTILINE)]
        then, now = own_packages(self.top), own_packages(self._today.top)
        return Future(
            checkout=self._today.top,
            past=self.top,
            folders=[*self._today.private_folders, *filter(Path.exists, worktrees)],
            python_names=frozenset(then.python | now.python),
            node_names=frozenset(then.node | now.node),
        )

    @cached_property
    def _is_in_git(self) -> bool:
        return Git(self.root).is_repository

    def _borrowed_paths(self) -> list[str]:
        return [path.relative_to(self.root).as_posix() for path in self.dependencies if self.root in path.parents]

    @cached_property
    def dependencies(self) -> list[Path]:
        """What commands need that a git tree lacks: installed packages, submodules, and the `readable` setting's."""
        paths = {*self._package_folders(), *self.submodules}
        for path in self._readable_in_repository():
            # A link that git tracks may be a stranger's, and lead anywhere.
            if path.resolve() == path or self._tracked(LINK).isdisjoint((path, *path.parents)):
                paths.add(path)
        return sorted(path for path in paths if paths.isdisjoint(path.parents) and path.exists())

    def _readable_in_repository(self) -> list[Path]:
        """An absolute path counts only if git ignores it. The copy has its own of any other."""
        paths = []
        for given in self.settings.sandbox.readable:
            if not _ABSOLUTE_PATH.match(given):
                paths.append(self.root / given)
            elif self.is_ignored(path := Path(os.path.normpath(Path(given).expanduser()))):
                paths.append(path)
        return paths

    @cached_property
    def untracked(self) -> list[str]:
        """What git does not have, ignored or not, from the top. A folder ends in a slash, and stands for its files."""
        return self.repository.git.entries("ls-files", "--others", "--directory") if self._is_in_git else []

    @cached_property
    def ignored(self) -> set[str]:
        """What git ignores, written as in `untracked`."""
        if not self.untracked:
            return set()
        return set(
            self.repository.git.entries("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        )

    def is_ignored(self, path: Path) -> bool:
        if self.top not in path.parents:
            return False
        inside = path.relative_to(self.top)
        folders = [f"{folder.as_posix()}/" for folder in (inside, *inside.parents)]
        return not self.ignored.isdisjoint([inside.as_posix(), *folders])

    @cached_property
    def project_dependencies(self) -> list[Path]:
        """Those inside the project, and the packages that it shares with the folders above it."""
        return [
            path
            for path in self.dependencies
            if self.root in path.parents or (path.parent in self.root.parents and is_package_folder(path))
        ]

    def _package_folders(self) -> list[Path]:
        """The untracked `node_modules` folders and virtual environments."""
        entries = self.untracked if self._is_in_git else [f"{entry.name}/" for entry in self.root.iterdir()]
        candidates = []
        for entry in entries:
            if entry.endswith("/") and not entry.endswith("__pycache__/"):
                # A folder with nothing tracked in it is listed in place of what it holds.
                candidates += [entry, f"{entry}node_modules", f"{entry}.venv"]
            elif entry.endswith(("node_modules", "venv")):
                # git lists a link to a folder as a file.
                candidates.append(entry)
        return [self.top / path for path in candidates if is_package_folder(self.top / path)]

    @cached_property
    def submodules(self) -> set[Path]:
        return self._tracked(SUBMODULE)

    def _tracked(self, mode: str) -> set[Path]:
        """The paths that the user's index has with this mode."""
        staged = self.repository.git.entries("ls-files", "--stage") if self._is_in_git else []
        return {self.top / entry.partition("\t")[2] for entry in staged if entry.startswith(mode)}


def is_package_folder(path: Path) -> bool:
    if path.name == "node_modules":
        return os.path.isdir(path)  # noqa: PTH112 - these do not raise for a folder that may not be entered
    return os.path.isfile(path / "pyvenv.cfg") or os.path.isdir(path / "conda-meta")  # noqa: PTH112, PTH113
