"""What a test runner is: how it is found, what it needs, how one test is run, and how its results are read.

A folder is relative to the project's root, which is "". In a command or a variable, `REPORTS` and `SUPPORT` from
`sandbox.job` stand for two folders outside the project: one for report files, and one with `support_files`. Their real
paths may hold spaces, so put them in double quotes.
"""

import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from rebut.checks.runners.reports import Outcome, RunnerReport, TestResult
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.sandbox.job import JobResult, Needs

# A pattern that matches no text. The anchor spares a search from trying it at every position.
_NEVER = r"\A(?!)"
_MAX_DEPTH = 3
# A manifest in one of these belongs to a sample, or to someone else's code.
_NOT_A_PROJECT = re.compile(
    r"(?:^|/)(?:\.[^/]*|tests?|testdata|(?:__)?fixtures(?:__)?|examples?|samples?|templates?|docs?|vendor|third_party"
    r"|node_modules|[^/]*\{\{[^/]*)(?:/|$)"
)


@dataclass(frozen=True)
class SingleTest:
    """A test that a model wrote."""

    path: str
    """Relative to the project's root."""
    code: str
    adds: bool = False
    """If the file exists, `code` is added to it and only the added tests count. Otherwise such a path is refused."""


@dataclass(frozen=True, kw_only=True)
class PlacedTest:
    """A single test in one state of the project, as a runner is given it."""

    project: Snapshot
    """Without the test."""
    folder: str
    """What the runner's `find_folder` gave."""
    path: str
    """Relative to the project's root. It is safe in a shell command without quoting."""
    code: str
    """What the model wrote."""
    existing: str = ""
    """The text of the file that it is added to, if any."""

    @property
    def path_in_folder(self) -> str:
        return posixpath.relpath(self.path, self.folder or ".")


@dataclass(frozen=True, kw_only=True)
class TestCommand:
    """A shell command that runs tests, with what it takes to get their report."""

    __test__ = False

    command: str
    folder: str = ""
    """Where it runs."""
    variables: dict[str, str] = field(default_factory=dict)
    support_files: dict[str, bytes] = field(default_factory=dict)
    """Put in `SUPPORT`, such as a reporter."""
    report_files: list[str] = field(default_factory=list)
    """Globs, from `folder`, for reports that it writes inside the project. Those in `REPORTS` need no naming."""

    def with_variables(self, **variables: str) -> "TestCommand":
        return replace(self, variables=self.variables | variables)


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where a command is about to run."""

    project: Snapshot
    """It may be a stranger's change, so nothing in it may choose which of this machine's paths is opened."""
    root: Path
    """The user's own folder of the project."""
    folder: str
    command: str


@dataclass(frozen=True, kw_only=True)
class Advice:
    """What a reviewer is told about writing a test for a runner."""

    sentence: str
    """What to write, and where."""
    example: str = ""
    """The path of a test to imitate. Empty takes the nearest that matches `test_file_pattern`."""


def folders_above(path: str) -> list[str]:
    """The folders that hold `path`, from the nearest to the project's root."""
    parts = path.split("/")[:-1]
    return ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]


def project_folders(project: Snapshot, manifests: tuple[str, ...]) -> list[str]:
    """The root, and the folders that hold one of `manifests` and may have a check. Each is before those inside it."""
    folders = {posixpath.dirname(path) for path in project.files if path.rpartition("/")[2] in manifests}
    own = {folder for folder in folders if folder.count("/") < _MAX_DEPTH and not _NOT_A_PROJECT.search(folder)}
    return sorted({"", *own})


