"""The SQL for the table `runs`, an index that lets runs be listed without reading their events."""

import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from rebut.core.events import Event, RunResumed, RunStarted, RunStopped
from rebut.core.results import RunSummary, Usage
from rebut.text.strings import fold_case, texts_in

_NO_LIMIT = 2**62
_STOP_BEGINS = '{"type":"run_stopped"'


@dataclass(frozen=True)
class RunFilter:
    """Which runs to list. A field that is left empty lets everything through."""

    id_prefix: str = ""
    kind: str = ""
    status: str = ""
    revises: str = ""
    before: str = ""
    """Only runs that were started before the one with this id."""
    limit: int = -1


def add_run(db: Any, event: RunStarted, *, project: str, run_id: str, at: str) -> None:
    revision = event.brief.get("revision")
    db.execute(
        "INSERT INTO runs (project, id, kind, title, started, revises, status) VALUES (?, ?, ?, ?, ?, ?, 'running')",
        (project, run_id, event.kind, event.title, at, revision["run_id"] if revision else ""),
    )


def update_status(db: Any, run_id: str, event: Event) -> None:
    if isinstance(event, RunStopped):
        db.execute(
            "UPDATE runs SET status = ?, headline = ?, usage = ? WHERE id = ?",
            (event.status, event.headline, event.usage.model_dump_json(), run_id),
        )
    elif isinstance(event, RunResumed):
        db.execute("UPDATE runs SET status = 'running', headline = '' WHERE id = ?", (run_id,))


def listing_query(project: str, wanted: RunFilter) -> tuple[str, list[object]]:
    """The SQL that lists runs, newest first, and its values."""
    conditions = ["project = ?"]
    values: list[object] = [project]
    if wanted.id_prefix:
        conditions.append("substr(id, 1, length(?)) = ?")
        values += [wanted.id_prefix, wanted.id_prefix]
    if wanted.kind:
        conditions.append("kind = ?")
        values.append(wanted.kind)
    if wanted.status:
        conditions.append("status IN (?, ?)")
        # A run whose process died is still stored as running.
        values += [wanted.status, "running" if wanted.status == "interrupted" else wanted.status]
    if wanted.revises:
        conditions.append("revises = ?")
        values.append(wanted.revises)
    if wanted.before:
        conditions.append("position < (SELECT position FROM runs WHERE id = ?)")
        values.append(wanted.before)
    sql = (
        "SELECT id, kind, status, title, headline, started, usage, revises FROM runs"
        f" WHERE {' AND '.join(conditions)} ORDER BY position DESC LIMIT ?"
    )
    return sql, [*values, wanted.limit if wanted.limit >= 0 else _NO_LIMIT]


def read_summary(row: Any) -> RunSummary:
    """Reads a row that `listing_query` found."""
    run_id, kind, status, title, headline, started, usage, revises = row
    return RunSummary(
        run_id=run_id,
        kind=kind,
        status=status,
        title=title,
        headline=headline,
        started=started,
        usage=Usage.model_validate_json(usage),
        revises=revises,
    )


def has_words(db: Any, run: RunSummary, words: str) -> bool:
    """Whether each word is in the run's id, its whole request or its latest result.

    This reads events, and compares in Python: the databases' own LIKE ignores case only in some scripts.
    """
    texts = [run.run_id, run.headline]
    for (body,) in db.execute("SELECT body FROM events WHERE run = ? AND seq = 0", (run.run_id,)).fetchall():
        texts.append(json.loads(body)["brief"].get("request", ""))
    last_stop = "SELECT body FROM events WHERE run = ? AND substr(body, 1, ?) = ? ORDER BY seq DESC LIMIT 1"
    for (body,) in db.execute(last_stop, (run.run_id, len(_STOP_BEGINS), _STOP_BEGINS)).fetchall():
        texts += texts_in(json.loads(body).get("outcome"))
    searched = _without_case_or_accents(" ".join(texts))
    return all(word in searched for word in _without_case_or_accents(words).split())


def _without_case_or_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", fold_case(text))
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))
