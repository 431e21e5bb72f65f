"""The rules of a plan's review: its score, what blocks it, and who may close a blocker."""

import re
from collections.abc import Iterable

from rebut.core.settings import Dimensions, Settings
from rebut.protocols.plan.models import Disposition, Plan, PlanFinding, PlanInput, PlanReview
from rebut.protocols.plan.replies import Critique, Mark, Ruling
from rebut.protocols.shared.contradictions import Contradiction

# A review at each depth scores this many of the dimensions, from the first.
_DIMENSION_COUNTS = {"light": 2, "standard": 5, "deep": 8}
# Such as "F1, F2 and F4".
_LIST_OF_IDS = re.compile(r"(F\d+|and|[\s,.])*", re.IGNORECASE)


def dimensions_at(depth: str) -> list[str]:
    """The dimensions that a review of this depth scores."""
    return list(Dimensions.model_fields)[: _DIMENSION_COUNTS[depth]]


def lowest_marks(critiques: list[Critique], unread: PlanReview | None = None) -> dict[str, Mark]:
    """Each dimension's mark for a plan that was read in parts: that of its weakest part.

    `unread` is the review that stands for any parts that were not read again.
    """
    lowest = {}
    for dimension in critiques[0].dimensions:
        marks = [critique.dimensions[dimension] for critique in critiques]
        if unread:
            marks.append(Mark(reason=unread.reasons.get(dimension, ""), score=unread.dimensions[dimension]))
        lowest[dimension] = min(marks, key=lambda mark: mark.score)
    return lowest


def weighted_score(marks: dict[str, int], weights: Dimensions) -> float:
    """The weighted mean of the marks, to two decimal places."""
    weight_of = weights.model_dump()
    points = sum(mark * weight_of[dimension] for dimension, mark in marks.items())
    total_weight = sum(weight_of[dimension] for dimension in marks)
    return round(float(points / total_weight), 2)


def is_blocking(severity: str, *, marked_as_blocking: bool, refutes_an_assumption: bool) -> bool:
    """A finding blocks if it is critical, if its author says so, or if it shows the plan to rest on a false belief."""
    return severity == "critical" or marked_as_blocking or refutes_an_assumption


def is_open_blocker(finding: PlanFinding) -> bool:
    return finding.blocking and not finding.closed_by


def unanswered(findings: Iterable[PlanFinding], dispositions: dict[str, Disposition]) -> list[PlanFinding]:
    """The findings that the planner has never answered."""
    return [finding for finding in findings if finding.id not in dispositions]


def unanswered_or_blocking(findings: Iterable[PlanFinding], dispositions: dict[str, Disposition]) -> list[PlanFinding]:
    """What the planner must answer after a review: each new finding, and each blocker that the reviewer let stand."""
    return [finding for finding in findings if finding.id not in dispositions or is_open_blocker(finding)]


def apply_ruling(finding: PlanFinding, ruling: Ruling) -> PlanFinding:
    """The finding with the reviewer's ruling, which closes it unless it stands."""
    closed_by = None if ruling.ruling == "stands" else "reviewer"
    return finding.model_copy(update={"ruling": ruling.ruling, "ruling_reason": ruling.reason, "closed_by": closed_by})


def still_contradicted(earlier: list[Contradiction], critiques: list[Critique]) -> list[Contradiction]:
    """The earlier contradictions, less those that the critique of every part has cleared, and then the new ones."""
    kept = [
        contradiction
        for contradiction in earlier
        if not all(contradiction.source in critique.no_longer_contradicts for critique in critiques)
    ]
    return kept + [contradiction for critique in critiques for contradiction in critique.contradicts]


def conceded_ids(users_text: str) -> list[str] | None:
    """The findings that a concession names: none means all. None if it is not a bare list, as "F1 but not F2"."""
    if users_text.lower() in ("", "all"):
        return []
    if _LIST_OF_IDS.fullmatch(users_text):
        return re.findall(r"F\d+", users_text.upper())
    return None


def concede_blockers(plan: Plan, users_text: str) -> Plan:
    """The plan with those blockers closed that the user names. Doubtful words close none, so they are asked again."""
    named = conceded_ids(users_text)
    if named is None:
        return plan
    conceded = named or [finding.id for finding in plan.blockers]
    findings = []
    for finding in plan.findings:
        if is_open_blocker(finding) and finding.id in conceded:
            finding = finding.model_copy(update={"ruling": "conceded", "ruling_reason": "", "closed_by": "user"})
        findings.append(finding)
    return plan.model_copy(update={"findings": findings})


def planned_validation(settings: Settings, run_input: PlanInput) -> str:
    """Whether a validator is to read the final plan: "due", or else why not, which is "off" or "no validator"."""
    if run_input.review_only or not settings.plan.validation:
        return "off"
    if "validator" not in settings.roles:
        return "no validator"
    return "due"
