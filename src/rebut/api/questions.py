"""What a run has asked of the user or the host, and putting an answer in its inbox. Nothing here resumes a run."""

from typing import Any

from rebut.api.drafts import drafts_under
from rebut.api.inputs import clean_text
from rebut.api.options import Root
from rebut.api.project import find_history, find_run, open_driver
from rebut.config import Layer
from rebut.core.errors import InputError, suggest
from rebut.core.events import Answered, Asked
from rebut.core.results import FINISHED, Pending, Result
from rebut.engine.answers import read_answer
from rebut.engine.driver import Driver
from rebut.engine.inbox import needs_seats
from rebut.journal.history import History
from rebut.journal.store import InboxMessage
from rebut.text.strings import listed

_MAX_NOTE_CHARS = 2000


async def all_questions(run: str, *, root: Root) -> dict[str, Pending]:
    """Everything that a run has asked, answered or not, by step."""
    async with open_driver({"root": root}) as driver:
        history = await find_history(driver, run)
    questions = [asked.pending for asked in history.asked.values()] + _pending_when_stopped(history)
    return {question.step: question for question in questions}


async def drafts_to_approve(run_id: str, approval: Pending, *, root: Root = None) -> dict[str, str]:
    """The text of each draft that an approval would publish, with the user's edits, by path."""
    async with open_driver({"root": root}) as driver:
        history = await driver.history(run_id)
    return {draft.path: draft.text for draft in drafts_under(driver.journal.root, history, approval)}


async def poll_run(run_id: str, *, root: Root) -> tuple[Result[Any], bool]:
    """The run's result so far, and whether it has stalled: it could go on, but no process is running it.

    The result of a run that is running or stalled lists the turns that the host can already answer.
    """
    async with open_driver({"root": root}) as driver:
        inbox, history = await _read_inbox_and_history(driver, run_id)
        is_interrupted = (await find_run(driver.journal, run_id)).status == "interrupted"
        result = driver.result(run_id, history, "interrupted" if is_interrupted else "running")
    has_unread_answer = result.status == "waiting" and bool(inbox)
    is_stalled = result.status == "interrupted" or has_unread_answer
    if is_stalled or result.status == "running":
        turns = [asked.pending for asked in _unanswered(history, inbox).values() if asked.pending.kind == "turn"]
        result = result.model_copy(update={"pending": turns})
    return result, is_stalled


async def post_answer(
    run_id: str, step: str, text: str | dict[str, Any], *, isolated: bool, root: Root, note: str = ""
) -> Layer:
    """`deliver_answer`, for a caller that has no driver open."""
    async with open_driver({"root": root}) as driver:
        return await deliver_answer(driver, run_id, step=step, text=text, isolated=isolated, new_settings={}, note=note)


async def deliver_answer(
    driver: Driver,
    run_id: str,
    *,
    step: str,
    text: str | dict[str, Any],
    isolated: bool,
    new_settings: Layer,
    note: str = "",
) -> Layer:
    """Checks an answer and puts it in the run's inbox, for the process that owns the run.

    An answer to a spent budget is returned instead, as the limits to resume with. For any other, nothing is returned.
    A `note` is kept with an approval, and changes nothing. It comes apart from `text`, where it could be a condition.
    """
    inbox, history = await _read_inbox_and_history(driver, run_id)
    unanswered = _unanswered(history, inbox)
    budgets = {pending.step: pending for pending in _pending_when_stopped(history) if pending.kind == "budget"}
    open_steps = [*unanswered, *budgets]

    is_finished = history.stopped is not None and history.stopped.status in FINISHED
    if is_finished or not open_steps:
        status = (await find_run(driver.journal, run_id)).status
        raise InputError(f"Run {run_id} ({status}) is not waiting for an answer.")
    if step in budgets:
        return read_answer(budgets[step], budgets[step].answer_schema, text)
    if step not in unanswered:
        if any(asked.step == step for asked in history.asked.values()):
            raise InputError(f"{step} has been answered already.", f"Run {run_id} waits on {listed(open_steps)}.")
        raise InputError(f"Run {run_id} is not waiting on {step!r}.", suggest(step, open_steps))

    question = unanswered[step]
    value = read_answer(question.pending, question.lenient_schema, text)
    if note.strip() and value.get("choice") == "approve" and "text" in value:
        value["text"] = clean_text(note, what="note", limit=_MAX_NOTE_CHARS)
    message = InboxMessage(answer=Answered(step=step, inputs=question.inputs, value=value, isolated=isolated))
    if needs_seats(message):
        driver.check(history, driver.seat_pool(history, new_settings))
    if not await driver.journal.post(run_id, message):
        raise InputError(f"{step} has been answered already.")
    return {}


async def _read_inbox_and_history(driver: Driver, run_id: str) -> tuple[list[InboxMessage], History]:
    # In this order: a message is recorded before it leaves the inbox, so it is seen in one or the other.
    inbox = await driver.journal.inbox(run_id)
    return list(inbox.values()), await driver.history(run_id)


def _unanswered(history: History, inbox: list[InboxMessage]) -> dict[str, Asked]:
    """The questions that have no answer, either recorded or in the inbox, by step."""
    in_inbox = {message.answer.step for message in inbox if message.answer}
    return {asked.step: asked for asked in history.open_questions() if asked.step not in in_inbox}


def _pending_when_stopped(history: History) -> list[Pending]:
    return history.stopped.pending if history.stopped else []
