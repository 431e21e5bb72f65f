"""What each turn of a design debate, and the user, must reply."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Quote
from rebut.core.schema import ASKED_AS, Notes, Phrase, SomeNotes, Text
from rebut.protocols.shared.contradictions import MayContradict
from rebut.protocols.shared.experiments import MayCiteExperiments
from rebut.protocols.shared.messages import MaySendMessages


class Stance(MaySendMessages, MayCiteExperiments):
    """A teammate's reply in a round."""

    evidence: list[Quote] = Field(default=[], max_length=5)
    # Claude may refuse to write out its "reasoning", taking that for an attempt to extract its thinking.
    reasoning: Text = Field(json_schema_extra={ASKED_AS: "rationale"})
    stance: Text
    position: Literal["propose", "critique", "evaluate"]
    risks: Notes = Field(default=[])
    objection: str = ""
    confidence: Literal["high", "medium", "low"]


class ObjectionAnswer(Record):
    """The lead's answer to one objection."""

    response: Text
    outcome: Literal["stands", "adopted"]


class RejectedAlternative(Record):
    """Another design that was considered, and why it was not chosen."""

    alternative: Text
    """The other design."""
    why_not: Text
    """Why it was not chosen."""


class WrittenScenario(Record):
    """An acceptance scenario as the lead writes it."""

    name: Phrase
    given: Text
    when: Text
    then: Text


class Synthesis(MaySendMessages, MayContradict):
    """The lead's reply: the whole design."""

    problem: Text
    approach: SomeNotes
    recommendation: Text
    objections: dict[str, ObjectionAnswer] = Field(default={})
    trade_offs: SomeNotes
    rejected: list[RejectedAlternative] = Field(default=[], max_length=6)
    out_of_scope: SomeNotes
    capabilities: list[Phrase] = Field(min_length=1, max_length=6)
    files: list[Phrase] = Field(default=[], max_length=15)
    scenarios: list[WrittenScenario] = Field(min_length=2, max_length=4)
    requirement: Text = ""
    tasks: list[Text] = Field(default=[], min_length=1, max_length=12)
    main_noun: Phrase = ""
    title: Phrase


class Approval(Record):
    """The user's answer to a draft: approve it, have it corrected, have another round, or override it with `text`."""

    choice: Literal["approve", "revise", "round", "override"]
    text: str = ""


class CapabilityChoice(Record):
    """The user's choice between capabilities that fit equally well."""

    capability: str
