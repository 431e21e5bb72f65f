"""What more than one protocol says or asks."""

from typing import Any

from pydantic import Field

from rebut.core.memory import Memory
from rebut.core.records import Record
from rebut.core.settings import Limits
from rebut.engine.run import Run
from rebut.engine.shape import ReplyT, Shape, Text

CAPS = Limits(max_calls=150, max_tokens=3_000_000, deadline=1800)


class Contradiction(Record):
    source: str
    how: Text


class Remembering(Record):
    """A reply that says where it goes against what the project remembers."""

    contradicts: list[Contradiction] = Field(default=[], max_length=5)


def remembering(shape: Shape[ReplyT], memory: Memory) -> Shape[ReplyT]:
    sources = [earlier.source for earlier in memory.standing]
    return shape.where("contradicts.source", enum=sources) if sources else shape.without("contradicts")


async def report_contradictions(run: Run, contradictions: list[Contradiction]) -> list[Contradiction]:
    """One for each source, each of them also a warning."""
    unique = list({each.source: each for each in contradictions}.values())
    for each in unique:
        await run.warn(f"This contradicts {each.source}: {each.how}")
    return unique


def front_matter(kind: str, run_id: str, status: str, date: str, **handed_over: Any) -> dict[str, Any]:
    """Enough for `--from` and for memory to work on a clone that has no journal."""
    return {"kind": kind, "status": status, "date": date, "run": run_id} | {k: v for k, v in handed_over.items() if v}
