"""`review --fix`: once the review has finished, a team is started on what it found.

They are two runs, so that the review stands whatever becomes of the fixes, and the team is one like any other.
"""

import asyncio
from typing import Any

from rebut.api.options import ResumeOptions, Root, RunOptions, settings_layer
from rebut.api.project import open_driver
from rebut.api.review_handover import NEEDS_A_TREE, FinishedReview, input_for_fixes, settings_for_fixes
from rebut.api.start import start_run
from rebut.api.teams import require_git_and_sandbox
from rebut.config import checked_layer
from rebut.core.errors import InputError
from rebut.core.results import Result
from rebut.core.settings import Limits, Settings
from rebut.engine.budget import Budget
from rebut.engine.driver import Driver
from rebut.engine.preview import preview
from rebut.engine.seat_pool import SeatPool
from rebut.journal.history import History
from rebut.journal.store import AlreadyOwned
from rebut.protocols.review.models import Review, ReviewInput
from rebut.protocols.team.fix_models import HandedReview
from rebut.protocols.team.models import TeamInput
from rebut.protocols.team.protocol import TEAM


def require_fixable(driver: Driver, run_input: ReviewInput, settings: Settings, options: RunOptions) -> None:
    """Refuses, before the review spends anything, what would keep the team from starting."""
    if settings.no_run:
        raise InputError(
            "--fix runs the findings' tests and the checks, which --no-run forbids.",
            "Leave out one of the two. After the review, `rebut team --from last` fixes what it found.",
        )
    if options.get("detach"):
        raise InputError(
            "--fix starts the team from here, so it cannot be detached.",
            "When the review has finished, run `rebut team --from RUN --remote --detach`.",
        )
    if run_input.change.files and not run_input.change.after:
        raise InputError(NEEDS_A_TREE, "Leave out --fix.")
    require_git_and_sandbox(driver.journal.root, options, has_checks=True, allow_unsandboxed=run_input.unsandboxed)
    if not (options.get("dry_run") or options.get("remote")):
        SeatPool(settings, driver.seats).check(TEAM.forecast(settings, _any_team(run_input)).seats.values())


async def with_team_in_preview(
    driver: Driver, result: Result[Any], run_input: ReviewInput, settings: Settings
) -> Result[Any]:
    """A review's dry run, with the team's seats and with the most that the team could add."""
    seat_pool = SeatPool(settings, driver.seats)
    team = (await asyncio.to_thread(preview, driver.journal.root, TEAM, _any_team(run_input), seat_pool)).preview
    review = result.preview
    assert review and team
    cost = None
    if review.cost_usd and team.cost_usd:
        cost = (review.cost_usd[0], round(review.cost_usd[1] + team.cost_usd[1], 4))
    both = {
        "seats": review.seats | {f"{role} of the team that fixes": seat for role, seat in team.seats.items()},
        "windows": review.windows | team.windows,
        "calls": (review.calls[0], review.calls[1] + team.calls[1]),
        "cost_usd": cost,
    }
    return result.model_copy(update={"preview": review.model_copy(update=both)})


def _any_team(run_input: ReviewInput) -> TeamInput:
    """Enough of a team's input to say who would sit, before anything has been found."""
    request = " ".join(run_input.files_sent[:20])
    return TeamInput(request=request, sources=run_input.sources, review=HandedReview(run_id="", findings=[]))


async def fix_if_asked(driver: Driver, result: Result[Any], options: ResumeOptions) -> Result[Any]:
    """For a finished review that was given `--fix`, its team's result. Any other result is returned as it is.

    The team is started, or resumed if it has been, so this may be called again after a crash at any point.
    """
    if not isinstance(result.outcome, Review) or result.status in ("waiting", "running"):
        return result
    history = await driver.history(result.run_id)
    run_input = ReviewInput.model_validate(history.started.brief)
    if not run_input.fix:
        return result
    review = FinishedReview(run_id=result.run_id, history=history, run_input=run_input, outcome=result.outcome)
    if not review.leaves_work:
        return _with_note(result, "There is nothing to fix, so no team was started.")
    if result.status == "inconclusive":
        return _with_note(result, f"No team was started. To fix what it did find: rebut team --from {result.run_id}")

    try:
        # Whoever owns the review starts its team, so two processes cannot start one each.
        async with driver.journal.own(result.run_id):
            team = await _start_or_resume(driver, review, options)
    except AlreadyOwned:
        return _with_note(result, "Another process is at work on its fixes.")
    except InputError as error:
        return _with_note(result, f"Nothing is fixed yet. {error} To go on: rebut resume {result.run_id}")
    return team.model_copy(update={"review": result})


async def _start_or_resume(driver: Driver, review: FinishedReview, options: ResumeOptions) -> Result[Any]:
    root = driver.journal.root
    yes = options.get("yes", False) or review.history.yes
    if team_id := await _team_started_by(driver, review.run_id):
        changes = checked_layer(settings_layer(options), "the options given")
        given = Limits.model_validate(changes.get("limits", {}))
        limits = _limits_left(review.history, given).model_dump(include=given.model_fields_set)
        return await driver.resume(team_id, changes | {"limits": limits} if limits else changes, yes=yes)

    settings = settings_for_fixes(root, review, options)
    settings = settings.model_copy(update={"limits": _limits_left(review.history, settings.limits)})
    run_input = await input_for_fixes(root, review, task="", checks=review.run_input.fix_checks, base="", options={})
    assert run_input.review
    update = {
        "review": run_input.review.model_copy(update={"is_automatic": True}),
        "unsandboxed": review.run_input.unsandboxed,
    }
    where: RunOptions = {"yes": yes, "remote": bool(review.history.submitted)}
    return await start_run(driver, TEAM, run_input.model_copy(update=update), settings, where)


def _limits_left(review: History, limits: Limits) -> Limits:
    """The user's caps and deadline, less what the review has used."""
    left = Budget(review, limits).left()
    if limits.deadline:
        left["deadline"] = limits.deadline - review.active_seconds
    for name, amount in left.items():
        is_free_of_charge = name == "max_cost" and limits.max_cost == 0
        if amount <= 0 and not is_free_of_charge:
            raise InputError(f"The review used all of --{name.replace('_', '-')}.", "Give a higher one.")
    return Limits.model_validate(limits.model_dump() | left)


async def team_started_by(review_id: str, *, root: Root) -> str:
    """The id of the team that `--fix` started after this review. Empty if there is none."""
    async with open_driver({"root": root}) as driver:
        return await _team_started_by(driver, review_id)


async def _team_started_by(driver: Driver, review_id: str) -> str:
    for run_id, _, started in await driver.journal.starts_of(TEAM.kind):
        handed = started.brief.get("review") or {}
        if handed.get("run_id") == review_id and handed.get("is_automatic"):
            return run_id
    return ""


def _with_note(result: Result[Any], note: str) -> Result[Any]:
    return result.model_copy(update={"warnings": [*result.warnings, note]})
