"""What each tool does."""

import asyncio
import json
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rebut.api import control, decisions, memory, questions, reading
from rebut.api.apply import apply
from rebut.api.posting import post
from rebut.api.revisions import revise, typed_correction
from rebut.api.starters import STARTERS
from rebut.core.errors import InputError, RebutError, suggest
from rebut.core.memory import Entry
from rebut.core.posting import Posting
from rebut.core.results import Pending, Result
from rebut.engine.answers import read_answer
from rebut.mcp import arguments, kinds
from rebut.mcp.jobs import Jobs
from rebut.mcp.pages import page_of
from rebut.mcp.status import (
    ACCEPT_STEP,
    APPLY_STEP,
    POST_STEP,
    RESULT_STEP,
    offer_to_accept,
    offer_to_apply,
    offer_to_post,
    summarize,
)
from rebut.text.strings import fold_case, one_line
from rebut.text.yaml import dump

_MAX_ENTRY_CHARS = 1200


class Tools:
    """A method for each tool in `arguments.TOOLS`, of the same name. Each returns the text of the tool's reply."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._posts: dict[tuple[Path, str], asyncio.Future[Posting]] = {}

    async def start(self, root: Path, given: arguments.Start) -> str:
        keywords = kinds.starter_arguments(given.kind, request=given.request, options=given.options, root=root)
        return summarize(await self._jobs.start(root, partial(STARTERS[given.kind], root=root, **keywords)))

    async def poll(self, root: Path, given: arguments.Poll) -> str:
        result = await reading.show(given.run, root=root)
        options = kinds.read_options(given.options, allowed=kinds.RESUME_OPTIONS, root=root)
        if options or result.status == "failed":
            return summarize(await self._jobs.resume(root, result.run_id, options))
        return summarize(await self._jobs.follow(root, result.run_id))

    async def answer(self, root: Path, given: arguments.Answer) -> str:
        result = await reading.show(given.run, root=root)
        run_id = result.run_id
        is_finished_offer = given.step in (ACCEPT_STEP, APPLY_STEP) and result.status == "completed"
        if is_finished_offer and (correction := _correction_in(given.answer)) is not None:
            return summarize(await self._jobs.start(root, partial(revise, run_id, correction, root=root)))
        offer = offer_to_accept(result)
        if offer and given.step == offer.step:
            return await _answer_offer_to_accept(root, result, offer, given.answer)
        offer = offer_to_apply(result)
        if offer and given.step == offer.step:
            return await _answer_offer_to_apply(root, run_id, offer, given.answer)
        offer = offer_to_post(result)
        if offer and given.step == offer.step:
            return await self._answer_offer_to_post(root, run_id, offer, given.answer)

        new_limits = await questions.post_answer(run_id, given.step, given.answer, isolated=given.isolated, root=root)
        if new_limits:
            return summarize(await self._jobs.resume(root, run_id, new_limits))
        if not given.isolated:
            return summarize(await self._jobs.follow(root, run_id))
        # A subagent that was told of the next turns would take them, and they would not be blind.
        result = await self._jobs.follow(root, run_id, deadline=time.monotonic())
        advice = "Recorded. A subagent stops here; whoever started it calls `poll`."
        return json.dumps({"run": run_id, "status": result.status, "next": advice})

    async def _answer_offer_to_post(self, root: Path, run_id: str, offer: Pending, answer: str | dict[str, Any]) -> str:
        if read_answer(offer, offer.answer_schema, answer)["choice"] == "no":
            return json.dumps({"run": run_id, "next": "Nothing was posted."})
        # A forge's rate limit can outlast a call. The next answer then joins that post, where a second would repeat it.
        key = (root, run_id)
        if key not in self._posts or self._posts[key].done():
            self._posts[key] = asyncio.ensure_future(post(run_id, root=root))
        posting = await asyncio.shield(self._posts[key])
        if posting.error:
            raise RebutError(posting.error)
        return page_of(posting.model_dump_json(exclude={"actions": {"__all__": {"text"}}}), 1)

    async def cancel(self, root: Path, given: arguments.Cancel) -> str:
        return summarize(await control.cancel(given.run, reason=given.reason, root=root))

    async def read(self, root: Path, given: arguments.Read) -> str:
        if not given.run:
            text = await _list_runs(root)
        elif not given.step:
            text = await _read_documents(root, given.run)
        elif given.step == RESULT_STEP:
            text = _result_as_json(await reading.show(given.run, root=root))
        elif given.step == POST_STEP:
            posting = await post(given.run, dry_run=True, root=root)
            text = dump(posting.model_dump(exclude_defaults=True))
        else:
            text = await _read_question(root, given)
        return page_of(text, given.page)

    async def memory(self, root: Path, given: arguments.Memory) -> str:
        match given.action:
            case "note":
                entry_type = given.type or "note"
                entry = await memory.note(given.text, type=entry_type, tags=given.tags, issue=given.issue, root=root)
                text = f"Noted as {entry.id}."
            case "state":
                text = dump(await memory.state(root=root))
            case "check":
                check = await decisions.check_decisions(rerun=given.rerun, root=root)
                text = dump(check.model_dump(mode="json", exclude_defaults=True))
            case "search":
                text = await _search(root, given)
        return page_of(text, given.page)


def _correction_in(answer: str | dict[str, Any]) -> str | None:
    """The text of the answer `revise: TEXT`, which may also be given as a choice and a text. None for any other."""
    fields = answer
    if isinstance(answer, str):
        with suppress(ValueError, RecursionError):
            fields = json.loads(answer)
    if isinstance(fields, dict):
        return typed_correction(f"{fields.get('choice', '')} {fields.get('text', '')}")
    return typed_correction(str(answer))


async def _answer_offer_to_accept(root: Path, result: Result[Any], offer: Pending, answer: str | dict[str, Any]) -> str:
    if isinstance(answer, str) and answer.lstrip().startswith("{"):
        answer = read_answer(offer, offer.answer_schema, answer)
    choice = str(answer.get("choice", "")) if isinstance(answer, dict) else answer
    word = fold_case(choice).rstrip(".")
    if word in ("no", "n", "decline"):
        return json.dumps({"run": result.run_id, "next": "It stays a draft."})
    if word in ("yes", "y", "approve", "accept"):
        return summarize(await control.accept(result.run_id, root=root))
    options = result.outcome.question.options if result.outcome else []
    # Anything else would be published as the user's own decision, "sure" included.
    if fold_case(choice) not in [fold_case(option) for option in options]:
        raise InputError(f"{one_line(choice, 80)!r} is not an answer.", suggest(choice, ["yes", "no", *options]))
    return summarize(await control.accept(result.run_id, option=choice, root=root))


async def _answer_offer_to_apply(root: Path, run_id: str, offer: Pending, answer: str | dict[str, Any]) -> str:
    value = read_answer(offer, offer.answer_schema, answer)
    if value["choice"] == "no":
        return json.dumps({"run": run_id, "next": "It stays on its branch."})
    # "yes, but..." is not leave to apply it as it is.
    if value["choice"] != "yes" or value.get("text"):
        raise InputError('Only "yes" alone applies the change.', 'To correct it first, answer "revise: TEXT".')
    application = await apply(run_id, root=root)
    return page_of(application.model_dump_json(), 1)


async def _list_runs(root: Path) -> str:
    runs = await reading.runs(root=root)
    if not runs:
        return "No runs yet."
    lines = []
    for run in runs:
        revises = f", revises {run.revises}" if run.revises else ""
        lines.append(f"{run.run_id} {run.kind} {run.status}{revises}: {run.title} -> {run.headline}")
    return "\n".join(lines)


async def _read_documents(root: Path, run: str) -> str:
    """The run's documents or, if it has none yet, its result."""
    result = await reading.show(run, root=root)
    documents = await reading.documents_with_edits(result.run_id, root=root)
    if not documents:
        return _result_as_json(result)
    return "\n\n".join(f"<!-- {path} -->\n{text}" for path, text in documents.items())