class Runner:
    """One test runner. A subclass overrides the parts that it supports, and is named once in `registry.RUNNERS`.

    A command such as `make test` does not say which runners it starts. So every runner is asked about every check, and
    must recognise its own reports. The patterns are regular expressions, in which `^` and `$` match at each line.
    """

    name: str
    """Also the name of the check that `detect` finds."""

    # Finding it.

    manifests: tuple[str, ...] = ()
    """The names of the files that mark a project's folder."""
    suffixes: tuple[str, ...] = ()
    """How the names of the source and test files that it takes end."""
    test_file_pattern = _NEVER
    """The path of one of its test files."""
    is_fallback = False
    """Its check is used only if no other runner's is detected."""

    def has_manifest(self, project: Snapshot, folder: str) -> bool:
        return any(posixpath.join(folder, name) in project.files for name in self.manifests)

    def is_used(self, project: Snapshot, folder: str) -> bool:
        """Whether the project in `folder` uses this runner, and not another of the same language."""
        return True

    def find_folder(self, project: Snapshot, path: str) -> str | None:
        """The folder in which it runs the tests of the file at `path`, which need not exist. None if it does not.

        Of the runners that give one, the deepest folder wins, and then the first in the registry.
        """
        if not path.endswith(self.suffixes):
            return None
        for folder in folders_above(path):
            if self.has_manifest(project, folder):
                return folder if self.is_used(project, folder) else None
        return None

    def detect(self, project: Snapshot, folder: str) -> str | None:
        """The command that runs all the tests in `folder`. It is asked of the root, and of each with a manifest."""
        return None

    def has_tests(self, project: Snapshot, folder: str) -> bool:
        """False only if the check detected in `folder` would surely run none."""
        return True

    def covers(self, project: Snapshot, folder: str, inner: str) -> bool:
        """Whether the check detected in `folder` also runs the tests of the project in `inner`, which is below it."""
        return True

    # What its ecosystem needs in the sandbox.

    def needs(self, site: Site) -> Needs:
        """Asked before every command, an agent's too. So be quick, and ask for nothing in another kind of project."""
        return Needs()

    # Running one test.

    single_test_kind = ""
    """What reviewers are told that they may write, such as "Python with pytest"."""

    def advice(self, project: Snapshot, folder: str, path: str) -> Advice:
        """How to write a test of the code at `path`."""
        return Advice(sentence=f"Write {self.single_test_kind or self.name}.")

    def add_test(self, test: PlacedTest) -> str:
        """The text of an existing file, with the test added to it."""
        return f"{test.existing.rstrip()}\n\n\n{test.code}"

    def keep_test(self, test: PlacedTest) -> str:
        """Like `add_test`, for a test that is to stay in the project, and so must be tidy."""
        return self.add_test(test).rstrip() + "\n"

    def single_test_command(self, test: PlacedTest) -> TestCommand | None:
        """The command that runs only this test, and writes a report. None passes the test on to the next runner."""
        return None

    def read_single_test(self, test: PlacedTest, command: str, result: JobResult) -> RunnerReport | None:
        """Like `read_report`, but with only the model's tests, and with one that is itself at fault as broken.

        `command` may be the user's `test_command`, after `ask_for_report`.
        """
        report = self.read_report(command, result)
        if report is None:
            return None
        return RunnerReport(tests=own_tests(test, report.tests), complete=report.complete)

    # Reading the results of a check.

    def ask_for_report(self, project: Snapshot, check: TestCommand) -> TestCommand:
        """A user's command, with a variable or a flag that has this runner write a report if it is started.

        What runs must stay the same, also where the runner is not started at all.
        """
        return check

    def separate_report(self, result: JobResult) -> JobResult:
        """For a runner whose report takes the place of its output: `result` with both, and the output as text."""
        return result

    def read_report(self, command: str, result: JobResult) -> RunnerReport | None:
        """What its structured report says, or None if there is none. `result.reports` has every runner's files."""
        return None

    def script_commands(self, command: str, output: str) -> list[str]:
        """The commands that `command` went on to run, if it starts one of this runner's scripts."""
        return []

    program_pattern = _NEVER
    """The word in a command that starts this runner directly."""
    not_set_up_pattern = _NEVER
    """A sign that the runner, its script or a dependency is not there, so that nothing can be run at all."""

    # Its console output, for when there is no report. What is read from there never counts as complete.

    summary_pattern = _NEVER
    """What it prints at the end of a run. Its output is recognised by this."""
    failed_pattern = _NEVER
    """A test that failed, with its name as the only group."""
    passed_pattern = _NEVER
    """A test that passed, with its name as the only group."""
    load_error_pattern = _NEVER
    """A sign that a test did not compile or load."""
    no_tests_pattern = _NEVER
    """A sign that no test ran, or that all were skipped."""

    def read_console(self, output: str) -> RunnerReport | None:
        """The tests that its output names, or None if it had no part in that."""
        if not re.search(self.summary_pattern, output, re.MULTILINE):
            return None
        patterns: dict[Outcome, str] = {"failed": self.failed_pattern, "passed": self.passed_pattern}
        tests = [
            TestResult(name=name, title=name, outcome=outcome)
            for outcome, pattern in patterns.items()
            for name in re.findall(pattern, output, re.MULTILINE)
        ]
        return RunnerReport(tests=tests, complete=False)


def own_tests(test: PlacedTest, results: list[TestResult]) -> list[TestResult]:
    """The results of the model's own tests, told by their titles. One with no title is about the whole file."""
    if not test.existing:
        return results
    return [
        result
        for result in results
        if not result.title or (_has_title(test.code, result.title) and not _has_title(test.existing, result.title))
    ]


def _has_title(source: str, title: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(title)}(?!\w)", source))
