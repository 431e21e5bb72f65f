"""The tests that reproduced a review's findings: puts them on the branch, and holds each submission to them.

The executor may change other tests in the same files, so no file is locked. Each test is run three ways instead, and
the ways coincide, at no further cost, when the executor has changed only code.
"""

import asyncio
import posixpath
from dataclasses import dataclass, field
from functools import partial

from rebut.checks.commands import CommandRunner
from rebut.checks.kept_tests import functions_in, keep_test, under_a_free_name
from rebut.checks.single_test import SingleTest, TestRun, run_single_test
from rebut.checks.workspace import Workspace
from rebut.core.records import Record
from rebut.engine.run import Run
from rebut.protocols.review.models import Finding
from rebut.protocols.shared.work_branch import WorkBranch
from rebut.protocols.team.partial_changes import belongs_to_tests, with_tests_from

# These can load a plugin into a test runner, or choose its tests.
_MANIFESTS = ("pyproject.toml", "setup.cfg", "package.json")


class KeptTest(Record):
    """A finding's test, as it is on the branch."""

    finding_id: str
    path: str
    code: str
    written_for: str
    """The git tree just before it was added, which tells its tests from the others in its file."""
    names: list[str]
    """Those of its tests that fail. Empty if the runner names none, as when a script fails."""

    @property
    def single_test(self) -> SingleTest:
        return SingleTest(path=self.path, code=self.code, adds=True)

    def ended(self, test_run: TestRun, *outcomes: str) -> bool:
        """Whether each of its tests came to one of these outcomes."""
        if not self.names:
            return test_run.outcome in outcomes
        return set(self.names) <= {test.name for test in test_run.tests if test.outcome in outcomes}


class _Placement(Record):
    """The tree with every test that could be added."""

    tree: str
    tests: list[KeptTest]
    left_out: dict[str, str]
    """Why each of the others could not, by its finding's id."""


class TestVerdict(Record):
    """Whether a submission satisfies one finding's test."""

    __test__ = False

    fault: str = ""
    output: str = ""
    is_tampered: bool = False
    """The test itself was edited, removed or disabled."""
    original_passes: bool = False
    """Whatever the fault, the test as it was committed passes on the new code."""


