"""Turns taken in parallel, and what happens when too few of them are answered."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Generic, Literal, TypeVar

from rebut.core.events import Worked
from rebut.core.records import Record
from rebut.core.results import Absence, Pending
from rebut.engine.caller import Caller
from rebut.engine.log import Parked
from rebut.engine.shape import ReplyT, Shape
from rebut.engine.speaker import Heard, ProjectAccess, Speaker
from rebut.engine.turn import Turn
from rebut.render.templates import render

T = TypeVar("T")

# Whether the steps that were answered are enough to go on with.
Enough = Callable[[set[str]], bool]


def at_least(number: int) -> Enough:
    return lambda answered: len(answered) >= number


def when_enough(enough: Enough, bounded: bool, heard: dict[str, Heard]) -> bool:
    """Time that has run out ends a wave. Only one that would waste the work before it is worth asking about."""
    recoverable = {step for step, each in heard.items() if not ((each.out_of_time and bounded) or each.too_long)}
    return enough(_answered(heard)) or not enough(recoverable)


class Recovery(Record):
    option: Literal["A", "B", "C", "D"]
    text: str = ""


@dataclass(frozen=True)
class Said(Generic[ReplyT]):
    turn: Turn[ReplyT]
    reply: ReplyT
    seat: str
    worked: Worked | None = None


@dataclass(frozen=True)
class Wave(Generic[ReplyT]):
    said: list[Said[ReplyT]]
    absent: list[Absence]
    too_long: bool = False

    @property
    def reply(self) -> ReplyT | None:
        """For a wave of one turn."""
        return self.said[0].reply if self.said else None


async def together(branches: Iterable[Awaitable[T]]) -> list[T]:
    """Runs branches in parallel. One that parks lets the others finish; one that fails ends them."""
    pending: dict[str, Pending] = {}

    async def branch(work: Awaitable[T]) -> T | Parked:
        try:
            return await work
        except Parked as parked:
            return parked

    tasks = [asyncio.ensure_future(branch(work)) for work in branches]
    try:
        # `gather` here would cancel them too, and a second cancellation cuts a branch's clean-up short.
        for finished in asyncio.as_completed(tasks):
            await finished
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for result in (results := [task.result() for task in tasks]):
        pending |= {each.step: each for each in result.pending} if isinstance(result, Parked) else {}
    if pending:
        raise Parked(list(pending.values()))
    return [result for result in results if not isinstance(result, Parked)]


async def hold_wave(
    caller: Caller,
    project: ProjectAccess,
    scope: str,
    name: str,
    turns: Sequence[Turn[ReplyT]],
    goes_on: Callable[[dict[str, Heard]], bool],
    impact: str,
    bounded: bool,
) -> Wave[ReplyT]:
    """Each attempt is a step, so an absence is final once the run has gone on without it."""
    heard: dict[str, Heard] = {}
    note = ""
    for attempt in count():
        retry = f"/retry-{attempt}" if attempt else ""
        due = [turn for turn in turns if turn.step not in _answered(heard)]
        inputs = {turn.step: turn.inputs for turn in due}
        speakers = [Speaker(caller, project, turn, scope + turn.step + retry, note, bounded) for turn in due]
        heard |= await caller.log.step(scope + name + retry, inputs, dict[str, Heard], partial(_hear, speakers))
        for speaker in speakers if caller.log.auditing else []:
            speaker.vouch_for(heard[speaker.turn.step])
        if goes_on(heard):
            break
        shape = Shape.of(Recovery)
        prompt = render("engine/prompts/escalation.md", absent=_absences(turns, heard), impact=impact)
        question = Pending(
            step=f"{scope}{name}{retry}/recovery", kind="recovery", prompt=prompt, answer_schema=shape.schema
        )
        recovery = Recovery.model_validate((await caller.log.wait(question, inputs, shape.lenient)).value)
        if recovery.option == "B":
            await caller.log.warn(f"The user chose to skip what failed in {name}. {impact}")
            break
        note = "\n".join(filter(None, [note, recovery.text]))
        caller.bench.out_of_order.clear()
    said = [
        Said(turn, turn.shape.reply.model_validate(each.value), each.model or each.seat, each.worked)
        for turn in turns
        if (each := heard[turn.step]).value is not None
    ]
    return Wave(said, _absences(turns, heard), any(each.too_long for each in heard.values()))


async def _hear(speakers: list[Speaker]) -> dict[str, Heard]:
    results = await together(speaker.speak() for speaker in speakers)
    return {speaker.turn.step: result for speaker, result in zip(speakers, results, strict=True)}


def _answered(heard: dict[str, Heard]) -> set[str]:
    return {step for step, each in heard.items() if each.value is not None}


def _absences(turns: Sequence[Turn[Any]], heard: dict[str, Heard]) -> list[Absence]:
    missing = [(turn.role, each.reason) for turn in turns if (each := heard[turn.step]).value is None]
    return [Absence(role=role, reason=reason) for role, reason in dict.fromkeys(missing)]
