"""A review's verdicts: whether each finding stands, and what the result is. Nothing here does I/O.

Which of the findings that stand fail the review is `Review.blocks`, in models.py.
"""

from rebut.context.file_kinds import is_prose
from rebut.core.results import Absence, Evidence, Severity
from rebut.protocols.review.candidates import Candidate, Reading, ReviewSoFar
from rebut.protocols.review.intent import SourcedQuote
from rebut.protocols.review.models import (
    SEVERITIES,
    Change,
    Finding,
    FindingStatus,
    Proof,
    Review,
    ReviewerWork,
    ReviewInput,
    StoppedBy,
    WhyFixed,
)
from rebut.protocols.review.replies import Refutation
from rebut.protocols.review.unseen import masked_places, why_unseen
from rebut.repo.project import IGNORE_FILE, is_under

_STATUS_ORDER: dict[FindingStatus, int] = {
    "reproduced": 0,
    "upheld": 1,
    "unchallenged": 1,
    "dismissed": 2,
    "refuted": 3,
}
_AUTHORS_WORD = ("message", "new_prose")


def dismiss_if_listed(candidate: Candidate, reasons: dict[str, str]) -> Finding | None:
    """The finding as dismissed, if the project lists it as a false alarm. `reasons` is that list, by fingerprint."""
    finding = candidate.finding
    fingerprints = [finding.fingerprint]
    # A second finding at the same lines ends in "-2". Dismissing the first must not dismiss it too.
    if "-" not in finding.fingerprint:
        fingerprints += candidate.location.prints
    for fingerprint in fingerprints:
        if fingerprint in reasons:
            return finding.model_copy(update={"status": "dismissed", "challenge": reasons[fingerprint]})
    return None


def is_reproduced(finding: Finding) -> bool:
    """Whether its test fails on the change, and passes on the base or with the reviewer's fix."""
    return finding.test is not None and finding.test.passes_on is not None


def proofs_to_run_again(earlier: Finding) -> list[Proof]:
    """Its test, if that reproduced it or could not be run."""
    if earlier.test and (is_reproduced(earlier) or earlier.test.could_not_run):
        return [earlier.test.model_copy(update={"passes_on": None})]
    return []


def quotes_that_count(finding: Finding, quotes: list[SourcedQuote]) -> list[SourcedQuote]:
    """Those of a refuter's quotes that are real, and that the change's author could not have planted."""
    # Regressions get merged together with the edit that makes the tests accept them.
    ruled_out = ["edited_test", *_AUTHORS_WORD] if finding.security else ["edited_test"]
    return [quote for quote in quotes if quote.evidence.status != "not_found" and quote.source not in ruled_out]


def quotes_from_elsewhere(finding: Finding, quotes: list[SourcedQuote]) -> list[SourcedQuote]:
    """Those that count, less the finding's own lines, which cannot show that it expects the wrong thing."""
    return [quote for quote in quotes_that_count(finding, quotes) if not _overlaps(finding, quote.evidence)]


def _quotes_that_carry(finding: Finding, quotes: list[SourcedQuote]) -> list[SourcedQuote]:
    """Those that count. Beside an excuse that does not, the finding's own lines only show what is being excused."""
    counted = quotes_that_count(finding, quotes)
    has_an_excuse = any(quote.evidence.status != "not_found" and quote not in counted for quote in quotes)
    return quotes_from_elsewhere(finding, quotes) if has_an_excuse else counted


def _overlaps(finding: Finding, quote: Evidence) -> bool:
    return quote.path == finding.path and quote.start_line <= finding.end_line and quote.end_line >= finding.line


def is_refuted(finding: Finding, refutation: Refutation, quotes: list[SourcedQuote]) -> bool:
    """Whether the refuter's verdict counts. A commit message can show intent, but not that a finding is wrong."""
    if refutation.verdict != "refuted":
        return False
    if is_reproduced(finding):
        return any(quote.source != "message" for quote in quotes_from_elsewhere(finding, quotes))
    # An argument is enough against an unproved finding, unless it rests on quotes that do not count.
    return not quotes or any(quote.source != "message" for quote in _quotes_that_carry(finding, quotes))


def find_announcement(finding: Finding, refutation: Refutation, quotes: list[SourcedQuote]) -> Evidence | None:
    """The quote by which the finding counts as intended, if it does."""
    if finding.security:
        return None
    elsewhere = quotes_from_elsewhere(finding, quotes)
    if refutation.verdict == "intended":
        announcements = [quote for quote in elsewhere if _could_announce(quote)]
        announcements.sort(key=lambda quote: quote.source not in _AUTHORS_WORD)
        return announcements[0].evidence if announcements else None
    # A refutation that has only the author's word for it is about intent too, and the result must say so.
    if refutation.verdict == "refuted" and elsewhere and all(quote.source in _AUTHORS_WORD for quote in elsewhere):
        return elsewhere[0].evidence
    return None


