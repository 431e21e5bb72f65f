"""The arithmetic of commit cases. Nothing here does I/O, so it also serves to add up the results of many runs."""

from collections.abc import Callable, Sequence

from rebut.evals.commits.models import (
    BLOCKERS_PROVED,
    COMMIT_METHODS,
    FOUND,
    FOUND_AND_BLOCKING,
    PRECISION,
    WRONGLY_BLOCKED,
    CommitAttempt,
    CommitCase,
    CommitComparison,
    CommitRow,
    Mark,
    MarkedFinding,
    Size,
)
from rebut.evals.methods import Method, Spent
from rebut.evals.replies import Grade
from rebut.evals.statistics import PairedTest, mean, paired_test, rate, ratio
from rebut.text.strings import counted

COST = "Cost"
BLOCKING_ALARMS = "False alarms that block"


def apply_grade(finding: MarkedFinding, grade: Grade) -> MarkedFinding:
    """The lack of a test never makes a false alarm. Only the grader's showing that it is intended or wrong does."""
    mark: Mark
    if grade.verdict == "the_bug":
        mark = "known_bug"
    elif grade.verdict == "stands":
        mark = "other_bug" if finding.is_proved else "unconfirmed"
    else:
        mark = grade.verdict
    return finding.model_copy(update={"mark": mark, "reason": grade.reason})


def pool(attempts: Sequence[CommitAttempt]) -> CommitAttempt:
    """Several reviews of one commit as one, which has all of their findings."""
    return CommitAttempt(
        findings=[finding for attempt in attempts for finding in attempt.findings],
        is_complete=any(attempt.is_complete for attempt in attempts),
        summary=f"{counted(len(attempts), 'review')} by the lone agent, pooled.",
        runs=len(attempts),
        spent=sum((attempt.spent for attempt in attempts), Spent()),
        elapsed=sum(attempt.elapsed for attempt in attempts),
    )


def compare_on_commits(cases: Sequence[CommitCase]) -> list[CommitComparison]:
    """The figures for all the cases and, if there are both, for the small and the large. Unmarked ones are left out."""
    marked = [case for case in cases if case.is_marked]
    if not marked:
        return []
    small = [case for case in marked if case.size == "small"]
    large = [case for case in marked if case.size == "large"]
    if small and large:
        return [compare("all", marked), compare("small", small), compare("large", large)]
    return [compare("all", marked)]


def compare(size: Size, cases: Sequence[CommitCase]) -> CommitComparison:
    """Only the methods that were run on every case are compared, so that all the figures are about the same cases."""
    methods = [method for method in COMMIT_METHODS if all(method in case.attempts for case in cases)]
    tests = []
    input_ratio = None
    if "protocol" in methods:
        tests = [test for method in methods[1:] for test in _tests_against(method, cases)]
    if "protocol" in methods and "agent" in methods:
        spent = [(case.attempts["protocol"].spent, case.attempts["agent"].spent) for case in cases]
        input_ratio = ratio([(rebut.input_tokens, agent.input_tokens) for rebut, agent in spent])
    return CommitComparison(
        size=size,
        bugs=sum(case.has_bug for case in cases),
        controls=sum(not case.has_bug for case in cases),
        rows=[_row_for(method, cases) for method in methods],
        tests=tests,
        input_ratio=input_ratio,
    )


def _tests_against(baseline: Method, cases: Sequence[CommitCase]) -> list[PairedTest]:
    def test(measure: str, among: Sequence[CommitCase], did_well: Callable[[CommitAttempt], bool]) -> PairedTest:
        outcomes = [(did_well(case.attempts["protocol"]), did_well(case.attempts[baseline])) for case in among]
        return paired_test(outcomes, baseline=baseline, measure=measure)

    with_bugs = [case for case in cases if case.has_bug]
    tests = [
        test(FOUND, with_bugs, lambda attempt: attempt.finds_the_bug),
        test(FOUND_AND_BLOCKING, with_bugs, lambda attempt: attempt.blocks_the_bug),
        test(WRONGLY_BLOCKED, cases, lambda attempt: not attempt.blocks_wrongly),
    ]
    return [one for one in tests if one.cases]


def _row_for(method: Method, cases: Sequence[CommitCase]) -> CommitRow:
    attempts = [case.attempts[method] for case in cases]
    on_bugs = [case.attempts[method] for case in cases if case.has_bug]
    reported = [finding for attempt in attempts for finding in attempt.reported]
    blockers = [finding for attempt in attempts for finding in attempt.blockers]
    rates = {
        FOUND: rate([attempt.finds_the_bug for attempt in on_bugs]),
        FOUND_AND_BLOCKING: rate([attempt.blocks_the_bug for attempt in on_bugs]),
        WRONGLY_BLOCKED: rate([attempt.blocks_wrongly for attempt in attempts]),
        PRECISION: rate([not finding.is_false_alarm for finding in reported if finding.mark != "unconfirmed"]),
        BLOCKERS_PROVED: rate([finding.is_proved for finding in blockers]),
    }
    counts = {
        "Findings": len(reported),
        "Other bugs, proved and not intended": sum(finding.mark == "other_bug" for finding in reported),
        "Unconfirmed findings": sum(finding.mark == "unconfirmed" for finding in reported),
        "Unconfirmed findings that block": sum(finding.mark == "unconfirmed" for finding in blockers),
        "False alarms": sum(finding.is_false_alarm for finding in reported),
        BLOCKING_ALARMS: sum(finding.is_false_alarm for finding in blockers),
        "Incomplete reviews": sum(not attempt.is_complete for attempt in attempts),
    }
    costs = [attempt.spent.cost_usd for attempt in attempts if attempt.spent.cost_usd is not None]
    means = {
        "Input tokens": mean([attempt.spent.input_tokens for attempt in attempts]),
        "Output tokens": mean([attempt.spent.output_tokens for attempt in attempts]),
        COST: mean(costs) if len(costs) == len(attempts) else None,
        "Model seconds": mean([attempt.spent.seconds for attempt in attempts]),
        "Elapsed seconds": mean([attempt.elapsed for attempt in attempts]),
    }
    return CommitRow(
        method=method,
        rates={name: measured for name, measured in rates.items() if measured},
        counts=counts,
        means={name: measured for name, measured in means.items() if measured},
    )
