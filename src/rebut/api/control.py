"""Moving a run on: resuming it, answering it, accepting its draft, or cancelling it."""

from pathlib import Path
from typing import Any, Unpack

from rebut.api.fixes import fix_if_asked
from rebut.api.inputs import clean_option, clean_text
from rebut.api.options import ResumeOptions, Root, check_keywords, settings_layer
from rebut.api.project import find_run, open_driver
from rebut.api.questions import deliver_answer
from rebut.api.reading import current_result
from rebut.config import Layer, checked_layer, is_trusted, load_personal, load_stored
from rebut.core.errors import InputError
from rebut.core.results import FINISHED, Pending, Result
from rebut.core.settings import merge_layers
from rebut.journal.store import AlreadyOwned, InboxMessage
from rebut.text.strings import one_line

# How long to wait for the process that owns a run to release it. After that, the owner reads the inbox itself.
_OWNER_WAIT_SECONDS = 10
_MAX_REASON_CHARS = 2000


async def resume(run: str, **options: Unpack[ResumeOptions]) -> Result[Any]:
    """Goes on from the journal, repeating no recorded call. New seats retry whatever had failed."""
    check_keywords(options, ResumeOptions)
    async with open_driver(options) as driver:
        found = await find_run(driver.journal, run)
        if found.status == "cancelled":
            raise InputError(f"Run {found.run_id} was cancelled for good.", "Start a new run.")
        new_settings = _new_settings(driver.journal.root, options)
        try:
            result = await driver.resume(found.run_id, new_settings, yes=options.get("yes", False))
        except AlreadyOwned:
            raise InputError(
                f"Run {found.run_id} is running in another process.", "Wait for it, or cancel it."
            ) from None
        return await fix_if_asked(driver, result, options)


async def resume_unless_running(run_id: str, *, root: Root) -> Result[Any]:
    """Resumes a run. If another process already has, returns its result so far."""
    async with open_driver({"root": root}) as driver:
        try:
            return await fix_if_asked(driver, await driver.resume(run_id), {})
        except AlreadyOwned:
            return await current_result(driver, run_id)


async def answer(
    run: str,
    step: str,
    text: str | dict[str, Any],
    *,
    isolated: bool = False,
    **options: Unpack[ResumeOptions],
) -> Result[Any]:
    """Answers one pending step and goes on. `isolated` says that a host's turn had a context of its own."""
    check_keywords(options, ResumeOptions)
    async with open_driver(options) as driver:
        run_id = (await find_run(driver.journal, run)).run_id
        new_settings = _new_settings(driver.journal.root, options)
        new_limits = await deliver_answer(
            driver, run_id, step=step, text=text, isolated=isolated, new_settings=new_settings
        )
        if new_limits:
            new_settings = checked_layer(merge_layers(new_settings, {"limits": new_limits}), "the options given")
        try:
            result = await driver.resume(
                run_id, new_settings, yes=options.get("yes", False), patience=_OWNER_WAIT_SECONDS
            )
        except AlreadyOwned:
            return await current_result(driver, run_id)
        return await fix_if_asked(driver, result, options)


async def accept(run: str, *, option: str | None = None, root: Root = None) -> Result[Any]:
    """Publishes a run's draft. For a debate or a design, `option` records the user's own choice instead."""
    choice = None if option is None else clean_option(option)
    async with open_driver({"root": root}) as driver:
        found = await find_run(driver.journal, run)
        # A design or a plan waits for approval, so accepting it is an answer. A debate has already finished.
        for pending in (await current_result(driver, found.run_id)).pending:
            if pending.kind == "approval":
                return await answer(found.run_id, pending.step, _approval(found.run_id, pending, choice), root=root)
        if found.status != "completed" or driver.protocols[found.kind].accept is None:
            raise InputError(f"Run {found.run_id} ({found.kind}, {found.status}) has no draft to accept.")
        try:
            await driver.collect(found.run_id)
            return await driver.accept(found.run_id, choice)
        except AlreadyOwned:
            raise InputError(f"Run {found.run_id} is in use by another process.", "Try again.") from None


def _approval(run_id: str, pending: Pending, choice: str | None) -> dict[str, Any]:
    """The answer that approves what is pending, or overrides it with the user's `choice`."""
    offered = pending.answer_schema["properties"]["choice"]["enum"]
    if "approve" not in offered:
        raise InputError(pending.prompt, f"\nTo answer: rebut answer {run_id} {pending.step} ANSWER")
    if not choice:
        return {"choice": "approve", "text": ""}
    if "override" not in offered:
        raise InputError(
            "--option is for a debate or a design.", "To change a plan, edit its draft and then accept it."
        )
    return {"choice": "override", "text": choice}


async def cancel(run: str, *, reason: str = "", root: Root = None) -> Result[Any]:
    """Ends a run for good, in whichever process has it."""
    reason = one_line(clean_text(reason, what="reason", limit=_MAX_REASON_CHARS)) if reason.strip() else ""
    async with open_driver({"root": root}) as driver:
        found = await find_run(driver.journal, run)
        if found.status in FINISHED and found.status != "cancelled":
            raise InputError(f"Run {found.run_id} has already finished ({found.status}).")
        await driver.journal.post(found.run_id, InboxMessage(cancel_reason=reason))
        # Only a run's owner reads its inbox, so the run is resumed in order to be stopped.
        try:
            return await driver.resume(found.run_id, patience=_OWNER_WAIT_SECONDS)
        except AlreadyOwned:
            return await current_result(driver, found.run_id)


def _new_settings(root: Path, options: ResumeOptions) -> Layer:
    """The seats and limits in `options`. Each seat brings its `[seats]` table, which the run may never have seen."""
    layer = checked_layer(settings_layer(options), "the options given")
    named = [*layer.get("models", []), *layer.get("judges", []), *layer.get("roles", {}).values()]
    if not named:
        return layer
    today = load_stored(root) if is_trusted(root, layer) else load_personal()
    seats = [seat for name in named for seat in today.with_fallbacks(name) if seat in today.seats]
    return layer | {"seats": {seat: today.seats[seat].model_dump(exclude_unset=True) for seat in seats}}
