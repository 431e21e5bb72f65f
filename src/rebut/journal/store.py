"""The journal on SQLite. All of its SQL is in this package."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from rebut.core.errors import StorageError
from rebut.core.events import Answered, Event, Noted, RunStarted, Submitted, parse_event
from rebut.core.files import state_folder
from rebut.core.memory import Entry
from rebut.core.records import Record, digest
from rebut.core.results import RunSummary
from rebut.core.sqlite import compact, connect, explained, transaction
from rebut.journal.entries import Query, add_entry, find_entries
from rebut.journal.locks import RunLocks, is_unlocked
from rebut.journal.removal import RemovedRun, mark_started_here, remove_run
from rebut.journal.run_index import RunFilter, add_run, has_words, listing_query, read_summary, update_status
from rebut.journal.schema import MIGRATIONS

T = TypeVar("T")

# A local journal holds one project. The column is for a journal that several share.
LOCAL_PROJECT = "local"

# One thread serves every journal in the process: SQLite has one writer at a time anyway.
_THREAD = ThreadPoolExecutor(1, "rebut-journal")


class InboxMessage(Record):
    """An answer or a cancellation, left for whoever owns the run."""

    answer: Answered | None = None
    cancel_reason: str | None = None


@dataclass(frozen=True)
class Ownership:
    """The right to append to a run. Each new owner raises the epoch, which shuts out the last."""

    run_id: str
    epoch: int


class AlreadyOwned(Exception):
    """Another process is running the run."""


class TakenOver(StorageError):
    """A former owner tried to go on with a run."""

    def __init__(self, run_id: str) -> None:
        super().__init__(f"Another process has taken over run {run_id}.")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def link(previous: str, run_id: str, seq: int, at: str, body: str) -> str:
    """An event's hash, which chains it to `previous`, the hash of the event before."""
    return digest("\n".join([previous, run_id, str(seq), at, body]))


