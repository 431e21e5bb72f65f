"""What Vitest, Jest, Mocha, AVA and node:test have in common."""

import posixpath
import re

from rebut.checks.runners.base import Advice, PlacedTest, Runner, TestCommand
from rebut.checks.runners.javascript.blame import TEST_FILE, headline, is_timeout, judge_error, whole_file
from rebut.checks.runners.javascript.discovery import Setup, find_setup
from rebut.checks.runners.javascript.report_files import Entry, proof_with_preload, read_reports
from rebut.checks.runners.reports import Outcome, RunnerReport, TestResult
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.sandbox.job import JobResult

SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte")
_DECLARES_TESTS = re.compile(r"(?<![\w$.])(?:test|it|describe|suite|specify|context)(?:\.\w+)*\s*[(`<]")
_FOR_NODE = re.compile(r"""(?:from |require\(|import\()\s*['"](?:node:test|tape?|uvu)['"]""")
_STRING = re.compile(r"""(?P<quote>['"`])(?P<text>(?:\\.|(?!(?P=quote))[^\\\n])*)(?P=quote)""")
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}|\$[\w.#]+|%[a-z#$]")
_WORST_FIRST: list[Outcome] = ["broken", "timed_out", "failed"]


class JavaScriptRunner(Runner):
    """A runner whose report comes through `support/preload.cjs`. `Npm` asks for the reports of whole checks."""

    suffixes = SUFFIXES
    test_file_pattern = TEST_FILE
    runs_scripts = False
    """A file that declares no test is one itself."""
    not_collected = ""
    """Why it ran no file at all, if it was given one."""

    def find_folder(self, project: Snapshot, path: str) -> str | None:
        if not path.endswith(self.suffixes):
            return None
        setup = find_setup(project, path)
        return setup.folder if setup.runner == self.name else None

    def advice(self, project: Snapshot, folder: str, path: str) -> Advice:
        return Advice(sentence=f"Write a {self.name.title()} test, named and placed as the project's own are.")

    def add_test(self, test: PlacedTest) -> str:
        return whole_file(test)

    def command_for(self, test: PlacedTest, setup: Setup) -> str:
        """The project's own way of starting it, narrowed to one file."""
        raise NotImplementedError

    def single_test_command(self, test: PlacedTest) -> TestCommand | None:
        source = whole_file(test)
        if not self.runs_scripts and (_FOR_NODE.search(source) or not _DECLARES_TESTS.search(source)):
            return None
        setup = find_setup(test.project, test.path)
        command = " && ".join([*setup.builds, self.command_for(test, setup)])
        variables = {"REBUT_JS_TEST": test.path_in_folder}
        return proof_with_preload(TestCommand(command=command, folder=test.folder, variables=variables))

    def read_report(self, command: str, result: JobResult) -> RunnerReport | None:
        report = read_reports(self.name, result)
        if report is None:
            return None
        # A file that did not load, or a hook that failed, keeps tests from running.
        all_ran = all(entry.kind == "test" for entry in report.entries)
        return RunnerReport(tests=list(map(_plain_result, report.entries)), complete=report.complete and all_ran)

    def read_single_test(self, test: PlacedTest, command: str, result: JobResult) -> RunnerReport | None:
        report = read_reports(self.name, result)
        if report is None:
            return None
        entries = [entry for entry in report.entries if entry.file in (test.path, test.path_in_folder, "")]
        if not entries and self.not_collected and re.search(self.no_tests_pattern, result.output, re.MULTILINE):
            result_of_file = TestResult(name=test.path, outcome="broken", message=self.not_collected)
            return RunnerReport(tests=[result_of_file], complete=True)
        if test.existing:
            entries = _added_entries(test, entries)
        return RunnerReport(tests=[self._judge(test, entry) for entry in entries], complete=report.complete)

    def _judge(self, test: PlacedTest, entry: Entry) -> TestResult:
        plain = _plain_result(entry)
        if entry.status != "failed" or not entry.errors:
            return plain
        verdicts = [judge_error(test, entry, error, is_script=self.runs_scripts) for error in entry.errors]
        outcome, message = min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict[0]))
        return plain.model_copy(update={"outcome": outcome, "message": message})


def kept_arguments(words: list[str], *, dropped: str, switches: str = "") -> list[str]:
    """A script's arguments without the flags that match `dropped`.

    With `switches`, the flags that take no value, the files and filters that it names are left out too.
    """
    kept = []
    for before, word in zip(["", *words], words, strict=False):
        if word.startswith("-"):
            is_kept = not re.fullmatch(dropped, word.partition("=")[0])
        elif re.fullmatch(dropped, before):
            is_kept = False
        elif switches:
            is_kept = before.startswith("-") and "=" not in before and not re.fullmatch(switches, before)
        else:
            is_kept = True
        if is_kept:
            kept.append(word)
    return kept


def from_here(test: PlacedTest) -> str:
    """The test's path in a form that no program takes for an option."""
    return posixpath.join(".", test.path_in_folder)


def _plain_result(entry: Entry) -> TestResult:
    outcome: Outcome
    if entry.status != "failed":
        outcome = "passed" if entry.status == "passed" else "skipped"
    elif entry.kind != "test":
        outcome = "broken"
    else:
        outcome = "timed_out" if any(map(is_timeout, entry.errors)) else "failed"
    message = headline(entry.errors[0]) if entry.errors and entry.status == "failed" else ""
    if entry.status == "todo":
        message = "it is marked todo"
    return TestResult(name=entry.name, title=entry.titles[-1] if entry.titles else "", outcome=outcome, message=message)


def _added_entries(test: PlacedTest, entries: list[Entry]) -> list[Entry]:
    """Those of the tests that were added to a file. If none of them ran, whatever kept it from running."""
    old, new = _strings_in(test.existing), _strings_in(test.code)

    def is_added(title: str) -> bool:
        if title in old or title in new:
            return title not in old
        return _fits_a_template(title, new) and not _fits_a_template(title, old)

    added = [entry for entry in entries if entry.titles and is_added(entry.titles[-1])]
    if any(entry.status in ("passed", "failed") for entry in added):
        return added
    faults = [entry for entry in entries if entry.kind == "hook"]
    if not any(entry.titles for entry in entries):
        faults = entries
    return added + faults


def _strings_in(source: str) -> set[str]:
    return {re.sub(r"\\(.)", r"\1", found["text"]) for found in _STRING.finditer(source)}


def _fits_a_template(title: str, strings: set[str]) -> bool:
    """Whether the title could come from one such as "adds %i and %i"."""
    templates = [parts for parts in map(_PLACEHOLDER.split, strings) if len(parts) > 1]
    return any(
        title.startswith(first) and title.endswith(last) and all(part in title for part in middle)
        for first, *middle, last in templates
    )
