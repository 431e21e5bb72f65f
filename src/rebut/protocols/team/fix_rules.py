"""What a team is asked for when it fixes a review's findings, and when one counts as fixed. Nothing here does I/O."""

import re

from rebut.checks.results import CheckRun
from rebut.checks.verdicts import known_failures
from rebut.protocols.review.models import Finding
from rebut.protocols.team import rules
from rebut.protocols.team.fix_models import FindingFix, FixStatus, HandedReview
from rebut.protocols.team.models import TeamFinding, TeamTask, WorkRequest
from rebut.protocols.team.replies import Priority
from rebut.text.strings import listed

_PRIORITIES: dict[str, Priority] = {"critical": "high", "moderate": "medium", "low": "low"}


def assignment_for(review: HandedReview, *, proven: list[str], failing: list[str], required: list[str]) -> WorkRequest:
    """A task and a criterion for each finding, in order, and then the rest.

    `proven` are the ids of the findings whose tests are on the branch. `failing` are the tests that the change broke.
    """
    tasks: list[tuple[str, Priority]] = []
    criteria = []
    for finding in review.findings:
        tasks.append((f"Fix {finding.id}, at {finding.path}:{finding.line}.", _PRIORITIES[finding.severity]))
        if finding.id in proven:
            criteria.append(f"{finding.id} is fixed at its cause, for every such case and not only for its test's.")
        else:
            criteria.append(f"{finding.id} is fixed, with a test if one can be written, or is shown to be mistaken.")
    for check in review.broken_checks:
        tasks.append((f"Make the check {check.name} pass, which the reviewed change broke.", "high"))
    if failing:
        criteria.append(f"{rules.TESTS_TO_FIX}{listed(failing, 20)}.")
    if review.before:
        criteria.append("Whatever is not at fault in the reviewed change still does what it set out to do.")
    if review.instructions:
        tasks.append((review.instructions, "high"))
        criteria.append(review.instructions)
    return WorkRequest(
        tasks=[TeamTask(id=f"T{number}", task=task, priority=rank) for number, (task, rank) in enumerate(tasks, 1)],
        criteria=rules.criteria_for(required, criteria, [], is_code=True),
    )


def older_failures(reviewed: list[CheckRun], before_change: list[CheckRun]) -> list[str]:
    """The tests that fail on the reviewed code, and that the change cannot be blamed for."""
    older = []
    for now, before in zip(reviewed, before_change, strict=True):
        # If that run stopped early, a test that it does not name may have been failing all along.
        ran_them_all = before.code == 0 or before.whole
        for test in known_failures(now):
            if test in before.failed or not (ran_them_all or test in before.passed):
                older.append(test)
    return older


def is_to_be_mended(check: CheckRun, excused: list[str]) -> bool:
    """Whether a check that fails before the work must do better after it."""
    failures = known_failures(check)
    return not failures or not set(failures) <= set(excused)


def tests_called(name: str, tests: list[str]) -> list[str]:
    """Those of `tests` that `name` means.

    Runners qualify a name in different ways, so only its last part must match. The rest chooses among namesakes.
    """
    title = name.rpartition("::")[2].strip()
    if re.fullmatch(r"[\w.#]+", title):
        title = re.split(r"[.#]", title)[-1]
    if not title:
        return []
    namesakes = [test for test in tests if re.search(rf"(?<!\w){re.escape(title)}(?![\w/]|\.\w)", test)]
    words = set(re.findall(r"\w+", name))

    def likeness(test: str) -> tuple[int, bool]:
        is_whole_title = test.endswith(title) or f"{title}[" in test
        return len(words.intersection(re.findall(r"\w+", test))), is_whole_title

    best = max(map(likeness, namesakes), default=None)
    return [test for test in namesakes if likeness(test) == best]


def named_only_for(finding_id: str, names: dict[str, list[str]], tests: list[str]) -> list[str]:
    """Those of `tests` that are named for this finding and for no other. `names` are by the findings' ids.

    A test that is named for two findings may fail because of either, so it proves neither.
    """
    claimed = {key: [test for name in names[key] for test in tests_called(name, tests)] for key in names}
    mine = claimed.pop(finding_id, [])
    return [test for test in mine if not any(test in theirs for theirs in claimed.values())]


def fix_for(
    finding: Finding, in_team: TeamFinding, *, fault: str, original_passes: bool, tests: list[str], doubt: str
) -> FindingFix:
    """What became of a review's finding, given the team's rulings on it, and its tests' fault if they have one.

    `original_passes`: its test, as it was committed, passes on the new code. `doubt` is why the test that the executor
    named for it is no proof.
    """
    status, reason = _status_of(in_team, is_tested=bool(tests), doubt=doubt)
    if fault and original_passes and status == "proved":
        # The code is mended, but the work does not hold the test that shows it.
        status, reason = "unproven", f"Its original test passes on the new code. {fault}"
    elif fault:
        status, reason = "not_fixed", f"{reason} {fault}" if original_passes else fault
    return FindingFix(
        id=finding.id,
        fingerprint=finding.fingerprint,
        path=finding.path,
        line=finding.line,
        problem=finding.problem,
        status=status,
        tests=tests if status == "proved" else [],
        reason=reason,
    )


def _status_of(finding: TeamFinding, *, is_tested: bool, doubt: str) -> tuple[FixStatus, str]:
    if finding.answer is None:
        return "not_fixed", "The executor did not get to it."
    if finding.blocks:
        return "not_fixed", f"It stands: {finding.ruling}" if finding.ruling else "Nobody reviewed the work on it."
    if finding.status == "noted":
        return "not_fixed", f"Your correction set it aside: {finding.ruling}"
    if is_tested:
        return "proved", ""
    if finding.answer.action == "defended":
        return "not_fixed", f"The executor disputed it, and it was {finding.status}: {finding.answer.reason}"
    if finding.status == "overruled":
        return "not_fixed", f"The lead overruled it: {finding.ruling}"
    return "unproven", doubt or "No test of its own was seen to fail before the work and pass after."
