"""A team's verdicts: what the work must meet, what blocks it and what settles a finding. Nothing here does I/O."""

import re
from collections.abc import Iterable

from rebut.checks.results import CheckResult
from rebut.core.memory import Handoff, Scenario
from rebut.core.results import Evidence
from rebut.protocols.shared.work_branch import WorkBranch
from rebut.protocols.team.change_evidence import OldCodeResults
from rebut.protocols.team.models import Stamp, SubmissionPart, TaskStatus, TeamFinding, TeamTask, Work
from rebut.protocols.team.replies import (
    Assignment,
    Confirmation,
    Critique,
    LeadRuling,
    Objection,
    Ruling,
    Submission,
    Writing,
)
from rebut.text.strings import distinct, listed, one_line

# What a reviewer gives as the criterion of a finding that breaks none.
OUTSIDE = "outside"
# The criterion that every assignment has.
NO_HARM = "C0"
_NO_HARM_IN_CODE = "It breaks nothing that worked, opens no security hole, and weakens no test without a reason."
_NO_HARM_IN_WRITING = "What it says about the project is true."
# How the criterion begins that lists the failing tests which the work must fix.
TESTS_TO_FIX = "These tests pass: "
# A shorter name of a test could be an ordinary word in a request.
_SHORTEST_TEST_NAME = 7


def is_acceptable(work: Work, findings: Iterable[TeamFinding]) -> bool:
    """Whether the work may be stamped: code found no fault in it, and no finding blocks it."""
    return not work.faults and not any(finding.blocks for finding in findings)


def stamp_after_review(number: int, findings: Iterable[TeamFinding]) -> Stamp:
    """The stamp of work that passes this review. A revision can still have an objection that was overruled before."""
    if any(finding.status == "overruled" for finding in findings):
        return "arbitrated"
    return "clean" if number == 1 else "resolved"


def number_tasks(assignment: Assignment) -> list[TeamTask]:
    return [
        TeamTask(id=f"T{number}", task=assigned.task, priority=assigned.priority)
        for number, assigned in enumerate(assignment.tasks, 1)
    ]


def tasks_done_by_user(inherited: Handoff | None) -> list[TeamTask]:
    """Those that are ticked in the plan that was handed over. Their ids set them apart from the lead's."""
    return [
        TeamTask(id=f"P{number}", task=task, assignee="user", priority="medium", status="done")
        for number, task in enumerate(inherited.done_tasks if inherited else [], 1)
    ]


def criteria_for(
    assigned: list[str], required: list[str], scenarios: list[Scenario], *, is_code: bool
) -> dict[str, str]:
    """The acceptance criteria, by id. What the user required is one whether or not the lead repeats it."""
    texts = distinct([str(scenario) for scenario in scenarios] + required + assigned)
    criteria = {f"C{number}": text for number, text in enumerate(texts, 1)}
    criteria[NO_HARM] = _NO_HARM_IN_CODE if is_code else _NO_HARM_IN_WRITING
    return criteria


def excused_tests(work_branch: WorkBranch, must_fix: list[str], request: str) -> list[str]:
    """The tests that failed before the work and may go on failing: those that neither lead nor request names."""
    failing = work_branch.already_failing
    return [test for test in failing if test not in must_fix and not _is_named_in(request, test)]


def _is_named_in(request: str, test: str) -> bool:
    """Whether the request has the test's whole id, or its name without its file and parameters."""
    if test in request:
        return True
    name = re.split(r"[ \[]", test.rpartition("::")[2])[0]
    return len(name) >= _SHORTEST_TEST_NAME and re.search(rf"\b{re.escape(name)}\b", request) is not None


def whole_summary(earlier: str, latest: str) -> str:
    """Code joins the accounts, since an executor that is asked about its last edit leaves out the rest."""
    if not earlier:
        return latest
    if not latest or earlier.endswith(latest):
        return earlier
    return f"{earlier} Then: {latest}"


def number_undone(left_undone: list[str]) -> dict[str, str]:
    """By the ids with which an executor says that it has now done them."""
    return {f"U{number}": text for number, text in enumerate(left_undone, 1)}


def still_undone(earlier: list[str], reply: Submission | Writing) -> list[str]:
    """A thing stays undone until the executor says that it is done. Not mentioning it again is not enough."""
    remaining = [text for undone_id, text in number_undone(earlier).items() if undone_id not in reply.now_done]
    return distinct(remaining + reply.left_undone)


def failing_checks(checks: list[CheckResult]) -> list[str]:
    """A fault for each check that fails."""
    return [f"The check {check.name} fails: {check.reason}." for check in checks if check.status == "failed"]


