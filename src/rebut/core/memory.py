"""What a project remembers from one run to the next."""

from pydantic import Field

from rebut.core.envelope import Envelope
from rebut.core.records import Record
from rebut.core.text import one_line

# How the status of a decision begins once it no longer holds.
RETIRED = ("superseded", "superceded", "deprecated", "rejected", "obsolete")


class Entry(Record):
    """Something that can be searched for: a note, a step of a plan, or a document in the repository."""

    id: str = ""
    type: str
    title: str
    text: str
    tags: list[str] = Field(default=[])
    issue: int | None = None
    project: int | None = None
    """The number of a GitHub project."""
    previous: str = ""
    """The id of the entry that this one follows."""
    run_id: str = ""
    path: str = ""
    created: str = ""


class Precedent(Record):
    """An earlier decision, plan or note that a new run is shown."""

    source: str
    title: str
    status: str
    summary: str
    decision: str = ""
    request: str = ""


class Memory(Record):
    context: list[str] = Field(default=[])
    related: list[Precedent] = Field(default=[])

    @property
    def standing(self) -> list[Precedent]:
        return [earlier for earlier in self.related if not earlier.status.startswith(RETIRED)]


class Scenario(Record):
    name: str
    given: str
    when: str
    then: str

    def __str__(self) -> str:
        return f"{self.name}: GIVEN {self.given}, WHEN {self.when}, THEN {self.then}"


class Handoff(Record):
    """What `--from`, or an envelope, brings to a new run."""

    envelope: Envelope
    request: str = ""
    topic: str = ""
    options: list[str] = Field(default=[])
    scenarios: list[Scenario] = Field(default=[])


def entries_for(envelope: Envelope) -> list[Entry]:
    """What delivering an envelope adds to the project's memory."""
    payload, update = envelope.payload, envelope.memory_update
    texts: list[tuple[str, str]] = (
        [(envelope.type, payload.summary)] if envelope.type in ("observation", "alert") else []
    )
    if update.add_to_context:
        texts.append(("context", "\n".join([payload.summary, *(f"Constraint: {c}" for c in payload.constraints)])))
    if update.add_to_decisions:
        texts += [("decision", decision) for decision in payload.key_decisions]
    return [Entry(type=kind, title=one_line(text, 100), text=text, tags=[envelope.sender]) for kind, text in texts]
