"""Correcting a finished run, in a new run that goes on from its result."""

import asyncio
import re
from pathlib import Path
from typing import Any, Unpack

from rebut.api.control import answer
from rebut.api.handoff import current_text, main_document
from rebut.api.inputs import clean_constraints, clean_text
from rebut.api.options import ResumeOptions, Root, RunOptions, as_list, check_keywords, settings_layer
from rebut.api.project import KINDS, find_run, open_driver
from rebut.api.start import start_run
from rebut.api.teams import refuse_fork_without_sandbox, require_git_and_sandbox
from rebut.config import checked_layer, load_stored, validated
from rebut.core.errors import InputError
from rebut.core.results import FINISHED, Pending, Result, RunSummary
from rebut.core.revision import Revision
from rebut.core.settings import Settings, merge_layers
from rebut.engine.driver import Driver
from rebut.engine.protocol import RunInput
from rebut.engine.recorded_run import RecordedRun
from rebut.journal.history import History
from rebut.protocols.team.models import TeamInput
from rebut.repo.project import Privacy
from rebut.repo.snapshots.sources import Sources, gather_sources
from rebut.text.masks import mask
from rebut.text.strings import distinct

MAX_CORRECTION_CHARS = 10_000


async def revise(run: str, text: str, *, allow_unsandboxed: bool = False, **options: Unpack[RunOptions]) -> Result[Any]:
    """Corrects a finished debate, design, plan or team in a new run, which redoes only what `text` touches.

    The new run has the earlier one's input and seats, unless `options` name others. If `run` waits for approval,
    the correction is the answer, and the same run goes on.
    """
    check_keywords(options, RunOptions)
    correction = clean_text(text, what="correction", limit=MAX_CORRECTION_CHARS)
    if options.get("from_"):
        raise InputError("A revision goes on from the run that it corrects.", "Leave out --from.")
    async with open_driver(options) as driver:
        found = await find_run(driver.journal, run)
        earlier = await driver.collect(found.run_id)
        for pending in earlier.pending:
            if takes_correction(pending):
                return await _answer_approval(found.run_id, pending, correction, options)
        _require_revisable(driver, found, earlier)

        root = driver.journal.root
        history = await driver.history(found.run_id)
        protocol, run_input = driver.assignment(history)
        settings = _settings(root, history, options)
        run_input = await asyncio.to_thread(_with_options, root, run_input, options)
        run_input = run_input.model_copy(update={"revision": _revision(root, found.run_id, history, correction)})
        if isinstance(run_input, TeamInput) and not run_input.document:
            # Leave to run without a sandbox is given for one run, so it is not carried over.
            refuse_fork_without_sandbox(run_input, allow_unsandboxed=allow_unsandboxed)
            has_checks = bool(run_input.checks or settings.checks)
            require_git_and_sandbox(root, options, has_checks=has_checks, allow_unsandboxed=allow_unsandboxed)
            run_input = run_input.model_copy(update={"unsandboxed": allow_unsandboxed})
        if prepare := protocol.prepare_revision:
            run_input = await asyncio.to_thread(prepare, root, run_input, earlier.outcome, RecordedRun(history))
        # Preparing drops the constraints that an earlier correction lifted, and a flag may give one again.
        constraints = distinct([*run_input.constraints, *clean_constraints(as_list(options.get("constraints")))])
        run_input = run_input.model_copy(update={"constraints": constraints})
        return await start_run(driver, protocol, run_input, settings, options)


def can_be_revised(result: Result[Any]) -> bool:
    """Whether the run has finished with a result, and is of a kind that a new run can correct."""
    return result.status in FINISHED and result.outcome is not None and KINDS[result.kind].revise is not None


def takes_correction(pending: Pending) -> bool:
    """Whether this is an approval to which "revise", with a text, is an answer."""
    if pending.kind != "approval":
        return False
    return "revise" in pending.answer_schema["properties"]["choice"].get("enum", [])


def typed_correction(reply: str) -> str | None:
    """The text of an answer such as `revise: keep the old flag`. It is empty for `revise` alone, None for others."""
    typed = re.fullmatch(r"revise(?:\s*:|\s|$)(.*)", reply.strip(), re.IGNORECASE | re.DOTALL)
    return typed[1].strip() if typed else None


