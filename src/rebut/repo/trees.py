"""The project as git trees. Work on them touches nothing that the user has checked out."""

import os
import posixpath
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rebut.core.errors import InputError
from rebut.core.files import storing
from rebut.repo.git import Git
from rebut.repo.project import IGNORE_FILE, RuleSet
from rebut.text.encoding import decode
from rebut.text.strings import one_line

# git's modes.
FILE = "100644"
EXECUTABLE = "100755"
LINK = "120000"
SUBMODULE = "160000"


class TreeEntry(NamedTuple):
    """A file in a git tree."""

    mode: str
    blob: str


class Delta(NamedTuple):
    """How one path differs between two trees. A side is None where there is no such file."""

    path: str
    before: TreeEntry | None
    after: TreeEntry | None
    moved_from: str = ""

    @property
    def entries(self) -> list[TreeEntry]:
        """The sides that exist."""
        return [entry for entry in (self.before, self.after) if entry]


def read_delta(details: str, fields: Iterator[str]) -> Delta:
    """One entry of git's raw diff, given its first field. Its paths are taken from the `fields` that follow."""
    old_mode, new_mode, old_blob, new_blob, status = details.lstrip(":").split()
    moved_from = next(fields) if status.startswith("R") else ""
    return Delta(
        path=next(fields),
        before=TreeEntry(old_mode, old_blob) if int(old_mode) else None,
        after=TreeEntry(new_mode, new_blob) if int(new_mode) else None,
        moved_from=moved_from,
    )


