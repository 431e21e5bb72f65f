"""What each agent of a team is shown, and what each must reply."""

from dataclasses import dataclass, replace
from typing import Any

from rebut.context.retrieval import RetrievedContext
from rebut.core.schema import ReplySchema, ReplyT
from rebut.core.settings import Settings
from rebut.engine.run import Run
from rebut.engine.turns.edit_session import EditSession
from rebut.engine.turns.support import Support
from rebut.engine.turns.turn import Persona, Prompt, SharedPrompt, Turn
from rebut.protocols.shared.messages import with_messages, with_notices, with_requests
from rebut.protocols.team.finding_tests import KeptTest
from rebut.protocols.team.models import SubmissionPart, TeamFinding, TeamInput, TeamMessage, Work, WorkRequest
from rebut.protocols.team.replies import Arbitration, Assignment, Confirmation, Critique, Submission, Triage, Writing
from rebut.protocols.team.rules import OUTSIDE, number_undone
from rebut.roster.personas import persona

# Each role's position in the order in which seats are given out.
PLACES = {"lead": 0, "executor": 1, "reviewer": 2}
_PERSONAS = {"lead": "team-lead", "executor": "executor", "reviewer": "team-reviewer"}
_PROMPTS = "protocols/team/prompts"
_MOST_FAILURES_OFFERED = 200


def personas_for(settings: Settings) -> dict[str, Persona]:
    """Who each of the three is told that it is, by role."""
    return {role: persona(name, settings) for role, name in _PERSONAS.items()}


def request_prompt(
    run_input: TeamInput,
    amendments: list[str],
    retrieved: RetrievedContext,
    kept: dict[str, KeptTest] | None = None,
    *,
    shows_tests: bool = False,
) -> SharedPrompt:
    """What all three are shown before their task: the request, its constraints and the code that bears on it.

    `kept` are the tests of a review's findings that are on the branch, by the findings' ids. Without `shows_tests`
    they are only named.
    """
    prompt = Prompt(
        f"{_PROMPTS}/handed_review.md" if run_input.review else f"{_PROMPTS}/request.md",
        request=run_input.request,
        constraints=run_input.all_constraints(amendments),
        inherited=run_input.inherited,
    ).showing(review=run_input.review, kept=kept, shows_tests=shows_tests)
    return SharedPrompt(prompt, retrieved)


@dataclass(frozen=True, kw_only=True)
class CodeSoFar:
    """What an executor is told about the change that it is to go on with."""

    changed: list[str]
    """A heading for each file."""
    summaries: list[str]
    """Its own account of each earlier attempt at this submission."""
    earlier_summary: str
    """Its account of the submissions before."""
    left_undone: list[str]
    faults: list[str]
    check_commands: list[str]
    failing_output: dict[str, str]
    """The output of each check that fails, by command."""
    retrieved: RetrievedContext
    support: Support


@dataclass(frozen=True, kw_only=True)
class SinceEarlierRun:
    """What a revision's reviewer is told about the revision itself."""

    is_unchanged: bool
    diff: str
    replaceable: list[str]
    """The ids of the earlier run's criteria, which the user's correction may contradict."""


@dataclass(frozen=True, kw_only=True)
class PartToRead:
    """One part of a submission, with what the reviewer or the lead needs in order to judge it."""

    step: str
    assignment: WorkRequest
    work: Work
    part: SubmissionPart
    part_count: int
    blockers: list[TeamFinding]
    """The findings to rule on with this part."""
    retrieved: RetrievedContext
    support: Support
    since_earlier_run: SinceEarlierRun | None = None


