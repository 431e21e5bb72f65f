"""What each turn of a debate must reply. Reasons come before verdicts, since a model writes in order."""

from typing import Annotated, Literal

from pydantic import Field

from rebut.core.experiments import MAX_EXPERIMENTS, ExperimentFile, ProposedExperiment
from rebut.core.records import Record
from rebut.core.results import Quote
from rebut.core.schema import Notes, Phrase, SomeNotes, Text
from rebut.protocols.shared.contradictions import MayContradict
from rebut.protocols.shared.messages import MaySendMessages

# What the lead chooses in order to combine the options of a close debate.
HYBRID = "a hybrid of these"
# Why an agent may decline to answer, and how the record words each reason.
DECLINE_REASONS = {
    "too_vague": "the question is too vague to decide",
    "lacks_context": "the question lacks the context needed to decide it",
    "could_not_read": "the project's files could not be read",
}
MOST_FRAMED_OPTIONS = 5
MOST_NEW_OPTIONS = 3

Points = Annotated[int, Field(ge=0)]


class Framing(Record):
    """The framer's reply: the question made precise, or why it cannot be debated."""

    requirements: Notes = Field(default=[])
    constraints: Notes = Field(default=[])
    trade_offs: Notes = Field(default=[])
    missing: Notes = Field(default=[])
    clarity: Literal["clear", "too_vague", "lacks_context"]
    question: Text
    topic: str = ""
    options: list[Phrase] = Field(default=[], min_length=2, max_length=MOST_FRAMED_OPTIONS)
    named_options: list[Phrase] = Field(default=[], max_length=MOST_FRAMED_OPTIONS)
    """Those of the options that the question itself names."""


class Alternative(Record):
    """An option that an argument turns down, and why."""

    option: str
    """The option."""
    why_not: Text
    """Why it is turned down."""


class Case(MaySendMessages):
    """A panelist's or an advocate's reply: an argument, or why it declines to make one."""

    response: Text = ""
    what_changed: Text = ""
    evidence: list[Quote] = Field(default=[], max_length=5)
    # Not inherited from `MayCiteExperiments`, which would put it after the choice that it should inform.
    experiments: list[ProposedExperiment] = Field(default=[], max_length=MAX_EXPERIMENTS)
    deciding_factor: Text = ""
    rationale: Text = ""
    recommendation: str = ""
    pros: SomeNotes = Field(default=[])
    cons: SomeNotes = Field(default=[])
    alternatives: list[Alternative] = Field(default=[], max_length=8)
    standing: Literal["decided", "too_vague", "lacks_context", "could_not_read"] = "decided"
    missing: str = ""
    sharper_question: str = ""

    @property
    def declines(self) -> bool:
        return self.standing != "decided"


class Card(Record):
    """A judge's points for one argument on each criterion, with the reasons."""

    technical_reason: Text = ""
    technical: Points
    alignment_reason: Text = ""
    alignment: Points
    security_reason: Text = ""
    security: Points
    maintainability_reason: Text = ""
    maintainability: Points
    feasibility_reason: Text = ""
    feasibility: Points


class Scoring(Record):
    """A judge's reply: a card for each argument, by its letter. A small model fills the first three fields instead."""

    constraint: Text = ""
    comparison: Text = ""
    best: str = ""
    turns_on: str = ""
    """The fact that the choice most depends on."""
    needs_experiment: bool = False
    cards: dict[str, Card] = Field(default={})


class Settling(Record):
    """The lead's reply: the one experiment that would settle the debate, and what each answer would mean."""

    reason: str = ""
    worth_running: Literal["no", "yes"]
    question: Text = ""
    if_yes: Text = ""
    yes_favours: str = ""
    if_no: Text = ""
    no_favours: str = ""
    files: list[ExperimentFile] = Field(default=[], max_length=10)
    command: Text = ""
    is_timing: bool = False


class WriteUp(MaySendMessages, MayContradict):
    """The lead's reply: the prose of the record and, in a close debate, the choice."""

    rationale: Text
    choice: str = ""
    proposal: Text = ""
    what_changed: Text = ""
    would_change: SomeNotes
    implementation: Notes
    """Empty if the decision is to change nothing."""
    next_steps: Notes
    quotes: dict[str, Literal["stays", "replaced"]] = Field(default={})
    premises: dict[str, Literal["holds", "will_change", "unused"]] = Field(default={})
    """What each confirmed experiment is to the decision."""
    title: Phrase = ""
    labels: dict[str, Phrase] = Field(default={})


class Effect(Record):
    """What a correction does to one option."""

    reason: Text = ""
    effect: Literal["none", "rescore", "reargue", "withdrawn"]


class Assessment(Record):
    """The framer's reply in a revision: what the user's correction touches."""

    constraints: Notes = Field(default=[])
    lifted: list[str] = Field(default=[])
    new_options: list[Phrase] = Field(default=[], max_length=MOST_NEW_OPTIONS)
    options: dict[str, Effect] = Field(default={})
    voids_experiment: bool = False
    reweighs: Literal["no", "yes"] = "no"
    weights: dict[str, Points] = Field(default={})
