"""Where a reply goes against what the project has already decided."""

from pydantic import Field

from rebut.core.memory import Memory
from rebut.core.records import Record
from rebut.core.schema import ReplySchema, ReplyT, Text
from rebut.engine.run import Run


class Contradiction(Record):
    """An earlier decision or plan that new work goes against, and how."""

    source: str
    """The earlier decision or plan."""
    how: Text
    """How the new work goes against it."""

    @property
    def warning(self) -> str:
        return f"This contradicts {self.source}: {self.how}"


class MayContradict(Record):
    """A reply that says where it goes against what the project remembers."""

    contradicts: list[Contradiction] = Field(default=[], max_length=5)


def with_contradictions(schema: ReplySchema[ReplyT], memory: Memory) -> ReplySchema[ReplyT]:
    """Lets a reply contradict only the decisions and plans that are in force. With none, it is not asked."""
    sources = [earlier.source for earlier in memory.live_precedents]
    if not sources:
        return schema.without("contradicts")
    return schema.where("contradicts.source", enum=sources)


async def report_contradictions(run: Run, contradictions: list[Contradiction]) -> list[Contradiction]:
    """Keeps the last contradiction of each source, warns of each one kept, and returns them."""
    by_source = {contradiction.source: contradiction for contradiction in contradictions}
    for contradiction in by_source.values():
        await run.warn(contradiction.warning)
    return list(by_source.values())
