"""What an executor sees of a tree, and how its changes go back without a mask taking a secret's place."""

import posixpath
from collections.abc import Callable

from rebut.core.records import Record
from rebut.repo.snapshots.blobs import MAX_FILE_BYTES, blob_sizes
from rebut.repo.snapshots.capture import batches_by_size
from rebut.repo.snapshots.contents import Contents
from rebut.repo.snapshots.export import AGENT_CONFIG_FILES
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.tree_privacy import privacy_among, privacy_in
from rebut.repo.trees import LINK, SUBMODULE, Delta, Repository, TreeEntry
from rebut.repo.unmasking import CannotUnmask, restore_secrets
from rebut.text.encoding import CannotEncode, decode, encode_like
from rebut.text.masks import MASK, is_credential_file, mask
from rebut.text.secret_hints import SecretHints
from rebut.text.strings import one_line

MAX_WRITTEN_BYTES = 5_000_000
MAX_EXAMINED_BYTES = 100_000_000
_SHORTEST_SECRET = 8
_MASK_WAS_ALTERED = f"a line with {MASK} hides a secret, so it can be left as it is or deleted, but not altered"


class EditRefused(Exception):
    """Why a change to a file cannot be made. It is written for the executor."""


class EditedTree(Record):
    """A tree after edits, with the reason for each edit that was refused."""

    tree: str
    refused: list[str]


