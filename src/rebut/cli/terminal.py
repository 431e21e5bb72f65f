"""Carries a run through at the terminal: shows its progress, asks what it needs, and prints the result."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import typer

from rebut.api import control, questions, reading, revisions, setup
from rebut.api.apply import apply, can_be_applied, diff_of
from rebut.cli.apply import print_application
from rebut.cli.diff import print_diff
from rebut.cli.flags import ResumeFlags, RunFlags
from rebut.cli.live import progress_display
from rebut.cli.report import print_accepted, print_result
from rebut.cli.setup import choose_seats
from rebut.config import load_settings
from rebut.core.errors import InputError
from rebut.core.results import Pending, Result
from rebut.protocols.debate.models import Decision
from rebut.protocols.team.models import Team
from rebut.repo.project import find_root
from rebut.text.strings import one_line

# One of the API's functions, with its own arguments bound. It is called with the options that all runs share.
ApiCall = Callable[..., Coroutine[Any, Any, Result[Any]]]


def start_in_terminal(flags: ResumeFlags, call: ApiCall, *, trust_project: bool = False) -> int:
    """`run_in_terminal`, after asking a user who has no seats yet to choose some."""
    if isinstance(flags, RunFlags) and flags.trust_project:
        trust_project = True
    if flags.may_ask and not flags.models and not load_settings(find_root(), trust_project=trust_project).models:
        path = setup.init(choose_seats(), for_user=True)
        print(f"Saved to {path}; `rebut init` changes it.", file=sys.stderr)
    return run_in_terminal(flags, call)


def run_in_terminal(flags: ResumeFlags, call: ApiCall) -> int:
    """Makes the call, prints its result, and returns the exit code. A user at a terminal is asked what it waits for."""
    result = _run_with_progress(call, flags.api_options())
    if not flags.may_ask:
        print_result(result, as_json=flags.as_json)
        return result.exit_code
    while True:
        question = next((pending for pending in result.pending if pending.kind != "turn"), None)
        drafts = {}
        if question and question.kind == "approval":
            drafts = asyncio.run(questions.drafts_to_approve(result.run_id, question))
        print_result(result, as_json=False, drafts=drafts)
        later = _ask_and_resume(result.run_id, question) if question else _offer_next_step(result)
        if later is None:
            return result.exit_code
        result = later


def _run_with_progress(call: ApiCall, options: dict[str, Any]) -> Result[Any]:
    """After Ctrl-C or SIGTERM, the result is that of the interrupted run."""
    with progress_display() as display:
        try:
            return asyncio.run(_cancel_on_sigterm(call(**options, on_progress=display.update)))
        except (KeyboardInterrupt, asyncio.CancelledError):
            if not display.run_id:
                raise KeyboardInterrupt from None
    return asyncio.run(reading.show(display.run_id))


async def _cancel_on_sigterm(work: Coroutine[Any, Any, Result[Any]]) -> Result[Any]:
    task = asyncio.ensure_future(work)
    # There are no such handlers on Windows, nor off the main thread.
    with suppress(NotImplementedError, RuntimeError, ValueError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    return await task


def _ask_and_resume(run_id: str, question: Pending) -> Result[Any] | None:
    """The run's result once the user has answered. None if they do not."""
    while reply := _prompt("Your answer (Enter leaves the run waiting)"):
        if revisions.takes_correction(question) and _wants_to_revise(reply):
            later = _revise(run_id, reply)
        else:
            later = _try(partial(control.answer, run_id, question.step, reply))
        if later:
            return later
    return None


def _offer_next_step(result: Result[Any]) -> Result[Any] | None:
    # A pull request's code is not in the user's files.
    if isinstance(result.outcome, Team) and can_be_applied(result) and not result.outcome.pull_request:
        return _offer_to_apply(result)
    return _offer_to_accept(result)


def _offer_to_apply(result: Result[Any]) -> Result[Any] | None:
    """Shows a team's change, and asks what is to become of it. If the user corrects it, gives the revision's result."""
    assert result.outcome
    print_diff(diff_of(result, root=find_root()), whole=f"git diff {result.outcome.start[:12]} {result.outcome.branch}")
    while True:
        reply = _prompt("\nApply it to your files? y for yes, r to revise it, Enter to leave it on its branch")
        if reply.lower() in ("", "n", "no"):
            return None
        if reply.lower() in ("y", "yes"):
            print_application(asyncio.run(apply(result.run_id)))
            return None
        if _wants_to_revise(reply) and (later := _revise(result.run_id, reply)):
            return later


def _offer_to_accept(result: Result[Any]) -> Result[Any] | None:
    """Asks what is to become of a debate's draft. If the user corrects it, gives the revision's result."""
    decision = result.outcome
    if not (isinstance(decision, Decision) and result.status == "completed" and decision.status == "draft"):
        return None
    other_options = [option for option in decision.question.options if option != decision.decision]
    by_number = {str(number): option for number, option in enumerate(other_options, 1)}
    choices = "".join(f", {number} for {one_line(option, 40)}" for number, option in by_number.items())
    while True:
        reply = _prompt(f"\nAccept it? y for yes{choices}, r to revise it, Enter to keep the draft")
        if reply.lower() in ("", "n", "no"):
            return None
        if reply.lower() in ("y", "yes") or reply in by_number:
            accepted = asyncio.run(control.accept(result.run_id, option=by_number.get(reply)))
            print_accepted(accepted, as_json=False)
            return None
        if _wants_to_revise(reply) and (later := _revise(result.run_id, reply)):
            return later


def _wants_to_revise(reply: str) -> bool:
    return reply.lower() == "r" or revisions.typed_correction(reply) is not None


def _revise(run_id: str, reply: str) -> Result[Any] | None:
    """The result of the correction in `reply`. If that holds none, the user is asked for one."""
    correction = revisions.typed_correction(reply) or _prompt("What should change? (Enter goes back)")
    return _try(partial(revisions.revise, run_id, correction)) if correction else None


def _try(call: ApiCall) -> Result[Any] | None:
    """The call's result. If what the user typed cannot be used, says why and gives None."""
    try:
        return _run_with_progress(call, options={})
    except InputError as error:
        print(error, file=sys.stderr)
        return None


def _prompt(question: str) -> str:
    """The user's reply. Ctrl-C gives an empty one."""
    try:
        return str(typer.prompt(question, default="", show_default=False, err=True)).strip()
    except typer.Abort:
        return ""
