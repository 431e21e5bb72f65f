"""Rebut against the lone agent, from many evaluations: python benchmarks/lone_agent.py RESULT.json...

Each file is what `rebut eval --json` printed for commit cases, in any repository and with any methods. Results for one
commit are put together. If the lone agent reviewed a commit several times, the first file's review is its own, and as
many as come nearest to Rebut's cost are pooled as the repeated agent's.
"""

import json
import sys
from pathlib import Path

from rebut.evals.commits import report
from rebut.evals.commits.models import BLOCKERS_PROVED, FOUND, CommitCase, CommitComparison, CommitRow
from rebut.evals.commits.rules import BLOCKING_ALARMS, compare, pool
from rebut.evals.models import Evaluation
from rebut.evals.rules import votes_to_add

# With fewer, even a clean sweep would not pass the sign test.
FEWEST_MISSES = 6


def read_commits(files: list[str]) -> list[CommitCase]:
    """One case for each commit that both Rebut and the lone agent reviewed."""
    by_commit: dict[tuple[str, str], list[CommitCase]] = {}
    for file in files:
        outcome = json.loads(Path(file).read_text("utf-8")).get("outcome")
        cases = Evaluation.model_validate(outcome or {}).commits
        if not cases:
            print(f"{file} has no commit case.", file=sys.stderr)
        for case in cases:
            by_commit.setdefault((case.id, case.commit), []).append(case)
    whole = []
    for results in by_commit.values():
        case = put_together(results)
        if case.is_marked and {"protocol", "agent"} <= case.attempts.keys():
            whole.append(case)
        else:
            print(f"{case.id} is left out: it lacks a marked review by Rebut or the lone agent.", file=sys.stderr)
    return whole


def put_together(results: list[CommitCase]) -> CommitCase:
    attempts = {}
    for result in results:
        attempts = result.attempts | attempts
    alone = [result.attempts["agent"] for result in results if "agent" in result.attempts]
    if alone and "protocol" in attempts and "agents" not in attempts:
        for count in range(1, len(alone) + 1):
            pooled = pool(alone[:count])
            missing = votes_to_add(count, pooled.spent, attempts["protocol"].spent)
            if not missing:
                attempts["agents"] = pooled
                break
        else:
            print(f"{results[0].id}: the repeated agent needs about {missing} more reviews.", file=sys.stderr)
    return results[0].model_copy(update={"attempts": attempts})


def misses(row: CommitRow) -> int:
    return row.rates[FOUND].of - row.rates[FOUND].count if FOUND in row.rates else 0


def targets(comparisons: dict[str, CommitComparison]) -> list[list[str]]:
    table = [["Against the lone agent", "Target", "Rebut", "Lone agent", "Met"]]

    def add(name: str, target: str, rebut: object, agent: object, *, is_met: bool, note: str = "") -> None:
        table.append([name, target, str(rebut), str(agent), ("Yes" if is_met else "No") + note])

    rebut, agent, *_ = comparisons["all"].rows
    note = ", but the cases were too easy to show it" if misses(agent) < FEWEST_MISSES else ""
    name = f"Known bugs missed, of {comparisons['all'].bugs}"
    is_met = 2 * misses(rebut) <= misses(agent)
    add(name, "At most half as many", misses(rebut), misses(agent), is_met=is_met, note=note)
    if small := comparisons.get("small"):
        ours, theirs = (misses(row) for row in small.rows[:2])
        add(f"Known bugs missed in small changes, of {small.bugs}", "No more", ours, theirs, is_met=ours <= theirs)
    ours, theirs = (row.counts[BLOCKING_ALARMS] for row in (rebut, agent))
    add(BLOCKING_ALARMS, "No more", ours, theirs, is_met=ours <= theirs)
    if proved := rebut.rates.get(BLOCKERS_PROVED):
        add(BLOCKERS_PROVED, "90%", proved, agent.rates.get(BLOCKERS_PROVED, "-"), is_met=proved.share >= 0.9)
    for size, most in (("small", 1.5), ("large", 3)):
        if size in comparisons and (times := comparisons[size].input_ratio):
            shown = report.describe_estimate(times, "{:.2f}")
            add(f"Input tokens on {size} changes", f"At most {most} times", shown, 1, is_met=times.value <= most)
    return table


def print_table(rows: list[list[str]]) -> None:
    print()
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print(f"| {' | '.join(row)} |")


def main(files: list[str]) -> None:
    cases = read_commits(files)
    if not cases:
        sys.exit(__doc__)
    comparisons = {"all": compare("all", cases)}
    for size in ("small", "large"):
        if of_that_size := [case for case in cases if case.size == size]:
            comparisons[size] = compare(size, of_that_size)
    print(comparisons["all"].summary)
    print_table(targets(comparisons))
    for comparison in comparisons.values():
        print(f"\n## {report.heading(comparison)}")
        print_table(report.figures_table(comparison))
        print("", *report.conclusions(comparison), sep="\n")
    print_table(report.cases_table(cases))


if __name__ == "__main__":
    main(sys.argv[1:])
