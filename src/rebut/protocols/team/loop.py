"""The steps of a team: assign, submit, review, arbitrate, confirm.

The stamp is the mark that all three agents accept the work. Two things keep it back: a blocker, which is a finding of
the reviewer's that is not settled; and a fault, which is something that code found wrong, such as a failing check.
"""

from dataclasses import dataclass, field

from rebut.core.memory import Scenario
from rebut.core.results import Absence, Evidence
from rebut.core.schema import ReplyT
from rebut.engine.turns.batch import TurnBatch
from rebut.engine.turns.support import Support
from rebut.engine.turns.turn import Turn
from rebut.protocols.shared.messages import ask_and_deliver
from rebut.protocols.shared.support import code_behind
from rebut.protocols.team import corrections, rules
from rebut.protocols.team.approval import ask_for_correction
from rebut.protocols.team.deliverable import Deliverable
from rebut.protocols.team.mailbox import Mailbox
from rebut.protocols.team.models import MAX_REVIEWS, Stamp, Team, TeamFinding, Work, WorkRequest
from rebut.protocols.team.replies import Assignment, Critique, Objection, Ruling
from rebut.protocols.team.turns import PartToRead
from rebut.text.strings import one_line


@dataclass
class TeamLoop:
    """One team at work on one deliverable, with what has been settled so far."""

    deliverable: Deliverable
    mailbox: Mailbox
    request: str
    required: list[str] = field(default_factory=list)
    """Acceptance criteria that hold whatever the lead writes. So do the `scenarios`."""
    scenarios: list[Scenario] = field(default_factory=list)
    confirms_criteria: bool = False
    """The user approves or corrects the criteria before they are frozen."""

    assigner = "lead"

    def __post_init__(self) -> None:
        self.title = one_line(self.request, 80)
        self.assignment = WorkRequest()
        self.work = Work()  # The latest submission.
        self.findings: dict[str, TeamFinding] = {}
        self.rounds = 0
        self.decision = ""
        self.absent: list[Absence] = []
        # For each finding, the version of the work that it was raised or upheld against.
        self._version_at_fault: dict[str, str] = {}

    async def deliver(self) -> Team:
        """Takes every step, and returns the result, with or without a stamp."""
        stamp = await self._reach_agreement()
        if stamp:
            await self.mailbox.check_file()
        return self._result(stamp)

    async def _reach_agreement(self) -> Stamp | None:
        """The stamp that the work earns. Each step returns whether the team can go on; if not, there is no stamp."""
        if not await self._assign():
            return None

        for number in range(1, MAX_REVIEWS + 1):
            if not await self._submit(f"execute/{number}"):
                return None
            if not await self._review(number):
                return None
            if self._is_acceptable():
                return rules.stamp_after_review(number, self.findings.values())
            if reason := self.deliverable.impasse(self.work):
                await self.deliverable.run.warn(reason)
                return None

        if not await self._arbitrate():
            return None
        if self._is_acceptable():
            return "arbitrated"

        # The lead upheld a finding, or a fault remains. The executor has one last turn, which the lead reads.
        if not await self._submit("execute/decision") or self.work.faults:
            return None
        return "arbitrated" if await self._confirm() else None

    def _is_acceptable(self) -> bool:
        return rules.is_acceptable(self.work, self.findings.values())

    @property
    def _blockers(self) -> list[TeamFinding]:
        return [finding for finding in self.findings.values() if finding.blocks]

    async def _assign(self) -> bool:
        """The lead writes the tasks and the acceptance criteria, which cannot change once the work begins."""
        if not await self._ask_lead(to_correct=None):
            return False
        while self.confirms_criteria:
            excused = self.deliverable.may_go_on_failing
            correction = await ask_for_correction(self.deliverable.run, self.assignment, excused=excused)
            if not correction:
                break
            await self._correct_assignment(correction)
        await self.mailbox.post_assignment(self.assignment, sender=self.assigner, findings=self._blockers)
        return True

    async def _correct_assignment(self, correction: str) -> None:
        """The lead writes it again. `C2: text` needs no lead, and without one the correction is itself a criterion."""
        criteria = self.assignment.criteria
        self.assignment = self.assignment.model_copy(update={"corrections": [*self.assignment.corrections, correction]})
        if corrections.rewritten_criterion(correction, criteria) or not await self._ask_lead(self.assignment):
            criteria = corrections.with_criteria(criteria, corrections.as_criterion(correction, criteria, []))
            self.assignment = self.assignment.model_copy(update={"criteria": criteria})

    async def _ask_lead(self, to_correct: WorkRequest | None) -> bool:
        """Has the lead write the assignment, or correct it. Returns whether it did."""
        deliverable = self.deliverable

        def turn_after(exchanges: list[str]) -> Turn[Assignment]:
            return deliverable.turns.assign(
                exchanges=exchanges,
                required=self.required,
                failing_tests=deliverable.failing_before,
                failing_output=deliverable.failing_output_before,
                is_code=deliverable.is_code,
                to_correct=to_correct,
            )

        impact = "Your words are added as a criterion." if to_correct else "There is no task list, so no work is done."
        batch = await ask_and_deliver(deliverable.run, "team", turn_after, enough=1, impact=impact)
        deliverable.note_commands(batch)
        if not batch.reply:
            self.absent += batch.absent
            return False
        required = self.required + deliverable.accept_assignment(batch.reply, self.request)
        self.title = one_line(batch.reply.title)
        self.assignment = WorkRequest(
            tasks=rules.number_tasks(batch.reply),
            criteria=rules.criteria_for(batch.reply.criteria, required, self.scenarios, is_code=deliverable.is_code),
            corrections=self.assignment.corrections,
        )
        return True

    async def _submit(self, name: str) -> bool:
        """The executor does the work, and fixes or defends each blocker. The work is `Deliverable.produce`."""
        order = self.assignment.model_copy(update={"findings": self._blockers, "direction": self.decision})
        work = await self.deliverable.produce(name, order)
        if not work.version:
            self.absent += work.absent
            return False
        self.work = work
        if work.halted:
            return False
        for finding_id, answer in work.answers.items():
            self.findings[finding_id] = self.findings[finding_id].model_copy(update={"answer": answer})
        await self.mailbox.post_submission(work, self._blockers)
        return True

    async def _review(self, number: int) -> bool:
        """The reviewer rules on the executor's answers to the blockers, and raises any new findings.

        The review's PASS or FAIL is then worked out by code, from the faults and the blockers that remain.
        """
        name = f"review/{number}"
        earlier_blockers = self._blockers
        settled = [finding for finding in self.findings.values() if not finding.blocks]
        parts = await self._parts_to_read(name, "reviewer")
        batch = await self._ask(name, [self.deliverable.turns.review(part, settled) for part in parts])
        await self.deliverable.deliver_messages(batch, self.work)
        critiques = self._replies_on_all(batch)
        if not critiques:
            return False

        self.rounds = number
        new_findings = []
        for critique in critiques:
            new_findings += await self._take_critique(critique)
        await self.mailbox.post_review(
            passed=self._is_acceptable(),
            examined=[critique.examined for critique in critiques],
            faults=self.work.faults,
            ruled_on=[self.findings[finding.id] for finding in earlier_blockers],
            raised=new_findings,
        )
        return True

    async def _take_critique(self, critique: Critique) -> list[TeamFinding]:
        """Applies the reviewer's rulings, and returns its new findings."""
        self._apply_rulings(critique.rulings)
        return [await self._add_finding(objection) for objection in rules.objections_in(critique, self.work)]

    async def _arbitrate(self) -> bool:
        """The lead reads every exchange, and upholds or overrules each blocker. It cannot overrule a fault."""
        exchanges = self.mailbox.sent[1:]  # The first message is the assignment.
        await self.mailbox.post_escalation(self._blockers, self.work.faults)
        parts = await self._parts_to_read("arbitrate", "lead")
        part_turns = [self.deliverable.turns.arbitrate(part, exchanges) for part in parts]
        arbitrations = self._replies_on_all(await self._ask("arbitrate", part_turns))
        if not arbitrations:
            return False

        ruled_on = []
        for arbitration in arbitrations:
            for finding_id, ruling in arbitration.rulings.items():
                self.findings[finding_id] = rules.apply_lead_ruling(self.findings[finding_id], ruling)
                self._version_at_fault[finding_id] = self.work.version
                ruled_on.append(self.findings[finding_id])
        self.decision = " ".join(dict.fromkeys(arbitration.decision for arbitration in arbitrations))
        await self.mailbox.post_decision(self.decision, ruled_on)
        return True

    async def _confirm(self) -> bool:
        """The lead reads the last submission. Returns whether its decision was carried out."""
        upheld = self._blockers
        parts = await self._parts_to_read("confirm", "lead")
        part_turns = [self.deliverable.turns.confirm(part, self.decision) for part in parts]
        confirmations = self._replies_on_all(await self._ask("confirm", part_turns))
        if not confirmations:
            return False

        for confirmation in confirmations:
            self._apply_rulings(confirmation.rulings)
        carried_out = rules.is_carried_out(confirmations, self.findings.values())
        await self.mailbox.post_confirmation(
            carried_out=carried_out,
            reasons=[confirmation.reason for confirmation in confirmations],
            ruled_on=[self.findings[finding.id] for finding in upheld],
        )
        return carried_out

    async def _parts_to_read(self, name: str, role: str) -> list[PartToRead]:
        """The submission in as many parts as that role's seat needs, each with the blockers that are about it."""
        parts = await self.deliverable.split_submission(name, self.work, role)
        run = self.deliverable.run_at(self.work)
        to_read = []
        for index, part in enumerate(parts):
            step = f"{name}/part-{index + 1}" if len(parts) > 1 else name
            blockers = [finding for finding in self._blockers if rules.part_index_for(finding, parts) == index]
            quotes = _quotes_in(blockers) + self.work.evidence
            to_read.append(
                PartToRead(
                    step=step,
                    assignment=self.assignment,
                    work=self.work,
                    part=part,
                    part_count=len(parts),
                    blockers=blockers,
                    retrieved=await self.deliverable.context_for(step, self.work, part, self.request),
                    support=Support(code=await code_behind(run, f"{step}/cited", quotes)),
                )
            )
        return to_read

    async def _ask(self, name: str, part_turns: list[Turn[ReplyT]]) -> TurnBatch[ReplyT]:
        """Takes one turn for each part of the submission."""
        run = self.deliverable.run_at(self.work)
        batch = await run.ask(name, part_turns, enough=len(part_turns), impact="The work gets no stamp.")
        self.deliverable.note_commands(batch)
        return batch

    def _replies_on_all(self, batch: TurnBatch[ReplyT]) -> list[ReplyT]:
        """The reply for each part of the submission. Empty unless every part was read."""
        absent = list(batch.absent)
        for answered in batch.replies:
            if isinstance(answered.reply, Critique) and answered.reply.verdict == "ABSTAIN":
                reason = f"It could not read the work: {answered.reply.examined}"
                absent.append(Absence(role=answered.turn.role, reason=reason))
        if absent:
            self.absent += absent
            return []
        return [answered.reply for answered in batch.replies]

    def _apply_rulings(self, rulings: dict[str, Ruling]) -> None:
        for finding_id, ruling in rulings.items():
            work_changed = self.work.version != self._version_at_fault[finding_id]
            self.findings[finding_id] = rules.apply_ruling(self.findings[finding_id], ruling, work_changed=work_changed)

    async def _add_finding(self, objection: Objection) -> TeamFinding:
        finding_id = f"F{max((int(taken[1:]) for taken in self.findings), default=0) + 1}"
        evidence = await self.deliverable.check_quotes(f"evidence/{finding_id}", self.work, objection.evidence)
        finding = rules.finding_from(objection, finding_id=finding_id, review_number=self.rounds, evidence=evidence)
        self.findings[finding_id] = finding
        self._version_at_fault[finding_id] = self.work.version
        return finding

    def _result(self, stamp: Stamp | None) -> Team:
        status = rules.task_status(stamp, self.work)
        return Team(
            title=self.title,
            stamp=stamp,
            tested=bool(self.work.checks),
            testing=self.work.testing,
            rounds=self.rounds,
            document=self.work.text,
            summary=self.work.summary,
            left_undone=self.work.left_undone,
            tasks=[task.model_copy(update={"status": status}) for task in self.assignment.tasks],
            criteria=self.assignment.criteria,
            corrections=self.assignment.corrections,
            findings=list(self.findings.values()),
            checks=self.work.checks,
            faults=self.work.faults,
            weakened_tests=self.work.weakened,
            decision=self.decision,
            messages=self.mailbox.sent,
            absent=self.absent,
            evidence=list(dict.fromkeys(_quotes_in(list(self.findings.values())) + self.work.evidence)),
        )


def _quotes_in(findings: list[TeamFinding]) -> list[Evidence]:
    """Every quote in the findings, and then in the answers to them."""
    quotes = [quote for finding in findings for quote in finding.evidence]
    for finding in findings:
        if finding.answer:
            quotes += finding.answer.evidence
    return quotes
