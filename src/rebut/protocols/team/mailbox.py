"""The team's messages. Each is an envelope in the journal and an entry in the mailbox file."""

from dataclasses import dataclass, field

from rebut.checks.results import counts_in_words
from rebut.core.envelope import Envelope, EnvelopeOrigin, EnvelopePayload
from rebut.engine.run import Run
from rebut.protocols.team.models import (
    MAX_REVIEWS,
    ROUND_GATE,
    FindingResponse,
    MessageType,
    TeamFinding,
    TeamMessage,
    Work,
    WorkRequest,
)
from rebut.render.templates import render
from rebut.text.strings import one_line, slug


def reports_folder(run: Run, request: str) -> str:
    return f"{run.settings.paths.reports}/{slug(request, 40)}"


@dataclass
class Mailbox:
    """Words each of a team's messages, and appends it to `FOLDER/MAILBOX-DATE.md`."""

    run: Run
    folder: str
    sent: list[TeamMessage] = field(default_factory=list)
    path: str = ""
    """The file, once the first message has given it its date."""

    async def post_assignment(self, assignment: WorkRequest, *, sender: str, findings: list[TeamFinding]) -> None:
        lines = [*_describe_assignment(assignment), *map(_describe_finding, findings)]
        await self._post("TASK_ASSIGNMENT", lines, sender=sender, to="executor")

    async def post_correction(self, assignment: WorkRequest, *, revises: str, reopened: list[TeamFinding]) -> None:
        """Posts a revision's assignment, which is the lead's as the user has amended it."""
        lines = [f"This revises run {revises}.", *_describe_assignment(assignment), *map(_describe_finding, reopened)]
        await self._post("TASK_ASSIGNMENT", lines, sender="user", to="executor")

    async def post_submission(self, work: Work, blockers: list[TeamFinding]) -> None:
        """Posts the work with what it fixes, and then the executor's defences. If it only defends, only those."""
        answers = {finding.id: finding.answer for finding in blockers if finding.answer}
        fixes = {finding_id: answer for finding_id, answer in answers.items() if answer.action == "fixed"}
        defences = {finding_id: answer for finding_id, answer in answers.items() if answer.action == "defended"}
        if not blockers or len(defences) < len(blockers):
            await self._post_work(work, fixes)
        if defences:
            lines = []
            for finding_id, defence in defences.items():
                lines += _describe_defence(finding_id, defence)
            await self._post("DEFENSE", lines, sender="executor", to="reviewer")

    async def _post_work(self, work: Work, fixes: dict[str, FindingResponse]) -> None:
        lines = [work.latest or work.summary]
        lines += [f"Left undone: {text}" for text in work.left_undone]
        lines += [f"{finding_id} fixed: {fix.reason}" for finding_id, fix in fixes.items()]
        lines += [f"Check {check.name}: {check.status.replace('_', ' ')}." for check in work.checks]
        if counts := counts_in_words(work.checks):
            lines.append(f"{counts}.")
            lines += work.testing.support + work.testing.gaps if work.testing else []
        lines += work.faults
        lines += [f"Tests may be weaker: {sign}" for sign in work.weakened]
        has_submitted = any(message.type == "SUBMISSION" for message in self.sent)
        await self._post("RESUBMISSION" if has_submitted else "SUBMISSION", lines, sender="executor", to="reviewer")

    async def post_review(
        self,
        *,
        passed: bool,
        examined: list[str],
        faults: list[str],
        ruled_on: list[TeamFinding],
        raised: list[TeamFinding],
    ) -> None:
        lines = ["PASS" if passed else "FAIL", *dict.fromkeys(examined), *faults]
        lines += [_describe_ruling(finding) for finding in ruled_on]
        lines += [_describe_finding(finding) for finding in raised]
        await self._post("REVIEW", lines, sender="reviewer", to="all" if passed else "executor")

    async def post_escalation(self, blockers: list[TeamFinding], faults: list[str]) -> None:
        lines = [f"{ROUND_GATE}: there is no agreement after {MAX_REVIEWS} reviews."]
        lines += [_describe_finding(finding) for finding in blockers]
        await self._post("ESCALATION", lines + faults, sender="reviewer", to="lead")

    async def post_decision(self, decision: str, ruled_on: list[TeamFinding]) -> None:
        lines = [decision] + [_describe_ruling(finding) for finding in ruled_on]
        await self._post("DECISION", lines, sender="lead", to="all")

    async def post_confirmation(self, *, carried_out: bool, reasons: list[str], ruled_on: list[TeamFinding]) -> None:
        lines = ["The decision was carried out." if carried_out else "The decision was not carried out."]
        lines += dict.fromkeys(reasons)
        lines += [_describe_ruling(finding) for finding in ruled_on]
        await self._post("DECISION", lines, sender="lead", to="all")

    async def check_file(self) -> None:
        """Raises unless the file has every message, unchanged and in order. No stamp is given before this."""
        await self.run.step("mail/whole", len(self.sent), bool, lambda: self.run.documents.check_mailbox(self.path))

    async def _post(self, kind: MessageType, lines: list[str], *, sender: str, to: str) -> None:
        step = f"mail/{len(self.sent) + 1}"
        time = await self.run.now(f"{step}/time", [kind, lines])
        if not self.path:
            self.path = f"{self.folder}/MAILBOX-{time[:10]}.md"
        message = TeamMessage(time=time, sender=sender, to=to, type=kind, lines=lines)
        self.sent.append(message)

        envelope = Envelope(
            sender=sender,
            to=to,
            type="handoff",
            context=EnvelopeOrigin(wizard="team", step=step, artifact=self.path),
            payload=EnvelopePayload(summary="\n".join(lines), kind=kind),
        )
        await self.run.memory.send(step, envelope)

        def as_markdown() -> str:
            return render("protocols/team/mail.md", mail=message, run=self.run.id, step=self.run.scoped(step)) + "\n\n"

        await self.run.documents.append(step, self.path, message, as_markdown)


def _describe_assignment(assignment: WorkRequest) -> list[str]:
    lines = [f"{task.id} ({task.priority}): {task.task}" for task in assignment.tasks]
    return lines + [f"{criterion_id}: {text}" for criterion_id, text in assignment.criteria.items()]


def _describe_finding(finding: TeamFinding) -> str:
    where = f" at {finding.evidence[0].place}" if finding.evidence else ""
    return f"{finding.id} ({finding.criterion or 'for later'}){where}: {finding.problem} Remedy: {finding.remedy}"


def _describe_ruling(finding: TeamFinding) -> str:
    return f"{finding.id} {finding.status}: {finding.ruling}"


def _describe_defence(finding_id: str, defence: FindingResponse) -> list[str]:
    lines = [f"{finding_id} defended: {defence.reason}"]
    for quote in defence.evidence:
        lines.append(f"{quote.place} ({quote.label}): {one_line(quote.quote, 300)}")
    if defence.command:
        lines.append(f"Ran {defence.command}: {one_line(defence.output, 300)}")
    if not defence.verified:
        lines.append("None of its evidence was verified, so it fails.")
    return lines
