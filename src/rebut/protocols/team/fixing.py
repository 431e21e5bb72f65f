"""A team fixes a review's findings.

The findings are the assignment, so the lead is not asked for one. Each begins as a blocker, which the executor fixes or
disputes and the reviewer rules on, as in any team. The verdicts are in fix_rules.py.
"""

from dataclasses import dataclass, field
from functools import partial

from rebut.checks.workspace import Workspace
from rebut.core.results import Quote
from rebut.core.schema import ReplySchema
from rebut.engine.turns.turn import SharedPrompt
from rebut.protocols.team import fix_rules
from rebut.protocols.team.code_deliverable import CodeDeliverable
from rebut.protocols.team.finding_tests import FindingTests
from rebut.protocols.team.fix_models import HandedReview
from rebut.protocols.team.loop import TeamLoop
from rebut.protocols.team.models import FindingResponse, Team, TeamFinding, Work, WorkRequest
from rebut.protocols.team.repeated_tests import doubts_about
from rebut.protocols.team.replies import FixSubmission, Response, Submission
from rebut.protocols.team.turns import Turns
from rebut.text.strings import distinct, listed, printable

TESTS_STAY = (
    "A team cannot edit, move or delete a finding's test, even if you ask it to. To change one, `rebut apply` a "
    "stamped run and then edit the test yourself."
)


