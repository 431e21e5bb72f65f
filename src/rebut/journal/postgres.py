"""The journal on PostgreSQL, for many machines. It is the SQLite journal, but for what the two do differently."""

import asyncio
import re
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import psycopg

from rebut.core.errors import StorageError
from rebut.core.memory import Entry
from rebut.core.records import digest
from rebut.journal.entries import Query, newest_entries, select_entries, where_clause
from rebut.journal.schema import POSTGRES_MIGRATIONS
from rebut.journal.store import Journal
from rebut.text.masks import mask
from rebut.text.search_terms import indexed, terms_of
from rebut.text.strings import fold_case, one_line

T = TypeVar("T")
# Long enough for a restart or a failover of the database.
RECONNECT_SECONDS = 60.0
# The key of the advisory lock for migrating: "rebut" in ASCII.
_MIGRATION_LOCK = 0x7265627574
# The name that workers' connections have on the server.
_WORKER = "rebut-worker"
# The server's process for the connection that has an advisory lock, given its key.
_LOCK_HOLDER = (
    "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    " AND (classid::bigint << 32 | objid::bigint) = ?"
)


class _Connection:
    """A connection to PostgreSQL that takes SQL with SQLite's placeholders."""

    def __init__(self, url: str, *, is_worker: bool) -> None:
        self.raw = psycopg.connect(url, autocommit=True, connect_timeout=10, client_encoding="utf8", keepalives_idle=15)
        # So that the locks of a machine that has vanished are let go within a minute.
        self.raw.execute("SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4")
        if is_worker:
            self.raw.execute(f"SET application_name = '{_WORKER}'")

    def execute(self, query: str, values: Sequence[Any] = ()) -> Any:
        parameters = [_storable(value) for value in values]
        return self.raw.execute(query.replace("?", "%s").encode(), parameters or None)


def _storable(value: Any) -> Any:
    """`value` without NUL characters, which PostgreSQL's text cannot hold."""
    return value.replace("\0", "") if isinstance(value, str) else value


def migrate(db: Any, migrations: Sequence[Sequence[str]]) -> None:
    """Applies the migrations that the database lacks. Of machines that start together, only one does."""

    def version() -> int:
        exists = db.execute("SELECT to_regclass('rebut_version')").fetchone()[0]
        return int(db.execute("SELECT number FROM rebut_version").fetchone()[0]) if exists else 0

    if version() == len(migrations):
        return
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(%s)", (_MIGRATION_LOCK,))
        applied = version()
        if applied > len(migrations):
            raise StorageError("The shared journal was written by a newer Rebut.", "Upgrade Rebut to open it.")
        db.execute("CREATE TABLE IF NOT EXISTS rebut_version AS SELECT 0 AS number")
        for statement in chain.from_iterable(migrations[applied:]):
            db.execute(statement)
        db.execute("UPDATE rebut_version SET number = %s", (len(migrations),))


