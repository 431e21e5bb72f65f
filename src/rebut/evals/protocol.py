"""For each case: run the protocol, ask each baseline until as much is spent, and only then mark the answers."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from rebut.core.settings import Limits, Settings
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.recorder import WaitingForInput
from rebut.engine.run import Run
from rebut.engine.turns.parallel import in_parallel
from rebut.engine.turns.turn import Turn
from rebut.evals import lone_agent
from rebut.evals.case_runners import CaseRunner, UnusableCase, runner_for
from rebut.evals.cases import Case, Change, Choice, Commit
from rebut.evals.commits import marking
from rebut.evals.commits.models import CommitCase
from rebut.evals.commits.runner import run_commit_case
from rebut.evals.documents import draft_report
from rebut.evals.methods import LONE_METHODS, METHODS, Method, Spent
from rebut.evals.models import EvalAttempt, EvalCase, EvalInput, Evaluation, methods_for
from rebut.evals.recheck import recheck
from rebut.evals.rules import MAX_VOTES, compare_methods, votes_to_add
from rebut.protocols.debate.models import DebateInput
from rebut.protocols.debate.protocol import DEBATE
from rebut.protocols.review import models as review_models
from rebut.protocols.review.protocol import REVIEW
from rebut.protocols.team.models import TeamInput
from rebut.protocols.team.protocol import TEAM
from rebut.text.strings import counted, distinct, listed

CASES_AT_ONCE = 4

# A vote's call is shorter than a protocol's, so it takes several to cost as much.
_MOST_VOTES_PER_CALL = 4
_OWN_ROLES = (lone_agent.ROLE, marking.ROLE)


async def evaluate(run: Run, run_input: EvalInput) -> Evaluation:
    marked = await _run_cases(run, run_input)
    result = compare_methods(marked)
    await _warn_of_caveats(run, run_input, result)
    await draft_report(run, run_input, result)
    return result


async def _run_cases(run: Run, run_input: EvalInput) -> list[EvalCase | CommitCase]:
    """Runs and marks the cases, a few at a time, until the deadline."""
    marked: list[EvalCase | CommitCase] = []
    at_once = await run.step("at-once", None, int, lambda: _cases_at_once(run))
    numbers = range(1, len(run_input.cases) + 1)
    try:
        for start in range(0, len(numbers), at_once):
            if await run.status.is_late(f"late-{start}"):
                await run.warn(f"The deadline came after {start} of {len(numbers)} cases.")
                break
            await in_parallel(_run_case(run, run_input, number, marked) for number in numbers[start : start + at_once])
    except WaitingForInput as waiting:
        waiting.so_far = compare_methods(marked) if marked else None
        raise
    return marked


def _cases_at_once(run: Run) -> int:
    # A seat that takes one call at a time keeps one prompt's start in memory, which taking turns would throw away.
    concurrency = run.traits("voter").concurrency
    return min(concurrency, CASES_AT_ONCE) if concurrency else CASES_AT_ONCE


async def _run_case(run: Run, run_input: EvalInput, number: int, marked: list[EvalCase | CommitCase]) -> None:
    """Adds the case to `marked` as soon as it is, so that it counts even while another case waits."""
    case = run_input.cases[number - 1]
    methods = run_input.methods
    doing = f"Case {number} of {len(run_input.cases)}"
    try:
        if isinstance(case, Commit):
            marked.append(
                await run_commit_case(run, number, case, methods, unsandboxed=run_input.unsandboxed, doing=doing)
            )
            return
        runner = runner_for(run, f"case-{number}", case, unsandboxed=run_input.unsandboxed)
        with closing(runner.scope):
            try:
                attempts = await _try_each_method(runner, await runner.prepare(doing=doing), methods)
            except UnusableCase:
                await runner.scope.remove_project()
                raise
            await runner.scope.remove_project()
        marked.append(EvalCase(number=number, id=case.id, kind=case.kind, expected=runner.expected, attempts=attempts))
    except UnusableCase as reason:
        await run.warn(f"The case {case.id} was left out: {reason}.")


async def _try_each_method(
    runner: CaseRunner, vote_turn: Turn[Any], methods: list[Method]
) -> dict[Method, EvalAttempt]:
    """The one call is the first vote, and the lone agent is the first of its repeats."""
    answers: dict[Method, tuple[str | None, Spent]] = {}
    target = Spent()
    if "protocol" in methods:
        scope = runner.scope.within("protocol")
        answer = await runner.run_protocol(scope)
        target = await scope.spent("spent")
        answers["protocol"] = (answer, target)
    if "one" in methods or "vote" in methods:
        votes, totals = await _collect_votes(runner, vote_turn, target=target if "vote" in methods else Spent())
        answers["one"] = (votes[0], totals[0])
        answers["vote"] = (await runner.winner_of(votes), totals[-1])
    if "agent" in methods or "agents" in methods:
        votes, totals = await _ask_lone_agent(runner, target=target if "agents" in methods else Spent())
        if votes:
            answers["agent"] = (votes[0], totals[0])
            answers["agents"] = (await runner.winner_of(votes), totals[-1])
    wanted = [method for method in METHODS if method in methods and method in answers]
    return {method: await _mark(runner, *answers[method]) for method in wanted}


async def _ask_lone_agent(runner: CaseRunner, *, target: Spent) -> tuple[list[str | None], list[Spent]]:
    """Its answers until they have cost about `target`, and the total spent after each.

    They come one at a time, since a case has only one worktree in which to make a repair.
    """
    scope = runner.scope.within(lone_agent.SCOPE)
    run, turn = await runner.prepare_agent(scope)
    answers: list[str | None] = []
    totals: list[Spent] = []
    while not answers or votes_to_add(len(answers), totals[-1], target):
        asked = lone_agent.numbered(turn, len(answers) + 1)
        batch = await run.ask(asked.step, [asked])
        if not batch.replies and not batch.absent:
            # The seat is a script that has no part for the lone agent.
            break
        answers.append(await runner.agents_answer(batch.replies[0]) if batch.replies else None)
        totals.append(await scope.spent(f"spent-{len(answers)}"))
    return answers, totals


async def _collect_votes(runner: CaseRunner, turn: Turn[Any], *, target: Spent) -> tuple[list[str | None], list[Spent]]:
    """Asks in rounds until the votes have cost about `target`. Returns them, and the total spent after each round."""
    scope = runner.scope.within("vote")
    seats = await scope.step("seats", None, int, lambda: len(scope.settings.models))
    votes: list[str | None] = []
    totals: list[Spent] = []
    wanted = 1
    while wanted:
        places = range(len(votes), len(votes) + wanted)
        turns = [replace(turn, step=str(place + 1), place=place, sample=place) for place in places]
        batch = await scope.ask(f"from-{turns[0].step}", turns)
        replies = {answered.turn.step: answered.reply for answered in batch.replies}
        for asked in turns:
            reply = replies.get(asked.step)
            votes.append(await runner.answer_in(asked.step, reply) if reply else None)
        totals.append(await scope.spent(f"spent-{len(votes)}"))

        wanted = votes_to_add(len(votes), totals[-1], target)
        if len(votes) < seats:
            # Seats differ in price, so each votes once before any average is trusted.
            wanted = min(wanted, 1)
    return votes, totals


async def _mark(runner: CaseRunner, answer: str | None, spent: Spent) -> EvalAttempt:
    if answer:
        answer = await runner.mark(answer)
    return EvalAttempt(answer=answer, right=answer == runner.expected, spent=spent)


async def _warn_of_caveats(run: Run, run_input: EvalInput, result: Evaluation) -> None:
    """Says who labelled the cases, and where the vote was at a disadvantage."""
    if labellers := sorted({case.labelled_by for case in run_input.cases if case.labelled_by}):
        await run.warn(f"The cases were labelled by {', '.join(labellers)}.")
    for case in result.commits:
        if not case.is_marked:
            await run.warn(f"The case {case.id} is left out of the figures: the grader gave no usable answer.")
    votes = [case.attempts["vote"] for case in result.cases if "vote" in case.attempts]
    if capped := sum(vote.spent.calls >= MAX_VOTES for vote in votes):
        await run.warn(f"In {counted(capped, 'case')} the vote stopped at {MAX_VOTES} calls, and may have cost less.")
    settings = run.settings
    protocol_seats = [*settings.judges, *(seat for role, seat in settings.roles.items() if role not in _OWN_ROLES)]
    non_voters = distinct([seat for seat in protocol_seats if seat not in settings.models])
    if non_voters and votes:
        await run.warn(f"The protocol had {listed(non_voters)}, and the vote did not. Only --model seats vote.")
    if not any(method in LONE_METHODS for method in run_input.methods):
        return
    agent = settings.seat_for(lone_agent.ROLE)
    if not await run.step("agent-has-tools", None, bool, lambda: run.traits(lone_agent.ROLE).tools):
        await run.warn(f"{agent} takes no tools, so the lone agent saw only its prompt.")
    others = [seat for seat in distinct([*settings.models, *protocol_seats]) if seat != agent]
    if others and "protocol" in run_input.methods:
        await run.warn(f"The protocol could use {listed(others)}, and the lone agent had only {agent}.")


def forecast(settings: Settings, run_input: EvalInput) -> Forecast:
    seats: dict[str, str] = {}
    fewest_calls = most_calls = 0
    for case in run_input.cases:
        protocol = _forecast_of_protocol(settings, case)
        methods = [method for method in run_input.methods if method in methods_for(case.kind)]
        if "one" in methods or "vote" in methods:
            seats |= {f"voter {place}": seat for place, seat in enumerate(settings.models, 1)}
        if "protocol" in methods:
            seats |= protocol.seats
            fewest_calls += protocol.fewest_calls
            most_calls += protocol.most_calls
        if "agent" in methods or "agents" in methods:
            seats["lone agent"] = settings.seat_for(lone_agent.ROLE)
        for once, repeated in (("one", "vote"), ("agent", "agents")):
            if repeated in methods:
                fewest_calls += protocol.fewest_calls if repeated == "vote" else 1
                most_calls += min(MAX_VOTES, _MOST_VOTES_PER_CALL * protocol.most_calls)
            elif once in methods:
                fewest_calls += 1
                most_calls += 1
        if isinstance(case, Commit):
            seats["grader"] = settings.seat_for(marking.ROLE)
            most_calls += len(methods)
    return Forecast(seats, fewest_calls=fewest_calls, most_calls=most_calls)


def _forecast_of_protocol(settings: Settings, case: Case) -> Forecast:
    if isinstance(case, Choice):
        return DEBATE.forecast(settings, DebateInput(request="", options=case.options, topic=case.topic))
    if isinstance(case, Change | Commit):
        return REVIEW.forecast(settings, review_models.ReviewInput(request="", change=review_models.Change(files=[])))
    return TEAM.forecast(settings, TeamInput(request=""))


EVAL = Protocol(
    kind="eval",
    version=3,
    added_steps=(lone_agent.SCOPE,),
    recheck=recheck,
    input_type=EvalInput,
    outcome=Evaluation,
    run=evaluate,
    forecast=forecast,
    caps=Limits(max_calls=3000, max_tokens=15_000_000),
    retries_on_resume=True,
)
