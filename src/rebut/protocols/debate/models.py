"""A debate's input and result."""

from typing import Any, Literal

from pydantic import Field

from rebut.core.envelope import Envelope
from rebut.core.experiments import Experiment
from rebut.core.records import Record
from rebut.core.results import Evidence, Outcome, Status
from rebut.core.settings import Weights
from rebut.engine.protocol import RunInput
from rebut.protocols.debate.replies import Alternative
from rebut.protocols.shared.contradictions import Contradiction
from rebut.render.markdown import points
from rebut.text.strings import fold_case, one_line

MAX_OPTIONS = 8

WhySettled = Literal["close", "untested_fact", "failed_experiment", "unopposed"]
Treatment = Literal[
    "kept",  # The correction did not touch it.
    "rescored",  # Its argument stands, and was scored again.
    "reargued",  # An advocate made a new argument for it.
    "added",  # It was argued for the first time.
    "withdrawn",  # The user no longer considers it.
]


class DebateInput(RunInput):
    """The user's question, with the options and the topic if they gave any."""

    options: list[str] = Field(default=[])
    topic: str = ""
    users_lines: list[str] = Field(default=[])
    """For a revision: what the user wrote into the earlier record."""

    @property
    def query(self) -> str:
        corrections = self.revision.corrections if self.revision else []
        return " ".join([self.request, *self.options, *self.constraints, *corrections])


class Question(Record):
    """What is debated: the user's words, and what the framer added."""

    text: str
    restated: str = ""
    topic: str = ""
    options: list[str] = Field(default=[])
    requirements: list[str] = Field(default=[])
    constraints: list[str] = Field(default=[])
    inferred_constraints: list[str] = Field(default=[])
    """The framer's, which the user has not confirmed."""
    trade_offs: list[str] = Field(default=[])
    inherited: Envelope | None = None
    answers: list[str] = Field(default=[])
    """What panelists asked of the user or of another debate, each with its answer."""
    corrections: list[str] = Field(default=[])
    """The user's, oldest first."""


class Position(Record):
    """An argument as other agents see it, with no sign of whose it is."""

    recommendation: str
    deciding_factor: str
    rationale: str
    pros: list[str]
    cons: list[str]
    alternatives: list[Alternative]
    evidence: list[Evidence]
    response: str = ""
    experiments: list[Experiment] = Field(default=[])
    """All that its author cited, in this round and the earlier ones."""


class Argument(Position):
    """A position, and who took it."""

    role: str
    seat: str
    assigned: bool = False
    """Made by an advocate for an option that nobody chose."""
    changed_from: str = ""
    what_changed: str = ""

    @property
    def unsigned(self) -> Position:
        """The argument without its author."""
        position = Position(**self.model_dump(include=set(Position.model_fields)))
        experiments = [experiment.model_copy(update={"author": ""}) for experiment in self.experiments]
        return position.model_copy(update={"experiments": experiments})


class Score(Record):
    """An argument's mean points on each criterion, and their total."""

    role: str
    recommendation: str
    technical: float
    alignment: float
    security: float
    maintainability: float
    feasibility: float
    total: float
    reasons: list[str] = Field(default=[])


class Sensitivity(Record):
    """Whether a small change in the judging would change the winning option."""

    passes: bool | None = None
    """Leaving out one judging pass. None when each argument was scored only once."""
    weights: list[str] = Field(default=[])
    """The 5-point moves that would, such as `security +5`."""


class Rerun(Record):
    """How a debate differs from the one that it revises, or that --from named."""

    earlier: str
    """What that one decided."""
    new_constraints: list[str]
    why: str = ""


class Reconsidered(Record):
    """What a revision did with one option, and why."""

    option: str
    treatment: Treatment
    reason: str = ""


class Settlement(Record):
    """The experiment that the lead named to settle a debate, and what came of it."""

    why: WhySettled
    question: str
    """The question of fact, to which the experiment answers yes or no."""
    if_yes: str
    if_no: str
    """What each answer would mean, as the lead said before the engine ran it."""
    experiment: Experiment
    answer: Literal["yes", "no"] | None = None
    """None unless every run gave the same one."""
    favours: str = ""
    """The option that the lead said this answer would favour."""
    first_scores: list[Score] = Field(default=[])
    """The scores that the answer superseded, highest total first."""


