"""The six tools, as the host sees them. Every word here is in the host's context all day, so there are few."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from rebut.api.protocols import STARTERS
from rebut.core.settings import one_of
from rebut.mcp import kinds

Page = Annotated[int, Field(ge=1)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    about: ClassVar[str]

    root: str = Field("", description="The project's absolute path")


class Start(Arguments):
    about = (
        "Start a run in which independent agents argue under enforced rules. "
        f"Kinds, as kind(what request is; own options): {', '.join(map(kinds.described, STARTERS))}. "
        f"Shared options: {', '.join(kinds.SHARED)}. Follow `next` in each reply."
    )

    kind: Annotated[str, one_of(tuple(STARTERS), "kind"), Field(json_schema_extra={"enum": list(STARTERS)})]
    request: str = ""
    options: dict[str, Any] = Field({}, description='Such as {"options": ["Redis", "SQLite"], "constraints": ["…"]}')


class Poll(Arguments):
    about = "Wait up to 30 s for a run, resuming it if it was cut off. Lists your turns, and questions for the user."

    run: str = Field(description="An id, or last")
    options: dict[str, Any] = Field({}, description="New seats or limits, if the user asks for them")


class Answer(Arguments):
    about = "Answer one step: your own turn, or a for_user question with the user's choice."

    run: str
    step: str
    # Declared as text, since some hosts refuse a union. An object is taken too.
    answer: str | dict[str, Any] = Field(description="For a turn, JSON that fits its schema")
    isolated: bool = Field(False, description="A fresh subagent wrote it")


class Cancel(Arguments):
    about = "End a run for good."

    run: str
    reason: str = ""


class Read(Arguments):
    about = "Read a turn's prompt and schema (run and step), a run's documents (run), or the list of runs (neither)."

    run: str = ""
    step: str = ""
    after: str = Field("", description="A step that you have read in this context; what the two share is left out")
    page: Page = 1


class Memory(Arguments):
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
    page: Page = 1


TOOLS: dict[str, type[Arguments]] = {
    each.__name__.lower(): each for each in (Start, Poll, Answer, Cancel, Read, Memory)
}


def input_schema(tool: type[Arguments]) -> dict[str, Any]:
    """In the plain form that every host's model provider accepts."""
    schema = tool.model_json_schema()
    fields = {
        name: {
            key: value
            for key, value in (field.get("anyOf", [{}])[0] | field).items()
            if key in ("type", "enum", "items", "description", "additionalProperties")
        }
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": fields, "required": schema.get("required", [])}
