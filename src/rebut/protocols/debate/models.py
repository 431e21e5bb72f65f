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
    """The question, in the user's words."""
    restated: str = ""
    """The question as the framer put it."""
    topic: str = ""
    """The topic, which chose the panel."""
    options: list[str] = Field(default=[])
    """The options that were weighed."""
    requirements: list[str] = Field(default=[])
    """What any answer must achieve."""
    constraints: list[str] = Field(default=[])
    """The limits that the user set, or that were handed over."""
    inferred_constraints: list[str] = Field(default=[])
    """The constraints that the framer added, which the user has not confirmed."""
    trade_offs: list[str] = Field(default=[])
    """What the framer says is being traded against what."""
    inherited: Envelope | None = None
    """What `--from` handed over."""
    answers: list[str] = Field(default=[])
    """What panelists asked of the user or of another debate, each with its answer."""
    corrections: list[str] = Field(default=[])
    """The user's corrections, oldest first."""


class Position(Record):
    """An argument as other agents see it, with no sign of whose it is."""

    recommendation: str
    """The option that it argues for."""
    deciding_factor: str
    """The one consideration that decides it."""
    rationale: str
    """The argument itself."""
    pros: list[str]
    """What speaks for the option."""
    cons: list[str]
    """What speaks against it."""
    alternatives: list[Alternative]
    """The other options, and why it turns them down."""
    evidence: list[Evidence]
    """The quotes that it cites."""
    response: str = ""
    """In a later round: its answer to the other arguments."""
    experiments: list[Experiment] = Field(default=[])
    """All the experiments that its author cited, in this round and the earlier ones."""


class Argument(Position):
    """A position, and who took it."""

    role: str
    """The role that made it."""
    seat: str
    """The seat that answered for that role."""
    assigned: bool = False
    """Made by an advocate for an option that nobody chose."""
    changed_from: str = ""
    """The option that it argued for before it changed its mind, if it did."""
    what_changed: str = ""
    """Why it changed its mind."""

    @property
    def unsigned(self) -> Position:
        """The argument without its author."""
        position = Position(**self.model_dump(include=set(Position.model_fields)))
        experiments = [experiment.model_copy(update={"author": ""}) for experiment in self.experiments]
        return position.model_copy(update={"experiments": experiments})


class Score(Record):
    """An argument's mean points on each criterion, and their total."""

    role: str
    """The role that made the argument."""
    recommendation: str
    """The option that it argued for."""
    technical: float
    """Its points for technical merit."""
    alignment: float
    """Its points for meeting the requirements."""
    security: float
    """Its points for security."""
    maintainability: float
    """Its points for maintainability."""
    feasibility: float
    """Its points for feasibility."""
    total: float
    """The sum of the five, out of 100."""
    reasons: list[str] = Field(default=[])
    """A judge's reason for each criterion, from the scoring that came nearest the mean."""


class Sensitivity(Record):
    """Whether a small change in the judging would change the winning option."""

    passes: bool | None = None
    """Whether leaving out one judging pass would. None when each argument was scored only once."""
    weights: list[str] = Field(default=[])
    """The 5-point moves of a weight that would, such as `security +5`."""


class Rerun(Record):
    """How a debate differs from the one that it revises, or that --from named."""

    earlier: str
    """What the earlier debate decided."""
    new_constraints: list[str]
    """The constraints that the earlier debate did not have."""
    why: str = ""
    """What changed, in the lead's words."""


class Reconsidered(Record):
    """What a revision did with one option, and why."""

    option: str
    """The option."""
    treatment: Treatment
    """What was done with it."""
    reason: str = ""
    """Why."""


