"""The six tools' arguments, as the host sees them.

Every word of an `about` or a `description` is in the host's context all day, so there are few. Docstrings are not sent.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from rebut.api.starters import STARTERS
from rebut.core.settings import one_of
from rebut.mcp import kinds

Page = Annotated[int, Field(ge=1)]


class Arguments(BaseModel):
    """What every tool takes."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    about: ClassVar[str]
    """The tool's description."""

    root: str = Field("", description="The project's absolute path")


class Start(Arguments):
    """The arguments of the tool that starts a run."""

    about = (
        "Start a run in which independent agents argue under enforced rules. "
        f"Kinds, as kind(what request is; own options): {', '.join(map(kinds.describe_kind, STARTERS))}. "
        "The other options suit every kind. Follow `next` in each reply."
    )

    kind: Annotated[str, one_of(tuple(STARTERS), "kind"), Field(json_schema_extra={"enum": list(STARTERS)})]
    request: str = ""
    options: dict[str, Any] = Field(
        {}, description="Only those that are needed", json_schema_extra=kinds.options_schema(kinds.all_start_options())
    )


class Poll(Arguments):
    """The arguments of the tool that waits for a run."""

    about = "Wait up to 30 s for a run, resuming it if it was cut off. Lists your turns, and questions for the user."

    run: str = Field(description="An id, or last")
    options: dict[str, Any] = Field(
        {},
        description="New seats or limits, if the user asks for them",
        json_schema_extra=kinds.options_schema(kinds.RESUME_OPTIONS),
    )


class Answer(Arguments):
    """The arguments of the tool that answers a pending step."""

    about = "Answer one step: your own turn, or a for_user question with the user's choice."

    run: str
    step: str
    # Declared as text, since some hosts refuse a union. An object is taken too.
    answer: str | dict[str, Any] = Field(description="For a turn, JSON that fits its schema")
    isolated: bool = Field(False, description="A fresh subagent wrote it")


class Cancel(Arguments):
    """The arguments of the tool that cancels a run."""

    about = "End a run for good."

    run: str
    reason: str = ""


class Read(Arguments):
    """The arguments of the tool that reads prompts, documents and the list of runs."""

    about = "Read a turn's prompt and schema (run and step), a run's documents (run), or the list of runs (neither)."

    run: str = ""
    step: str = ""
    after: str = Field("", description="A step that you have read in this context; what the two share is left out")
    page: Page = 1


class Memory(Arguments):
    """The arguments of the tool that searches and adds to the project's memory."""

    about = (
        "The project's decisions, plans and notes: search them, add a note, "
        "check that the code each decision rested on is still there, or show the state."
    )

    action: Literal["search", "note", "check", "state"]
    text: str = ""
    type: str = Field("", description="Such as decision, note or context")
    tags: list[str] = Field([])
    issue: int | None = None
    since: str = Field("", description="2026-01-31, or 7d")
    rerun: bool = Field(False, description="check: also run their experiments again")
    page: Page = 1


TOOLS: dict[str, type[Arguments]] = {
    "start": Start,
    "poll": Poll,
    "answer": Answer,
    "cancel": Cancel,
    "read": Read,
    "memory": Memory,
}


def input_schema(tool: type[Arguments]) -> dict[str, Any]:
    """The tool's JSON Schema, in the plain form that every host's model provider accepts."""
    schema = tool.model_json_schema()
    properties = {name: _plain_property(field) for name, field in schema["properties"].items()}
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}


def _plain_property(field: dict[str, Any]) -> dict[str, Any]:
    """A union is declared as its first member."""
    if "anyOf" in field:
        field = field["anyOf"][0] | field
    portable_keys = ("type", "enum", "items", "description", "properties")
    return {key: value for key, value in field.items() if key in portable_keys}