class TreeMasker:
    """Makes the masked form of a git tree, and carries changes to that form back to the true tree."""

    def __init__(self, repository: Repository, snapshot_of: Callable[[str], Snapshot]) -> None:
        self.repository = repository
        self._snapshot_of = snapshot_of
        self._privacy = privacy_among(repository, [])
        self._contents: Contents | None = None
        self._masked_trees: dict[tuple[str, bool], str] = {}
        self._bases: dict[tuple[str, str], str] = {}
        self._masked_blobs: dict[str, str] = {}
        self._words: dict[tuple[TreeEntry, str], set[str]] = {}

    def mask_tree(self, tree: str, *, for_agent: bool) -> str:
        """`tree` with its secrets masked, and without withheld files, submodules and links that lead out.

        Nor has it what cannot be examined: files over 100 MB, and those that a partial clone has not fetched.
        `for_agent` also leaves out the files that would configure a coding agent.
        """
        masked_tree = self._masked_trees.get((tree, for_agent))
        if masked_tree is None:
            masked_tree = self.repository.changed(tree, self._changes_that_mask(tree, for_agent=for_agent))
            self._masked_trees[tree, for_agent] = masked_tree
        return masked_tree

    def base_to_show(self, base: str, tree: str) -> str:
        """`base` without the files that are withheld in `tree` under another name."""
        if (base, tree) not in self._bases:
            moves = [delta for delta in self.repository.deltas(base, tree, renames=True) if delta.moved_from]
            old_names = [move.moved_from for move in moves if self._privacy.withholds(move.path)]
            self._bases[base, tree] = self.repository.changed(base, dict.fromkeys(old_names))
        return self._bases[base, tree]

    def _changes_that_mask(self, tree: str, *, for_agent: bool) -> dict[str, TreeEntry | None]:
        changes: dict[str, TreeEntry | None] = dict.fromkeys(self.repository.unfetched(tree))
        files = {}
        privacy = privacy_in(self.repository, tree)
        for path, entry in self.repository.items(tree).items():
            if path in changes:
                continue
            is_hidden = privacy.withholds(path) or (for_agent and AGENT_CONFIG_FILES.search(path))
            if is_hidden or entry.mode == SUBMODULE or self._is_link_out_of_project(path, entry):
                changes[path] = None
            elif entry.mode != LINK:
                files[path] = entry
        self._examine(tree, {path: entry.blob for path, entry in files.items() if entry.blob not in self._masked_blobs})
        for path, entry in files.items():
            masked = self._masked_blobs.get(entry.blob)
            if masked != entry.blob:
                changes[path] = TreeEntry(entry.mode, masked) if masked else None
        return changes

    def _examine(self, tree: str, blobs: dict[str, str]) -> None:
        """Finds the masked form of each file's blob. One that git lacks, or that is too large to read, gets none."""
        if not blobs:
            return
        if self._contents is None:
            self._contents = self._snapshot_of(tree).contents
        sizes = blob_sizes(self.repository.git, blobs.values())
        readable = {path: blob for path, blob in blobs.items() if blob in sizes and sizes[blob] <= MAX_EXAMINED_BYTES}
        small = {path: blob for path, blob in readable.items() if sizes[blob] <= MAX_FILE_BYTES}
        clean = self._contents.without_secrets(small)
        self._masked_blobs |= {blob: blob for blob in clean}
        for batch in batches_by_size({blob: sizes[blob] for blob in readable.values() if blob not in clean}):
            for blob, data in self.repository.git.contents(batch):
                self._masked_blobs[blob] = self._mask_blob(blob, data)

    def _mask_blob(self, blob: str, data: bytes) -> str:
        """The blob with its secrets masked, which is `blob` itself if it has none."""
        text = decode(data) or ""
        masked = mask(text) if SecretHints().are_in(text.encode(errors="replace")) else text
        if masked == text:
            return blob
        return self.repository.store(_encode_masked(data, masked)).blob

    def _is_link_out_of_project(self, path: str, entry: TreeEntry) -> bool:
        if entry.mode != LINK:
            return False
        target = self.repository.read(entry).decode(errors="replace").replace("\\", "/")
        reached = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return reached.startswith(("/", "../")) or reached == ".." or ":" in reached

    def unmask_changes(self, tree: str, *, shown: str, edited: str) -> EditedTree:
        """`tree` with the changes that lead from `shown`, its masked form, to `edited`."""
        changes = {}
        refused = []
        for delta in self.repository.deltas(shown, edited):
            try:
                changes[delta.path] = self._unmask_entry(tree, delta)
            except EditRefused as refusal:
                refused.append(f"{one_line(delta.path)}: {refusal}.")
        return EditedTree(tree=self.repository.changed(tree, changes), refused=refused)

    def _unmask_entry(self, tree: str, delta: Delta) -> TreeEntry | None:
        """What the true tree gets for one changed file. None deletes it."""
        original = self.repository.items(tree).get(delta.path)
        self.refuse_if_withheld(delta.path)
        if original and not delta.before:
            raise EditRefused("it exists, but is kept from you")
        if delta.after is None:
            return None
        if self._is_link_out_of_project(delta.path, delta.after):
            raise EditRefused("a link may not lead out of the project")
        if self.repository.git.sizes([delta.after.blob])[delta.after.blob] > MAX_WRITTEN_BYTES:
            raise EditRefused(f"it is larger than {MAX_WRITTEN_BYTES:,} bytes")
        before = self.repository.read(original) if original else b""
        edited = decode(self.repository.read(delta.after), like=before)
        if edited is None:
            return delta.after
        unmasked = self.unmask_text(tree, original=decode(before) or "", edited=edited)
        if unmasked == edited:
            return delta.after
        return self.repository.store(encode_edit(before, unmasked), delta.after.mode)

    def refuse_if_withheld(self, path: str) -> None:
        if reason := self._privacy.withholds(path):
            raise EditRefused(f"such a file is kept from every seat ({reason})")

    def unmask_text(self, tree: str, *, original: str, edited: str) -> str:
        """`edited`, which was made from the masked `original`, with its secrets back in the lines that it kept."""
        try:
            unmasked = restore_secrets(original=original, edited=edited)
        except CannotUnmask:
            raise EditRefused(_MASK_WAS_ALTERED) from None
        original_lines = set(original.split("\n"))
        written = [line.strip() for line in unmasked.split("\n") if MASK in line and line not in original_lines]
        if written and self._is_copied(tree, written):
            raise EditRefused(_MASK_WAS_ALTERED)
        return unmasked

    def _is_copied(self, tree: str, written: list[str]) -> bool:
        """Whether one of the `written` lines is the masked form of a line with a secret, in any file."""
        masked_tree = self.mask_tree(tree, for_agent=False)
        masked_files = [delta.after.blob for delta in self.repository.deltas(tree, masked_tree) if delta.after]
        for _, data in self.repository.git.contents(masked_files):
            if any(line.strip() in written for line in (decode(data) or "").split("\n") if MASK in line):
                return True
        return False

    def withheld_words(self, tree: str, output: str) -> list[str]:
        """What `output` shows of the withheld files that git tracks, longest first."""
        words: set[str] = set()
        privacy = privacy_in(self.repository, tree)
        for path, entry in self.repository.items(self.repository.without_unfetched(tree)).items():
            if privacy.withholds(path) and entry.mode != SUBMODULE:
                words |= self._words_of(entry, path)
        if not words:
            return []
        # The output may be megabytes long, so its pieces are never held together.
        pieces = (output[position : position + _SHORTEST_SECRET] for position in range(len(output)))
        starts = {word[:_SHORTEST_SECRET] for word in words}.intersection(pieces)
        return sorted((word for word in words if word[:_SHORTEST_SECRET] in starts), key=len, reverse=True)

    def _words_of(self, entry: TreeEntry, path: str) -> set[str]:
        """A credential file's values, and any other file's lines."""
        if (entry, path) not in self._words:
            lines = (decode(self.repository.read(entry)[:100_000]) or "").split("\n")
            if is_credential_file(path):
                lines = [_value_in(line) for line in lines]
            words = [line.strip(" \t\"',") for line in lines]
            self._words[entry, path] = {word for word in words if len(word) >= _SHORTEST_SECRET}
        return self._words[entry, path]


def encode_edit(original: bytes, text: str) -> bytes:
    """`text` saved in the same way as `original`, or `EditRefused` if that cannot hold it."""
    try:
        return encode_like(original, text)
    except CannotEncode as error:
        raise EditRefused(f"its encoding has no {error.character!r}, so write it without that character") from None


def _encode_masked(original: bytes, masked: str) -> bytes:
    try:
        return encode_like(original, masked)
    except CannotEncode:
        # A line with a secret also has a byte that could not be read. This copy is only for the executor to see.
        return masked.encode()


def _value_in(line: str) -> str:
    """What follows `name=` or `name:`, or else the whole line."""
    # Base64 ends in equals signs.
    separator = "=" if "=" in line.rstrip("=") else ":"
    return line.partition(separator)[2] or line
