"""A reviewer's tests are run, and it is shown what they did. It may mend one, or raise what one turned up."""

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.engine.run import Run
from rebut.engine.turns.turn import Turn
from rebut.protocols.review import turns
from rebut.protocols.review.candidates import RaisedFinding, Reading
from rebut.protocols.review.locating import locate_findings
from rebut.protocols.review.models import Proof, ReviewInput
from rebut.protocols.review.replies import Inspection, Mending
from rebut.protocols.review.reproduction import reproduce
from rebut.text.strings import one_line

MOST_LOOKS = 2


async def test_and_mend(
    run: Run,
    run_input: ReviewInput,
    policy: ExecutionPolicy,
    reading: Reading,
    inspection: Turn[Inspection],
    *,
    among: int,
) -> None:
    """The reviewer sees the result of each of its first tests, and of a mended one that still proves nothing."""
    unseen = await _test_all(run, run_input, policy, f"test/{reading.step}", reading.raised)
    if all(raised.is_proved and _has_run_it_itself(reading, raised) for raised in unseen):
        return
    for look in range(1, MOST_LOOKS + 1):
        turn = turns.mend(f"{reading.step}/mend/{look}", inspection, unseen, reading.ran)
        batch = await run.ask(turn.step, [turn], among=among)
        for absence in batch.absent:
            reading.is_cut_short = True
            await run.warn(f"The {reading.reviewer.lens} reviewer did not see its tests run. {absence.reason}")
        if batch.reply is None:
            return
        reading.ran += batch.replies[0].ran
        tested = await _take_mending(run, run_input, policy, reading, turn, mending=batch.reply, shown=unseen)
        unseen = [raised for raised in tested if not raised.is_proved]
        if not unseen:
            return


def _has_run_it_itself(reading: Reading, raised: RaisedFinding) -> bool:
    written = [text.strip() for command in reading.ran for text in command.files.values()]
    return raised.reported.test.strip() in written


async def _take_mending(
    run: Run,
    run_input: ReviewInput,
    policy: ExecutionPolicy,
    reading: Reading,
    turn: Turn[Mending],
    *,
    mending: Mending,
    shown: list[RaisedFinding],
) -> list[RaisedFinding]:
    """Changes the reading's findings as the reviewer asks. Returns those whose tests have been run since it looked.

    Only evidence removes a finding that a test proves: it cannot be withdrawn, or replaced by one that is not proved.
    """
    earlier_by_number = dict(enumerate(shown, 1))
    for number in mending.withdrawn:
        if (earlier := earlier_by_number.get(number)) and not earlier.is_proved:
            earlier.withdrawal = mending.shown_by_tests

    tested = []
    located = await locate_findings(run, run_input.change, reading, turn, mending.findings)
    for position, (reported, raised) in enumerate(zip(mending.findings, located, strict=True), 1):
        if raised is None:
            continue
        earlier = earlier_by_number.get(reported.replaces)
        if earlier not in reading.raised:
            # A finding that is only repeated is not a new one.
            earlier = next((one for one in reading.raised if one.says_the_same_as(raised)), None)
        if earlier and earlier.reported.security:
            raised.reported = reported.model_copy(update={"security": True})
        if earlier and (raised.proof is None or raised.has_the_test_of(earlier)):
            raised.proof = earlier.proof
        tested_now = await _test_all(run, run_input, policy, f"test/{turn.step}/{position}", [raised])
        if earlier is None:
            reading.raised.append(raised)
        elif raised.is_proved or not earlier.is_proved:
            reading.raised[reading.raised.index(earlier)] = raised
        else:
            await run.warn(f"A reviewer could not prove its second account of a finding: {one_line(reported.problem)}")
            continue
        tested += tested_now
    return tested


async def _test_all(
    run: Run, run_input: ReviewInput, policy: ExecutionPolicy, name: str, findings: list[RaisedFinding]
) -> list[RaisedFinding]:
    """Runs the tests that have not been run, and returns their findings. A dismissed finding's is left for later."""
    tested = []
    for number, raised in enumerate(findings, 1):
        is_dismissed = not run_input.dismissed.keys().isdisjoint(raised.location.prints)
        if raised.proof and not raised.proof.result and not is_dismissed:
            raised.proof = await run_test(run, f"{name}/{number}", run_input, policy, raised.proof)
            tested.append(raised)
    return tested


async def run_test(run: Run, step: str, run_input: ReviewInput, policy: ExecutionPolicy, proof: Proof) -> Proof:
    """`proof` with what came of running it."""
    wants_patch = run_input.pull_request is not None
    path = one_line(proof.path, 80)

    async def run_it(commands: CommandRunner) -> Proof:
        tested = await reproduce(
            policy, run_input.change, proof, run.settings.review, commands, wants_patch=wants_patch
        )
        verdict = "reproduces its finding" if tested.passes_on else "proves nothing yet"
        run.recorder.report("noting", f"The test in {path} {verdict}. {tested.result}")
        return tested

    return await run.project.with_commands(step, proof, Proof, run_it, doing=f"Running {path}")
