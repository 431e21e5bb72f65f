"""For each case: run the protocol, ask once, ask on until as much is spent, and only then mark the three."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from rebut.core.settings import Limits, Settings
from rebut.core.text import counted, distinct, listed
from rebut.engine.log import Parked
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.run import Run
from rebut.engine.trial import Spent
from rebut.engine.turn import Turn
from rebut.engine.waves import together
from rebut.evals.cases import Case, Choice
from rebut.evals.contests import Contest, Unusable, contest_for
from rebut.evals.outcome import Attempt, EvalBrief, Evaluation, Marked, Method, evaluation
from rebut.evals.report import as_markdown
from rebut.evals.statistics import MAX_VOTES, votes_to_add
from rebut.protocols.debate.outcome import DebateBrief
from rebut.protocols.debate.protocol import DEBATE
from rebut.protocols.review.outcome import Change, ReviewBrief
from rebut.protocols.review.protocol import REVIEW
from rebut.protocols.team.outcome import TeamBrief
from rebut.protocols.team.protocol import TEAM

CASES_AT_ONCE = 4


async def evaluate(run: Run, brief: EvalBrief) -> Evaluation:
    marked: list[Marked] = []
    # A seat that takes one call at a time keeps one prompt's start in memory, which taking turns would throw away.
    at_once = await run.step("at-once", None, int, lambda: min(run.traits("voter").concurrency or 99, CASES_AT_ONCE))
    numbers = range(1, len(brief.cases) + 1)
    try:
        for start in range(0, len(numbers), at_once):
            if await run.is_late(f"late-{start}"):
                await run.warn(f"The deadline came after {start} of {len(numbers)} cases.")
                break
            await together(_try_case(run, brief, number, marked) for number in numbers[start : start + at_once])
    except Parked as parked:
        parked.so_far = evaluation(marked) if marked else None
        raise
    result = evaluation(marked)
    if labellers := sorted({case.labelled_by for case in brief.cases if case.labelled_by}):
        await run.warn(f"The cases were labelled by {', '.join(labellers)}.")
    await _warn_of_unfair_votes(run, result)
    await run.papers.draft("eval", result, as_markdown(result, brief.request, await run.caveats("caveats")))
    return result


async def _warn_of_unfair_votes(run: Run, result: Evaluation) -> None:
    if capped := sum(each.attempts["vote"].spent.calls >= MAX_VOTES for each in result.cases):
        await run.warn(f"In {counted(capped, 'case')} the vote stopped at {MAX_VOTES} calls, and may have cost less.")
    if others := [
        each for each in (*run.settings.judges, *run.settings.roles.values()) if each not in run.settings.models
    ]:
        await run.warn(f"The protocol had {listed(distinct(others))}, and the vote did not. Only --model seats vote.")


async def _try_case(run: Run, brief: EvalBrief, number: int, marked: list[Marked]) -> None:
    case = brief.cases[number - 1]
    contest = contest_for(run, f"case-{number}", case, unsandboxed=brief.unsandboxed)
    with closing(contest.trial):
        try:
            attempts = await _attempts(contest, await contest.prepare(f"Case {number} of {len(brief.cases)}"))
            marked.append(
                Marked(number=number, id=case.id, kind=case.kind, expected=contest.expected, attempts=attempts)
            )
        except Unusable as reason:
            await run.warn(f"The case {case.id} was left out: {reason}.")
        await contest.trial.clear_away()


async def _attempts(contest: Contest, turn: Turn[Any]) -> dict[Method, Attempt]:
    protocol, voting = contest.trial.within("protocol"), contest.trial.within("vote")
    by_protocol, target = await contest.by_protocol(protocol), await protocol.spent("spent")
    votes: list[str | None] = []
    spent: list[Spent] = []
    seats = await voting.step("seats", None, int, lambda: len(voting.settings.models))
    while more := votes_to_add(len(votes), spent[-1], target) if votes else 1:
        # Seats differ in price, so each votes once before any average is trusted.
        more = more if len(votes) >= seats else 1
        due = [replace(turn, step=str(at + 1), place=at, sample=at) for at in range(len(votes), len(votes) + more)]
        replies = {said.turn.step: said.reply for said in (await voting.ask(f"from-{due[0].step}", due)).said}
        votes += [await contest.read(e.step, replies[e.step]) if e.step in replies else None for e in due]
        spent.append(await voting.spent(f"spent-{len(votes)}"))
    return {
        "one": await _marked(contest, votes[0], spent[0]),
        "vote": await _marked(contest, await contest.elect(votes), spent[-1]),
        "protocol": await _marked(contest, by_protocol, target),
    }


async def _marked(contest: Contest, answer: str | None, spent: Spent) -> Attempt:
    answer = answer and await contest.mark(answer)
    return Attempt(answer=answer, right=answer == contest.expected, spent=spent)


def _forecast_of(settings: Settings, case: Case) -> Forecast:
    if isinstance(case, Choice):
        return DEBATE.forecast(settings, DebateBrief(request="", options=case.options, topic=case.topic))
    if case.kind == "change":
        return REVIEW.forecast(settings, ReviewBrief(request="", change=Change(files=[])))
    return TEAM.forecast(settings, TeamBrief(request=""))


def forecast(settings: Settings, brief: EvalBrief) -> Forecast:
    each = [_forecast_of(settings, case) for case in brief.cases]
    seats = {f"voter {place}": seat for place, seat in enumerate(settings.models, 1)}
    return Forecast(
        seats | {role: seat for one in each for role, seat in one.seats.items()},
        fewest_calls=sum(2 * one.fewest_calls for one in each),
        # A vote's call is the shorter, so it takes several to cost as much.
        most_calls=sum(one.most_calls + min(MAX_VOTES, 4 * one.most_calls) for one in each),
    )


EVAL = Protocol(
    "eval",
    EvalBrief,
    Evaluation,
    evaluate,
    forecast,
    Limits(max_calls=3000, max_tokens=15_000_000),
    retries_on_resume=True,
)