class PostgresJournal(Journal):
    """A shared journal. A run's owner has an advisory lock, which the server frees when its connection ends."""

    is_shared = True
    _LOCKED_ROW = " FOR UPDATE"
    _ANSWERED_STEP = "body::json #>> '{answer,step}'"

    def __init__(self, root: Path, url: str, project: str, *, is_worker: bool = False) -> None:
        super().__init__(root, project)
        self.name = "the shared journal"
        self._url = url
        self._is_worker = is_worker
        self._thread = ThreadPoolExecutor(1, "rebut-journal")
        self._connection: _Connection | None = None
        self._locked_runs: set[str] = set()

    async def __aexit__(self, *_: object) -> None:
        if self._connection:
            await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._connection.raw.close)))
        self._thread.shutdown(wait=False)

    @property
    def exists(self) -> bool:
        return True

    async def _with_db(self, work: Callable[[Any], T]) -> T:
        working = asyncio.wrap_future(self._thread.submit(self._with_reconnection, work))
        # It goes on if the caller is cancelled. A refusal is then nobody's concern, and asyncio must not print it.
        working.add_done_callback(asyncio.Future.exception)
        await asyncio.wait([working])
        return working.result()

    def _with_reconnection(self, work: Callable[[Any], T]) -> T:
        """Calls `work`, and again on a new connection if this one is lost. One that never worked is an error."""
        deadline = time.monotonic()
        if self._connection:
            deadline += RECONNECT_SECONDS
        while True:
            with _explain_errors():
                try:
                    return work(self._open_connection())
                except psycopg.OperationalError:
                    is_still_connected = self._connection and not self._connection.raw.closed
                    if is_still_connected or time.monotonic() >= deadline:
                        raise
            time.sleep(0.5)

    def _open_connection(self) -> _Connection:
        if self._connection is None or self._connection.raw.closed:
            self._connection = _Connection(self._url, is_worker=self._is_worker)
            migrate(self._connection.raw, POSTGRES_MIGRATIONS)
            # If another has taken one meanwhile, it has raised the epoch, and the next append is refused.
            for run_id in self._locked_runs:
                self._connection.execute("SELECT pg_try_advisory_lock(?)", (_lock_key(run_id),))
        return self._connection

    def _transaction(self, db: Any) -> AbstractContextManager[Any]:
        transaction: AbstractContextManager[Any] = db.raw.transaction()
        return transaction

    async def _acquire(self, run_id: str) -> bool:
        def acquire(db: _Connection) -> bool:
            # The server would let one connection take the same lock twice.
            if run_id in self._locked_runs:
                return False
            (is_taken,) = db.execute("SELECT pg_try_advisory_lock(?)", (_lock_key(run_id),)).fetchone()
            if is_taken:
                self._locked_runs.add(run_id)
            return bool(is_taken)

        return await self._with_db(acquire)

    async def _release(self, run_id: str) -> None:
        def release(db: _Connection) -> None:
            self._locked_runs.discard(run_id)
            db.execute("SELECT pg_advisory_unlock(?)", (_lock_key(run_id),))

        await self._with_db(release)

    async def disconnect_worker(self, run_id: str) -> bool:
        """Ends the connection of the worker that owns the run, which frees its locks. False if no worker does.

        A frozen process's system still answers for it, so the server would keep its connection for ever.
        """
        query = (
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            f" WHERE application_name = ? AND pid IN ({_LOCK_HOLDER})"
        )
        return bool(await self._rows(query, _WORKER, _lock_key(run_id)))

    async def _is_abandoned(self, run_id: str) -> bool:
        # A fleet's run that has no owner is only queued.
        query = f"SELECT NOT remote AND NOT EXISTS ({_LOCK_HOLDER}) FROM runs WHERE id = ?"
        rows = await self._rows(query, _lock_key(run_id), run_id)
        return bool(rows[0][0])

    def _mark_remote(self, db: Any, run_id: str) -> None:
        db.execute("UPDATE runs SET remote = true WHERE id = ?", (run_id,))

    def _add_entry(self, db: Any, entry: Entry) -> None:
        body = entry.model_dump_json(exclude_defaults=True)
        title_words = _searchable(entry.title)
        text_words = _searchable(" ".join([entry.text, *entry.tags]))
        (position,) = db.execute(
            "INSERT INTO entries (project, type, issue, created, body, words) VALUES (?, ?, ?, ?, ?,"
            " setweight(to_tsvector('rebut_words', ?), 'A') || to_tsvector('rebut_words', ?)) RETURNING position",
            (self.project, entry.type, entry.issue, entry.created, body, title_words, text_words),
        ).fetchone()
        for tag in set(map(fold_case, entry.tags)):
            db.execute("INSERT INTO entry_tags VALUES (?, ?)", (tag, position))

    def _find_entries(self, db: Any, query: Query) -> list[Entry]:
        if not query.words.strip():
            return newest_entries(db, self.project, query)
        terms = [f"'{words}'" for words in map(_searchable, terms_of(query.words)) if words]
        if not terms:
            return []
        where, values = where_clause(self.project, query)
        ranked = (
            f"SELECT body FROM entries, to_tsquery('rebut_words', ?) AS wanted WHERE words @@ wanted AND {where}"
            " ORDER BY ts_rank(words, wanted, 1) DESC, position DESC LIMIT ?"
        )
        if not query.any_word:
            with_every_word = select_entries(db, ranked, [" & ".join(terms), *values, query.limit])
            if with_every_word:
                return with_every_word
        return select_entries(db, ranked, [" | ".join(terms), *values, query.limit])


def _lock_key(run_id: str) -> int:
    return int(digest(run_id)[:15], 16)


def _searchable(text: str) -> str:
    """Bare words without accents, as SQLite's tokenizer makes them. A vector may hold a megabyte."""
    decomposed = unicodedata.normalize("NFD", indexed(text[:300_000]))
    unaccented = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))
    return " ".join(re.findall(r"[^\W_]+", unaccented))


@contextmanager
def _explain_errors() -> Iterator[None]:
    """Turns the driver's errors into ones that name a remedy."""
    try:
        yield
    except psycopg.errors.DiskFull as error:
        raise StorageError(
            "The shared journal cannot be written: the disk is full.", "Free some space, then resume the run."
        ) from error
    except psycopg.Error as error:
        raise StorageError(
            f"The shared journal cannot be used: {one_line(mask(str(error)), 300)}",
            "Check url under [journal], and the server.",
        ) from error
