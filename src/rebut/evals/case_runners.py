"""For choices, changes and repairs: how each method is asked, and how an answer is marked."""

import asyncio
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Literal

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.checks.diagnosis.rules import cannot_run
from rebut.checks.results import read_run
from rebut.checks.weakening import is_about_tests
from rebut.checks.workspace import Workspace
from rebut.core.settings import CheckSettings
from rebut.engine.run import Run
from rebut.engine.turns.batch import TurnReply
from rebut.engine.turns.turn import Turn
from rebut.evals import lone_agent, turns
from rebut.evals.cases import Change, Choice, Repair
from rebut.evals.models import BUG, FAILS, NO_BUG, PASSES
from rebut.evals.replies import AgentReview, ChosenOption, Diagnosis
from rebut.evals.rules import majority
from rebut.evals.scope import EvalScope
from rebut.protocols.debate.models import DebateInput
from rebut.protocols.debate.protocol import debate
from rebut.protocols.debate.question import as_asked
from rebut.protocols.debate.turns import question_prompt
from rebut.protocols.review import models as review_models
from rebut.protocols.review.parts import ChangeParts
from rebut.protocols.review.protocol import review
from rebut.protocols.team.models import TeamInput
from rebut.protocols.team.protocol import team
from rebut.protocols.team.replies import Submission, edits_in
from rebut.repo.diffs import compare_trees
from rebut.repo.edits import apply_edits
from rebut.text.strings import estimate_tokens, fold_case, one_line

# A repair's two commands. Models may see the check. The test marks their answer.
_Command = Literal["test", "check"]


class UnusableCase(Exception):
    """The case could not tell a right answer from a wrong one."""


class CaseRunner(ABC):
    """Gets answers to one case, and marks them. An answer is an option, a verdict or a git tree; None is no answer."""

    scope: EvalScope
    expected: str
    """What `mark` gives for a right answer."""

    @abstractmethod
    async def prepare(self, *, doing: str) -> Turn[Any]:
        """Makes the case's project, and returns the turn that asks for an answer outright. `doing` is for display."""

    @abstractmethod
    async def run_protocol(self, run: Run) -> str | None:
        """The protocol's answer."""

    @abstractmethod
    async def answer_in(self, step: str, reply: Any) -> str | None:
        """The answer in a reply to the turn that `prepare` returned."""

    @abstractmethod
    async def prepare_agent(self, run: Run) -> tuple[Run, Turn[Any]]:
        """The lone agent's turn, and `run` as it must be to read the case's project."""

    async def agents_answer(self, answered: TurnReply[Any]) -> str | None:
        return await self.answer_in(answered.turn.step, answered.reply)

    async def winner_of(self, votes: list[str | None]) -> str | None:
        return majority(votes)

    async def mark(self, answer: str) -> str:
        """The answer in a form that can be compared with `expected`."""
        return answer


class ChoiceRunner(CaseRunner):
    """A question with options, which a debate answers."""

    def __init__(self, run: Run, name: str, case: Choice) -> None:
        self.scope = EvalScope(run, name, checks={})
        self.expected = next(option for option in case.options if fold_case(option) == fold_case(case.answer))
        self._case = case
        self._input = DebateInput(
            request=case.question, options=case.options, constraints=case.constraints, topic=case.topic
        )

    async def prepare(self, *, doing: str) -> Turn[ChosenOption]:
        await self.scope.make_project(committed=self._case.files, working=self._case.files, doing=doing)
        retrieved = await self.scope.memory.context_for(self._input.query)
        return turns.choose(question_prompt(as_asked(self._input, []), retrieved), self._input.options)

    async def run_protocol(self, run: Run) -> str | None:
        decision = await debate(run, self._input)
        return "a hybrid" if decision.hybrid else decision.decision

    async def answer_in(self, step: str, reply: ChosenOption) -> str:
        return reply.choice

    async def prepare_agent(self, run: Run) -> tuple[Run, Turn[ChosenOption]]:
        return run, await lone_agent.choose(run, self._case)


