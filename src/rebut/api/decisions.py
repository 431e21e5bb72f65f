"""The project's past decisions, and whether the code and the measurements that they rested on still hold."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Unpack

from pydantic import Field

from rebut.api.decision_reruns import rerun_experiments
from rebut.api.inputs import clean_text
from rebut.api.options import Root, RunOptions, check_keywords
from rebut.api.project import open_driver
from rebut.api.settings import load_run_settings
from rebut.api.start import read_common_input, start_run
from rebut.artifacts.baselines import baselines_from_history
from rebut.artifacts.decision_fields import Citation, Grounds, MeasuredPremise, as_written, read_grounds
from rebut.artifacts.premises import Located, Premise, locate
from rebut.artifacts.publishing import decisions_folders
from rebut.artifacts.records import Document, read_decisions, with_outcome
from rebut.config import load_stored
from rebut.context.retrieval import document_folders
from rebut.core.errors import InputError
from rebut.core.records import Record
from rebut.core.results import Progress, Result
from rebut.engine.driver import Driver
from rebut.protocols.conformance.models import ClaimsInput, Conformance
from rebut.protocols.conformance.protocol import CONFORMANCE
from rebut.repo.project import find_root
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotStore
from rebut.repo.snapshots.sources import Sources
from rebut.text.encoding import read_text, rewrite
from rebut.text.strings import listed, one_line, printable
from rebut.text.yaml import split_front_matter, with_front_matter

_MAX_OUTCOME_CHARS = 2000


class PastDecision(Record):
    """A decision record in the repository."""

    id: str
    path: str
    title: str
    status: str
    date: str
    decision: str
    outcome: str = ""
    run: str = ""
    """The debate that made it, if Rebut did."""
    due: bool = False
    """Its date for review has come."""
    premises: list[Premise] = Field(default=[])
    """The code that it quoted, and whether that is still there. Filled in by a check."""
    experiments: list[MeasuredPremise] = Field(default=[])
    """The confirmed experiments that it rests on. Filled in by a check."""
    fault: str = ""
    """Why the record could not be read in full."""
    same_number: list[str] = Field(default=[])
    """The other records in its folder that have its number, as when two branches each took the next one."""

    @property
    def lost(self) -> bool:
        """Whether any code that it rested on has gone, or an experiment that it rested on now fails."""
        return any(premise.lost for premise in self.premises) or any(each.lost for each in self.experiments)

    @property
    def unchecked(self) -> bool:
        """Whether an experiment that it rests on was to be run again, and could not be."""
        return any(experiment.unchecked for experiment in self.experiments)


class DecisionsCheck(Record):
    """What `check_decisions` found."""

    ok: bool
    """False when a premise has been lost, or an experiment that should still hold could not be run."""
    decisions: list[PastDecision]
    conformance: Result[Conformance] | None = None
    """Whether the code follows each decision, when a model was named."""


async def decisions(*, root: Root = None) -> list[PastDecision]:
    """Every decision record in the repository, whoever wrote it."""
    records = await asyncio.to_thread(_read_records, find_root(root))
    return _with_same_numbers([_as_past_decision(record) for record in records], records)


async def check_decisions(*, rerun: bool = False, **options: Unpack[RunOptions]) -> DecisionsCheck:
    """Checks, with no model, that the code which each decision quoted is still there.

    With `rerun`, it runs their experiments again. Given `models`, it also asks whether the code follows each decision.
    """
    check_keywords(options, RunOptions)
    if rerun and (options.get("no_run") or options.get("dry_run")):
        raise InputError("--rerun runs commands, so it cannot go with --no-run or --dry-run.")
    async with open_driver(options) as driver:
        root = driver.journal.root
        records = _read_records(root)
        live_records = [record for record in records if record.is_live]
        checked = _with_same_numbers(await asyncio.to_thread(_check_premises, root, live_records), records)
        if rerun:
            checked = await _with_reruns(root, checked, options)
        conformance = None
        if options.get("models") and live_records:
            conformance = await _check_conformance(driver, live_records, options)
    ok = not any(decision.lost or decision.unchecked for decision in checked)
    return DecisionsCheck(ok=ok, decisions=checked, conformance=conformance)


def check_record_of(root: Path, result: Result[Any]) -> PastDecision | None:
    """The record that an accepted debate published, checked against today's code. None for any other run."""
    if result.kind != "debate" or result.outcome is None or result.outcome.status != "accepted":
        return None
    for record in _read_records(root):
        # A record whose front matter is broken names no run.
        if record.fault and record.path in result.artifacts:
            raise InputError(record.fault)
        if str(record.fields.get("run")) == result.run_id:
            return _check_premises(root, [record])[0] if record.is_live else _as_past_decision(record)
    raise InputError("Its record is no longer among the project's decisions.")


