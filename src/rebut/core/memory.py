"""What a project remembers from one run to the next."""

from pydantic import Field

from rebut.core.envelope import Envelope
from rebut.core.records import Record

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
    """What a run is shown of the project's memory."""

    context: list[str] = Field(default=[])
    related: list[Precedent] = Field(default=[])

    @property
    def live_precedents(self) -> list[Precedent]:
        """The related decisions and plans that have not been retired."""
        return [earlier for earlier in self.related if not earlier.status.startswith(RETIRED)]


class Scenario(Record):
    """An acceptance scenario: given, when, then."""

    name: str
    """A short name for it."""
    given: str
    """The state that it starts from."""
    when: str
    """What happens."""
    then: str
    """What must follow."""

    def __str__(self) -> str:
        return f"{self.name}: GIVEN {self.given}, WHEN {self.when}, THEN {self.then}"


class Handoff(Record):
    """What `--from`, or an envelope, brings to a new run."""

    envelope: Envelope
    request: str = ""
    topic: str = ""
    options: list[str] = Field(default=[])
    scenarios: list[Scenario] = Field(default=[])
    done_tasks: list[str] = Field(default=[])
    """Those that the user has ticked in the plan."""
    instead_of: str = ""
    """The document that the user named, when its approved revision is handed over in its place."""
