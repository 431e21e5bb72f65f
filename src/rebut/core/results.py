"""What a run gives back."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field, field_serializer

from rebut.core.experiments import Experiment
from rebut.core.posting import Posting
from rebut.core.records import Record
from rebut.core.seat import JsonSchema

Status = Literal[
    "completed",
    "running",
    "changes_requested",
    "waiting",
    "inconclusive",
    "failed",
    "interrupted",
    "cancelled",
]
EXIT_CODES: dict[Status, int] = {
    "completed": 0,
    "running": 0,
    "changes_requested": 1,
    "waiting": 3,
    "inconclusive": 4,
    "failed": 5,
    "interrupted": 130,
    "cancelled": 130,
}
FINISHED: frozenset[Status] = frozenset({"completed", "changes_requested", "inconclusive", "cancelled"})

Severity = Literal["critical", "moderate", "low"]
PendingKind = Literal["turn", "question", "approval", "budget", "recovery"]


class Absence(Record):
    """A role that gave no usable reply, and why."""

    role: str
    """The role, such as `security`."""
    reason: str
    """Why it has no reply."""


class Quote(Record):
    """Text that a model says is in one of the project's files."""

    path: str
    """The file, relative to the project."""
    start_line: int = 0
    """The quote's first line, counted from 1. It is 0 if that is not known."""
    end_line: int = 0
    """Its last line, or 0."""
    quote: str
    """The quoted text."""


class Evidence(Quote):
    """A quote after comparison with the snapshot. That proves where it is from, not what it shows."""

    status: Literal["verified", "moved", "not_found"]
    """`verified` if it is where its author said, or `moved` if its place was corrected.

    A `not_found` quote supports nothing. It may still be real: see `why_not_counted`.
    """
    # Left out when empty, so that a quote from a stored run is written again exactly as it was.
    why_not_counted: Literal["", "too_short", "another_file", "nowhere"] = Field(
        default="", exclude_if=lambda reason: not reason
    )
    """Why it is `not_found`.

    Left out if it counts, or if an earlier release checked it, which did not tell these apart.
    """
    found_at: str = Field(default="", exclude_if=lambda place: not place)
    """Where a quote is that was cited under the wrong file, such as `shop/cache.py:3`. Otherwise left out."""

    @property
    def label(self) -> str:
        """What the comparison showed, in a few words."""
        if self.why_not_counted == "too_short":
            return "too short to count"
        if self.why_not_counted == "another_file":
            return "found in another file"
        return self.status.replace("_", " ")

    @property
    def labelled_place(self) -> str:
        """The place with what the comparison showed, as a model is told it."""
        if self.why_not_counted == "too_short":
            return f"found at {self.place}, but too short to count"
        if self.why_not_counted == "another_file":
            return f"found in another file, {self.found_at}, so it shows nothing about {self.path}"
        return f"NOT FOUND in {self.place}" if self.status == "not_found" else f"found at {self.place}"

    @property
    def place(self) -> str:
        """The path with its lines, such as `shop/cache.py:3-5`."""
        if not self.start_line:
            return self.path
        span = f"-{self.end_line}" if self.end_line > self.start_line else ""
        return f"{self.path}:{self.start_line}{span}"


class Usage(Record):
    """The calls, tokens and money that a run has used."""

    calls: int = 0
    """Calls to models, retries included."""
    input_tokens: int = 0
    """Tokens sent to models."""
    output_tokens: int = 0
    """Tokens that models wrote."""
    cost_usd: float | None = None
    """The cost in US dollars. None when any call's price is unknown."""
    cached_tokens: int = 0
    """Those of `input_tokens` that a provider read from its cache. The rest were paid for in full."""


class Pending(Record):
    """Something that a waiting run needs. A `turn` is for the host agent, the other kinds for the user."""

    step: str
    """The name to give to `rebut answer`."""
    kind: PendingKind
    """What sort of answer is needed."""
    prompt: str
    """The question or the task, in full."""
    answer_schema: JsonSchema = Field(validation_alias="schema", serialization_alias="schema")
    """The JSON Schema that the answer must fit."""