def check_each_decision(root: Path) -> list[PastDecision]:
    """Every record, and the premises of those in force. One that cannot be read has a `fault`, and stops no other."""
    records = _read_records(root)
    found = {record.path: _as_past_decision(record) for record in records}
    readable = []
    for record in records:
        if not record.is_live:
            continue
        try:
            _read_grounds(root, record)
            readable.append(record)
        except InputError as error:
            found[record.path] = found[record.path].model_copy(update={"fault": str(error)})
    found |= {decision.path: decision for decision in _check_premises(root, readable)}
    return list(found.values())


async def _with_reruns(root: Path, checked: list[PastDecision], options: RunOptions) -> list[PastDecision]:
    done = await rerun_experiments(
        root,
        {decision.path: decision.experiments for decision in checked},
        trust_project=options.get("trust_project", False),
        on_progress=options.get("on_progress"),
    )
    return [decision.model_copy(update={"experiments": done[decision.path]}) for decision in checked]


async def _check_conformance(driver: Driver, records: list[Document], options: RunOptions) -> Result[Conformance]:
    common = await read_common_input(driver, "Does the code follow its decisions?", options)
    claims = {record.path: f"{record.title}\nDecided: {record.decision}\n{record.summary}" for record in records}
    settings = load_run_settings(driver.journal.root, options)
    return await start_run(driver, CONFORMANCE, ClaimsInput(**dict(common), claims=claims), settings, options)


async def reaffirm(
    decision: str,
    *,
    rerun: bool = False,
    trust_project: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    root: Root = None,
) -> PastDecision:
    """Says that a decision holds with the code as it is now, and sets its next review.

    Edited code becomes the premise, and code that has gone is no longer one. With `rerun`, nor is an experiment that
    now fails. The result's premises and experiments are as they were found, so the `lost` ones are what was accepted.
    """
    project = find_root(root)
    record = _find_record(project, decision)
    grounds = _read_grounds(project, record)
    if not record.fields:
        raise InputError(f"{record.path} has no front matter, so it has no premises and no date for review.")
    premises, updates = await asyncio.to_thread(_reaffirm_quotes, project, record.path, grounds.evidence)
    experiments = grounds.experiments
    if rerun:
        by_record = {record.path: experiments}
        done = await rerun_experiments(project, by_record, trust_project=trust_project, on_progress=on_progress)
        experiments = done[record.path]

    review_period = timedelta(days=load_stored(project).debate.review_days)
    with _edit_front_matter(project, record.path) as fields:
        lists = {str(key).lower(): value or [] for key, value in fields.items()}
        for quote, update in zip(lists.get("evidence", []), updates, strict=False):
            quote.update(as_written(update))
        for item, experiment in zip(lists.get("experiments", []), experiments, strict=False):
            if experiment.is_excusable:
                item["may_go"] = "reaffirmed"
        fields["reaffirmed"] = date.today()
        fields["review_by"] = date.today() + review_period
    return _read_again(project, record.path).model_copy(update={"premises": premises, "experiments": experiments})


def _reaffirm_quotes(root: Path, path: str, citations: list[Citation]) -> tuple[list[Premise], list[dict[str, Any]]]:
    """Each quote as it is found, and the fields of its item in the front matter that are to change."""
    if not citations:
        return [], []
    with closing(SnapshotStore(root)) as snapshots:
        snapshot = snapshots.open(snapshots.pin(Sources()))
        found = _locate_all(root, snapshots, snapshot, path, citations)
        return [located.premise for located in found], [located.reaffirmed_fields(snapshot) for located in found]


async def record_outcome(
    decision: str, text: str = "", *, superseded_by: str | None = None, root: Root = None
) -> PastDecision:
    """Records how a decision turned out, or that another replaces it. Later runs on the subject are shown that."""
    project = find_root(root)
    record = _find_record(project, decision)
    status = ""
    if superseded_by is not None:
        successor = _find_record(project, superseded_by)
        if successor.path == record.path:
            raise InputError("A decision cannot supersede itself.")
        is_ambiguous = bool(_with_same_numbers([_as_past_decision(successor)], _read_records(project))[0].same_number)
        status = f"superseded by {Path(successor.path).name if is_ambiguous else successor.id}"
    outcome = ""
    # With no successor the text is required, and `clean_text` refuses an empty one.
    if text or superseded_by is None:
        outcome = f"{date.today()}: {one_line(clean_text(text, what='outcome', limit=_MAX_OUTCOME_CHARS))}"

    if record.fields:
        with _edit_front_matter(project, record.path) as fields:
            if status:
                fields["status"] = status
            if outcome:
                fields["outcome"] = f"{record.outcome} {outcome}".strip()
    else:
        path = project / record.path
        rewrite(path, with_outcome(read_text(path), status=status, outcome=outcome), root=project)
    return _read_again(project, record.path)


