"""The message that passes between agents and between runs."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record

EnvelopeType = Literal["handoff", "question", "observation", "alert", "debate-request"]
Priority = Literal["low", "normal", "high", "critical"]


class EnvelopeOrigin(Record):
    """Where in the sender's work an envelope comes from."""

    wizard: str = ""
    """The kind of run, or the workflow, that the sender was in."""
    step: str = ""
    """The step that the sender was at."""
    artifact: str = ""
    """The path of the file that it is about."""


class EnvelopePayload(Record):
    """What an envelope says."""

    summary: str
    """The message itself."""
    key_decisions: list[str] = Field(default=[])
    """What has been decided."""
    constraints: list[str] = Field(default=[])
    """What the recipient must keep to."""
    next_action: str = ""
    """What the recipient should do."""
    kind: str = ""
    """In a team's mailbox: the type of message, such as `REVIEW`."""


class MemoryUpdate(Record):
    """Which parts of the project's memory an envelope asks to be added to."""

    add_to_context: bool = False
    """Later runs are shown its summary and constraints."""
    add_to_decisions: bool = False
    """Its key decisions join the project's."""


class Envelope(Record):
    """A message from one agent or run to another."""

    sender: str = Field(validation_alias="from", serialization_alias="from")
    """The agent or run that sent it."""
    to: str
    """Its recipient: an agent, a kind of run, `user` or `all`."""
    type: EnvelopeType
    """What it asks for, which decides what delivering it does."""
    priority: Priority = "normal"
    """Higher priorities are delivered first."""
    context: EnvelopeOrigin = EnvelopeOrigin()
    """Where it comes from."""
    payload: EnvelopePayload
    """What it says."""
    memory_update: MemoryUpdate = MemoryUpdate()
    """What of it the project should remember."""
