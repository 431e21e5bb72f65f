"""What a review makes of each finding on its pull request: new, still open, fixed, dismissed or back again."""

from dataclasses import dataclass

from rebut.posting.conversation import Conversation, Posted
from rebut.posting.state import Tracked
from rebut.protocols.review.models import Finding, Review, WhyFixed
from rebut.protocols.review.rules import is_reproduced

_STANDINGS: dict[WhyFixed, str] = {"test_passes": "fixed", "lines_gone": "gone", "refuted": "withdrawn"}
_WHY_FIXED: dict[WhyFixed, str] = {
    "test_passes": "Its test no longer fails at {head}.",
    "lines_gone": "Its lines are no longer in the change at {head}. No test was run to confirm the fix.",
    "refuted": "It was challenged again at {head}, and did not stand.",
}


@dataclass(frozen=True, kw_only=True)
class Update:
    """One finding, as it is to be shown."""

    tracked: Tracked
    posted: Posted | None
    """None if it is not on the forge yet."""
    is_located: bool = False
    """Its lines were found at this head. Otherwise they are where it was last seen."""
    is_rechecked: bool = True


def as_it_stands(review: Review, conversation: Conversation) -> Review:
    """The review with the dismissals made since it began. One that is inconclusive calls nothing fixed."""
    findings = []
    known = []
    for finding in review.findings + review.known:
        posted = _find_posted(finding, review, conversation)
        reason = conversation.dismissed.get(posted.tracked.finding.fingerprint) if posted else None
        if reason and finding.is_open:
            findings.append(finding.model_copy(update={"status": "dismissed", "challenge": reason}))
        elif finding in review.known:
            known.append(finding)
        else:
            findings.append(finding)
    # A dismissed finding is not tested again, so nothing shows that it is fixed.
    fixed = [finding for finding in review.fixed if finding.fingerprint not in conversation.dismissed]
    if review._status() == "inconclusive":
        fixed = []
    return review.model_copy(update={"findings": findings, "known": known, "fixed": fixed})


def track(review: Review, conversation: Conversation, *, head: str) -> list[Update]:
    """An update for every finding that stands in the review, or is on the forge."""
    updates = []
    left = dict(conversation.posted)
    for finding in review.known + review.findings:
        posted = _find_posted(finding, review, conversation)
        if finding.status == "refuted":
            continue
        if posted:
            # Two findings may quote the lines of one fixed fault. Only the first takes over its comment.
            posted = left.pop(posted.tracked.finding.fingerprint, None)
        tracked = _as_standing(finding, posted)
        is_located = _is_located(finding, review)
        # A review that stops early lists the earlier findings as open, whether or not it came to them.
        was_skipped = review.stopped_by is not None and finding in review.known and not is_located
        updates.append(Update(tracked=tracked, posted=posted, is_located=is_located, is_rechecked=not was_skipped))
    fixed = {finding.fingerprint for finding in review.fixed}
    for fingerprint, posted in left.items():
        tracked = posted.tracked
        if fingerprint in fixed and not tracked.is_gone:
            why = review.why_fixed[fingerprint]
            why_closed = _WHY_FIXED[why].format(head=head[:10])
            tracked = tracked.model_copy(update={"standing": _STANDINGS[why], "why_closed": why_closed})
        elif fingerprint in conversation.dismissed and not tracked.is_gone:
            reason = conversation.dismissed[fingerprint]
            tracked = tracked.model_copy(update={"standing": "dismissed", "why_closed": reason})
        updates.append(Update(tracked=tracked, posted=posted, is_rechecked=tracked.standing != "open"))
    return updates


def _find_posted(finding: Finding, review: Review, conversation: Conversation) -> Posted | None:
    if finding.fingerprint in conversation.posted:
        return conversation.posted[finding.fingerprint]
    # A review follows the findings that stand through renames. A fixed one may come back under another path.
    taken = {other.fingerprint for other in review.findings + review.known}
    for fingerprint, posted in conversation.posted.items():
        earlier = posted.tracked.finding
        has_moved = earlier.path not in review.files and fingerprint not in taken
        if posted.tracked.is_gone and has_moved and earlier.quote.split() == finding.quote.split():
            return posted
    return None


def _as_standing(finding: Finding, posted: Posted | None) -> Tracked:
    before = posted.tracked if posted else Tracked(finding=finding)
    if finding.status != "dismissed":
        if finding.test is None and is_reproduced(before.finding):
            # This review could run nothing. The next one needs the test, to tell whether the fault is mended.
            finding = finding.model_copy(update={"test": before.finding.test})
        came_back = before.came_back or before.is_gone
        return Tracked(finding=finding, came_back=came_back, comment_lines=before.comment_lines)
    # It was not tested or challenged this time, so it keeps the words and the support that were dismissed.
    place = finding.model_dump(include={"fingerprint", "path", "line", "end_line", "quote"})
    kept = before.finding.model_copy(update=place)
    return before.model_copy(update={"finding": kept, "standing": "dismissed", "why_closed": finding.challenge})


def _is_located(finding: Finding, review: Review) -> bool:
    """A review's evidence has the quote of each finding that it found in the change."""
    place = (finding.path, finding.line, finding.quote)
    return any((quote.path, quote.start_line, quote.quote) == place for quote in review.evidence)