class Settlement(Record):
    """The experiment that the lead named to settle a debate, and what came of it."""

    why: WhySettled
    """What put the winner in doubt."""
    question: str
    """The question of fact, to which the experiment answers yes or no."""
    if_yes: str
    """What a yes would mean, as the lead said before the experiment was run."""
    if_no: str
    """What a no would mean."""
    experiment: Experiment
    """The experiment, with Rebut's runs of it."""
    answer: Literal["yes", "no"] | None = None
    """What it answered. None unless every run gave the same answer."""
    favours: str = ""
    """The option that the lead said this answer would favour."""
    first_scores: list[Score] = Field(default=[])
    """The scores that the answer superseded, highest total first."""


class Decision(Outcome):
    """The outcome of a debate: the chosen option, with the arguments and scores behind it."""

    question: Question
    """What was debated."""
    decision: str | None = None
    """The option that was chosen. None when the debate was inconclusive."""
    close: bool = False
    """`margin` is below the `close_margin` setting, so the lead chose."""
    scores: list[Score] = Field(default=[])
    """Each argument's points, highest total first. Empty if nothing was compared."""
    margin: float | None = None
    """How far the top total leads the best argument for a different option."""
    hybrid: bool = False
    """The lead combined options, in place of choosing one."""
    sensitivity: Sensitivity = Sensitivity()
    """Whether slightly different judging would have changed the winner."""
    weights: Weights = Weights()
    """What each criterion was worth."""
    arguments: list[Argument] = Field(default=[])
    """Each agent's final argument."""
    judges: list[str] = Field(default=[])
    """The seats that scored the arguments."""
    settlement: Settlement | None = None
    """The experiment that was run to settle the debate, if there was one."""
    untested_fact: str = ""
    """What the judges say that the choice turns on, and that no experiment has shown."""
    rests_on: list[int] = Field(default=[])
    """The indexes in `experiments` of the `measured_premises`."""
    title: str = ""
    """The title of the decision's record."""
    rationale: str = ""
    """Why the option was chosen, in the lead's words."""
    would_change: list[str] = Field(default=[])
    """What would call for another decision."""
    implementation: list[str] = Field(default=[])
    """The steps that carry the decision out."""
    next_steps: list[str] = Field(default=[])
    """What to do next."""
    rerun: Rerun | None = None
    """How this debate differs from the earlier one that it repeats, if any."""
    revised_runs: list[str] = Field(default=[])
    """The runs that this one is a revision of, oldest first."""
    reconsidered: list[Reconsidered] = Field(default=[])
    """In a revision: what was done with each option."""
    lifted: list[str] = Field(default=[])
    """The constraints and requirements that the last correction took away."""
    was_reweighed: bool = False
    """In a revision: the weights differ from the earlier run's."""
    has_earlier_marks: bool = False
    """No judge sat in this revision: the scores are the earlier run's, under these weights."""
    supersedes: list[str] = Field(default=[])
    """The records of its other versions that were in force when it was accepted."""
    contradicts: list[Contradiction] = Field(default=[])
    """The earlier decisions and plans that this one goes against."""
    replaced: list[Evidence] = Field(default=[])
    """Quotes of code that the decision means to replace."""
    uncommitted: list[Evidence] = Field(default=[])
    """Quotes that a clone of the last commit would not have."""
    baselines: list[dict[str, Any]] = Field(default=[])
    """For each quote that was found: what the record keeps of its code, for `decisions check`."""
    reason: str = ""
    """Why the debate was inconclusive."""
    missing: list[str] = Field(default=[])
    """For a question that was too vague: what it leaves out."""
    sharper_question: str = ""
    """For a question that was too vague: a wording that could be debated."""
    status: Literal["draft", "accepted"] = "draft"
    """Whether the record has been published."""
    unattended: bool = False
    """Accepted by --yes, so nobody was asked."""
    overruled: str = ""
    """What the debate recommended, when the user chose something else."""
    earlier_choice: str = ""
    """In a revision: what the user chose over the debate's recommendation, in the version that was last accepted."""
    project: str = ""
    """The project's name."""
    time: str = ""
    """When the record was written."""
    caveats: list[str] = Field(default=[])
    """The warnings that the record repeats, such as that one model filled every seat."""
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
