"""`--from`: what an earlier run, or a document with no journal behind it, hands to a new run."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from rebut.api.project import find_run
from rebut.artifacts.checklist import ticked_tasks
from rebut.artifacts.openspec import change_containing
from rebut.artifacts.records import Document, parse_document, strings
from rebut.artifacts.scenarios import scenarios_in
from rebut.core.envelope import Envelope, EnvelopeOrigin, EnvelopePayload
from rebut.core.errors import InputError
from rebut.core.events import Wrote
from rebut.core.memory import Handoff, Scenario
from rebut.core.results import RunSummary
from rebut.engine.driver import Driver
from rebut.journal.history import History
from rebut.repo.project import Privacy
from rebut.repo.snapshots.sources import locate
from rebut.text.encoding import read_text
from rebut.text.masks import mask
from rebut.text.strings import one_line
from rebut.text.yaml import without_front_matter

_RUN_NAME = re.compile(r"last|[0-9a-f]*", re.IGNORECASE)
_DELIVERABLE_PATH = re.compile(r"\.v\d+\.md$")
# The first of these that a run wrote is its main document.
_MAIN_DOCUMENTS = ("design", "plan", "decision", "review", "document", "team", "report")


@dataclass(frozen=True)
class EarlierWork:
    """The documents that a new run starts from."""

    main: Document
    text: str
    """The main document's body and, for an OpenSpec change, its other files."""

    @property
    def scenarios(self) -> list[Scenario]:
        """Its acceptance scenarios. They are read from the text, so that the user's edits count."""
        return scenarios_in(self.text)

    @property
    def done_tasks(self) -> list[str]:
        """The tasks that are ticked. In any other kind of document, a tick may be an agent's."""
        return ticked_tasks(self.text) if self.main.kind in ("plan", "design", "document") else []

    @property
    def handoff(self) -> Handoff:
        """What the new run's input records of it."""
        main = self.main
        request = str(main.fields.get("request") or main.title)
        sender = main.kind
        summary = ""
        if main.kind == "decision":
            sender = "debate"
            # Only a decision needs its summary, since any other document is shown whole.
            summary = main.fields.get("summary") or ""
        payload = EnvelopePayload(
            summary=f"{request}\n{summary}".strip(),
            key_decisions=[main.decision] if main.decision else [],
            constraints=strings(main.fields.get("constraints")),
        )
        origin = EnvelopeOrigin(wizard=sender, step=main.status, artifact=main.path)
        return Handoff(
            envelope=Envelope(sender=origin.wizard, to="all", type="handoff", context=origin, payload=payload),
            request=request,
            topic=str(main.fields.get("topic") or ""),
            options=strings(main.fields.get("options")),
            scenarios=self.scenarios,
            done_tasks=self.done_tasks,
        )


async def find_earlier_work(driver: Driver, name: str | Path, *, flag: str, kind: str = "") -> EarlierWork:
    """Reads the run or the file that `name` means. With `kind`, `last` is the last run of that kind."""
    root = driver.journal.root
    if isinstance(name, Path) or not _RUN_NAME.fullmatch(name.strip()):
        return _read_from_file(root, locate(root, name, flag))
    run = await find_run(driver.journal, name, kind=kind)
    history = await driver.history(run.run_id)
    # A follow-up question hands over the run that it was about.
    if about := history.started.brief.get("about"):
        return await find_earlier_work(driver, about, flag=flag)
    return _read_from_run(root, run, history)


async def find_review(driver: Driver, name: str | Path) -> RunSummary | None:
    """The review that `name` means. None if it means a file, or another kind of run."""
    if isinstance(name, Path) or not _RUN_NAME.fullmatch(name.strip()):
        return None
    run = await find_run(driver.journal, name)
    return run if run.kind == "review" else None


def _read_from_run(root: Path, run: RunSummary, history: History) -> EarlierWork:
    documents = _documents_by_name(history)
    is_workflow = run.kind == "run"
    main = _last_deliverable(history) if is_workflow else main_document(history)
    if main is None or run.status in ("inconclusive", "cancelled"):
        raise InputError(f"Run {run.run_id} ({run.kind}, {run.status}) has nothing to hand over.")
    if (root / main.path).is_file() and change_containing(root / main.path):
        return _read_from_file(root, root / main.path)

    texts = {document.path: current_text(root, document) for document in documents.values()}
    main_text = texts.pop(main.path, main.text)
    parsed = parse_document(main.path, main_text, "plan" if _is_plan(main) else run.kind)
    if is_workflow:
        parsed = replace(parsed, fields={"request": history.started.brief["request"]})
    bodies = [parsed.body]
    if "spec" in documents:
        bodies += [mask(without_front_matter(text)) for text in texts.values()]
    elif (report := _report_on_the_whole(history, documents)) and report.path in texts:
        bodies.append(mask(texts[report.path]))
    return EarlierWork(parsed, "\n\n".join(bodies))


def _report_on_the_whole(history: History, documents: dict[str, Wrote]) -> Wrote | None:
    """A workflow's or a team's report, if it tells of a change or of undone work, which no one deliverable does."""
    outcome = history.stopped.outcome if history.stopped else None
    if outcome and (outcome.get("files") or outcome.get("left_undone")):
        return documents.get("report") or documents.get("team")
    return None


def _documents_by_name(history: History) -> dict[str, Wrote]:
    """A child run's document `scope/plan` is called `plan`. Where names clash, the run's own document wins."""
    of_children = {name.rpartition("/")[2]: document for name, document in history.documents.items() if "/" in name}
    own = {name: document for name, document in history.documents.items() if "/" not in name}
    return of_children | own


def main_document(history: History) -> Wrote | None:
    """The document that holds a run's result."""
    documents = _documents_by_name(history)
    return next((documents[name] for name in _MAIN_DOCUMENTS if name in documents), None)


def _last_deliverable(history: History) -> Wrote | None:
    """A workflow's last plan, or else its last deliverable. Its report only points to these."""
    deliverables = [document for document in history.wrote.values() if _DELIVERABLE_PATH.search(document.path)]
    plans = [document for document in deliverables if _is_plan(document)]
    if plans:
        return plans[-1]
    return deliverables[-1] if deliverables else None


def _is_plan(deliverable: Wrote) -> bool:
    return "plan.v" in deliverable.path


def current_text(root: Path, document: Wrote) -> str:
    """The file's text, with the user's edits. If the file has gone, the journal's copy."""
    path = root / document.path
    return read_text(path) if path.is_file() else document.text


def _read_from_file(root: Path, path: Path) -> EarlierWork:
    if openspec_change := change_containing(path):
        kind = "design"
        files = _openspec_files(openspec_change)
    else:
        kind = "document"
        files = [path]
    main_file = files[0]
    name = main_file.relative_to(root).as_posix() if main_file.is_relative_to(root) else f"(context)/{main_file.name}"
    if reason := Privacy(root).withholds(name):
        raise InputError(f"{path} is never sent to a model ({reason}).")
    documents = [parse_document(one_line(name), read_text(file), kind) for file in files]
    if documents[0].fault:
        raise InputError(documents[0].fault)
    return EarlierWork(documents[0], "\n\n".join(document.body for document in documents))


def _openspec_files(folder: Path) -> list[Path]:
    files = [folder / "design.md", folder / "proposal.md", *sorted(folder.glob("specs/**/*.md")), folder / "tasks.md"]
    return [file for file in files if file.is_file()]