def _result_as_json(result: Result[Any]) -> str:
    return json.dumps(result.model_dump(mode="json", exclude={"pending"}), ensure_ascii=False)


async def _read_question(root: Path, given: arguments.Read) -> str:
    """The prompt and the reply's schema, for a host's turn or a question to the user."""
    asked = await questions.all_questions(given.run, root=root)
    for step in (given.step, given.after):
        if step and step not in asked:
            raise InputError(f"The run has no step {one_line(step, 80)!r}.", suggest(step, [*asked, RESULT_STEP]))
    question = asked[given.step]
    prompt = question.prompt
    if given.after and given.after != given.step:
        prompt = _without_shared_start(prompt, already_read=asked[given.after])
    if question.kind != "turn":
        prompt = f"This question is for the user. Do not answer it yourself.\n\n{prompt}"
    schema = json.dumps(question.answer_schema, ensure_ascii=False, separators=(",", ":"))
    return f"{prompt}\n\nThe reply's JSON Schema:\n{schema}"


def _without_shared_start(prompt: str, *, already_read: Pending) -> str:
    """The prompt, with a note in place of the sections at its start that the host has read already."""
    shared = os.path.commonprefix([prompt, already_read.prompt])  # noqa: RUF071
    cut = _last_heading_position(shared)
    if cut == 0:
        return prompt
    rest = prompt[cut:]
    heading = rest.partition("\n")[0]
    return f"[Up to {heading!r}, this is the same as {already_read.step}.]\n\n{rest}"


def _last_heading_position(text: str) -> int:
    """Where the last heading outside a fence starts, since a cut inside one would turn data into instructions."""
    heading_position = 0
    position = 0
    open_fence_length = 0
    for line in text.split("\n"):
        backticks = len(line) - len(line.lstrip("`"))
        if open_fence_length:
            if backticks >= open_fence_length:
                open_fence_length = 0
        elif backticks >= 3:
            open_fence_length = backticks
        elif line.startswith("# "):
            heading_position = position
        position += len(line) + 1
    return heading_position


async def _search(root: Path, given: arguments.Memory) -> str:
    types = [given.type] if given.type else []
    found = await memory.search(
        given.text, types=types, tags=given.tags, issue=given.issue, since=given.since, root=root
    )
    if not found:
        return "Nothing matches."
    return dump([_entry_fields(entry) for entry in found])


def _entry_fields(entry: Entry) -> dict[str, Any]:
    # A document or a run can be opened elsewhere, but a note can be read only here, so it is not cut.
    limit = _MAX_ENTRY_CHARS if entry.path or entry.run_id else None
    return entry.model_dump(exclude_defaults=True) | {"text": one_line(entry.text, limit)}