class Outcome(Record):
    """What a finished run concluded. Each protocol has its own subclass."""

    absent: list[Absence] = Field(default=[])
    """The roles that gave no usable reply."""
    evidence: list[Evidence] = Field(default=[])
    """The quotes that agents cited, each looked up in the project."""
    experiments: list[Experiment] = Field(default=[])
    """The experiments that agents cited, with Rebut's own runs of them."""
    revises: str = ""
    """The id of the run that this one corrects."""
    corrections: list[str] = Field(default=[])
    """What the user has corrected, oldest first."""

    # The engine calls these three. They have an underscore only to keep them out of the public interface.

    def _status(self) -> Status:
        """The run's status, and so its exit code."""
        return "completed"

    def _headline(self) -> str:
        """The result in one line."""
        return ""

    def _gates(self) -> dict[str, str]:
        """For `verify`: each gate's id, with how it was broken, or nothing if it held."""
        return {}


class PhasePreview(Record):
    """A workflow's phase, as a dry run shows it."""

    name: str
    """The phase's name."""
    optional: bool
    """It runs only if it turns out to be relevant."""
    agents: list[str]
    """The agents that would work on it."""
    skills: list[str]
    """The skills that they would be given."""


class Preview(Record):
    """What a run would do."""

    seats: dict[str, str]
    """The seat for each role."""
    files: list[str]
    """The files that the first prompts would show."""
    calls: tuple[int, int]
    """The fewest and the most calls, without retries and tool calls."""
    cost_usd: tuple[float, float] | None
    """The lowest and the highest estimate, in US dollars. None if a seat's price is unknown."""
    command: str = ""
    """For a workflow: the command and variant that would run."""
    phases: list[PhasePreview] = Field(default=[])
    """For a workflow: its phases, in order."""
    windows: dict[str, int] = Field(default={})
    """How many tokens each seat's context window holds."""


OutcomeT = TypeVar("OutcomeT", bound=Outcome, covariant=True)


class Result(Record, Generic[OutcomeT]):
    """A run's status, warnings, files, usage and outcome."""

    schema_version: int = 1
    """The version of this layout."""
    run_id: str
    """The id by which other commands name the run. Empty for a dry run."""
    kind: str
    """The kind of run, such as `debate`, `review` or `team`. A workflow's is `run`."""
    status: Status
    """Where the run stands. The exit code follows from it."""
    headline: str
    """The result in one line."""
    warnings: list[str] = Field(default=[])
    """What the user should know about how the run went."""
    artifacts: list[str] = Field(default=[])
    """The paths of the documents that it wrote, relative to the project."""
    usage: Usage = Usage()
    """What it has spent so far."""
    pending: list[Pending] = Field(default=[])
    """What a waiting run needs before it can go on."""
    outcome: OutcomeT | None = None
    """What the run concluded. Its type depends on `kind`. None until the run has one."""
    preview: Preview | None = Field(default=None, exclude_if=lambda preview: preview is None)
    """Only for a dry run: what the run would do."""
    # pydantic cannot give a generic model a field of its own type with a parameter.
    review: "Result | None" = Field(default=None, exclude_if=lambda review: review is None)  # type: ignore[type-arg]
    """With `review --fix`: the review that this team followed."""
    posting: Posting | None = Field(default=None, exclude_if=lambda posting: posting is None)
    """With `review --post`: what was posted."""

    @field_serializer("outcome")
    def _whole_outcome(self, outcome: Outcome | None) -> dict[str, Any]:
        return (outcome or Outcome()).model_dump(mode="json")

    @property
    def exit_code(self) -> int:
        posting = (self.review or self).posting
        if posting and posting.error:
            return posting.exit_code
        return EXIT_CODES[self.status]


class RunSummary(Record):
    """One run, as a list of runs shows it."""

    run_id: str
    kind: str
    status: Status
    title: str
    headline: str
    started: str
    usage: Usage
    revises: str = ""
    """The id of the run that this one corrects."""


@dataclass(frozen=True)
class Progress:
    """Something that is happening in a run, for display."""

    run_id: str
    what: Literal["started", "preparing", "speaking", "spoke", "trouble", "noting"]
    text: str
    usage: Usage
    step: str = ""
    role: str = ""
    fraction: float | None = None
