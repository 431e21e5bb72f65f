"""What each turn of planning, and the user, must reply."""

from typing import Annotated, Literal

from pydantic import Field

from rebut.core.experiments import ProposedExperiment
from rebut.core.records import Record
from rebut.core.results import Quote, Severity
from rebut.core.schema import Notes, Phrase, SomeNotes, Text
from rebut.protocols.shared.contradictions import MayContradict
from rebut.protocols.shared.corrections import MayChangeConstraints
from rebut.protocols.shared.messages import MaySendMessages

Level = Literal["low", "medium", "high"]
# A list, since a reply's schema has no optional objects.
OneExperiment = Annotated[list[ProposedExperiment], Field(max_length=1)]
# In place of an id, for an assumption that is not listed yet.
NEW = "new"
MOST_ASSUMPTIONS = 8
"""In one reply."""


class Change(Record):
    """What a plan does to one file, and why."""

    component: Phrase = ""
    path: Phrase
    action: Literal["modify", "create", "delete"]
    what: Text
    why: Text
    new_dependencies: list[Phrase] = Field(default=[], max_length=5)
    breaking: str = ""


class Task(Record):
    """One step of the work, with the numbers of the tasks that it comes after."""

    task: Text
    after: list[Annotated[int, Field(ge=1, le=20)]] = Field(default=[], max_length=10)


class Risk(Record):
    """Something that could go wrong, and what to do about it."""

    risk: Text
    likelihood: Level
    impact: Level
    mitigation: Text


class NamedAssumption(Record):
    """A belief that the plan rests on: a listed one by its id, or a new one by its claim."""

    id: str = NEW
    claim: str = ""


class StatedAssumption(NamedAssumption):
    """A belief, with what its author cites for it."""

    evidence: list[Quote] = Field(default=[], max_length=2)
    experiments: OneExperiment = Field(default=[])


class Draft(MaySendMessages, MayContradict):
    """The planner's first reply: the whole plan."""

    context: Text
    evidence: list[Quote] = Field(default=[], max_length=6)
    in_scope: SomeNotes
    out_of_scope: Notes = Field(default=[])
    changes: list[Change] = Field(min_length=1, max_length=25)
    tasks: list[Task] = Field(min_length=1, max_length=20)
    assumptions: list[StatedAssumption] = Field(default=[], max_length=MOST_ASSUMPTIONS)
    risks: list[Risk] = Field(min_length=1, max_length=8)
    open_questions: Notes = Field(default=[])
    title: Phrase


class ReportedPlanFinding(Record):
    """A finding as the reviewer or the validator writes it."""

    section: str
    evidence: list[Quote] = Field(default=[], max_length=2)
    experiments: OneExperiment = Field(default=[])
    problem: Text
    disputes: list[NamedAssumption] = Field(default=[], max_length=3)
    remedy: Text
    dimension: str
    severity: Severity
    blocks: bool = False


class Ruling(Record):
    """The reviewer's verdict on an earlier finding."""

    reason: Text
    ruling: Literal["stands", "resolved", "conceded"]


class Mark(Record):
    """The reviewer's score for one dimension."""

    reason: Text = ""
    score: int = Field(ge=1, le=5)


class Critique(MaySendMessages, MayContradict):
    """The reviewer's or the validator's reply about a plan, or about one part of it."""

    rulings: dict[str, Ruling] = Field(default={})
    assessment: Text = ""
    findings: list[ReportedPlanFinding] = Field(max_length=12)
    assumptions: list[StatedAssumption] = Field(default=[], max_length=MOST_ASSUMPTIONS)
    dimensions: dict[str, Mark] = Field(default={})
    no_longer_contradicts: list[str] = Field(default=[])
    """The decisions and plans that an earlier version went against, and that this one does not."""


class Confirmation(Record):
    """The reviewer's rulings on blockers that the planner says are fixed, by finding."""

    rulings: dict[str, Ruling]


class FindingAnswer(Record):
    """The planner's answer to one finding."""

    experiments: OneExperiment = Field(default=[])
    rationale: Text
    disposition: Literal["accept", "reject", "modify"]
    addition: Text = ""
    """A small model's whole edit: a sentence for the finding's section."""


class SectionEdit(Record):
    """A change to one section's text. Only a substitution has `old`. With no `text`, it deletes."""

    section: str
    action: Literal["append", "substitute", "replace"]
    old: str = ""
    text: str


class Refinement(MaySendMessages):
    """The planner's reply to a review: an answer to each finding, and the edits to the plan."""

    dispositions: dict[str, FindingAnswer]
    edits: list[SectionEdit] = Field(default=[], max_length=30)
    dropped_assumptions: list[str] = Field(default=[])
    assumptions: list[StatedAssumption] = Field(default=[], max_length=MOST_ASSUMPTIONS)


class CorrectionReply(MaySendMessages, MayChangeConstraints):
    """The planner's reply to the user's correction."""

    edits: list[SectionEdit] = Field(default=[], max_length=30)
    section: str = ""
    addition: Text = ""
    """A small model's whole edit: a sentence for `section`."""
    answered: list[str] = Field(default=[])
    """The ids of the open questions that it settles."""
    addresses: list[str] = Field(default=[])
    """The ids of the open findings that it deals with."""
    what_changed: Text
    dropped_assumptions: list[str] = Field(default=[])
    assumptions: list[StatedAssumption] = Field(default=[], max_length=MOST_ASSUMPTIONS)


class Reedit(Record):
    """The planner's second try at the edits that could not be made."""

    edits: list[SectionEdit] = Field(max_length=30)


class Approval(Record):
    """The user's answer to a reviewed plan. `text` is a correction, the blockers to concede, or why it is declined."""

    choice: Literal["approve", "concede", "concede-only", "revise", "decline"]
    text: str = ""