@dataclass(kw_only=True)
class FixDeliverable(CodeDeliverable):
    """A change that must pass the findings' tests as well as the project's checks."""

    review: HandedReview
    finding_tests: FindingTests
    executor_prompt: SharedPrompt
    """`shared_prompt` with the code of the findings' tests, which the other two read in the submission."""
    named_tests: dict[str, str] = field(default_factory=dict)
    """The test that the executor names for each finding that came without a proof, by the finding's id."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # The findings' tests are part of the change, though they are on the branch before the executor begins.
        self.began_at = self.work_branch.first_tree
        self.executor_began_at = self.finding_tests.tree_with_tests
        self.must_change = False  # Every finding may be mistaken.
        self._disputed: set[str] = set()
        self._has_asked_for_proof = False
        # For each tree, why each named test that was repeated there is no proof. Empty for one that is.
        self._doubts: dict[str, dict[str, str]] = {}

    @property
    def executor_turns(self) -> Turns:
        return self.turns_with(self.executor_prompt)

    @property
    def unproven_ids(self) -> list[str]:
        return [finding.id for finding in self.review.findings if finding.id not in self.finding_tests.kept]

    @property
    def failing_output_before(self) -> dict[str, str]:
        if self.work_branch.tree != self.finding_tests.tree_with_tests:
            return {}
        baseline = [check for check in self.work_branch.baseline if check.code != 0]
        return {check.command: check.output for check in baseline if fix_rules.is_to_be_mended(check, self.excused)}

    async def excuse_older_failures(self) -> None:
        """A test may go on failing only if the reviewed change did not break it, which code can tell."""
        work_branch = self.work_branch
        self.excused = work_branch.already_failing
        if self.excused and self.review.before:
            await work_branch.check(self.run, "before-change", self.review.before, [])
            self.excused = fix_rules.older_failures(work_branch.baseline, work_branch.runs_on(self.review.before))

    def schema(self, order: WorkRequest) -> ReplySchema[Submission]:
        schema = super().schema(order)
        if not self.unproven_ids:
            return schema
        added = ReplySchema.of(FixSubmission).only("regression_tests").keyed("regression_tests", self.unproven_ids)
        added = added.where("regression_tests", default=dict.fromkeys(self.unproven_ids, ""))
        fields = schema.lenient["properties"] | added.lenient["properties"]
        return ReplySchema(FixSubmission, schema.lenient | {"properties": fields})

    async def check_tree(self, step: str, tree: str) -> Work:
        work = await super().check_tree(step, tree)
        verdicts = await self.finding_tests.judge(step, tree)
        faults = [verdict.fault for verdict in verdicts.values() if verdict.fault]
        if not faults:
            return work
        return work.model_copy(update={"faults": faults + work.faults, "testing": None})

    async def check_reply(self, step: str, reply: Submission, work: Work) -> Work:
        self._disputed = {finding_id for finding_id, answer in reply.answers.items() if answer.action == "defended"}
        if isinstance(reply, FixSubmission):
            for finding_id, test in reply.regression_tests.items():
                # A test that comes with a dispute is not one of a fix.
                if test and finding_id not in self._disputed:
                    self.named_tests[finding_id] = test
        await self._repeat_named_tests(step, work)
        return work

    async def _repeat_named_tests(self, step: str, work: Work) -> None:
        """One run on each side would let a flaky test pass for a proof."""
        doubts = self._doubts.setdefault(work.version, {})
        offered = [test for finding_id in self.unproven_ids for test in self._tests_offered(finding_id, work)]
        if tests := [test for test in offered if test not in doubts]:
            doubts |= await self.run.project.with_commands(
                f"{step}/repeat",
                [work.version, tests],
                dict[str, str],
                partial(doubts_about, tests, self.tester, work.version),
                doing="Repeating the executor's tests",
            )

    async def check_answers(
        self, name: str, work: Work, order: WorkRequest, responses: dict[str, Response]
    ) -> dict[str, FindingResponse]:
        """Each answer names its test, since only the reviewer can tell whether that is about the finding."""
        answers = await super().check_answers(name, work, order, responses)
        for finding_id, answer in answers.items():
            if finding_id in self.unproven_ids and (tests := self._tests_proving(finding_id, work)):
                reason = f"{answer.reason} The test offered as its proof: {listed(tests)}."
                answers[finding_id] = answer.model_copy(update={"reason": reason})
        return answers

    def failing_output(self, work: Work) -> dict[str, str]:
        verdicts = self.finding_tests.verdicts.get(work.version, {})
        outputs = {f"the test of {name}": verdict.output for name, verdict in verdicts.items() if verdict.output}
        return outputs | super().failing_output(work)

    def impasse(self, work: Work) -> str:
        """The executor has been told to put the test back, and has not. No ruling can lift that fault."""
        verdicts = self.finding_tests.verdicts.get(work.version, {})
        tampered = [finding_id for finding_id, verdict in verdicts.items() if verdict.is_tampered]
        if not tampered:
            return ""
        return f"The team stopped, as its executor would not put back the test of {listed(tampered)}. {TESTS_STAY}"

    def missing_proof(self, work: Work) -> str:
        """It is asked for once, and only where the project's checks could run a new test."""
        if self._has_asked_for_proof or not any(check.is_test_run for check in work.checks):
            return ""
        fixed = [finding_id for finding_id in self.unproven_ids if finding_id not in self._disputed]
        unproven = [finding_id for finding_id in fixed if not self._tests_proving(finding_id, work)]
        if not unproven:
            return ""
        self._has_asked_for_proof = True
        request = (
            f"No test that you named for {listed(unproven)} fails on the unfixed code and passes on yours, every time. "
            "Add one where the checks run it, using only names that the unfixed code has, and name it. Each finding "
            "needs a test of its own. If there can be none, change nothing and say why."
        )
        return " ".join(distinct([request, *(self._doubt_about(finding_id, work) for finding_id in unproven)]))

    def _tests_proving(self, finding_id: str, work: Work) -> list[str]:
        if kept := self.finding_tests.kept.get(finding_id):
            return kept.names or [kept.path]
        doubts = self._doubts.get(work.version, {})
        return [test for test in self._tests_offered(finding_id, work) if doubts.get(test) == ""]

    def _doubt_about(self, finding_id: str, work: Work) -> str:
        """Why a test that the executor named for the finding did not hold when it was repeated, if one did not."""
        doubts = self._doubts.get(work.version, {})
        doubted = [test for test in self._tests_offered(finding_id, work) if doubts.get(test)]
        return f"The test {doubted[0]} {doubts[doubted[0]]}" if doubted else ""

    def _tests_offered(self, finding_id: str, work: Work) -> list[str]:
        """Those named for the finding that failed once on the unfixed code, and passed once on `work`."""
        if work.testing is None:
            return []
        names = {key: [name] for key, name in self.named_tests.items()}
        names |= {key: kept.names for key, kept in self.finding_tests.kept.items()}
        # A name is looked up among all the tests, or one that proves nothing would pass for a namesake that does.
        mended = work.testing.comparison.failed_before
        passing = [test for check in self.work_branch.runs_on(work.version) for test in check.passed]
        named = fix_rules.named_only_for(finding_id, names, distinct(mended + passing))
        return [test for test in named if test in mended]

    async def with_fixes(self, result: Team, work: Work) -> Team:
        """The result, with what became of each of the review's findings in the last submission, `work`."""
        verdicts = self.finding_tests.verdicts.get(work.version, {})
        in_team = {finding.id: finding for finding in result.findings}
        fixes = [
            fix_rules.fix_for(
                finding,
                in_team[finding.id],
                fault=verdicts[finding.id].fault if finding.id in verdicts else "",
                original_passes=finding.id in verdicts and verdicts[finding.id].original_passes,
                tests=self._tests_proving(finding.id, work),
                doubt=self._doubt_about(finding.id, work),
            )
            for finding in self.review.findings
        ]
        await self._warn_of_tests_outside_the_checks(work)
        review = self.review
        return result.model_copy(update={"review": review.run_id, "fixes": fixes, "pull_request": review.pull_request})

    async def _warn_of_tests_outside_the_checks(self, work: Work) -> None:
        test_runs = [check for check in self.work_branch.runs_on(work.version) if check.is_test_run]
        if work.faults or not test_runs:
            return
        passed = [test for check in test_runs for test in check.passed]
        for kept in self.finding_tests.kept.values():
            if not any(fix_rules.tests_called(name, passed) for name in kept.names):
                await self.run.warn(f"The checks do not name the test of {kept.finding_id}, in {kept.path}, as run.")

    async def tell_of_later_changes(self) -> None:
        """The team works on what was reviewed, and the user's files may have moved on."""
        run, reviewed = self.run, self.work_branch.first_tree
        snapshot = (await run.project.pin()).commit
        own_folder = f"{run.settings.paths.reports}/"

        def find(workspace: Workspace) -> list[str]:
            deltas = workspace.repository.deltas(reviewed, workspace.repository.tree_of(snapshot))
            return [printable(delta.path) for delta in deltas if not delta.path.startswith(own_folder)]

        if paths := await run.project.with_trees("review/since", None, list[str], find):
            await run.tell(f"The team did not start from your {listed(paths)}. `rebut apply` merges only its fixes.")


