"""Owns a run while it moves: replays it, drains its inbox, and records how it stopped."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rebut.core.errors import InputError, StorageError
from rebut.core.events import Accepted, Answered, RunResumed, RunStarted, RunStopped
from rebut.core.results import FINISHED, Outcome, Pending, Result, Status
from rebut.core.seat import Seat
from rebut.core.settings import SEAT_KEYS, Settings, merged
from rebut.core.text import counted, one_line
from rebut.engine.bench import Bench
from rebut.engine.log import Log, OnProgress, Parked
from rebut.engine.protocol import Brief, Protocol, Registry
from rebut.engine.run import Run
from rebut.journal.history import History
from rebut.journal.store import AlreadyOwned, Journal, Letter
from rebut.workspace.worktree import clear_away

_INBOX_POLL_SECONDS = 0.25
# Shared among the runs in this process, or with hundreds of them polling would be most of its work.
_MOST_POLLS_A_SECOND = 80
_WATCHED: set[Log] = set()


class Cancelled(Exception):
    pass


@dataclass
class Driver:
    journal: Journal
    protocols: Registry
    seats: Sequence[Seat] = field(default_factory=list)
    """Seats that were given as objects, and so cannot be built from their names."""
    on_progress: OnProgress | None = None

    async def start(self, kind: str, brief: Brief, settings: Settings, *, yes: bool = False) -> Result[Any]:
        bench = Bench(settings, self.seats)
        bench.check(self.protocols[kind].forecast(settings, brief).seats.values())
        async with self.journal.own(new_run_id()) as owner:
            log = Log(self.journal, owner, History([]), self.on_progress)
            await log.record(starting(kind, brief, settings, yes=yes))
            result = await self._drive(log, bench)
        return await self._late_letters(result)

    async def resume(
        self, run_id: str, changes: dict[str, Any] | None = None, *, yes: bool = False, patience: float = 1
    ) -> Result[Any]:
        """Raises `AlreadyOwned` if another process is running it."""
        async with self.journal.own(run_id, patience) as owner:
            log = Log(self.journal, owner, await self.history(run_id), self.on_progress)
            history = log.history
            if history.stopped and history.stopped.status in FINISHED:
                for number in await self.journal.inbox(run_id):
                    await self.journal.discard(number)
                return self.result(run_id, history)
            bench = self.bench(history, changes)
            if all(map(needs_seats, (await self.journal.inbox(run_id)).values())):
                self.check(history, bench)
            resumed, *retries = self.resuming(history, changes, yes=yes)
            await log.record(resumed)
            with suppress(Cancelled):
                await _drain(log)
            for retry in retries:
                if isinstance(retry, Answered) and (retry.step, retry.inputs) not in history.answers:
                    await log.record(retry)
            result = await self._drive(log, bench)
        return await self._late_letters(result)

    def resuming(self, history: History, changes: dict[str, Any] | None, *, yes: bool) -> list[RunResumed | Answered]:
        """New seats try again whatever had failed."""
        settings = Settings.model_validate(merged(history.settings, changes or {}))
        reseated = any(value != history.settings[key] for key, value in settings if key in SEAT_KEYS)
        again = reseated or self.protocols[history.started.kind].retries_on_resume
        failed = [each for each in history.open_questions() if again and each.pending.kind == "recovery"]
        retries = [Answered(step=each.step, inputs=each.inputs, value={"option": "A"}) for each in failed]
        return [RunResumed(settings=settings.recorded() if changes else None, yes=yes), *retries]

    async def submit(self, kind: str, brief: Brief, settings: Settings, *, yes: bool) -> Result[Any]:
        raise InputError("--remote needs a shared journal.", "Set url under [journal] in your own settings.")

    async def collect(self, run_id: str) -> Result[Any]:
        """The result, with whatever the run wrote on other machines brought to this one."""
        return self.result(run_id, await self.history(run_id))

    async def _late_letters(self, result: Result[Any]) -> Result[Any]:
        """A letter posted as this process was letting go has nobody else to read it."""
        if result.status == "waiting" and await self.journal.inbox(result.run_id):
            with suppress(AlreadyOwned):
                return await self.resume(result.run_id, patience=0)
        return result

    async def accept(self, run_id: str, choice: str | None) -> Result[Any]:
        async with self.journal.own(run_id, patience=10) as owner:
            log = Log(self.journal, owner, await self.history(run_id), self.on_progress)
            done = self.result(run_id, log.history)
            protocol = self.protocols[done.kind]
            assert protocol.accept is not None
            run = self.context(log, self.bench(log.history))
            outcome = await protocol.accept(run, done.outcome, choice)
            if outcome != done.outcome:
                await log.record(Accepted(choice=choice))
                await log.record(_finished(log, outcome))
            return self.result(run_id, log.history)

    def bench(self, history: History, changes: dict[str, Any] | None = None) -> Bench:
        return Bench(Settings.model_validate(merged(history.settings, changes or {})), self.seats)

    def check(self, history: History, bench: Bench) -> None:
        protocol, brief = self.assignment(history)
        bench.check(protocol.forecast(bench.settings, brief).seats.values())

    async def history(self, run_id: str) -> History:
        return History(await self.journal.events(run_id))

    def result(self, run_id: str, history: History, unstopped: Status = "running") -> Result[Any]:
        stopped = history.stopped or RunStopped(status=unstopped, headline=unstopped.capitalize(), usage=history.usage)
        protocol = self.protocols[history.started.kind]
        return Result(
            run_id=run_id,
            kind=protocol.kind,
            status=stopped.status,
            headline=stopped.headline,
            warnings=history.warnings,
            artifacts=[wrote.path for wrote in history.documents.values()] + list(history.mailboxes),
            usage=history.usage,
            pending=stopped.pending,
            outcome=None if stopped.outcome is None else protocol.outcome.model_validate(stopped.outcome),
        )

    def context(self, log: Log, bench: Bench) -> Run:
        protocol, brief = self.assignment(log.history)
        return Run(log, bench, protocol.limits(bench.settings), brief.sources, self.protocols)

    def assignment(self, history: History) -> tuple[Protocol[Any, Any], Brief]:
        protocol = self.protocols[history.started.kind]
        return protocol, protocol.brief.model_validate(history.started.brief)

    async def _drive(self, log: Log, bench: Bench) -> Result[Any]:
        log.report("started", log.history.started.title)
        try:
            await log.record(await self._until_stopped(log, bench))
        except asyncio.CancelledError:
            await _note_stop(log, "interrupted", "Interrupted")
            raise
        except (StorageError, InputError) as error:
            await _note_stop(log, "failed", str(error))
        except Exception as error:
            await _note_stop(log, "failed", one_line(f"Rebut failed: {error!r}", 300))
            raise
        finally:
            await bench.close()
            stopped = log.history.stopped
            clear_away(self.journal.root, log.run_id, finished=bool(stopped and stopped.status in FINISHED))
        return self.result(log.run_id, log.history)

    async def _until_stopped(self, log: Log, bench: Bench) -> RunStopped:
        protocol, brief = self.assignment(log.history)
        try:
            await _drain(log)
            if brief.inherited and (origin := brief.inherited.envelope.context).step == "draft":
                await log.warn(f"The {origin.wizard} that was handed over is a draft: it has not been approved.")
            while True:
                answers_known = len(log.history.answers)
                run = self.context(log, bench)
                try:
                    return _finished(log, await _watching(log, lambda: protocol.run(run, brief)))  # noqa: B023
                except Parked as parked:
                    await _drain(log)
                    if len(log.history.answers) == answers_known:
                        return _stopped(log, "waiting", _waiting_for(parked.pending), parked.pending, parked.so_far)
                finally:
                    run.close()
        except Cancelled as cancelled:
            return _stopped(log, "cancelled", f"Cancelled: {cancelled}" if str(cancelled) else "Cancelled")


def starting(kind: str, brief: Brief, settings: Settings, *, yes: bool) -> RunStarted:
    title = one_line(brief.request, 200)
    return RunStarted(
        kind=kind, title=title, brief=brief.model_dump(mode="json"), settings=settings.recorded(), yes=yes
    )


def needs_seats(letter: Letter) -> bool:
    """Ending a run, or approving its work, must be possible without the keys that it was started with."""
    return letter.answer is not None and letter.answer.value.get("choice") not in ("approve", "concede", "decline")


def new_run_id() -> str:
    """It begins with a letter, so that YAML and shells never take it for a number."""
    return secrets.choice("abcdef") + secrets.token_hex(4)[1:]


async def _watching(log: Log, work: Callable[[], Awaitable[Outcome]]) -> Outcome:
    """Runs `work` until it ends or a cancellation arrives. Answers wait for the next replay."""
    task = asyncio.ensure_future(work())
    _WATCHED.add(log)
    try:
        while not (await asyncio.wait([task], timeout=_poll_seconds()))[0]:
            await _drain(log, answers=False)
        return task.result()
    finally:
        _WATCHED.discard(log)
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)


def _poll_seconds() -> float:
    return max(_INBOX_POLL_SECONDS, len(_WATCHED) / _MOST_POLLS_A_SECOND)


async def _drain(log: Log, *, answers: bool = True) -> None:
    for number, letter in (await log.journal.inbox(log.run_id)).items():
        if letter.cancel_reason is not None:
            # The letter stays, so that a crash before the run is marked does not lose it.
            raise Cancelled(letter.cancel_reason)
        if answers and letter.answer:
            if (letter.answer.step, letter.answer.inputs) not in log.history.answers:
                await log.record(letter.answer)
            await log.journal.discard(number)


def _stopped(
    log: Log, status: Status, headline: str, pending: Sequence[Pending] = (), outcome: Outcome | None = None
) -> RunStopped:
    absent = ", ".join(dict.fromkeys(absence.role for absence in outcome.absent)) if outcome else ""
    return RunStopped(
        status=status,
        headline=headline + (f" Absent: {absent}." if absent else ""),
        usage=log.history.usage,
        pending=list(pending),
        outcome=outcome.model_dump(mode="json") if outcome else None,
    )


def _finished(log: Log, outcome: Outcome) -> RunStopped:
    return _stopped(log, outcome._status(), outcome._headline(), outcome=outcome)


async def _note_stop(log: Log, status: Status, headline: str) -> None:
    # The journal may be the very thing that failed.
    with suppress(StorageError):
        await log.record(_stopped(log, status, headline))


def _waiting_for(pending: list[Pending]) -> str:
    for_user = [each for each in pending if each.kind != "turn"]
    if not for_user:
        return f"Waiting for the host to answer {counted(len(pending), 'turn')}."
    return "Waiting. " + for_user[0].prompt.partition("\n")[0]
