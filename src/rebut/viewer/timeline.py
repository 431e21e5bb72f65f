"""A run's calls, in time."""

from dataclasses import dataclass

from rebut.core.events import CallReplied, CallStarted
from rebut.journal.history import History
from rebut.viewer.html import pretty


@dataclass(frozen=True)
class Moment:
    key: str
    step: str
    seat: str
    prompt: str
    reply: str = ""
    fault: str = ""
    start: float = 0
    seconds: float | None = None
    """None for a host's turn, and for a call with no ending."""
    tokens: tuple[int, int] | None = None
    cost: float | None = None
    is_open: bool = False


def timeline(history: History) -> list[Moment]:
    """Time is the run's active time, so waiting for a person leaves no gap."""
    moments = [_call(history, call) for call in history.calls.values()]
    for number, (key, asked) in enumerate(history.asked.items()):
        if asked.pending.kind == "turn":
            reply = pretty(answer.value) if (answer := history.answers.get(key)) else ""
            moments.append(Moment(f"h{number}", asked.step, "host", asked.pending.prompt, reply, is_open=not answer))
    return moments


def _call(history: History, call: CallStarted) -> Moment:
    request = call.request
    turns = [
        f"[{each.role}]\n{each.text}{pretty([c.model_dump() for c in each.tool_calls]) if each.tool_calls else ''}"
        for each in request.messages
    ]
    prompt = "\n\n".join([f"[system]\n{request.system}", *turns, f"[schema]\n{pretty(request.reply_schema)}"])
    known = (str(call.number), call.step, call.seat, prompt)
    if (ending := history.endings.get(call.number)) is None:
        return Moment(*known, start=history.active_seconds, is_open=True)
    start = max(0, ending.clock - ending.seconds)
    if not isinstance(ending, CallReplied):
        return Moment(*known, "", ending.fault, start, ending.seconds)
    reply = ending.reply
    said = reply.text + (pretty([each.model_dump() for each in reply.tool_calls]) if reply.tool_calls else "")
    return Moment(
        *known, said, ending.fault, start, ending.seconds, (reply.input_tokens, reply.output_tokens), reply.cost_usd
    )
