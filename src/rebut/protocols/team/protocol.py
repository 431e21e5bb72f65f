"""A team: a lead, an executor and a reviewer deliver one change to the code, or one document.

The steps that the three take are `TeamLoop.deliver`, at the top of loop.py, which a workflow runs for each of its
phases too. What each agent is shown is in turns.py, and every verdict is in rules.py.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rebut.core.settings import Limits, Settings
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.run import Run
from rebut.protocols.shared.work_branch import open_work_branch
from rebut.protocols.team.change_tester import ChangeTester
from rebut.protocols.team.code_deliverable import CodeDeliverable
from rebut.protocols.team.deliverable import MAX_FIX_ATTEMPTS, Deliverable
from rebut.protocols.team.document_deliverable import DocumentDeliverable
from rebut.protocols.team.documents import write_report
from rebut.protocols.team.finding_tests import FindingTests
from rebut.protocols.team.fix_models import HandedReview
from rebut.protocols.team.fixing import TESTS_STAY, FixDeliverable, FixLoop
from rebut.protocols.team.loop import TeamLoop
from rebut.protocols.team.mailbox import Mailbox, reports_folder
from rebut.protocols.team.models import MAX_REVIEWS, Team, TeamInput
from rebut.protocols.team.recheck import recheck
from rebut.protocols.team.revision import RevisionLoop, prepare_revision
from rebut.protocols.team.rules import tasks_done_by_user
from rebut.protocols.team.turns import PLACES, personas_for, request_prompt


async def team(run: Run, run_input: TeamInput) -> Team:
    """Has the three agents make the deliverable. It may be released only if the result has a `stamp`."""
    loop = FixLoop if run_input.review else TeamLoop
    return await _deliver(run, run_input, partial(loop, confirms_criteria=run_input.confirm_criteria))


async def revise(run: Run, run_input: TeamInput, earlier: Team) -> Team:
    """Has them go on from an earlier run's result, with the user's correction."""
    assert run_input.revision
    return await _deliver(run, run_input, partial(RevisionLoop, revision=run_input.revision, earlier=earlier), earlier)


async def _deliver(
    run: Run, run_input: TeamInput, new_loop: Callable[..., TeamLoop], earlier: Team | None = None
) -> Team:
    if run_input.document:
        deliverable = await _begin_document(run, run_input)
    else:
        deliverable = await _begin_code(run, run_input, earlier)
    mailbox = Mailbox(run, reports_folder(run, run_input.request))
    constraints = run_input.all_constraints(run.user.amendments)
    scenarios = run_input.inherited.scenarios if run_input.inherited else []

    # Assign; then submit and review until the three agree or the lead has to decide.
    loop = new_loop(deliverable, mailbox, run_input.request, constraints, scenarios)
    result = await loop.deliver()

    if isinstance(deliverable, FixDeliverable):
        result = await deliverable.with_fixes(result, loop.work)
    if isinstance(deliverable, CodeDeliverable):
        result = await _finish_branch(run, deliverable, result)
    if result.tasks:
        result = result.model_copy(update={"tasks": tasks_done_by_user(run_input.inherited) + result.tasks})
        await write_report(run, run_input, result, mailbox.folder)
    return result


async def _begin_document(run: Run, run_input: TeamInput) -> Deliverable:
    retrieved = await run.memory.context_for(run_input.query)
    return DocumentDeliverable(
        run=run,
        shared_prompt=request_prompt(run_input, run.user.amendments, retrieved),
        personas=personas_for(run.settings),
    )


async def _begin_code(run: Run, run_input: TeamInput, earlier: Team | None) -> Deliverable:
    """Opens the branch that the executor commits to, which runs the project's checks once before any work."""
    if run_input.review:
        return await _begin_fixes(run, run_input, run_input.review, earlier)
    work_branch = await open_work_branch(run, run_input)
    if run_input.base:
        run = work_branch.reading(run, work_branch.tree, base=work_branch.tree)
    retrieved = await run.memory.context_for(run_input.query)
    return CodeDeliverable(
        run=run,
        shared_prompt=request_prompt(run_input, run.user.amendments, retrieved),
        personas=personas_for(run.settings),
        work_branch=work_branch,
        tester=ChangeTester(work_branch),
        query=run_input.query,
    )


async def _begin_fixes(run: Run, run_input: TeamInput, review: HandedReview, earlier: Team | None) -> Deliverable:
    """Opens the branch at the code that was reviewed, and commits the findings' tests to it."""
    has_proofs = any(finding.status == "reproduced" for finding in review.findings)
    if earlier and has_proofs:
        run.recorder.report("noting", TESTS_STAY)
    work_branch = await open_work_branch(run, run_input, has_own_tests=has_proofs)
    run = work_branch.reading(run, work_branch.tree, base=work_branch.tree)
    finding_tests = FindingTests(run=run, work_branch=work_branch, findings=review.findings)
    await finding_tests.put_on_branch()
    retrieved = await run.memory.context_for(run_input.query)
    return FixDeliverable(
        run=run,
        shared_prompt=request_prompt(run_input, run.user.amendments, retrieved, finding_tests.kept),
        personas=personas_for(run.settings),
        work_branch=work_branch,
        tester=ChangeTester(work_branch),
        query=run_input.query,
        review=review,
        finding_tests=finding_tests,
        executor_prompt=request_prompt(run_input, run.user.amendments, retrieved, finding_tests.kept, shows_tests=True),
        named_tests={fix.id: fix.tests[0] for fix in earlier.fixes if fix.tests} if earlier else {},
    )


async def _finish_branch(run: Run, deliverable: CodeDeliverable, result: Team) -> Team:
    """The result with the branch, its commits and the files changed, if anything was committed."""
    work_branch = deliverable.work_branch
    await work_branch.finish(run)
    start = work_branch.policy.start
    if work_branch.commit == start:
        return result
    files = {file.path: file.status for file in await deliverable.changes("delivered", work_branch.tree)}
    return result.model_copy(
        update={"branch": work_branch.branch, "start": start, "commit": work_branch.commit, "files": files}
    )


def forecast(settings: Settings, run_input: TeamInput) -> Forecast:
    seats = {role: settings.seat_for(role, place) for role, place in PLACES.items()}
    calls_to_assign = 0 if run_input.review else 1
    calls_for_proof = 1 if run_input.review else 0
    lead_calls = calls_to_assign + 2  # To arbitrate and to confirm too.
    submissions = MAX_REVIEWS + 1  # One for each review, and one after the lead's decision.
    executor_calls = submissions * (MAX_FIX_ATTEMPTS + 1) + calls_for_proof
    return Forecast(seats, fewest_calls=calls_to_assign + 2, most_calls=lead_calls + MAX_REVIEWS + executor_calls)


def forecast_revision(settings: Settings, run_input: TeamInput, earlier: Team) -> Forecast:
    """The lead assigns nothing, unless the earlier run has no assignment."""
    whole_run = forecast(settings, run_input)
    return replace(whole_run, fewest_calls=2) if earlier.tasks else whole_run


TEAM = Protocol(
    kind="team",
    version=3,
    added_steps=("reassign", "triage"),
    recheck=recheck,
    input_type=TeamInput,
    outcome=Team,
    run=team,
    revise=revise,
    prepare_revision=prepare_revision,
    forecast_revision=forecast_revision,
    forecast=forecast,
    caps=Limits(max_calls=400, max_tokens=15_000_000, deadline=7200),
    waits_after_timeout=True,
)