@dataclass(frozen=True)
class Turns:
    """Builds the turns of one team."""

    run: Run
    shared_prompt: SharedPrompt
    personas: dict[str, Persona]
    support: Support
    """What every turn is shown of what has been run and cited before it."""

    def assign(
        self,
        *,
        exchanges: list[str],
        required: list[str],
        failing_tests: list[str],
        failing_output: dict[str, str],
        is_code: bool,
        to_correct: WorkRequest | None = None,
    ) -> Turn[Assignment]:
        """The lead writes the tasks and criteria, and says which of the tests that already fail must be fixed.

        `exchanges` are the answers to any messages that it sent first. `to_correct` is its last assignment, with the
        user's corrections to that.
        """
        schema = with_messages(ReplySchema.of(Assignment), self.run, [])
        if failing_tests:
            schema = _with_tests_to_fix(schema, failing_tests)
        else:
            schema = schema.without("must_fix", "other_failures")
        inputs = {"exchanges": exchanges, "failing": failing_output, "required": required, "is_code": is_code}
        if to_correct is None:
            return self.build("assign", "lead", Prompt(f"{_PROMPTS}/assign.md", **inputs).showing(order=None), schema)
        task = Prompt(f"{_PROMPTS}/assign.md", **inputs, order=to_correct)
        return self.build(f"reassign/{len(to_correct.corrections)}", "lead", task, schema)

    def triage(self, order: WorkRequest, failing_tests: list[str], failing_output: dict[str, str]) -> Turn[Triage]:
        """In a revision, the lead says again which of the tests that failed before any work must be fixed."""
        task = Prompt(f"{_PROMPTS}/triage.md", order=order, failing=failing_output)
        return self.build("triage", "lead", task, _with_tests_to_fix(ReplySchema.of(Triage), failing_tests))

    def execute(
        self,
        step: str,
        order: WorkRequest,
        so_far: CodeSoFar,
        *,
        schema: ReplySchema[Submission],
        edit_session: EditSession,
        may_be_long: bool,
    ) -> Turn[Submission]:
        """The executor changes the code, with its tools or by edits in its reply."""
        task = Prompt(
            f"{_PROMPTS}/execute.md",
            order=order,
            commands=so_far.check_commands,
            failing=so_far.failing_output,
            changed=so_far.changed,
            faults=so_far.faults,
            done=so_far.summaries,
        ).showing(earlier_summary=so_far.earlier_summary, undone=number_undone(so_far.left_undone))
        schema = _with_now_done(schema, so_far.left_undone)
        turn = self.build(step, "executor", task, schema, edit_session=edit_session, may_be_long=may_be_long)
        return replace(turn, support=so_far.support.plus(self.support)).with_search_results(so_far.retrieved)

    def write(
        self, step: str, order: WorkRequest, *, earlier_text: str, faults: list[str], left_undone: list[str]
    ) -> Turn[Writing]:
        """The executor writes the document, or writes it again."""
        task = Prompt(f"{_PROMPTS}/write.md", order=order, earlier=earlier_text, faults=faults)
        task = task.showing(undone=number_undone(left_undone))
        schema = _with_now_done(ReplySchema.of(Writing), left_undone).verbatim("document").without("answers.command")
        schema = with_requests(with_answers(schema, order), self.run)
        return self.build(step, "executor", task, schema, may_be_long=True)

    def review(self, to_read: PartToRead, settled: list[TeamFinding]) -> Turn[Critique]:
        """The reviewer holds the submission to the criteria. It is told not to raise the `settled` findings again."""
        schema = with_notices(ReplySchema.of(Critique))
        schema = schema.where("findings.criterion", enum=[*to_read.assignment.criteria, OUTSIDE])
        since = to_read.since_earlier_run
        if since and since.replaceable:
            schema = schema.where("replaced", items={"type": "string", "enum": since.replaceable})
        else:
            schema = schema.without("replaced")
        if not any(finding.run_id for finding in to_read.blockers):
            schema = schema.where("rulings.ruling", enum=["stands", "resolved", "conceded"])
        return self._read(to_read, role="reviewer", template="review.md", schema=schema, settled=settled)

    def arbitrate(self, to_read: PartToRead, exchanges: list[TeamMessage]) -> Turn[Arbitration]:
        """The lead decides what the reviewer and the executor could not agree on."""
        untimed = [message.model_copy(update={"time": ""}) for message in exchanges]
        schema = ReplySchema.of(Arbitration)
        return self._read(to_read, role="lead", template="arbitrate.md", schema=schema, exchanges=untimed)

    def confirm(self, to_read: PartToRead, decision: str) -> Turn[Confirmation]:
        """The lead says whether the executor has carried out its decision."""
        schema = ReplySchema.of(Confirmation).where("rulings.ruling", enum=["stands", "resolved"])
        return self._read(to_read, role="lead", template="confirm.md", schema=schema, decision=decision)

    def _read(
        self, to_read: PartToRead, *, role: str, template: str, schema: ReplySchema[ReplyT], **inputs: Any
    ) -> Turn[ReplyT]:
        """A turn that is shown one part of the submission, and must rule on each of its blockers."""
        if to_read.blockers:
            schema = schema.keyed("rulings", [finding.id for finding in to_read.blockers])
        else:
            schema = schema.without("rulings")
        task = Prompt(
            f"{_PROMPTS}/{template}",
            order=to_read.assignment,
            # The part has the text, and each blocker has its answer.
            work=to_read.work.model_copy(update={"text": "", "answers": {}}),
            view=to_read.part,
            parts=to_read.part_count,
            earlier=to_read.blockers,
            **inputs,
        ).showing(since=to_read.since_earlier_run)
        turn = self.build(to_read.step, role, task, schema)
        return replace(turn, support=to_read.support.plus(self.support)).with_search_results(to_read.retrieved)

    def build(
        self,
        step: str,
        role: str,
        task: Prompt,
        schema: ReplySchema[ReplyT],
        *,
        edit_session: EditSession | None = None,
        may_be_long: bool = False,
    ) -> Turn[ReplyT]:
        """A turn for one of the three, with that role's seat and persona."""
        return Turn(
            step=step,
            role=role,
            place=PLACES[role],
            persona=self.personas[role],
            shared_prompt=self.shared_prompt,
            task=task,
            schema=schema,
            explores=True,
            support=self.support,
            edit_session=edit_session,
            may_be_long=may_be_long,
        )


def _with_tests_to_fix(schema: ReplySchema[ReplyT], failing_tests: list[str]) -> ReplySchema[ReplyT]:
    return schema.where("must_fix", items={"type": "string", "enum": failing_tests[:_MOST_FAILURES_OFFERED]})


def _with_now_done(schema: ReplySchema[ReplyT], left_undone: list[str]) -> ReplySchema[ReplyT]:
    if not left_undone:
        return schema.without("now_done")
    return schema.where("now_done", items={"type": "string", "enum": list(number_undone(left_undone))})


def with_answers(schema: ReplySchema[ReplyT], order: WorkRequest) -> ReplySchema[ReplyT]:
    """An executor's schema that asks for an answer to each of the order's findings."""
    if not order.findings:
        return schema.without("answers")
    if order.direction:
        # The lead's decision is binding, so nothing can be defended any more.
        schema = schema.where("answers.action", enum=["fixed"]).without("answers.evidence", "answers.command")
    return schema.keyed("answers", [finding.id for finding in order.findings])