class Decision(Outcome):
    """The outcome of a debate: the chosen option, with the arguments and scores behind it."""

    question: Question
    decision: str | None = None
    """None when the debate was inconclusive."""
    close: bool = False
    scores: list[Score] = Field(default=[])
    """Highest total first. Empty if nothing was compared."""
    margin: float | None = None
    """How far the top total leads the best argument for a different option."""
    hybrid: bool = False
    sensitivity: Sensitivity = Sensitivity()
    weights: Weights = Weights()
    arguments: list[Argument] = Field(default=[])
    judges: list[str] = Field(default=[])
    settlement: Settlement | None = None
    untested_fact: str = ""
    """What the judges say that the choice turns on, and that no experiment has shown."""
    rests_on: list[int] = Field(default=[])
    """The indexes in `experiments` of the `measured_premises`."""
    title: str = ""
    rationale: str = ""
    would_change: list[str] = Field(default=[])
    implementation: list[str] = Field(default=[])
    next_steps: list[str] = Field(default=[])
    rerun: Rerun | None = None
    revised_runs: list[str] = Field(default=[])
    """The runs that this one is a revision of, oldest first."""
    reconsidered: list[Reconsidered] = Field(default=[])
    lifted: list[str] = Field(default=[])
    """The constraints and requirements that the last correction took away."""
    was_reweighed: bool = False
    has_earlier_marks: bool = False
    """No judge sat in this revision: the scores are the earlier run's, under these weights."""
    supersedes: list[str] = Field(default=[])
    """The records of its other versions that were in force when it was accepted."""
    contradicts: list[Contradiction] = Field(default=[])
    replaced: list[Evidence] = Field(default=[])
    """Quotes of code that the decision means to replace."""
    uncommitted: list[Evidence] = Field(default=[])
    baselines: list[dict[str, Any]] = Field(default=[])
    """For each quote that was found: what the record keeps of its code, for `decisions check`."""
    reason: str = ""
    """Why the debate was inconclusive."""
    missing: list[str] = Field(default=[])
    sharper_question: str = ""
    status: Literal["draft", "accepted"] = "draft"
    unattended: bool = False
    """Accepted by --yes, so nobody was asked."""
    overruled: str = ""
    """What the debate recommended, when the user chose something else."""
    earlier_choice: str = ""
    """In a revision: what the user chose over the debate's recommendation, in the version that was last accepted."""
    project: str = ""
    time: str = ""
    caveats: list[str] = Field(default=[])
    labels: dict[str, str] = Field(default={})
    """The record's fixed wording, when it is not in English."""

    @property
    def dissent(self) -> list[Argument]:
        """The panel's own arguments for anything but the decision. After a hybrid that is all of them."""
        by_panel = [argument for argument in self.arguments if not argument.assigned]
        return [argument for argument in by_panel if argument.recommendation != self.decision]

    @property
    def _users_choice(self) -> str:
        """The user's own choice that is in force. A draft has not replaced an earlier one."""
        if self.status == "draft":
            return self.earlier_choice
        return (self.decision or "") if self.overruled else ""

    @property
    def _lead_chose(self) -> bool:
        """Whether the lead settled a close debate. With the lead absent, the top score stands."""
        return self.close and self.decision is not None and bool(self.rationale)

    @property
    def compared(self) -> bool:
        """Whether more than one option was argued."""
        return len({argument.recommendation for argument in self.arguments}) > 1

    @property
    def unargued(self) -> list[str]:
        """The options that nobody argued for."""
        argued = {argument.recommendation for argument in self.arguments}
        return [option for option in self.question.options if option not in argued]

    @property
    def measured_premises(self) -> list[Experiment]:
        """The confirmed experiments that the decision relies on, and that should still hold once it is carried out."""
        return [self.experiments[index] for index in self.rests_on]

    @property
    def heading(self) -> str:
        """The record's title: the lead's, or else the question."""
        # The lead's title names the debate's own answer, so it is wrong once the user has overruled that.
        if self.title and not self.overruled:
            return one_line(self.title, 120)
        return one_line(self.question.text, 120)

    @property
    def changed(self) -> bool:
        """Whether this debate reruns another, and decided differently."""
        return self.rerun is not None and fold_case(self.rerun.earlier) != fold_case(self.decision or "")

    def _status(self) -> Status:
        return "inconclusive" if self.decision is None else "completed"

    def _headline(self) -> str:
        if self.decision is None:
            return f"Inconclusive: {self.reason}."
        decision = one_line(self.decision, 200).rstrip(".")
        if self.overruled:
            return f"{decision} (the user's choice; the debate recommended {one_line(self.overruled, 200)})."
        if self.hybrid:
            return f"A hybrid, after a close debate: {decision}."
        if not self.compared:
            return f"{decision} (the only option argued, so nothing was compared){self._rerun_remark()}."
        total = next(score.total for score in self.scores if score.recommendation == self.decision)
        closeness = ", in a close debate" if self.close else ""
        settled = ", after an experiment" if self.settlement and self.settlement.answer else ""
        return f"{decision} ({points(total)} of 100{closeness}{settled}){self._rerun_remark()}."

    def _rerun_remark(self) -> str:
        if self.rerun is None:
            return ""
        if self.changed:
            return f", changed from {one_line(self.rerun.earlier, 200)}"
        return ", as before"


class Inconclusive(Exception):
    """Ends a debate early, with no decision."""

    def __init__(self, reason: str, *, missing: list[str] | None = None, sharper_question: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.missing = missing or []
        self.sharper_question = sharper_question

    def as_decision(self, question: Question, arguments: list[Argument], settlement: Settlement | None) -> Decision:
        """The outcome of a debate that got as far as these."""
        return Decision(
            question=question,
            arguments=arguments,
            settlement=settlement,
            reason=self.reason,
            missing=self.missing,
            sharper_question=self.sharper_question,
        )
