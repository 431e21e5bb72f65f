"""The context that a protocol runs in. Every effect goes through it, and so into the journal."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from rebut.core.envelope import Envelope
from rebut.core.events import CallReplied, Noted, Sent
from rebut.core.memory import Entry, Memory, entries_for
from rebut.core.records import fingerprint
from rebut.core.results import Evidence, Outcome, Pending, PendingKind, Quote
from rebut.core.seat import HOST, ToolCall, Traits
from rebut.core.settings import Limits
from rebut.engine.bench import Bench
from rebut.engine.caller import Caller
from rebut.engine.desk import Desk
from rebut.engine.log import Log, Parked
from rebut.engine.papers import Papers
from rebut.engine.recall import recall
from rebut.engine.shape import ReplyT, Shape
from rebut.engine.speaker import ProjectAccess
from rebut.engine.turn import Turn
from rebut.engine.waves import Enough, Recovery, Wave, at_least, hold_wave, when_enough
from rebut.engine.workshop import Terms, Workshop
from rebut.journal.store import Journal, now
from rebut.workspace.evidence import check_quote
from rebut.workspace.export import Exports
from rebut.workspace.material import Material, gather_material
from rebut.workspace.snapshot import Pin, Snapshot, Snapshots
from rebut.workspace.sources import Sources
from rebut.workspace.tools import use_tool

if TYPE_CHECKING:
    from rebut.engine.protocol import Brief, Registry

T = TypeVar("T")


class Run:
    _goes_on = staticmethod(when_enough)

    def __init__(self, log: Log, bench: Bench, limits: Limits, sources: Sources, protocols: "Registry") -> None:
        self.id = log.run_id
        self.settings = bench.settings
        self.yes = log.history.yes
        self.papers = Papers(log, self.settings.paths, "")
        self.started_by_agent = False
        self._scope = self._pin_scope = ""
        self._log, self._bench, self._sources, self._protocols = log, bench, sources, protocols
        self._caller = Caller(
            log, bench, limits, waits_after_timeout=protocols[log.history.started.kind].waits_after_timeout
        )
        self._settle_in(log.journal.root)

    def _settle_in(self, root: Path) -> None:
        self._root, self._tree = root, ""
        self._snapshots, self._exports = Snapshots(root), Exports()
        self._shop = Workshop(root, self.id, self.settings, partial(self._snapshots.of_tree, sources=Sources()))

    def close(self) -> None:
        self._exports.remove()
        self._snapshots.close()

    def within(self, name: str, *, by_agent: bool = False) -> Self:
        """A child scope. It has its own step names, and shares the budget, the clock and the snapshot."""
        child = copy.copy(self)
        child._scope = f"{self._scope}{name}/"
        child.papers = type(self.papers)(self._log, self.settings.paths, child._scope)
        child.started_by_agent = self.started_by_agent or by_agent
        return child

    def at(self, tree: str) -> "Run":
        """The same scope, in which turns read, and quotes are checked against, a later state of the project."""
        later = copy.copy(self)
        later._tree = tree
        return later

    def desk(self, terms: Terms, tree: str) -> Desk:
        return Desk(self._log, self._shop, terms, tree)

    async def in_workshop(self, name: str, inputs: Any, returns: type[T], work: Callable[[Workshop], T]) -> T:
        """A step that works on git trees."""
        return await self.step(name, inputs, returns, lambda: work(self._shop))

    async def running(
        self, name: str, inputs: Any, returns: type[T], doing: str, work: Callable[[Workshop], Awaitable[T]]
    ) -> T:
        """A step that runs commands. It is async so that cancelling the run ends them."""

        def begin() -> Awaitable[T]:
            self._log.report("preparing", doing)
            return work(self._shop)

        return await self._log.step(self._scope + name, inputs, returns, begin)

    async def start(self, kind: str, **brief: Any) -> Any:
        """Runs another protocol in this scope, and gives its outcome."""
        protocol = self._protocols[kind]
        given: Brief = protocol.brief(**brief, sources=self._sources)
        return await protocol.run(self, given)

    async def step(self, name: str, inputs: Any, returns: type[T], work: Callable[[], T]) -> T:
        """Does blocking work once, and gives the recorded value on replay."""
        return await self._log.step(self._scope + name, inputs, returns, partial(asyncio.to_thread, work))

    async def in_project(self, name: str, inputs: Any, returns: type[T], work: Callable[[Path], T]) -> T:
        """A step that is given the project's folder as it is now."""
        return await self.step(name, inputs, returns, lambda: work(self._root))

    async def in_journal(self, name: str, inputs: Any, returns: type[T], work: Callable[[Journal], Awaitable[T]]) -> T:
        """A step that reads what other runs have recorded."""
        return await self._log.step(self._scope + name, inputs, returns, lambda: work(self._log.journal))

    async def write(self, document: str, inputs: Any, work: Callable[[Path], tuple[str, str]]) -> str:
        """Changes a document that the user named. `work` returns its path and its text."""
        return await self.papers.write("write", document, inputs, lambda: work(self._root))

    async def ask(
        self,
        name: str,
        turns: Sequence[Turn[ReplyT]],
        *,
        enough: Enough | int = 0,
        impact: str = "",
        past_deadline: bool = False,
    ) -> Wave[ReplyT]:
        """Takes turns in parallel. Without `enough` answers the user is told the `impact` and given four options."""
        enough = at_least(enough) if isinstance(enough, int) else enough
        project = ProjectAccess(self._use_tool, self._export, self._tree)
        goes_on = partial(self._goes_on, enough, not past_deadline)
        return await hold_wave(self._caller, project, self._scope, name, turns, goes_on, impact, not past_deadline)

    async def ask_user(
        self,
        name: str,
        kind: PendingKind,
        prompt: str,
        shape: Shape[ReplyT],
        inputs: Any,
        so_far: Outcome | None = None,
    ) -> ReplyT:
        """Parks until the user answers. `so_far` is what the waiting run shows as its outcome."""
        pending = Pending(step=self._scope + name, kind=kind, prompt=prompt, answer_schema=shape.schema)
        try:
            return shape.reply.model_validate((await self._log.wait(pending, inputs, shape.lenient)).value)
        except Parked as parked:
            parked.so_far = None if self._scope else so_far
            raise

    def has_answer(self, name: str) -> bool:
        """An answer that the user gave stands, even if the run is later resumed with --yes."""
        return any(step == self._scope + name for step, _ in self._log.history.answers)

    def has_done(self, name: str) -> bool:
        return any(step == self._scope + name for step, _ in self._log.history.steps)

    def traits(self, role: str, place: int = 0) -> Traits:
        """Seats can be replaced on resume, so use this only inside a step."""
        return self._bench[self.settings.seat_for(role, place)].traits

    @property
    def amendments(self) -> list[str]:
        """Requirements that the user changed while recovering. They alter inputs, so what they affect is redone."""
        history = self._log.history
        answers = [a.value for key, a in history.answers.items() if history.asked[key].pending.kind == "recovery"]
        return [choice.text for choice in map(Recovery.model_validate, answers) if choice.option == "D"]

    async def pin(self) -> Pin:
        def take() -> Awaitable[Pin]:
            return asyncio.to_thread(self._snapshots.pinning(self._sources, f"refs/rebut/{self.id}"))

        pinned = await self._log.step(f"{self._pin_scope}snapshot", None, Pin, take)
        if pinned.skipped:
            await self.warn(f"Not read: {'; '.join(pinned.skipped)}.")
        return pinned

    async def read(self, name: str, inputs: Any, returns: type[T], work: Callable[[Snapshot], T]) -> T:
        """A step that looks at the snapshot."""
        pinned = await self._pinned()
        inputs = [inputs, self._tree] if self._tree else inputs
        return await self.step(name, inputs, returns, lambda: work(self._snapshots.open(pinned, self._sources)))

    async def _pinned(self) -> Pin:
        return (await self.pin()).model_copy(update={"tree": self._tree})

    async def passages(self, name: str, query: str) -> Material:
        """The project's code that bears on `query`."""
        gather = partial(gather_material, query=query, sources=self._sources, paths=self.settings.paths)
        return await self.read(name, query, Material, gather)

    async def ground(self, query: str) -> Material:
        """The code, and the earlier decisions and plans, that bear on `query`."""
        material = await self.passages("ground", query)
        remember = partial(recall, self._log.journal, self.settings.paths, query, self.id)
        return material.model_copy(
            update={"memory": await self._log.step(f"{self._scope}recall", query, Memory, remember)}
        )

    async def check(self, name: str, quotes: list[Quote]) -> list[Evidence]:
        if not quotes:
            return []
        return await self.read(name, quotes, list[Evidence], lambda files: [check_quote(files, q) for q in quotes])

    async def _use_tool(self, name: str, call: ToolCall) -> str:
        name = name.removeprefix(self._scope)
        return await self.read(name, [call.name, call.arguments], str, lambda files: use_tool(files, call))

    async def _export(self) -> str:
        return str(
            await asyncio.to_thread(self._exports.folder_of, self._snapshots, await self._pinned(), self._sources)
        )

    def scoped(self, name: str) -> str:
        return self._scope + name

    async def now(self, name: str, inputs: Any = None) -> str:
        return await self.step(name, inputs, str, now)

    async def send(self, name: str, envelope: Envelope) -> None:
        """Records an envelope, and what it adds to the project's memory."""
        if (key := (self._scope + name, fingerprint(envelope))) not in self._log.history.sent:
            await self._log.record(Sent(step=key[0], inputs=key[1], envelope=envelope))
        for number, entry in enumerate(entries_for(envelope), 1):
            await self.note(f"{name}/memory-{number}", entry)

    async def note(self, name: str, entry: Entry, inputs: Any = None) -> str:
        """Adds a searchable entry and returns its id. Give `inputs` when the entry's text is from a template."""
        key = (self._scope + name, fingerprint(entry if inputs is None else inputs))
        entry_id = fingerprint([self.id, *key])[:8]
        if key not in self._log.history.noted:
            dated = entry.model_copy(update={"id": entry_id, "run_id": self.id, "created": now()})
            await self._log.record(Noted(step=key[0], inputs=key[1], entry=dated))
        return entry_id

    async def warn(self, text: str) -> None:
        await self._log.warn(text)

    def announce(self, text: str) -> None:
        """For whoever is watching a run that has only just begun."""
        if len(self._log.history.calls) + len(self._log.history.answers) <= 1:
            self._log.report("noting", text)

    async def troubles(self, name: str, inputs: Any) -> list[tuple[Literal["E1", "E2"], str]]:
        """The faults in this scope's calls that the engine recovered from, with their class."""
        calls = [call for call in self._log.history.endings.values() if call.step.startswith(self._scope)]
        retried = [call for call in calls if isinstance(call, CallReplied) or call.cause != "timeout"]
        found = [(c.recovery, c.fault) for c in retried if c.recovery and c.fault != "the reply was cut off"]
        return await self.step(name, inputs, list[tuple[Literal["E1", "E2"], str]], lambda: sorted(found))

    async def is_late(self, name: str) -> bool:
        """Whether the run's deadline had passed at this point."""
        return await self.step(name, None, bool, lambda: self._caller.time_left() <= 0)

    async def tier(self, name: str) -> int:
        """2 if one host context played several agents."""
        shared = sum(not answer.isolated for answer in self._log.history.host_answers)
        return await self.step(name, None, int, lambda: 2 if shared > 1 else 1)

    async def caveats(self, name: str, inputs: Any = None) -> list[str]:
        """The run's warnings, including how independent its agents really were."""
        history = self._log.history
        replies = [call for call in history.endings.values() if isinstance(call, CallReplied) and call.value]
        seats = {call.reply.model or call.seat for call in replies} | {HOST for _ in history.host_answers}
        if sum(not answer.isolated for answer in history.host_answers) > 1:
            await self.warn(
                "One host context played several roles and passes, so they could not be blind to one another."
            )
        if len(seats) == 1 and len(replies) + len(history.host_answers) > 1:
            await self.warn(f"One model ({seats.pop()}) filled every seat, so agreement between them counts for less.")
        return await self.step(name, inputs, list[str], lambda: history.warnings)