def _read_records(root: Path) -> list[Document]:
    return read_decisions(root, load_stored(root).paths)


def _read_again(root: Path, path: str) -> PastDecision:
    return _as_past_decision(next(record for record in _read_records(root) if record.path == path))


def _find_record(root: Path, name: str) -> Document:
    """The one record that `name` means: by its number, its file's name, or the run that made it."""
    name = name.strip()
    records = _read_records(root)
    found = [record for record in records if _is_called(record, name)]
    if len(found) != 1 or not name:
        known = listed([record.path for record in found or records], 10) or "none"
        raise InputError(f"{len(found) or 'No'} decisions are called {one_line(name, 80)!r}.", f"There are: {known}.")
    return found[0]


def _is_called(record: Document, name: str) -> bool:
    return (
        name.lstrip("0") == record.id.lstrip("0")
        or Path(name).name == Path(record.path).name
        or name == record.fields.get("run")
    )


def _as_past_decision(record: Document) -> PastDecision:
    review_by = str(record.fields.get("review_by") or "")[:10]
    return PastDecision(
        id=record.id,
        path=record.path,
        title=record.title,
        status=record.status,
        date=record.date,
        decision=record.decision,
        outcome=record.outcome,
        run=str(record.fields.get("run") or ""),
        due=record.is_live and review_by != "" and review_by <= date.today().isoformat(),
        fault=record.fault,
    )


def _with_same_numbers(found: list[PastDecision], records: list[Document]) -> list[PastDecision]:
    def place(record: Document | PastDecision) -> tuple[Path, str]:
        return Path(record.path).parent, record.id.lstrip("0")

    paths = defaultdict(list)
    for record in records:
        if record.id.isdecimal():
            paths[place(record)].append(record.path)
    return [
        decision.model_copy(update={"same_number": [path for path in paths[place(decision)] if path != decision.path]})
        for decision in found
    ]


def _read_grounds(root: Path, record: Document) -> Grounds:
    """The quotes and experiments of a record that Rebut wrote."""
    # A check that cannot read one of Rebut's records must not pass for a clean one.
    if record.fault and ("\nevidence:" in record.raw or not record.raw):
        raise InputError(record.fault)
    if not record.fields.get("run"):
        return Grounds()
    fields, _ = split_front_matter(printable(read_text(root / record.path)), record.path)
    return read_grounds(fields, record.path)


def _check_premises(root: Path, records: list[Document]) -> list[PastDecision]:
    """The records as decisions, each with its premises and experiments filled in."""
    grounds = {record.path: _read_grounds(root, record) for record in records}
    premises: dict[str, list[Premise]] = {path: [] for path in grounds}
    if any(each.evidence for each in grounds.values()):
        with closing(SnapshotStore(root)) as snapshots:
            snapshot = snapshots.open(snapshots.pin(Sources()))
            for path, each in grounds.items():
                found = _locate_all(root, snapshots, snapshot, path, each.evidence)
                premises[path] = [located.premise for located in found]
    return [
        _as_past_decision(record).model_copy(
            update={"premises": premises[record.path], "experiments": grounds[record.path].experiments}
        )
        for record in records
    ]


def _locate_all(
    root: Path, snapshots: SnapshotStore, snapshot: Snapshot, path: str, citations: list[Citation]
) -> list[Located]:
    """Looks in today's code, which `snapshot` has, for the quotes of the record at `path`."""
    paths = load_stored(root).paths
    documents = [*document_folders(paths), *decisions_folders(root, paths.decisions), paths.reports]
    without_baseline = [citation for citation in citations if not citation.has_baseline]
    from_history = iter(baselines_from_history(root, snapshots, path, without_baseline))
    return [
        locate(snapshot, citation, citation.baseline if citation.has_baseline else next(from_history), documents)
        for citation in citations
    ]


@contextmanager
def _edit_front_matter(root: Path, path: str) -> Iterator[dict[str, Any]]:
    """Gives a document's fields, and writes them back when the block ends without an error."""
    text = read_text(root / path)
    fields, body = split_front_matter(text, path)
    yield fields
    rewrite(root / path, with_front_matter(fields, body, like=text), root=root)
