"""Posting a review on its pull request, and reading back what earlier reviews posted."""

import asyncio
from pathlib import Path

from rebut.api.options import Root
from rebut.api.project import find_run, open_driver
from rebut.core.errors import InputError
from rebut.core.posting import Posting
from rebut.core.results import FINISHED, Result
from rebut.engine.driver import Driver
from rebut.forges.errors import NotAllowed
from rebut.forges.locating import locate, open_forge
from rebut.forges.service import service_of
from rebut.posting.conversation import read_conversation
from rebut.posting.sending import post_review
from rebut.protocols.review.models import Review, ReviewInput

_MOST_RUNS_SEARCHED = 50


async def post(run: str, *, dry_run: bool = False, root: Root = None) -> Posting:
    """Posts a finished review on its pull request, and adds only what is not there. A failure is in `error`."""
    async with open_driver({"root": root}) as driver:
        found = await find_run(driver.journal, run, kind="review")
        return await _post_run(driver, found.run_id, dry_run=dry_run)


async def _post_run(driver: Driver, run_id: str, *, dry_run: bool) -> Posting:
    history = await driver.history(run_id)
    _, run_input = driver.assignment(history)
    if not isinstance(run_input, ReviewInput) or run_input.pull_request is None:
        raise InputError(f"Run {run_id} is not a review of a pull request.", "Start one with `rebut review --pr N`.")
    result = driver.result(run_id, history)
    if result.status == "cancelled":
        raise InputError(f"Run {run_id} was cancelled, so there is no review to post.")
    # A review that waits for more budget has an outcome: its findings so far.
    if result.outcome is None:
        raise InputError(f"Run {run_id} has not finished.", f"Go on with `rebut resume {run_id}`, and post it then.")
    root = driver.journal.root
    url = run_input.pull_request.url
    require_postable(root, url, dry_run=dry_run)
    forge = await asyncio.to_thread(open_forge, root, url)
    return await asyncio.to_thread(
        post_review,
        forge,
        result.outcome,
        run_id=run_id,
        change=run_input.change,
        caveats=history.caveats,
        dry_run=dry_run,
        has_token=bool(service_of(forge.address).token),
    )


def require_postable(root: Path, pull_request: str | int | None, *, dry_run: bool) -> None:
    """So that no review is paid for that cannot be posted."""
    if pull_request is None:
        raise InputError("--post needs a pull request.", "Name it with --pr.")
    if dry_run:
        return
    try:
        service_of(locate(root, pull_request)).require_token("post")
    except NotAllowed as error:
        raise InputError(str(error)) from None


async def with_posted_findings(root: Path, run_input: ReviewInput) -> ReviewInput:
    """Adds the findings and the dismissals that are on the pull request. With no token, no comment is Rebut's own."""
    pull_request = run_input.pull_request
    if pull_request is None or not service_of(locate(root, pull_request.url)).token:
        return run_input
    forge = await asyncio.to_thread(open_forge, root, pull_request.url)
    conversation = await asyncio.to_thread(read_conversation, forge, pull_request.folder)
    if not conversation.posted:
        return run_input
    from_file = [finding for finding in run_input.previous or [] if finding.fingerprint not in conversation.posted]
    previous = conversation.findings_to_recheck + from_file
    return run_input.model_copy(
        update={"previous": previous, "dismissed": conversation.dismissed | run_input.dismissed}
    )


async def with_posting(driver: Driver, run_input: ReviewInput, result: Result[Review]) -> Result[Review]:
    """What `--post` does with a review's result. One that has not finished is posted only by `rebut post`."""
    if result.preview:
        return await _with_preview(driver, run_input, result)
    if result.status not in FINISHED or result.outcome is None:
        return _with_warning(result, f"Nothing was posted. Once the review has finished: rebut post {result.run_id}")
    return result.model_copy(update={"posting": await _post_run(driver, result.run_id, dry_run=False)})


async def _with_preview(driver: Driver, run_input: ReviewInput, result: Result[Review]) -> Result[Review]:
    """A dry run calls no model, so it can show only a review that has been made already."""
    wanted = run_input.pull_request
    assert wanted is not None
    for run in await driver.journal.runs(limit=_MOST_RUNS_SEARCHED):
        if run.kind != "review" or run.status not in FINISHED:
            continue
        outcome = driver.result(run.run_id, await driver.history(run.run_id)).outcome
        reviewed = outcome.pull_request if outcome else None
        if reviewed and (reviewed.url, reviewed.head) == (wanted.url, wanted.head):
            return result.model_copy(update={"posting": await _post_run(driver, run.run_id, dry_run=True)})
    return _with_warning(
        result,
        "This head has not been reviewed, so there are no comments to show yet. To see them before they are posted, "
        f"run `rebut review --pr {wanted.url}` and then `rebut post last --dry-run`.",
    )


def _with_warning(result: Result[Review], warning: str) -> Result[Review]:
    return result.model_copy(update={"warnings": [*result.warnings, warning]})