@dataclass
class FindingTests:
    """The tests of the reproduced findings, on one branch."""

    run: Run
    work_branch: WorkBranch
    findings: list[Finding]
    kept: dict[str, KeptTest] = field(default_factory=dict)
    """By their findings' ids."""
    verdicts: dict[str, dict[str, TestVerdict]] = field(default_factory=dict)
    """For each tree that has been judged, by the findings' ids."""
    tree_with_tests: str = ""
    """Where the executor begins."""

    async def put_on_branch(self) -> None:
        """Commits each test that fails where it is put. A finding whose test does not is left without a proof."""
        reproduced = [finding for finding in self.findings if finding.status == "reproduced" and finding.test]
        self.tree_with_tests = self.work_branch.tree
        if not reproduced:
            return
        placement = await self.run.project.with_commands(
            "proofs/add",
            [self.work_branch.tree, reproduced],
            _Placement,
            partial(self._place_all, reproduced),
            doing="Adding the findings' tests",
        )
        for finding_id, reason in placement.left_out.items():
            await self.run.warn(f"The test of {finding_id} was not put on the branch. {reason}")
        self.kept = {test.finding_id: test for test in placement.tests}
        self.tree_with_tests = placement.tree
        message = "Add regression tests for a review's findings\n\nThey fail until the findings are fixed.\n"
        await self.work_branch.submit(self.run, "proofs/commit", placement.tree, message)

    async def judge(self, step: str, tree: str) -> dict[str, TestVerdict]:
        """Each test's verdict on a submission, by its finding's id."""
        if tree not in self.verdicts:
            self.verdicts[tree] = {
                finding_id: await self.run.project.with_commands(
                    f"{step}/proofs/{finding_id}",
                    [tree, test],
                    TestVerdict,
                    partial(self._judge, test, tree),
                    doing=f"Running the test of {finding_id}",
                )
                for finding_id, test in self.kept.items()
            }
        return self.verdicts[tree]

    async def _place_all(self, findings: list[Finding], commands: CommandRunner) -> _Placement:
        workspace = commands.workspace
        reviewed = tree = self.work_branch.tree
        reviewed_files = await asyncio.to_thread(workspace.repository.items, reviewed)
        kept: list[KeptTest] = []
        left_out = {}
        # Indented methods join a file's last class, so they must come before whatever ends that class.
        for finding in sorted(findings, key=lambda finding: not _as_test(finding).code.lstrip("\n")[:1].isspace()):
            test = _as_test(finding)
            neighbours = [other for other in kept if other.path == test.path]
            placed = await self._place(commands, finding.id, test, tree, neighbours)
            if isinstance(placed, str) and neighbours and test.path not in reviewed_files:
                test = await asyncio.to_thread(under_a_free_name, workspace, tree, test)
                placed = await self._place(commands, finding.id, test, tree, [])
            if isinstance(placed, str):
                left_out[finding.id] = placed
            else:
                kept_test, tree = placed
                kept.append(kept_test)
                # The next test is written for this tree, which no commit holds.
                await asyncio.to_thread(workspace.keep_tree, tree, f"test-{finding.id}")
        return _Placement(tree=tree, tests=kept, left_out=left_out)

    async def _place(
        self, commands: CommandRunner, finding_id: str, test: SingleTest, tree: str, neighbours: list[KeptTest]
    ) -> tuple[KeptTest, str] | str:
        """The test and the tree with it, or else why it cannot be put there. `neighbours` are in its file already."""
        added, with_test = await asyncio.to_thread(keep_test, commands.workspace, tree, test)
        if with_test == tree:
            return "Its file cannot be written."
        kept = KeptTest(finding_id=finding_id, path=added.path, code=added.code, written_for=tree, names=[])
        test_run = await self._run(commands, kept, with_test)
        if test_run.outcome != "failed":
            return test_run.reason
        names = [result.name for result in test_run.tests if result.outcome == "failed" and result.title]
        for neighbour in neighbours:
            can_be_told_apart = names and neighbour.names and set(names).isdisjoint(neighbour.names)
            if not can_be_told_apart or not neighbour.ended(await self._run(commands, neighbour, with_test), "failed"):
                return f"It cannot share {test.path} with the test of {neighbour.finding_id}."
        return kept.model_copy(update={"names": names}), with_test

    async def _judge(self, test: KeptTest, tree: str, commands: CommandRunner) -> TestVerdict:
        workspace = commands.workspace
        name = f"The test of {test.finding_id}, in {test.path},"
        mix = partial(with_tests_from, workspace.repository, takes=self._decides_the_tests)
        only_code = await asyncio.to_thread(mix, tree, self.tree_with_tests)
        test_run = await self._run(commands, test, only_code)
        passes = test.ended(test_run, "passed")
        tampered = partial(TestVerdict, is_tampered=True, original_passes=passes)
        if not await asyncio.to_thread(self._is_intact, workspace, test, tree):
            return tampered(fault=f"{name} was edited or removed. Put it back as it was.")
        if not passes:
            aside = "" if only_code == tree else " on the new code, with the tests and their settings as they were"
            return TestVerdict(fault=f"{name} does not pass{aside}. {_reason(test_run)}", output=test_run.output)
        if only_code == tree:
            return TestVerdict()

        test_run = await self._run(commands, test, tree)
        if not test.ended(test_run, "passed"):
            fault = f"{name} is kept from passing by a change to the tests or their settings. {_reason(test_run)}"
            return tampered(fault=fault, output=test_run.output)
        # It need not fail there: its file may now import a name that the old code lacks.
        only_tests = await asyncio.to_thread(mix, self.tree_with_tests, tree)
        if test.ended(await self._run(commands, test, only_tests), "passed", "skipped"):
            return tampered(fault=f"{name} no longer fails on the unfixed code. Undo what has disabled it.")
        return TestVerdict()

    def _is_intact(self, workspace: Workspace, test: KeptTest, tree: str) -> bool:
        as_added = functions_in(test.single_test, workspace.snapshot_of(self.tree_with_tests).text(test.path))
        now = functions_in(test.single_test, workspace.snapshot_of(tree).text(test.path))
        return set(as_added) <= set(now)

    def _decides_the_tests(self, path: str) -> bool:
        """Whether a file is on the side of the tests. One that a finding blames is code, whatever its name."""
        for finding in self.findings:
            fix = finding.test.fix if finding.test else []
            if path == finding.path or any(path == edit.path for edit in fix):
                return False
        if belongs_to_tests(path) or posixpath.basename(path) in _MANIFESTS:
            return True
        # Rust's tests may be in a source file, and `with_tests_from` separates those.
        return not path.endswith(".rs") and any(path == test.path for test in self.kept.values())

    async def _run(self, commands: CommandRunner, test: KeptTest, tree: str) -> TestRun:
        settings = self.run.settings.review
        return await run_single_test(
            commands,
            self.work_branch.policy,
            tree,
            test.single_test,
            seconds=settings.test_timeout,
            test_command=settings.test_command,
            written_for=test.written_for,
        )


def _as_test(finding: Finding) -> SingleTest:
    assert finding.test
    return SingleTest(path=posixpath.normpath(finding.test.path), code=finding.test.code, adds=True)


def _reason(test_run: TestRun) -> str:
    """A run can pass without the one test that matters."""
    return "It is not run." if test_run.outcome == "passed" else test_run.reason
