"""The whole protocol, through the library: grounding, schemas, checked quotes, the journal and the record."""

import asyncio
import sys

from script import COUNT, QUESTION, URL

import rebut


async def debate() -> None:
    result = await rebut.debate(
        QUESTION, options=["SQLite", "PostgreSQL"], topic="performance", models=[f"compat:mock@{URL}"]
    )
    assert result.status == "completed", result.headline


async def main() -> None:
    if "at-once" in sys.argv:
        await asyncio.gather(*(debate() for _ in range(COUNT)))
    else:
        for _ in range(COUNT):
            await debate()


asyncio.run(main())
