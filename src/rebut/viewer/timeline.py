"""A run's calls, with when each began and how long it took."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from rebut.core.events import CallReplied, CallStarted
from rebut.core.seat import Message, Request, ToolCall
from rebut.journal.history import History
from rebut.viewer.html import pretty_json


@dataclass(frozen=True)
class ToolUse:
    """An agent's call of one tool."""

    call: ToolCall
    result: str | None
    """As the agent was sent it. None if it has not been."""

    @property
    def subject(self) -> str:
        """What it was called on: the command, or else the arguments that fit on a line."""
        given = self.call.arguments
        if "command" in given:
            return str(given["command"])
        if "path" in given and ("new" in given or "content" in given):
            return str(given["path"])
        return " ".join(str(value) for value in given.values())

    @property
    def arguments(self) -> dict[str, str]:
        """Texts are left as they are, so that code keeps its lines."""
        return {
            name: value if isinstance(value, str) else pretty_json(value) for name, value in self.call.arguments.items()
        }


@dataclass(frozen=True, kw_only=True)
class TimelineCall:
    """A call to a model, or a turn that the host took."""

    key: str
    """Names it in an address."""
    step: str
    role: str = ""
    seat: str
    prompt: str
    reply: str = ""
    tools: list[ToolUse] = field(default_factory=list)
    fault: str = ""
    start: float = 0
    seconds: float | None = None
    """None for a host's turn, and for a call with no ending."""
    tokens: tuple[int, int] | None = None
    """Input and output."""
    cost: float | None = None
    is_open: bool = False


def timeline(history: History) -> list[TimelineCall]:
    """The calls to models, then the host's turns. Time is the run's active time, so waiting leaves no gap."""
    return [_model_call(history, call) for call in history.calls.values()] + _host_turns(history)


def _model_call(history: History, started: CallStarted) -> TimelineCall:
    prompt = _prompt_text(started.request)
    call = TimelineCall(key=str(started.number), step=started.step, role=started.role, seat=started.seat, prompt=prompt)
    ending = history.endings.get(started.number)
    if ending is None:
        return replace(call, start=history.active_seconds, is_open=True)
    call = replace(call, fault=ending.fault, start=max(0, ending.clock - ending.seconds), seconds=ending.seconds)
    # A coding agent calls tools before it replies. Any other model asks for them in its reply.
    tools = _tool_uses(ending.tool_results)
    if not isinstance(ending, CallReplied):
        return replace(call, tools=tools)
    reply = ending.reply
    return replace(
        call,
        reply=pretty_json(reply.text),
        tools=tools + _requested_tools(history, started, reply.tool_calls),
        tokens=(reply.input_tokens, reply.output_tokens),
        cost=reply.cost_usd,
    )


def _requested_tools(history: History, started: CallStarted, tool_calls: list[ToolCall]) -> list[ToolUse]:
    """The calls that a reply asked for, with their results from the turn's next request."""
    if not tool_calls:
        return []
    for later in history.calls.values():
        if later.number <= started.number or (later.step, later.inputs) != (started.step, started.inputs):
            continue
        messages = later.request.messages
        rounds = [position for position, message in enumerate(messages) if message.tool_calls == tool_calls]
        if rounds:
            return _tool_uses(takewhile(lambda message: message.role == "tool", messages[rounds[-1] + 1 :]))
    return [ToolUse(call, result=None) for call in tool_calls]


def _tool_uses(results: Iterable[Message]) -> list[ToolUse]:
    return [ToolUse(result.answers, result=result.text) for result in results if result.answers]


def _host_turns(history: History) -> list[TimelineCall]:
    turns = []
    for number, (key, asked) in enumerate(history.asked.items()):
        if asked.pending.kind != "turn":
            continue
        answer = history.answers.get(key)
        turns.append(
            TimelineCall(
                key=f"h{number}",
                step=asked.step,
                seat="host",
                prompt=f"{asked.pending.prompt}\n\n[schema]\n{pretty_json(asked.pending.answer_schema)}",
                reply=pretty_json(answer.value) if answer else "",
                is_open=answer is None,
            )
        )
    return turns


def _prompt_text(request: Request) -> str:
    sections = [f"[system]\n{request.system}"]
    for message in request.messages:
        sections.append(f"[{message.role}]\n{_with_tool_calls(message.text, message.tool_calls)}")
    sections.append(f"[schema]\n{pretty_json(request.reply_schema)}")
    return "\n\n".join(sections)


def _with_tool_calls(text: str, tool_calls: list[ToolCall]) -> str:
    if not tool_calls:
        return text
    return text + pretty_json([call.model_dump() for call in tool_calls])
