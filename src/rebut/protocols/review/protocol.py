"""A review: the checks run, reviewers inspect a change, and what they find is tested, merged and challenged.

This file has the order of the steps. What each agent is shown is in turns.py, and every verdict is in rules.py.
"""

from rebut.checks.commands import ExecutionPolicy
from rebut.checks.workspace import Workspace
from rebut.core.settings import Limits, Settings
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.recorder import WaitingForInput
from rebut.engine.run import Run
from rebut.protocols.review import rules
from rebut.protocols.review.candidates import MissingFindings, ReviewSoFar
from rebut.protocols.review.documents import save_sarif, write_report
from rebut.protocols.review.inspection import inspect_change
from rebut.protocols.review.judging import judge_all
from rebut.protocols.review.merging import merge_by_cause, unmerged
from rebut.protocols.review.models import Change, Review, ReviewInput, StoppedBy
from rebut.protocols.review.panel import first_reviewers, integration_reviewer, specialists
from rebut.protocols.review.parts import ChangeParts
from rebut.protocols.review.previous import carry_over
from rebut.protocols.review.project_checks import run_project_checks
from rebut.protocols.review.recheck import recheck
from rebut.sandbox.isolation import find_sandbox
from rebut.text.strings import listed


async def review(run: Run, run_input: ReviewInput) -> Review:
    """Reviews a change. It passes if it broke no check, no reviewer was absent and the result has no `blockers`."""
    change = run_input.change
    run = run.at(change.after, base=change.before, last_commit=change.base_commit)
    so_far = ReviewSoFar(missing=MissingFindings(still_open=run_input.previous or []))
    if run_input.pull_request and run_input.pull_request.state != "open":
        await run.warn(f"The pull request is {run_input.pull_request.state}. It was reviewed at its last head.")
    try:
        policy = await _policy_for_tests(run, run_input)
        if policy and not run_input.has_passed_checks:
            so_far.checks = await run_project_checks(run, change, policy)
        parts = ChangeParts(run, run_input, so_far.checks)
        await inspect_change(run, run_input, policy, parts, so_far)
        candidates = await merge_by_cause(run, so_far.readings, run_input.dismissed)
        so_far.candidates, so_far.missing = await carry_over(run, run_input, policy, candidates)
        await judge_all(run, run_input, policy, parts, so_far.candidates)
    except WaitingForInput as waiting:
        # A run that this one is a part of has an outcome of another kind.
        if waiting.is_for_budget and not run.scope:
            waiting.so_far = await _report(run, run_input, so_far, stopped_by="budget")
        raise
    met_deadline = rules.lacks_an_answer(so_far) and await run.status.is_late("late")
    return await _report(run, run_input, so_far, stopped_by="deadline" if met_deadline else None)


async def _policy_for_tests(run: Run, run_input: ReviewInput) -> ExecutionPolicy | None:
    """How the project's checks and the tests that reviewers write are to be run. None if they cannot be."""
    change = run_input.change
    if not change.files or change.is_prose:
        return None
    if not change.after:
        await run.warn("No finding could be reproduced: that needs a git repository that the change applies to.")
        return None
    await _keep_trees(run, change)
    if run.settings.no_run:
        await run.warn("No check or test was run, so no finding could be reproduced: --no-run was given.")
        return None
    why_no_sandbox = await run.step("sandbox", None, str, lambda: find_sandbox()[1])
    if why_no_sandbox and not run_input.unsandboxed:
        await run.warn(f"No finding could be reproduced. {why_no_sandbox}")
        if run_input.pull_request and run_input.pull_request.is_fork:
            await run.tell("A fork's code runs only in a sandbox, even with --allow-unsandboxed.")
        return None
    if why_no_sandbox:
        await run.warn("Reviewers' tests were run with no sandbox, as --allow-unsandboxed permits.")
    return ExecutionPolicy(start=change.commit, checks=run.settings.checks, unsandboxed=run_input.unsandboxed)


async def _keep_trees(run: Run, change: Change) -> None:
    """Gives each side of the change a git ref, so that it is still there when the run resumes."""
    trees = {"before": change.before, "after": change.after}
    trees = {side: tree for side, tree in trees.items() if tree}

    def keep(workspace: Workspace) -> list[str]:
        return [workspace.keep_tree(tree, f"{side}-{tree[:8]}") for side, tree in trees.items()]

    await run.project.with_trees("keep", trees, list[str], keep)


async def _report(run: Run, run_input: ReviewInput, so_far: ReviewSoFar, *, stopped_by: StoppedBy | None) -> Review:
    candidates = unmerged(so_far.readings) if so_far.candidates is None else so_far.candidates
    result = rules.conclude(run_input, so_far, candidates, fail_on=run.settings.review.fail_on, stopped_by=stopped_by)
    # A warning is for good, and a review that waits for more budget may yet read the rest.
    if result.unread and stopped_by != "budget":
        await run.warn(f"Not reviewed: {listed(result.unread, 20)}.")
    if result.masked:
        await run.warn(f"Secrets or control characters were hidden from reviewers in {listed(result.masked, 20)}.")
    if result.summarised:
        await run.warn(f"Only summarised for reviewers: {listed(result.summarised, 20)}.")
    if not run_input.is_phase:
        await write_report(run, run_input, result)
    return result


def forecast(settings: Settings, run_input: ReviewInput) -> Forecast:
    reviewers = first_reviewers(run_input, settings, settings.review.depth or "full")
    seats = {reviewer.lens: settings.seat_for(reviewer.role, reviewer.place) for reviewer in reviewers}
    for specialist in specialists(settings):
        if specialist.lens not in seats and not run_input.one_reviewer:
            seats[f"{specialist.lens}, if called"] = settings.seat_for(specialist.role, specialist.place)
    if settings.review.depth == "auto" and (integration := integration_reviewer(run_input, settings)):
        seats[integration.lens] = settings.seat_for(integration.role, integration.place)
    most_calls = 5 * len(seats)
    seats["refuter"] = settings.seat_for("refuter")
    return Forecast(seats, fewest_calls=len(reviewers), most_calls=most_calls)


REVIEW = Protocol(
    kind="review",
    version=3,
    added_steps=("mend", "merge", "integration"),
    recheck=recheck,
    input_type=ReviewInput,
    outcome=Review,
    run=review,
    forecast=forecast,
    caps=Limits(max_calls=2000, max_tokens=30_000_000, deadline=3600),
    at_home=save_sarif,
)
