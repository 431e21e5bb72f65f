"""Stops a run dead after a chosen journal event, as a crash would."""

import asyncio
from unittest.mock import patch

from rebut.journal.store import Journal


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
