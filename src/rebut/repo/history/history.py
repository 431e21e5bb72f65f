"""Finds commits and shows them, without what is masked, withheld, out of scope or later than a given commit."""

import copy
import re
from collections.abc import Container
from typing import NamedTuple

from rebut.repo.diffs import FileChange, compare_deltas, masked_lines
from rebut.repo.history.commit_log import changes_in, commit_log
from rebut.repo.history.hidden_names import HiddenNames
from rebut.repo.history.objects import ObjectReader
from rebut.repo.line_diff import Hunk, find_hunks
from rebut.repo.project import is_under
from rebut.repo.snapshots.capture import MAX_FILE_BYTES
from rebut.repo.tree_privacy import privacy_among
from rebut.repo.trees import LINK, Delta, Repository
from rebut.text.encoding import decode
from rebut.text.masks import mask
from rebut.text.strings import printable

# Git's other spellings are left out: `:/text` would tell what a message holds under its masks.
_REVISION = re.compile(r"(?P<name>\w[\w./+-]{0,200})(?P<steps>(?:[~^]\d{0,6}){0,20})", re.ASCII)
_HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_EMAIL = re.compile(r" ?<?[\w.+\[\]-]{1,100}@[\w-]{1,100}(?:>|(?:\.[\w-]+)*\.[A-Za-z]+>?)")


class NotFetched(Exception):
    """The clone lacks the objects that an answer needs."""


class Commit(NamedTuple):
    """A commit as a model is shown it."""

    id: str
    parents: list[str]
    date: str
    author: str
    message: str


def commit_under(repository: Repository, start: str) -> str | None:
    """The user's commit that `start` stands for: itself, or the one that it was made on if it is a snapshot."""
    headers, _, message = repository.git.output("cat-file", "commit", start).partition(b"\n\n")
    if message != b"Rebut snapshot\n":
        return start
    parent = re.search(rb"^parent (\w+)", headers, re.MULTILINE)
    return parent[1].decode() if parent else None


