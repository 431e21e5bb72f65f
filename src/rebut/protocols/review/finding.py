"""A review's finding, and the test that may prove it."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Evidence, Severity
from rebut.protocols.review.patches import Patch
from rebut.repo.edits import Edit
from rebut.text.strings import one_line

FindingStatus = Literal[
    "reproduced",  # A test proves it.
    "upheld",  # No test proves it, but the refuter did not refute it.
    "unchallenged",  # No test proves it, and the refuter did not answer.
    "refuted",
    "dismissed",  # The project lists it as a false alarm.
]


class Proof(Record):
    """A finding's test, and what came of running it."""

    path: str
    """The test's file."""
    code: str
    """The test's source."""
    fix: list[Edit] = Field(default=[])
    """The reviewer's small fix, if it gave one."""
    passes_on: Literal["base", "fix"] | None = None
    """Set only if it is a proof. `base` shows that behaviour changed; with `fix`, the expectation is the reviewer's."""
    result: str = ""
    """What came of running it, in words."""
    output: str = ""
    """What the test runner printed."""
    failure: str = ""
    """The message with which it failed on the change, and the frames that are in the project."""
    runner: str = ""
    """The test runner, such as `pytest`."""
    runs: int = 0
    """How often it was run on the change."""
    failures: int = 0
    """How many of those runs failed."""
    passes: int = 0
    """How often it passed on the base or with the fix."""
    could_not_run: bool = False
    """Nothing is known either way, for the reason in `result`."""
    patch: Patch | None = None
    """The fix, if the test was seen to pass with it. Only a review of a pull request has one."""


class Finding(Record):
    """A defect that a reviewer raised, with what came of testing and challenging it."""

    id: str = ""
    """Its name in this run, such as `F1`."""
    fingerprint: str
    """Names it from one review to the next, even if its lines move."""
    severity: Severity
    """How much it matters."""
    status: FindingStatus = "unchallenged"
    """What came of testing and challenging it."""
    path: str
    """The file that it is in."""
    line: int
    """Its first line."""
    end_line: int
    """Its last line."""
    quote: str
    """The code at fault."""
    removed: bool = False
    """The quote is of lines that the change removes."""
    problem: str
    """What is wrong."""
    remedy: str
    """What the reviewer suggests."""
    also: list[str] = Field(default=[])
    """Other reviewers' words for it."""
    raised_by: list[str]
    """The reviewers, each named for what it looks for, such as `security`."""
    test: Proof | None = None
    """The reviewer's test of it, if there is one."""
    challenge: str = ""
    """The refuter's reason, or why it was dismissed."""
    counter_evidence: list[Evidence] = Field(default=[])
    """The quotes that the refuter cited."""
    security: bool = False
    """It is about security, so intent cannot lower it."""
    raised_as: Severity | None = None
    """Its first severity, if the refuter lowered it."""
    why_lowered: str = ""
    """The refuter's reason for lowering its severity."""
    announcement: Evidence | None = None
    """The quote that shows the behaviour to be intended. Its path may be `commit` or `pull request`."""

    @property
    def is_intended(self) -> bool:
        return self.announcement is not None

    @property
    def lowering(self) -> str:
        """What the refuter made of its intent or its severity, in a sentence or two. Empty if nothing."""
        if self.announcement:
            lowered = f", so lowered from {self.raised_as}" if self.raised_as else ""
            return f'Intended{lowered}. {self.announcement.place}: "{one_line(self.announcement.quote, 300)}"'
        if self.raised_as:
            return f"Lowered from {self.raised_as}: {self.why_lowered}"
        return ""

    @property
    def is_open(self) -> bool:
        return self.status not in ("refuted", "dismissed")
