"""A design debate's input and result."""

from typing import Literal

from pydantic import Field

from rebut.core.experiments import Experiment
from rebut.core.memory import Scenario
from rebut.core.records import Record
from rebut.core.results import Evidence, Status
from rebut.protocols.design.replies import RejectedAlternative
from rebut.protocols.shared.contradictions import Contradiction
from rebut.protocols.shared.corrections import Correctable, CorrectableInput
from rebut.text.strings import counted, one_line


class DesignInput(CorrectableInput):
    """The problem to design for, with the options so far."""

    options: list[str] = Field(default=[])

    @property
    def query(self) -> str:
        return " ".join([super().query, *self.options])


class Viewpoint(Record):
    """A teammate's view as the others read it, with no sign of whose it is."""

    position: str
    """Whether it is to `propose`, `critique` or `evaluate` a design."""
    stance: str
    """The view, in a sentence or two."""
    reasoning: str
    """The reasons for it."""
    risks: list[str]
    """The risks that it sees."""
    confidence: str
    """`high`, `medium` or `low`."""
    objection: str = ""
    """What its author still objects to, if anything."""
    evidence: list[Evidence] = Field(default=[])
    """The quotes that it cites."""
    experiments: list[Experiment] = Field(default=[])
    """The experiments that it cites."""


class Contribution(Viewpoint):
    """A viewpoint, with who gave it and in which round."""

    role: str
    """The teammate who gave it."""
    round: int
    """The round in which it was given."""
    seat: str
    """The seat that answered for that role."""

    @property
    def unsigned(self) -> Viewpoint:
        """The contribution without its author."""
        return Viewpoint(**self.model_dump(include=set(Viewpoint.model_fields)))


class Dissent(Record):
    """A teammate's objection, and the lead's response."""

    role: str
    """The teammate who objected."""
    view: str
    """The objection."""
    response: str
    """The lead's response."""
    adopted: bool
    """The lead changed the design to meet it."""


class Design(Correctable):
    """The outcome of a design debate: the recommended design, with the discussion behind it."""

    problem: str
    """The problem, in the user's words."""
    title: str = ""
    """The design's title."""
    recommendation: str | None = None
    """The design that the lead recommends. None when the debate was inconclusive."""
    rounds: int = 0
    """How many rounds of discussion there were."""
    dissent: list[Dissent] = Field(default=[])
    """The objections that remained, each with the lead's response."""
    contributions: list[Contribution] = Field(default=[])
    """What each teammate said in each round."""
    statement: str = ""
    """The problem in the lead's words."""
    approach: list[str] = Field(default=[])
    """How the design works, point by point."""
    trade_offs: list[str] = Field(default=[])
    """What is given up, and what was left unresolved."""
    rejected: list[RejectedAlternative] = Field(default=[])
    """The other designs that were considered."""
    out_of_scope: list[str] = Field(default=[])
    """What the design leaves out on purpose."""
    capabilities: list[str] = Field(default=[])
    """What changes in what users or callers can do."""
    files: list[str] = Field(default=[])
    """The paths that it touches."""
    scenarios: list[Scenario] = Field(default=[])
    """The scenarios that the finished work must meet."""
    constraints: list[str] = Field(default=[])
    """The limits that it must keep to."""
    requirement: str = ""
    """In a spec-driven design: the requirement that it adds."""
    tasks: list[str] = Field(default=[])
    """In a spec-driven design: the steps that build it, in order."""
    capability: str = ""
    """The OpenSpec capability that a spec-driven design belongs to."""
    considered: list[str] | None = None
    """The existing capabilities that did not fit, when `capability` is new."""
    removes_requirement: str = ""
    """The requirement of an earlier version, when OpenSpec has already archived that into the capability."""
    edited_documents: dict[str, str] = Field(default={})
    """After a correction: the drafts that hold edits of the user's, by name."""
    contradicts: list[Contradiction] = Field(default=[])
    """The earlier decisions and plans that it goes against."""
    status: Literal["draft", "approved"] = "draft"
    """Whether it has been published."""
    unattended: bool = False
    """Approved by --yes, so nobody was asked."""
    overruled: str = ""
    """What the team recommended, when the user decided otherwise."""
    time: str = ""
    """When it was written."""
    caveats: list[str] = Field(default=[])
    """The warnings that its documents repeat."""
    labels: dict[str, str] = Field(default={})
    """The documents' fixed wording, when it is not in English."""

    def _status(self) -> Status:
        return "inconclusive" if self.recommendation is None else "completed"

    def _headline(self) -> str:
        if self.recommendation is None and self.revises:
            return "Inconclusive: the design was not revised."
        if self.recommendation is None:
            return "Inconclusive: too few of the team answered."
        recommendation = one_line(self.recommendation, 300).rstrip(".")
        status = "the user's decision" if self.overruled else self.status
        rounds = counted(self.rounds, "round")
        not_adopted = [dissent for dissent in self.dissent if not dissent.adopted]
        return f"{recommendation} ({status}; {rounds}, {counted(len(not_adopted), 'objection')} standing)."