class History:
    """The commits that lead to `tip`.

    `present` is the git tree that the model reads, which may be later, and `readable` has the paths that it can read.
    `latest` is the newest tree of all: a file that is withheld there is withheld under its earlier names too.
    """

    def __init__(
        self,
        repository: Repository,
        git: ObjectReader,
        *,
        tip: str,
        present: str,
        latest: str,
        readable: Container[str],
        scope: list[str],
    ) -> None:
        self._tip = tip
        self._scope = scope
        self._git = git
        self._users_git = repository.git
        self._repository = copy.copy(repository)
        self._repository.git = git
        self._log = commit_log(git, tip, repository.prefix)
        self.why_cut = self._log.why_cut
        committed = self._repository.tree_of(tip)
        since = self._repository.deltas(committed, present, renames=True)
        self._renamed_since = {delta.path: delta.moved_from for delta in since if delta.moved_from}
        if latest != present:
            since = self._repository.deltas(committed, latest, renames=True)
        changes = [since, *self._log.changes.values()]
        every_delta = [delta for deltas in changes for delta in deltas]
        replaced = [(delta.moved_from or delta.path, delta.before) for delta in every_delta if delta.before]
        privacy = privacy_among(repository, [*repository.items(committed).items(), *replaced])
        self._hidden = HiddenNames(privacy, changes, readable)

    def hides(self, path: str) -> bool:
        return path in self._hidden.paths

    def _visible(self, deltas: list[Delta]) -> list[Delta]:
        visible = []
        for delta in deltas:
            if self.hides(delta.path) or self.hides(delta.moved_from) or not is_under(delta.path, self._scope):
                continue
            came_into_scope = delta.moved_from and not is_under(delta.moved_from, self._scope)
            visible.append(delta._replace(before=None, moved_from="") if came_into_scope else delta)
        return visible

    def touching(self, path: str) -> dict[str, list[Delta]]:
        """The commits that changed a file or a folder, newest first, each with its changes there. Follows renames."""
        names = {path, self._renamed_since.get(path, path)}
        found = {}
        for commit, deltas in self._log.changes.items():
            wanted = [
                delta
                for delta in deltas
                if delta.path in names or delta.moved_from == path or is_under(delta.path, [path])
            ]
            # The first commit of a shallow clone seems to add every file.
            if (visible := self._visible(wanted)) and commit not in self._git.cut_at:
                found[commit] = visible
                names |= {delta.moved_from for delta in visible if delta.path in names and delta.moved_from}
        return found

    def touching_lines(self, path: str, lines: list[str], *, first: int, last: int) -> list[str]:
        """The commits that changed some lines of a file that now has `lines`, or the lines that they replaced."""
        path_at_tip = self._repository.prefix + self._renamed_since.get(path, path)
        blob = self._git.try_line("rev-parse", "-q", "--verify", f"{self._tip}:{path_at_tip}")
        if not blob:
            return []
        committed = masked_lines(self._texts([blob]).get(blob, ""))
        first, last = _lines_before(find_hunks(committed, lines), first=first, last=last)
        if first > last:
            return []
        # Git would go on to the first commit, however long that took.
        oldest = next(reversed(self._log.changes), self._tip)
        walk = [self._tip, f"^{oldest}"] if self.why_cut else [self._tip]
        place = f"-L{first},{last}:{path_at_tip}"
        output = self._git.try_output(["log", "--stdin", "--no-patch", "--format=%H", "-M", place], walk)
        if output is None:
            raise NotFetched
        return output.split()

    def adding_or_removing(self, text: str, changes: dict[str, list[Delta]]) -> list[str]:
        """Those of the commits whose `changes` alter how often `text` occurs in a file."""
        found = changes_in(self._git, list(changes), self._repository.prefix, "-M", f"-S{text}")
        if found is None:
            raise NotFetched
        # Git searched the true texts. Only what also shows under the masks counts, or a secret could be guessed.
        commits = []
        for commit, deltas in found.items():
            paths = {delta.path for delta in deltas}
            if any(self._alters_count(text, delta) for delta in changes[commit] if delta.path in paths):
                commits.append(commit)
        return commits

    def _alters_count(self, text: str, delta: Delta) -> bool:
        if any(entry.mode == LINK for entry in delta.entries):
            return False
        texts = self._texts([entry.blob for entry in delta.entries])
        sides = [texts.get(entry.blob, "") if entry else "" for entry in (delta.before, delta.after)]
        before, after = ("\n".join(masked_lines(side)).count(text) for side in sides)
        return before != after

    def _texts(self, blobs: list[str]) -> dict[str, str]:
        """The unmasked text of each blob that is there and not too large."""
        small = [blob for blob, size in self._git.sizes(blobs).items() if size <= MAX_FILE_BYTES]
        return {blob: decode(data) or "" for blob, data in self._git.contents(small)}

    def find(self, revision: str) -> str | None:
        """The commit that a hash, a tag or HEAD means, with any `~` and `^` after it, if it is in this history."""
        parts = _REVISION.fullmatch(revision)
        if not parts:
            return None
        name = parts["name"]
        commit: str | None = self._tip
        if _HASH.fullmatch(name):
            commit = next((known for known in self._log.changes if known.startswith(name.lower())), None)
        elif name != "HEAD":
            commit = self._users_git.try_line("rev-parse", "-q", "--verify", f"refs/tags/{name}^{{commit}}")
        if commit not in self._log.changes:
            return None
        commit = self._git.try_line("rev-parse", "-q", "--verify", f"{commit}{parts['steps']}")
        return commit if commit in self._log.changes else None

    def commits(self, ids: list[str]) -> list[Commit]:
        if not ids:
            return []
        output = self._git.output("log", "--no-walk=unsorted", "-z", "--format=%H%n%P%n%as%n%an%n%B", *ids)
        commits = []
        for record in output.split(b"\0")[:-1]:
            commit, parents, date, author, message = record.decode(errors="replace").split("\n", 4)
            commits.append(Commit(commit, parents.split(), date, self.clean(author), self.clean(message)))
        return commits

    def clean(self, text: str) -> str:
        """What someone wrote of a change, without secrets, mail addresses and the names of hidden files."""
        return self._hidden.hide_in(_EMAIL.sub("", mask(printable(text)))).strip()

    def deltas_of(self, commit: Commit) -> list[Delta]:
        """The changes of a commit that may be shown. Those of a merge are from its first parent."""
        if commit.id in self._git.cut_at:
            raise NotFetched
        if len(commit.parents) < 2:
            return self._visible(self._log.changes[commit.id])
        found = changes_in(self._git, [f"{commit.id} {commit.parents[0]}"], self._repository.prefix, "-M")
        if found is None:
            raise NotFetched
        return self._visible(found.get(commit.id, []))

    def diffs(self, deltas: list[Delta]) -> list[FileChange]:
        """The masked diff of each. Where a link led is left out, since that may be a hidden file."""
        diffs = []
        for delta, change in zip(deltas, compare_deltas(self._repository, deltas), strict=True):
            is_link = any(entry.mode == LINK for entry in delta.entries)
            diffs.append(change.model_copy(update={"lines": []}) if is_link else change)
        return diffs


def _lines_before(hunks: list[Hunk], *, first: int, last: int) -> tuple[int, int]:
    """Where the lines from `first` to `last` were before `hunks`. If all are new, the range is empty."""
    old_first = first
    old_last = last
    for hunk in hunks:
        shift = hunk.old_end - hunk.new_end
        if first > hunk.new_end:
            old_first = first + shift
        elif first > hunk.new_start:
            old_first = hunk.old_start + 1
        if last > hunk.new_end:
            old_last = last + shift
        elif last > hunk.new_start:
            old_last = hunk.old_end
    return old_first, old_last
