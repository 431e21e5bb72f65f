"""Takes a snapshot of the working tree, without touching the user's index or branch.

In git that is a listing, since git holds the contents. Any other folder is pinned by copying its masked texts.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rebut.core.errors import StorageError
from rebut.repo.git import Git
from rebut.repo.project import Privacy, is_under
from rebut.repo.snapshots.blobs import MAX_FILE_BYTES as MAX_FILE_BYTES
from rebut.repo.snapshots.blobs import blob_id, blob_sizes
from rebut.repo.snapshots.contents import Contents
from rebut.repo.snapshots.loose_files import loose_files
from rebut.repo.snapshots.scratch_index import ScratchIndex, scratch_index
from rebut.repo.tree_privacy import is_ignore_file, privacy_in
from rebut.repo.trees import LINK, SUBMODULE, Repository
from rebut.text.strings import printable

_TOO_LARGE = "over 1 MB"
_BATCH_BYTES = 8_000_000
_UNREAD_MODES = {LINK: "a symbolic link", SUBMODULE: "a submodule"}
# Files of any other type are opened at once, to name those that are binary or in Git LFS. One of these types that is
# no text after all is found out when it is read.
_TEXT_TYPES = frozenset(
    """c cc cfg cjs clj cmake cpp cs csproj css csv cxx dart erl ex exs go gradle graphql groovy h hcl hh hpp hs htm
    html ini java js json jsx kt kts less lock lua m md mdx mjs ml mm php pl po properties proto ps1 py pyi r rb rs rst
    scala scss sh snap sql svelte svg swift tf toml ts tsx txt vue xml yaml yml zig""".split()
)
MAX_OPENED_FILES = 1000


class Capture:
    """One snapshot being taken: `files` has each readable path's blob, and `skipped` the other paths by reason."""

    def __init__(self, root: Path, contents: Contents, scope: list[str]) -> None:
        self.files: dict[str, str] = {}
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self.inner_repositories: list[str] = []
        """The folders of submodules and the like, which hold their own files' blobs."""
        self.unopened = 0
        """How many files of unknown types were past the limit of those that are opened at once."""
        self._root = root
        self._contents = contents
        self._scope = scope
        self._privacy = Privacy(root)

    def take(self) -> str | None:
        """Reads the working tree. In git, returns the snapshot's commit."""
        if not Git(self._root).is_repository:
            self._from_folder()
            return None
        commit = self._from_git(self._root, prefix="")
        self._drop_unreadable()
        return commit

    def take_commit(self) -> str:
        """Only commits the working tree. `skipped` then has the untracked files that the commit lacks."""
        with scratch_index(self._root) as index:
            _, inner_repositories = self._stage_changes(index, prefix="")
            for path in inner_repositories:
                self._admit(path, "a repository of its own")
            return index.commit()

    def take_tree(self, repository: Repository, tree: str) -> None:
        """Reads a git tree in place of the working tree."""
        self._privacy = privacy_in(repository, tree)
        blobs = {}
        for path, (mode, blob) in repository.items(tree).items():
            if self._admit(path, _UNREAD_MODES.get(mode)):
                blobs[path] = blob
        self._add_blobs(repository.git, blobs)
        self._drop_unreadable()

    def _drop_unreadable(self) -> None:
        doubtful = sorted(path for path in self.files if path.rpartition(".")[2].lower() not in _TEXT_TYPES)
        opened = {path: self.files[path] for path in doubtful[:MAX_OPENED_FILES]}
        self.unopened = len(doubtful) - len(opened)
        self._skip(self._contents.unreadable_among(opened, self.inner_repositories))

    def _skip(self, reasons: dict[str, str]) -> None:
        for path, reason in reasons.items():
            self.skipped[reason].append(path)
            del self.files[path]

    def _admit(self, path: str, reason: str | None = None) -> bool:
        """Whether to read `path`. One in scope that is withheld, or has a `reason` against it, is noted as skipped."""
        # AGENTS.md and its like apply wherever the search is aimed.
        if self._scope and not is_under(path, self._scope) and path.upper() not in ("AGENTS.MD", "CLAUDE.MD"):
            return False
        if not path.isprintable() and (printable(path) != path or "\n" in path):
            reason = "an unprintable name"
        reason = self._privacy.withholds(path) or reason
        if reason:
            self.skipped[reason].append(printable(path).replace("\n", " "))
        return not reason

    def _from_git(self, folder: Path, *, prefix: str) -> str:
        """Reads a repository and those inside it, and returns a commit of its working tree."""
        with scratch_index(folder) as index:
            changed, inner_repositories = self._stage_changes(index, prefix)
            commit = index.commit()
            inner_repositories += self._read_index(index, prefix)
        if prefix:
            self.inner_repositories.append(prefix)
            # No ref keeps an inner repository's uncommitted work from being pruned.
            uncommitted = {prefix + path for path in changed}.intersection(self.files)
            self._contents.store_blobs({path: self.files[path] for path in uncommitted}, self.inner_repositories)
        for path in inner_repositories:
            if (folder / path / ".git").exists() and Git(folder / path).is_repository:
                self._from_git(folder / path, prefix=f"{prefix}{path}/")
            else:
                self._admit(prefix + path, "a submodule that is not checked out")
        return commit

    def _stage_changes(self, index: ScratchIndex, prefix: str) -> tuple[list[str], list[str]]:
        """Brings the scratch index up to date. Returns the files staged, and the untracked repositories inside."""
        folder = index.git.folder
        differences = index.differences()
        conflicted = {entry.path for entry in index.entries() if entry.is_conflicted}
        changed = []
        inner_repositories = []
        for path in differences.untracked:
            if path.endswith("/"):
                inner_repositories.append(path.rstrip("/"))
            # Rules that hide their own file must still reach a worker, which has only the commit.
            elif self._admit(prefix + path, _why_unreadable(folder / path)) or is_ignore_file(path):
                changed.append(path)
        gone = []
        for path in differences.modified:
            if not os.path.lexists(folder / path) or _became_folder(folder / path):
                gone.append(path)
            # What was typed into a tracked credential file stays out of git's objects too.
            elif not self._privacy.withholds(prefix + path) or is_ignore_file(path):
                changed.append(path)
            elif path in conflicted:
                gone.append(path)
        index.update(gone, "--force-remove")
        index.update(changed, "--add", "--remove", "--replace")
        return changed, inner_repositories

    def _read_index(self, index: ScratchIndex, prefix: str) -> list[str]:
        """Lists the files in the scratch index. Returns the submodules."""
        blobs = {}
        submodules = []
        for entry in index.entries():
            if entry.mode == SUBMODULE:
                submodules.append(entry.path)
            elif entry.is_skipped and not (index.git.folder / entry.path).exists():
                self._admit(prefix + entry.path, "outside the sparse checkout")
            elif self._admit(prefix + entry.path, _UNREAD_MODES.get(entry.mode)):
                blobs[prefix + entry.path] = entry.blob
        self._add_blobs(index.git, blobs)
        return submodules

    def _add_blobs(self, git: Git, blobs: dict[str, str]) -> None:
        """Adds the files that git has and that are small enough, given each path's blob."""
        sizes = blob_sizes(git, blobs.values())
        for path, blob in blobs.items():
            if blob not in sizes:
                self.skipped["not fetched"].append(path)
            elif sizes[blob] > MAX_FILE_BYTES:
                self.skipped[_TOO_LARGE].append(path)
            else:
                self.files[path] = blob

    def _from_folder(self) -> None:
        sizes = {}
        for path in loose_files(self._root, self._scope):
            if self._admit(path, _why_unreadable(self._root / path)):
                sizes[path] = (self._root / path).stat().st_size
        for batch in batches_by_size(sizes):
            try:
                contents = {path: (self._root / path).read_bytes() for path in batch}
            except OSError as error:
                raise StorageError(f"{error.filename} cannot be read: {error.strerror}.", "Resume the run.") from error
            self.files |= {path: blob_id(data) for path, data in contents.items()}
            reasons = self._contents.store({self.files[path]: data for path, data in contents.items()})
            self._skip({path: reasons[self.files[path]] for path in batch if self.files[path] in reasons})


def _became_folder(file: Path) -> bool:
    return file.is_dir() and not file.is_symlink() and not (file / ".git").exists()


def _why_unreadable(file: Path) -> str | None:
    if file.is_symlink():
        return "a symbolic link"
    if not file.is_file() or not os.access(file, os.R_OK):
        return "unreadable"
    return _TOO_LARGE if file.stat().st_size > MAX_FILE_BYTES else None


def batches_by_size(sizes: dict[str, int]) -> Iterator[list[str]]:
    """The names in groups of about 8 MB, which bounds the memory held and how long another process waits to write."""
    batch: list[str] = []
    total = 0
    for name, size in sizes.items():
        batch.append(name)
        total += size + 2000
        if total > _BATCH_BYTES:
            yield batch
            batch = []
            total = 0
    if batch:
        yield batch
