"""Caps on calls, tokens and cost. A call reserves its worst case first, so parallel calls cannot overshoot."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rebut.core.events import CallFailed, CallReplied
from rebut.core.results import Pending
from rebut.core.seat import Reply
from rebut.core.settings import Limits
from rebut.engine.recorder import WaitingForInput
from rebut.journal.history import History

BUDGET_STEP = "budget/"
CAPS = ("max_calls", "max_tokens", "max_cost")
# Providers commonly charge a tenth for a token that is read from the cache.
_CACHED_TOKENS_PER_TOKEN = 10


def counted_tokens(reply: Reply) -> int:
    """What a call counts toward `max_tokens`."""
    cached = min(reply.cached_tokens, reply.input_tokens)
    return reply.input_tokens - cached + cached // _CACHED_TOKENS_PER_TOKEN + reply.output_tokens


class Budget:
    """Holds a run's calls to its caps, and has the run wait for the user when one is reached."""

    def __init__(self, history: History, limits: Limits) -> None:
        self._history, self._limits = history, limits
        self._in_flight = 0
        self._settled = asyncio.Event()

    def left(self) -> dict[str, float]:
        """What remains of each cap that is set, by its name."""
        used = dict(zip(CAPS, self._committed(), strict=True))
        return {name: cap - used[name] for name in CAPS if (cap := getattr(self._limits, name)) is not None}

    def _committed(self) -> tuple[float, ...]:
        """The calls, tokens and cost so far. One in flight, timed out or lost in a crash counts as it reserved."""
        tokens = cost = 0.0
        for number, call in self._history.calls.items():
            ending = self._history.endings.get(number)
            if isinstance(ending, CallReplied):
                tokens += counted_tokens(ending.reply)
                cost += (call.reserved_cost or 0) if ending.reply.cost_usd is None else ending.reply.cost_usd
            elif not isinstance(ending, CallFailed) or ending.cause == "timeout":
                tokens += call.reserved_tokens
                cost += call.reserved_cost or 0
        return len(self._history.calls), tokens, cost

    def _exceeded(self, tokens: int, cost: float) -> tuple[str, float, float] | None:
        """The first cap that one more call would pass: its name, how much is used, and how much the call wants."""
        for name, used, wanted in zip(CAPS, self._committed(), (1, tokens, cost), strict=True):
            cap = getattr(self._limits, name)
            if cap is not None and used + wanted > cap:
                return name, used, wanted
        return None

    @asynccontextmanager
    async def reserve(self, tokens: int, cost: float | None) -> AsyncIterator[None]:
        """The caller records its `CallStarted` before it awaits anything; that event is the reservation."""
        while exceeded := self._exceeded(tokens, cost or 0):
            if not self._in_flight:
                raise WaitingForInput([self._question(*exceeded)])
            # Calls in flight usually come in well under what they reserved.
            self._settled.clear()
            await self._settled.wait()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._settled.set()

    def _question(self, name: str, used: float, wanted: float) -> Pending:
        is_cost = name == "max_cost"
        show = "${:.4f}".format if is_cost else "{:,.0f}".format
        cap, spent, needed = show(getattr(self._limits, name)), show(used), show(wanted)
        flag = f"--{name.replace('_', '-')}"
        return Pending(
            step=BUDGET_STEP + name,
            kind="budget",
            prompt=f"The budget is used up: {flag} is {cap}, {spent} is spent, and the next call reserves {needed}.\n"
            f"To go on, resume with a higher {flag}, or answer with the new limit.",
            answer_schema={
                "type": "object",
                "properties": {name: {"type": "number" if is_cost else "integer", "minimum": used + wanted}},
                "required": [name],
            },
        )
