"""Answers and cancellations, which any process may post and only the run's owner takes in."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from rebut.engine.recorder import StepRecorder
from rebut.journal.store import InboxMessage

T = TypeVar("T")

_POLL_SECONDS = 0.25
# Shared among the runs in this process, or with hundreds of them polling would be most of its work.
_MOST_POLLS_A_SECOND = 80
_WATCHED: set[StepRecorder] = set()


class Cancelled(Exception):
    """The user ended the run for good. The message is their reason."""


def needs_seats(message: InboxMessage) -> bool:
    """Ending a run, or approving its work, must be possible without the keys that it was started with."""
    if message.answer is None:
        return False
    return message.answer.value.get("choice") not in ("approve", "concede", "concede-only", "decline")


async def drain_inbox(recorder: StepRecorder, *, answers: bool = True) -> None:
    """Records the answers that are waiting. Raises `Cancelled` for a cancellation."""
    for number, message in (await recorder.journal.inbox(recorder.run_id)).items():
        if message.cancel_reason is not None:
            # The message stays, so that a crash before the run is marked does not lose it.
            raise Cancelled(message.cancel_reason)
        if answers and message.answer:
            if (message.answer.step, message.answer.inputs) not in recorder.history.answers:
                await recorder.record(message.answer)
            await recorder.journal.discard(number)


async def unless_cancelled(recorder: StepRecorder, work: Awaitable[T]) -> T:
    """Runs `work` until it ends or a cancellation arrives. Answers wait for the next replay."""
    task = asyncio.ensure_future(work)
    _WATCHED.add(recorder)
    try:
        while True:
            await asyncio.wait([task], timeout=max(_POLL_SECONDS, len(_WATCHED) / _MOST_POLLS_A_SECOND))
            if task.done():
                return task.result()
            await drain_inbox(recorder, answers=False)
    finally:
        _WATCHED.discard(recorder)
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
