"""Adversarial planning: draft a plan, review and refine it, have it validated, and put it to the user."""

from collections.abc import Sequence

from rebut.core.settings import Settings
from rebut.engine.protocol import DEFAULT_LIMITS, Forecast, Protocol
from rebut.engine.run import Run
from rebut.forges.linked_issues import Links, follow_links
from rebut.protocols.plan import revision, rules
from rebut.protocols.plan.approval import approve, publish
from rebut.protocols.plan.assumptions import with_todays_support
from rebut.protocols.plan.drafting import draft
from rebut.protocols.plan.entries import JournalEntries
from rebut.protocols.plan.models import Plan, PlanInput
from rebut.protocols.plan.passes import conclude, refine, save_drafts, validate
from rebut.protocols.plan.recheck import recheck
from rebut.protocols.plan.review_loop import ReviewLoop
from rebut.protocols.plan.revision import Corrector
from rebut.protocols.plan.turns import PLACES, Turns
from rebut.protocols.shared.corrections import CORRECTION, origin_of


async def plan(run: Run, run_input: PlanInput) -> Plan:
    """Drafts a plan, or takes the user's own, and has a reviewer try to break it."""
    links = await read_links(run, run_input)
    turns = await gather_context(run, run_input, links)
    result = await draft(run, turns, run_input)
    if not result.text:
        return result
    entries = JournalEntries(run, result, links)
    await entries.add_draft(result.text, validation=rules.planned_validation(run.settings, run_input))

    loop = ReviewLoop.over(run, turns, result, plans_file=run_input.draft_name)
    await review_and_refine(run, loop, entries, review_only=run_input.review_only)
    await validate_and_refine(run, loop, entries, run_input)
    await loop.confirm_fixes()
    if loop.diffs:
        await entries.add_revised(loop.text)

    result = await conclude(result, loop, review_only=run_input.review_only)
    await save_drafts(run, result)
    if run_input.review_only or not result.reviews:
        return result
    return await approve(run, run_input, result, Corrector(run, run_input, turns, entries))


async def revise(run: Run, run_input: PlanInput, earlier: Plan) -> Plan:
    """Makes the user's correction to an earlier run's plan, and puts the result to them."""
    assert run_input.revision is not None
    document = run_input.earlier_documents.get("plan")
    origin = origin_of(run_input.revision, earlier, document)
    links = await read_links(run, run_input)
    turns = await gather_context(run, run_input, links, revising=origin["earlier_runs"])
    corrector = Corrector(run, run_input, turns, JournalEntries(run, earlier, links))

    assumptions = await with_todays_support(run, earlier)
    has_lost_support = [each.status for each in assumptions] != [each.status for each in earlier.assumptions]
    # The earlier run's caveats are about that run. Those that are about the plan are worked out again.
    caveats = await run.status.caveats("caveats")
    taken_up = earlier.model_copy(update=origin | {"assumptions": assumptions, "caveats": caveats})
    constraints = run_input.all_constraints(run.user.amendments)
    result = await corrector.correct(
        taken_up, run_input.revision.correction, document, constraints=constraints, has_lost_support=has_lost_support
    )
    if result is None:
        return Plan(title=earlier.title, absent=corrector.absent)
    if not result.reviews:
        return result
    return await approve(run, run_input, result, corrector)


async def read_links(run: Run, run_input: PlanInput) -> Links:
    """Reads the GitHub issues and pull requests that the request, or the user's draft, links to."""
    links = await run.project.in_folder(
        "links", None, Links, lambda root: follow_links(root, run_input.request, run_input.draft)
    )
    for warning in links.warnings:
        await run.warn(warning)
    return links


async def gather_context(run: Run, run_input: PlanInput, links: Links, *, revising: Sequence[str] = ()) -> Turns:
    """Finds the code and the earlier plans that bear on the request, and returns turns that show them."""
    openings = [text[:300] for text in links.texts.values()]
    retrieved = await run.memory.context_for(" ".join([run_input.query, *openings]), revising=revising)
    may_run = await run.project.may_run_experiments("may-run-experiments")
    return Turns.about(run, run_input, retrieved.with_given(links.texts), may_run_experiments=may_run)


async def review_and_refine(run: Run, loop: ReviewLoop, entries: JournalEntries, *, review_only: bool) -> None:
    """Reviews and refines until a review is clean, an agent is absent or the passes run out."""
    for number in range(1, run.settings.plan.passes + 1):
        review = await loop.review(number)
        if review is None:
            return
        await entries.add_review(review, number)
        to_answer = rules.unanswered_or_blocking(loop.findings.values(), loop.dispositions)
        if review_only or not to_answer:
            return
        all_answered = await refine(f"refine/{number}", loop, entries, to_answer)
        if not all_answered:
            return


async def validate_and_refine(run: Run, loop: ReviewLoop, entries: JournalEntries, run_input: PlanInput) -> None:
    """Has the validator, if there is one, review the final plan, and the planner answer what it finds."""
    # A step, because seats can be replaced on resume.
    planned = await run.step("validate/planned", None, str, lambda: rules.planned_validation(run.settings, run_input))
    if run_input.review_only or not loop.reviews:
        return
    if await validate(loop, entries, planned):
        await refine("refine/validator", loop, entries, rules.unanswered(loop.findings.values(), loop.dispositions))


def forecast(settings: Settings, run_input: PlanInput) -> Forecast:
    roles = ["reviewer"]
    fewest_calls = 1
    most_calls = 1
    if not run_input.review_only:
        roles = ["planner", "reviewer"]
        # Each pass is a review, a refinement and a second try at its edits. Then the reviewer confirms the last fixes.
        most_calls = 3 * settings.plan.passes + 1
    if not run_input.draft:
        roles = ["planner", "reviewer"]
        # The draft, which the planner may have to correct once.
        fewest_calls += 1
        most_calls += 2
    if rules.planned_validation(settings, run_input) == "due":
        roles.append("validator")
        # The validation, whose findings the planner may have to answer, with a second try at its edits.
        fewest_calls += 1
        most_calls += 3
    seats = {role: settings.seat_for(role, PLACES[role]) for role in roles}
    return Forecast(seats, fewest_calls=fewest_calls, most_calls=most_calls)


def forecast_revision(settings: Settings, run_input: PlanInput, earlier: Plan) -> Forecast:
    seats = forecast(settings, run_input).seats
    # The edit, again after a message, with a second try; the review; a refinement with a second try; the rulings.
    most_calls = 8 if "validator" in seats else 7
    return Forecast(seats, fewest_calls=1, most_calls=most_calls)


PLAN = Protocol(
    kind="plan",
    version=2,
    added_steps=("reedit", CORRECTION),
    input_type=PlanInput,
    outcome=Plan,
    run=plan,
    forecast=forecast,
    revise=revise,
    prepare_revision=revision.prepare,
    forecast_revision=forecast_revision,
    caps=DEFAULT_LIMITS.model_copy(update={"max_calls": 600, "deadline": 3600}),
    recheck=recheck,
    publish_draft=publish,
)
