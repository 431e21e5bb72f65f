"""The tables of commit cases, for the terminal, the viewer and Markdown. Each has its headings as the first row."""

from collections.abc import Sequence

from rebut.evals.commits.models import (
    COMMIT_METHODS,
    MOST_LINES_OF_SMALL,
    NAMES,
    CommitAttempt,
    CommitCase,
    CommitComparison,
    Mark,
    MarkedFinding,
    describe_test,
)
from rebut.evals.commits.rules import COST
from rebut.evals.methods import Method, title_of
from rebut.evals.statistics import Estimate
from rebut.text.strings import counted

HOW_TO_READ = (
    "Brackets hold 95% intervals. A finding is a false alarm only if the grader shows it to be wrong or intended. "
    "One that is neither, and that no test proves, is unconfirmed, and is left out of precision."
)
_TITLES = {
    "all": "All commits",
    "small": "Small commits",
    "large": f"Large commits, of over {MOST_LINES_OF_SMALL} changed lines",
}
_MARKS: dict[Mark, str] = {
    "known_bug": "The known bug",
    "other_bug": "Another bug",
    "unconfirmed": "Unconfirmed",
    "intended": "False alarm (intended)",
    "wrong": "False alarm (wrong)",
    "unmarked": "Not marked",
}


def method_title(method: Method) -> str:
    return title_of(NAMES[method])


def heading(comparison: CommitComparison) -> str:
    return f"{_TITLES[comparison.size]}: {comparison.bugs} with a known bug, {counted(comparison.controls, 'control')}"


def figures_table(comparison: CommitComparison) -> list[list[str]]:
    rows = comparison.rows
    table = [["", *(method_title(row.method) for row in rows)]]
    for name in dict.fromkeys(name for row in rows for name in row.rates):
        table.append([name, *(str(row.rates.get(name, "-")) for row in rows)])
    for name in rows[0].counts:
        table.append([name, *(str(row.counts[name]) for row in rows)])
    for name in dict.fromkeys(name for row in rows for name in row.means):
        form = "${:.3f}" if name == COST else "{:,.0f}"
        table.append([f"{name} for a commit", *(describe_estimate(row.means.get(name), form) for row in rows)])
    return table


def describe_estimate(estimate: Estimate | None, form: str) -> str:
    if estimate is None:
        return "unknown"
    if estimate.low is None:
        return form.format(estimate.value)
    return f"{form} ({form} to {form})".format(estimate.value, estimate.low, estimate.high)


def conclusions(comparison: CommitComparison) -> list[str]:
    sentences = [describe_test(test) for test in comparison.tests]
    if comparison.input_ratio:
        times = describe_estimate(comparison.input_ratio, "{:.1f}")
        sentences.append(f"Rebut read {times} times as many tokens as the lone agent.")
    return sentences


def cases_table(cases: Sequence[CommitCase]) -> list[list[str]]:
    methods = [method for method in COMMIT_METHODS if any(method in case.attempts for case in cases)]
    table = [["Case", "Lines", "Has", *map(method_title, methods)]]
    for case in cases:
        outcomes = [outcome_of(case, case.attempts[method]) if method in case.attempts else "-" for method in methods]
        table.append([case.id, f"{case.changed_lines:,}", "a bug" if case.has_bug else "no known bug", *outcomes])
    return table


def outcome_of(case: CommitCase, attempt: CommitAttempt) -> str:
    """Such as "missed, 1 false alarm"."""
    if not case.is_marked:
        return "not marked"
    if attempt.blocks_the_bug:
        words = ["found"]
    elif attempt.finds_the_bug:
        words = ["found but not blocking"]
    elif case.has_bug:
        words = ["missed"]
    else:
        words = ["blocked" if attempt.blockers else "passed"]
    if others := sum(finding.mark == "other_bug" for finding in attempt.reported):
        words.append(counted(others, "other bug"))
    if alarms := sum(finding.is_false_alarm for finding in attempt.reported):
        words.append(counted(alarms, "false alarm"))
    if not attempt.is_complete:
        words.append("incomplete")
    return ", ".join(words)


def label_of(finding: MarkedFinding) -> str:
    """Such as "The known bug: critical, blocks, proved"."""
    words: list[str] = [finding.severity]
    if finding.blocks:
        words.append("blocks")
    words.append("proved" if finding.is_proved else "not proved")
    if not finding.is_reported:
        words.append("refuted by Rebut, so not counted")
    return f"{_MARKS[finding.mark]}: {', '.join(words)}"