def skip_faults(comparison: OldCodeResults) -> list[str]:
    """A test that the change itself marks as skipped is for the reviewer. One that its code makes skip is a fault."""
    if not comparison.now_skipped:
        return []
    return [f"These tests pass on the old code, and are skipped on the new: {listed(comparison.now_skipped)}."]


def false_quotes(evidence: list[Evidence]) -> list[str]:
    """A fault for each quote that does not count."""
    return [
        f"{_what_is_wrong(quote)}: {one_line(quote.quote, 100)}" for quote in evidence if quote.status == "not_found"
    ]


def _what_is_wrong(quote: Evidence) -> str:
    if quote.why_not_counted == "too_short":
        return f"This quote from {quote.path} is too short to count, so give more of its lines"
    if quote.why_not_counted == "another_file":
        return f"This quote is at {quote.found_at}, and not in {quote.path}"
    return f"This quote is not in {quote.path}"


def objections_in(critique: Critique, work: Work) -> list[Objection]:
    """The reviewer's new findings. A FAIL that nothing else accounts for becomes one, so that it blocks."""
    if critique.findings or critique.verdict != "FAIL":
        return critique.findings
    if work.faults or any(ruling.ruling == "stands" for ruling in critique.rulings.values()):
        return []
    return [Objection(problem=critique.examined, remedy="Mend it.", criterion=NO_HARM)]


def finding_from(objection: Objection, *, finding_id: str, review_number: int, evidence: list[Evidence]) -> TeamFinding:
    """An objection as a finding. One that is outside the criteria is only noted, and does not block."""
    is_outside = objection.criterion == OUTSIDE
    return TeamFinding(
        id=finding_id,
        round=review_number,
        criterion="" if is_outside else objection.criterion,
        problem=objection.problem,
        remedy=objection.remedy,
        evidence=evidence,
        status="noted" if is_outside else "open",
    )


def part_index_for(finding: TeamFinding, parts: list[SubmissionPart]) -> int:
    """Which part of a submission a finding is ruled on with: the first that has a file that it quotes, or else 0."""
    for index, part in enumerate(parts):
        if any(quote.path in part.paths for quote in finding.evidence):
            return index
    return 0


def is_verified(evidence: list[Evidence], *, command_succeeded: bool) -> bool:
    """Whether an executor's answer has a quote that was found, or a command that exited with 0.

    That is needed, but shows nothing by itself: `true` exits with 0. The reviewer is shown the quote, or the command
    and its output, and must still concede.
    """
    return command_succeeded or any(quote.status != "not_found" for quote in evidence)


def apply_ruling(finding: TeamFinding, ruling: Ruling, *, work_changed: bool) -> TeamFinding:
    """The finding after a ruling on the executor's answer to it.

    Whatever the ruling, a defence must have verified evidence, and a fix must have changed something. The status
    follows from what the executor did, so the reviewer's "resolved" and "conceded" both mean only "it does not stand".
    """
    if ruling.ruling == "stands":
        return finding.model_copy(update={"ruling": ruling.reason})
    if ruling.ruling == "outside":
        if not finding.run_id:
            # It was raised against the criteria as they now are.
            return finding.model_copy(update={"ruling": "No correction came after it, so it stands."})
        return finding.model_copy(update={"status": "noted", "criterion": "", "ruling": ruling.reason})
    answer = finding.answer
    if answer and answer.action == "defended":
        if not answer.verified:
            return finding.model_copy(update={"ruling": "The defence has no verified evidence, so it fails."})
        return finding.model_copy(update={"status": "conceded", "ruling": ruling.reason})
    if not work_changed:
        return finding.model_copy(update={"ruling": "It is said to be fixed, but nothing has changed."})
    return finding.model_copy(update={"status": "resolved", "ruling": ruling.reason})


def apply_lead_ruling(finding: TeamFinding, ruling: LeadRuling) -> TeamFinding:
    """The finding as upheld or overruled. The lead's word is binding, and needs no evidence."""
    return finding.model_copy(update={"status": ruling.ruling, "ruling": ruling.reason})


def is_carried_out(confirmations: list[Confirmation], findings: Iterable[TeamFinding]) -> bool:
    """Whether the lead's decision was carried out: it passed every part, and nothing that it upheld still blocks."""
    if any(finding.blocks for finding in findings):
        return False
    return all(confirmation.verdict == "PASS" for confirmation in confirmations)


def task_status(stamp: Stamp | None, work: Work) -> TaskStatus:
    """The status that every task ends with."""
    if stamp:
        return "done"
    if work.version:
        return "submitted"
    return "pending"