@dataclass
class FixLoop(TeamLoop):
    """A team whose assignment and first blockers are a review's findings."""

    assigner = "review"

    async def _ask_lead(self, to_correct: WorkRequest | None) -> bool:
        """Code writes the assignment. With no lead to rewrite it, a correction becomes a criterion."""
        deliverable = self.deliverable
        assert isinstance(deliverable, FixDeliverable)
        if to_correct:
            return False
        review = deliverable.review
        await deliverable.excuse_older_failures()
        if not review.pull_request:
            await deliverable.tell_of_later_changes()

        self.assignment = fix_rules.assignment_for(
            review,
            proven=list(deliverable.finding_tests.kept),
            failing=[test for test in deliverable.failing_before if test not in deliverable.excused],
            required=self.required,
        )
        start = Work(version=deliverable.work_branch.tree)
        for criterion, finding in zip(self.assignment.criteria, review.findings, strict=False):
            quote = Quote(path=finding.path, start_line=finding.line, end_line=finding.end_line, quote=finding.quote)
            quotes = [] if finding.removed else [quote]
            self.findings[finding.id] = TeamFinding(
                id=finding.id,
                round=0,
                criterion=criterion,
                problem=finding.problem,
                remedy=finding.remedy,
                evidence=await deliverable.check_quotes(f"evidence/{finding.id}", start, quotes),
            )
            self._version_at_fault[finding.id] = start.version
        return True
