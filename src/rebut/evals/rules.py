"""An evaluation's arithmetic: how many votes are cast, which answer wins, and how the methods compare."""

from collections import Counter
from collections.abc import Sequence

from rebut.evals.cases import Kind
from rebut.evals.commits.models import CommitCase
from rebut.evals.commits.rules import compare_on_commits
from rebut.evals.methods import LONE_METHODS, METHODS, Method, Spent, title_of
from rebut.evals.models import (
    BUG,
    NO_BUG,
    PROTOCOL_FOR,
    EvalCase,
    EvalComparison,
    EvalRow,
    Evaluation,
    name_in_a_sentence,
)
from rebut.evals.statistics import paired_test, rate, sign_test

MAX_VOTES = 100


def majority(votes: Sequence[str | None]) -> str | None:
    """The commonest answer. A tie goes to the one that was given first."""
    counts = Counter(vote for vote in votes if vote is not None)
    return counts.most_common(1)[0][0] if counts else None


def votes_to_add(votes: int, spent: Spent, target: Spent) -> int:
    """How many more bring the vote nearest to the target: in dollars where both cost any, or else tokens, or calls."""
    if spent.cost_usd and target.cost_usd:
        affordable = votes * target.cost_usd / spent.cost_usd
    elif spent.tokens and target.tokens:
        affordable = votes * target.tokens / spent.tokens
    elif spent.calls and target.calls:
        affordable = votes * target.calls / spent.calls
    else:
        return 0
    return max(0, min(MAX_VOTES, round(affordable)) - votes)


def compare_methods(marked: Sequence[EvalCase | CommitCase]) -> Evaluation:
    """Compares the methods on each kind of case that there is."""
    in_order = sorted(marked, key=lambda case: case.number)
    commits = [case for case in in_order if isinstance(case, CommitCase)]
    others = [case for case in in_order if isinstance(case, EvalCase)]
    comparisons = []
    for kind in PROTOCOL_FOR:
        if cases := [case for case in others if case.kind == kind]:
            comparisons.append(_compare_on(kind, cases))
    return Evaluation(
        comparisons=comparisons, cases=others, commit_comparisons=compare_on_commits(commits), commits=commits
    )


def _compare_on(kind: Kind, cases: list[EvalCase]) -> EvalComparison:
    methods = [method for method in METHODS if all(method in case.attempts for case in cases)]
    only_protocol = _count_cases(cases, right="protocol", wrong="vote")
    only_vote = _count_cases(cases, right="vote", wrong="protocol")
    against_agent = []
    for method in LONE_METHODS:
        if method in methods and "protocol" in methods:
            outcomes = [(case.attempts["protocol"].right, case.attempts[method].right) for case in cases]
            against_agent.append(paired_test(outcomes, baseline=method, measure="right"))
    return EvalComparison(
        kind=kind,
        cases=len(cases),
        rows=[_row_for(method, kind, cases) for method in methods],
        only_protocol=only_protocol,
        only_vote=only_vote,
        p_value=sign_test(wins=only_protocol, losses=only_vote),
        against_agent=against_agent,
    )


def _count_cases(cases: list[EvalCase], *, right: Method, wrong: Method) -> int:
    """How many cases one method got right and another wrong."""
    with_both = [case for case in cases if right in case.attempts and wrong in case.attempts]
    return sum(case.attempts[right].right and not case.attempts[wrong].right for case in with_both)


def _row_for(method: Method, kind: Kind, cases: list[EvalCase]) -> EvalRow:
    attempts = [case.attempts[method] for case in cases]
    rates = {"accuracy": rate([attempt.right for attempt in attempts])}
    if kind == "change":
        rates["recall"] = rate([case.attempts[method].answer == BUG for case in cases if case.expected == BUG])
        rates["false alarms"] = rate([case.attempts[method].answer == BUG for case in cases if case.expected == NO_BUG])
    return EvalRow(
        method=method,
        title=title_of(name_in_a_sentence(method, kind)),
        rates={name: measured for name, measured in rates.items() if measured},
        unanswered=sum(attempt.answer is None for attempt in attempts),
        right_to_wrong=_count_cases(cases, right="one", wrong=method),
        wrong_to_right=_count_cases(cases, right=method, wrong="one"),
        spent=sum((attempt.spent for attempt in attempts), Spent()),
    )
