"""The drafts that a run would publish, as the user has left them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rebut.artifacts.draft_edits import is_edited
from rebut.core.errors import InputError
from rebut.core.events import Wrote
from rebut.core.results import Pending, Result
from rebut.journal.history import History
from rebut.text.encoding import read_text
from rebut.text.masks import mask


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A draft as Rebut wrote it, and as its file is now. Both texts are masked."""

    path: str
    written: str
    text: str
    fault: str = ""
    """Why its file cannot be read, and so cannot be published."""

    @property
    def was_edited(self) -> bool:
        return is_edited(self.written, self.text)


def drafts_to_publish(root: Path, history: History, result: Result[Any]) -> list[Draft]:
    """What accepting a finished debate would publish, or approving what a run waits on."""
    if result.kind == "debate" and result.status == "completed" and result.outcome and result.outcome.status == "draft":
        return [_read_draft(root, history.documents["decision"])]
    approvals = [pending for pending in result.pending if pending.kind == "approval"]
    return [draft for approval in approvals for draft in drafts_under(root, history, approval)]


def drafts_under(root: Path, history: History, approval: Pending) -> list[Draft]:
    """What this approval would publish."""
    drafts = []
    for document in history.documents.values():
        # A workflow may have other phases' drafts too, each in a scope of its own.
        scope, is_draft, name = document.step.rpartition("draft/")
        if is_draft and name != "review" and approval.step.startswith(f"{scope}approve"):
            drafts.append(_read_draft(root, document))
    return drafts


def _read_draft(root: Path, document: Wrote) -> Draft:
    file = root / document.path
    try:
        # If the file has gone, what Rebut wrote is published.
        text = mask(read_text(file)) if file.is_file() else document.text
    except InputError as error:
        return Draft(path=document.path, written=document.text, text=document.text, fault=str(error))
    return Draft(path=document.path, written=document.text, text=text)


def drafts_version(root: Path, run_id: str) -> str:
    """A text that changes whenever one of the run's drafts is saved or deleted. No file is read for it."""
    versions = []
    for file in sorted((root / ".rebut" / "drafts").glob(f"{run_id}-*.md")):
        try:
            status = file.stat()
        except FileNotFoundError:
            # Some editors save by deleting the file and writing another.
            continue
        versions.append(f"{status.st_mtime_ns}.{status.st_size}")
    return "+".join(versions)
