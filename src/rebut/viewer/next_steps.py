"""What the reader of a run's page can do next, with the command for it."""

import shlex
from dataclasses import dataclass
from typing import Any

from rebut.api.apply import can_be_applied
from rebut.core.results import Result
from rebut.journal.history import History
from rebut.protocols.review.models import Review
from rebut.protocols.team.models import Team
from rebut.text.strings import counted, listed
from rebut.workflows.models import WorkflowResult


@dataclass(frozen=True)
class NextStep:
    """A sentence, and the command that it introduces, if any."""

    text: str
    command: str = ""


def next_steps(result: Result[Any], history: History, *, has_fixing_team: bool) -> list[NextStep]:
    if result.status in ("interrupted", "failed"):
        return [NextStep("To go on from the last recorded step:", f"rebut resume {result.run_id}")]
    match result.outcome:
        case None:
            return _for_host(result)
        case Review():
            return _after_review(result.run_id, result.outcome, has_fixing_team=has_fixing_team)
        case Team() | WorkflowResult() if history.applied:
            return [NextStep("This change has been applied to your files.")]
        case Team() | WorkflowResult() if can_be_applied(result):
            return _to_take_change(result.run_id, result.outcome)
        case Team() | WorkflowResult() if result.status != "completed":
            return _after_refusal(result.run_id, result.outcome)
    return []


def _for_host(result: Result[Any]) -> list[NextStep]:
    turns = [pending.step for pending in result.pending if pending.kind == "turn"]
    if not turns:
        return []
    run_id = result.run_id
    return [
        NextStep(
            f"This run waits for its host, the coding agent that started it, to take {counted(len(turns), 'turn')}: "
            f"{listed(turns)}. Ask that agent to go on with run {run_id}."
        ),
        NextStep("Or give the turns to a model:", f"rebut resume {run_id} --model SEAT"),
        NextStep(
            "Or answer a turn yourself. Its prompt is under Calls:",
            f"rebut answer {run_id} {shlex.quote(turns[0])} --file REPLY.json",
        ),
    ]


def _after_review(run_id: str, review: Review, *, has_fixing_team: bool) -> list[NextStep]:
    steps = []
    standing = [finding for finding in review.findings + review.known if finding.is_open and not finding.is_intended]
    if (standing or review.broken_checks) and not has_fixing_team:
        steps.append(NextStep("To have a team fix what it found:", f"rebut team --from {run_id}"))
    if review.pull_request:
        steps.append(NextStep("To post it on the pull request, or update what was posted:", f"rebut post {run_id}"))
    return steps


def _to_take_change(run_id: str, outcome: Team | WorkflowResult) -> list[NextStep]:
    apply = f"rebut apply {run_id}"
    if isinstance(outcome, Team) and outcome.push_command:
        return [
            NextStep("To put the fixes on the pull request:", outcome.push_command),
            NextStep("Or, with its branch checked out:", apply),
        ]
    return [NextStep(f"The change is on the branch {outcome.branch}. To bring it into your files:", apply)]


def _after_refusal(run_id: str, outcome: Team | WorkflowResult) -> list[NextStep]:
    """For a team with no stamp, or a workflow that did not pass."""
    steps = []
    if outcome.branch and outcome.commit:
        text = f"Work that has not passed cannot be applied. It is on the branch {outcome.branch}. To read it:"
        steps.append(NextStep(text, f"git diff {outcome.start[:12]} {outcome.commit[:12]}"))
    if isinstance(outcome, Team):
        steps.append(NextStep("To have the team go on from its work:", f'rebut revise {run_id} "what to change"'))
    return steps
