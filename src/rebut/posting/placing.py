"""Which lines of the forge's diff a finding's comment goes on, and whether it can suggest the fix there."""

from rebut.forges.records import FileDiff, LineComment
from rebut.posting.escaping import is_active_code
from rebut.protocols.review.models import Change, Finding
from rebut.protocols.review.patches import Patch, Replacement
from rebut.repo.diffs import GAP


def tested_patch(finding: Finding, change: Change) -> Patch | None:
    """Its fix, if that passed on this very change."""
    patch = finding.test.patch if finding.test else None
    return patch if patch and patch.tree == change.after else None


def suggestion_for(finding: Finding, change: Change) -> Replacement | None:
    """Its tested fix, if that is of the finding's own lines and can be written in a suggestion's fence."""
    patch = tested_patch(finding, change)
    replacement = patch.replacement if patch else None
    if replacement is None or finding.removed or replacement.path != finding.path:
        return None
    if replacement.line > finding.end_line or replacement.end_line < finding.line:
        return None
    # One empty line could not be told from none.
    if replacement.lines == [""] or is_active_code("\n".join(replacement.lines)):
        return None
    return replacement


def place(finding: Finding, change: Change, diff: FileDiff) -> LineComment | None:
    """A comment with no body yet. None if the diff has none of the finding's lines."""
    if finding.removed:
        lines = [line for line in _old_numbers(finding, change) if diff.can_comment(line, line, "old")]
        return LineComment(path=diff.path, line=lines[0], side="old", body="") if lines else None
    spans = [(finding.line, finding.end_line)]
    if suggestion := suggestion_for(finding, change):
        spans.insert(0, (suggestion.line, suggestion.end_line))
    spans += [(line, line) for line in range(finding.line, finding.end_line + 1)]
    for first, last in spans:
        if diff.can_comment(first, last):
            return LineComment(path=diff.path, line=last, start_line=first if first < last else None, body="")
    return None


def _old_numbers(finding: Finding, change: Change) -> list[int]:
    """Where its removed lines were. A finding has only the number of the line that is now in their place."""
    quoted = {text for text in finding.quote.split("\n") if text.strip()}
    numbers = []
    for file in change.files:
        if file.path != finding.path:
            continue
        # A run of removed lines has one new number, and each line moves the old numbers on by one.
        shift = 0
        for line in file.lines:
            if line.mark == "-" and line.text in quoted and finding.line <= line.number <= finding.end_line:
                numbers.append(line.number + shift)
            if line.mark not in (" ", GAP):
                shift += 1 if line.mark == "-" else -1
    return numbers