def _could_announce(quote: SourcedQuote) -> bool:
    """Code only does what it does. It takes words to say that this was meant."""
    return quote.source in _AUTHORS_WORD or (quote.source == "project" and is_prose(quote.evidence.path))


def may_lower(finding: Finding, refutation: Refutation, quotes: list[SourcedQuote]) -> bool:
    """Whether the refuter's severity counts, for a finding that is neither refuted nor intended."""
    if refutation.verdict != "stands":
        # Its severity follows from a verdict that did not count.
        return False
    if not quotes:
        return not finding.security
    return any(quote.source not in _AUTHORS_WORD for quote in _quotes_that_carry(finding, quotes))


def apply_refutation(finding: Finding, refutation: Refutation | None, quotes: list[SourcedQuote]) -> Finding:
    """The finding after the refuter's turn. `refutation` is None if the refuter did not answer."""
    status = _status_after(finding, refutation, quotes)
    if refutation is None:
        return finding.model_copy(update={"status": status})
    announcement = find_announcement(finding, refutation, quotes)
    challenge = refutation.reason
    if refutation.verdict != "stands" and status != "refuted" and not announcement:
        challenge += f" ({_why_overruled(finding, refutation, quotes)})"
    in_files = [quote.evidence for quote in quotes if quote.source != "message"]
    judged = finding.model_copy(
        update={"status": status, "challenge": challenge, "counter_evidence": in_files, "announcement": announcement}
    )
    if judged.is_open and announcement:
        return _lowered(judged, SEVERITIES[-1], refutation.reason)
    if judged.is_open and may_lower(finding, refutation, quotes):
        return _lowered(judged, refutation.severity, refutation.reason)
    return judged


def _status_after(finding: Finding, refutation: Refutation | None, quotes: list[SourcedQuote]) -> FindingStatus:
    if refutation and is_refuted(finding, refutation, quotes):
        return "refuted"
    if is_reproduced(finding):
        return "reproduced"
    if refutation:
        return "upheld"
    return "unchallenged"


def _why_overruled(finding: Finding, refutation: Refutation, quotes: list[SourcedQuote]) -> str:
    sources = {quote.source for quote in quotes}
    if finding.security and (refutation.verdict == "intended" or not sources.isdisjoint(_AUTHORS_WORD)):
        return "Intent does not lower a security finding."
    if "edited_test" in sources:
        return "A test that the change edited does not bear that out."
    return "No verified evidence bears that out."


def _lowered(finding: Finding, severity: Severity, reason: str) -> Finding:
    if SEVERITIES.index(severity) <= SEVERITIES.index(finding.severity):
        return finding
    return finding.model_copy(update={"severity": severity, "raised_as": finding.severity, "why_lowered": reason})


def as_raised(finding: Finding) -> Finding:
    """The finding with its first severity, and not taken for intended."""
    severity = finding.raised_as or finding.severity
    return finding.model_copy(update={"severity": severity, "raised_as": None, "why_lowered": "", "announcement": None})


def needs_second_opinion(finding: Finding) -> bool:
    """Whether a quote has set a reproduced finding aside. The quote is real, but may say nothing of the test."""
    return is_reproduced(finding) and (finding.status == "refuted" or finding.announcement is not None)


def quotes_for_second_reader(finding: Finding, quotes: list[SourcedQuote]) -> list[SourcedQuote]:
    """Only those that could carry the refuter's verdict, so that no other wins the reader over."""
    if finding.status == "refuted":
        return [quote for quote in quotes_that_count(finding, quotes) if quote.source != "message"]
    return [quote for quote in quotes_from_elsewhere(finding, quotes) if quote.source != "test"]


def apply_second_opinion(finding: Finding, opinion: Refutation | None) -> Finding:
    """The finding stays refuted or intended only if the second reader agrees. Otherwise it is as it was."""
    if opinion and opinion.verdict == "refuted":
        return finding
    if opinion:
        note = "A second reader did not find that the quote contradicts the test."
    else:
        note = "No second reader answered, so the test stands."
    return as_raised(finding).model_copy(update={"status": "reproduced", "challenge": f"{finding.challenge} ({note})"})


def lacks_an_answer(so_far: ReviewSoFar) -> bool:
    """Whether a reviewer or a refuter did not answer."""
    if any(reading.absent or reading.is_cut_short for reading in so_far.readings):
        return True
    return any(candidate.absent for candidate in so_far.candidates or [])


