"""Reads from a run's record, and from its drafts, what decides whether it may be removed."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from rebut.core.errors import InputError
from rebut.core.records import digest
from rebut.core.results import RunSummary
from rebut.journal.history import History
from rebut.journal.store import BrokenChain, Journal
from rebut.text.encoding import read_text
from rebut.text.masks import mask
from rebut.text.strings import printable, texts_in

MANIFEST_KEY = '"manifest":"'
MANIFEST = re.compile(MANIFEST_KEY + "([0-9a-f]{64})")

_RUN_ID = re.compile(r"\b[0-9a-f]{8}\b")
# Later runs are reminded of these, and readers take `rebut verify` to them.
_RECORDS = ("decision", "plan", "design")


@dataclass(kw_only=True)
class StoredRun:
    """The few facts about a run that `gc` needs, so that no two runs' events are in memory together."""

    summary: RunSummary
    length: int
    last_active: datetime
    size: int
    manifests: set[str]
    is_damaged: bool = False
    mentions: set[str] = field(default_factory=set)
    """Whatever in its input may be another run's id or the path of another's document."""
    written: set[str] = field(default_factory=set)
    """The paths of its documents."""
    record: str = ""
    """The path of a decision, a plan or a design that it published."""
    drafts: set[str] = field(default_factory=set)
    """The `draft_digest` of each text that it wrote."""
    commit: str = ""
    """Where it left its branch."""
    was_applied: bool = False
    was_submitted: bool = False
    has_branch: bool = False


async def read_run(journal: Journal, summary: RunSummary) -> StoredRun:
    links = await journal.links(summary.run_id)
    bodies = [str(body) for _, body, _ in links]
    run = StoredRun(
        summary=summary,
        length=len(links),
        last_active=datetime.fromisoformat(summary.started),
        size=sum(len(body.encode()) for body in bodies),
        manifests={name for body in bodies for name in MANIFEST.findall(body)},
    )
    try:
        history = History(await journal.events(summary.run_id))
    except BrokenChain:
        run.is_damaged = True
        run.mentions = {summary.revises, *_RUN_ID.findall("".join(bodies[:1]))}
        return run
    run.last_active = datetime.fromisoformat(links[-1][0])
    for text in texts_in(history.started.brief):
        run.mentions.update(_RUN_ID.findall(text))
        if "\n" not in text:
            run.mentions.add(text)
    for wrote in history.wrote.values():
        run.written.add(wrote.path)
        if wrote.path.startswith(".rebut/"):
            run.drafts.add(_digest_of_words(wrote.text))
        elif wrote.document.rpartition("/")[2] in _RECORDS:
            run.record = wrote.path
    outcome = (history.stopped and history.stopped.outcome) or {}
    run.commit = outcome.get("commit", "")
    run.has_branch = bool(outcome.get("branch"))
    run.was_applied = history.applied
    run.was_submitted = history.submitted is not None
    return run


def draft_digest(file: Path) -> str:
    """It stays the same when an editor only saves the file again. Empty if that cannot be read."""
    try:
        return _digest_of_words(mask(printable(read_text(file))))
    except InputError:
        return ""


def _digest_of_words(text: str) -> str:
    return digest(" ".join(text.split()))[:16]


def drafts_by_run(root: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for file in sorted(root.glob(".rebut/drafts/*-*.md")):
        found.setdefault(file.name.partition("-")[0], []).append(file)
    return found
