"""A change to the code as the deliverable."""

import re
from dataclasses import dataclass, field, replace

from rebut.checks.commands import CommandRunner, excerpt
from rebut.checks.weakening import find_weakened_tests
from rebut.checks.workspace import Workspace
from rebut.context.retrieval import RetrievedContext
from rebut.core.events import WorkDone
from rebut.core.schema import ReplySchema
from rebut.engine.run import Run
from rebut.engine.turns.batch import TurnBatch, TurnReply
from rebut.engine.turns.support import Support
from rebut.protocols.shared.messages import with_requests
from rebut.protocols.shared.support import code_behind
from rebut.protocols.shared.work_branch import WorkBranch
from rebut.protocols.team import rules
from rebut.protocols.team.change_tester import ChangeTester
from rebut.protocols.team.deliverable import MAX_FIX_ATTEMPTS, DefenceResult, Deliverable, as_shown, attempt_step
from rebut.protocols.team.models import SubmissionPart, Work, WorkRequest
from rebut.protocols.team.replies import Assignment, Response, Submission, Triage, edits_in, submission_schema
from rebut.protocols.team.turns import PLACES, CodeSoFar, Turns, with_answers
from rebut.repo.diffs import FileChange, compare_trees
from rebut.repo.snapshots.snapshot import Passage
from rebut.small_models.team import ExecutorTries
from rebut.text.strings import listed, one_line

_LONGEST_DEFENCE_COMMAND = 20_000


@dataclass
class _Progress:
    """What the executor's attempts at one submission have come to so far."""

    work: Work
    refused: list[str] = field(default_factory=list)
    """Why each of the last attempt's edits that failed could not be made."""
    earlier_summary: str = ""
    """Of the submissions before this one."""
    summaries: list[str] = field(default_factory=list)
    left_undone: list[str] = field(default_factory=list)
    responses: dict[str, Response] = field(default_factory=dict)