class Journal:
    """A project's runs, as hash-chained events, with their inboxes and the entries that can be searched.

    This one is a SQLite file. `PostgresJournal` overrides what a shared journal does differently.
    """

    is_shared = False
    # Where a shared journal's SQL differs.
    _LOCKED_ROW = ""
    _ANSWERED_STEP = "json_extract(body, '$.answer.step')"

    def __init__(self, root: Path, project: str = LOCAL_PROJECT) -> None:
        self.root = root
        self.project = project
        self.path = root / ".rebut" / "journal.db"
        self.name = str(self.path)
        self.before_append: Callable[[Ownership, Event], Awaitable[None]] | None = None
        self._append_lock = asyncio.Lock()
        self._locks = RunLocks()
        self._db: sqlite3.Connection | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._db is not None:
            await self._with_db(lambda db: db.close())
            self._db = None

    @property
    def exists(self) -> bool:
        return self._db is not None or self.path.exists()

    async def _with_db(self, work: Callable[[Any], T]) -> T:
        """Calls `work` with the connection, on the journal's own thread."""

        def in_thread() -> T:
            if self._db is None:
                state_folder(self.root)
                self._db = connect(self.path, MIGRATIONS)
            with explained(self.path):
                return work(self._db)

        # Shielded: a reply that has arrived is stored even if the run is being interrupted.
        return await asyncio.shield(asyncio.wrap_future(_THREAD.submit(in_thread)))

    async def _rows(self, query: str, *values: object) -> list[Any]:
        """The rows that a query finds. Reading never creates a journal."""
        if not self.exists:
            return []
        return await self._with_db(lambda db: list(db.execute(query, values)))

    @asynccontextmanager
    async def own(self, run_id: str, patience: float = 1) -> AsyncIterator[Ownership]:
        """Makes this process the run's one writer, or raises `AlreadyOwned` after `patience` seconds."""
        deadline = time.monotonic() + patience
        while not await self._acquire(run_id):
            if time.monotonic() > deadline:
                raise AlreadyOwned(run_id)
            await asyncio.sleep(0.05)
        try:
            raise_epoch = "UPDATE runs SET epoch = epoch + 1 WHERE id = ? RETURNING epoch"
            rows = await self._with_db(lambda db: db.execute(raise_epoch, (run_id,)).fetchall())
            yield Ownership(run_id, rows[0][0] if rows else 0)
        finally:
            await self._release(run_id)

    async def confirm(self, owner: Ownership) -> None:
        """Raises `TakenOver` if the run has had another owner since."""
        if not await self._rows("SELECT 1 FROM runs WHERE id = ? AND epoch = ?", owner.run_id, owner.epoch):
            raise TakenOver(owner.run_id)

    async def _acquire(self, run_id: str) -> bool:
        return self._locks.acquire(self.root, run_id)

    async def _release(self, run_id: str) -> None:
        self._locks.release(run_id)

    async def _is_abandoned(self, run_id: str) -> bool:
        """Whether a run that is stored as running has lost its process."""
        return is_unlocked(self.root, run_id)

    async def append(self, owner: Ownership, event: Event, *, copied: tuple[str, str] | None = None) -> None:
        """Adds an event to the run. `copied` is the time and the body that another journal stored it with."""
        run_id = owner.run_id
        at, body = copied or (now(), event.model_dump_json())
        attempts: list[tuple[int, str]] = []
        if self.is_shared and isinstance(event, RunStarted):
            mark_started_here(self.root, run_id)

        def write(db: Any) -> None:
            # A commit whose answer was lost with the connection may have gone through.
            same_event = "SELECT 1 FROM events WHERE run = ? AND seq = ? AND hash = ?"
            if any(db.execute(same_event, (run_id, seq, head)).fetchone() for seq, head in attempts):
                return
            with self._transaction(db):
                if isinstance(event, RunStarted):
                    add_run(db, event, project=self.project, run_id=run_id, at=at)
                seq, previous, epoch = db.execute(
                    f"SELECT length, head, epoch FROM runs WHERE id = ?{self._LOCKED_ROW}", (run_id,)
                ).fetchone()
                if epoch != owner.epoch:
                    raise TakenOver(run_id)
                head = link(previous, run_id, seq, at, body)
                attempts.append((seq, head))
                db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", (run_id, seq, at, body, head))
                db.execute("UPDATE runs SET length = ?, head = ? WHERE id = ?", (seq + 1, head, run_id))
                update_status(db, run_id, event)
                if isinstance(event, Noted):
                    self._add_entry(db, event.entry)
                elif isinstance(event, Submitted):
                    self._mark_remote(db, run_id)

        if self.before_append is None:
            return await self._with_db(write)
        # In the order in which they were asked for, however long the hook takes for one of them.
        async with self._append_lock:
            await self.before_append(owner, event)
            await self._with_db(write)

    def _mark_remote(self, db: Any, run_id: str) -> None:
        """Notes that the fleet has the run. Only a shared journal has such runs."""

    def _transaction(self, db: Any) -> AbstractContextManager[Any]:
        return transaction(db)

    def _add_entry(self, db: Any, entry: Entry) -> None:
        add_entry(db, self.project, entry)

    def _find_entries(self, db: Any, query: Query) -> list[Entry]:
        return find_entries(db, self.project, query)

    async def links(self, run_id: str) -> list[tuple[str, str, str]]:
        """Each event's time, body and hash, as stored."""
        return await self._rows("SELECT at, body, hash FROM events WHERE run = ? ORDER BY seq", run_id)

    async def events(self, run_id: str) -> list[Event]:
        """The run's events, after checking that none was changed or lost."""
        rows = await self._rows(
            "SELECT seq, at, body, hash, head FROM events JOIN runs ON id = run WHERE run = ? ORDER BY seq",
            run_id,
        )
        events = []
        head = ""
        for position, (seq, at, body, stored_hash, _) in enumerate(rows):
            head = link(head, run_id, seq, at, str(body))
            if seq != position or head != stored_hash:
                raise BrokenChain(self.name, run_id, f"event {position} was changed or removed")
            try:
                events.append(parse_event(body))
            except ValidationError as error:
                raise StorageError(
                    f"Event {seq} of run {run_id} is of a kind that this Rebut does not know.",
                    "Upgrade Rebut.",
                ) from error
        recorded_head = rows[0][-1] if rows else None
        if head != recorded_head:
            raise BrokenChain(self.name, run_id, "its last events are missing")
        return events

    async def runs(self, prefix: str = "", limit: int = -1) -> list[RunSummary]:
        """The runs whose ids start with `prefix`, newest first."""
        return await self._list_runs(RunFilter(id_prefix=prefix, limit=limit))

    async def find_runs(self, words: str, kind: str, status: str, *, before: str, limit: int) -> list[RunSummary]:
        """The runs that match, newest first, from the one after `before`. An empty filter lets everything through."""
        found: list[RunSummary] = []
        # SQL can tell neither the words nor whether a run's process has died, so a page may take several queries.
        while runs := await self._list_runs(RunFilter(kind=kind, status=status, before=before, limit=limit)):
            for run in runs:
                if status and run.status != status:
                    continue
                if words and not await self._with_db(partial(has_words, run=run, words=words)):
                    continue
                found.append(run)
                if len(found) == limit:
                    return found
            before = runs[-1].run_id
        return found

    async def listing_version(self) -> str:
        """A text that changes whenever a list of the runs would. It reads no events."""
        stopped = await self._rows(
            "SELECT count(*), max(position), sum(length) FROM runs WHERE project = ? AND status != 'running'",
            self.project,
        )
        unstopped = await self._list_runs(RunFilter(status="running"))
        return digest(repr([stopped, unstopped]))[:16]

    async def revisions_of(self, run_id: str) -> list[RunSummary]:
        """The runs that correct this one, newest first."""
        return await self._list_runs(RunFilter(revises=run_id))

    async def starts_of(self, kind: str) -> list[tuple[str, str, RunStarted]]:
        """The id, the status and the first event of each run of this kind, oldest first."""
        rows = await self._rows(
            "SELECT id, status, body FROM runs JOIN events ON run = id AND seq = 0"
            " WHERE project = ? AND kind = ? ORDER BY position",
            self.project,
            kind,
        )
        return [(run_id, status, RunStarted.model_validate_json(body)) for run_id, status, body in rows]

    async def _list_runs(self, wanted: RunFilter) -> list[RunSummary]:
        sql, values = listing_query(self.project, wanted)
        runs = []
        for row in await self._rows(sql, *values):
            run = read_summary(row)
            if run.status == "running" and await self._is_abandoned(run.run_id):
                run = run.model_copy(update={"status": "interrupted"})
            runs.append(run)
        return runs

    async def length(self, run_id: str) -> int:
        """How many events the run has; 0 if there is no such run."""
        rows = await self._rows("SELECT length FROM runs WHERE id = ?", run_id)
        return int(rows[0][0]) if rows else 0

    async def bodies_with(self, text: str) -> list[tuple[str, str]]:
        """Each of the project's stored events that has this text, as its run's id and its body."""
        query = "SELECT run, body FROM events JOIN runs ON id = run WHERE project = ? AND body LIKE ?"
        return await self._rows(query, self.project, f"%{text}%")

    async def remove(self, run: RemovedRun, *, length: int) -> bool:
        """Deletes a run's record, unless it no longer has `length` events. The caller owns the run."""

        def write(db: Any) -> bool:
            with self._transaction(db):
                return remove_run(db, self.project, run, length=length)

        return await self._with_db(write)

    async def removed_runs(self, prefix: str = "") -> list[RemovedRun]:
        """The removed runs whose ids start with `prefix`, but for any that was copied in again."""
        query = (
            "SELECT body FROM removed_runs WHERE project = ? AND substr(id, 1, length(?)) = ?"
            " AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = removed_runs.id)"
        )
        rows = await self._rows(query, self.project, prefix, prefix)
        return [RemovedRun.model_validate_json(body) for (body,) in rows]

    async def compact(self) -> None:
        """Gives the space of removed runs back to the disk. PostgreSQL reuses it by itself."""
        if self.exists and not self.is_shared:
            await self._with_db(compact)

    async def add(self, *entries: Entry) -> None:
        """Stores entries that belong to no run."""

        def write(db: Any) -> None:
            with self._transaction(db):
                for entry in entries:
                    self._add_entry(db, entry)

        await self._with_db(write)

    async def search(self, query: Query) -> list[Entry]:
        return await self._with_db(lambda db: self._find_entries(db, query)) if self.exists else []

    async def post(self, run_id: str, message: InboxMessage) -> bool:
        """Puts a message in the run's inbox. False if an answer to the same step is already there."""
        answered_step = message.answer.step if message.answer else None
        values = (run_id, message.model_dump_json(), run_id, answered_step)
        insert = (
            "INSERT INTO inbox (run, body) SELECT ?, ? WHERE NOT EXISTS "
            f"(SELECT 1 FROM inbox WHERE run = ? AND {self._ANSWERED_STEP} = ?)"
        )
        return await self._with_db(lambda db: bool(db.execute(insert, values).rowcount))

    async def inbox(self, run_id: str) -> dict[int, InboxMessage]:
        """The run's messages, oldest first, by the number that `discard` takes."""
        rows = await self._rows("SELECT id, body FROM inbox WHERE run = ? ORDER BY id", run_id)
        return {number: InboxMessage.model_validate_json(body) for number, body in rows}

    async def discard(self, message: int) -> None:
        await self._with_db(lambda db: db.execute("DELETE FROM inbox WHERE id = ?", (message,)))


class BrokenChain(StorageError):
    """A run's stored events do not match their hashes."""

    def __init__(self, path: str, run_id: str, fault: str) -> None:
        super().__init__(
            f"The record of run {run_id} in {path} is damaged: {fault}.",
            "Other runs are not affected. Restore the journal from a backup, or start the run again.",
        )
        self.fault = fault
