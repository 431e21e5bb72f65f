"""What a person can do to a run from its page. The run then goes on in the viewer's process."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rebut.api import control, questions, revisions
from rebut.api.drafts import drafts_version
from rebut.api.project import open_driver
from rebut.core.errors import InputError, RebutError
from rebut.core.results import Progress
from rebut.protocols.plan.rules import conceded_ids


class _ResumeError(NamedTuple):
    """Why a run could not be resumed."""

    """Why a run could not be resumed."""

    message: str
    length: int
    """How many events the run had then."""


class Actions:
    """Carries out the forms on a run's page, and keeps the tasks of the runs that they resume."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._tasks: set[asyncio.Task[None]] = set()
        self._errors: dict[str, _ResumeError] = {}

    def error_of(self, run_id: str, *, length: int) -> str:
        """Why the run could not be resumed, unless it has moved on since. `length` is how many events it has now."""
        error = self._errors.get(run_id)
        return error.message if error and error.length == length else ""

    async def submit(self, run_id: str, form: dict[str, str]) -> str:
        """Returns the id of the run to show next: this one, or the revision that the form has started."""
        self._errors.pop(run_id, None)
        match form.get("action"):
            case "cancel":
                await control.cancel(run_id, reason=form.get("reason", ""), root=self._root)
            case "accept":
                self._refuse_unseen_edits(run_id, form)
                await control.accept(run_id, option=form.get("option") or None, root=self._root)
            case "resume":
                await self._resume(run_id)
            case "answer":
                await self._answer(run_id, form)
            case "revise":
                return await self._revise(run_id, form.get("correction", ""))
            case _:
                raise InputError("There is no such action.")
        return run_id

    def _refuse_unseen_edits(self, run_id: str, form: dict[str, str]) -> None:
        if "drafts" in form and form["drafts"] != drafts_version(self._root, run_id):
            raise InputError("The draft has changed since this page showed it.", "Read it below, and then try again.")

    async def _revise(self, run_id: str, correction: str) -> str:
        """Starts the revision, and returns its id as soon as it has one. Raises if it was refused."""
        started: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def note_run_id(progress: Progress) -> None:
            if not started.done():
                started.set_result(progress.run_id)

        revising = asyncio.ensure_future(revisions.revise(run_id, correction, root=self._root, on_progress=note_run_id))
        either: list[asyncio.Future[Any]] = [revising, started]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not started.done():
            return revising.result().run_id
        self._run_in_background(started.result(), revising)
        return started.result()

    async def _resume(self, run_id: str) -> None:
        # The seats are checked first, so that a missing key is shown in the reply to this form.
        async with open_driver({"root": self._root}) as driver:
            history = await driver.history(run_id)
            driver.check(history, driver.seat_pool(history))
        self._run_in_background(run_id, control.resume_unless_running(run_id, root=self._root))

    async def _answer(self, run_id: str, form: dict[str, str]) -> None:
        step = form.get("step", "")
        asked = await questions.all_questions(run_id, root=self._root)
        if step in asked and asked[step].kind == "turn":
            raise InputError("That turn is the host's to answer.")
        answer = {
            name.removeprefix("field."): value.strip() for name, value in form.items() if name.startswith("field.")
        }
        if answer.get("choice") in ("approve", "concede"):
            self._refuse_unseen_edits(run_id, form)
        if answer.get("choice") in ("concede", "concede-only") and conceded_ids(answer.get("text", "")) is None:
            raise InputError("Nothing was conceded.", "Name the blockers as F1, F2, or name none to concede them all.")
        new_limits = await questions.post_answer(
            run_id, step, answer, isolated=False, root=self._root, note=form.get("note", "")
        )
        if new_limits:
            self._run_in_background(run_id, control.resume(run_id, root=self._root, **new_limits))
        else:
            self._run_in_background(run_id, control.resume_unless_running(run_id, root=self._root))

    def _run_in_background(self, run_id: str, work: Awaitable[object]) -> None:
        async def run_and_keep_error() -> None:
            try:
                await work
            except RebutError as error:
                # If the journal is what failed, the page says so when it next reads it.
                with suppress(RebutError):
                    async with open_driver({"root": self._root}) as driver:
                        self._errors[run_id] = _ResumeError(str(error), length=await driver.journal.length(run_id))
            except Exception:
                logging.getLogger("rebut").exception("Run %s failed", run_id)

        task = asyncio.create_task(run_and_keep_error())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        """Stops every task. Each run records that it was interrupted, and can be resumed."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