@dataclass
class CodeDeliverable(Deliverable):
    """A change to the code. The project's checks run on each attempt, and each submission is a commit."""

    work_branch: WorkBranch
    tester: ChangeTester
    query: str
    """What to search the project for."""
    excused: list[str] = field(default_factory=list)
    """The tests that failed before the work and may go on failing."""

    is_code = True

    def __post_init__(self) -> None:
        self.began_at = self.work_branch.tree
        self.executor_began_at = self.began_at  # What it is shown its own change against.
        self.must_change = True  # Whether it is a fault to change nothing.
        self.must_pass = True  # Whether a failing check is a fault.
        self.is_reviewed = True  # Whether a reviewer will read each submission.
        self._last_submission = Work()
        self._starting_work = Work(version=self.began_at)
        # When to start again and when to give up. Only for a small model does it do more than stop at a stall.
        self._retry_policy = ExecutorTries()

    @property
    def executor_turns(self) -> Turns:
        return self.turns

    def go_on_from(self, earlier: Work) -> None:
        """Makes earlier work, which is on the branch already, the first part of this."""
        self._last_submission = earlier
        self._starting_work = Work(version=earlier.version, summary=earlier.summary, left_undone=earlier.left_undone)

    async def produce(self, name: str, order: WorkRequest) -> Work:
        """Asks the executor, runs the checks, and asks again while there are faults. The last attempt is committed
        whatever its faults, so that the reviewer and the user can see it.
        """
        self._retry_policy.is_small = await self.run.step(
            f"{name}/small", None, bool, lambda: self.run.traits("executor", PLACES["executor"]).small
        )
        last = self._last_submission.model_copy(update={"version": self.work_branch.tree})
        progress = _Progress(last, earlier_summary=last.summary, left_undone=last.left_undone)
        for attempt in range(MAX_FIX_ATTEMPTS + 1):
            step = attempt_step(name, attempt)
            is_first = attempt == 0
            start = progress.work
            if self._retry_policy.starts_again(start.faults):
                start = self._starting_work
                progress = replace(progress, earlier_summary=start.summary, summaries=[], left_undone=start.left_undone)

            batch = await self._ask_executor(step, order, start, progress, is_first=is_first)
            self.note_commands(batch)
            if not batch.replies and not batch.too_long:
                if is_first:
                    return Work(absent=batch.absent)
                await self.run.warn(f"The executor did not go on to mend its work: {batch.absent[0].reason}")
                break

            tree_before = progress.work.version
            await self._take_attempt(step, batch, start, progress)
            await self._go_on_with_answers(step, order, batch, progress)
            if progress.work.halted or not (progress.refused or progress.work.faults):
                break
            stalled = not is_first and progress.work.version == tree_before and not progress.refused
            if self._retry_policy.gives_up(stalled=stalled):
                break

        progress = await self._ask_for_proof(f"{name}/prove", order, progress)
        work = await self._commit_submission(name, progress)
        if self.is_reviewed and work.testing and not (work.faults or work.halted):
            testing = await self.tester.evidence(self.run, name, work.version, undoes_hunks=True)
            work = work.model_copy(update={"testing": testing})
        return work.model_copy(update={"answers": await self.check_answers(name, work, order, progress.responses)})

    async def _ask_for_proof(self, step: str, order: WorkRequest, progress: _Progress) -> _Progress:
        """Gives the executor one more turn for faultless work that proves too little. A faulty try is not kept."""
        work = progress.work
        if work.faults or work.halted or not (lacking := self.missing_proof(work)):
            return progress
        start = work.model_copy(update={"faults": [lacking]})
        batch = await self._ask_executor(step, order, start, progress, is_first=False)
        self.note_commands(batch)
        if not batch.replies:
            return progress
        later = replace(progress, summaries=list(progress.summaries), responses=dict(progress.responses))
        await self._take_attempt(step, batch, start, later)
        await self._go_on_with_answers(step, order, batch, later)
        if later.work.faults and not later.work.halted:
            await self.run.warn(f"A try at a test that fails without the fix was not kept: {later.work.faults[0]}")
            return progress
        return later

    async def _go_on_with_answers(
        self, step: str, order: WorkRequest, batch: TurnBatch[Submission], progress: _Progress
    ) -> None:
        """Delivers an attempt's messages. If they are answered, the executor goes on from that attempt, once."""
        start = progress.work
        if not await self.deliver_messages(batch, start) or start.halted:
            return
        step = f"{step}/informed"
        informed = await self._ask_executor(step, order, start, progress, is_first=False, may_send=False)
        self.note_commands(informed)
        if informed.replies:
            await self._take_attempt(step, informed, start, progress)
        else:
            await self.run.warn("The executor did not go on with the answer to its message.")

    async def _ask_executor(
        self, step: str, order: WorkRequest, start: Work, progress: _Progress, *, is_first: bool, may_send: bool = True
    ) -> TurnBatch[Submission]:
        """Shows the executor the change as it is in `start`, with what is wrong with it, and has it go on."""
        run = self.run_at(start)
        files = await self.changes(f"{step}/so-far", start.version, since=self.executor_began_at)
        cited_paths = [quote.path for finding in order.findings for quote in finding.evidence]
        changed_paths = [file.path for file in files]
        query = " ".join([self.query, *cited_paths, *changed_paths, *self.work_branch.already_failing[:5]])
        retrieved = await run.project.retrieve(f"{step}/ground", query)
        retrieved, failing_output = self._retry_policy.next_hint(retrieved, self.failing_output(start), self.query)
        so_far = CodeSoFar(
            changed=[file.heading for file in files],
            summaries=list(progress.summaries),
            earlier_summary=progress.earlier_summary,
            left_undone=progress.left_undone,
            faults=start.faults + progress.refused,
            check_commands=[check.command for check in self.work_branch.policy.checks.values()],
            failing_output=failing_output,
            retrieved=retrieved,
            support=Support(change=files, code=await self._code_at_fault(step, order, start)),
        )
        turn = self.executor_turns.execute(
            step,
            order,
            so_far,
            schema=self.schema(order),
            edit_session=self.run.project.edit_session(self.work_branch.policy, start.version),
            may_be_long=self._retry_policy.ends_when_cut_off,
        )
        if not may_send:
            turn = turn.without_messages(step)
        return await run.ask(step, [turn], enough=1 if is_first else 0, impact="Nothing is submitted.")

    async def _code_at_fault(self, step: str, order: WorkRequest, work: Work) -> list[Passage]:
        """The functions that the findings quote or name, and those in the output of the checks that `work` fails."""
        quotes = [quote for finding in order.findings for quote in finding.evidence]
        texts = [check.output for check in work.checks if check.status == "failed"]
        texts += [f"{finding.problem} {finding.remedy}" for finding in order.findings]
        return await code_behind(self.run_at(work), f"{step}/cited", quotes, naming="\n".join(texts))

    def failing_output(self, work: Work) -> dict[str, str]:
        """The output of whatever `work` fails, by command. A workflow's fix adds its reproduction."""
        if not work.checks:
            return self.failing_output_before
        return {check.command: check.output for check in work.checks if check.status == "failed"}

    async def _take_attempt(self, step: str, batch: TurnBatch[Submission], start: Work, progress: _Progress) -> None:
        """Makes the executor's edits, runs the checks on the result, and notes both in `progress`."""
        if batch.replies:
            reply = batch.replies[0].reply
            edited = await self._make_edits(step, batch.replies[0])
        else:
            reply = Submission()
            edited = WorkDone(tree=start.version, refused=["The reply was cut off."])
        progress.refused = edited.refused
        progress.responses |= reply.answers
        progress.summaries.append(_summary_of(reply))
        progress.left_undone = rules.still_undone(progress.left_undone, reply)
        progress.work = await self.check_reply(step, reply, await self.check_tree(step, edited.tree))

    async def _make_edits(self, step: str, answered: TurnReply[Submission]) -> WorkDone:
        """The project after what the executor did with its tools, and then the edits in its reply."""
        by_tools = answered.worked
        edit_session = answered.turn.edit_session
        assert by_tools and edit_session
        edited = await edit_session.edit(self.run.scoped(f"{step}/edits"), by_tools.tree, edits_in(answered.reply))
        return WorkDone(tree=edited.tree, refused=by_tools.refused + edited.refused)

    async def check_tree(self, step: str, tree: str) -> Work:
        """Runs the checks on a tree, and returns it as work with its faults and any signs of weakened tests."""
        checks = await self.work_branch.check(self.run, f"{step}/checks", tree, self.excused)
        files = await self.changes(f"{step}/diff", tree)
        faults = rules.failing_checks(checks) if self.must_pass else []
        if self.must_change and not files:
            faults.append("Nothing was changed.")

        testing = None
        if files and not faults:
            faults = await self.tester.syntax_faults(self.run, step, tree)
        if checks and not (faults or rules.failing_checks(checks)):
            testing = await self.tester.evidence(self.run, step, tree, undoes_hunks=False)
            faults = rules.skip_faults(testing.comparison)

        commands = [check.command for check in checks]
        weakened = await self.run.step(
            f"{step}/tests", [self.began_at, tree], list[str], lambda: find_weakened_tests(files, commands)
        )
        for check in checks:
            if check.no_longer_run:
                weakened.append(f"{check.name} no longer runs {listed(check.no_longer_run)}")
        return Work(version=tree, checks=checks, faults=faults, weakened=weakened, testing=testing)

    async def _commit_submission(self, name: str, progress: _Progress) -> Work:
        """Commits the last attempt to the branch, and returns it with the account of all the work so far."""
        for refusal in progress.refused:
            await self.run.warn(f"A change was not taken: {refusal}")
        latest = " ".join(dict.fromkeys(progress.summaries)) or progress.work.summary
        summary = rules.whole_summary(progress.earlier_summary, latest)
        if progress.earlier_summary and progress.work.version == self.work_branch.tree:
            # It only defended the work, so the account of the change is as it was.
            summary = progress.earlier_summary
        account = {"summary": summary, "latest": latest, "left_undone": progress.left_undone}
        work = progress.work.model_copy(update=account)
        self._last_submission = work
        await self.work_branch.submit(self.run, f"{name}/commit", work.version, _commit_message(work))
        return work

    def schema(self, order: WorkRequest) -> ReplySchema[Submission]:
        """What the executor must reply. A workflow's phase asks for more."""
        return with_requests(with_answers(submission_schema(), order), self.run)

    async def check_reply(self, step: str, reply: Submission, work: Work) -> Work:
        """The work with any further faults that the reply has. A workflow's phase adds its own here."""
        return work

    def missing_proof(self, work: Work) -> str:
        """What to tell the executor if the work must prove more than it does. A workflow's fix must."""
        return ""

    @property
    def failing_before(self) -> list[str]:
        return self.work_branch.already_failing

    @property
    def may_go_on_failing(self) -> list[str]:
        return self.excused

    @property
    def failing_output_before(self) -> dict[str, str]:
        if self.work_branch.tree != self.work_branch.first_tree:
            # Something has been committed since, so that output is out of date.
            return {}
        return {check.command: check.output for check in self.work_branch.baseline if check.code != 0}

    def accept_assignment(self, assignment: Assignment | Triage, request: str) -> list[str]:
        self.excused = []
        if assignment.other_failures == "unrelated":
            self.excused = rules.excused_tests(self.work_branch, assignment.must_fix, request)
        to_fix = [test for test in self.failing_before if test not in self.excused]
        if not to_fix:
            return []
        return [f"{rules.TESTS_TO_FIX}{listed(to_fix, 20)}."]

    def run_at(self, work: Work) -> Run:
        return self.work_branch.reading(self.run, work.version, base=self.began_at)

    async def changes(self, name: str, tree: str, *, since: str = "") -> list[FileChange]:
        """The diff to `tree` from where this work began, or from the tree `since`."""
        before = since or self.began_at
        if tree == before:
            return []

        def compare(workspace: Workspace) -> list[FileChange]:
            return compare_trees(workspace.repository, before, tree)

        return await self.run.project.with_trees(name, [before, tree], list[FileChange], compare)

    async def split_submission(self, name: str, work: Work, role: str) -> list[SubmissionPart]:
        files = await self.changes(f"{name}/diff", work.version)
        if not files:
            # A submission that changes nothing is still read.
            return [SubmissionPart(shown="")]
        room = await self.run.step(f"{name}/room", None, int, lambda: self._room_for(role))
        parts = await self.run_at(work).project.divide_change(f"{name}/divide", files, room)
        return [SubmissionPart(shown=as_shown(part), paths=[file.path for file in part], files=part) for part in parts]

    async def context_for(self, name: str, work: Work, part: SubmissionPart, request: str) -> RetrievedContext:
        project = self.run_at(work).project
        if not part.files:
            return await project.retrieve(f"{name}/ground", request[:2000])
        return await project.retrieve_for_change(f"{name}/context", part.files)

    async def run_defence(self, name: str, work: Work, command: str) -> DefenceResult:
        policy = self.work_branch.policy

        async def run_command(commands: CommandRunner) -> DefenceResult:
            if why_not := commands.why_agents_may_not_run(unsandboxed=policy.unsandboxed):
                return DefenceResult(succeeded=False, output=f"It was not run. {why_not}")
            if len(command) > _LONGEST_DEFENCE_COMMAND:
                return DefenceResult(succeeded=False, output="It was not run: it is too long.")
            result = await commands.run_masked(policy, work.version, commands.as_check(policy, command))
            output = f"{result.ending}\n{excerpt(result.output, 2000)}"
            return DefenceResult(succeeded=result.code == 0, output=output)

        return await self.run.project.with_commands(
            name, [work.version, command], DefenceResult, run_command, doing="Running a defence"
        )


def _commit_message(work: Work) -> str:
    """The subject is of this commit. The body is of the whole change, so that the last one serves for a squash."""
    first_sentence = re.split(r"(?<=[.]) ", work.latest)[0]
    paragraphs = [one_line(first_sentence, 72), work.summary]
    if work.left_undone:
        paragraphs.append("\n".join(["Left undone:", *(f"- {one_line(text)}" for text in work.left_undone)]))
    return "\n\n".join(paragraphs) + "\n"


def _summary_of(reply: Submission) -> str:
    if reply.summary:
        return reply.summary
    if reply.path:
        return f"Change {reply.path}."
    return "No summary was given."
