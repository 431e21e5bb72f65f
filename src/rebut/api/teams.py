"""Starting a team."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from rebut.api.handoff import find_review
from rebut.api.options import RunOptions, as_list, check_keywords
from rebut.api.project import open_driver
from rebut.api.review_handover import FinishedReview, input_for_fixes, settings_for_fixes
from rebut.api.settings import load_run_settings, with_executor_timeout
from rebut.api.start import read_common_input, start_run
from rebut.api.ticked_tasks import require_an_open_task
from rebut.checks.commands import UNSANDBOXED_HINT
from rebut.core.errors import InputError
from rebut.core.results import FINISHED, Result
from rebut.engine.driver import Driver
from rebut.protocols.review.models import ReviewInput
from rebut.protocols.team.models import Team, TeamInput
from rebut.protocols.team.protocol import TEAM
from rebut.repo.trees import Repository
from rebut.sandbox.isolation import find_sandbox
from rebut.text.encoding import checked_input
from rebut.text.masks import mask

MAX_CHECKS = 20
_MAX_CHECK_CHARS = 20_000


async def team(
    task: str | None = None,
    *,
    checks: Sequence[str] = (),
    base: str | None = None,
    document: bool = False,
    confirm_criteria: bool = False,
    allow_unsandboxed: bool = False,
    **shared: Unpack[RunOptions],
) -> Result[Team]:
    """Has a lead, an executor and a reviewer deliver a tested change on a branch of its own, or a document.

    With `confirm_criteria`, the run waits for the lead's criteria to be approved or corrected before any work.
    With a review's run as `from_`, the team fixes its open findings, and `task` may be left out.
    """
    check_keywords(shared, RunOptions)
    if document and (checks or base):
        raise InputError("A document has no checks and no base.", "Leave out --check and --base, or --document.")
    async with open_driver(shared) as driver:
        root = driver.journal.root
        review = None if document else await _review_to_fix(driver, shared.get("from_"), has_task=bool(task))
        if review:
            base_commit = Repository(root).require_commit(base) if base else ""
            run_input = await input_for_fixes(
                root, review, task=task or "", checks=clean_checks(checks), base=base_commit, options=shared
            )
            refuse_fork_without_sandbox(run_input, allow_unsandboxed=allow_unsandboxed)
            require_git_and_sandbox(root, shared, has_checks=True, allow_unsandboxed=allow_unsandboxed)
            update = {"unsandboxed": allow_unsandboxed, "confirm_criteria": confirm_criteria}
            settings = settings_for_fixes(root, review, shared)
            return await start_run(driver, TEAM, run_input.model_copy(update=update), settings, shared)

        common = await read_common_input(driver, task, shared, what="task")
        if not task:
            require_an_open_task(common, plan_files=[])
        settings = with_executor_timeout(load_run_settings(root, shared, runs_commands=not document))
        if document:
            run_input = TeamInput(**dict(common), document=True)
        else:
            checks = clean_checks(checks)
            require_git_and_sandbox(
                root, shared, has_checks=bool(checks or settings.checks), allow_unsandboxed=allow_unsandboxed
            )
            base_commit = Repository(root).require_commit(base) if base else ""
            run_input = TeamInput(**dict(common), checks=checks, base=base_commit, unsandboxed=allow_unsandboxed)
        run_input = run_input.model_copy(update={"confirm_criteria": confirm_criteria})
        return await start_run(driver, TEAM, run_input, settings, shared)


async def _review_to_fix(driver: Driver, name: str | Path | None, *, has_task: bool) -> FinishedReview | None:
    """The review that `--from` names. With nothing to fix, it is only background to the user's own task."""
    run = await find_review(driver, name) if name else None
    if run is None:
        return None
    result = await driver.collect(run.run_id)
    if result.status not in FINISHED or result.outcome is None:
        remedy = "Review it again." if result.status == "cancelled" else f"`rebut resume {run.run_id}` goes on."
        raise InputError(f"Run {run.run_id} (review, {run.status}) has no findings to hand over yet.", remedy)
    history = await driver.history(run.run_id)
    run_input = ReviewInput.model_validate(history.started.brief)
    review = FinishedReview(run_id=run.run_id, history=history, run_input=run_input, outcome=result.outcome)
    if not review.leaves_work and not has_task:
        raise InputError(f"Run {run.run_id} left nothing to fix.", "Give the team a task.")
    return review if review.leaves_work else None


def refuse_fork_without_sandbox(run_input: TeamInput, *, allow_unsandboxed: bool) -> None:
    pull_request = run_input.review.pull_request if run_input.review else None
    if allow_unsandboxed and pull_request and pull_request.is_fork:
        raise InputError("A fork's code is never run without a sandbox.", "Leave out --allow-unsandboxed.")


def clean_checks(checks: Sequence[str]) -> list[str]:
    """The commands given with `--check`. One that holds a secret is refused, since it could not run masked."""
    commands = [checked_input(command, "check", _MAX_CHECK_CHARS) for command in as_list(checks)]
    if len(commands) > MAX_CHECKS:
        raise InputError(f"There are {len(commands)} checks; the limit is {MAX_CHECKS}.")
    if any(mask(command) != command for command in commands):
        raise InputError("A check holds what looks like a secret, and checks are recorded.", "Use a made-up value.")
    return commands


def require_git_and_sandbox(root: Path, options: RunOptions, *, has_checks: bool, allow_unsandboxed: bool) -> None:
    """A run that changes code needs git, and needs a sandbox if it will run checks on this machine."""
    Repository(root)  # Outside git, this raises an error that says so.
    runs_here = not (options.get("remote") or options.get("dry_run"))
    if runs_here and has_checks and not allow_unsandboxed:
        require_sandbox()


def require_sandbox() -> None:
    _, why_no_sandbox = find_sandbox()
    if why_no_sandbox:
        raise InputError(why_no_sandbox, UNSANDBOXED_HINT)
