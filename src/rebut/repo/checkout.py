"""A folder that holds one git tree after another, for commands to run in.

It has a repository of its own, in which only the newest commit has files. A linked worktree would share the user's
branches, and every secret in their history.
"""

import os
import shutil
import threading
from pathlib import Path

from rebut.core.files import remove_tree, storing
from rebut.repo.commit_graph import CommitGraph
from rebut.repo.git import Git
from rebut.repo.trees import Repository

READ_TREE = ("read-tree", "--reset", "-u", "--no-recurse-submodules")
_PACK_OBJECTS = ("pack-objects", "-q", "--revs", "--window=0", "--compression=0")
_SHA1_DIGITS = 40
_FOLDER_MODE = 0o755


class Checkout:
    """A reusable folder. Laying a tree out undoes whatever a command did there, and writes only what differs."""

    def __init__(
        self, repository: Repository, home: Path, graph: CommitGraph, *, may_decrypt: bool, may_download: bool
    ) -> None:
        """Without `may_decrypt`, files that a filter such as git-crypt's would decrypt stay as git stores them.

        Without `may_download` either, so do those in Git LFS.
        """
        self.folder = home / "tree"
        # Commands get a copy of this as their `.git`, so that Rebut never runs git in one that they wrote to.
        self._pristine = home / ".git"
        self.objects = self._pristine / "objects"
        """Commands must be able to read this folder, which their `.git` borrows its objects from."""
        self._repository = repository
        self._graph = graph
        self._home = home
        self._index = home / "index"
        self._filters_off = [] if may_decrypt else _filters_off(repository.git, but_lfs=may_download)
        self._tree = ""
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._laid_out_at = 0
        # A cancelled command's thread may still be at work when the next begins.
        self._lock = threading.Lock()

    def lay_out(self, tree: str) -> None:
        """Makes the folder hold `tree` and nothing else, less any files that a partial clone has not fetched."""
        tree = self._repository.without_unfetched(tree)
        with self._lock, storing(self.folder):
            # If this fails midway, the next try starts afresh.
            previous, self._tree = self._tree, ""
            if not previous or self.folder.is_symlink() or not self._remove_changes():
                previous = ""
                remove_tree(self._home)
                self.folder.mkdir(parents=True)
            git = self._repository.git.working_in(self.folder, self._index)
            git.output(*self._filters_off, *READ_TREE, tree)
            if tree != previous:
                self._files = set(git.entries("ls-files"))
                self._folders = _folders_of(self._files)
                commit_alone(self._repository, tree, self._home, self._graph, having=previous)
            self._write_git_folder()
            self._laid_out_at = (self.folder / ".git").stat().st_ctime_ns
            self._tree = tree

    def _remove_changes(self) -> bool:
        """Removes whatever was added or touched, for git to put back. False if the folder is past mending.

        git's own cleaning would leave pipes, inner `.git` folders and changed permissions.
        """
        waiting = [""]
        try:
            while waiting:
                prefix = waiting.pop()
                folder = f"{self.folder}/{prefix}"
                if os.stat(folder).st_ctime_ns >= self._laid_out_at:  # noqa: PTH116 - a Path for each is slow
                    Path(folder).chmod(_FOLDER_MODE)
                for entry in list(os.scandir(folder)):
                    path = prefix + entry.name
                    if path in self._folders and entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{path}/")
                    elif path not in self._files or entry.stat(follow_symlinks=False).st_ctime_ns >= self._laid_out_at:
                        remove_tree(Path(entry))
                        if os.path.lexists(entry):
                            return False
        except OSError:
            return False
        return True

    def _write_git_folder(self) -> None:
        own = self.folder / ".git"
        shutil.copytree(self._pristine, own, ignore=shutil.ignore_patterns("objects"))
        shutil.copy2(self._index, own / "index")
        _borrow_objects(own, self.objects)


def commit_alone(repository: Repository, tree: str, folder: Path, graph: CommitGraph, *, having: str = "") -> None:
    """Makes `folder` a repository whose only files are those of `tree`, for `git diff` and tests that ask git.

    `having` is a tree that it was given before, whose objects need not be copied again.
    """
    git = Git(folder)
    git_folder = folder / ".git"
    if not having:
        hash_flags = [] if len(tree) == _SHA1_DIGITS else ["--object-format=sha256"]
        git.output("init", "-q", "--template=", *hash_flags)
        graph.write_past(git)
    # One pack is much quicker to write than a file for each object, and most of it is copied as it is.
    users_objects = repository.top / repository.git.line("rev-parse", "--git-path", "objects")
    route = _borrow_objects(git_folder, users_objects)
    try:
        wanted = f"{tree}\n^{having}\n" if having else f"{tree}\n"
        pack = str(git_folder / "objects" / "pack" / "pack")
        git.output(*_PACK_OBJECTS, pack, stdin=wanted.encode())
    finally:
        route.unlink()
    graph.write_head(git, tree)


def _borrow_objects(git_folder: Path, objects: Path) -> Path:
    """Lets a repository read another's `objects`. Returns the file that says so."""
    alternates = git_folder / "objects" / "info" / "alternates"
    alternates.parent.mkdir(parents=True, exist_ok=True)
    alternates.write_bytes(os.fsencode(objects) + b"\n")
    return alternates


def _folders_of(files: set[str]) -> set[str]:
    folders: set[str] = set()
    for path in files:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _filters_off(git: Git, *, but_lfs: bool) -> list[str]:
    """The flags that turn off the checkout filters."""
    settings = git.try_line("config", "--name-only", "--get-regexp", r"^filter\..*\.(smudge|process)$") or ""
    names = {setting.rpartition(".")[0] for setting in settings.splitlines()}
    if but_lfs:
        names.discard("filter.lfs")
    flags = []
    for name in names:
        flags += ["-c", f"{name}.smudge=", "-c", f"{name}.process=", "-c", f"{name}.required=false"]
    return flags
