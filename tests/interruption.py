"""Stops a run dead after a chosen journal event, as a crash would."""

import asyncio
import os
from itertools import count
from unittest.mock import patch

from rebut.journal.store import Journal


def stopping_points(first=1, step=1):
    """Every event under `make sweeps`, and otherwise every fifth."""
    return count(first, step if os.environ.get("EVERY_EVENT") else 5 * step)


async def interrupted_after(number, call):
    """False if the run ended with fewer events than that."""
    append, written = Journal.append, 0

    async def failing(journal, owner, event):
        nonlocal written
        written += 1
        mine = written
        if mine <= number:
            await append(journal, owner, event)
        if mine >= number:
            raise asyncio.CancelledError

    with patch.object(Journal, "append", failing):
        await asyncio.wait([task := asyncio.ensure_future(call)])
    if not task.cancelled():
        task.result()
    return task.cancelled()
