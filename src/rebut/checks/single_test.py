"""Runs one test that a model wrote, with the project's own runner, and says how it ended."""

import asyncio
import posixpath
import re
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from rebut.checks.commands import CommandRunner, ExecutionPolicy, excerpt
from rebut.checks.custom_command import custom_command, read_custom_command
from rebut.checks.experiment_files import CannotWrite
from rebut.checks.guides import TestGuide, guide_for, runners_for
from rebut.checks.runners.base import PlacedTest, Runner, SingleTest, TestCommand, folders_above, own_tests
from rebut.checks.runners.reports import Outcome, RunnerReport, TestResult
from rebut.checks.workspace import Workspace
from rebut.core.records import Record
from rebut.repo.edits import Edit, apply_edits
from rebut.repo.masking import EditRefused, encode_edit
from rebut.sandbox.job import JobResult
from rebut.text.masks import mask
from rebut.text.strings import listed, one_line

__all__ = ["SingleTest", "TestGuide", "TestRun", "guide_for", "run_single_test"]

_SHOWN_OUTPUT_CHARS = 2500
_MAX_RESULTS = 50
_PLAIN_PATH = re.compile(r"\w[\w./@+-]{0,200}")
# A shell's exit statuses for a program that cannot be executed or is not there. The last is Windows'.
_NO_PROGRAM_CODES = (126, 127, 9009)
# Where a file has several tests, the first of these outcomes that any has is the file's.
_REASONS: dict[Outcome, str] = {
    "broken": "It cannot run",
    "timed_out": "It ran out of time",
    "failed": "It fails",
    "passed": "It passes",
    "skipped": "It was skipped",
}


class TestRun(Record):
    """How a single test ended, in one run on one tree."""

    __test__ = False

    outcome: Outcome | Literal["no_runner"]
    """`no_runner`: no runner takes it, or the runner's toolchain is missing."""
    reason: str
    """A sentence."""
    output: str = ""
    runner: str = ""
    """The runner's name, or `test_command`. Empty if it was not started."""
    folder: str = ""
    tests: list[TestResult] = Field(default=[])
    """Each of the model's tests, if the runner names them."""


class _NotRun(Exception):
    """A test that cannot be started."""

    def __init__(self, outcome: Literal["broken", "no_runner"], reason: str) -> None:
        self.run = TestRun(outcome=outcome, reason=reason)


@dataclass(frozen=True, kw_only=True)
class _Plan:
    """How a test is to be run."""

    test: PlacedTest
    runner: Runner | None
    """None for the user's own command."""
    command: TestCommand
    content: bytes
    """The whole of the test's file."""


async def run_single_test(
    commands: CommandRunner,
    policy: ExecutionPolicy,
    tree: str,
    test: SingleTest,
    *,
    seconds: float,
    test_command: str = "",
    written_for: str = "",
) -> TestRun:
    """Runs `test` once, in a masked copy of `tree`. `test_command` is the user's own command for one test file.

    With `written_for`, the git tree to which the test was once added, it is run as `tree` now has it.
    """
    try:
        plan = await asyncio.to_thread(_plan, commands.workspace, written_for or tree, test, test_command)
    except _NotRun as refusal:
        return refusal.run
    folder = plan.command.folder
    check = commands.as_check(policy, plan.command.command)
    check = check.model_copy(update={"timeout": seconds, "folder": folder, "setup": _setup_command(policy, folder)})
    if plan.runner is None:
        plan = replace(plan, command=custom_command(plan.test, check))
    files = {} if written_for else {plan.test.path: plan.content}
    try:
        result = await commands.run_masked(policy, tree, check, files=files, reporting=plan.command)
    except CannotWrite as error:
        return TestRun(outcome="broken", reason=f"It cannot be written. {error}")
    test_run = await asyncio.to_thread(_judge, plan, result)
    where = {"runner": plan.runner.name if plan.runner else "test_command", "folder": folder}
    return test_run.model_copy(update={"output": excerpt(result.output, _SHOWN_OUTPUT_CHARS), **where})


