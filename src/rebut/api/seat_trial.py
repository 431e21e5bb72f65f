"""`rebut doctor`'s calls to one seat: a small one, and then what a run needs of a model's API."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Literal

from rebut.core.errors import SeatError
from rebut.core.records import Record
from rebut.core.schema import ReplySchema
from rebut.core.seat import Message, Reply, Request, Seat
from rebut.engine.turns.parsing import InvalidReply, read_reply
from rebut.protocols.plan.replies import Critique
from rebut.seats.api import ApiSeat
from rebut.tools.base import Permissions
from rebut.tools.registry import offered_tools

_CALL_SECONDS = 60
# A model that reasons takes longer over a whole reply.
_LONG_CALL_SECONDS = 180
_SYSTEM = "Reply with one JSON object."
# Some models cache nothing shorter than 4,096 tokens, and this many lines are a little more.
_FILLER_LINES = 300
_FILLER_LINE = "Line {} stands in for a project's text, and you have no need to read it."
_TOKENS_OF_WINDOW_PER_LINE = 60
_READ_FIRST = "First call read_file on NOTES.md, and wait for its result. "
_TASK = (
    "This is a test of the connection, and there is nothing to review. "
    "Fill in the reply's schema as briefly as it allows: empty lists, and one word for each text."
)


class _Ready(Record):
    """The reply to the small call."""

    status: Literal["ready"]


class SeatTrial:
    """Tries one open seat. No part of the project is sent, and no tool is really run."""

    def __init__(self, seat: Seat, announce: Callable[[str], None]) -> None:
        self._seat = seat
        self._announce = announce
        self._replies: list[Reply] = []
        self._findings: list[str] = []

    async def run(self) -> tuple[bool, str]:
        """Whether a run could use the seat, and what was found."""
        seat = self._seat
        try:
            await self._try_small_call()
            # An agent's calls draw on a subscription, and a small model is given neither tools nor large schemas.
            if isinstance(seat, ApiSeat) and not seat.traits.small:
                began = time.monotonic()
                await self._try_turn()
                self._findings.append(f"took {time.monotonic() - began:.1f} s over a whole turn")
        except SeatError as error:
            return False, "; ".join([*self._findings, *self._cost(), str(error)])

        self._findings.append(_describe_window(seat))
        if seat.price(1, 1) is None:
            self._findings.append("its price is unknown, so --max-cost cannot be used")
        notices = dict.fromkeys(notice for reply in self._replies for notice in reply.notices)
        self._findings += [f"it {notice.rstrip('.')}" for notice in notices]
        return True, "; ".join([*self._findings, *self._cost()])

    async def _try_small_call(self) -> None:
        schema = ReplySchema.of(_Ready)
        request = Request(
            step="doctor",
            role="doctor",
            system=_SYSTEM,
            messages=[Message(role="user", text='Reply with {"status": "ready"}.')],
            reply_schema=schema.strict,
            max_output_tokens=min(2000, self._seat.traits.max_output),
        )
        began = time.monotonic()
        reply = await self._call(request, _CALL_SECONDS, doing="trying a small call")
        if fault := _fault_in(reply, schema):
            raise SeatError(f"It answered, but {fault}.", "Seat a model that can write JSON.")
        as_model = f" as {reply.model}" if reply.model else ""
        self._findings.append(f"answered a small call{as_model} in {time.monotonic() - began:.1f} s")

    async def _try_turn(self) -> None:
        """A turn as a run takes it: tools and the hardest schema together, and a second call that starts alike."""
        schema = hardest_schema()
        request = self._first_request(schema)
        first = await self._call(request, _LONG_CALL_SECONDS, doing="trying a longer call, like a run's")
        if not request.tools:
            self._findings.append("is given no tools")
            self._findings.append(_describe_schema_trial(first, schema))
            return

        if first.tool_calls:
            self._findings.append("called a tool")
            request = _with_results(request, first)
        else:
            self._findings.append("did NOT call a tool, so it may judge from its prompt alone")
        second = await self._call(request, _LONG_CALL_SECONDS, doing="trying a last call, which follows on from that")
        self._findings.append(_describe_schema_trial(second, schema))
        if second.cached_tokens:
            self._findings.append(f"read {second.cached_tokens:,} of {second.input_tokens:,} tokens from its cache")
        else:
            self._findings.append("reported NO cached tokens on a second call")

    def _first_request(self, schema: ReplySchema[Any]) -> Request:
        traits = self._seat.traits
        tools = []
        messages = [Message(role="user", text=_TASK)]
        if traits.tools:
            permissions = Permissions(may_edit=True)
            tools = [tool.definition(permissions) for tool in offered_tools(permissions)]
            lines = min(_FILLER_LINES, traits.window // _TOKENS_OF_WINDOW_PER_LINE)
            filler = "\n".join(_FILLER_LINE.format(number) for number in range(lines))
            messages = [Message(role="user", text=filler, shared=True), Message(role="user", text=_READ_FIRST + _TASK)]
        return Request(
            step="doctor/turn",
            role="doctor",
            system=_SYSTEM,
            messages=messages,
            reply_schema=schema.strict,
            max_output_tokens=min(8000, traits.max_output, traits.window // 4),
            tools=tools,
        )

    async def _call(self, request: Request, seconds: int, *, doing: str) -> Reply:
        self._announce(f"{doing} (it may take {seconds} s)")
        try:
            reply = await asyncio.wait_for(self._seat.reply(request), seconds)
        except TimeoutError:
            raise SeatError(f"No reply in {seconds} s.", "Check its server and the network.") from None
        self._replies.append(reply)
        return reply

    def _cost(self) -> list[str]:
        """What the calls so far cost, if that is known and more than nothing."""
        dollars = sum(reply.cost_usd or 0 for reply in self._replies)
        return [f"this cost ${dollars:.4f}"] if dollars else []


def _describe_window(seat: Seat) -> str:
    tokens = f"{seat.traits.window:,} tokens"
    if seat._window_is_assumed:
        return (
            f"its server does NOT give its context window, so {tokens} is assumed "
            f'(to change that, set window under [seats."{seat.name}"] in the settings)'
        )
    return f"is used with a context window of {tokens}"


def hardest_schema() -> ReplySchema[Critique]:
    """That of a plan's review, which has the most fields, and lists within lists."""
    dimensions = [f"dimension_{number}" for number in range(1, 9)]
    return ReplySchema.of(Critique).keyed("dimensions", dimensions).keyed("rulings", ["F1", "F2"])


def _with_results(request: Request, reply: Reply) -> Request:
    """The request that follows a reply which called tools."""
    asked = Message(role="assistant", tool_calls=reply.tool_calls, state=reply.state)
    results = [Message(role="tool", text="All is well. Reply now.", answers=call) for call in reply.tool_calls]
    return request.model_copy(update={"messages": [*request.messages, asked, *results]})


def _describe_schema_trial(reply: Reply, schema: ReplySchema[Any]) -> str:
    if reply.tool_calls:
        return "called more tools when it was asked for a complex reply"
    if fault := _fault_in(reply, schema):
        return f"did NOT write a complex reply in the right format ({fault}), so expect corrections"
    return "wrote a complex reply in the right format"


def _fault_in(reply: Reply, schema: ReplySchema[Any]) -> str:
    try:
        read_reply(reply.text, schema.lenient)
    except InvalidReply as fault:
        return str(fault)
    return ""