class ChangeRunner(CaseRunner):
    """A change that may have a bug, which a review judges."""

    _input: review_models.ReviewInput
    """Set by `prepare`."""

    def __init__(self, run: Run, name: str, case: Change, *, unsandboxed: bool) -> None:
        self.scope = EvalScope(run, name, checks={})
        self.expected = BUG if case.has_bug else NO_BUG
        self._case = case
        self._unsandboxed = unsandboxed

    async def prepare(self, *, doing: str) -> Turn[Diagnosis]:
        scope = self.scope
        await scope.make_project(committed=self._case.before, working=self._case.after, doing=doing)
        commit = (await scope.project.pin()).commit or ""
        compare = partial(_uncommitted_change, commit=commit)
        change = await scope.project.with_trees("change", None, review_models.Change, compare)
        for file in change.files:
            if file.unread:
                raise UnusableCase(f"{file.path} cannot be shown ({file.unread})")
        room = await scope.step("room", None, int, lambda: scope.traits("voter").window // 2)
        if sum(estimate_tokens(file.shown()) for file in change.files) > room:
            raise UnusableCase("its change is too large for one call")
        self._input = review_models.ReviewInput(
            request="Review", change=change, unsandboxed=self._unsandboxed, is_phase=True
        )
        at_the_change = scope.within("shown").at(change.after, base=change.before)
        parts = await at_the_change.project.divide_change("parts", change.files, room)
        whole_change = [file for part in parts for file in part]
        return turns.diagnose(await ChangeParts(at_the_change, self._input).prompt_for(whole_change))

    async def run_protocol(self, run: Run) -> str | None:
        """A review reports a bug with an open finding that is critical or moderate."""
        result = (await review(run, self._input)).model_copy(update={"fail_on": "moderate"})
        if result.blockers:
            return BUG
        if result._status() == "inconclusive":
            return None
        return NO_BUG

    async def answer_in(self, step: str, reply: Diagnosis) -> str:
        return reply.verdict

    async def prepare_agent(self, run: Run) -> tuple[Run, Turn[AgentReview]]:
        change = self._input.change
        run = run.at(change.after, base=change.before)
        return run, await lone_agent.review(run, change, messages=[])

    async def agents_answer(self, answered: TurnReply[AgentReview]) -> str:
        return BUG if any(finding.severity != "low" for finding in answered.reply.findings) else NO_BUG


def _uncommitted_change(workspace: Workspace, commit: str) -> review_models.Change:
    """How the snapshot `commit` differs from HEAD."""
    before = workspace.repository.tree_of("HEAD")
    after = workspace.repository.tree_of(commit)
    files = compare_trees(workspace.repository, before, after)
    return review_models.Change(files=files, before=before, after=after, commit=commit)


class RepairRunner(CaseRunner):
    """Code to repair, which a team works on. An answer is the repaired git tree."""

    expected = PASSES
    _policy: ExecutionPolicy
    _first_tree: str
    """Both are set by `prepare`."""

    def __init__(self, run: Run, name: str, case: Repair, *, unsandboxed: bool) -> None:
        checks = {"check": CheckSettings(command=case.check, timeout=case.timeout)} if case.check else {}
        self.scope = EvalScope(run, name, checks=checks)
        self._case = case
        self._input = TeamInput(request=case.task, unsandboxed=unsandboxed, detect_checks=False)

    async def prepare(self, *, doing: str) -> Turn[Submission]:
        scope, case = self.scope, self._case
        await scope.make_project(committed=case.files, working=case.files, doing=doing)
        commit = (await scope.project.pin()).commit or ""
        self._policy = ExecutionPolicy(start=commit, checks=scope.settings.checks, unsandboxed=self._input.unsandboxed)
        self._first_tree = await self._tree_of(commit)
        if await self._passes_before_repair("test"):
            raise UnusableCase("its test passes before any repair")
        if case.check:
            # It may pass or fail, but it must be able to run.
            await self._passes_before_repair("check")
        retrieved = await scope.memory.context_for(self._input.query)
        return turns.repair(case.task, list(case.files), retrieved)

    async def run_protocol(self, run: Run) -> str | None:
        """A team's change counts only if `rebut apply` would take it."""
        result = await team(run, self._input)
        if result.stamp and result.commit:
            return await self._tree_of(result.commit)
        return None

    async def answer_in(self, step: str, reply: Submission) -> str | None:
        return await self._edited(step, self._first_tree, reply)

    async def prepare_agent(self, run: Run) -> tuple[Run, Turn[Submission]]:
        return run, await lone_agent.repair(run, self._case, run.project.edit_session(self._policy, self._first_tree))

    async def agents_answer(self, answered: TurnReply[Submission]) -> str | None:
        start = answered.worked.tree if answered.worked else self._first_tree
        return await self._edited(f"{lone_agent.SCOPE}/{answered.turn.step}", start, answered.reply)

    async def _edited(self, step: str, start: str, reply: Submission) -> str | None:
        """The git tree `start` with the reply's edits. None if nothing has been changed."""
        edits = edits_in(reply)
        tree = await self.scope.project.with_trees(
            f"edited/{step}", edits, str, lambda workspace: apply_edits(workspace.masker, start, edits).tree
        )
        return None if tree == self._first_tree else tree

    async def winner_of(self, votes: list[str | None]) -> str | None:
        """The commonest repair among those that pass the check, if any do. A team may run it, so the vote may too."""
        if not self._case.check:
            return majority(votes)
        passing = []
        for tree in dict.fromkeys(votes):
            if tree and await self._passes("check", tree):
                passing.append(tree)
        if not passing:
            return majority(votes)
        return majority([vote for vote in votes if vote in passing])

    async def mark(self, answer: str) -> str:
        return PASSES if await self._passes("test", answer) else FAILS

    async def _tree_of(self, commit: str) -> str:
        return await self.scope.project.with_trees(
            "tree", commit, str, lambda workspace: workspace.repository.tree_of(commit)
        )

    async def _passes_before_repair(self, name: _Command) -> bool:
        """Raises if the command cannot run at all."""
        passes, why_it_cannot_run = await self._run(name, self._first_tree)
        if why_it_cannot_run:
            raise UnusableCase(f"its {name} cannot run ({why_it_cannot_run})")
        return passes

    async def _passes(self, name: _Command, tree: str) -> bool:
        passes, _ = await self._run(name, tree)
        return passes

    async def _run(self, name: _Command, tree: str) -> tuple[bool, str]:
        """Whether the command passes on `tree`, and why it cannot run at all if it cannot."""
        case = self._case
        command = case.test if name == "test" else case.check
        # Test files are put back as the case gave them, whatever a repair did to them.
        test_files = {path: text for path, text in case.files.items() if is_about_tests(path)}
        if name == "test":
            test_files |= case.held_back

        def add_test_files(workspace: Workspace) -> str:
            blobs = {path: workspace.repository.store(text.encode()) for path, text in test_files.items()}
            return workspace.repository.changed(tree, blobs)

        async def run_command(commands: CommandRunner) -> tuple[bool, str]:
            tested_tree = await asyncio.to_thread(add_test_files, commands.workspace)
            done = await commands.run_check(
                self._policy, tested_tree, CheckSettings(command=command, timeout=case.timeout)
            )
            known_words = " ".join([*case.files, case.task])
            why_it_cannot_run = ""
            if cannot_run(read_run(name, command, done), known_words) or "can't open file" in done.output:
                why_it_cannot_run = one_line(done.output[-200:]) or f"exit status {done.code}"
            return done.code == 0, why_it_cannot_run

        return await self.scope.project.with_commands(
            name, tree, tuple[bool, str], run_command, doing="Running a case's test"
        )


def runner_for(run: Run, name: str, case: Choice | Change | Repair, *, unsandboxed: bool) -> CaseRunner:
    """The runner for this kind of case, with a scope called `name`."""
    if isinstance(case, Choice):
        return ChoiceRunner(run, name, case)
    if isinstance(case, Change):
        return ChangeRunner(run, name, case, unsandboxed=unsandboxed)
    return RepairRunner(run, name, case, unsandboxed=unsandboxed)
