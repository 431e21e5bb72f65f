"""Carries what a user changed in a document over to a later version: the published one, or a revision."""

import re
from typing import NamedTuple

from rebut.artifacts.records import unescaped
from rebut.repo.line_diff import find_hunks, merge_three_ways
from rebut.text.yaml import front_matter_of, with_front_matter, without_front_matter


class _Change(NamedTuple):
    """The `lines` that take the place of the draft's lines from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]

    def overlaps(self, other: "_Change") -> bool:
        return self.start < other.end and other.start < self.end


def is_edited(draft: str, current: str) -> bool:
    """Whether the user has changed the draft's words, or added to its front matter."""
    reworded = without_front_matter(draft).split() != without_front_matter(current).split()
    return reworded or bool(front_matter_of(current).keys() - front_matter_of(draft).keys())


def document_with_edits(draft: str, edited: str, final: str) -> str:
    """`final`, with what the user changed in the draft's text and added to its front matter."""
    body = with_edits(*map(without_front_matter, (draft, edited, final)))
    fields = front_matter_of(final)
    # A field of the draft's that `final` leaves out, such as a rejected option's experiments, is not the user's.
    own_keys = fields.keys() | front_matter_of(draft).keys()
    fields |= {key: value for key, value in front_matter_of(edited).items() if key not in own_keys}
    return with_front_matter(fields, body) if fields else body + "\n"


def with_edits(draft: str, edited: str, final: str) -> str:
    """`final` with the user's changes from `draft` to `edited`. Where both change a line, the user's words win."""
    merged = merge_three_ways(ours=f"{edited}\n".encode(), base=f"{draft}\n".encode(), theirs=f"{final}\n".encode())
    if merged is not None:
        return merged.decode().removesuffix("\n")
    # There is a conflict, or no git. `merge-file --ours` would not do: changes that only touch conflict too, so an
    # edit beside the note that says "draft" would keep that note in the published document.
    lines = draft.split("\n")
    users_changes = _find_changes(lines, edited.split("\n"))
    changes = list(users_changes)
    for change in _find_changes(lines, final.split("\n")):
        if not any(change.overlaps(users_change) for users_change in users_changes):
            changes.append(change)
    for change in sorted(changes, key=lambda change: (change.start, change.end), reverse=True):
        lines[change.start : change.end] = change.lines
    return "\n".join(lines)


def revision_with_edits(written: str, edited: str, revised: str) -> tuple[str, list[str]]:
    """`revised` with the user's changes from `written` to `edited`, and those of their lines that clash with it.

    The reviser has read the edits, so a line of the user's is not added where the new text has its words already. One
    that clashes stays beside the new text, since dropping either would lose something.
    """
    lines = written.split("\n")
    rewrites = _find_changes(lines, revised.split("\n"))
    # What stands before each line of `written`, and after the last.
    inserted: list[list[str]] = [[] for _ in range(len(lines) + 1)]
    removed: set[int] = set()
    for rewrite in rewrites:
        inserted[rewrite.start] += rewrite.lines
        removed.update(range(rewrite.start, rewrite.end))

    clashes = []
    for edit in _find_changes(lines, edited.split("\n")):
        nearby = [rewrite for rewrite in rewrites if rewrite.start <= edit.end and edit.start <= rewrite.end]
        new_lines = [line for rewrite in nearby for line in rewrite.lines]
        clashes_with_rewrite = any(edit.overlaps(rewrite) for rewrite in nearby) and edit.end > edit.start
        old_words = _words(*lines[edit.start : edit.end]) if clashes_with_rewrite else set()
        kept = [line for line in edit.lines if not _is_carried(line, old_words, new_lines)]
        if clashes_with_rewrite:
            inserted[edit.start] += kept
            clashes += [line for line in kept if line.strip()]
        elif any(line.strip() for line in kept) or not nearby:
            inserted[edit.start][:0] = kept
        removed.update(range(edit.start, edit.end))

    merged = []
    for index, line in enumerate(lines):
        merged += inserted[index] + ([] if index in removed else [line])
    return "\n".join(merged + inserted[-1]), clashes


def _is_carried(line: str, old_words: set[str], new_lines: list[str]) -> bool:
    """Whether one of the `new_lines` has every word that the user brought to `line`."""
    own_words = _words(line) - old_words
    return bool(_words(line)) and any(own_words <= _words(new_line) for new_line in new_lines if new_line.strip())


def without_additions(own: str, written: str, edited: str) -> str:
    """`own` with the user's changes from `written` to `edited`, where `written` is `own` with lines added to it."""
    lines = written.split("\n")
    added: set[int] = set()
    for change in _find_changes(lines, own.split("\n")):
        added.update(range(change.start, change.end))
    edits = _find_changes(lines, edited.split("\n"))
    removed = added.union(*(range(edit.start, edit.end) for edit in edits))
    inserted = {edit.start: edit.lines for edit in edits}

    kept = []
    for index, line in enumerate(lines):
        kept += inserted.get(index, []) + ([] if index in removed else [line])
    return "\n".join(kept + inserted.get(len(lines), []))


def _words(*lines: str) -> set[str]:
    return set(re.findall(r"\w+", unescaped(" ".join(lines)).casefold()))


def _find_changes(draft: list[str], other: list[str]) -> list[_Change]:
    # Editors strip spaces from the ends of lines unasked.
    hunks = find_hunks([line.rstrip() for line in draft], [line.rstrip() for line in other])
    return [_Change(hunk.old_start, hunk.old_end, other[hunk.new_start : hunk.new_end]) for hunk in hunks]
