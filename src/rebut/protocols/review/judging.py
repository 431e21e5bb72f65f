"""Each finding is challenged by a call that has not seen who raised it."""

from functools import partial

from rebut.checks.commands import ExecutionPolicy
from rebut.core.results import Absence, Quote
from rebut.engine.run import Run
from rebut.engine.turns.parallel import in_parallel
from rebut.engine.turns.turn import SharedPrompt
from rebut.protocols.review import rules, turns
from rebut.protocols.review.candidates import Candidate
from rebut.protocols.review.intent import SourcedQuote, Statement, find_sources, read_statements
from rebut.protocols.review.mending import run_test
from rebut.protocols.review.models import Change, ReviewInput
from rebut.protocols.review.parts import ChangeParts
from rebut.protocols.review.security import is_about_security


async def judge_all(
    run: Run, run_input: ReviewInput, policy: ExecutionPolicy | None, parts: ChangeParts, candidates: list[Candidate]
) -> None:
    """Gives each candidate's finding its last status. One that is dismissed or withdrawn needs no call."""
    contested = []
    for number, candidate in enumerate(candidates, 1):
        if dismissed := rules.dismiss_if_listed(candidate, run_input.dismissed):
            candidate.finding = dismissed
        if not candidate.finding.is_open:
            continue
        if policy:
            await _run_remaining_tests(run, f"test/F{number}", run_input, policy, candidate)
        candidate.finding = candidate.finding.model_copy(update={"security": is_about_security(candidate.finding)})
        step = f"refute/F{number}"
        contested.append((step, candidate, await parts.prompt_for_refuter(step, candidate.finding)))
    if not contested:
        return
    change = run_input.change
    read = partial(read_statements, change=change, description=run_input.description)
    statements = await run.project.with_trees("intent", None, list[Statement], read)
    await in_parallel(
        _challenge(run, *each, change=change, statements=statements, among=len(contested)) for each in contested
    )


async def _run_remaining_tests(
    run: Run, step: str, run_input: ReviewInput, policy: ExecutionPolicy, candidate: Candidate
) -> None:
    """Runs the tests that no reviewer has seen run, such as an earlier review's, until one reproduces the finding."""
    for number, proof in enumerate(candidate.proofs, 1):
        if rules.is_reproduced(candidate.finding):
            return
        tested = await run_test(run, f"{step}.{number}", run_input, policy, proof)
        candidate.finding = rules.apply_refutation(candidate.finding.model_copy(update={"test": tested}), None, [])


async def _challenge(
    run: Run,
    step: str,
    candidate: Candidate,
    shared_prompt: SharedPrompt,
    *,
    change: Change,
    statements: list[Statement],
    among: int,
) -> None:
    turn = turns.refute(step, shared_prompt, candidate.finding, candidate.ran, statements)
    batch = await run.ask(step, [turn], among=among)
    quotes = await _check_quotes(run, step, change, statements, batch.reply.evidence if batch.reply else [])
    finding = rules.apply_refutation(candidate.finding, batch.reply, quotes)
    candidate.absent = batch.absent
    if not rules.needs_second_opinion(finding):
        candidate.finding = finding
        return

    # A call that has not seen the refuter's argument compares its quotes with the test. Until then, the test stands.
    assert finding.test is not None
    step = f"{step}/second"
    shown = [quote.evidence for quote in rules.quotes_for_second_reader(finding, quotes)]
    opinion = await run.ask(step, [turns.second_opinion(step, finding.test, shown)])
    candidate.finding = rules.apply_second_opinion(finding, opinion.reply)
    if candidate.finding.status == "refuted":
        place = rules.quotes_from_elsewhere(finding, quotes)[0].evidence.place
        await run.warn(f"A reproduced finding at {finding.path}:{finding.line} was refuted by {place}.")
    # It is the refutation that is left unfinished. The finding stands, so the review is still conclusive.
    candidate.absent = [Absence(role="refuter", reason=f"The second reader: {gone.reason}") for gone in opinion.absent]


async def _check_quotes(
    run: Run, step: str, change: Change, statements: list[Statement], quotes: list[Quote]
) -> list[SourcedQuote]:
    if not quotes:
        return []
    checked = await run.project.check_quotes(f"{step}/evidence", quotes)
    find = partial(find_sources, change=change, statements=statements, quotes=checked)
    return await run.project.with_trees(f"{step}/sources", checked, list[SourcedQuote], find)
