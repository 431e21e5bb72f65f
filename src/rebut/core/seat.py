"""The interface between the engine and whatever answers one model turn."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from rebut.core.records import Record

HOST = "host"
# A model whose window holds no more tokens than this is taken for a small one, unless settings say otherwise.
SMALL_WINDOW = 8192
# A seat's notice is about the work if it begins with one of these. The others are about billing and set-up.
RAN_NOTHING = "could run nothing: it cannot take Rebut's tools, so it worked in a copy with its own."
WENT_WITHOUT = "went on without"

JsonSchema = dict[str, Any]
# What is being prepared, and the share of it that is done when that is known.
Report = Callable[[str, float | None], None]
# Gives a tool's result, from its name and its arguments.
CallTool = Callable[[str, dict[str, Any]], Awaitable[str]]


class Tool(Record):
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: JsonSchema


class ToolCall(Record):
    """A model's request to use a tool."""

    id: str
    name: str
    arguments: dict[str, Any]

    @field_validator("id", "name", "arguments", mode="before")
    @classmethod
    def _storable(cls, given: Any) -> Any:
        return _with_surrogates_escaped(given)


def _with_surrogates_escaped(value: Any) -> Any:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot hold. It becomes the escape that the model wrote."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, list):
        return [_with_surrogates_escaped(item) for item in value]
    if isinstance(value, dict):
        return {_with_surrogates_escaped(key): _with_surrogates_escaped(item) for key, item in value.items()}
    return value


class Message(Record):
    """One message in a request: the prompt, an earlier reply, or a tool's result."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    tool_calls: list[ToolCall] = Field(default=[])
    answers: ToolCall | None = None
    state: Any = None
    """The `state` of the reply that this message repeats."""
    shared: bool = False
    """Every call of the run begins with this message, so it is worth caching."""


class Request(Record):
    """Everything that a seat is sent for one call."""

    step: str
    role: str
    system: str
    messages: list[Message]
    reply_schema: JsonSchema
    max_output_tokens: int
    tools: list[Tool] = Field(default=[])
    may_use_tools: bool = True
    """False once the tool turns are used up. The tools stay listed because earlier messages name them."""
    sample: int = 0
    """Above 0, the prompt has been asked before, so a seat that always gives the likeliest reply should vary it."""
    folder: str = Field(default="", exclude=True)
    """A read-only copy of the project, for a seat with the trait `files`. Empty when the turn needs none."""
    writable: bool = Field(default=False, exclude=True)
    """The seat may change the project: in the folder, which is then a worktree, or else through `call_tool`."""
    call_tool: SkipJsonSchema[CallTool | None] = Field(default=None, exclude=True)
    """For a seat with the trait `calls_tools`: calls one of `tools`, until the seat has replied."""

    @property
    def prompt(self) -> str:
        """The whole request as one text."""
        return "\n\n".join([self.system, *(message.text for message in self.messages if message.text)])


class Reply(Record):
    """What a seat gives back for one call."""

    text: str = ""
    finish: Literal["complete", "cut_off", "refused"] = "complete"
    tool_calls: list[ToolCall] = Field(default=[])
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
    model: str = ""
    """What answered, when the seat's name does not say."""
    state: Any = None
    """JSON that the seat needs back in order to continue after a tool call."""
    notices: list[str] = Field(default=[])
    """Shown to the user as warnings."""
    refusal: str = ""
    """Why the model refused, if its provider says."""


@dataclass(frozen=True)
class Traits:
    """What a seat can take and do."""

    window: int = 32_000
    max_output: int = 8_000
    tools: bool = False
    small: bool = False
    """A small model is given short prompts and asked for short replies."""
    concurrency: int | None = None
    """Calls at once to this seat's provider; None takes the limit from settings."""
    files: bool = False
    """It has tools of its own, so it is given the request's `folder` in place of Rebut's tools."""
    edits: bool = False
    """It can change files in that folder, and be kept from changing any others."""
    calls_tools: bool = False
    """It does not reply with tool calls, but makes them itself through the request's `call_tool`."""


class Seat(ABC):
    """One model, or one agent. A seat answers a request once: retries and validation are the engine's."""

    _learns_traits = False
    """Opening it asks its server what the model can do, so it is opened before its traits are relied on."""
    _window_is_assumed = False
    """Neither the settings nor its server have said how large its window is."""
    _is_scripted = False
    """Its faults are made up, so retries do not wait long for them to pass."""

    def __init__(self, name: str, traits: Traits | None = None) -> None:
        self.name = name
        self.traits = traits or Traits()

    @property
    def provider(self) -> str:
        """Seats with the same provider share a concurrency limit."""
        return self.name.partition(":")[0]

    @abstractmethod
    async def reply(self, request: Request) -> Reply:
        """Raises `SeatError` when there is no reply."""

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """The cost in US dollars, or None when it is unknown."""
        return None

    def check(self) -> None:  # noqa: B027
        """Raises `InputError` if the seat plainly cannot work, as with a missing key. Calls nothing."""

    def _skips(self, step: str) -> bool:
        """Whether the run should go on as if it had no such turn. Only a script older than the step says so."""
        return False

    def _expects(self, step: str) -> bool:
        """Whether the run may take this step in place of those that it once took. An older script says no."""
        return True

    async def open(self, report: Report) -> None:  # noqa: B027
        """Slow preparation, done before the first request and outside every deadline."""

    async def close(self) -> None:  # noqa: B027
        """Called when the run stops, whether or not `open` finished."""
