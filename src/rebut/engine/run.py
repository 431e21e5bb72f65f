"""The context that a protocol runs in. Every effect goes through it, and so into the journal."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from rebut.core.envelope import Envelope
from rebut.core.events import CallReplied, Sent, Wrote
from rebut.core.records import fingerprint
from rebut.core.results import Evidence, Quote
from rebut.core.seat import HOST, ToolCall
from rebut.core.settings import Limits
from rebut.core.text import read_text
from rebut.engine.bench import Bench
from rebut.engine.caller import Caller
from rebut.engine.log import Log
from rebut.engine.shape import ReplyT
from rebut.engine.turn import Turn
from rebut.engine.waves import Enough, Recovery, Wave, at_least, hold_wave
from rebut.journal.store import now
from rebut.render.markdown import without_front_matter
from rebut.workspace import documents
from rebut.workspace.edits import with_edits
from rebut.workspace.evidence import check_quote
from rebut.workspace.material import Material, gather_material
from rebut.workspace.snapshot import Pin, Snapshot, pin
from rebut.workspace.sources import Sources
from rebut.workspace.texts import Texts
from rebut.workspace.tools import use_tool

T = TypeVar("T")


class Run:
    def __init__(self, log: Log, bench: Bench, limits: Limits, sources: Sources) -> None:
        self.id = log.run_id
        self.settings = bench.settings
        self.yes = log.history.yes
        self._log, self._bench, self._sources = log, bench, sources
        self._root = log.journal.root
        self._caller = Caller(log, bench, limits)
        self._texts: Texts | None = None
        self._snapshot: Snapshot | None = None

    def close(self) -> None:
        if self._texts:
            self._texts.close()

    async def step(self, name: str, inputs: Any, returns: type[T], work: Callable[[], T]) -> T:
        """Does blocking work once, and gives the recorded value on replay."""
        return await self._log.step(name, inputs, returns, partial(asyncio.to_thread, work))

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
        return await hold_wave(self._caller, self._use_tool, name, turns, enough, impact, not past_deadline)

    @property
    def amendments(self) -> list[str]:
        """Requirements that the user changed while recovering. They alter inputs, so what they affect is redone."""
        history = self._log.history
        answers = [a.value for key, a in history.answers.items() if history.asked[key].pending.kind == "recovery"]
        return [choice.text for choice in map(Recovery.model_validate, answers) if choice.option == "D"]

    async def pin(self) -> Pin:
        pinned = await self.step(
            "snapshot",
            None,
            Pin,
            lambda: pin(self._root, self._store(), self._sources, f"refs/rebut/{self.id}"),
        )
        if pinned.skipped:
            await self.warn(f"Not read: {'; '.join(pinned.skipped)}.")
        return pinned

    def _store(self) -> Texts:
        self._texts = self._texts or Texts(self._root)
        return self._texts

    async def read(self, name: str, inputs: Any, returns: type[T], work: Callable[[Snapshot], T]) -> T:
        """A step that looks at the snapshot."""
        pinned = await self.pin()

        def with_snapshot() -> T:
            self._snapshot = self._snapshot or Snapshot(self._store(), pinned)
            return work(self._snapshot)

        return await self.step(name, inputs, returns, with_snapshot)

    async def ground(self, query: str) -> Material:
        given = list(self._sources.context)
        return await self.read("ground", query, Material, lambda files: gather_material(files, query, given))

    async def check(self, name: str, quotes: list[Quote]) -> list[Evidence]:
        if not quotes:
            return []
        return await self.read(name, quotes, list[Evidence], lambda files: [check_quote(files, q) for q in quotes])

    async def _use_tool(self, name: str, call: ToolCall) -> str:
        return await self.read(name, [call.name, call.arguments], str, lambda files: use_tool(files, call))

    async def now(self, name: str) -> str:
        return await self.step(name, None, str, now)

    async def send(self, name: str, envelope: Envelope) -> None:
        if (name, inputs := fingerprint(envelope)) not in self._log.history.sent:
            await self._log.record(Sent(step=name, inputs=inputs, envelope=envelope))

    async def warn(self, text: str) -> None:
        await self._log.warn(text)

    async def caveats(self, name: str) -> list[str]:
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
        return await self.step(name, None, list[str], lambda: history.warnings)

    async def draft(self, document: str, inputs: Any, text: str) -> str:
        """Saves a document where git does not see it, and returns its path."""
        name = f"{self.id}-{document}.md"
        return await self._write(
            f"draft/{document}",
            document,
            inputs,
            lambda: (documents.save_draft(self._root, name, text), text),
        )

    async def publish_decision(self, name: str, inputs: Any, render: Callable[[str], str]) -> str:
        """Writes the project's next decision record, given its number, and returns its path."""

        edited = self._with_users_edits("decision")

        def write() -> tuple[str, str]:
            folder = documents.decisions_folder(self._root, self.settings.paths.decisions)
            return documents.publish_numbered(self._root, folder, name, self.id, lambda number: edited(render(number)))

        return await self._write("publish/decision", "decision", inputs, write)

    def _with_users_edits(self, document: str) -> Callable[[str], str]:
        draft = self._log.history.documents[document]

        def apply(final: str) -> str:
            if not (self._root / draft.path).is_file():
                return final
            body, *others = map(without_front_matter, (final, draft.text, read_text(self._root / draft.path)))
            return final.replace(body, with_edits(others[0], others[1], body))

        return apply

    async def _write(self, step: str, document: str, inputs: Any, write: Callable[[], tuple[str, str]]) -> str:
        key = (step, fingerprint(inputs))
        if key not in self._log.history.wrote:
            path, text = await asyncio.to_thread(write)
            await self._log.record(Wrote(step=step, inputs=key[1], document=document, path=path, text=text))
        return self._log.history.wrote[key].path
