"""What a review hands to a team, and what the team says of each finding."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.protocols.review.models import Finding, ReviewCheck
from rebut.protocols.review.pull_request import ReviewedPullRequest
from rebut.text.strings import counted, listed

FixStatus = Literal[
    "proved",  # It is fixed, and a test of it fails before the work and passes after.
    "unproven",  # The team's reviewer holds it to be fixed, but no test shows that.
    "not_fixed",
]
_STATUS_IN_WORDS: dict[FixStatus, str] = {
    "proved": "fixed and proved",
    "unproven": "fixed, unproven",
    "not_fixed": "not fixed",
}


class HandedReview(Record):
    """What a review left to be fixed."""

    run_id: str
    findings: list[Finding]
    broken_checks: list[ReviewCheck] = Field(default=[])
    before: str = ""
    """The git tree before the reviewed change. Whole files have none."""
    pull_request: ReviewedPullRequest | None = None
    instructions: str = ""
    """What else the user asks of the fixes."""
    is_automatic: bool = False
    """`review --fix` started the team, which a resumed review must not do twice."""


class FindingFix(Record):
    """What became of one of a review's findings."""

    id: str
    """The finding's id, such as `F1`."""
    fingerprint: str
    """Its fingerprint in the review."""
    path: str
    """The file that it is in."""
    line: int
    """Its first line, in the code that was reviewed."""
    problem: str
    """What was wrong."""
    status: FixStatus
    """Whether it is fixed, and whether a test shows that."""
    tests: list[str] = Field(default=[])
    """The tests that prove the fix: they fail before the work and pass after it."""
    reason: str = ""
    """Why it is not proved, or not fixed."""

    @property
    def verdict(self) -> str:
        return _STATUS_IN_WORDS[self.status]

    @property
    def grounds(self) -> str:
        """A sentence or two on why it has its status."""
        return f"Fails before and passes after: {listed(self.tests)}." if self.tests else self.reason


def fixes_in_words(fixes: list[FindingFix]) -> str:
    """Such as "Of 3 findings: F1, F2 fixed and proved; F3 not fixed."."""
    clauses = []
    for status, words in _STATUS_IN_WORDS.items():
        if ids := [fix.id for fix in fixes if fix.status == status]:
            clauses.append(f"{listed(ids)} {words}")
    return f"Of {counted(len(fixes), 'finding')}: {'; '.join(clauses)}." if fixes else ""
