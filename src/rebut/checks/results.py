"""What a check's report says. What that means for the work is in verdicts.py."""

import re
from dataclasses import replace
from typing import Literal

from pydantic import Field

from rebut.checks.commands import excerpt
from rebut.checks.diagnosis.models import Obstacle
from rebut.checks.runners import junit
from rebut.checks.runners.registry import all_runners
from rebut.checks.runners.reports import Outcome, RunnerReport
from rebut.core.records import Record
from rebut.sandbox.job import REPORTS, JobResult
from rebut.text.masks import MASK, mask
from rebut.text.pieces import in_pieces
from rebut.text.strings import counted

_MAX_LINE_CHARS = 1000
_SEVERAL_COMMANDS = re.compile(r"&&|\|\||[;\n]|\b(?:make|just|tox|nox) ")

CheckStatus = Literal["passed", "failed", "failed_before"]


class CheckRun(Record):
    """One run of a check, with the tests that its report names."""

    name: str
    command: str
    code: int | None
    """None if it ran out of time."""
    output: str
    failed: list[str] = Field(default=[])
    passed: list[str] = Field(default=[])
    skipped: list[str] = Field(default=[])
    broken: list[str] = Field(default=[])
    """Those of `failed` that never tried the code: a file did not load, or a test's set-up failed."""
    messages: dict[str, str] = Field(default={})
    """Why each of `failed` did not pass, where the report says."""
    is_test_run: bool = False
    """A test runner said which tests it ran, so with no `passed` none did pass. A linter has no such report."""
    whole: bool = False
    """Every test was run, so those named are all that failed."""
    obstacles: list[Obstacle] = Field(default=[])
    """What it lacks in the sandbox, if that was looked into."""
    stale_builds: list[str] = Field(default=[])
    """The user's generated files that it read, though they were made from other code."""


class CheckResult(Record):
    """The verdict on a check after the work, given how it ran before."""

    name: str
    """The check's name."""
    command: str
    """Its command."""
    status: CheckStatus
    """The verdict.

    `failed_before` means that only tests fail which already did, and which the work was not meant to fix.
    """
    reason: str = ""
    """Why it has that status."""
    already_failing: list[str] = Field(default=[])
    """The failing tests that also failed before the work."""
    no_longer_run: list[str] = Field(default=[])
    """The tests that ran before the work, and no longer do."""
    output: str = ""
    """What it printed."""
    is_test_run: bool = False
    """A test runner said which tests it ran. Otherwise the counts mean nothing."""
    tests_passed: int = 0
    """How many tests passed."""
    tests_failed: int = 0
    """How many tests failed."""
    tests_skipped: int = 0
    """How many tests were skipped."""
    stale_builds: list[str] = Field(default=[])
    """The user's generated files that it read in place of the code that they are made from."""

    @property
    def counts(self) -> str:
        """Empty unless the check is a test runner."""
        return counts_in_words([self])


def counts_in_words(checks: list[CheckResult]) -> str:
    """Such as "12 tests ran, 11 passed, 2 skipped". Empty if none of the checks is a test runner."""
    runs = [check for check in checks if check.is_test_run]
    if not runs:
        return ""
    passed = sum(check.tests_passed for check in runs)
    failed = sum(check.tests_failed for check in runs)
    skipped = sum(check.tests_skipped for check in runs)
    return f"{counted(passed + failed, 'test')} ran, {passed:,} passed, {skipped:,} skipped"


def read_run(name: str, command: str, result: JobResult) -> CheckRun:
    """Gathers what every runner finds in a check's result."""
    output = in_pieces(_with_short_lines, result.output)
    reports, is_test_run = _read_reports(command, replace(result, output=output))

    def names(*outcomes: Outcome) -> list[str]:
        return [_masked(name, result.secrets) for report in reports for name in report.names(*outcomes)]

    runners_finished = bool(reports) and all(report.complete for report in reports)
    was_cut_short = result.code is None or result.reports_were_cut
    return CheckRun(
        name=name,
        command=command,
        code=result.code,
        output=excerpt(result.output),
        failed=names("failed", "broken", "timed_out"),
        passed=names("passed"),
        skipped=names("skipped"),
        broken=names("broken"),
        messages={
            _masked(test.name, result.secrets): _masked(test.message, result.secrets)
            for report in reports
            for test in report.tests
            if test.message and test.outcome not in ("passed", "skipped")
        },
        is_test_run=is_test_run,
        stale_builds=result.stale_builds,
        whole=runners_finished and not was_cut_short and (result.code == 0 or _is_all_reported(command, result)),
    )


def _with_short_lines(text: str) -> str:
    return "\n".join(line[:_MAX_LINE_CHARS] for line in text.split("\n"))


def _read_reports(command: str, result: JobResult) -> tuple[list[RunnerReport], bool]:
    """Each runner's report, or failing that what it printed; and whether the tests that passed are named."""
    runners = all_runners()
    reports = {runner: report for runner in runners if (report := runner.read_report(command, result))}
    if not reports and (report := junit.read_unknown_tool(_files_in_project(result))):
        return [report], True
    is_test_run = bool(reports)
    for runner in runners:
        if runner not in reports and (report := runner.read_console(result.output)):
            ran_nothing = not report.tests and re.search(runner.no_tests_pattern, result.output, re.MULTILINE)
            is_test_run = is_test_run or bool(ran_nothing or report.names("passed"))
            reports[runner] = report
    return list(reports.values()), is_test_run


def _files_in_project(result: JobResult) -> list[bytes]:
    """The reports that were written inside the project, such as those that a check's `junit` setting names."""
    return [data for name, data in result.reports.items() if not name.startswith(REPORTS)]


def _masked(name: str, secrets: list[str]) -> str:
    for secret in secrets:
        name = name.replace(secret, MASK)
    return mask(name[:_MAX_LINE_CHARS])


def _is_all_reported(command: str, result: JobResult) -> bool:
    """Whether a command that failed starts a runner and nothing else, so that its report is the whole story.

    What follows a command that failed is never run, and a Makefile or a script may hold any number of commands.
    """
    runners = all_runners()
    command = re.sub(r"^\s*cd \S+ *&&", "", command)
    scripts = []
    for runner in runners:
        scripts += runner.script_commands(command, result.output)
    everything_run = command + " ".join(scripts)
    if _SEVERAL_COMMANDS.search(everything_run):
        return False
    if _files_in_project(result):
        return True
    programs = "|".join(runner.program_pattern for runner in runners)
    return bool(re.search(rf"\b(?:{programs})(?:\.exe)?['\"]?(?:\s|$)", everything_run))
