"""Planning's input and result."""

from typing import Literal

from pydantic import Field

from rebut.core.experiments import Experiment
from rebut.core.memory import Scenario
from rebut.core.records import Record
from rebut.core.results import Evidence, Severity, Status
from rebut.core.seat import Traits
from rebut.protocols.plan import sections
from rebut.protocols.shared.contradictions import Contradiction
from rebut.protocols.shared.corrections import Correctable, CorrectableInput
from rebut.repo.snapshots.sources import HANDED_OVER
from rebut.text.strings import counted

# The roles that raise findings.
Critic = Literal["reviewer", "validator"]
AssumptionStatus = Literal[
    "tested",  # An experiment that was cited for it was confirmed.
    "quoted",  # A quote that was cited for it was found.
    "unchecked",
    "disputed",  # A finding says that it is false, or an experiment that was cited for it was contradicted.
    "refuted",  # A finding says that it is false, with an experiment that was confirmed.
]


class PlanInput(CorrectableInput):
    """What to plan, or the user's own plan to start from."""

    draft: str = ""
    """The user's own plan, masked."""
    draft_name: str = ""
    """The file that it came from."""
    in_place: str = ""
    """The digest of that file, when the approved plan is to be written back to it."""
    review_only: bool = False

    @property
    def query(self) -> str:
        handed_over = [text for name, text in self.sources.context.items() if name.startswith(HANDED_OVER)]
        return " ".join([super().query, self.draft, *handed_over])[:20_000]

    def parts(self, traits: Traits) -> int:
        groups = sections.group_into_parts(sections.split(self.draft), sections.part_tokens(traits))
        return max(1, len(groups))


class Assumption(Record):
    """A belief that a plan rests on. Code gives the status, from what was cited for it and against it."""

    id: str
    """Its name in this run, such as `A1`."""
    claim: str
    """What is assumed."""
    status: AssumptionStatus = "unchecked"
    """How well it is supported."""
    evidence: list[Evidence] = Field(default=[])
    """The quotes that were cited for it."""
    experiments: list[Experiment] = Field(default=[])
    """The experiments that were cited for it. One that was cited against it is its finding's."""
    disputed_by: list[str] = Field(default=[])
    """The ids of the findings that say that it is false, but for those that the reviewer has taken back."""
    section: str = ""
    """In a plan that was read in parts: the id of a section in the part that it came from."""

    @property
    def is_in_doubt(self) -> bool:
        """Something has been said or shown against it."""
        return self.status in ("disputed", "refuted")


class PlanFinding(Record):
    """A fault that the reviewer or the validator found in a plan, and what has become of it."""

    id: str
    """Its name in this run, such as `F1`."""
    dimension: str
    """What sort of fault it is, such as `security`."""
    severity: Severity
    """How much it matters."""
    blocking: bool
    """While it is open, the plan is published only if the user concedes it."""
    section: str
    """The id of the section that it is about."""
    where: str
    """That section's title."""
    problem: str
    """What is wrong."""
    remedy: str
    """What its author suggests."""
    evidence: list[Evidence] = Field(default=[])
    """The quotes that were cited for it."""
    experiments: list[Experiment] = Field(default=[])
    """The experiments that were cited for it."""
    disputes: list[str] = Field(default=[])
    """The ids of the assumptions that it says are false."""
    raised_by: Critic = "reviewer"
    """Who found it."""
    closed_by: Literal["reviewer", "user"] | None = None
    """Who closed it, which the planner never can. None if nobody has."""
    ruling: Literal["stands", "resolved", "conceded"] | None = None
    """The last ruling on it, if there has been one."""
    ruling_reason: str = ""
    """The reason for that ruling."""

    @property
    def refutes_an_assumption(self) -> bool:
        """It calls an assumption false, and its experiment came out as it said."""
        return bool(self.disputes) and any(experiment.is_confirmed for experiment in self.experiments)


class PlanReview(Record):
    """One of the reviewer's passes over a plan: its score, and what it found."""

    score: float
    """The weighted mean of `dimensions`."""
    dimensions: dict[str, int]
    """A mark from 1 to 5 for each dimension, such as `correctness`."""
    findings: list[PlanFinding]
    """The findings that this review raised."""
    reasons: dict[str, str] = Field(default={})
    """The reason for each dimension's mark."""
    assessment: str = ""
    """The reviewer's view of the plan as a whole."""
    seat: str = ""
    """The reviewer's seat."""
    parts: int = 1
    """How many parts the plan was read in."""
    step: str = ""
    """In a review of a correction: the name of its batch of turns."""
    unread_marks: dict[str, int] = Field(default={})
    """If it read only the parts that a correction changed: the marks of the review before, which stand for the rest."""


