"""What a team's steps need from the thing that it delivers, whether that is code or a document."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rebut.context.retrieval import RetrievedContext
from rebut.core.results import Evidence, Quote
from rebut.core.schema import ReplySchema, ReplyT
from rebut.engine.run import Run
from rebut.engine.turns.batch import TurnBatch
from rebut.engine.turns.support import Support
from rebut.engine.turns.turn import Persona, Prompt, SharedPrompt, Turn
from rebut.protocols.shared.messages import MaySendMessages, PromptWithAnswers, deliver_messages
from rebut.protocols.team import rules
from rebut.protocols.team.models import FindingResponse, SubmissionPart, Work, WorkRequest
from rebut.protocols.team.replies import Assignment, Response, Triage
from rebut.protocols.team.turns import PLACES, Turns
from rebut.repo.diffs import FileChange, room_for_change
from rebut.tools.base import CommandRun

# How often work goes back to the executor for faults that code finds, before the reviewer sees it.
MAX_FIX_ATTEMPTS = 2


class DefenceResult(NamedTuple):
    """What came of a command that the executor offered in its defence."""

    succeeded: bool
    output: str


@dataclass
class Deliverable(ABC):
    """Has the executor make the work, checks it, and shows it to the reviewer and the lead."""

    run: Run
    shared_prompt: SharedPrompt
    personas: dict[str, Persona]
    """By role."""
    earlier: Support = field(default_factory=Support, kw_only=True)
    """What a workflow's earlier phases ran and cited."""
    ran: dict[str, list[CommandRun]] = field(default_factory=dict, kw_only=True)
    """The commands that each role has run on this deliverable."""
    answers: list[str] = field(default_factory=list, kw_only=True)
    """What the executor has asked of the user or of a debate, each with its answer. All three are shown them."""

    is_code = False

    @abstractmethod
    async def produce(self, name: str, order: WorkRequest) -> Work:
        """Has the executor make one submission. Work with faults goes back first, up to `MAX_FIX_ATTEMPTS` times."""

    @abstractmethod
    async def split_submission(self, name: str, work: Work, role: str) -> list[SubmissionPart]:
        """All of the submission, in as many parts as that role's seat needs."""

    @abstractmethod
    async def context_for(self, name: str, work: Work, part: SubmissionPart, request: str) -> RetrievedContext:
        """The project's code that bears on one of those parts."""

    def impasse(self, work: Work) -> str:
        """Why no further round could earn this work a stamp, if that is so."""
        return ""

    @property
    def turns(self) -> Turns:
        return self.turns_with(self.shared_prompt)

    def turns_with(self, shared_prompt: SharedPrompt) -> Turns:
        own = Support(ran={f"The {role}": runs for role, runs in self.ran.items()})
        if self.answers:
            shared_prompt = SharedPrompt(PromptWithAnswers(shared_prompt.prompt, self.answers), shared_prompt.retrieved)
        return Turns(self.run, shared_prompt, self.personas, self.earlier.plus(own))

    async def deliver_messages(self, batch: TurnBatch[MaySendMessages], work: Work) -> bool:
        """Delivers the messages that were sent with this work. Returns whether they brought any new answer."""
        answers = await deliver_messages(self.run_at(work), "team", batch)
        new = [answer for answer in answers if answer not in self.answers]
        self.answers += new
        return bool(new)

    def note_commands(self, batch: TurnBatch[Any]) -> None:
        """Keeps the commands that these turns ran, to show to every later turn."""
        for answered in batch.replies:
            role = answered.turn.role
            self.ran[role] = self.ran.get(role, []) + answered.ran

    def turn(
        self, step: str, role: str, task: Prompt, schema: ReplySchema[ReplyT], *, may_be_long: bool = False
    ) -> Turn[ReplyT]:
        """A turn with a subclass's own task."""
        return self.turns.build(step, role, task, schema, may_be_long=may_be_long)

    @property
    def failing_before(self) -> list[str]:
        """The tests that failed before any work, of which the lead says which must be fixed."""
        return []

    @property
    def may_go_on_failing(self) -> list[str]:
        """Those of them that the lead has excused."""
        return []

    @property
    def failing_output_before(self) -> dict[str, str]:
        """The output of each check that failed before any work, by command."""
        return {}

    def accept_assignment(self, assignment: Assignment | Triage, request: str) -> list[str]:
        """Takes note of the lead's assignment, and returns the criteria that follow from it."""
        return []

    def run_at(self, work: Work) -> Run:
        """The run, reading the project as this submission leaves it."""
        return self.run

    async def check_quotes(self, name: str, work: Work, quotes: list[Quote]) -> list[Evidence]:
        return await self.run_at(work).project.check_quotes(name, quotes)

    async def run_defence(self, name: str, work: Work, command: str) -> DefenceResult:
        """Runs a command by which the executor means to show that a finding is mistaken."""
        return DefenceResult(succeeded=False, output="Commands are not run for a document.")

    async def check_answers(
        self, name: str, work: Work, order: WorkRequest, responses: dict[str, Response]
    ) -> dict[str, FindingResponse]:
        """The executor's answer to each of the order's findings, with its evidence checked."""
        # A finding that is not answered is taken to be claimed as fixed.
        unanswered = Response(reason=work.latest or work.summary or "Revised.", action="fixed")
        return {
            finding.id: await self._check_answer(f"{name}/{finding.id}", work, responses.get(finding.id, unanswered))
            for finding in order.findings
        }

    async def _check_answer(self, name: str, work: Work, response: Response) -> FindingResponse:
        evidence = await self.check_quotes(f"{name}/evidence", work, response.evidence)
        command = response.command if response.action == "defended" else ""
        defence = DefenceResult(succeeded=False, output="")
        if command:
            defence = await self.run_defence(f"{name}/run", work, command)
        return FindingResponse(
            action=response.action,
            reason=response.reason,
            evidence=evidence,
            command=command,
            output=defence.output,
            verified=rules.is_verified(evidence, command_succeeded=defence.succeeded),
        )

    def _room_for(self, role: str) -> int:
        """The tokens for one part in that role's seat. Call it inside a step: a seat can be replaced on resume."""
        return room_for_change(self.run.traits(role, PLACES[role]))


def attempt_step(name: str, attempt: int) -> str:
    """The step of one attempt at the submission `name`. The first is attempt 0."""
    return f"{name}/mend-{attempt}" if attempt else name


def as_shown(files: list[FileChange]) -> str:
    return "\n\n".join(file.shown() for file in files)
