"""Works a recorded evaluation's figures out again from its cases, for a run that cannot be replayed."""

from rebut.engine.recorded_run import RecordedRun, differences
from rebut.evals.models import Evaluation
from rebut.evals.rules import compare_methods


def recheck(result: Evaluation, recorded: RecordedRun) -> list[str]:
    faults = []
    for case in result.cases:
        for method, attempt in case.attempts.items():
            faults += differences(attempt.right, attempt.answer == case.expected, f"case {case.number}.{method}.right")
    again = compare_methods([*result.cases, *result.commits])
    # Sums of seconds and dollars depend on the order in which the cases finished.
    spending = {"rows": {"__all__": {"spent"}}}
    faults += differences(
        [comparison.model_dump(exclude=spending) for comparison in result.comparisons],
        [comparison.model_dump(exclude=spending) for comparison in again.comparisons],
        "outcome.comparisons",
    )
    return faults + differences(
        [comparison.model_dump() for comparison in result.commit_comparisons],
        [comparison.model_dump() for comparison in again.commit_comparisons],
        "outcome.commit_comparisons",
    )
