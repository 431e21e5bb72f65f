"""A copy of the user's git index, in which a snapshot is staged."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rebut.core.files import storing
from rebut.repo.git import Git

# How `git ls-files -v` marks a row. For a file that is assumed to be unchanged, the letter is a small one.
_UNTRACKED = "?"
_MODIFIED = "C"
_SKIP_WORKTREE = "S"


class IndexEntry(NamedTuple):
    """A file in the index."""

    path: str
    mode: str
    blob: str
    is_conflicted: bool
    is_assumed_unchanged: bool
    is_skipped: bool
    """It is marked skip-worktree, as is a file outside a sparse checkout."""


class Differences(NamedTuple):
    """The paths at which the working tree is not as the index has it."""

    untracked: list[str]
    """A repository inside this one has a slash at the end."""
    modified: list[str]
    """Also those that are deleted or in conflict."""


class ScratchIndex:
    """Starting git is most of what a small project's snapshot costs, so this lists again only after a change."""

    def __init__(self, git: Git) -> None:
        self.git = git
        self._entries: list[IndexEntry] | None = None

    def entries(self) -> list[IndexEntry]:
        if self._entries is None:
            self._entries = [_read_entry(row) for row in self.git.entries("ls-files", "-v", "--stage")]
        return self._entries

    def differences(self) -> Differences:
        """Looks at every file, even one that git was told not to look at."""
        untracked = []
        modified = []
        entries = []
        flags = ["-v", "--stage", "--modified", "--others", "--exclude-standard"]
        for row in self.git.entries("ls-files", *flags):
            if row[0] == _UNTRACKED:
                untracked.append(row[2:])
            elif row[0].upper() == _MODIFIED:
                modified.append(_read_entry(row).path)
            else:
                entries.append(_read_entry(row))
        self._entries = entries

        marked = [entry.path for entry in entries if entry.is_assumed_unchanged or entry.is_skipped]
        if present := [path for path in marked if (self.git.folder / path).is_file()]:
            self.update(present, "--no-assume-unchanged")
            self.update(present, "--no-skip-worktree")
            modified = self.git.entries("ls-files", "--modified")
        conflicted = [entry.path for entry in entries if entry.is_conflicted]
        return Differences(untracked=untracked, modified=list(dict.fromkeys(modified + conflicted)))

    def update(self, paths: list[str], *flags: str) -> None:
        if paths:
            self.git.update_index(paths, *flags)
            self._entries = None

    def commit(self) -> str:
        """Commits the index on top of HEAD, and moves no ref."""
        head = self.git.try_line("rev-parse", "-q", "--verify", "HEAD^{commit}")
        tree = self.git.line("write-tree", "--missing-ok")
        parent_flags = ["-p", head] if head else []
        return self.git.line("commit-tree", tree, *parent_flags, "-m", "Rebut snapshot")


@contextmanager
def scratch_index(folder: Path) -> Iterator[ScratchIndex]:
    with storing("A scratch index"), tempfile.TemporaryDirectory() as scratch:
        own_index = folder / Git(folder).line("rev-parse", "--git-path", "index")
        if own_index.exists():
            # With its time kept, git still notices edits made in the second that it was written.
            shutil.copy2(own_index, Path(scratch, "index"))
        yield ScratchIndex(Git(folder, index=Path(scratch, "index")))


def _read_entry(row: str) -> IndexEntry:
    details, _, path = row.partition("\t")
    mark, mode, blob, stage = details.split()
    return IndexEntry(
        path=path,
        mode=mode,
        blob=blob,
        is_conflicted=stage != "0",
        is_assumed_unchanged=mark.islower(),
        is_skipped=mark.upper() == _SKIP_WORKTREE,
    )