class Repository:
    """Reads and makes git trees of the project.

    A tree here is the project's own folder, which may be one of many in the repository.
    """

    def __init__(self, root: Path, *, rules_from: tuple[str, ...] = ()) -> None:
        """The .rebutignore files in the commits `rules_from` hide files in every tree, as those on disk do."""
        inside = Git(root)
        if not inside.is_repository:
            if (root / ".git").exists():
                raise InputError(f"Git cannot use the repository in {root}.", "`git status` there says why.")
            raise InputError(f"{root} is not in a git repository, and this needs one.", "Run `git init` there.")
        self.root = root
        self.rules_from = rules_from
        self.prefix = inside.prefix or ""
        self.top = (Path(inside.line("rev-parse", "--show-toplevel")) if self.prefix else root).resolve()
        self.git = Git(self.top)
        self._listed: tuple[str, dict[str, TreeEntry]] = ("", {})
        self._kept: dict[str, str] = {}
        self._ignore_files: dict[str, RuleSet] = {}

    def find(self, name: str) -> str | None:
        """The commit that `name` means, if any."""
        return self.git.try_line("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def require_commit(self, name: str) -> str:
        """The commit that the user gave as --base."""
        commit = self.find(name) if name.isprintable() else None
        if not commit:
            branch = one_line(name, 100).removeprefix("origin/")
            raise InputError(
                f"There is no commit {one_line(name, 100)!r} here.",
                f"Check the name, or fetch it: git fetch origin {branch}:refs/remotes/origin/{branch}",
            )
        return commit

    def tree_of(self, commit: str | None) -> str:
        """The project's tree in `commit`; the empty tree if it has none."""
        found = self.git.try_line("rev-parse", "-q", "--verify", f"{commit}:{self.prefix}") if commit else None
        return found or self.git.line("mktree")

    def items(self, tree: str) -> dict[str, TreeEntry]:
        """Every file in `tree`, by its path and in no order. Each listing is made by amending the last."""
        # Read once, since another thread may replace it.
        listed_tree, entries = self._listed
        if listed_tree == tree:
            return entries
        entries = dict(entries)
        if listed_tree:
            for delta in self.deltas(listed_tree, tree):
                if delta.after:
                    entries[delta.path] = delta.after
                else:
                    del entries[delta.path]
        else:
            for row in self.git.entries("ls-tree", "-r", tree):
                details, _, path = row.partition("\t")
                mode, _, blob = details.split()
                entries[path] = TreeEntry(mode, blob)
        self._listed = (tree, entries)
        return entries

    def read(self, item: TreeEntry) -> bytes:
        return self.git.output("cat-file", "blob", item.blob)

    def store(self, data: bytes, mode: str = FILE) -> TreeEntry:
        """Writes a blob into git's objects."""
        return TreeEntry(mode, self.git.output("hash-object", "-w", "--stdin", stdin=data).decode().strip())

    @contextmanager
    def index_of(self, tree: str, folder: Path | None = None) -> Iterator[Git]:
        """Git with a scratch index that holds `tree`, and with `folder` as its working tree."""
        with storing("A scratch index"), tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            git = self.git.working_in(folder, index) if folder else Git(self.top, index)
            git.output("read-tree", tree)
            yield git

    def changed(self, tree: str, changes: Mapping[str, TreeEntry | None]) -> str:
        """A new tree: `tree` with `changes`, in which None removes a path."""
        if not changes:
            return tree
        # Removals come first, since a new file or folder may need a removed one's name.
        no_blob = "0" * len(tree)
        rows = [f"0 {no_blob}\t{path}\0" for path, entry in changes.items() if entry is None]
        rows += [f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in changes.items() if entry]
        with self.index_of(tree) as git:
            git.output("update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)))
            return git.line("write-tree", "--missing-ok")

    def unfetched(self, tree: str) -> list[str]:
        """The files of `tree` whose contents a partial clone does not have. Nothing is fetched."""
        if not self._is_partial_clone:
            return []
        listing = self.git.line("rev-list", "--objects", "--missing=print", "--quiet", tree)
        missing = {row[1:] for row in listing.split("\n") if row.startswith("?")}
        return [path for path, entry in self.items(tree).items() if entry.blob in missing] if missing else []

    def without_unfetched(self, tree: str) -> str:
        return self.changed(tree, dict.fromkeys(self.unfetched(tree)))

    @cached_property
    def _is_partial_clone(self) -> bool:
        return bool(self.git.try_line("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"))

    def deltas(self, before: str, after: str, *, renames: bool = False) -> list[Delta]:
        flags = ["-r", "--ignore-submodules=none", "-M" if renames else "--no-renames"]
        fields = iter(self.git.entries("diff-tree", *flags, before, after))
        return [read_delta(details, fields) for details in fields]

    def embed_tree(self, commit: str, tree: str) -> str:
        """The repository's tree at `commit`, with `tree` in the project's place."""
        if not self.prefix:
            return tree
        deltas = self.deltas(self.tree_of(commit), tree)
        return self.changed(commit, {self.prefix + delta.path: delta.after for delta in deltas})

    def commit(self, parent: str, tree: str, message: str, ref: str) -> str:
        """Commits the project's `tree` on top of `parent`, points `ref` at the commit, and returns it."""
        made = self.git.output("commit-tree", self.embed_tree(parent, tree), "-p", parent, stdin=message.encode())
        commit = made.decode().strip()
        self.git.output("update-ref", ref, commit)
        return commit

    def keep(self, tree: str, ref: str) -> None:
        """Points `ref` at `tree`, to keep it out of the garbage collector's reach."""
        if self._kept.get(ref) != tree:
            self.git.output("update-ref", ref, self.git.line("commit-tree", tree, "-m", "Rebut's work in progress"))
            self._kept[ref] = tree

    def ignore_files_in(self, commit: str) -> RuleSet:
        """The .rebutignore files of the whole repository at `commit`."""
        if commit not in self._ignore_files:
            blobs = {}
            for row in self.git.entries("ls-tree", "-r", commit):
                details, _, path = row.partition("\t")
                folder, name = posixpath.split(path)
                mode, _, blob = details.split()
                if name == IGNORE_FILE and mode != SUBMODULE:
                    blobs[folder] = blob
            data = dict(self.git.contents(list(blobs.values())))
            texts = {folder: decode(data.get(blob, b"")) or "" for folder, blob in blobs.items()}
            self._ignore_files[commit] = RuleSet("", texts)
        return self._ignore_files[commit]

    def ignores(self, path: str) -> bool:
        return self.git.try_line("check-ignore", "-q", "--no-index", "--", f"./{self.prefix}{path}") is not None
