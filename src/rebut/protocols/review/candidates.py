"""A review on its way to the result: what each reviewer raised, and the candidates that those findings become."""

from dataclasses import dataclass, field
from typing import Self

from rebut.core.results import Absence
from rebut.protocols.review.locations import Location
from rebut.protocols.review.models import Finding, Proof, ReviewCheck, WhyFixed
from rebut.protocols.review.panel import Reviewer
from rebut.protocols.review.replies import Referral, ReportedFinding
from rebut.tools.base import CommandRun


@dataclass(kw_only=True, eq=False)
class RaisedFinding:
    """One reviewer's finding, whose quote was found in the change."""

    reported: ReportedFinding
    location: Location
    proof: Proof | None
    """Its test, with the result once it has been run."""
    withdrawal: str = ""
    """Why the reviewer took it back, having seen its test run."""

    @classmethod
    def of(cls, reported: ReportedFinding, location: Location) -> Self:
        proof = Proof(path=reported.test_path, code=reported.test, fix=reported.fix) if reported.test.strip() else None
        return cls(reported=reported, location=location, proof=proof)

    @property
    def is_proved(self) -> bool:
        return self.proof is not None and self.proof.passes_on is not None

    def says_the_same_as(self, other: Self) -> bool:
        return self.reported.problem == other.reported.problem and self.location.is_same_as(other.location)

    def has_the_test_of(self, other: Self) -> bool:
        """Whether the two offer the very same test and fix."""
        if self.proof is None or other.proof is None:
            return False
        offered = {"path", "code", "fix"}
        return self.proof.model_dump(include=offered) == other.proof.model_dump(include=offered)


@dataclass(kw_only=True, eq=False)
class Reading:
    """What one reviewer has made of one part of the change."""

    reviewer: Reviewer
    step: str
    paths: list[str]
    summarised: dict[str, str]
    """The kind of each file of which it is shown only a summary, by path."""
    no_runner: list[str] = field(default_factory=list)
    """The files that no test runner takes."""
    seat: str = ""
    examined: str = ""
    """What it says that it checked. Empty until it has read the part."""
    raised: list[RaisedFinding] = field(default_factory=list)
    referrals: list[Referral] = field(default_factory=list)
    ran: list[CommandRun] = field(default_factory=list)
    absent: list[Absence] = field(default_factory=list)
    is_cut_short: bool = False
    """It did not answer when it was shown its tests' results."""


@dataclass(kw_only=True)
class Candidate:
    """One fault, however many reviewers raised it. Its `finding` has the status that it has reached so far."""

    finding: Finding
    location: Location
    proofs: list[Proof]
    """The tests that were offered for it and have not been run, in the order in which to try them."""
    ran: list[CommandRun] = field(default_factory=list)
    """The commands that its reviewers ran."""
    earlier: Finding | None = None
    """The same finding in the review that --previous names."""
    absent: list[Absence] = field(default_factory=list)
    """The refuter, if it did not answer."""


@dataclass(kw_only=True)
class MissingFindings:
    """The findings from --previous whose lines are not in this change."""

    fixed: list[Finding] = field(default_factory=list)
    still_open: list[Finding] = field(default_factory=list)
    why_fixed: dict[str, WhyFixed] = field(default_factory=dict)
    """By fingerprint."""


@dataclass(kw_only=True)
class ReviewSoFar:
    """All that a review has found. Each step adds to it, so that there is a result wherever the review stops."""

    missing: MissingFindings
    checks: list[ReviewCheck] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    candidates: list[Candidate] | None = None
    """None until the readings' findings have been merged."""