def _plan(workspace: Workspace, tree: str, test: SingleTest, test_command: str) -> _Plan:
    """Rebut chooses the command, since a reviewer's own could pass or fail for any reason that it liked."""
    if not _PLAIN_PATH.fullmatch(test.path):
        raise _NotRun("broken", "Its path is not a plain one.")
    path = posixpath.normpath(test.path)
    if path in workspace.repository.items(tree) and not test.adds:
        raise _NotRun("broken", "It would replace a file of the project's.")
    # The user may want to keep the test, so it must be in a file that an edit could write.
    edited = apply_edits(workspace.masker, tree, [Edit(path=path, action="write", new=test.code)])
    if edited.refused:
        raise _NotRun("broken", f"It cannot be written. {edited.refused[0]}")

    project = workspace.snapshot_of(tree)
    entry = workspace.repository.items(tree).get(path)
    if entry and (path not in project.files or project.why_unread(path)):
        raise _NotRun("broken", "Its file cannot be read, so nothing can be added to it.")
    original = workspace.repository.read(entry) if entry else b""
    placed = PlacedTest(project=project, folder="", path=path, code=test.code, existing=project.text(path))
    candidates = runners_for(project, path)
    if test_command:
        content = _whole_file(candidates[0][0] if candidates else Runner(), placed, original)
        return _Plan(test=placed, runner=None, command=TestCommand(command=test_command), content=content)
    for runner, folder in candidates:
        placed = replace(placed, folder=folder)
        if command := runner.single_test_command(placed):
            return _Plan(test=placed, runner=runner, command=command, content=_whole_file(runner, placed, original))
    raise _NotRun("no_runner", "Rebut does not know how to run such a file. Set test_command under [review].")


def _whole_file(runner: Runner, test: PlacedTest, original: bytes) -> bytes:
    """A file that is added to keeps its encoding, which it may declare."""
    if not test.existing:
        return test.code.encode(errors="replace")
    try:
        return encode_edit(original, runner.add_test(test))
    except EditRefused as refusal:
        raise _NotRun("broken", f"It cannot be added to its file: {refusal}.") from None


def _setup_command(policy: ExecutionPolicy, folder: str) -> str:
    """The set-up command of the check that runs in `folder`, or else nearest above it."""
    for above in folders_above(posixpath.join(folder, "file")):
        for check in policy.checks.values():
            if check.setup and (check.folder or "") == above:
                way_up = posixpath.relpath(above or ".", folder or ".")
                return check.setup if above == folder else f"cd {way_up} && {check.setup}"
    return ""


def _judge(plan: _Plan, result: JobResult) -> TestRun:
    if result.stale_builds:
        reason = f"It reads the user's own build of {listed(result.stale_builds)}, which was made from other code."
        return TestRun(outcome="no_runner", reason=reason)
    if result.passed_limit:
        return TestRun(outcome="broken", reason=result.ending)
    if result.code is None:
        return TestRun(outcome="timed_out", reason=result.ending)
    report = _read(plan, result)
    if report and report.tests:
        return _worst_of(report.tests)
    sign = plan.runner and re.search(plan.runner.not_set_up_pattern, result.output, re.MULTILINE)
    if result.code in _NO_PROGRAM_CODES or (result.code and sign):
        # Maven and Gradle end with general advice, long after the line that names the cause.
        lines = result.output.rstrip().split("\n")
        cause = lines[result.output.count("\n", 0, sign.end() - 1)] if sign else lines[-1]
        return TestRun(outcome="no_runner", reason=f"Its runner cannot start: {one_line(mask(cause), 500)}")
    if report:
        return TestRun(outcome="broken", reason="The runner found no test in it.")
    return TestRun(outcome="broken", reason="It did not load, or the runner stopped before it gave a report.")


def _read(plan: _Plan, result: JobResult) -> RunnerReport | None:
    runner = plan.runner
    if runner is None:
        if result.code in _NO_PROGRAM_CODES:
            return None
        return read_custom_command(plan.test, plan.command.command, result)
    if report := runner.read_single_test(plan.test, plan.command.command, result):
        return report
    console = runner.read_console(result.output)
    if console is None or re.search(runner.load_error_pattern, result.output, re.MULTILINE):
        return None
    return replace(console, tests=own_tests(plan.test, console.tests))


def _worst_of(results: list[TestResult]) -> TestRun:
    order = list(_REASONS)
    tests = [
        test.model_copy(update={"name": mask(test.name), "message": mask(test.message)})
        for test in sorted(results, key=lambda test: order.index(test.outcome))[:_MAX_RESULTS]
    ]
    worst = tests[0]
    reason = _REASONS[worst.outcome]
    if worst.message:
        reason += f": {one_line(worst.message, 300).removesuffix('.')}"
    return TestRun(outcome=worst.outcome, reason=f"{reason}.", tests=tests)