async def revisions_of(run_id: str, *, root: Root = None) -> list[RunSummary]:
    """The runs that correct this one, newest first."""
    async with open_driver({"root": root}) as driver:
        return await driver.journal.revisions_of(run_id)


async def _answer_approval(run_id: str, approval: Pending, correction: str, options: RunOptions) -> Result[Any]:
    resume_options: dict[str, Any] = {}
    for name, value in options.items():
        if name in ResumeOptions.__annotations__:
            resume_options[name] = value
        elif value:
            flag = "--constraint" if name == "constraints" else "--" + name.replace("_", "-")
            raise InputError(
                f"Run {run_id} waits for approval, so the correction is its answer, and {flag} is for a new run.",
                f"Leave out {flag}.",
            )
    return await answer(run_id, approval.step, {"choice": "revise", "text": correction}, **resume_options)


def _require_revisable(driver: Driver, run: RunSummary, result: Result[Any]) -> None:
    if driver.protocols[run.kind].revise is None:
        raise InputError(
            f"Run {run.run_id} is of the kind {run.kind!r}. Only a debate, a design, a plan or a team can be revised.",
            "`rebut runs` lists them.",
        )
    if run.status == "running":
        raise InputError(f"Run {run.run_id} is still running.", "Revise it when it has finished.")
    if run.status == "waiting":
        raise InputError(
            f"Run {run.run_id} has not finished: it waits for an answer.", f"`rebut show {run.run_id}` says to what."
        )
    if run.status not in FINISHED:
        raise InputError(f"Run {run.run_id} ({run.status}) has not finished.", f"`rebut resume {run.run_id}` goes on.")
    if result.outcome is None:
        raise InputError(f"Run {run.run_id} ({run.status}) has no result to revise.", "Start a new run.")


def _settings(root: Path, history: History, options: RunOptions) -> Settings:
    """The earlier run's, with today's folder of decisions, and the seats and limits in `options` on top."""
    folder = {"paths": {"decisions": load_stored(root).paths.decisions}}
    earlier = merge_layers(history.settings, folder)
    given = checked_layer(settings_layer(options), "the options given")
    return validated(merge_layers(earlier, given), "the combined settings")


def _with_options(root: Path, run_input: RunInput, options: RunOptions) -> RunInput:
    """The earlier input, with more constraints and files if `options` give any. A new scope replaces the old one."""
    earlier = run_input.sources
    given = gather_sources(root, as_list(options.get("context")), as_list(options.get("scope")))
    sources = Sources(
        context=_as_they_are_now(root, earlier.context) | given.context,
        scope=given.scope or earlier.scope,
        withheld=distinct([*earlier.withheld, *given.withheld]),
        unsearched=earlier.unsearched,
        commit=earlier.commit,
        base=earlier.base,
    )
    constraints = clean_constraints(distinct([*run_input.constraints, *as_list(options.get("constraints"))]))
    return run_input.model_copy(update={"constraints": constraints, "sources": sources})


def _as_they_are_now(root: Path, context: dict[str, str]) -> dict[str, str]:
    """The earlier run's --context files. The project's own are read again, and left out if gone or now hidden."""
    privacy = Privacy(root)
    current = {}
    for name, text in context.items():
        # A name such as `(context)/notes.md` is of a file outside the project, whose path was not recorded.
        if name.startswith(("(context", "(handed over)")):
            current[name] = text
        elif (root / name).is_file() and not privacy.withholds(name):
            current |= gather_sources(root, [root / name], []).context
    return current


def _revision(root: Path, run_id: str, history: History, correction: str) -> Revision:
    assert history.stopped and history.stopped.outcome is not None
    outcome = history.stopped.outcome
    revision = Revision(
        run_id=run_id, correction=correction, outcome=outcome, earlier_corrections=outcome.get("corrections", [])
    )
    document = main_document(history)
    if document is None:
        return revision
    text = mask(current_text(root, document))
    was_edited = text.split() != document.text.split()
    return revision.model_copy(
        update={"document": text, "document_path": document.path, "document_was_edited": was_edited}
    )