class Disposition(Record):
    """The planner's answer to a finding."""

    finding: str
    """The finding's id."""
    disposition: Literal["accept", "reject", "modify"]
    """What the planner makes of it."""
    rationale: str
    """The planner's reason."""
    experiments: list[Experiment] = Field(default=[])
    """The experiments that the planner cited in answer."""
    is_unapplied: bool = False
    """The planner agreed, but changed nothing or had an edit that could not be made."""


class AnsweredQuestion(Record):
    """One of a plan's open questions, which the user has settled."""

    question: str
    """The question."""
    correction: int
    """The index in `corrections` of the one that settled it."""


class Plan(Correctable):
    """The outcome of planning: the plan, with its reviews and what they changed."""

    title: str
    """The plan's title."""
    request: str = ""
    """What the user asked to have planned. For a draft that came with no request, it is the draft's title."""
    summary: str = ""
    """What later runs are shown of the plan."""
    follows: str = ""
    """The document that --from named."""
    text: str = ""
    """The plan with every revision merged."""
    reviews: list[PlanReview] = Field(default=[])
    """Each of the reviewer's passes, oldest first."""
    findings: list[PlanFinding] = Field(default=[])
    """Every finding, the validator's too, as it stands now."""
    dispositions: list[Disposition] = Field(default=[])
    """One for each finding: the planner's last answer to it."""
    assumptions: list[Assumption] = Field(default=[])
    """What the plan rests on now."""
    dropped_assumptions: list[Assumption] = Field(default=[])
    """What an earlier version rested on."""
    diffs: list[str] = Field(default=[])
    """What each revision changed, as a diff."""
    last_revision_reviewed: bool = False
    """The reviewer has read the plan as it now stands."""
    validation: Literal["done", "no validator", "off", "absent"] = "off"
    """Whether a validator read the final plan or, if not, why."""
    validator: str = ""
    """The validator's seat."""
    faults: list[str] = Field(default=[])
    """What code found wrong with the final plan's files and tasks."""
    stages: list[list[str]] = Field(default=[])
    """The tasks in order, grouped so that those of one group can run in parallel."""
    scenarios: list[Scenario] = Field(default=[])
    """The scenarios that the finished work must meet."""
    constraints: list[str] = Field(default=[])
    """The limits that the plan must keep to."""
    answered_questions: list[AnsweredQuestion] = Field(default=[])
    """Its open questions that the user has settled."""
    contradicts: list[Contradiction] = Field(default=[])
    """The earlier decisions and plans that it goes against."""
    status: Literal["draft", "reviewed", "approved", "declined"] = "draft"
    """Where the plan stands. With `--review-only` it ends as `reviewed`."""
    unattended: bool = False
    """Approved by --yes, so nobody was asked."""
    own_layout: bool = False
    """The plan began as the user's own, and keeps their layout."""
    time: str = ""
    """When it was written."""
    caveats: list[str] = Field(default=[])
    """The warnings that its documents repeat."""
    labels: dict[str, str] = Field(default={})
    """The documents' fixed wording, when it is not in English."""

    @property
    def blockers(self) -> list[PlanFinding]:
        """The blocking findings that are still open."""
        return [finding for finding in self.findings if finding.blocking and not finding.closed_by]

    def _unanswered_findings(self) -> list[PlanFinding]:
        """Those that are open, do not block, and that the planner was never asked about."""
        answered = {answer.finding for answer in self.dispositions}
        not_blocking = [finding for finding in self.findings if not finding.blocking and not finding.closed_by]
        return [finding for finding in not_blocking if finding.id not in answered]

    def _questions_answered_by(self, correction: int) -> list[str]:
        return [answered.question for answered in self.answered_questions if answered.correction == correction]

    def _status(self) -> Status:
        if not self.reviews:
            return "inconclusive"
        if self.blockers or self.status == "declined":
            return "changes_requested"
        return "completed"

    def _headline(self) -> str:
        if self.revises and not self.text:
            return "Inconclusive: the plan was not corrected."
        if not self.reviews:
            missing_step = "reviewed" if self.text else "drafted"
            return f"Inconclusive: the plan was not {missing_step}."
        scores = " → ".join(f"{review.score:.2f}" for review in self.reviews)
        findings = counted(len(self.findings), "finding")
        blockers = "no blocker open"
        if self.blockers:
            ids = ", ".join(finding.id for finding in self.blockers)
            blockers = f"{counted(len(self.blockers), 'blocker')} open ({ids})"
        return f"{self.title.rstrip('.')}: {self.status}. Scored {scores} of 5; {findings}, {blockers}."
