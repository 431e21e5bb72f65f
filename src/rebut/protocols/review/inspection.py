"""Reviewers read the change, part by part, and each finding's quote is looked up in it."""

from rebut.checks.commands import ExecutionPolicy
from rebut.core.results import Absence
from rebut.engine.run import Run
from rebut.engine.turns.parallel import in_parallel
from rebut.engine.turns.turn import Turn
from rebut.protocols.review import turns
from rebut.protocols.review.candidates import Reading, ReviewSoFar
from rebut.protocols.review.guidance import Guidance
from rebut.protocols.review.locating import locate_findings
from rebut.protocols.review.mending import test_and_mend
from rebut.protocols.review.messages import show_messages
from rebut.protocols.review.models import Depth, ReviewInput
from rebut.protocols.review.panel import (
    GENERAL,
    INTEGRATION,
    Reviewer,
    choose_depth,
    first_reviewers,
    integration_reviewer,
    referred_reviewers,
)
from rebut.protocols.review.parts import ChangeParts
from rebut.protocols.review.replies import Inspection


async def inspect_change(
    run: Run, run_input: ReviewInput, policy: ExecutionPolicy | None, parts: ChangeParts, so_far: ReviewSoFar
) -> None:
    """Adds each reviewer's readings to `so_far`.

    They work in parallel. Only the integration reviewer sees others' findings, so that it looks elsewhere.
    """
    if all(file.unread for file in run_input.change.files):
        return
    is_auto = await run.step("depth", None, bool, lambda: _depth_of(run) == "auto")

    async def read_as(reviewers: list[Reviewer]) -> None:
        assigned = []
        for reviewer in reviewers:
            assigned += await _assign_parts(run, run_input, reviewer, parts, so_far, with_tests=policy is not None)
        await in_parallel(
            _read(run, run_input, policy, reading, turn, among=len(assigned)) for reading, turn in assigned
        )

    await read_as(first_reviewers(run_input, run.settings, "auto" if is_auto else "full"))
    referrals = [(referral, reading.paths) for reading in so_far.readings for referral in reading.referrals]
    later = referred_reviewers(run.settings, referrals)
    if is_auto and (integration := await _integration_reviewer(run, run_input)):
        later.append(integration)
    await read_as(later)


async def _integration_reviewer(run: Run, run_input: ReviewInput) -> Reviewer | None:
    reviewer = integration_reviewer(run_input, run.settings)
    if reviewer is None:
        return None

    def is_able() -> bool:
        # Its work is to use the change, which takes tools.
        seat = run.seat(reviewer.role, reviewer.place)
        return seat.traits.tools and not seat.traits.small and seat._expects(f"inspect/{INTEGRATION}")

    return reviewer if await run.step(f"inspect/{INTEGRATION}/able", None, bool, is_able) else None


def _depth_of(run: Run) -> Depth:
    if run.status.has_done("inspect/correctness/room"):
        # The run began with the full panel, before Rebut was upgraded.
        return "full"
    return choose_depth(run.settings, run.seat("reviewer"))


async def _assign_parts(
    run: Run, run_input: ReviewInput, reviewer: Reviewer, parts: ChangeParts, so_far: ReviewSoFar, *, with_tests: bool
) -> list[tuple[Reading, Turn[Inspection]]]:
    """A reading and its turn for each part that the reviewer is to read, and has not been given already."""
    name = f"inspect/{reviewer.lens}"
    if reviewer.lens == INTEGRATION:
        all_parts = await parts.whole_for_seat(name, reviewer.role, reviewer.place)
        found = [raised for reading in so_far.readings for raised in reading.raised if not raised.withdrawal]
    else:
        all_parts = await parts.for_seat(name, reviewer.role, reviewer.place)
        found = []
    may_refer = reviewer.lens == GENERAL and not run_input.one_reviewer
    assigned = []
    for number, part in enumerate(all_parts, 1):
        step = f"{name}/part-{number}" if len(all_parts) > 1 else name
        paths = list(dict.fromkeys(file.path for file in part if not file.unread))
        is_wanted = reviewer.paths is None or not reviewer.paths.isdisjoint(paths)
        if not is_wanted or any(reading.step == step for reading in so_far.readings):
            continue
        summarised = {file.path: file.summarised_as for file in part if file.summarised_as}
        guidance = await parts.guidance_for(paths) if with_tests else Guidance()
        test_command = run.settings.review.test_command if with_tests else ""
        no_runner = [] if test_command else guidance.no_runner
        reading = Reading(reviewer=reviewer, step=step, paths=paths, summarised=summarised, no_runner=no_runner)
        so_far.readings.append(reading)
        turn = turns.inspect(
            step,
            await parts.prompt_for(part),
            reviewer,
            persona=run.settings.personas.get("reviewer", ""),
            scenarios=run_input.scenarios,
            found=found,
            guides=guidance.guides,
            test_command=test_command,
            may_refer=may_refer,
            wants_fixes=run_input.pull_request is not None,
        )
        assigned.append((reading, turn))
    return assigned


async def _read(
    run: Run,
    run_input: ReviewInput,
    policy: ExecutionPolicy | None,
    reading: Reading,
    turn: Turn[Inspection],
    *,
    among: int,
) -> None:
    """One reviewer reads one part, and then sees its tests run."""
    lens = reading.reviewer.lens
    batch = await run.ask(turn.step, [turn], among=among)
    reading.absent += [Absence(role=lens, reason=absence.reason) for absence in batch.absent]
    if not batch.replies:
        return
    await show_messages(run, turn.step, batch)
    answered = batch.replies[0]
    reply = answered.reply
    if reply.saw == "nothing":
        reading.absent.append(Absence(role=lens, reason=f"It could not read the change: {reply.examined}"))
        return

    reading.seat = answered.seat
    reading.examined = reply.examined
    reading.referrals = reply.referrals
    reading.ran = answered.ran
    located = await locate_findings(run, run_input.change, reading, turn, reply.findings)
    reading.raised += [raised for raised in located if raised]
    if policy:
        await test_and_mend(run, run_input, policy, reading, turn, among=among)
