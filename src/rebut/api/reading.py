"""Reading runs: their list, results and documents, and whether their record is intact."""

from contextlib import suppress
from typing import Any

from rebut.api.drafts import drafts_to_publish
from rebut.api.options import Root
from rebut.api.project import find_history, find_run, open_driver
from rebut.core.results import Result, RunSummary
from rebut.engine.driver import Driver
from rebut.engine.verify.models import Verification
from rebut.engine.verify.run import verify_run
from rebut.journal.store import BrokenChain


async def runs(*, limit: int = 20, root: Root = None) -> list[RunSummary]:
    """The project's runs, newest first."""
    async with open_driver({"root": root}) as driver:
        return await driver.journal.runs(limit=limit)


async def show(run: str, *, root: Root = None) -> Result[Any]:
    """A run's result so far."""
    async with open_driver({"root": root}) as driver:
        return await current_result(driver, run)


async def current_result(driver: Driver, run: str) -> Result[Any]:
    found = await find_run(driver.journal, run)
    return driver.result(found.run_id, await driver.history(found.run_id), found.status)


async def documents(run: str, *, root: Root = None) -> dict[str, str]:
    """The text of each document that a run wrote, by path, as the journal has it."""
    async with open_driver({"root": root}) as driver:
        history = await find_history(driver, run)
    return {document.path: document.text for document in history.documents.values()}


async def documents_with_edits(run: str, *, root: Root = None) -> dict[str, str]:
    """The same, but a draft that is still to be published is as the user has left it."""
    async with open_driver({"root": root}) as driver:
        result = await current_result(driver, run)
        history = await driver.history(result.run_id)
    drafts = {draft.path: draft.text for draft in drafts_to_publish(driver.journal.root, history, result)}
    return {document.path: drafts.get(document.path, document.text) for document in history.documents.values()}


async def verify(run: str, *, root: Root = None) -> Verification:
    """Checks the hash chain, replays the run to recompute every score and gate, and compares the documents."""
    async with open_driver({"root": root}) as driver:
        run_id = (await find_run(driver.journal, run)).run_id
        # A broken chain is the verification's to report.
        with suppress(BrokenChain):
            await driver.collect(run_id)
        return await verify_run(driver, run_id)