def conclude(
    run_input: ReviewInput,
    so_far: ReviewSoFar,
    candidates: list[Candidate],
    *,
    fail_on: str,
    stopped_by: StoppedBy | None,
) -> Review:
    """The result: the findings numbered worst first, and divided into new ones, known ones and fixed ones."""
    judged = [(dismiss_if_listed(one, run_input.dismissed) or one.finding, one.earlier) for one in candidates]
    judged.sort(key=lambda pair: _worst_first(pair[0]))
    new: list[Finding] = []
    known: list[Finding] = []
    # A dismissed finding is never open, but one outside the named paths has not been looked for.
    fixed = [
        finding
        for finding in so_far.missing.fixed
        if finding.fingerprint not in run_input.dismissed or is_under(finding.path, run_input.change.only)
    ]
    evidence: list[Evidence] = []
    for number, (unnumbered, earlier) in enumerate(judged, 1):
        finding = _with_number(unnumbered, number)
        if earlier is None or finding.status == "dismissed":
            new.append(finding)
        elif finding.status == "refuted":
            fixed.append(earlier)
        else:
            known.append(finding)
        evidence += [_quote_of(finding), *finding.counter_evidence]
    for number, finding in enumerate(so_far.missing.still_open, len(judged) + 1):
        known.append(_with_number(finding, number))

    change = run_input.change
    readings_by_lens: dict[str, list[Reading]] = {}
    for reading in so_far.readings:
        readings_by_lens.setdefault(reading.reviewer.lens, []).append(reading)
    examined = {lens: " ".join(one.examined for one in readings).strip() for lens, readings in readings_by_lens.items()}
    summarised = {path: kind for reading in so_far.readings for path, kind in reading.summarised.items()}
    return Review(
        findings=new,
        known=known,
        fixed=fixed,
        fail_on=fail_on,
        files=_paths_of(change),
        unread=_unread(change, list(readings_by_lens.values()), stopped_by),
        masked=masked_places(change.files),
        summarised=[f"{path} ({kind})" for path, kind in summarised.items()],
        no_runner=list(dict.fromkeys(path for reading in so_far.readings for path in reading.no_runner)),
        examined={lens: text for lens, text in examined.items() if text},
        reviewers=[_work_of(readings) for readings in readings_by_lens.values()],
        checks=so_far.checks,
        stopped_by=stopped_by,
        why_unseen=why_unseen(change, summarised),
        absent=_absences(so_far.readings, candidates),
        evidence=evidence,
        pull_request=run_input.pull_request,
        why_fixed=_why_fixed(so_far, judged) if run_input.pull_request or run_input.says_why_fixed else {},
    )


def _why_fixed(so_far: ReviewSoFar, judged: list[tuple[Finding, Finding | None]]) -> dict[str, WhyFixed]:
    """`judged` has each finding with the earlier one that it continues."""
    reasons = {finding.fingerprint: so_far.missing.why_fixed[finding.fingerprint] for finding in so_far.missing.fixed}
    for finding, earlier in judged:
        if earlier and finding.status == "refuted":
            passes = finding.test is not None and finding.test.failures == 0 and not finding.test.could_not_run
            reasons[earlier.fingerprint] = "test_passes" if is_reproduced(earlier) and passes else "refuted"
    return reasons


def _paths_of(change: Change) -> list[str]:
    """Each file once, though a series of patches may change it often. Hidden files all go by one name."""
    named = dict.fromkeys(file.path for file in change.files if file.unread != IGNORE_FILE)
    return [*named, *(file.path for file in change.files if file.unread == IGNORE_FILE)]


def _worst_first(finding: Finding) -> tuple[int, int, str, int]:
    """A key to sort by."""
    status = "upheld" if finding.is_intended else finding.status
    return _STATUS_ORDER[status], SEVERITIES.index(finding.severity), finding.path, finding.line


def _with_number(finding: Finding, number: int) -> Finding:
    return finding.model_copy(update={"id": f"F{number}"})


def _quote_of(finding: Finding) -> Evidence:
    return Evidence(
        path=finding.path, start_line=finding.line, end_line=finding.end_line, quote=finding.quote, status="verified"
    )


def _work_of(readings: list[Reading]) -> ReviewerWork:
    """Sums up one reviewer's readings."""
    reviewer = readings[0].reviewer
    seats = dict.fromkeys(reading.seat for reading in readings if reading.seat)
    return ReviewerWork(lens=reviewer.lens, seat=", ".join(seats), reason=reviewer.reason, not_read=_not_read(readings))


def _not_read(readings: list[Reading]) -> list[str]:
    return list(dict.fromkeys(path for reading in readings if not reading.examined for path in reading.paths))


def _unread(change: Change, readings_by_reviewer: list[list[Reading]], stopped_by: StoppedBy | None) -> list[str]:
    """The files that no reviewer read to the end, each with the reason."""
    read: set[str] = set()
    for readings in readings_by_reviewer:
        read |= {path for reading in readings for path in reading.paths}.difference(_not_read(readings))
    reason = f"the review met its {stopped_by}" if stopped_by else "its reviewer was absent"
    return [f"{file.path} ({file.unread or reason})" for file in change.files if file.unread or file.path not in read]


def _absences(readings: list[Reading], candidates: list[Candidate]) -> list[Absence]:
    """Who did not answer. An absent reviewer makes the review inconclusive."""
    absent = [absence for reading in readings for absence in reading.absent]
    absent += [absence for candidate in candidates for absence in candidate.absent]
    return list(dict.fromkeys(absent))
